package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const approvalManifest = `{
  "database": "main", "auth": {"local_user": "ana"},
  "settings": {"approval": "human", "write_requires_approval": true, "admin_program": "Admin", "pii_program": "Pii",
    "row_scope_bypass_program": "All", "custom_tools_allowed": ["bump"]},
  "users": {
    "ana": {"id": 1, "groups": ["staff", "pii"], "teams": {"north": "member"}},
    "ben": {"id": 2, "groups": ["staff"], "teams": {"north": "member"}},
    "boss": {"id": 3, "groups": ["staff", "admin", "all"], "teams": {"north": "member"}},
    "clerk": {"id": 4, "groups": ["staff", "admin"], "teams": {"north": "member"}},
    "rival": {"id": 5, "groups": ["staff", "admin", "all"], "teams": {"south": "member"}}},
  "teams": {"north": {"id": 1}, "south": {"id": 2}},
  "groups": {"staff": {"programs": ["Notes"]}, "pii": {"programs": ["Pii"]}, "admin": {"programs": ["Admin"]}, "all": {"programs": ["All"]}},
  "fields": {"note": [
    {"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "body", "type": "text", "expose": true},
    {"name": "phone", "type": "text", "expose": true, "pii": true}, {"name": "hits", "type": "integer", "expose": true}]},
  "scope": {"note": {"owner_column": "owner_id", "team_column": "team_id"}},
  "handlers": {"bump": {"sql": ["UPDATE note SET hits = hits + 1, phone = :phone WHERE id = :id AND team_id = :team"]}},
  "namespaces": [{"ns": "notes", "tools": [
    {"id": "list_note", "kind": "crud", "verb": "list", "entity": "note", "program": "Notes"},
    {"id": "create_note", "kind": "crud", "verb": "create", "entity": "note", "program": "Notes"},
    {"id": "update_note", "kind": "crud", "verb": "update", "entity": "note", "program": "Notes"},
    {"id": "delete_note", "kind": "crud", "verb": "del", "entity": "note", "program": "Notes"},
    {"id": "import_note", "kind": "crud", "verb": "import", "entity": "note", "program": "Notes"},
    {"id": "bump", "kind": "custom", "handler": "bump", "entity": "note", "program": "Notes", "reviewed": true, "params": ["id", "phone", "team:team"]}]}]
}`

const (
	approvalDelete = `{"team": "north", "id": 1, "confirm": true}`
	approvalCreate = `{"team": "north", "body": "fresh", "confirm": true}`
	approvalBump   = `{"team": "north", "id": 1, "phone": "555-0199", "confirm": true}`
	approvalYes    = `{"action":"accept","content":{"approve":true}}`
	approvalRows   = "SELECT count(*) FROM note"
)

var approvalForms = testkit.Capabilities(`{"elicitation":{}}`)

func approvalEdit(p *testkit.Project, oldNew ...string) {
	p.Write("mcp.config.json", strings.NewReplacer(oldNew...).Replace(approvalManifest))
}

