package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/state"
)

// formsKept is how many of a user's forms are known to have been sent.
const formsKept = 200

// Hosted is the console as a team's server serves it to one request. All that it remembers is in the state database.
type Hosted struct{ console }

// Host returns the console under a server's URL. signInAtProvider answers the request by starting a sign-in that ends
// with Admit.
func Host(a *app.App, base *url.URL, signInAtProvider func()) *Hosted {
	keys, folder := a.Credentials(), base.Path+manifest.ConsoleFolder
	h := &Hosted{console{
		app: a, folder: folder, open: folder, base: base, hosted: true,
		stores: stores{
			keys.ConsoleLinks(), keys.ConsoleSessions(),
			state.Tickets[bool]{Store: keys.Store, Kind: "console-form", Most: formsKept},
			state.Tickets[[]byte]{Store: keys.Store, Kind: "console-outcome", Most: formsKept},
		},
		// Lax, since a link in a chat message must find the session. Forms are guarded by their Origin and their token.
		cookie:      http.Cookie{Name: cookieName, Path: folder, HttpOnly: true, SameSite: http.SameSiteLaxMode},
		signInAgain: "Ask an admin for a new sign-in link, which postern console link prints.",
	}}
	if base.Scheme == "https" { // the name keeps any other host from setting it
		h.cookie.Name, h.cookie.Path, h.cookie.Secure = "__Host-"+cookieName, "/", true
	}
	if a.Manifest().Auth.Login != nil {
		h.signInAgain, h.signInAtProvider = "Sign in to go on.", signInAtProvider
	}
	return h
}

// Serve answers a request for a name in the console's folder. sameOrigin is set if its Origin is the server's own.
func (h *Hosted) Serve(w http.ResponseWriter, r *http.Request, name string, sameOrigin bool) {
	h.serve(w, r, name, sameOrigin)
}

// Admit starts the session of someone whom the provider has signed in.
func (h *Hosted) Admit(w http.ResponseWriter, r *http.Request, who auth.Visitor) {
	setPolicy(w.Header())
	h.admit(w, r, who)
}

// Link returns a link that signs one browser in to the hosted console as a user, once.
func Link(ctx context.Context, a *app.App, login string) (string, error) {
	folder := a.Manifest().ConsoleURL()
	switch {
	case !a.Manifest().Settings.Console:
		return "", errors.New("the console is not hosted: set settings.console to true, or run postern console for one on this machine")
	case folder == "":
		return "", errors.New("a link needs settings.public_base_url, the URL at which browsers reach the server")
	}
	user, err := a.User(ctx, login)
	if err != nil {
		return "", err
	} else if user.Login == "" {
		return "", fmt.Errorf("there is no active user %s", names.Quote(login))
	}
	return newLink(ctx, a.Credentials().ConsoleLinks(), folder, auth.Visitor{Login: user.Login, Person: auth.Person(user.ID)})
}
