package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// CheckKept notes whose each row was and is. It refuses a write that leaves one out of the caller's scope, as a
// default, a trigger, or a parent that has just changed hands can bring about, unless the scope allows a transfer. The parents are locked only now: a
// trigger that updates one would otherwise deadlock two writes under it.
func (tx *Tx) CheckKept(ch *Change) error {
	if err := cmp.Or(tx.traceAll(ch.Rows, sideBefore), tx.traceAll(ch.Rows, sideAfter)); err != nil {
		return err
	}
	v := ch.Rows[0].View
	switch outside, err := ch.firstLost(tx.Judge); {
	case err != nil:
		return err
	case outside == ch.Rows[0]:
		return errNotKept(v)
	case outside != nil:
		return refusal.Denied.Errorf("The write would leave rows of %q out of your reach, so nothing was written.", outside.View.Name)
	}
	if v.Parent == nil || !v.Parent.SoftDeletes() || ch.Op == journal.OpUndo || ch.Op == journal.OpDelete {
		return nil
	}
	for _, row := range ch.Rows {
		target := v.ViaKey.Target(row.After)
		if target == nil || tx.visible[referenceTo(v.ViaKey, target)] {
			continue
		}
		hidden, err := tx.Exists(v.Parent, expr.Not{X: expr.IsTrue{X: v.Parent.Visible()}}, v.Parent.Among(v.ViaKey.ParentColumns, target))
		if err != nil || hidden {
			return cmp.Or(err, errNotKept(v))
		}
	}
	return nil
}

func errNotKept(v *scope.View) error {
	switch {
	case v.Rule.HasReadIf() || v.TakesOwner():
		const message = "The write would leave the row out of your sight, so nothing was written."
		v.Access.Audit(state.Event{Kind: state.Denied, Table: v.Entity.Table, Reason: string(policy.BrokenRule), Detail: message})
		return refusal.Denied.Errorf(message)
	case v.Parent != nil:
		return refusal.Denied.Errorf("The row would not belong to any %s that was found, so nothing was written.", v.Parent.Entity.Slug)
	}
	return refusal.Denied.Errorf("The database would give the row to someone else, so nothing was written. Tell the user.")
}

// firstLost returns the first row of the first run that the change leaves out of its author's scope, or nil.
func (ch *Change) firstLost(j *lineage.Judge) (*journal.Row, error) {
	for run := range journal.Runs(ch.Rows) {
		v, lineages := run[0].View, ch.lineagesOf(run)
		var left []schema.Row
		if ch.Op != journal.OpDelete && ch.Op != journal.OpSoftDelete && run[0].After != nil {
			left = journal.Pick(run, (*journal.Row).Latest)
		}
		if s := v.Entity.Scope; s != nil && s.AllowTransfer && left != nil && ch.Op != journal.OpUndo {
			var err error
			v, err = v.TeamOnly() // the row was the caller's when it was locked
			if err != nil {
				return run[0], err
			}
		}
		kept, err := j.AllInScope(v, lineages)
		if kept {
			kept, err = j.PassReadIf(v, left...)
		}
		if !kept {
			return run[0], err
		}
	}
	return nil, nil
}

// IsInSight reports whether every row of the change, on both sides, is in its view's scope. The rows as they were are
// tested after takeBack, among the others as they were.
func (ch *Change) IsInSight(j *lineage.Judge, takeBack func() error) (bool, error) {
	deletes := ch.Op == journal.OpDelete || ch.Op == journal.OpSoftDelete
	for run := range journal.Runs(ch.Rows) {
		inSight, err := j.AllInScope(run[0].View, ch.lineagesOf(run))
		if inSight && run[0].After != nil && !deletes {
			inSight, err = j.PassReadIf(run[0].View, journal.Pick(run, (*journal.Row).Latest)...)
		}
		if !inSight {
			return false, err
		}
	}
	if err := takeBack(); err != nil {
		return false, err
	}
	for run := range journal.Runs(ch.Rows) {
		// A further row of an undo is one that a cascade left with no parent.
		if run[0].Before == nil || ch.Op == journal.OpUndo && run[0] != ch.Rows[0] && run[0].After != nil {
			continue
		}
		if inSight, err := j.PassReadIf(run[0].View, journal.Pick(run, (*journal.Row).Earliest)...); !inSight {
			return false, err
		}
	}
	return true, nil
}

// lineagesOf returns those of a run. A row that ON DELETE SET NULL leaves with no parent is nobody's, and that side of
// it does not count.
func (ch *Change) lineagesOf(run []*journal.Row) (lineages []journal.Lineage) {
	for _, row := range run {
		for i, l := range row.Scope {
			detached := row != ch.Rows[0] && len(row.Scope) > 1 &&
				!slices.ContainsFunc(schema.Pick(row.Sides()[i], row.Assigned), func(v value.Value) bool { return !v.IsNull() })
			if !detached {
				lineages = append(lineages, l)
			}
		}
	}
	return lineages
}

// traceAll adds to each row's scope the lineage of the side that pick returns, unless that is nil. The parents
// keep their owners until the commit.
func (tx *Tx) traceAll(rows []*journal.Row, pick func(*journal.Row) schema.Row) error {
	for run := range journal.Runs(rows) {
		sides := journal.Pick(run, pick)
		lineages, err := tx.Trace(run[0].View, sides, true)
		if err != nil {
			return err
		}
		for i, row := range run {
			if sides[i] != nil && (len(row.Scope) == 0 || !row.Scope[0].Equal(lineages[i])) {
				row.Scope = append(row.Scope, lineages[i])
			}
		}
	}
	return nil
}

func sideBefore(row *journal.Row) schema.Row {
	if row.Scope != nil { // a cascade has traced it
		return nil
	}
	return row.Before
}

// sideAfter is nil for a row that keeps its owner and its parent, which has one lineage.
func sideAfter(row *journal.Row) schema.Row {
	columns := lineage.Columns(row.View)
	if row.Before != nil && row.After != nil && slices.Equal(schema.Pick(row.Before, columns), schema.Pick(row.After, columns)) {
		return nil
	}
	return row.After
}
