package manifest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

// Login names the OpenID Connect provider at which people sign in to Postern's own authorization server.
type Login struct {
	Issuer       string `json:"issuer"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"` // with its variables filled in; "" for a public client
	UserClaim    string `json:"user_claim"`    // the loader makes "" into "sub"
	Scopes       Names  `json:"scopes"`
	// RedirectSchemes are those, besides https and loopback, at which a client may take its code.
	RedirectSchemes    Names `json:"redirect_schemes"`
	AccessTokenSeconds int   `json:"access_token_seconds"`
	GrantDays          int   `json:"grant_days"`
}

// AccessLife is how long an access token lasts.
func (o *Login) AccessLife() time.Duration {
	return time.Duration(cmp.Or(o.AccessTokenSeconds, 15*60)) * time.Second
}

// GrantLife is how long a client can refresh before its user must sign in again.
func (o *Login) GrantLife() time.Duration {
	return time.Duration(cmp.Or(o.GrantDays, 30)) * 24 * time.Hour
}

var appScheme = lazy.Regexp(`^[a-z][a-z0-9.+-]*$`)

func (l *loader) checkLogin() {
	o := l.m.Auth.Login
	if o == nil {
		return
	}
	o.UserClaim = cmp.Or(o.UserClaim, "sub")
	l.fillIn("auth.login.issuer", &o.Issuer)
	l.fillIn("auth.login.client_id", &o.ClientID)
	l.fillIn("auth.login.client_secret", &o.ClientSecret)
	l.checkIssuer("auth.login", o.Issuer)
	if o.ClientID == "" {
		l.fail("auth.login", `Sign-in needs "client_id", that of a web client at the provider whose redirect URI is Postern's /oauth/callback.`)
	}
	if base := l.m.Settings.PublicBaseURL; base != "" && CheckProviderURL(base) != nil {
		l.fail("auth.login", "Sign-in needs a public_base_url with https, unless it is on loopback.")
	}
	if o.AccessTokenSeconds < 0 || o.AccessTokenSeconds > 3600 {
		l.fail("auth.login.access_token_seconds", "Expected 1 to 3600.")
	}
	if o.GrantDays < 0 || o.GrantDays > 365 {
		l.fail("auth.login.grant_days", "Expected 1 to 365.")
	}
	for _, scheme := range o.RedirectSchemes {
		if !appScheme().MatchString(scheme) || slices.Contains(strings.Fields("http https javascript data file blob about vbscript ftp ws wss"), scheme) {
			l.fail("auth.login.redirect_schemes", `%s is no scheme of an application's own, such as "cursor".`, names.Quote(scheme))
		}
	}
}
