package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

func (c *connection) Queue(s *db.SQL) { c.queue = append(c.queue, s) }

// QueueSchemaCheck fails by a cast, whose message the server logs: plain SQL has no other way to raise an error.
func (c *connection) QueueSchemaCheck(version string) {
	c.Queue(db.NewSQL(c.d, "SELECT ('Postern starts again, since the schema has changed: ' || version)::int FROM (", schemaVersionQuery, " OFFSET 0) now (version) WHERE version <> ").BindText(version))
}

func (c *connection) QueueLock(t *catalog.Table) {
	c.Queue(db.NewSQL(c.d, "LOCK TABLE ", t.SQL, " IN ROW EXCLUSIVE MODE NOWAIT"))
}

func (c *connection) QueueFailed() bool {
	failed := c.queueFailed
	c.queueFailed = false
	return failed
}

var errQueued = errors.New("a statement that was sent ahead failed")

// bound is a statement with its values. queued is set if nobody waits for it.
type bound struct {
	statement
	params  [][]byte
	formats []int16
	queued  bool
}

// run runs a statement, after any that are queued, and calls each for every row until it returns false.
func (c *connection) run(ctx context.Context, s *db.SQL, each func([]value.Value) bool) (commandResult, error) {
	last, err := bind(s)
	if err != nil {
		return commandResult{}, err
	}
	// What follows a statement that may not have run could be outside the transaction, or its savepoint.
	if c.unconfirmed > 0 && string(s.Bytes()) != "ROLLBACK" {
		return commandResult{}, errQueued
	} else if c.unconfirmed > 0 {
		c.queue = nil
	}
	c.unconfirmed = len(c.queue)
	c.Queue(s)
	all := c.queue
	c.queue = nil
	trip := make([]bound, 0, len(all))
	for i, s := range all {
		b := last
		if i < len(all)-1 {
			b, err = bind(s)
			b.queued = true
			if err != nil {
				c.queueFailed = true
				return commandResult{}, err
			}
		}
		var isReady bool
		b.statement, isReady = c.ready(s)
		if !isReady { // to prepare one can fail, or wait, so those before it go first
			if _, err := c.send(ctx, trip, nil); err != nil {
				return commandResult{}, err
			}
			trip = trip[:0]
			b.statement, err = c.prepare(ctx, s)
			if err != nil {
				return commandResult{}, c.blame(b, err)
			}
		}
		trip = append(trip, b)
	}
	return c.send(ctx, trip, each)
}

// blame returns the error of a statement. One that was queued is not the caller's to explain.
func (c *connection) blame(b bound, err error) error {
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && b.queued && !c.conn.IsClosed() {
		c.queueFailed = true
		return errQueued
	}
	return c.check(err)
}

// send runs some statements in one round trip, and stops at the first that fails.
func (c *connection) send(ctx context.Context, trip []bound, each func([]value.Value) bool) (result commandResult, err error) {
	if len(trip) == 0 {
		return result, nil
	}
	p := c.conn.StartPipeline(ctx)
	settingsAt, setsFirst := 0, false
	if strings.HasPrefix(trip[0].text, "BEGIN") { // its isolation level must come before any query
		settingsAt = 1
	}
	for i := range len(trip) + 1 {
		if i == settingsAt {
			setsFirst = c.queueSettings(ctx, p)
		}
		if i < len(trip) {
			trip[i].send(p, trip[i].params, trip[i].formats)
		}
	}
	err = p.Sync()
	current := trip[0]
	for i := 0; i < len(trip) && err == nil; i++ {
		current = trip[i]
		var reader *pgconn.ResultReader
		reader, err = nextAnswer[*pgconn.ResultReader](p, setsFirst && i == settingsAt)
		if err == nil && current.queued {
			_, err = reader.Close()
			if err == nil {
				c.unconfirmed--
			}
		} else if err == nil {
			result, err = readRows(reader, each)
		}
	}
	err = cmp.Or(err, p.Close())
	c.trackSettings(result.tag, err)
	return result, c.blame(current, err)
}
