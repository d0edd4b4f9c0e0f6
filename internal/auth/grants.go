package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/state"
)

// What a client holds of a grant is a mark, the grant's id, a middle part and a secret, with dots between them. The middle
// of an access token is its expiry, and that of a refresh token its family.
const (
	codeMark    = "postern_code"
	accessMark  = "postern_access"
	refreshMark = "postern_refresh"

	codeLife = 2 * time.Minute
	// refreshGrace is how long the refresh token that was spent last gives the same tokens again. The official SDKs refresh once for
	// each request that meets a 401, so without it two calls at once would sign their user out.
	refreshGrace = time.Minute
	// grantOrigin starts the Origin of a credential that comes from a grant.
	grantOrigin = "grant:"
)

type grantToken struct{ mark, grant, middle, text string }

func newGrantToken(mark, grant, middle, secret string) string {
	return strings.Join([]string{mark, grant, middle, secret}, ".")
}

func parseGrantToken(text string) (t grantToken) {
	if parts := strings.SplitN(text, ".", 4); len(parts) == 4 {
		t = grantToken{parts[0], parts[1], parts[2], text}
	}
	return t
}

// isRefreshOf reports whether the token is, or once was, a grant's refresh token.
func (t grantToken) isRefreshOf(g *state.Grant) bool {
	return t.mark == refreshMark && Hash(t.middle) == g.Family
}

// IsAccessToken reports whether a bearer has the form of one that a grant gave.
func IsAccessToken(bearer string) bool { return strings.HasPrefix(bearer, accessMark+".") }

// IsGrantToken reports whether a bearer has the form of any secret of a grant's, which no provider may be shown.
func IsGrantToken(bearer string) bool {
	mark := parseGrantToken(bearer).mark
	return mark == codeMark || mark == accessMark || mark == refreshMark
}

// Consent stores a grant that a user has agreed to, and returns its authorization code.
func (r Registry) Consent(ctx context.Context, terms state.Terms) (code string, err error) {
	now := time.Now()
	g := state.Grant{ID: rand.Text(), Terms: terms, IssuedAt: now, ExpiresAt: now.Add(codeLife)}
	code = newGrantToken(codeMark, g.ID, "0", rand.Text()+rand.Text())
	g.Code = Hash(code)
	err = r.Store.AddGrant(ctx, g)
	if err == nil { // a grant that the audit does not know of is never handed out
		err = r.record(ctx, grantEvent(state.ClientGranted, &g))
	}
	return code, r.fault(err)
}

func grantEvent(kind state.EventKind, g *state.Grant) state.Event {
	event := clientEvent(kind, g.User, g.Client)
	event.Client = g.Name
	if g.ReadOnly {
		event.Detail = "read-only, " + event.Detail
	}
	return event
}

// Exchange is a client's request for tokens. It has a Code, with its Verifier and RedirectURI, or else a RefreshToken.
type Exchange struct {
	Client, ClientSecret        string
	Code, Verifier, RedirectURI string
	RefreshToken                string
	// Audience holds the URLs that it wants tokens for.
	Audience []string
	// IsUser reports whether a grant's user is still that person.
	IsUser func(login, id string) (bool, error)
}

// Tokens are what an Exchange gives.
type Tokens struct {
	Access, Refresh string
	Life            time.Duration
	Grant           *state.Grant
}

// The faults of an Exchange, besides ErrBadCredential.
var (
	ErrWrongClient   = errors.New("the client's secret is missing or wrong")
	ErrWrongAudience = errors.New("the grant is not for that resource")
)

