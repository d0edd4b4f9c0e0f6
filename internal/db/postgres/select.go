package postgres

import (
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

func (d *dialect) Read(x db.Operand) string {
	if family := familyOf(x); family == familyMoney || family == familyOther {
		return d.Sortable(x)
	} else if family == familyOrdered {
		return asText(x)
	}
	return x.Expr
}

func (*dialect) Sortable(x db.Operand) string {
	switch familyOf(x) {
	case familyMoney:
		return "(" + x.Expr + ")::numeric"
	case familyArray, familyOther:
		return asText(x)
	case familyEnum, familyOrdered:
		if typeOf(x.Column).wrapped {
			return "COALESCE(" + x.Expr + ", NULL)"
		}
	}
	return x.Expr
}

func (d *dialect) Rank(x db.Operand) string { return d.Sortable(x) }

func (d *dialect) Extreme(x db.Operand, fn expr.Function) string {
	sql := d.Sortable(x)
	if familyOf(x) != familyOrdered || x.Column.Declared == "interval" || x.Column.Declared == "inet" {
		return string(fn) + "(" + sql + ")"
	}
	// The other types have no min and max.
	return "percentile_disc(" + map[expr.Function]string{expr.Min: "0", expr.Max: "1"}[fn] + ") WITHIN GROUP (ORDER BY " + sql + ")"
}

func (*dialect) Unpack(x db.Operand) string {
	switch form := x.Type.Form; {
	case form.Unit > 0:
		micros := "round(" + asNumber(x) + " * " + strconv.FormatInt(int64(form.Unit), 10) + " / 1000)"
		return "(timestamptz 'epoch' + (" + micros + " || ' microseconds')::interval)"
	case form == value.SwappedUUID:
		return "encode(substr(" + x.Expr + ", 5, 4) || substr(" + x.Expr + ", 3, 2) || substr(" + x.Expr + ", 1, 2) || substr(" + x.Expr + ", 9), 'hex')::uuid"
	case form == value.BinaryUUID:
		return "encode(" + x.Expr + ", 'hex')::uuid"
	case form == value.HexUUID:
		return asText(x) + "::uuid"
	}
	return "ST_AsEWKT(" + x.Expr + ")"
}

func (*dialect) IsOdd(x db.Operand, text string) bool {
	switch familyOf(x) {
	case familyDate, familyTimestamp, familyTimestamptz:
		return value.IsOddTime(text) && !strings.Contains(text[:min(len(text), len(time.DateOnly))], "-00")
	case familyNumeric:
		return text == "NaN" || strings.TrimPrefix(text, "-") == "Infinity"
	case familyTime:
		return text == "24:00:00"
	}
	return false
}

// asText returns x as the text that goes out.
func asText(x db.Operand) string {
	if familyOf(x) == familyOrdered && x.Column.Declared == "inet" {
		return "abbrev((" + x.Expr + ")::inet)" // the cast to text would add /32
	}
	return "(" + x.Expr + ")::text"
}

// asNumber returns any column as an exact number: a float by the digits that it shows, and text
// that is no number as NULL.
func asNumber(x db.Operand) string {
	switch familyOf(x) {
	case familyInteger, familyNumeric, familyMoney:
		return "(" + x.Expr + ")::numeric"
	case familyFloat4, familyFloat8:
		return asText(x) + "::numeric"
	case familyBool:
		return "(" + x.Expr + ")::int::numeric"
	}
	return "substring(" + asText(x) + ` COLLATE "C" FROM '^[+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)$')::numeric`
}

func (*dialect) Sum(x db.Operand) db.Operand {
	if x.IsComputed() {
		return x.Over("sum(" + x.Expr + ")")
	}
	sql, family := asNumber(x), familyNumeric
	switch from := familyOf(x); {
	case from == familyInteger || from == familyNumeric:
		sql = x.Expr // the server widens it
	case x.Type.Kind == value.Float && from == familyFloat8:
		sql, family = x.Expr, familyFloat8
	case x.Type.Kind == value.Float:
		sql, family = sql+"::float8", familyFloat8
	}
	return db.Operand{Expr: "sum(" + sql + ")::" + family, Column: &catalog.Column{Native: &columnType{family: family}}, Type: x.Type}
}

func (*dialect) Collect(c db.Collection) string {
	filter := c.OrderBy + ") FILTER (WHERE " + c.Where + ")"
	if c.Array {
		return "(array_agg(" + c.Distinct + c.X.Expr + filter + ")::text[]"
	}
	return "string_agg(" + c.Distinct + c.X.Expr + ", ''" + filter
}

func (*dialect) Bucket(x db.Operand, length int) string {
	text := asText(x)
	switch familyOf(x) {
	case familyTimestamptz:
		text = "to_char((" + x.Expr + ") AT TIME ZONE 'UTC', 'YYYY-MM-DD')"
	case familyDate, familyTimestamp:
		text = "to_char((" + x.Expr + ")::timestamp, 'YYYY-MM-DD')"
	}
	return "left(" + text + ", " + strconv.Itoa(length) + ")"
}

func (*dialect) Clips(column *catalog.Column, n int) bool {
	if column.Name == "" || db.FitsIn(column, n) || strings.HasPrefix(column.Declared, "char") { // as text, a char would lose its padding
		return false
	}
	family := familyOf(db.Operand{Column: column, Type: column.Type})
	return family == familyBytea || family == familyText || family == familyArray || family == familyOther
}

func (d *dialect) Clip(x db.Operand, n int) db.Operand {
	sql, most := x.Expr, strconv.Itoa(n)
	if familyOf(x) == familyBytea {
		return x.Over("CASE WHEN octet_length(" + sql + ") > " + most + " THEN substr(" + sql + ", 1, " + most + ") || " +
			"format('%" + strconv.Itoa(db.ClipSizeDigits) + "s', octet_length(" + sql + "))::bytea ELSE " + sql + " END")
	}
	sql = asText(x)
	size := "octet_length(" + sql + ")"
	if !d.inUTF8.Load() {
		size = "octet_length(convert_to(" + sql + ", 'UTF8'))"
	}
	return x.Over("CASE WHEN " + size + " > " + most + " THEN format('%s%s%" + strconv.Itoa(db.ClipSizeDigits) + "s', substr(" + sql + ", 1, " + most + "), " +
		"right(" + sql + ", 4), " + size + ") ELSE " + sql + " END")
}

func (*dialect) Piece(x db.Operand, skip, n int) string {
	return "substr(" + asText(x) + ", " + strconv.Itoa(skip+1) + ", " + strconv.Itoa(n) + ")"
}

func (*dialect) Losses(*catalog.Table, string) []db.Loss { return nil }
