package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
)

// layers is a query that is written as several, for a database that gets only one window right in each. The innermost
// selects its columns and aggregates, each around that adds one window's values, and the outermost does the rest.
type layers struct {
	query  *expr.Select
	alias  string
	inputs []string
	// overs holds the windows, and calls what is selected over each.
	overs []string
	calls [][]string
	outer *layers
}

func hasSeveralWindows(q *expr.Select) bool {
	count := 0
	return expr.Has(expr.Coalesce(slices.Concat(q.Columns, expr.Keys(q.OrderBy))), false, func(x expr.Expr) bool {
		if _, ok := x.(expr.Windowed); ok {
			count++
		}
		return count > 1
	})
}

// layered appends a query up to its LIMIT.
func (r *renderer) layered(q *expr.Select, columns func()) {
	l := &layers{query: q, alias: r.alias(&expr.Range{}), outer: r.layers}
	r.layers = l
	columns()
	order := r.orderBy(q.OrderBy)
	r.layers = l.outer
	r.s.Add(" FROM ")
	for i, calls := range slices.Backward(l.calls) {
		r.s.Add("(SELECT ", l.alias, ".*")
		for j, call := range calls {
			r.s.Add(", ", call, l.overs[i], " AS ", windowName(i, j))
		}
		r.s.Add(" FROM ")
	}
	r.s.Add("(SELECT 1 AS postern_row")
	for i, input := range l.inputs {
		r.s.Add(", ", input, " AS ", outputName(i))
	}
	r.rows(q)
	r.s.Add(strings.Repeat(") "+l.alias, 1+len(l.calls)), order)
}

func windowName(over, call int) string { return outputName(over) + "_" + strconv.Itoa(call) }

func placeIn(list *[]string, text string) int {
	if !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
	return slices.Index(*list, text)
}

// window returns the name of a window's value.
func (l *layers) window(call, over string) string {
	at := placeIn(&l.overs, over)
	if at == len(l.calls) {
		l.calls = append(l.calls, nil)
	}
	return l.alias + "." + windowName(at, placeIn(&l.calls[at], call))
}

// input returns the name of a value that the innermost of some layers selects, or false if x is none.
func (r *renderer) input(x expr.Expr) (db.Operand, bool) {
	rows := expr.RangeOf(x)
	switch x.(type) {
	case *expr.Column, expr.Output, expr.Aggregate, expr.Collect:
	default:
		return db.Operand{}, false
	}
	for l := r.layers; l != nil; l = l.outer {
		if rows == nil && l.query == r.current || rows != nil && slices.Contains(l.query.Ranges(), rows) {
			defer func(before *layers) { r.layers = before }(r.layers)
			r.layers = l.outer
			selected := r.operand(x)
			return selected.Over(l.alias + "." + outputName(placeIn(&l.inputs, selected.Expr))), true
		}
	}
	return db.Operand{}, false
}
