// Package postgres is the engine for PostgreSQL, direct or behind a pooler.
package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/expr"
)

// Engine describes PostgreSQL.
func Engine() db.Engine { return db.Engine{Name: "postgres", Syntax: &syntax, Open: open} }

var syntax = db.Syntax{
	Quotes: `'"`, ParameterMarks: "$", NullTestCast: "::text",
	DollarQuotes: true, EscapeStrings: true, ReturnEndsComment: true, NestedComments: true,
}

var (
	_ db.Grantor        = (*dialect)(nil)
	_ db.DefaultGrantor = (*dialect)(nil)
	_ db.RowSecurer     = (*dialect)(nil)
	_ db.Deferrer       = (*connection)(nil)
	_ db.PoolerClient   = (*connection)(nil)
)

type dialect struct {
	connector driver.Connector
	// searchPath is the DSN's, or "" for the account's own.
	searchPath string
	// schemaVersion is the latest schema version. A connection drops the statements that it prepared under another.
	schemaVersion atomic.Value
	// lostAt is when a connection last broke, in Unix nanoseconds.
	lostAt atomic.Int64
	// inUTF8 is set once the database is known to keep its text in UTF-8.
	inUTF8 atomic.Bool
	// foldCase is the catalog's, once that has been read.
	foldCase atomic.Value
}

var traits = db.Traits{
	LockRows:       " FOR UPDATE",
	NoColumns:      " DEFAULT VALUES",
	OverrideAuto:   " OVERRIDING SYSTEM VALUE",
	UpdateReturns:  true,
	NullsLast:      true,
	InfersParams:   true,
	LooseLike:      addTrigramTest,
	Barrier:        " OFFSET 0",
	Features:       []expr.Feature{expr.FullJoin, expr.Lateral, expr.OuterReference, expr.SetOpAll},
	BeginReadOnly:  "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
	Begin:          "BEGIN ISOLATION LEVEL READ COMMITTED",
	NumberedParams: true,
	AddsIfAbsent:   true,
	ShortText:      `TEXT COLLATE "C"`,
	LongText:       "TEXT",
	LockOwnTables:  "SELECT pg_advisory_xact_lock(31647739056321134)", // "postern" in ASCII
}

const (
	connectTimeout = 5 * time.Second
	// cancelTimeout is how long the server has to answer a cancellation before the socket is closed.
	cancelTimeout = 2 * time.Second
	// cancelTransit lets a cancellation that a proxy has yet to pass on arrive before the next statement.
	cancelTransit = 100 * time.Millisecond
)

// These stand for the driver's errors, which quote the URL.
var (
	errURL      = errors.New("the PostgreSQL URL is not valid; check its hosts and ports, its options, and the files that they name")
	errTLSFiles = errors.New("the PostgreSQL URL's TLS options are not valid; each file that they name must be readable, and PEM with no byte order mark")
)

func open(address string) (db.Driver, error) {
	server, err := dsn.Parse(address)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(server.String())
	if err != nil && strings.Contains(err.Error(), "failed to configure TLS") {
		return nil, errTLSFiles
	} else if err != nil {
		return nil, errURL
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "postern")
	delete(config.RuntimeParams, "search_path") // which a pooler would refuse at login
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler { return canceler{conn} }
	d := &dialect{searchPath: server.Options["search_path"]}
	d.connector = stdlib.GetConnector(*config, stdlib.OptionShouldPing(d.shouldPing))
	return d, nil
}

// canceler cancels a statement, and waits until the server has taken the request. Each of the driver's own
// handlers may hang up before that, which loses the request or, with PgBouncer 1.18, crashes the pooler.
type canceler struct{ conn *pgconn.PgConn }

func (c canceler) HandleCancel(ctx context.Context) {
	deadline := time.Now().Add(cancelTimeout)
	_ = c.conn.Conn().SetDeadline(deadline)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	_ = c.conn.CancelRequest(ctx) // failing that, the deadline closes the connection
	time.Sleep(cancelTransit)
}

func (c canceler) HandleUnwatchAfterCancel() { _ = c.conn.Conn().SetDeadline(time.Time{}) }

// shouldPing distrusts a connection that has been idle, and every one just after another broke.
func (d *dialect) shouldPing(_ context.Context, p stdlib.ShouldPingParams) bool {
	return p.IdleDuration > time.Second || time.Since(time.Unix(0, d.lostAt.Load())) <= time.Second
}

func (*dialect) Name() string                   { return "postgres" }
func (*dialect) Traits() *db.Traits             { return &traits }
func (*dialect) Quote(identifier string) string { return db.QuoteWith(`"`, identifier) }
