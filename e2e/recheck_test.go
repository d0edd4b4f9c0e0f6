package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const (
	recheckUpdate = `{"team": "north", "id": 1, "body": "late", "confirm": true}`
	recheckFacts  = "SELECT count(*), sum(hits), min(body), max(body), (SELECT count(*) FROM postern_changes) FROM note"
)

func recheckStart(s *testkit.Session, tool, args string) *testkit.Pending {
	return s.Start("tools/call", fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, args))
}

// lockJournal stops every write, and no read, until release.
func lockJournal(db *testkit.Database) (release func()) {
	statements := map[string][2]string{
		"sqlite":   {"BEGIN IMMEDIATE", "COMMIT"},
		"postgres": {"BEGIN; LOCK TABLE postern_changes IN EXCLUSIVE MODE", "COMMIT"},
		"mysql":    {"LOCK TABLES postern_changes READ", "UNLOCK TABLES"},
	}[db.Engine]
	db.Exec(statements[0])
	return func() { db.Exec(statements[1]) }
}

// lockFirstNote stops the writes to one row, or on SQLite to any, until the application commits.
func lockFirstNote(db *testkit.Database) { db.Exec("BEGIN; UPDATE note SET hits = hits WHERE id = 1") }

// awaitBlocked waits until n statements wait for a lock, and then until their check of access is too old to count.
func awaitBlocked(t *testing.T, db *testkit.Database, n int) {
	t.Helper()
	count := map[string]string{
		"postgres": "SELECT count(*) >= %d FROM pg_locks WHERE NOT granted AND pid IN (SELECT pid FROM pg_locks l, pg_database d WHERE l.database = d.oid AND datname = current_database())",
		"mysql": "SELECT count(*) >= %d FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() " +
			"AND (state LIKE 'Waiting for%%lock' OR info REGEXP 'FOR UPDATE|IN SHARE MODE|^INSERT INTO .memo')",
	}[db.Engine]
	if count == "" { // SQLite does not show who waits
		time.Sleep(time.Second)
		return
	}
	pollUntil(t, time.Minute, "the writes wait", func() bool { return db.Query(fmt.Sprintf(count, n)) == "1" })
	time.Sleep(100 * time.Millisecond)
}

// eachRecheck has the notes of eachApproval, a journal, and writes that need no person.
func eachRecheck(t *testing.T, test func(t *testing.T, p *testkit.Project, db *testkit.Database)) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		recheckEdit(p)
		p.MustRun("migrate")
		test(t, p, db)
	})
}

func recheckEdit(p *testkit.Project, oldNew ...string) {
	approvalEdit(p, append(oldNew, `"approval": "human",`, `"rate_limit_per_minute": 100000,`)...)
}

func recheckRefused(t *testing.T, what string, call *testkit.Pending, want string) {
	t.Helper()
	if raw := string(call.Wait().Raw); !strings.Contains(raw, `"isError":true`) || !strings.Contains(raw, want) {
		t.Errorf("%s: want a refusal with %q, got %s", what, want, raw)
	}
}

// The pool is as small as can be, so that the check has to find a connection beside the writes that wait for one.
func TestRevokedWritesDoNotCommit(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		testkit.NeedProgram(t, "touch")
		recheckEdit(p, `["bump"]`, `["bump", "mark"]`, `"handlers": {`, `"handlers": {"mark": {"command": ["touch", "ran"]},`,
			`{"id": "bump",`, `{"id": "mark", "kind": "custom", "handler": "mark", "program": "Notes", "reviewed": true}, {"id": "bump",`)
		p.Env = append(p.Env, "POSTERN_POOL_SIZE=2")
		made := testkit.JSON(p.MustRun("call", "create_note", approvalCreate)).Get("change_id")
		before, token := db.Query(recheckFacts), tokenIssue(p, "ana")
		sessions := map[string]*testkit.Session{"stdio": tokenHolder(p, token).Serve(), "http": p.ServeHTTP().Connect(token).Session}
		release := lockJournal(db)
		calls := map[string]*testkit.Pending{}
		for transport, s := range sessions {
			for tool, args := range map[string]string{
				"create_note": approvalCreate, "update_note": recheckUpdate, "delete_note": approvalDelete, "bump": approvalBump,
				"import_note": `{"team": "north", "rows": [{"body": "a"}], "confirm": true}`, "mark": `{"confirm": true}`,
				"undo_change": `{"change_id": ` + string(made) + `, "confirm": true}`,
			} {
				calls[transport+" "+tool] = recheckStart(s, tool, args)
			}
		}
		awaitBlocked(t, db, 1)
		p.MustRun("token", "revoke", "--user", "ana", "--app", "desk")
		release()
		for what, call := range calls {
			recheckRefused(t, what, call, "revoked")
		}
		guardedSame(t, "the notes and the journal", db.Query(recheckFacts), before)
		if _, err := os.Stat(p.Path("ran")); err == nil {
			t.Error("the command ran")
		}
		wireHas(t, p.MustRun("audit", "--json", "--kind", "denied"), "access ended during the call")
	})
}

