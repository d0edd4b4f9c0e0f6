package app

import (
	"context"
	"reflect"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/policy"
)

// SignIn returns the manifest's auth.login and its provider, or nil for both.
func (a *App) SignIn() (*manifest.Login, *oauth.SignIn) {
	now := a.current.Load()
	return now.Manifest().Auth.Login, now.signIn
}

// signInFor keeps what is known of the provider across a reload that leaves auth.login as it was.
func (a *App) signInFor(m *manifest.Manifest) *oauth.SignIn {
	if m.Auth.Login == nil {
		return nil
	}
	if last := a.current.Load(); last != nil && reflect.DeepEqual(last.Manifest().Auth.Login, m.Auth.Login) {
		return last.signIn
	}
	return oauth.NewSignIn(*m.Auth.Login)
}

// User returns the user with a login. Its Login is "" if there is none who is active. It is never the local caller.
func (a *App) User(ctx context.Context, login string) (*policy.Caller, error) {
	s, err := a.lookUp(ctx, a.current.Load(), claim{login: login})
	if err != nil {
		return nil, err
	}
	return s.Caller(), nil
}

// Tokens lists a user's tokens, or everyone's for "". One whose user is gone is not active.
func (a *App) Tokens(ctx context.Context, user string) ([]auth.Token, error) {
	tokens, err := a.Credentials().Tokens(ctx, user)
	mark := a.orphans(ctx)
	for i, t := range tokens {
		mark(&tokens[i].Status, t.User, t.UserID)
	}
	return tokens, err
}

// Clients is Tokens for OAuth clients.
func (a *App) Clients(ctx context.Context, user string) ([]auth.Client, error) {
	clients, err := a.Credentials().Clients(ctx, user)
	mark := a.orphans(ctx)
	for i, c := range clients {
		mark(&clients[i].Status, c.User, c.UserID)
	}
	return clients, err
}

// orphans returns what marks a credential whose user is gone. It looks each user up once, and none after a failure:
// credentials must be listed, to be revoked, even while the application's database is down.
func (a *App) orphans(ctx context.Context) func(status *auth.Status, login, person string) {
	users := map[string]*policy.Caller{}
	var err error
	return func(status *auth.Status, login, person string) {
		if *status == auth.Active && users[login] == nil && err == nil {
			users[login], err = a.User(ctx, login)
		}
		if user := users[login]; *status == auth.Active && user != nil && (user.Login == "" || !auth.IsOf(person, user.ID)) {
			*status = auth.Orphaned
		}
	}
}
