package undo

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// conflicts are the rows that stand in the way of an undo, a sentence each.
type conflicts []string

// maxConflicts is where the search for them stops.
const maxConflicts = 20

func (list conflicts) full() bool { return len(list) == maxConflicts }

func (list *conflicts) add(v *scope.View, row schema.Row, what string) {
	if !list.full() {
		*list = append(*list, write.OnRow(v, row, what))
	}
}

const cannotUndo = "The change cannot be undone exactly, so nothing was written. Undo any later changes first, or ask the user.\n"

func (list conflicts) refusal() error {
	if list.full() {
		list = append(list, "There may be more.")
	}
	if len(list) == 0 {
		return nil
	}
	return refusal.Conflict.Errorf("%s%s", cannotUndo, strings.Join(list, "\n"))
}

// An undo reads the later entries of maxCompared rows at a time, and stops at maxLater for one row.
const (
	maxCompared = 200
	maxLater    = 1000
)

// findConflicts locks a run of the change's rows, and compares them with the table.
func (u *undoer) findConflicts(run []*journal.Row) (list conflicts, err error) {
	v := run[0].View
	if err := write.CheckWritable(v); err != nil {
		return nil, err
	}
	if len(v.Identity) == 0 || slices.ContainsFunc(v.Identity, func(column *catalog.Column) bool { return slices.Contains(run[0].Added, column) }) {
		return nil, refusal.Setup.Errorf("%q has no key by which to find the change's rows, so it cannot be undone.", v.Entity.Table)
	}
	for part := range slices.Chunk(run, maxCompared) {
		rows := journal.Pick(part, (*journal.Row).Latest)
		now, err := u.Reread(v, rows)
		if err != nil {
			return nil, err
		}
		readable, err := u.readable(part, now)
		if err != nil {
			return nil, err
		}
		later, err := u.stepsAfter(v, rows)
		if err != nil {
			return nil, err
		}
		for i, row := range part {
			if readable[i] {
				u.now[row] = now[i]
			}
			obstacle, err := u.obstacle(row, later[i])
			if obstacle != "" {
				list.add(v, rows[i], obstacle)
			}
			if err != nil || list.full() {
				return list, err
			}
		}
	}
	return list, nil
}

// readable reports which rows, as they are now, read_if leaves in the caller's sight. To them, the others are gone.
// What a delete did is tested once the rows are back.
func (u *undoer) readable(rows []*journal.Row, now []schema.Row) ([]bool, error) {
	if u.original.Op == journal.OpDelete || u.original.Op == journal.OpSoftDelete {
		return slices.Repeat([]bool{true}, len(rows)), nil
	}
	return u.EachPassesReadIf(rows[0].View, now)
}

// obstacle ends a sentence on why a row cannot be put back, or is "".
func (u *undoer) obstacle(row *journal.Row, later []step) (string, error) {
	const gone = "has been deleted since, or is no longer in your reach"
	now := u.now[row]
	switch {
	case row.Loss != "":
		return row.Loss, nil
	case row.Dropped && len(row.Added) > 0:
		return "had a value in a column that may have been renamed since", nil
	case row.After == nil && now != nil:
		return "has a key that is taken again", nil
	case row.After == nil:
		return "", nil
	case now == nil:
		return gone, nil
	}
	switch edited, err := u.editedSince(row, later); {
	case err != nil:
		return "", err
	case edited:
		if inScope, err := u.WouldBeInScope(row.View, now); !inScope {
			return gone, err
		}
		return "has been edited since", nil
	case row.Before != nil:
		return "", nil
	}
	filled := slices.DeleteFunc(slices.Clone(row.Added), func(column *catalog.Column) bool { return column.Generated || now[column.Index].IsNull() })
	if stamped, err := u.areStamped(row, filled); !stamped {
		return "has a value in a column that was added since", err
	}
	return "", nil
}

// step is what a journal entry did to one row.
type step struct {
	id, undoes    string
	before, after schema.Row
}

// stepsAfter returns, for each of the rows, what the journal holds of it after the change.
func (u *undoer) stepsAfter(v *scope.View, rows []schema.Row) ([][]step, error) {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = journal.KeyText(schema.Pick(row, v.Identity))
	}
	records, err := u.Journal.Later(journal.Later{Table: v.Table, Keys: keys, After: u.original.ID, Limit: maxLater})
	if err != nil {
		return nil, err
	}
	if half := len(rows) / 2; len(records) >= maxLater && half > 0 {
		first, err := u.stepsAfter(v, rows[:half])
		if err != nil {
			return nil, err
		}
		rest, err := u.stepsAfter(v, rows[half:])
		return append(first, rest...), err
	}
	byKey := map[string][]step{}
	for _, r := range records {
		if r.Op.IsOfRows() && r.Unreadable == "" {
			row := r.On(v)
			key := v.KeyOf(row.Latest())
			byKey[key] = append(byKey[key], step{id: r.ID, undoes: r.Undoes, before: row.Before, after: row.After})
		}
	}
	steps := make([][]step, len(rows))
	for i, row := range rows {
		steps[i] = byKey[v.KeyOf(row)]
	}
	return steps, nil
}

// editedSince reports whether anyone has edited a row since the change.
//
// Where the journal leads without a gap from then to now, it decides. If all its changes were undone, what
// still differs, such as a counter, is the database's doing. If one stands, that is an edit even though it
// left every value as it was: otherwise the answer would tell an agent that it had guessed a masked one.
// A gap is work from outside, or entries from a machine whose clock is behind, and the values decide.
func (u *undoer) editedSince(row *journal.Row, later []step) (bool, error) {
	if len(later) >= maxLater {
		return true, nil
	}
	state, standing := row.After, map[string]bool{}
	for i := 0; ; i++ {
		next := step{before: u.now[row]}
		if i < len(later) {
			next = later[i]
		}
		switch gap, err := u.differ(row, state, next.before); {
		case err != nil:
			return false, err
		case gap:
			return u.differ(row, row.After, u.now[row])
		case i == len(later):
			return len(standing) > 0, nil
		case standing[next.undoes]:
			delete(standing, next.undoes)
		default:
			standing[next.id] = true
		}
		state = next.after
	}
}

// differ reports whether two states of a row differ in a column that people write.
func (u *undoer) differ(row *journal.Row, a, b schema.Row) (bool, error) {
	if a == nil || b == nil {
		return (a == nil) != (b == nil), nil
	}
	columns := slices.DeleteFunc(restorable(row), func(column *catalog.Column) bool { return a[column.Index].Same(b[column.Index]) })
	if slices.ContainsFunc(columns, func(column *catalog.Column) bool { return slices.Contains(row.Assigned, column) }) {
		return true, nil
	}
	stamped, err := u.areStamped(row, columns)
	return !stamped, err
}
