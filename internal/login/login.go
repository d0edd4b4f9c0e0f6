// Package login is Postern's own OAuth authorization server. People sign in at the manifest's OpenID Connect provider,
// which only says who they are. Postern then asks for their consent to a client, and issues that client its tokens.
//
// All that a sign-in needs is in a sealed cookie or in the state database, so any replica serves any step.
package login

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/limit"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/oauth"
)

// RouteMetadata is the route of the server's metadata. The others lie under /oauth/.
const RouteMetadata = "/.well-known/oauth-authorization-server"

const (
	routeAuthorize = "/oauth/authorize"
	routeCallback  = "/oauth/callback"
	routeConsent   = "/oauth/consent"
	routeToken     = "/oauth/token"
	routeRegister  = "/oauth/register"
	routeRevoke    = "/oauth/revoke"

	maxBodyBytes = 16 << 10
)

// Server is safe for concurrent use.
type Server struct {
	app       *app.App
	documents *documents
}

// New returns a server that connects to nothing until it is asked.
func New(a *app.App) *Server { return &Server{app: a, documents: newDocuments(publicOnly())} }

// Site is where a request was sent, and from where.
type Site struct {
	// Base starts every URL that is given out, and is the issuer. Resources are the URLs that serve MCP.
	Base      *url.URL
	Resources []string
	Address   string
	// SameOrigin is set if the request has an Origin, and it is Base's.
	SameOrigin bool
	// Admit answers the request of someone who has signed in for the console.
	Admit func(auth.Visitor)
}

// request is one request, under the manifest as it was when that came.
type request struct {
	*Server
	Site
	w        http.ResponseWriter
	r        *http.Request
	config   *manifest.Login
	provider *oauth.SignIn
}

// route is what serves a path. One for clients may be called by any page, since it reads no cookie.
type route struct {
	methods    string
	forClients bool
	serve      func(*request)
}

var routes = map[string]route{
	RouteMetadata:  {"GET, HEAD", true, (*request).metadata},
	routeRegister:  {"POST", true, (*request).register},
	routeToken:     {"POST", true, (*request).token},
	routeRevoke:    {"POST", true, (*request).revoke},
	routeAuthorize: {"GET", false, (*request).authorize},
	routeCallback:  {"GET", false, (*request).callback},
	routeConsent:   {"GET, POST", false, (*request).consent},
}

// IsRoute reports whether a path is one of the server's.
func IsRoute(path string) bool { return routes[path].serve != nil }

// Serve answers a request to one of the server's routes.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, path string, at Site) {
	q, to := &request{Server: s, Site: at, w: w, r: r}, routes[path]
	q.config, q.provider = s.app.SignIn()
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	if to.forClients {
		w.Header().Set("Access-Control-Allow-Origin", "*")
	}
	switch {
	case q.config == nil:
		http.Error(w, "Not found. This server has no sign-in of its own: its manifest has no auth.login.", http.StatusNotFound)
	case r.Method == http.MethodOptions && to.forClients:
		w.Header().Set("Access-Control-Allow-Methods", to.methods)
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, MCP-Protocol-Version")
		w.WriteHeader(http.StatusNoContent)
	case !strings.Contains(", "+to.methods+",", ", "+r.Method+","):
		w.Header().Set("Allow", to.methods)
		http.Error(w, "This route takes "+to.methods+".", http.StatusMethodNotAllowed)
	default:
		to.serve(q)
	}
}

// SignIn sends a person to the provider, for the console.
func (s *Server) SignIn(w http.ResponseWriter, r *http.Request, at Site) {
	q := &request{Server: s, Site: at, w: w, r: r}
	q.config, q.provider = s.app.SignIn()
	if q.config == nil {
		q.showFailure(errors.New("the manifest no longer has auth.login"))
		return
	}
	q.begin(&flow{ForConsole: true})
}

func (q *request) url(route string) string { return q.Base.String() + route }

// isTooMany counts a request that anyone may make, and that costs a fetch or a row.
func (q *request) isTooMany() bool {
	wait, err := q.app.Limits().Call(q.r.Context(), limit.Address(q.Address))
	if wait > 0 {
		q.w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
	}
	return wait > 0 || err != nil
}

// metadata describes the server, as RFC 8414 has it.
func (q *request) metadata() {
	methods := []string{authNone, authBasic, authPost}
	q.sendJSON(http.StatusOK, struct {
		Issuer            string   `json:"issuer"`
		Authorize         string   `json:"authorization_endpoint"`
		Token             string   `json:"token_endpoint"`
		Register          string   `json:"registration_endpoint"`
		Revoke            string   `json:"revocation_endpoint"`
		Scopes            []string `json:"scopes_supported"`
		ResponseTypes     []string `json:"response_types_supported"`
		ResponseModes     []string `json:"response_modes_supported"`
		GrantTypes        []string `json:"grant_types_supported"`
		Challenges        []string `json:"code_challenge_methods_supported"`
		TokenAuth         []string `json:"token_endpoint_auth_methods_supported"`
		RevokeAuth        []string `json:"revocation_endpoint_auth_methods_supported"`
		SendsIssuer       bool     `json:"authorization_response_iss_parameter_supported"`
		TakesURLsAsClient bool     `json:"client_id_metadata_document_supported"`
	}{
		q.url(""), q.url(routeAuthorize), q.url(routeToken), q.url(routeRegister), q.url(routeRevoke), []string{scopeRead, scopeWrite},
		[]string{"code"}, []string{"query"}, grantTypes, []string{"S256"}, methods, methods, true, true,
	})
}

// oauthError is an error as OAuth words one. Its description repeats nothing of the request.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *oauthError) Error() string { return e.Description }

func (q *request) sendJSON(status int, body any) {
	q.w.Header().Set("Content-Type", "application/json")
	q.w.WriteHeader(status)
	_ = json.NewEncoder(q.w).Encode(body) // a client that has left cannot be told
}

// sendFailure answers a client whose request could not be worked on, so that it keeps what it holds.
func (q *request) sendFailure(err error) {
	q.app.Log.Error("an OAuth request failed", "error", err)
	q.w.Header().Set("Retry-After", "5")
	q.sendJSON(http.StatusServiceUnavailable, oauthError{"temporarily_unavailable", "Try again shortly. The cause is in the server's log."})
}
