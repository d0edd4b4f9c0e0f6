package db

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// ErrQueued is the error of a statement when one that was sent ahead of it may have failed. The work is then done again.
var ErrQueued = errors.New("a statement that was sent ahead may have failed")

// Queuer is a DriverConn that can send a statement in the round trip of the next.
type Queuer interface {
	// Queue holds a statement back, to be sent ahead of the next that is run. If it fails, that one does not run.
	Queue(s *SQL)
	// QueueCounted is Queue for a statement that counts as failed unless it reaches that many rows. The next one may run all the same,
	// but no commit does.
	QueueCounted(s *SQL, rows int)
	// QueueFailed reports whether the server may have refused a queued statement since it was last asked.
	QueueFailed() bool
}

// Pipeliner is a Queuer that takes any statement, and tells which one failed.
type Pipeliner interface {
	Queuer
	// QueueAuthored is Queue for what would else go to QueryAuthored.
	QueueAuthored(s *SQL, out *Outcome, each func([]value.Value) bool)
	// QueueSchemaCheck queues a statement that fails unless the schema has a version.
	QueueSchemaCheck(version string)
	// QueueLock queues a statement that fails unless rows can be added to a table with no wait.
	QueueLock(t *catalog.Table)
}

// Pipelined returns the same pool, whose transactions do not wait for the statements that seldom fail. If one does, the
// transaction is rolled back, and its work is done again step by step. So that work must touch nothing but the database.
func (db *DB) Pipelined() *DB {
	theirs := *db
	theirs.pipelined = true
	return &theirs
}

// inTransaction lends a connection for work, which it runs between begin and a commit.
func (db *DB) inTransaction(ctx context.Context, to purpose, begin string, work func(*Conn) error) error {
	again := false
	attempt := func(pipelined bool) error {
		return db.lend(ctx, to, func(c *Conn) error {
			c.readOnly = to == toReadOnly
			if pipelined {
				c.queuer, _ = c.conn.(Queuer)
				c.pipeline, _ = c.conn.(Pipeliner)
			}
			err := c.transact(ctx, begin, work)
			again = c.queuer != nil && c.queuer.QueueFailed()
			return err
		})
	}
	if err := attempt(db.pipelined); !again {
		return err
	}
	return attempt(false)
}

// Pipelines reports whether the connection holds statements back.
func (c *Conn) Pipelines() bool { return c.pipeline != nil }

// runSoon is Run for a statement whose outcome need not be known before the next one's, given the queue that may take it, or nil.
func (c *Conn) runSoon(ctx context.Context, queue Queuer, text string) error {
	if queue == nil {
		return c.Run(ctx, text)
	}
	queue.Queue(&SQL{text: []byte(text)})
	return nil
}

// ExecSoon is Exec for a statement that seldom fails, and all but always reaches that many rows. Another must follow before the commit.
func (c *Conn) ExecSoon(ctx context.Context, s *SQL, rows int) (Result, error) {
	if c.queuer == nil {
		return c.Exec(ctx, s)
	}
	c.queuer.QueueCounted(s, rows)
	return Result{Rows: int64(rows)}, nil
}

// LateBeginner is a DriverConn that can start a transaction in the round trip of its first statement.
type LateBeginner interface {
	// BeginWithNext has a statement run before any other does.
	BeginWithNext(begin string)
}

func (c *Conn) begin(ctx context.Context, text string) error {
	if conn, ok := c.conn.(LateBeginner); ok {
		conn.BeginWithNext(text)
		return nil
	}
	return c.runSoon(ctx, c.pipeline, text)
}

// InsertSoon adds rows with new keys to a table, which is nil if it is newer than the catalog. Where that is sure not to
// wait, the statement may travel with the commit: nothing that waits may come after the last check.
func (c *Conn) InsertSoon(ctx context.Context, into *catalog.Table, insert *SQL) error {
	if c.pipeline == nil || into == nil || len(into.Triggers) > 0 {
		_, err := c.Exec(ctx, insert)
		return err
	}
	c.pipeline.QueueLock(into)
	c.pipeline.Queue(insert)
	return nil
}
