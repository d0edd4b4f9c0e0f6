package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestPastedDSNsConnect(t *testing.T) {
	t.Parallel()
	for engine, forms := range map[string][]string{
		"sqlite": {"sqlite:///app.db", "sqlite:///{file}", "sqlite3:app.db?pool=5", "jdbc:sqlite:{file}", "file:./app.db?connection_limit=1"},
		"postgres": {
			"postgresql://{user}:{encoded}@{host}:{port}/{db}?schema=public&pgbouncer=true&connection_limit=1",
			" 'postgresql+psycopg://{user}:{encoded}@{host}:{port}/{db}' ",
			"jdbc:postgresql://{host}:{port}/{db}?user={user}&password={encoded}",
			"host={host} port={port} dbname={db} user={user} password='{password}'",
		},
		"mysql": {
			"mariadb://{user}:{encoded}@{host}:{port}/{db}",
			"mysql2://{user}:{encoded}@{host}:{port}/{db}?encoding=utf8mb4&pool=5&ssl-mode=PREFERRED",
			"jdbc:mysql://{host}:{port}/{db}?user={user}&password={encoded}&serverTimezone=UTC",
			"{user}:{password}@tcp({host}:{port})/{db}?parseTime=true&multiStatements=true",
		},
	} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database(engine)
			db.Exec("CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (7)")
			address := "none://u:no-password@none"
			switch engine {
			case "mysql":
				_, address = db.MySQLAccount("SELECT")
			case "postgres":
				var role string
				role, address = db.PostgresRole()
				db.Exec("GRANT SELECT ON t TO " + role)
			}
			u, _ := url.Parse(address)
			password, _ := u.User.Password()
			encoded := url.QueryEscape(password)
			fill := strings.NewReplacer("{file}", db.DSN, "{user}", u.User.Username(), "{password}", password, "{encoded}", encoded,
				"{host}", u.Hostname(), "{port}", u.Port(), "{db}", strings.TrimPrefix(u.Path, "/"))
			env := slices.DeleteFunc(p.Env, func(pair string) bool { return strings.HasPrefix(pair, "POSTERN_DB=") })
			for _, form := range forms {
				for variable, args := range map[string][]string{"POSTERN_DB_PASSWORD=" + encoded: {"--db", fill.Replace(form)}, "DATABASE_URL=" + fill.Replace(form): nil} {
					p.Env = append(slices.Clone(env), variable)
					written := p.MustRun(append([]string{"init", "--force", "--tables", "t"}, args...)...) + p.Read("mcp.config.json")
					generateHas(t, written, false, password, encoded)
					if name, _, _ := strings.Cut(variable, "="); engine != "sqlite" {
						initMentions(t, written, "${"+name+"}")
					}
					wantExactly(t, form, listedIDs(testkit.JSON(p.MustRun("call", "list_t"))), "7")
				}
			}
		})
	}
}

func TestPrismasSchemaIsTheSearchPath(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE SCHEMA "Shop"; CREATE TABLE "Shop".t (id int PRIMARY KEY); INSERT INTO "Shop".t VALUES (2)`)
	p.Env = append(p.Env, "POSTERN_DB="+db.DSN+"?schema=Shop")
	p.MustRun("init", "--force", "--tables", "t", "--write", "t")
	s := p.Serve()
	s.OK("create_t", `{"id":3}`)
	wantExactly(t, "the schema's rows", listedIDs(s.OK("list_t", `{}`)), "2 3")
	wantExactly(t, "the journal", db.Query(`SELECT count(*) FROM "Shop".postern_changes`), "1")
}

// The servers under test have no trusted certificate for their address, if they have any.
func TestAskingForACheckedCertificateIsNeverDropped(t *testing.T) {
	t.Parallel()
	for engine, options := range map[string][]string{
		"postgres": {"sslaccept=strict", "sslmode=verify-full", "ssl-mode=VERIFY_IDENTITY"},
		"mysql":    {"sslaccept=strict", "ssl-mode=VERIFY_IDENTITY", "sslmode=verify_ca", `ssl={"rejectUnauthorized":true}`, "verifyServerCertificate=true"},
	} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database(engine)
			db.Exec("CREATE TABLE t (id integer PRIMARY KEY)")
			p.MustRun("init", "--tables", "t")
			for _, option := range options {
				if out := p.Run("call", "list_t", "--db", db.DSN+"?"+option); out.Code == 0 || !strings.Contains(fmt.Sprint(out), "TLS") {
					t.Errorf("%s: got %+v", option, out)
				}
			}
		})
	}
}
