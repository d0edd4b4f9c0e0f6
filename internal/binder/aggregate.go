package binder

import (
	"math"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

var aggregates = []string{"count", "sum", "avg", "min", "max", "bool_or", "bool_and", "string_agg", "array_agg"}

// aggregate binds an aggregate, of a group or over a window. In a macro, it has the FILTER and the OVER of the macro's call.
func (b *binder) aggregate(call *ast.FuncCall, name string) expr.Expr {
	f, at, written := b.top(), call.Location, call
	if b.macro != nil {
		written = b.macro.call
	}
	of := func(fn expr.Function, x expr.Expr) expr.Expr { return expr.Aggregate{Fn: fn, X: x} }
	switch {
	case written.Over != nil && (written.AggDistinct || strings.HasSuffix(name, "_agg")):
		return b.fail(at, "OVER with DISTINCT, or with %s(), is not supported. Group the rows in a query of their own, and join it.", name)
	case written.Over != nil:
		var window expr.Window
		b.outside(func() { window = b.window(written.Over) })
		of = func(fn expr.Function, x expr.Expr) expr.Expr { return windowed(fn, x, window) }
		defer func(before bool) { f.takesWindows = before }(f.takesWindows)
		f.takesWindows = false
	case !f.afterGroups:
		return b.fail(at, "%s() can only stand in a query's SELECT, HAVING or ORDER BY, and in no other aggregate.", name)
	default:
		defer b.checkOwnRows(name, at)()
		defer func(before grouping) { f.afterGroups, f.takesWindows = before.afterGroups, before.takesWindows }(f.grouping)
		f.hasAggregate, f.afterGroups, f.takesWindows = true, false, false
	}
	var where expr.Expr = expr.Bool(true)
	if written.AggFilter != nil {
		b.outside(func() { where = b.test(written.AggFilter) })
	}
	if written != call && call.AggFilter != nil {
		where = expr.All(where, b.test(call.AggFilter))
	}
	x := integer(1)
	switch {
	case strings.HasSuffix(name, "_agg"):
		return b.collect(call, name, expr.NullAsFalse(where))
	case name == "count" && call.AggStar && expr.Is(where, true):
		return of(expr.Count, nil)
	case name == "count" && call.AggStar:
	case len(call.Args) != 1 || call.Args[0].GetRowExpr() != nil:
		return b.fail(at, "%s() takes one value.", name)
	default:
		x = b.repeated(call.Args[0], 3)
	}
	if !expr.Is(where, true) {
		x = b.choose([]expr.Expr{where}, []expr.Expr{x, untyped{}}, at)
	}
	return b.summarize(name, x, written.AggDistinct, of, at)
}

// checkOwnRows returns what refuses an aggregate that uses an outer query's columns alone, and so would be that query's.
func (b *binder) checkOwnRows(name string, at int32) (check func()) {
	hits := func() (own, outer int) {
		for _, f := range b.frames {
			outer += own
			own = f.hits
		}
		return own, outer
	}
	own, outer := hits()
	return func() {
		if ownNow, outerNow := hits(); ownNow == own && outerNow > outer {
			b.fail(at, "%s() has no column of its own query. Move it out of the subquery.", name)
		}
	}
}

// summarize applies an aggregate, whose nodes of makes.
func (b *binder) summarize(name string, x expr.Expr, distinct bool, of func(expr.Function, expr.Expr) expr.Expr, at int32) expr.Expr {
	if span, ok := x.(interval); ok {
		return b.summarizeInterval(name, span, at, func(part expr.Expr) expr.Expr { return b.summarize(name, part, distinct, of, at) })
	}
	x = b.settle(x)
	count, sum := expr.Count, expr.Sum
	if distinct {
		count, sum = expr.CountDistinct, expr.SumDistinct
	}
	extreme := func(fn expr.Function) expr.Expr {
		return b.ordered(x, at, func(x expr.Expr) expr.Expr {
			if x.Type().Kind == value.Text && !hasOwnOrder(x) { // MySQL's own collation would tie "ana" with "Ana"
				return of(fn, expr.Plain{X: x})
			}
			return of(fn, b.sortable(x))
		})
	}
	switch kind := x.Type().Kind; {
	case name == "count" && !distinct:
		return of(count, x)
	case name == "count" && kind.IsOrdered():
		return of(count, expr.Plain{X: x})
	case name == "sum" && kind == value.Integer && !b.shapeOf(x).wide:
		return b.apply(function.Widen(kind), of(sum, expr.Plain{X: x}))
	case name == "sum" && kind.IsNumber():
		return of(sum, expr.Plain{X: b.convert(x, max(kind, value.Decimal), at)})
	case name == "avg" && kind.IsNumber(): // with no value, the sum is NULL
		return b.call("/", at, b.convert(b.summarize("sum", x, distinct, of, at), max(kind, value.Decimal), at), of(count, expr.Plain{X: b.withoutWords(x, at)}))
	case name == "bool_or" && kind == value.Boolean, name == "max" && kind.IsOrdered():
		return extreme(expr.Max)
	case name == "bool_and" && kind == value.Boolean, name == "min" && kind.IsOrdered():
		return extreme(expr.Min)
	case name == "sum" && kind == value.Boolean:
		return b.fail(at, "sum() does not take boolean. Use count(*) FILTER (WHERE …).")
	default:
		return b.fail(at, "%s() does not take %s.", name, kind)
	}
}

// withoutWords makes NULL of a word in a column of numbers that may hold any type, since a sum leaves it out.
func (b *binder) withoutWords(x expr.Expr, at int32) expr.Expr {
	c := ColumnBehind(x)
	if c == nil || !c.Column.Loose || c.As.Kind != c.Column.Type.Kind || c.As.Kind == value.Decimal {
		return x
	}
	isNumber := expr.Compare{X: x, Op: expr.Le, Values: []value.Value{value.Real(math.Inf(1))}}
	return b.choose([]expr.Expr{isNumber}, []expr.Expr{x, untyped{}}, at)
}

// collect binds string_agg or array_agg.
func (b *binder) collect(call *ast.FuncCall, name string, where expr.Expr) expr.Expr {
	at, c := call.Location, expr.Collect{Where: where, Array: name == "array_agg", Distinct: call.AggDistinct}
	if c.Array && len(call.Args) != 1 || !c.Array && len(call.Args) != 2 {
		return b.fail(at, "string_agg() takes a text and a separator, and array_agg() one value.")
	}
	defer b.repeat(b.size, 2)
	x := b.settle(b.repeated(call.Args[0], 2))
	var separator expr.Expr
	if !c.Array {
		separator = b.convert(b.value(call.Args[1]), value.Text, at)
		if v, isConstant := constantOf(separator); !isConstant || v.IsNull() {
			return b.fail(at, "The separator of string_agg() must be a literal.")
		}
		x = b.call("||", at, separator, b.convert(x, value.Text, at)) // MySQL would take it only as a part of the SQL
	}
	if kind := x.Type().Kind; !kind.IsNumber() && kind != value.Text && kind != value.UUID && kind != value.Date {
		return b.fail(at, "array_agg() does not take %s. Cast it with ::text.", kind)
	}
	c.X = expr.Plain{X: x}
	switch {
	case !c.Distinct:
		c.OrderBy = withTies(b.sortBy(call.AggOrder), b.rowOrder(b.top()))
	case call.AggOrder == nil:
		c.OrderBy = []expr.Term{{Nullable: true, NullsHigh: true}}
	case len(call.AggOrder) == 1 && b.isSame(call.AggOrder[0].GetSortBy().Node, call.Args[0]):
		c.OrderBy = b.term(c.X, call.AggOrder[0].GetSortBy())
	default:
		return b.fail(at, "With DISTINCT, %s() can be ordered only by its own value.", name)
	}
	if c.Array {
		return c
	}
	return b.call("substr", at, c, b.call("+", at, b.call("length", at, separator), integer(1)))
}

// percentiles have a fraction as $1, and the values as $2.
var percentiles = func() map[string]string {
	const place = "($1::float8 * (count($2) - 1))"
	at := func(index string) string {
		return `"#number at"(array_agg($2 ORDER BY $2) FILTER (WHERE $2 IS NOT NULL), (` + index + `)::int)`
	}
	below, above := at("floor("+place+")"), at("ceil("+place+")")
	return map[string]string{
		"percentile_cont": below + " + (" + above + " - " + below + ") * (" + place + " - floor(" + place + "))",
		"percentile_disc": at("greatest(ceil($1 * count($2)), 1) - 1"),
	}
}()

func (b *binder) percentile(call *ast.FuncCall, name string) expr.Expr {
	usage := name + "() takes a number from 0 to 1, and then WITHIN GROUP (ORDER BY a number), in rising order."
	if !call.AggWithinGroup || len(call.Args) != 1 || len(call.AggOrder) != 1 || call.AggOrder[0].GetSortBy().SortbyDir == ast.SortByDir_SORTBY_DESC {
		return b.fail(call.Location, "%s", usage)
	}
	fraction := b.convert(b.value(call.Args[0]), value.Decimal, call.Location)
	if inRange := expr.All(b.compare(fraction, expr.Ge, integer(0), 0), b.compare(fraction, expr.Le, integer(1), 0)); !expr.Is(inRange, true) {
		return b.fail(call.Location, "%s", usage)
	}
	values := b.arguments([]*ast.Node{call.AggOrder[0].GetSortBy().Node})[0]
	numbers := func() expr.Expr {
		x := values()
		if kind, typed := kindOf(x); !isUnknown(x) && (!typed || !kind.IsNumber()) {
			return b.fail(call.Location, "%s", usage)
		}
		return x
	}
	return b.run(&macro{at: call.Location, call: call, args: []argument{b.bound(fraction), numbers}}, percentiles[name])
}
