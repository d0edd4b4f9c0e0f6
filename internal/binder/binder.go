// Package binder turns parsed SQL into an expr tree. It resolves names, checks types, and folds away what is known.
// Only the nodes and functions that it knows get through, so no text that it reads ever reaches a database. It is pure,
// but for the clock and the random ids of a field's value.
package binder

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// Caller is what SQL knows of who calls.
type Caller interface {
	// Attribute returns caller.NAME: text, or NULL. It may not be known yet.
	Attribute(name string) (v value.Value, known bool)
	Units() []string
	Holds(program string) bool
	InGroup(group string) bool
}

// Env is what SQL is bound against. Whatever is zero is not known, and then the tree cannot be rendered: it shows
// only whether the SQL binds, and whether it is a constant.
type Env struct {
	Caller Caller
	Schema *schema.Schema
	// Table is that of the row, which is one of Rows. With Changed, Rows hold the row after an update too.
	Table   *schema.Table
	Rows    *expr.Range
	Changed bool
	// Open returns a new range over a table, and the test for the caller's rows in it.
	Open func(*schema.Table) (*expr.Range, expr.Expr, error)
	Now  time.Time
}

// Bound is a bound expression.
type Bound struct {
	X expr.Expr
	// Columns are those that it reads of the row, and NewColumns those that it reads as new.COLUMN.
	Columns, NewColumns []*catalog.Column
	// Tables are those that its subqueries name. Readable are those of its readable().
	Tables, Readable []*schema.Table
	// Clock is set if it reads the time, and Random if it has an id that each binding draws anew.
	Clock, Random bool
	// Mentions and Traps are for lint.
	Mentions []Mention
	Traps    []*sqlparse.Error
}

// Mention is a name of something that a caller may have.
type Mention struct {
	Kind, Name string // Kind is "attribute", "program" or "group"
	Location   int32
}

// binder goes on after a fault, with an unknown value in its place, and keeps the first.
type binder struct {
	Env
	Bound
	clause  *manifest.Clause
	isValue bool
	frames  []*frame // the subqueries around the node, the innermost last
	ctes    []*cte   // in reach, the nearest last
	derived bool     // inside a query after FROM or WITH
	size    int
	traps
	err error
}

// maxSize is the most nodes in a tree, with each counted as often as it is rendered.
const maxSize = 10_000

// Test binds a clause of a rule. An error is a *sqlparse.Error, unless it is Open's.
func Test(c *manifest.Clause, env Env) (*Bound, error) {
	b := &binder{Env: env, clause: c}
	b.X = expr.NullAsFalse(b.test(c.Expr.Root))
	return b.finish()
}

// Value binds a field's value, for a column of some type.
func Value(f *manifest.Formula, column value.Type, env Env) (*Bound, error) {
	b := &binder{Env: env, clause: (*manifest.Clause)(f), isValue: true}
	b.X = b.assign(b.value(f.Expr.Root), column)
	return b.finish()
}

func (b *binder) finish() (*Bound, error) {
	if b.size > maxSize {
		b.tooComplex()
	}
	b.reportTraps()
	return &b.Bound, b.err
}

func (b *binder) fail(at int32, format string, args ...any) expr.Expr {
	if b.err == nil {
		b.err = b.clause.Expr.Errorf(at, format, args...)
	}
	return unknown{}
}

func (b *binder) tooComplex() expr.Expr {
	return b.fail(-1, "The SQL is too complex. Split it into a list, or put a part in a view.")
}

func (b *binder) unsupported(n *ast.Node, what, instead string) expr.Expr {
	return b.fail(locationOf(n), "%s is not supported.%s", what, strings.TrimRight(" "+instead, " "))
}

// locationOf returns where the first of a tree's names and constants stands.
func locationOf(root *ast.Node) int32 {
	first := int32(-1)
	sqlparse.Walk(root, func(n *ast.Node) {
		at := cmp.Or(n.GetColumnRef().GetLocation(), n.GetAConst().GetLocation(), n.GetFuncCall().GetLocation(),
			n.GetRangeVar().GetLocation(), n.GetSqlvalueFunction().GetLocation(), n.GetParamRef().GetLocation())
		if at > 0 && (first < 0 || at < first) {
			first = at
		}
	})
	return first
}

