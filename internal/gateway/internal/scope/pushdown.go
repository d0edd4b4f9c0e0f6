package scope

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// What a query's own tests say of one of its tables saves the database work, inside a barrier and in the table's rule.

// known returns tests that hold for each row of one of a query's tables that is in the result.
func known(q *expr.Select, of expr.Join) []expr.Expr {
	var tests []expr.Expr
	if !q.IsLeftDeep() {
		return nil
	}
	if !of.Outer {
		tests = append(tests, q.Where)
	}
	for _, join := range q.Joins {
		if join.Range == of.Range || !join.Outer && !of.Outer {
			tests = append(tests, join.On)
		}
	}
	return expr.Conjuncts(expr.All(tests...))
}

// joinsParent reports whether some tests tie a view's rows to their parents, in a range that has the parents' own rule.
// Then the rule need not look for them again.
func (s isolator) joinsParent(v *View, tests []expr.Expr) bool {
	if v.Parent == nil || len(v.ViaKey.Columns) != 1 {
		return false
	}
	is := func(x expr.Expr, column *catalog.Column, in func(*View) bool) bool {
		c, _ := x.(*expr.Column)
		if c == nil || c.Column != column || s.views[c.Range] == nil || c.As.Kind != column.Type.Kind {
			return false
		}
		// SQLite would compare text by the collation of whichever side comes first.
		return in(s.views[c.Range]) && (c.As.Kind == value.Integer || !s.LooseTypes && (c.As.Kind == value.UUID || c.As.Kind == value.Text))
	}
	ties := func(child, parent expr.Expr) bool {
		return is(child, v.ViaKey.Columns[0], func(other *View) bool { return other == v }) &&
			is(parent, v.ViaKey.ParentColumns[0], func(other *View) bool { return other.Entity == v.Parent.Entity })
	}
	return slices.ContainsFunc(tests, func(test expr.Expr) bool {
		equal, _ := test.(expr.Comparison)
		return equal.Op == expr.Eq && (ties(equal.Left, equal.Right) || ties(equal.Right, equal.Left))
	})
}

// pushed returns those of a query's tests that can go inside the barrier of one table, where its indexes serve them.
func (s isolator) pushed(q *expr.Select, of expr.Join) expr.Expr {
	tests := known(q, of)
	fixed := tests
	if of.Outer {
		fixed = slices.Concat(tests, expr.Conjuncts(q.Where))
	}
	tests = slices.Concat(tests, implied(tests, fixed))
	// MySQL takes an outer column there too, but is not trusted with the WHERE of such a query.
	ranges, correlates := q.Ranges(), slices.Contains(s.Features, expr.OuterReference) && !s.InDropsWhere
	return expr.All(slices.DeleteFunc(tests, func(test expr.Expr) bool {
		own := false
		foreign := expr.Has(test, false, func(x expr.Expr) bool {
			rows := expr.RangeOf(x)
			own = own || rows == of.Range
			_, isQuery := x.(*expr.Select)
			return isQuery || rows != nil && rows != of.Range && (!correlates || slices.Contains(ranges, rows))
		})
		return foreign || !own || s.canFail(test)
	})...)
}

// implied returns b = 5 for each a = b among some tests, where a = 5 is among the others.
func implied(tests, others []expr.Expr) (more []expr.Expr) {
	for _, test := range tests {
		equal, _ := test.(expr.Comparison)
		left, _ := equal.Left.(*expr.Column)
		right, _ := equal.Right.(*expr.Column)
		if equal.Op != expr.Eq || left == nil || right == nil || left.As.Kind != value.Integer && left.As.Kind != value.UUID {
			continue
		}
		for _, other := range others {
			fixed, _ := other.(expr.Compare)
			column, _ := fixed.X.(*expr.Column)
			switch {
			case fixed.Op != expr.Eq && fixed.Op != expr.In:
			case column == left:
				more = append(more, expr.Compare{X: right, Op: fixed.Op, Values: fixed.Values})
			case column == right:
				more = append(more, expr.Compare{X: left, Op: fixed.Op, Values: fixed.Values})
			}
		}
	}
	return more
}
