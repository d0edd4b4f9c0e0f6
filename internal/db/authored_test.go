package db_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db"
	_ "github.com/postern/postern/internal/db/engines"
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

const authoredSchema = `CREATE TABLE t (id BIGINT PRIMARY KEY, price DECIMAL(8,2), seen {datetime}, zip VARCHAR(9));
	INSERT INTO t VALUES (1, 1.9, '2025-03-01 09:00:00', '94105'), (2, NULL, NULL, NULL), (9007199254740993, 0, NULL, '')`

func authoredClause(s *subject) {
	s.app.Exec(authoredSchema)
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
			out, err := runAuthored(s.T, s.pool.Write, c[0])
			if err != nil {
				s.Fatalf("%s: %v", c[0], err)
			}
			var got []byte
			for _, column := range out.Columns {
				got = append(got, column.Name+" "...)
			}
			for _, row := range out.Rows {
				for i, cell := range row {
					got, err = out.Columns[i].TypeOf(cell).Append(got, cell)
					if err != nil {
						s.Fatal(err)
					}
					got = append(got, ' ')
				}
			}
			if got := fmt.Sprintf("%smore=%v affected=%d", got, out.More, out.Affected); got != c[1] {
				s.Errorf("%s:\n got %s\nwant %s", c[0], got, c[1])
			}
		}
	}
	for _, text := range []string{"SELECT nope FROM t", "SELECT 1 FROM nope", "SELECT FROM WHERE", "SELECT :unbound"} {
		if _, err := runAuthored(s.T, s.pool.Write, text); !db.Is(err, db.BadStatement) {
			s.Errorf("%s: got %v, want a BadStatement", text, err)
		}
	}
	if _, err := runAuthored(s.T, s.pool.Write, "INSERT INTO t (id) VALUES (:one)"); !db.Is(err, db.Duplicate) {
		s.Errorf("got %v, want a Duplicate", err)
	}
}

func readOnlyClause(s *subject) {
	s.app.Exec(authoredSchema)
	for _, statement := range s.setUp {
		s.app.Exec(statement)
	}
	writes := append([]string{"DELETE FROM t", "UPDATE t SET zip = 'x'"}, s.hiddenWrites...)
	for _, text := range writes {
		if _, err := runAuthored(s.T, s.pool.ReadOnly, text); !db.Is(err, db.WriteRefused) {
			s.Errorf("%s: got %v, want WriteRefused", text, err)
		}
	}
	if err := s.pool.ReadOnly(s.Context(), func(c *db.Conn) error { return c.Run(s.Context(), "DROP TABLE t") }); !db.Is(err, db.WriteRefused) {
		s.Errorf("DROP: got %v, want WriteRefused", err)
	}
	err := s.pool.ReadOnly(s.Context(), func(c *db.Conn) error {
		for id := range 2 {
			if n, err := c.Value(s.Context(), db.NewSQL(c, "SELECT COUNT(*) FROM t")); err != nil || n.Int() != 3 {
				s.Errorf("the snapshot has %v rows (%v), want 3", n, err)
			}
			s.app.Exec(fmt.Sprintf("INSERT INTO t (id) VALUES (%d)", 10+id))
		}
		return nil
	})
	if err != nil {
		s.Fatal(err)
	}
	if out, err := runAuthored(s.T, s.pool.Write, "DELETE FROM t"); err != nil || out.Affected != 5 {
		s.Errorf("a write after the snapshots: got %+v, %v", out, err)
	}
}
