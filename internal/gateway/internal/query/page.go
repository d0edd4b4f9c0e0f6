package query

import (
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// Page is a run of rows, masked and encoded, that is filled until it reaches its limit or its size.
type Page struct {
	Count int

	projection         Projection
	width, limit, room int
	noteRoom           int    // what a first row that is cut leaves of room, if it can
	rows               []byte // a JSON array, still open
	// truncated is set if the size ended the page, or cut a cell; more, if any row was left out.
	truncated, more bool
	last            []value.Value // the cells past the projection's, of the last row taken
	toMany          []*include
	offered         [][]value.Value // kept if there are children still to come
}

// sampleRows is how many rows a page has room for at first. They tell the size of the rest.
const sampleRows = 64

// NewPage returns an empty page of up to limit rows in room bytes.
func NewPage(projection Projection, limit, room int) *Page {
	p := &Page{projection: projection, width: projection.width(), limit: limit, room: room, toMany: projection.toMany()}
	p.rows = append(make([]byte, 0, max(0, min(room, 64+min(limit, sampleRows)*24*p.width))), '[')
	if projection.table {
		for _, name := range projection.names() {
			p.room -= len(name) + len(`"",`)
		}
	}
	return p
}

// Add adds a row, or returns db.ErrStop if the page is full.
func (p *Page) Add(row []value.Value) error {
	if len(p.toMany) > 0 {
		p.offered = append(p.offered, slices.Clone(row))
	}
	return p.encode(row)
}

func (p *Page) encode(row []value.Value) (err error) {
	switch size := len(p.rows); p.Count {
	case p.limit:
		return p.stopAt(row)
	case 0:
		var cut bool
		p.rows, cut, err = p.projection.appendFitted(p.rows, row, p.room)
		if cut {
			p.truncated, p.limit = true, 1
		}
		if cut && err == nil && p.noteRoom > 0 {
			if shorter, _, err := p.projection.appendFitted(slices.Clip(p.rows[:size]), row, p.room-p.noteRoom); err == nil {
				p.rows = shorter
			}
		}
	default:
		if p.Count == sampleRows {
			p.rows = slices.Grow(p.rows, min(p.room, size/(sampleRows-8)*(p.limit-p.Count)))
		}
		p.rows, err = p.projection.appendRow(append(p.rows, ','), row, 0)
		if len(p.rows) > p.room {
			p.rows, p.truncated = p.rows[:size], true
			return p.stopAt(row)
		}
	}
	p.Count++
	p.last = append(p.last[:0], row[p.width:]...)
	return err
}

// stopAt ends the page before a row. A key that only the manifest vouches for, or a NULL one in SQLite,
// may be shared by that row, and then marks no place.
func (p *Page) stopAt(row []value.Value) error {
	p.more = true
	if slices.Equal(p.last, row[p.width:]) {
		p.last = nil
	}
	return db.ErrStop
}

// loadChildren fills the page again after each relation, so that the next is read only for the rows that still fit.
func (p *Page) loadChildren(c *Call) error {
	room := maxIncludeBytes
	for _, n := range p.toMany {
		var keys [][]value.Value
		for _, row := range p.offered[:p.Count] {
			keys = p.projection.parentKeys(n, row, keys)
		}
		err := n.load(c, keys, &room)
		p.rows, p.limit, p.Count = p.rows[:1], p.Count, 0
		for i := 0; err == nil && i < len(p.offered); i++ {
			err = p.encode(p.offered[i])
		}
		if err != nil && !errors.Is(err, db.ErrStop) {
			return err
		}
	}
	return nil
}

// JSON returns the rows as an array.
func (p *Page) JSON() []byte { return append(p.rows, ']') }

// result ends a tool's result with the page.
func (p *Page) result(o *value.Object, nextCursor string, notes []string) []byte {
	if p.projection.table && p.width > 0 {
		o.Texts("columns", p.projection.names())
	}
	return o.Raw("rows", p.JSON()).Flag("truncated", p.truncated).TextIfAny("next_cursor", nextCursor).TextIfAny("note", strings.Join(notes, " ")).JSON()
}
