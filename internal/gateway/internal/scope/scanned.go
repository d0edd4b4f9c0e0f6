package scope

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
)

// maxScanned bounds the tables of one query for which another way in is sought, since each costs a count.
const maxScanned = 4

// Scanned returns views under via of which a database with a FixedJoin would test every row for an Isolated query. They are only those that
// can be read first, and once: for a table in an inner loop, the way through its parents may be the longer.
func Scanned(root *expr.Select, views map[*expr.Range]*View, traits *db.Traits) (found []*View) {
	if traits.FixedJoin == "" || !slices.ContainsFunc(slices.Collect(maps.Values(views)), (*View).ParentFiltered) {
		return nil
	}
	s, met := isolator{Traits: traits, views: views}, map[*expr.Select]bool{}
	expr.Walk(root, func(x expr.Expr) bool {
		q, isQuery := x.(*expr.Select)
		if !isQuery || met[q] {
			return !isQuery
		}
		met[q] = true
		for _, join := range q.AllJoins() {
			if derived, ok := join.Range.Source.(*expr.Select); ok && (join.Outer || !q.IsLeftDeep()) {
				met[derived] = true
			}
		}
		if v := s.scanned(q); v != nil && len(found) < maxScanned && !slices.Contains(found, v) && !isCorrelated(q) {
			found = append(found, v)
		}
		return true
	})
	return found
}

// scanned returns the first of a query's tables whose rule must look for each row's parent, unless an index leads into the query.
func (s isolator) scanned(q *expr.Select) *View {
	if !q.IsLeftDeep() {
		return nil
	}
	for _, join := range q.AllJoins() {
		if v := s.views[join.Range]; v != nil && !join.Outer && v.ParentFiltered() && !s.joinsParent(v, v.Known) {
			if slices.ContainsFunc(v.Known, Seeks) {
				return nil
			}
			return v
		}
	}
	return nil
}

// Seeks reports whether an index leads to the few rows that pass a test.
func Seeks(test expr.Expr) bool {
	compare, _ := test.(expr.Compare)
	x, _ := compare.X.(*expr.Column)
	return x != nil && x.Column.Indexed && (compare.Op == expr.Eq || compare.Op == expr.In)
}

// SeeksOn returns those of the Known tests that lead into a range, the view's own or one that is joined to it, by an index.
func (v *View) SeeksOn(rows *expr.Range) (tests []expr.Compare) {
	for _, test := range v.Known {
		if Seeks(test) && expr.RangeOf(test.(expr.Compare).X) == rows {
			tests = append(tests, test.(expr.Compare))
		}
	}
	return tests
}

// isCorrelated reports whether a query reads a column of one around it.
func isCorrelated(q *expr.Select) bool {
	own := map[*expr.Range]bool{nil: true}
	return expr.Has(q, true, func(x expr.Expr) bool {
		if inner, ok := x.(*expr.Select); ok {
			for _, rows := range inner.Ranges() {
				own[rows] = true
			}
		}
		return !own[expr.RangeOf(x)]
	})
}
