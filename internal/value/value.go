package value

import (
	"cmp"
	"database/sql/driver"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/segmentio/encoding/json"
)

// Class is how a database holds a value, whatever its column's type.
type Class uint8

// The classes.
const (
	ClassNull Class = iota
	ClassInt
	ClassReal
	ClassText
	ClassBytes
	ClassDigest // of a long text or blob; no database gives one
)

// Value is one cell, exactly as a database takes or gives it. Decimals, times and JSON are text.
// Values compare with ==, and the zero Value is NULL.
type Value struct {
	class Class
	bits  uint64
	text  string
}

// Int returns an integer.
func Int(n int64) Value { return Value{class: ClassInt, bits: uint64(n)} }

// Real returns a floating-point number. Every NaN is the same Value.
func Real(f float64) Value {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return Value{class: ClassReal, bits: math.Float64bits(f)}
}

// String returns a text.
func String(s string) Value { return Value{class: ClassText, text: s} }

// UTC returns a time that a database gives and takes with no offset, and means in UTC.
func UTC(text string) Value { return Value{class: ClassText, bits: inUTC, text: text} }

// IsUTC reports whether v is a text made by UTC.
func (v Value) IsUTC() bool { return v.class == ClassText && v.bits == inUTC }

// AsUTC returns a text as UTC makes it, or else as String does. Any other value stays as it is.
func (v Value) AsUTC(utc bool) Value {
	switch {
	case v.class != ClassText:
		return v
	case utc:
		return UTC(v.text)
	}
	return String(v.text)
}

// Odd returns a filter's value that is not of its field's type, and that the database can hold there all the same.
func Odd(text string) Value { return Value{class: ClassText, bits: odd, text: text} }

// IsOdd reports whether Odd made v.
func (v Value) IsOdd() bool { return v.class == ClassText && v.bits == odd }

// The bits of a text made by UTC, and by Odd.
const (
	inUTC = 1 + iota
	odd
)

// Bytes returns a blob.
func Bytes(b []byte) Value { return Value{class: ClassBytes, text: string(b)} }

// TakeBytes is Bytes without a copy, for a slice that nothing writes to again.
func TakeBytes(b []byte) Value {
	return Value{class: ClassBytes, text: unsafe.String(unsafe.SliceData(b), len(b))}
}

// View returns the bytes of a text or a blob without a copy. They must not be written to.
func (v Value) View() []byte { return unsafe.Slice(unsafe.StringData(v.text), len(v.text)) }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Class returns how v is held.
func (v Value) Class() Class { return v.class }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.class == ClassNull }

// Int returns v as an integer, or 0 if it is none.
func (v Value) Int() int64 {
	if v.class == ClassInt {
		return int64(v.bits)
	}
	n, _ := strconv.ParseInt(v.text, 10, 64)
	return n
}

// Real returns the number that a ClassReal holds.
func (v Value) Real() float64 { return math.Float64frombits(v.bits) }

// String returns a text's or blob's bytes, a number's digits, and "" for NULL.
func (v Value) String() string {
	switch v.class {
	case ClassInt:
		return strconv.FormatInt(v.Int(), 10)
	case ClassReal:
		return strconv.FormatFloat(v.Real(), 'f', -1, 64)
	default:
		return v.text
	}
}

// Size returns about how much memory v takes.
func (v Value) Size() int { return 32 + len(v.text) }

// Scan implements sql.Scanner. It refuses a time.Time, which a driver makes by guessing a zone.
func (v *Value) Scan(src any) error {
	switch src := src.(type) {
	case nil:
		*v = Value{}
	case int64:
		*v = Int(src)
	case float64:
		*v = Real(src)
	case string:
		*v = String(src)
	case []byte:
		*v = Bytes(src)
	case bool:
		*v = Bool(src)
	default:
		return fmt.Errorf("the driver returned a %T", src)
	}
	return nil
}

// Driver returns v for binding.
func (v Value) Driver() driver.Value {
	switch v.class {
	case ClassInt:
		return v.Int()
	case ClassReal:
		return v.Real()
	case ClassText:
		return v.text
	case ClassBytes:
		return append([]byte{}, v.text...) // never nil, which would bind NULL
	default:
		return nil
	}
}

// tagged is the exact form of the values that plain JSON would not bring back.
type tagged struct {
	Real *string `json:"real,omitempty"`
	UTC  *string `json:"utc,omitempty"`
	Blob *[]byte `json:"blob,omitempty"`
	Text *[]byte `json:"text,omitempty"` // not valid UTF-8
	// The rest are a digest's. Only that of a text has a head.
	SHA256 string  `json:"sha256"`
	Bytes  int     `json:"bytes"`
	Head   *string `json:"head"`
}

// AppendExact appends v in the form of the journal and of cursors, which UnmarshalJSON reads back
// to the same Value: null, an integer, a string, {"real":"1.5"}, {"utc":time}, {"blob":base64}, {"text":base64} or a digest.
func (v Value) AppendExact(dst []byte) []byte {
	switch {
	case v.class == ClassNull:
		return append(dst, "null"...)
	case v.class == ClassInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case v.class == ClassReal:
		dst = strconv.AppendFloat(append(dst, `{"real":"`...), v.Real(), 'g', -1, 64)
	case v.class == ClassDigest:
		return v.appendDigest(dst)
	case v.class == ClassBytes:
		dst = base64.StdEncoding.AppendEncode(append(dst, `{"blob":"`...), v.View())
	case v.bits == inUTC:
		return append(AppendString(append(dst, `{"utc":`...), v.text), '}')
	case utf8.ValidString(v.text):
		return AppendString(dst, v.text)
	default:
		dst = base64.StdEncoding.AppendEncode(append(dst, `{"text":"`...), []byte(v.text))
	}
	return append(dst, `"}`...)
}

// MarshalJSON returns the form of AppendExact.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendExact(nil), nil }

// UnmarshalJSON reads the form of AppendExact.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n':
		*v = Value{}
		return nil
	case '"':
		*v = Value{class: ClassText}
		return json.Unmarshal(data, &v.text)
	case '{':
		return v.unmarshalTagged(data)
	}
	n, err := strconv.ParseInt(string(data), 10, 64)
	*v = Int(n)
	return err
}

func (v *Value) unmarshalTagged(data []byte) error {
	var t tagged
	err := json.Unmarshal(data, &t)
	switch {
	case err != nil:
	case t.Real != nil:
		var f float64
		f, err = strconv.ParseFloat(*t.Real, 64)
		*v = Real(f)
	case t.UTC != nil:
		*v = UTC(*t.UTC)
	case t.Blob != nil:
		*v = TakeBytes(*t.Blob)
	case t.Text != nil:
		*v = String(string(*t.Text))
	case len(t.SHA256) == digestPrefix-1:
		*v = newDigest(t.SHA256, t.Bytes, t.Head == nil, *cmp.Or(t.Head, new("")))
	default:
		err = fmt.Errorf("unknown value %.40s", data)
	}
	return err
}

// ExactText returns a text that is the same only for the same cells.
func ExactText(cells []Value) string {
	var text []byte
	for _, v := range cells {
		text = append(v.AppendExact(text), ',')
	}
	return string(text)
}

// AnyNull reports whether one of the cells is NULL.
func AnyNull(cells []Value) bool { return slices.ContainsFunc(cells, Value.IsNull) }
