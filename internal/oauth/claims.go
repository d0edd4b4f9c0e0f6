package oauth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Claims is what a valid token says.
type Claims struct {
	Login    string    // the value of the user claim; never empty
	ClientID string    // from client_id, azp or cid; never empty
	IssuedAt time.Time // zero if the token does not say
	AuthTime time.Time // when the user last signed in; zero if the token does not say
	Expires  time.Time
}

// read checks the payload of a token whose signature is good.
func (v *Verifier) read(payload jwt.MapClaims, audience string, now time.Time) (Claims, error) {
	login, noUser := userOf(payload, v.userClaim)
	c := Claims{Login: login, ClientID: cmp.Or(text(payload["client_id"]), text(payload["azp"]), text(payload["cid"]))}
	var notBefore time.Time
	for name, into := range map[string]*time.Time{"exp": &c.Expires, "nbf": &notBefore, "iat": &c.IssuedAt, "auth_time": &c.AuthTime} {
		var ok bool
		*into, ok = instant(payload[name])
		if !ok {
			return Claims{}, invalid(fmt.Sprintf("its %s is not a time in seconds", name))
		}
	}
	audiences, _ := payload.GetAudience() // empty if it is malformed
	latest := now.Add(clockSkew)
	var reason string
	switch {
	case payload["iss"] != v.issuer:
		reason = "it is from another issuer"
	case audience == "" || !slices.Contains(audiences, audience):
		reason = "its audience is not " + audience
	case c.Expires.IsZero():
		reason = "it has no expiry"
	case !now.Before(c.Expires):
		return Claims{}, ErrExpired
	// A date in the future would also outlive a revocation.
	case notBefore.After(latest) || c.IssuedAt.After(latest) || c.AuthTime.After(latest):
		reason = "it is not valid yet"
	case text(payload["sub"]) == "":
		reason = "it has no subject"
	case noUser != nil:
		return Claims{}, noUser
	case c.ClientID == "":
		reason = "it names no client in client_id, azp or cid, so it could not be revoked"
	case payload["cnf"] != nil:
		reason = "it is bound to a key, and only bearer tokens are supported"
	default:
		return c, nil
	}
	return Claims{}, invalid(reason)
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
