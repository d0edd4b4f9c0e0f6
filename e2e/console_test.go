package e2e

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/testkit"
)

// consoleNotes makes the project of approvalManifest, in which every write waits for a person.
func consoleNotes(p *testkit.Project) *testkit.Database {
	db := p.Database("sqlite")
	db.Exec(`CREATE TABLE note (id {serial}, owner_id INTEGER, team_id INTEGER, body TEXT, phone TEXT, hits INTEGER DEFAULT 0, secret TEXT);
		INSERT INTO note (owner_id, team_id, body, phone, secret) VALUES (1, 1, 'first', '555-0100', 'HIDDEN'), (1, 1, 'second', NULL, NULL)`)
	approvalEdit(p)
	return db
}

// consoleWrite makes a write of ana's, approves it, and returns the change's id.
func consoleWrite(t *testing.T, p *testkit.Project, s *testkit.Session, tool, args string) string {
	t.Helper()
	return testkit.JSON(p.MustRun("approve", "--json", approvalAsk(t, s, tool, args))).Get("change_id").Str()
}

// visitor uses a console over plain HTTP, as a browser would.
type visitor struct {
	*testkit.Console
	t                    testing.TB
	client               *http.Client
	origin, folder, csrf string
}

func newVisitor(t testing.TB, c *testkit.Console) *visitor {
	jar, _ := cookiejar.New(nil)
	origin, _, _ := strings.Cut(c.Link, "/sign-in")
	return &visitor{Console: c, t: t, client: &http.Client{Jar: jar, Timeout: time.Minute}, origin: origin}
}

func signIn(t testing.TB, p *testkit.Project, args ...string) *visitor {
	t.Helper()
	return newVisitor(t, p.Console(args...)).enter()
}

func (v *visitor) enter() *visitor {
	v.t.Helper()
	page := v.do("GET", v.Link, "")
	v.folder, v.csrf = strings.TrimSuffix(page.url, "activity"), consoleFind(v.t, page.text, `name="csrf" value="(\w+)"`)
	return v
}

func consoleFind(t testing.TB, text, pattern string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("nothing matches %s in:\n%.4000s", pattern, text)
	}
	return found[1]
}

type consoleReply struct {
	status    int
	header    http.Header
	url, text string // after redirects; with entities decoded
}

