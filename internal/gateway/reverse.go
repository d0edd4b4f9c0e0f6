package gateway

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/value"
)

var (
	errUndone     = refuse("That change has been undone already.")
	errOutOfReach = refuse("Some rows of that change are out of your reach, so it cannot be undone. Nothing was written; ask an admin.")
)

// reverse puts back every row of a recorded change, and returns that as a change of its own.
func (src *source) reverse(r *record) (*change, error) {
	c := src.c
	original, err := src.load(r)
	if err != nil {
		return nil, err
	}
	// Every row is checked, and locked, before any is touched.
	now := map[*rowChange][]value.Value{}
	found := map[*rowChange]conflicts{} // by the first row of each run
	for run := range runs(original.rows) {
		var list conflicts
		if err := list.find(r.ID, run, now); err != nil {
			return nil, err
		}
		found[run[0]] = list
	}
	// Asked after the locks, for which an undo in another process may have been first.
	if undone, err := c.undoneBy(r.ID); err != nil || undone[r.ID] != "" {
		return nil, cmp.Or(err, errUndone)
	}
	done := 0
	undo, err := original.putAllBack(now, func(run []*rowChange) error {
		// Conflicts are told only once the rows are known to be in the caller's scope, for which their parents must be back.
		list, err := run[0].src.checkLineages(run, found[run[0]])
		if done += len(run); err == nil && len(original.rows) > 1 {
			progress.Report(c.ctx, done, len(original.rows), "rows")
		}
		return cmp.Or(err, list.refusal())
	})
	if slices.ContainsFunc(original.rows, func(rc *rowChange) bool { return rc.lost }) {
		c.notes = append(c.notes, "The values of columns that were dropped since are not put back.")
	}
	return undo, err
}

// checkLineages refuses rows that would not be the caller's, and adds a conflict for each that would return to a
// parent which is not whose it was: its key may be another row's by now.
func (src *source) checkLineages(run []*rowChange, list conflicts) (conflicts, error) {
	lineages, err := src.trace(rowsOf(run, func(rc *rowChange) []value.Value { return rc.sides()[0] }), false)
	if err != nil {
		return nil, err
	}
	held, err := src.allJudged(lineages)
	if !held {
		return nil, cmp.Or(err, errOutOfReach)
	}
	for i, rc := range run {
		returns := rc.after == nil || len(rc.scope) > 1
		if returns && len(rc.scope) > 0 && rc.scope[0].parentsDiffer(lineages[i]) && len(list) < maxConflicts {
			list.add(src, rc.before, "had a parent whose key now belongs to another owner, unit or team")
		}
	}
	return list, nil
}

// putAllBack reverses a change whose rows are as now has them, and returns that as a change of its own. It refuses
// unless they read back as they were. check may stop it before each run.
func (ch *change) putAllBack(now map[*rowChange][]value.Value, check func(run []*rowChange) error) (*change, error) {
	undo := &change{op: OpUndo, undoes: ch.id}
	for run := range runs(ch.rows) {
		if err := check(run); err != nil {
			return nil, err
		}
		reversed, err := run[0].src.reverseRun(run, now)
		if err != nil {
			return nil, err
		}
		undo.rows = append(undo.rows, reversed...)
	}
	return undo, readBack(ch, undo)
}

// reverseRun puts back rows of one table and op.
func (src *source) reverseRun(run []*rowChange, now map[*rowChange][]value.Value) ([]*rowChange, error) {
	if run[0].op == OpCreate {
		return src.remove(run, now)
	}
	if err := src.guardParents(run); err != nil {
		return nil, err
	}
	if run[0].op == OpDelete {
		return src.restore(rowsOf(run, (*rowChange).latest), run[0].restorable())
	}
	return src.revert(run, now)
}

// remove deletes rows that a change made, the last first.
func (src *source) remove(run []*rowChange, now map[*rowChange][]value.Value) ([]*rowChange, error) {
	rows, reversed := make([][]value.Value, len(run)), make([]*rowChange, len(run))
	for i, rc := range run {
		rows[i], reversed[i] = now[rc], &rowChange{src: src, op: OpDelete, before: now[rc]}
	}
	if err := src.guardDependents(rows); err != nil {
		return nil, err
	}
	keys := pickAll(rows, src.identity())
	slices.Reverse(keys)
	groups := batches(keys)
	if slices.ContainsFunc(src.table.Referrers, func(fk *catalog.ForeignKey) bool { return fk.Child == src.table }) {
		groups = slices.Chunk(keys, 1) // within a statement, the database would choose the order
	}
	return reversed, src.c.deleteRows(reversed, slices.Collect(groups)...)
}

// restorable returns the columns that an undo gives to a deleted row.
func (rc *rowChange) restorable() []*catalog.Column {
	return slices.DeleteFunc(slices.Clone(rc.src.table.Columns), func(column *catalog.Column) bool {
		return column.Generated || slices.Contains(rc.unknown, column)
	})
}

// restore inserts rows that a change deleted.
func (src *source) restore(rows [][]value.Value, columns []*catalog.Column) (reversed []*rowChange, err error) {
	c := src.c
	for batch := range batches(rows) {
		failed, err := c.conn.Try(c.ctx, func() error {
			_, err := src.insert(columns, pickAll(batch, columns)...)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, row := range batch {
			if failed != nil { // one at a time, to learn which
				if _, err := src.insert(columns, pickCells(row, columns)); err != nil {
					return nil, src.blame(row, err)
				}
			}
			reversed = append(reversed, &rowChange{src: src, op: OpCreate, after: row})
		}
	}
	return reversed, nil
}

// revert gives changed rows their old values.
func (src *source) revert(run []*rowChange, now map[*rowChange][]value.Value) (reversed []*rowChange, err error) {
	for _, rc := range run {
		columns := slices.DeleteFunc(slices.Clone(src.table.Columns), func(column *catalog.Column) bool {
			return rc.before[column.Index] == rc.after[column.Index]
		})
		if err := src.guardReferrers(now[rc], (&assignments{columns: columns, values: pickCells(rc.before, columns)}).over(now[rc])); err != nil {
			return nil, src.blame(rc.before, err)
		}
		reverted, err := src.putBack(now[rc], rc.before, columns)
		if err != nil {
			return nil, src.blame(rc.before, err)
		}
		// As in the change, a masked field counts as changed if it was set, whatever it held.
		for _, column := range rc.assigned {
			if !slices.Contains(reverted.assigned, column) {
				reverted.assigned = append(reverted.assigned, column)
			}
		}
		reversed = append(reversed, reverted)
	}
	return reversed, nil
}

// putBack gives those of the columns that can be written what they had in was.
func (src *source) putBack(row, was []value.Value, columns []*catalog.Column) (*rowChange, error) {
	var a assignments
	for _, column := range columns {
		if !column.Generated && !column.AutoOnly && !slices.Contains(src.identity(), column) && row[column.Index] != was[column.Index] {
			a.set(column, was[column.Index])
		}
	}
	if len(a.columns) == 0 {
		return &rowChange{src: src, op: OpUpdate, before: row, after: row}, nil
	}
	for _, column := range src.table.Columns {
		if column.Maintained && !column.Generated && !a.has(column) { // named, or MySQL would stamp it
			a.set(column, row[column.Index])
		}
	}
	return src.update(OpUpdate, row, &a)
}
