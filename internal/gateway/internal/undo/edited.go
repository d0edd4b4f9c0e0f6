package undo

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
)

// step is what a journal entry did to one row.
type step struct {
	id, undoes string
	*journal.Row
}

// stepsAfter returns, for each of the rows, what the journal holds of it after the change.
func (u *undoer) stepsAfter(v *scope.View, rows []schema.Row) ([][]step, error) {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = journal.KeyText(schema.Pick(row, v.Identity))
	}
	records, err := u.Journal.Later(journal.Later{Table: v.Table, Keys: keys, After: u.id, Limit: maxLater})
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
			byKey[key] = append(byKey[key], step{id: r.ID, undoes: r.Undoes, Row: row})
		}
	}
	steps := make([][]step, len(rows))
	for i, row := range rows {
		steps[i] = byKey[v.KeyOf(row)]
	}
	return steps, nil
}

// editedSince reports whether anyone has edited a row since the change: in some columns or, if those are nil, in any.
//
// Where the journal leads without a gap from then to now, it decides. If all its changes were undone, what
// still differs, such as a counter, is the database's doing. If one stands, that is an edit even though it
// left every value as it was: otherwise the answer would tell an agent that it had guessed a masked one.
// A gap is work from outside, or entries from a machine whose clock is behind, and the values decide.
func (u *undoer) editedSince(row *journal.Row, now schema.Row, later []step, columns []*catalog.Column) (bool, error) {
	if len(later) >= maxLater {
		return true, nil
	}
	state, standing, met := row.After, map[string]bool{}, map[string]bool{}
	for _, next := range append(later, step{Row: &journal.Row{Before: now, After: now}}) {
		switch gap, err := u.differ(row, now, state, next.Before, columns); {
		case err != nil:
			return false, err
		case gap:
			return u.differ(row, now, row.After, now, columns)
		case met[next.undoes]:
			delete(standing, next.undoes)
		case next.id == "":
		case columns == nil || next.Before == nil || next.After == nil || slices.ContainsFunc(columns, next.Touches):
			standing[next.id] = true
		}
		state, met[next.id] = next.After, next.id != ""
	}
	return len(standing) > 0, nil
}

// differ reports whether two states of a row differ in one of some columns or, if those are nil, in any that people write.
func (u *undoer) differ(row *journal.Row, now, a, b schema.Row, columns []*catalog.Column) (bool, error) {
	if a == nil || b == nil {
		return (a == nil) != (b == nil), nil
	}
	differs := func(column *catalog.Column) bool { return !a[column.Index].Same(b[column.Index]) }
	if columns != nil {
		return slices.ContainsFunc(columns, differs), nil
	}
	for _, column := range row.View.Columns {
		if differs(column) && isRestorable(row, column) {
			columns = append(columns, column)
		}
	}
	if slices.ContainsFunc(columns, func(column *catalog.Column) bool { return slices.Contains(row.Assigned, column) }) {
		return true, nil
	}
	stamped, err := u.areStamped(row.View, now, columns)
	return !stamped, err
}