func (v *visitor) do(method, target, body string, headers ...string) consoleReply {
	v.t.Helper()
	r, err := http.NewRequestWithContext(v.t.Context(), method, target, strings.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	response, err := v.client.Do(r)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return consoleReply{response.StatusCode, response.Header, response.Request.URL.String(), html.UnescapeString(string(text))}
}

func (v *visitor) get(page string) string { v.t.Helper(); return v.do("GET", v.folder+page, "").text }

func (v *visitor) post(action, fields string) string {
	v.t.Helper()
	return v.do("POST", v.folder+action, fields+"&csrf="+v.csrf, "Origin: "+v.origin).text
}

func TestConsoleGuards(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	waiting := "id=" + approvalAsk(t, p.Serve(), "delete_note", approvalDelete)
	v := newVisitor(t, p.Console())
	stranger := newVisitor(t, v.Console)
	wireHas(t, v.Link, "http://127.0.0.1:")
	refused := func(what string, want int, got consoleReply) {
		t.Helper()
		if got.status != want {
			t.Errorf("%s: got %d, want %d", what, got.status, want)
		}
		wireHas(t, got.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		guardedSame(t, what, got.header.Get("Cache-Control")+" "+got.header.Get("Referrer-Policy")+got.header.Get("Set-Cookie"), "no-store same-origin")
		if v.folder != "" {
			wireLacks(t, got.text, v.csrf, strings.TrimPrefix(v.folder, v.origin), "delete_note")
		}
	}
	refused("a wrong code", 401, v.do("GET", v.Link+"X", ""))
	refused("no code", 401, v.do("GET", v.origin+"/sign-in", ""))
	refused("a look at the link", 401, v.do("HEAD", v.Link, ""))
	refused("a prefetch", 401, v.do("GET", v.Link, "", "Sec-Purpose: prefetch"))
	refused("the link under another name", 403, v.do("GET", v.Link, "", "Host: rebound.example"))

	v.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if set := r.Response.Header.Get("Set-Cookie"); r.Response.Request.URL.Path == "/sign-in" {
			wireHas(t, set, "HttpOnly", "SameSite=Strict")
		}
		return nil
	}
	v.enter()
	refused("the link again", 401, stranger.do("GET", v.Link, ""))
	refused("the root", 404, stranger.do("GET", v.origin, ""))
	for _, page := range []string{"activity", "undo", "approvals", "connections", "access", "findings", "change", "undo-all", "row"} {
		refused(page+" without the cookie", 401, stranger.do("GET", v.folder+page, ""))
		refused(page+" with a wrong cookie", 401, stranger.do("GET", v.folder+page, "", "Cookie: postern_console="))
	}
	own, form := "Origin: "+v.origin, waiting+"&csrf="+v.csrf
	for _, action := range []string{"approve", "reject", "undo", "issue-token", "revoke-token", "revoke-client", "allow-client", "revoke-user", "undo-all", "sign-out"} {
		target := v.folder + action
		refused(action+" without the cookie", 401, stranger.do("POST", target, form, own))
		refused(action+" without the token", 403, v.do("POST", target, waiting, own))
		refused(action+" with the token in the URL", 403, v.do("POST", target+"?"+form, "", own))
		refused(action+" without an origin", 403, v.do("POST", target, form))
		refused(action+" from another port", 403, v.do("POST", target, form, "Origin: http://127.0.0.1:1"))
		refused(action+" from a sandbox", 403, v.do("POST", target, form, "Origin: null"))
		refused(action+" under another name", 403, v.do("POST", target, form, own, "Host: rebound.example"))
		refused(action+" too large", 413, v.do("POST", target, form+"&x="+strings.Repeat("x", 17<<10), own))
	}
	refused("a form by GET", 404, v.do("GET", v.folder+"approve?"+form, ""))
	guardedSame(t, "rows after the refusals", db.Query(approvalRows), "2")

	if sent := v.client.Jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1:1", Path: "/activity"}); len(sent) > 0 {
		t.Errorf("another server on loopback would be sent %v", sent)
	}
	folder, _ := url.Parse(v.folder)
	cookie := "Cookie: postern_console=planted; " + v.client.Jar.Cookies(folder)[0].String()
	wireHas(t, stranger.do("GET", v.folder+"approvals", "", cookie).text, "delete_note")
	wireHas(t, v.post("approve", waiting), "Approved and done.")
	guardedSame(t, "rows after the approval", db.Query(approvalRows), "1")
	wireHas(t, v.post("sign-out", ""), "Signed out")
	refused("the cookie after signing out", 401, stranger.do("GET", v.folder+"activity", "", cookie))
}

