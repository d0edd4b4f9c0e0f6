package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/undo"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
)

// maxIdempotencyKey is the most bytes in an idempotency key.
const maxIdempotencyKey = 255

// checkControls refuses a write before it connects.
func checkControls(c write.Control, needsConfirm bool) error {
	switch {
	case len(c.IdempotencyKey) > maxIdempotencyKey:
		return refusal.TooLarge.Errorf(`"idempotency_key" takes at most %d bytes.`, maxIdempotencyKey)
	case needsConfirm && !c.Confirm && !c.DryRun:
		return refusal.Invalid.Errorf("This call needs confirm: true. Nothing was written; tell the user what it will do, and repeat it with confirm once they agree.")
	}
	return nil
}

// task is a write that is ready to be made.
type task struct {
	write.Control
	view    *scope.View
	guarded bool          // it needs a person's approval, where the manifest asks for that
	digest  func() string // of its arguments
	apply   func(*write.Tx) (*write.Change, error)
}

// commit is the way of every change to rows, inside its transaction: replay, change, check, encode, journal.
// A dry run, and a change that awaits approval, are made in full and then taken back.
func (c *call) commit(t task) ([]byte, error) {
	s, tx, claimed := c.session, c.tx(), serial.New()
	if err := c.spendApproval(claimed); err != nil {
		return nil, err
	}
	keyed := t.IdempotencyKey != "" && !t.DryRun && !s.rehearsal
	if keyed {
		switch first, err := tx.Journal.Claim(t.IdempotencyKey, t.digest(), claimed); {
		case err != nil:
			return nil, err
		case first != claimed:
			return tx.Replay(t.view, first)
		}
	}
	takeBack, err := c.markForPreview(t)
	if err != nil {
		return nil, err
	}
	ch, err := t.apply(tx)
	if err == nil && ch.Op == journal.OpDelete {
		err = undo.Rehearse(tx, &ch.Change)
	}
	if err == nil {
		err = tx.CheckKept(ch)
	}
	if err != nil {
		return nil, err
	}
	var fingerprint string
	if !t.DryRun && s.needsPerson(t.guarded) {
		fingerprint = c.fingerprint(t.digest(), ch)
	}
	awaited := fingerprint != "" && fingerprint != s.approved
	takenBack := t.DryRun || awaited || s.rehearsal
	if takenBack {
		if err := c.Conn.CheckDeferred(c.Ctx); err != nil {
			return nil, err
		}
	}
	if awaited {
		return nil, c.unapproved(ch, fingerprint, takeBack)
	}
	if t.DryRun {
		if err := takeBack(); err != nil {
			return nil, err
		}
	}
	result, err := ch.Result(c.Call, t.DryRun)
	switch {
	case err != nil:
		return nil, err
	case takenBack:
		return result.JSON(""), errTakeBack
	}
	// An id is taken while the rows are locked, so that a row's entries sort as its changes happened.
	ch.ID = serial.New()
	if keyed && ch.Rows[0].Op == journal.OpCreate {
		ch.ID = claimed
	} else if keyed {
		if err := tx.Journal.Forward(claimed, ch.ID); err != nil {
			return nil, err
		}
	}
	id, err := tx.Journal.Append(&ch.Change, keyed || ch.Undoes != "")
	return result.JSON(id), err
}

// markForPreview returns what takes a task's write back before it is shown as a preview, so that no rule on what
// may be read is satisfied by a write that is not kept.
func (c *call) markForPreview(t task) (takeBack func() error, err error) {
	if (t.DryRun || c.session.needsPerson(t.guarded)) && slices.ContainsFunc(c.Manifest.Entities, (*manifest.Entity).HasRules) {
		return c.Conn.Mark(c.Ctx)
	}
	return func() error { return nil }, nil
}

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
		err = s.connect(ctx, connection, nil, writing, func(c *call) error {
			c.ToolName = r.Tool
			view, err := r.Admit(c.judge(), entry)
			if err == nil {
				result, err = c.commit(task{
					Control: r.Control, view: view, guarded: true, digest: func() string { return entry.ID },
					apply: func(tx *write.Tx) (*write.Change, error) { return r.Apply(tx, view, entry) },
				})
			}
			return err
		})
		if errors.Is(err, undo.ErrNoChange) {
			s.Deny(ctx, r.Tool, entry.Table, &policy.Denial{Reason: policy.NoScope, Detail: "the change " + entry.ID + " is not the caller's to undo"})
		}
		return result, err
	}
	return nil, cmp.Or(unreachable, undo.ErrNoChange)
}
