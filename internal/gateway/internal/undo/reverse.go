package undo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// putAllBack reverses the change, and returns that as a change of its own. It refuses unless the rows read back as
// they were. check may stop it before each run.
func (u *undoer) putAllBack(check func(run []*journal.Row) error) (journal.Change, error) {
	undo := journal.Change{Op: journal.OpUndo, Undoes: u.original.ID}
	for run := range journal.Runs(u.original.Rows) {
		if err := check(run); err != nil {
			return undo, err
		}
		reversed, err := u.reverse(run[0].View, run)
		if err != nil {
			return undo, err
		}
		undo.Rows = append(undo.Rows, reversed...)
	}
	return undo, u.readBack(undo.Rows)
}

// reverse puts back rows of one table and op.
func (u *undoer) reverse(v *scope.View, run []*journal.Row) ([]*journal.Row, error) {
	if run[0].Op == journal.OpCreate {
		return u.remove(v, run)
	}
	if err := u.guardParents(v, run); err != nil {
		return nil, err
	}
	if run[0].Op == journal.OpDelete {
		return u.restore(v, journal.Pick(run, (*journal.Row).Earliest), restorable(run[0]))
	}
	return u.revert(v, run)
}

// remove deletes rows that a change made, the last first, unless others, whoever's they are, have come to refer to them.
func (u *undoer) remove(v *scope.View, run []*journal.Row) ([]*journal.Row, error) {
	rows, reversed := make([]schema.Row, len(run)), make([]*journal.Row, len(run))
	for i, row := range run {
		rows[i], reversed[i] = u.now[row], &journal.Row{View: v, Op: journal.OpDelete, Before: u.now[row]}
	}
	var list conflicts
	for _, fk := range v.Dependents() {
		referred, err := u.StillReferred(fk, rows, maxConflicts)
		if err != nil {
			return nil, err
		}
		for _, row := range referred {
			list.add(v, row, fmt.Sprintf("has rows of %q that depend on it", fk.Child.Name))
		}
	}
	if len(list) > 0 {
		return nil, list.refusal()
	}
	keys := schema.PickAll(rows, v.Identity)
	slices.Reverse(keys)
	batches := db.Batches(keys)
	if slices.ContainsFunc(v.Referrers, func(fk *catalog.ForeignKey) bool { return fk.Child == fk.Parent }) {
		batches = slices.Chunk(keys, 1) // within a statement, the database would choose the order
	}
	return reversed, u.Delete(reversed, slices.Collect(batches)...)
}

// guardParents refuses to point rows at a parent that is gone. Where only the manifest knows the link, the
// row may have had no parent before either, so it goes back with a note.
func (u *undoer) guardParents(v *scope.View, run []*journal.Row) error {
	var list conflicts
	for _, fk := range v.Parents {
		targets, returning := make([][]value.Value, len(run)), map[string]bool{}
		for i, row := range run {
			if target := fk.Target(row.Before); !slices.Equal(target, fk.Target(row.After)) {
				targets[i] = target
			}
			if fk.Parent == fk.Child {
				returning[value.ExactText(schema.Pick(row.Before, fk.ParentColumns))] = true
			}
		}
		found, err := u.Find(query.Lookup{View: u.Whole(fk.Parent), By: fk.ParentColumns}, targets)
		if err != nil {
			return err
		}
		for i, target := range targets {
			switch {
			case target == nil || found.First(target) != nil || returning[value.ExactText(target)]:
			case fk.Enforced:
				list.add(v, run[i].Before, fmt.Sprintf("needs a row of %q that is gone", fk.Parent.Name))
			default:
				u.Note("A row of %s that is put back names a row of %q that does not exist.", v.Entity.Slug, fk.Parent.Name)
			}
		}
	}
	return list.refusal()
}

// restorable returns the columns that an undo can give their recorded values.
func restorable(row *journal.Row) []*catalog.Column {
	return slices.DeleteFunc(slices.Clone(row.View.Columns), func(column *catalog.Column) bool {
		return column.Generated || slices.Contains(row.Added, column)
	})
}

