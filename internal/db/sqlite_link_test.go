package db

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/postern/postern/internal/value"
)

func emptySQLite(t testing.TB) *DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "empty.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	db, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestSQLiteStopsAtAnyStep(t *testing.T) {
	db := emptySQLite(t)
	// The query gives that many rows, and then looks for another forever.
	spin := func(ctx context.Context, rows int64, atLastRow func()) error {
		return db.With(ctx, func(c *Conn) error {
			s := NewSQL(c, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i <= ").Bind(value.Int(rows))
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
		if err := spin(ctx, rows, func() {}); !Is(err, Timeout) {
			t.Errorf("after %d rows: got %v, want a time-out", rows, err)
		}
		cancel()
		ctx, cancel = context.WithCancel(t.Context())
		if err := spin(ctx, rows+1, cancel); !Is(err, Canceled) {
			t.Errorf("after %d rows: got %v, want a cancellation", rows+1, err)
		}
		cancel()
	}
}

func TestSQLiteInterruptSparesTheNextStatement(t *testing.T) {
	db := emptySQLite(t)
	for range 300 {
		ctx, cancel := context.WithCancel(t.Context())
		_ = db.With(ctx, func(c *Conn) error { // which may end before or after the interrupt
			return c.Query(ctx, NewSQL(c, "SELECT 1"), func([]value.Value) error { cancel(); return nil })
		})
		cancel()
		err := db.With(t.Context(), func(c *Conn) error {
			_, err := c.Rows(t.Context(), NewSQL(c, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) SELECT i FROM n"))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkSQLiteShortQuery(b *testing.B) {
	ctx := b.Context()
	err := emptySQLite(b).With(ctx, func(c *Conn) (err error) {
		s := NewSQL(c, "SELECT 1 UNION ALL SELECT 2")
		for b.Loop() {
			if err = c.Query(ctx, s, func([]value.Value) error { return nil }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
}
