// Package dbtest holds the tests that each engine runs with the help of its own driver, and catalogs that need no database.
package dbtest

import (
	"context"
	"testing"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

// Prepare has the engine prepare a text, and run nothing. It returns how many parameters the engine finds,
// and whether it finds a second statement.
type Prepare func(ctx context.Context, conn db.DriverConn, text string) (params int, more bool, err error)

// FuzzSyntax checks an engine's Syntax against its own lexer. Where the engine can prepare a statement that
// ParseAuthored took, it must find one statement with as many parameters.
func FuzzSyntax(f *testing.F, engine db.Engine, prepare Prepare) {
	for _, seed := range []string{
		`SELECT :a, ':b'':c' AS ":d", :a -- :f;` + "\n /* :g; */ ; -- end",
		`/* first */ SELECT 1 WHERE (:ação) IS NULL OR 2.5e1 > :n`,
		`SELECT :a::int, $$ :b; $$, $x$ $$ :c $x$, E'\' :d', '\', (ARRAY[1])[:i] /* /* :f */ :g */`,
		"SELECT 1 a$b$ -- :a\r, :b", "SELECT 1 `:a`, '\\\\', 1--:b, @@version # :c", "SELECT 1 [:a], x'00', '\\', :c /* /* */, :d",
		"SELECT:a LIMIT:n", "SELECT E'a' --\n'\\', :a, \\''", "SELECT 1--\x7f:a", "SELECT 1$$ :a $$", "SELECT /*+ :a */ N'b', U&'c'",
	} {
		f.Add(seed)
	}
	db.Register(engine)
	driver, err := engine.Open(testkit.NewProject(f).Database(engine.Name).DSN)
	if err != nil {
		f.Fatal(err)
	}
	conn, err := driver.Connect(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = conn.Close() })
	f.Fuzz(func(t *testing.T, text string) {
		a, err := db.ParseAuthored(engine.Name, text)
		if err != nil {
			return
		}
		if _, err := db.ParseAuthored(engine.Name, text+"\n;COMMIT"); err == nil {
			t.Fatal("a second statement was taken")
		}
		args := map[string]value.Value{}
		for _, name := range a.Names() {
			args[name] = value.Value{}
		}
		s, err := a.Bind(driver, args)
		if err != nil {
			t.Fatal(err)
		}
		if params, more, err := prepare(t.Context(), conn, s.String()); more || err == nil && params != len(s.Args()) {
			t.Errorf("in %q the lexer finds %d parameters, and the engine %d; more statements: %t", s, len(s.Args()), params, more)
		}
	})
}
