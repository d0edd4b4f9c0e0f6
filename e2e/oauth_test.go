package e2e

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/testkit"
)

// oauthManifest takes the members of auth.oauth.
const oauthManifest = `{
  "connections": { "notes": "notes.db" },
  "auth": { "local_user": "ana", "oauth": { %s } },
  "settings": { "trusted_proxies": ["127.0.0.1"] },
  "identity": {
    "user": "SELECT id, login FROM person WHERE login = :login AND active",
    "programs": "SELECT 'Notes'"
  },
  "fields": { "note": [
    { "name": "id", "type": "integer", "pk": true, "expose": true },
    { "name": "body", "type": "text", "expose": true } ] },
  "scope": { "note": { "owner_column": "owner" } },
  "namespaces": [ { "ns": "notes", "tools": [
    { "id": "list_note", "verb": "list", "entity": "note", "program": "Notes" },
    { "id": "create_note", "verb": "create", "entity": "note", "program": "Notes" } ] } ]
}`

// oauthServer is Postern over HTTP, on notes that each belong to one user.
type oauthServer struct {
	*testkit.HTTPServer
	project  *testkit.Project
	db       *testkit.Database
	requests int
}

func newOAuthServer(t *testing.T, issuer, moreKeys string) *oauthServer {
	t.Helper()
	p := testkit.NewProject(t)
	db := p.SQL("notes.db", `
		CREATE TABLE person (id INTEGER PRIMARY KEY, login TEXT, active INTEGER);
		INSERT INTO person VALUES (1, 'ana', 1), (2, 'bo', 1), (3, 'gone', 0);
		CREATE TABLE note (id INTEGER PRIMARY KEY, owner INTEGER, body TEXT);
		INSERT INTO note VALUES (1, 1, 'of ana'), (2, 2, 'of bo');`)
	p.Write("mcp.config.json", fmt.Sprintf(oauthManifest, fmt.Sprintf(`"issuer": %q, %s`, issuer, moreKeys)))
	return &oauthServer{HTTPServer: p.ServeHTTP(), project: p, db: db}
}

func oauthPair(t *testing.T, moreKeys string) (*oauthIssuer, *oauthServer) {
	t.Helper()
	issuer := newOAuthIssuer(t, "first")
	s := newOAuthServer(t, issuer.url, moreKeys)
	issuer.audience = s.URL
	return issuer, s
}

const oauthListNotes = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_note","arguments":{}}}`

// want lists notes with a token. Each request is from a new address, to stay clear of the limit on bad credentials.
func (s *oauthServer) want(t *testing.T, status int, what, token string) {
	t.Helper()
	s.requests++
	reply := s.Post(token, oauthListNotes, fmt.Sprintf("X-Forwarded-For: 127.0.1.%d", s.requests))
	if reply.Status != status || strings.Contains(string(reply.Body), "total") != (status == http.StatusOK) {
		t.Errorf("%s: status %d, want %d\n%s", what, reply.Status, status, reply.Body)
	} else if status == http.StatusUnauthorized {
		wireHas(t, reply.Header.Get("WWW-Authenticate"), `error="invalid_token"`, `resource_metadata="`+s.Base+`/.well-known/oauth-protected-resource/mcp"`)
	}
}

