package manifest

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

// OAuth names the provider whose access tokens the HTTP server accepts.
type OAuth struct {
	Issuer        string   `json:"issuer"`
	JWKSURL       string   `json:"jwks_url"`   // "" to read it from the issuer's metadata
	UserClaim     string   `json:"user_claim"` // the loader makes "" into "sub"
	RevokeCommand []string `json:"revoke_command"`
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
