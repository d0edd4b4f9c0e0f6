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

// findObstacles locks the change's rows, and compares what it came to for each with the table.
func (u *undoer) findObstacles(ch *journal.Change) error {
	net := ch.Net()
	for _, part := range ch.Parts() {
		for run := range journal.Runs(part.Rows) {
			v := run[0].View
			if err := write.CheckWritable(v); err != nil {
				return err
			}
			if len(v.Identity) == 0 || slices.ContainsFunc(v.Identity, func(column *catalog.Column) bool { return slices.Contains(run[0].Added, column) }) {
				return refusal.Setup.Errorf("%q has no key by which to find the change's rows, so it cannot be undone.", v.Entity.Table)
			}
			if err := u.compare(slices.DeleteFunc(slices.Clone(run), func(row *journal.Row) bool { return net[row] == nil }), net); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare is findObstacles for rows of one table. It stops at as many as a refusal names.
func (u *undoer) compare(run []*journal.Row, net map[*journal.Row]*journal.Row) error {
	found := 0
	for rows := range slices.Chunk(run, maxCompared) {
		if err := u.reread(rows); err != nil {
			return err
		}
		later, err := u.stepsAfter(rows[0].View, journal.Pick(rows, (*journal.Row).Latest))
		if err != nil {
			return err
		}
		for i, row := range rows {
			obstacle, err := u.obstacle(net[row], u.now[row], later[i])
			if obstacle != "" {
				u.obstacles[row], found = obstacle, found+1
			}
			if err != nil || found == maxConflicts {
				return err
			}
		}
	}
	return nil
}

// reread locks rows, and notes how they are now.
func (u *undoer) reread(rows []*journal.Row) error {
	for run := range journal.Runs(rows) {
		now, err := u.Reread(run[0].View, journal.Pick(run, (*journal.Row).Latest))
		if err != nil {
			return err
		}
		for i, row := range run {
			u.now[row] = now[i]
		}
	}
	return nil
}

const gone = "has been deleted since, or is no longer in your reach"

// obstacle ends a sentence on why a row cannot be put back, or is "". Of a row that was there before, only the columns
// that the change set must be as it left them.
func (u *undoer) obstacle(row *journal.Row, now schema.Row, later []step) (string, error) {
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
	edited, err := u.editedSince(row, now, later, nil)
	if edited && row.Before != nil {
		u.drifted[row.Key()] = true
		edited, err = u.editedSince(row, now, later, append([]*catalog.Column{}, row.Chosen()...))
	}
	switch {
	case err != nil:
		return "", err
	case edited:
		return "has been edited since", nil
	case row.Before != nil:
		return "", nil
	}
	filled := slices.DeleteFunc(slices.Clone(row.Added), func(column *catalog.Column) bool { return column.Generated || now[column.Index].IsNull() })
	if stamped, err := u.areStamped(row.View, now, filled); !stamped {
		return "has a value in a column that was added since", err
	}
	return "", nil
}

// conflictsOf returns those of a run, as its step is about to be undone. To the caller, a row that has left their sight
// is gone, whatever else has become of it. What a delete did is tested against read_if once the rows are back.
func (u *undoer) conflictsOf(op journal.Op, run []*journal.Row) (list conflicts, err error) {
	v, now := run[0].View, journal.Pick(run, func(row *journal.Row) schema.Row { return u.now[row] })
	inSight := slices.Repeat([]bool{true}, len(run))
	if !op.Deletes() {
		inSight, err = u.EachPassesReadIf(v, now)
		if err != nil {
			return nil, err
		}
	}
	var edited []schema.Row
	var places []int
	for i, row := range run {
		if row.After != nil && now[i] != nil && (u.obstacles[row] != "" || !row.Cascaded && u.hasDrifted(row)) {
			edited, places = append(edited, now[i]), append(places, i)
		}
	}
	inScope, err := u.EachWouldBeInScope(v, edited)
	if err != nil {
		return nil, err
	}
	for at, i := range places {
		markedSince := v.SoftDelete != nil && run[i].Op == journal.OpUpdate && u.obstacles[run[i]] == "" &&
			!slices.Contains(run[i].Added, v.SoftDelete) && now[i][v.SoftDelete.Index] != run[i].After[v.SoftDelete.Index]
		inSight[i] = inSight[i] && inScope[at] && !markedSince
	}
	for i, row := range run {
		if row.After != nil && (now[i] == nil || !inSight[i]) {
			list.add(v, row.After, gone)
		} else if obstacle := u.obstacles[row]; obstacle != "" {
			list.add(v, row.Latest(), obstacle)
		}
	}
	return list, nil
}

func (u *undoer) hasDrifted(row *journal.Row) bool { return len(u.drifted) > 0 && u.drifted[row.Key()] }
