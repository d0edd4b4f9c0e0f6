package render

import (
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

func (r *renderer) aggregate(a expr.Aggregate) db.Operand {
	if a.X == nil {
		return db.Computed("count(*)", value.Integer)
	}
	x := r.operand(a.X)
	switch a.Fn {
	case expr.Count:
		return db.Computed("count("+x.Expr+")", value.Integer)
	case expr.CountDistinct:
		return db.Computed("count(DISTINCT "+r.d.Sortable(r.keyed(x))+")", value.Integer)
	case expr.Sum:
		return r.d.Sum(x)
	case expr.SumDistinct:
		return r.d.Sum(x.Over("DISTINCT " + r.d.Sortable(x)))
	case expr.Avg: // the factor keeps MySQL, which divides to four more places, from tying means that differ
		return db.Computed(r.d.Sum(x).Expr+" * 1.00000000000000 / NULLIF(count("+x.Expr+"), 0)", value.Float)
	case expr.Shared:
		if r.d.Traits().BareColumns {
			return x
		}
		a.Fn = expr.Min
	default:
	}
	return r.picked(x, func(key db.Operand) string { return r.d.Extreme(key, a.Fn) })
}

// windowed takes an X that is Plain.
func (r *renderer) windowed(w expr.Windowed) db.Operand {
	var args []string
	call := db.Computed("", w.Type().Kind)
	switch w.Fn {
	case expr.Count, expr.Sum, expr.Min, expr.Max:
		call = r.aggregate(w.Aggregate)
	default:
		if w.X != nil {
			args = append(args, r.plain(w.X))
		}
		if w.N > 0 {
			args = append(args, strconv.Itoa(w.N))
		}
		call.Expr = string(w.Fn) + "(" + strings.Join(args, ", ") + ")"
	}
	over := " OVER (" + r.list("PARTITION BY ", w.Over.PartitionBy) + r.orderBy(w.Over.OrderBy) + frame(w.Over.Frame) + ")"
	if r.layers != nil && r.layers.query == r.current {
		return call.Over(r.layers.window(call.Expr, over))
	}
	return call.Over(call.Expr + over)
}

func frame(f *expr.Frame) string {
	bound := func(distance int) string {
		side := " FOLLOWING"
		if distance < 0 {
			distance, side = -distance, " PRECEDING"
		}
		switch distance {
		case 0:
			return "CURRENT ROW"
		case expr.Unbounded:
			return "UNBOUNDED" + side
		}
		return strconv.Itoa(distance) + side
	}
	switch {
	case f == nil:
		return ""
	case f.Peers:
		return " RANGE BETWEEN " + bound(f.Start) + " AND " + bound(f.End)
	}
	return " ROWS BETWEEN " + bound(f.Start) + " AND " + bound(f.End)
}

func (r *renderer) collect(c expr.Collect) db.Operand {
	parts := db.Collection{X: r.operand(c.X), Array: c.Array, Where: r.s.Capture(func() { r.test(c.Where) })}
	if c.Distinct { // PostgreSQL wants the very same parameters in both places
		parts.Distinct, parts.OrderBy = "DISTINCT ", " ORDER BY "+r.term(parts.X, c.OrderBy[0])
	} else {
		parts.OrderBy = r.orderBy(c.OrderBy)
	}
	return db.Computed(r.d.Collect(parts), c.Type().Kind)
}
