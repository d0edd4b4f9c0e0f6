package query

import (
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/value"
)

// The most rows in a scope that are found through another table: for a page, which must then sort them all, and for a count or a sum.
// The lesser is also for an agent's SQL and a write's conditions, which may have had a shorter way that is not known here.
const fewToSort, fewToCount = 2000, 50_000

// countPast returns the statement that counts a query's rows, and stops at one more than most.
func countPast(most int, rows expr.Select) *expr.Select {
	rows.Columns, rows.Limit = nil, most+1
	return &expr.Select{Columns: []expr.Expr{expr.Aggregate{Fn: expr.Count}}, From: &expr.Range{Source: &rows}}
}

// startFrom has the statements on a view find its rows by a test that they all pass, if its query has few rows.
func (c *Call) startFrom(v *scope.View, lead expr.InQuery, few int) error {
	return c.Each(countPast(few, *lead.Query), func(count []value.Value) error {
		if count[0].Int() <= int64(few) {
			v.Range.Only = expr.Both(v.Range.Only, lead)
		}
		return nil
	})
}

// startFromParents is startFrom for the caller's parents.
func (c *Call) startFromParents(v *scope.View, few int) error {
	children := v.FromParents()
	if children == nil {
		return nil
	}
	return c.startFrom(v, expr.InQuery{Xs: v.Refs(v.ViaKey.Columns), Query: children, Stored: true}, few)
}

// start finds a short way into a selection's table, in a database that would else test every row: through the children that a condition
// asks for, or else through the caller's parents.
func (sel *selection) start(c *Call, few int) error {
	v := sel.root
	if c.Dialect.Traits().FixedJoin == "" || v.Range.Only != nil || v.SeeksOn(v.Range) != nil {
		return nil
	}
	for _, asked := range sel.all {
		if lead := asked.through.lead(v); lead != nil {
			if err := c.startFrom(v, *lead, fewToSort); err != nil || v.Range.Only != nil {
				return err
			}
		}
	}
	return c.startFromParents(v, few)
}

// lead returns a test of some parents that hasRow implies, or nil unless an index leads to their children: its own, or that of another parent,
// as a tag's does to the rows that link it. It has no rule, so counting its rows takes no longer than finding a few. The selection may be nil.
func (sel *selection) lead(parents *scope.View) *expr.InQuery {
	if sel == nil || sel.via.from != parents {
		return nil
	}
	children := sel.root
	q := &expr.Select{Columns: children.Refs(sel.via.Key.Columns), From: children.Range}
	seeks := children.SeeksOn(q.From)
	for _, l := range sel.joins {
		if seeks == nil && l.from == children && l.Key.Columns[0].Indexed {
			q.From, q.Joins = l.to.Range, []expr.Join{{Range: children.Range, On: l.on(), Fixed: true}}
			seeks = children.SeeksOn(q.From)
		}
	}
	if seeks == nil {
		return nil
	}
	for _, seek := range seeks {
		q.Where = expr.Both(q.Where, seek)
	}
	return &expr.InQuery{Xs: parents.Refs(sel.via.Key.ParentColumns), Query: q, Stored: true}
}

// chooseStart sets the table that a list's pages start from, where the database would choose badly under via or read_if. It may count the matches.
func (p *listPlan) chooseStart(c *Call) (err error) {
	v, traits := p.selection.root, c.Dialect.Traits()
	sortsAll := traits.FirstTableHint != "" || traits.JoinsOnlyIn && p.at.After != nil
	if !sortsAll || !v.ParentFiltered() && !v.HasReadIf() || !p.order.followsIndex(v) {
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
