package db

import (
	"database/sql/driver"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"modernc.org/sqlite"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// SQLite's affinities, kept in Column.Native: what a column turns a stored value into.
const (
	affinityText    = "text"
	affinityNumeric = "numeric" // INTEGER behaves alike
	affinityReal    = "real"
	affinityNone    = "none"
)

func init() {
	sqlite.MustRegisterCollationUtf8("postern_number", compareNumerals)
	registerTextFunction("postern_lower", func(text string) driver.Value { return strings.ToLower(text) })
	registerTextFunction("postern_time", func(text string) driver.Value {
		if at, ok := value.StoredTime(text); ok {
			return at.Format(sortableTime)
		}
		return nil
	})
}

const sortableTime = "2006-01-02 15:04:05.000000000"

func registerTextFunction(name string, f func(string) driver.Value) {
	sqlite.MustRegisterDeterministicScalarFunction(name, 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		if text, ok := args[0].(string); ok {
			return f(text), nil
		}
		return args[0], nil
	})
}

// compareNumerals orders numbers that are kept as text by their value, ahead of any other text.
func compareNumerals(a, b string) int {
	x, okX := value.ParseDecimal(a)
	y, okY := value.ParseDecimal(b)
	switch {
	case okX && okY:
		return x.Cmp(y)
	case okX:
		return -1
	case okY:
		return 1
	}
	return strings.Compare(a, b)
}

// Read adds a unary plus, which changes no value but drops the column's affinity, so a comparison converts nothing.
func (*sqliteDialect) Read(x Operand) string { return "+" + x.Expr }

func (*sqliteDialect) Sortable(x Operand) string {
	if x.Type.Kind.IsNumber() && affinityOf(x.Column) == affinityText {
		return x.Expr + " COLLATE postern_number"
	}
	return x.Expr
}

func (*sqliteDialect) Param(s *SQL, _ Operand, stored value.Value) { s.Bind(stored) }

func (d *sqliteDialect) Where(s *SQL, x Operand, op expr.Op, decoded []value.Value) {
	sql := d.Sortable(x)
	switch kind := x.Type.Kind; {
	case len(decoded) == 0:
	case op.IsPattern():
		// LIKE ignores case by itself, but only in ASCII.
		if pattern := decoded[0].String(); utf8.RuneCountInString(pattern) != len(pattern) {
			sql = "postern_lower(" + x.Expr + ")"
		}
		like(s, sql, op, decoded[0])
		return
	case kind.IsCalendar():
		whereCalendar(s, x, op, decoded)
		return
	case op == expr.Eq || op == expr.In || op == expr.Ne || op == expr.NotIn:
		if kind == value.Integer && (op == expr.Eq || op == expr.In) {
			sql = x.Expr // the column's own collation, which its index has
		}
		whereAmong(s, sql, x, op == expr.Eq || op == expr.In, decoded)
		return
	}
	compare(s, sql, op, decoded, func(v value.Value) {
		if x.Type.Kind == value.Decimal && affinityOf(x.Column) != affinityText {
			v, _ = sqliteNumber(v.String(), false)
		}
		s.Bind(v)
	})
}

// whereAmong tests whether x is one of the values, or none of them.
func whereAmong(s *SQL, sql string, x Operand, among bool, decoded []value.Value) {
	stored := make([]value.Value, 0, len(decoded))
	for _, v := range decoded {
		stored = appendSpellings(stored, x, v)
	}
	bind := func(v value.Value) { s.Bind(v) }
	switch {
	case len(stored) == 0 && among:
		s.Add("1 = 0")
	case len(stored) == 0:
		compare(s, sql, expr.NotNull, nil, bind)
	case len(stored) == 1 && among:
		compare(s, sql, expr.Eq, stored, bind)
	case among:
		compare(s, sql, expr.In, stored, bind)
	default:
		compare(s, sql, expr.NotIn, stored, bind)
	}
}

