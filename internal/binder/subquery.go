package binder

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

func (b *binder) subLink(n *ast.Node, link *ast.SubLink) expr.Expr {
	stmt, op, at := link.Subselect.GetSelectStmt(), sqlparse.Name(link.OperName), link.Location
	kind := link.SubLinkType
	switch {
	case kind == ast.SubLinkType_EXPR_SUBLINK:
		return b.scalar(stmt, at)
	case kind == ast.SubLinkType_EXISTS_SUBLINK:
		return b.anyArm(stmt, func(arm *ast.SelectStmt) expr.Expr { return b.exists(arm, at) })
	case kind == ast.SubLinkType_ANY_SUBLINK && cmp.Or(op, "=") == "=", kind == ast.SubLinkType_ALL_SUBLINK && op == "<>":
		test := b.anyArm(stmt, func(arm *ast.SelectStmt) expr.Expr { return b.in(link.Testexpr, arm, at) })
		return b.negateIn(kind == ast.SubLinkType_ALL_SUBLINK, test, at)
	case kind == ast.SubLinkType_ANY_SUBLINK && comparisons[op] != "":
		return b.anyArm(stmt, func(arm *ast.SelectStmt) expr.Expr { return b.some(link.Testexpr, comparisons[op], arm, at) })
	case kind == ast.SubLinkType_ALL_SUBLINK && comparisons[op] != "":
		return expr.Negate(b.anyArm(stmt, func(arm *ast.SelectStmt) expr.Expr { return b.some(link.Testexpr, opposites[comparisons[op]], arm, at) }))
	}
	return b.unsupported(n, "This use of a subquery", "Use IN, EXISTS, ANY or ALL, or for an array, array_agg().")
}

var opposites = map[expr.Op]expr.Op{expr.Eq: expr.Ne, expr.Lt: expr.Ge, expr.Le: expr.Gt, expr.Gt: expr.Le, expr.Ge: expr.Lt}

// anyArm asks the same of each side of a UNION. One of them has a row if the union has it.
func (b *binder) anyArm(stmt *ast.SelectStmt, ask func(*ast.SelectStmt) expr.Expr) expr.Expr {
	if stmt.Op != ast.SetOperation_SETOP_UNION || stmt.LimitCount != nil || stmt.LimitOffset != nil {
		return ask(stmt)
	}
	defer b.with(stmt.WithClause)()
	return expr.Any(b.anyArm(stmt.Larg, ask), b.anyArm(stmt.Rarg, ask))
}

// isEmpty reports whether a subquery is known to have no rows. One that aggregates them all has one anyway.
func isEmpty(s *expr.Select) bool {
	return expr.Is(expr.NullAsFalse(s.Where), false) && !s.Aggregated || s.Limit == expr.NoRows
}

func exists(s *expr.Select) expr.Expr {
	if isEmpty(s) {
		return expr.Bool(false)
	}
	return expr.Exists{Query: s}
}

func (b *binder) exists(stmt *ast.SelectStmt, at int32) expr.Expr {
	if len(stmt.TargetList) == 1 && isStar(stmt.TargetList[0].GetResTarget().Val.GetColumnRef()) && stmt.DistinctClause == nil && stmt.SortClause == nil {
		stmt = proto.CloneOf(stmt) // no column is read, so none is audited
		stmt.TargetList = nil
	}
	q := b.query(stmt, at)
	if q == nil {
		return unknownTest
	}
	q.Distinct, q.OrderBy, q.Columns = false, nil, nil
	if q.Aggregated {
		q.Columns = []expr.Expr{expr.Aggregate{Fn: expr.Count}}
	}
	return exists(q.Select)
}

// compared binds a subquery whose rows some values are compared with, and gives each pair one kind. With plain, or if
// it must, it puts the query behind one that only selects.
func (b *binder) compared(xs []expr.Expr, stmt *ast.SelectStmt, plain bool, at int32) *expr.Select {
	q := b.query(stmt, at)
	if q == nil {
		return nil
	}
	if len(q.outputs) != len(xs) {
		b.fail(at, "The subquery gives %d columns, and is compared with %d.", len(q.outputs), len(xs))
		return nil
	}
	q.Distinct = false
	// Where IN is spelled with EXISTS, a group's value would move into the subquery.
	ofGroups := !plain && slices.ContainsFunc(xs, func(x expr.Expr) bool { return expr.Has(x, false, isOfGroup) }) && q.reach >= q.depth
	if q.isCut() || q.windowed || plain && q.isGrouped() || ofGroups {
		q = over(b.derive(q), q)
		q.From.Barrier = true
	}
	for i, output := range q.outputs {
		y := b.clear(output.x, output.node)
		kind, _ := b.commonKind([]expr.Expr{xs[i], y}, at)
		if !kind.IsOrdered() && kind != value.Blob {
			b.notComparable(kind, at)
		}
		xs[i], q.Columns = b.convert(xs[i], kind, at), append(q.Columns, b.convert(y, kind, at))
	}
	return q.Select
}

