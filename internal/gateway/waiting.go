package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/outcome"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

// ApprovalLifetime is how long a person has to decide.
func (g *Gateway) ApprovalLifetime() time.Duration {
	return time.Duration(g.m.Settings.ApprovalTTLSeconds) * time.Second
}

// ApprovalLink returns the address of a waiting write's page, or "" if no console is served.
func (g *Gateway) ApprovalLink(id string) string {
	base := g.m.ConsoleURL()
	if base == "" {
		return ""
	}
	return base + "approvals?id=" + id
}

// QueueForApproval stores a call until a person decides on it.
func (s *Session) QueueForApproval(ctx context.Context, tool string, arguments []byte, u *Unapproved) (state.Approval, error) {
	entry := state.Approval{
		ExpiresAt: serial.Stamp(time.Now().Add(s.ApprovalLifetime())), User: s.caller.Login, Client: s.client,
		Tool: tool, Arguments: string(arguments), Fingerprint: u.Fingerprint, Origin: s.origin, Brief: u.Brief(),
	}
	entry.Brief.UserID = s.caller.ID
	if u.Team != nil {
		entry.Team = u.Team.ID
	}
	limited, cancel := context.WithTimeout(ctx, s.m.Settings.QueryTimeout())
	defer cancel()
	entry, added, err := s.state.AddApproval(limited, entry)
	if added {
		s.NoteFate(ctx, &entry, state.Fate{Stage: state.StageAsked})
		s.announce(entry)
	}
	switch {
	case err == nil:
		outcome.Note(ctx, outcome.Pending)
	case errors.Is(err, state.ErrTooManyApprovals):
		return entry, refusal.TooLarge.Errorf("%d of this user's writes await approval already. Nothing was written; tell the user to run `postern approve` and decide on those first.", state.MaxApprovals)
	case ctx.Err() == nil:
		s.log.Error("the state database did not take a write that awaits approval", "tool", tool, "error", err)
		return entry, refusal.Setup.Errorf("This needs a person's approval, and could not be stored for it. Nothing was written; tell the user to check Postern's state database.")
	}
	return entry, err
}

// IsRequester reports whether the caller is the user who had a login and, unless that is "", an id when they asked for a write.
func (s *Session) IsRequester(login, id string) bool {
	return login == s.caller.Login && (id == "" || id == s.caller.ID)
}

// Brief returns what may be stored, and audited, of the write.
func (u *Unapproved) Brief() state.Brief {
	return state.Brief{Tool: u.Tool, Table: u.Table, Approvers: u.Approvers}
}

// Decided audits the caller's decision on a write. detail says who asked, and holds no value of a row.
func (s *Session) Decided(ctx context.Context, kind state.EventKind, write state.Brief, detail, reason string) {
	s.audit(ctx, state.Event{Kind: kind, Tool: write.Tool, Table: write.Table, Detail: detail, Reason: reason})
}

// ErrSpent means that the write of a stored approval has been made before.
var ErrSpent = errors.New("the approval is spent")

// Redeeming is Approved for a stored approval. However often it is tried, the write is made once; after
// that it fails with ErrSpent.
func (s *Session) Redeeming(a *state.Approval) *Session {
	approved := s.Approved(a.Fingerprint)
	approved.redeems = a.ID
	return approved
}

// spendApproval uses up the stored approval, if there is one, in the transaction of the change id: so the two are
// kept or lost together, whenever the process dies.
func (c *call) spendApproval(id string) error {
	if c.session.redeems == "" {
		return nil
	}
	// An agent that takes this key first only stops its own write, since it cannot know the fingerprint.
	first, err := c.judge().Journal.Claim("\xffapproval "+c.session.redeems, c.session.approved, id)
	if err == nil && first != id {
		return ErrSpent
	}
	return err
}

// spendWithoutDatabase is spendApproval for a custom tool that has no transaction to do it in.
func (g *Grant) spendWithoutDatabase(ctx context.Context) error {
	s := g.session
	if s.redeems == "" || s.m.DSNs[g.tool.Database] != "" {
		return nil
	}
	if dropped, err := s.state.DropApproved(ctx, s.redeems); !dropped {
		return cmp.Or(err, ErrSpent)
	}
	return nil
}
