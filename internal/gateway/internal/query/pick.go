package query

import (
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Pick returns the statement, with no columns, for the rows that a write's conditions pick. They are a list's, but that
// none may be left out: that would widen the write.
func Pick(v *scope.View, by Criteria) (expr.Select, error) {
	if err := v.CheckListed(); err != nil {
		return expr.Select{}, err
	}
	sel := newSelection(v)
	for _, arg := range by.Filters {
		if value.IsAbsent(arg.Raw) {
			sel.faults.Add("The filter %s is null. Leave it out, or use where with is_null.", names.Quote(arg.Name))
		}
	}
	if by.count() == 0 {
		sel.faults.Add(`This call needs a condition in "filters", "where" or "any". For every row, test the key with not_null.`)
	}
	sel.narrow(by)
	return sel.statement(), sel.faults.Err()
}
