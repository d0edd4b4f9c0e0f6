// Package approval lets a person see the writes that wait for one, and decide on them. No tool leads here.
package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/state"
)

// Status is what can become of a write that waits.
type Status string

// The statuses.
const (
	Ready      Status = "ready"
	Stale      Status = "stale"        // it is no longer the write that was asked for
	OutOfSight Status = "out_of_sight" // the person may reject it, and not see or approve it
	Unchecked  Status = "unchecked"    // a database did not answer
	Unfinished Status = "unfinished"   // it was approved, and is being made or was cut short
)

// PendingWrite is a write that waits, as one person may see it.
type PendingWrite struct {
	ID          string `json:"id"`
	RequestedAt string `json:"requested_at"`
	ExpiresAt   string `json:"expires_at"`
	User        string `json:"user"`
	Client      string `json:"client"`
	Tool        string `json:"tool"`
	Status      Status `json:"status"`
	// Preview is set if the write is Ready, and Problem if it is not.
	Preview *Preview `json:"preview,omitempty"`
	Problem string   `json:"problem,omitempty"`
	// Approvers are the programs that whoever approves must hold.
	Approvers []string `json:"approver_programs,omitempty"`
	// MayApprove is set if this person can approve it now. Otherwise WhyNot is a sentence for them.
	MayApprove bool   `json:"may_approve"`
	WhyNot     string `json:"why_not,omitempty"`
}

// Outcome is a write that was approved and made.
type Outcome struct {
	ID       string `json:"id"`
	ChangeID string `json:"change_id,omitempty"`
	// Result is the tool's. It has the requester's masks, so nobody else gets it.
	Result json.RawMessage `json:"result,omitempty"`
}

var (
	// ErrNotFound is the same for a write that does not wait and for one that is not the person's to decide.
	ErrNotFound = errors.New("no such write waits for you: it may have been decided, or have expired")
	// ErrStale means that the write was dropped, and nothing written.
	ErrStale = errors.New("the rows or the permissions have changed since the write was asked for, so nothing was written")
	// ErrRevoked is ErrStale for a write whose credential is gone.
	ErrRevoked = errors.New("the token or client that asked for the write has been revoked, so nothing was written")
	// ErrOutOfSight means that the write still waits, for someone who may see it.
	ErrOutOfSight = errors.New("the write reaches rows or a tool that you may not see, so you cannot approve it")
	// ErrNotApprover means that the write still waits, for someone who may approve it.
	ErrNotApprover = errors.New("you cannot approve this write")
	// ErrApproved means that someone else's approval came first.
	ErrApproved = errors.New("the write has been approved already")
)

// Approver is one person who decides: on their own writes, on those that ask for a program which they hold or, as an
// admin, on anyone's.
type Approver struct {
	App    *app.App
	Person *gateway.Session
}

