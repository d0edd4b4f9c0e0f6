package tools

import (
	"cmp"
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// definition is a tool as a client sees it.
type definition struct {
	description string
	input       []property
	output      []property
	effect      effect
	// terse is set on the compact surface, whose own tools and built-ins go without an output schema.
	terse bool
	// mayWait is set if some tool's spec can have a call wait for a person.
	mayWait bool
}

// effect is what a call can do, from which the annotations follow.
type effect uint8

const (
	reads effect = iota
	adds
	alters
	reachesOut // runs something outside the database
	looksOut   // likewise, and changes nothing
)

// property is a member of a JSON Schema. It can express only what every client accepts: one type,
// items on an array, properties on an object, and no references or alternatives.
type property struct {
	name, kind, description string
	required, isField       bool
	enum                    []string // JSON values
	maxLength               int
	items                   *property
	properties              []property
}

func text(name, description string) property {
	return property{name: name, kind: "string", description: description}
}

func integer(name, description string) property {
	return property{name: name, kind: "integer", description: description}
}

func boolean(name, description string) property {
	return property{name: name, kind: "boolean", description: description}
}

func object(name, description string, properties ...property) property {
	return property{name: name, kind: "object", description: description, properties: properties}
}

func array(name, description string, items property) property {
	return property{name: name, kind: "array", description: description, items: &items}
}

func texts(name, description string) property { return array(name, description, text("", "")) }

func (p property) needed() property {
	p.required = true
	return p
}

func (p property) oneOf(choices ...string) property {
	for _, choice := range choices {
		p.enum = append(p.enum, string(value.AppendString(nil, choice)))
	}
	return p
}

func (p property) json() []byte {
	o := value.NewObject(64).Text("type", p.kind).TextIfAny("description", p.description)
	if len(p.enum) > 0 {
		o.Raw("enum", []byte("["+strings.Join(p.enum, ",")+"]"))
	}
	if p.maxLength > 0 {
		o.Int("maxLength", p.maxLength)
	}
	if p.items != nil {
		o.Raw("items", p.items.json())
	}
	if p.kind == "object" {
		var members value.Object
		var required []string
		for _, member := range p.properties {
			members.Raw(member.name, member.json())
			if member.required {
				required = append(required, member.name)
			}
		}
		o.Raw("properties", members.JSON())
		if len(required) > 0 {
			o.Texts("required", required)
		}
	}
	return o.JSON()
}

var annotations = [...]string{
	reads:      `{"readOnlyHint":true,"openWorldHint":false}`,
	adds:       `{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}`,
	alters:     `{"readOnlyHint":false,"destructiveHint":true,"openWorldHint":false}`,
	reachesOut: `{"readOnlyHint":false,"destructiveHint":true,"openWorldHint":true}`,
	looksOut:   `{"readOnlyHint":true,"openWorldHint":true}`,
}

func (d definition) json(name string, outputSchema bool) []byte {
	description, input := d.fitted()
	o := value.NewObject(1024).Text("name", name).Text("title", titleOf(name)).Text("description", description).Raw("inputSchema", input)
	if outputSchema && !d.terse {
		o.Raw("outputSchema", object("", "", d.output...).json())
	}
	return o.Raw("annotations", []byte(annotations[d.effect])).JSON()
}

// titleOf returns a tool's name as words, for a client to show: "List invoice line" for list_invoice_line.
func titleOf(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '-' })
	for i, word := range words {
		if word == "sql" || word == "id" {
			words[i] = strings.ToUpper(word)
		}
	}
	title := cmp.Or(strings.Join(words, " "), name)
	return strings.ToUpper(title[:1]) + title[1:] // a name is ASCII, and never empty
}

// describe joins the manifest's description of a tool, or fallback, with what Postern adds to it.
func describe(tool *manifest.Tool, fallback string, more ...string) string {
	own := strings.TrimSpace(cmp.Or(tool.Description, fallback))
	if !strings.ContainsAny(own[max(0, len(own)-1):], ".!?") {
		own += "."
	}
	return sentences(append([]string{own}, more...)...)
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	var out strings.Builder
	for _, sentence := range all {
		if sentence != "" && out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(sentence)
	}
	return out.String()
}

// localized returns a control argument under the name that the manifest's language advertises.
func (s *Set) localized(p property) property {
	if strings.HasPrefix(strings.ToLower(s.m.System.Lang), "pt") {
		p.name = cmp.Or(portuguese[p.name], p.name)
	}
	return p
}