func TestOAuthRefusesBadTokens(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, "")
	stranger := newOAuthIssuer(t, "stranger")
	type claims = jwt.MapClaims
	with := func(c claims) string { return issuer.with(t, c) }
	header := func(name string, value any) string {
		return issuer.sign(t, oauthToken{header: map[string]any{name: value}})
	}
	hmac := func(key []byte) string { return issuer.sign(t, oauthToken{method: jwt.SigningMethodHS256, key: key}) }
	der, err := x509.MarshalPKIXPublicKey(&oauthKeys()["first"].PublicKey)
	if err != nil {
		t.Fatal(err)
	}
	pointing := oauthSignedBy("stranger")
	pointing.header["jku"], pointing.header["x5u"] = stranger.url+"/keys", stranger.url+"/keys"
	foreign := oauthSignedBy("stranger")
	foreign.claims = claims{"iss": stranger.url}
	good, now := with(nil), time.Now().Unix()

	wireEqual(t, "requests to the issuer before any token", issuer.requests.Load(), 0)
	s.want(t, http.StatusOK, "a good token", good)
	s.want(t, http.StatusOK, "one audience of two", with(claims{"aud": []string{"other", s.URL}}))
	s.want(t, http.StatusOK, "no key id", header("kid", ""))
	s.want(t, http.StatusOK, "the plain type", header("typ", "JWT"))
	bad := map[string]string{
		"expired":                     with(claims{"exp": now - 1}),
		"no expiry":                   with(claims{"exp": nil}),
		"expiry as text":              with(claims{"exp": "never"}),
		"not valid yet":               with(claims{"nbf": now + 3600}),
		"issued in the future":        with(claims{"iat": now + 3600}),
		"signed in in the future":     with(claims{"auth_time": now + 3600}),
		"unsigned":                    issuer.sign(t, oauthToken{method: jwt.SigningMethodNone, key: jwt.UnsafeAllowNoneSignatureType}),
		"signature cut off":           oauthSplice(good, "."),
		"payload changed":             oauthSplice(with(claims{"sub": "bo"}), good),
		"HS256 with the key's PEM":    hmac(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
		"HS256 with the key's DER":    hmac(der),
		"not the key's algorithm":     issuer.sign(t, oauthToken{method: jwt.SigningMethodPS256}),
		"another key, with a good id": issuer.sign(t, oauthToken{key: oauthKeys()["stranger"]}),
		"a key that it points to":     issuer.sign(t, pointing),
		"another issuer and its key":  issuer.sign(t, foreign),
		"another issuer":              with(claims{"iss": stranger.url}),
		"issuer with a slash":         with(claims{"iss": issuer.url + "/"}),
		"no issuer":                   with(claims{"iss": nil}),
		"another audience":            with(claims{"aud": stranger.url + "/mcp"}),
		"audience cut short":          with(claims{"aud": s.Base}),
		"audience made longer":        with(claims{"aud": s.URL + "2"}),
		"no audience":                 with(claims{"aud": nil}),
		"no subject":                  with(claims{"sub": nil}),
		"empty subject":               with(claims{"sub": ""}),
		"no client":                   with(claims{"client_id": nil}),
		"unknown user":                with(claims{"sub": "nobody"}),
		"the local caller":            with(claims{"sub": "local"}),
		"deactivated user":            with(claims{"sub": "gone"}),
		"bound to a key":              with(claims{"cnf": claims{"jkt": "x"}}),
		"a logout token":              header("typ", "logout+jwt"),
		"a critical header":           header("crit", []string{"x"}),
		"no JWT":                      "a.b.c",
	}
	for name, token := range bad {
		s.want(t, http.StatusUnauthorized, name, token)
	}
	wireEqual(t, "requests to an address from a token", stranger.requests.Load(), 0)
	wireEqual(t, "a token in the query string", s.Do(http.MethodPost, "/mcp?access_token="+good, "", oauthListNotes).Status, http.StatusUnauthorized)
	wireEqual(t, "a token in a cookie", s.Post("", oauthListNotes, "Cookie: access_token="+good).Status, http.StatusUnauthorized)

	wireEqual(t, "ana's notes", s.Connect(good).OK("list_note", "{}").Get("rows"), `[{"id":1,"body":"of ana"}]`)
	wireEqual(t, "bo's notes", s.Connect(with(claims{"sub": "bo"})).OK("list_note", "{}").Get("rows"), `[{"id":2,"body":"of bo"}]`)
	s.db.Exec(`UPDATE person SET active = 0 WHERE login = 'ana'`)
	s.want(t, http.StatusUnauthorized, "a user deactivated since", good)
	wireLacks(t, s.Stderr(), "eyJ") // how every JWT starts
}

func TestOAuthUserClaim(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, `"user_claim": "preferred_username"`)
	s.want(t, http.StatusUnauthorized, "only a subject", issuer.with(t, nil))
	c := s.Connect(issuer.with(t, jwt.MapClaims{"preferred_username": "bo"}))
	wireEqual(t, "notes", c.OK("list_note", "{}").Get("rows"), `[{"id":2,"body":"of bo"}]`)
}

