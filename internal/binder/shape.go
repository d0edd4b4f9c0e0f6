package binder

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// shape is what PostgreSQL's type of a number says, beyond its kind.
type shape struct {
	// places is the least digits that a decimal shows after its point.
	places int
	// wide is set for an integer of 64 bits, whose sum is a decimal.
	wide bool
	// whole is set for a number that is made only of integers.
	whole bool
}

func (b *binder) remember(output expr.Output, s shape) {
	if b.shapes == nil {
		b.shapes = map[expr.Output]shape{}
	}
	b.shapes[output] = s
}

func (b *binder) shapeOf(x expr.Expr) (s shape) {
	switch x := x.(type) {
	case expr.Const:
		_, fraction, _ := strings.Cut(x.Value.String(), ".")
		n := x.Value.Int()
		s = shape{places: len(fraction), wide: n != int64(int32(n)), whole: fraction == ""}
	case *expr.Column:
		declared := strings.ToLower(x.Column.Declared)
		s = shape{places: x.As.Scale, wide: strings.Contains(declared, "big") || declared == "int8" || x.As.Unsigned}
	case expr.Output:
		s = b.shapes[x]
	case expr.Plain:
		s = b.shapeOf(x.X)
	case expr.SortKey:
		s = b.shapeOf(x.X)
	case expr.Subquery:
		s = b.shapeOf(x.Query.Columns[0])
	case expr.Windowed:
		s = b.shapeOf(x.Aggregate)
	case expr.Aggregate:
		s = shape{wide: x.Fn != expr.Ntile}
		if x.X != nil && x.Fn != expr.Count && x.Fn != expr.CountDistinct {
			s = b.shapeOf(x.X)
		}
	case expr.Coalesce:
		s.whole = true
		for _, part := range x {
			other := b.shapeOf(part)
			s = shape{places: max(s.places, other.places), wide: s.wide || other.wide, whole: s.whole && other.whole}
		}
	case expr.Case:
		results := expr.Coalesce{x.Else}
		for _, when := range x.Whens {
			results = append(results, when.Then)
		}
		s = b.shapeOf(results)
	case expr.Call:
		s = b.shapeOfCall(x)
	}
	s.places, s.whole = min(s.places, function.MaxPlaces), s.whole || x.Type().Kind == value.Integer
	return s
}

func (b *binder) shapeOfCall(call expr.Call) shape {
	switch fn := call.Fn; {
	case fn.ID == "widen_integer":
		return shape{wide: true}
	case fn.ID == "integer_to_decimal":
		return shape{whole: true}
	case fn.ID == "round_to" || fn.ID == "trunc_to":
		places, _ := constantOf(call.Args[1])
		return shape{places: int(min(max(places.Int(), 0), function.MaxPlaces))}
	case fn.ID == "multiply_decimal":
		x, y := b.shapeOf(call.Args[0]), b.shapeOf(call.Args[1])
		return shape{places: x.places + y.places, whole: x.whole && y.whole}
	case fn.ID != "divide_decimal" && fn.Params[0].IsNumber() && slices.Contains([]string{"+", "-", "*", "/", "%", "abs", "#widen"}, fn.Name):
		return b.shapeOf(expr.Coalesce(call.Args))
	}
	return shape{}
}
