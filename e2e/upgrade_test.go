package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// buildCommit builds the postern of a commit in this repository's history.
func buildCommit(t *testing.T, commit string) string {
	t.Helper()
	git, dir := testkit.NeedProgram(t, "git"), t.TempDir()
	err := exec.CommandContext(t.Context(), git, "cat-file", "-e", commit+"^{commit}").Run()
	testkit.Need(t, err == nil, "this checkout's history lacks the commit "+commit)
	run := func(dir, program string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		// An index of its own leaves the checkout as it is.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(t.TempDir(), "index"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s %q: %v\n%s", program, args, err, out)
		}
	}
	run("..", git, "--work-tree", dir, "restore", "--source", commit, "--staged", "--worktree", ".")
	binary := filepath.Join(dir, "postern.exe")                               // which runs on any system
	run(dir, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/postern") // with this build's flags, so that its dependencies are compiled already
	return binary
}

const upgradeSchema = `
CREATE TABLE account (id {serial}, owner_id INTEGER, name VARCHAR(40), secret VARCHAR(40));
CREATE TABLE memo (id {serial}, account_id INTEGER NOT NULL, body VARCHAR(40), FOREIGN KEY (account_id) REFERENCES account (id) ON DELETE CASCADE);
CREATE TABLE task (id {serial}, owner_id INTEGER, title VARCHAR(40), cost DECIMAL(8,2), deleted_at {datetime});
INSERT INTO account VALUES (1, 1, 'kept', 'HIDDEN'), (2, 1, 'closed', 'HIDDEN'), (3, 2, 'theirs', 'HIDDEN');
INSERT INTO memo VALUES (1, 1, 'first'), (2, 2, 'second'), (3, 2, 'third'), (4, 3, 'theirs'), (5, 1, 'fifth');
INSERT INTO task VALUES (1, 1, 'paint', 10.25, NULL), (2, 1, 'sweep', NULL, NULL), (3, 1, 'waits', NULL, NULL)`

func upgradeManifest(p *testkit.Project, approval string) {
	var tools []string
	for _, table := range []string{"account", "memo", "task"} {
		for _, verb := range []string{"list", "create", "import", "update"} {
			tools = append(tools, fmt.Sprintf(`{"id": "%s_%s", "verb": %[1]q, "entity": %[2]q, "program": "Work"}`, verb, table))
		}
		tools = append(tools, fmt.Sprintf(`{"id": "delete_%s", "verb": "del", "entity": %[1]q, "program": "Work", "allow_cascade": true}`, table))
	}
	const id = `{"name": "id", "type": "integer", "pk": true, "expose": true}`
	p.Write("mcp.config.json", `{
  "database": "main", "auth": {"local_user": "ana"},
  "settings": {"approval": "`+approval+`", "admin_program": "Admin", "row_scope_bypass_program": "All"},
  "users": {"ana": {"id": 1, "groups": ["staff"]}, "ben": {"id": 2, "groups": ["staff"]}, "boss": {"id": 3, "groups": ["staff", "admins"]}},
  "groups": {"staff": {"programs": ["Work"]}, "admins": {"programs": ["Admin", "All"]}},
  "scope": {"account": {"owner_column": "owner_id"}, "memo": {"via": "account_id"}, "task": {"owner_column": "owner_id"}},
  "fields": {
    "account": [`+id+`, {"name": "name", "type": "text", "expose": true}],
    "memo": [`+id+`, {"name": "account_id", "type": "integer", "expose": true}, {"name": "body", "type": "text", "expose": true}],
    "task": [`+id+`, {"name": "title", "type": "text", "expose": true}, {"name": "cost", "type": "decimal(8,2)", "expose": true}]},
  "namespaces": [{"ns": "work", "tools": [`+strings.Join(tools, ",\n")+`]}]}`)
}

func upgradeRows(db *testkit.Database) string {
	return db.Query("SELECT * FROM account ORDER BY id") + "\n" + db.Query("SELECT * FROM memo ORDER BY id") + "\n" + db.Query("SELECT * FROM task ORDER BY id")
}

// serveWithoutDDL has the release create its tables, and gives the project an account that has only the
// grants which that release documents.
func serveWithoutDDL(t *testing.T, p *testkit.Project, db *testkit.Database) {
	t.Helper()
	var account, dsn string
	if db.Engine == "postgres" {
		account, dsn = db.PostgresRole()
		db.Exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	} else {
		account, dsn = db.MySQLAccount("REFERENCES")
	}
	for _, table := range []string{"account", "memo", "task"} {
		db.Exec("GRANT SELECT, INSERT, UPDATE, DELETE ON " + table + " TO " + account)
	}
	p.Env = append(p.Env, "POSTERN_DB="+dsn, "POSTERN_STATE="+dsn)
	db.Exec(strings.ReplaceAll(p.MustRun("migrate", "--print"), "-- GRANT", "GRANT"))
}

// TestUpgrade stores with a release all that Postern keeps, and opens it with today's build.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	release := buildCommit(t, "405d058")
	for _, engine := range testkit.Engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database(engine)
			db.Exec(upgradeSchema)
			upgradeManifest(p, "confirm")
			p.Program = release
			if engine != "sqlite" {
				serveWithoutDDL(t, p, db)
			}
			stored := storeWithRelease(p, db)
			p.Program = ""
			stored.read(t, p)
			stored.undo(t, p, db)
		})
	}
}

// A storedChange is a change that the release made, with all the rows as they were before it.
type storedChange struct{ id, user, before string }

