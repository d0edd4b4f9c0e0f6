package value

import (
	"strconv"
	"strings"
)

// Object builds a JSON object, member by member, in the order given. The zero Object is empty.
type Object struct{ buf []byte }

// NewObject returns an empty Object with room for size bytes.
func NewObject(size int) *Object { return &Object{buf: make([]byte, 0, size)} }

func (o *Object) key(name string) []byte {
	if len(o.buf) == 0 {
		o.buf = append(o.buf, '{')
	} else {
		o.buf = append(o.buf, ',')
	}
	return append(AppendString(o.buf, name), ':')
}

// Raw adds a member that is JSON already.
func (o *Object) Raw(name string, json []byte) *Object {
	o.buf = append(o.key(name), json...)
	return o
}

// Text adds a string.
func (o *Object) Text(name, text string) *Object {
	o.buf = AppendString(o.key(name), strings.ToValidUTF8(text, "\uFFFD"))
	return o
}

// TextIfAny adds a string unless it is empty.
func (o *Object) TextIfAny(name, text string) *Object {
	if text == "" {
		return o
	}
	return o.Text(name, text)
}

// Texts adds an array of strings.
func (o *Object) Texts(name string, texts []string) *Object {
	o.buf = append(o.key(name), '[')
	for i, text := range texts {
		if i > 0 {
			o.buf = append(o.buf, ',')
		}
		o.buf = AppendString(o.buf, strings.ToValidUTF8(text, "\uFFFD"))
	}
	o.buf = append(o.buf, ']')
	return o
}

// Int adds a number.
func (o *Object) Int(name string, n int) *Object {
	o.buf = strconv.AppendInt(o.key(name), int64(n), 10)
	return o
}

// Flag adds true if set, and nothing otherwise.
func (o *Object) Flag(name string, set bool) *Object {
	if set {
		o.buf = append(o.key(name), "true"...)
	}
	return o
}

// Append adds the members of another object, which has some.
func (o *Object) Append(other *Object) *Object {
	o.buf = append(append(o.buf, ','), other.buf[1:]...)
	o.buf[0] = '{'
	return o
}

// Size returns how many bytes it has so far.
func (o *Object) Size() int { return len(o.buf) }

// JSON closes the object and returns it.
func (o *Object) JSON() []byte {
	if len(o.buf) == 0 {
		return []byte("{}")
	}
	return append(o.buf, '}')
}
