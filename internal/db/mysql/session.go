package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// sessionInfo is what a server says of a new connection.
type sessionInfo struct {
	id                           int64
	server, version, modes, zone string
}

func (s sessionInfo) isMariaDB() bool { return strings.Contains(s.version, "MariaDB") }

// keptModes change only how SQL reads, so an author's own statements may count on them. Any other
// mode of the server could change a value, or refuse one that a row holds already.
var keptModes = []string{"ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE"}

func (d *dialect) Connect(ctx context.Context) (db.DriverConn, error) {
	conn, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	c, err := d.identify(ctx, conn)
	if err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if c.isMariaDB() {
		return &queueing{connection: c}, nil
	}
	return c, nil
}

// start gives the session Postern's settings.
func (c *connection) start(ctx context.Context) error {
	c.d.mariaDB.Store(c.isMariaDB())
	modes := slices.DeleteFunc(strings.Split(c.modes, ","), func(mode string) bool { return !slices.Contains(keptModes, mode) })
	modes = append(modes, "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION")
	for _, statement := range []string{
		// MariaDB would reuse a subquery's answer for the next row whose text is equal by its collation: "ann" for "Änn".
		"SET NAMES utf8mb4, /*M! optimizer_switch = 'subquery_cache=off', */ sql_mode = '" + strings.Join(modes, ",") + `', time_zone = '+00:00', lc_messages = 'en_US',
			autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1,
			sql_auto_is_null = 0, sql_safe_updates = 0, sql_select_limit = 18446744073709551615,
			innodb_lock_wait_timeout = 10, lock_wait_timeout = 10, group_concat_max_len = ` + maxCollected + `
			/*!80000 , cte_max_recursion_depth = 4294967295 */ /*M! , check_constraint_checks = 1, max_recursive_iterations = 4294967295 */`,
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	} {
		if _, err := c.conn.ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	if c.isMariaDB() {
		// Else it joins and sorts all of a caller's rows for a first page. Older releases lack the setting.
		_, _ = c.conn.ExecContext(ctx, "SET optimizer_join_limit_pref_ratio = IF(@@optimizer_join_limit_pref_ratio = 0, 10, @@optimizer_join_limit_pref_ratio)", nil)
	}
	return c.readTimeouts(ctx)
}

func (d *dialect) identify(ctx context.Context, conn driver.Conn) (*connection, error) {
	c := &connection{d: d, conn: conn.(driverConn), statements: map[string]driverStmt{}}
	rows, err := c.conn.QueryContext(ctx,
		"SELECT CAST(CONNECTION_ID() AS CHAR), CONCAT_WS(':', @@hostname, @@port, @@server_id), VERSION(), @@sql_mode, @@time_zone LIMIT 1", nil)
	if err != nil {
		return nil, err
	}
	return c, c.readRows(rows, func(row []value.Value) bool {
		c.sessionInfo = sessionInfo{id: row[0].Int(), server: row[1].String(), version: row[2].String(), modes: row[3].String(), zone: row[4].String()}
		return true
	})
}

// poolIdle is longer than a pool keeps an idle connection. MySQL has no limit for idle transactions but
// wait_timeout, which ends those connections too.
const poolIdle = 2 * db.MaxIdle

// sessionTimeouts are the limits of one session.
type sessionTimeouts struct {
	account db.Timeouts // as the session began
	applied db.Timeouts
}

// readTimeouts notes the limits that the account has of its own.
func (c *connection) readTimeouts(ctx context.Context) error {
	query := "SELECT @@max_execution_time, @@wait_timeout * 1000"
	if c.isMariaDB() {
		query = "SELECT @@max_statement_time * 1000, @@idle_transaction_timeout * 1000"
	}
	rows, err := c.conn.QueryContext(ctx, query, nil)
	if err != nil {
		return err
	}
	return c.readRows(rows, func(row []value.Value) bool {
		limit := func(i int) time.Duration {
			milliseconds, _ := strconv.ParseFloat(row[i].String(), 64)
			return time.Duration(milliseconds * float64(time.Millisecond))
		}
		c.account = db.Timeouts{Statement: limit(0), Idle: limit(1)}
		return true
	})
}

// endsTransaction reports whether a statement is one whose context is not the call's, and which needs no setting.
func endsTransaction(s *db.SQL) bool {
	return string(s.Bytes()) == "COMMIT" || string(s.Bytes()) == "ROLLBACK"
}

// applyTimeouts gives the session limits that last as long as the context. Longer ones stay, to save a round trip.
func (c *connection) applyTimeouts(ctx context.Context, s *db.SQL) error {
	if endsTransaction(s) {
		return nil
	}
	want := db.TimeoutsOf(ctx)
	if want.Idle <= c.applied.Idle && (want.Statement == 0) == (c.applied.Statement == 0) {
		return nil
	}
	_, err := c.conn.ExecContext(ctx, c.setTimeouts(want, c.isMariaDB()), nil)
	if err == nil {
		c.applied = want
	}
	return err
}

func (t *sessionTimeouts) setTimeouts(want db.Timeouts, mariaDB bool) string {
	statement := db.Stricter(t.account.Statement, want.Statement)
	if mariaDB {
		return fmt.Sprintf("SET max_statement_time = %.6f, idle_transaction_timeout = %.0f", statement.Seconds(), db.Stricter(t.account.Idle, want.Idle).Seconds())
	}
	return fmt.Sprintf("SET max_execution_time = %d, wait_timeout = %.0f", statement.Milliseconds(), db.Stricter(t.account.Idle, want.Idle+poolIdle).Seconds())
}
