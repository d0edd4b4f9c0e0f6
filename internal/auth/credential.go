// Package auth issues, checks and revokes what a caller presents: Postern's own tokens, and OAuth clients.
// It keeps no answer, so a revocation holds from the next request in every process.
package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/state"
)

// Credential is a bearer token that has been checked.
type Credential struct {
	// Client is the assistant's name in the audit trails.
	Login, Client string
	// One of these is set: for a token that Postern issued to a user, for one that it granted to a client, or for a provider's.
	TokenID, GrantID, OAuthClient string
	// UserID, unless "", is the Person whose it is.
	UserID   string
	ReadOnly bool
	// IssuedAt and AuthTime are zero where an OAuth token does not give them.
	IssuedAt, AuthTime, Expires time.Time
	// Checked is a time at which it had not been revoked.
	Checked time.Time
	// AskProvider, unless nil, fails once the provider no longer vouches for an opaque token.
	AskProvider func(context.Context) error
}

var (
	// ErrBadCredential is wrapped with a cause that is safe to log. Any other error means that the
	// credential could not be checked: the request is refused, and the credential is not to blame.
	ErrBadCredential = errors.New("bad credential")
	// ErrEnded is an ErrBadCredential that was good once, and so is no guess.
	ErrEnded = fmt.Errorf("%w", ErrBadCredential)
	// ErrNoMatch means that there was nothing to revoke or to allow.
	ErrNoMatch = errors.New("nothing matched")
	// ErrStore means that the state database failed. Like ErrNoMatch, it comes with words that say where that is.
	ErrStore = errors.New("the state database")
)

// BadCredential returns ErrBadCredential with a cause.
func BadCredential(cause string) error { return fmt.Errorf("%w: %s", ErrBadCredential, cause) }

// EndedCredential returns ErrEnded with a cause.
func EndedCredential(cause string) error { return fmt.Errorf("%w: %s", ErrEnded, cause) }

var (
	errUnknown = BadCredential("the token is unknown")
	errExpired = EndedCredential("the token has expired")
)

// useInterval is the least time between two writes of a credential's last use.
const useInterval = time.Minute

// Registry is the tokens and clients of one manifest.
type Registry struct {
	Manifest *manifest.Manifest
	Store    *state.Store
	Log      *slog.Logger
}

// Recheck returns nil if a credential has neither expired nor been revoked. It costs one indexed read.
func (r Registry) Recheck(ctx context.Context, c *Credential) error {
	if c.TokenID != "" {
		token, err := r.Store.Token(ctx, c.TokenID)
		if err != nil {
			return r.fault(err)
		}
		return checkToken(token, time.Now())
	}
	if !time.Now().Before(c.Expires) {
		return errExpired
	}
	if c.GrantID != "" {
		g, err := r.Store.Grant(ctx, c.GrantID)
		return cmp.Or(r.fault(err), checkGrant(g, time.Now()))
	}
	client, err := r.Store.Client(ctx, state.KeyOf(c.Login, c.OAuthClient))
	if err != nil {
		return r.fault(err)
	}
	return checkClient(client, c)
}

// Origin returns a short text, and no secret, by which Withdrawn knows the credential later.
func (c *Credential) Origin() string {
	if c.TokenID != "" {
		return c.TokenID
	}
	if c.GrantID != "" {
		return grantOrigin + c.GrantID
	}
	return fmt.Sprintf("%s@%d", state.KeyOf(c.Login, c.OAuthClient), c.IssuedAt.Unix())
}

// IsRevoked reports whether the credential with an Origin has been revoked. Expiry does not count, and
// "" is the origin of a caller who presented none.
func (r Registry) IsRevoked(ctx context.Context, origin string) (bool, error) {
	if origin == "" {
		return false, nil
	}
	if id, ok := strings.CutPrefix(origin, grantOrigin); ok {
		g, err := r.Store.Grant(ctx, id)
		return g == nil || !g.RevokedAt.IsZero(), r.fault(err)
	}
	key, issued, isOAuth := strings.Cut(origin, "@")
	if !isOAuth {
		token, err := r.Store.Token(ctx, origin)
		return token == nil || !token.RevokedAt.IsZero(), r.fault(err)
	}
	seconds, err := strconv.ParseInt(issued, 10, 64)
	if err != nil {
		return true, r.fault(err)
	}
	client, err := r.Store.Client(ctx, state.ClientKey(key))
	return client == nil || !client.RevokedAt.IsZero() && !isLater(time.Unix(seconds, 0), client.RevokedAt), r.fault(err)
}

// ClientName returns what the audit calls an OAuth client: its id, or the host of an id that is a URL.
func ClientName(id string) string {
	if u, err := url.Parse(id); err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != "" {
		return strings.ToLower(u.Hostname())
	}
	return id
}

// fault names the state database in an error of its own.
func (r Registry) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w %s: %w", ErrStore, r.Store.Name(), err)
}

func (r Registry) noMatch(format string, args ...any) error {
	return fmt.Errorf("%w: the state database %s has no %s", ErrNoMatch, r.Store.Name(), fmt.Sprintf(format, args...))
}

// audit records a change that has been made, and that holds whether or not the record is kept.
func (r Registry) audit(ctx context.Context, e state.Event) {
	if err := r.record(ctx, e); err != nil {
		r.Log.Warn("the state database did not take an audit event", "kind", e.Kind, "user", e.User, "error", err)
	}
}
