package e2e

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// migrateManifest gives ana two tools on the default connection, and denies her a third.
func migrateManifest(p *testkit.Project, connections, state string) {
	p.Write("mcp.config.json", fmt.Sprintf(`{
  "database": "main", "connections": { %s }, "settings": { "state": %q },
  "auth": { "local_user": "ana" }, "users": { "ana": { "groups": ["staff"] } }, "groups": { "staff": { "programs": ["Notes"] } },
  "scope": { "note": { "exempt": true } },
  "fields": { "note": [ { "name": "id", "type": "integer", "pk": true, "expose": true } ] },
  "namespaces": [ { "ns": "notes", "tools": [
    { "id": "list_note", "verb": "list", "entity": "note", "program": "Notes" },
    { "id": "create_note", "verb": "create", "entity": "note", "program": "Notes" },
    { "id": "delete_note", "verb": "del", "entity": "note", "program": "Boss" } ] } ] }`, connections, state))
}

const migrateSchema = `CREATE TABLE note (id INTEGER PRIMARY KEY)`

// migrateUse makes a change and is denied a tool, and checks that both trails have their entry.
func migrateUse(t *testing.T, p *testkit.Project) {
	t.Helper()
	p.MustRun("call", "create_note", `{"id": 1}`)
	p.Run("call", "delete_note", `{"id": 1}`)
	if kinds := fmt.Sprint(testkit.JSON(p.MustRun("audit", "--json")).Pluck("kind")); kinds != `["create" "denied"]` {
		t.Errorf("the audit trails hold %s", kinds)
	}
}

func TestMigrateTwice(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(migrateSchema)
		unwritten := p.SQL("other.db", migrateSchema)
		migrateManifest(p, `"other": "other.db"`, "state.db")
		db.Exec(p.MustRun("migrate", "--print") + "DROP TABLE postern_changes")
		if _, err := os.Stat(p.Path("state.db")); err == nil {
			t.Error("--print made the state database")
		}
		initMentions(t, p.MustRun("migrate"), `"main" now has postern_changes`, "The state database now has postern_state, postern_events")
		if !db.HasTable("postern_changes") || db.HasTable("postern_events") || unwritten.HasTable("postern_changes") {
			t.Error("the journal belongs beside the written tables, and nothing else does")
		}
		migrateUse(t, p)
		trail := p.MustRun("audit")
		db.Exec(p.MustRun("migrate", "--print", "--only", "main"))
		if out := p.MustRun("migrate"); strings.Count(out, "is up to date") != 2 || p.MustRun("audit") != trail {
			t.Errorf("a second run changed something: %s", out)
		}
	})
}

func TestMigrateStateOnEachEngine(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(migrateSchema)
		migrateManifest(p, "", db.DSN)
		initMentions(t, p.MustRun("audit"), "No entries")
		if db.HasTable("postern_state") {
			t.Error("a read made the state tables")
		}
		// Servers that start at once race to make the tables, and none may lose its event.
		sessions := []*testkit.Session{p.Serve(), p.Serve(), p.Serve()}
		var calls []*testkit.Pending
		for _, s := range sessions {
			calls = append(calls, s.Start("tools/call", `{"name": "delete_note"}`))
		}
		for _, call := range calls {
			call.Wait()
		}
		if n := db.Query("SELECT count(*) FROM postern_events"); n != "3" {
			t.Errorf("%s events, want 3: %s", n, sessions[0].Stderr()+sessions[1].Stderr()+sessions[2].Stderr())
		}
		db.Exec("DROP TABLE postern_events") // as if a new build had added it
		initMentions(t, p.MustRun("migrate"), "The state database now has postern_events, postern_grants, postern_tickets.")
		migrateUse(t, p)
		if db.Engine == "sqlite" && db.Query("PRAGMA journal_mode") != "delete" {
			t.Error("the application's journal mode changed")
		}
		db.Exec("UPDATE postern_state SET format = 99")
		if out := p.Run("migrate"); out.Code != 1 || !strings.Contains(out.Stderr, "upgrade Postern") {
			t.Errorf("on a newer format: %+v", out)
		}
	})
}

const restrictedPassword = "hunter2"

