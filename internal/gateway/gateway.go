// Package gateway is the only door to rows. A caller gets a Session, the Session a Grant for one
// tool, and only a Grant reads or writes: with the caller's scope forced into every statement, masks
// on every value, and a journal entry beside every change.
package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/state"
)

// Gateway applies one manifest to its databases. It is safe for concurrent use.
type Gateway struct {
	m     *manifest.Manifest
	pools *db.Pools
	state *state.Store
	log   *slog.Logger
	funcs map[string]Func
}

// New returns a gateway. It opens nothing until a call needs it.
func New(m *manifest.Manifest, pools *db.Pools, store *state.Store, log *slog.Logger) *Gateway {
	return &Gateway{m: m, pools: pools, state: store, log: log}
}

// Manifest returns the manifest that the gateway applies.
func (g *Gateway) Manifest() *manifest.Manifest { return g.m }

// Session is a caller, acting through a client, for the length of one request.
type Session struct {
	*Gateway
	caller    *policy.Caller
	client    string
	origin    string       // stands for the credential, if the caller presented one
	team      *policy.Team // the one that the call names
	rehearsal bool
	approved  string            // the fingerprint of the one write that a person has approved
	redeems   string            // the id under which that approval is stored, if it is
	review    *review           // nil unless the write is only being shown
	watch     func(state.Event) // nil unless Watched

	checked        time.Time      // when the check of the caller's access began
	reauthenticate Reauthenticate // nil unless Revocable
	sole           bool
}

// As returns the session of a caller. client is the assistant's name for the audit trails.
func (g *Gateway) As(caller *policy.Caller, client string) *Session {
	return &Session{Gateway: g, caller: caller, client: client}
}

// Under returns a session whose waiting writes name the credential that origin stands for.
func (s *Session) Under(origin string) *Session {
	under := *s
	under.origin = origin
	return &under
}

// Rehearsal returns a session that does all that s does, and keeps nothing: every write is taken back,
// and nothing is audited.
func (s *Session) Rehearsal() *Session {
	rehearsal := *s
	rehearsal.rehearsal = true
	return &rehearsal
}

// Caller returns who acts.
func (s *Session) Caller() *policy.Caller { return s.caller }

// May reports whether the caller has a tool.
func (s *Session) May(tool *manifest.Tool) bool { return policy.Permit(s.m, s.caller, tool) == nil }

// Permitted returns those of the tools that the caller has.
func (s *Session) Permitted(tools []*manifest.Tool) []*manifest.Tool {
	var permitted []*manifest.Tool
	for _, tool := range tools {
		if s.May(tool) {
			permitted = append(permitted, tool)
		}
	}
	return permitted
}

// Sight returns how the caller sees a field.
func (s *Session) Sight(f *manifest.Field) policy.Sight { return policy.SightOf(s.m, s.caller, f) }

// Grant is the right to make one call to one tool.
type Grant struct {
	*Session
	Tool *manifest.Tool
}

// Permit returns the grant for a tool. If the caller may not use it, it audits that and returns nil.
func (s *Session) Permit(ctx context.Context, tool *manifest.Tool) *Grant {
	if denial := policy.Permit(s.m, s.caller, tool); denial != nil {
		s.Deny(ctx, tool.ID, tool.Table, denial)
		return nil
	}
	return &Grant{Session: s, Tool: tool}
}

// Deny audits a refused call.
func (s *Session) Deny(ctx context.Context, tool, table string, denial *policy.Denial) {
	s.audit(ctx, state.Event{Kind: state.Denied, Tool: tool, Table: table, Reason: string(denial.Reason), Detail: denial.Detail})
}

// auditPatience is how long a call waits for the state database.
const auditPatience = 2 * time.Second

// audit records an event. A failure is logged, and never fails the call.
func (s *Session) audit(ctx context.Context, e state.Event) {
	if s.watch != nil {
		s.watch(e)
	}
	if s.rehearsal {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditPatience)
	defer cancel()
	e.User, e.Client = s.caller.Login, s.client
	if err := s.state.Record(ctx, e); err != nil {
		s.log.Warn("the state database did not take an audit event",
			"kind", e.Kind, "user", e.User, "tool", e.Tool, "reason", e.Reason, "error", err)
	}
}
