package db

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

// fuzzAuthored checks the lexer against the engine's own. Where the engine can prepare a statement that
// the lexer took, it must find one statement with as many parameters. Nothing is run.
func fuzzAuthored(f *testing.F, engine string) {
	for _, seed := range []string{
		`SELECT :a, ':b'':c' AS ":d", :a -- :f;` + "\n /* :g; */ ; -- end",
		`/* first */ SELECT 1 WHERE (:ação) IS NULL OR 2.5e1 > :n`,
		`SELECT :a::int, $$ :b; $$, $x$ $$ :c $x$, E'\' :d', '\', (ARRAY[1])[:i] /* /* :f */ :g */`,
		"SELECT 1 a$b$ -- :a\r, :b", "SELECT 1 `:a`, '\\\\', 1--:b, @@version # :c", "SELECT 1 [:a], x'00', '\\', :c /* /* */, :d",
		"SELECT:a LIMIT:n", "SELECT E'a' --\n'\\', :a, \\''", "SELECT 1--\x7f:a", "SELECT 1$$ :a $$", "SELECT /*+ :a */ N'b', U&'c'",
	} {
		f.Add(seed)
	}
	db, err := Open(testkit.NewProject(f).Database(engine).DSN)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = db.Close() })
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAuthored(engine, text)
		if err != nil {
			return
		}
		if _, err := ParseAuthored(engine, text+"\n;COMMIT"); err == nil {
			t.Fatal("a second statement was taken")
		}
		args := map[string]value.Value{}
		for _, name := range a.Names() {
			args[name] = value.Value{}
		}
		s, err := a.bind(db, args)
		if err != nil {
			t.Fatal(err)
		}
		err = db.With(t.Context(), func(c *Conn) error {
			if params, more, err := prepareOnly(t.Context(), c, s.String()); more || err == nil && params != len(s.args) {
				t.Errorf("in %q the lexer finds %d parameters, and the engine %d; more statements: %t", s, len(s.args), params, more)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

// prepareOnly returns how many parameters the engine finds, and whether it finds a second statement.
func prepareOnly(ctx context.Context, c *Conn, text string) (params int, more bool, err error) {
	switch l := c.link.(type) {
	case *postgresLink:
		described, err := l.conn.Prepare(ctx, "", text, nil)
		if err != nil {
			failure, _ := errors.AsType[*pgconn.PgError](err)
			return 0, failure != nil && failure.Code == "42601" && failure.Routine == "exec_parse_message", err
		}
		return len(described.ParamOIDs), false, nil
	case *mysqlLink:
		stmt, err := l.conn.PrepareContext(ctx, text)
		if err != nil {
			return 0, false, err
		}
		defer stmt.Close()
		return stmt.NumInput(), false, nil
	}
	tls := libc.NewTLS()
	defer tls.Close()
	source, err := libc.CString(text)
	if err != nil {
		return 0, false, err
	}
	defer libc.Xfree(tls, source)
	const size = 8 // of a pointer, at most
	out := tls.Alloc(2 * size)
	defer tls.Free(2 * size)
	if sqlite3.Xsqlite3_prepare_v2(tls, c.link.(*sqliteLink).handle, source, -1, out, out+size) != sqlite3.SQLITE_OK {
		return 0, false, errors.New("SQLite cannot prepare it")
	}
	stmt, tail := libc.AtomicLoadPUintptr(out), libc.GoString(libc.AtomicLoadPUintptr(out+size))
	defer sqlite3.Xsqlite3_finalize(tls, stmt)
	return int(sqlite3.Xsqlite3_bind_parameter_count(tls, stmt)), strings.TrimSpace(tail) != "", nil
}

func FuzzAuthoredSQLite(f *testing.F)   { fuzzAuthored(f, "sqlite") }
func FuzzAuthoredPostgres(f *testing.F) { fuzzAuthored(f, "postgres") }
func FuzzAuthoredMySQL(f *testing.F)    { fuzzAuthored(f, "mysql") }
