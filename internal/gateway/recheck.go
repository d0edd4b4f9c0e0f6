package gateway

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// Reauthenticate returns a session's caller as they are now, under the manifest as it is now; or nil if that is
// as before. It may take a database for unchanged if mustRead is false for its DSN. An error is a *refusal.Error, or ctx's.
type Reauthenticate func(ctx context.Context, mustRead func(dsn string) bool) (*Session, error)

// Revocable returns a session whose writes end if the access that was checked at a time ends first.
func (s *Session) Revocable(checked time.Time, again Reauthenticate) *Session {
	revocable := *s
	revocable.checked, revocable.reauthenticate = checked, again
	return &revocable
}

// Sole returns a session whose caller has the process alone, and so need leave no connections for others.
func (s *Session) Sole() *Session {
	sole := *s
	sole.sole = true
	return &sole
}

func (s *Session) poolUser() db.User {
	if s.sole || s.caller.Local {
		return db.User{Login: s.caller.Login, Kind: db.Sole}
	}
	return db.User{Login: s.caller.Login, Kind: db.Shared}
}

// maxCheckAge is how long a check of the caller's access counts. With the wait between two tries of a
// commit, it stays below the 100 ms that the manual promises.
const maxCheckAge = 50 * time.Millisecond

var errAccessChanged = refusal.Denied.Errorf("Your access changed while the call was under way, so nothing was done. List the tools again before you repeat it.")

// guardCommit makes the call's open transaction depend on the caller's access at its commit.
//
// Tokens or users may be in the very SQLite file that the transaction has locked. Nobody else can change them
// then, and once it has written, nobody else may be able to read them: so that file is read first.
func (c *call) guardCommit() error {
	isLocked := func(other string) bool { return dsn.SameFile(c.Manifest.DSNs[c.connection], other) }
	c.Conn.BeforeCommit(func() error {
		return c.recheck(func(other string) bool { return c.session.isCheckStale() && !isLocked(other) })
	})
	return c.recheck(isLocked)
}

func (s *Session) isCheckStale() bool { return time.Since(s.checked) > maxCheckAge }

// guardStart returns why work that cannot be taken back must not start now.
func (g *Grant) guardStart(ctx context.Context) error {
	c := g.session.newCall(ctx, g.tool)
	defer c.auditEvents()
	if err := c.recheck(func(string) bool { return g.session.isCheckStale() }); err != nil {
		return err
	}
	return ctx.Err()
}

// recheck refuses the call if its caller no longer has the access under which it began.
func (c *call) recheck(mustRead func(dsn string) bool) error {
	s := c.session
	if s.reauthenticate == nil || s.rehearsal {
		return nil
	}
	check := func(ctx context.Context) error {
		now, err := s.reauthenticate(ctx, mustRead)
		if err == nil && now != nil && !s.keepsAccess(now, c.Tool) {
			return errAccessChanged
		}
		return err
	}
	ctx, nested := c.Ctx, false
	if c.Conn != nil {
		ctx, nested = c.Conn.NestReads(ctx)
	}
	err := check(ctx)
	if nested && refusal.IsFinal(err) { // perhaps by the call's own write, as when a user leaves a team
		err = check(c.Ctx)
	}
	if refusal.IsFinal(err) {
		event := state.Event{Kind: state.Denied, Tool: c.ToolName, Reason: string(policy.Unauthenticated), Detail: "the caller's access ended during the call"}
		if c.Tool != nil {
			event.Table = c.Tool.Table
		}
		c.Events = append(c.Events, event)
	}
	return err
}

// keepsAccess reports whether now may still do what s may with a tool. Work with no tool, such as an undo,
// may rest on any of them, or on being an admin.
func (s *Session) keepsAccess(now *Session, tool *manifest.Tool) bool {
	switch {
	case now.m == s.m && reflect.DeepEqual(now.caller, s.caller):
		return true
	case now.caller.Login != s.caller.Login || now.caller.ID != s.caller.ID:
		return false
	case tool != nil:
		return s.keepsTool(now, tool) && !slices.ContainsFunc(s.steps, func(step *manifest.Tool) bool { return !s.keepsTool(now, step) })
	case s.caller.IsAdmin(s.m) && !now.caller.IsAdmin(now.m):
		return false
	}
	return !slices.ContainsFunc(s.Permitted(s.m.Tools), func(t *manifest.Tool) bool { return !s.keepsTool(now, t) })
}

// keepsTool reports whether now has the tool too, in the same teams and on the same rows.
func (s *Session) keepsTool(now *Session, was *manifest.Tool) bool {
	tool := now.m.Tool(was.ID)
	if tool == nil || !now.May(tool) || tool.Verb != was.Verb || tool.Table != was.Table || tool.Handler != was.Handler {
		return false
	}
	var teams []string
	switch {
	case s.team != nil:
		teams = []string{s.team.ID}
	case policy.NeedsTeam(s.m, was):
		teams = s.caller.TeamsFor(was)
	case policy.NeedsTeam(now.m, tool):
		return false
	}
	kept := now.caller.TeamsFor(tool)
	lostTeam := slices.ContainsFunc(teams, func(id string) bool { return !slices.Contains(kept, id) })
	return !lostTeam && reflect.DeepEqual(s.rowRules(was.Entity), now.rowRules(tool.Entity)) && slices.Equal(s.foldedRules(teams), now.foldedRules(teams))
}

// foldedRules returns all of the manifest's SQL as it stands for the caller, outside any team and in each of some.
func (s *Session) foldedRules(teams []string) (folded []string) {
	callers := []binder.Caller{s.caller.In(nil)}
	for i, team := range s.caller.Teams {
		if slices.Contains(teams, team.ID) {
			callers = append(callers, s.caller.In(&s.caller.Teams[i]))
		}
	}
	for _, e := range s.m.Entities {
		for clause := range e.Clauses() {
			for _, caller := range callers {
				folded = append(folded, clause.Path+": "+binder.Folded(clause, caller))
			}
		}
	}
	return folded
}

// rowRules returns the caller's reach in an entity, which may be nil, and in its parents.
func (s *Session) rowRules(e *manifest.Entity) (rules []policy.Rule) {
	if e == nil {
		return nil
	}
	for _, entity := range append([]*manifest.Entity{e}, s.m.Parents(e)...) {
		rules = append(rules, policy.RuleOf(s.m, s.caller, entity, nil))
	}
	return rules
}