// storedByRelease is what the release stored, and what it showed of that.
type storedByRelease struct {
	changes             []storedChange // those that can be undone, oldest first
	undone              string         // the id of a change that the release undid
	created             testkit.JSON   // the result of upgradeCreate
	token, revokedToken string
	approvalID          string
	history             map[string]string // list_changes, by user
	audit, tokens       string
}

const upgradeCreate = `{"title": "añadir", "cost": "0.10", "idempotency_key": "once"}`

func storeWithRelease(p *testkit.Project, db *testkit.Database) *storedByRelease {
	s := &storedByRelease{history: map[string]string{}}
	call := func(user, tool, args string) testkit.JSON {
		return testkit.JSON(p.MustRun("call", tool, args, "--user", user))
	}
	change := func(user, tool, args string) testkit.JSON {
		before := upgradeRows(db)
		result := call(user, tool, args)
		s.changes = append(s.changes, storedChange{cmp.Or(result.Get("change_id"), result.Get("import_id")).Str(), user, before})
		return result
	}
	s.undone = call("ana", "update_account", `{"id": 1, "name": "mistake"}`).Get("change_id").Str()
	p.MustRun("undo", s.undone)
	s.created = change("ana", "create_task", upgradeCreate)
	change("ana", "update_task", `{"id": 1, "title": "repaint", "cost": "99.99"}`)
	change("ana", "delete_task", `{"id": 2, "confirm": true}`)
	change("ana", "create_memo", `{"account_id": 1, "body": "new"}`)
	change("ana", "update_memo", `{"id": 1, "body": "edited"}`)
	change("ana", "delete_memo", `{"id": 5, "confirm": true}`)
	change("ana", "import_memo", `{"rows": [{"account_id": 1, "body": "a"}, {"account_id": 1, "body": "b"}], "confirm": true}`)
	change("ana", "import_task", `{"rows": [{"title": "a"}, {"title": "b"}, {"title": "c"}], "confirm": true}`)
	change("ana", "delete_account", `{"id": 2, "confirm": true}`)
	change("ben", "update_memo", `{"id": 4, "body": "theirs, edited"}`)
	for _, user := range []string{"ana", "ben", "boss"} {
		s.history[user] = string(call(user, "list_changes", "{}"))
	}

	s.token = strings.TrimSpace(p.MustRun("token", "issue", "--user", "ben", "--app", "chat"))
	s.revokedToken = strings.TrimSpace(p.MustRun("token", "issue", "--user", "ben", "--app", "gone"))
	p.MustRun("token", "revoke", "--user", "ben", "--app", "gone")
	upgradeManifest(p, "human")
	s.approvalID = call("ana", "delete_task", `{"id": 3, "confirm": true}`).Get("approval_id").Str()
	s.audit, s.tokens = p.MustRun("audit", "--json"), p.MustRun("token", "list", "--json")
	return s
}

// read checks that today's build shows all that the release showed.
func (s *storedByRelease) read(t *testing.T, p *testkit.Project) {
	t.Helper()
	shows := func(what, was string, args ...string) {
		t.Helper()
		now := p.MustRun(args...)
		if !isPartOf(parseObject(t, `{"all": `+was+`}`), parseObject(t, `{"all": `+now+`}`)) {
			t.Errorf("%s:\nwas %s\nnow %s", what, was, now)
		}
		wireLacks(t, now, "HIDDEN")
	}
	shows("the audit", s.audit, "audit", "--json")
	shows("the tokens", s.tokens, "token", "list", "--json")
	for user, entries := range map[string]string{"ana": "11", "ben": "1", "boss": "12"} {
		guardedSame(t, "entries of "+user, testkit.JSON(s.history[user]).Get("changes").Len(), entries)
		shows("the history of "+user, s.history[user], "call", "list_changes", "--user", user)
	}
	holder := *p
	holder.Env = append(slices.Clone(p.Env), "POSTERN_TOKEN="+s.token)
	guardedSame(t, "the token's rows", testkit.JSON(holder.MustRun("call", "list_account")).Get("rows").Pluck("id"), "[3]")
	holder.Env = append(holder.Env, "POSTERN_TOKEN="+s.revokedToken)
	wireHas(t, holder.Run("call", "list_account").Stderr, "revoked")
}

// undo approves and replays, and then takes back every change, which must leave the rows as they were before it.
func (s *storedByRelease) undo(t *testing.T, p *testkit.Project, db *testkit.Database) {
	t.Helper()
	before := upgradeRows(db)
	approved := testkit.JSON(p.MustRun("approve", s.approvalID, "--json", "--user", "boss")).Get("change_id").Str()
	guardedSame(t, "the approved delete", db.Query("SELECT count(deleted_at) FROM task WHERE id = 3"), "1")
	upgradeManifest(p, "confirm")

	rows := upgradeRows(db)
	replay := testkit.JSON(p.MustRun("call", "create_task", upgradeCreate))
	guardedSame(t, "the replay", replay.Get("change_id")+replay.Get("id"), string(s.created.Get("change_id")+s.created.Get("id")))
	guardedSame(t, "a second undo's status", p.Run("undo", s.undone).Code, "1")
	guardedSame(t, "the status of another user's undo", p.Run("undo", s.changes[4].id, "--user", "ben").Code, "1")
	guardedSame(t, "the rows after those", upgradeRows(db), rows)

	for _, change := range slices.Backward(append(s.changes, storedChange{approved, "ana", before})) {
		p.MustRun("undo", change.id, "--user", change.user)
		guardedSame(t, "the rows after undoing "+change.id, upgradeRows(db), change.before)
	}
}