// repeated binds a node that will be rendered several times.
func (b *binder) repeated(n *ast.Node, times int) expr.Expr {
	before := b.size
	x := b.value(n)
	b.size = min(before+(b.size-before)*times, 2*maxSize)
	return x
}

func (b *binder) values(nodes []*ast.Node) []expr.Expr {
	xs := make([]expr.Expr, len(nodes))
	for i, n := range nodes {
		xs[i] = b.value(n)
	}
	return xs
}

// value binds any expression.
func (b *binder) value(n *ast.Node) expr.Expr {
	b.size++
	if b.size > maxSize {
		return b.tooComplex()
	}
	switch node := n.GetNode().(type) {
	case *ast.Node_AConst:
		return b.constant(node.AConst)
	case *ast.Node_ColumnRef:
		return b.reference(node.ColumnRef)
	case *ast.Node_BoolExpr:
		return b.logic(node.BoolExpr)
	case *ast.Node_AExpr:
		return b.operator(n, node.AExpr)
	case *ast.Node_NullTest:
		return negateIf(node.NullTest.Nulltesttype == ast.NullTestType_IS_NOT_NULL, b.isNull(b.value(node.NullTest.Arg)))
	case *ast.Node_BooleanTest:
		return b.booleanTest(node.BooleanTest)
	case *ast.Node_CaseExpr:
		return b.caseOf(node.CaseExpr)
	case *ast.Node_CoalesceExpr:
		return b.coalesce(b.values(node.CoalesceExpr.Args), node.CoalesceExpr.Location)
	case *ast.Node_TypeCast:
		return b.typeCast(n, node.TypeCast)
	case *ast.Node_FuncCall:
		return b.funcCall(n, node.FuncCall)
	case *ast.Node_SqlvalueFunction:
		return b.keyword(n, node.SqlvalueFunction)
	case *ast.Node_SubLink:
		return b.subLink(n, node.SubLink)
	case *ast.Node_ParamRef:
		return b.unsupported(n, "A parameter", "The caller's values are caller.id, caller.login and so on.")
	case *ast.Node_AArrayExpr, *ast.Node_RowExpr:
		return b.unsupported(n, "A list in this place", "Write (a, b) IN ((1, 2), (3, 4)), or a = ANY(ARRAY[1, 2]).")
	case *ast.Node_MinMaxExpr:
		return b.extreme(node.MinMaxExpr)
	}
	return b.unsupported(n, "This kind of expression", "")
}

// test binds a boolean expression.
func (b *binder) test(n *ast.Node) expr.Expr {
	x := b.value(n)
	if kind, typed := kindOf(x); typed && kind != value.Boolean {
		return b.fail(locationOf(n), "Expected a condition, and this is %s. Compare it with something.", kind)
	}
	if column, ok := x.(*expr.Column); ok {
		return b.compare(column, expr.Eq, expr.Bool(true), 0) // as an index can serve it
	}
	return b.convert(x, value.Boolean, 0)
}

func (b *binder) logic(n *ast.BoolExpr) expr.Expr {
	tests := make([]expr.Expr, len(n.Args))
	for i, arg := range n.Args {
		tests[i] = b.test(arg)
	}
	switch n.Boolop {
	case ast.BoolExprType_AND_EXPR:
		return expr.All(tests...)
	case ast.BoolExprType_OR_EXPR:
		return expr.Any(tests...)
	default:
		return b.negate(tests[0], n.Location)
	}
}

func negateIf(negated bool, test expr.Expr) expr.Expr {
	if negated {
		return expr.Negate(test)
	}
	return test
}

func (b *binder) isNull(x expr.Expr) expr.Expr {
	if v, ok := constantOf(x); ok {
		return expr.Bool(v.IsNull())
	}
	if column, ok := x.(*expr.Column); ok {
		b.nullTested = append(b.nullTested, column.Column)
	}
	return expr.Compare{X: b.settle(x), Op: expr.IsNull}
}

