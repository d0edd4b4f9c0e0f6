package binder

import (
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// casts holds the macros of those that are no function of their own.
var casts = map[[2]value.Kind]string{
	{value.Integer, value.Boolean}: "$1 <> 0",
	{value.Float, value.Integer}:   "round($1)::numeric::int8",
	{value.Boolean, value.Text}:    "CASE WHEN $1 THEN 'true' WHEN NOT $1 THEN 'false' END",
	{value.Decimal, value.Text}:    `"#digits"($1, $2)`,
	{value.Date, value.Text}:       `"#iso"($1, 10)`,
	{value.DateTime, value.Text}:   `"#iso"($1, 19) || substr("#digits"(extract(second FROM $1) % 1, 0), 2)`,
	{value.Instant, value.Text}:    "$1::timestamp::text || '+00'",
	{value.Text, value.Float}:      "$1::numeric::float8",
	{value.Text, value.Date}:       "$1::timestamp::date",
	{value.Text, value.Boolean}:    "CASE WHEN lower($1) IN ('true', 't') THEN true WHEN lower($1) IN ('false', 'f') THEN false ELSE $1::int8 <> 0 END",
	{value.JSON, value.Integer}:    "$1::numeric::int8",
	{value.JSON, value.Decimal}:    "$1::text::numeric",
	{value.JSON, value.Boolean}:    "$1::text::boolean",
}

func canCast(from, to value.Kind) bool {
	return function.Cast(from, to) != nil || casts[[2]value.Kind{from, to}] != ""
}

// isZoned reports whether a type's values need a time zone that the database does not know.
func isZoned(t value.Type) bool { return t.Zone != nil && t.Zone != time.UTC }

// convert returns x as a kind, to compute with, by a cast if it must.
func (b *binder) convert(x expr.Expr, to value.Kind, at int32) expr.Expr {
	switch x := x.(type) {
	case untyped:
		return constantAs(b.parse(x, value.Type{Kind: to, Rounds: true}), to)
	case unknown:
		if !x.typed {
			return unknown{kind: to, typed: true}
		}
	case interval:
		return b.fail(at, "An interval can only be added to a time, taken from one, or compared with another interval. For a number, use extract(epoch FROM …).")
	}
	from := x.Type()
	fn, sql := function.Cast(from.Kind, to), casts[[2]value.Kind{from.Kind, to}]
	switch {
	case isZoned(from) && (from.Kind == value.Instant || to == value.Instant):
		return b.fail(at, "A field with a timezone can only be compared with a constant, now(), or a field of its own type.")
	case from.Kind == to:
		return x
	case fn != nil:
		if from.Kind == value.Text || from.Kind == value.Float || from.Kind == value.Date { // some engine tests it first
			b.bound(expr.Coalesce{x, x, x, x})()
		}
		return b.apply(fn, x)
	case sql != "":
		return b.expand(sql, at, x, integer(int64(b.shapeOf(x).places)))
	case from.Kind == value.Float && to == value.Text:
		return b.fail(at, "A cast from float to text is not supported. Round it first, with round(x, 2).")
	}
	return b.fail(at, "A cast from %s to %s is not supported.", from.Kind, to)
}

func (b *binder) typeCast(n *ast.Node, cast *ast.TypeCast) expr.Expr {
	name, x := sqlparse.Name(cast.TypeName.Names), b.value(cast.Arg)
	at, sizes := max(cast.Location, cast.TypeName.Location), cast.TypeName.Typmods
	to, known := value.ParseType(name)
	switch {
	case name == "interval":
		return b.interval(x, sizes, at)
	case !known:
		return b.fail(at, "There is no type %s.%s An enum is compared as text, with no cast.", names.Quote(name), names.Hint(name, value.TypeNames()))
	case len(cast.TypeName.ArrayBounds) > 0 || to.Kind == value.Array || to.Kind == value.Blob && !isConstant(x):
		return b.unsupported(n, "A cast to an array or to bytes", "Write a list after IN.")
	case to.Kind == value.Integer:
		return b.resize(b.convert(x, to.Kind, at), name == "int8")
	case sizes == nil && to.Kind == value.Text && hasOwnOrder(x) && ColumnBehind(x).Column.Geometry == nil: // which the cast takes off
		return expr.Plain{X: x}
	case sizes == nil:
		return b.convert(x, to.Kind, at)
	case to.Kind == value.Decimal:
		places := integer(0)
		if len(sizes) > 1 {
			places = b.value(sizes[1])
		}
		return b.call("round", at, b.convert(x, to.Kind, at), places)
	case name == "varchar":
		return b.call("left", at, b.convert(x, to.Kind, at), b.value(sizes[0]))
	}
	return b.unsupported(n, "A cast with this size", "Use text, varchar(n) or numeric(p, s).")
}

// resize marks an integer as one of 64 bits, or of fewer.
func (b *binder) resize(x expr.Expr, wide bool) expr.Expr {
	switch {
	case isConstant(x) || b.shapeOf(x).wide == wide:
		return x
	case wide:
		return b.apply(function.Widen(value.Integer), x)
	}
	return b.apply(function.Narrow, x)
}
