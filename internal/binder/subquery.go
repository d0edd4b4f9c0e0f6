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

var aggregates = []expr.Function{expr.Count, expr.Sum, expr.Min, expr.Max}

func (b *binder) subLink(n *ast.Node, link *ast.SubLink) expr.Expr {
	query, op, at := link.Subselect.GetSelectStmt(), sqlparse.Name(link.OperName), link.Location
	kind := link.SubLinkType
	switch {
	case kind == ast.SubLinkType_EXPR_SUBLINK:
		return b.scalar(query, at)
	case kind == ast.SubLinkType_EXISTS_SUBLINK:
		return b.anyArm(query, at, func(arm *ast.SelectStmt) expr.Expr {
			if s := b.query(arm, at, true); s != nil {
				return exists(s)
			}
			return unknownTest
		})
	case kind == ast.SubLinkType_ANY_SUBLINK && cmp.Or(op, "=") == "=", kind == ast.SubLinkType_ALL_SUBLINK && op == "<>":
		test := b.anyArm(query, at, func(arm *ast.SelectStmt) expr.Expr { return b.in(link.Testexpr, arm, at) })
		return b.negateIn(kind == ast.SubLinkType_ALL_SUBLINK, test, at)
	}
	return b.unsupported(n, "This use of a subquery", "Use IN, EXISTS, or compare with its min() or max().")
}