func TestConsoleKeepsScopeAndMasks(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		ana := p.Serve(testkit.ClientName("anas-chat"))
		change := consoleWrite(t, p, ana, "update_note", `{"team": "north", "id": 1, "body": "private", "phone": "555-0142", "hits": 70707, "confirm": true}`)
		waiting := approvalAsk(t, ana, "delete_note", approvalDelete)
		p.MustRun("token", "issue", "--user", "ana", "--app", "anas-app")
		token := testkit.JSON(p.MustRun("token", "list", "--json")).Get("0.id").Str()
		pages := func(v *visitor) (all string) {
			for _, page := range []string{"activity", "activity?user=ana&count=more", "activity?kind=token-issued", "undo?id=" + change, "change?id=" + change, "undo-all?user=ana&since=2020-01-01", "row?user=ana&table=note&row=1", "approvals", "connections", "access", "access?user=boss", "findings"} {
				all += v.get(page)
			}
			return all
		}

		ben := signIn(t, p, "--user", "ben")
		seen := pages(ben)
		wireHas(t, seen, "No activity yet", "Change not found", "Nothing waits for you", "No tokens yet", "list_note", "Lint findings are for admins.")
		wireLacks(t, seen, "private", "555-01", "HIDDEN", "anas-", "boss", "clerk", token, waiting, "mcp.config.json")
		for _, try := range [][3]string{
			{"undo", "id=" + change, "Change not found"}, {"approve", "id=" + waiting, "No such write"}, {"reject", "id=" + waiting, "No such write"},
			{"revoke-token", "id=" + token, "not yours to revoke"}, {"issue-token", "user=ana&app=x", "Only an admin"},
			{"revoke-client", "user=ana&client=x", "Only an admin"}, {"allow-client", "user=ana&client=x", "Only an admin"},
		} {
			wireHas(t, ben.post(try[0], try[1]), try[2])
		}
		guardedSame(t, "ana's row", db.Query("SELECT body FROM note WHERE id = 1"), "private")
		guardedSame(t, "tokens", fmt.Sprint(testkit.JSON(p.MustRun("token", "list", "--json")).Pluck("status")), `["active"]`)

		boss := signIn(t, p, "--user", "boss")
		seen = pages(boss)
		wireHas(t, seen, "private", "70707", "***", "anas-chat", "anas-app", waiting, "clerk", "Put the earlier values back")
		wireLacks(t, seen, "555-01", "HIDDEN", "Something went wrong")
		wireHas(t, boss.get("activity?kind=denied&user=ben"), "undo_change", "is not the user's to undo")
		wireHas(t, boss.get("activity?kind=scope-bypass"), "<b>boss</b> through <b>console</b>")
		wireLacks(t, boss.get("activity"), "<b>boss</b> through")
		wireHas(t, signIn(t, p).get("activity"), "555-0142")
		seen = pages(signIn(t, p, "--user", "clerk")) // an admin, but of level own
		wireHas(t, seen, waiting, "Reject</button>")
		wireLacks(t, seen, "private", "555-01", "Approve</button>")

		db.Exec("UPDATE note SET body = 'by hand' WHERE id = 1")
		wireHas(t, boss.get("undo?id="+change), "cannot be undone", `role="alert"`)
		wireHas(t, boss.post("undo", "id="+change), `role="alert"`, "body")
		wireHas(t, boss.post("approve", "id="+waiting), "have changed since")
		guardedSame(t, "the edited row", db.Query("SELECT body FROM note WHERE id = 1"), "by hand")
	})
}

func TestConsoleCredentials(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	v := signIn(t, p, "--user", "ben")
	for fields, want := range map[string]string{"app=two+words": "is no slug", "app=x&days=0": "whole number of days", "app=x&days=60000": "at most 36500 days"} {
		wireHas(t, v.post("issue-token", fields), want)
	}
	issued := v.do("POST", v.folder+"issue-token", "app=laptop&days=2&csrf="+v.csrf, "Origin: "+v.origin)
	token := consoleFind(t, issued.text, `value="(mcp_\w+)"`)
	wireLacks(t, issued.url+v.do("GET", issued.url, "").text+v.get("activity"), token)
	stored := approvalState(p, db)
	guardedSame(t, "tokens", stored.Query("SELECT login, substr(app, 1, 6), (expires_at - issued_at) / 86400000000 FROM postern_tokens"), "ben|laptop|2")

	for _, user := range []string{"ana", "ben"} {
		id := "https://" + user + ".example/client"
		stored.Exec(fmt.Sprintf("INSERT INTO postern_clients VALUES ('%s', '%s', '%s', 1, 1, 0, 0, 0, 0)", state.KeyOf(user, id), user, id))
	}
	const client = "user=ben&client=https://ben.example/client"
	page := v.post("revoke-client", client)
	wireHas(t, page, "Revoked the client.", "Allow…</a>")
	wireHas(t, v.get("connections"+v.link(page, "Allow…")), "Allow</button>")
	wireLacks(t, page, "ana.example")
	guardedSame(t, "revoked", stored.Query("SELECT login FROM postern_clients WHERE revoked_at > 0"), "ben")
	wireHas(t, v.post("allow-client", client), "Allowed the client.")
	guardedSame(t, "allowed", stored.Query("SELECT login FROM postern_clients WHERE allowed_at > 0"), "ben")
	wireLacks(t, v.Stop(syscall.SIGTERM).Stderr, token, v.csrf, v.Link)
}

