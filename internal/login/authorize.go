package login

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/state"
)

// The scopes. They can only narrow what the manifest gives a user.
const (
	scopeRead  = "read"
	scopeWrite = "write"
)

// maxStateBytes keeps a flow within a cookie.
const maxStateBytes = 1024

var s256 = lazy.Regexp(`^[\w-]{43}$`)

// authorization is what a client has asked for, checked.
type authorization struct {
	Client, RedirectURI, Challenge string
	State                          []byte
	Audience                       []string
	ReadOnly                       bool
}

// audienceOf returns those of the server's URLs that some values of resource name, or nil if one names none.
func (q *request) audienceOf(resources []string) (audience []string) {
	for _, resource := range resources {
		u, err := url.Parse(strings.TrimSuffix(resource, "/"))
		if err != nil {
			return nil
		}
		u.Host = strings.ToLower(u.Host)
		switch named := u.String(); {
		case named == q.url("") || resource == "":
			audience = append(audience, q.Resources...)
		case slices.Contains(q.Resources, named):
			audience = append(audience, named)
		default:
			return nil
		}
	}
	if len(resources) == 0 { // as from a client of 2025-03-26
		return q.Resources
	}
	return slices.Compact(slices.Sorted(slices.Values(audience)))
}

// hasRepeats reports whether a parameter comes twice, which only resource may.
func hasRepeats(values url.Values) bool {
	for name, given := range values {
		if len(given) > 1 && name != "resource" {
			return true
		}
	}
	return false
}

func (q *request) authorize() {
	if q.isTooMany() {
		q.show(http.StatusTooManyRequests, stop{Title: "Too many sign-ins", Text: "Too many requests came from your address. Try again in a minute."})
		return
	}
	query := q.r.URL.Query()
	c := q.clientOrStop(query.Get("client_id"))
	if c == nil {
		return
	}
	scopes := strings.Fields(query.Get("scope"))
	f := &flow{Asked: authorization{
		Client: c.ID, RedirectURI: query.Get("redirect_uri"), Challenge: query.Get("code_challenge"), State: []byte(query.Get("state")),
		Audience: q.audienceOf(query["resource"]), ReadOnly: slices.Contains(scopes, scopeRead) && !slices.Contains(scopes, scopeWrite),
	}}
	if f.Asked.RedirectURI == "" && len(c.RedirectURIs) == 1 {
		f.Asked.RedirectURI = c.RedirectURIs[0]
	}
	var refused *oauthError
	switch {
	case !c.hasRedirect(f.Asked.RedirectURI) || len(query["redirect_uri"]) > 1 || len(query["client_id"]) > 1:
		q.show(http.StatusBadRequest, stop{Title: cannotConnect, Text: "It asks to send you to an address that it has not registered."})
		return
	case hasRepeats(query) || len(f.Asked.State) > maxStateBytes:
		refused = &oauthError{"invalid_request", "A parameter comes twice, or state is over 1,024 bytes."}
	case query.Get("response_type") != "code":
		refused = &oauthError{"unsupported_response_type", "response_type must be code."}
	case query.Get("code_challenge_method") != "S256" || !s256().MatchString(f.Asked.Challenge):
		refused = &oauthError{"invalid_request", "A code_challenge with the method S256 is required."}
	case f.Asked.Audience == nil:
		refused = &oauthError{"invalid_target", "resource must be " + q.Resources[0] + "."}
	default:
		q.begin(f)
		return
	}
	if to, _ := url.Parse(f.Asked.RedirectURI); isLoopback(to) {
		q.redirect(f, refused.values())
	} else {
		q.turnBack(f, http.StatusBadRequest, cannotConnect, "Its request is faulty. "+refused.Description, refused)
	}
}

const cannotConnect = "This application cannot connect"

// clientOrStop returns a client or, having answered, nil.
func (q *request) clientOrStop(id string) *client {
	c, err := q.findClient(q.r.Context(), id)
	if refused, ok := errors.AsType[*oauthError](err); ok {
		q.show(http.StatusBadRequest, stop{Title: cannotConnect, Text: refused.Description})
	} else if err != nil {
		q.showFailure(err)
	}
	return c
}

