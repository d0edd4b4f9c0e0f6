package app

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/refusal"
)

var errTokenUnchecked = &refusal.Error{Code: refusal.Unavailable, Message: "POSTERN_TOKEN could not be checked in the state database, so nothing was done. " +
	"Try again shortly, or tell the user that the cause is in the server's log."}

// Credentials returns the tokens and OAuth clients, for an operator to list and revoke.
func (a *App) Credentials() auth.Registry {
	now := a.current.Load()
	return auth.Registry{Manifest: now.Manifest(), Store: now.State(), Log: a.Log}
}

// IssueToken returns the text of a new token for a user who exists.
func (a *App) IssueToken(ctx context.Context, req auth.TokenRequest) (string, auth.Token, error) {
	now := a.current.Load()
	if !now.Manifest().HasUsers() {
		return "", auth.Token{}, errors.New("a token stands for a user, and the manifest has neither users nor identity")
	}
	s, err := a.lookUp(ctx, now, claim{login: req.User, client: req.App})
	if err != nil {
		return "", auth.Token{}, err
	}
	if s.Caller().Login == "" {
		return "", auth.Token{}, noSuchUser(now.Manifest(), req.User)
	}
	req.User, req.UserID = s.Caller().Login, s.Caller().ID
	return a.Credentials().Issue(ctx, req)
}

// Authenticate checks a bearer token, in the state database every time. resource is this server's /mcp
// URL, which an OAuth token must name as its audience; with "", only Postern's own tokens count.
func (a *App) Authenticate(ctx context.Context, bearer, resource string) (*auth.Credential, error) {
	ctx, cancel := a.withQueryTimeout(ctx)
	defer cancel()
	if auth.IsToken(bearer) {
		tokens := a.Credentials()
		c, err := tokens.CheckToken(ctx, bearer)
		if provider := tokens.Manifest.Auth.OAuth; provider == nil || provider.Introspection == nil || !tokens.MayBeForeign(bearer, err) {
			return c, err
		}
	}
	if auth.IsAccessToken(bearer) && a.current.Load().signIn != nil {
		return a.Credentials().CheckAccessToken(ctx, bearer, resource)
	}
	claims, err := a.verify(ctx, bearer, resource)
	if err != nil {
		return nil, err
	}
	c := &auth.Credential{
		Login: claims.Login, Client: auth.ClientName(claims.ClientID), OAuthClient: claims.ClientID,
		IssuedAt: claims.IssuedAt, AuthTime: claims.AuthTime, Expires: claims.Expires, Checked: time.Now(),
	}
	if claims.Introspected {
		c.AskProvider = func(ctx context.Context) error {
			_, err := a.verify(ctx, bearer, resource)
			return err
		}
	}
	if err := a.Credentials().CheckClient(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}

// verify checks a provider's token. One that is not active counts as ended, since a provider does not tell that from a guess.
func (a *App) verify(ctx context.Context, bearer, resource string) (oauth.Claims, error) {
	verifier := a.current.Load().verifier
	if verifier == nil || resource == "" || auth.IsGrantToken(bearer) {
		return oauth.Claims{}, auth.BadCredential("the token is unknown")
	}
	claims, err := verifier.Verify(ctx, bearer, resource)
	switch {
	case errors.Is(err, oauth.ErrExpired), errors.Is(err, oauth.ErrInactive):
		err = fmt.Errorf("%w: %w", auth.ErrEnded, err)
	case errors.Is(err, oauth.ErrInvalid):
		err = fmt.Errorf("%w: %w", auth.ErrBadCredential, err)
	}
	return claims, err
}

// verifierFor keeps the provider's keys across a reload that leaves auth.oauth as it was.
func (a *App) verifierFor(m *manifest.Manifest) *oauth.Verifier {
	if m.Auth.OAuth == nil {
		return nil
	}
	if last := a.current.Load(); last != nil && reflect.DeepEqual(last.Manifest().Auth.OAuth, m.Auth.OAuth) {
		return last.verifier
	}
	return oauth.New(*m.Auth.OAuth)
}

// Recheck returns nil if a credential has neither expired nor been revoked.
func (a *App) Recheck(ctx context.Context, c *auth.Credential) error {
	if now := a.current.Load(); c.OAuthClient != "" && now.verifier == nil || c.GrantID != "" && now.signIn == nil {
		return auth.BadCredential("the server no longer takes OAuth tokens")
	}
	ctx, cancel := a.withQueryTimeout(ctx)
	defer cancel()
	if c.AskProvider != nil {
		if err := c.AskProvider(ctx); err != nil {
			return err
		}
	}
	return a.Credentials().Recheck(ctx, c)
}

// SessionFor returns the session of a credential's user, as the manifest or the database has them now.
// It is never the local caller's.
func (a *App) SessionFor(ctx context.Context, c *auth.Credential) (*gateway.Session, error) {
	s, err := a.sessionOf(ctx, a.current.Load(), claim{
		login: c.Login, person: c.UserID, readOnly: c.ReadOnly, client: c.Client, checked: c.Checked, credential: func(ctx context.Context) error { return a.Recheck(ctx, c) },
	})
	if err != nil {
		return nil, err
	}
	if s.Caller().Login == "" {
		return nil, auth.BadCredential(fmt.Sprintf("the user %s is unknown or inactive, or is another person now", names.Quote(c.Login)))
	}
	if err := a.Credentials().Bind(ctx, c, s.Caller().ID); err != nil {
		a.Log.Warn("the state database did not take whose a token is", "token", c.TokenID, "error", err)
	}
	return s.WithCredential(c.Origin()), nil
}

// RequesterSession is SessionAs for whoever asked for a write that waits, with the credential of an auth.Credential.Origin.
// It fails with auth.ErrBadCredential if that has been revoked.
func (a *App) RequesterSession(ctx context.Context, login, client, origin string) (*gateway.Session, error) {
	c := claimOf(login, client)
	c.checked = time.Now()
	c.credential = func(ctx context.Context) error {
		revoked, err := a.Credentials().IsRevoked(ctx, origin)
		if err == nil && revoked {
			return auth.BadCredential("the token or client has been revoked")
		}
		return err
	}
	if err := c.credential(ctx); err != nil {
		return nil, err
	}
	return a.sessionOf(ctx, a.current.Load(), c)
}

// tokenSession is Session for a process that was given a token.
func (a *App) tokenSession(ctx context.Context) (s *gateway.Session, err error) {
	c, err := a.Authenticate(ctx, strings.TrimSpace(a.opts.Token), "")
	if err == nil {
		s, err = a.SessionFor(ctx, c)
	}
	switch _, worded := errors.AsType[*refusal.Error](err); {
	case err == nil || worded:
		return s, err
	case errors.Is(err, auth.ErrBadCredential):
		return nil, &refusal.Error{Code: refusal.Denied, Message: fmt.Sprintf("POSTERN_TOKEN is a %v. Nothing was done; a new token comes from `postern token issue`.", err)}
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, context.Canceled
	}
	a.Log.Error("cannot check POSTERN_TOKEN", "error", err)
	return nil, errTokenUnchecked
}

func (a *App) withQueryTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, a.Manifest().Settings.QueryTimeout())
}
