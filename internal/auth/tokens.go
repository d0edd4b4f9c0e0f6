package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

const (
	defaultPrefix = "mcp_"
	secretBytes   = 32
	day           = 24 * time.Hour
	// touchPatience is how long a request waits to note its token's use in a database that is locked.
	touchPatience = time.Second
)

// MaxDays is the longest that a token can last.
const MaxDays = 36500

var (
	slugPattern   = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	prefixPattern = lazy.Regexp(`^[A-Za-z0-9._-]{1,64}$`)
)

// TokenRequest says what to issue. A zero Prefix or TTL is the manifest's.
type TokenRequest struct {
	User, App, Prefix string
	TTL               time.Duration
	ReadOnly          bool
	// UserID is the user's own, or "".
	UserID string
}

// Token is an entry of a listing.
type Token struct {
	state.Token
	Status Status `json:"status"`
}

// Status says whether a token or a client works.
type Status string

// The statuses. One is Orphaned while its user is removed or inactive, or another person has the login.
const (
	Active   Status = "active"
	Expired  Status = "expired"
	Revoked  Status = "revoked"
	Orphaned Status = "orphaned"
)

func statusOf(revoked, expires, now time.Time) Status {
	switch {
	case !revoked.IsZero():
		return Revoked
	case !now.Before(expires):
		return Expired
	}
	return Active
}

// Hash is what is kept of a secret. It needs no salt or stretching, since each is at least 128 random bits.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Issue returns a new token's text, which is kept nowhere. The caller has checked that the user exists.
func (r Registry) Issue(ctx context.Context, req TokenRequest) (string, Token, error) {
	prefix := cmp.Or(req.Prefix, r.Manifest.Auth.TokenPrefix, defaultPrefix)
	ttl := cmp.Or(req.TTL, time.Duration(min(r.Manifest.Settings.TokenTTLDays, MaxDays))*day)
	switch {
	case !slugPattern().MatchString(req.App):
		return "", Token{}, fmt.Errorf("the app %s is no slug: use up to 64 letters, digits, dots, dashes and underscores, as in claude-desktop", names.Quote(req.App))
	case !prefixPattern().MatchString(prefix):
		return "", Token{}, fmt.Errorf("the prefix %s must be up to 64 letters, digits, dots, dashes and underscores", names.Quote(prefix))
	case ttl <= 0 || ttl > MaxDays*day:
		return "", Token{}, fmt.Errorf("a token's lifetime must be above zero, and at most %d days", MaxDays)
	}
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // it never fails
	text, now := prefix+hex.EncodeToString(secret), time.Now().UTC()
	token := state.Token{ID: serial.New(), User: req.User, App: req.App, IssuedAt: now, ExpiresAt: now.Add(ttl), ReadOnly: req.ReadOnly, UserID: Person(req.UserID)}
	err := r.Store.AddToken(ctx, Hash(text), token)
	if err == nil { // a token that the audit does not know of is never shown
		err = r.record(ctx, tokenEvent(state.TokenIssued, token))
	}
	if err != nil {
		return "", Token{}, r.fault(err)
	}
	return text, Token{token, Active}, nil
}

func tokenEvent(kind state.EventKind, t state.Token) state.Event {
	return state.Event{Kind: kind, User: t.User, Client: t.App, Tool: "token", Detail: "the token " + t.ID}
}

// IsToken reports whether a bearer has the form of a Postern token, whatever its prefix.
func IsToken(bearer string) bool {
	at := len(bearer) - hex.EncodedLen(secretBytes)
	if at < 0 {
		return false
	}
	_, err := hex.DecodeString(bearer[at:])
	return err == nil
}

// MayBeForeign reports whether a bearer that CheckToken has refused with err may be a provider's opaque token, which can
// end in 64 hex digits too. One that Postern knows, or that has its prefix, is never shown to a provider.
func (r Registry) MayBeForeign(bearer string, err error) bool {
	prefix := bearer[:len(bearer)-hex.EncodedLen(secretBytes)]
	return errors.Is(err, errUnknown) && (prefix == "" || prefix != defaultPrefix && prefix != r.Manifest.Auth.TokenPrefix)
}

