package mysql

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// Store refuses what the server would change without an error, even in strict mode.
func (*dialect) Store(x db.Operand, decoded value.Value) (value.Value, error) {
	if decoded.IsNull() {
		return decoded, nil
	}
	t := typeOf(x.Column)
	v, exact := floorOf(x, decoded)
	switch t.class {
	case classText:
		return v, t.checkText(v.String())
	case classExact:
		switch {
		case !exact:
			return v, fmt.Errorf("cannot be stored exactly: its column keeps numbers with %d digits after the point", t.scale)
		case t.name == "year" && v.Int() != 0 && (v.Int() < 1901 || v.Int() > 2155):
			return v, errors.New("must be a year from 1901 to 2155")
		}
	case classFloat:
		if !exact {
			return v, errors.New("must be a finite number: MySQL has no NaN or Infinity")
		}
		return v, t.checkFloat(v, decoded)
	case classDateTime, classTime:
		switch {
		case v.IsNull():
			return v, fmt.Errorf("must be ISO 8601, since its column is a %s", strings.ToUpper(t.name))
		case !exact && t.name == "date":
			return v, errors.New("cannot be stored exactly: its column keeps a date alone")
		case !exact:
			return v, fmt.Errorf("cannot be stored exactly: its column keeps %d digits after the seconds; round it yourself", t.scale)
		}
	case classBinary:
		if (t.name == "binary" || t.name == "bit") && len(v.String()) != t.bytes {
			return v, fmt.Errorf("takes exactly %d bytes: its column would pad fewer", t.bytes)
		}
	case classOther:
	}
	return v, nil
}

func (t *columnType) checkFloat(v, decoded value.Value) error {
	_, fraction, _ := strings.Cut(v.String(), ".")
	switch {
	case t.scale >= 0 && len(fraction) > t.scale:
		return fmt.Errorf("cannot be stored exactly: its column keeps %d digits after the point", t.scale)
	case t.name == "float" && widen(float32(v.Real())) != v.Real():
		return errors.New("cannot be stored exactly: its column is a FLOAT, with about 7 digits; round it yourself")
	case !value.SameNumber(v.String(), decoded.String()):
		return errors.New("cannot be stored exactly: its column is a DOUBLE, with about 15 digits")
	}
	return nil
}

func (t *columnType) checkText(text string) error {
	switch {
	case !t.canEncode(text):
		return fmt.Errorf("holds a character that its column's character set, %s, lacks", t.charset)
	case t.name == "json":
		return checkJSONNumbers(text)
	case t.name == "enum": // the server would take another letter case, or a member's number
		if !t.hasMember(text) {
			return errors.New("is not one of its column's choices")
		}
	case t.name == "set":
		for member := range strings.SplitSeq(text, ",") {
			if text != "" && !t.hasMember(member) {
				return fmt.Errorf("takes any of %q, with commas between them", t.members)
			}
		}
	case t.name == "char" && strings.HasSuffix(text, " "):
		return errors.New("cannot end in a space: its column is a CHAR, which would drop it")
	// Spaces past the end are cut in silence.
	case utf8.RuneCountInString(text) > t.chars && t.chars > 0:
		return fmt.Errorf("takes at most %d characters", t.chars)
	case len(text) > t.bytes && t.bytes > 0 && strings.HasPrefix(t.charset, "utf8"):
		return fmt.Errorf("takes at most %d bytes", t.bytes)
	}
	return nil
}

// checkJSONNumbers finds what MySQL's JSON would round: it keeps 64-bit integers, and doubles.
func checkJSONNumbers(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		number, ok := token.(json.Number)
		if !ok {
			continue
		}
		_, notSigned := number.Int64()
		_, notUnsigned := strconv.ParseUint(string(number), 10, 64)
		double, _ := number.Float64()
		if notSigned != nil && notUnsigned != nil && !value.SameNumber(string(number), value.Real(double).String()) {
			return errors.New("holds a number with more digits than MySQL's JSON keeps; send that number as a string")
		}
	}
	return nil
}
