package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// maxPrepared is low because max_prepared_stmt_count is shared with the application.
const maxPrepared = 32

// connection reads cells by their column's type, and stops on the server what a caller gives up on.
type connection struct {
	d          *dialect
	conn       driverConn
	statements map[string]driverStmt
	sessionInfo
	sessionTimeouts
	clock sessionClock
	begin string // unless "", it has yet to start the transaction
}

type driverConn interface {
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	io.Closer
}

type driverStmt interface {
	driver.Stmt
	driver.StmtQueryContext
	driver.StmtExecContext
}

func (c *connection) Query(ctx context.Context, s *db.SQL, each func([]value.Value) bool) error {
	return c.open(ctx, s, func(rows driver.Rows) error { return c.readRows(rows, each) })
}

// open runs a query, and hands its rows to read, which must close them.
func (c *connection) open(ctx context.Context, s *db.SQL, read func(driver.Rows) error) error {
	return c.run(ctx, s, func() error {
		rows, err := c.query(ctx, s)
		if err != nil {
			return err
		}
		return read(rows)
	})
}

func (c *connection) BeginWithNext(begin string) { c.begin = begin }

// carriesBegin reports whether a statement can share a round trip with the start of its transaction. Only a text with no values can, and
// only this one of Postern's own is ever joined to another.
func (c *connection) carriesBegin(s *db.SQL) bool {
	return c.begin != "" && string(s.Bytes()) == ddlCountsQuery
}

func (c *connection) query(ctx context.Context, s *db.SQL) (driver.Rows, error) {
	if c.carriesBegin(s) {
		rows, err := c.conn.QueryContext(ctx, c.begin+"; "+ddlCountsQuery, nil)
		if err == nil {
			c.begin = ""
		}
		return rows, err
	}
	stmt, args, err := c.prepare(ctx, s)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args)
}

// beginBefore starts a transaction that is still to be started, unless a statement will.
func (c *connection) beginBefore(ctx context.Context, s *db.SQL) error {
	if c.begin == "" || c.carriesBegin(s) {
		return nil
	}
	_, err := c.conn.ExecContext(ctx, c.begin, nil)
	if err == nil {
		c.begin = ""
	}
	return err
}

func (c *connection) Exec(ctx context.Context, s *db.SQL) (result db.Result, err error) {
	err = c.run(ctx, s, func() error {
		done, err := c.send(ctx, s)
		if err == nil {
			result.LastID, _ = done.LastInsertId()
			result.Rows, err = done.RowsAffected()
		}
		return err
	})
	return result, err
}

func (c *connection) send(ctx context.Context, s *db.SQL) (driver.Result, error) {
	if len(s.Args()) == 0 {
		return c.conn.ExecContext(ctx, s.String(), nil) // not every statement can be prepared
	}
	stmt, args, err := c.prepare(ctx, s)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args)
}

func (c *connection) prepare(ctx context.Context, s *db.SQL) (driverStmt, []driver.NamedValue, error) {
	stmt, ok := c.statements[string(s.Bytes())]
	if !ok {
		if len(c.statements) >= maxPrepared {
			c.closeStatements()
		}
		prepared, err := c.conn.PrepareContext(ctx, s.String())
		if err != nil {
			return nil, nil, err
		}
		stmt = prepared.(driverStmt)
		c.statements[s.String()] = stmt
	}
	args := make([]driver.NamedValue, len(s.Args()))
	for i, v := range s.Args() {
		if s.AsApplication && v.IsUTC() {
			v = shift(v, c.clock.applied)
		}
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: v.Driver()}
	}
	return stmt, args, nil
}

func (c *connection) closeStatements() {
	for _, stmt := range c.statements {
		_ = stmt.Close()
	}
	clear(c.statements)
}

func (c *connection) Reset(ctx context.Context) error { return c.conn.ResetSession(ctx) }

func (c *connection) Close() error {
	c.closeStatements()
	return c.conn.Close()
}

func (c *connection) run(ctx context.Context, s *db.SQL, work func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.applyTimeouts(ctx, s)
	if err == nil {
		err = c.beginBefore(ctx, s)
	}
	if err == nil {
		err = c.applyZone(ctx, s)
	}
	if err == nil {
		err = work()
	}
	if err != nil && ctx.Err() != nil {
		c.kill(ctx)
		return err
	}
	return c.d.nameColumns(err, s)
}

// kill stops the connection's statement from another connection. The driver only closes its socket, which
// the server does not notice until the statement ends.
func (c *connection) kill(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	conn, err := c.d.dial(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	// Behind a load balancer, the same number on another server is someone else's connection.
	if other, err := c.d.identify(ctx, conn); err == nil && other.server == c.server && other.id > c.id {
		_, _ = other.conn.ExecContext(ctx, "KILL QUERY "+strconv.FormatInt(c.id, 10), nil) // it may have ended by itself
	}
}

// readRows reads to the end even once each has had enough: Close would too, but with no time limit.
func (c *connection) readRows(rows driver.Rows, each func([]value.Value) bool) (err error) {
	defer func() {
		if closeErr := rows.Close(); err == nil {
			err = closeErr
		}
	}()
	cells := make([]driver.Value, len(rows.Columns()))
	row := make([]value.Value, len(cells))
	readers := make([]func([]byte) value.Value, len(cells))
	for i := range readers {
		readers[i] = cellReader(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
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
				if c.clock.applied != 0 && row[i].IsUTC() {
					row[i] = shift(row[i], -c.clock.applied)
				}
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

func (c *connection) QueryAuthored(ctx context.Context, s *db.SQL, out *db.Outcome, each func([]value.Value) bool) error {
	err := c.open(ctx, s, func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			declared := strings.TrimPrefix(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i), "UNSIGNED ")
			switch declared {
			case "TIMESTAMP":
				declared = "timestamptz"
			case "BIT":
				declared = "blob"
			}
			out.Columns = append(out.Columns, db.NewResultColumn(name, declared))
		}
		return c.readRows(rows, each)
	})
	if err != nil || len(out.Columns) > 0 {
		return err
	}
	rows, err := c.conn.QueryContext(ctx, "SELECT ROW_COUNT()", nil)
	if err != nil {
		return err
	}
	return c.readRows(rows, func(row []value.Value) bool {
		out.Affected = max(row[0].Int(), 0)
		return true
	})
}
