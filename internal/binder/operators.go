package binder

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

var (
	comparisons = map[string]expr.Op{"=": expr.Eq, "<>": expr.Ne, "<": expr.Lt, "<=": expr.Le, ">": expr.Gt, ">=": expr.Ge}
	mirrored    = map[expr.Op]expr.Op{expr.Lt: expr.Gt, expr.Le: expr.Ge, expr.Gt: expr.Lt, expr.Ge: expr.Le}
)

func (b *binder) operator(n *ast.Node, e *ast.A_Expr) expr.Expr {
	name, at := sqlparse.Name(e.Name), e.Location
	switch e.Kind {
	case ast.A_Expr_Kind_AEXPR_OP:
		switch row := e.Lexpr.GetRowExpr(); {
		case row != nil && (name == "=" || name == "<>"):
			return negateIf(name == "<>", b.amongRows(row, []*ast.Node{e.Rexpr}))
		case e.Lexpr == nil:
			return b.prefix(name, b.value(e.Rexpr), at)
		case slices.Contains(documentOperators, name):
			return b.documentOperator(e, name)
		}
		times := copies[name]
		return b.binary(name, b.repeated(e.Lexpr, times), b.repeated(e.Rexpr, times), at)
	case ast.A_Expr_Kind_AEXPR_IN:
		items := e.Rexpr.GetList().GetItems()
		if row := e.Lexpr.GetRowExpr(); row != nil {
			return negateIf(name == "<>", b.amongRows(row, items))
		}
		return b.negateIn(name == "<>", b.among(b.repeated(e.Lexpr, len(items)), b.values(items), at), at)
	case ast.A_Expr_Kind_AEXPR_OP_ANY, ast.A_Expr_Kind_AEXPR_OP_ALL:
		return b.quantified(e, name, e.Kind == ast.A_Expr_Kind_AEXPR_OP_ALL)
	case ast.A_Expr_Kind_AEXPR_LIKE, ast.A_Expr_Kind_AEXPR_ILIKE:
		return b.binary(name, b.value(e.Lexpr), b.value(e.Rexpr), at)
	case ast.A_Expr_Kind_AEXPR_BETWEEN, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN:
		x, ends := b.repeated(e.Lexpr, 2), b.values(e.Rexpr.GetList().GetItems())
		return negateIf(e.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN, expr.All(b.compare(x, expr.Ge, ends[0], at), b.compare(x, expr.Le, ends[1], at)))
	case ast.A_Expr_Kind_AEXPR_DISTINCT, ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		left, right := b.repeated(e.Lexpr, 2), b.repeated(e.Rexpr, 2)
		same := expr.Any(isTrue(b.compare(left, expr.Eq, right, at)), expr.All(b.isNull(left), b.isNull(right)))
		return negateIf(e.Kind == ast.A_Expr_Kind_AEXPR_DISTINCT, same)
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		x := b.repeated(e.Lexpr, 2)
		return b.choose([]expr.Expr{b.compare(x, expr.Eq, b.value(e.Rexpr), at)}, []expr.Expr{untyped{}, x}, at)
	default:
		return b.unsupported(n, "SIMILAR TO or BETWEEN SYMMETRIC", "Use ~ or LIKE, or BETWEEN.")
	}
}

