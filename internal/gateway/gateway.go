// Package gateway is the only door to rows. A caller gets a Session, and Session.Call is the way of every call: with
// the caller's row rule in every statement, masks on every value, and a journal entry beside every change.
package gateway

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/outcome"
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
	// background counts the programs that calls have left running.
	background *sync.WaitGroup

	schemas sync.Map // by connection, the *schema.Schema of its latest catalog
}

// Manifest returns the manifest that the gateway applies.
func (g *Gateway) Manifest() *manifest.Manifest { return g.m }

// State returns the store of tokens, events and waiting writes.
func (g *Gateway) State() *state.Store { return g.state }

// Session is a caller, acting through a client, for the length of one request.
type Session struct {
	*Gateway
	caller    *policy.Caller
	client    string
	origin    string           // stands for the credential, if the caller presented one
	team      *policy.Team     // the one that the call names
	steps     []*manifest.Tool // those of its batch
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

// WithCredential returns a session whose waiting writes name the credential that origin stands for.
func (s *Session) WithCredential(origin string) *Session {
	with := *s
	with.origin = origin
	return &with
}

// Rehearsal returns a session that does all that s does, and keeps nothing: every write is taken back,
// and nothing is audited.
func (s *Session) Rehearsal() *Session {
	rehearsal := *s
	rehearsal.rehearsal = true
	return &rehearsal
}

// Watched returns a Rehearsal that tells watch of each event that it does not audit.
func (s *Session) Watched(watch func(state.Event)) *Session {
	watched := s.Rehearsal()
	watched.watch = watch
	return watched
}

// Client returns the name of the assistant through which the caller acts.
func (s *Session) Client() string { return s.client }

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

// Deny audits a refused call.
func (s *Session) Deny(ctx context.Context, tool, table string, denial *policy.Denial) {
	outcome.Note(ctx, outcome.Denied)
	s.audit(ctx, state.Event{Kind: state.Denied, Tool: tool, Table: table, Reason: string(denial.Reason), Detail: denial.Detail})
}

// auditPatience is how long a call waits for the state database.
const auditPatience = 2 * time.Second

// audit records an event, and reports whether it could. A failure is logged.
func (s *Session) audit(ctx context.Context, e state.Event) (ok bool) {
	if s.watch != nil {
		s.watch(e)
	}
	if s.rehearsal {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditPatience)
	defer cancel()
	e.User, e.Client = s.caller.Login, s.client
	err := s.state.Record(ctx, e)
	if err != nil {
		s.log.Warn("the state database did not take an audit event", "kind", e.Kind, "user", e.User, "tool", e.Tool, "reason", e.Reason, "error", err)
	}
	return err == nil
}
