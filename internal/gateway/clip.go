package gateway

import (
	"github.com/postern/postern/internal/db"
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
	*call
	bytes int  // kept of each cell
	short bool // a cell needed more than was kept, so the page is only a measure of how many rows fit
}

// clippedField is how a field is selected. If bytes is 0, it comes whole.
type clippedField struct {
	db.Operand
	bytes int
}

// fill returns the finished page of the rows that read offers. It reads a little of each long cell. If that
// is too little, it reads again: only the rows that can fit, and of each cell as much as a result can hold.
func (c *call) fill(sh shape, limit, room int, read func(*pager) error) (*pager, error) {
	most := max(c.m.Settings.MaxResultBytes, minClip)
	bytes := min(max(most/limit*clipShares, minClip), most)
	for {
		cl := &clipping{call: c, bytes: bytes}
		p := newPager(cl.apply(sh), limit, room)
		err := read(p)
		if err == nil {
			err = p.finish()
		}
		if err != nil || !cl.short {
			return p, err
		}
		bytes, limit, c.heldBytes = most, min(limit, p.count+1), 0
	}
}

// isFinal reports whether a clipped cell is sure not to fit in a result.
func (cl *clipping) isFinal() bool { return cl.bytes >= cl.m.Settings.MaxResultBytes }

// apply returns the shape with its long fields clipped, and readies its nests for a new page.
func (cl *clipping) apply(sh shape) shape {
	sh.clipping, sh.clipped = cl, make([]clippedField, len(sh.fields))
	for i, f := range sh.fields {
		bytes := cl.bytes
		switch onlySize := f.Column.Type.Kind == value.Blob && !sh.blobs && !cl.conn.Traits().LooseTypes; {
		case f.spec.PK:
			sh.clipped[i].Operand = f.Operand
			continue
		case f.Mask != manifest.MaskNone, onlySize:
			bytes = minClip
		case cl.isFinal():
			bytes *= slack(f)
		}
		sh.clipped[i] = cl.clip(f.Operand, bytes)
	}
	for _, n := range sh.nests {
		n.shape, n.shown, n.rows = cl.apply(n.shape), n.limit, nil
	}
	return sh
}

func (c *call) clip(x db.Operand, bytes int) clippedField {
	if x.Type.Kind == value.Text || !x.Type.Kind.IsOrdered() {
		if short, ok := c.conn.Clip(x, bytes); ok {
			return clippedField{short, bytes}
		}
	}
	return clippedField{Operand: x}
}

// slack returns how many times longer a field's stored value may be than what goes out.
func slack(f *field) int {
	if f.Type.Kind == value.JSON || f.Type.Kind == value.Array {
		return jsonSlack
	}
	return 1
}

// appendCell appends the cell of the field at i. Unless it is to be cut, a clipped cell is appended as
// filler of the least size that the whole would take: the row then does not fit, or the page is read again.
func (sh shape) appendCell(dst []byte, i int, v value.Value, limit int) ([]byte, error) {
	f := sh.fields[i]
	if sh.clipped == nil || sh.clipped[i].bytes == 0 {
		return f.appendCell(dst, v, sh.blobs, limit)
	}
	ends, size, clipped := db.Unclip(v, sh.clipped[i].bytes)
	switch isBlob := v.Class() == value.ClassBytes; {
	case !clipped:
		return f.appendCell(dst, v, sh.blobs, limit)
	case f.Mask == manifest.MaskLast4 && !isBlob:
		return f.appendCell(dst, value.String(ends), false, limit)
	case f.Mask != manifest.MaskNone: // the other masks would judge the whole text
		return f.appendCell(dst, value.String(""), false, limit)
	case isBlob && (!sh.blobs || limit > 0):
		return value.AppendBlobSize(dst, size), nil
	}
	sh.clipping.short = !sh.clipping.isFinal()
	least := min(size/slack(f), sh.clipping.m.Settings.MaxResultBytes)
	if limit > 0 && least >= limit {
		return value.AppendCutStart(dst, ends, size, limit), nil
	}
	return append(dst, make([]byte, least)...), nil
}
