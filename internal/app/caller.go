package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
)

var (
	errNoCaller = &refusal.Error{Code: refusal.Unavailable, Message: "Your access could not be checked in the application's database, so nothing was done. " +
		"Try again shortly, or tell the user that the cause is in the server's log."}
	errNoLogins = &refusal.Error{Code: refusal.Unavailable, Message: "The users could not be read from the application's database. The cause is in the server's log."}
)

// Session returns a session for the process's own caller, as the manifest or the database has them now.
func (a *App) Session(ctx context.Context, client string) (*gateway.Session, error) {
	now := a.current.Load()
	s, err := a.ownSession(ctx, now, client)
	if err != nil || now.directory == nil {
		return s, err
	}
	if last := now.lastCaller.Swap(s.Caller()); last != nil && !reflect.DeepEqual(last, s.Caller()) {
		if f := a.callerChanged.Load(); f != nil {
			(*f)()
		}
	}
	return s, nil
}

func (a *App) ownSession(ctx context.Context, now *loaded, client string) (s *gateway.Session, err error) {
	if a.opts.Token != "" {
		s, err = a.tokenSession(ctx)
	} else {
		s, err = a.sessionOf(ctx, now, claim{login: a.login(now.Gateway), client: client, mayBeLocal: true})
	}
	if err != nil {
		return nil, err
	}
	return s.Sole(), nil
}

// OnCallerChange has f called when a request finds that the database has changed the process's own caller.
func (a *App) OnCallerChange(f func()) { a.callerChanged.Store(&f) }

// SessionAs returns a session for any login; one that names no user has no caller. It is the local
// caller only where the manifest has never had users, and login is "" or "local".
func (a *App) SessionAs(ctx context.Context, login, client string) (*gateway.Session, error) {
	return a.sessionOf(ctx, a.current.Load(), claimOf(login, client))
}

func claimOf(login, client string) claim {
	return claim{login: login, client: client, mayBeLocal: login == "" || login == "local"}
}

// Logins returns every user that can be listed, sorted. The local caller is none, and an identity lists
// only what its users query returns.
func (a *App) Logins(ctx context.Context) ([]string, error) {
	now := a.current.Load()
	if now.directory == nil {
		return slices.Sorted(maps.Keys(now.Manifest().Users)), nil
	}
	logins, err := now.directory.Logins(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Canceled
	} else if err != nil {
		a.Log.Error("cannot list the users", "error", err)
		return nil, errNoLogins
	}
	return logins, nil
}

func (a *App) login(g *gateway.Gateway) string {
	return cmp.Or(a.opts.User, g.Manifest().Auth.LocalUser)
}

// CallerProblem returns why a session has no caller, or nil if it has one.
func (a *App) CallerProblem(s *gateway.Session) error {
	switch login := a.login(s.Gateway); {
	case s.Caller().Login != "":
		return nil
	case login == "":
		return errors.New("the manifest has users, but none was named: pass --user, or set auth.local_user")
	default:
		return noSuchUser(s.Manifest(), login)
	}
}

func noSuchUser(m *manifest.Manifest, login string) error {
	if m.Identity.User != "" {
		return fmt.Errorf("identity.user finds no user %s in the database", names.Quote(login))
	}
	return fmt.Errorf("there is no user %s.%s", names.Quote(login), names.Hint(login, slices.Sorted(maps.Keys(m.Users))))
}
