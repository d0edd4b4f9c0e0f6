package undo

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// returned is a row that an undo has put back.
type returned struct {
	original, undo *journal.Row
	want           schema.Row // nil if it should be gone
	// previous is the row before the undo's latest UPDATE of it, or nil.
	previous schema.Row
	// drifted is set if others have edited the row since. Only the triggers then know what goes with its old values.
	drifted bool
}

// readBack compares the rows of an undo with those that it was to bring back, and notes how each has ended up.
// Once, it takes back what triggers did to them on the way, such as to stamp one as new, or to add restored lines to
// a total that had them already. Children go first, since to mend one may touch its parent.
// last, unless nil, has the rows of the last run as they are, which need not be read.
func (u *undoer) readBack(original, undo []*journal.Row, last []schema.Row) error {
	rows := map[*journal.Row]*returned{}
	for i, row := range undo {
		rows[row] = &returned{original: original[i], undo: row, want: row.After, previous: row.Before, drifted: u.hasDrifted(original[i]) && row.Before != nil}
	}
	var list conflicts
	var moved []*catalog.Column
	for _, mend := range []bool{true, false} {
		mended := false
		for _, run := range slices.Backward(slices.Collect(journal.Runs(undo))) {
			v := run[0].View
			now, err := last, error(nil)
			if len(last) != len(run) {
				now, err = u.Reread(v, journal.Pick(run, (*journal.Row).Latest))
			}
			last = nil
			if err != nil {
				return err
			}
			var mends []write.Edit
			for i, row := range run {
				r := rows[row]
				if (now[i] == nil) != (r.want == nil) {
					list.add(v, row.Latest(), "would be kept, removed or given another key by a trigger")
					return list.refusal()
				}
				row.After = now[i]
				wrong, movedOn := r.compare(mend)
				if row == undo[0] {
					moved = movedOn
				}
				switch {
				case len(wrong) == 0:
				case mend:
					r.previous, mended = row.After, true
					if edit := editTo(v, row.After, r.want, wrong); len(edit.Columns) > 0 {
						mends = append(mends, edit)
					}
				default:
					list.add(v, row.After, "would come back with another value of "+namesOf(v, wrong)+", which a trigger or the column's type changes")
				}
			}
			if _, err := u.Assign(v, mends...); err != nil {
				return blame(v, err)
			}
		}
		if !mended {
			break
		}
	}
	if len(moved) > 0 {
		u.Note("The database has moved on the time or the counter in %s.", namesOf(undo[0].View, moved))
	}
	return list.refusal()
}

// compare returns the columns that are not as they should be, and those that the database has moved on, as it does
// in any update. A restored row's time or counter is wrong until an update has failed to mend it.
func (r *returned) compare(first bool) (wrong, movedOn []*catalog.Column) {
	if r.want == nil {
		return nil, nil
	}
	for i, column := range r.original.View.Columns {
		switch {
		case r.undo.After[i] == r.want[i] || !isRestorable(r.original, column):
		case (r.original.After != nil || !first) && !slices.Contains(r.original.Assigned, column) && r.hasMovedOn(column):
			movedOn = append(movedOn, column)
		case r.drifted && !slices.Contains(r.original.Chosen(), column):
		default:
			wrong = append(wrong, column)
		}
	}
	return wrong, movedOn
}

// hasMovedOn reports whether a column holds the present or a later time than it should, or a number that the last
// update raised.
func (r *returned) hasMovedOn(column *catalog.Column) bool {
	now, want := r.undo.After[column.Index], r.want[column.Index]
	if at, isTime := value.StoredTime(now.String()); isTime {
		was, _ := value.StoredTime(want.String())
		return column.Maintained || at.After(was)
	}
	return isPresent(now) || now.Class() == value.ClassInt && r.previous != nil && now.Int() > r.previous[column.Index].Int()
}

// namesOf names those of the columns that are fields which the caller sees in the clear.
func namesOf(v *scope.View, columns []*catalog.Column) string {
	var list []string
	for _, column := range columns {
		if f := v.FieldOf(column); f != nil && f.IsPlain() {
			list = append(list, f.Name)
		}
	}
	return cmp.Or(names.QuoteAll(list), "a column")
}
