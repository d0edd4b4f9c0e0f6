package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

var withPrisma = flag.Bool("prisma", false, "also test with Prisma, after npm ci --ignore-scripts --prefix testdata/orm/prisma")

// runORM runs a program of the application's, in a zone other than UTC, and returns what it prints.
func runORM(t *testing.T, db *testkit.Database, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "POSTERN_DB="+db.DSN, "TZ=America/Lima", "CHECKPOINT_DISABLE=1"), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func TestDjangoReadsWhatPosternWrites(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		modules := "django, " + map[string]string{"sqlite": "sqlite3", "postgres": "psycopg2", "mysql": "MySQLdb"}[db.Engine]
		pythons := []string{"/usr/bin/python3", "python3"}
		at := slices.IndexFunc(pythons, func(python string) bool { return exec.Command(python, "-c", "import "+modules).Run() == nil })
		testkit.Need(t, at >= 0, "no python3 has "+modules)
		if err := os.CopyFS(p.Path("app"), os.DirFS("../testdata/orm/django")); err != nil {
			t.Fatal(err)
		}
		manage := func(args ...string) string {
			return runORM(t, db, p.Path("app"), pythons[at], append([]string{"manage.py"}, args...)...)
		}
		manage("makemigrations", "shop")
		manage("migrate")

		// The tables are empty, so only the framework can tell how they keep their values.
		out := p.MustRun("init", "--tables", "*", "--write", "shop_customer,shop_order")
		initMentions(t, out, "a Django database", `Left out "django_session"`, `Left out "django_migrations"`, `Left out "auth_permission"`,
			"The owner in shop_attachment is not always a user")
		manage("shell", "-c", "import seed")
		p.MustRun("lint", "--strict")

		p.Env = append(p.Env, "POSTERN_SURFACE=typed")
		s := p.Serve()
		id := s.OK("create_shop_customer", `{"name": "Ana"}`).Get("row.id")
		zone := map[string]string{"postgres": "Z"}[db.Engine] // elsewhere Django keeps UTC with no zone
		due := "2031-02-03T04:05:06" + zone
		s.OK("create_shop_order", fmt.Sprintf(`{"customer_id": %s, "total": "19.90", "paid": true, "due": %q, "extras": {"gift": true}}`, id, due))
		wantExactly(t, "what Django reads", manage("shell", "-v", "0", "-c", "import read"),
			fmt.Sprintf(`{"customer": %s, "total": "19.90", "extras": {"gift": true}}`, id))
		wantExactly(t, "what Django wrote",
			s.OK("list_shop_order", `{"columns": ["shop_customer.name"], "where": [{"field": "due", "op": "<", "value": "2025-01-01T00:00:00`+zone+`"}]}`).Get("rows"),
			`[{"shop_customer.name":"Old"}]`)
	})
}

func TestDrizzleReadsWhatPosternWrites(t *testing.T) {
	t.Parallel()
	for engine, dialect := range map[string]string{"sqlite": "sqlite", "postgres": "postgresql"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			node := testkit.NeedProgram(t, "node")
			app, err := filepath.Abs("../testdata/orm/drizzle")
			kit := filepath.Join(app, "node_modules", "drizzle-kit", "bin.cjs")
			if err == nil {
				_, err = os.Stat(kit)
			}
			testkit.Need(t, err == nil, "Drizzle is not installed: run npm ci --prefix testdata/orm/drizzle")
			p := testkit.NewProject(t)
			db := p.Database(engine)
			runORM(t, db, app, node, kit, "generate", "--dialect", dialect, "--schema", dialect+".js", "--out", p.Path("migrations"))
			runORM(t, db, app, node, "app.js", "seed", p.Path("migrations"))

			initMentions(t, p.MustRun("init", "--tables", "*", "--write", "*"), "2 tables", "a Drizzle database")
			p.MustRun("lint", "--strict")
			s := p.Serve()
			id := s.OK("create_customers", `{"name": "Ana"}`).Get("row.id")
			paid := map[string]string{"sqlite": "1", "postgres": "true"}[engine] // SQLite's schema has only an integer
			s.OK("create_orders", fmt.Sprintf(`{"customer_id": %s, "total": 19.9, "paid": %s, "due_at": "2031-02-03T04:05:06Z"}`, id, paid))
			wantExactly(t, "what Drizzle reads", runORM(t, db, app, node, "app.js", "read"), fmt.Sprintf(`{"customer":%s,"total":19.9}`, id))
			wantExactly(t, "what Drizzle wrote",
				s.OK("list_orders", `{"columns": ["customers.name"], "where": [{"field": "due_at", "op": "<", "value": "2025-01-01T00:00:00Z"}]}`).Get("rows"),
				`[{"customers.name":"Old"}]`)
		})
	}
}

func TestPrismaReadsWhatPosternWrites(t *testing.T) {
	if !*withPrisma {
		t.Skip("Prisma is a large install: pass -prisma")
	}
	// Its own engine keeps a time as milliseconds, and its adapters by default as text.
	for _, format := range []string{"unixepoch-ms", "iso8601"} {
		t.Run(format, func(t *testing.T) {
			p := testkit.NewProject(t)
			db := p.Database("sqlite")
			source, err := filepath.Abs("../testdata/orm/prisma")
			if err == nil {
				err = os.Symlink(filepath.Join(source, "node_modules"), p.Path("node_modules"))
			}
			for _, name := range []string{"package.json", "schema.prisma", "prisma.config.mjs", "app.js"} {
				content, readErr := os.ReadFile(filepath.Join(source, name))
				if err = cmp.Or(err, readErr); err != nil {
					t.Fatal(err)
				}
				p.Write(name, string(content))
			}
			node := func(args string) string {
				return runORM(t, db, p.Dir, testkit.NeedProgram(t, "node"), strings.Fields(args)...)
			}
			const prisma, migration = "node_modules/prisma/build/index.js ", "migrations/0_init/migration.sql"
			p.Write(migration, "")
			node(prisma + "migrate diff --from-empty --to-schema-datamodel schema.prisma --script --output " + migration)
			node(prisma + "migrate deploy")
			node(prisma + "generate")
			node("app.js seed " + format)

			initMentions(t, p.MustRun("init", "--tables", "*", "--write", "*"), "2 tables", "a Prisma database")
			p.MustRun("lint", "--strict")
			s := p.Serve()
			id := s.OK("create_customer", `{"name": "Ana"}`).Get("row.id")
			s.OK("create_order", fmt.Sprintf(`{"customerId": %s, "total": "19.9", "paid": true, "due": "2031-02-03T04:05:06Z"}`, id))
			wantExactly(t, "what Prisma reads", node("app.js read "+format),
				fmt.Sprintf(`{"customer":%s,"total":"19.9","due":"2031-02-03T04:05:06.000Z","idLength":36}`, id))
			wantExactly(t, "what Prisma wrote",
				s.OK("list_order", `{"columns": ["customer.name"], "where": [{"field": "due", "op": "<", "value": "2025-01-01"}]}`).Get("rows"),
				`[{"customer.name":"Old"}]`)
		})
	}
}
