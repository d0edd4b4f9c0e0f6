package render

import (
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

func (r *renderer) plain(x expr.Expr) string { return r.d.Plain(r.operand(x)) }

// computed appends a value that is no column's, in the engine's plain form, as one term.
func (r *renderer) computed(x expr.Expr) {
	switch x := x.(type) {
	case expr.Plain:
		r.s.Add(r.plain(x.X))
	case expr.Const:
		r.d.Literal(r.s, x.As.Kind, x.Value)
	case expr.Bool:
		r.d.Literal(r.s, value.Boolean, value.Bool(bool(x)))
	case expr.Flag:
		r.s.Add("CASE WHEN ")
		r.test(x.Test)
		r.s.Add(" THEN 1 ELSE 0 END")
	case expr.Case:
		r.s.Add("CASE")
		for _, when := range x.Whens {
			r.s.Add(" WHEN ")
			r.test(when.Test)
			r.s.Add(" THEN ", r.plain(when.Then))
		}
		r.s.Add(" ELSE ", r.plain(x.Else), " END")
	case expr.Coalesce:
		r.s.Add("COALESCE(")
		r.join(len(x), ", ", func(i int) { r.s.Add(r.plain(x[i])) })
		r.s.Add(")")
	case expr.Call:
		args := make([]string, 0, 2*len(x.Args))
		for i, arg := range x.Args {
			args = append(args, "$"+value.Int(int64(i+1)).String(), r.plain(arg))
		}
		r.s.Add(strings.NewReplacer(args...).Replace(r.d.Function(x.Fn)))
	case expr.Subquery:
		r.subquery(x.Query)
	default:
		r.s.Add("(")
		r.test(x)
		r.s.Add(")")
	}
}

func (r *renderer) subquery(q *expr.Select) {
	before, after := "(", ")"
	if one := r.d.Traits().OneRow; one != "" && q.Limit != 1 && !q.Aggregated {
		before, after = "(SELECT "+one+"("+outputName(0)+") FROM (", "))"
	}
	r.s.Add(before)
	r.query(q, true)
	r.s.Add(after)
}

func (r *renderer) comparison(test expr.Comparison) {
	op := test.Op
	if op == expr.Ne {
		r.s.Add("NOT ")
		op = expr.Eq
	}
	lefts, rights := r.d.Comparable(r.operand(test.Left), r.operand(test.Right), op == expr.Eq)
	r.s.Add("(")
	r.join(len(lefts), " AND ", func(i int) { r.s.Add(lefts[i], " ", string(op), " ", rights[i]) })
	r.s.Add(")")
}

func (r *renderer) inQuery(test expr.InQuery) {
	var lefts, rights []string
	for i, x := range test.Xs {
		left, right := r.d.Comparable(r.operand(x), r.operand(test.Query.Columns[i]), true)
		lefts, rights = append(lefts, left...), append(rights, right...)
	}
	r.s.Add("(", strings.Join(lefts, ", "), ") IN (SELECT ", strings.Join(rights, ", "))
	r.clauses(test.Query)
	r.s.Add(")")
}
