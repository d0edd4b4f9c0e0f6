package db

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/value"
)

// mysqlMaxPrepared is low because max_prepared_stmt_count is shared with the application.
const mysqlMaxPrepared = 32

// mysqlLink reads cells by their column's type, and stops on the server what a caller gives up on.
type mysqlLink struct {
	d          *mysqlDialect
	conn       mysqlConn
	statements map[string]mysqlStatement
	mysqlSession
	mysqlTimeouts
}

type mysqlConn interface {
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

type mysqlStatement interface {
	driver.Stmt
	driver.StmtQueryContext
	driver.StmtExecContext
}

// mysqlSession is what a server says of a new connection.
type mysqlSession struct {
	id                     int64
	server, version, modes string
}

func (s mysqlSession) isMariaDB() bool { return strings.Contains(s.version, "MariaDB") }

// keptModes change only how SQL reads, so an author's own statements may count on them. Any other
// mode of the server could change a value, or refuse one that a row holds already.
var keptModes = []string{"ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE"}

func (d *mysqlDialect) newLink(ctx context.Context, conn driver.Conn) (link, error) {
	l, err := d.greet(ctx, conn)
	if err != nil {
		return nil, err
	}
	d.mariaDB.Store(l.isMariaDB())
	modes := slices.DeleteFunc(strings.Split(l.modes, ","), func(mode string) bool { return !slices.Contains(keptModes, mode) })
	modes = append(modes, "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION")
	for _, statement := range []string{
		"SET NAMES utf8mb4, sql_mode = '" + strings.Join(modes, ",") + `', time_zone = '+00:00', lc_messages = 'en_US',
			autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1,
			sql_auto_is_null = 0, sql_safe_updates = 0, sql_select_limit = 18446744073709551615,
			innodb_lock_wait_timeout = 10, lock_wait_timeout = 10 /*M! , check_constraint_checks = 1 */`,
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	} {
		if _, err := l.conn.ExecContext(ctx, statement, nil); err != nil {
			return nil, err
		}
	}
	return l, l.readTimeouts(ctx)
}

func (d *mysqlDialect) greet(ctx context.Context, conn driver.Conn) (*mysqlLink, error) {
	l := &mysqlLink{d: d, conn: conn.(mysqlConn), statements: map[string]mysqlStatement{}}
	rows, err := l.conn.QueryContext(ctx,
		"SELECT CAST(CONNECTION_ID() AS CHAR), CONCAT_WS(':', @@hostname, @@port, @@server_id), VERSION(), @@sql_mode LIMIT 1", nil)
	if err != nil {
		return nil, err
	}
	return l, readMySQLRows(rows, func(row []value.Value) bool {
		l.mysqlSession = mysqlSession{id: row[0].Int(), server: row[1].String(), version: row[2].String(), modes: row[3].String()}
		return true
	})
}

func (l *mysqlLink) query(ctx context.Context, s *SQL, each func([]value.Value) bool) error {
	return l.open(ctx, s, func(rows driver.Rows) error { return readMySQLRows(rows, each) })
}

// open runs a query, and hands its rows to read, which must close them.
func (l *mysqlLink) open(ctx context.Context, s *SQL, read func(driver.Rows) error) error {
	return l.run(ctx, s, func() error {
		stmt, args, err := l.prepare(ctx, s)
		if err != nil {
			return err
		}
		rows, err := stmt.QueryContext(ctx, args)
		if err != nil {
			return err
		}
		return read(rows)
	})
}

func (l *mysqlLink) exec(ctx context.Context, s *SQL) (result Result, err error) {
	err = l.run(ctx, s, func() error {
		done, err := l.send(ctx, s)
		if err == nil {
			result.LastID, _ = done.LastInsertId()
			result.Rows, err = done.RowsAffected()
		}
		return err
	})
	return result, err
}

func (l *mysqlLink) send(ctx context.Context, s *SQL) (driver.Result, error) {
	if len(s.args) == 0 {
		return l.conn.ExecContext(ctx, s.String(), nil) // not every statement can be prepared
	}
	stmt, args, err := l.prepare(ctx, s)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args)
}

func (l *mysqlLink) prepare(ctx context.Context, s *SQL) (mysqlStatement, []driver.NamedValue, error) {
	stmt, ok := l.statements[string(s.text)]
	if !ok {
		if len(l.statements) >= mysqlMaxPrepared {
			l.release()
		}
		prepared, err := l.conn.PrepareContext(ctx, s.String())
		if err != nil {
			return nil, nil, err
		}
		stmt = prepared.(mysqlStatement)
		l.statements[s.String()] = stmt
	}
	args := make([]driver.NamedValue, len(s.args))
	for i, v := range s.args {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: v.Driver()}
	}
	return stmt, args, nil
}

func (l *mysqlLink) release() {
	for _, stmt := range l.statements {
		_ = stmt.Close()
	}
	clear(l.statements)
}

func (l *mysqlLink) run(ctx context.Context, s *SQL, work func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := l.applyTimeouts(ctx, s)
	if err == nil {
		err = work()
	}
	if err != nil && ctx.Err() != nil {
		l.kill(ctx)
		return err
	}
	return l.d.nameColumns(err, s)
}

// kill stops the link's statement from another connection. The driver only closes its socket, which
// the server does not notice until the statement ends.
func (l *mysqlLink) kill(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	conn, err := l.d.connect(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	// Behind a load balancer, the same number on another server is someone else's connection.
	if other, err := l.d.greet(ctx, conn); err == nil && other.server == l.server && other.id > l.id {
		_, _ = other.conn.ExecContext(ctx, "KILL QUERY "+strconv.FormatInt(l.id, 10), nil) // it may have ended by itself
	}
}

// readMySQLRows reads to the end even once each has had enough: Close would too, but with no time limit.
func readMySQLRows(rows driver.Rows, each func([]value.Value) bool) (err error) {
	defer func() {
		if closeErr := rows.Close(); err == nil {
			err = closeErr
		}
	}()
	cells := make([]driver.Value, len(rows.Columns()))
	row := make([]value.Value, len(cells))
	readers := make([]func([]byte) value.Value, len(cells))
	for i := range readers {
		readers[i] = mysqlReader(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
	}
	for wanted := true; ; wanted = wanted && each(row) {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, cell := range cells {
			switch cell := cell.(type) {
			case []byte:
				row[i] = readers[i](cell)
			case float32:
				row[i] = value.Real(widen(cell))
			default:
				if err := row[i].Scan(cell); err != nil {
					return err
				}
			}
		}
	}
}

// mysqlReader returns how to read the cells of a type that the driver hands over as bytes.
func mysqlReader(typeName string) func([]byte) value.Value {
	switch typeName {
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "BIT", "GEOMETRY", "VECTOR":
		return value.Bytes
	case "TIMESTAMP":
		return func(cell []byte) value.Value { return value.UTC(trimFraction(cell)) }
	case "DATETIME", "TIME":
		return func(cell []byte) value.Value { return value.String(trimFraction(cell)) }
	}
	return func(cell []byte) value.Value { return value.String(string(cell)) }
}

// trimFraction drops the zeros with which the server pads a time's seconds.
func trimFraction(cell []byte) string {
	if bytes.IndexByte(cell, '.') >= 0 {
		cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
	}
	return string(cell)
}

// widen returns the number with the fewest digits that a FLOAT column stores as f.
func widen(f float32) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64)
	if math.Abs(short) > math.MaxFloat32 || float32(short) != f {
		return float64(f)
	}
	return short
}