// List returns the writes that the person may decide on, oldest first. Each is tried and taken back,
// so its preview shows the rows as they are now.
func (a Approver) List(ctx context.Context) ([]PendingWrite, error) {
	entries, err := a.Person.State().Approvals(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the state database: %w", err)
	}
	writes := []PendingWrite{}
	for _, listed := range entries {
		if !a.mayDecide(&listed) {
			continue
		}
		write, err := a.Get(ctx, listed.ID)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	return writes, nil
}

// Get returns one of the writes of List, or ErrNotFound.
func (a Approver) Get(ctx context.Context, id string) (PendingWrite, error) {
	entry, err := a.find(ctx, id)
	if err != nil {
		return PendingWrite{}, err
	}
	write, err := a.review(ctx, entry)
	write.MayApprove = err == nil || errors.Is(err, ErrApproved)
	if !write.MayApprove {
		write.WhyNot = sentence(err.Error())
	}
	return write, nil
}

// Count returns how many writes List would, without trying any.
func (a Approver) Count(ctx context.Context) (int, error) {
	entries, err := a.Person.State().Approvals(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the state database: %w", err)
	}
	return len(slices.DeleteFunc(entries, func(entry state.Approval) bool { return !a.mayDecide(&entry) })), nil
}

// Approve makes a write as its requester, with the rights that they have now. It calls show before
// anything is decided, unless it only finishes a write that was approved before.
func (a Approver) Approve(ctx context.Context, id string, show func(PendingWrite)) (Outcome, error) {
	entry, err := a.find(ctx, id)
	if err != nil {
		return Outcome{}, err
	}
	if entry.ApprovedBy != "" {
		return a.execute(ctx, entry)
	}
	store := a.Person.State()
	write, err := a.review(ctx, entry)
	if write.Status == Stale {
		if dropped, err := store.DropUndecided(ctx, id); !dropped { // it is someone else's approval that changed the rows
			return Outcome{}, cmp.Or(err, ErrNotFound)
		}
		a.lapse(ctx, entry, err)
	}
	if err != nil {
		return Outcome{}, err
	}
	show(write)
	if won, err := store.Approve(ctx, id, a.Person.Caller().Login); !won {
		return Outcome{}, cmp.Or(err, ErrNotFound)
	}
	a.Person.NoteFate(ctx, entry, state.Fate{Stage: state.StageApproved, By: a.Person.Caller().Login})
	a.audit(ctx, state.Approved, entry, "")
	return a.execute(ctx, entry)
}

// Reject drops a write that nobody has approved. The reason may be "". It is audited, and the requester's agent is told it.
func (a Approver) Reject(ctx context.Context, id, reason string) error {
	reason, err := cleanReason(reason)
	if err != nil {
		return err
	}
	entry, err := a.find(ctx, id)
	if err != nil {
		return err
	}
	if entry.ApprovedBy != "" {
		return ErrApproved
	}
	if dropped, err := a.Person.State().DropUndecided(ctx, id); !dropped {
		return cmp.Or(err, ErrNotFound)
	}
	a.Person.NoteFate(ctx, entry, state.Fate{Stage: state.StageRejected, By: a.Person.Caller().Login, Reason: reason})
	a.audit(ctx, state.Rejected, entry, reason)
	return nil
}

func (a Approver) find(ctx context.Context, id string) (*state.Approval, error) {
	entry, err := a.Person.State().Approval(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("reading the state database: %w", err)
	}
	if entry == nil || !a.mayDecide(entry) {
		return nil, ErrNotFound
	}
	return entry, nil
}

func (a Approver) owns(entry *state.Approval) bool {
	return a.Person.IsRequester(entry.User, entry.Brief.UserID)
}

func (a Approver) mayDecide(entry *state.Approval) bool {
	person := a.Person.Caller()
	inTeam := entry.Team == "" || slices.ContainsFunc(person.Teams, func(t policy.Team) bool { return t.ID == entry.Team })
	isApprover := len(entry.Brief.Approvers) > 0 && person.HoldsAll(entry.Brief.Approvers)
	return a.owns(entry) || (isApprover || person.IsAdmin(a.Person.Manifest())) && inTeam
}

// checkApprover refuses a person who may decide on a write, but only by rejecting it.
func (a Approver) checkApprover(requester *policy.Caller, approvers []string) error {
	person := a.Person.Caller()
	switch {
	case person.ReadOnly:
		return fmt.Errorf("%w with a read-only token", ErrNotApprover)
	case len(approvers) == 0:
		return nil
	case person.Login == requester.Login || person.ID != "" && person.ID == requester.ID:
		return fmt.Errorf("%w, because you asked for it: it takes %s", ErrNotApprover, gateway.Who(approvers))
	case !person.HoldsAll(approvers):
		return fmt.Errorf("%w: it takes %s", ErrNotApprover, gateway.Who(approvers))
	}
	return nil
}

// lapse records that a write can no longer be made. The requester is told why.
func (a Approver) lapse(ctx context.Context, entry *state.Approval, why error) {
	a.Person.NoteFate(ctx, entry, state.Fate{Stage: state.StageFailed, Reason: sentence(why.Error())})
	a.audit(ctx, state.Lapsed, entry, "")
}

func (a Approver) audit(ctx context.Context, kind state.EventKind, entry *state.Approval, reason string) {
	a.Person.Decided(ctx, kind, entry.Brief, fmt.Sprintf("the write %s, asked by %s", entry.ID, entry.User), reason)
}

func writeOf(entry *state.Approval) PendingWrite {
	return PendingWrite{ID: entry.ID, RequestedAt: entry.At, ExpiresAt: entry.ExpiresAt, User: entry.User, Client: entry.Client, Tool: entry.Tool, Approvers: entry.Brief.Approvers}
}