func isTrue(test expr.Expr) expr.Expr {
	if constant, ok := expr.NullAsFalse(test).(expr.Bool); ok {
		return constant
	}
	return expr.IsTrue{X: test}
}

func (b *binder) booleanTest(n *ast.BooleanTest) expr.Expr {
	test, is := b.test(n.Arg), n.Booltesttype
	switch is {
	case ast.BoolTestType_IS_TRUE, ast.BoolTestType_IS_NOT_TRUE:
		return negateIf(is == ast.BoolTestType_IS_NOT_TRUE, isTrue(test))
	case ast.BoolTestType_IS_FALSE, ast.BoolTestType_IS_NOT_FALSE:
		return negateIf(is == ast.BoolTestType_IS_NOT_FALSE, isTrue(expr.Negate(test)))
	default:
		return negateIf(is == ast.BoolTestType_IS_NOT_UNKNOWN, b.isNull(test))
	}
}

func (b *binder) caseOf(n *ast.CaseExpr) expr.Expr {
	var subject expr.Expr
	if n.Arg != nil {
		subject = b.repeated(n.Arg, len(n.Args))
	}
	var tests, results []expr.Expr
	for _, arg := range n.Args {
		when := arg.GetCaseWhen()
		if subject == nil {
			tests = append(tests, b.test(when.Expr))
		} else {
			tests = append(tests, b.compare(subject, expr.Eq, b.value(when.Expr), when.Location))
		}
		results = append(results, b.value(when.Result))
	}
	var otherwise expr.Expr = untyped{}
	if n.Defresult != nil {
		otherwise = b.value(n.Defresult)
	}
	return b.choose(tests, append(results, otherwise), n.Location)
}

// choose returns the result of the first test that holds, or else the last result.
func (b *binder) choose(tests, results []expr.Expr, at int32) expr.Expr {
	kind, typed := b.commonKind(results, at)
	var whens []expr.When
	otherwise := results[len(tests)]
	for i, test := range tests {
		test = expr.NullAsFalse(test)
		if expr.Is(test, true) {
			otherwise = results[i]
			break
		}
		if !expr.Is(test, false) {
			whens = append(whens, expr.When{Test: test, Then: results[i]})
		}
	}
	switch {
	case !typed && len(whens) == 0:
		return otherwise
	case !typed && slices.ContainsFunc(results, isUnknown):
		return unknown{}
	case len(whens) == 0:
		return b.convert(otherwise, kind, at)
	}
	for i := range whens {
		whens[i].Then = b.convert(whens[i].Then, kind, at)
	}
	return expr.Case{Whens: whens, Else: b.convert(otherwise, kind, at)}
}

func (b *binder) coalesce(xs []expr.Expr, at int32) expr.Expr {
	kind, typed := b.commonKind(xs, at)
	var kept expr.Coalesce
	for _, x := range xs {
		if typed {
			x = b.convert(x, kind, at)
		}
		v, isConstant := constantOf(x)
		if !isConstant || !v.IsNull() {
			kept = append(kept, x)
		}
		if isConstant && !v.IsNull() {
			break
		}
	}
	switch {
	case len(kept) == 0 && typed:
		return constantAs(value.Value{}, kind)
	case len(kept) == 0:
		return untyped{}
	case len(kept) == 1 || !typed: // then it is a constant, or unknown
		return kept[0]
	}
	return kept
}

// extreme binds GREATEST or LEAST, which pass over NULLs.
func (b *binder) extreme(n *ast.MinMaxExpr) expr.Expr {
	op := expr.Ge
	if n.Op == ast.MinMaxOp_IS_LEAST {
		op = expr.Le
	}
	xs := make([]expr.Expr, len(n.Args))
	for i, arg := range n.Args {
		xs[i] = b.repeated(arg, 3*len(xs))
	}
	tests := make([]expr.Expr, len(xs)-1)
	for i := range tests {
		tests[i] = expr.Negate(b.isNull(xs[i]))
		for j := i + 1; j < len(xs) && b.size <= maxSize; j++ {
			tests[i] = expr.All(tests[i], expr.Any(b.isNull(xs[j]), b.compare(xs[i], op, xs[j], n.Location)))
		}
	}
	return b.choose(tests, xs, n.Location)
}
