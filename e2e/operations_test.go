package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"

	"github.com/postern/postern/internal/testkit"
)

// scraper returns what reads the metrics of the server with that log, once Prometheus's parser has taken them.
func scraper(t *testing.T, log func() string) func() string {
	address := regexp.MustCompile(`http://127.0.0.1:\d+/metrics`)
	pollUntil(t, time.Minute, "metrics are served", func() bool { return address.MatchString(log()) })
	return func() string {
		t.Helper()
		response, err := http.Get(address.FindString(log()))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		parser := expfmt.NewTextParser(prommodel.LegacyValidation)
		if _, err := parser.TextToMetricFamilies(strings.NewReader(string(text))); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		return string(text)
	}
}

// loggedCalls returns "msg tool outcome" for each line of a JSON log that names a tool or a batch.
func loggedCalls(t *testing.T, log string) (calls []string) {
	t.Helper()
	for line := range strings.Lines(log[:strings.LastIndexByte(log, '\n')+1]) {
		var l struct{ Msg, Method, Tool, Outcome string }
		if err := json.Unmarshal([]byte(line), &l); err != nil {
			t.Fatalf("%v in the line %s", err, line)
		}
		if l.Tool != "" || l.Method == "batch" {
			calls = append(calls, l.Msg+" "+l.Tool+" "+l.Outcome)
		}
	}
	return calls
}

func TestLogAndMetricsAgreeOnEachOutcome(t *testing.T) {
	p, ana, ben := httpNotes(t, "POSTERN_APPROVAL=human", "POSTERN_RATE_LIMIT_PER_MINUTE=5", "POSTERN_LOG_FORMAT=json")
	p.Write("mcp.config.json", strings.Replace(httpManifest, `"verb": "create",`, `"verb": "create", "confirm": true,`, 1))
	h := p.ServeHTTP("--metrics", "0")
	scrape, a, b := scraper(t, h.Stderr), h.Connect(ana), h.Connect(ben)
	var want []string
	expect := func(lines ...string) {
		t.Helper()
		want = append(want, lines...)
		pollUntil(t, time.Minute, "it is logged", func() bool { return len(loggedCalls(t, h.Stderr())) >= len(want) })
		wireEqual(t, "the log", strings.Join(loggedCalls(t, h.Stderr()), "\n"), strings.Join(want, "\n"))
	}
	a.OK("list_note", "")
	expect("request list_note ok")
	a.Refused("list_note", `{"order_by": "argument"}`)
	expect("request list_note refused")
	wireEqual(t, "pending", a.OK("create_note", `{"body": "argument", "confirm": true}`).Get("pending"), "true")
	expect("request create_note pending")
	b.Call("create_note", `{"body": "argument"}`)
	expect("request create_note denied")
	b.Call("made_up", "")
	expect("request made_up refused")
	call := func(tool string) string {
		return `{"jsonrpc":"2.0","id":"` + tool + `","method":"tools/call","params":{"name":"` + tool + `"}}`
	}
	h.Post(ben, "["+call("list_note")+","+call("create_note")+"]")
	expect("call list_note ok", "call create_note denied", "request  denied")
	p.SQL("notes.db", "DROP VIEW endless")
	b.Refused("list_endless", "")
	expect("request list_endless error")
	b.Call("list_note", "")
	expect("request list_note limited")

	h.ConnectSSE(ana).Refused("list_note", `{"order_by": "argument"}`)
	pollUntil(t, time.Minute, "the session's call is logged", func() bool { return len(loggedCalls(t, h.Stderr())) == len(want)+2 })
	wireHas(t, strings.Join(loggedCalls(t, h.Stderr())[len(want):], "\n"), "request list_note accepted", "call list_note refused")
	h.Post("guess", httpPing)
	h.WaitStderr(`"status":401`)
	wireLacks(t, h.Stderr(), ana, ben, "of-ana", "argument")

	got := scrape()
	wireHas(t, got, `postern_tool_calls_total{outcome="ok",tool="list_note"} 2`, `{outcome="refused",tool="list_note"} 2`, `{outcome="limited",tool="list_note"} 1`,
		`{outcome="pending",tool="create_note"} 1`, `{outcome="denied",tool="create_note"} 2`, `{outcome="refused",tool="(unknown)"} 1`, `{outcome="error",tool="list_endless"} 1`,
		`postern_tool_call_duration_seconds_bucket{tool="list_note",le="+Inf"} 5`, `postern_http_requests_total{outcome="denied",route="/mcp"} 3`,
		"postern_approvals_waiting 1\n", `postern_pool_size{connection="main"} 10`, `postern_pool_waiting{connection="(state)"} 0`)
	wireLacks(t, got, "made_up", `"ana"`, `"ben"`, "desk", "argument", "notes.db")
	wireEqual(t, "metrics on the public address", h.Do("GET", "/metrics", ana, "").Status, 404)
}

