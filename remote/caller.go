package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/limit"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/refusal"
)

// A caller is whoever a request, or the SSE session that it opened, is served for.
type caller struct {
	credential     *auth.Credential
	bearer         digest
	pendingRequest *pendingRequest
	exchange       *exchange
	// present ends when the caller's calls must: it has left, or its stream was ended.
	present   context.Context
	inSession bool
	// checked is what authentication found. It is nil where a call may start long after that: in a batch, or in a session.
	checked *gateway.Session
}

type callerKey struct{}

func (c *caller) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

// endWithCaller cancels a call whose client has left, which the SDK does only on the newest protocol.
func endWithCaller(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		present := callerOf(ctx).present
		defer context.AfterFunc(present, cancel)()
		if present.Err() != nil {
			cancel() // now, rather than on another goroutine
		}
		return next(ctx, method, req)
	}
}

var errAccessEnded = &refusal.Error{Code: refusal.Denied, Message: "Your access has ended, so nothing was done."}

// sessionFor ignores the name that a client gives itself: the credential says who it is.
func (s *server) sessionFor(ctx context.Context, _ mcp.Request, _ string) (*gateway.Session, error) {
	c := callerOf(ctx)
	if c.checked != nil {
		return c.checked, nil
	}
	session, err := s.recheck(ctx, c.credential)
	if errors.Is(err, auth.ErrBadCredential) {
		return nil, errAccessEnded
	}
	return session, err
}

// recheck fails unless a credential still holds, and its user is still active.
func (s *server) recheck(ctx context.Context, credential *auth.Credential) (*gateway.Session, error) {
	if err := s.app.Recheck(ctx, credential); err != nil {
		return nil, err
	}
	return s.app.SessionFor(ctx, credential)
}

// authenticate returns the request's caller, or answers it and returns nil.
func (s *server) authenticate(x *exchange) *caller {
	ctx, headers := x.request.Context(), x.request.Header.Values("Authorization")
	scheme, bearer, _ := strings.Cut(strings.Join(headers, ","), " ")
	bearer = strings.TrimSpace(bearer)
	if !strings.EqualFold(scheme, "Bearer") || bearer == "" {
		s.refuseAnonymous(x)
		return nil
	}
	c := &caller{bearer: sha256.Sum256([]byte(bearer)), exchange: x, present: ctx}
	c.pendingRequest, x.land = s.inFlight.add(c.bearer)
	credential, err := s.app.Authenticate(oauth.WithSource(ctx, limit.Address(x.site.address)), bearer, x.site.url(x.route))
	var session *gateway.Session
	if err == nil {
		x.user, x.client = credential.Login, credential.Client
		session, err = s.app.SessionFor(ctx, credential)
	}
	switch {
	case err == nil:
		c.credential, c.checked = credential, session
		return c
	case errors.Is(err, oauth.ErrScope):
		x.reason = err.Error()
		s.challenge(x, `error="insufficient_scope", `)
		x.sendProblem(http.StatusForbidden, "insufficient_scope", "The token lacks a scope that this server needs. Sign in again, and ask for those in WWW-Authenticate.")
	case errors.Is(err, auth.ErrBadCredential):
		x.reason = err.Error()
		s.refuseCredential(x, err)
	case ctx.Err() == nil:
		// A 401 would make the client throw away a token that may be good.
		s.app.Log.Error("cannot check a credential", "error", err)
		x.retryAfter(5 * time.Second)
		x.sendProblem(http.StatusServiceUnavailable, "temporarily_unavailable", "The token could not be checked. Try again shortly; the cause is in the server's log.")
	}
	return nil
}

// refuseAnonymous answers a request with no credential, which is how a client finds out where to get one. It costs
// nothing, so it is never limited.
func (s *server) refuseAnonymous(x *exchange) {
	s.challenge(x, "")
	x.sendProblem(http.StatusUnauthorized, "unauthorized", "Send a token in the Authorization header, as Bearer TOKEN.")
}

// isLockedOut counts a guess, and reports whether too many came before it. A token that has expired or been revoked is
// no guess: its client must get the 401 at which it refreshes, or asks its user to sign in.
func (s *server) isLockedOut(x *exchange, cause error) bool {
	if errors.Is(cause, auth.ErrEnded) {
		return false
	}
	// A client must not escape the count by hanging up, and the only error is that of a context.
	blocked, _ := s.app.Limits().Failure(context.WithoutCancel(x.request.Context()), x.site.address)
	return blocked
}

func (s *server) refuseCredential(x *exchange, cause error) {
	if s.isLockedOut(x, cause) {
		x.retryAfter(limit.FailureWindow)
		x.sendProblem(http.StatusTooManyRequests, "too_many_requests", "Too many bad tokens came from this address. A valid one still works.")
		return
	}
	s.challenge(x, `error="invalid_token", `)
	x.sendProblem(http.StatusUnauthorized, "invalid_token", "The token is unknown, expired, revoked or meant for another server, or its user is not active.")
}

func (s *server) challenge(x *exchange, parameters string) {
	if scopes := s.scopes(); len(scopes) > 0 {
		parameters += fmt.Sprintf("scope=%q, ", strings.Join(scopes, " "))
	}
	x.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer %sresource_metadata=%q", parameters, x.site.url(routeMetadata+x.route)))
}

func (x *exchange) retryAfter(wait time.Duration) {
	x.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
}

// sendProblem answers in the form of an OAuth error.
func (x *exchange) sendProblem(status int, code, description string) {
	x.sendJSON(status, encode(map[string]string{"error": code, "error_description": description}))
}