func TestRevokedOAuthClientDoesNotCommit(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		issuer := newOAuthIssuer(t, "first")
		recheckEdit(p, `"local_user"`, `"oauth": {"issuer": "`+issuer.url+`"}, "local_user"`)
		server := p.ServeHTTP()
		issuer.audience = server.Base + "/mcp"
		s, before := server.Connect(issuer.with(t, nil)), db.Query(recheckFacts)
		release := lockJournal(db)
		call := recheckStart(s.Session, "update_note", recheckUpdate)
		awaitBlocked(t, db, 1)
		p.MustRun("clients", "revoke", "--user", "ana", "--client", "chat")
		release()
		recheckRefused(t, "the update", call, "revoked")
		guardedSame(t, "the notes and the journal", db.Query(recheckFacts), before)
	})
}

func TestWritesEndWithTheManifestsAccess(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		const ana = `"ana": {"id": 1, "groups": ["staff", "pii"], "teams": {"north": "member"}},`
		for _, edit := range []struct{ name, old, next, body string }{
			{"user removed", ana, "", "first"},
			{"tool lost", `"verb": "update", "entity": "note", "program": "Notes"`, `"verb": "update", "entity": "note", "program": "Admin"`, "first"},
			{"team left", ana, strings.Replace(ana, "north", "south", 1), "first"},
			{"another's edit", `"ben": {"id": 2,`, `"ben": {"id": 22,`, "late"},
		} {
			recheckEdit(p)
			s := p.Serve()
			s.OK("list_note", tokenList)
			release := lockJournal(db)
			call := recheckStart(s, "update_note", recheckUpdate)
			awaitBlocked(t, db, 1)
			recheckEdit(p, edit.old, edit.next)
			s.WaitStderr("reloaded the manifest")
			release()
			if edit.body == "first" {
				recheckRefused(t, edit.name, call, "Your access changed")
			}
			call.Wait()
			guardedSame(t, edit.name, db.Query("SELECT body FROM note WHERE id = 1"), edit.body)
			s.Close()
		}
	})
}

// recheckInOneDatabase puts the users and the tokens beside the notes.
func recheckInOneDatabase(p *testkit.Project, db *testkit.Database) {
	db.Exec("CREATE TABLE person (id INTEGER, login VARCHAR(20), active INTEGER); INSERT INTO person VALUES (1, 'ana', 1)")
	p.Env = append(p.Env, "POSTERN_STATE="+db.DSN, "POSTERN_POOL_SIZE=2")
	users := approvalManifest[strings.Index(approvalManifest, `"users"`):strings.Index(approvalManifest, `"groups": {`)]
	recheckEdit(p, users, `"identity": {"user": "SELECT id FROM person WHERE login = :login AND active = 1", "programs": "SELECT 'Notes'",
		"teams": "SELECT 'north' AS slug, 1 AS id"},`)
}

func TestWritesEndWithTheDatabasesAccess(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		recheckInOneDatabase(p, db)
		s := p.ServeHTTP().Connect(tokenIssue(p, "ana")).Session
		// So much that SQLite spills it, after which no other connection can read the file.
		row := `{"body": "` + strings.Repeat("x", 10_000) + `"}`
		s.OK("import_note", `{"team": "north", "confirm": true, "rows": [`+strings.Repeat(row+",", 199)+row+`]}`)
		for _, cut := range [][2]string{{"UPDATE person SET active = 0", "access changed"}, {"UPDATE postern_tokens SET revoked_at = 1", "revoked"}} {
			db.Exec("UPDATE person SET active = 1")
			lockFirstNote(db)
			calls := []*testkit.Pending{recheckStart(s, "update_note", recheckUpdate), recheckStart(s, "update_note", recheckUpdate)}
			awaitBlocked(t, db, 1)
			db.Exec(cut[0] + "; COMMIT")
			for _, call := range calls {
				recheckRefused(t, cut[0], call, cut[1])
			}
			guardedSame(t, cut[0], db.Query("SELECT body FROM note WHERE id = 1"), "first")
		}
	})
}

