package auth

import "github.com/postern/postern/internal/state"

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
