package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dbtest"
	"github.com/postern/postern/internal/value"
)

func init() { db.Register(Engine()) }

func emptyFile(t testing.TB) *db.DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "empty.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	pool, err := db.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func TestSQLiteStopsAtAnyStep(t *testing.T) {
	pool := emptyFile(t)
	// The query gives that many rows, and then looks for another forever.
	spin := func(ctx context.Context, rows int64, atLastRow func()) error {
		return pool.With(ctx, func(c *db.Conn) error {
			s := db.NewSQL(c, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i <= ").Bind(value.Int(rows))
			return c.Query(ctx, s, func(row []value.Value) error {
				if row[0].Int() == rows {
					atLastRow()
				}
				return nil
			})
		})
	}
	for rows := range int64(4) {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if err := spin(ctx, rows, func() {}); !db.Is(err, db.Timeout) {
			t.Errorf("after %d rows: got %v, want a time-out", rows, err)
		}
		cancel()
		ctx, cancel = context.WithCancel(t.Context())
		if err := spin(ctx, rows+1, cancel); !db.Is(err, db.Canceled) {
			t.Errorf("after %d rows: got %v, want a cancellation", rows+1, err)
		}
		cancel()
	}
}

func TestSQLiteInterruptSparesTheNextStatement(t *testing.T) {
	pool := emptyFile(t)
	for range 300 {
		ctx, cancel := context.WithCancel(t.Context())
		_ = pool.With(ctx, func(c *db.Conn) error { // which may end before or after the interrupt
			return c.Query(ctx, db.NewSQL(c, "SELECT 1"), func([]value.Value) error { cancel(); return nil })
		})
		cancel()
		err := pool.With(t.Context(), func(c *db.Conn) error {
			_, err := c.Rows(t.Context(), db.NewSQL(c, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) SELECT i FROM n"))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkSQLiteShortQuery(b *testing.B) {
	ctx := b.Context()
	err := emptyFile(b).With(ctx, func(c *db.Conn) (err error) {
		s := db.NewSQL(c, "SELECT 1 UNION ALL SELECT 2")
		for b.Loop() {
			err = c.Query(ctx, s, func([]value.Value) error { return nil })
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
}

// Counting a whole table is one step, so these take seconds and are too few for any progress handler.
func TestSQLiteStopsInsideACount(t *testing.T) {
	pool := emptyFile(t)
	err := pool.With(t.Context(), func(c *db.Conn) error {
		for _, statement := range []string{"PRAGMA page_size = 512", "CREATE TABLE big (pad)",
			"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000) INSERT INTO big SELECT zeroblob(400) FROM n"} {
			if err := c.Run(t.Context(), statement); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	err = pool.With(ctx, func(c *db.Conn) error {
		_, err := c.Value(ctx, db.NewSQL(c, "SELECT 0", strings.Repeat(" + (SELECT count(*) FROM big)", 12)))
		return err
	})
	if !db.Is(err, db.Timeout) {
		t.Errorf("got %v, want a time-out", err)
	}
}

// A snapshot holds its lock between statements, however short each is.
func TestSQLiteSnapshotGivesWayToAWriter(t *testing.T) {
	pool := emptyFile(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	write := func(text string) error { return pool.Write(ctx, func(c *db.Conn) error { return c.Run(ctx, text) }) }
	if err := write("CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT i FROM n"); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	err := pool.ReadOnly(ctx, func(c *db.Conn) error {
		sum := db.NewSQL(c, "SELECT sum(i) FROM t")
		_, err := c.Value(ctx, sum)
		go func() { written <- write("DELETE FROM t") }()
		for err == nil {
			_, err = c.Value(ctx, sum)
		}
		return err
	})
	if !db.Is(err, db.Yielded) {
		t.Errorf("the read: got %v, want it to yield", err)
	}
	if err := <-written; err != nil {
		t.Errorf("the write: %v", err)
	}
}

func FuzzSyntax(f *testing.F) {
	dbtest.FuzzSyntax(f, Engine(), func(_ context.Context, conn db.DriverConn, text string) (int, bool, error) {
		c := conn.(*connection)
		source, err := libc.CString(text)
		if err != nil {
			return 0, false, err
		}
		defer libc.Xfree(c.tls, source)
		stmt, rest, err := c.compile(source)
		if err != nil {
			return 0, false, err
		}
		defer sqlite3.Xsqlite3_finalize(c.tls, stmt)
		return int(sqlite3.Xsqlite3_bind_parameter_count(c.tls, stmt)), strings.TrimSpace(libc.GoString(rest)) != "", nil
	})
}
