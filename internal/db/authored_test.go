package db_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db"
	_ "github.com/postern/postern/internal/db/engines"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

func TestParseAuthored(t *testing.T) {
	const all = "sqlite postgres mysql"
	for _, c := range []struct{ engines, text, names, fault string }{
		{all, "select :a, ':b'':c', \":d\", :e_1, :a -- :f;\n /* :g; */ ; -- end", "a e_1", ""},
		{all, "/* first */ (SELECT :ação)", "ação", ""},
		{"postgres", `SELECT :a::int, $$ :b; $$, $x$ $$ :c $x$, E'\' :d', '\', f(k := :e), v[1:n], v[:i], j ? 'k' /* /* :f */ :g */`, "a e i", ""},
		{"postgres", "SELECT a$b$ -- :a\r, :b", "b", ""},
		{"postgres", "SELECT E'a' -- goes on\n  'it\\'s :a', :b", "b", ""},
		{"mysql", "SELECT `:a`, '\\\\', 1--:b, @@version # :c", "b", ""},
		{"sqlite", "SELECT [:a], `:b`, '\\', :c /* /* */, :d", "c d", ""},
		{all, "SELECT 1; COMMIT", "", "more than one"},
		{all, " ; -- nothing", "", "is empty"},
		{all, "/* SELECT */ commit", "", `starts with "commit"`},
		{all, "SET x = 1", "", "starts with"},
		{all, "PRAGMA query_only = OFF", "", "starts with"},
		{all, "ATTACH 'x' AS y", "", "starts with"},
		{all, "DROP TABLE t", "", "starts with"},
		{all, "SELECT 'a", "", "never closed"},
		{all, "SELECT 1 /* a", "", "never closed"},
		{all, "SELECT 1\x00; COMMIT", "", "NUL"},
		{"postgres", "SELECT $a$ b $$", "", "never closed"},
		{"sqlite postgres", "SELECT $1", "", "write :name"},
		{"sqlite mysql", "SELECT ?", "", "write :name"},
		{"sqlite mysql", "SELECT @a := 1", "", "write :name"},
		{"mysql", `SELECT 'a\'`, "", "sql_mode"},
		{"mysql", "SELECT 1 /*! ; COMMIT */", "", "would run"},
		{"mysql", "SELECT 1 into/**/outfile 'x'", "", "writes a file"},
	} {
		for engine := range strings.FieldsSeq(c.engines) {
			a, err := db.ParseAuthored(engine, c.text)
			if (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("%s: %q: got %v, want %q", engine, c.text, err, c.fault)
			} else if err == nil && strings.Join(a.Names(), " ") != c.names {
				t.Errorf("%s: %q: got %v, want %s", engine, c.text, a.Names(), c.names)
			}
		}
	}
}

type lender func(context.Context, func(*db.Conn) error) error

func runAuthored(t *testing.T, lend lender, text string) (out *db.Outcome, err error) {
	t.Helper()
	err = lend(t.Context(), func(c *db.Conn) error {
		a, err := db.ParseAuthored(c.Name(), text)
		if err == nil {
			out, err = c.RunAuthored(t.Context(), a, map[string]value.Value{"one": value.Int(1), "none": {}}, db.Bounds{Rows: 2, Bytes: 1 << 20})
		}
		return err
	})
	return out, err
}

func eachAuthored(t *testing.T, test func(*testing.T, *db.DB, *testkit.Database)) {
	testkit.EachEngine(t, func(t *testing.T, _ *testkit.Project, app *testkit.Database) {
		app.Exec(`CREATE TABLE t (id BIGINT PRIMARY KEY, price DECIMAL(8,2), seen {datetime}, zip VARCHAR(9));
			INSERT INTO t VALUES (1, 1.9, '2025-03-01 09:00:00', '94105'), (2, NULL, NULL, NULL), (9007199254740993, 0, NULL, '')`)
		db, err := db.Open(app.DSN)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		test(t, db, app)
	})
}

