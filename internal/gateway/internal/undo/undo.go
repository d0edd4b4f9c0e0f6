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
	"github.com/postern/postern/internal/gateway/internal/lineage"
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

// ErrNoChange is the same for a change that does not exist and for one that is someone else's.
var ErrNoChange = refusal.NotFound.Errorf("Change not found, or not yours to undo. You may undo your own changes while you have the tool and the rows, " +
	"and an admin any in their scope. If the row's parent was deleted since, undo that first. Call list_changes to see the ids.")

var errUndoOfUndo = refusal.Invalid.Errorf("An undo cannot be undone. Make the change again.")

// Admit returns the view of an entry's first row, if the caller may ask for its undo.
func (r Request) Admit(j *lineage.Judge, entry *journal.Record) (*scope.View, error) {
	own := entry.IsBy(j.Caller)
	switch {
	case !entry.Op.IsOfRows() && (own || j.IsAdmin()):
		return nil, refusal.Invalid.Errorf("This entry records a %s call, whose work Postern does not know row by row, so it cannot be undone.", entry.Op)
	case own && entry.Op == journal.OpUndo:
		return nil, errUndoOfUndo
	case !entry.Op.IsOfRows() || !HasTools(j.Access, entry):
		return nil, ErrNoChange
	}
	v, err := j.Open(j.Schema.Entity(entry.Table))
	if err != nil {
		return nil, err
	}
	switch reaches, err := Reaches(j, v, entry); {
	case !reaches:
		return nil, cmp.Or(err, ErrNoChange)
	case entry.Unreadable != "":
		return nil, refusal.Setup.Errorf("%s Nothing was written.", entry.Unreadable)
	case r.Only != "" && entry.Op != r.Only:
		return nil, refusal.Invalid.Errorf("That id is not an import's. Use undo_change.")
	case entry.Op == journal.OpUndo:
		return nil, errUndoOfUndo
	}
	return v, nil
}

// HasTools reports whether the caller has the tools to undo an entry, and puts in reach the teams in which they do.
func HasTools(a *scope.Access, entry *journal.Record) bool {
	e := a.Schema.Entity(entry.Table)
	if e == nil {
		return false
	}
	var tools []*manifest.Tool
	if a.IsAdmin() {
		tools = a.Readers(e)
	}
	if tool := a.Manifest.Tool(entry.Tool); (entry.IsBy(a.Caller) || a.IsAdmin()) && tool != nil && tool.Entity == e && tool.Writes() && a.May(tool) {
		tools = append(tools, tool)
	}
	a.Teams = a.Caller.TeamsFor(tools...)
	return policy.MayUse(a.Manifest, a.Caller, tools)
}

// Reaches reports whether an entry's row was the caller's on both sides of the change, and would be now.
func Reaches(j *lineage.Judge, v *scope.View, entry *journal.Record) (bool, error) {
	was, err := j.WasInScope(v, []*journal.Record{entry})
	if err == nil {
		err = j.DropUnreadable(v, []*journal.Record{entry}, was)
	}
	if err != nil || !was[0] {
		return false, err
	}
	return j.WouldBeInScope(v, entry.On(v).Sides()...)
}

// undoer reverses one change.
type undoer struct {
	*write.Tx
	original *journal.Change
	// now holds each of its rows as the undo found it, or nil.
	now map[*journal.Row]schema.Row
}

// Apply puts back every row of an entry that Admit has passed, and returns that as a change of its own.
func (r Request) Apply(tx *write.Tx, v *scope.View, entry *journal.Record) (*write.Change, error) {
	original, err := tx.Journal.Load(v, entry)
	if err != nil {
		return nil, err
	}
	u := &undoer{Tx: tx, original: original, now: map[*journal.Row]schema.Row{}}
	// Every row is checked, and locked, before any is touched.
	found := map[*journal.Row]conflicts{} // by the first row of each run
	for run := range journal.Runs(original.Rows) {
		found[run[0]], err = u.findConflicts(run)
		if err != nil {
			return nil, err
		}
	}
	// Asked after the locks, for which an undo in another process may have been first.
	if undone, err := tx.Journal.UndoneBy(entry); err != nil || undone[entry.ID] != "" {
		return nil, cmp.Or(err, journal.ErrUndone)
	}
	done, guards := 0, map[*journal.Row]*write.Guard{}
	undo, err := u.putAllBack(func(run []*journal.Row) error {
		// Conflicts are told only once the rows are known to be in the caller's scope, for which their parents must be back.
		list, err := u.checkLineages(run, found[run[0]])
		done += len(run)
		if err == nil && len(original.Rows) > 1 {
			progress.Report(tx.Ctx, done, len(original.Rows), "rows")
		}
		if err := cmp.Or(err, list.refusal()); err != nil || r.InPerson && tx.IsAdmin() {
			return err
		}
		guards[run[0]] = u.guard(run)
		return write.Whole(guards[run[0]].Before())
	})
	reversed := undo.Rows
	for run := range journal.Runs(original.Rows) {
		if guard := guards[run[0]]; err == nil && guard != nil {
			err = write.Whole(guard.After(journal.Pick(reversed[:len(run)], func(row *journal.Row) schema.Row { return row.After })...))
		}
		reversed = reversed[min(len(run), len(reversed)):]
	}
	if slices.ContainsFunc(original.Rows, func(row *journal.Row) bool { return row.Dropped }) {
		tx.Note("The values of columns that were dropped since are not put back.")
	}
	return &write.Change{Change: undo}, err
}

// Rehearse undoes a delete that has just been made, and takes that back. Only the database knows whether its types,
// constraints and triggers would let the rows return as they were.
func Rehearse(tx *write.Tx, deleted *journal.Change) error {
	u := &undoer{Tx: tx, original: deleted, now: map[*journal.Row]schema.Row{}}
	for _, row := range deleted.Rows {
		u.now[row] = row.After
	}
	notes := slices.Clone(tx.Notes)
	failed, err := tx.Conn.Rehearse(tx.Ctx, func() error {
		_, err := u.putAllBack(func([]*journal.Row) error { return nil })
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
func (u *undoer) guard(run []*journal.Row) *write.Guard {
	v, intents := run[0].View, make([]write.Intent, len(run))
	for i, row := range run {
		in := write.Intent{Before: u.now[row], After: wanted(row, u.now[row]), Assigned: restorable(row)}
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
		return u.Guard(v, journal.OpDelete, intents...)
	case journal.OpUpdate:
		return u.Guard(v, journal.OpUpdate, intents...)
	default:
		return u.Guard(v, journal.OpCreate, intents...)
	}
}
