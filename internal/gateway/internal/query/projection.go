package query

import (
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Projection is how rows go out. It is the only way from a stored value to a caller, so masks live here.
type Projection struct {
	Fields   []*scope.Field
	includes []*include
	blobs    bool // with their bytes, where they fit
	table    bool // as arrays

	clipping *clipping      // nil if every cell is whole
	clipped  []clippedField // for each field
	// unmasks are the places of the fields that have an UnmaskIf, in a read. Each has a flag after the fields' cells.
	unmasks []int
}

// WholeRow returns the projection of a view's fields that the database still has.
func WholeRow(v *scope.View) (p Projection) {
	for i := range v.Fields {
		if f := &v.Fields[i]; f.Column != nil {
			f.AuditRead()
			p.Fields = append(p.Fields, f)
		}
	}
	return p
}

// Only returns the projection of those fields that keep wants.
func (p Projection) Only(keep func(*scope.Field) bool) Projection {
	return Projection{Fields: slices.DeleteFunc(slices.Clone(p.Fields), func(f *scope.Field) bool { return !keep(f) })}
}

// KeyColumns returns the columns that EncodeKey reads.
func KeyColumns(v *scope.View) (columns []*catalog.Column) {
	for _, spec := range v.Entity.Key {
		if f, err := v.Field(spec.Wire); err == nil {
			columns = append(columns, f.Column)
		}
	}
	return columns
}

// EncodeKey returns a whole row's key as the caller may see it: a value, an object, or null if it is hidden.
func EncodeKey(v *scope.View, row schema.Row) ([]byte, error) {
	var key Projection
	var cells []value.Value // a key has no read_if
	for _, spec := range v.Entity.Key {
		f, err := v.Field(spec.Wire)
		if err != nil {
			return []byte("null"), nil
		}
		f.AuditRead()
		key.Fields, cells = append(key.Fields, f), append(cells, row[f.Column.Index])
	}
	switch len(key.Fields) {
	case 0:
		return []byte("null"), nil
	case 1:
		return appendCell(nil, key.Fields[0], cells[0], true, 0)
	}
	return key.appendRow(nil, cells, 0)
}

// columns returns what a statement selects for each row.
func (p Projection) columns() []expr.Expr {
	columns := make([]expr.Expr, len(p.Fields), len(p.Fields)+2)
	for i := range p.Fields {
		columns[i] = p.clipped[i].x
	}
	for _, i := range p.unmasks {
		columns = append(columns, expr.Flag{Test: p.Fields[i].UnmaskIf})
	}
	for _, n := range p.includes {
		columns = append(columns, n.ties...)
		if !n.ToMany() {
			columns = append(columns, n.projection.columns()...)
		}
	}
	return columns
}

// ownWidth returns how many cells come before those of the includes.
func (p *Projection) ownWidth() int { return len(p.Fields) + len(p.unmasks) }

func (p Projection) width() int {
	width := p.ownWidth()
	for _, n := range p.includes {
		width += n.width()
	}
	return width
}

const truncatedSuffix = "_truncated"

// names returns the head of a table.
func (p Projection) names() (list []string) {
	for _, f := range p.Fields {
		list = append(list, f.Name)
	}
	for _, n := range p.includes {
		list = append(list, n.name)
		if n.ToMany() {
			list = append(list, n.name+truncatedSuffix)
		}
	}
	return list
}

// appendRow appends a row's cells, cutting any that take more than limit bytes. A limit of 0 is none.
func (p *Projection) appendRow(dst []byte, cells []value.Value, limit int) (_ []byte, err error) {
	start := len(dst)
	for i, f := range p.Fields {
		dst, err = p.appendCell(p.appendName(dst, f.Name), i, cells, limit)
		if err != nil {
			return nil, err
		}
	}
	cells = cells[p.ownWidth():]
	for _, n := range p.includes {
		var more bool
		dst, more, err = n.appendValue(p.appendName(dst, n.name), cells, limit)
		if err != nil {
			return nil, err
		}
		if more || n.ToMany() && p.table {
			dst = strconv.AppendBool(p.appendName(dst, n.name+truncatedSuffix), more)
		}
		cells = cells[n.width():]
	}
	brackets := "{}"
	if p.table {
		brackets = "[]"
	}
	if len(dst) == start {
		return append(dst, brackets...), nil
	}
	dst[start] = brackets[0] // in the place of the first comma
	return append(dst, brackets[1]), nil
}

func (p *Projection) appendName(dst []byte, name string) []byte {
	if p.table {
		return append(dst, ',')
	}
	return append(append(append(dst, ',', '"'), name...), '"', ':') // names that resolved need no escapes
}

func appendCell(dst []byte, f *scope.Field, v value.Value, blobs bool, limit int) ([]byte, error) {
	as := &f.Type
	if as.Form != nil || as.NullAs != nil {
		v, as = as.Unpack(v), new(f.Type)
		as.Form, as.NullAs = nil, nil
	}
	switch {
	case f.Mask != manifest.MaskNone && !v.IsNull():
		mask := f.Mask
		if v.Class() == value.ClassBytes || v.Class() == value.ClassDigest || !f.Type.Kind.IsOrdered() {
			mask = manifest.MaskFull
		}
		return value.Type{}.Append(dst, value.String(policy.Masked(mask, v.String())))
	case v.Class() == value.ClassBytes && (f.Spec.PK || blobs && (limit == 0 || len(v.String())*4/3+40 <= limit)):
		return value.AppendBlob(dst, v), nil
	}
	out, err := as.Append(dst, v)
	if err != nil {
		return nil, refusal.Setup.Errorf("In one of the rows, %q %v. Leave it out with columns, and tell the user.", f.Name, err)
	}
	if limit > 0 && len(out)-len(dst) > limit && !f.Spec.PK {
		return value.AppendCut(dst, v.String(), limit), nil
	}
	return out, nil
}

// MinCell is the size to which no cell is cut further, however wide its row.
const MinCell = 96

// ErrTooWide is the refusal for a row that does not fit.
var ErrTooWide = refusal.TooLarge.Errorf("A row does not fit in a result, even with its cells cut. Ask for fewer columns.")

// appendFitted appends a row in at most room bytes, cutting its largest cells alike if it must. A key is never cut.
func (p *Projection) appendFitted(dst []byte, cells []value.Value, room int) (_ []byte, cut bool, err error) {
	out, err := p.appendRow(dst, cells, 0)
	if err != nil || len(out)-len(dst) <= room {
		return out, false, err
	}
	if len(p.includes) > 0 {
		return p.appendShrunk(dst, cells, room)
	}
	var sizes []int
	left := room
	for i, f := range p.Fields {
		cell, _ := p.appendCell(out[:len(dst)], i, cells, 0)
		left -= len(f.Name) + len(`,"":`)
		if f.Spec.PK {
			left -= len(cell) - len(dst)
		} else {
			sizes = append(sizes, len(cell)-len(dst))
		}
	}
	slices.Sort(sizes)
	for len(sizes) > 1 && sizes[0] <= left/len(sizes) {
		left, sizes = left-sizes[0], sizes[1:]
	}
	out, err = p.appendRow(out[:len(dst)], cells, max(MinCell, left/max(len(sizes), 1)-1))
	if len(out)-len(dst) > room {
		return nil, false, ErrTooWide
	}
	return out, true, err
}

// appendShrunk is appendFitted for a row with others inside. It halves the children and the longest cells
// until it fits.
func (p *Projection) appendShrunk(dst []byte, cells []value.Value, room int) (_ []byte, cut bool, err error) {
	for limit := room / 4; ; limit /= 2 {
		out, err := p.appendRow(dst, cells, max(limit, MinCell))
		if err != nil || len(out)-len(dst) <= room {
			return out, true, err
		}
		shrank := limit > MinCell
		for _, n := range p.toMany() {
			shrank, n.shown = shrank || n.shown > 1, (n.shown+1)/2
		}
		if !shrank {
			return nil, false, ErrTooWide
		}
	}
}