// restore inserts rows that a change deleted.
func (u *undoer) restore(v *scope.View, rows []schema.Row, columns []*catalog.Column) (reversed []*journal.Row, err error) {
	insert := func(rows ...schema.Row) error {
		sets := make([]expr.Assignments, len(rows))
		for i, row := range rows {
			sets[i] = expr.Assignments{Columns: columns, Values: schema.Pick(row, columns)}
		}
		_, err := u.Insert(v, sets...)
		return err
	}
	for batch := range db.Batches(rows) {
		failed, err := u.Conn.Try(u.Ctx, func() error { return insert(batch...) })
		if err != nil {
			return nil, err
		}
		for _, row := range batch {
			if failed != nil { // one at a time, to learn which
				if err := insert(row); err != nil {
					return nil, blame(v, row, err)
				}
			}
			reversed = append(reversed, &journal.Row{View: v, Op: journal.OpCreate, After: row})
		}
	}
	return reversed, nil
}

// revert gives changed rows their old values.
func (u *undoer) revert(v *scope.View, run []*journal.Row) (reversed []*journal.Row, err error) {
	for _, row := range run {
		now := u.now[row]
		if err := u.GuardReferrers(v, now, wanted(row, now)); err != nil {
			return nil, blame(v, row.Before, err)
		}
		reverted, err := u.putBack(v, now, wanted(row, now), v.Columns)
		if err != nil {
			return nil, blame(v, row.Before, err)
		}
		// As in the change, a masked field counts as changed if it was set, whatever it held.
		for _, column := range row.Assigned {
			if !slices.Contains(reverted.Assigned, column) {
				reverted.Assigned = append(reverted.Assigned, column)
			}
		}
		reversed = append(reversed, reverted)
	}
	return reversed, nil
}

// wanted returns what an undo should make of a row. What the change left alone stays as it is now.
func wanted(row *journal.Row, now schema.Row) schema.Row {
	if row.Before == nil || row.After == nil {
		return row.Before
	}
	want := slices.Clone(now)
	for i, old := range row.Before {
		if old != row.After[i] {
			want[i] = old
		}
	}
	return want
}

// putBack gives those of the columns that can be written what they have in want.
func (u *undoer) putBack(v *scope.View, now, want schema.Row, columns []*catalog.Column) (*journal.Row, error) {
	var set expr.Assignments
	for _, column := range columns {
		if !column.Generated && !column.AutoOnly && !slices.Contains(v.Identity, column) && now[column.Index] != want[column.Index] {
			set.Assign(column, want[column.Index])
		}
	}
	if len(set.Columns) == 0 {
		return &journal.Row{View: v, Op: journal.OpUpdate, Before: now, After: now}, nil
	}
	for _, column := range v.Columns {
		if column.Maintained && !column.Generated && !set.Has(column) { // named, or the database would stamp it
			set.Assign(column, now[column.Index])
		}
	}
	return u.Update(v, now, set)
}

// blame names the row in an error that was met in putting it back.
func blame(v *scope.View, row schema.Row, err error) error {
	if refused := refusal.Of(err); refused != nil {
		return refused.Code.Errorf("%s %s", write.OnRow(v, row, "cannot be put back"), refused.Message)
	}
	fault, ok := errors.AsType[*db.Fault](err)
	if !ok || !write.IsRowFault(err) {
		return err
	}
	var fields []string
	for _, name := range fault.Columns {
		if column := v.Column(name); column != nil && v.FieldOf(column) != nil {
			fields = append(fields, v.FieldOf(column).Name)
		}
	}
	subject, what := cmp.Or(names.QuoteAll(fields), "a column"), "had values that a type, rule or trigger of the database now refuses"
	switch fault.Kind {
	case db.Duplicate:
		what = "had a value of " + subject + " that is taken again"
	case db.NotNull:
		what = "had no value of " + subject + " that is now required"
	default:
	}
	return conflicts{write.OnRow(v, row, what)}.refusal()
}
