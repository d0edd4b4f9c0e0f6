package db

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/postern/postern/internal/value"
)

// mysqlPoolIdle is longer than a pool keeps an idle connection. MySQL has no limit for idle transactions but
// wait_timeout, which ends those connections too.
const mysqlPoolIdle = 2 * maxIdle

// mysqlTimeouts are the limits of one session.
type mysqlTimeouts struct {
	account timeouts // as the session began
	applied timeouts
}

// readTimeouts notes the limits that the account has of its own.
func (l *mysqlLink) readTimeouts(ctx context.Context) error {
	query := "SELECT @@max_execution_time, @@wait_timeout * 1000"
	if l.isMariaDB() {
		query = "SELECT @@max_statement_time * 1000, @@idle_transaction_timeout * 1000"
	}
	rows, err := l.conn.QueryContext(ctx, query, nil)
	if err != nil {
		return err
	}
	return readMySQLRows(rows, func(row []value.Value) bool {
		limit := func(i int) time.Duration {
			milliseconds, _ := strconv.ParseFloat(row[i].String(), 64)
			return time.Duration(milliseconds * float64(time.Millisecond))
		}
		l.account = timeouts{statement: limit(0), idle: limit(1)}
		return true
	})
}

// applyTimeouts gives the session limits that last as long as the context. Longer ones stay, to save a round trip.
func (l *mysqlLink) applyTimeouts(ctx context.Context, s *SQL) error {
	if string(s.text) == "COMMIT" || string(s.text) == "ROLLBACK" { // whose context is not the call's
		return nil
	}
	want := timeoutsOf(ctx)
	if want.idle <= l.applied.idle && (want.statement == 0) == (l.applied.statement == 0) {
		return nil
	}
	_, err := l.conn.ExecContext(ctx, l.setTimeouts(want, l.isMariaDB()), nil)
	if err == nil {
		l.applied = want
	}
	return err
}

func (t *mysqlTimeouts) setTimeouts(want timeouts, mariaDB bool) string {
	statement := stricter(t.account.statement, want.statement)
	if mariaDB {
		return fmt.Sprintf("SET max_statement_time = %.6f, idle_transaction_timeout = %.0f", statement.Seconds(), stricter(t.account.idle, want.idle).Seconds())
	}
	return fmt.Sprintf("SET max_execution_time = %d, wait_timeout = %.0f", statement.Milliseconds(), stricter(t.account.idle, want.idle+mysqlPoolIdle).Seconds())
}
