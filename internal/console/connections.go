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
	User, Search string
	Filtered     bool
	// One is set on the page of one item. All links from there to the list.
	One                     bool
	All                     string
	Tokens                  []tokenItem
	Clients                 []clientItem
	CutOff                  *cutOff
	TokenPager, ClientPager pager
	HasUsers, HasOAuth      bool
	New                     tokenForm
	Days, MostDays          int         // of a new token
	Connect                 *connection // set beside a new token, in place of all else
	Listed                  bool
}

type tokenForm struct {
	User, App, Days string
	ReadOnly        bool
}

// revocation is how an item can be revoked. Review, unless "", is a link in place of its button.
type revocation struct {
	Revocable bool
	Review    string
}

type tokenItem struct {
	auth.Token
	revocation
}

type clientItem struct {
	auth.Client
	revocation
}

// cutOff is all that one user has connected.
type cutOff struct {
	User            string
	Tokens, Clients int
	Review          string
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

// showableError passes on an error that is known to hold neither a row's value nor a token. Where the state
// database is, and what it said, stay in the log.
func showableError(err error) error {
	switch {
	case err == nil || errors.Is(err, auth.ErrStore):
		return err
	case errors.Is(err, auth.ErrNoMatch):
		return refuse("Nothing was changed: there is no such connection, or this has been done already.")
	}
	return refuse(err.Error())
}

func showConnections(v *request) (page, error) {
	m, item := v.session.Manifest(), v.input.Get("item")
	v.input.Del("item")
	if v.done != nil { // its outcome shows above the list
		item = ""
	}
	p := &connectionsPage{
		Search: v.formValue("search"), One: item != "", All: v.linkWith(), Days: m.Settings.TokenTTLDays, MostDays: v.mostDays(),
		HasUsers: m.HasUsers(), HasOAuth: m.Auth.OAuth != nil || m.Auth.Login != nil,
	}
	if v.done != nil && v.done.Token != "" {
		p.Connect = v.connectionOf(v.done.Token)
		return p, nil
	}
	if v.isAdmin() {
		p.User = v.formValue("user")
	}
	p.Filtered, p.New = p.User+p.Search != "", tokenForm{User: cmp.Or(p.User, v.Login)}
	if v.typed.Has("app") {
		p.New = tokenForm{v.typed.Get("user"), v.typed.Get("app"), v.typed.Get("days"), v.typed.Has("read_only")}
	}
	return p, showableError(p.list(v, item))
}

// isRevocable counts an orphan, which works again if its user comes back.
func isRevocable(status auth.Status) bool { return status == auth.Active || status == auth.Orphaned }

// list adds the items that pass the filter or, unless it is "", the one with a name.
func (p *connectionsPage) list(v *request, item string) error {
	tokens, err := v.app.Tokens(v.ctx, cmp.Or(v.owner(), p.User))
	if err != nil {
		return err
	}
	clients, err := v.app.Clients(v.ctx, cmp.Or(v.owner(), p.User))
	if err != nil {
		return err
	}
	if id := v.session.Caller().ID; !v.isAdmin() { // someone else may have had the login
		tokens = slices.DeleteFunc(tokens, func(t auth.Token) bool { return !auth.IsOf(t.UserID, id) })
		clients = slices.DeleteFunc(clients, func(c auth.Client) bool { return !auth.IsOf(c.UserID, id) })
	}
	const everything = "all"
	all := cutOff{User: p.User, Review: v.detour("item", everything)}
	shows := func(name, words string) bool { return name == item || item == "" && containsFold(words, p.Search) }
	// By name, "active" comes before the other statuses.
	slices.SortFunc(tokens, func(a, b auth.Token) int { return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(b.ID, a.ID)) })
	for _, t := range tokens {
		if isRevocable(t.Status) {
			all.Tokens++
		}
		if shows(t.ID, t.User+" "+t.App+" "+t.ID) {
			p.Tokens = append(p.Tokens, tokenItem{t, revocation{isRevocable(t.Status), v.detour("item", t.ID)}})
		}
	}
	for _, c := range clients {
		if isRevocable(c.Status) {
			all.Clients++
		}
		if name := c.User + " " + c.ID; shows(name, name+" "+c.Name) {
			p.Clients = append(p.Clients, clientItem{c, revocation{isRevocable(c.Status), v.detour("item", name)}})
		}
	}
	if p.User != "" && (item == "" || item == everything) {
		if signedIn, err := v.app.Credentials().IsSignedIn(v.ctx, p.User); err != nil {
			return err
		} else if signedIn || all.Tokens+all.Clients > 0 {
			p.CutOff = &all
		}
	}
	p.Tokens, p.TokenPager = pageOf(v, "tokens", p.Tokens, credentialsShown)
	p.Clients, p.ClientPager = pageOf(v, "clients", p.Clients, credentialsShown)
	p.Listed = true
	return nil
}

func revokeUser(v *request) (notice, error) {
	user, err := v.subject(v.input.Get("user"))
	if err != nil {
		return notice{}, err
	}
	ended, err := v.app.Credentials().RevokeUser(v.ctx, user)
	if errors.Is(err, auth.ErrProvider) {
		return notice{}, v.unconfirmed(err)
	}
	return notice{Text: fmt.Sprintf("Cut off %s: revoked %s and %s.", user, counted(ended.Tokens, "token"), counted(ended.Clients, "signed-in assistant"))}, showableError(err)
}

func (v *request) unconfirmed(err error) error {
	v.app.Log.Error("the provider did not confirm a revocation", "error", err)
	return refuse("The client is blocked here, but the provider did not confirm. The cause is in Postern's log. To retry, an admin runs postern clients revoke.")
}

// mostDays is the longest that the person may have a token last. A member of a team cannot go past the manifest.
func (v *request) mostDays() int {
	if v.hosted && !v.isAdmin() {
		return v.session.Manifest().Settings.TokenTTLDays
	}
	return auth.MaxDays
}

func issueToken(v *request) (notice, error) {
	user, err := v.subject(v.formValue("user"))
	if err != nil {
		return notice{}, err
	}
	req := auth.TokenRequest{User: user, App: v.formValue("app"), ReadOnly: v.input.Has("read_only")}
	if formValue := v.formValue("days"); formValue != "" {
		days, err := strconv.Atoi(formValue)
		if err != nil || days < 1 || days > v.mostDays() {
			return notice{}, refuse(fmt.Sprintf("A token's lifetime is a whole number of days: at least 1, and at most %s.", counted(v.mostDays(), "day")))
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
		return notice{}, v.unconfirmed(err)
	case confirmed:
		return notice{Text: "Revoked the client. It works again only if the user connects it anew."}, nil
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
