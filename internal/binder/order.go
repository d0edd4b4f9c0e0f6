package binder

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// The order in which a database finds rows can follow an index on a hidden column. So wherever an order shows in an
// agent's result, it is made total by what the agent may see.

// order returns the whole order of a query's rows.
func (q *query) order() []expr.Term {
	if q.Aggregated {
		return nil
	}
	return withTies(q.sort, q.ties())
}

func withTies(sort, ties []expr.Term) []expr.Term {
	terms := slices.Clone(sort)
	for _, tie := range ties {
		if _, isKey := tie.X.(*expr.Column); isKey && len(sort) > 0 { // so that one index can serve both
			tie.Desc = sort[len(sort)-1].Desc
		}
		if !slices.ContainsFunc(terms, func(t expr.Term) bool { return isSameColumn(t.X, tie.X) }) {
			terms = append(terms, tie)
		}
	}
	return terms
}

// tiesOf returns terms that tell the rows of a query apart: its groups, or else the rows of its tables.
func (b *binder) tiesOf(f *frame) (terms []expr.Term) {
	if f.keys == nil {
		return b.rowOrder(f)
	}
	for _, key := range f.keys {
		b.size += key.size
		if key.column == nil || isInterval(key.shared) || key.shared.Type().Kind != value.Text {
			terms = append(terms, b.orderByAll([]*column{{x: key.shared}})...)
		} else { // its collation may tie what the groups tell apart
			terms = append(terms, expr.Term{X: expr.Plain{X: key.shared}, Nullable: true, NullsHigh: true})
		}
	}
	return terms
}

// rowOrder returns the order of a query's rows before its groups are made.
func (b *binder) rowOrder(f *frame) (terms []expr.Term) {
	for _, r := range f.relations {
		for i := 0; r.order != nil && i < len(r.order()); i++ {
			term := r.order()[i]
			term.Nullable, term.NullsHigh = term.Nullable || r.outer, term.NullsHigh || !term.Nullable
			terms = append(terms, term)
		}
	}
	b.size += len(terms)
	return terms
}

// orderByAll returns the order by each of some columns that has one.
func (b *binder) orderByAll(columns []*column) (terms []expr.Term) {
	for _, c := range columns {
		if _, isMasked := c.x.(masked); !isMasked && c.x.Type().Kind.IsOrdered() {
			terms = append(terms, b.term(c.x, &ast.SortBy{})...)
		}
	}
	return terms
}

// term returns the term of one part of an ORDER BY, in which NULL is the greatest value unless it says otherwise.
// A constant has none.
func (b *binder) term(x expr.Expr, by *ast.SortBy) []expr.Term {
	if span, ok := x.(interval); ok {
		x = b.lengthOf(span, by.Location)
	}
	if _, isConstant := constantOf(x); isConstant {
		return nil
	}
	if by.UseOp != nil || !x.Type().Kind.IsOrdered() {
		b.fail(locationOf(by.Node), "Rows cannot be ordered by a value that is %s, or with USING.", x.Type().Kind)
	}
	t := expr.Term{X: b.sortable(x), Desc: by.SortbyDir == ast.SortByDir_SORTBY_DESC, Nullable: true, NullsHigh: true}
	if by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST || by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_LAST {
		t.NullsHigh = t.Desc == (by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST)
	}
	if c, ok := x.(*expr.Column); ok && !c.MayBeNull() && b.relationOf(c) != nil {
		t.Nullable = b.relationOf(c).outer
	}
	return []expr.Term{t}
}

// sortable leaves a column as a list sorts it, unless it is stored as another kind.
func (b *binder) sortable(x expr.Expr) expr.Expr {
	if c := ColumnBehind(x); c != nil && (c.As.Kind == c.Column.Type.Kind || c.As.Form != nil || c.HasOwnOrder() || isZoned(c.As)) {
		return x
	}
	return expr.Plain{X: b.settle(x)}
}

func hasOwnOrder(x expr.Expr) bool {
	c := ColumnBehind(x)
	return c != nil && c.HasOwnOrder()
}

// shareOrder reports whether two values have an own order, and the same one.
func shareOrder(x, y expr.Expr) bool {
	if !hasOwnOrder(x) || !hasOwnOrder(y) {
		return false
	}
	a, b := ColumnBehind(x), ColumnBehind(y)
	return a.As.Form.Equal(b.As.Form) && (a.As.Form != nil || a.Column.SharesOrder(b.Column))
}

// uniteAsStored reports whether a set operation can take some values as they are stored, and so keep the order that they share. The database
// must then tell them apart just as their texts would.
func uniteAsStored(xs []expr.Expr) bool {
	return !slices.ContainsFunc(xs, func(x expr.Expr) bool {
		if !shareOrder(xs[0], x) {
			return true
		}
		c := ColumnBehind(x)
		if form := c.As.Form; form != nil {
			return form.Carrier.Kind != value.Integer || c.Column.Type.Kind != value.Integer
		}
		return c.Column.Collation != ColumnBehind(xs[0]).Column.Collation
	})
}

// keyOf returns x in the form in which equal values are alike.
func (b *binder) keyOf(x expr.Expr, at int32) expr.Expr {
	if x.Type().Kind == value.JSON {
		b.notComparable(value.JSON, at)
	}
	if x.Type().Kind == value.Text && !hasOwnOrder(x) {
		return expr.SortKey{X: expr.Plain{X: b.settle(x)}}
	}
	return expr.SortKey{X: b.sortable(x)}
}

