package gateway

import (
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
	view  *scope.View // nil for a batch
	waits bool        // for a person, by the setting. What a tool's spec asks is found as it is applied
	// inPerson, unless nil, stands in for an approval: a person has asked. It refuses if that is not enough.
	inPerson func(approvers []string) error
	digest   func() string // of its arguments
	apply    func(*write.Tx) (*journal.Change, error)
}

// applyChecked makes a plan's change, and refuses one that could not be undone or that gives a row away.
func applyChecked(tx *write.Tx, plan write.Plan) (*journal.Change, error) {
	ch, err := plan.Apply(tx)
	if err == nil && slices.ContainsFunc(ch.Rows, func(row *journal.Row) bool { return row.Op == journal.OpDelete }) {
		err = undo.Rehearse(tx, ch)
	}
	if err == nil {
		err = tx.CheckKept(ch)
	}
	return ch, err
}

// commit is the way of every change to rows, inside its transaction: replay, change, check, encode, journal.
// A dry run, and a change that awaits approval, are made in full and then taken back. One of no rows leaves no trace.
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
	if err != nil {
		return nil, err
	}
	waits, approvers := (t.waits || len(c.Awaits) > 0) && len(ch.Rows) > 0, policy.Approvers(c.Awaits)
	if t.inPerson != nil {
		if err := t.inPerson(approvers); err != nil {
			return nil, err
		}
		waits = false
	}
	if t.DryRun && waits {
		c.Note("Without dry_run, this call would wait for the approval of %s.", Who(approvers))
	}
	var fingerprints []string
	if !t.DryRun && s.needsPerson(waits) {
		fingerprints = c.fingerprints(t.digest(), ch)
	}
	awaited := fingerprints != nil && !slices.Contains(fingerprints, s.approved)
	takenBack := t.DryRun || awaited || s.rehearsal || len(ch.Rows) == 0
	if takenBack {
		if err := c.Conn.CheckDeferred(c.Ctx); err != nil {
			return nil, err
		}
	}
	if awaited {
		return nil, c.unapproved(ch, fingerprints, takeBack)
	}
	purpose := write.Kept
	if t.DryRun {
		purpose = write.Preview
		if err := takeBack(); err != nil {
			return nil, err
		}
	}
	result, err := write.ResultOf(c.Call, ch, purpose)
	switch {
	case err != nil:
		return nil, err
	case takenBack:
		result.WouldWait(t.DryRun && waits)
		return result.JSON(""), errTakeBack
	}
	// An id is taken while the rows are locked, so that a row's entries sort as its changes happened.
	ch.ID = serial.New()
	if keyed && (ch.Op == journal.OpCreate || ch.Op == journal.OpImport) {
		ch.ID = claimed
	} else if keyed {
		if err := tx.Journal.Forward(claimed, ch.ID); err != nil {
			return nil, err
		}
	}
	id, err := tx.Journal.Append(ch, keyed || ch.Undoes != "")
	return result.JSON(id), err
}

// mayPreview reports whether a write may be shown without being kept.
func (s *Session) mayPreview(c write.Control, mayWait bool) bool {
	return c.DryRun || s.needsPerson(mayWait)
}

// markForPreview returns what takes a task's write back before it is shown as a preview, so that no rule on what
// may be read is satisfied by a write that is not kept.
func (c *call) markForPreview(t task) (takeBack func() error, err error) {
	mayWait := t.waits || t.inPerson == nil && c.Manifest.HasWaitingTools()
	if c.session.mayPreview(t.Control, mayWait) && slices.ContainsFunc(c.Manifest.Entities, (*manifest.Entity).HasRules) {
		return c.Conn.Mark(c.Ctx)
	}
	return func() error { return nil }, nil
}