func TestConsoleLooksItsUserUpEachTime(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	db.Exec("CREATE TABLE staff (id integer PRIMARY KEY, login text, active integer); INSERT INTO staff VALUES (1, 'ana', 1)")
	const manifest = `{"database": "main", "system": {"name": "%s"}, "identity": {"user": "SELECT id FROM staff WHERE login = :login AND active = 1"}}`
	p.Write("mcp.config.json", fmt.Sprintf(manifest, "Old name"))
	v := signIn(t, p, "--user", "ana")
	wireHas(t, v.get("activity"), "Old name")
	p.Write("mcp.config.json", fmt.Sprintf(manifest, "New name"))
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(v.get("approvals"), "New name"); {
		if time.Now().After(deadline) {
			t.Fatal("the manifest was not reloaded")
		}
	}
	db.Exec("UPDATE staff SET active = 0")
	wireHas(t, v.get("activity"), "Access has ended")
	wireHas(t, v.post("issue-token", "app=x"), "Access has ended")
	guardedSame(t, "tokens", strings.TrimSpace(p.MustRun("token", "list", "--json")), "[]")
}

func TestConsoleStartsAndStops(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		v := signIn(t, p, "--demo")
		wireHas(t, v.get("access"), "Sample shop", "Refused: denied to a group")
		wireHas(t, v.get("findings"), "No problems found")
		if out := v.Stop(sig); out != (testkit.Output{}) && runtime.GOOS != "windows" {
			t.Errorf("after %v: %+v", sig, out)
		}
	}
	fails := func(want string, args ...string) {
		t.Helper()
		if out := p.Run(append([]string{"console"}, args...)...); out.Code == 0 || out.Stdout != "" || !strings.Contains(out.Stderr, want) {
			t.Errorf("console %v: want a failure with %q, got %+v", args, want, out)
		}
	}
	fails("manifest")
	consoleNotes(p)
	fails("there is no user", "--user", "anna")
	fails("--port", "--port", "0.0.0.0:8080")
	p.Env = append(p.Env, "POSTERN_TOKEN=x")
	fails("POSTERN_TOKEN")
}

func TestConsolePagesAccess(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleCrowd(p)
	v := signIn(t, p, "--user", "boss")
	page := v.get("access")
	wireHas(t, page, "1–4 of 1000 users", "1–25 of 3")
	guardedSame(t, "cells", fmt.Sprint(strings.Count(page, "<td>")), "100")
	wireHas(t, v.get("access"+consoleFind(t, page, `href="([^"]+)">Next users`)), "5–8 of 1000 users", "user000")
	wireHas(t, v.get("access?users_page=99999999&tools_page=-1"), "997–1000 of 1000 users", "1–25 of")
	page = v.get("access?user=USER994&tool=_293")
	wireHas(t, page, "user994", "list_293", "Refused: missing permission")
	guardedSame(t, "cells that match", fmt.Sprint(strings.Count(page, "<td>")), "1")
}

// consoleCrowd makes a project with 1,000 users and 300 tools.
func consoleCrowd(p *testkit.Project) {
	consoleNotes(p)
	var users, tools strings.Builder
	for i := range 995 {
		fmt.Fprintf(&users, `"user%03d": {"id": %d, "groups": ["staff"]},`, i, i+10)
	}
	for i := range 294 {
		fmt.Fprintf(&tools, `{"id": "list_%d", "verb": "list", "entity": "note", "program": "Other"},`, i)
	}
	approvalEdit(p, `"users": {`, `"users": {`+users.String(), `"tools": [`, `"tools": [`+tools.String())
}

