package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const httpManifest = `{
  "database": "main", "connections": {"main": "notes.db"}, "auth": {"local_user": "ana"}, "dev": {"generate": ["*"]},
  "settings": {"query_timeout_seconds": 600, "admin_program": "Admin"},
  "users": {"ana": {"id": 1, "groups": ["all"]}, "ben": {"id": 2, "groups": ["readers"]}},
  "groups": {"all": {"programs": ["*"]}, "readers": {"programs": ["Read"]}},
  "fields": {
    "note": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "body", "type": "text", "expose": true}],
    "endless": [{"name": "n", "type": "integer", "expose": true}]},
  "scope": {"note": {"owner_column": "owner_id"}, "endless": {"exempt": true}},
  "fewshot": [{"q": "Jot this down", "tools": ["create_note"]}],
  "namespaces": [{"ns": "notes", "tools": [
    {"id": "list_note", "kind": "crud", "verb": "list", "entity": "note", "program": "Read"},
    {"id": "list_endless", "kind": "crud", "verb": "list", "entity": "endless", "program": "Read"},
    {"id": "create_note", "kind": "crud", "verb": "create", "entity": "note", "program": "Write"}]}]
}`

const (
	httpPing     = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	httpMetadata = "/.well-known/oauth-protected-resource"
	httpListen   = `{"notifications":{"toolsListChanged":true}}`
)

var httpNewest = testkit.Version("2026-07-28")

// httpNotes returns a project, with any NAME=value in its environment, and a token for each of its users.
func httpNotes(t *testing.T, env ...string) (p *testkit.Project, ana, ben string) {
	t.Helper()
	t.Parallel()
	p = testkit.NewProject(t)
	p.Env = env
	p.SQL("notes.db", `CREATE TABLE note (id INTEGER PRIMARY KEY, owner_id INTEGER, body TEXT);
		INSERT INTO note VALUES (1, 1, 'of-ana'), (2, 2, 'of-ben');
		CREATE VIEW endless AS WITH RECURSIVE c(n) AS (SELECT (SELECT min(id) FROM note) UNION ALL SELECT n + 1 FROM c) SELECT n FROM c WHERE n < 0`)
	p.Write("mcp.config.json", httpManifest)
	return p, httpToken(p, "ana", "desk"), httpToken(p, "ben", "desk")
}

func httpToken(p *testkit.Project, user, app string, args ...string) string {
	return strings.TrimSpace(p.MustRun(append([]string{"token", "issue", "--user", user, "--app", app}, args...)...))
}

func TestHTTPServesEachCallerTheirOwn(t *testing.T) {
	p, ana, ben := httpNotes(t)
	p.Write(".claude/skills/house/SKILL.md", "---\nname: house-rules\ndescription: Ours\n---\nText\n")
	wireHas(t, string(p.Serve().Request("resources/list", "").Result), "skill://house")
	p.Env = []string{"POSTERN_USER=ana", "POSTERN_TOKEN=" + ana}
	h := p.ServeHTTP()
	type connect func(string, ...testkit.Option) *testkit.HTTPSession
	for _, version := range testkit.Versions {
		for _, connect := range []connect{h.Connect, h.ConnectSSE} {
			a, b := connect(ana, testkit.Version(version)), connect(ben, testkit.Version(version))
			wireHas(t, a.Instructions(), "create_note")
			wireLacks(t, b.Instructions()+strings.Join(b.ToolNames(), " "), "create_note")
			wireLacks(t, strings.Join(a.ToolNames(), " "), "run_test", "generate_resource")
			wireLacks(t, string(a.Request("resources/list", "").Result+a.Request("prompts/list", "").Result), "skill://house", "review_resource")
			wireEqual(t, "ana's rows", a.OK("list_note", "").Get("rows"), `[{"id":1,"body":"of-ana"}]`)
			wireEqual(t, "ben's rows", b.OK("list_note", "").Get("rows"), `[{"id":2,"body":"of-ben"}]`)
			wireEqual(t, "a refused tool", wireCode(b.Call("create_note", `{"body":"argument"}`).Err), -32602)
			wireEqual(t, "run_test", wireCode(a.Call("run_test", "").Err), -32602)
			wireEqual(t, "an unknown method", wireCode(a.Request("no/such", "").Err), -32601)
		}
	}
	wireEqual(t, "POST to the SSE route", h.Do("POST", "/mcp/v1/sse", ana, httpPing).Body.Get("result"), "{}")
	wireEqual(t, "a token in the URL", h.Do("POST", "/mcp?access_token="+ana, "", httpPing).Status, 401)
	h.WaitStderr("status=401")
	wireHas(t, h.Stderr(), "user=ben client=desk method=tools/call tool=create_note status=200 code=-32602 duration=")
	wireLacks(t, h.Stderr(), ana, ben, "of-ana", "argument", "sessionid", "access_token", "level=ERROR")
}

