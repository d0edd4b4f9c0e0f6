package gateway

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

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

var errAccessChanged = refuse("Your access changed while the call was under way, so nothing was done. List the tools again before you repeat it.")

// guardCommit makes the call's open transaction on dsn depend on the caller's access at its commit.
//
// Tokens or users may be in the very SQLite file that the transaction has locked. Nobody else can change them
// then, and once it has written, nobody else may be able to read them: so that file is read first.
func (c *call) guardCommit(address string) error {
	isLocked := func(other string) bool { return dsn.SameFile(address, other) }
	c.conn.BeforeCommit(func() error {
		return c.recheck(func(other string) bool { return c.isCheckStale() && !isLocked(other) })
	})
	return c.recheck(isLocked)
}

func (s *Session) isCheckStale() bool { return time.Since(s.checked) > maxCheckAge }

// guardStart returns why work that cannot be taken back must not start now.
func (g *Grant) guardStart(ctx context.Context) error {
	c := &call{Session: g.Session, ctx: ctx, tool: g.Tool, name: g.Tool.ID}
	defer c.auditEvents()
	if err := c.recheck(func(string) bool { return g.isCheckStale() }); err != nil {
		return err
	}
	return ctx.Err()
}

// recheck refuses the call if its caller no longer has the access under which it began.
func (c *call) recheck(mustRead func(dsn string) bool) error {
	if c.reauthenticate == nil || c.rehearsal {
		return nil
	}
	check := func(ctx context.Context) error {
		now, err := c.reauthenticate(ctx, mustRead)
		if err == nil && now != nil && !c.keepsAccess(now, c.tool) {
			return errAccessChanged
		}
		return err
	}
	ctx, nested := c.ctx, false
	if c.conn != nil {
		ctx, nested = c.conn.NestReads(ctx)
	}
	err := check(ctx)
	if nested && isDenial(err) { // perhaps by the call's own write, as when a user leaves a team
		err = check(c.ctx)
	}
	if isDenial(err) {
		event := state.Event{Kind: state.Denied, Tool: c.name, Reason: string(policy.Unauthenticated), Detail: "the caller's access ended during the call"}
		if c.tool != nil {
			event.Table = c.tool.Table
		}
		c.events = append(c.events, event)
	}
	return err
}

// isDenial tells a check that was made and failed from one that could not be made.
func isDenial(err error) bool {
	r, ok := errors.AsType[*refusal.Error](err)
	return ok && r.Code != refusal.Unavailable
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
		return s.keepsTool(now, tool)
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
		teams = s.teamsFor(was)
	case policy.NeedsTeam(now.m, tool):
		return false
	}
	kept := now.teamsFor(tool)
	lostTeam := slices.ContainsFunc(teams, func(id string) bool { return !slices.Contains(kept, id) })
	return !lostTeam && reflect.DeepEqual(s.rowRules(was.Entity), now.rowRules(tool.Entity))
}

// rowRules returns the caller's reach in an entity, which may be nil, and in its parents.
func (s *Session) rowRules(e *manifest.Entity) (rules []policy.Rows) {
	if e == nil {
		return nil
	}
	for _, entity := range append([]*manifest.Entity{e}, s.m.Parents(e)...) {
		rules = append(rules, policy.RowsOf(s.m, s.caller, entity))
	}
	return rules
}
