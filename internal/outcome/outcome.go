// Package outcome decides how a request ended, for the log and the metrics alike.
package outcome

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/refusal"
)

// Outcome is how a request ended. It is for the operator, and may say more than the caller is told.
type Outcome string

// The outcomes.
const (
	OK          Outcome = "ok"
	Accepted    Outcome = "accepted"    // any answer goes another way
	Pending     Outcome = "pending"     // it waits for a person, or for the client to answer a question
	Refused     Outcome = "refused"     // for something in the request
	Denied      Outcome = "denied"      // for who asked, or by a person
	Limited     Outcome = "limited"     // too many requests
	Cancelled   Outcome = "cancelled"   // by the client, or because it left
	Unavailable Outcome = "unavailable" // a database is down, locked or slow
	Error       Outcome = "error"       // of Postern, its set-up or a handler
)

// StatusClientLeft is logged, as nginx does, when a client left before it was answered.
const StatusClientLeft = 499

// Notes hold what a request's result does not show: a denied tool reads like a missing one, and a write that waits is no error.
type Notes struct{ last atomic.Pointer[Outcome] }

type notesKey struct{}

// Watch returns the context in which to serve a request whose outcome is wanted.
func Watch(ctx context.Context) (context.Context, *Notes) {
	n := &Notes{}
	return context.WithValue(ctx, notesKey{}, n), n
}

// Note says that the request was left Pending, or is about to fail as Denied or Limited.
func Note(ctx context.Context, o Outcome) {
	if n, watched := ctx.Value(notesKey{}).(*Notes); watched {
		n.last.Store(new(o))
	}
}

// Of returns the outcome of a request that ended with err.
func (n *Notes) Of(err error) Outcome {
	if noted := n.last.Load(); noted != nil && (*noted == Pending) == (err == nil) {
		return *noted
	}
	if r := refusal.Of(err); r != nil {
		return ofRefusal(r.Code)
	}
	switch coded, _ := errors.AsType[*jsonrpc.Error](err); {
	case err == nil:
		return OK
	case coded != nil:
		return OfResponse(http.StatusOK, coded.Code)
	case errors.Is(err, context.Canceled):
		return Cancelled
	}
	return Error
}

func ofRefusal(code refusal.Code) Outcome {
	switch code {
	case refusal.Invalid, refusal.NotFound, refusal.Conflict, refusal.TooLarge:
		return Refused
	case refusal.Denied:
		return Denied
	case refusal.Unavailable:
		return Unavailable
	default:
		return Error
	}
}

// OfResponse returns the outcome of an HTTP request by its status, and the code of its JSON-RPC error or 0.
func OfResponse(status int, code int64) Outcome {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return Denied
	case status == http.StatusTooManyRequests:
		return Limited
	case status == StatusClientLeft:
		return Cancelled
	case status == http.StatusServiceUnavailable:
		return Unavailable
	case status >= http.StatusInternalServerError || code == jsonrpc.CodeInternalError:
		return Error
	case status >= http.StatusBadRequest || code != 0:
		return Refused
	case status == http.StatusAccepted:
		return Accepted
	}
	return OK
}
