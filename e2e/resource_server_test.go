package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/testkit"
)

func TestOAuthAudienceAndScopes(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, `"audience": "api://shop", "scopes": "mcp notes", "client_claim": "appid"`)
	issuer.audience = "api://shop"
	wireHas(t, s.Post("", oauthListNotes).Header.Get("WWW-Authenticate"), `scope="mcp notes"`)
	wireHas(t, string(s.Do("GET", "/.well-known/oauth-protected-resource/mcp", "", "").Body), `"scopes_supported":["mcp","notes"]`)
	s.want(t, http.StatusOK, "both scopes", issuer.with(t, jwt.MapClaims{"appid": "desk", "scp": "notes mcp"}))
	wireHas(t, s.project.MustRun("clients", "list"), "desk")
	s.want(t, http.StatusUnauthorized, "another audience", issuer.with(t, jwt.MapClaims{"appid": "desk", "scp": "notes mcp", "aud": "other"}))
	narrow := issuer.with(t, jwt.MapClaims{"appid": "desk", "scp": "mcp"})
	for range 40 { // past the lockout
		reply := s.Post(narrow, oauthListNotes)
		wireEqual(t, "status", reply.Status, http.StatusForbidden)
		wireHas(t, reply.Header.Get("WWW-Authenticate"), `error="insufficient_scope"`, `scope="mcp notes"`, "resource_metadata=")
	}
}

func TestOAuthIntrospection(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	good, unlucky := strings.Repeat("ab", 32), "while-it-is-down"
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if r.PostFormValue("token") == unlucky {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprintf(w, `{"active": %t, "sub": "ana", "client_id": "chat", "scope": "mcp", "token_type": "Bearer", "iat": 1700000000}`, r.PostFormValue("token") == good)
	}))
	t.Cleanup(provider.Close)
	issuer, s := oauthPair(t, fmt.Sprintf(`"scopes": "mcp", "introspection": {"url": %q, "client_id": "postern", "client_secret": "s"}`, provider.URL))

	own := replicaToken(s.project, "ana", "desk")
	s.want(t, http.StatusOK, "Postern's own", own)
	s.want(t, http.StatusOK, "a JWT", issuer.with(t, jwt.MapClaims{"scope": "mcp"}))
	s.project.MustRun("token", "revoke", "--user", "ana", "--app", "desk")
	for _, token := range []string{own, "mcp_" + good, "postern_refresh.a.b.c", "postern_access.a.b.c"} {
		s.want(t, http.StatusUnauthorized, token, token)
	}
	wireEqual(t, "questions about tokens that are not opaque ones of the provider's", asked.Load(), 0)

	s.want(t, http.StatusOK, "64 hex digits", good)
	s.want(t, http.StatusOK, "again", good)
	wireEqual(t, "questions", asked.Load(), 1)
	s.want(t, http.StatusServiceUnavailable, "the provider is down", unlucky)
	for i := range 40 { // past the lockout
		wireEqual(t, "an inactive token", s.Post(fmt.Sprint("expired-", i), oauthListNotes).Status, http.StatusUnauthorized)
	}
	stream := s.ConnectSSE(good)
	s.project.MustRun("clients", "revoke", "--user", "ana", "--client", "chat")
	s.want(t, http.StatusUnauthorized, "revoked here, while the answer is kept", good)
	stream.WaitStreamEnd()
	wireLacks(t, s.Stderr(), good, unlucky)
}

func TestOAuthIntrospectionAtARealProvider(t *testing.T) {
	t.Parallel()
	ask := nodeScript(t, "introspection.js")
	s := newOAuthServer(t, ask("").Get("issuer").Str(), `"scopes": "mcp", "introspection": {"client_id": "postern", "client_secret": "s3cret +:%"}`)
	tokens := ask(s.URL + " openid mcp")
	wireLacks(t, tokens.Get("access_token").Str(), ".")
	s.want(t, http.StatusOK, "an opaque token", tokens.Get("access_token").Str())
	s.want(t, http.StatusUnauthorized, "its ID token", tokens.Get("id_token").Str())
	s.want(t, http.StatusUnauthorized, "its refresh token", tokens.Get("refresh_token").Str())
	s.WaitStderr("may be an ID token or a refresh token")
	s.want(t, http.StatusUnauthorized, "for another server", ask("https://other.example/mcp mcp").Get("access_token").Str())
	s.want(t, http.StatusForbidden, "without the scope", ask(s.URL+" openid").Get("access_token").Str())
	revoked := ask(s.URL + " mcp").Get("access_token").Str()
	wireEqual(t, "revoking", ask("revoke "+revoked), "200")
	s.want(t, http.StatusUnauthorized, "revoked there", revoked)
}

