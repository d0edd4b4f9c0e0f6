package db

import (
	"context"
	"strings"
	"testing"
	"time"
)

// Counting a whole table is one step, so these take seconds and are too few for any progress handler.
func TestSQLiteStopsInsideACount(t *testing.T) {
	db := emptySQLite(t)
	err := db.With(t.Context(), func(c *Conn) error {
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
	err = db.With(ctx, func(c *Conn) error {
		_, err := c.Value(ctx, NewSQL(c, "SELECT 0", strings.Repeat(" + (SELECT count(*) FROM big)", 12)))
		return err
	})
	if !Is(err, Timeout) {
		t.Errorf("got %v, want a time-out", err)
	}
}

// A snapshot holds its lock between statements, however short each is.
func TestSQLiteSnapshotGivesWayToAWriter(t *testing.T) {
	db := emptySQLite(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	write := func(text string) error { return db.Write(ctx, func(c *Conn) error { return c.Run(ctx, text) }) }
	if err := write("CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT i FROM n"); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	err := db.ReadOnly(ctx, func(c *Conn) error {
		sum := NewSQL(c, "SELECT sum(i) FROM t")
		_, err := c.Value(ctx, sum)
		go func() { written <- write("DELETE FROM t") }()
		for err == nil {
			_, err = c.Value(ctx, sum)
		}
		return err
	})
	if !Is(err, Yielded) {
		t.Errorf("the read: got %v, want it to yield", err)
	}
	if err := <-written; err != nil {
		t.Errorf("the write: %v", err)
	}
}