// consoleJournal makes a journal of count updates to a row of ana's, the first at start and the others a step apart.
func consoleJournal(p *testkit.Project, count int, start time.Time, step time.Duration) *testkit.Database {
	db := p.Database("sqlite")
	historyShop(p, db)
	p.MustRun("migrate")
	var rows []string
	for i := range count {
		at := start.Add(time.Duration(i) * step)
		rows = append(rows, fmt.Sprintf(`('%s000000000', '%s', %d)`, serial.Floor(at), serial.Stamp(at), i))
	}
	db.Exec(`INSERT INTO postern_changes (` + formatOneColumns + `) SELECT column1, 1, column2, 'ana', 'chat', 'update_client', 'update', '', 1, 'client', '1', '["name"]', '{"name":"one"}',
		'{"id":1,"name":"edit ' || column3 || '.","email":"a@secret.example","rep":1}' FROM (VALUES ` + strings.Join(rows, ",") + ")")
	return db
}

func TestConsoleTimelineAndChart(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleJournal(p, 144, time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), 30*time.Minute)
	v := signIn(t, p, "--user", "ana")
	page := v.get("activity?until=2025-03-04")
	wireHas(t, page, `"4 March: 0"`, `"3 March: 48"`, `"2 March: 48"`, `"1 March: 4 or more"`, `"28 February: not counted"`, "Monday, 3 March 2025")
	wireHas(t, v.get("activity"+consoleFind(t, page, `href="([^"]+)">Count further`)), `"3 March: 48"`, `"1 March: 48"`, `"28 February: 0"`)
	all := page
	for range 2 {
		page = v.get("activity" + consoleFind(t, page, `href="([^"]+)">Older`))
		all += page
	}
	wireLacks(t, page, ">Older")
	for i := range 144 {
		if n := strings.Count(all, fmt.Sprintf("edit %d.", i)); n != 1 {
			t.Errorf("the entry %d is listed %d times", i, n)
		}
	}
	guardedSame(t, "entries of one day", fmt.Sprint(strings.Count(v.get("activity?since=2025-03-02&until=2025-03-02"), "<article")), "48")
	for query, want := range map[string]string{
		"client=other": "No entries match", "table=tag": "No entries match", "kind=delete": "No entries match", "user=bob": "No entries match",
		"since=03/04/2025": `"From" must be a date`, "cursor=x": "The cursor is not one", "since=2999-01-01": "No entries match",
	} {
		wireHas(t, v.get("activity?"+query), want)
	}
}

// BenchmarkConsole times whole pages over HTTP. The journal spans the chart's days, and the state database
// holds as many audited reads as it has changes.
func BenchmarkConsole(b *testing.B) {
	load := func(name string, v *visitor, page, part string, want int) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got := strings.Count(v.get(page), part); got != want {
					b.Fatalf("got %d of %s, want %d", got, part, want)
				}
			}
		})
	}
	for _, count := range []int{100, 100_000} {
		const span = 13 * 24 * time.Hour
		p := testkit.NewProject(b)
		db := consoleJournal(p, count, time.Now().Add(-span), span/time.Duration(count))
		p.SQL(".postern/state.db", "ATTACH '"+db.DSN+"' AS shop; "+
			"INSERT INTO postern_events SELECT substr(id, 1, 19) || '1', at, 'query', login, client, 'open', table_name, '', '' FROM shop.postern_changes")
		for _, user := range []string{"root", "ana"} {
			v := signIn(b, p, "--user", user)
			load(fmt.Sprintf("activity/%s/%d", user, count), v, "activity", "<article", 50)
			if count > 100 {
				load(fmt.Sprintf("further/%s/%d", user, count), v, "activity?count=more", "<article", 50)
			}
		}
	}
	p := testkit.NewProject(b)
	consoleCrowd(p)
	load("access", signIn(b, p, "--user", "boss"), "access", "<td>", 100)
}
