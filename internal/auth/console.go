package auth

import (
	"context"

	"github.com/postern/postern/internal/state"
)

// Visitor is whom a link to the hosted console, or a session in it, stands for. Person is what Person returns.
type Visitor struct{ Login, Person string }

// ConsoleLinks are the sign-in links that are not spent, each by its code's hash and held by its user.
func (r Registry) ConsoleLinks() state.Tickets[Visitor] {
	return state.Tickets[Visitor]{Store: r.Store, Kind: "console-link", Most: 20}
}

// SignIns are the people whom the provider has signed in, and who may yet consent to a client, each by the id of the sign-in.
func (r Registry) SignIns() state.Tickets[Visitor] {
	return state.Tickets[Visitor]{Store: r.Store, Kind: "sign-in", Most: 100}
}

// ConsoleSessions are the browsers that are signed in, each by its cookie's hash and held by its user.
func (r Registry) ConsoleSessions() state.Tickets[Visitor] {
	return state.Tickets[Visitor]{Store: r.Store, Kind: "console-session", Most: 20}
}

// ways are all by which a user can come to have a token or a grant without asking the provider again.
func (r Registry) ways() []state.Tickets[Visitor] {
	return []state.Tickets[Visitor]{r.SignIns(), r.ConsoleLinks(), r.ConsoleSessions()}
}

// IsSignedIn reports whether a user has a sign-in, a link or a session that RevokeUser would end.
func (r Registry) IsSignedIn(ctx context.Context, user string) (bool, error) {
	for _, tickets := range r.ways() {
		if held, err := tickets.IsHeld(ctx, user); held || err != nil {
			return held, r.fault(err)
		}
	}
	return false, nil
}
