package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/query"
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
func (tx *Tx) CheckKept(ch *journal.Change) error {
	if err := cmp.Or(tx.traceAll(ch.Rows, sideBefore), tx.traceAll(ch.Rows, sideAfter)); err != nil {
		return err
	}
	for run := range journal.Runs(ch.Rows) {
		lost, err := tx.firstLost(ch.Op, run)
		if lost == nil && err == nil && ch.Op != journal.OpUndo && !ch.Op.Deletes() {
			lost, err = tx.firstUnderDeletedParent(run)
		}
		switch {
		case err != nil:
			return err
		case lost == nil:
		case lost.Cascaded:
			return refusal.Denied.Errorf("The write would leave rows of %q out of your reach, so nothing was written.", lost.View.Name)
		case ch.Op.IsBulk():
			return tx.Blame(lost.View, inRow(lost.Before, errNotKept(lost.View)))
		default:
			return errNotKept(lost.View)
		}
	}
	return nil
}

// firstUnderDeletedParent returns a row whose via parent is marked as deleted, or nil.
func (tx *Tx) firstUnderDeletedParent(run []*journal.Row) (*journal.Row, error) {
	v := run[0].View
	if v.Parent == nil || !v.Parent.SoftDeletes() {
		return nil, nil
	}
	targets := v.ViaKey.Targets(journal.Pick(run, (*journal.Row).Outcome))
	for i, target := range targets {
		if tx.visible[referenceTo(v.ViaKey, target)] {
			targets[i] = nil
		}
	}
	hidden, err := tx.Find(query.Lookup{View: v.Parent, By: v.ViaKey.ParentColumns, Where: expr.Not{X: expr.IsTrue{X: v.Parent.Visible()}}}, targets)
	if at := slices.IndexFunc(targets, func(target []value.Value) bool { return hidden.First(target) != nil }); at >= 0 {
		return run[at], err
	}
	return nil, err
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

// staysInSight reports whether a row must be one that its caller can read, once a change of some op is made.
func staysInSight(op journal.Op, row *journal.Row) bool {
	return row.After != nil && row.Op != journal.OpSoftDelete && (!row.Cascaded || op == journal.OpUndo)
}

// firstLost returns the first row of a run that a change leaves out of its author's scope, or nil.
func (tx *Tx) firstLost(op journal.Op, run []*journal.Row) (_ *journal.Row, err error) {
	v, stays := run[0].View, staysInSight(op, run[0])
	if s := v.Entity.Scope; s != nil && s.AllowTransfer && stays && op != journal.OpUndo {
		v, err = v.TeamOnly() // the row was the caller's when it was locked
		if err != nil {
			return nil, err
		}
	}
	lost, err := firstOutOfScope(tx.Judge, v, run)
	if lost != nil || err != nil || !stays {
		return lost, err
	}
	passes, err := tx.EachPassesReadIf(v, journal.Pick(run, (*journal.Row).Outcome))
	if at := slices.Index(passes, false); at >= 0 {
		return run[at], err
	}
	return nil, err
}

// firstOutOfScope returns the first row of a run that has a lineage out of a view's scope, or nil. A row that ON DELETE
// SET NULL leaves with no parent is nobody's, and that side of it does not count.
func firstOutOfScope(j *lineage.Judge, v *scope.View, run []*journal.Row) (*journal.Row, error) {
	var lineages []journal.Lineage
	var owners []*journal.Row
	for _, row := range run {
		for i, l := range row.Scope {
			detached := row.Cascaded && len(row.Scope) > 1 &&
				!slices.ContainsFunc(schema.Pick(row.Sides()[i], row.Assigned), func(v value.Value) bool { return !v.IsNull() })
			if !detached {
				lineages, owners = append(lineages, l), append(owners, row)
			}
		}
	}
	verdicts, err := j.Verdicts(v, lineages)
	if at := slices.IndexFunc(verdicts, func(verdict lineage.Verdict) bool { return verdict != lineage.InScope }); at >= 0 {
		return owners[at], err
	}
	return nil, err
}

// IsInSight reports whether every row of a change, on both sides, is in its view's scope. The rows as they were are
// tested after takeBack, among the others as they were.
func IsInSight(j *lineage.Judge, ch *journal.Change, takeBack func() error) (bool, error) {
	for run := range journal.Runs(ch.Rows) {
		if lost, err := firstOutOfScope(j, run[0].View, run); lost != nil || err != nil {
			return false, err
		}
	}
	pass := func(rows []*journal.Row, side func(*journal.Row) schema.Row) (bool, error) {
		for run := range journal.Runs(rows) {
			if inSight, err := j.PassReadIf(run[0].View, journal.Pick(run, side)...); !inSight {
				return false, err
			}
		}
		return true, nil
	}
	net := ch.Net()
	left := slices.DeleteFunc(slices.Clone(ch.Rows), func(row *journal.Row) bool { return net[row] == nil || !staysInSight(ch.Op, row) })
	if inSight, err := pass(left, (*journal.Row).Outcome); !inSight {
		return false, err
	}
	if err := takeBack(); err != nil {
		return false, err
	}
	// An undo finds a row that a cascade changed with no parent.
	return pass(slices.DeleteFunc(ch.Originals(), func(row *journal.Row) bool { return row.Cascaded && ch.Op == journal.OpUndo }), (*journal.Row).Earliest)
}

// traceAll adds to each row's scope the lineage of the side that pick returns, unless that is nil. The parents
// keep their owners until the commit.
func (tx *Tx) traceAll(rows []*journal.Row, pick func(*journal.Row) schema.Row) error {
	for run := range journal.Runs(rows) {
		sides := journal.Pick(run, pick)
		if !slices.ContainsFunc(sides, func(side schema.Row) bool { return side != nil }) {
			continue
		}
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
	differs := func(column *catalog.Column) bool { return row.Before[column.Index] != row.After[column.Index] }
	if row.Before != nil && row.After != nil && !slices.ContainsFunc(lineage.Columns(row.View), differs) {
		return nil
	}
	return row.After
}
