package manifest

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/names"
)

// OAuth names the provider whose access tokens the HTTP server accepts.
type OAuth struct {
	Issuer        string   `json:"issuer"`
	JWKSURL       string   `json:"jwks_url"`   // "" to read it from the issuer's metadata
	UserClaim     string   `json:"user_claim"` // the loader makes "" into "sub"
	RevokeCommand []string `json:"revoke_command"`

	Audience      Names          `json:"audience"`      // empty for the URL of the route
	Scopes        Names          `json:"scopes"`        // the loader makes each a single one
	ClientClaim   string         `json:"client_claim"`  // "" for the usual ones
	Introspection *Introspection `json:"introspection"` // nil if only JWTs count
}

// Introspection says how to ask the provider about a token.
type Introspection struct {
	URL          string             `json:"url"` // "" to read it from the issuer's metadata
	ClientID     string             `json:"client_id"`
	ClientSecret string             `json:"client_secret"` // with its variables filled in
	Style        IntrospectionStyle `json:"style"`
}

// IntrospectionStyle is the form of the question and its answer. "" is StyleRFC7662.
type IntrospectionStyle string

// The styles.
const (
	StyleRFC7662   IntrospectionStyle = "rfc7662"
	StyleTokenInfo IntrospectionStyle = "tokeninfo"
)

// AudienceIsClient reports whether tokens are shaped as Laravel Passport's: aud names the client, and there may be no iss.
func (o *OAuth) AudienceIsClient() bool { return o.ClientClaim == "aud" }

// RequiredScopes returns those that a token must have. offline_access asks for a refresh token, and need not show in it.
func (o *OAuth) RequiredScopes() []string {
	return slices.DeleteFunc(slices.Clone(o.Scopes), func(scope string) bool { return scope == "offline_access" })
}

// CheckProviderURL refuses an address from which keys could not be trusted to arrive unchanged.
// The error does not repeat the address, which may hold a password.
func CheckProviderURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return errors.New("must be a URL such as https://login.example.com")
	case u.User != nil:
		return errors.New("must not hold a user name or password")
	case u.Scheme == "https" || strings.EqualFold(u.Hostname(), "localhost"):
		return nil
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err != nil || !ip.IsLoopback() {
		return errors.New("must use https, unless it is on loopback")
	}
	return nil
}

func (l *loader) checkOAuth() {
	o := l.m.Auth.OAuth
	if o == nil {
		return
	}
	if o.UserClaim == "" {
		o.UserClaim = "sub"
	}
	l.checkIssuer("auth.oauth", o.Issuer)
	if err := CheckProviderURL(o.JWKSURL); err != nil && o.JWKSURL != "" {
		l.fail("auth.oauth.jwks_url", "The address of the keys %v.", err)
	}
	if len(o.RevokeCommand) > 0 && o.RevokeCommand[0] == "" {
		l.fail("auth.oauth.revoke_command", "The command must start with a program.")
	}
	for i := range o.Audience {
		l.fillIn("auth.oauth.audience", &o.Audience[i])
	}
	if slices.Contains(o.Audience, "") {
		l.fail("auth.oauth.audience", "An audience must not be empty.")
	}
	o.Scopes = strings.Fields(strings.Join(o.Scopes, " "))
	for _, scope := range o.Scopes {
		if strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
			l.fail("auth.oauth.scopes", "%s is no scope: use printable ASCII, with no quote or backslash.", names.Quote(scope))
		}
	}
	if o.AudienceIsClient() && len(o.Audience) == 0 && len(o.RequiredScopes()) == 0 {
		l.fail("auth.oauth.client_claim", `Where aud names the client, set "audience" to the clients or "scopes" to a scope of this server's, or any token of the provider would do.`)
	}
	if o.Introspection != nil {
		l.checkIntrospection(o)
	}
}

func (l *loader) checkIntrospection(o *OAuth) {
	const path = "auth.oauth.introspection"
	i := o.Introspection
	l.fillIn(path+".url", &i.URL)
	l.fillIn(path+".client_id", &i.ClientID)
	l.fillIn(path+".client_secret", &i.ClientSecret)
	if err := CheckProviderURL(i.URL); err != nil && i.URL != "" {
		l.fail(path+".url", "The address %v.", err)
	}
	if i.Style == StyleTokenInfo && (i.URL == "" || len(o.Audience) == 0) {
		l.fail(path, `The style tokeninfo needs "url", and the ids of your clients in auth.oauth.audience.`)
	} else if i.Style != StyleTokenInfo && i.ClientID == "" {
		l.fail(path, `Introspection needs "client_id", that of a client which the provider lets ask about tokens.`)
	}
}

func (l *loader) checkIssuer(path, issuer string) {
	switch err := CheckProviderURL(issuer); {
	case issuer == "":
		l.fail(path, `OAuth needs "issuer", the provider's URL exactly as its tokens spell it in "iss".`)
	case err != nil:
		l.fail(path+".issuer", "The issuer %v.", err)
	case strings.ContainsAny(issuer, "?#"):
		l.fail(path+".issuer", "The issuer must have no query or fragment.")
	}
}
