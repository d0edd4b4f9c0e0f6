package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/postern/postern/internal/auth"
)

const credentialsShown = 25

type connectionsPage struct {
	Search                  string
	Tokens                  []auth.Token
	Clients                 []auth.Client
	TokenPager, ClientPager pager
	HasUsers, HasOAuth      bool
	Days                    int // of a new token
	Listed                  bool
}

func (*connectionsPage) place() place { return place{"connections", "Connections", "connections"} }

// owner returns the user whose credentials the person may see and change, or "" for everyone's. The
// registry checks no permissions, so each use of it here goes by this.
func (v *request) owner() string {
	if v.isAdmin() {
		return ""
	}
	return v.Login
}

// subject returns the user that a form names, if the person may act for them.
func (v *request) subject(user string) (string, error) {
	user = cmp.Or(user, v.Login)
	if v.owner() != "" && user != v.owner() {
		return "", refuse("Only an admin may change another user's connections.")
	}
	return user, nil
}

// showableError passes on an error of the registry, which holds neither a row's value nor a token.
func showableError(err error) error {
	if err == nil {
		return nil
	}
	return refuse(err.Error())
}

func showConnections(v *request) (page, error) {
	m := v.session.Manifest()
	p := &connectionsPage{Search: v.formValue("search"), HasUsers: m.HasUsers(), HasOAuth: m.Auth.OAuth != nil, Days: m.Settings.TokenTTLDays}
	tokens, err := v.app.Tokens(v.ctx, v.owner())
	if err != nil {
		return p, showableError(err)
	}
	clients, err := v.app.Clients(v.ctx, v.owner())
	if err != nil {
		return p, showableError(err)
	}
	tokens = slices.DeleteFunc(tokens, func(t auth.Token) bool { return !containsFold(t.User+" "+t.App+" "+t.ID, p.Search) })
	clients = slices.DeleteFunc(clients, func(c auth.Client) bool { return !containsFold(c.User+" "+c.ID, p.Search) })
	// By name, "active" comes before "expired" and "revoked".
	slices.SortFunc(tokens, func(a, b auth.Token) int { return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(b.ID, a.ID)) })
	p.Tokens, p.TokenPager = pageOf(v, "tokens", tokens, credentialsShown)
	p.Clients, p.ClientPager = pageOf(v, "clients", clients, credentialsShown)
	p.Listed = true
	return p, nil
}

func issueToken(v *request) (notice, error) {
	user, err := v.subject(v.formValue("user"))
	if err != nil {
		return notice{}, err
	}
	req := auth.TokenRequest{User: user, App: v.formValue("app")}
	if formValue := v.formValue("days"); formValue != "" {
		days, err := strconv.ParseUint(formValue, 10, 16)
		if err != nil || days == 0 {
			return notice{}, refuse("A token's lifetime is a whole number of days, from 1 to 36500.")
		}
		req.TTL = time.Duration(days) * day
	}
	secret, token, err := v.app.IssueToken(v.ctx, req)
	return notice{Text: fmt.Sprintf("Here is the token of %s for %s. Copy it now: it is not shown again.", token.User, token.App), Token: secret}, showableError(err)
}

func revokeToken(v *request) (notice, error) {
	registry, id := v.app.Credentials(), v.input.Get("id")
	tokens, err := registry.Tokens(v.ctx, v.owner())
	if err != nil {
		return notice{}, showableError(err)
	}
	at := slices.IndexFunc(tokens, func(t auth.Token) bool { return t.ID == id })
	if at < 0 {
		return notice{}, refuse("There is no such token, or it is not yours to revoke.")
	}
	_, err = registry.RevokeToken(v.ctx, id)
	if errors.Is(err, auth.ErrNoMatch) {
		return notice{}, refuse("That token has been revoked already.")
	}
	return notice{Text: fmt.Sprintf("Revoked the token of %s for %s. Its next request is refused.", tokens[at].User, tokens[at].App)}, showableError(err)
}

func revokeClient(v *request) (notice, error) {
	user, err := v.subject(v.input.Get("user"))
	if err != nil {
		return notice{}, err
	}
	confirmed, err := v.app.Credentials().RevokeClient(v.ctx, user, v.input.Get("client"))
	switch {
	case errors.Is(err, auth.ErrProvider):
		v.app.Log.Error("the provider did not confirm a revocation", "error", err)
		return notice{}, refuse("The client is blocked here, but the provider did not confirm. The cause is in the console's terminal. To retry, run postern clients revoke.")
	case confirmed:
		return notice{Text: "Revoked the client. The provider confirmed, so it works again once the user authorizes it anew."}, nil
	}
	return notice{Text: "Revoked the client. It stays blocked until the user signs in again, or you allow it."}, showableError(err)
}

func allowClient(v *request) (notice, error) {
	user, err := v.subject(v.input.Get("user"))
	if err != nil {
		return notice{}, err
	}
	err = v.app.Credentials().AllowClient(v.ctx, user, v.input.Get("client"))
	return notice{Text: "Allowed the client. Tokens from before its revocation stay dead."}, showableError(err)
}
