package scope

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// A database may test a query's conditions in any order, and before the caller's rule. Were one of them to fail on a
// row out of scope, or only be reached through such a row, the error would tell of it. So wherever anything can fail
// before a query's rows are settled, its tables are read behind barriers, with only tests that cannot fail inside.
// A query may also stop before it meets a row that would fail it, so rows leave a barrier in an order that is visible.
// What is worked out of settled rows, as in SELECT and in an aggregate, needs none.

// Isolate sets the barriers of an agent's query, whose tables are the ranges of some views.
func Isolate(q *expr.Select, views map[*expr.Range]*View, traits *db.Traits) {
	calls := 0
	expr.Walk(q, func(x expr.Expr) bool {
		if call, ok := x.(expr.Call); ok && isOnText(call) {
			calls++
		}
		return true
	})
	isolator{traits, views, map[*expr.Select]bool{}, traits.FreeCalls > 0 && calls > traits.FreeCalls}.query(q, false)
}

type isolator struct {
	*db.Traits
	views     map[*expr.Range]*View
	met       map[*expr.Select]bool // and whether it was exposed
	textFails bool                  // any call on text can, for want of memory
}

func isOnText(call expr.Call) bool {
	kind := call.Fn.Params[0]
	return kind == value.Text || !kind.IsOrdered()
}

// query isolates a Select. It is exposed if the database may merge it with one in which something can fail.
func (s isolator) query(q *expr.Select, exposed bool) {
	if wasExposed, met := s.met[q]; met && (wasExposed || !exposed) { // a tree may have one subquery in several places
		return
	}
	exposed = exposed || slices.ContainsFunc(early(q), s.canFail)
	s.met[q] = exposed
	for _, join := range q.AllJoins() {
		switch source := join.Range.Source.(type) {
		case expr.Table:
			v := s.views[join.Range]
			if v == nil || join.Range.Barrier { // a rule's own table, or one that has been met before
				continue
			}
			v.Known = known(q, join)
			switch {
			case exposed && v.hidesAnything():
				join.Range.Barrier, join.Range.Only = true, expr.All(v.Visible(), s.pushed(q, join))
			case s.joinsParent(v, v.Known):
				join.Range.Only = v.visibleIf(expr.Bool(true))
			}
		case *expr.Select:
			join.Range.Barrier = join.Range.Barrier || exposed
			for _, arm := range append([]*expr.Select{source}, source.Arms...) {
				s.query(arm, exposed && !arm.Aggregated && arm.GroupBy == nil && arm.OrderBy == nil) // or it has an order of its own
			}
		}
	}
	s.subqueries(append(q.Tests(), q.Having), exposed)
	s.subqueries(slices.Concat(q.Columns, q.GroupBy, expr.Keys(q.OrderBy)), false)
	// With a LIMIT, it would work out the outputs of only those rows that are among the first so far. A key, it does for all.
	if s.SkipsOutputs && q.OrderBy != nil && q.GroupBy == nil {
		for _, x := range q.Columns {
			if s.canFail(x) {
				q.OrderBy = append(slices.Clip(q.OrderBy), expr.Term{X: x})
			}
		}
	}
}

// hidesAnything reports whether the table has a row or a cell that the caller cannot see in the clear.
func (v *View) hidesAnything() bool {
	return v.Range.Only != nil || len(v.Fields) < len(v.Columns) || slices.ContainsFunc(v.Fields, func(f Field) bool { return !f.IsPlain() })
}

// subqueries isolates those in some values. EXISTS and IN may become joins, and a subquery's value never does.
func (s isolator) subqueries(xs []expr.Expr, exposed bool) {
	expr.Walk(expr.Coalesce(xs), func(x expr.Expr) bool {
		switch x := x.(type) {
		case expr.Subquery:
			s.query(x.Query, false)
		case expr.Exists:
			s.query(x.Query, exposed)
		case expr.InQuery:
			s.query(x.Query, exposed || slices.ContainsFunc(slices.Concat(x.Xs, x.Query.Columns), s.canFail))
		case *expr.Select, *expr.Column:
			return false
		}
		return true
	})
}

// early returns the parts of a query that the database may work out before it has settled the query's rows.
func early(q *expr.Select) []expr.Expr {
	parts := slices.Concat(q.Tests(), q.GroupBy)
	for _, rows := range q.Ranges() {
		if derived, ok := rows.Source.(*expr.Select); ok {
			parts = append(parts, derived)
		}
	}
	// It may sort one table before it joins the next, and move a test from HAVING to WHERE.
	keys := expr.Keys(q.OrderBy)
	if q.Having != nil {
		keys = append(keys, expr.Conjuncts(q.Having)...)
	}
	if q.Distinct || q.Arms != nil {
		keys = append(keys, q.Columns...)
	}
	expr.Walk(expr.Coalesce(slices.Concat(q.Columns, keys)), func(x expr.Expr) bool {
		switch x := x.(type) {
		case expr.Windowed:
			keys = slices.Concat(keys, x.Over.PartitionBy, expr.Keys(x.Over.OrderBy))
		case expr.Collect:
			keys = append(keys, expr.Keys(x.OrderBy)...)
			if x.Distinct {
				keys = append(keys, x.X)
			}
		case expr.Aggregate:
			if x.Fn == expr.CountDistinct || x.Fn == expr.SumDistinct {
				keys = append(keys, x.X)
			}
		case *expr.Select, *expr.Column:
			return false
		}
		return true
	})
	return append(parts, slices.DeleteFunc(keys, func(x expr.Expr) bool { return expr.Has(x, false, expr.IsAggregate) })...)
}

// canFail reports whether some rows could make a value or a query fail, or run out of time.
func (s isolator) canFail(root expr.Expr) (fails bool) {
	expr.Walk(root, func(x expr.Expr) bool {
		switch x := x.(type) {
		case expr.Call:
			_, literal := x.Args[len(x.Args)-1].(expr.Const)
			checked := x.Fn.ID == "like" && literal // by the binder
			fails = fails || x.Fn.CanFail() && !checked || s.textFails && isOnText(x)
		case expr.Aggregate:
			fails = fails || x.Fn == expr.Sum || x.Fn == expr.SumDistinct
		case expr.Windowed:
			fails = fails || x.Fn == expr.Sum
		case expr.Collect:
			fails = true
		case expr.Subquery:
			fails = fails || x.Query.Limit != 1 && !x.Query.Aggregated || isCostly(x.Query)
		case expr.Exists:
			fails = fails || isCostly(x.Query)
		case expr.InQuery:
			fails = fails || isCostly(x.Query)
		case *expr.Select:
			fails = fails || x.Recursive
		case expr.Compare: // which an engine spells so that no stored value makes it fail
			_, ofColumn := x.X.(*expr.Column)
			return !ofColumn
		case *expr.Column:
			fails = fails || !s.LooseTypes && (x.As.Kind != value.Text || x.As.Form != nil) && (x.As.Kind != x.Column.Type.Kind || x.As.Form != nil || x.As.Kind == value.JSON) // it is cast
			return false
		}
		return !fails
	})
	return fails
}

// isCostly reports whether a subquery reads more than one table, and so can take any time.
func isCostly(q *expr.Select) bool {
	return q.Joins != nil || expr.Has(q, true, func(x expr.Expr) bool {
		inner, ok := x.(*expr.Select)
		return ok && inner != q
	})
}