func TestConsoleUndoEndsWithItsUser(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		recheckInOneDatabase(p, db)
		change := testkit.JSON(p.MustRun("call", "update_note", recheckUpdate)).Get("change_id").Str()
		v := signIn(t, p)
		lockFirstNote(db)
		var undo sync.WaitGroup
		undo.Go(func() { v.post("undo", "id="+url.QueryEscape(change)) })
		awaitBlocked(t, db, 1)
		db.Exec("UPDATE person SET active = 0; COMMIT")
		undo.Wait()
		guardedSame(t, "the note", db.Query("SELECT body FROM note WHERE id = 1"), "late")
	})
}

// The approval's preview passes, and then its commit meets the lock.
func TestApprovedWriteEndsWithItsToken(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.SQL("app.db", `CREATE TABLE note (id INTEGER PRIMARY KEY, owner_id INTEGER, team_id INTEGER, body TEXT, phone TEXT, hits INTEGER);
		INSERT INTO note VALUES (1, 1, 1, 'first', NULL, 0)`)
	p.Env = append(p.Env, "POSTERN_DB="+p.Path("app.db"))
	approvalEdit(p)
	p.MustRun("migrate")
	id := approvalAsk(t, tokenHolder(p, tokenIssue(p, "ana")).Serve(), "update_note", recheckUpdate)
	db.Exec("BEGIN; SELECT count(*) FROM note") // outside WAL mode, a commit waits for readers
	var approving sync.WaitGroup
	var out testkit.Output
	approving.Go(func() { out = p.Run("approve", id) })
	state := approvalState(p, db)
	pollUntil(t, time.Minute, "it is approved", func() bool { return state.Query("SELECT approved_by FROM postern_approvals") == "ana" })
	awaitBlocked(t, db, 1)
	p.MustRun("token", "revoke", "--user", "ana", "--app", "desk")
	approving.Wait()
	db.Exec("COMMIT")
	wireHas(t, out.Stderr, "has been revoked")
	guardedSame(t, "the note", db.Query("SELECT body FROM note"), "first")
}

func TestCancelledWritesDoNotCommit(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		token, server, before := tokenIssue(p, "ana"), p.ServeHTTP(), db.Query(recheckFacts)
		sessions := []*testkit.Session{server.ConnectSSE(token, testkit.Version("2024-11-05")).Session}
		for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
			sessions = append(sessions, p.Serve(testkit.Version(version)), server.Connect(tokenIssue(p, "ana"), testkit.Version(version)).Session)
		}
		release := lockJournal(db)
		var calls []*testkit.Pending
		for i, s := range sessions {
			meta := []string{"", `"_meta": {"progressToken": 1},`}[i/2%2] // which has HTTP answer in a stream
			calls = append(calls, s.Start("tools/call", `{`+meta+`"name": "create_note", "arguments": `+approvalCreate+`}`))
		}
		awaitBlocked(t, db, 9)
		for i, s := range sessions {
			s.Notify("notifications/cancelled", `{"requestId": `+string(calls[i].ID)+`}`)
			if i%2 == 0 && i > 0 { // only Streamable HTTP answers a cancelled call
				wireHas(t, string(calls[i].Wait().Raw), "cancelled")
			} else {
				s.Tools() // so the cancellation has been read
			}
		}
		release()
		for _, s := range sessions {
			s.Refused("update_note", `{"team": "north", "id": 99, "body": "after the others", "confirm": true}`)
		}
		guardedSame(t, "the notes and the journal", db.Query(recheckFacts), before)
	})
}

func TestOnlyItsOwnTokenCancelsACall(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		token, other, server := tokenIssue(p, "ana"), tokenIssue(p, "ana"), p.ServeHTTP()
		cancel := func(token, id string) {
			reply := server.Post(token, `{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": `+id+`}}`)
			guardedSame(t, "the status", reply.Status, fmt.Sprint(http.StatusAccepted))
		}
		create := func(id int) string {
			return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "create_note",
				"arguments": {"team": "north", "body": "call %[1]d", "confirm": true}}}`, id)
		}
		cancel(token, "3") // before the call, so it names an earlier one
		release := lockJournal(db)
		var batch sync.WaitGroup
		batch.Go(func() { server.Post(token, "["+create(1)+","+create(2)+","+create(3)+"]") })
		awaitBlocked(t, db, 1)
		cancel(other, "1")
		cancel(token, `"1"`)
		cancel(token, "2")
		release()
		batch.Wait()
		guardedSame(t, "the notes", db.Query("SELECT body FROM note WHERE id > 2 ORDER BY id"), "call 1\ncall 3")
	})
}