func TestOAuthKeyRotation(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, "")
	old := issuer.with(t, nil)
	for range 5 {
		s.want(t, http.StatusOK, "the first key", old)
	}
	wireEqual(t, "fetches for a known key", issuer.fetches.Load(), 1)
	issuer.published.Store(new("next"))
	s.want(t, http.StatusOK, "the next key", issuer.sign(t, oauthSignedBy("next")))
	wireEqual(t, "fetches after rotation", issuer.fetches.Load(), 2)
	s.want(t, http.StatusUnauthorized, "the withdrawn key", old)
}

func TestOAuthUnknownKeysDoNotFloodTheIssuer(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, "")
	start := time.Now()
	for i := range 60 {
		s.want(t, http.StatusUnauthorized, "an unknown key", issuer.sign(t, oauthToken{header: map[string]any{"kid": fmt.Sprint(i)}}))
	}
	if got, most := issuer.fetches.Load(), 3+int64(time.Since(start)/(10*time.Second)); got < 3 || got > most {
		t.Errorf("%d fetches, want from 3 to %d", got, most)
	}
	s.want(t, http.StatusOK, "a good token afterwards", issuer.with(t, nil))
}

func TestOAuthProviderDown(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, "")
	token := issuer.with(t, nil)
	issuer.down.Store(true)
	s.want(t, http.StatusServiceUnavailable, "no keys yet", token)
	s.WaitStderr("status 502")
	s.want(t, http.StatusOK, "Postern's own token", strings.TrimSpace(s.project.MustRun("token", "issue", "--user", "ana", "--app", "cli")))
	issuer.down.Store(false)
	s.want(t, http.StatusOK, "the provider is back", token)
	issuer.down.Store(true)
	s.want(t, http.StatusOK, "a cached key", token)
	for range 12 { // from one address: none counts as a bad credential
		wireEqual(t, "a key that cannot be looked up", s.Post(issuer.sign(t, oauthSignedBy("next")), oauthListNotes).Status, http.StatusServiceUnavailable)
	}
}

// oauthSoon returns a second that is surely after all that has happened, and within the allowance for clocks.
func oauthSoon() int64 { return time.Now().Unix() + 2 }

var oauthRevokeChat = []string{"clients", "revoke", "--user", "ana", "--client", "chat"}

func TestOAuthClientRevocation(t *testing.T) {
	t.Parallel()
	for name, comeBack := range map[string]func(s *oauthServer) jwt.MapClaims{
		"by signing in again": func(*oauthServer) jwt.MapClaims { return jwt.MapClaims{"iat": oauthSoon(), "auth_time": oauthSoon()} },
		"by clients allow": func(s *oauthServer) jwt.MapClaims {
			s.project.MustRun("clients", "allow", "--user", "ana", "--client", "chat")
			return jwt.MapClaims{"iat": oauthSoon()}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issuer, s := oauthPair(t, "")
			signedIn := time.Now().Unix() - 60
			old := issuer.with(t, jwt.MapClaims{"auth_time": signedIn})
			s.want(t, http.StatusOK, "before", old)
			s.project.MustRun(oauthRevokeChat...)

			s.want(t, http.StatusUnauthorized, "the old token", old)
			s.want(t, http.StatusUnauthorized, "refreshed", issuer.with(t, jwt.MapClaims{"iat": oauthSoon(), "auth_time": signedIn}))
			s.want(t, http.StatusUnauthorized, "refreshed, with no auth_time", issuer.with(t, jwt.MapClaims{"iat": oauthSoon()}))
			s.want(t, http.StatusOK, "her other client", issuer.with(t, jwt.MapClaims{"client_id": "editor"}))
			s.want(t, http.StatusOK, "another user of the client", issuer.with(t, jwt.MapClaims{"sub": "bo"}))

			s.want(t, http.StatusOK, "back", issuer.with(t, comeBack(s)))
			s.want(t, http.StatusUnauthorized, "the old token, afterwards", old)
			s.want(t, http.StatusUnauthorized, "a token of unknown age", issuer.with(t, jwt.MapClaims{"iat": nil}))
		})
	}
}

func TestOAuthRevocationEndsAnOpenStream(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, "")
	c := s.ConnectSSE(issuer.with(t, jwt.MapClaims{"aud": s.Base + "/mcp/v1/sse"}))
	c.OK("list_note", "{}")
	s.project.MustRun(oauthRevokeChat...)
	c.WaitStreamEnd()
}

