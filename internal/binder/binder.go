// Package binder turns parsed SQL into an expr tree. It resolves names, checks types, and folds away what is known.
// Only the nodes and functions that it knows get through, so no text that it reads ever reaches a database. It is pure,
// but for the clock and the random ids of a field's value.
package binder

import (
	"cmp"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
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
	sql *sqlparse.Expr
	// key is the manifest's key of a rule or a value. statement is nil unless it is an agent's query.
	key       string
	isValue   bool
	statement *statement

	frames      []*frame // the queries around the node, the innermost last
	ctes        []*cte   // in reach, the nearest last
	macro       *macro   // the one whose text is being bound, or nil
	shapes      map[expr.Output]shape
	size, depth int
	shuffles    int // counts the uses of random()
	traps
	err error
}

const (
	// maxSize is the most nodes in a tree, with each counted as often as some engine may spell it.
	maxSize = 100_000
	// maxDepth is the most nodes and queries above one.
	maxDepth = 200
)

func newBinder(c *manifest.Clause, env Env) *binder {
	return &binder{Env: env, sql: c.Expr, key: c.Key}
}

// Test binds a clause of a rule. An error is a *sqlparse.Error, unless it is Open's.
func Test(c *manifest.Clause, env Env) (*Bound, error) {
	b := newBinder(c, env)
	test := b.test(c.Expr.Root)
	if c.Key == manifest.ApprovalIfKey { // IS NOT FALSE
		test = expr.Negate(isTrue(expr.Negate(test)))
	}
	b.X = expr.NullAsFalse(test)
	return b.finish()
}

// Value binds a field's value, for a column of some type.
func Value(f *manifest.Formula, column value.Type, env Env) (*Bound, error) {
	b := newBinder((*manifest.Clause)(f), env)
	b.isValue = true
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
	for m := b.macro; m != nil; m = m.outer {
		at = m.at
		if m.outer == nil && m.name != "" {
			format = "In " + m.name + "(), " + format
		}
	}
	if b.err == nil {
		b.err = b.sql.Errorf(at, format, args...)
	}
	return unknown{}
}

func (b *binder) tooComplex() expr.Expr {
	b.size = 2 * maxSize
	if b.statement != nil {
		return b.fail(-1, TooComplex)
	}
	return b.fail(-1, "The SQL is too complex. Split it into a list, or put a part in a view.")
}

// enter counts a node, and reports whether the tree is still within its limits. Each call needs one of leave.
func (b *binder) enter() bool {
	b.size++
	b.depth++
	if b.size > maxSize || b.depth > maxDepth {
		b.tooComplex()
	}
	return b.size <= maxSize
}

func (b *binder) leave() { b.depth-- }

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
	defer b.repeat(b.size, times)
	return b.value(n)
}

// repeat counts what was bound since the size was before, several times.
func (b *binder) repeat(before, times int) {
	b.size = min(before+(b.size-before)*max(times, 1), 2*maxSize)
}

func (b *binder) values(nodes []*ast.Node) []expr.Expr {
	xs := make([]expr.Expr, len(nodes))
	for i, n := range nodes {
		xs[i] = b.value(n)
	}
	return xs
}

// value binds any expression.
func (b *binder) value(n *ast.Node) expr.Expr { return b.clear(b.output(n), n) }

// clear refuses a masked value.
func (b *binder) clear(x expr.Expr, n *ast.Node) expr.Expr {
	if m, ok := x.(masked); ok {
		return b.fail(locationOf(n), "%s is masked, so it can only be an output column, as it is.", names.Quote(m.field.Name))
	}
	return x
}

// output is value for a column of a result, which may be masked.
func (b *binder) output(n *ast.Node) expr.Expr {
	defer b.leave()
	if !b.enter() {
		return unknown{}
	}
	if key := b.groupKey(n); key != nil {
		return key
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
		return b.funcCall(node.FuncCall)
	case *ast.Node_SqlvalueFunction:
		return b.keyword(n, node.SqlvalueFunction)
	case *ast.Node_SubLink:
		return b.subLink(n, node.SubLink)
	case *ast.Node_ParamRef:
		return b.parameter(node.ParamRef)
	case *ast.Node_AIndirection:
		return b.subscript(n, node.AIndirection)
	case *ast.Node_CollateClause:
		return b.unsupported(n, "COLLATE", "To ignore the letter case, use lower() or ILIKE.")
	case *ast.Node_GroupingSet, *ast.Node_GroupingFunc:
		return b.unsupported(n, "ROLLUP, CUBE or GROUPING SETS", "Join a query for each level with UNION ALL.")
	case *ast.Node_NamedArgExpr:
		return b.unsupported(n, "An argument by name", "For make_interval(days => n), write n * interval '1 day'.")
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
	if span, ok := x.(interval); ok {
		x = span.micros
	}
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
