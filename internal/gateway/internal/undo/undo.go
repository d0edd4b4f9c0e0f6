// Package undo puts back the rows of a recorded change exactly, or refuses. It knows nothing of what triggers do:
// it makes the writes, and reads the rows back.
package undo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// Request is what an agent asks of an undo tool.
type Request struct {
	write.Control
	Tool, ID string
	// Only, unless "", is the op that the change must have.
	Only journal.Op
	// InPerson is set if a person asks, and no agent. An admin then need not pass the write rules.
	InPerson bool
}

// undoer reverses one change.
type undoer struct {
	*write.Tx
	id string // of the change
	// now holds each of its rows as the undo of its step finds it, or nil.
	now map[*journal.Row]schema.Row
	// obstacles end a sentence on why a row cannot be put back.
	obstacles map[*journal.Row]string
	// drifted holds the keys of the rows in which others have since edited columns that the change did not set.
	drifted   map[string]bool
	unstamped map[string]bool // the lists of columns that areStamped has found not to be
}

func newUndoer(tx *write.Tx, id string) *undoer {
	return &undoer{
		Tx: tx, id: id, now: map[*journal.Row]schema.Row{}, obstacles: map[*journal.Row]string{}, drifted: map[string]bool{}, unstamped: map[string]bool{},
	}
}

// Apply puts back every row of an entry that Admit has passed, and returns that as a change of its own.
func (r Request) Apply(tx *write.Tx, v *scope.View, entry *journal.Record) (*journal.Change, error) {
	original, err := tx.Journal.Load(v, entry)
	if err != nil {
		return nil, err
	}
	// Every row is checked, and locked, before any is touched.
	u := newUndoer(tx, entry.ID)
	if err := u.findObstacles(original); err != nil {
		return nil, err
	}
	// Asked after the locks, for which an undo in another process may have been first.
	if undone, err := tx.Journal.UndoneBy(entry); err != nil || undone[entry.ID] != "" {
		return nil, cmp.Or(err, journal.ErrUndone)
	}
	undo := &journal.Change{Op: journal.OpUndo, Undoes: entry.ID}
	if batch := tx.Manifest.Tool(entry.Tool); entry.Op == journal.OpBatch && batch != nil && policy.WaitsWhole(tx.Caller, nil, batch) {
		tx.Await(batch)
	}
	for _, part := range slices.Backward(original.Parts()) {
		if len(undo.Rows) > 0 { // the later steps have moved them
			if err := u.reread(part.Rows); err != nil {
				return nil, err
			}
		}
		reversed, err := u.undoPart(part, tx.Manifest.Tool(cmp.Or(part.Tool, entry.Tool)), !r.InPerson || !tx.IsAdmin(), func(rows int) {
			if len(original.Rows) > 1 {
				progress.Report(tx.Ctx, len(undo.Rows)+rows, len(original.Rows), "rows")
			}
		})
		if err != nil {
			return nil, err
		}
		undo.Rows = append(undo.Rows, reversed...)
	}
	if slices.ContainsFunc(original.Rows, func(row *journal.Row) bool { return row.Dropped }) {
		tx.Note("The values of columns that were dropped since are not put back.")
	}
	undo.View = undo.Rows[0].View
	return undo, nil
}

// undoPart reverses a change, or one step of a batch, with every check. It reports how many of its rows it has come to.
// tool is the one that made it, or nil if that is gone.
func (u *undoer) undoPart(part *journal.Change, tool *manifest.Tool, underRules bool, report func(rows int)) ([]*journal.Row, error) {
	if err := u.AwaitIfDue(tool, part.Rows); err != nil { // what needed a person needs one to be taken back
		return nil, err
	}
	done, guards := 0, map[*journal.Row]*write.Guard{}
	reversed, err := u.putAllBack(part.Rows, func(run []*journal.Row) error {
		// Conflicts are told only once the rows are known to be in the caller's scope, for which their parents must be back.
		list, err := u.conflictsOf(part.Op, run)
		if err == nil {
			list, err = u.checkLineages(run, list)
		}
		if err := cmp.Or(err, list.refusal()); err != nil {
			return err
		}
		done += len(run)
		report(done)
		guard := u.guard(tool, run)
		if underRules {
			guard = guard.WithRules()
		}
		guards[run[0]] = guard
		return u.nameRow(part, run[0].View, guard.Whole(guard.Before()))
	})
	if err != nil {
		return nil, err
	}
	left := reversed
	for run := range journal.Runs(part.Rows) {
		if guard := guards[run[0]]; guard != nil {
			if err := guard.Whole(guard.After(journal.Pick(left[:len(run)], (*journal.Row).Outcome)...)); err != nil {
				return nil, u.nameRow(part, run[0].View, err)
			}
		}
		left = left[len(run):]
	}
	return reversed, u.CheckKept(&journal.Change{Op: journal.OpUndo, Rows: reversed})
}