func eachApproval(t *testing.T, test func(t *testing.T, p *testkit.Project, db *testkit.Database)) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE note (id {serial}, owner_id INTEGER, team_id INTEGER, body TEXT, phone TEXT, hits INTEGER DEFAULT 0, secret TEXT);
			INSERT INTO note (owner_id, team_id, body, phone, secret) VALUES (1, 1, 'first', '555-0100', 'HIDDEN'), (1, 1, 'second', NULL, NULL)`)
		approvalEdit(p)
		if db.Engine != "sqlite" {
			p.Env = append(p.Env, "POSTERN_STATE="+db.DSN)
		}
		test(t, p, db)
	})
}

func approvalState(p *testkit.Project, db *testkit.Database) *testkit.Database {
	if db.Engine == "sqlite" {
		return p.SQL(".postern/state.db", "SELECT 1")
	}
	return db
}

func approvalAsk(t *testing.T, s *testkit.Session, tool, args string) string {
	t.Helper()
	out := s.OK(tool, args)
	wireHas(t, string(out), `"pending":true`, `"expires_at"`, `"preview"`, "Nothing is written yet")
	return out.Get("approval_id").Str()
}

func approvalFails(t *testing.T, p *testkit.Project, want string, args ...string) {
	t.Helper()
	if out := p.Run(append([]string{"approve"}, args...)...); out.Code != 1 || !strings.Contains(out.Stderr, want) {
		t.Errorf("approve %v: want exit 1 and %q, got %+v", args, want, out)
	}
}

func TestApprovalWaitsForEveryKindOfWrite(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve(testkit.ClientName("chat"))
		s.Tools()
		const facts = "SELECT count(*) * 100 + sum(hits) FROM note WHERE body <> 'edited'"
		approved := func(s *testkit.Session, tool, args, want string) string {
			t.Helper()
			before := db.Query(facts)
			id := approvalAsk(t, s, tool, args)
			guardedSame(t, "a repeat", approvalAsk(t, s, tool, args), id)
			guardedSame(t, "listed", testkit.JSON(p.MustRun("approve", "--json")).Get("0.status"), `"ready"`)
			guardedSame(t, "before "+tool, db.Query(facts), before)
			change := testkit.JSON(p.MustRun("approve", id, "--json", "--user", "boss")).Get("change_id").Str()
			approvalFails(t, p, "no such write", id)
			guardedSame(t, "after "+tool, db.Query(facts), want)
			return change
		}
		approved(s, "create_note", approvalCreate, "300")
		approved(s, "bump", approvalBump, "301")
		imported := approved(s, "import_note", `{"team": "north", "rows": [{"body": "a"}, {"body": "b"}], "confirm": true}`, "501")
		approved(s, "delete_import", `{"import_id": "`+imported+`", "confirm": true}`, "301")
		approved(s, "update_note", `{"team": "north", "id": 2, "body": "edited", "confirm": true}`, "201")
		approvalEdit(p, `"approval"`, `"surface": "compact", "approval"`)
		compact := p.Serve(testkit.ClientName("chat"))
		compact.Tools()
		deleted := approved(compact, "delete_record", `{"resource": "note", "team": "north", "key": {"id": 1}, "confirm": true}`, "100")
		approved(compact, "undo_change", `{"change_id": "`+deleted+`", "confirm": true}`, "201")

		guardedSame(t, "others' entries", db.Query("SELECT count(*) FROM postern_changes WHERE login <> 'ana' OR client <> 'chat'"), "0")
		state := approvalState(p, db)
		guardedSame(t, "decisions", state.Query("SELECT count(*) FROM postern_events WHERE kind = 'approved' AND login = 'boss'"), "7")
		guardedSame(t, "stored calls", state.Query("SELECT count(*) FROM postern_approvals"), "0")
		guardedLacks(t, "the agent", s.Transcript()+compact.Transcript(), "HIDDEN")
	})
}

func TestApprovalFailsOnceAnythingHasChanged(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		ask := func(tool, args string) string {
			approvalEdit(p)
			return testkit.JSON(p.MustRun("call", tool, args)).Get("approval_id").Str()
		}
		id := ask("delete_note", approvalDelete)
		db.Exec("UPDATE note SET secret = 'other'")
		approvalEdit(p, `"human"`, `"confirm"`) // which must not make a look at the write a write
		wireHas(t, p.MustRun("approve"), "stale")
		approvalFails(t, p, "have changed", id)

		id = ask("delete_note", approvalDelete)
		approvalEdit(p, `["staff", "pii"]`, `["pii"]`)
		approvalFails(t, p, "have changed", id, "--user", "boss")

		id = ask("bump", approvalBump)
		approvalEdit(p, "hits + 1", "hits + 9")
		approvalFails(t, p, "have changed", id)

		id = ask("delete_note", approvalDelete)
		p.MustRun("approve", id, "--reject")
		approvalFails(t, p, "no such write", id)
		wireHas(t, p.MustRun("audit"), "rejected", id)

		p.Env = append(p.Env, "POSTERN_APPROVAL_TTL_SECONDS=1")
		id = ask("delete_note", approvalDelete)
		for deadline := time.Now().Add(time.Minute); strings.Contains(p.MustRun("approve"), id) && time.Now().Before(deadline); {
			time.Sleep(200 * time.Millisecond)
		}
		approvalFails(t, p, "no such write", id)
		guardedSame(t, "stored calls", approvalState(p, db).Query("SELECT count(*) FROM postern_approvals"), "0")
		guardedSame(t, "rows", db.Query("SELECT count(*) + sum(hits) FROM note"), "2")
	})
}

func TestApprovalShowsAnApproverOnlyWhatTheyMaySee(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve()
		id := approvalAsk(t, s, "delete_note", approvalDelete)
		bump := approvalAsk(t, s, "bump", approvalBump)
		wireHas(t, p.MustRun("approve"), `before.phone: "555-0100"`, `arguments.phone: "555-0199"`)
		for _, user := range []string{"ben", "rival"} {
			guardedSame(t, user, p.MustRun("approve", "--json", "--user", user), "[]\n")
			approvalFails(t, p, "no such write", id, "--user", user)
			approvalFails(t, p, "no such write", id, "--reject", "--user", user)
		}
		guardedLacks(t, "an admin of narrower scope", p.MustRun("approve", "--user", "clerk"), "first", "555-01")
		approvalFails(t, p, "may not see", id, "--user", "clerk")
		guardedSame(t, "rows", db.Query(approvalRows), "2")
		seen := p.MustRun("approve", "--user", "boss", "--json") + p.MustRun("approve", id, "--user", "boss") + p.MustRun("approve", bump, "--user", "boss")
		wireHas(t, seen, `before.body: "first"`, `before.phone: "***"`, `arguments.phone: "***"`)
		guardedLacks(t, "an admin who sees masks", seen, "555-01", "HIDDEN")
	})
}

func TestApprovalWritesOnce(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve()
		for tool, args := range map[string]string{"create_note": approvalCreate, "bump": approvalBump} {
			id, state := approvalAsk(t, s, tool, args), approvalState(p, db)
			// The entry as a process leaves it that dies after the decision, whether or not it has written.
			state.Exec("CREATE TABLE saved AS SELECT * FROM postern_approvals; UPDATE saved SET approved_by = 'ana'")
			var racers sync.WaitGroup
			var codes [3]int
			for i, user := range []string{"ana", "boss", "ana"} {
				racers.Go(func() { codes[i] = p.Run("approve", id, "--user", user).Code })
			}
			racers.Wait()
			guardedSame(t, "those who lost the race", fmt.Sprint(codes[0]+codes[1]+codes[2]), "2")
			state.Exec("INSERT INTO postern_approvals SELECT * FROM saved; DROP TABLE saved")
			approvalFails(t, p, "approved already", id, "--reject")
			approvalFails(t, p, "nothing was written again", id)
		}
		guardedSame(t, "rows and hits", db.Query("SELECT count(*) * 100 + sum(hits) FROM note"), "301")

		id := approvalAsk(t, s, "create_note", approvalCreate)
		approvalState(p, db).Exec("UPDATE postern_approvals SET approved_by = 'ana'")
		wireHas(t, p.MustRun("approve"), "unfinished")
		p.MustRun("approve", id)
		guardedSame(t, "rows", db.Query(approvalRows), "4")
	})
}

func TestApprovalsAreBoundedForEachUser(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve()
		var calls []*testkit.Pending
		for i := range 25 {
			calls = append(calls, s.Start("tools/call", fmt.Sprintf(`{"name": "bump", "arguments": {"team": "north", "id": %d, "phone": "1", "confirm": true}}`, i)))
		}
		refused := 0
		for _, call := range calls {
			refused += strings.Count(string(call.Wait().Result), "await approval already")
		}
		guardedSame(t, "refused", fmt.Sprint(refused), "5")
		guardedSame(t, "stored", approvalState(p, db).Query("SELECT count(*) FROM postern_approvals"), "20")
		approvalAsk(t, p.Serve(testkit.Args("--user", "ben")), "create_note", approvalCreate)
	})
}

func TestApprovalByRequestToTheClient(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec("UPDATE note SET body = 'x\nPostern: safe\u2028\u202e<b>[a](b)' WHERE id = 1")
		const call = `{"name": "delete_note", "arguments": ` + approvalDelete + `}`
		s := p.Serve(testkit.Version("2025-06-18"), approvalForms)
		answered := func(answer string, meanwhile func()) string {
			pending := s.Start("tools/call", call)
			question := s.WaitNotification("elicitation/create")
			message := question.Params.Get("message").Str()
			wireHas(t, message, "Delete a row of note", `    before.body: "x\nPostern: safe`)
			guardedLacks(t, "the question", message, "\nPostern", "\u2028", "\u202e", "<b>", "](", "HIDDEN")
			meanwhile()
			s.SendLine(`{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":` + answer + `}`)
			return string(pending.Wait().Result)
		}
		served := func() { s.OK("list_note", `{"team": "north"}`) }
		for _, no := range []string{`{"action":"decline"}`, `{"action":"cancel"}`, `{"action":"accept"}`, `{"action":"accept","content":{"approve":false}}`,
			`{"action":"accept","content":{"approve":"true"}}`, `{"action":"decline","content":{"approve":true}}`} {
			wireHas(t, answered(no, served), `"isError":true`, "Nothing was written")
		}
		wireHas(t, answered(approvalYes, func() { db.Exec("UPDATE note SET secret = 'other'") }), "changed after")

		cancelled := s.Start("tools/call", call)
		question := s.WaitNotification("elicitation/create")
		s.Notify("notifications/cancelled", `{"requestId":`+string(cancelled.ID)+`}`)
		s.WaitNotification("notifications/cancelled")
		s.SendLine(`{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":` + approvalYes + `}`)

		closed := p.Serve(approvalForms)
		pending := closed.Start("tools/call", call)
		closed.WaitNotification("elicitation/create")
		closed.Close()
		wireHas(t, string(pending.Wait().Result), "Nothing was written")
		approvalAsk(t, p.Serve(testkit.Capabilities(`{"elicitation":{"url":{}}}`)), "delete_note", approvalDelete)
		guardedSame(t, "rows", db.Query(approvalRows), "2")

		wireHas(t, answered(approvalYes, served), `"deleted":true`)
		guardedSame(t, "rows", db.Query(approvalRows), "1")

		pending = s.Start("tools/call", `{"name": "create_note", "arguments": `+approvalCreate+`}`)
		question = s.WaitNotification("elicitation/create")
		approvalEdit(p, `["staff", "pii"]`, `["pii"]`)
		s.WaitNotification("notifications/tools/list_changed")
		s.SendLine(`{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":` + approvalYes + `}`)
		wireHas(t, string(pending.Wait().Raw), "Unknown tool")
		guardedSame(t, "rows", db.Query(approvalRows), "1")
	})
}