// appendSpellings appends each stored value that goes out as v, so that what came out finds its row.
func appendSpellings(stored []value.Value, x Operand, v value.Value) []value.Value {
	untyped := affinityOf(x.Column) == affinityNone
	switch kind := x.Type.Kind; {
	case kind == value.Boolean:
		word := strconv.FormatBool(v.Int() == 1)
		return append(stored, v, value.String(word), value.String(strings.ToUpper(word)), value.String(strings.ToUpper(word[:1])+word[1:]))
	case kind == value.Decimal && affinityOf(x.Column) != affinityText:
		if number, exact := sqliteNumber(v.String(), false); exact {
			stored = append(stored, number)
		}
		if !untyped {
			return stored
		}
	case kind == value.Text && untyped:
		if number, _ := sqliteNumber(v.String(), false); number.String() == v.String() {
			stored = append(stored, number)
		}
	case kind.IsNumber() && untyped:
		stored = append(stored, value.String(v.String()))
	}
	return append(stored, v)
}

// whereCalendar compares times by what they mean, since applications store one time in many
// spellings. A range of whole days, which all of them start with, comes first so that an index serves.
func whereCalendar(s *SQL, x Operand, op expr.Op, decoded []value.Value) {
	times := make([]time.Time, len(decoded))
	keys := make([]value.Value, len(decoded))
	for i, v := range decoded {
		times[i], _ = value.StoredTime(v.String())
		keys[i] = value.String(times[i].Format(sortableTime))
	}
	bound := func(sign string, at time.Time) {
		if at.Year() <= 9999 {
			s.Add(x.Expr, sign).BindText(at.Format(time.DateOnly)).Add(" AND ")
		}
	}
	s.Add("(")
	if op != expr.Ne && op != expr.NotIn {
		if op != expr.Lt && op != expr.Le {
			bound(" >= ", slices.MinFunc(times, time.Time.Compare).AddDate(0, 0, -1))
		}
		if op != expr.Gt && op != expr.Ge {
			bound(" < ", slices.MaxFunc(times, time.Time.Compare).AddDate(0, 0, 2))
		}
	}
	compare(s, "postern_time("+x.Expr+")", op, keys, func(v value.Value) { s.Bind(v) })
	s.Add(")")
}

// sqliteNumber returns digits as SQLite would hold them, and whether that is the same number.
func sqliteNumber(digits string, asReal bool) (v value.Value, exact bool) {
	if whole, err := (value.Type{Kind: value.Integer}).Parse(digits); err == nil && !asReal {
		return whole, true
	}
	f, _ := strconv.ParseFloat(digits, 64)
	return value.Real(f), value.SameNumber(digits, value.Real(f).String())
}

var errInexact = errors.New("cannot be stored exactly: this SQLite column keeps numbers, with about 15 digits; use a TEXT column for more")

func (*sqliteDialect) Store(x Operand, v value.Value) (value.Value, error) {
	affinity := affinityOf(x.Column)
	switch {
	case v.Class() == value.ClassReal && math.IsNaN(v.Real()):
		return v, errors.New("cannot be NaN: SQLite would store NULL")
	case v.Class() == value.ClassReal && affinity == affinityText:
		return value.String(v.String()), nil // SQLite's own conversion drops digits
	case v.Class() == value.ClassInt && affinity == affinityReal,
		v.Class() == value.ClassText && x.Type.Kind.IsNumber() && affinity != affinityText:
		number, exact := sqliteNumber(v.String(), affinity == affinityReal)
		if !exact {
			return v, errInexact
		}
		return number, nil
	case v.Class() == value.ClassText && (affinity == affinityNumeric || affinity == affinityReal):
		digits := strings.TrimSpace(v.String())
		if value.IsNumeral(digits) {
			if number, _ := sqliteNumber(digits, affinity == affinityReal); number.String() != v.String() {
				return v, errors.New("cannot be stored exactly: this SQLite column would turn the text into a number")
			}
		}
	}
	return v, nil
}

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
