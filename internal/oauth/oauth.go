// Package oauth checks the access tokens of one provider, as a resource server does (RFC 9068 and RFC 7662).
// It knows nothing of users or revocation: a token that passes is only known to be the provider's.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/manifest"
)

// ErrInvalid marks a token that is at fault. Any other error from Verify means that the provider
// could not be asked, and says nothing about the token.
var ErrInvalid = errors.New("invalid access token")

// ErrExpired is the ErrInvalid after which a client refreshes.
var ErrExpired = invalid("it has expired")

// ErrInactive is the ErrInvalid of a token that has expired, been revoked or never was: introspection does not say which.
var ErrInactive = invalid("the provider says that it is not active")

// ErrScope is the ErrInvalid of a token that is good but for its scopes.
var ErrScope = invalid("it lacks one of auth.oauth.scopes")

const (
	maxTokenBytes = 16 << 10
	// clockSkew is how far the provider's clock may run ahead. Expiry gets no such grace.
	clockSkew = 30 * time.Second
)

// algorithms has no HMAC, with which anyone who read the public key could sign.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// A Verifier checks tokens and caches the provider's keys. It is safe for concurrent use.
type Verifier struct {
	config  manifest.OAuth
	keys    *keyCache
	answers *answerCache // nil without introspection
}

// New returns a Verifier. It connects to nothing until Verify needs a key, and needs no closing.
func New(config manifest.OAuth) *Verifier {
	config.UserClaim = cmp.Or(config.UserClaim, "sub")
	v := &Verifier{config: config, keys: newKeyCache(newProvider(config).fetchKeys)}
	if config.Introspection != nil {
		v.answers = newAnswerCache(newIntrospector(config).ask)
	}
	return v
}

// Verify checks that bearer is a current token that the provider issued for this server, whose URL is resource.
// Its errors repeat nothing from the token, so they may be logged and sent.
func (v *Verifier) Verify(ctx context.Context, bearer, resource string) (Claims, error) {
	find, introspected := v.parse, v.answers != nil && len(bearer) <= maxTokenBytes && !isSigned(bearer)
	if introspected {
		find = v.answers.find
	}
	payload, err := find(ctx, bearer)
	if err != nil {
		return Claims{}, err
	}
	return v.read(payload, introspected, resource, time.Now())
}

// isSigned reports whether bearer has the form of a JWT that a public key can check.
func isSigned(bearer string) bool {
	token, _, err := jwt.NewParser().ParseUnverified(bearer, jwt.MapClaims{})
	return err == nil && slices.Contains(algorithms, token.Method.Alg())
}

// parse returns the payload of a JWT that the provider has signed.
func (v *Verifier) parse(ctx context.Context, bearer string) (jwt.MapClaims, error) {
	if len(bearer) > maxTokenBytes {
		return nil, invalid("it is over 16 KiB")
	}
	var keyErr error
	payload := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(bearer, payload, func(token *jwt.Token) (any, error) {
		var set jwt.VerificationKeySet
		set.Keys, keyErr = v.keysFor(ctx, token)
		return set, keyErr
	}, jwt.WithJSONNumber(), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	expires, _ := instant(payload["exp"])
	switch {
	case !expires.IsZero() && !time.Now().Before(expires): // whose key may have been withdrawn since
		return nil, ErrExpired
	case keyErr != nil:
		return nil, keyErr
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return nil, invalid("its signature is wrong")
	case err != nil:
		return nil, invalid("it is not a signed JWT")
	}
	return payload, nil
}

// keysFor returns the provider's keys that may have signed token. The header only chooses among them:
// a key or an address in it (jwk, jku, x5c, x5u) is never read.
func (v *Verifier) keysFor(ctx context.Context, token *jwt.Token) ([]jwt.VerificationKey, error) {
	id, _ := token.Header["kid"].(string)
	kind, _ := token.Header["typ"].(string)
	// RFC 9068 asks for at+jwt, but many providers write JWT or nothing. The claims keep ID tokens out.
	kind = strings.TrimPrefix(strings.ToLower(kind), "application/")
	switch {
	case !slices.Contains(algorithms, token.Method.Alg()):
		return nil, invalid("it is not signed with an asymmetric algorithm")
	case kind != "" && kind != "jwt" && kind != "at+jwt":
		return nil, invalid("its type is not that of an access token")
	case token.Header["crit"] != nil:
		return nil, invalid("it has a critical header that is not supported")
	}
	keys, err := v.keys.find(ctx, id)
	if err != nil {
		return nil, err
	}
	var fit []jwt.VerificationKey
	for _, k := range keys {
		if k.algorithm == "" || k.algorithm == token.Method.Alg() {
			fit = append(fit, k.public)
		}
	}
	if len(fit) == 0 {
		return nil, invalid("the issuer has no such key for its algorithm")
	}
	return fit, nil
}

func invalid(reason string) error { return fmt.Errorf("%w: %s", ErrInvalid, reason) }
