package login

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/oauth"
)

// flowLife is how long a person has to sign in, and again to consent.
const flowLife = 15 * time.Minute

// flow is one person's sign-in, as their browser keeps it.
type flow struct {
	// ID is the state that the provider sends back, and names the cookie. Secret never leaves the cookie but as a hash.
	ID, Secret string
	Expires    time.Time
	// Asked is what a client has asked for, unless the sign-in is for the console.
	Asked      authorization
	ForConsole bool
	// User is "" until they have signed in. Person is auth.Person's.
	User, Person string
}

func (q *request) attempt(f *flow) oauth.Attempt {
	return oauth.Attempt{Callback: q.url(routeCallback), State: f.ID, Nonce: auth.Hash("nonce " + f.Secret), Verifier: f.Secret}
}

// formToken is what the consent page's form must bring.
func (f *flow) formToken() string { return auth.Hash("form " + f.Secret + f.User) }

// cookie returns a flow's, with no value. Over https its name keeps any other host from setting it.
func (q *request) cookie(id string) *http.Cookie {
	c := &http.Cookie{Name: "postern_sign_in_" + id, Path: q.Base.Path + "/oauth/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if q.Base.Scheme == "https" {
		c.Name, c.Path, c.Secure = "__Host-"+c.Name, "/", true
	}
	return c
}

func (q *request) cipher() (cipher.AEAD, error) {
	return q.app.Credentials().Store.Cipher(q.r.Context(), "sign-in")
}

func (q *request) save(f *flow) error {
	aead, err := q.cipher()
	if err != nil {
		return err
	}
	f.Expires = time.Now().Add(flowLife)
	text, _ := json.Marshal(f) // it has only texts and a time
	c := q.cookie(f.ID)
	c.Value, c.MaxAge = base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, text, []byte(q.url(f.ID)))), int(flowLife.Seconds())
	http.SetCookie(q.w, c)
	return nil
}

func (q *request) forget(f *flow) {
	c := q.cookie(f.ID)
	c.MaxAge = -1
	http.SetCookie(q.w, c)
}

// restore returns the flow with an id, if this browser began it. Else it answers, and returns nil.
func (q *request) restore(id string, signedIn bool) *flow {
	aead, err := q.cipher()
	if err != nil {
		q.showFailure(err)
		return nil
	}
	for _, c := range q.r.CookiesNamed(q.cookie(id).Name) {
		var f flow
		sealed, _ := base64.RawURLEncoding.DecodeString(c.Value)
		text, err := aead.Open(nil, nil, sealed, []byte(q.url(id)))
		if err != nil || json.Unmarshal(text, &f) != nil || !time.Now().Before(f.Expires) || signedIn != (f.User != "") {
			continue
		} else if !signedIn {
			return &f
		}
		if who, err := q.app.Credentials().SignIns().Get(q.r.Context(), f.ID); err != nil {
			q.showFailure(err)
			return nil
		} else if who != nil { // else they have been cut off since
			return &f
		}
	}
	q.show(http.StatusBadRequest, stop{Title: "This sign-in has ended", Text: "It is finished, took more than 15 minutes, or began in another browser. Go back to your assistant, and connect again, or open the console's link again."})
	return nil
}

// begin sends a person to the provider.
func (q *request) begin(f *flow) {
	f.ID, f.Secret = rand.Text(), oauth2.GenerateVerifier()
	address, err := q.provider.URL(q.r.Context(), q.attempt(f))
	if err == nil {
		err = q.save(f)
	}
	if err != nil {
		q.showFailure(err)
		return
	}
	http.Redirect(q.w, q.r, address, http.StatusFound)
}

// callback is where the provider sends them back.
func (q *request) callback() {
	ctx, query := q.r.Context(), q.r.URL.Query()
	f := q.restore(query.Get("state"), false)
	if f == nil {
		return
	}
	denied := &oauthError{"access_denied", "The user was not signed in."}
	if query.Has("error") {
		q.app.Log.Warn("the provider refused a sign-in", "error", query.Get("error")[:min(len(query.Get("error")), maxNameRunes)])
		q.turnBack(f, http.StatusForbidden, "You were not signed in", "Your provider did not sign you in.", denied)
		return
	}
	login, err := q.provider.Finish(ctx, q.attempt(f), query)
	if err != nil {
		q.app.Log.Warn("a sign-in failed", "error", err)
		text := "Your provider's answer could not be used. Try again, or tell an admin that the cause is in Postern's log."
		if errors.Is(err, oauth.ErrNoLogin) {
			text = "Your provider has not confirmed your " + q.config.UserClaim + ", by which Postern knows its users."
		}
		q.turnBack(f, http.StatusForbidden, "You were not signed in", text, denied)
		return
	}
	caller, err := q.app.User(ctx, login)
	if err == nil && caller.Login == "" {
		q.turnBack(f, http.StatusForbidden, "You have no access here", "You signed in as "+login+", who is no active user of this server. Ask an admin to add you.", denied)
		return
	}
	if err == nil && f.ForConsole {
		q.forget(f)
		q.Admit(auth.Visitor{Login: caller.Login, Person: auth.Person(caller.ID)})
		return
	}
	if err == nil {
		f.User, f.Person = caller.Login, auth.Person(caller.ID)
		err = q.app.Credentials().SignIns().Put(ctx, f.ID, f.User, auth.Visitor{Login: f.User, Person: f.Person}, flowLife)
	}
	if err == nil {
		err = q.save(f)
	}
	if err != nil {
		q.showFailure(err)
		return
	}
	http.Redirect(q.w, q.r, q.url(routeConsent)+"?flow="+f.ID, http.StatusSeeOther)
}