// anyArm asks the same of each side of a UNION. One of them has a row if the union has it.
func (b *binder) anyArm(query *ast.SelectStmt, at int32, ask func(*ast.SelectStmt) expr.Expr) expr.Expr {
	if query.Op != ast.SetOperation_SETOP_UNION || query.LimitCount != nil || query.LimitOffset != nil || query.WithClause != nil {
		return ask(query)
	}
	return expr.Any(b.anyArm(query.Larg, at, ask), b.anyArm(query.Rarg, at, ask))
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
	xs, s := b.values(nodes), b.query(query, at, false)
	switch {
	case s == nil:
		return unknownTest
	case len(s.Columns) != len(xs):
		return b.fail(at, "The subquery gives %d columns, and is compared with %d.", len(s.Columns), len(xs))
	case s.Limit > 0:
		return b.fail(at, "LIMIT after IN is not supported. Use = with LIMIT 1, or EXISTS.")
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
	return expr.InQuery{Xs: xs, Query: s}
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
	f, s := &frame{}, &expr.Select{Where: expr.Bool(true), Distinct: q.DistinctClause != nil}
	b.frames = append(b.frames, f)
	defer func() { b.frames = b.frames[:len(b.frames)-1] }()
	for _, item := range q.FromClause {
		b.from(item, s, f)
	}
	if q.WhereClause != nil {
		s.Where = b.test(q.WhereClause)
	}
	for _, n := range q.GroupClause {
		column, ok := b.value(n).(*expr.Column)
		if !ok {
			b.unsupported(n, "GROUP BY anything but a column", "")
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
		if grouped && !slices.ContainsFunc(s.GroupBy, func(x expr.Expr) bool { return isSameColumn(x.(*expr.Column), u.Column) }) {
			b.fail(u.at, "%s must be in GROUP BY, or inside an aggregate.", names.Quote(u.Column.Column.Name))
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

func (b *binder) from(n *ast.Node, s *expr.Select, f *frame) {
	if table := n.GetRangeVar(); table != nil {
		if rows := b.addRelation(table, f); s.From == nil {
			s.From = rows
		} else {
			s.Joins = append(s.Joins, expr.Join{Range: rows, On: expr.Bool(true)})
		}
		return
	}
	join := n.GetJoinExpr()
	outer := join.GetJointype() == ast.JoinType_JOIN_LEFT
	switch {
	case join == nil || join.Rarg.GetRangeVar() == nil || join.Alias != nil:
		b.unsupported(n, "FROM anything but tables", "A view can hold any SQL.")
	case join.IsNatural || join.UsingClause != nil || !outer && join.Jointype != ast.JoinType_JOIN_INNER:
		b.unsupported(join.Rarg, "This join", "Use JOIN or LEFT JOIN, with ON.")
	default:
		b.from(join.Larg, s, f)
		joined := expr.Join{Range: b.addRelation(join.Rarg.GetRangeVar(), f), On: expr.Bool(true), Outer: outer}
		if b.err == nil && join.Quals != nil {
			f.relations[len(f.relations)-1].outer = outer
			joined.On = b.test(join.Quals)
		}
		s.Joins = append(s.Joins, joined)
	}
}

// addRelation lets a subquery read any of the connection's tables but Postern's own.
func (b *binder) addRelation(table *ast.RangeVar, f *frame) *expr.Range {
	name, at := strings.TrimPrefix(table.Schemaname+"."+table.Relname, "."), table.Location
	t, alias := b.Schema.Table(name), cmp.Or(table.Alias.GetAliasname(), table.Relname)
	switch {
	case t == nil || t.Own:
		var known []string
		for _, live := range b.Schema.Catalog.Tables {
			if !live.Own {
				known = append(known, live.Name)
			}
		}
		b.fail(at, "The database has no table %s.%s", names.Quote(name), names.Hint(name, known))
	case t.Unreadable != "":
		b.fail(at, "%s cannot be read: %s.", names.Quote(name), t.Unreadable)
	case !table.Inh || len(table.Alias.GetColnames()) > 0:
		b.fail(at, "ONLY, and names for a table's columns, are not supported.")
	case alias == "caller" || alias == "new" || slices.ContainsFunc(f.relations, func(r *relation) bool { return strings.EqualFold(r.name, alias) }):
		b.fail(at, "The name %s is taken. Give the table another with AS.", names.Quote(alias))
	default:
		r := &relation{Table: t, name: alias, rows: &expr.Range{Source: expr.Table{Table: t.Table}}, location: at}
		f.relations, b.Tables = append(f.relations, r), append(b.Tables, t)
		return r.rows
	}
	return &expr.Range{}
}

func (b *binder) aggregate(call *ast.FuncCall, fn expr.Function) expr.Expr {
	at := call.Location
	if len(b.frames) == 0 || !b.frames[len(b.frames)-1].takesAggregates {
		return b.fail(at, "%s() can only stand in a subquery's SELECT or HAVING.", fn)
	}
	f := b.frames[len(b.frames)-1]
	f.hasAggregate = true
	switch {
	case fn == expr.Count && call.AggStar:
		return expr.Aggregate{Fn: fn}
	case len(call.Args) != 1 || call.AggDistinct && fn != expr.Count:
		return b.fail(at, "%s() takes one value.", fn)
	case call.AggDistinct:
		fn = expr.CountDistinct
	}
	f.takesAggregates = false
	x := b.settle(b.value(call.Args[0]))
	f.takesAggregates = true
	switch kind := x.Type().Kind; {
	case fn == expr.Count:
		return expr.Aggregate{Fn: fn, X: x}
	case fn == expr.Sum && kind == value.Integer: // so that it cannot overflow
		x = b.convert(x, value.Decimal, at)
	case fn == expr.Sum && !kind.IsNumber(), !kind.IsOrdered(), fn != expr.CountDistinct && (kind == value.Boolean || kind == value.UUID):
		return b.fail(at, "%s() does not take %s.", sqlparse.Name(call.Funcname), kind)
	}
	return expr.Aggregate{Fn: fn, X: expr.Plain{X: x}}
}

func unsupportedPart(q *ast.SelectStmt) string {
	switch {
	case q.WithClause != nil:
		return "WITH"
	case q.Op != ast.SetOperation_SETOP_NONE:
		return "INTERSECT, EXCEPT or, but for IN and EXISTS, UNION"
	case len(q.FromClause) == 0:
		return "no FROM"
	case q.IntoClause != nil || q.LockingClause != nil || q.WindowClause != nil:
		return "INTO, FOR UPDATE or WINDOW"
	case q.LimitOffset != nil || q.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES:
		return "OFFSET or WITH TIES"
	case q.DistinctClause != nil && (q.DistinctClause[0].GetNode() != nil || q.SortClause != nil):
		return "DISTINCT and then ON or ORDER BY"
	}
	return ""
}