func (e *oauthError) values() url.Values {
	return url.Values{"error": {e.Code}, "error_description": {e.Description}}
}

// answer returns the client's address with an answer, which names its request and, as RFC 9207 has it, this server.
func (q *request) answer(f *flow, values url.Values) string {
	values.Set("iss", q.url(""))
	if len(f.Asked.State) > 0 {
		values.Set("state", string(f.Asked.State))
	}
	if strings.Contains(f.Asked.RedirectURI, "?") {
		return f.Asked.RedirectURI + "&" + values.Encode()
	}
	return f.Asked.RedirectURI + "?" + values.Encode()
}

func (q *request) redirect(f *flow, values url.Values) {
	q.w.Header().Set("Location", q.answer(f, values))
	q.w.WriteHeader(http.StatusSeeOther)
}

// turnBack shows why a flow ends. Anyone can register any address, so it is the person who chooses to go there.
func (q *request) turnBack(f *flow, status int, title, text string, why *oauthError) {
	if f.ID != "" {
		q.forget(f)
	}
	p := stop{Title: title, Text: text}
	if !f.ForConsole {
		p.Back, p.Place = q.answer(f, why.values()), placeOf(f.Asked.RedirectURI)
	}
	q.show(status, p)
}

// consent asks a person who has signed in, each time, and issues the code if they agree.
func (q *request) consent() {
	ctx := q.r.Context()
	f := q.restore(q.r.URL.Query().Get("flow"), true)
	if f == nil {
		return
	}
	c := q.clientOrStop(f.Asked.Client)
	switch {
	case c == nil:
		return
	case q.r.Method == http.MethodGet:
		to, _ := url.Parse(f.Asked.RedirectURI) // it has been checked
		page := consentPage{
			System: cmp.Or(q.app.Manifest().System.Name, q.Base.Hostname()), User: f.User, Client: cmp.Or(c.Name, "An application with no name"), Place: placeOf(f.Asked.RedirectURI),
			RedirectURI: f.Asked.RedirectURI, IsLocal: isLoopback(to) || to.Scheme != "https", ReadOnly: f.Asked.ReadOnly, Flow: f.ID, Token: f.formToken(),
		}
		if isDocument(c.ID) {
			page.Publisher = auth.ClientName(c.ID)
		}
		q.show(http.StatusOK, page)
		return
	case q.r.Header.Get("Origin") != "" && !q.SameOrigin || subtle.ConstantTimeCompare([]byte(q.r.PostFormValue("csrf")), []byte(f.formToken())) != 1:
		q.show(http.StatusForbidden, stop{Title: "Form refused", Text: "It did not come from this server's own page, so nothing was done."})
		return
	}
	q.forget(f)
	if q.r.PostFormValue("decision") != "allow" {
		q.redirect(f, (&oauthError{"access_denied", "The user did not consent."}).values())
		return
	}
	err := q.keep(ctx, c, f.User)
	var code string
	if err == nil {
		code, err = q.app.Credentials().Consent(ctx, state.Terms{
			User: f.User, UserID: f.Person, Client: c.ID, Name: c.auditName(), ClientSecret: c.Secret, Audience: f.Asked.Audience,
			ReadOnly: f.Asked.ReadOnly || q.r.PostFormValue("access") != scopeWrite, Challenge: f.Asked.Challenge, RedirectURI: f.Asked.RedirectURI,
		})
	}
	if err != nil {
		q.showFailure(err)
		return
	}
	q.redirect(f, url.Values{"code": {code}})
}

// placeOf says where a redirect goes. A host in another script is spelled out, so that it cannot pass for a known one.
func placeOf(uri string) string {
	u, _ := url.Parse(uri) // it has been checked
	if u.Scheme != "https" && u.Scheme != "http" {
		return u.Scheme + "://" + url.PathEscape(u.Host)
	}
	return url.PathEscape(u.Hostname())
}
