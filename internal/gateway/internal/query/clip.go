package query

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

const (
	// minClip is more than an email address or the values of a cursor can take.
	minClip = maxCursorValues + 64
	// jsonSlack is how many times longer than its compact form a JSON text is taken to be, at most.
	jsonSlack = 4
	// clipShares is how many even shares of a result a cell gets at first.
	clipShares = 4
)

// clipping has the database shorten long cells, so that what a call reads follows the size of its result.
type clipping struct {
	*scope.Access
	bytes, most int  // kept of each cell, and the most that a result can hold
	short       bool // a cell needed more than was kept, so the page is only a measure of how many rows fit
}

// clippedField is how a field is selected. If bytes is 0, it comes whole.
type clippedField struct {
	x     expr.Expr
	bytes int
}

func firstClipping(a *scope.Access, limit int) *clipping {
	most := max(a.Manifest.Settings.MaxResultBytes, minClip)
	return &clipping{Access: a, bytes: min(max(most/limit*clipShares, minClip), most), most: most}
}

// fill returns the page of the rows that read offers. It reads a little of each long cell. If that is too little,
// it reads again: only the rows that can fit, and of each cell as much as a result can hold.
func (c *Call) fill(projection Projection, limit, room int, read func(*Page) error) (*Page, error) {
	for cl := firstClipping(c.Access, limit); ; cl.bytes, cl.short = cl.most, false {
		page := NewPage(cl.apply(projection), limit, room)
		err := read(page)
		if err == nil {
			err = page.loadChildren(c)
		}
		if err != nil || !cl.short {
			return page, err
		}
		limit = min(limit, page.Count+1)
	}
}

// apply returns the projection with its long fields clipped, and readies its includes for a new page.
func (cl *clipping) apply(p Projection) Projection {
	p.clipping, p.clipped, p.unmasks = cl, make([]clippedField, len(p.Fields)), nil
	for i, f := range p.Fields {
		if f.UnmaskIf != nil {
			p.unmasks = append(p.unmasks, i)
		}
		bytes := cl.bytes
		switch {
		case f.Spec.PK || f.Column == nil:
			p.clipped[i].x = f.X
			continue
		case f.Mask != manifest.MaskNone && f.UnmaskIf == nil, f.Column.Type.Kind == value.Blob && !p.blobs && !cl.Dialect.Traits().LooseTypes: // only its ends or its size show
			bytes = minClip
		case cl.bytes == cl.most:
			bytes *= slack(f)
		}
		p.clipped[i].x, p.clipped[i].bytes = clip(cl.Access, f.X, f.Column, bytes)
	}
	for _, n := range p.includes {
		n.projection, n.shown, n.rows = cl.apply(n.projection), n.limit, nil
	}
	return p
}

// clip returns x, whose values are a column's, shortened to bytes; or else x itself, and 0.
func clip(a *scope.Access, x expr.Expr, column *catalog.Column, bytes int) (expr.Expr, int) {
	if kind := x.Type().Kind; (kind == value.Text || !kind.IsOrdered()) && x.Type().Form == nil && a.Dialect.Clips(column, bytes) {
		return expr.Clip{X: x, Bytes: bytes}, bytes
	}
	return x, 0
}

// slack returns how many times longer a field's stored value may be than what goes out.
func slack(f *scope.Field) int {
	if f.Type.Kind == value.JSON || f.Type.Kind == value.Array {
		return jsonSlack
	}
	return 1
}

// appendCell appends the cell of the field at i. Unless it is to be cut, a clipped cell is appended as
// filler of the least size that the whole would take: the row then does not fit, or the page is read again.
func (p *Projection) appendCell(dst []byte, i int, cells []value.Value, limit int) ([]byte, error) {
	f, v := p.Fields[i], cells[i]
	if at := slices.Index(p.unmasks, i); at >= 0 && cells[len(p.Fields)+at].Int() == 1 {
		f = f.Unmasked()
	}
	if p.clipped == nil || p.clipped[i].bytes == 0 {
		return appendCell(dst, f, v, p.blobs, limit)
	}
	ends, size, clipped := db.Unclip(v, p.clipped[i].bytes)
	switch isBlob := v.Class() == value.ClassBytes; {
	case !clipped:
		return appendCell(dst, f, v, p.blobs, limit)
	case f.Mask == manifest.MaskLast4 && !isBlob:
		return appendCell(dst, f, value.String(ends), false, limit)
	case f.Mask != manifest.MaskNone: // the other masks would judge the whole text
		return appendCell(dst, f, value.String(""), false, limit)
	case isBlob && (!p.blobs || limit > 0):
		return value.AppendBlobSize(dst, size), nil
	}
	p.clipping.short = p.clipping.bytes < p.clipping.most
	least := min(size/slack(f), p.clipping.most)
	if limit > 0 && least >= limit {
		return value.AppendCutStart(dst, ends, size, limit), nil
	}
	return append(dst, make([]byte, least)...), nil
}
