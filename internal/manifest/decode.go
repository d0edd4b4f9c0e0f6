package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
)

// decoder fills the manifest's types from a syntax tree. Unlike encoding/json it matches keys
// exactly, refuses duplicates, and goes on after a fault.
type decoder struct {
	*loader
	steps []step // the way to the current value
}

// step is a list's index or, where that is negative, an object's key.
type step struct {
	key   string
	index int
}

func (d *decoder) path() string {
	path := ""
	for _, s := range d.steps {
		if s.index < 0 {
			path = JSONPath(path, s.key)
		} else {
			path = indexPath(path, s.index)
		}
	}
	return path
}

func (d *decoder) push(s step) { d.steps = append(d.steps, s) }
func (d *decoder) pop()        { d.steps = d.steps[:len(d.steps)-1] }

func (d *decoder) fault(format string, args ...any) {
	if !d.full() {
		d.fail(d.path(), format, args...)
	}
}

// mismatch names only the kind of the value that it found, which may be a password.
func (d *decoder) mismatch(v hujson.ValueTrimmed, want string) {
	found := map[hujson.Kind]string{'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '{': "an object", '[': "a list"}
	d.fault("Expected %s, found %s.", want, found[v.Kind()])
}

func isNull(v hujson.ValueTrimmed) bool    { return v.Kind() == 'n' }
func isBoolean(v hujson.ValueTrimmed) bool { return v.Kind() == 't' || v.Kind() == 'f' }
func isScalar(v hujson.ValueTrimmed) bool  { return v.Kind() == '"' || v.Kind() == '0' || isBoolean(v) }

// value stores v in out, or reports why it cannot.
func (d *decoder) value(v hujson.ValueTrimmed, out reflect.Value) {
	if d.special(v, out) {
		return
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.value(v, out.Elem())
	case reflect.Struct:
		d.structure(v, out)
	case reflect.Map:
		out.Set(reflect.MakeMap(out.Type()))
		d.members(v, func(key string, v hujson.ValueTrimmed) {
			element := reflect.New(out.Type().Elem()).Elem()
			d.value(v, element)
			out.SetMapIndex(reflect.ValueOf(key), element)
		})
	case reflect.Slice:
		d.list(v, out)
	case reflect.Bool:
		if !isBoolean(v) {
			d.mismatch(v, "true or false")
			return
		}
		out.SetBool(v.Kind() == 't')
	case reflect.Int:
		if v.Kind() != '0' {
			d.mismatch(v, "a whole number")
		} else if n, ok := WholeNumber(v); !ok {
			d.fault("Expected a whole number of at most 9 digits.")
		} else {
			out.SetInt(int64(n))
		}
	default:
		d.text(v, out)
	}
}

func (d *decoder) text(v hujson.ValueTrimmed, out reflect.Value) {
	if v.Kind() != '"' {
		d.mismatch(v, "a string")
		return
	}
	text := textOf(v)
	if allowed := choices[out.Type()]; allowed != nil {
		if text == "" && out.Type() != reflect.TypeFor[Decision]() {
			return
		}
		if !slices.Contains(allowed, strings.ToLower(text)) {
			d.fault("%s is not one of %s.%s", names.Quote(text), strings.Join(allowed, ", "), d.hint(text, allowed))
			return
		}
		text = strings.ToLower(text)
	}
	out.SetString(text)
}

// members visits each member of an object that is not null. PHP writes an empty object as [].
func (d *decoder) members(v hujson.ValueTrimmed, visit func(key string, v hujson.ValueTrimmed)) {
	if list, ok := v.(*hujson.Array); v.Kind() != '{' && (!ok || len(list.Elements) > 0) {
		d.mismatch(v, "an object")
	}
	members, seen := membersOf(v), map[string]bool{}
	for i := 0; i < len(members) && !d.full(); i++ {
		key, value := keyOf(&members[i]), members[i].Value.Value
		d.push(step{key, -1})
		if seen[key] {
			d.fault("The key %s appears twice.", names.Quote(key))
		} else if !isNull(value) {
			visit(key, value)
		}
		seen[key] = true
		d.pop()
	}
}

func (d *decoder) structure(v hujson.ValueTrimmed, out reflect.Value) {
	shape := shapeOf(out.Type())
	d.members(v, func(key string, v hujson.ValueTrimmed) {
		if i, ok := shape.index[key]; ok {
			d.value(v, out.Field(i))
		} else {
			d.unknownKey(key, out.Type())
		}
	})
}

func (d *decoder) unknownKey(key string, in reflect.Type) {
	keys := shapeOf(in).keys
	nearest := names.Nearest(key, keys)
	message := fmt.Sprintf("Unknown key %s.", names.Quote(key))
	if nearest != "" {
		message += fmt.Sprintf(" Did you mean %q?", nearest)
	}
	_, isSetting := shapeOf(reflect.TypeFor[Settings]()).index[key]
	switch {
	case isSetting && len(d.steps) == 1:
		d.fault(`The key %q belongs inside "settings".`, key)
	case mayIgnore(in, nearest):
		d.note(SeverityWarning, d.path(), message, "")
	case nearest == "":
		d.fault("%s The keys here are %s.", message, strings.Join(keys, ", "))
	default:
		d.fault("%s", message)
	}
}

// list leaves out nulls, so fields and tools are told where in the file they are.
func (d *decoder) list(v hujson.ValueTrimmed, out reflect.Value) {
	list, ok := v.(*hujson.Array)
	if !ok {
		d.mismatch(v, "a list")
		return
	}
	all := reflect.MakeSlice(out.Type(), len(list.Elements), len(list.Elements))
	n := 0
	for i := range list.Elements {
		if isNull(list.Elements[i].Value) || d.full() {
			continue
		}
		d.push(step{index: i})
		d.value(list.Elements[i].Value, all.Index(n))
		switch element := all.Index(n).Addr().Interface().(type) {
		case **Field:
			(*element).index = i
		case **Tool:
			(*element).path = d.path()
		}
		d.pop()
		n++
	}
	out.Set(all.Slice(0, n))
}

// special decodes the types that are not written the way Go holds them, and reports whether out is one.
func (d *decoder) special(v hujson.ValueTrimmed, out reflect.Value) bool {
	switch target := out.Addr().Interface().(type) {
	case *Scalar:
		if !isScalar(v) {
			d.mismatch(v, "a string, a number, true or false")
		}
		*target = Scalar(textOf(v))
	case *Names:
		if v.Kind() != '"' {
			return false
		}
		*target = Names{textOf(v)}
	case *SoftDelete:
		switch v.Kind() {
		case '"':
			target.Column = textOf(v)
		case 't':
			target.Column = "deleted_at"
		case 'f':
			target.Off = true
		default:
			d.mismatch(v, "a column's name or false")
		}
	case *Enum:
		*target = d.enum(v)
	case *Rule:
		*target = d.rule(v)
	case *Formula:
		*target = d.formula(v)
	case *Filter:
		*target = d.filter(v)
	default:
		return false
	}
	return true
}

func (d *decoder) filter(v hujson.ValueTrimmed) Filter {
	list, ok := v.(*hujson.Array)
	if !ok || len(list.Elements) < 2 || len(list.Elements) > 3 ||
		list.Elements[0].Value.Kind() != '"' || list.Elements[1].Value.Kind() != '"' || textOf(list.Elements[0].Value) == "" {
		d.fault(`Expected [column, operator, value], such as ["status", "=", "open"].`)
		return Filter{}
	}
	filter, op := Filter{Column: textOf(list.Elements[0].Value)}, textOf(list.Elements[1].Value)
	filter.Op, ok = expr.ParseOp(op, expr.Ops)
	if !ok {
		d.fault("%s is not one of %s.%s", names.Quote(op), strings.Join(spell(expr.Ops...), ", "), d.hint(op, spell(expr.Ops...)))
		return Filter{}
	}
	values := list.Elements[2:]
	if len(values) == 1 {
		if inner, ok := values[0].Value.(*hujson.Array); ok {
			values = inner.Elements
		} else if isNull(values[0].Value) {
			values = nil
		}
	}
	for _, value := range values {
		if !isScalar(value.Value) {
			d.mismatch(value.Value, "a string, a number, true or false as a filter's value")
			return Filter{}
		}
		filter.Values = append(filter.Values, slices.Clone([]byte(value.Value.(hujson.Literal))))
	}
	if err := filter.Op.Check(len(filter.Values)); err != nil {
		d.fault("The %v.", err)
	}
	return filter
}
