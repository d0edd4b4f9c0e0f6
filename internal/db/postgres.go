package db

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
)

type postgresDialect struct {
	connector driver.Connector
	// stamp is the latest schema stamp. A link drops the statements that it prepared under another.
	stamp atomic.Value
	// lostAt is when a connection last broke, in Unix nanoseconds.
	lostAt atomic.Int64
	// inUTF8 is set once the database is known to keep its text in UTF-8.
	inUTF8 atomic.Bool
}

var postgresTraits = Traits{
	LockRows:       " FOR UPDATE",
	NoColumns:      " DEFAULT VALUES",
	OverrideAuto:   " OVERRIDING SYSTEM VALUE",
	NullsLast:      true,
	checkDeferred:  "SET CONSTRAINTS ALL IMMEDIATE",
	begin:          "BEGIN ISOLATION LEVEL READ COMMITTED",
	numberedParams: true,
	shortText:      `TEXT COLLATE "C"`,
	longText:       "TEXT",
	lockOwnTables:  "SELECT pg_advisory_xact_lock(31647739056321134)", // "postern" in ASCII
}

const (
	pgConnectTimeout = 5 * time.Second
	// pgCancelPatience is how long the server has to answer a cancellation before the socket is closed.
	pgCancelPatience = 2 * time.Second
	// pgCancelTransit lets a cancellation that a proxy has yet to pass on arrive before the next statement.
	pgCancelTransit = 100 * time.Millisecond
)

// errPostgresURL stands for the driver's error, which quotes the URL.
var errPostgresURL = errors.New("the PostgreSQL URL is not valid; write postgres://user:password@host:port/database, " +
	"percent-encode any of @ / ? # % in the password, and check its options and the files that they name")

func newPostgres(dsn string) (Dialect, error) {
	_, rest, _ := strings.Cut(dsn, "://")
	config, err := pgx.ParseConfig("postgres://" + rest)
	if err != nil || spillsPassword(rest) {
		return nil, errPostgresURL
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, pgConnectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "postern")
	delete(config.RuntimeParams, "pgbouncer") // a flag for other clients, in the URLs that hosts hand out
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler { return pgCanceler{conn} }
	d := &postgresDialect{}
	d.connector = stdlib.GetConnector(*config, stdlib.OptionShouldPing(d.shouldPing))
	return d, nil
}

// pgCanceler cancels a statement, and waits until the server has taken the request. Each of the driver's own
// handlers may hang up before that, which loses the request or, with PgBouncer 1.18, crashes the pooler.
type pgCanceler struct{ conn *pgconn.PgConn }

func (c pgCanceler) HandleCancel(ctx context.Context) {
	deadline := time.Now().Add(pgCancelPatience)
	_ = c.conn.Conn().SetDeadline(deadline)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	_ = c.conn.CancelRequest(ctx) // failing that, the deadline closes the connection
	time.Sleep(pgCancelTransit)
}

func (c pgCanceler) HandleUnwatchAfterCancel() { _ = c.conn.Conn().SetDeadline(time.Time{}) }

// spillsPassword reports whether an unescaped character has put part of the password into the host
// or the database's name, which errors repeat. url is what follows the scheme.
func spillsPassword(url string) bool {
	end := strings.IndexAny(url+"/", "/?#")
	path, options, _ := strings.Cut(url[end:], "?")
	firstOption, _, _ := strings.Cut(options, "=")
	return strings.Count(url[:end], "@") > 1 || strings.Contains(path+firstOption, "@")
}

// shouldPing distrusts a connection that has been idle, and every one just after another broke.
func (d *postgresDialect) shouldPing(_ context.Context, p stdlib.ShouldPingParams) bool {
	return p.IdleDuration > time.Second || time.Since(time.Unix(0, d.lostAt.Load())) <= time.Second
}

func (*postgresDialect) Name() string                   { return "postgres" }
func (*postgresDialect) Traits() *Traits                { return &postgresTraits }
func (*postgresDialect) Quote(identifier string) string { return quoteWith(`"`, identifier) }

func (d *postgresDialect) connect(ctx context.Context) (driver.Conn, error) {
	return d.connector.Connect(ctx)
}