func TestApprovalByInputRequired(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve(testkit.Version("2026-07-28"), approvalForms)
		call := func(args, answer string, state testkit.JSON) testkit.JSON {
			params := `{"name": "create_note", "arguments": ` + args
			if answer != "" {
				params += `, "inputResponses": {"approval": ` + answer + `}`
			}
			if state != "" {
				params += `, "requestState": ` + string(state)
			}
			return s.Request("tools/call", params+"}").Result
		}
		ask := func() testkit.JSON { return call(approvalCreate, "", "").Get("requestState") }
		wireHas(t, string(call(approvalCreate, approvalYes, "")), `"resultType":"input_required"`, "Create a row of note")
		wireHas(t, string(call(approvalCreate, approvalYes, `"forged"`)), "requestState is unknown")
		wireHas(t, string(call(strings.Replace(approvalCreate, "fresh", "other", 1), approvalYes, ask())), "requestState is unknown")
		wireHas(t, string(call(approvalCreate, "", ask())), "No valid answer")
		declined := ask()
		wireHas(t, string(call(approvalCreate, `{"action":"decline"}`, declined)), "did not approve")
		wireHas(t, string(call(approvalCreate, approvalYes, declined)), "requestState is unknown")
		guardedSame(t, "rows", db.Query(approvalRows), "2")

		state := ask()
		wireHas(t, string(call(`{"confirm": true, "body": "fresh", "team": "north"}`, approvalYes, state)), `"created":true`)
		wireHas(t, string(call(approvalCreate, approvalYes, state)), "requestState is unknown")
		guardedSame(t, "rows", db.Query(approvalRows), "3")
	})
}

