package query

import (
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Picked is the statement for the rows that a write's conditions pick.
type Picked struct {
	expr.Select
	selection *selection
}

// Pick returns a statement with no columns. Its conditions are a list's, but that none may be left out: that would widen the write.
func Pick(v *scope.View, by Criteria) (Picked, error) {
	if err := v.CheckListed(); err != nil {
		return Picked{}, err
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
	return Picked{sel.statement(), sel}, sel.faults.Err()
}

// Each runs the statement. The table's range is left whole, since the write's later statements must find a row that has left the scope.
func (p *Picked) Each(c *Call, each func([]value.Value) error) error {
	defer func() { p.From.Only = nil }()
	if err := p.selection.start(c, fewToSort); err != nil {
		return err
	}
	return c.Each(&p.Select, each)
}
