package query

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// maxUnreadable is the most distinct values that CheckTimes looks at in a column.
const maxUnreadable = 20

// CheckTimes refuses a call that compares or groups times, if one of the caller's rows may have its time in a form that
// the manifest does not name. A count would leave that row out.
func (c *Call) CheckTimes() error {
	for _, timed := range c.Timed {
		rows, err := c.unreadableTimes(timed)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(rows, func(row []value.Value) bool {
			return strings.ContainsAny(row[0].String(), "123456789") && !value.IsOddTime(row[0].String())
		}) {
			return refusal.Setup.Errorf("%s of %s holds times in a form that the manifest does not name, so the answer would be wrong. Tell the user to run `postern lint`.",
				timed.Name, timed.View.Entity.Slug)
		}
	}
	return nil
}

// unreadableTimes returns some of a column's values that are no time. It looks at those that do not start with a year from 1900 to 2099,
// so an index finds them: the column's own, or one that the call's other tests go by.
func (c *Call) unreadableTimes(timed scope.Timed) ([][]value.Value, error) {
	v, text := timed.View, *timed.X
	defer func(before expr.Range) { *v.Range = before }(*v.Range)
	*v.Range = expr.Range{Source: v.Range.Source} // a barrier would have the very test of the time inside it
	text.As = value.Type{Kind: value.DateTime, NullAs: text.As.NullAs}
	beyond := func(op expr.Op, year string) expr.Expr {
		bare := text
		bare.As.NullAs, bare.ShownIf = nil, nil
		return expr.CompareStored{X: &bare, Op: op, Value: value.String(year)}
	}
	readable := expr.IsTrue{X: expr.Compare{X: &text, Op: expr.Ne, Values: []value.Value{value.String("0000-01-01")}}}
	noYear := expr.Any(beyond(expr.Lt, "1900-"), expr.All(beyond(expr.Gt, "1999:"), beyond(expr.Lt, "2000-")), beyond(expr.Gt, "2099:"))
	tests := []expr.Expr{noYear, v.Visible(), expr.Not{X: readable}}
	for _, seek := range v.SeeksOn(v.Range) {
		if !seek.X.Type().Kind.IsCalendar() {
			tests = append(tests, seek)
		}
	}
	return c.Rows(&expr.Select{Distinct: true, Columns: []expr.Expr{expr.SortKey{X: &text}}, From: v.Range, Where: expr.All(tests...), Limit: maxUnreadable})
}
