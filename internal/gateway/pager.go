package gateway

import (
	"errors"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// Page is a run of rows, masked and encoded.
type Page struct {
	Columns     []string // set if each row is an array
	Rows        []byte   // a JSON array
	Total       int
	TotalCapped bool
	// Truncated is set if the byte cap ended the page, or cut a cell.
	Truncated  bool
	NextCursor string
	Notes      []string
}

// pager fills a page, row by row.
type pager struct {
	Page
	shape              shape
	width, limit, room int
	count              int
	more               bool
	last               []value.Value // the cells past the shape's, of the last row taken
	manys              []*nest
	held               [][]value.Value // every row offered, if there are children still to come
}

func newPager(sh shape, limit, room int) *pager {
	p := &pager{shape: sh, width: sh.width(), limit: limit, room: room, manys: sh.manys()}
	p.Rows = append(make([]byte, 0, max(0, min(room, 64+limit*24*p.width))), '[')
	if sh.table {
		p.Columns = sh.names()
		for _, name := range p.Columns {
			p.room -= len(name) + len(`"",`)
		}
	}
	return p
}

// take adds a row, or returns db.ErrStop if the page is full.
func (p *pager) take(row []value.Value) (err error) {
	if len(p.manys) > 0 {
		p.held = append(p.held, slices.Clone(row))
	}
	return p.add(row)
}

func (p *pager) add(row []value.Value) (err error) {
	if p.count == p.limit {
		return p.stopAt(row)
	}
	if p.count == 0 {
		var cut bool
		if p.Rows, cut, err = p.shape.appendFitted(p.Rows, row, p.room); cut {
			p.Truncated, p.limit = true, 1
		}
	} else {
		size := len(p.Rows)
		if p.Rows, err = p.shape.appendRow(append(p.Rows, ','), row, 0); len(p.Rows) > p.room {
			p.Rows, p.Truncated = p.Rows[:size], true
			return p.stopAt(row)
		}
	}
	p.count++
	p.last = append(p.last[:0], row[p.width:]...)
	return err
}

// stopAt ends the page before a row. A key that only the manifest vouches for, or a NULL one in SQLite,
// may be shared by that row, and then marks no place.
func (p *pager) stopAt(row []value.Value) error {
	if p.more = true; slices.Equal(p.last, row[p.width:]) {
		p.last = nil
	}
	return db.ErrStop
}

// finish loads the included children and closes the page. After each relation it fills the page again,
// so that the next is read only for the rows that still fit.
func (p *pager) finish() error {
	for _, n := range p.manys {
		var keys [][]value.Value
		for _, row := range p.held[:p.count] {
			keys = p.shape.gather(n, row, keys)
		}
		if err := n.load(keys); err != nil {
			return err
		}
		p.Rows, p.limit, p.count = p.Rows[:1], p.count, 0
		for _, row := range p.held {
			if err := p.add(row); errors.Is(err, db.ErrStop) {
				break
			} else if err != nil {
				return err
			}
		}
	}
	p.Rows = append(p.Rows, ']')
	return nil
}
