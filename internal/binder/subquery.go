package binder

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

var aggregates = []string{"count", "sum", "avg", "min", "max", "bool_or", "bool_and"}

func (b *binder) subLink(n *ast.Node, link *ast.SubLink) expr.Expr {
	query, op, at := link.Subselect.GetSelectStmt(), sqlparse.Name(link.OperName), link.Location
	kind := link.SubLinkType
	switch {
	case kind == ast.SubLinkType_EXPR_SUBLINK:
		return b.scalar(query, at)
	case kind == ast.SubLinkType_EXISTS_SUBLINK:
		return b.anyArm(query, func(arm *ast.SelectStmt) expr.Expr {
			if s := b.query(arm, at, true); s != nil {
				return exists(s)
			}
			return unknownTest
		})
	case kind == ast.SubLinkType_ANY_SUBLINK && cmp.Or(op, "=") == "=", kind == ast.SubLinkType_ALL_SUBLINK && op == "<>":
		test := b.anyArm(query, func(arm *ast.SelectStmt) expr.Expr { return b.in(link.Testexpr, arm, at) })
		return b.negateIn(kind == ast.SubLinkType_ALL_SUBLINK, test, at)
	case kind == ast.SubLinkType_ANY_SUBLINK && comparisons[op] != "":
		return b.anyArm(query, func(arm *ast.SelectStmt) expr.Expr { return b.some(link.Testexpr, comparisons[op], arm, at) })
	case kind == ast.SubLinkType_ALL_SUBLINK && comparisons[op] != "":
		return expr.Negate(b.anyArm(query, func(arm *ast.SelectStmt) expr.Expr { return b.some(link.Testexpr, opposites[comparisons[op]], arm, at) }))
	}
	return b.unsupported(n, "This use of a subquery", "Use IN, EXISTS, ANY or ALL.")
}

var opposites = map[expr.Op]expr.Op{expr.Eq: expr.Ne, expr.Lt: expr.Ge, expr.Le: expr.Gt, expr.Gt: expr.Le, expr.Ge: expr.Lt}

// some binds x op ANY (query), which SQLite lacks.
func (b *binder) some(subject *ast.Node, op expr.Op, query *ast.SelectStmt, at int32) expr.Expr {
	before := b.size
	x, s := b.value(subject), b.query(query, at, false)
	b.size += b.size - before
	switch {
	case s == nil:
		return unknownTest
	case len(s.Columns) != 1 || s.Limit > 0 || s.Aggregated || s.GroupBy != nil:
		return b.fail(at, "ANY and ALL take a subquery of one column, with no groups or LIMIT. Compare with its min() or max().")
	}
	return b.anyRow(s, b.compare(x, op, s.Columns[0], at))
}

// anyRow returns a test that is TRUE if one row of a query with no groups passes a test, and else NULL if one gives NULL.
func (b *binder) anyRow(s *expr.Select, test expr.Expr) expr.Expr {
	where := func(test expr.Expr) expr.Expr {
		return exists(&expr.Select{From: s.From, Joins: s.Joins, Where: expr.All(s.Where, test)})
	}
	return expr.Any(where(test), expr.All(where(b.isNull(test)), expr.Null))
}

// anyArm asks the same of each side of a UNION. One of them has a row if the union has it.
func (b *binder) anyArm(query *ast.SelectStmt, ask func(*ast.SelectStmt) expr.Expr) expr.Expr {
	if query.Op != ast.SetOperation_SETOP_UNION || query.LimitCount != nil || query.LimitOffset != nil {
		return ask(query)
	}
	defer b.with(query.WithClause)()
	return expr.Any(b.anyArm(query.Larg, ask), b.anyArm(query.Rarg, ask))
}

// isEmpty reports whether a subquery is known to have no rows. One that aggregates them all has one anyway.
func isEmpty(s *expr.Select) bool { return expr.Is(expr.NullAsFalse(s.Where), false) && !s.Aggregated }

func exists(s *expr.Select) expr.Expr {
	if isEmpty(s) {
		return expr.Bool(false)
	}
	return expr.Exists{Query: s}
}

