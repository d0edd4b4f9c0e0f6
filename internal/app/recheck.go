package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// A claim is what a session rests on.
type claim struct {
	login, client string
	// person, unless "", is the auth.Person that the user must still be.
	person   string
	readOnly bool
	// mayBeLocal makes it the local caller's, where the manifest has never had users.
	mayBeLocal bool
	// credential, unless nil, fails with auth.ErrBadCredential once what was presented no longer holds.
	// It last passed at checked.
	credential func(context.Context) error
	checked    time.Time
}

// sessionOf returns the session of a claim, whose writes check the claim again before they commit.
func (a *App) sessionOf(ctx context.Context, now *loaded, c claim) (*gateway.Session, error) {
	if c.credential == nil {
		c.checked = time.Now()
	}
	s, err := a.lookUp(ctx, now, c)
	if err != nil {
		return nil, err
	}
	return s.Revocable(c.checked, func(ctx context.Context, mustRead func(string) bool) (*gateway.Session, error) {
		return a.reauthenticate(ctx, now, c, mustRead)
	}), nil
}

func (a *App) lookUp(ctx context.Context, now *loaded, c claim) (*gateway.Session, error) {
	caller, err := a.callerOf(ctx, now, c)
	switch {
	case err != nil:
		return nil, err
	case !auth.IsOf(c.person, caller.ID):
		caller = &policy.Caller{}
	case c.readOnly:
		narrowed := *caller
		narrowed.ReadOnly, caller = true, &narrowed
	}
	return now.As(caller, c.client), nil
}

func (a *App) callerOf(ctx context.Context, now *loaded, c claim) (*policy.Caller, error) {
	switch {
	case c.mayBeLocal && !a.hadUsers.Load():
		return policy.Local(now.Manifest()), nil
	case now.directory == nil:
		return policy.Static(now.Manifest(), c.login), nil
	}
	caller, err := now.directory.Caller(ctx, c.login)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Canceled
	} else if err != nil {
		a.Log.Error("cannot look the caller up", "login", c.login, "error", err)
		return nil, errNoCaller
	}
	return caller, nil
}

var errCredentialUnchecked = &refusal.Error{Code: refusal.Unavailable, Message: "Your token could not be checked in the state database, so nothing was done. " +
	"Try again shortly, or tell the user that the cause is in the server's log."}

// reauthenticate is the gateway.Reauthenticate of a session that began under then. The credential comes
// last, since the application's own queries may be slow.
func (a *App) reauthenticate(ctx context.Context, then *loaded, c claim, mustRead func(dsn string) bool) (s *gateway.Session, err error) {
	now := a.current.Load()
	reloaded := now != then
	if reloaded || now.directory != nil && mustRead(now.Manifest().DSNs[now.directory.Connection]) {
		s, err = a.lookUp(ctx, now, c)
	}
	if err != nil || c.credential == nil || !reloaded && !mustRead(now.State().DSN()) {
		return s, err
	}
	switch err := c.credential(ctx); {
	case err == nil:
		return s, nil
	case errors.Is(err, auth.ErrBadCredential):
		return nil, &refusal.Error{Code: refusal.Denied, Message: fmt.Sprintf("Your access ended while the call was under way (%v), so nothing was done.", err)}
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, context.Canceled
	default:
		a.Log.Error("cannot check a credential again", "error", err)
		return nil, errCredentialUnchecked
	}
}
