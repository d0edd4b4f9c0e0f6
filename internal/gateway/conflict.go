package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// conflicts are the rows that stand in the way of an undo, a sentence each.
type conflicts []string

// maxConflicts is where the search for them stops.
const maxConflicts = 20

func (list *conflicts) add(src *source, row []value.Value, what string) {
	key, err := src.shownKey(row)
	if err != nil {
		key = []byte("null")
	}
	*list = append(*list, fmt.Sprintf("The row %.200s of %s %s.", key, src.entity.Slug, what))
}

func (list conflicts) refusal() error {
	if len(list) == 0 {
		return nil
	}
	more := ""
	if len(list) >= maxConflicts {
		more = "\nThere may be more."
	}
	return refuse("%s%s%s", cannotUndo, strings.Join(list, "\n"), more)
}

const cannotUndo = "The change cannot be undone exactly, so nothing was written. Undo any later changes first, or ask the user.\n"

// find compares a run of a change's rows with the table, and notes in now how each of them is.
func (list *conflicts) find(id string, run []*rowChange, now map[*rowChange][]value.Value) error {
	src := run[0].src
	switch {
	case src.table.Unwritable != "":
		return refuse("%q cannot be written: %s.", src.entity.Table, src.table.Unwritable)
	case len(src.identity()) == 0 || slices.ContainsFunc(src.identity(), func(column *catalog.Column) bool { return slices.Contains(run[0].unknown, column) }):
		return refuse("%q has no key by which to find the change's rows, so it cannot be undone.", src.entity.Table)
	}
	for part := range slices.Chunk(run, maxCompared) {
		rows := make([][]value.Value, len(part))
		for i, rc := range part {
			rows[i] = rc.latest()
		}
		current, err := src.rereadAll(rows)
		if err != nil {
			return err
		}
		later, err := src.stepsAfter(id, rows)
		if err != nil {
			return err
		}
		for i, rc := range part {
			now[rc] = current[i]
			obstacle, err := rc.obstacle(current[i], later[i])
			if err != nil {
				return err
			}
			if obstacle != "" {
				list.add(src, rows[i], obstacle)
			}
			if len(*list) >= maxConflicts {
				return nil
			}
		}
	}
	return nil
}

// obstacle ends a sentence on why the row cannot be put back, or is "". now is nil if there is no such row.
func (rc *rowChange) obstacle(now []value.Value, later []step) (string, error) {
	const gone = "has been deleted since, or is no longer in your reach"
	switch {
	case rc.loss != "":
		return rc.loss, nil
	case rc.lost && len(rc.unknown) > 0:
		return "had a value in a column that may have been renamed since", nil
	case rc.after == nil && now != nil:
		return "has a key that is taken again", nil
	case rc.after == nil:
		return "", nil
	case now == nil:
		return gone, nil
	case rc.editedSince(now, later):
		if held, err := rc.src.allInScope([][]value.Value{now}); err != nil || !held {
			return gone, err
		}
		return "has been edited since", nil
	case rc.before == nil && slices.ContainsFunc(rc.unknown, func(column *catalog.Column) bool {
		return !column.Generated && !column.Maintained && !now[column.Index].IsNull()
	}):
		return "has a value in a column that was added since", nil
	}
	return "", nil
}

// differs reports whether two states of the row differ in a column that people write.
func (rc *rowChange) differs(a, b []value.Value) bool {
	if a == nil || b == nil {
		return (a == nil) != (b == nil)
	}
	return slices.ContainsFunc(rc.src.table.Columns, func(column *catalog.Column) bool {
		return !a[column.Index].Same(b[column.Index]) && !column.Generated && !slices.Contains(rc.unknown, column) &&
			(!column.Maintained || slices.Contains(rc.assigned, column))
	})
}

// step is what a journal entry did to one row.
type step struct {
	id, undoes    string
	before, after []value.Value
}

// An undo reads the later entries of maxCompared rows at a time, and stops at maxLater for one row.
const (
	maxCompared = 200
	maxLater    = 1000
)

// stepsAfter returns, for each of the rows, what the journal holds of it after the entry id.
func (src *source) stepsAfter(id string, rows [][]value.Value) ([][]step, error) {
	keys, steps := make([]string, len(rows)), make([][]step, len(rows))
	for i, row := range rows {
		keys[i] = keyText(pickCells(row, src.identity()))
	}
	records, err := src.c.recordsOfRows(src.table, keys, id, "", maxLater)
	if err != nil {
		return nil, err
	}
	if half := len(rows) / 2; len(records) >= maxLater && half > 0 {
		if steps, err = src.stepsAfter(id, rows[:half]); err != nil {
			return nil, err
		}
		rest, err := src.stepsAfter(id, rows[half:])
		return append(steps, rest...), err
	}
	byKey := map[string][]step{}
	for _, r := range records {
		if r.isOfRows() && r.unreadable == "" {
			rc := r.on(src)
			key := src.keyOf(rc.latest())
			byKey[key] = append(byKey[key], step{id: r.ID, undoes: r.Undoes, before: rc.before, after: rc.after})
		}
	}
	for i, row := range rows {
		steps[i] = byKey[src.keyOf(row)]
	}
	return steps, nil
}

// editedSince reports whether anyone has edited the row since the change.
//
// Where the journal leads without a gap from then to now, it decides. If all its changes were undone, what
// still differs, such as a counter, is the database's doing. If one stands, that is an edit even though it
// left every value as it was: otherwise the answer would tell an agent that it had guessed a masked one.
// A gap is work from outside, or entries from a machine whose clock is behind, and the values decide.
func (rc *rowChange) editedSince(now []value.Value, later []step) bool {
	if len(later) >= maxLater {
		return true
	}
	state, standing := rc.after, map[string]bool{}
	for _, next := range later {
		if rc.differs(state, next.before) {
			return rc.differs(rc.after, now)
		}
		if state = next.after; standing[next.undoes] {
			delete(standing, next.undoes)
		} else {
			standing[next.id] = true
		}
	}
	if rc.differs(state, now) {
		return rc.differs(rc.after, now)
	}
	return len(standing) > 0
}
