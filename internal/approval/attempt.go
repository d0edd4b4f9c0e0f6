package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/tools"
)

// requester looks up whoever asked for a write, under the client that they asked through.
func (a Approver) requester(ctx context.Context, entry *state.Approval) (*gateway.Session, error) {
	session, err := a.App.RequesterSession(ctx, entry.User, entry.Client, entry.Origin)
	if errors.Is(err, auth.ErrBadCredential) {
		return nil, ErrRevoked
	}
	return session, err
}

func (a Approver) attempt(ctx context.Context, session *gateway.Session, entry *state.Approval) ([]byte, error) {
	return tools.For(a.App, session).Attempt(ctx, entry.Tool, json.RawMessage(entry.Arguments))
}

var errGoHandler = errors.New("its handler is a Go function that this process does not have, so it cannot be approved here")

// review tries a write and keeps nothing. The error says why the person cannot approve it.
func (a Approver) review(ctx context.Context, entry *state.Approval) (PendingWrite, error) {
	write := writeOf(entry)
	if entry.ApprovedBy != "" {
		write.Status, write.Problem = Unfinished, "it was approved, and may not have been made: approving it again finishes it, and never makes it twice"
		return write, ErrApproved
	}
	m := a.Person.Manifest()
	if tool := m.Tool(entry.Tool); tool != nil && tool.Closed != "" && m.Handlers[tool.Handler].Go {
		write.Status, write.Problem = Unchecked, errGoHandler.Error()
		return write, errGoHandler
	}
	requester, err := a.requester(ctx, entry)
	if err == nil {
		err = a.Person.Review(ctx, requester, func(session *gateway.Session) error {
			_, err := a.attempt(ctx, session, entry)
			return err
		})
	}
	switch u, unapproved := errors.AsType[*gateway.Unapproved](err); {
	case unapproved && u.Matches(entry.Fingerprint):
		write.Status, write.Preview = Ready, PreviewOf(u)
		return write, a.checkApprover(requester.Caller(), u.Approvers)
	case errors.Is(err, gateway.ErrOutOfSight):
		write.Status, err = OutOfSight, ErrOutOfSight
	case errors.Is(err, ErrRevoked):
		write.Status = Stale
	case err == nil || isFinal(err):
		write.Status, err = Stale, a.withCause(ErrStale, err, entry)
	default:
		write.Status = Unchecked
	}
	write.Problem = err.Error()
	return write, err
}

// execute makes an approved write. After a fault that may pass, the entry stays for another try.
func (a Approver) execute(ctx context.Context, entry *state.Approval) (Outcome, error) {
	var result []byte
	requester, err := a.requester(ctx, entry)
	if err == nil {
		result, err = a.attempt(ctx, requester.Redeeming(entry), entry)
	}
	spent := errors.Is(err, gateway.ErrSpent)
	if err != nil && !spent && !isFinal(err) {
		return Outcome{}, fmt.Errorf("the write is approved but unfinished, so approve it again: %w", err)
	}
	defer a.drop(ctx, entry) // last, so that the requester finds either the write or its fate
	by := cmp.Or(entry.ApprovedBy, a.Person.Caller().Login)
	if spent {
		a.Person.NoteFate(ctx, entry, state.Fate{Stage: state.StageSpent, By: by})
		return Outcome{}, fmt.Errorf("%w, and nothing was written again", ErrApproved)
	}
	if err != nil {
		err = a.failure(entry, err)
		a.lapse(ctx, entry, err)
		return Outcome{}, err
	}
	var ids struct {
		Change string `json:"change_id"`
		Import string `json:"import_id"`
	}
	_ = json.Unmarshal(result, &ids) // every result is an object, and the write is made either way
	out := Outcome{ID: entry.ID, ChangeID: cmp.Or(ids.Change, ids.Import)}
	a.Person.NoteFate(ctx, entry, state.Fate{Stage: state.StageMade, By: by, ChangeID: out.ChangeID, Result: result, Rights: requester.Rights(entry.Brief.Tool)})
	if a.owns(entry) {
		out.Result = result
	}
	return out, nil
}

func (a Approver) drop(ctx context.Context, entry *state.Approval) {
	if _, err := a.Person.State().DropApproved(context.WithoutCancel(ctx), entry.ID); err != nil {
		a.App.Log.Warn("a settled write stays in the state database until it expires", "id", entry.ID, "error", err)
	}
}

// failure words why an approved write was not made.
func (a Approver) failure(entry *state.Approval, cause error) error {
	// A custom tool may have done part of its work, and so may an earlier try.
	if _, refused := errors.AsType[*refusal.Error](cause); refused || entry.ApprovedBy != "" {
		return a.withCause(errors.New("the approved write failed; `postern audit` shows what was written, if anything"), cause, entry)
	}
	if errors.Is(cause, ErrRevoked) {
		return cause
	}
	return ErrStale
}

// isFinal reports whether a write was turned down, rather than kept from its database.
func isFinal(err error) bool {
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		return r.Code != refusal.Unavailable
	}
	_, unapproved := errors.AsType[*gateway.Unapproved](err)
	_, unknown := errors.AsType[*jsonrpc.Error](err)
	return unapproved || unknown || errors.Is(err, ErrRevoked)
}

// withCause adds a refusal's words for the requester alone, since they may tell of rows.
func (a Approver) withCause(outcome, cause error, entry *state.Approval) error {
	if r, ok := errors.AsType[*refusal.Error](cause); ok && a.owns(entry) {
		return fmt.Errorf("%w: %s", outcome, r.Message)
	}
	return outcome
}