// nameRow says which of many rows a rule refuses.
func (u *undoer) nameRow(part *journal.Change, v *scope.View, err error) error {
	if part.Op.IsBulk() || part.Tool != "" {
		return u.Blame(v, err)
	}
	return err
}

// Rehearse undoes a delete that has just been made, and takes that back. Only the database knows whether its types,
// constraints and triggers would let the rows return as they were.
func Rehearse(tx *write.Tx, deleted *journal.Change) error {
	u := newUndoer(tx, "")
	for _, row := range deleted.Rows {
		u.now[row] = row.After
	}
	notes := slices.Clone(tx.Notes)
	failed, err := tx.Conn.Rehearse(tx.Ctx, func() error {
		_, err := u.putAllBack(deleted.Rows, func([]*journal.Row) error { return nil })
		return err
	})
	tx.Notes = notes
	switch refused := refusal.Of(failed); {
	case err != nil:
		return err
	case refused != nil:
		return write.ErrIrreversible(strings.TrimPrefix(refused.Message, cannotUndo))
	case db.Is(failed, db.Forbidden): // an account that may insert can still undo it
		return nil
	}
	return failed
}

// checkLineages refuses rows that would not be the caller's, and adds a conflict for each that would return to a
// parent which is not whose it was: its key may be another row's by now.
func (u *undoer) checkLineages(run []*journal.Row, list conflicts) (conflicts, error) {
	v := run[0].View
	lineages, err := u.Trace(v, journal.Pick(run, (*journal.Row).Earliest), false)
	if err != nil {
		return nil, err
	}
	inScope, err := u.AllInScope(v, lineages)
	if !inScope {
		return nil, cmp.Or(err, refusal.Denied.Errorf("Some rows of that change are out of your reach, so it cannot be undone. Nothing was written; ask an admin."))
	}
	for i, row := range run {
		returns := row.After == nil || len(row.Scope) > 1
		if returns && len(row.Scope) > 0 && row.Scope[0].ParentsDiffer(lineages[i]) {
			list.add(v, row.Before, "had a parent whose key now belongs to another owner, unit or team")
		}
	}
	return list, nil
}

// guard returns that of the write which the undo of a run amounts to. To bring back a deleted row is to create it.
func (u *undoer) guard(tool *manifest.Tool, run []*journal.Row) *write.Guard {
	v, intents := run[0].View, make([]write.Intent, len(run))
	for i, row := range run {
		in := write.Intent{Before: u.now[row], After: u.wanted(row), Assigned: restorable(row)}
		if in.Before != nil {
			in.Assigned = slices.DeleteFunc(in.Assigned, func(column *catalog.Column) bool { return column.AutoOnly || slices.Contains(v.Identity, column) })
		}
		for _, column := range row.Assigned {
			if f := v.FieldOf(column); row.Op == journal.OpUpdate && (f == nil || !write.IsUnchanged(f, in.Before, in.After)) {
				in.Chosen = append(in.Chosen, column)
			}
		}
		in.Chosen = slices.DeleteFunc(in.Chosen, func(column *catalog.Column) bool {
			spec := v.Entity.Column(column.Name)
			return spec == nil || spec.IsServerSet()
		})
		intents[i] = in
	}
	switch run[0].Op {
	case journal.OpCreate:
		return u.ApprovalGuard(tool, v, journal.OpDelete, intents...)
	case journal.OpUpdate:
		return u.ApprovalGuard(tool, v, journal.OpUpdate, intents...)
	default:
		return u.ApprovalGuard(tool, v, journal.OpCreate, intents...)
	}
}
