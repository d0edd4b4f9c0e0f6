package mysql

import (
	"context"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// queueing is a connection to MariaDB, which takes several statements with values as one compound statement.
type queueing struct {
	*connection
	queue []queued
	// doubtful is set once a queued statement may not have run, until the transaction is rolled back.
	doubtful, failed bool
}

// queued is a statement that must reach so many rows, unless that is 0.
type queued struct {
	*db.SQL
	rows int
}

func (c *queueing) Queue(s *db.SQL)                  { c.QueueCounted(s, 0) }
func (c *queueing) QueueCounted(s *db.SQL, rows int) { c.queue = append(c.queue, queued{s, rows}) }

func (c *queueing) QueueFailed() bool {
	failed := c.failed
	c.failed = false
	return failed
}

func (c *queueing) Query(ctx context.Context, s *db.SQL, each func([]value.Value) bool) error {
	return c.afterQueue(ctx, s, func() error { return c.connection.Query(ctx, s, each) },
		func(block *db.SQL) error { return c.connection.Query(ctx, block.Add("END"), each) })
}

func (c *queueing) Exec(ctx context.Context, s *db.SQL) (result db.Result, err error) {
	if string(s.Bytes()) == "ROLLBACK" {
		c.queue, c.doubtful = nil, false
	}
	err = c.afterQueue(ctx, s, func() (err error) {
		result, err = c.connection.Exec(ctx, s)
		return err
	}, func(block *db.SQL) error {
		return c.connection.Query(ctx, block.Add("SELECT ROW_COUNT(), LAST_INSERT_ID(); END"), func(row []value.Value) bool {
			result = db.Result{Rows: row[0].Int(), LastID: row[1].Int()}
			return true
		})
	})
	return result, err
}

// afterQueue runs a statement after those that are queued: together, given their block but for its end, or else alone.
func (c *queueing) afterQueue(ctx context.Context, s *db.SQL, alone func() error, together func(block *db.SQL) error) error {
	queue := c.queue
	c.queue = nil
	switch {
	case c.doubtful:
		return db.ErrQueued
	case len(queue) == 0:
		return alone()
	case c.canJoin(ctx, queue, s):
		return c.settle(ctx, together(c.block(append(queue, queued{SQL: s}))))
	}
	for _, q := range queue {
		result, err := c.connection.Exec(ctx, q.SQL)
		if err == nil && q.rows > 0 && result.Rows != int64(q.rows) {
			err = db.ErrQueued
		}
		if err != nil {
			return c.settle(ctx, err)
		}
	}
	return alone()
}

// canJoin reports whether a statement can be prepared, and needs no other time zone than those before it.
func (c *queueing) canJoin(ctx context.Context, queue []queued, s *db.SQL) bool {
	differs := slices.ContainsFunc(queue, func(q queued) bool { return q.AsApplication != s.AsApplication })
	return len(s.Args()) > 0 && (!differs || c.isInUTC(ctx))
}

func (c *queueing) block(all []queued) *db.SQL {
	block := db.NewSQL(c.d, "BEGIN NOT ATOMIC ")
	for _, q := range all {
		block.Append(q.SQL).Add("; ").AsApplication = q.AsApplication
		if q.rows > 0 {
			block.Add("IF ROW_COUNT() <> ", strconv.Itoa(q.rows), " THEN SIGNAL SQLSTATE '45000'; END IF; ")
		}
	}
	return block
}

// settle takes the outcome of queued statements. A wait that ran out, or a lost connection, is the same whichever of them met it.
func (c *queueing) settle(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	c.doubtful = true
	if fault := c.d.Classify(err); ctx.Err() != nil || fault != nil && slices.Contains([]db.FaultKind{db.Busy, db.Timeout, db.Unavailable}, fault.Kind) {
		return err
	}
	c.failed = true
	return db.ErrQueued
}
