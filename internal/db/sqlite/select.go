package sqlite

import (
	"slices"
	"strconv"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// Read adds a unary plus, which changes no value but drops the column's affinity, so a comparison converts nothing.
func (*dialect) Read(x db.Operand) string { return "+" + x.Expr }

func (*dialect) Sortable(x db.Operand) string {
	if x.Type.Kind.IsNumber() && affinityOf(x.Column) == affinityText || x.Type.Kind == value.Decimal && x.IsComputed() {
		return x.Expr + " COLLATE postern_number"
	}
	if sortsByMeaning(x) {
		return "coalesce(postern_time(" + x.Expr + ") || 'Z', " + x.Expr + ")"
	}
	return x.Expr
}

// sortsByMeaning reports whether x holds instants, whose texts may have any offset.
func sortsByMeaning(x db.Operand) bool {
	return x.Type.Kind == value.Instant && !x.IsComputed() && (x.Type.Zone == nil || x.Type.Zone == time.UTC)
}

func (d *dialect) Rank(x db.Operand) string { return d.Sortable(x) }

func (d *dialect) Extreme(x db.Operand, fn expr.Function) string {
	sql := d.Sortable(x)
	if fn == expr.Max && mayHoldWords(x) { // a word sorts after every number
		sql = "CASE WHEN " + sql + " <= " + greatest(x) + " THEN " + sql + " END"
	}
	return string(fn) + "(" + sql + ")"
}

func (*dialect) Unpack(x db.Operand) string {
	return "postern_unpack(" + strconv.Itoa(slices.Index(value.Forms, x.Type.Form)) + ", " + x.Expr + ")"
}

func (*dialect) IsOdd(x db.Operand, text string) bool {
	return x.Type.Kind.IsCalendar() && value.IsOddTime(text) || x.Type.Kind == value.Boolean && value.IsNumeral(text)
}

func (*dialect) Sum(x db.Operand) db.Operand {
	switch kind := x.Type.Kind; {
	case kind == value.Float, kind == value.Integer && x.IsComputed():
		return x.Over("sum(" + x.Expr + ")")
	case x.IsComputed():
		return x.Over("postern_sum(" + x.Expr + ")")
	}
	return db.Operand{Expr: "postern_sum(" + x.Expr + ")", Column: &catalog.Column{Native: affinityText}, Type: x.Type}
}

func (*dialect) Collect(c db.Collection) string {
	call := "(" + c.Distinct + "postern_collect(" + c.X.Expr + ")" + c.OrderBy + ") FILTER (WHERE " + c.Where + ")"
	if c.Array {
		return "NULLIF(json_group_array" + call + ", '[]')"
	}
	return "postern_concat" + call
}

func (*dialect) Bucket(x db.Operand, length int) string {
	return "substr(postern_time(" + x.Expr + "), 1, " + strconv.Itoa(length) + ")"
}

// Clips ignores a declared length, as SQLite does.
func (*dialect) Clips(*catalog.Column, int) bool { return true }

// Clip leaves room in its test for a file in UTF-16.
func (*dialect) Clip(x db.Operand, n int) db.Operand {
	return x.Over("CASE WHEN octet_length(" + x.Expr + ") > " + strconv.Itoa(n/2) +
		" THEN postern_clip(" + x.Expr + ", " + strconv.Itoa(n) + ") ELSE " + x.Expr + " END")
}

// Piece does without substr, which takes a NUL for the end.
func (*dialect) Piece(x db.Operand, skip, n int) string {
	return "postern_piece(" + x.Expr + ", " + strconv.Itoa(skip) + ", " + strconv.Itoa(n) + ")"
}

// Cell casts a value to its own class, since a bare parameter would cost the UNION's column its affinity.
func (*dialect) Cell(s *db.SQL, _ db.Operand, stored value.Value) {
	switch stored.Class() {
	case value.ClassInt:
		s.Add("CAST(").Bind(stored).Add(" AS INTEGER)")
	case value.ClassReal:
		s.Add("CAST(").Bind(stored).Add(" AS REAL)")
	case value.ClassText:
		s.Add("CAST(").Bind(stored).Add(" AS TEXT)")
	case value.ClassBytes:
		s.Add("CAST(").Bind(stored).Add(" AS BLOB)")
	default:
		s.Add("NULL")
	}
}

func (*dialect) Losses(*catalog.Table, string) []db.Loss { return nil }
