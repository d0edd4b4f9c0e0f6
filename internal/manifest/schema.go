package manifest

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// JSONSchema returns the manifest's JSON Schema, for editors. It describes the tidy form: the loader
// also takes null, [] for an empty object, and enumerated values in any letter case.
func JSONSchema() []byte {
	schema := schemaOf(reflect.TypeFor[Manifest]())
	schema.Schema, schema.Title = "http://json-schema.org/draft-07/schema#", "Postern manifest"
	schema.Extra = map[string]any{"allowComments": true, "allowTrailingCommas": true} // read by VS Code
	schema.Properties["format"].Minimum, schema.Properties["format"].Maximum = new(1.0), new(float64(Format))
	schema.Properties["fields"].AdditionalProperties.Items.Required = []string{"name"}

	defaults := reflect.ValueOf(defaultSettings())
	for key, i := range shapeOf(defaults.Type()).index {
		setting := schema.Properties["settings"].Properties[key]
		if limits, ok := ranges[key]; ok {
			setting.Minimum, setting.Maximum = new(float64(limits[0])), new(float64(limits[1]))
		}
		if !defaults.Field(i).IsZero() {
			setting.Default, _ = json.Marshal(defaults.Field(i).Interface()) // a string, number or boolean
		}
	}
	out, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		panic(err) // the schema is the same on every run, and tested
	}
	return append(out, '\n')
}

func schemaOf(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[Scalar]():
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	case reflect.TypeFor[Enum]():
		return &jsonschema.Schema{Types: []string{"array", "object"}, Items: schemaOf(reflect.TypeFor[Scalar]()), AdditionalProperties: schemaOf(reflect.TypeFor[Scalar]())}
	case reflect.TypeFor[Names]():
		return &jsonschema.Schema{Types: []string{"string", "array"}, Items: &jsonschema.Schema{Type: "string"}}
	case reflect.TypeFor[SoftDelete]():
		return &jsonschema.Schema{Types: []string{"string", "boolean"}}
	case reflect.TypeFor[Formula]():
		return schemaOf(reflect.TypeFor[Scalar]())
	case reflect.TypeFor[Rule]():
		rule, clause := schemaOf(reflect.TypeFor[Clause]()), schemaOf(reflect.TypeFor[Clause]())
		clause.Type, clause.Types = "", []string{"string", "boolean", "object"}
		rule.Type, rule.Types, rule.Items = "", []string{"string", "boolean", "object", "array"}, clause
		return rule
	case reflect.TypeFor[Filter]():
		return &jsonschema.Schema{Type: "array", MinItems: new(2), MaxItems: new(3)}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Struct:
		shape := shapeOf(t)
		object := &jsonschema.Schema{
			Type: "object", Properties: map[string]*jsonschema.Schema{}, PropertyOrder: shape.keys,
			AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		}
		for key, i := range shape.index {
			object.Properties[key] = schemaOf(t.Field(i).Type)
			object.Properties[key].Description = descriptions[t.Name()+"."+key]
		}
		return object
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem())}
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Int:
		return &jsonschema.Schema{Type: "integer"}
	}
	text := &jsonschema.Schema{Type: "string"}
	for _, choice := range choices[t] {
		text.Enum = append(text.Enum, choice)
	}
	return text
}
