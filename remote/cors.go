package remote

import (
	"net/http"
	"slices"
	"strings"
)

// pageHeaders are those that a page may send, besides the protocol's own. None of a proxy's is among them.
var pageHeaders = []string{"authorization", "content-type", "accept", "cache-control", "last-event-id", "traceparent", "tracestate", "baggage"}

// admitOrigin reports whether a request to an MCP route goes on, and answers it if not. Credentials are never allowed, so
// a browser sends no cookie, and a page needs a token as a program does.
func (s *server) admitOrigin(x *exchange) bool {
	origins := x.request.Header.Values("Origin")
	x.Header().Add("Vary", "Origin")
	switch {
	case len(origins) == 1 && s.app.Manifest().Settings.AllowsOrigin(origins[0]):
		x.Header().Set("Access-Control-Allow-Origin", origins[0])
		x.Header().Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After, Mcp-Protocol-Version, Mcp-Session-Id")
		return !x.answerPreflight("GET, POST")
	case !x.site.knowsOrigin(origins):
		http.Error(x, "Pages of another origin may not call this server, unless settings.allowed_origins lists it.", http.StatusForbidden)
		return false
	}
	return true
}

// answerPreflight reports whether the request was a browser's question about another, and so has been answered.
func (x *exchange) answerPreflight(methods string) bool {
	r := x.request
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	allowed := slices.Concat(pageHeaders, []string{"mcp-protocol-version", "mcp-session-id", "mcp-method", "mcp-name"})
	for _, name := range split(r.Header.Values("Access-Control-Request-Headers")) {
		if strings.HasPrefix(strings.ToLower(name), "mcp-param-") {
			allowed = append(allowed, name)
		}
	}
	x.Header().Set("Access-Control-Allow-Methods", methods)
	x.Header().Set("Access-Control-Allow-Headers", strings.Join(allowed, ", "))
	x.Header().Set("Access-Control-Max-Age", "600")
	x.WriteHeader(http.StatusNoContent)
	return true
}
