package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/outcome"
	"github.com/postern/postern/internal/protocol"
)

// An exchange is one request and its response, with what the log says of them.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	site    site
	started time.Time
	release func() // gives back the room that its body took
	land    func() // ends its flight

	route, user, client, method, tool string
	status                            int
	code                              int64  // of the JSON-RPC error that was sent, if any
	reason                            string // why its credential is bad, which the client is not told

	mu    sync.Mutex // a call may end after its client has left
	noted outcome.Outcome
}

func (x *exchange) WriteHeader(status int) {
	x.status = cmp.Or(x.status, status)
	x.allowTime()
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(b []byte) (int, error) {
	x.status = cmp.Or(x.status, http.StatusOK)
	x.allowTime()
	return x.ResponseWriter.Write(b)
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// allowTime bounds the wait for a client that does not read.
func (x *exchange) allowTime() {
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(writePatience)) // if it fails, so will the write
}

// allow refuses the request unless it has one of the methods.
func (x *exchange) allow(methods ...string) bool {
	if slices.Contains(methods, x.request.Method) {
		return true
	}
	x.Header().Set("Allow", strings.Join(methods, ", "))
	http.Error(x, "This route takes "+strings.Join(methods, " or ")+".", http.StatusMethodNotAllowed)
	return false
}

// sendJSON answers with a body, unless that is empty.
func (x *exchange) sendJSON(status int, body []byte) {
	if len(body) > 0 {
		x.Header().Set("Content-Type", "application/json")
	}
	x.WriteHeader(status)
	_, _ = x.Write(body) // a client that has left cannot be told
}

// sendReply is sendJSON for a JSON-RPC reply.
func (x *exchange) sendReply(status int, reply []byte) {
	x.code = errorCode(reply)
	x.sendJSON(status, reply)
}

// report is told how each of a caller's messages ended. A call in a batch or a session gets a line of its own.
func (s *server) report(ctx context.Context, r protocol.Report) {
	c := callerOf(ctx)
	x := c.exchange
	if !c.inSession {
		x.note(r.Outcome)
	}
	if (c.inSession || x.method == methodBatch) && r.IsNotable() {
		r.Log(ctx, s.app.Log, slog.String("address", x.site.address), slog.String("user", x.user), slog.String("client", x.client))
	}
}

// note keeps the first outcome that is not OK, of the messages that the request holds.
func (x *exchange) note(o outcome.Outcome) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.noted == "" || x.noted == outcome.OK {
		x.noted = o
	}
}

func (x *exchange) outcome(status int) outcome.Outcome {
	x.mu.Lock()
	defer x.mu.Unlock()
	sent := outcome.OfResponse(status, x.code)
	switch {
	case x.noted == outcome.OK && x.code != 0:
		return sent
	case x.noted != "":
		return x.noted
	case sent == outcome.OK && x.tool != "": // its stream ended before the call did
		return outcome.Cancelled
	}
	return sent
}

// log names the route rather than the URL, which may hold a session id or a misplaced token.
func (x *exchange) log(a *app.App) {
	status := cmp.Or(x.status, outcome.StatusClientLeft)
	to, level, ended := a.Log, slog.LevelInfo, x.outcome(status)
	a.Metrics.Request(x.route, ended)
	if x.route == routeHealth || x.route == routeReady {
		level = slog.LevelDebug
	}
	if x.reason != "" {
		to = to.With("reason", x.reason)
	}
	to.LogAttrs(x.request.Context(), level, "request",
		slog.String("address", x.site.address), slog.String("http", protocol.TruncateName(x.request.Method)), slog.String("route", x.route),
		slog.String("user", x.user), slog.String("client", x.client),
		slog.String("method", protocol.TruncateName(x.method)), slog.String("tool", protocol.TruncateName(x.tool)),
		slog.Int("status", status), slog.Int64("code", x.code),
		slog.Duration("duration", time.Since(x.started).Round(time.Microsecond)), slog.String("outcome", string(ended)))
}

// encode is for values that always have a JSON form.
func encode(v any) []byte {
	text, _ := json.Marshal(v)
	return text
}
