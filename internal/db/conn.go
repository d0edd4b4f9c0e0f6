package db

import (
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/value"
)

// ErrStop is what a row callback returns to end a query early with no error.
var ErrStop = errors.New("stop reading rows")

// Conn is one connection, lent to one goroutine. Its errors from the database are *Fault.
type Conn struct {
	*DB
	conn     DriverConn
	queuer   Queuer    // conn, if statements may be queued on it
	pipeline Pipeliner // likewise
	broken   bool
	discard  bool // it works, but is not to be lent again
	readOnly bool
	// nothingDeferrable is the word of a catalog that was checked on this connection, since it was lent.
	nothingDeferrable bool

	beforeCommit func() error
}

// Result is what a statement did.
type Result struct {
	Rows   int64
	LastID int64
}

// Query calls each for every row. The slice is reused, and each must not use the connection.
func (c *Conn) Query(ctx context.Context, s *SQL, each func(row []value.Value) error) error {
	var stopped error
	err := c.conn.Query(ctx, s, func(row []value.Value) bool {
		stopped = each(row)
		return stopped == nil
	})
	if stopped != nil && !errors.Is(stopped, ErrStop) {
		return stopped
	}
	return c.check(ctx, err)
}

// Rows returns all of a query's rows.
func (c *Conn) Rows(ctx context.Context, s *SQL) ([][]value.Value, error) {
	var rows [][]value.Value
	err := c.Query(ctx, s, func(row []value.Value) error {
		rows = append(rows, slices.Clone(row))
		return nil
	})
	return rows, err
}

// Value returns the first cell of a query's first row, or NULL if it has no rows.
func (c *Conn) Value(ctx context.Context, s *SQL) (value.Value, error) {
	var v value.Value
	err := c.Query(ctx, s, func(row []value.Value) error {
		v = row[0]
		return ErrStop
	})
	return v, err
}

// Probe is Query for a statement that may well fail. It returns a fault of an expected kind apart, and such a
// fault costs neither the connection nor the catalog.
func (c *Conn) Probe(ctx context.Context, s *SQL, each func(row []value.Value), expected ...FaultKind) (*Fault, error) {
	err := c.conn.Query(ctx, s, func(row []value.Value) bool {
		each(row)
		return true
	})
	if err == nil {
		return nil, nil
	}
	if fault := c.fault(ctx, err); slices.Contains(expected, fault.Kind) {
		return fault, nil
	}
	return nil, c.check(ctx, err)
}

// Exec runs a statement that returns no rows.
func (c *Conn) Exec(ctx context.Context, s *SQL) (Result, error) {
	result, err := c.conn.Exec(ctx, s)
	return result, c.check(ctx, err)
}

// Run runs fixed SQL text.
func (c *Conn) Run(ctx context.Context, text string) error {
	_, err := c.Exec(ctx, &SQL{text: []byte(text)})
	return err
}

// check turns a driver's error into a Fault, and notes what it says of the connection and the catalog.
func (c *Conn) check(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	fault := c.fault(ctx, err)
	if c.readOnly && fault.Kind == ReadOnly {
		fault.Kind = WriteRefused
	}
	switch fault.Kind {
	case Unavailable, Damaged, Canceled, Timeout:
		c.broken = true
	case ReadOnly:
		c.broken = true
		c.dropIdle()
	case SchemaChanged:
		c.broken = true // its prepared statements are stale
		c.catalog.Store(nil)
	default:
	}
	return fault
}

// dropIdle closes the idle connections. One that was made to a read-only file, or to a server that has
// since become a replica, stays read-only whatever its DSN now leads to.
func (db *DB) dropIdle() { db.pool.closeIdle(func(int) bool { return true }) }
