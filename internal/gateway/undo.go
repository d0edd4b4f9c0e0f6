package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/undo"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// Undo takes back a change and returns the tool's result, or refuses and changes nothing.
func (s *Session) Undo(ctx context.Context, r UndoRequest) (result []byte, err error) {
	if err := checkControls(write.Control{Confirm: r.Confirm, DryRun: r.DryRun}, true); err != nil {
		return nil, err
	}
	var unreachable error
	for _, connection := range slices.Sorted(maps.Keys(s.m.DSNs)) {
		// Looked for first, so that no database is locked, or written, for a change that another has.
		var entry *journal.Record
		err := s.connect(ctx, connection, nil, readingFresh, func(c *call) (err error) {
			entry, err = c.judge().Journal.Entry(r.ID, journal.Whole)
			if entry != nil && entry.Op.IsOfRows() && c.Schema.Entity(entry.Table) == nil {
				entry = nil
			}
			return err
		})
		unreachable = cmp.Or(unreachable, err)
		if entry == nil || err != nil {
			continue
		}
		err = s.connect(ctx, connection, nil, writing, func(c *call) (err error) {
			result, err = c.undo(r, entry)
			return err
		})
		return result, err
	}
	return nil, cmp.Or(unreachable, undo.ErrNoChange)
}

func (c *call) undo(r UndoRequest, entry *journal.Record) ([]byte, error) {
	c.ToolName = r.Tool
	view, err := r.Admit(c.judge(), entry)
	if errors.Is(err, undo.ErrNoChange) {
		c.Audit(state.Event{Kind: state.Denied, Table: entry.Table, Reason: string(policy.NoScope), Detail: "the change " + entry.ID + " is not the caller's to undo"})
	}
	if err != nil {
		return nil, err
	}
	t := task{
		Control: r.Control, view: view, waits: !r.InPerson && c.Manifest.Settings.Approval == manifest.ApprovalHuman, digest: func() string { return entry.ID },
		apply: func(tx *write.Tx) (*journal.Change, error) { return r.Apply(tx, view, entry) },
	}
	if r.InPerson {
		t.inPerson = func(approvers []string) error {
			if len(approvers) == 0 || c.Caller.HoldsAll(approvers) && !entry.IsBy(c.Caller) {
				return nil
			}
			return refusal.Denied.Errorf("Undoing this takes %s. Nothing was written. They can undo it, or approve an undo that is asked for with undo_change.", Who(approvers))
		}
	}
	result, err := c.commit(t)
	if u, waits := errors.AsType[*Unapproved](err); waits && view.InTeam() {
		u.Team, err = c.teamOfChange(view.Entity, entry)
		return nil, cmp.Or[error](err, u)
	}
	return result, err
}

// teamOfChange returns the one of the teams in reach in which an entry's first row was changed, or nil.
func (c *call) teamOfChange(e *manifest.Entity, entry *journal.Record) (*policy.Team, error) {
	inReach := c.Teams
	defer func() { c.Teams = inReach }()
	for i, team := range c.Caller.Teams {
		if !slices.Contains(inReach, team.ID) {
			continue
		}
		c.Teams = []string{team.ID}
		v, err := c.OpenUnaudited(e)
		if err != nil {
			return nil, err
		}
		if was, err := c.judge().WasInScope(v, []*journal.Record{entry}); err != nil || was[0] {
			return &c.Caller.Teams[i], err
		}
	}
	return nil, nil
}