func TestMetricsOnStdio(t *testing.T) {
	p, _, _ := httpNotes(t)
	s := p.Serve(testkit.Args("--metrics", "0", "--log-format", "json"))
	scrape := scraper(t, s.Stderr)
	s.OK("list_note", "")
	s.WaitStderr(`"outcome":"ok"`)
	wireHas(t, scrape(), `postern_tool_calls_total{outcome="ok",tool="list_note"} 1`, "postern_approvals_waiting 0\n", `postern_reloads_total{outcome="error"} 0`)
	p.Write("mcp.config.json", "{")
	s.WaitStderr("keeping the last good manifest")
	wireHas(t, scrape(), "postern_manifest_stale 1\n", `postern_reloads_total{outcome="ok"} 0`)
	p.Write("mcp.config.json", httpManifest+"\n")
	s.WaitStderr("reloaded the manifest")
	wireHas(t, scrape(), "postern_manifest_stale 0\n", `postern_reloads_total{outcome="ok"} 1`)
	guardedSame(t, "the log", loggedCalls(t, s.Stderr()), "[call list_note ok]")

	tokenFails(t, p, 2, "must be text or json", "serve", "--log-format", "xml")
	tokenFails(t, p, 2, "--metrics is empty", "serve", "--metrics=")
	failed := testkit.JSON(tokenFails(t, p, 1, "not a port", "serve", "--metrics", "nowhere", "--log-format", "json"))
	wireEqual(t, "a failed start", failed.Get("level").Str(), "ERROR")
}

func TestTextLogHasTheOutcome(t *testing.T) {
	p, ana, _ := httpNotes(t)
	h := p.ServeHTTP()
	h.Connect(ana).Refused("list_note", `{"order_by": "none"}`)
	h.WaitStderr("tool=list_note")
	if !regexp.MustCompile(`tool=list_note status=200 code=0 duration=\S+ outcome=refused\n`).MatchString(h.Stderr()) {
		t.Errorf("the log is:\n%s", h.Stderr())
	}
}

func awaitReadiness(t *testing.T, h *testkit.HTTPServer, status int, body testkit.JSON) {
	t.Helper()
	var got testkit.HTTPReply
	pollUntil(t, time.Minute, "/readyz says "+string(body), func() bool {
		got = h.Do("GET", "/readyz", "", "", "Host: 10.0.0.7")
		return got.Status == status
	})
	wireEqual(t, "its body", got.Body, body)
}

func TestReadyzFollowsTheDatabases(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE note (id integer PRIMARY KEY)`)
		const gone = "postgres://nobody:secret@"
		silent, _ := silentServer(t)
		write := func(members string) {
			guardedManifest(p, `"database": "main", "connections": {"main": "replaced.db", "other": "`+gone+silent+`/hidden"},
				"fields": {`+guardedFields("note", "id integer")+`},`+members, "", "note")
		}
		const users = `"users": {"ana": {"id": 1}},`
		write(users)
		h := p.ServeHTTP()
		awaitReadiness(t, h, 200, `{"status":"ok"}`) // no tool uses the other
		if _, err := os.Stat(p.Path(".postern")); err == nil {
			t.Error("the check made the state database")
		}
		write(`"identity": {"database": "other", "user": "SELECT 1 AS id WHERE :login = 'ana'"},`)
		awaitReadiness(t, h, 503, `{"status":"unavailable"}`)
		wireEqual(t, "/healthz", h.Do("GET", "/healthz", "", "").Status, 200)
		h.WaitStderr(`msg="not ready" error="the connection \"other\"`)
		write(users)
		awaitReadiness(t, h, 200, `{"status":"ok"}`)
		write(users + `"settings": {"state": "` + gone + silent + `/hidden"},`)
		awaitReadiness(t, h, 503, `{"status":"unavailable"}`)
		h.WaitStderr(`error="the state database`)
		wireLacks(t, h.Stderr(), "secret", "route=/readyz")
	})
}

func TestReadyzSeesADamagedFile(t *testing.T) {
	p, _, _ := httpNotes(t)
	p.Write("damaged.db", strings.Repeat("This is no database. ", 100))
	awaitReadiness(t, p.ServeHTTP("--db", "damaged.db"), 503, `{"status":"unavailable"}`)
}

// silentServer returns an address that takes connections and says nothing, and how many it has taken.
func silentServer(t *testing.T) (string, *atomic.Int32) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var taken atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			taken.Add(1)
			go func() { _, _ = io.Copy(io.Discard, conn); conn.Close() }()
		}
	}()
	return listener.Addr().String(), &taken
}

func TestReadyzFailsOnceAShutdownBegins(t *testing.T) {
	p, _, _ := httpNotes(t)
	silent, taken := silentServer(t)
	h := p.ServeHTTP("--db", (&url.URL{Scheme: "postgres", Host: silent, Path: "/shop", RawQuery: "sslmode=disable"}).String())
	answered := make(chan testkit.HTTPReply, 1)
	go func() { answered <- h.Do("GET", "/readyz", "", "") }()
	pollUntil(t, time.Minute, "the check has begun", func() bool { return taken.Load() > 0 })
	h.Signal(syscall.SIGTERM)
	got := <-answered
	wireEqual(t, "status", got.Status, 503)
	wireEqual(t, "body", got.Body, `{"status":"stopping"}`)
	wireEqual(t, "exit code", h.Wait(), 0)
}
