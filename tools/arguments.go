package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/jsonsize"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// maxMembers bounds the members of any object or array among the arguments that is not data.
const maxMembers = 2000

// maxElements bounds the arrays that are split at all. Each argument has a lower limit of its own.
const maxElements = 100_000

// portuguese holds the other name of the control arguments that have one.
var portuguese = map[string]string{"filters": "filtros", "order": "ordenacao", "columns": "colunas", "limit": "limite"}

// arguments are a call's arguments. Each reader takes its argument out, and notes a fault rather
// than failing, so that the agent hears of all of them at once. Models send numbers, arrays and
// objects as strings, and null or "" for what they mean to leave out: the readers take all of those.
type arguments struct {
	rest   []gateway.Arg
	known  []string
	faults refusal.Faults
	// nested is set on the compact surface, where a key and values come as objects.
	nested bool
	depth  int // how many lists of objects lie around these
	// set and team are those of a call to one of the manifest's tools, once its team has been read.
	set  *Set
	team string
}

func parseArguments(raw json.RawMessage) (*arguments, error) {
	a := &arguments{}
	raw = bytes.TrimSpace(raw)
	if !isBlank(raw) {
		if isTooDeep(raw) { // no transport has measured a string, or the arguments of the CLI or a Go program
			return nil, invalidParams("The arguments nest deeper than %d levels.", jsonsize.MaxDepth)
		}
		var ok bool
		a.rest, ok = members(raw)
		if !ok {
			return nil, invalidParams("The arguments must be a JSON object of at most %d members.", maxMembers)
		}
	}
	a.remove("wait_for_previous") // Gemini CLI adds it to every call
	return a, nil
}

func isBlank(raw json.RawMessage) bool { return value.IsAbsent(raw) || string(raw) == `""` }

// unwrap returns the array or object that a string spells, unless that is too deep, and any other value as it is.
func unwrap(raw json.RawMessage) json.RawMessage {
	if text := embeddedJSON(raw); text != nil && !jsonsize.TooDeep(text) && json.Valid(text) {
		return text
	}
	return raw
}

// embeddedJSON returns the text of a string that starts as an array or an object does, or nil.
func embeddedJSON(raw json.RawMessage) []byte {
	if raw[0] != '"' {
		return nil
	}
	if text := strings.TrimSpace(value.Literal(raw)); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		return []byte(text)
	}
	return nil
}

func isTooDeep(raw json.RawMessage) bool {
	return jsonsize.TooDeep(raw) || jsonsize.TooDeep(embeddedJSON(raw))
}

// members returns an object's members by name, so that the same call gives the same statement.
func members(raw json.RawMessage) ([]gateway.Arg, bool) {
	object := map[string]json.RawMessage{} // or the decoder would make a large one
	raw = unwrap(raw)
	if raw[0] != '{' {
		return nil, string(raw) == "[]" // PHP's empty object
	}
	if jsonsize.Wider(raw, maxMembers) {
		return nil, false
	}
	if _, err := fastjson.Parse(raw, &object, fastjson.DontCopyRawMessage); err != nil {
		return nil, false
	}
	args := make([]gateway.Arg, 0, len(object))
	for name, member := range object {
		args = append(args, gateway.Arg{Name: name, Raw: member})
	}
	slices.SortFunc(args, func(a, b gateway.Arg) int { return cmp.Compare(a.Name, b.Name) })
	return args, true
}

func (a *arguments) elements(name string, raw json.RawMessage) ([]json.RawMessage, bool) {
	var list []json.RawMessage
	raw = unwrap(raw)
	if raw[0] != '[' {
		return nil, false
	}
	if jsonsize.Wider(raw, maxElements) {
		a.faults.Add("%q has more than %d items, which is far past the limit.", name, maxElements)
		return nil, true
	}
	_, err := fastjson.Parse(raw, &list, fastjson.DontCopyRawMessage)
	return list, err == nil
}

func (a *arguments) remove(name string) json.RawMessage {
	at := slices.IndexFunc(a.rest, func(arg gateway.Arg) bool { return arg.Name == name })
	if at < 0 {
		return nil
	}
	raw := a.rest[at].Raw
	a.rest = slices.Delete(a.rest, at, at+1)
	return raw
}

// control takes a control argument under either of its names. It returns nil if that is blank.
func (a *arguments) control(name string) json.RawMessage {
	a.known = append(a.known, name)
	raw := a.remove(name)
	if other, ok := portuguese[name]; ok {
		if alias := a.remove(other); isBlank(raw) {
			raw = alias
		} else if !isBlank(alias) {
			a.faults.Add("%q and %q are the same argument. Give only one.", name, other)
		}
	}
	if isBlank(raw) {
		return nil
	}
	if isTooDeep(raw) {
		a.faults.Add("%q %v.", name, value.ErrTooDeep)
		return nil
	}
	return raw
}

