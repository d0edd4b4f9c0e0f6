package db

import (
	"context"
	"errors"
)

// readOnlySQL has an engine refuse writes: session puts a connection in read-only mode, and begin starts a
// transaction with one snapshot. MySQL needs both, since DDL would end the transaction and then run.
// PostgreSQL needs only begin, and its session may be the application's too.
var readOnlySQL = map[string]struct{ session, begin string }{
	"sqlite":   {"PRAGMA query_only = ON", "BEGIN"},
	"postgres": {"", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"},
	"mysql":    {"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "START TRANSACTION READ ONLY"},
}

// errEndSnapshot has a transaction roll back, which also takes back any setting that it changed.
var errEndSnapshot = errors.New("end the snapshot")

// ReadOnly runs work on one snapshot, in which the database refuses every write with a WriteRefused
// fault. Its connection is in read-only mode.
func (db *DB) ReadOnly(ctx context.Context, work func(*Conn) error) error {
	if outer := db.outerConn(ctx); outer != nil {
		return outer.nest(ctx, work)
	}
	err := db.lend(ctx, toReadOnly, func(c *Conn) error {
		c.readOnly = true
		return c.transact(ctx, readOnlySQL[db.Name()].begin, func(c *Conn) error {
			if err := work(c); err != nil {
				return err
			}
			return errEndSnapshot
		})
	})
	if errors.Is(err, errEndSnapshot) {
		return nil
	}
	return err
}
