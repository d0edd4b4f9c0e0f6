package gateway

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/value"
)

// DefaultLimit is the size of a page that names none.
const DefaultLimit = 50

// Listing says how the rows of an answer are laid out.
type Listing struct {
	Order string
	Limit int  // 0 for the default
	Table bool // rows as arrays
}

// Question is what an agent asks of a list tool.
type Question struct {
	Criteria
	View
	Listing
	Cursor string
}

// List answers a question.
func (g *Grant) List(ctx context.Context, q Question) (page Page, err error) {
	err = g.run(ctx, reading, func(c *call, src *source) error {
		sel := &selection{source: src}
		sel.narrow(q.Criteria)
		sh, o := sel.shapeOf(src, q.View), sel.order(q.Order)
		if err := sel.faults.Err(); err != nil {
			return err
		}
		at := sel.readCursor(q.Cursor, o)
		if err := sel.faults.Err(); err != nil {
			return err
		}
		sh.table = q.Table
		page, err = sel.page(sh, o, at, c.limit(q.Limit))
		return err
	})
	return page, err
}

// limit returns the size of a page, and tells the agent if that is less than it asked for.
func (c *call) limit(asked int) int {
	most := c.m.Settings.MaxLimit
	if asked == 0 {
		return min(DefaultLimit, most)
	}
	if asked > most {
		c.notes = append(c.notes, fmt.Sprintf("The limit is at most %d.", most))
	}
	return min(asked, most)
}

// page reads up to limit rows from a place, and counts the matches.
func (sel *selection) page(sh shape, o order, at cursor, limit int) (Page, error) {
	c := sel.c
	p, err := c.fill(sh, limit, c.budget(), func(p *pager) error { return sel.offer(p, o, at) })
	if err != nil {
		return Page{}, err
	}
	if p.Total, p.Notes = p.count, c.notes; p.more {
		p.NextCursor = at.next(p.last, p.count)
	}
	if p.more || at.After != nil || at.Skip > 0 {
		total, err := sel.count()
		if err != nil {
			return Page{}, err
		}
		p.Total, p.TotalCapped = min(total, maxTotal), total > maxTotal
	}
	return p.Page, nil
}

// offer gives the pager the rows from a place, until it is full.
func (sel *selection) offer(p *pager, o order, at cursor) error {
	c, limit, operands := sel.c, p.limit, p.shape.operands()
	if o.keyed {
		for _, t := range o.terms {
			operands = append(operands, c.clip(t.Operand, minClip).Operand) // a longer value is in no cursor
		}
	}
	stretches := o.stretches(at.After, c.conn.Traits().NullsLast && at.Skip == 0)
	// The database skips rows within one statement; across several, they are skipped here.
	offset, skip := at.Skip, 0
	if len(stretches) > 1 {
		offset, skip = 0, at.Skip
	}
	for _, st := range stretches {
		s := sel.fromWhere(c.selectList(c.sql("SELECT "), operands))
		err := c.conn.Query(c.ctx, c.within(s, o, st, at.After).Limit(skip+limit+1, offset), func(row []value.Value) error {
			if skip > 0 {
				skip--
				return nil
			}
			return p.take(row)
		})
		if err != nil {
			return err
		}
		if p.more {
			break
		}
	}
	return nil
}