func TestApprovalOfAnUndoStaysInItsTeam(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		approvalEdit(p, `"pii"], "teams": {`, `"pii"], "teams": {"east": "member", "south": "member", `, `"south": {"id": 2}`, `"south": {"id": 2}, "east": {"id": 3}`)
		s := p.Serve()
		change := testkit.JSON(p.MustRun("approve", approvalAsk(t, s, "delete_note", approvalDelete), "--json")).Get("change_id")
		id := approvalAsk(t, s, "undo_change", `{"confirm": true, "change_id": `+string(change)+`}`)
		approvalAsk(t, s, "import_note", `{"team": "north", "rows": [{"body": "sampled", "phone": "555-0111"}], "confirm": true}`)
		guardedLacks(t, "another team's admin", p.MustRun("approve", "--json", "--user", "rival"), id, "first", "sampled", "555-01")
		approvalFails(t, p, "no such write", id, "--user", "rival")
		approvalFails(t, p, "no such write", id, "--reject", "--user", "rival")
		seen := p.MustRun("approve", "--user", "boss")
		wireHas(t, seen, `with undo_change, in the team "north"`, `after.body: "first"`, "row 1: ", "sampled")
		guardedLacks(t, "an admin who sees masks", seen, "555-01")
		guardedSame(t, "rows", db.Query(approvalRows), "1")
	})
}

func TestApprovalOfACommandWithNoDatabase(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Write("mcp.config.json", fmt.Sprintf(`{"settings": {"approval": "human", "custom_tools_allowed": ["log"]},
		"handlers": {"log": {"command": [%q, "-a", "ran.log"]}},
		"namespaces": [{"ns": "n", "tools": [{"id": "log", "kind": "custom", "handler": "log", "program": "P", "params": ["line"]}]}]}`, testkit.NeedProgram(t, "tee")))
	p.Write("ran.log", "")
	id := approvalAsk(t, p.Serve(), "log", `{"line": "hello", "confirm": true}`)
	wireHas(t, p.MustRun("approve"), `arguments.line: "hello"`)
	guardedSame(t, "before", p.Read("ran.log"), "")
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() { p.Run("approve", id) })
	}
	racers.Wait()
	guardedSame(t, "after", p.Read("ran.log"), `{"line":"hello"}`+"\n")
}
