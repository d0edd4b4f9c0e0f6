package e2e

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func accountOf(t *testing.T, dsn string) string {
	t.Helper()
	u, err := url.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	return u.User.Username()
}

// newRole makes a role that cannot log in.
func newRole(t *testing.T, db *testkit.Database) string {
	t.Helper()
	if db.Engine == "postgres" {
		name, _ := db.PostgresRole()
		db.Exec("ALTER ROLE " + name + " NOLOGIN")
		return name
	}
	name := "role_" + strings.ToLower(rand.Text()[:12])
	db.Exec("CREATE ROLE " + name)
	t.Cleanup(func() { db.Exec("DROP ROLE " + name) })
	return name
}

// giveRole has an account hold a role from its next connection on.
func giveRole(db *testkit.Database, role, account string) {
	db.Exec("GRANT " + role + " TO " + account)
	switch {
	case db.Engine == "postgres":
	case db.Product() == "mariadb":
		db.Exec("SET DEFAULT ROLE " + role + " FOR " + account)
	default:
		db.Exec("SET DEFAULT ROLE " + role + " TO " + account)
	}
}

// ownTablesOpenTo counts Postern's tables on which a role has any privilege.
func ownTablesOpenTo(db *testkit.Database, role string) string {
	if db.Engine == "postgres" {
		return db.Query(`SELECT count(*) FROM pg_class WHERE relname LIKE 'postern\_%' AND relkind = 'r' AND (has_any_column_privilege('` +
			role + `', oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege('` + role + `', oid, 'DELETE, TRUNCATE, TRIGGER'))`)
	}
	where := " WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'postern%' AND GRANTEE LIKE '_" + role + "%'"
	return db.Query("SELECT count(*) FROM (SELECT TABLE_NAME FROM information_schema.TABLE_PRIVILEGES" + where +
		" UNION SELECT TABLE_NAME FROM information_schema.COLUMN_PRIVILEGES" + where + ") t")
}

func TestOwnTablesArePrivateUnderDefaultPrivileges(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"first use", "migrate", "script"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database("postgres")
			db.Exec(migrateSchema)
			anon, appender := newRole(t, db), newRole(t, db)
			db.Exec("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;" +
				"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO " + anon + ";" +
				"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT, INSERT ON TABLES TO " + appender)
			migrateManifest(p, "", db.DSN)
			switch way {
			case "migrate":
				p.MustRun("migrate")
			case "script":
				db.Exec(p.MustRun("migrate", "--print"))
			}
			migrateUse(t, p)
			for _, role := range []string{"public", anon, appender} {
				guardedSame(t, "tables open to "+role, ownTablesOpenTo(db, role), "0")
			}
			wireLacks(t, p.MustRun("lint"), "postern_")
		})
	}
}

func TestMigrateKeepsDefaultPrivilegesOfTheServingAccount(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("postgres")
	p.Env = append(p.Env, "POSTERN_DB=")
	db.Exec(migrateSchema)
	app, group := restrictedAccount(t, db), newRole(t, db)
	giveRole(db, group, accountOf(t, app))
	db.Exec("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO " + group)
	migrateManifest(p, fmt.Sprintf(`"main": %q`, app), app)
	owner := *p
	owner.Env = []string{"POSTERN_DB=" + db.DSN, "POSTERN_STATE=" + db.DSN}
	owner.MustRun("migrate")
	guardedSame(t, "tables open to the group", ownTablesOpenTo(db, group), "0")
	migrateUse(t, p)
}

func TestMigrateRevokesWhatLintFinds(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(migrateSchema)
		app := restrictedAccount(t, db)
		migrateManifest(p, fmt.Sprintf(`"main": %q`, app), db.DSN)
		owner := func(args ...string) testkit.Output { return p.Run(append(args, "--db", db.DSN)...) }
		owner("migrate")
		// The account has more than it needs, and has it through a role.
		group, reader, peeker := newRole(t, db), newRole(t, db), accountOf(t, restrictedAccount(t, db))
		giveRole(db, group, accountOf(t, app))
		db.Exec("GRANT SELECT, INSERT, DELETE ON postern_changes TO " + group + "; GRANT SELECT ON postern_changes TO " + reader +
			"; GRANT SELECT (login) ON postern_tokens TO " + peeker)
		others := []string{reader, peeker}
		if db.Engine == "postgres" {
			db.Exec("GRANT SELECT ON postern_undos TO PUBLIC")
			others = append(others, "PUBLIC")
			out := p.Run("migrate", "--only", "main")
			if out.Code != 1 || !strings.Contains(out.Stderr, "may not revoke") || out.Stdout != "" {
				t.Errorf("by an account that does not own the tables: %+v", out)
			}
		}

		out := owner("lint")
		guardedSame(t, "lint's status", out.Code, "1")
		wireHas(t, out.Stdout, append(others, "error: connections.main", "error: settings.state", "REVOKE ALL ON postern_tokens FROM")...)
		out = owner("migrate")
		guardedSame(t, "migrate's status "+out.Stderr, out.Code, "0")
		wireHas(t, out.Stdout, append(others, "no longer lets")...)
		for _, role := range others {
			guardedSame(t, "tables open to "+role, ownTablesOpenTo(db, strings.ToLower(role)), "0")
		}
		wireLacks(t, owner("lint").Stdout, "postern_")
		guardedSame(t, "a second run", strings.Count(owner("migrate").Stdout, "is up to date"), "2")
		p.MustRun("call", "create_note", `{"id": 1}`)
	})
}

