package db

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

func (d *postgresDialect) Read(x Operand) string {
	if family := pgFamily(x); family == pgMoney || family == pgOther {
		return d.Sortable(x)
	}
	return x.Expr
}

func (*postgresDialect) Sortable(x Operand) string {
	switch pgFamily(x) {
	case pgMoney:
		return "(" + x.Expr + ")::numeric"
	case pgInet, pgEnum, pgArray, pgOther:
		return pgAsText(x)
	}
	return x.Expr
}

// pgAsText returns x as the text that goes out.
func pgAsText(x Operand) string {
	if pgFamily(x) == pgInet {
		return "abbrev((" + x.Expr + ")::inet)" // the cast to text would add /32
	}
	return "(" + x.Expr + ")::text"
}

// pgAsNumber returns any column as an exact number: a float by the digits that it shows, and text
// that is no number as NULL.
func pgAsNumber(x Operand) string {
	switch pgFamily(x) {
	case pgInteger, pgNumeric, pgMoney:
		return "(" + x.Expr + ")::numeric"
	case pgFloat4, pgFloat8:
		return pgAsText(x) + "::numeric"
	case pgBool:
		return "(" + x.Expr + ")::int::numeric"
	}
	return "substring(" + pgAsText(x) + ` COLLATE "C" FROM '^[+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)$')::numeric`
}

func (*postgresDialect) Sum(x Operand) Operand {
	sql, family := pgAsNumber(x), pgNumeric
	switch from := pgFamily(x); {
	case from == pgInteger || from == pgNumeric:
		sql = x.Expr // the server widens it
	case x.Type.Kind == value.Float && from == pgFloat8:
		sql, family = x.Expr, pgFloat8
	case x.Type.Kind == value.Float:
		sql, family = sql+"::float8", pgFloat8
	}
	return Operand{Expr: "sum(" + sql + ")::" + family, Column: &catalog.Column{Native: &pgColumn{family: family}}, Type: x.Type}
}

func (*postgresDialect) Bucket(x Operand, length int) string {
	text := pgAsText(x)
	switch pgFamily(x) {
	case pgTimestamptz:
		text = "to_char((" + x.Expr + ") AT TIME ZONE 'UTC', 'YYYY-MM-DD')"
	case pgDate, pgTimestamp:
		text = "to_char((" + x.Expr + ")::timestamp, 'YYYY-MM-DD')"
	}
	return "left(" + text + ", " + strconv.Itoa(length) + ")"
}

// Param binds NULL, which equals nothing, for a value that the column's type cannot hold.
func (*postgresDialect) Param(s *SQL, x Operand, stored value.Value) {
	switch pgFamily(x) {
	case pgInteger, pgUUID, pgBool:
		p, _ := pgConvert(x, stored, false)
		p.bind(s)
	default:
		s.Bind(stored)
	}
}

// pgParam is a value ready to meet a column.
type pgParam struct {
	value.Value
	cast string
	// inexact is set if the column cannot hold the value, and this is the nearest that it can.
	inexact bool
}

func (p pgParam) bind(s *SQL) {
	if s.Bind(p.Value); p.cast != "" {
		s.Add("::", p.cast)
	}
}

// Where leaves the column bare wherever it can, so that its index serves, and converts the values.
// No value makes the server raise an error: one that the column could not hold equals nothing.
func (d *postgresDialect) Where(s *SQL, x Operand, op expr.Op, decoded []value.Value) {
	switch {
	case len(decoded) == 0:
		compare(s, x.Expr, op, nil, nil)
	case op.IsPattern():
		collation := ` COLLATE "C"`
		if pattern := decoded[0].String(); utf8.RuneCountInString(pattern) != len(pattern) && x.Column != nil {
			collation = pgColumnOf(x.Column).foldCase
		}
		like(s, "lower("+pgAsText(x)+collation+")", op, decoded[0])
	case op == expr.Eq || op == expr.In:
		d.whereAmong(s, x, expr.In, decoded)
	case op == expr.Ne || op == expr.NotIn:
		d.whereAmong(s, x, expr.NotIn, decoded)
	default:
		d.whereOrdered(s, x, op, decoded)
	}
}

func (d *postgresDialect) whereAmong(s *SQL, x Operand, op expr.Op, decoded []value.Value) {
	sql, enum := d.Sortable(x), pgFamily(x) == pgEnum
	if enum {
		sql = x.Expr
	}
	var params []pgParam
	for _, v := range decoded {
		if p, ok := pgConvert(x, v, false); ok && !p.inexact && (!enum || slices.Contains(x.Column.Enum, v.String())) {
			params = append(params, p)
		}
	}
	switch {
	case len(params) > 0:
		pgCompare(s, sql, op, params)
	case op == expr.In:
		s.Add("1 = 0")
	default:
		compare(s, x.Expr, expr.NotNull, nil, nil)
	}
}