func (b *binder) in(subject *ast.Node, query *ast.SelectStmt, at int32) expr.Expr {
	nodes := []*ast.Node{subject}
	if row := subject.GetRowExpr(); row != nil {
		nodes = row.Args
	}
	before := b.size
	xs, s := b.values(nodes), b.query(query, at, false)
	switch {
	case s == nil:
		return unknownTest
	case len(s.Columns) != len(xs):
		return b.fail(at, "The subquery gives %d columns, and is compared with %d.", len(s.Columns), len(xs))
	case s.Limit > 0:
		return b.fail(at, "LIMIT after IN is not supported. Use = with LIMIT 1, or put the query after FROM.")
	}
	for i, x := range xs {
		kind, _ := b.commonKind([]expr.Expr{x, s.Columns[i]}, at)
		if !kind.IsOrdered() && kind != value.Blob {
			return b.fail(at, "A value that is %s cannot be compared.", kind)
		}
		xs[i], s.Columns[i] = b.convert(x, kind, at), b.convert(s.Columns[i], kind, at)
	}
	if isEmpty(s) {
		return expr.Bool(false)
	}
	s.Distinct, s.OrderBy = false, nil
	if s.Aggregated || s.GroupBy != nil || !readsQuery(s) {
		return expr.InQuery{Xs: xs, Query: s}
	}
	// After IN, MySQL 8.4 can drop the WHERE of a subquery on a view or on another query.
	b.size += b.size - before
	for i, x := range xs {
		xs[i] = b.compare(x, expr.Eq, s.Columns[i], at)
	}
	return b.anyRow(s, expr.All(xs...))
}

func readsQuery(s *expr.Select) bool {
	isQuery := func(rows *expr.Range) bool {
		table, ok := rows.Source.(expr.Table)
		return !ok || table.View
	}
	return s.From != nil && isQuery(s.From) || slices.ContainsFunc(s.Joins, func(join expr.Join) bool { return isQuery(join.Range) })
}

func (b *binder) scalar(query *ast.SelectStmt, at int32) expr.Expr {
	if len(query.FromClause) == 0 && len(query.TargetList) == 1 && query.WhereClause == nil && query.HavingClause == nil && query.LimitCount == nil && query.LimitOffset == nil {
		return b.value(query.TargetList[0].GetResTarget().Val)
	}
	switch s := b.query(query, at, false); {
	case s == nil || len(s.Columns) == 1 && isUnknown(s.Columns[0]):
		return unknown{}
	case len(s.Columns) != 1:
		return b.fail(at, "A subquery that stands for a value must give one column.")
	default:
		s.Columns[0] = expr.Plain{X: b.settle(s.Columns[0])}
		if isEmpty(s) {
			return constantAs(value.Value{}, s.Columns[0].Type().Kind)
		}
		return expr.Subquery{Query: s}
	}
}

// query binds one SELECT, or returns nil if it has a fault or the schema is not known. With anyRow, only whether it
// has a row matters.
func (b *binder) query(q *ast.SelectStmt, at int32, anyRow bool) *expr.Select {
	if what := unsupportedPart(q); what != "" {
		b.fail(at, "A subquery with %s is not supported. A view can hold any SQL.", what)
	}
	if b.Schema == nil || b.err != nil {
		return nil
	}
	defer b.with(q.WithClause)()
	f, s := &frame{}, &expr.Select{Where: expr.Bool(true), Distinct: q.DistinctClause != nil}
	b.frames = append(b.frames, f)
	defer func() { b.frames = b.frames[:len(b.frames)-1] }()
	for _, item := range q.FromClause {
		b.from(item, s, f)
	}
	if b.err != nil {
		return nil
	}
	if q.WhereClause != nil {
		s.Where = b.test(q.WhereClause)
	}
	for _, n := range q.GroupClause {
		column := b.value(n)
		if !isSameColumn(column, column) {
			b.unsupported(n, "GROUP BY anything but a column", "Work the value out in a query after FROM.")
			return nil
		}
		s.GroupBy = append(s.GroupBy, column)
	}
	b.outputs(q, s, f, anyRow)
	if q.LimitCount != nil {
		s.Limit = int(q.LimitCount.GetAConst().GetIval().GetIval())
		if s.Limit < 1 {
			b.fail(locationOf(q.LimitCount), "LIMIT takes a number above 0.")
		}
	}
	b.trapUnindexed(f)
	if b.err != nil {
		return nil
	}
	return s
}

// outputs binds the parts of a SELECT that come after its groups are made.
func (b *binder) outputs(q *ast.SelectStmt, s *expr.Select, f *frame, anyRow bool) {
	f.takesAggregates = true
	for _, target := range q.TargetList {
		n := target.GetResTarget().Val
		if anyRow && strings.HasSuffix(sqlparse.Name(n.GetColumnRef().GetFields()), "*") {
			continue
		}
		x := b.value(n)
		if column, ok := x.(*expr.Column); ok && b.relationOf(column) != nil && b.relationOf(column).outer {
			b.outerJoined = append(b.outerJoined, column)
		}
		if anyRow {
			x = b.settle(x)
		}
		s.Columns = append(s.Columns, x)
	}
	if q.HavingClause != nil {
		s.Having = b.test(q.HavingClause)
	}
	for _, n := range q.SortClause {
		s.OrderBy = append(s.OrderBy, b.sortBy(n.GetSortBy(), s)...)
	}
	grouped := f.hasAggregate || s.GroupBy != nil || s.Having != nil
	s.Aggregated = grouped && s.GroupBy == nil
	for _, u := range f.ungrouped {
		if grouped && !slices.ContainsFunc(s.GroupBy, func(x expr.Expr) bool { return isSameColumn(x, u.x) }) {
			b.fail(u.at, "%s must be in GROUP BY, or inside an aggregate.", names.Quote(u.name))
		}
	}
	if s.Aggregated && !f.hasAggregate {
		b.fail(locationOf(q.HavingClause), "HAVING needs GROUP BY or an aggregate.")
	}
}

