package undo

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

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
	steps := entry.Steps
	if len(steps) == 0 {
		steps = []journal.Step{{Tool: entry.Tool, Table: entry.Table}}
	}
	for i, step := range steps {
		e := a.Schema.Entity(step.Table)
		if e == nil {
			return false
		}
		var tools []*manifest.Tool
		if a.IsAdmin() {
			tools = a.Readers(e)
		}
		if tool := a.Manifest.Tool(step.Tool); (entry.IsBy(a.Caller) || a.IsAdmin()) && tool != nil && tool.Entity == e && tool.Writes() && a.May(tool) {
			tools = append(tools, tool)
		}
		if !policy.MayUse(a.Manifest, a.Caller, tools) {
			return false
		}
		a.Teams = slices.DeleteFunc(a.Caller.TeamsFor(tools...), func(id string) bool { return i > 0 && !slices.Contains(a.Teams, id) })
	}
	return true
}

// Reaches reports whether an entry's row was the caller's on both sides of the change, and would be now. That of
// a batch may lack a parent until the later steps are undone.
func Reaches(j *lineage.Judge, v *scope.View, entry *journal.Record) (bool, error) {
	was, err := j.WasInScope(v, []*journal.Record{entry})
	if err == nil {
		err = j.DropUnreadable(v, []*journal.Record{entry}, was)
	}
	if err != nil || !was[0] || entry.Op == journal.OpBatch {
		return err == nil && was[0], err
	}
	return j.WouldBeInScope(v, entry.On(v).Sides()...)
}
