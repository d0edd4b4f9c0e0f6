// Package jsonedit changes one value in a JSON document that a person keeps, and leaves every other byte
// alone: comments, layout, trailing commas, a UTF-8 BOM and CRLF.
//
// A path is the member names and array indexes that lead to a value. A new value is JSON text whose
// lines, if it has several, are indented by two spaces a level; it takes on the document's indentation
// and line ends. A blank document counts as an empty object.
package jsonedit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// Get returns the value at path as compact, standard JSON, or nil if there is none.
func Get(content []byte, path []string) ([]byte, error) {
	d, err := parse(content)
	if err != nil {
		return nil, err
	}
	v, missing, err := d.find(path)
	if err != nil || len(missing) > 0 {
		return nil, err
	}
	found := v.Clone()
	found.Minimize()
	return found.Pack(), nil
}

// Set replaces the value at path, or adds it as its object's last member. It makes the objects that lead there.
func Set(content []byte, path []string, value string) ([]byte, error) {
	d, err := parse(content)
	if err != nil {
		return nil, err
	}
	v, missing, err := d.find(path)
	switch {
	case err != nil:
		return nil, err
	case len(missing) > 0:
		return d.apply(d.add(v, nested(missing, value)))
	}
	return d.apply([]splice{{v.StartOffset, v.EndOffset, d.fit(value, d.indentAt(v.StartOffset))}})
}

// Append adds a last element to the array at path. It makes the array, and the objects that lead there.
func Append(content []byte, path []string, value string) ([]byte, error) {
	d, err := parse(content)
	if err != nil {
		return nil, err
	}
	v, missing, err := d.find(path)
	switch {
	case err != nil:
		return nil, err
	case len(missing) > 0:
		return d.apply(d.add(v, nested(missing, "["+inside(value)+"]")))
	case v.Value.Kind() != '[':
		return nil, fmt.Errorf("%s is not an array", describe(path))
	}
	return d.apply(d.add(v, value))
}

// nested returns a member named path[0] that holds value at the rest of path.
func nested(path []string, value string) string {
	if len(path) > 1 {
		value = "{" + inside(nested(path[1:], value)) + "}"
	}
	return string(hujson.String(path[0])) + ": " + value
}

func inside(item string) string { return strings.ReplaceAll("\n"+item, "\n", "\n  ") + "\n" }

const bom = "\uFEFF"

type document struct {
	bom  string // or ""
	text string // what follows the BOM
	root hujson.Value
	eol  string
}

func parse(content []byte) (*document, error) {
	d := &document{eol: "\n"}
	if bytes.HasPrefix(content, []byte{0xFF, 0xFE}) || bytes.HasPrefix(content, []byte{0xFE, 0xFF}) {
		return nil, errors.New("it is UTF-16: save it as UTF-8")
	}
	if bytes.HasPrefix(content, []byte(bom)) {
		d.bom = bom
	}
	d.text = string(content[len(d.bom):])
	if strings.Contains(d.text, "\r\n") {
		d.eol = "\r\n"
	}
	// The parser wants a line end after a comment, even at the end of the file.
	var err error
	d.root, err = hujson.Parse([]byte(d.text + "\n"))
	if err != nil && strings.Count(d.text, "\r") > strings.Count(d.text, "\r\n") { // a comment runs on past a CR
		return nil, errors.New("its lines end in CR: save it with LF or CRLF")
	}
	if err != nil && hujson.Extra(d.text+"\n").IsValid() {
		if d.text != "" && !strings.HasSuffix(d.text, "\n") {
			d.text += d.eol
		}
		d.text += "{}" + d.eol
		d.root, err = hujson.Parse([]byte(d.text))
	}
	if err != nil {
		// The parser quotes a bad literal whole, and it may be a password.
		cause, _, quoted := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")
		if quoted {
			cause += `expected a number, true, false, null or a closed string in double quotes, with \ written as \\`
		}
		return nil, errors.New(cause)
	}
	return d, nil
}

// find follows path as far as it leads. If a part is missing, v is the object that lacks it.
func (d *document) find(path []string) (v *hujson.Value, missing []string, err error) {
	v = &d.root
	for i, step := range path {
		switch parent := v.Value.(type) {
		case *hujson.Object:
			named := func(m hujson.ObjectMember) bool {
				name, _ := m.Name.Value.(hujson.Literal)
				return name.String() == step
			}
			at := slices.IndexFunc(parent.Members, named)
			if at < 0 {
				return v, path[i:], nil
			}
			if slices.ContainsFunc(parent.Members[at+1:], named) { // readers differ on which one counts
				return nil, nil, fmt.Errorf("%s is given twice", describe(path[:i+1]))
			}
			v = &parent.Members[at].Value
		case *hujson.Array:
			at, err := strconv.Atoi(step)
			if err != nil {
				return nil, nil, fmt.Errorf("%s is not an object", describe(path[:i]))
			}
			if at < 0 || at >= len(parent.Elements) {
				return nil, nil, fmt.Errorf("%s has no element %d", describe(path[:i]), at)
			}
			v = &parent.Elements[at]
		default:
			return nil, nil, fmt.Errorf("%s is not an object", describe(path[:i]))
		}
	}
	return v, nil, nil
}

func describe(path []string) string {
	if len(path) == 0 {
		return "the document"
	}
	return strconv.Quote(strings.Join(path, "."))
}

// splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

// apply takes splices in the order of their offsets.
func (d *document) apply(splices []splice) ([]byte, error) {
	text := d.text
	for _, s := range slices.Backward(splices) {
		text = text[:s.from] + s.text + text[s.to:]
	}
	if _, err := hujson.Parse([]byte(text + "\n")); err != nil {
		return nil, fmt.Errorf("the new value is not JSON: %w", err)
	}
	return []byte(d.bom + text), nil
}
