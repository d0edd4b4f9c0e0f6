package gateway

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// returned is a row that an undo has put back.
type returned struct {
	original, undo *rowChange
	want           []value.Value // nil if it should be gone
	// previous is the row before the undo's latest UPDATE of it, or nil.
	previous []value.Value
}

// readBack compares the rows of an undo with those that it was to bring back, and notes in undo how each has ended up.
// Once, it takes back what triggers did to them on the way, such as to stamp one as new, or to add restored lines to
// a total that had them already. Children go first, since to mend one may touch its parent.
func readBack(original, undo *change) error {
	rows := map[*rowChange]*returned{}
	for i, rc := range undo.rows {
		rows[rc] = newReturned(original.rows[i], rc)
	}
	var list conflicts
	var moved []*catalog.Column
	for _, mend := range []bool{true, false} {
		mended := false
		moved = nil
		for _, run := range slices.Backward(slices.Collect(runs(undo.rows))) {
			src := run[0].src
			now, err := src.rereadAll(rowsOf(run, (*rowChange).latest))
			if err != nil {
				return err
			}
			for i, rc := range run {
				r := rows[rc]
				if (now[i] == nil) != (r.want == nil) {
					list.add(src, rc.latest(), "would be kept, removed or given another key by a trigger")
					return list.refusal()
				}
				rc.after = now[i]
				wrong, movedOn := r.compare(mend)
				if rc == undo.rows[0] {
					moved = movedOn
				}
				switch {
				case len(wrong) == 0:
				case mend:
					r.previous, mended = rc.after, true
					if _, err := src.putBack(rc.after, r.want, wrong); err != nil {
						return src.blame(rc.after, err)
					}
				case len(list) < maxConflicts:
					list.add(src, rc.after, "would come back with another value of "+cmp.Or(quoteAll(src.namesOf(wrong)), "a column")+", which a trigger or the column's type changes")
				}
			}
		}
		if !mended {
			break
		}
	}
	if src := undo.rows[0].src; len(moved) > 0 {
		src.c.notes = append(src.c.notes, "The database has moved on the time or the counter in "+cmp.Or(quoteAll(src.namesOf(moved)), "a column")+".")
	}
	return list.refusal()
}

func newReturned(original, undo *rowChange) *returned {
	r := &returned{original: original, undo: undo, want: original.before, previous: undo.before}
	if original.before != nil && original.after != nil { // what the change left alone stays as the undo found it
		r.want = slices.Clone(undo.before)
		for i, old := range original.before {
			if old != original.after[i] {
				r.want[i] = old
			}
		}
	}
	return r
}

// compare returns the columns that are not as they should be, and those that the database has moved on, as it does
// in any update. A restored row's time or counter is wrong until an update has failed to mend it.
func (r *returned) compare(first bool) (wrong, movedOn []*catalog.Column) {
	if r.want == nil {
		return nil, nil
	}
	for _, column := range r.original.restorable() {
		switch i := column.Index; {
		case r.undo.after[i] == r.want[i]:
		case (r.original.after != nil || !first) && !slices.Contains(r.original.assigned, column) && r.hasMovedOn(column):
			movedOn = append(movedOn, column)
		default:
			wrong = append(wrong, column)
		}
	}
	return wrong, movedOn
}

// hasMovedOn reports whether a column holds a later time than it should, or a number that the last update raised.
func (r *returned) hasMovedOn(column *catalog.Column) bool {
	now, want := r.undo.after[column.Index], r.want[column.Index]
	if at, isTime := value.StoredTime(now.String()); isTime {
		was, _ := value.StoredTime(want.String())
		return column.Maintained || at.After(was)
	}
	return column.Maintained || now.Class() == value.ClassInt && r.previous != nil && now.Int() > r.previous[column.Index].Int()
}

// namesOf returns the names of those columns that are fields which the caller sees in the clear.
func (src *source) namesOf(columns []*catalog.Column) (list []string) {
	for _, column := range columns {
		if f := src.fieldOf(column); f != nil && f.Clear {
			list = append(list, f.name)
		}
	}
	return list
}
