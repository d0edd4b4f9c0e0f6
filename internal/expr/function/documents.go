package function

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/value"
)

// documents lists the functions of JSON and of arrays.
func documents() []*Function {
	const text, integer, boolean, document = value.Text, value.Integer, value.Boolean, value.JSON
	member := func(a values) json.RawMessage { return membersOf(a[0].View())[a[1].String()] }
	element := func(a values) json.RawMessage {
		all, at := elementsOf(a[0].View()), a[1].Int()
		if at < 0 {
			at += int64(len(all))
		}
		if at < 0 || at >= int64(len(all)) {
			return nil
		}
		return all[at]
	}
	asJSON := func(id string, key value.Kind, find func(values) json.RawMessage) *Function {
		return &Function{"->", id, kinds{document, key}, document, func(a values) (value.Value, error) {
			if found := find(a); found != nil {
				return value.String(string(found)), nil
			}
			return value.Value{}, nil
		}}
	}
	asText := func(id string, key value.Kind, find func(values) json.RawMessage) *Function {
		return &Function{"->>", id, kinds{document, key}, text, func(a values) (value.Value, error) {
			if found := find(a); !value.IsAbsent(found) {
				return value.String(value.Literal(found)), nil
			}
			return value.Value{}, nil
		}}
	}
	return []*Function{
		asJSON("json_child", text, member), asJSON("json_element", integer, element), asText("json_member", text, member), asText("json_element_text", integer, element),
		{"jsonb_typeof", "json_type", kinds{document}, text, func(a values) (value.Value, error) { return value.String(typeOf(a[0].View())), nil }},
		{"jsonb_array_length", "json_length", kinds{document}, integer, func(a values) (value.Value, error) {
			if typeOf(a[0].View()) != "array" {
				return value.Value{}, errors.New("a JSON value is no array")
			}
			return value.Int(int64(len(elementsOf(a[0].View())))), nil
		}},
		{"#contains", "json_contains", kinds{document, document}, boolean, func(a values) (value.Value, error) {
			return value.Bool(contains(a[0].View(), a[1].View())), nil
		}},
		{"= ANY", "array_has", kinds{value.Array, text}, boolean, func(a values) (value.Value, error) {
			elements := elementsOf(a[0].View())
			found := slices.ContainsFunc(elements, func(raw json.RawMessage) bool { return !value.IsAbsent(raw) && value.Literal(raw) == a[1].String() })
			if elements == nil || !found && slices.ContainsFunc(elements, value.IsAbsent) {
				return value.Value{}, nil
			}
			return value.Bool(found), nil
		}},
		{"#number at", "number_at", kinds{value.Array, integer}, value.Float, func(a values) (value.Value, error) {
			if found := element(a); a[1].Int() >= 0 {
				return value.Type{Kind: value.Float, Rounds: true}.Parse(value.Literal(found))
			}
			return value.Value{}, errOutOfRange
		}},
		{"#as json", "array_to_json", kinds{value.Array}, document, func(a values) (value.Value, error) { return a[0], nil }},
		newCast(text, document, func(v value.Value) (value.Value, error) { return value.Type{Kind: document}.Parse(v.String()) }),
		newCast(document, text, func(v value.Value) (value.Value, error) { return v, nil }),
	}
}

// membersOf returns nil for what is no object, and elementsOf for what is no array.
func membersOf(raw json.RawMessage) (members map[string]json.RawMessage) {
	_ = json.Unmarshal(raw, &members)
	return members
}

func elementsOf(raw json.RawMessage) (elements []json.RawMessage) {
	_ = json.Unmarshal(raw, &elements)
	return elements
}

func typeOf(raw json.RawMessage) string {
	switch start := strings.TrimSpace(string(raw)) + " "; start[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// contains is @> for two values of one type.
func contains(whole, part json.RawMessage) bool {
	switch kind := typeOf(part); {
	case kind != typeOf(whole):
		return false
	case kind == "object":
		members := membersOf(whole)
		for name, inner := range membersOf(part) {
			if members[name] == nil || !contains(members[name], inner) {
				return false
			}
		}
		return true
	case kind == "array":
		elements := elementsOf(whole)
		return !slices.ContainsFunc(elementsOf(part), func(inner json.RawMessage) bool {
			return !slices.ContainsFunc(elements, func(element json.RawMessage) bool { return contains(element, inner) })
		})
	case kind == "number":
		return value.SameNumber(strings.TrimSpace(string(whole)), strings.TrimSpace(string(part)))
	}
	return value.Literal(whole) == value.Literal(part)
}
