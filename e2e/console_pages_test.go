package e2e

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

var hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)

// submit sends a page's first form for an action, with more pairs of name and value.
func (v *visitor) submit(page, action string, pairs ...string) consoleReply {
	v.t.Helper()
	form := url.Values{}
	for _, field := range hiddenField.FindAllStringSubmatch(consoleFind(v.t, page, `(?s)method="post" action="`+action+`"(.*?)</form>`), -1) {
		form.Set(field[1], field[2])
	}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return v.do("POST", v.folder+action, form.Encode(), "Origin: "+v.origin)
}

// link returns the target of a page's first link with a text.
func (v *visitor) link(page, text string) string {
	v.t.Helper()
	return consoleFind(v.t, page, `href="([^"]+)"[^>]*>`+text+`</a>`)
}

func TestConsoleShowsOneWriteAndWhatBecameOfIt(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleNotes(p)
	ana := p.Serve()
	first, second := approvalAsk(t, ana, "create_note", approvalCreate), approvalAsk(t, ana, "delete_note", approvalDelete)
	boss, ben := signIn(t, p, "--user", "boss"), signIn(t, p, "--user", "ben")
	for _, name := range []string{"activity", "approvals", "connections", "access", "row", "undo-all", "change"} {
		wireHas(t, boss.get(name), `aria-label="2 waiting"`)
		wireLacks(t, ben.get(name), ` waiting"`)
	}
	page := boss.get("approvals?id=" + second)
	wireLacks(t, page, first)
	wireHas(t, ben.get("approvals?id="+second), "This write does not wait for you", "have the assistant ask again")

	long := strings.Repeat("no ", 99)
	page = boss.submit(page, "reject", "reason", long).text
	wireHas(t, page, "The reason cannot be used", `name="reason" value="`+long+`"`, "Reject</button>")
	page = boss.submit(page, "reject", "reason", "Keep it for the audit").text
	wireHas(t, page, "Rejected. Nothing was written.", "Delete a row of note", "This write has been decided", `aria-label="1 waiting"`)
	wireLacks(t, page, "Approve</button>", "Reject</button>")
	wireHas(t, boss.submit(boss.get("approvals"+boss.link(page, "Review")), "approve").text, "Approved and done.", "Nothing waits for you")

	wireHas(t, boss.get("activity?kind=rejected"), "delete_note on note", "Decided by <b>boss</b>", "asked by ana", "<b>Reason:</b> Keep it for the audit")
	wireHas(t, boss.get("activity?kind=approved"), "create_note on note", "Decided by <b>boss</b>", "asked by ana")
	asker := signIn(t, p, "--user", "ana")
	wireHas(t, asker.get("approvals?id="+second), "Rejected", "<b>boss</b>", "Keep it for the audit")
	wireHas(t, asker.get(asker.link(asker.get("approvals?id="+first), "See the change")), "fresh")
	wireLacks(t, ben.get("approvals?id="+second), "boss", "delete_note", "Keep it")
}

func TestConsoleKeepsAFormAndConnectsAClient(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleNotes(p)
	server := p.ServeHTTP()
	wireHas(t, signIn(t, p).post("issue-token", "app=x"), "http://127.0.0.1:8080/mcp", "public_base_url")
	p.Env = append(p.Env, "POSTERN_PUBLIC_BASE_URL=https://db.example/team/")
	boss := signIn(t, p, "--user", "boss")
	page := boss.submit(boss.get("connections"), "issue-token", "user", "ben", "app", "laptop", "days", "0", "read_only", "on").text
	wireHas(t, page, "whole number of days", `name="user" required value="ben"`, `value="laptop"`, `value="0"`, `name="read_only" checked`)

	page = boss.submit(page, "issue-token", "user", "ben", "app", "laptop", "days", "2", "read_only", "on").text
	entry := testkit.JSON(consoleFind(t, page, `(?s)id="snippet"[^>]*>(.*?)</pre>`)).Get("mcpServers.postern")
	guardedSame(t, "the snippet's URL", entry.Get("url").Str(), "https://db.example/team/mcp")
	client := server.Connect(strings.TrimPrefix(entry.Get("headers.Authorization").Str(), "Bearer "))
	client.OK("list_note", `{"team": "north"}`)
	wireEqual(t, "a write with the read-only token", wireCode(client.Call("create_note", approvalCreate).Err), -32602)
	wireHas(t, boss.get("connections?user=ben"), `<span class="badge info">Read-only`)
}

