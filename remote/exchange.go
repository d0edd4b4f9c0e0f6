package remote

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
)

// statusClientLeft is logged, as nginx does, when a client left before it was answered.
const statusClientLeft = 499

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

// log names the route rather than the URL, which may hold a session id or a misplaced token.
func (x *exchange) log(to *slog.Logger) {
	level := slog.LevelInfo
	if x.route == routeHealth {
		level = slog.LevelDebug
	}
	if x.reason != "" {
		to = to.With("reason", x.reason)
	}
	to.LogAttrs(x.request.Context(), level, "request",
		slog.String("address", x.site.address), slog.String("http", truncateName(x.request.Method)), slog.String("route", x.route),
		slog.String("user", x.user), slog.String("client", x.client), slog.String("method", truncateName(x.method)), slog.String("tool", truncateName(x.tool)),
		slog.Int("status", cmp.Or(x.status, statusClientLeft)), slog.Int64("code", x.code),
		slog.Duration("duration", time.Since(x.started).Round(time.Microsecond)))
}

// truncateName cuts a name that the client chose to the length of the longest real one.
func truncateName(name string) string { return name[:min(len(name), 64)] }

// encode is for values that always have a JSON form.
func encode(v any) []byte {
	text, _ := json.Marshal(v)
	return text
}