// Exchange spends a code or a refresh token. One that was spent already ends its grant, since two parties have had it: but see refreshGrace.
func (r Registry) Exchange(ctx context.Context, e Exchange) (*Tokens, error) {
	t, now := parseGrantToken(e.Code+e.RefreshToken), time.Now()
	g, err := r.Store.Grant(ctx, t.grant)
	if err != nil {
		return nil, r.fault(err)
	}
	isCode := e.Code != ""
	spent := g != nil && g.Family != "" && g.Refresh != Hash(t.text)
	switch {
	case g == nil || isCode && g.Code != Hash(t.text) || !isCode && !t.isRefreshOf(g) || g.Client != e.Client:
		return nil, BadCredential("it is unknown, or another client's")
	case g.ClientSecret != "" && g.ClientSecret != Hash(e.ClientSecret):
		return nil, ErrWrongClient
	case isCode && (oauth2.S256ChallengeFromVerifier(e.Verifier) != g.Challenge || e.RedirectURI != "" && e.RedirectURI != g.RedirectURI):
		return nil, BadCredential("code_verifier or redirect_uri is not that of the authorization request")
	case spent && (isCode || now.Sub(g.RenewedAt) > refreshGrace || g.Refresh != Hash(r.tokensFor(t, g).Refresh)):
		return nil, r.reused(ctx, g)
	case !slices.ContainsFunc(e.Audience, func(url string) bool { return slices.Contains(g.Audience, url) }):
		return nil, ErrWrongAudience
	}
	if err := checkGrant(g, now); err != nil {
		return nil, err
	}
	if same, err := e.IsUser(g.User, g.UserID); err != nil {
		return nil, err
	} else if !same {
		return nil, BadCredential("its user is no longer active")
	}
	if spent {
		return r.tokensFor(t, g), nil
	}
	next := *g
	next.Salt, next.RenewedAt, next.Previous = rand.Text(), now.Truncate(time.Millisecond), g.Access
	if isCode {
		t.middle, next.ExpiresAt = rand.Text(), now.Add(r.Manifest.Auth.Login.GrantLife())
	}
	out := r.tokensFor(t, &next)
	next.Family, next.Refresh, next.Access = Hash(t.middle), Hash(out.Refresh), Hash(out.Access)
	switch renewed, err := r.Store.RenewGrant(ctx, g, next.Secrets, next.ExpiresAt); {
	case err != nil:
		return nil, r.fault(err)
	case !renewed: // it has just been spent or revoked, so this goes no deeper
		return r.Exchange(ctx, e)
	}
	return out, nil
}

// tokensFor derives the tokens that a grant's last renewal gave for a spent one, whose middle is their family. That takes both the
// spent token, which the database never holds, and the salt, which no client sees.
func (r Registry) tokensFor(spent grantToken, g *state.Grant) *Tokens {
	derive := func(mark, middle string) string {
		mac := hmac.New(sha256.New, []byte(spent.text))
		mac.Write([]byte(mark + g.Salt))
		return newGrantToken(mark, g.ID, middle, base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil))) // in hex, IsToken would take it
	}
	life := min(r.Manifest.Auth.Login.AccessLife(), g.ExpiresAt.Sub(g.RenewedAt))
	return &Tokens{Access: derive(accessMark, strconv.FormatInt(g.RenewedAt.Add(life).UnixMilli(), 36)), Refresh: derive(refreshMark, spent.middle), Life: life, Grant: g}
}

func (r Registry) reused(ctx context.Context, g *state.Grant) error {
	if _, err := r.endGrant(ctx, g, state.TokenReused); err != nil {
		return err
	}
	return BadCredential("it has been used already, so its grant has ended")
}

func (r Registry) endGrant(ctx context.Context, g *state.Grant, why state.EventKind) (bool, error) {
	ended, err := r.Store.RevokeGrant(ctx, g.ID, time.Now())
	if ended {
		r.audit(ctx, grantEvent(why, g))
	}
	return ended, r.fault(err)
}

func checkGrant(g *state.Grant, now time.Time) error {
	switch {
	case g == nil:
		return errUnknown
	case !g.RevokedAt.IsZero():
		return EndedCredential("its grant has been revoked")
	case !now.Before(g.ExpiresAt):
		return EndedCredential("its grant has expired")
	}
	return nil
}

