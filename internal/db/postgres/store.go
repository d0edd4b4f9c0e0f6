package postgres

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// Store goes by the live column, whatever the manifest says: the server would round a number or a
// time, and cut spaces off a text, without a word.
func (d *dialect) Store(x db.Operand, v value.Value) (value.Value, error) {
	c, text := x.Column, textOf(v)
	switch {
	case v.IsNull():
		return v, nil
	case typeOf(c).family == familyBytea:
		return value.Bytes([]byte(text)), nil
	case v.Class() == value.ClassBytes:
		return v, fmt.Errorf("cannot take bytes: its column is %s", c.Declared)
	case strings.Contains(text, "\x00"):
		return v, errNUL
	}
	switch typeOf(c).family {
	case familyArray:
		if x.Type.Kind == value.Text {
			return v, nil // it went out as a literal
		}
		literal, err := d.appendArray(nil, db.Operand{Column: typeOf(c).elem, Type: typeOf(c).elem.Type}, x.Type.Zone, []byte(text), 1)
		return value.String(string(literal)), err
	case familyEnum:
		if !slices.Contains(c.Enum, text) {
			return v, fmt.Errorf("must be one of %q", c.Enum)
		}
	case familyInteger, familyNumeric, familyMoney, familyFloat4, familyFloat8:
		return storeNumber(c, text)
	case familyDate, familyTime, familyTimestamp, familyTimestamptz:
		return storeTime(x, text)
	case familyUUID:
		_, err := c.Type.Parse(text)
		return value.String(value.CanonicalUUID(v)), err
	}
	return c.Type.Parse(text)
}

func storeNumber(c *catalog.Column, text string) (value.Value, error) {
	v, err := c.Type.Parse(text)
	switch {
	case err != nil:
	case typeOf(c).family == familyInteger:
		if most := int64(1)<<(typeOf(c).bits-1) - 1; v.Int() > most || v.Int() < -most-1 {
			err = fmt.Errorf("must be between %d and %d", -most-1, most)
		}
	case typeOf(c).family == familyFloat4 && !fitsFloat4(v.Real()):
		err = errors.New("cannot be stored exactly: this column is a real, which keeps about 7 digits; round it yourself")
	case typeOf(c).rounds:
		number, _ := value.ParseDecimal(v.String())
		if number == nil || number.IsZero() {
			break
		}
		number.Reduce(number)
		if -int(number.Exponent) <= typeOf(c).scale {
			break
		}
		err = fmt.Errorf("takes at most %d digits after the point; round it yourself", typeOf(c).scale)
		if typeOf(c).scale < 0 {
			err = fmt.Errorf("must be a multiple of 1%s; round it yourself", strings.Repeat("0", -typeOf(c).scale))
		}
	}
	return v, err
}

func storeTime(x db.Operand, text string) (v value.Value, err error) {
	c := x.Column
	at, ok := parseTimestamp(x, text)
	switch {
	case typeOf(c).family == familyTime:
		v, err = c.Type.Parse(text)
		at, _ = time.Parse(time.TimeOnly, v.String())
	case !ok:
		_, err = c.Type.Parse(text)
		if err == nil {
			err = errors.New("is no single moment in its time zone; give an offset")
		}
	case at.Year() < 1:
		err = errors.New("falls before the year 1")
	case typeOf(c).family == familyDate:
		return c.Type.Parse(formatTimestamp(at, familyDate).String())
	default:
		v = formatTimestamp(at, typeOf(c).family)
	}
	if fraction := strings.TrimPrefix(at.Format(".999999999"), "."); err == nil && len(fraction) > typeOf(c).scale {
		err = fmt.Errorf("takes at most %d digits after the second; round it yourself", typeOf(c).scale)
	}
	return v, err
}

// maxDimensions is the server's limit.
const maxDimensions = 6

var escapeElement = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendArray appends a JSON array as an array literal. An array within it is a further dimension,
// unless the elements are JSON themselves.
func (d *dialect) appendArray(dst []byte, elem db.Operand, zone *time.Location, raw []byte, depth int) ([]byte, error) {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil || items == nil {
		return nil, errors.New("must be an array")
	}
	if depth > maxDimensions {
		return nil, fmt.Errorf("has more than %d dimensions", maxDimensions)
	}
	elem.Type.Zone = zone
	dst = append(dst, '{')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		switch {
		case value.IsAbsent(item):
			dst = append(dst, "NULL"...)
		case item[0] == '[' && elem.Type.Kind != value.JSON && elem.Type.Kind != value.Array:
			dst, err = d.appendArray(dst, elem, zone, item, depth+1)
			if err != nil {
				return nil, err
			}
		default:
			text, err := d.element(elem, item)
			if err != nil {
				return nil, fmt.Errorf("has an element, number %d, that %w", i+1, err)
			}
			dst = append(append(append(dst, '"'), escapeElement.Replace(text)...), '"')
		}
	}
	return append(dst, '}'), nil
}

func (d *dialect) element(elem db.Operand, item json.RawMessage) (string, error) {
	if elem.Type.Kind == value.JSON {
		return string(item), nil
	}
	if elem.Type.Kind == value.Array { // a domain over one, which goes out as its literal
		elem.Type = value.Type{}
	}
	v, err := elem.Type.Decode(item)
	if err == nil {
		v, err = d.Store(elem, v)
	}
	if v.Class() == value.ClassBytes {
		return `\x` + hex.EncodeToString([]byte(v.String())), err
	}
	return textOf(v), err
}