// compare keeps a column bare where it meets a constant, so that its index serves.
func (b *binder) compare(left expr.Expr, op expr.Op, right expr.Expr, at int32) expr.Expr {
	left, right = besideColumn(left, right), besideColumn(right, left)
	if _, ok := constantOf(left); ok {
		left, op, right = right, cmp.Or(mirrored[op], op), left
	}
	if (isInterval(left) || isInterval(right)) && !isTyped(left) && !isTyped(right) {
		left, right = b.lengthOf(b.asInterval(left, at), at), b.lengthOf(b.asInterval(right, at), at)
	}
	b.noteComparison(left, op, right, at)
	kind, _ := b.commonKind([]expr.Expr{left, right}, at)
	switch {
	case !kind.IsOrdered() && (kind != value.Blob || op != expr.Eq && op != expr.Ne):
		return b.notComparable(kind, at)
	case isNullConstant(left) || isNullConstant(right):
		return expr.Null
	case isUnknown(left) || isUnknown(right):
		return unknownTest
	}
	if v, ok := b.decodeFor(left, right); ok && v.IsNull() {
		return expr.Null
	} else if ok {
		if err := ColumnBehind(left).CheckPlace(op, v); err != nil && isLiteral(right) {
			return b.fail(at, "The value %v.", err)
		}
		return expr.Compare{X: left, Op: op, Values: []value.Value{v}}
	}
	if ours, theirs := left.Type(), right.Type(); isZoned(ours) && ours.Kind == theirs.Kind && ours.Zone.String() == theirs.Zone.String() {
		return expr.Comparison{Left: left, Op: op, Right: right}
	}
	if op.IsOrder() && kind == value.Text && (hasOwnOrder(left) && readsRows(right) || hasOwnOrder(right) && readsRows(left)) && !shareOrder(left, right) {
		return b.fail(at, "One side has an order of its own, as an enum has, and the other is text. Compare it with a literal, or join to a column of its type, or cast it to text.")
	}
	left, right = b.convert(left, kind, at), b.convert(right, kind, at)
	if isNullConstant(left) || isNullConstant(right) {
		return expr.Null
	}
	if order, ok := orderOf(left, right); ok && (kind != value.Text || op == expr.Eq || op == expr.Ne) { // a collation orders text
		return expr.Bool(op.Holds(order))
	}
	return expr.Comparison{Left: left, Op: op, Right: right}
}

// readsRows reports whether a value depends on a row. In a rule, one that does not is a constant once the caller is known.
func readsRows(x expr.Expr) bool {
	return expr.Has(x, true, func(part expr.Expr) bool { return expr.RangeOf(part) != nil })
}

func isLiteral(x expr.Expr) bool {
	text, ok := x.(untyped)
	return ok && text.literal > 0
}

func (b *binder) notComparable(kind value.Kind, at int32) expr.Expr {
	instead := map[value.Kind]string{value.JSON: " Take a member of it with ->>.", value.Array: " Use string_agg() with an ORDER BY, or test an element with = ANY."}
	return b.fail(at, "A value of type %s cannot be compared.%s", kind, instead[kind])
}

// decodeFor returns a constant as a filter's value for a column. It returns false if they are not such a pair.
func (b *binder) decodeFor(x, constant expr.Expr) (value.Value, bool) {
	column := ColumnBehind(x)
	v, isConstant := constantOf(constant)
	if column == nil || !isConstant {
		return v, false
	}
	as := column.As.Loose()
	switch literal, isUntyped := constant.(untyped); {
	case isUntyped && b.isOdd(column, v):
		return value.Odd(v.String()), true
	case isUntyped:
		return b.parse(literal, as), true
	case v.IsNull() || as.Kind == constant.Type().Kind && !as.Unsigned:
		return v, true
	case as.Kind.IsCalendar() && as.Zone == nil:
		at, ok := value.StoredTime(v.String())
		return function.TimeValue(max(as.Kind, value.DateTime), at), ok
	}
	v, err := as.Parse(v.String())
	return v, err == nil
}

// isOdd reports whether a constant in an agent's query is a value that only the column's database can read.
func (b *binder) isOdd(column *expr.Column, constant value.Value) bool {
	if b.statement == nil || b.statement.IsOdd == nil || constant.IsNull() || !b.statement.IsOdd(column, constant.String()) {
		return false
	}
	_, err := column.As.Loose().Parse(constant.String())
	return err != nil
}

// orderOf compares two constants of one kind. It returns false for anything else.
func orderOf(left, right expr.Expr) (order int, ok bool) {
	x, leftOK := constantOf(left)
	y, rightOK := constantOf(right)
	switch kind := left.Type().Kind; {
	case !leftOK || !rightOK || kind == value.UUID:
		return 0, false
	case kind.IsNumber():
		a, aOK := value.ParseDecimal(x.String())
		b, bOK := value.ParseDecimal(y.String())
		if !aOK || !bOK {
			return 0, false
		}
		return a.Cmp(b), true
	case kind.IsCalendar():
		a, _ := value.StoredTime(x.String())
		b, _ := value.StoredTime(y.String())
		return a.Compare(b), true
	}
	return strings.Compare(x.String(), y.String()), true
}

