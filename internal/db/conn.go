package db

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern/postern/internal/value"
)

// ErrStop is what a row callback returns to end a query early with no error.
var ErrStop = errors.New("stop reading rows")

// Conn is one connection, lent to one goroutine. Its errors from the database are *Fault.
type Conn struct {
	*DB
	link     link
	broken   bool
	spent    bool // it works, but is not to be lent again
	readOnly bool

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
	err := c.link.query(ctx, s, func(row []value.Value) bool {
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

// Exec runs a statement that returns no rows.
func (c *Conn) Exec(ctx context.Context, s *SQL) (Result, error) {
	result, err := c.link.exec(ctx, s)
	return result, c.check(ctx, err)
}

// Run runs fixed SQL text.
func (c *Conn) Run(ctx context.Context, text string) error {
	_, err := c.Exec(ctx, &SQL{text: []byte(text)})
	return err
}

// Try runs work inside the open transaction, and takes back only that work if it fails.
func (c *Conn) Try(ctx context.Context, work func() error) (failed, err error) {
	if err := c.Run(ctx, "SAVEPOINT postern_try"); err != nil {
		return nil, err
	}
	if failed = work(); failed != nil {
		// Some errors end the whole transaction; then this fails, and nothing may be reported as kept.
		if c.Run(ctx, "ROLLBACK TO SAVEPOINT postern_try") != nil {
			return failed, failed
		}
	}
	return failed, c.Run(ctx, "RELEASE SAVEPOINT postern_try")
}

// CheckDeferred returns the fault that committing the open transaction would meet in a deferred constraint.
func (c *Conn) CheckDeferred(ctx context.Context) error {
	if statement := c.Traits().checkDeferred; statement != "" {
		return c.Run(ctx, statement)
	}
	if l, ok := c.link.(*sqliteLink); ok {
		return l.checkDeferred()
	}
	return nil
}

// Defers reports whether a constraint can wait for the commit. Only then may calls of Try be nested.
func (c *Conn) Defers() bool {
	_, isSQLite := c.link.(*sqliteLink)
	return isSQLite || c.Traits().checkDeferred != ""
}

func (c *Conn) transact(ctx context.Context, begin string, work func(*Conn) error) error {
	err := c.Run(ctx, begin)
	if err == nil {
		err = work(c)
	}
	// Once begun, a commit or a rollback is seen through, whatever becomes of the call.
	ending := context.WithoutCancel(ctx)
	if !c.Traits().oneWriter {
		var cancel context.CancelFunc
		ending, cancel = context.WithTimeout(ending, time.Minute)
		defer cancel()
	}
	if err == nil {
		err = c.commit(ctx, ending)
		if err == nil || Is(err, Uncertain) {
			return err
		}
	}
	if c.Run(ending, "ROLLBACK") != nil {
		c.broken = true
	}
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
