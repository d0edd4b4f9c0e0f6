package console

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	signInPath      = "/sign-in"
	cookieName      = "postern_console"
	linkLifetime    = 15 * time.Minute
	sessionLifetime = 12 * time.Hour
	maxFormBytes    = 16 << 10
)

// errorPage is why a request gets no page of the console.
type errorPage struct {
	status      int
	Title, Text string
}

const startAgain = "Start postern console again for a new link."

var (
	errOtherSite = &errorPage{http.StatusForbidden, "Request refused", "The console answers only its own pages, at the address in its sign-in link."}
	errSignedOut = &errorPage{http.StatusUnauthorized, "Not signed in", "Open the link that postern console printed in your terminal. If it has been used, start the console again."}
	errBadLink   = &errorPage{http.StatusUnauthorized, "This link does not work", "A sign-in link works once, within 15 minutes. " + startAgain}
	errBadForm   = &errorPage{http.StatusForbidden, "Form refused", "The form did not come from this console, so nothing was done. Go back, reload the page and try again."}
	errLargeForm = &errorPage{http.StatusRequestEntityTooLarge, "Form too large", "A form may hold up to 16 KiB, so nothing was done."}
	errNoPage    = &errorPage{http.StatusNotFound, "No such page", "Go back, or open the link that postern console printed in your terminal."}
	errNoUser    = &errorPage{http.StatusForbidden, "Access has ended", "The console's user has been removed or deactivated."}
	signedOut    = &errorPage{http.StatusOK, "Signed out", startAgain}
)

// browserAuth lets in one browser, once.
type browserAuth struct {
	host string
	// folder is a secret path that holds every page. A browser sends a cookie to all ports of a host, but
	// only under the cookie's path: so another server on loopback is not sent ours.
	folder             string
	code, cookie, csrf string
	now                func() time.Time

	mu                    sync.Mutex
	linkEnds, sessionEnds time.Time // zero once the link is used, and while nobody is signed in
}

func newBrowserAuth(host string, now func() time.Time) *browserAuth {
	return &browserAuth{
		host: strings.TrimSuffix(host, ":80"), folder: "/" + strings.ToLower(rand.Text()) + "/",
		code: rand.Text(), cookie: rand.Text(), csrf: rand.Text(), now: now, linkEnds: now().Add(linkLifetime),
	}
}

func (g *browserAuth) link() string { return "http://" + g.host + signInPath + "?code=" + g.code }

func constantTimeEqual(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

// redeem spends the link, and reports whether it was good.
func (g *browserAuth) redeem(code string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !constantTimeEqual(code, g.code) || !g.now().Before(g.linkEnds) {
		return false
	}
	g.linkEnds, g.sessionEnds = time.Time{}, g.now().Add(sessionLifetime)
	return true
}

func (g *browserAuth) isOpen() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.now().Before(g.sessionEnds)
}

func (g *browserAuth) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sessionEnds = time.Time{}
}

// checkSite refuses a name that was rebound to loopback, and a request from another origin's page.
func (g *browserAuth) checkSite(r *http.Request) *errorPage {
	origin := r.Header.Get("Origin")
	if r.Host != g.host || origin != "http://"+g.host && (origin != "" || r.Method == http.MethodPost) {
		return errOtherSite
	}
	return nil
}

// check verifies a request's cookie and, for a form, its token.
func (g *browserAuth) check(r *http.Request) *errorPage {
	known := false
	for _, cookie := range r.CookiesNamed(cookieName) { // another server on loopback can set one of this name
		known = known || constantTimeEqual(cookie.Value, g.cookie)
	}
	if !known || !g.isOpen() {
		return errSignedOut
	}
	if r.Method != http.MethodPost {
		return nil
	}
	err := r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return errLargeForm
	}
	if err != nil || !constantTimeEqual(r.PostForm.Get("csrf"), g.csrf) {
		return errBadForm
	}
	return nil
}

func (g *browserAuth) setCookie(w http.ResponseWriter, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: value, Path: g.folder, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode})
}

func setPolicy(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer, a browser sends our own forms with "Origin: null"
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	lookingAhead := r.Method == http.MethodHead || r.Header.Get("Sec-Purpose") != "" // which must not spend the link
	if lookingAhead || !c.browserAuth.redeem(r.URL.Query().Get("code")) {
		c.renderError(w, errBadLink)
		return
	}
	c.browserAuth.setCookie(w, c.browserAuth.cookie, 0)
	http.Redirect(w, r, c.browserAuth.folder+"activity", http.StatusSeeOther)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if why := c.browserAuth.check(r); why != nil {
		c.renderError(w, why)
		return
	}
	c.browserAuth.close()
	c.browserAuth.setCookie(w, "", -1)
	c.renderError(w, signedOut)
}
