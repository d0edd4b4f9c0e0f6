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

// request is a statement to be sent. each, unless nil, takes its rows, and out its columns. queued is set if nobody
// waits for it, and then rows, unless 0, is how many it must reach.
type request struct {
	sql    *db.SQL
	each   func([]value.Value) bool
	out    *db.Outcome
	queued bool
	rows   int
}

func (c *connection) Queue(s *db.SQL) { c.QueueAuthored(s, nil, nil) }

func (c *connection) QueueAuthored(s *db.SQL, out *db.Outcome, each func([]value.Value) bool) {
	c.queue = append(c.queue, request{sql: s, each: each, out: out, queued: true})
}

func (c *connection) QueueCounted(s *db.SQL, rows int) {
	c.queue = append(c.queue, request{sql: s, queued: true, rows: rows})
}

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

// bound is a request that is ready to be sent.
type bound struct {
	request
	statement
	params  [][]byte
	formats []int16
}

// run runs a request, after any that are queued.
func (c *connection) run(ctx context.Context, r request) (pgconn.CommandTag, error) {
	last, err := bind(r)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	queue := c.queue
	c.queue = nil
	// What follows a statement that may not have run could be outside the transaction, or its savepoint.
	if c.unconfirmed > 0 && string(r.sql.Bytes()) != "ROLLBACK" {
		return pgconn.CommandTag{}, db.ErrQueued
	} else if c.unconfirmed > 0 {
		queue = nil
	}
	c.unconfirmed = len(queue)
	all := make([]bound, len(queue), len(queue)+1)
	for i, r := range queue {
		all[i], err = bind(r)
		if r.rows > 0 && string(last.sql.Bytes()) == "COMMIT" { // which would run before the count is known
			err = db.ErrQueued
		}
		if err != nil {
			c.queueFailed = true
			return pgconn.CommandTag{}, err
		}
	}
	all = append(all, last)
	sent := 0
	for i := range all {
		var isReady bool
		all[i].statement, isReady = c.ready(all[i].sql)
		if isReady {
			continue
		}
		// To prepare one can fail, or wait, so those before it go first.
		if _, err := c.send(ctx, all[sent:i]); err != nil {
			return pgconn.CommandTag{}, err
		}
		sent = i
		all[i].statement, err = c.prepare(ctx, all[i].sql)
		if err != nil {
			return pgconn.CommandTag{}, c.blame(all[i], err)
		}
	}
	return c.send(ctx, all[sent:])
}

// blame returns the error of a statement. One that was queued is not the caller's to explain.
func (c *connection) blame(b bound, err error) error {
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && b.queued && !c.conn.IsClosed() {
		c.queueFailed = true
		return db.ErrQueued
	}
	return c.check(err)
}

// send runs some statements in one round trip, and stops at the first that fails.
func (c *connection) send(ctx context.Context, trip []bound) (tag pgconn.CommandTag, err error) {
	if len(trip) == 0 {
		return tag, nil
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
		if err == nil {
			tag, err = current.read(reader)
		}
		if current.out != nil { // an author's statement may have changed any setting
			c.current = limits{}
		}
		if err == nil && current.rows > 0 && tag.RowsAffected() != int64(current.rows) {
			c.queueFailed, err = true, db.ErrQueued
		}
		if err == nil && current.queued {
			c.unconfirmed--
		}
	}
	err = cmp.Or(err, p.Close())
	c.trackSettings(tag, err)
	return tag, c.blame(current, err)
}