// restrictedAccount returns the DSN of a new account that may use the table note, and create none.
func restrictedAccount(t *testing.T, db *testkit.Database) string {
	t.Helper()
	name := "app_" + strings.ToLower(rand.Text()[:12])
	create := "CREATE USER " + name + " IDENTIFIED BY '" + restrictedPassword + "'"
	drop := "DROP USER " + name
	if db.Engine == "postgres" {
		create = "REVOKE CREATE ON SCHEMA public FROM PUBLIC; " + strings.Replace(create, "IDENTIFIED BY", "PASSWORD", 1)
		drop = "DROP OWNED BY " + name + "; " + drop
	}
	db.Exec(create)
	t.Cleanup(func() { db.Exec(drop) })
	db.Exec("GRANT SELECT, INSERT, UPDATE, DELETE ON note TO " + name)
	u, err := url.Parse(db.DSN)
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword(name, restrictedPassword)
	return u.String()
}

// eachServer is EachEngine for the databases that have accounts and ports.
func eachServer(t *testing.T, test func(t *testing.T, p *testkit.Project, db *testkit.Database)) {
	t.Parallel()
	for _, engine := range []string{"postgres", "mysql"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database(engine)
			p.Env = append(p.Env, "POSTERN_DB=")
			test(t, p, db)
		})
	}
}

func TestMigrateForARestrictedAccount(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(migrateSchema)
		dsn := restrictedAccount(t, db)
		migrateManifest(p, fmt.Sprintf(`"main": %q`, dsn), dsn)
		s := p.Serve()
		s.Refused("create_note", `{"id": 7}`, "postern migrate")
		s.Call("delete_note", `{}`)
		s.WaitStderr("postern migrate --print")
		out := p.Run("migrate")
		if out.Code != 1 || strings.Count(out.Stderr, "migrate --print") != 2 || db.Query("SELECT count(*) FROM note") != "0" {
			t.Errorf("want a refusal for each database, and no row: %+v", out)
		}

		script := p.MustRun("migrate", "--print")
		db.Exec(script)
		s.Refused("create_note", `{"id": 7}`, "postern migrate") // the grants are still to come
		db.Exec(strings.ReplaceAll(script, "-- GRANT", "GRANT"))
		migrateUse(t, p)
		s.OK("create_note", `{"id": 7}`)
		initMentions(t, p.MustRun("migrate"), `"main" is up to date`)
		generateHas(t, script+out.Stderr+s.Stderr()+s.Transcript(), false, restrictedPassword)
		generateHas(t, strings.NewReplacer("DELETE ON postern_approvals", "", "DELETE ON postern_counters", "",
			"DELETE ON postern_grants", "", "DELETE ON postern_tickets", "").Replace(script), false, "DELETE")
	})
}

func TestMigratePrintsWithoutConnecting(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	if out := p.Run("migrate"); out.Code != 1 || !strings.Contains(out.Stderr, "no manifest") {
		t.Errorf("with no manifest: %+v", out)
	}
	relay := newRelay(t, "")
	migrateManifest(p, `"main": "postgres://a%0Ab:hunter2@`+relay.addr+`/shop"`, "mysql://app:hunter2@"+relay.addr+"/state")
	script := p.MustRun("migrate", "--print")
	initMentions(t, script, "(postgres)\nCREATE TABLE IF NOT EXISTS postern_changes", "(mysql)\nCREATE TABLE IF NOT EXISTS postern_state",
		"-- GRANT SELECT, INSERT ON postern_events TO `app`@'%';")
	generateHas(t, script, false, "hunter2", "\nb")
	generateHas(t, p.MustRun("migrate", "--print", "--only", "state"), false, "postern_changes")
	if n := relay.accepted.Load(); n != 0 {
		t.Errorf("it made %d connections", n)
	}
	if out := p.Run("migrate", "--only", "mian"); out.Code != 2 || !strings.Contains(out.Stderr, `"main", "state"`) {
		t.Errorf("with a wrong name: %+v", out)
	}
}

func TestMigrateGoesOnPastAFailure(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	migrateManifest(p, `"main": "gone.db"`, "state.db")
	out := p.Run("migrate")
	if _, err := os.Stat(p.Path("gone.db")); err == nil || out.Code != 1 || !strings.Contains(out.Stdout, "The state database now has") {
		t.Errorf("with a missing file: %+v", out)
	}
	p.SQL("gone.db", "CREATE TABLE postern_changes (other TEXT)")
	initMentions(t, p.Run("migrate").Stderr, "postern_changes has no column id")
}
