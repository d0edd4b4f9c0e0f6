package protocol

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/limit"
	"github.com/postern/postern/internal/outcome"
)

// Protocol 2026-07-28 keeps -32020 to -32099 for itself, and wants new codes outside JSON-RPC's -32768 to -32000.
const codeRateLimited, codeRateLimitedStateless = -32029, -31029

// piped marks the context of a client on pipes, which has no limit unless the manifest sets one.
type piped struct{}

// rateLimited returns the answer to a call that must wait.
func rateLimited(req mcp.Request, perMinute int, wait time.Duration) *jsonrpc.Error {
	code := int64(codeRateLimited)
	if isStateless(req) {
		code = codeRateLimitedStateless
	}
	seconds := int(wait.Seconds())
	return &jsonrpc.Error{
		Code:    code,
		Message: fmt.Sprintf("Too many calls: the limit is %d a minute, so nothing was done. Try again in %d s.", perMinute, seconds),
		Data:    fmt.Appendf(nil, `{"retry_after_seconds":%d}`, seconds),
	}
}

// countedSession is session for a request that may reach rows, which it counts against the user's limit.
// Lists are free, since a client whose list fails drops its tools.
func (h *Handler) countedSession(ctx context.Context, req mcp.Request) (*gateway.Session, error) {
	session, err := h.session(ctx, req)
	if err != nil {
		return nil, err
	}
	switch req.(type) {
	case *mcp.ListResourcesRequest, *mcp.ListResourceTemplatesRequest, *mcp.ListPromptsRequest:
		return session, nil
	}
	if ctx.Value(piped{}) != nil && session.Manifest().Settings.RateLimitPerMinute == 0 {
		return session, nil
	}
	limits := h.app.Limits()
	wait, err := limits.Call(ctx, limit.User(session.Caller().Login))
	if err == nil && wait > 0 {
		outcome.Note(ctx, outcome.Limited)
		err = rateLimited(req, limits.CallsPerMinute(), wait)
	}
	return session, err
}