func TestOAuthProviderConfirmsRevocation(t *testing.T) {
	t.Parallel()
	// The command fails until provider.json exists.
	issuer, s := oauthPair(t, fmt.Sprintf(`"revoke_command": [%q, "tools", "--manifest", "provider.json"]`, testkit.Binary(t)))
	refreshed := func() string { return issuer.with(t, jwt.MapClaims{"iat": oauthSoon()}) }
	old := issuer.with(t, nil)
	s.want(t, http.StatusOK, "before", old)

	failed := s.project.Run(oauthRevokeChat...)
	wireEqual(t, "exit status", failed.Code, 1)
	wireHas(t, failed.Stderr, "revoke_command")
	s.want(t, http.StatusUnauthorized, "the old token", old)
	s.want(t, http.StatusUnauthorized, "unconfirmed", refreshed())

	s.project.Write("provider.json", s.project.Read("mcp.config.json"))
	s.project.MustRun(oauthRevokeChat...)
	s.want(t, http.StatusOK, "confirmed", refreshed())
	s.want(t, http.StatusUnauthorized, "the old token, afterwards", old)
}

func TestOAuthAuditNamesAClientByItsHost(t *testing.T) {
	t.Parallel()
	issuer, s := oauthPair(t, "")
	s.Connect(issuer.with(t, jwt.MapClaims{"client_id": "https://chat.example/client.json"})).OK("create_note", `{"body":"x"}`)
	audit := s.project.MustRun("audit", "--json")
	wireHas(t, audit, `"chat.example"`)
	wireLacks(t, audit, "client.json", "testkit")
}

// nodeScript starts a script of testdata/node. The function sends it a line, unless that is empty, and returns its next.
func nodeScript(t *testing.T, args ...string) func(line string) testkit.JSON {
	node := testkit.NeedProgram(t, "node")
	dir := filepath.Join("..", "testdata", "node")
	_, err := os.Stat(filepath.Join(dir, "node_modules", "oidc-provider"))
	testkit.Need(t, err == nil, "oidc-provider is not installed: run npm ci --prefix testdata/node")

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, node, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &stderr, 10*time.Second
	stop := func() { cancel(); _ = cmd.Wait() }
	t.Cleanup(stop)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	return func(line string) testkit.JSON {
		t.Helper()
		if line != "" {
			fmt.Fprintln(stdin, line)
		}
		if !lines.Scan() {
			stop()
			t.Fatalf("%s ended:\n%s", args[0], &stderr)
		}
		return testkit.JSON(lines.Text())
	}
}

func TestOAuthFlowWithTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	ask := nodeScript(t, "oauth.js", "bo")
	s := newOAuthServer(t, ask("").Get("issuer").Str(), "")
	seen := ask(s.URL)

	requests := seen.Get("requests")
	wireEqual(t, "the first request", requests.Get("0").Str(), "POST /mcp 401")
	wireHas(t, string(requests), "GET /.well-known/oauth-protected-resource/mcp 200", "POST /reg 201", "POST /token 200")
	wireEqual(t, "PKCE", seen.Get("authorization.code_challenge_method").Str(), "S256")
	wireEqual(t, "resource", seen.Get("authorization.resource").Str(), s.URL)
	wireEqual(t, "notes", seen.Get("listed.rows"), `[{"id":2,"body":"of bo"},{"id":3,"body":"from TypeScript"}]`)
	wireEqual(t, "the new note's owner", s.db.Query(`SELECT owner FROM note WHERE id = 3`), "2")
	client := seen.Get("client_id").Str()
	audit := s.project.MustRun("audit", "--json")
	wireHas(t, audit, `"`+client+`"`, `"bo"`, "create_note")
	wireLacks(t, audit, "typescript-check")

	wireEqual(t, "refreshed", ask("refresh").Get("status").Int(), http.StatusOK)
	s.project.MustRun("clients", "revoke", "--user", "bo", "--client="+client)
	wireEqual(t, "refreshed after the revocation", ask("refresh").Get("status").Int(), http.StatusUnauthorized)
}
