package query

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/value"
)

// Excerpts returns the two sides of a row for a person to compare in room bytes each. If Encode would cut them, each long
// text that differs keeps the part that does in place of its start.
func (p Projection) Excerpts(before, after ShownRow, room int) (ShownRow, ShownRow) {
	if !before.Exists() || !after.Exists() || !p.cuts(before, room) && !p.cuts(after, room) {
		return before, after
	}
	long := p.Only(func(f *scope.Field) bool { return max(before.Cell(f).Size(), after.Cell(f).Size()) > MinCell }).Fields
	before.row, after.row = slices.Clone(before.row), slices.Clone(after.row)
	for _, f := range long {
		old, next := before.Cell(f), after.Cell(f)
		if !f.Clear || f.Spec.PK || f.Type.Form != nil || old.Class() != value.ClassText || next.Class() != value.ClassText || old == next {
			continue
		}
		start, end := value.Shared(old.String(), next.String())
		for _, side := range []*ShownRow{&before, &after} {
			side.row[f.Column.Index] = value.String(excerpt(side.Cell(f).String(), start, end, max(room*3/4/len(long), MinCell)))
			side.excerpts = append(side.excerpts, f.Column)
		}
	}
	return before, after
}

func (p Projection) cuts(row ShownRow, room int) bool {
	_, cut, err := p.encode(row, room)
	return cut || err != nil
}

// excerptContext is how many bytes that did not change are kept on each side of those that did.
const excerptContext = 40

// excerpt returns a text, in about size bytes, without most of its first start and last end bytes.
func excerpt(text string, start, end, size int) string {
	changed := text[start : len(text)-end]
	if half := max(size/2-2*excerptContext, excerptContext/2); len(changed) > 2*half+excerptContext {
		changed = fmt.Sprintf("%s[about %d bytes are not shown]%s", value.Head(changed, half), len(changed)-2*half, value.Tail(changed, half))
	}
	return value.Tail(text[:start], excerptContext) + changed + value.Head(text[len(text)-end:], excerptContext)
}
