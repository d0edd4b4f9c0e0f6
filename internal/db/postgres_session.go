package db

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
)

// pgSettings starts every transaction, and ends with it: behind a pooler, the session is also the application's.
//
// It fixes how values are spelled, whatever the server, the role, the URL or the session's last user says. The
// time zone and the order of day and month stay the server's, since defaults and triggers may depend on them.
const pgSettings = `SELECT FROM (SELECT set_config('DateStyle', 'ISO', true), set_config('IntervalStyle', 'postgres', true),
	set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true), set_config('array_nulls', 'on', true),
	set_config('standard_conforming_strings', 'on', true), set_config('xmloption', 'content', true),
	set_config('statement_timeout', $1, true), set_config('lock_timeout', $2, true),
	set_config('idle_in_transaction_session_timeout', $3, true), set_config('tcp_user_timeout', $4, true)) settings`

// pgGreeting gives the backend's id, whether the server has tcp_user_timeout, and the limits that the account
// starts with, in milliseconds: setting NULL brings each back, whatever the session's last user left.
const pgGreeting = `SELECT pg_backend_pid(), (version() LIKE '%linux%')::int,
	(extract(epoch FROM set_config('statement_timeout', NULL, true)::interval) * 1000)::int,
	(extract(epoch FROM set_config('lock_timeout', NULL, true)::interval) * 1000)::int,
	(extract(epoch FROM set_config('idle_in_transaction_session_timeout', NULL, true)::interval) * 1000)::int,
	set_config('tcp_user_timeout', NULL, true)::int`

// pgSession is what a server says of a new connection.
type pgSession struct {
	// direct is set if the session is this connection's alone. A pooler makes up the process id that it gives at
	// login, since it must route cancellations itself.
	direct bool
	linux  bool
	// The account's own limits.
	statementTimeout, lockTimeout, idleTimeout, sendTimeout time.Duration
}

func (d *postgresDialect) newLink(ctx context.Context, conn driver.Conn) (link, error) {
	l := &postgresLink{d: d, conn: conn.(*stdlib.Conn).Conn().PgConn(), statements: map[string]pgStatement{}}
	d.inUTF8.Store(l.conn.ParameterStatus("server_encoding") == "UTF8")
	greeting := l.conn.ExecParams(ctx, pgGreeting, nil, nil, nil, nil).Read()
	if greeting.Err != nil {
		return nil, l.check(greeting.Err)
	}
	number := func(i int) int64 { return pgCell(greeting.FieldDescriptions[i].DataTypeOID, greeting.Rows[0][i]).Int() }
	limit := func(i int) time.Duration { return time.Duration(number(i)) * time.Millisecond }
	l.pgSession = pgSession{
		direct: number(0) == int64(l.conn.PID()), linux: number(1) == 1,
		statementTimeout: limit(2), lockTimeout: limit(3), idleTimeout: limit(4), sendTimeout: limit(5),
	}
	l.settings = pgStatement{text: pgSettings, name: l.newName()}
	if !l.direct {
		return l, nil
	}
	_, err := l.conn.Prepare(ctx, l.settings.name, pgSettings, nil)
	return l, l.check(err)
}

// newName returns a name that no other client's statement has, or "" where no statement may outlive its transaction.
func (s *pgSession) newName() string {
	if !s.direct {
		return ""
	}
	return "postern_" + rand.Text()
}

// limits returns the parameters of pgSettings.
func (s *pgSession) limits(ctx context.Context) [][]byte {
	ours, send := timeoutsOf(ctx), s.sendTimeout
	if s.linux { // nothing else ends a statement whose rows the client has stopped taking
		send = stricter(send, ours.statement)
	}
	params := make([][]byte, 0, 4)
	for _, limit := range [...]time.Duration{
		stricter(s.statementTimeout, ours.statement), stricter(s.lockTimeout, ours.statement), stricter(s.idleTimeout, ours.idle), send,
	} {
		params = append(params, strconv.AppendInt(nil, limit.Milliseconds(), 10))
	}
	return params
}
