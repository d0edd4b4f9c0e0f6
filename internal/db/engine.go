package db

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/value"
)

// Engine is one kind of database.
type Engine struct {
	// Name is the scheme of its DSNs, as [dsn.EngineOf] gives it.
	Name   string
	Syntax *Syntax
	// Open checks a DSN. It does not connect, and its errors quote no password.
	Open func(dsn string) (Driver, error)
}

var engines = map[string]Engine{}

// Register makes an engine known. It must come before any concurrent use of this package.
func Register(e Engine) { engines[e.Name] = e }

var errNoEngines = errors.New("this program has no database engine: it must import internal/db/engines")

func driverOf(address string) (Driver, error) {
	if len(engines) == 0 {
		return nil, errNoEngines
	}
	engine, ok := engines[dsn.EngineOf(address)]
	if !ok {
		return nil, fmt.Errorf("there is no driver for the DSN: %w", dsn.ErrUnknown)
	}
	return engine.Open(address)
}

// Driver is an engine set up for one DSN. It is safe for concurrent use. It may also be a [Grantor],
// a [DefaultGrantor], a [RowSecurer], a [Router], a [PartReader] or a [SchemaPoller].
type Driver interface {
	Dialect
	Connect(ctx context.Context) (DriverConn, error)
	// SchemaVersion returns a text that changes whenever ReadCatalog's answer would.
	SchemaVersion(ctx context.Context, c *Conn) (string, error)
	ReadCatalog(ctx context.Context, c *Conn) (*catalog.Catalog, error)
	// Classify returns nil for an error that it does not know.
	Classify(err error) *Fault
}

// DriverConn is one connection. When a statement's context ends, the statement stops on the server too.
// It may also be a [Deferrer], a [LateBeginner], a [LockWaiter], a [Queuer], a [Pipeliner] or a [PoolerClient].
type DriverConn interface {
	// Query calls each for every row until it returns false.
	Query(ctx context.Context, s *SQL, each func([]value.Value) bool) error
	Exec(ctx context.Context, s *SQL) (Result, error)
	// QueryAuthored is Query, and fills in the columns or the rows affected.
	QueryAuthored(ctx context.Context, s *SQL, out *Outcome, each func([]value.Value) bool) error
	// Reset comes before each reuse. An error means that the connection no longer leads to the database.
	Reset(ctx context.Context) error
	Close() error
}

// Router is a Driver whose tables may have a Routing.
type Router interface {
	// Defaults returns a row of one cell for each of n values that new rows would get in a column, or none if it cannot tell.
	Defaults(ctx context.Context, c *Conn, t *catalog.Table, column *catalog.Column, n int) ([][]value.Value, error)
}

// Defaults is Router's. Any other driver has none.
func (c *Conn) Defaults(ctx context.Context, t *catalog.Table, column *catalog.Column, n int) ([][]value.Value, error) {
	if driver, ok := c.driver.(Router); ok && n > 0 {
		return driver.Defaults(ctx, c, t, column, n)
	}
	return nil, nil
}

// Grantor is a Driver whose database has accounts. In its methods, accounts are those that Postern
// serves with, which keep their access.
type Grantor interface {
	Exposures(ctx context.Context, c *Conn, tables []*OwnTable, accounts []string) ([]Exposure, error)
	// Revoke ends the TableGrants.
	Revoke(ctx context.Context, c *Conn, tables []*OwnTable, accounts []string) error
}

// DefaultGrantor is a Driver whose database may grant access to a table as it is created.
type DefaultGrantor interface {
	// RevokeSQL returns one statement that does what Revoke does.
	RevokeSQL(tables []*OwnTable, accounts []string) string
}

// RowSecurer is a Driver whose tables may have RowSecurity. Its methods serve those of [Conn].
type RowSecurer interface {
	RowPolicy(ctx context.Context, c *Conn, t *catalog.Table) (*RowPolicy, error)
	RowsWritten(ctx context.Context, c *Conn, t *catalog.Table) (value.Value, error)
}

// PartReader is a Driver that can read some of the catalog for much less than all of it.
type PartReader interface {
	// ReadPart is ReadCatalog for what is in reach. A table whose Referrers may be incomplete has HiddenReferrers.
	ReadPart(ctx context.Context, c *Conn, reach Reach) (*catalog.Catalog, error)
}

// SchemaPoller is a Driver whose SchemaVersion may lag behind a change.
type SchemaPoller interface {
	// ExpireSchema makes the next version a new one.
	ExpireSchema()
}

// Deferrer is a DriverConn whose constraints can wait for the commit.
type Deferrer interface {
	// CheckDeferred makes those checks now.
	CheckDeferred(ctx context.Context) error
}

// LockWaiter is a DriverConn whose commit can give up on a lock, and be tried again.
type LockWaiter interface {
	// SetLockTimeout returns the time limit that it replaces.
	SetLockTimeout(time.Duration) time.Duration
}

// PoolerClient is a DriverConn that can tell when a pooler lends it a session for each transaction.
type PoolerClient interface {
	BehindPooler() bool
	// RefuseWrites holds until the innermost savepoint is rolled back.
	RefuseWrites(ctx context.Context) error
}
