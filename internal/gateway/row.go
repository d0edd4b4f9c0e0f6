package gateway

import (
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// envelopeBytes is the room that a result keeps for the counts and the cursor around its rows.
const envelopeBytes = 520

// budget returns how many bytes of rows fit in a result.
func (c *call) budget() int {
	room := c.m.Settings.MaxResultBytes - envelopeBytes
	for _, note := range c.notes {
		room -= len(value.AppendString(nil, note))
	}
	return room
}

// shape is how rows go out. It is the only way from a stored value to a caller, so masks live here.
type shape struct {
	fields []*field
	nests  []*nest
	blobs  bool // with their bytes, where they fit
	table  bool // as arrays

	clipping *clipping      // nil if every cell is whole
	clipped  []clippedField // for each field
}

// operands returns what a statement selects for each row.
func (sh shape) operands() []db.Operand {
	operands := make([]db.Operand, len(sh.fields), len(sh.fields)+2)
	for i, f := range sh.fields {
		operands[i] = f.Operand
		if sh.clipped != nil {
			operands[i] = sh.clipped[i].Operand
		}
	}
	for _, n := range sh.nests {
		if operands = append(operands, n.ties...); !n.many {
			operands = append(operands, n.shape.operands()...)
		}
	}
	return operands
}

func (sh shape) width() int {
	width := len(sh.fields)
	for _, n := range sh.nests {
		width += n.width()
	}
	return width
}

const truncatedSuffix = "_truncated"

// names returns the head of a table.
func (sh shape) names() []string {
	var list []string
	for _, f := range sh.fields {
		list = append(list, f.name)
	}
	for _, n := range sh.nests {
		if list = append(list, n.key); n.many {
			list = append(list, n.key+truncatedSuffix)
		}
	}
	return list
}

// appendRow appends the cells of the shape, cutting any that take more than limit bytes.
// A limit of 0 is none.
func (sh shape) appendRow(dst []byte, cells []value.Value, limit int) (_ []byte, err error) {
	start := len(dst)
	for i, f := range sh.fields {
		if dst, err = sh.appendCell(sh.appendName(dst, f.name), i, cells[i], limit); err != nil {
			return nil, err
		}
	}
	cells = cells[len(sh.fields):]
	for _, n := range sh.nests {
		var more bool
		if dst, more, err = n.appendValue(sh.appendName(dst, n.key), cells, limit); err != nil {
			return nil, err
		}
		if cells = cells[n.width():]; more || n.many && sh.table {
			dst = strconv.AppendBool(sh.appendName(dst, n.key+truncatedSuffix), more)
		}
	}
	brackets := "{}"
	if sh.table {
		brackets = "[]"
	}
	if len(dst) == start {
		return append(dst, brackets...), nil
	}
	dst[start] = brackets[0] // in the place of the first comma
	return append(dst, brackets[1]), nil
}

func (sh shape) appendName(dst []byte, name string) []byte {
	if sh.table {
		return append(dst, ',')
	}
	return append(append(append(dst, ',', '"'), name...), '"', ':') // names that resolved need no escapes
}

func (f *field) appendCell(dst []byte, v value.Value, blobs bool, limit int) ([]byte, error) {
	switch {
	case f.Mask != manifest.MaskNone && !v.IsNull():
		mask := f.Mask
		if v.Class() == value.ClassBytes || v.Class() == value.ClassDigest || !f.Type.Kind.IsOrdered() {
			mask = manifest.MaskFull
		}
		return value.Type{}.Append(dst, value.String(policy.Masked(mask, v.String())))
	case v.Class() == value.ClassBytes && (f.spec.PK || blobs && (limit == 0 || len(v.String())*4/3+40 <= limit)):
		return value.AppendBlob(dst, v), nil
	}
	out, err := f.Type.Append(dst, v)
	if err != nil {
		return nil, refuse("In one of the rows, %q %v. Leave it out with columns, and tell the user.", f.name, err)
	}
	if limit > 0 && len(out)-len(dst) > limit && !f.spec.PK {
		return value.AppendCut(dst, v.String(), limit), nil
	}
	return out, nil
}

// minCell is the size to which no cell is cut further, however wide its row.
const minCell = 96

var errTooWide = refuse("A row does not fit in a result, even with its cells cut. Ask for fewer columns.")

// appendFitted appends a row in at most room bytes, cutting its largest cells alike if it must.
// A key is never cut.
func (sh shape) appendFitted(dst []byte, cells []value.Value, room int) (_ []byte, cut bool, err error) {
	out, err := sh.appendRow(dst, cells, 0)
	if err != nil || len(out)-len(dst) <= room {
		return out, false, err
	}
	if len(sh.nests) > 0 {
		return sh.appendShrunk(dst, cells, room)
	}
	var sizes []int
	left := room
	for i, f := range sh.fields {
		cell, _ := sh.appendCell(out[:len(dst)], i, cells[i], 0)
		if left -= len(f.name) + len(`,"":`); f.spec.PK {
			left -= len(cell) - len(dst)
		} else {
			sizes = append(sizes, len(cell)-len(dst))
		}
	}
	slices.Sort(sizes)
	for len(sizes) > 1 && sizes[0] <= left/len(sizes) {
		left, sizes = left-sizes[0], sizes[1:]
	}
	limit := max(minCell, left/max(len(sizes), 1)-1)
	if out, err = sh.appendRow(out[:len(dst)], cells, limit); len(out)-len(dst) > room {
		return nil, false, errTooWide
	}
	return out, true, err
}

// appendShrunk is appendFitted for a row with others inside. It halves the children and the longest cells
// until it fits.
func (sh shape) appendShrunk(dst []byte, cells []value.Value, room int) (_ []byte, cut bool, err error) {
	for limit := room / 4; ; limit /= 2 {
		out, err := sh.appendRow(dst, cells, max(limit, minCell))
		if err != nil || len(out)-len(dst) <= room {
			return out, true, err
		}
		shrank := limit > minCell
		for _, n := range sh.manys() {
			shrank, n.shown = shrank || n.shown > 1, (n.shown+1)/2
		}
		if !shrank {
			return nil, false, errTooWide
		}
	}
}
