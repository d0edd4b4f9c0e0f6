package undo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// putAllBack reverses rows, and returns what that did to each. It refuses unless they read back as they were. check may
// stop it before each run.
func (u *undoer) putAllBack(rows []*journal.Row, check func(run []*journal.Row) error) (undo []*journal.Row, err error) {
	var last reversal
	for run := range journal.Runs(rows) {
		if err := check(run); err != nil {
			return nil, err
		}
		last, err = u.reverse(run[0].View, run)
		if err != nil {
			return nil, blame(run[0].View, err)
		}
		for i, row := range last.rows {
			row.Cascaded = run[i].Cascaded
		}
		undo = append(undo, last.rows...)
	}
	return undo, u.readBack(rows, undo, last.stored)
}

// reversal is what putting back a run did to each row. stored, unless nil, has them as the database then held them.
type reversal struct {
	rows   []*journal.Row
	stored []schema.Row
}

// reverse puts back rows of one table and op.
func (u *undoer) reverse(v *scope.View, run []*journal.Row) (reversal, error) {
	if run[0].Op == journal.OpCreate {
		rows, err := u.remove(v, run)
		return reversal{rows: rows}, err
	}
	if err := u.guardParents(v, run); err != nil {
		return reversal{}, err
	}
	if run[0].Op == journal.OpDelete {
		return u.restore(v, run)
	}
	rows, err := u.revert(v, run)
	return reversal{rows: rows}, err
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
	slices.Reverse(rows)
	err := u.Delete(reversed, wavesOf(v, rows)...)
	if culprit, ok := errors.AsType[*write.RowError](err); ok && write.IsRowFault(err) {
		return nil, u.Located(strings.TrimSuffix(write.OnRow(v, culprit.Row, "cannot be removed"), "."), err)
	}
	return reversed, err
}

// wavesOf splits rows before each that an earlier one of its wave refers to.
func wavesOf(v *scope.View, rows []schema.Row) (waves [][]schema.Row) {
	keys := slices.DeleteFunc(slices.Clone(v.Referrers), func(fk *catalog.ForeignKey) bool { return fk.Child != fk.Parent })
	from, named := 0, map[string]bool{}
	for i, row := range rows {
		if slices.ContainsFunc(keys, func(fk *catalog.ForeignKey) bool { return named[meaningOf(row, fk.ParentColumns)] }) {
			waves, from = append(waves, rows[from:i]), i
			clear(named)
		}
		for _, fk := range keys {
			named[meaningOf(row, fk.Columns)] = true
		}
	}
	return append(waves, rows[from:])
}

// meaningOf returns a text that is the same for keys that a lax collation would take as one.
func meaningOf(row schema.Row, columns []*catalog.Column) (text string) {
	for _, cell := range schema.Pick(row, columns) {
		text += strings.ToLower(strings.TrimSpace(cell.String())) + "\x00"
	}
	return text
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
	return slices.DeleteFunc(slices.Clone(row.View.Columns), func(column *catalog.Column) bool { return !isRestorable(row, column) })
}

func isRestorable(row *journal.Row, column *catalog.Column) bool {
	return !column.Generated && !slices.Contains(row.Added, column)
}

// restore inserts rows that a change deleted.
func (u *undoer) restore(v *scope.View, run []*journal.Row) (reversal, error) {
	rows, from := journal.Pick(run, (*journal.Row).Earliest), 0
	done := reversal{rows: make([]*journal.Row, len(run))}
	for i, row := range run {
		done.rows[i] = &journal.Row{View: v, Op: journal.OpCreate, After: rows[i]}
		if i+1 < len(run) && run[i+1].Home == row.Home {
			continue
		}
		stored, err := u.restoreAt(v, row.Home, rows[from:i+1], restorable(row))
		if err != nil {
			return reversal{}, err
		}
		if write.IsPlain(v) {
			done.stored = append(done.stored, stored...)
		}
		from = i + 1
	}
	homes, err := u.HomesOf(v, rows)
	var list conflicts
	for i, home := range homes {
		if home.Table == nil && run[i].Home != "" || home.Table != nil && home.Name != run[i].Home {
			list.add(v, rows[i], "would come back in another table than it was in, since one inherits from this one")
		}
	}
	return done, cmp.Or(err, list.refusal())
}

// restoreAt inserts rows that had one Home, and returns them as they went in.
func (u *undoer) restoreAt(v *scope.View, home string, rows []schema.Row, columns []*catalog.Column) ([]schema.Row, error) {
	stored := make([]schema.Row, len(rows))
	return stored, u.InHalves(rows, func(from, to int) error {
		for batch := range db.Batches(rows[from:to]) {
			sets := make([]expr.Assignments, len(batch))
			for i, row := range batch {
				sets[i] = expr.Assignments{Columns: columns, Values: schema.Pick(row, columns)}
			}
			made, err := u.InsertAt(v, home, sets...)
			if err != nil {
				return err
			}
			from += copy(stored[from:], made)
		}
		return nil
	})
}

// revert gives changed rows their old values, the last first: it may have taken a unique value from an earlier one.
func (u *undoer) revert(v *scope.View, run []*journal.Row) ([]*journal.Row, error) {
	reversed, intents := make([]*journal.Row, len(run)), make([]write.Intent, len(run))
	var edits []write.Edit
	for i, row := range slices.Backward(run) {
		intents[i] = write.Intent{Before: u.now[row], After: u.wanted(row)}
		edit := editTo(v, intents[i].Before, intents[i].After, v.Columns)
		if len(edit.Columns) > 0 {
			edits = append(edits, edit)
		}
		reversed[i] = &journal.Row{View: v, Op: journal.OpUpdate, Before: edit.Before, After: intents[i].After, Assigned: slices.Clip(edit.Columns)}
		// As in the change, a masked field counts as changed if it was set, whatever it held.
		for _, column := range row.Chosen() {
			if !edit.Has(column) {
				reversed[i].Assigned = append(reversed[i].Assigned, column)
			}
		}
	}
	if err := u.GuardReferrers(v, intents...); err != nil {
		return nil, err
	}
	_, err := u.Assign(v, edits...)
	return reversed, err
}

// wanted returns what an undo should make of a row. What the change left alone stays as it is now, and so does what
// only went along with it and has been edited since.
func (u *undoer) wanted(row *journal.Row) schema.Row {
	if row.Before == nil || row.After == nil {
		return row.Before
	}
	want := slices.Clone(u.now[row])
	for i, old := range row.Before {
		if old != row.After[i] && (want[i] == row.After[i] || !u.hasDrifted(row) || slices.Contains(row.Chosen(), row.View.Columns[i])) {
			want[i] = old
		}
	}
	return want
}

// editTo returns the edit that gives those of the columns that can be written what they have in want.
func editTo(v *scope.View, now, want schema.Row, columns []*catalog.Column) write.Edit {
	edit := write.Edit{Before: now}
	for _, column := range columns {
		if now[column.Index] != want[column.Index] && !column.Generated && !column.AutoOnly && !slices.Contains(v.Identity, column) {
			edit.Assign(column, want[column.Index])
		}
	}
	for _, column := range v.Columns {
		if len(edit.Columns) > 0 && column.Maintained && !column.Generated && !edit.Has(column) { // named, or the database would stamp it
			edit.Assign(column, now[column.Index])
		}
	}
	return edit
}

// blame names the row in an error that was met in putting it back.
func blame(v *scope.View, err error) error {
	culprit, ok := errors.AsType[*write.RowError](err)
	if !ok {
		return err
	}
	row := culprit.Row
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
