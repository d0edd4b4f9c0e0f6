package auth

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/state"
)

// Person returns what a credential keeps of its user's id, so that it is nobody else's who comes to have the login.
// It is "" for a user with no id.
func Person(id string) string {
	if id == "" {
		return ""
	}
	return Hash(id)[:32]
}

// IsOf reports whether a credential that keeps a Person is that of the user with an id. One that keeps none is anyone's.
func IsOf(person, id string) bool { return person == "" || person == Person(id) }

// Ended counts what RevokeUser has ended.
type Ended struct{ Tokens, Clients, Sessions int }

// RevokeUser ends all of a user's tokens, clients and sign-ins, and links and sessions of the console. It fails with
// ErrNoMatch if they had none. After ErrProvider, all have ended here all the same.
func (r Registry) RevokeUser(ctx context.Context, user string) (done Ended, err error) {
	// First what can make a token or a grant, so that none is made behind the rest.
	for _, tickets := range r.ways() {
		n, err := tickets.DropHeld(ctx, user)
		if done.Sessions += n; err != nil {
			return done, r.fault(err)
		}
	}
	tokens, err := r.revokeTokens(ctx, "", func(t Token) bool { return t.User == user })
	done.Tokens = len(tokens)
	if err != nil && !errors.Is(err, ErrNoMatch) {
		return done, err
	}
	_, done.Clients, err = r.revokeGrants(ctx, user, func(*state.Grant) bool { return true })
	if err != nil {
		return done, err
	}
	clients, err := r.Clients(ctx, user)
	for _, c := range clients {
		if !c.Granted && c.Status == Active {
			_, failed := r.RevokeClient(ctx, user, c.ID)
			done.Clients, err = done.Clients+1, errors.Join(err, failed)
		}
	}
	if err == nil && done == (Ended{}) {
		err = r.noMatch("token or client of the user %s that is not revoked already", names.Quote(user))
	}
	return done, err
}