func TestRunAuthored(t *testing.T) {
	eachAuthored(t, func(t *testing.T, pool *db.DB, _ *testkit.Database) {
		for _, c := range [][2]string{
			{"SELECT * FROM t WHERE id = :one AND (:none IS NULL OR zip = :none);", `id price seen zip 1 "1.90" "2025-03-01 09:00:00" "94105" more=false affected=0`},
			{"SELECT MAX(id) AS top, MAX(zip) AS zip FROM t", `top zip "9007199254740993" "94105" more=false affected=0`},
			{"SELECT id FROM t ORDER BY id", "id 1 2 more=true affected=0"},
			{"SELECT id FROM t ORDER BY id LIMIT:one", "id 1 more=false affected=0"},
			{"SELECT id FROM t WHERE id = :none", "id more=false affected=0"},
			{"UPDATE t SET zip = zip WHERE id > :one", "more=false affected=2"},
			{"DELETE FROM t WHERE id = 7", "more=false affected=0"},
		} {
			for range 2 { // the second is prepared already
				out, err := runAuthored(t, pool.Write, c[0])
				if err != nil {
					t.Fatalf("%s: %v", c[0], err)
				}
				var got []byte
				for _, column := range out.Columns {
					got = append(got, column.Name+" "...)
				}
				for _, row := range out.Rows {
					for i, cell := range row {
						if got, err = out.Columns[i].TypeOf(cell).Append(got, cell); err != nil {
							t.Fatal(err)
						}
						got = append(got, ' ')
					}
				}
				if got := fmt.Sprintf("%smore=%v affected=%d", got, out.More, out.Affected); got != c[1] {
					t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[1])
				}
			}
		}
		for _, text := range []string{"SELECT nope FROM t", "SELECT 1 FROM nope", "SELECT FROM WHERE", "SELECT :unbound"} {
			if _, err := runAuthored(t, pool.Write, text); !db.Is(err, db.BadStatement) {
				t.Errorf("%s: got %v, want a BadStatement", text, err)
			}
		}
		if _, err := runAuthored(t, pool.Write, "INSERT INTO t (id) VALUES (:one)"); !db.Is(err, db.Duplicate) {
			t.Errorf("got %v, want a Duplicate", err)
		}
	})
}

func TestReadOnly(t *testing.T) {
	eachAuthored(t, func(t *testing.T, pool *db.DB, app *testkit.Database) {
		writes := []string{"DELETE FROM t", "UPDATE t SET zip = 'x'"}
		switch app.Engine {
		case "sqlite":
			app.Exec("PRAGMA journal_mode = WAL")
			writes = append(writes, "WITH x AS (SELECT 1) DELETE FROM t")
		case "postgres":
			app.Exec("CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING 1'")
			writes = append(writes, "WITH x AS (DELETE FROM t RETURNING id) SELECT * FROM x", "SELECT wipe()", "SELECT * INTO u FROM t")
		case "mysql":
			app.Exec("CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END")
			app.Exec("CREATE PROCEDURE ddl() TRUNCATE TABLE t")
			writes = append(writes, "SELECT wipe()", "CALL ddl()")
		}
		for _, text := range writes {
			if _, err := runAuthored(t, pool.ReadOnly, text); !db.Is(err, db.WriteRefused) {
				t.Errorf("%s: got %v, want WriteRefused", text, err)
			}
		}
		if err := pool.ReadOnly(t.Context(), func(c *db.Conn) error { return c.Run(t.Context(), "DROP TABLE t") }); !db.Is(err, db.WriteRefused) {
			t.Errorf("DROP: got %v, want WriteRefused", err)
		}
		err := pool.ReadOnly(t.Context(), func(c *db.Conn) error {
			for id := range 2 {
				if n, err := c.Value(t.Context(), db.NewSQL(c, "SELECT COUNT(*) FROM t")); err != nil || n.Int() != 3 {
					t.Errorf("the snapshot has %v rows (%v), want 3", n, err)
				}
				app.Exec(fmt.Sprintf("INSERT INTO t (id) VALUES (%d)", 10+id))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		if out, err := runAuthored(t, pool.Write, "DELETE FROM t"); err != nil || out.Affected != 5 {
			t.Errorf("a write after the snapshots: got %+v, %v", out, err)
		}
	})
}