// CheckAccessToken returns the credential of an access token that is sent to a URL, and notes its use.
func (r Registry) CheckAccessToken(ctx context.Context, bearer, resource string) (*Credential, error) {
	t, now := parseGrantToken(bearer), time.Now()
	millis, err := strconv.ParseInt(t.middle, 36, 64)
	if err != nil {
		return nil, errUnknown
	} else if millis <= now.UnixMilli() { // which needs no proof: the grant may have forgotten it
		return nil, errExpired
	}
	g, err := r.Store.Grant(ctx, t.grant)
	if err != nil {
		return nil, r.fault(err)
	}
	if err := checkGrant(g, now); err != nil {
		return nil, err
	}
	switch hash := Hash(bearer); {
	case hash != g.Access && hash != g.Previous:
		return nil, EndedCredential("its grant has newer tokens")
	case !slices.Contains(g.Audience, resource):
		return nil, BadCredential("the token is for another resource")
	case now.Sub(g.LastUsed) >= useInterval:
		r.touch(ctx, g.ID, now, r.Store.TouchGrant)
	}
	return &Credential{Login: g.User, UserID: g.UserID, Client: g.Name, GrantID: g.ID, ReadOnly: g.ReadOnly, Expires: time.UnixMilli(millis), Checked: now}, nil
}

// Surrender ends the grant of an access token or a refresh token, for the client that holds it. Any other text ends nothing.
func (r Registry) Surrender(ctx context.Context, token, client, secret string) error {
	t := parseGrantToken(token)
	g, err := r.Store.Grant(ctx, t.grant)
	switch hash := Hash(token); {
	case g == nil || hash != g.Access && hash != g.Previous && !t.isRefreshOf(g):
		return r.fault(err)
	case client != "" && client != g.Client || g.ClientSecret != "" && g.ClientSecret != Hash(secret):
		return ErrWrongClient
	}
	_, err = r.endGrant(ctx, g, state.ClientRevoked)
	return err
}

// grantedClients lists one entry for each user and client of some grants, in their order.
func grantedClients(grants []state.Grant, now time.Time) (listed []Client) {
	places := map[state.ClientKey]int{}
	for _, g := range grants {
		live := checkGrant(&g, now) == nil
		if g.Family == "" && !live { // its code was never redeemed
			continue
		}
		key := state.KeyOf(g.User, g.Client)
		if _, known := places[key]; !known {
			places[key], listed = len(listed), append(listed, Client{Client: state.Client{User: g.User, ID: g.Client, FirstSeen: g.IssuedAt}, Granted: true})
		}
		c := &listed[places[key]]
		c.LastUsed = slices.MaxFunc([]time.Time{c.LastUsed, g.LastUsed}, time.Time.Compare)
		switch wasLive := c.Status == Active; {
		case live:
			c.Name, c.Status, c.UserID, c.RevokedAt, c.ReadOnly = g.Name, Active, g.UserID, time.Time{}, g.ReadOnly && (c.ReadOnly || !wasLive)
		case !wasLive:
			c.Name, c.Status, c.UserID, c.RevokedAt, c.ReadOnly = g.Name, statusOf(g.RevokedAt, g.ExpiresAt, now), g.UserID, g.RevokedAt, g.ReadOnly
		}
	}
	return listed
}

// revokeGrants ends those of a user's grants that match, and returns how many matched, ended already or not.
func (r Registry) revokeGrants(ctx context.Context, user string, matches func(*state.Grant) bool) (matched, ended int, err error) {
	grants, err := r.Store.Grants(ctx, user)
	if err != nil {
		return 0, 0, r.fault(err)
	}
	for _, g := range grants {
		if !matches(&g) {
			continue
		}
		matched++
		if done, err := r.endGrant(ctx, &g, state.ClientRevoked); err != nil {
			return matched, ended, err
		} else if done {
			ended++
		}
	}
	return matched, ended, nil
}