// scalar takes a control argument of a type; NULL if it is absent or wrong.
func (a *arguments) scalar(name string, kind value.Kind) value.Value {
	v, err := value.Type{Kind: kind}.Decode(a.control(name))
	if err != nil {
		a.faults.Add("%q %v.", name, err)
	}
	return v
}

func (a *arguments) text(name string) string { return a.scalar(name, value.Text).String() }
func (a *arguments) flag(name string) bool   { return a.scalar(name, value.Boolean).Int() == 1 }

// required takes a text that must be there.
func (a *arguments) required(name string) string {
	before := len(a.faults)
	text := a.text(name)
	if text == "" && len(a.faults) == before {
		a.faults.Add("%q is required.", name)
	}
	return text
}

// count takes a number of at least 1; 0 if it is absent.
func (a *arguments) count(name string) int {
	v := a.scalar(name, value.Integer)
	if !v.IsNull() && v.Int() < 1 {
		a.faults.Add("%q must be at least 1.", name)
	}
	return int(min(max(v.Int(), 0), math.MaxInt32))
}

// exactCount takes a number that may be 0; nil if it is absent.
func (a *arguments) exactCount(name string) *int {
	v := a.scalar(name, value.Integer)
	if v.IsNull() {
		return nil
	}
	if v.Int() < 0 {
		a.faults.Add("%q cannot be below 0.", name)
	}
	return new(int(min(v.Int(), math.MaxInt32)))
}

// names takes an array of names, or one string with commas between them.
func (a *arguments) names(name string) []string {
	raw := a.control(name)
	if raw == nil {
		return nil
	}
	var list []string
	items, isArray := a.elements(name, raw)
	if !isArray && raw[0] == '"' {
		list = strings.SplitN(value.Literal(raw), ",", maxMembers+1)
	}
	for _, item := range items {
		list = append(list, value.Literal(item))
		isArray = isArray && item[0] == '"'
	}
	if !isArray && (raw[0] != '"' || items != nil) || len(list) > maxMembers {
		a.faults.Add("%q must be an array of at most %d names.", name, maxMembers)
		return nil
	}
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

// object takes an object's members.
func (a *arguments) object(name string) []gateway.Arg {
	raw := a.control(name)
	if raw == nil {
		return nil
	}
	args, ok := members(raw)
	if !ok {
		a.faults.Add("%q must be an object of field names and values.", name)
	}
	return args
}

// fields takes those of the named arguments that are there, as they are.
func (a *arguments) fields(wanted []string) []gateway.Arg {
	a.known = append(a.known, wanted...)
	var args []gateway.Arg
	for _, name := range wanted {
		if raw := a.remove(name); raw != nil {
			args = append(args, gateway.Arg{Name: name, Raw: raw})
		}
	}
	return args
}

// key takes the arguments that name a row.
func (a *arguments) key(e *manifest.Entity) []gateway.Arg {
	wanted := keyNames(e)
	if !a.nested {
		return a.fields(wanted)
	}
	raw := a.control("key")
	if raw == nil {
		return nil
	}
	parts, isObject := members(raw)
	switch {
	case !isObject && len(wanted) == 1:
		return []gateway.Arg{{Name: wanted[0], Raw: raw}}
	case !isObject || slices.ContainsFunc(parts, func(part gateway.Arg) bool { return !slices.Contains(wanted, part.Name) }):
		a.faults.Add(`"key" must be an object of exactly these fields: %s.`, strings.Join(wanted, ", "))
	}
	return parts
}

// values takes a write's fields, which must be the last thing taken. It also returns the arguments that
// a misspelt field may have been meant as.
func (a *arguments) values() (values []gateway.Arg, controls []string) {
	if a.nested {
		return a.object("values"), nil
	}
	values, a.rest = a.rest, nil
	return values, a.known
}

// done returns a refusal of all the faults, and of any argument that nothing took.
func (a *arguments) done() error {
	for _, arg := range a.rest {
		hint := names.Hint(arg.Name, a.known)
		if hint == "" && len(a.known) > 0 {
			hint = " The arguments are " + strings.Join(a.known, ", ") + "."
		}
		a.faults.Add("Unknown argument %s.%s", names.Quote(arg.Name), hint)
	}
	return a.faults.Err()
}

// doneStrictly is done for a developer tool, whose bad arguments are a protocol error.
func (a *arguments) doneStrictly() error {
	if err := a.done(); err != nil {
		return invalidParams("%v", err)
	}
	return nil
}
