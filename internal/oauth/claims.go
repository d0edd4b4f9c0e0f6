package oauth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Claims is what a valid token says.
type Claims struct {
	Login    string    // the value of the user claim; never empty
	ClientID string    // from the client claim; never empty
	IssuedAt time.Time // zero if the token does not say
	AuthTime time.Time // when the user last signed in; zero if the token does not say
	Expires  time.Time
	// Introspected is set if the provider was asked, and so may say otherwise before Expires.
	Introspected bool
}

// read checks what the provider says of a token: the payload of a JWT whose signature is good, or an introspection's answer.
// An answer may leave out more, since it is known whose word it is, and is asked for again.
func (v *Verifier) read(payload jwt.MapClaims, introspected bool, resource string, now time.Time) (Claims, error) {
	login, noUser := userOf(payload, v.config.UserClaim)
	c := Claims{Login: login, ClientID: v.clientOf(payload), Introspected: introspected}
	var notBefore time.Time
	for name, into := range map[string]*time.Time{"exp": &c.Expires, "nbf": &notBefore, "iat": &c.IssuedAt, "auth_time": &c.AuthTime} {
		var ok bool
		*into, ok = instant(payload[name])
		if !ok {
			return Claims{}, invalid(fmt.Sprintf("its %s is not a time in seconds", name))
		}
	}
	if introspected && c.Expires.IsZero() {
		c.Expires = now.Add(assumedLife)
	}
	misdirected := v.checkAudience(payload, c, resource)
	latest := now.Add(clockSkew)
	var reason string
	switch issuer := payload["iss"]; {
	case issuer != v.config.Issuer && (issuer != nil || !introspected && !v.config.AudienceIsClient()):
		reason = "it is from another issuer"
	case misdirected != nil:
		return Claims{}, misdirected
	case c.Expires.IsZero():
		reason = "it has no expiry"
	case !now.Before(c.Expires):
		return Claims{}, ErrExpired
	// A date in the future would also outlive a revocation.
	case notBefore.After(latest) || c.IssuedAt.After(latest) || c.AuthTime.After(latest):
		reason = "it is not valid yet"
	case !v.isAccessToken(payload, c):
		reason = "it is not known to be an access token, and may be an ID token or a refresh token"
	case text(payload["sub"]) == "" && !introspected:
		reason = "it has no subject"
	case noUser != nil:
		return Claims{}, noUser
	case c.ClientID == "":
		reason = fmt.Sprintf("it names no client in %s, so it could not be revoked", cmp.Or(v.config.ClientClaim, "client_id, azp or cid"))
	case v.config.AudienceIsClient() && text(payload["sub"]) == c.ClientID: // a user may have the same number
		reason = "its subject is its client, so it may stand for no user"
	case payload["cnf"] != nil:
		reason = "it is bound to a key, and only bearer tokens are supported"
	case slices.ContainsFunc(v.config.RequiredScopes(), func(scope string) bool { return !hasScope(payload, scope) }):
		return Claims{}, ErrScope
	default:
		return c, nil
	}
	return Claims{}, invalid(reason)
}

func (v *Verifier) clientOf(payload jwt.MapClaims) string {
	if v.config.ClientClaim == "" {
		return cmp.Or(text(payload["client_id"]), text(payload["azp"]), text(payload["cid"]))
	}
	if all := texts(payload[v.config.ClientClaim]); len(all) == 1 {
		return all[0]
	}
	return ""
}

// checkAudience refuses a token that is not meant for this server. Where the provider names no resource, the manifest
// must say how to tell: by the client, or by a scope.
func (v *Verifier) checkAudience(payload jwt.MapClaims, c Claims, resource string) error {
	named, wanted := texts(payload["aud"]), []string(v.config.Audience)
	if v.config.AudienceIsClient() || c.Introspected && payload["aud"] == nil {
		switch {
		case len(wanted) > 0:
			named = []string{c.ClientID}
		case len(v.config.RequiredScopes()) > 0:
			return nil
		default:
			return invalid("it names no audience, so auth.oauth needs scopes, or its client in audience")
		}
	}
	if len(wanted) == 0 {
		wanted = []string{resource}
	}
	if !slices.ContainsFunc(named, func(audience string) bool { return audience != "" && slices.Contains(wanted, audience) }) {
		return invalid("its audience is not " + strings.Join(wanted, " or "))
	}
	return nil
}

// isAccessToken keeps out the provider's other tokens. This server's URL as the audience does that alone for a JWT.
func (v *Verifier) isAccessToken(payload jwt.MapClaims, c Claims) bool {
	if !c.Introspected && len(v.config.Audience) == 0 && !v.config.AudienceIsClient() {
		return true
	}
	for _, claim := range []string{"typ", "token_use", "token_type"} {
		kind := strings.TrimSuffix(strings.ToLower(text(payload[claim])), "_token")
		if slices.Contains([]string{"id", "refresh", "offline", "logout"}, kind) {
			return false
		}
	}
	scoped := slices.ContainsFunc(scopeClaims, func(claim string) bool { return payload[claim] != nil })
	switch {
	case payload["at_hash"] != nil || payload["c_hash"] != nil:
		return false
	case c.Introspected && payload["aud"] == nil: // a refresh token is active too, and has no type
		return payload["token_type"] != nil
	}
	// An ID token has no scopes, is addressed to its own client, and may repeat a nonce.
	return scoped || payload["nonce"] == nil && !slices.Contains(texts(payload["aud"]), c.ClientID)
}

var scopeClaims = []string{"scope", "scp", "scopes"}

// hasScope reads each claim as a list, or as names between spaces.
func hasScope(payload jwt.MapClaims, scope string) bool {
	for _, claim := range scopeClaims {
		granted := texts(payload[claim])
		if joined, ok := payload[claim].(string); ok {
			granted = strings.Fields(joined)
		}
		// Entra is asked for api://APP/name, and writes only the name, since aud has the rest.
		short := claim == "scp" && strings.Contains(scope, "://") && slices.Contains(granted, path.Base(scope))
		if short || slices.Contains(granted, scope) {
			return true
		}
	}
	return false
}

// texts is text for a claim that may also be a list.
func texts(claim any) (all []string) {
	list, ok := claim.([]any)
	if !ok {
		list = []any{claim}
	}
	for _, item := range list {
		all = append(all, text(item))
	}
	return all
}

// userOf returns the login in a claim.
func userOf(payload jwt.MapClaims, claim string) (string, error) {
	switch login := text(payload[claim]); {
	case login == "":
		return "", invalid(fmt.Sprintf("it has no %s claim to name the user", claim))
	case claim == "email" && payload["email_verified"] != true && payload["email_verified"] != "true":
		return "", invalid("its email_verified is not true")
	default:
		return login, nil
	}
}

// text returns a string, or a number's own digits, and "" for anything else.
func text(claim any) string {
	switch claim := claim.(type) {
	case string:
		return claim
	case json.Number:
		return claim.String()
	}
	return ""
}

// instant reads seconds since 1970, keeping milliseconds. An absent claim is the zero time.
func instant(claim any) (t time.Time, ok bool) {
	const year10000 = 253402300800
	if claim == nil {
		return time.Time{}, true
	}
	number, _ := claim.(json.Number)
	seconds, err := number.Float64()
	if err != nil || seconds < 0 || seconds >= year10000 {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(seconds * 1000)), true
}