func TestConsoleCutsOffOneUserAndKeepsThePlace(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	approvalEdit(p, `"users": {`, `"users": {"diana": {"id": 9, "groups": ["staff"]},`)
	boss := signIn(t, p, "--user", "boss")
	for i := range 30 {
		boss.post("issue-token", fmt.Sprintf("user=%s&app=desk%d", []string{"ana", "diana"}[min(i/2, 1)], i))
	}
	after := boss.submit(boss.get("connections?search=desk&tokens_page=2"), "revoke-token")
	wireHas(t, after.url, "search=desk", "tokens_page=2")
	wireHas(t, after.text, "Revoked the token of diana", "26–30 of 30", `value="desk"`)
	wireLacks(t, after.text, "Revoke</button>")
	one := boss.get("connections" + boss.link(after.text, "Revoke…"))
	guardedSame(t, "buttons on a token's own page", fmt.Sprint(strings.Count(one, "Revoke</button>")), "1")
	wireHas(t, boss.submit(one, "revoke-token").text, "Revoked the token of diana", "26–30 of 30")

	page := boss.get("connections?user=ana")
	wireLacks(t, page+boss.get("access?user=ana"), "diana")
	wireHas(t, signIn(t, p, "--user", "ben").post("revoke-user", "user=ana"), "Only an admin")
	wireHas(t, boss.submit(page, "revoke-user").text, "Cut off ana: revoked 2 tokens")
	guardedSame(t, "live tokens", approvalState(p, db).Query("SELECT login, count(*) FROM postern_tokens WHERE revoked_at = 0 GROUP BY login"), "diana|26")
}

func TestConsoleOpensAChangeAndFindsARow(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyLedger(p, db)
		ana := guardedServe(p, "ana")
		var rows []string
		for id := 101; id <= 130; id++ {
			rows = append(rows, fmt.Sprintf(`{"id": %d, "client_id": 1}`, id))
		}
		imported := ana.OK("import_bill", `{"rows": [`+strings.Join(rows, ",")+`]}`).Get("import_id").Str()
		ana.OK("update_client", `{"id": 3, "name": "renamed"}`)
		ana.OK("purge", `{"id": 1, "confirm": true}`)
		v := signIn(t, p, "--user", "ana")

		first := v.get(v.link(v.get("activity?kind=import"), "See its rows"))
		second := v.get("change" + v.link(first, "Next rows"))
		guardedSame(t, "rows in pages", fmt.Sprint(strings.Count(first, ">Created<"), strings.Count(second, ">Created<")), "25 5")
		wireHas(t, second, ">130</a>", `href="activity?kind=import">Back`)
		hidden := signIn(t, p, "--user", "bob").get("change?id=" + imported)
		wireHas(t, hidden, "No such change")
		wireLacks(t, hidden, "import_bill")

		history := v.get(v.link(second, "130"))
		wireHas(t, history, "import_bill", "purge", `name="row" value="130"`)
		wireLacks(t, history, "renamed")
		wireHas(t, v.get("activity?row=130"), "name its table too")

		cascades := v.get("activity?kind=cascade&table=bill")
		wireHas(t, cascades, "client, bill", "33 rows")
		preview := v.get(v.link(cascades, "Undo"))
		wireHas(t, v.get(v.link(preview, "See its rows")), "</span> client", "</span> bill")
		after := v.submit(preview, "undo")
		wireHas(t, after.url+after.text, "kind=cascade&table=bill", "The change is undone.")
	})
}

func TestConsoleUndoesAllOfAnAssistant(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyLedger(p, db)
		wild := p.Serve(testkit.Args("--user", "ana"), testkit.ClientName("wild"))
		guardedServe(p, "ana").OK("update_client", `{"id": 3, "name": "kept"}`)
		wild.OK("update_client", `{"id": 1, "name": "spoilt"}`)
		v := signIn(t, p, "--user", "ana")
		const list, names = "undo-all?user=ana&client=wild&since=2020-01-01", "SELECT name FROM client ORDER BY id"
		stale := v.get(list)
		wireHas(t, stale, "Undo 1 change<", "update_client")
		wild.OK("purge", `{"id": 1, "confirm": true}`)
		wireHas(t, v.submit(stale, "undo-all").text, "no longer the one that you saw")
		guardedSame(t, "after a stale list", db.Query(names), "bobs\nkept")
		wireHas(t, signIn(t, p, "--user", "bob").get(list), "Only an admin")
		wireHas(t, v.submit(v.get(list), "undo-all").text, "Undid 2 changes.")
		guardedSame(t, "after the undo", db.Query(names), "one\nbobs\nkept")
		wireHas(t, v.get(list), "Nothing to undo")
	})
}

