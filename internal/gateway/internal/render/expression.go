package render

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// test appends a test. It panics on an unbound node, so that no rule can be left out in silence.
func (r *renderer) test(test expr.Expr) {
	switch test := test.(type) {
	case expr.Bool:
		r.s.Add("1 = ", value.Bool(bool(test)).String())
	case expr.And:
		r.join(len(test), " AND ", func(i int) { r.test(test[i]) })
	case expr.Or:
		r.s.Add("(")
		r.join(len(test), " OR ", func(i int) { r.test(test[i]) })
		r.s.Add(")")
	case expr.Not:
		r.s.Add("NOT (")
		r.test(test.X)
		r.s.Add(")")
	case expr.Compare:
		r.compare(r.operand(test.X), test.Op, test.Values)
	case expr.Likely:
		r.likely(test, r.test)
	case expr.CompareStored:
		r.compareStored(carrier(r.operand(test.X)), test.Op, test.Value)
	case expr.Identical:
		r.s.Add(r.d.Read(r.stored(test.X)), " = ").Bind(test.Value)
	case expr.Among:
		r.among(test)
	case expr.Equal:
		r.s.Add(r.stored(test.Left).Expr, " = ", r.stored(test.Right).Expr)
	case expr.Exists:
		r.s.Add("EXISTS (")
		r.query(test.Query, false)
		r.s.Add(")")
	case expr.Verbatim:
		r.s.Add("(", string(test), ")")
	case expr.Comparison:
		r.comparison(test)
	case expr.IsTrue:
		r.s.Add("((")
		r.test(test.X)
		r.s.Add(") IS TRUE)")
	case expr.InQuery:
		r.inQuery(test)
	case expr.Call:
		r.callTest(test)
	case expr.Const, expr.Case, expr.Coalesce, expr.Subquery, expr.Plain, expr.Output, *expr.Column, expr.Aggregate, expr.Windowed:
		r.s.Add(r.plain(test))
	default:
		panic(fmt.Sprintf("render: %T is no bound test", test))
	}
}

func (r *renderer) likely(test expr.Likely, add func(expr.Expr)) {
	if hint := r.d.Traits().Likely; hint != "" {
		r.s.Add(hint, "(")
		defer r.s.Add(")")
	}
	add(test.X)
}

func (r *renderer) join(n int, separator string, item func(int)) {
	for i := range n {
		r.s.Join(i, separator)
		item(i)
	}
}

func (r *renderer) compareStored(x db.Operand, op expr.Op, stored value.Value) {
	if stored.IsNull() {
		r.s.Add(x.Expr, " IS NULL")
		return
	}
	if x.Column.Enum != nil && op.IsOrder() {
		r.compare(x, op, []value.Value{stored})
		return
	}
	r.d.Param(r.s.Add(r.d.Sortable(x), " ", string(op), " "), x, stored)
}

func (r *renderer) among(test expr.Among) {
	operands := make([]db.Operand, len(test.Xs))
	for i, x := range test.Xs {
		operands[i] = r.stored(x)
		if operands[i].Type.Kind == value.Instant && r.d.Traits().LooseTypes { // of two spellings of a time, just this one
			operands[i].Type = value.Type{Kind: value.DateTime}
		}
	}
	oneRow := func(i int) {
		r.join(len(operands), " AND ", func(j int) { r.compareStored(operands[j], expr.Eq, test.Rows[i][j]) })
	}
	switch {
	case len(test.Rows) == 1:
		oneRow(0)
	case len(operands) == 1 && !slices.ContainsFunc(test.Rows, value.AnyNull):
		r.s.Add(r.d.Sortable(operands[0]), " IN (")
		r.join(len(test.Rows), ", ", func(i int) { r.d.Param(r.s, operands[0], test.Rows[i][0]) })
		r.s.Add(")")
	default:
		r.s.Add("(")
		r.join(len(test.Rows), " OR ", oneRow)
		r.s.Add(")")
	}
}

// operand returns a value's SQL, with what the engine needs to know of its type.
func (r *renderer) operand(x expr.Expr) db.Operand {
	if r.layers != nil {
		if input, ok := r.input(x); ok {
			return input
		}
	}
	switch x := x.(type) {
	case *expr.Column:
		return r.present(db.Operand{Expr: r.column(x), Column: x.Column, Type: x.As})
	case expr.Output:
		name := r.alias(x.Range) + "." + outputName(x.Index)
		selected := x.Selected()
		if key, ok := selected.(expr.SortKey); ok && key.Type().Form == nil {
			selected = key.X
		}
		if _, isPlain := selected.(expr.Plain); isPlain || selected == nil {
			return db.Computed(name, x.Type().Kind)
		}
		defer func(before *layers) { r.layers = before }(r.layers)
		r.layers = nil // only its type is wanted
		return r.operand(selected).Over(name)
	case expr.SortKey:
		return r.picked(r.operand(x.X), r.d.Sortable)
	case expr.Bucket:
		return db.Computed(r.d.Bucket(r.meant(r.operand(x.X)), x.Length), value.Text)
	case expr.Piece:
		return db.Computed(r.d.Piece(r.meant(r.operand(x.X)), x.Skip, x.Length), value.Text)
	case expr.Clip:
		return r.d.Clip(r.operand(x.X), x.Bytes)
	case expr.Aggregate:
		return r.aggregate(x)
	case expr.Windowed:
		return r.windowed(x)
	case expr.Collect:
		return r.collect(x)
	}
	return db.Computed(r.s.Capture(func() { r.computed(x) }), x.Type().Kind)
}

func (r *renderer) column(x *expr.Column) string {
	if x.Range == r.target {
		return x.Column.SQL
	}
	name := x.Column.SQL
	if x.New {
		name = newName(x.Column)
	}
	name = r.alias(x.Range) + "." + name
	if x.ShownIf == nil {
		return name
	}
	return r.onlyIf(r.s.Capture(func() { r.test(x.ShownIf) }), name)
}