func TestHTTPRefusesToStart(t *testing.T) {
	p, _, _ := httpNotes(t)
	p.Write("open.json", "{}")
	for _, c := range []struct{ env, args, want string }{
		{"", "--http 0 --manifest open.json", `neither "users" nor "identity"`},
		{"", "--http 0 --user ana", "takes no --user"},
		{"", "--http 0.0.0.0:0", "public_base_url"},
		{"", "--http localhost", "not a port"},
		{"", "--http=", "--http is empty"},
		{"POSTERN_TRUSTED_PROXIES=nginx", "--http 0", "CIDR"},
		{"POSTERN_TRUSTED_PROXIES=0.0.0.0/0", "--http 0", "every address"},
		{"POSTERN_PUBLIC_BASE_URL=example.com", "--http 0", "Expected a URL"},
		{"POSTERN_PUBLIC_BASE_URL=https://example.com/mcp", "--http 0", "/mcp is added"},
		{"POSTERN_PUBLIC_BASE_URL=https://example.com/?a", "--http 0", "query"},
	} {
		p.Env = strings.Fields(c.env)
		if out := p.Run(strings.Fields("serve " + c.args)...); out.Code == 0 || !strings.Contains(out.Stderr, c.want) {
			t.Errorf("%s %s: want %q, got %+v", c.env, c.args, c.want, out)
		}
	}
}

func TestHTTPChallengesAndLimitsStrangers(t *testing.T) {
	p, ana, _ := httpNotes(t, "POSTERN_RATE_LIMIT_PER_MINUTE=12")
	h := p.ServeHTTP("--http", "0")
	wireHas(t, h.Base, "http://127.0.0.1:")
	for range 6 {
		for _, route := range []string{"/mcp", "/mcp/v1/sse"} {
			got := h.Do("POST", route, "", httpPing)
			wireEqual(t, "no token", got.Status, 401)
			wireEqual(t, "challenge", got.Header.Get("WWW-Authenticate"), `Bearer resource_metadata="`+h.Base+httpMetadata+route+`"`)
			wireEqual(t, "resource", h.Do("GET", httpMetadata+route, "", "").Body.Get("resource").Str(), h.Base+route)
		}
	}
	wireEqual(t, "resource", h.Do("GET", httpMetadata, "", "").Body.Get("resource").Str(), h.URL)
	wireEqual(t, "no token, past the limit", h.Post("", httpPing).Status, 401)
	for i := range 10 {
		got := h.Post("wrong", httpPing, fmt.Sprint("X-Forwarded-For: 192.0.2.", i))
		wireEqual(t, "a bad token", got.Status, 401)
		wireHas(t, got.Header.Get("WWW-Authenticate"), `error="invalid_token"`, httpMetadata)
	}
	got := h.Post("wrong", httpPing)
	wireEqual(t, "the eleventh", fmt.Sprint(got.Status, " ", got.Header.Get("Retry-After")), "429 600")
	h.WaitStderr("the token is unknown")
	wireLacks(t, h.Stderr(), "wrong", "192.0.2.")
	h.Connect(ana).OK("list_note", "")
}

func TestHTTPUncheckedTokenIsNotABadOne(t *testing.T) {
	p, ana, _ := httpNotes(t)
	p.Write("broken.db", strings.Repeat("not a database ", 100))
	p.Env = []string{"POSTERN_STATE=broken.db"}
	h := p.ServeHTTP()
	for range 12 {
		got := h.Post(ana, httpPing)
		wireEqual(t, "status", got.Status, 503)
		wireEqual(t, "challenge", got.Header.Get("WWW-Authenticate"), "")
	}
}

