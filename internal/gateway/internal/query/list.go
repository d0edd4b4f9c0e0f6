package query

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// DefaultLimit is the size of a page that names none.
const DefaultLimit = 50

// maxTotal is where counting stops, so that a list costs the same on a table of any size.
const maxTotal = 10000

// Listing says how the rows of an answer are laid out.
type Listing struct {
	Order string
	Limit int  // 0 for the default
	Table bool // rows as arrays
}

// limit returns the size of a page, and tells the agent if that is less than it asked for.
func limit(a *scope.Access, asked int) int {
	most := a.Manifest.Settings.MaxLimit
	if asked > most {
		a.Note("The limit is at most %d.", most)
	}
	return min(cmp.Or(asked, DefaultLimit), most)
}

// List is what an agent asks of a list tool.
type List struct {
	Criteria
	Show
	Listing
	Cursor string
	// NoTotal leaves the matches uncounted.
	NoTotal bool
}

// Plan plans a page of rows.
func (l List) Plan(v *scope.View) (Plan, error) {
	sel := newSelection(v)
	sel.narrow(l.Criteria)
	p := &listPlan{selection: sel, projection: sel.project(v, l.Show), order: sel.order(l.Order), hasCursor: true, noTotal: l.NoTotal}
	if len(sel.faults) == 0 {
		p.at = sel.readCursor(l.Cursor, p.order)
	}
	if err := sel.faults.Err(); err != nil {
		return nil, err
	}
	p.rows, p.limit, p.projection.table = sel.statement(), limit(v.Access, l.Limit), l.Table
	return p, nil
}

// Saved is a call of a saved query. Params are among those that it declares.
type Saved struct{ Params []scope.Arg }

// Plan plans the tool's saved query. Its author chose the fixed filters and the order, so they may use any column,
// and a refusal names neither the column nor the value.
func (s Saved) Plan(v *scope.View) (Plan, error) {
	a, sel, saved := v.Access, newSelection(v), v.Access.Tool.Query
	for _, param := range a.Tool.Params {
		given := func(arg scope.Arg) bool { return arg.Name == param.Name && !value.IsAbsent(arg.Raw) }
		switch {
		case param.Optional:
		case !a.Sight(param.Field).Visible:
			return nil, refusal.Denied.Errorf("This saved query needs a value of a field that is hidden from you.")
		case !slices.ContainsFunc(s.Params, given):
			sel.faults.Add("%q is required.", param.Name)
		}
	}
	sel.narrow(Criteria{Filters: s.Params})
	var columns []string
	for _, name := range saved.Columns {
		if f := v.Entity.Field(name); a.Sight(f).Visible {
			columns = append(columns, f.Wire)
		}
	}
	if len(columns) == 0 && len(saved.Columns) > 0 {
		return nil, refusal.Denied.Errorf("Every column of this saved query is hidden from you.")
	}
	p := &listPlan{selection: sel, projection: Projection{Fields: sel.pick(v, columns)}}
	if err := sel.faults.Err(); err != nil {
		return nil, err
	}
	for i, filter := range saved.Filters {
		column, err := v.Require(filter.Column)
		if err != nil {
			return nil, err
		}
		c, err := testColumn(a.Dialect, v.Shown(column), "", filter.Op, filter.Values)
		if err != nil {
			return nil, refusal.Setup.Errorf("Filter %d of this saved query does not suit its column. Tell the user to run `postern lint`.", i+1)
		}
		if len(c.values) > 0 {
			v.NoteTimed(v.Shown(column), "A column")
		}
		sel.all = append(sel.all, c)
	}
	sorts, _ := manifest.ParseOrder(saved.Order) // a tool whose order does not parse is closed
	for _, sort := range sorts {
		column, err := v.Require(sort.Name)
		if err != nil {
			return nil, err
		}
		p.order.add(v.Shown(column), "", sort.Desc, false)
	}
	p.order.breakTies(v)
	p.order.keyed = false
	if a.Manifest.Settings.RowScopeEnabled {
		a.Audit(state.Event{Kind: state.SavedQuery, Table: v.Entity.Table})
	}
	p.rows, p.limit = sel.statement(), limit(a, min(saved.Limit, a.Manifest.Settings.MaxLimit))
	return p, nil
}

// listPlan reads up to limit rows from a place, and counts the matches.
type listPlan struct {
	selection  *selection
	rows       expr.Select
	projection Projection
	order      order
	at         cursor
	limit      int
	hasCursor  bool // the result says where the next page starts
	noTotal    bool
}

// pages returns a statement for each keyset range, and how many of their rows are to be skipped. The database skips
// rows within one statement, and Run across several.
func (p *listPlan) pages(projection Projection, limit int) (pages []*expr.Select, skip int) {
	columns := projection.columns()
	for _, t := range p.order.terms {
		if p.order.keyed {
			clipped, _ := clip(p.selection.root.Access, placeOf(t), t.X.(*expr.Column).Column, minClip) // a longer value is in no cursor
			columns = append(columns, clipped)
		}
	}
	ranges, offset := p.order.ranges(p.at.After, p.selection.root.Access.Dialect.Traits().NullsLast && p.at.Skip == 0), p.at.Skip
	if len(ranges) > 1 {
		offset, skip = 0, p.at.Skip
	}
	for _, r := range ranges {
		s := p.rows
		s.Columns, s.Where, s.OrderBy, s.Limit, s.Offset = columns, expr.All(s.Where, r.where), r.terms, skip+limit+1, offset
		pages = append(pages, &s)
	}
	return pages, skip
}

func (p *listPlan) Statements() []expr.Statement {
	projection := firstClipping(p.selection.root.Access, p.limit).apply(p.projection)
	pages, _ := p.pages(projection, p.limit)
	return append(projection.statementsAfter(pages...), countPast(maxTotal, p.rows))
}

func (p *listPlan) Run(c *Call) ([]byte, error) {
	if err := p.chooseStart(c); err != nil {
		return nil, err
	}
	page, err := c.fill(p.projection, p.limit, c.Budget(), func(page *Page) error {
		pages, skip := p.pages(page.projection, page.limit)
		for _, s := range pages {
			err := c.Each(s, func(row []value.Value) error {
				if skip > 0 {
					skip--
					return nil
				}
				return page.Add(row)
			})
			if err != nil || page.more {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	at, result := p.at, value.NewObject(len(page.rows)+scope.EnvelopeBytes)
	switch isWhole := !page.more && at.After == nil && at.Skip == 0; {
	case isWhole:
		at.Total = page.Count
	case !p.noTotal && at.Total == 0:
		at.Total, err = p.count(c)
		if err != nil {
			return nil, err
		}
	}
	if !p.noTotal {
		result.Int("total", min(at.Total, maxTotal)).Flag("total_capped", at.Total > maxTotal)
	}
	next := ""
	if page.more && p.hasCursor {
		next = at.next(page.last, page.Count)
	}
	return page.result(result, next, c.Notes), nil
}
