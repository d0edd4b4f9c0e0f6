package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/db"
)

// setSettings fixes how values are spelled, whatever the server, the role, the URL or the session's last user says.
// The time zone and the order of day and month stay the server's, since defaults and triggers may depend on them.
// With $5 the settings end with the transaction: behind a pooler, the session is also the application's.
const setSettings = `SELECT FROM (SELECT set_config('DateStyle', 'ISO', $5), set_config('IntervalStyle', 'postgres', $5),
	set_config('extra_float_digits', '3', $5), set_config('bytea_output', 'hex', $5), set_config('array_nulls', 'on', $5),
	set_config('standard_conforming_strings', 'on', $5), set_config('xmloption', 'content', $5),
	set_config('statement_timeout', $1, $5), set_config('lock_timeout', $2, $5),
	set_config('idle_in_transaction_session_timeout', $3, $5), set_config('tcp_user_timeout', $4, $5),
	CASE WHEN $6 <> '' THEN set_config('search_path', $6, $5) END) settings`

// limits are the first parameters of setSettings. Postern always limits an idle transaction, so the zero limits
// can stand for settings that are not known.
type limits [4]time.Duration

func (s *sessionInfo) limitsFor(ctx context.Context) limits {
	ours, send := db.TimeoutsOf(ctx), s.sendTimeout
	if s.linux { // nothing else ends a statement whose rows the client has stopped taking
		send = db.Stricter(send, ours.Statement)
	}
	return limits{
		db.Stricter(s.statementTimeout, ours.Statement), db.Stricter(s.lockTimeout, ours.Statement), db.Stricter(s.idleTimeout, ours.Idle), send,
	}
}

// queueSettings queues setSettings unless the open transaction or the session has them already, and reports whether
// it did. They share a Sync with what follows, and so a transaction, a round trip and a pooler's session.
func (c *connection) queueSettings(ctx context.Context, p *pgconn.Pipeline) bool {
	if c.conn.TxStatus() != 'I' {
		return false
	}
	c.current = c.limitsFor(ctx)
	if c.direct && c.current == c.committed {
		return false
	}
	params := make([][]byte, 0, len(c.current)+2)
	for _, limit := range c.current {
		params = append(params, strconv.AppendInt(nil, limit.Milliseconds(), 10))
	}
	c.settings.send(p, append(params, strconv.AppendBool(nil, !c.direct), append([]byte{}, c.d.searchPath...)), nil)
	return true
}

// trackSettings follows a statement. A session keeps the settings of a transaction only if that commits.
func (c *connection) trackSettings(tag pgconn.CommandTag, err error) {
	switch {
	case c.conn.TxStatus() != 'I':
	case err != nil:
		c.committed = limits{}
	case tag.String() != "ROLLBACK":
		c.committed = c.current
	}
}
