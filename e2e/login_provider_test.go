package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/postern/postern/internal/testkit"
)

// providerSecret is in each token of a loginProvider.
const providerSecret = "PROVIDER-SECRET"

// loginProvider is an OpenID Connect provider on loopback that signs in whoever a test says.
type loginProvider struct {
	url   string
	mu    sync.Mutex
	next  jwt.MapClaims // beside those of a good ID token, for the next sign-in
	codes map[string]jwt.MapClaims
}

func newLoginProvider(t *testing.T) *loginProvider {
	keys, p, mux := newOAuthIssuer(t, "first"), &loginProvider{codes: map[string]jwt.MapClaims{}}, http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": "%s/keys", "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token"}`, p.url, keys.url)
	})
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		q, code := r.URL.Query(), rand.Text()
		p.codes[code] = jwt.MapClaims{"iss": p.url, "aud": q.Get("client_id"), "nonce": q.Get("nonce"), "exp": time.Now().Unix() + 60, "challenge": q.Get("code_challenge")}
		maps.Copy(p.codes[code], p.next)
		http.Redirect(w, r, q.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {q.Get("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		claims := p.codes[r.FormValue("code")]
		delete(p.codes, r.FormValue("code"))
		if _, secret, _ := r.BasicAuth(); secret != "s3cret" || claims["challenge"] != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			http.Error(w, "no", http.StatusBadRequest)
			return
		}
		token, key := jwt.NewWithClaims(jwt.SigningMethodRS256, claims), "first"
		if signer, ok := claims["signer"].(string); ok {
			key = signer
		}
		signed, _ := token.SignedString(oauthKeys()[key]) // Postern refuses what is not signed
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"id_token": signed, "access_token": providerSecret, "refresh_token": providerSecret, "token_type": "Bearer"})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *loginProvider) willSignIn(claims jwt.MapClaims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = claims
}

// roundRobin returns the URL of a proxy, and what gives it the servers that it sends requests to by turns.
func roundRobin(t *testing.T) (base string, use func(...*testkit.HTTPServer)) {
	var servers atomic.Pointer[[]*testkit.HTTPServer]
	var turn atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		all := *servers.Load()
		to, _ := url.Parse(all[int(turn.Add(1))%len(all)].Base) // the server has printed it
		r.SetURL(to)
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	return front.URL, func(all ...*testkit.HTTPServer) { servers.Store(&all) }
}

// loginSite is two replicas of the notes, with sign-in, behind one address.
type loginSite struct {
	*testkit.HTTPServer
	t        *testing.T
	p        *testkit.Project
	db       *testkit.Database
	provider *loginProvider
	replicas []*testkit.HTTPServer
}

func newLoginSite(t *testing.T, p *testkit.Project, db *testkit.Database, issuer, moreKeys string) *loginSite {
	s := &loginSite{t: t, p: p, db: db}
	if issuer == "" {
		s.provider = newLoginProvider(t)
		issuer = s.provider.url
	}
	db.Exec(`CREATE TABLE person (id integer PRIMARY KEY, login varchar(40), active integer); INSERT INTO person VALUES (1, 'ana', 1), (2, 'bo', 1), (3, 'gone', 0);
		CREATE TABLE note (id {serial}, owner integer, body text); INSERT INTO note (owner, body) VALUES (1, 'of ana'), (2, 'of bo')`)
	base, use := roundRobin(t)
	p.Env = append(p.Env, "LOGIN_SECRET=s3cret", "POSTERN_PUBLIC_BASE_URL="+base)
	if db.Engine != "sqlite" {
		p.Env = append(p.Env, "POSTERN_STATE="+db.DSN)
	}
	guardedManifest(p, `"system": {"name": "Notes"}, "auth": {"login": {"issuer": "`+issuer+`", "client_id": "postern", "client_secret": "${LOGIN_SECRET}", `+moreKeys+`}},
		"identity": {"user": "SELECT id FROM person WHERE login = :login AND active = 1", "programs": "SELECT 'Data' AS program"}, "scope": {"note": {"owner_column": "owner"}},
		"fields": {`+guardedFields("note", "id integer", "body text")+`},`, "", "note")
	s.replicas = []*testkit.HTTPServer{p.ServeHTTP(), p.ServeHTTP()}
	use(s.replicas...)
	front := *s.replicas[0]
	front.Base, front.URL, s.HTTPServer = base, base+"/mcp", &front
	return s
}

func (s *loginSite) postForm(path string, pairs ...string) testkit.HTTPReply {
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return s.Do(http.MethodPost, path, "", form.Encode(), "Content-Type: application/x-www-form-urlencoded")
}

const (
	loginRedirect = "https://chat.example/back"
	loginVerifier = "a-verifier-of-at-least-forty-three-characters"
)