// CheckToken returns the credential of a Postern token, and notes its use.
func (r Registry) CheckToken(ctx context.Context, bearer string) (*Credential, error) {
	now := time.Now()
	token, err := r.Store.TokenByHash(ctx, Hash(bearer))
	if err != nil {
		return nil, r.fault(err)
	}
	if err := checkToken(token, time.Now()); err != nil {
		return nil, err
	}
	if now.Sub(token.LastUsed) >= useInterval {
		r.touch(ctx, token.ID, now, r.Store.TouchToken)
	}
	return &Credential{
		Login: token.User, UserID: token.UserID, Client: token.App, TokenID: token.ID, ReadOnly: token.ReadOnly, IssuedAt: token.IssuedAt, Expires: token.ExpiresAt, Checked: now,
	}, nil
}

// touch notes a use, which no request fails for.
func (r Registry) touch(ctx context.Context, id string, now time.Time, note func(context.Context, string, time.Time) error) {
	ctx, cancel := context.WithTimeout(ctx, touchPatience)
	defer cancel()
	if err := note(ctx, id, now); err != nil {
		r.Log.Warn("the state database did not take a token's last use", "token", id, "error", err)
	}
}

// Bind makes a token that is no Person's yet that of the user with an id.
func (r Registry) Bind(ctx context.Context, c *Credential, id string) error {
	if c.TokenID == "" || c.UserID != "" || id == "" {
		return nil
	}
	return r.fault(r.Store.BindToken(ctx, state.Token{ID: c.TokenID, App: c.Client, UserID: Person(id)}))
}

func checkToken(t *state.Token, now time.Time) error {
	switch {
	case t == nil:
		return errUnknown
	case !t.RevokedAt.IsZero():
		return EndedCredential("the token has been revoked")
	case !now.Before(t.ExpiresAt):
		return errExpired
	}
	return nil
}

// Tokens lists a user's tokens, or everyone's for "", oldest first.
func (r Registry) Tokens(ctx context.Context, user string) ([]Token, error) {
	all, err := r.Store.Tokens(ctx)
	listed, now := []Token{}, time.Now()
	for _, token := range all {
		if user == "" || token.User == user {
			listed = append(listed, Token{token, statusOf(token.RevokedAt, token.ExpiresAt, now)})
		}
	}
	return listed, r.fault(err)
}

// RevokeToken ends the token with an id, and returns it. It fails with ErrNoMatch if it ended none.
func (r Registry) RevokeToken(ctx context.Context, id string) ([]Token, error) {
	if IsToken(id) { // it must not be repeated in an error
		return nil, errors.New("that is a token, not its id, which `postern token list` shows")
	}
	return r.revokeTokens(ctx, "with the id "+names.Quote(id), func(t Token) bool { return t.ID == id })
}

// RevokeApp is RevokeToken for all of a user's tokens for one app.
func (r Registry) RevokeApp(ctx context.Context, user, app string) ([]Token, error) {
	which := fmt.Sprintf("of the user %s for the app %s", names.Quote(user), names.Quote(app))
	return r.revokeTokens(ctx, which, func(t Token) bool { return t.User == user && t.App == app })
}

func (r Registry) revokeTokens(ctx context.Context, which string, matches func(Token) bool) (ended []Token, err error) {
	all, err := r.Tokens(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, token := range all {
		if !matches(token) {
			continue
		}
		now := time.Now().UTC()
		if done, err := r.Store.RevokeToken(ctx, token.ID, now); err != nil {
			return ended, r.fault(err)
		} else if done {
			r.audit(ctx, tokenEvent(state.TokenRevoked, token.Token))
			token.RevokedAt, token.Status = now, Revoked
			ended = append(ended, token)
		}
	}
	switch {
	case len(ended) > 0:
		return ended, nil
	case slices.ContainsFunc(all, matches):
		return nil, r.noMatch("token %s that is not revoked already", which)
	}
	return nil, r.noMatch("token %s", which)
}
