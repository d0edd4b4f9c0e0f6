package gateway

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// NoteFate records what has become of a write, for its requester to ask. A failure is logged, and stops nothing.
func (g *Gateway) NoteFate(ctx context.Context, entry *state.Approval, f state.Fate) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.m.Settings.QueryTimeout())
	defer cancel()
	if err := g.state.NoteFate(ctx, entry, f); err != nil {
		g.log.Warn("the state database did not take what became of a write that waited", "id", entry.ID, "stage", f.Stage, "error", err)
	}
}

// Rights stands for all that decides what the caller sees of a tool's result.
func (s *Session) Rights(tool string) string {
	spec := s.m.Tool(tool)
	sight := fmt.Appendf(nil, "%t\n", spec == nil || s.May(spec))
	for _, team := range s.caller.Teams {
		sight = fmt.Appendf(sight, "%q %q\n", team.ID, team.Role)
	}
	for _, e := range s.m.Entities {
		for _, f := range e.Fields {
			seen := s.Sight(f)
			sight = fmt.Appendf(sight, "%t %t\n", seen.Visible, seen.Clear)
		}
	}
	return s.fingerprintOf(tool, nil, sight)
}

var errNoApproval = refusal.NotFound.Errorf("No write of this user has that approval_id. One is forgotten a day after it would have expired; call list_changes to see what was written.")

// FateOf returns what has become of one of the caller's own writes, and whether it is still stored. The result is left
// out if the caller's rights have changed since it was made.
func (s *Session) FateOf(ctx context.Context, id string) (_ *state.Fate, stored bool, _ error) {
	limited, cancel := context.WithTimeout(ctx, s.m.Settings.QueryTimeout())
	defer cancel()
	var fate *state.Fate
	entry, err := s.state.Approval(limited, id)
	if err == nil {
		fate, err = s.state.FateOf(limited, id)
	}
	if err != nil {
		s.log.Error("the state database did not say what became of a write", "error", err)
		return nil, false, refusal.Unavailable.Errorf("Postern's state database did not answer. Try again.")
	}
	if entry != nil && (fate == nil || fate.Stage == state.StageAsked) {
		fate = &state.Fate{Stage: state.StageAsked, User: entry.User, UserID: entry.Brief.UserID, Tool: entry.Brief.Tool, ExpiresAt: entry.ExpiresAt, By: entry.ApprovedBy}
		if entry.ApprovedBy != "" {
			fate.Stage = state.StageApproved
		}
	}
	if fate == nil || !s.IsRequester(fate.User, fate.UserID) {
		return nil, false, errNoApproval
	}
	if fate.Rights != s.Rights(fate.Tool) {
		fate.Result = nil
	}
	return fate, entry != nil, nil
}

// RejectionOf returns the last rejection of the same write, or nil.
func (s *Session) RejectionOf(ctx context.Context, u *Unapproved) *state.Fate {
	ctx, cancel := context.WithTimeout(ctx, auditPatience)
	defer cancel()
	fate, err := s.state.RejectionOf(ctx, u.Fingerprint)
	if err != nil {
		s.log.Warn("the state database did not say whether a write was rejected before", "error", err)
	}
	return fate
}
