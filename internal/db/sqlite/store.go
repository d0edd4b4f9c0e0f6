package sqlite

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// SQLite's affinities, kept in Column.Native: what a column turns a stored value into.
const (
	affinityText    = "text"
	affinityNumeric = "numeric" // INTEGER behaves alike
	affinityReal    = "real"
	affinityNone    = "none"
)

// affinityOf returns a column's affinity, or the usual one of its kind if SQLite has not described it.
// An expression has none of these.
func affinityOf(c *catalog.Column) string {
	affinity, described := c.Native.(string)
	switch {
	case described || c.Name == "":
		return affinity
	case c.Type.Kind == value.Float:
		return affinityReal
	case c.Type.Kind == value.Blob:
		return affinityNone
	case c.Type.Kind.IsNumber() || c.Type.Kind == value.Boolean:
		return affinityNumeric
	}
	return affinityText
}

// storedNumber returns digits as SQLite would hold them, and whether that is the same number.
func storedNumber(digits string, asReal bool) (v value.Value, exact bool) {
	if whole, err := (value.Type{Kind: value.Integer}).Parse(digits); err == nil && !asReal {
		return whole, true
	}
	f, _ := strconv.ParseFloat(digits, 64)
	return value.Real(f), value.SameNumber(digits, value.Real(f).String())
}

var errInexact = errors.New("cannot be stored exactly: this SQLite column keeps numbers, with about 15 digits; use a TEXT column for more")

func (*dialect) Store(x db.Operand, v value.Value) (value.Value, error) {
	affinity := affinityOf(x.Column)
	switch {
	case v.Class() == value.ClassReal && math.IsNaN(v.Real()):
		return v, errors.New("cannot be NaN: SQLite would store NULL")
	case v.Class() == value.ClassReal && affinity == affinityText:
		return value.String(v.String()), nil // SQLite's own conversion drops digits
	case v.Class() == value.ClassInt && affinity == affinityReal,
		v.Class() == value.ClassText && x.Type.Kind.IsNumber() && affinity != affinityText:
		number, exact := storedNumber(v.String(), affinity == affinityReal)
		if !exact {
			return v, errInexact
		}
		return number, nil
	case v.Class() == value.ClassText && (affinity == affinityNumeric || affinity == affinityReal):
		digits := strings.TrimSpace(v.String())
		if value.IsNumeral(digits) {
			if number, _ := storedNumber(digits, affinity == affinityReal); number.String() != v.String() {
				return v, errors.New("cannot be stored exactly: this SQLite column would turn the text into a number")
			}
		}
	}
	return v, nil
}

// parseAffinity follows SQLite's rules, in their order.
func parseAffinity(declared string) string {
	declared = strings.ToLower(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(declared, part) })
	}
	switch {
	case has("int"):
		return affinityNumeric
	case has("char", "clob", "text"):
		return affinityText
	case has("blob") || declared == "" || declared == "any":
		return affinityNone
	case has("real", "floa", "doub"):
		return affinityReal
	}
	return affinityNumeric
}

// declaredType spells a type that Postern does not know by its affinity, where that is plain.
func declaredType(declared, affinity string) string {
	declared = strings.ToLower(declared)
	_, known := value.ParseType(declared)
	switch {
	case known:
	case affinity == affinityText:
		return "text"
	case affinity == affinityReal:
		return "real"
	}
	return declared
}
