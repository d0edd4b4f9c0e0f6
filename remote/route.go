package remote

import (
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/login"
)

const (
	routeMCP      = "/mcp"
	routeSSE      = "/mcp/v1/sse"
	routeMetadata = "/.well-known/oauth-protected-resource"
	routeHealth   = "/healthz"
	routeReady    = "/readyz"
)

// ServeHTTP routes a request and logs it.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{ResponseWriter: w, request: r, started: time.Now(), site: s.siteOf(r), release: func() {}, land: func() {}}
	defer x.log(s.app)
	defer func() { x.release(); x.land() }()
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")

	route, resource := routeOf(r.URL.Path, x.site.base.Path)
	x.route = route
	switch {
	case route == "":
		http.Error(x, "Not found. The MCP endpoint is "+x.site.base.Path+routeMCP+".", http.StatusNotFound)
	case route == routeHealth: // a load balancer asks by address, so any Host will do
		if x.allow(http.MethodGet, http.MethodHead) {
			x.sendJSON(http.StatusOK, []byte(`{"status":"ok"}`))
		}
	case route == routeReady:
		if x.allow(http.MethodGet, http.MethodHead) {
			s.serveReady(x)
		}
	case !x.site.knowsHost():
		http.Error(x, "This server does not answer to that Host. It must be the host of settings.public_base_url, or a loopback name.", http.StatusForbidden)
	case route == routeMetadata:
		s.serveMetadata(x, resource)
	case login.IsRoute(route):
		s.login.Serve(x, r, route, s.loginSite(x))
	case route == routeConsole:
		s.serveConsole(x)
	case s.admitOrigin(x):
		if c := s.authenticate(x); c != nil {
			s.serveMCP(x, c)
		}
	}
}

func (s *server) serveMCP(x *exchange, c *caller) {
	r := x.request
	switch {
	case x.route == routeMCP:
		if x.allow(http.MethodPost) {
			s.servePost(x, c)
		}
	case !x.allow(http.MethodGet, http.MethodPost):
	case r.Method == http.MethodGet:
		s.openSession(x, c)
	case r.URL.Query().Has(sessionParameter):
		s.postToSession(x, c)
	default:
		s.servePost(x, c)
	}
}

// routeOf returns the route that a path names, or "", and for metadata the route that it describes.
// A proxy may pass on the path of the public URL, which is prefix, or strip it.
func routeOf(path, prefix string) (route, resource string) {
	for _, path := range []string{path, strings.TrimPrefix(path, prefix)} {
		path = strings.TrimSuffix(path, "/")
		switch path {
		case routeMCP, routeSSE, routeHealth, routeReady:
			return path, ""
		case routeMetadata, routeMetadata + routeMCP, routeMetadata + prefix + routeMCP:
			return routeMetadata, routeMCP
		case routeMetadata + routeSSE, routeMetadata + prefix + routeSSE:
			return routeMetadata, routeSSE
		case login.RouteMetadata + prefix:
			return login.RouteMetadata, ""
		}
		if login.IsRoute(path) {
			return path, ""
		} else if strings.HasPrefix(path+"/", routeConsole+"/") {
			return routeConsole, ""
		}
	}
	return "", ""
}

// scopes returns those that a client must ask the provider for.
func (s *server) scopes() []string {
	if provider := s.app.Manifest().Auth.OAuth; provider != nil {
		return provider.Scopes
	}
	return nil
}

// serveMetadata describes a route as a protected resource, as RFC 9728 has it.
func (s *server) serveMetadata(x *exchange, route string) {
	x.Header().Set("Access-Control-Allow-Origin", "*") // it is public
	if x.answerPreflight("GET, HEAD") || !x.allow(http.MethodGet, http.MethodHead) {
		return
	}
	m := s.app.Manifest()
	metadata := struct {
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name,omitempty"`
		Issuers  []string `json:"authorization_servers,omitempty"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{Resource: x.site.url(route), Name: m.System.Name, Scopes: s.scopes(), Methods: []string{"header"}}
	if m.Auth.Login != nil { // first, since clients take the first
		metadata.Issuers = []string{x.site.url("")}
	}
	if oauth := m.Auth.OAuth; oauth != nil && oauth.Issuer != "" {
		metadata.Issuers = append(metadata.Issuers, oauth.Issuer)
	}
	x.sendJSON(http.StatusOK, encode(metadata))
}