// keysOf returns what to group or partition by for a value.
func (b *binder) keysOf(x expr.Expr, at int32) (keys []expr.Expr) {
	b.eachPart(x, func(part expr.Expr) expr.Expr {
		keys = append(keys, b.keyOf(part, at))
		return part
	})
	return keys
}

// sortBy binds the ORDER BY of a window or an aggregate.
func (b *binder) sortBy(list []*ast.Node) (terms []expr.Term) {
	for _, n := range list {
		terms = append(terms, b.term(b.repeated(n.GetSortBy().Node, 2), n.GetSortBy())...)
	}
	return terms
}

// outputAt returns the place of the output that a node gives the number, the name or the very expression of, or -1.
func (b *binder) outputAt(n *ast.Node, outputs []*column) int {
	if constant := n.GetAConst(); constant != nil {
		place := int(constant.GetIval().GetIval())
		if place < 1 || place > len(outputs) {
			b.fail(constant.Location, "The query has no column of this number.")
			return -1
		}
		return place - 1
	}
	if ref := n.GetColumnRef(); len(ref.GetFields()) == 1 {
		if c := b.named(outputs, sqlparse.Name(ref.Fields), ref.Location); c != nil {
			return slices.Index(outputs, c)
		}
	}
	return slices.IndexFunc(outputs, func(c *column) bool { return c.node != nil && b.isSame(c.node, n) })
}

// sortValue binds a part of a query's own ORDER BY or DISTINCT ON, and returns the place of its output, or -1.
func (b *binder) sortValue(n *ast.Node, q *query) (expr.Expr, int) {
	if at := b.outputAt(n, q.outputs); at >= 0 {
		b.size += 2 * q.outputs[at].size
		return b.clear(q.outputs[at].x, n), at
	}
	x := b.repeated(n, 2)
	return x, slices.IndexFunc(q.outputs, func(c *column) bool { return isSameColumn(c.x, x) })
}

// arrange binds a query's ORDER BY, DISTINCT and LIMIT.
func (b *binder) arrange(stmt *ast.SelectStmt, q *query) *query {
	var places []int
	for _, n := range stmt.SortClause {
		if call := n.GetSortBy().Node.GetFuncCall(); sqlparse.Name(call.GetFuncname()) == "random" && b.statement != nil {
			q.sort, places = append(q.sort, expr.Term{X: expr.Random{}}), append(places, -1)
			b.shuffles++
			continue
		}
		x, at := b.sortValue(n.GetSortBy().Node, q)
		q.sort, places = append(q.sort, b.term(x, n.GetSortBy())...), append(places, at)
	}
	var partition []expr.Expr
	for _, n := range stmt.DistinctClause {
		if n.GetNode() == nil {
			q.Distinct = true
			continue
		}
		x, _ := b.sortValue(n, q)
		partition = append(partition, b.keysOf(x, locationOf(n))...)
	}
	limit, offset := b.count(stmt.LimitCount, "LIMIT"), b.count(stmt.LimitOffset, "OFFSET")
	q = b.closeGroups(q)
	for i := 0; q.Distinct && i < len(q.outputs); i++ {
		q.outputs[i].x = b.clear(q.outputs[i].x, q.outputs[i].node)
	}
	switch {
	case b.err != nil:
		return q
	case partition != nil:
		q = b.firstRows(q, expr.RowNumber, expr.Window{PartitionBy: partition, OrderBy: q.order()}, 1)
	case q.Distinct && (places != nil || limit >= 0 || offset > 0):
		q = over(b.derive(q), q)
		for i, at := range places {
			if by := stmt.SortClause[i].GetSortBy(); at >= 0 {
				q.sort = append(q.sort, b.term(q.outputs[at].x, by)...)
			} else {
				b.fail(locationOf(by.Node), "With DISTINCT, ORDER BY can name only the outputs.")
			}
		}
	}
	if stmt.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES {
		if partition != nil || offset > 0 || q.sort == nil {
			b.fail(q.at, "WITH TIES needs ORDER BY, and no OFFSET or DISTINCT ON.")
		}
		return b.firstRows(q, expr.Rank, expr.Window{OrderBy: q.sort}, limit)
	}
	if limit >= 0 {
		q.Limit = cmp.Or(limit, expr.NoRows)
	}
	q.Offset = max(offset, 0)
	if q.isCut() {
		q.OrderBy = q.order()
	}
	return q
}

// count returns the number of a LIMIT or an OFFSET, or -1 if there is none.
func (b *binder) count(n *ast.Node, clause string) int {
	if n == nil {
		return -1
	}
	if x := b.value(n); !isNullConstant(x) {
		return b.number(x, n, clause)
	}
	return -1
}

// number returns a constant that goes into the text of a statement.
func (b *binder) number(x expr.Expr, n *ast.Node, what string) int {
	v, isConstant := constantOf(b.convert(x, value.Integer, locationOf(n)))
	if !isConstant || v.IsNull() || v.Int() < 0 || v.Int() >= expr.Unbounded {
		b.fail(locationOf(n), "%s takes a whole number that is no column's, from 0 to %d.", what, expr.Unbounded-1)
		return 0
	}
	return int(v.Int())
}

// firstRows returns those rows of a query whose number or rank in a window is at most last.
func (b *binder) firstRows(q *query, fn expr.Function, window expr.Window, last int) *query {
	q.outputs = append(slices.Clip(q.outputs), &column{x: expr.Windowed{Aggregate: expr.Aggregate{Fn: fn}, Over: window}})
	outer, place := over(b.derive(q), q), len(q.outputs)-1
	outer.Where, outer.outputs = b.compare(outer.outputs[place].x, expr.Le, integer(int64(last)), q.at), outer.outputs[:place]
	return outer
}
