package postgres

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// Param binds NULL, which equals nothing, for a value that the column's type cannot hold.
func (*dialect) Param(s *db.SQL, x db.Operand, stored value.Value) {
	switch familyOf(x) {
	case familyInteger, familyUUID, familyBool:
		p, _ := convert(x, stored, false)
		p.bind(s)
	default:
		s.Bind(stored)
	}
}

// param is a value ready to meet a column.
type param struct {
	value.Value
	cast string
	// inexact is set if the column cannot hold the value, and this is the nearest that it can.
	inexact bool
}

func (p param) bind(s *db.SQL) {
	s.Bind(p.Value)
	if p.cast != "" {
		s.Add("::", p.cast)
	}
}

// Where leaves the column bare wherever it can, so that its index serves, and converts the values.
// No value makes the server raise an error: one that the column could not hold equals nothing. But the server itself
// reads an array and a value of familyOrdered, and refuses a bad one before it meets any row.
func (d *dialect) Where(s *db.SQL, x db.Operand, op expr.Op, decoded []value.Value) {
	switch {
	case len(decoded) == 0:
		db.Compare(s, x.Expr, op, nil, nil)
	case op.IsPattern():
		whereLike(s, x, op, decoded[0])
	case x.Type.Kind == value.Array:
		db.Compare(s, x.Expr, op, decoded, func(v value.Value) { s.Bind(v) })
	case op == expr.Eq || op == expr.In:
		d.whereAmong(s, x, expr.In, decoded)
	case op == expr.Ne || op == expr.NotIn:
		d.whereAmong(s, x, expr.NotIn, decoded)
	default:
		d.whereOrdered(s, x, op, decoded)
	}
}

func (d *dialect) whereAmong(s *db.SQL, x db.Operand, op expr.Op, decoded []value.Value) {
	sql, enum := d.Sortable(x), familyOf(x) == familyEnum
	var params []param
	for _, v := range decoded {
		if p, ok := convert(x, v, false); ok && !p.inexact && (!enum || slices.Contains(x.Column.Enum, v.String())) {
			params = append(params, p)
		}
	}
	if len(params) == 0 {
		db.Never(s, x.Expr, op == expr.NotIn)
		return
	}
	compareParams(s, sql, op, params)
}

func (d *dialect) whereOrdered(s *db.SQL, x db.Operand, op expr.Op, decoded []value.Value) {
	family, params, native := familyOf(x), make([]param, len(decoded)), true
	for i, v := range decoded {
		p, ok := convert(x, v, op == expr.Ge || op == expr.Lt || op == expr.Between && i == 0)
		params[i], native = p, native && ok && (family != familyFloat4 || !p.inexact)
	}
	sql, cast := asText(x), familyText
	switch {
	case x.Type.Kind.IsNumber() && (!native || family == familyText) || family == familyFloat4 && !native && x.Type.Kind != value.Text:
		sql, cast = asNumber(x), familyNumeric
	case native:
		compareParams(s, d.Sortable(x), op, params)
		return
	}
	db.Compare(s, sql, op, decoded, func(v value.Value) { param{Value: v, cast: cast}.bind(s) })
}

func compareParams(s *db.SQL, sql string, op expr.Op, params []param) {
	next := 0
	db.Compare(s, sql, op, make([]value.Value, len(params)), func(value.Value) {
		params[next].bind(s)
		next++
	})
}

// convert returns a value in the terms of x's live column, or false if it means nothing there.
// A time finer than the server's microseconds is rounded up if up is set, else down.
func convert(x db.Operand, v value.Value, up bool) (param, bool) {
	family, text := familyOf(x), textOf(v)
	parse := func(kind value.Kind, cast string) (param, bool) {
		parsed, err := value.Type{Kind: kind}.Parse(text)
		return param{Value: parsed, cast: cast}, err == nil
	}
	switch {
	case family == familyBytea:
		return param{Value: value.Bytes([]byte(text))}, true
	case v.Class() == value.ClassBytes:
		return param{}, false
	}
	switch family {
	case familyInteger, familyNumeric, familyMoney:
		if p, ok := parse(value.Integer, familyInteger); ok && family == familyInteger {
			return p, true
		}
		return parse(value.Decimal, familyNumeric)
	case familyFloat4, familyFloat8:
		p, ok := parse(value.Float, family)
		p.inexact = family == familyFloat4 && !fitsFloat4(p.Real())
		return p, ok
	case familyBool:
		return parse(value.Boolean, "")
	case familyUUID:
		return parse(value.UUID, "")
	case familyTime:
		p, ok := parse(value.Time, "")
		at, _ := time.Parse(time.TimeOnly, p.String())
		rounded := toMicrosecond(at, up)
		p.Value, p.inexact = value.String(rounded.Format(timeLayout)), !rounded.Equal(at)
		if rounded.Day() != at.Day() {
			p.Value = value.String("24:00:00")
		}
		return p, ok
	case familyDate, familyTimestamp, familyTimestamptz:
		at, ok := parseTimestamp(x, text)
		rounded := toMicrosecond(at, up)
		p := param{Value: formatTimestamp(rounded, family), inexact: !rounded.Equal(at)}
		if family == familyDate {
			p.cast = familyTimestamp // which compares with a date, and keeps the time of day
		}
		return p, ok
	}
	return param{Value: v}, true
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

// parseTimestamp reads a decoded time as x's column means it. Where only one of the field and the column
// has a zone, the clock of the other is in the field's timezone, or else in UTC.
func parseTimestamp(x db.Operand, text string) (time.Time, bool) {
	zoned := familyOf(x) == familyTimestamptz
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

const timeLayout = "15:04:05.999999999"

// formatTimestamp spells a time as readCell would give it back.
func formatTimestamp(at time.Time, family string) value.Value {
	text := at.Format(time.DateOnly + " " + timeLayout)
	if family == familyTimestamptz {
		text = at.Format(time.RFC3339Nano)
	}
	if rest, ok := strings.CutPrefix(text, "0000"); ok {
		text = "0001" + rest + " BC" // the server has no year 0
	}
	return value.String(text)
}

// Cell casts money, which is bound as a number, and which neither a UNION nor a CASE would convert.
func (*dialect) Cell(s *db.SQL, x db.Operand, stored value.Value) {
	s.Bind(stored)
	if familyOf(x) == familyMoney {
		s.Add("::numeric::money")
	} else if typeOf(x.Column).moneyText {
		s.Add("::text::money")
	}
}