// sortBy returns the terms of one part of an ORDER BY, in which NULL is the greatest value unless it says otherwise.
func (b *binder) sortBy(by *ast.SortBy, s *expr.Select) []expr.Term {
	x := b.repeated(by.Node, 2)
	if place := int(by.Node.GetAConst().GetIval().GetIval()); place >= 1 && place <= len(s.Columns) {
		x = s.Columns[place-1]
	}
	if _, isConstant := constantOf(x); isConstant || by.UseOp != nil || !x.Type().Kind.IsOrdered() {
		b.unsupported(by.Node, "This order", "Order by a column.")
	}
	desc := by.SortbyDir == ast.SortByDir_SORTBY_DESC
	nullsFirst := by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST || desc && by.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST
	term := expr.Term{X: expr.Plain{X: b.settle(x)}, Desc: desc}
	if column, ok := x.(*expr.Column); ok && column.Column.NotNull && len(s.Joins) == 0 {
		return []expr.Term{term}
	}
	return []expr.Term{{X: expr.Flag{Test: expr.Compare{X: b.settle(x), Op: expr.IsNull}}, Desc: nullsFirst}, term}
}

func (b *binder) aggregate(call *ast.FuncCall, name string) expr.Expr {
	at := call.Location
	if len(b.frames) == 0 || !b.frames[len(b.frames)-1].takesAggregates {
		return b.fail(at, "%s() can only stand in a subquery's SELECT or HAVING.", name)
	}
	f := b.frames[len(b.frames)-1]
	f.hasAggregate, f.takesAggregates = true, false
	defer func() { f.takesAggregates = true }()
	x := integer(1)
	switch {
	case name == "count" && call.AggStar && call.AggFilter == nil:
		return expr.Aggregate{Fn: expr.Count}
	case name == "count" && call.AggStar:
	case len(call.Args) != 1 || call.AggDistinct && name != "count":
		return b.fail(at, "%s() takes one value.", name)
	default:
		x = b.settle(b.repeated(call.Args[0], 2))
	}
	if call.AggFilter != nil {
		x = b.choose([]expr.Expr{b.test(call.AggFilter)}, []expr.Expr{x, untyped{}}, at)
	}
	of := func(fn expr.Function, x expr.Expr) expr.Expr { return expr.Aggregate{Fn: fn, X: expr.Plain{X: x}} }
	switch kind := x.Type().Kind; {
	case name == "count" && !call.AggDistinct:
		return expr.Aggregate{Fn: expr.Count, X: x}
	case name == "count" && kind.IsOrdered():
		return of(expr.CountDistinct, x)
	case name == "sum" && kind.IsNumber(): // of integers too as a decimal, so that it cannot overflow
		return of(expr.Sum, b.convert(x, max(kind, value.Decimal), at))
	case name == "avg" && kind.IsNumber(): // with no value, the sum is NULL
		return b.call("/", at, of(expr.Sum, b.convert(x, max(kind, value.Decimal), at)), of(expr.Count, x))
	case name == "bool_or" && kind == value.Boolean:
		return b.compare(of(expr.Max, b.convert(x, value.Integer, at)), expr.Eq, integer(1), at)
	case name == "bool_and" && kind == value.Boolean:
		return b.compare(of(expr.Min, b.convert(x, value.Integer, at)), expr.Eq, integer(1), at)
	case (name == "min" || name == "max") && kind.IsOrdered() && kind != value.Boolean && kind != value.UUID:
		return of(expr.Function(name), x)
	default:
		return b.fail(at, "%s() does not take %s.", name, kind)
	}
}

func unsupportedPart(q *ast.SelectStmt) string {
	switch {
	case q.Op != ast.SetOperation_SETOP_NONE:
		return "INTERSECT, EXCEPT, or UNION in this place"
	case q.ValuesLists != nil || len(q.FromClause) == 0 && (q.WhereClause != nil || q.HavingClause != nil):
		return "VALUES, or WHERE and no FROM"
	case q.IntoClause != nil || q.LockingClause != nil || q.WindowClause != nil:
		return "INTO, FOR UPDATE or WINDOW"
	case q.LimitOffset != nil || q.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES:
		return "OFFSET or WITH TIES"
	case q.DistinctClause != nil && (q.DistinctClause[0].GetNode() != nil || q.SortClause != nil):
		return "DISTINCT and then ON or ORDER BY"
	}
	return ""
}
