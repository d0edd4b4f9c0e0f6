package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/internal/db"
)

// sessionQuery gives the backend's id, whether the server has tcp_user_timeout, and the limits that the account
// starts with, in milliseconds: setting NULL brings each back, whatever the session's last user left.
const sessionQuery = `SELECT pg_backend_pid(), (version() LIKE '%linux%')::int,
	(extract(epoch FROM set_config('statement_timeout', NULL, true)::interval) * 1000)::int,
	(extract(epoch FROM set_config('lock_timeout', NULL, true)::interval) * 1000)::int,
	(extract(epoch FROM set_config('idle_in_transaction_session_timeout', NULL, true)::interval) * 1000)::int,
	set_config('tcp_user_timeout', NULL, true)::int`

// sessionInfo is what a server says of a new connection.
type sessionInfo struct {
	// direct is set if the session is this connection's alone. A pooler makes up the process id that it gives at
	// login, since it must route cancellations itself.
	direct bool
	linux  bool
	// The account's own limits.
	statementTimeout, lockTimeout, idleTimeout, sendTimeout time.Duration
}

func (d *dialect) Connect(ctx context.Context) (db.DriverConn, error) {
	conn, err := d.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	raw := conn.(*stdlib.Conn)
	c := &connection{d: d, raw: raw, conn: raw.Conn().PgConn(), statements: map[string]statement{}}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	return c, nil
}

// start learns what the connection leads to.
func (c *connection) start(ctx context.Context) error {
	c.d.inUTF8.Store(c.conn.ParameterStatus("server_encoding") == "UTF8")
	info := c.conn.ExecParams(ctx, sessionQuery, nil, nil, nil, nil).Read()
	if info.Err != nil {
		return c.check(info.Err)
	}
	number := func(i int) int64 { return readCell(info.FieldDescriptions[i].DataTypeOID, info.Rows[0][i]).Int() }
	limit := func(i int) time.Duration { return time.Duration(number(i)) * time.Millisecond }
	c.sessionInfo = sessionInfo{
		direct: number(0) == int64(c.conn.PID()), linux: number(1) == 1,
		statementTimeout: limit(2), lockTimeout: limit(3), idleTimeout: limit(4), sendTimeout: limit(5),
	}
	c.settings = statement{text: setSettings, name: c.newName()}
	if !c.direct {
		return nil
	}
	_, err := c.conn.Prepare(ctx, c.settings.name, setSettings, nil)
	return c.check(err)
}

// newName returns a name that no other client's statement has, or "" where no statement may outlive its transaction.
func (s *sessionInfo) newName() string {
	if !s.direct {
		return ""
	}
	return "postern_" + rand.Text()
}

func (c *connection) Reset(ctx context.Context) error { return c.raw.ResetSession(ctx) }
func (c *connection) Close() error                    { return c.raw.Close() }
func (c *connection) BehindPooler() bool              { return !c.direct }

func (c *connection) RefuseWrites(ctx context.Context) error {
	_, err := c.Exec(ctx, db.NewSQL(c.d, "SET LOCAL transaction_read_only = on"))
	return err
}

func (c *connection) CheckDeferred(ctx context.Context) error {
	_, err := c.Exec(ctx, db.NewSQL(c.d, "SET CONSTRAINTS ALL IMMEDIATE"))
	return err
}