// among returns x IN (items). The constants that meet a column make one test.
func (b *binder) among(x expr.Expr, items []expr.Expr, at int32) expr.Expr {
	var tests []expr.Expr
	listed := expr.Compare{X: x, Op: expr.In}
	for _, item := range items {
		test := b.compare(x, expr.Eq, item, at)
		if one, ok := test.(expr.Compare); ok && isSameColumn(one.X, x) {
			listed.Values = append(listed.Values, one.Values...)
		} else {
			tests = append(tests, test)
		}
	}
	if len(listed.Values) > 0 {
		tests = slices.Insert(tests, 0, expr.Expr(listed))
	}
	return expr.Any(tests...)
}

// amongRows returns (a, b) IN ((1, 2), …).
func (b *binder) amongRows(row *ast.RowExpr, items []*ast.Node) expr.Expr {
	xs := make([]expr.Expr, len(row.Args))
	for i, arg := range row.Args {
		xs[i] = b.repeated(arg, len(items))
	}
	tests := make([]expr.Expr, len(items))
	for i, item := range items {
		others := b.values(item.GetRowExpr().GetArgs())
		if len(others) != len(xs) {
			return b.fail(locationOf(item), "Expected a list of %d values in parentheses.", len(xs))
		}
		for j, x := range xs {
			others[j] = b.compare(x, expr.Eq, others[j], locationOf(item))
		}
		tests[i] = expr.All(others...)
	}
	return expr.Any(tests...)
}

// copies holds how often some engine's spelling of an operator or a function has a value, where that is more than once.
var copies = map[string]int{
	"/": 2, "%": 2, "->": 4, "->>": 8, "left": 2, "right": 2, "substr": 2, "replace": 2, "repeat": 2, "split_part": 5, "sqrt": 2, "ln": 2, "log10": 2,
	"jsonb_typeof": 2, "jsonb_array_length": 2, "date_trunc": 2, "#digits": 2,
}

func (b *binder) prefix(name string, x expr.Expr, at int32) expr.Expr {
	switch {
	case name != "-" && name != "+":
		return b.noSuchFunction(name, at)
	case isInterval(x):
		return b.binary(name, interval{months: integer(0), micros: integer(0)}, x, at)
	}
	return b.binary(name, integer(0), x, at)
}

// binary binds an operator of two values.
func (b *binder) binary(name string, left, right expr.Expr, at int32) expr.Expr {
	if op, ok := comparisons[name]; ok {
		return b.compare(left, op, right, at)
	}
	if _, ok := right.(untyped); ok && name == "-" && left.Type().Kind.IsCalendar() && !value.IsNumeral(right.(untyped).text.String()) {
		right = b.convert(right, left.Type().Kind, at)
	}
	switch kind, other := left.Type().Kind, right.Type().Kind; {
	case isInterval(left) || isInterval(right):
		return b.intervalArithmetic(name, left, right, at)
	case name == "-" && kind.IsCalendar() && other.IsCalendar() && max(kind, other) != value.Date:
		return interval{months: integer(0), micros: b.apply(function.MicrosBetween, b.convert(left, value.DateTime, at), b.convert(right, value.DateTime, at))}
	case name == "-" && (isUnknown(left) || isUnknown(right)): // it may be an interval
		return unknown{}
	case name == "||" && kind.IsOrdered() && other.IsOrdered():
		return b.call(name, at, b.convert(left, value.Text, at), b.convert(right, value.Text, at))
	case name == "^":
		return b.call("power", at, left, right)
	case strings.Trim(name, "!~*") == "" && strings.Contains(name, "~"):
		return negateIf(name[0] == '!', b.convert(b.match(strings.TrimPrefix(name, "!"), left, right, at), value.Boolean, at))
	}
	return b.call(name, at, left, right)
}