func TestHTTPChecksHostAndOrigin(t *testing.T) {
	p, ana, _ := httpNotes(t)
	local := p.ServeHTTP()
	p.Env = []string{"POSTERN_PUBLIC_BASE_URL=https://MCP.example.com:443/team/", "POSTERN_TRUSTED_PROXIES=127.0.0.1,10.0.0.0/8"}
	public := p.ServeHTTP()
	for header, want := range map[string][2]int{
		"Host: localhost:1":                    {200, 200},
		"Host: other.example":                  {403, 403},
		"Host: localhost.other.example":        {403, 403},
		"Host: mcp.example.com":                {403, 200},
		"X-Forwarded-Host: other.example":      {200, 403},
		"Origin: " + local.Base:                {200, 403},
		"Origin: http://127.0.0.1:1":           {403, 403},
		"Origin: null":                         {403, 403},
		"Origin: https://mcp.example.com":      {403, 200},
		"Origin: http://mcp.example.com":       {403, 403},
		"Origin: https://mcp.example.com:8443": {403, 403},
	} {
		wireEqual(t, header, [2]int{local.Post(ana, httpPing, header).Status, public.Post(ana, httpPing, header).Status}, want)
	}
	wireEqual(t, "health", public.Do("GET", "/healthz", "", "", "Host: 10.0.0.7").Status, 200)
	wireEqual(t, "a port of the client's choice", local.Do("GET", httpMetadata, "", "", "Host: 127.0.0.1:1").Body.Get("resource").Str(), local.URL)

	const base = "https://mcp.example.com/team"
	wireHas(t, public.Do("POST", "/team/mcp", "", httpPing).Header.Get("WWW-Authenticate"), base+httpMetadata+"/mcp")
	for _, path := range []string{httpMetadata, httpMetadata + "/team/mcp", "/team" + httpMetadata + "/mcp"} {
		wireEqual(t, path, public.Do("GET", path, "", "").Body.Get("resource").Str(), base+"/mcp")
	}
	wireHas(t, public.ConnectSSE(ana).Endpoint, "/team/mcp/v1/sse?")

	for i := range 10 {
		public.Post("wrong", httpPing, fmt.Sprintf("X-Forwarded-For: 192.0.2.%d, 2001:db8::%d, 10.0.0.2", i, i))
	}
	wireEqual(t, "the same /64", public.Post("wrong", httpPing, "X-Forwarded-For: [2001:db8::ff]:80").Status, 429)
	wireEqual(t, "another /64", public.Post("wrong", httpPing, "X-Forwarded-For: 2001:db8::1, 2001:db8:0:1::1").Status, 401)
}

func TestHTTPBadMessages(t *testing.T) {
	p, ana, _ := httpNotes(t)
	h := p.ServeHTTP()
	nested := func(depth int) string {
		return `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) + "}}"
	}
	for _, c := range []struct {
		body   string
		status int
		code   testkit.JSON
	}{
		{"", 400, "-32700"}, {"{", 400, "-32700"}, {"]", 400, "-32700"}, {"\"\xff\"", 400, "-32700"}, {httpPing + httpPing, 400, "-32700"},
		{"[]", 400, "-32600"}, {"null", 400, "-32600"}, {`{"jsonrpc":"2.0","id":1}`, 400, "-32600"},
		{`{"jsonrpc":"1.0","id":1,"method":"ping"}`, 400, "-32600"}, {`{"jsonrpc":"2.0","id":null,"method":"ping"}`, 400, "-32600"},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call"}`, 400, "-32600"},
		{nested(64), 200, ""}, {nested(65), 400, "-32600"}, {strings.Repeat("[", 1<<20), 400, "-32600"},
		{"\xef\xbb\xbf" + httpPing + "\r\n", 200, ""},
		{httpPing + strings.Repeat(" ", 4<<20-len(httpPing)), 200, ""}, {httpPing + strings.Repeat(" ", 4<<20-len(httpPing)+1), 413, "-32600"},
		{"[" + strings.Repeat(httpPing+",", 64) + httpPing + "]", 400, "-32600"},
	} {
		got := h.Post(ana, c.body)
		if got.Status != c.status || got.Body.Get("error.code") != c.code {
			t.Errorf("%.80q: want %d %s, got %d %s", c.body, c.status, c.code, got.Status, got.Body)
		}
	}
	for range 10 { // each gives its room back
		wireEqual(t, "a large body", h.Post(ana, httpPing+strings.Repeat(" ", 1<<17)).Status, 200)
	}
	batch := "[" + httpPing + `,7,{"jsonrpc":"2.0","method":"no/such"},{"jsonrpc":"2.0","id":9007199254740993,"method":"no/such"}]`
	replies := h.Post(ana, batch).Body
	wireEqual(t, "a batch", fmt.Sprint(replies.Pluck("id"), replies.Pluck("error.code")), "[1 null 9007199254740993] [ -32600 -32601]")
	wireEqual(t, "a batch on a later version", h.Post(ana, batch, "Mcp-Protocol-Version: 2025-06-18").Status, 400)
	wireEqual(t, "a notification", h.Post(ana, `{"jsonrpc":"2.0","method":"no/such"}`).Status, 202)
	wireEqual(t, "a form", h.Post(ana, httpPing, "Content-Type: text/plain").Status, 415)
	wireEqual(t, "large headers", h.Post(ana, httpPing, "Padding: "+strings.Repeat("x", 40<<10)).Status, 431)
	wireEqual(t, "GET", h.Do("GET", "/mcp", ana, "").Status, 405)
}