func isOfGroup(x expr.Expr) bool {
	switch x.(type) {
	case expr.Aggregate, expr.Collect, expr.Windowed:
		return true
	}
	return false
}

func (b *binder) in(subject *ast.Node, stmt *ast.SelectStmt, at int32) expr.Expr {
	defer b.repeat(b.size, 2)
	nodes := []*ast.Node{subject}
	if row := subject.GetRowExpr(); row != nil {
		nodes = row.Args
	}
	xs := b.values(nodes)
	switch s := b.compared(xs, stmt, false, at); {
	case s == nil:
		return unknownTest
	case isEmpty(s):
		return expr.Bool(false)
	default:
		return expr.InQuery{Xs: xs, Query: s}
	}
}

// some binds x op ANY (query), which SQLite lacks, by the query's least and greatest values.
func (b *binder) some(subject *ast.Node, op expr.Op, stmt *ast.SelectStmt, at int32) expr.Expr {
	defer b.repeat(b.size, 5)
	xs := []expr.Expr{b.value(subject)}
	s := b.compared(xs, stmt, true, at)
	if s == nil {
		return unknownTest
	}
	of := func(fn expr.Function, x expr.Expr) expr.Expr {
		if x != nil {
			x = expr.Plain{X: x}
		}
		return expr.Subquery{Query: &expr.Select{Columns: []expr.Expr{expr.Aggregate{Fn: fn, X: x}}, From: s.From, Joins: s.Joins, Where: s.Where, Aggregated: true}}
	}
	against := func(fn expr.Function) expr.Expr {
		return b.compare(xs[0], op, b.ordered(s.Columns[0], at, func(x expr.Expr) expr.Expr { return of(fn, x) }), at)
	}
	var tests []expr.Expr
	if op != expr.Lt && op != expr.Le {
		tests = append(tests, against(expr.Min))
	}
	if op != expr.Gt && op != expr.Ge {
		tests = append(tests, against(expr.Max))
	}
	return b.expand("CASE WHEN $1 THEN true WHEN $2 = 0 THEN false WHEN NOT $1 AND $2 = $3 THEN false END", at, expr.Any(tests...), of(expr.Count, nil), of(expr.Count, s.Columns[0]))
}

func (b *binder) scalar(stmt *ast.SelectStmt, at int32) expr.Expr {
	if len(stmt.FromClause) == 0 && len(stmt.TargetList) == 1 && stmt.WithClause == nil && stmt.WhereClause == nil && stmt.HavingClause == nil && stmt.LimitCount == nil && stmt.LimitOffset == nil {
		if n := stmt.TargetList[0].GetResTarget().Val; !hasAggregate(n) {
			return b.value(n)
		}
	}
	q := b.query(stmt, at)
	switch {
	case q == nil || len(q.outputs) == 1 && isUnknown(q.outputs[0].x):
		return unknown{}
	case len(q.outputs) != 1:
		return b.fail(at, "A subquery that stands for a value must give one column.")
	}
	return b.eachPart(b.clear(q.outputs[0].x, q.outputs[0].node), func(x expr.Expr) expr.Expr {
		s := *q.Select
		x = b.convert(x, x.Type().Kind, at)
		if isEmpty(&s) {
			return constantAs(value.Value{}, x.Type().Kind)
		}
		s.Columns = []expr.Expr{expr.SortKey{X: expr.Plain{X: x}}}
		return expr.Subquery{Query: &s}
	})
}

// hasAggregate reports whether an expression has an aggregate or a window, which would be those of its own query.
func hasAggregate(root *ast.Node) (found bool) {
	sqlparse.Walk(root, func(n *ast.Node) {
		call := n.GetFuncCall()
		name := canonical(sqlparse.Name(call.GetFuncname()))
		found = found || call.GetOver() != nil || call.GetAggWithinGroup() || slices.Contains(aggregates, name) || statistics[name] != ""
	})
	return found
}
