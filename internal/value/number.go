package value

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/lazy"
)

// maxDigits bounds a number's digits on each side of its point, so that 1e999999999 costs nothing.
const maxDigits, maxExponentDigits = 1000, 3

var numeral = lazy.Regexp(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// IsNumeral reports whether text spells a number, however large or long.
func IsNumeral(text string) bool { return isPlain(text) || numeral().MatchString(text) }

// ParseDecimal reads a finite number from its digits.
func ParseDecimal(text string) (*apd.Decimal, bool) {
	if len(text) <= 18 && isPlain(text) { // as most amounts are, and their digits fit one word
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
		digits, _ := strconv.ParseInt(whole+fraction, 10, 64)
		d := apd.New(digits, -int32(len(fraction)))
		d.Negative = text[0] == '-'
		return d, true
	}
	if len(text) > 2*maxDigits || !IsNumeral(text) {
		return nil, false
	}
	if e := strings.IndexAny(text, "eE"); e >= 0 && len(strings.TrimLeft(text[e+1:], "+-")) > maxExponentDigits {
		return nil, false
	}
	d, _, err := apd.NewFromString(text)
	return d, err == nil
}

// plain returns a number's digits with no exponent and no zeros at the end of its fraction.
func plain(text string) (string, bool) {
	d, ok := ParseDecimal(text)
	if !ok {
		return "", false
	}
	if d.IsZero() {
		return "0", true
	}
	d.Reduce(d)
	return d.Text('f'), true
}

// SameNumber reports whether two texts spell one number.
func SameNumber(a, b string) bool {
	x, okX := plain(a)
	y, okY := plain(b)
	return okX && okY && x == y
}

func (t Type) parseInteger(text string) (Value, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		digits, ok := plain(text)
		if !ok || strings.Contains(digits, ".") {
			return Value{}, errors.New("must be a whole number")
		}
		n, err = strconv.ParseInt(digits, 10, 64)
		if err != nil {
			if _, err := strconv.ParseUint(digits, 10, 64); err == nil && t.Unsigned {
				return String(digits), nil
			}
			return Value{}, errors.New("is beyond the range of a 64-bit integer")
		}
	}
	return Int(n), nil
}

func (t Type) parseDecimal(text string) (Value, error) {
	digits, ok := plain(text)
	if !ok {
		return Value{}, errors.New(`must be a decimal number such as "1234.50", with a point and no separators`)
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(digits, "-"), ".")
	room := max(0, t.Precision-t.Scale) // a scale may exceed its precision
	switch {
	case t.Precision == 0:
		// With no declared scale, the zeros at the end are the writer's to choose.
		if d, _ := ParseDecimal(text); !d.IsZero() {
			digits = d.Text('f')
		}
	case len(fraction) > t.Scale:
		return Value{}, fmt.Errorf("takes at most %d digits after the point; round it yourself", t.Scale)
	case len(strings.TrimPrefix(whole, "0")) > room:
		return Value{}, fmt.Errorf("takes at most %d digits before the point", room)
	}
	if len(digits) > 2*maxDigits {
		return Value{}, fmt.Errorf("takes at most %d digits", 2*maxDigits)
	}
	return String(string(appendPadded(nil, digits, t.Scale))), nil
}

func (t Type) parseFloat(text string) (Value, error) {
	f, err := strconv.ParseFloat(text, 64)
	if text == "NaN" || err == nil && strings.TrimLeft(text, "+-") == "Infinity" {
		return Real(f), nil
	}
	given, ok := ParseDecimal(text)
	switch {
	case !ok:
		return Value{}, errors.New("must be a number")
	case err != nil:
		return Value{}, errors.New("must be a number that a 64-bit float can hold, and is too large")
	case f == 0 && !given.IsZero():
		return Value{}, errors.New("is too close to 0 for a 64-bit float, and would become 0")
	case !t.Rounds && !SameNumber(text, Real(f).String()):
		return Value{}, errors.New("cannot be stored exactly: a 64-bit float keeps about 15 digits; round it yourself")
	}
	return Real(f), nil
}

// appendPadded appends plain digits with zeros added up to scale. It never rounds.
func appendPadded(dst []byte, digits string, scale int) []byte {
	return pad(append(dst, digits...), len(dst), scale)
}

// pad adds zeros, up to scale, to the plain digits that start at dst[from].
func pad(dst []byte, from, scale int) []byte {
	have := -1
	for i := from; i < len(dst); i++ {
		if dst[i] == '.' {
			have = len(dst) - i - 1
		}
	}
	if have < 0 && scale > 0 {
		dst, have = append(dst, '.'), 0
	}
	for ; scale > 0 && have < scale; have++ {
		dst = append(dst, '0')
	}
	return dst
}

// isPlain reports whether text is digits with at most a minus and a point among them.
func isPlain(text string) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return isDigits(whole) && (!hasPoint || isDigits(fraction))
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// maxSafe is the largest integer that every JSON reader keeps exactly.
const maxSafe = 1<<53 - 1

func appendInteger(dst []byte, n int64) []byte {
	if -maxSafe <= n && n <= maxSafe {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(strconv.AppendInt(append(dst, '"'), n, 10), '"')
}

func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size > maxSafe):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}
