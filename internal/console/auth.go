package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/postern/postern/internal/auth"
)

const (
	cookieName      = "postern_console"
	linkLifetime    = 15 * time.Minute
	sessionLifetime = 12 * time.Hour
	maxFormBytes    = 16 << 10
)

// errorPage is why a request gets no page of the console. SignIn, unless "", is a link that signs in.
type errorPage struct {
	status              int
	Title, Text, SignIn string
}

var (
	errOtherSite = &errorPage{status: http.StatusForbidden, Title: "Request refused", Text: "The console answers only its own pages, at the address in its sign-in link."}
	errBadForm   = &errorPage{status: http.StatusForbidden, Title: "Form refused", Text: "The form did not come from this console, so nothing was done. Go back, reload the page and try again."}
	errLargeForm = &errorPage{status: http.StatusRequestEntityTooLarge, Title: "Form too large", Text: "A form may hold up to 16 KiB, so nothing was done."}
	errNoPage    = &errorPage{status: http.StatusNotFound, Title: "No such page", Text: "Go back, or open the console's link again."}
	errNoUser    = &errorPage{status: http.StatusForbidden, Title: "Access has ended", Text: "Your user has been removed or deactivated."}
	errNoAnswer  = &errorPage{status: http.StatusServiceUnavailable, Title: "The database did not answer", Text: "Your access could not be checked, so nothing was done. The cause is in Postern's log."}
)

// outside returns a page for someone with no session, which says what to do next.
func (c *console) outside(status int, title, text string) *errorPage {
	p := &errorPage{status: status, Title: title, Text: text + " " + c.signInAgain}
	if c.signInAtProvider != nil {
		p.SignIn = c.folder + firstPage
	}
	return p
}

func (c *console) renderNoAnswer(w http.ResponseWriter, err error) {
	c.failure(err)
	c.renderError(w, errNoAnswer)
}

func newLink(ctx context.Context, links tickets[auth.Visitor], open string, who auth.Visitor) (string, error) {
	code := rand.Text()
	return open + signInPage + "?code=" + code, links.Put(ctx, auth.Hash(code), who.Login, who, linkLifetime)
}

// signIn spends a link.
func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	var who *auth.Visitor
	var err error
	if lookingAhead := r.Method == http.MethodHead || r.Header.Get("Sec-Purpose") != ""; !lookingAhead {
		who, err = c.links.Take(r.Context(), auth.Hash(r.URL.Query().Get("code")))
	}
	switch {
	case err != nil:
		c.renderNoAnswer(w, err)
	case who == nil:
		c.renderError(w, c.outside(http.StatusUnauthorized, "This link does not work", "A sign-in link works once, within 15 minutes."))
	default:
		c.admit(w, r, *who)
	}
}

// admit starts a session, at the page that the browser had asked for.
func (c *console) admit(w http.ResponseWriter, r *http.Request, who auth.Visitor) {
	secret := rand.Text()
	if err := c.sessions.Put(r.Context(), auth.Hash(secret), who.Login, who, sessionLifetime); err != nil {
		c.renderNoAnswer(w, err)
		return
	}
	setCookie(w, c.cookie, secret, 0)
	next := firstPage
	if wanted, err := r.Cookie(c.wantedCookie().Name); err == nil {
		if name, query := placeOf(wanted.Value); pages[name] != nil {
			next = name + "?" + query.Encode()
		}
		setCookie(w, c.wantedCookie(), "", -1)
	}
	http.Redirect(w, r, c.folder+next, http.StatusSeeOther)
}

// wantedCookie holds the page that a browser asked for before it signed in, which may end outside the folder.
func (c *console) wantedCookie() http.Cookie {
	cookie := c.cookie
	cookie.Name, cookie.Path = cookie.Name+"_wanted", "/"
	return cookie
}

func setCookie(w http.ResponseWriter, cookie http.Cookie, value string, maxAge int) {
	cookie.Value, cookie.MaxAge = value, maxAge
	http.SetCookie(w, &cookie)
}

// visit is a browser's session. Its secret is the cookie's value, which is stored nowhere.
type visit struct {
	auth.Visitor
	secret string
}

// csrf is what each of the session's forms must bring.
func (s *visit) csrf() string { return auth.Hash("form " + s.secret) }

// maxCookies is how many cookies of the session's name are tried. Another server on loopback can set one.
const maxCookies = 4

// visitOf returns the session of a request, whose form it has checked, or, having answered the request, nil.
func (c *console) visitOf(w http.ResponseWriter, r *http.Request, name string) *visit {
	cookies := r.CookiesNamed(c.cookie.Name)
	for _, cookie := range cookies[:min(len(cookies), maxCookies)] {
		who, err := c.sessions.Get(r.Context(), auth.Hash(cookie.Value))
		if err != nil {
			c.renderNoAnswer(w, err)
			return nil
		} else if who == nil {
			continue
		}
		s := &visit{*who, cookie.Value}
		if why := s.checkForm(r); why != nil {
			c.renderError(w, why)
			return nil
		}
		return s
	}
	c.turnAway(w, r, name)
	return nil
}

func (c *console) turnAway(w http.ResponseWriter, r *http.Request, name string) {
	if r.Method == http.MethodGet && c.folder == c.open { // a secret folder is not known before the link is spent
		setCookie(w, c.wantedCookie(), name+"?"+r.URL.Query().Encode(), int(linkLifetime.Seconds()))
	}
	if r.Method == http.MethodGet && c.signInAtProvider != nil {
		c.signInAtProvider()
		return
	}
	c.renderError(w, c.outside(http.StatusUnauthorized, "Not signed in", "Nothing was done."))
}

func (s *visit) checkForm(r *http.Request) *errorPage {
	if r.Method != http.MethodPost {
		return nil
	}
	err := r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return errLargeForm
	}
	if err != nil || subtle.ConstantTimeCompare([]byte(r.PostForm.Get("csrf")), []byte(s.csrf())) != 1 {
		return errBadForm
	}
	return nil
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	s := c.visitOf(w, r, "")
	if s == nil {
		return
	}
	if _, err := c.sessions.Take(r.Context(), auth.Hash(s.secret)); err != nil {
		c.renderNoAnswer(w, err)
		return
	}
	setCookie(w, c.cookie, "", -1)
	c.renderError(w, c.outside(http.StatusOK, "Signed out", "This browser no longer acts as you."))
}

// placeOf splits a link to a page into the page's name and its query.
func placeOf(link string) (name string, query url.Values) {
	at, err := url.Parse(link)
	if err != nil {
		return "", url.Values{}
	}
	return at.Path, at.Query()
}