func TestHTTPSessionBelongsToItsToken(t *testing.T) {
	p, ana, ben := httpNotes(t)
	h := p.ServeHTTP()
	s := h.ConnectSSE(ana)
	path := strings.TrimPrefix(s.Endpoint, h.Base)
	create := "{\"jsonrpc\":\"2.0\",\r\n\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"create_note\",\"arguments\":{\"body\":\"x\"}}}"
	missing := h.Do("POST", path+"x", ana, create)
	wireEqual(t, "a missing session", missing.Status, 404)
	wireEqual(t, "another user", h.Do("POST", path, ben, create).Body, missing.Body)
	wireEqual(t, "another token", h.Do("POST", path, httpToken(p, "ana", "phone"), create).Body, missing.Body)
	wireEqual(t, "no token", h.Do("POST", path, "", create).Status, 401)
	wireEqual(t, "its own", h.Do("POST", path, ana, create).Status, 202)
	wireHas(t, string(s.Next().Result), `"created":true`)
	wireEqual(t, "notes", s.OK("list_note", "").Get("total"), "2")

	for range 31 {
		h.ConnectSSE(ana, testkit.NoHandshake())
	}
	wireEqual(t, "one stream too many", h.Do("GET", "/mcp/v1/sse", ana, "").Status, 429)
	h.ConnectSSE(ben)
	s.Close()
	h.WaitStderr(`http=GET route=/mcp/v1/sse user=ana client=desk method="" tool="" status=200`)
	h.ConnectSSE(ana)
}

func TestHTTPLimitsCallsOnBothTransports(t *testing.T) {
	p, ana, _ := httpNotes(t)
	h := p.ServeHTTP()
	clients := []*testkit.HTTPSession{h.Connect(ana), h.ConnectSSE(ana)}
	for i := range 120 {
		clients[i%2].OK("list_resources", "")
	}
	for _, s := range clients {
		wireEqual(t, "call 121", wireCode(s.Call("list_note", "").Err), -32029)
	}
}

func TestHTTPStreamsEndWithAccess(t *testing.T) {
	for name, end := range map[string]func(*testkit.Project){
		"revoked": func(p *testkit.Project) { p.MustRun("token", "revoke", "--user", "ben", "--app", "desk") },
		"removed": func(*testkit.Project) {},
	} {
		t.Run(name, func(t *testing.T) {
			p, ana, ben := httpNotes(t)
			h := p.ServeHTTP()
			other, sse, listener := h.ConnectSSE(ana), h.ConnectSSE(ben), h.Connect(ben, httpNewest)
			listener.Start("subscriptions/listen", httpListen)
			listener.WaitNotification("notifications/subscriptions/acknowledged")
			sse.Start("tools/call", `{"name":"list_endless"}`)
			before := sse.Transcript() + listener.Transcript()

			end(p)
			p.Write("mcp.config.json", strings.Replace(httpManifest, `"ben":`, map[string]string{"revoked": ` "ben":`, "removed": `"bea":`}[name], 1))
			other.WaitNotification("notifications/tools/list_changed")
			sse.WaitStreamEnd()
			listener.WaitStreamEnd()
			wireEqual(t, "what was sent", sse.Transcript()+listener.Transcript(), before)
			wireEqual(t, "the next request", h.Post(ben, httpPing).Status, http.StatusUnauthorized)
			other.OK("create_note", `{"body":"A running query would lock this out"}`)
		})
	}
}

