package binder

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// traps gathers what binds and runs, but is seldom what its author meant.
type traps struct {
	notIn       []use             // the columns on either side of a NOT IN
	nullTested  []*catalog.Column // whose NULLs the author has thought of
	outerJoined []*expr.Column    // outputs that a LEFT JOIN may leave NULL
}

func (b *binder) trap(at int32, format string, args ...any) {
	if b.statement == nil && b.macro == nil {
		b.Traps = append(b.Traps, b.sql.Errorf(at, format, args...))
	}
}

func (b *binder) trapOuter(name, whose string, at int32) {
	b.trap(at, "The subquery's tables have no column %s, so this is that of %s. If that is meant, put its table's name before it.", names.Quote(name), whose)
}

// isSameColumn reports whether two values are one column.
func isSameColumn(a, b expr.Expr) bool {
	if x, ok := a.(*expr.Column); ok {
		y, _ := b.(*expr.Column)
		return y != nil && x.Range == y.Range && x.Column == y.Column && x.New == y.New
	}
	x, isOutput := a.(expr.Output)
	y, _ := b.(expr.Output)
	return isOutput && x == y
}

func (b *binder) noteComparison(left expr.Expr, op expr.Op, right expr.Expr, at int32) {
	if b.statement != nil {
		return
	}
	x, _ := left.(*expr.Column)
	if literal, ok := right.(untyped); ok && x != nil && literal.literal > 0 && (op == expr.Eq || op == expr.Ne) {
		b.trapChoice(x, literal)
	}
	if x != nil && isSameColumn(x, right) {
		b.trap(at, "%s is compared with itself. In a subquery, the row's own column is %s.%s.", names.Quote(x.Column.Name), lastPart(b.Table.Name), x.Column.Name)
	}
	// A test against a literal, such as a status, is no membership. For lint, the caller's values are not constants.
	_, isLiteral := constantOf(right)
	for _, side := range []expr.Expr{left, right} {
		if literal, ok := side.(untyped); ok && literal == (untyped{}) && b.Caller == nil {
			b.trap(at, "A comparison with NULL is never true. Use IS NULL.")
		}
		if column, ok := side.(*expr.Column); ok && op == expr.Eq && b.relationOf(column) != nil && (!isLiteral || column.Column.Indexed) {
			r := b.relationOf(column)
			r.sought = append(r.sought, column.Column)
		}
	}
}

// trapChoice finds a literal that is none of a column's choices.
func (b *binder) trapChoice(x *expr.Column, literal untyped) {
	t, choices := b.Table, slices.Clone(x.Column.Enum)
	if r := b.relationOf(x); r != nil {
		t = r.table
	}
	if f := t.Entity.Column(x.Column.Name); f != nil && len(choices) == 0 && x.As.Kind == value.Text && slices.Contains(t.Columns, x.Column) {
		choices = f.Enum.Texts()
	}
	if text := literal.text.String(); len(choices) > 0 && !slices.Contains(choices, text) {
		b.trap(literal.literal, "%s is not one of the choices of %s.%s", names.Quote(text), names.Quote(x.Column.Name), names.Hint(text, choices))
	}
}

func (b *binder) trapUnindexed(f *frame) {
	for _, r := range f.relations {
		if len(r.sought) > 0 && !r.table.View && !slices.ContainsFunc(r.sought, func(column *catalog.Column) bool { return column.Indexed }) {
			b.trap(r.location, "No index of %s starts with %s, so each call reads that whole table. Add one.", names.Quote(r.table.Name), names.Quote(r.sought[0].Name))
		}
	}
}

// negate is NOT, which the grammar also makes of NOT IN before a subquery.
func (b *binder) negate(test expr.Expr, at int32) expr.Expr {
	expr.Rewrite(test, func(part expr.Expr) expr.Expr {
		var xs []expr.Expr
		switch part := part.(type) {
		case expr.InQuery:
			xs = slices.Concat(part.Query.Columns, part.Xs)
		case expr.Compare:
			if part.Op == expr.In {
				xs = []expr.Expr{part.X}
			}
		}
		for _, x := range xs {
			if column, ok := x.(*expr.Column); ok {
				b.notIn = append(b.notIn, use{x: column, at: at})
			}
		}
		return part
	})
	return expr.Negate(test)
}

func (b *binder) negateIn(negated bool, test expr.Expr, at int32) expr.Expr {
	if negated {
		return b.negate(test, at)
	}
	return test
}

func (b *binder) reportTraps() {
	for _, u := range b.notIn {
		column := u.x.(*expr.Column).Column
		if (!column.NotNull || u.x.Type().NullAs != nil || slices.Contains(b.outerJoined, u.x.(*expr.Column))) && !slices.Contains(b.nullTested, column) {
			b.trap(u.at, "%s can be NULL, and then NOT IN is not true. Use NOT EXISTS, or test it with IS NULL.", names.Quote(column.Name))
		}
	}
}
