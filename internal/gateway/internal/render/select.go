package render

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
)

// query appends a Select. A derived one names its columns, and leaves them of their own types.
func (r *renderer) query(q *expr.Select, derived bool) {
	if q.From != nil {
		r.alias(q.From)
	}
	r.s.Add("SELECT ")
	if hint := r.d.Traits().FirstTableHint; q.FromFirst && hint != "" {
		r.s.Add("/*+ ", hint, "(", r.alias(q.From), ") */ ")
	}
	if q.Distinct {
		r.s.Add("DISTINCT ")
	}
	defer func(before *expr.Select) { r.current = before }(r.current)
	r.current = q
	if r.d.Traits().OneWindow && hasSeveralWindows(q) {
		r.layered(q, func() { r.columns(q.Columns, derived) })
	} else {
		r.columns(q.Columns, derived)
		r.rows(q)
		r.s.Add(r.orderBy(q.OrderBy))
	}
	if q.Limit != 0 || q.Offset > 0 {
		r.s.Limit(max(cmp.Or(q.Limit, math.MaxInt/2), 0), q.Offset)
	}
	switch q.Lock {
	case expr.ForUpdate:
		r.s.Add(r.d.Traits().LockRows)
	case expr.ForShare:
		r.s.Add(tableOf(q.From).ShareLock)
	case expr.NoLock:
	}
	for _, next := range q.Arms {
		r.s.Add(" ", string(q.SetOp), " ")
		r.query(next, derived)
	}
}

func (r *renderer) columns(columns []expr.Expr, derived bool) {
	if len(columns) == 0 {
		r.s.Add("1")
	}
	for i, x := range columns {
		r.s.Join(i, ", ")
		if derived {
			r.s.Add(r.operand(x).Expr, " AS ", outputName(i))
		} else {
			r.s.Add(r.d.Read(r.stored(x)))
		}
	}
}

// rows appends a Select's clauses from FROM to HAVING.
func (r *renderer) rows(q *expr.Select) {
	where := q.Where
	if q.From != nil {
		r.s.Add(" FROM ")
		where = expr.Both(r.joins(q.From, q.Joins, q.IsLeftDeep()), where)
	} else if where != nil && !expr.Is(where, true) {
		r.s.Add(" FROM (SELECT 1) postern_row")
	}
	r.where(where)
	r.s.Add(r.list(" GROUP BY ", q.GroupBy))
	if q.Having != nil {
		r.s.Add(" HAVING ")
		r.test(q.Having)
	}
}

// joins appends a FROM, and returns the test that its first range leaves to the WHERE, or nil.
func (r *renderer) joins(first *expr.Range, joins []expr.Join, leftDeep bool) expr.Expr {
	left := r.from(first, leftDeep)
	for _, join := range joins {
		switch {
		case join.Outer && join.Right:
			r.s.Add(" FULL")
		case join.Outer:
			r.s.Add(" LEFT")
		case join.Right:
			r.s.Add(" RIGHT")
		case join.Fixed:
			r.s.Add(r.d.Traits().FixedJoin)
		}
		r.s.Add(" JOIN ")
		only := r.from(join.Range, leftDeep)
		r.s.Add(" ON ")
		r.filter(expr.Both(only, join.On))
	}
	return left
}

// recursion names the nearest recursive query. No table of an application can have the name.
const recursion = "postern_recursion"

// from appends a range. If it may, it returns the range's Only for the join to test, rather than select by it.
func (r *renderer) from(rows *expr.Range, mayLeave bool) (only expr.Expr) {
	barrier := ""
	if rows.Barrier {
		barrier = r.d.Traits().Barrier
	}
	if rows.Lateral {
		r.s.Add("LATERAL ")
	}
	switch source := rows.Source.(type) {
	case expr.Table:
		if !rows.Barrier && (rows.Only == nil || mayLeave) {
			r.s.Add(source.SQL, " ", r.alias(rows))
			return rows.Only
		}
		r.s.Add("(SELECT 1 AS ", outputName(0))
		for _, column := range r.columnsOf(rows) {
			r.s.Add(", ", r.alias(rows), ".", column.SQL)
		}
		r.s.Add(" FROM ", source.SQL, " ", r.alias(rows))
		r.where(rows.Only)
		if rows.Barrier {
			r.s.Add(r.orderBy(rows.Order))
		}
		r.s.Add(barrier, ")")
	case *expr.Select:
		before, after := "(", ""
		if source.Recursive {
			before, after = "(WITH RECURSIVE "+recursion+" AS (", ") SELECT * FROM "+recursion
		}
		if source.Limit != 0 || source.Offset > 0 { // which is one too
			barrier = ""
		}
		r.s.Add(before)
		r.query(source, true)
		r.s.Add(after, barrier, ")")
	case expr.Joined:
		r.s.Add("(")
		r.joins(source.From, source.Joins, false)
		r.s.Add(")")
		return nil
	case expr.Recursion:
		r.s.Add(recursion)
	case expr.Values:
		r.values(source)
	}
	r.s.Add(" ", r.alias(rows))
	return nil
}

// columnsOf returns the columns that the statement reads of a range.
func (r *renderer) columnsOf(rows *expr.Range) []*catalog.Column {
	if r.used == nil {
		r.used = map[*expr.Range][]*catalog.Column{}
		expr.Walk(r.root, func(x expr.Expr) bool {
			if c, ok := x.(*expr.Column); ok && !slices.Contains(r.used[c.Range], c.Column) {
				r.used[c.Range] = append(r.used[c.Range], c.Column)
			}
			return true
		})
	}
	return r.used[rows]
}

// list returns a clause of some values, each once, or "" if there are none.
func (r *renderer) list(clause string, xs []expr.Expr) string {
	var texts []string
	for _, x := range xs {
		placeIn(&texts, r.operand(x).Expr)
	}
	if texts == nil {
		return ""
	}
	return clause + strings.Join(texts, ", ")
}

func (r *renderer) orderBy(terms []expr.Term) string {
	text, separator := "", " ORDER BY "
	for _, t := range terms {
		text, separator = text+separator+r.term(r.operand(t.X), t), ", "
	}
	return text
}

// term returns x in the direction of t.
func (r *renderer) term(x db.Operand, t expr.Term) string {
	traits, direction := r.d.Traits(), ""
	if t.Desc {
		direction = " DESC"
	}
	x = r.keyed(x)
	switch key := r.d.Rank(x) + direction; {
	case !t.Nullable || t.NullsHigh == traits.NullsLast:
		return key
	case traits.NoNullsOrder:
		return "(" + x.Expr + " IS NULL)" + direction + ", " + key
	case t.Desc == t.NullsHigh:
		return key + " NULLS FIRST"
	default:
		return key + " NULLS LAST"
	}
}