func TestOAuthKeysThatCannotWorkDoNotLoad(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	for members, want := range map[string]string{
		`"audience": [""]`:      "must not be empty",
		`"scopes": "a\"b"`:      "is no scope",
		`"client_claim": "aud"`: "any token of the provider would do",
		`"introspection": {}`:   "client_id",
		`"introspection": {"client_id": "a", "url": "http://login.example/i"}`:      "must use https",
		`"introspection": {"client_id": "a", "client_secret": "${NO_SUCH_SECRET}"}`: "NO_SUCH_SECRET",
		`"introspection": {"style": "tokeninfo", "url": "https://login.example/i"}`: "auth.oauth.audience",
	} {
		p.Write("mcp.config.json", fmt.Sprintf(oauthManifest, `"issuer": "https://login.example", `+members))
		wireHas(t, p.Run("tools").Stderr, want)
	}
}

func TestHTTPAllowedOrigins(t *testing.T) {
	p, ana, _ := httpNotes(t, "POSTERN_ALLOWED_ORIGINS=https://Chat.example:443/,http://localhost:6274")
	h := p.ServeHTTP()
	preflight := func(path, origin string) testkit.HTTPReply {
		return h.Do("OPTIONS", path, "", "", "Origin: "+origin, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization,mcp-param-team,x-forwarded-for")
	}
	const page, allow = "https://chat.example", "Access-Control-Allow-Origin"
	for path, want := range map[string]string{"/mcp": page, "/mcp/v1/sse": page, "/.well-known/oauth-protected-resource/mcp": "*"} {
		reply := preflight(path, page)
		wireEqual(t, path, fmt.Sprint(reply.Status, " ", reply.Header.Get(allow)), "204 "+want)
		wireHas(t, reply.Header.Get("Access-Control-Allow-Headers"), "authorization", "content-type", "mcp-protocol-version", "mcp-param-team")
		wireLacks(t, fmt.Sprint(reply.Header), "forwarded", "Credentials")
	}
	for token, status := range map[string]int{ana: http.StatusOK, "": http.StatusUnauthorized} {
		reply := h.Post(token, httpPing, "Origin: "+page)
		wireEqual(t, "a call", fmt.Sprint(reply.Status, " ", reply.Header.Get(allow), " ", reply.Header.Get("Vary")), fmt.Sprint(status, " ", page, " Origin"))
		wireHas(t, reply.Header.Get("Access-Control-Expose-Headers"), "WWW-Authenticate", "Mcp-Protocol-Version")
	}
	for _, origin := range []string{"null", "http://chat.example", page + ":8443", page + ".evil.example", "https://a.chat.example", "http://localhost:6275"} {
		for _, reply := range []testkit.HTTPReply{preflight("/mcp", origin), h.Post(ana, httpPing, "Origin: "+origin)} {
			wireEqual(t, origin, fmt.Sprint(reply.Status, reply.Header.Get(allow)), "403")
		}
	}
	for _, path := range []string{"/oauth/consent", "/oauth/authorize", "/console"} {
		wireEqual(t, path, preflight(path, page).Header.Get(allow), "")
	}
	for _, bad := range []string{"*", "null", "https://*.example", "chat.example", page + "/app", "https://u@chat.example"} {
		p.Env = append(p.Env, "POSTERN_ALLOWED_ORIGINS="+bad)
		wireHas(t, p.Run("tools").Stderr, "Expected exact origins")
	}
}
