package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

func (r *renderer) plain(x expr.Expr) string { return r.d.Plain(r.meant(r.operand(x))) }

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
	case expr.Random:
		r.s.Add(cmp.Or(r.d.Traits().Random, "random()"))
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
	lefts, rights := r.comparable(r.operand(test.Left), r.operand(test.Right), op == expr.Eq)
	r.s.Add("(")
	r.join(len(lefts), " AND ", func(i int) { r.s.Add(lefts[i], " ", string(op), " ", rights[i]) })
	r.s.Add(")")
}

// anyRow returns a test with no IN: TRUE if one row passes, and else NULL if one gives NULL.
func anyRow(test expr.InQuery) expr.Expr {
	q, pairs := test.Query, make([]expr.Expr, len(test.Xs))
	for i, x := range test.Xs {
		pairs[i] = expr.Comparison{Left: x, Op: expr.Eq, Right: q.Columns[i]}
	}
	where := func(test expr.Expr) expr.Expr {
		return expr.Exists{Query: &expr.Select{From: q.From, Joins: q.Joins, Where: expr.Both(q.Where, test)}}
	}
	return expr.Any(where(expr.All(pairs...)), expr.All(where(expr.Compare{X: expr.All(pairs...), Op: expr.IsNull}), expr.Null))
}

// joinable returns a test, for a place where NULL counts as FALSE, with IN for an EXISTS that follows a foreign key, if the engine needs that.
// In a query that is to start FromFirst, it keeps any subquery from being joined instead.
func (r *renderer) joinable(test expr.Expr) expr.Expr {
	exists, isExists := test.(expr.Exists)
	_, isIn := test.(expr.InQuery)
	switch {
	case !r.d.Traits().JoinsOnlyIn:
		return test
	case (isExists || isIn) && r.current != nil && r.current.FromFirst:
		return expr.IsTrue{X: test}
	case !isExists:
		return test
	}
	q := *exists.Query
	in := expr.InQuery{Query: &q, Stored: true}
	q.Columns = nil
	var others []expr.Expr
	for _, part := range expr.Conjuncts(q.Where) {
		switch equal, _ := part.(expr.Equal); q.From {
		case nil:
			return test
		case expr.RangeOf(equal.Left):
			in.Xs, q.Columns = append(in.Xs, equal.Right), append(q.Columns, equal.Left)
		case expr.RangeOf(equal.Right):
			in.Xs, q.Columns = append(in.Xs, equal.Left), append(q.Columns, equal.Right)
		default:
			others = append(others, part)
		}
	}
	if in.Xs == nil || q.Joins != nil {
		return test
	}
	q.Where = expr.All(others...)
	return in
}

// testsQuery reports whether a query with no groups has a test on rows that are not a table's own.
func testsQuery(q *expr.Select) bool {
	hasTest := q.Joins != nil || !expr.Is(q.Where, true) || q.From != nil && q.From.Only != nil && !q.From.Barrier
	return hasTest && !q.Aggregated && q.GroupBy == nil && slices.ContainsFunc(q.AllJoins(), func(join expr.Join) bool {
		table, ok := join.Range.Source.(expr.Table)
		return !ok || table.View || join.Range.Barrier || join.Right
	})
}

func (r *renderer) inQuery(test expr.InQuery) {
	if r.d.Traits().InDropsWhere && testsQuery(test.Query) {
		r.test(anyRow(test))
		return
	}
	operand, operands := r.operand, make([]db.Operand, len(test.Xs))
	if test.Stored {
		operand = r.stored
	}
	for i, x := range test.Xs {
		operands[i] = operand(x)
	}
	defer func(before *expr.Select) { r.current = before }(r.current)
	r.current = test.Query
	var lefts, rights []string
	for i, x := range operands {
		y := operand(test.Query.Columns[i])
		left, right := []string{x.Expr}, []string{y.Expr}
		if !test.Stored {
			left, right = r.comparable(x, y, true)
		}
		lefts, rights = append(lefts, left...), append(rights, right...)
	}
	r.s.Add("(", strings.Join(lefts, ", "), ") IN (SELECT ", strings.Join(rights, ", "))
	r.rows(test.Query)
	r.s.Add(")")
}

// callTest appends a call that is a test. A match of a column, or of its lower case, with a constant pattern comes after one that an index serves.
func (r *renderer) callTest(call expr.Call) {
	looseLike := r.d.Traits().LooseLike
	if looseLike == nil || call.Fn.ID != "like" {
		r.s.Add(r.plain(call))
		return
	}
	text := call.Args[0]
	lower, isCall := text.(expr.Call)
	if isCall && lower.Fn.ID == "lower" {
		text = lower.Args[0]
	}
	column, _ := text.(*expr.Column)
	pattern, isConst := call.Args[1].(expr.Const)
	r.s.Add("(")
	// A backslash escapes more here than in a list's like.
	if column != nil && column.As.Form == nil && isConst && !pattern.Value.IsNull() && !strings.Contains(pattern.Value.String(), `\`) {
		looseLike(r.s, r.operand(column), expr.Like.Pattern(pattern.Value.String()), !isCall && db.IsASCII(pattern.Value))
	}
	r.s.Add(r.plain(call), ")")
}