func TestMigrateSparesAnAccountThatTheManifestDoesNotName(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(migrateSchema)
		documented, named := restrictedAccount(t, db), restrictedAccount(t, db)
		migrateManifest(p, fmt.Sprintf(`"main": %q`, db.DSN), "state.db")
		db.Exec(strings.ReplaceAll(p.MustRun("migrate", "--print", "--account", accountOf(t, documented)), "-- GRANT", "GRANT"))
		db.Exec(p.MustRun("migrate", "--print"))
		wireHas(t, p.MustRun("lint"), "warning: connections.main", accountOf(t, documented), "Unless a Postern serves with it")
		db.Exec("GRANT ALL ON postern_changes TO " + accountOf(t, named))
		wireLacks(t, p.MustRun("migrate", "--account", accountOf(t, named), "--account", "it's $$ \\"), "no longer")
		p.MustRun("call", "create_note", `{"id": 1}`, "--db", documented)
		p.MustRun("call", "create_note", `{"id": 2}`, "--db", named)
	})
}

func TestLintTellsOfGrantsOnAWholeDatabase(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("mysql")
	db.Exec(migrateSchema)
	migrateManifest(p, "", "state.db")
	reader, _ := db.MySQLAccount("SELECT")
	writer, _ := db.MySQLAccount("INSERT")
	escaped, database := newRole(t, db), db.Query("SELECT DATABASE()")
	db.Exec("GRANT SELECT ON `" + strings.Replace(database, "_", `\_`, 1) + "`.* TO " + escaped)
	wireLacks(t, p.MustRun("lint"), reader) // there is no journal yet
	for _, command := range []string{"migrate", "lint"} {
		out := p.MustRun(command)
		wireHas(t, out, reader, escaped, "cannot be revoked for one table")
		wireLacks(t, out, writer, "root")
	}
}

func TestLintFailsADeleteWhoseCascadeIsHidden(t *testing.T) {
	t.Parallel()
	for privilege, want := range map[string]string{
		"": "GRANT REFERENCES ON", "EXECUTE": "GRANT REFERENCES ON", "DELETE": "GRANT SELECT on both", "SELECT": "", "REFERENCES": "",
	} {
		t.Run(privilege, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database("mysql")
			db.Exec(migrateSchema + "; CREATE TABLE tag (note_id INTEGER, FOREIGN KEY (note_id) REFERENCES note (id) ON DELETE CASCADE)")
			migrateManifest(p, "", "state.db")
			app, role := restrictedAccount(t, db), newRole(t, db)
			if privilege != "" {
				db.Exec("GRANT " + privilege + " ON " + db.Query("SELECT DATABASE()") + ".* TO " + role)
				giveRole(db, role, accountOf(t, app))
			}
			out := p.Run("lint", "--db", app)
			if (out.Code == 0) != (want == "") || !strings.Contains(out.Stdout, want) {
				t.Errorf("want %q, got %+v", want, out)
			}
		})
	}
}

// MariaDB shows a key, but not its ON DELETE, to an account that may only read the child.
func TestACascadeWhoseRuleIsHiddenIsRefused(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("mysql")
	db.Exec(migrateSchema + `; CREATE TABLE tag (note_id INTEGER, FOREIGN KEY (note_id) REFERENCES note (id) ON DELETE CASCADE);
		INSERT INTO note VALUES (1), (2); INSERT INTO tag VALUES (1)`)
	migrateManifest(p, "", "state.db")
	p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"Boss"`, `"Notes", "allow_cascade": true`, 1))
	p.MustRun("migrate")
	account, dsn := db.MySQLAccount("SELECT")
	db.Exec("GRANT DELETE ON note TO " + account + "; GRANT INSERT ON postern_changes TO " + account)
	s := p.Serve(testkit.Args("--db", dsn))
	s.Refused("delete_note", `{"id": 1, "confirm": true}`, "tag")
	s.OK("delete_note", `{"id": 2, "confirm": true}`)
	guardedSame(t, "tags", db.Query("SELECT count(*) FROM tag"), "1")
}