func (s *loginSite) register(members string) testkit.JSON {
	s.t.Helper()
	reply := s.Do(http.MethodPost, "/oauth/register", "", `{"client_name": "Chat", "redirect_uris": ["`+loginRedirect+`", "http://127.0.0.1/cb"], "token_endpoint_auth_method": "none"`+members+`}`)
	wireEqual(s.t, "a registration's status", reply.Status, http.StatusCreated)
	return reply.Body
}

// authorizeURL returns a good request, but for some parameters. One that is "" is left out.
func (s *loginSite) authorizeURL(client string, pairs ...string) string {
	q := url.Values{
		"client_id": {client}, "redirect_uri": {loginRedirect}, "response_type": {"code"}, "state": {"a&b"}, "resource": {s.URL},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(loginVerifier)}, "code_challenge_method": {"S256"},
	}
	for i := 0; i < len(pairs); i += 2 {
		if q.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			q.Del(pairs[i])
		}
	}
	return s.Base + "/oauth/authorize?" + q.Encode()
}

// tab is a browser with no script, which stops short of a client's address.
type tab struct {
	t      *testing.T
	client *http.Client
	stopAt string // a part of a further address to stop short of
	// Of the last response:
	status   int
	url      *url.URL
	header   http.Header
	body     string
	location *url.URL
}

func newTab(t *testing.T) *tab {
	b := &tab{t: t, stopAt: "/cb?"}
	jar, _ := cookiejar.New(nil) // which never fails
	b.client = &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Hostname() != "127.0.0.1" || next.URL.Port() == "" || strings.Contains(next.URL.String(), b.stopAt) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return b
}

func (b *tab) send(method, address string, form url.Values, origin string) *tab {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(form.Encode()))
	if err != nil {
		b.t.Fatal(err)
	}
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Origin", origin)
	}
	response, err := b.client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short one fails the test later
	b.status, b.url, b.header, b.body = response.StatusCode, response.Request.URL, response.Header, string(body)
	b.location, _ = response.Location()
	wireLacks(b.t, b.body+fmt.Sprint(b.header), providerSecret)
	return b
}

func (b *tab) open(address string) *tab {
	b.t.Helper()
	return b.send(http.MethodGet, address, nil, "")
}

var consentToken = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

// consentForm returns the consent page's form, filled in.
func (b *tab) consentForm(decision, access string) url.Values {
	b.t.Helper()
	token := consentToken.FindStringSubmatch(b.body)
	if token == nil {
		b.t.Fatalf("%s has no form:\n%s", b.url, b.body)
	}
	return url.Values{"csrf": {html.UnescapeString(token[1])}, "decision": {decision}, "access": {access}}
}

func (b *tab) decide(decision, access string) url.Values {
	b.t.Helper()
	if b.send(http.MethodPost, b.url.String(), b.consentForm(decision, access), "http://"+b.url.Host); b.location == nil {
		b.t.Fatalf("the consent led nowhere:\n%s", b.body)
	}
	return b.location.Query()
}

// code takes a user through sign-in and consent.
func (s *loginSite) code(user, client, access string, pairs ...string) string {
	s.t.Helper()
	s.provider.willSignIn(jwt.MapClaims{"sub": user})
	return newTab(s.t).open(s.authorizeURL(client, pairs...)).decide("allow", access).Get("code")
}

func (s *loginSite) redeem(client, code string, pairs ...string) testkit.HTTPReply {
	return s.postForm("/oauth/token", append([]string{"grant_type", "authorization_code", "client_id", client, "code", code, "code_verifier", loginVerifier, "redirect_uri", loginRedirect}, pairs...)...)
}

func (s *loginSite) refresh(client string, tokens testkit.JSON) testkit.HTTPReply {
	return s.postForm("/oauth/token", "grant_type", "refresh_token", "client_id", client, "refresh_token", tokens.Get("refresh_token").Str())
}

// connect returns a user's tokens for a client.
func (s *loginSite) connect(user, client, access string) testkit.JSON {
	s.t.Helper()
	reply := s.redeem(client, s.code(user, client, access))
	wireEqual(s.t, "the status of "+string(reply.Body), reply.Status, http.StatusOK)
	return reply.Body
}

// admits checks the status that each replica gives an access token.
func (s *loginSite) admits(what string, tokens testkit.JSON, status int) {
	s.t.Helper()
	for range s.replicas {
		wireEqual(s.t, what, s.Post(tokens.Get("access_token").Str(), oauthListNotes).Status, status)
	}
}

func (s *loginSite) refused(reply testkit.HTTPReply, code string) {
	s.t.Helper()
	wireEqual(s.t, "the error", reply.Body.Get("error"), testkit.JSON(`"`+code+`"`))
	wireEqual(s.t, "the status", reply.Status, map[bool]int{true: http.StatusUnauthorized, false: http.StatusBadRequest}[code == "invalid_client"])
}