func TestHTTPQuietStreamEndsWithItsToken(t *testing.T) {
	p, ana, _ := httpNotes(t)
	s := p.ServeHTTP().ConnectSSE(ana)
	p.MustRun("token", "revoke", "--user", "ana", "--app", "desk")
	s.WaitStreamEnd()
}

func TestHTTPOnlyASessionAsksAPersonInTheMiddleOfACall(t *testing.T) {
	p, ana, _ := httpNotes(t, "POSTERN_APPROVAL=human", "POSTERN_WRITE_REQUIRES_APPROVAL=true")
	h := p.ServeHTTP()
	const args = `{"body":"fresh","confirm":true}`
	for _, version := range testkit.Versions {
		if version < "2026-07-28" {
			approvalAsk(t, h.Connect(ana, approvalForms, testkit.Version(version)).Session, "create_note", args)
		}
	}
	s := h.ConnectSSE(ana, approvalForms)
	pending := s.Start("tools/call", `{"name":"create_note","arguments":`+args+`}`)
	s.SendLine(`{"jsonrpc":"2.0","id":` + string(s.WaitNotification("elicitation/create").ID) + `,"result":` + approvalYes + `}`)
	wireHas(t, string(pending.Wait().Result), `"created":true`)
	wireEqual(t, "notes", s.OK("list_note", "").Get("total"), "2")
}

// httpStall starts a call that never ends by itself, and returns once it holds the database's read lock.
func httpStall(t *testing.T, p *testkit.Project, s *testkit.HTTPSession) *testkit.Pending {
	t.Helper()
	pending := s.Start("tools/call", `{"name":"list_endless"}`)
	db, err := sql.Open("sqlite", p.Path("notes.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	pollUntil(t, time.Minute, "the query starts", func() bool {
		_, err := db.ExecContext(t.Context(), "BEGIN EXCLUSIVE; COMMIT")
		return err != nil
	})
	return pending
}

func TestHTTPLeavingCancelsACall(t *testing.T) {
	p, ana, _ := httpNotes(t)
	h := p.ServeHTTP()
	for _, s := range []*testkit.HTTPSession{h.Connect(ana), h.Connect(ana, httpNewest), h.ConnectSSE(ana)} {
		httpStall(t, p, s)
		s.Close()
		h.Connect(ana).OK("create_note", `{"body":"A running query would lock this out"}`)
	}
	h.WaitStderr("tool=list_endless status=499")
}

func TestHTTPShutdownAnswersCallsInFlight(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	for _, transport := range []string{"streamable", "sse"} {
		t.Run(transport, func(t *testing.T) {
			p, ana, _ := httpNotes(t, "POSTERN_QUERY_TIMEOUT_SECONDS=3")
			h := p.ServeHTTP()
			s, idle, listener := h.Connect(ana), h.ConnectSSE(ana), h.Connect(ana, httpNewest)
			if transport == "sse" {
				s = h.ConnectSSE(ana)
			}
			subscription := listener.Start("subscriptions/listen", httpListen)
			listener.WaitNotification("notifications/subscriptions/acknowledged")
			slow := httpStall(t, p, s)
			h.Signal(syscall.SIGTERM)
			idle.WaitStreamEnd()
			wireHas(t, string(subscription.Wait().Result), "subscriptionId")
			wireHas(t, string(slow.Wait().Result), `"isError":true`, " 3 ")
			wireEqual(t, "exit status", h.Wait(), 0)
			wireLacks(t, h.Stderr(), "still running")
		})
	}
}

func TestHTTPTypeScriptClient(t *testing.T) {
	node, dir := testkit.NeedProgram(t, "node"), filepath.Join("..", "testdata", "node")
	_, err := os.Stat(filepath.Join(dir, "node_modules"))
	testkit.Need(t, err == nil, "the TypeScript SDK is not installed: run npm ci --prefix testdata/node")
	p, ana, _ := httpNotes(t)
	h := p.ServeHTTP()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, node, "http.js", h.Base)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "TOKEN="+ana), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s\n%s", err, &stderr, h.Stderr())
	}
	for _, transport := range []string{"streamable", "streamable_at_sse", "sse"} {
		seen := testkit.JSON(out).Get(transport)
		wireHas(t, string(seen.Get("tools")), "list_note")
		wireEqual(t, transport+": rows", seen.Get("listed.rows"), "["+seen.Get("created.row")+"]")
		wireEqual(t, transport+": errors", seen.Get("errors"), "[]")
	}
}
