package query

import (
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/value"
)

// The most rows in a scope that are found through their parents: for a page, which must then sort them all, and for a count or a sum.
// The lesser is also for an agent's SQL and a write's conditions, which may have had a shorter way that is not known here.
const fewToSort, fewToCount = 2000, 50_000

// countPast returns the statement that counts a query's rows, and stops at one more than most.
func countPast(most int, rows expr.Select) *expr.Select {
	rows.Columns, rows.Limit = nil, most+1
	return &expr.Select{Columns: []expr.Expr{expr.Aggregate{Fn: expr.Count}}, From: &expr.Range{Source: &rows}}
}

// startFromParents has the statements on a view find the caller's rows through their parents, if they are few, in a database that would
// else test every row of the table. It only adds a test that the rule implies.
func (c *Call) startFromParents(v *scope.View, few int) error {
	if c.Dialect.Traits().FixedJoin == "" {
		return nil
	}
	children := v.FromParents()
	if children == nil {
		return nil
	}
	return c.Each(countPast(few, *children), func(count []value.Value) error {
		if count[0].Int() <= int64(few) {
			v.Range.Only = expr.Both(v.Range.Only, expr.InQuery{Xs: v.Refs(v.ViaKey.Columns), Query: children, Stored: true})
		}
		return nil
	})
}

// start is startFromParents for a selection's table, unless there is a shorter way to its rows already.
func (sel *selection) start(c *Call, few int) error {
	if sel.root.Range.Only != nil || sel.root.Seeks() != nil {
		return nil
	}
	return c.startFromParents(sel.root, few)
}

// chooseStart sets the table that a list's pages start from, where the database would choose badly under via. It may count the matches.
func (p *listPlan) chooseStart(c *Call) (err error) {
	v := p.selection.root
	if c.Dialect.Traits().FirstTableHint == "" || !v.ParentFiltered() || !p.order.followsIndex(v) {
		return p.selection.start(c, fewToSort)
	}
	if p.at.Total == 0 {
		p.at.Total, err = p.count(c)
	}
	p.rows.FromFirst = p.at.Total > maxTotal
	return err
}

// followsIndex reports whether an index of a view's table has its rows by the first term.
func (o order) followsIndex(v *scope.View) bool {
	if len(o.terms) == 0 {
		return false
	}
	first := o.terms[0].X.(*expr.Column)
	return first.Range == v.Range && first.Column.Indexed && first.ShownIf == nil
}

func (p *listPlan) count(c *Call) (int, error) {
	if err := p.selection.start(c, fewToCount); err != nil {
		return 0, err
	}
	counted, err := c.Rows(countPast(maxTotal, p.rows))
	if err != nil {
		return 0, err
	}
	return int(counted[0][0].Int()), nil
}
