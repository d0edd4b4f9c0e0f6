package value

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/jsonsize"
	"github.com/postern/postern/internal/lazy"
)

var (
	errNotUTF8 = errors.New("holds text that is not valid UTF-8")
	errNotUUID = errors.New("must be a UUID")
)

// ErrTooDeep completes a sentence that starts with the name of an argument.
var ErrTooDeep = fmt.Errorf("holds JSON that nests deeper than %d levels", jsonsize.MaxDepth)

// IsAbsent reports whether an argument is missing or null.
func IsAbsent(raw json.RawMessage) bool { return len(raw) == 0 || raw[0] == 'n' }

// Literal returns the text of a JSON string, or the characters of any other JSON value.
func Literal(raw json.RawMessage) string {
	if len(raw) < 2 || raw[0] != '"' {
		return string(raw)
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	var text string
	_ = json.Unmarshal(raw, &text) // raw is valid JSON
	return text
}

// Decode reads an argument, which must be valid JSON. An error completes a sentence that starts
// with the field's name, and never repeats the value.
func (t Type) Decode(raw json.RawMessage) (Value, error) {
	switch {
	case IsAbsent(raw):
		return Value{}, nil
	case t.Kind == Blob && raw[0] == '{':
		var blob struct {
			Base64 *string `json:"base64"`
		}
		if json.Unmarshal(raw, &blob) != nil || blob.Base64 == nil {
			return Value{}, errors.New("must be base64; the size alone does not hold the bytes")
		}
		return t.Parse(*blob.Base64)
	case t.Kind == JSON || t.Kind == Array:
	case raw[0] == '{' || raw[0] == '[':
		return Value{}, fmt.Errorf("takes one %s value, not an array or object", t.Kind)
	case (raw[0] == 't' || raw[0] == 'f') && t.Kind != Boolean:
		return Value{}, fmt.Errorf("takes a %s value, not true or false", t.Kind)
	}
	if !utf8.Valid(raw) {
		return Value{}, errNotUTF8
	}
	if hasLoneSurrogate(raw) {
		return Value{}, errors.New(`holds half of a surrogate pair, which is no character`)
	}
	return t.Parse(Literal(raw))
}

var escapes = lazy.Regexp(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\.`)

// hasLoneSurrogate finds the escapes that a JSON decoder would silently turn into U+FFFD.
func hasLoneSurrogate(raw []byte) bool {
	if !bytes.Contains(raw, []byte(`\u`)) {
		return false
	}
	for _, escape := range escapes().FindAll(raw, -1) {
		if len(escape) == len(`\ud800`) {
			return true
		}
	}
	return false
}

var uuidForm = lazy.Regexp(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

// Parse reads a value from text. Its errors are like Decode's.
func (t Type) Parse(text string) (Value, error) {
	if !utf8.ValidString(text) {
		return Value{}, errNotUTF8
	}
	if t.Unsigned && strings.HasPrefix(text, "-") {
		return Value{}, errors.New("must not be negative")
	}
	if t.Form != nil && t.Kind == Text { // in the one spelling in which it would go out
		carried, err := t.Form.Pack(String(text))
		if decoded, ok := t.Form.Unpack(carried); ok || err != nil {
			return decoded, err
		}
	}
	switch t.Kind {
	case Integer:
		return t.parseInteger(text)
	case Decimal:
		return t.parseDecimal(text)
	case Float:
		return t.parseFloat(text)
	case Boolean:
		truth, ok := parseBool(text)
		if !ok {
			return Value{}, errors.New("must be true or false")
		}
		return Bool(truth), nil
	case Date, DateTime, Instant:
		return t.parseCalendar(text)
	case Time:
		return parseTime(text)
	case JSON, Array:
		return t.parseJSON(text)
	case Blob:
		return t.parseBlob(text)
	case UUID:
		if !uuidForm().MatchString(text) {
			return Value{}, errNotUUID
		}
	case Text:
		if t.Length > 0 && len(text) > t.Length && utf8.RuneCountInString(text) > t.Length {
			return Value{}, fmt.Errorf("takes at most %d characters, not %d", t.Length, utf8.RuneCountInString(text))
		}
	}
	return String(text), nil
}

func parseBool(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "1", "t":
		return true, true
	case "false", "0", "f":
		return false, true
	}
	return false, false
}

func (t Type) parseJSON(text string) (Value, error) {
	if jsonsize.TooDeep([]byte(text)) {
		return Value{}, ErrTooDeep
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return Value{}, errors.New(`must be JSON, or a string of JSON text; to store a JSON string, send "\"text\""`)
	}
	if t.Kind == Array && compact.Bytes()[0] != '[' {
		return Value{}, errors.New("must be an array")
	}
	return String(compact.String()), nil
}

func (t Type) parseBlob(text string) (Value, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return Value{}, errors.New("must be base64")
	}
	if t.Length > 0 && len(data) > t.Length {
		return Value{}, fmt.Errorf("takes at most %d bytes, not %d", t.Length, len(data))
	}
	return Bytes(data), nil
}
