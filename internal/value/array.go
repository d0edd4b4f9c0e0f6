package value

import (
	"encoding/hex"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// arrayBounds starts the literal of an array that is not numbered from 1.
var arrayBounds = lazy.Regexp(`^(\[-?\d+:-?\d+\])+=`)

// appendArray appends a PostgreSQL array literal, such as {1,NULL,"a b"}, as JSON. It returns false
// if text is no such literal.
func (t Type) appendArray(dst []byte, text string) ([]byte, bool) {
	if strings.HasPrefix(text, "[") {
		text = text[len(arrayBounds().FindString(text)):]
	}
	if !strings.HasPrefix(text, "{") {
		return nil, false
	}
	out, rest, ok := Type{Kind: t.Elem, Zone: t.Zone}.appendItem(dst, text, 0)
	return out, ok && rest == ""
}

// maxDimensions is the most that PostgreSQL gives an array.
const maxDimensions = 6

// appendItem appends the element or the inner array at the start of text, and returns what follows it.
func (t Type) appendItem(dst []byte, text string, depth int) (_ []byte, rest string, ok bool) {
	rest, ok = strings.CutPrefix(text, "{")
	if !ok {
		return t.appendElement(dst, text)
	}
	dst = append(dst, '[')
	for more := !strings.HasPrefix(rest, "}"); more && depth < maxDimensions; {
		dst, rest, ok = t.appendItem(dst, rest, depth+1)
		if !ok {
			return nil, "", false
		}
		rest, more = strings.CutPrefix(rest, ",")
		if more {
			dst = append(dst, ',')
		}
	}
	rest, ok = strings.CutPrefix(rest, "}")
	return append(dst, ']'), rest, ok
}

func (t Type) appendElement(dst []byte, text string) (_ []byte, rest string, ok bool) {
	element, rest, ok := cutElement(text)
	switch {
	case !ok:
		return nil, "", false
	case element == "NULL" && text[0] != '"':
		return append(dst, "null"...), rest, true
	case t.Kind == Boolean && (element == "t" || element == "f"):
		dst, _ = t.Append(dst, Bool(element == "t"))
		return dst, rest, true
	case t.Kind == Blob:
		data, err := hex.DecodeString(strings.TrimPrefix(element, `\x`))
		return AppendBlob(dst, Bytes(data)), rest, err == nil
	}
	dst, err := t.appendText(dst, element)
	return dst, rest, err == nil
}

func cutElement(text string) (element, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		end := max(0, strings.IndexAny(text, ",}"))
		return text[:end], text[end:], end > 0
	}
	var unquoted []byte
	for i := 1; i < len(text)-1; i++ {
		if text[i] == '"' {
			return string(unquoted), text[i+1:], true
		}
		if text[i] == '\\' {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return "", "", false
}