func TestConsoleSaysWhyAUserWasRefused(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleNotes(p)
	approvalEdit(p, `"id": 2, "groups": ["staff"], "teams": {"north": "member"}`, `"id": 2, "groups": ["staff"], "teams": {"north": "member", "south": "owner"}`,
		`"verb": "import",`, `"verb": "import", "roles": ["owner"],`, `{"name": "hits",`, `{"name": "secret", "type": "text"}, {"name": "hits",`)
	guardedServe(p, "ben").Call("delete_note", approvalDelete)
	boss, ben := signIn(t, p, "--user", "boss"), signIn(t, p, "--user", "ben")
	page := boss.get("activity?kind=denied")
	wireHas(t, page, "out of scope", "The row 1 is missing, or", "owner_id is not the user's id")
	wireHas(t, boss.get(boss.link(page, "Check a row")+"&row=1"), "Refused: out of scope", "owner_id is not the user's id")
	wireHas(t, boss.get("row?user=ana&table=note&row=1"), `Allowed</span> Update`)
	for _, v := range []*visitor{ben, signIn(t, p, "--user", "rival")} {
		for _, row := range []string{"1", "99"} {
			wireHas(t, v.get("row?table=note&row="+row), "There is no such row among those that you may read.")
		}
	}
	wireHas(t, ben.get("row?user=ana&table=note&row=1"), "Only an admin")

	page = boss.get("access?user=ben&tool=import_note")
	wireHas(t, page, "In 1 of 2 teams", "<b>In north:</b> refused, not for the role", "<b>In south:</b> allowed",
		`body</span> <span class="badge good">visible`, `phone</span> <span class="badge warn">masked`, `secret</span> <span class="badge bad">hidden`)
	wireLacks(t, ben.get("access"), "secret")
	page = boss.get("access?user=ana&tool=import_note")
	wireHas(t, page, "Refused in every team", `phone</span> <span class="badge good">visible`)
	wireLacks(t, page, ">Allowed<")
	wireLacks(t, ben.get("access")+ben.get("undo?id=none"), "floor", "matrix", "the caller", "Call list_changes")
}

func TestConsoleSaysWhenItIsNotWhole(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("sqlite").Exec("CREATE TABLE staff (id integer PRIMARY KEY, login text); INSERT INTO staff VALUES (1, 'ana'), (2, 'bo')")
	const manifest = `{"database": "main", "settings": {"admin_program": "Admin"},
		"identity": {"user": "SELECT id FROM staff WHERE login = :login", "programs": "SELECT 'Admin'"%s}}`
	p.Write("mcp.config.json", fmt.Sprintf(manifest, ""))
	v := signIn(t, p, "--user", "ana")
	wireHas(t, v.get("access"), "This is not every user.")
	isOutdated := func() bool { return strings.Contains(v.get("activity"), "its last good version is still in force") }
	p.Write("mcp.config.json", "{")
	pollUntil(t, time.Minute, "the banner shows", isOutdated)
	p.Write("mcp.config.json", fmt.Sprintf(manifest, `, "users": "SELECT login FROM staff"`))
	pollUntil(t, time.Minute, "the banner goes", func() bool { return !isOutdated() })
	wireLacks(t, v.get("access"), "This is not every user.")
}

// The sizes are below each limit on a value, past that of an entry, and past those of a result and of the journal's briefs.
func TestConsoleShowsTheEndOfALongValue(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	ana, boss := p.Serve(), signIn(t, p, "--user", "boss")
	for _, size := range []int{50, 2000, 50_000} {
		text := strings.Repeat("é.", size) + fmt.Sprintf(" pay %d to ", size)
		db.Exec("UPDATE note SET body = '" + text + "us' WHERE id = 1")
		id := approvalAsk(t, ana, "update_note", `{"team": "north", "id": 1, "confirm": true, "body": "`+text+`them"}`)
		want := []string{fmt.Sprintf("pay %d to <mark>us</mark>", size), fmt.Sprintf("pay %d to <mark>them</mark>", size)}
		wireHas(t, boss.get("approvals"), want...)
		boss.post("approve", "id="+id)
		wireHas(t, boss.get("activity"), want...)
	}
}

func TestConsoleSaysWhoMustApprove(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		id := approvalAsk(t, p.Serve(), "create_refund", largeRefund)
		wireHas(t, signIn(t, p).post("approve", "id="+id), `role="alert">`+"\n  <p>You cannot approve this write, because you asked for it")
		guardedSame(t, "the refunds", db.Query(refundSum), "210")
	})
}