func (d *postgresDialect) whereOrdered(s *SQL, x Operand, op expr.Op, decoded []value.Value) {
	family, params, native := pgFamily(x), make([]pgParam, len(decoded)), true
	for i, v := range decoded {
		p, ok := pgConvert(x, v, op == expr.Ge || op == expr.Lt || op == expr.Between && i == 0)
		params[i], native = p, native && ok && (family != pgFloat4 || !p.inexact)
	}
	sql, cast := pgAsText(x), pgString
	switch {
	case x.Type.Kind.IsNumber() && (!native || family == pgString) || family == pgFloat4 && !native && x.Type.Kind != value.Text:
		sql, cast = pgAsNumber(x), pgNumeric
	case native:
		pgCompare(s, d.Sortable(x), op, params)
		return
	}
	compare(s, sql, op, decoded, func(v value.Value) { pgParam{Value: v, cast: cast}.bind(s) })
}

func pgCompare(s *SQL, sql string, op expr.Op, params []pgParam) {
	next := 0
	compare(s, sql, op, make([]value.Value, len(params)), func(value.Value) {
		params[next].bind(s)
		next++
	})
}

// pgConvert returns a value in the terms of x's live column, or false if it means nothing there.
// A time finer than the server's microseconds is rounded up if up is set, else down.
func pgConvert(x Operand, v value.Value, up bool) (pgParam, bool) {
	family, text := pgFamily(x), pgText(v)
	parse := func(kind value.Kind, cast string) (pgParam, bool) {
		parsed, err := value.Type{Kind: kind}.Parse(text)
		return pgParam{Value: parsed, cast: cast}, err == nil
	}
	switch {
	case family == pgBytea:
		return pgParam{Value: value.Bytes([]byte(text))}, true
	case v.Class() == value.ClassBytes:
		return pgParam{}, false
	}
	switch family {
	case pgInteger, pgNumeric, pgMoney:
		if p, ok := parse(value.Integer, pgInteger); ok && family == pgInteger {
			return p, true
		}
		return parse(value.Decimal, pgNumeric)
	case pgFloat4, pgFloat8:
		p, ok := parse(value.Float, family)
		p.inexact = family == pgFloat4 && !fitsFloat4(p.Real())
		return p, ok
	case pgBool:
		return parse(value.Boolean, "")
	case pgUUID:
		return parse(value.UUID, "")
	case pgTime:
		p, ok := parse(value.Time, "")
		at, _ := time.Parse(time.TimeOnly, p.String())
		rounded := toMicrosecond(at, up)
		if p.Value, p.inexact = value.String(rounded.Format(pgClock)), !rounded.Equal(at); rounded.Day() != at.Day() {
			p.Value = value.String("24:00:00")
		}
		return p, ok
	case pgDate, pgTimestamp, pgTimestamptz:
		at, ok := pgMoment(x, text)
		rounded := toMicrosecond(at, up)
		p := pgParam{Value: pgSpellMoment(rounded, family), inexact: !rounded.Equal(at)}
		if family == pgDate {
			p.cast = pgTimestamp // which compares with a date, and keeps the time of day
		}
		return p, ok
	}
	return pgParam{Value: v}, true
}

// fitsFloat4 reports whether a real column would show f with the same digits.
func fitsFloat4(f float64) bool {
	shown, _ := strconv.ParseFloat(strconv.FormatFloat(float64(float32(f)), 'g', -1, 32), 64)
	return value.Real(shown) == value.Real(f)
}

func toMicrosecond(at time.Time, up bool) time.Time {
	if up {
		at = at.Add(time.Microsecond - 1)
	}
	return at.Truncate(time.Microsecond)
}

// pgMoment reads a decoded time as x's column means it. Where only one of the field and the column
// has a zone, the clock of the other is in the field's timezone, or else in UTC.
func pgMoment(x Operand, text string) (time.Time, bool) {
	zoned := pgFamily(x) == pgTimestamptz
	if zone := x.Type.Zone; zone != nil && zoned != (x.Type.Kind == value.Instant) {
		as := value.Type{Kind: value.DateTime, Zone: zone}
		if zoned {
			as.Kind = value.Instant
		}
		v, _ := as.Parse(text)
		text = v.String()
	}
	return value.StoredTime(text)
}

const pgClock = "15:04:05.999999999"

// pgSpellMoment spells a time as pgCell would give it back.
func pgSpellMoment(at time.Time, family string) value.Value {
	text := at.Format(time.DateOnly + " " + pgClock)
	if family == pgTimestamptz {
		text = at.Format(time.RFC3339Nano)
	}
	if rest, ok := strings.CutPrefix(text, "0000"); ok {
		text = "0001" + rest + " BC" // the server has no year 0
	}
	return value.String(text)
}
