package query

import (
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// keepGroups adds the conditions on the result's own columns. No masked field is among those.
func (p *aggregatePlan) keepGroups(having []Condition) {
	var tests []expr.Expr
	for _, asked := range having {
		if test, err := p.testFigure(asked); p.faults.OK(err) {
			tests = append(tests, test)
		}
	}
	if len(tests) > 0 {
		p.having = expr.All(tests...)
	}
}

func (p *aggregatePlan) testFigure(asked Condition) (expr.Expr, error) {
	if asked.Op.IsRelational() {
		return nil, refusal.Invalid.Errorf("%s tests rows, and having tests the result's columns. Put it in where.", asked.Op)
	}
	f, err := p.figure(`"having"`, asked.Field)
	if err != nil {
		return nil, err
	}
	test, err := compare(p.root.Access.Dialect, p.comparand(f), f.Name, asked.Op, asked.Values)
	if err != nil || f.divisor == nil || len(test.Values) == 0 || test.X.Type().Kind == value.Float {
		return test, err
	}
	return compareMean(f, test)
}

// comparand returns what stands for a figure in a comparison. For a mean that can be exact, that is its sum.
func (p *aggregatePlan) comparand(f figure) expr.Expr {
	metric, isMetric := f.X.(expr.Aggregate)
	switch kind := f.X.Type().Kind; {
	case !isMetric:
	case metric.Fn == expr.Sum && kind == value.Integer: // as a decimal, since it may pass 64 bits
		column := *metric.X.(expr.Output).Selected().(*expr.Column)
		column.As = value.Type{Kind: value.Decimal, NullAs: column.As.NullAs}
		return expr.Aggregate{Fn: expr.Sum, X: p.input(&column)}
	case metric.Fn == expr.Sum && kind == value.Float:
		return f.sort
	case f.Column != nil && f.Type.Form == nil && p.root.Access.Dialect.Traits().LooseTypes && (kind == value.Text || kind == value.Integer || kind == value.Float):
		return expr.Plain{X: metric} // a column converts what it is compared with, and its min or max does not
	}
	return f.X
}

// meanBound has the digits that every engine can multiply by a count with no loss.
var meanBound = value.Type{Kind: value.Decimal, Precision: 60, Scale: 30}

// compareMean turns a test of a sum into that of its mean. It multiplies each value by the count, so nothing is rounded.
func compareMean(f figure, ofSum expr.Compare) (expr.Expr, error) {
	for _, v := range ofSum.Values {
		if _, err := meanBound.Parse(v.String()); err != nil {
			return nil, refusal.Invalid.Errorf("%q %v.", f.Name, err)
		}
	}
	times := function.WithID("multiply_decimal")
	count := expr.Call{Fn: function.Cast(value.Integer, value.Decimal), Args: []expr.Expr{f.divisor}}
	is := func(op expr.Op, v value.Value) expr.Expr {
		bound := expr.Const{Value: v, As: value.Type{Kind: value.Decimal}}
		return expr.Comparison{Left: ofSum.X, Op: op, Right: expr.Call{Fn: times, Args: []expr.Expr{bound, count}}}
	}
	switch values := ofSum.Values; ofSum.Op {
	case expr.Between:
		return expr.All(is(expr.Ge, values[0]), is(expr.Le, values[1])), nil
	case expr.In, expr.NotIn:
		equals := make([]expr.Expr, len(values))
		for i, v := range values {
			equals[i] = is(expr.Eq, v)
		}
		if ofSum.Op == expr.NotIn {
			return expr.Not{X: expr.Any(equals...)}, nil
		}
		return expr.Any(equals...), nil
	default:
		return is(ofSum.Op, values[0]), nil
	}
}
