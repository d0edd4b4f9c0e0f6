package login

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/auth"
)

// readForm returns a client's form, with the id and the secret by which it names itself. Else it answers, and returns nil.
func (q *request) readForm() (form url.Values, id, secret string) {
	err := q.r.ParseForm()
	form = q.r.PostForm
	id, secret = form.Get("client_id"), form.Get("client_secret")
	if user, password, ok := q.r.BasicAuth(); ok {
		user, _ = url.QueryUnescape(user)
		if id != "" && id != user {
			err = auth.ErrWrongClient
		}
		id, secret = user, password
	}
	if err != nil || hasRepeats(form) {
		q.sendJSON(http.StatusBadRequest, oauthError{"invalid_request", "Send a form of up to 16 KiB, with each parameter once, and from one client."})
		return nil, "", ""
	}
	return form, id, secret
}

func (q *request) token() {
	ctx := q.r.Context()
	form, id, secret := q.readForm()
	if form == nil {
		return
	}
	e := auth.Exchange{Client: id, ClientSecret: secret, Audience: q.audienceOf(form["resource"]), IsUser: func(login, person string) (bool, error) {
		caller, err := q.app.User(ctx, login)
		return err == nil && caller.Login != "" && auth.IsOf(person, caller.ID), err
	}}
	switch form.Get("grant_type") {
	case grantTypes[0]:
		e.Code, e.Verifier, e.RedirectURI = form.Get("code"), form.Get("code_verifier"), form.Get("redirect_uri")
	case grantTypes[1]:
		e.RefreshToken = form.Get("refresh_token")
	default:
		q.sendJSON(http.StatusBadRequest, oauthError{"unsupported_grant_type", "grant_type must be authorization_code or refresh_token."})
		return
	}
	if id == "" || e.RefreshToken == "" && (e.Code == "" || e.Verifier == "") {
		q.sendJSON(http.StatusBadRequest, oauthError{"invalid_request", "Send client_id, and either code with code_verifier, or refresh_token."})
		return
	}
	tokens, err := q.app.Credentials().Exchange(ctx, e)
	if errors.Is(err, auth.ErrBadCredential) && !isDocument(id) { // a client that hears this registers again
		if _, unknown := q.findClient(ctx, id); errors.Is(unknown, errUnknownClient) {
			err = auth.ErrWrongClient
		}
	}
	if err != nil {
		q.sendRefusal(err)
		return
	}
	scope := scopeRead
	if !tokens.Grant.ReadOnly {
		scope += " " + scopeWrite
	}
	q.sendJSON(http.StatusOK, struct {
		Access  string `json:"access_token"`
		Type    string `json:"token_type"`
		Seconds int    `json:"expires_in"`
		Refresh string `json:"refresh_token"`
		Scope   string `json:"scope"`
	}{tokens.Access, "Bearer", int(tokens.Life.Seconds()), tokens.Refresh, scope})
}

// revoke is the endpoint of RFC 7009.
func (q *request) revoke() {
	form, id, secret := q.readForm()
	if form == nil {
		return
	}
	if form.Get("token") == "" {
		q.sendJSON(http.StatusBadRequest, oauthError{"invalid_request", "Send token."})
	} else if err := q.app.Credentials().Surrender(q.r.Context(), form.Get("token"), id, secret); err != nil {
		q.sendRefusal(err)
	} else {
		q.w.WriteHeader(http.StatusOK)
	}
}

func (q *request) sendRefusal(err error) {
	switch {
	case errors.Is(err, auth.ErrWrongClient):
		q.w.Header().Set("WWW-Authenticate", `Basic realm="Postern"`)
		q.sendJSON(http.StatusUnauthorized, oauthError{"invalid_client", "The client is unknown, or its secret is missing or wrong."})
	case errors.Is(err, auth.ErrWrongAudience):
		q.sendJSON(http.StatusBadRequest, oauthError{"invalid_target", "The grant is not for that resource."})
	case errors.Is(err, auth.ErrBadCredential):
		q.sendJSON(http.StatusBadRequest, oauthError{"invalid_grant", "The code or the refresh token is a " + err.Error() + "."})
	default:
		q.sendFailure(err)
	}
}
