package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// maxPrepared bounds the statements that one connection keeps.
const maxPrepared = 128

// connection runs statements through SQLite's own interface, on a connection that the driver opened. The driver
// would parse whatever is declared a date, start a goroutine for each statement, and stop none after its first row.
type connection struct {
	raw  driver.Conn
	path string
	file os.FileInfo // what path led to when raw was opened

	tls        *libc.TLS
	handle     uintptr // the sqlite3*, valid until the connection closes
	statements map[string]uintptr
	watchdog   *watchdog

	ctx         context.Context // of the running statement
	busyTimeout time.Duration   // with a lock
	waiting     time.Time       // since when
	footprint   footprint
	texts       db.Texts
	// SQLite holds these by address alone, so the connection keeps them alive.
	onBusy    func(*libc.TLS, uintptr, int32) int32
	callbacks []callback
}

// awaitLock tells SQLite whether to try for a lock again.
func (c *connection) awaitLock(_ *libc.TLS, _ uintptr, tries int32) int32 {
	if tries == 0 {
		c.waiting = time.Now()
	}
	left := c.busyTimeout - time.Since(c.waiting)
	if left <= 0 {
		return 0
	}
	select {
	case <-c.ctx.Done():
		return 0
	case <-time.After(min(time.Millisecond<<min(tries, 5), left)):
		return 1
	}
}

func (c *connection) Query(ctx context.Context, s *db.SQL, each func([]value.Value) bool) error {
	_, err := c.run(ctx, s, each)
	return err
}

func (c *connection) Exec(ctx context.Context, s *db.SQL) (db.Result, error) {
	if _, err := c.run(ctx, s, func([]value.Value) bool { return true }); err != nil {
		return db.Result{}, err
	}
	return db.Result{Rows: sqlite3.Xsqlite3_changes64(c.tls, c.handle), LastID: sqlite3.Xsqlite3_last_insert_rowid(c.tls, c.handle)}, nil
}

func (c *connection) QueryAuthored(ctx context.Context, s *db.SQL, out *db.Outcome, each func([]value.Value) bool) error {
	stmt, err := c.run(ctx, s, each)
	if err != nil {
		return err
	}
	for i := range sqlite3.Xsqlite3_column_count(c.tls, stmt) {
		declared := strings.ToLower(libc.GoString(sqlite3.Xsqlite3_column_decltype(c.tls, stmt, i)))
		out.Columns = append(out.Columns, db.NewResultColumn(libc.GoString(sqlite3.Xsqlite3_column_name(c.tls, stmt, i)), declared))
	}
	if len(out.Columns) == 0 {
		out.Affected = sqlite3.Xsqlite3_changes64(c.tls, c.handle)
	}
	return nil
}

// run is query, and returns the statement, which stays prepared.
func (c *connection) run(ctx context.Context, s *db.SQL, each func([]value.Value) bool) (stmt uintptr, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	c.ctx, c.footprint = ctx, footprint{}
	c.watchdog.begin(ctx)
	defer func() {
		c.ctx = context.Background()
		yielded := c.watchdog.end()
		if failure, ok := errors.AsType[*statementError](err); ok && failure.code == sqlite3.SQLITE_INTERRUPT && yielded && ctx.Err() == nil {
			err = &db.Fault{Kind: db.Yielded, Cause: errors.New("a long read was stopped for a writer, since the SQLite file is not in WAL mode")}
		}
	}()
	stmt, err = c.prepare(s)
	if err != nil {
		return 0, err
	}
	defer func() {
		// A statement that is left early ends here, and may yet fail.
		if code := sqlite3.Xsqlite3_reset(c.tls, stmt); err == nil {
			err = c.failure(code)
		}
		// Numbers stay bound: clearing one that the plan looked at would have the statement planned again.
		for i, v := range s.Args() {
			if v.Class() == value.ClassText || v.Class() == value.ClassBytes {
				sqlite3.Xsqlite3_bind_null(c.tls, stmt, int32(i+1))
			}
		}
	}()
	if n := int(sqlite3.Xsqlite3_bind_parameter_count(c.tls, stmt)); n != len(s.Args()) {
		return stmt, fmt.Errorf("the statement has %d parameters, and %d values", n, len(s.Args()))
	}
	for i, v := range s.Args() {
		if err := c.failure(c.bind(stmt, int32(i+1), v)); err != nil {
			return stmt, err
		}
	}
	var row []value.Value
	for {
		if code := sqlite3.Xsqlite3_step(c.tls, stmt); code != sqlite3.SQLITE_ROW {
			return stmt, c.failure(code)
		}
		if row == nil { // the first step may have prepared it again, for a new schema
			row = make([]value.Value, sqlite3.Xsqlite3_column_count(c.tls, stmt))
		}
		for i := range row {
			row[i], err = c.read(sqlite3.Xsqlite3_column_value(c.tls, stmt, int32(i)))
			if err != nil {
				return stmt, err
			}
		}
		if !each(row) {
			return stmt, nil
		}
	}
}

func (c *connection) prepare(s *db.SQL) (uintptr, error) {
	if stmt, ok := c.statements[string(s.Bytes())]; ok {
		return stmt, nil
	}
	if len(c.statements) >= maxPrepared {
		c.finalizeAll()
	}
	text := s.String()
	source, err := libc.CString(text)
	if err != nil {
		return 0, err
	}
	defer libc.Xfree(c.tls, source)
	stmt, rest, err := c.compile(source)
	if err != nil {
		return 0, err
	}
	if second, _, err := c.compile(rest); stmt == 0 || second != 0 || err != nil {
		sqlite3.Xsqlite3_finalize(c.tls, stmt)
		sqlite3.Xsqlite3_finalize(c.tls, second)
		return 0, errors.New("the text is not exactly one statement")
	}
	c.statements[text] = stmt
	return stmt, nil
}

// compile returns the first statement in a C string, or 0 if it has none, and the text after it.
func (c *connection) compile(source uintptr) (stmt, rest uintptr, err error) {
	const word = 8
	out := c.tls.Alloc(2 * word)
	defer c.tls.Free(2 * word)
	err = c.failure(sqlite3.Xsqlite3_prepare_v2(c.tls, c.handle, source, -1, out, out+word))
	return libc.AtomicLoadPUintptr(out), libc.AtomicLoadPUintptr(out + word), err
}

func (c *connection) bind(stmt uintptr, place int32, v value.Value) int32 {
	switch v.Class() {
	case value.ClassNull:
		return sqlite3.Xsqlite3_bind_null(c.tls, stmt, place)
	case value.ClassInt:
		return sqlite3.Xsqlite3_bind_int64(c.tls, stmt, place, v.Int())
	case value.ClassReal:
		return sqlite3.Xsqlite3_bind_double(c.tls, stmt, place, v.Real())
	default:
	}
	size := uint64(len(v.String()))
	data := sqlite3.Xsqlite3_malloc64(c.tls, size+1) // never null, which would bind NULL
	if data == 0 {
		return sqlite3.SQLITE_NOMEM
	}
	copy(libc.GoBytes(data, int(size)), v.String())
	if v.Class() == value.ClassBytes {
		return sqlite3.Xsqlite3_bind_blob64(c.tls, stmt, place, data, size, funcAddress(sqlite3.Xsqlite3_free))
	}
	return sqlite3.Xsqlite3_bind_text64(c.tls, stmt, place, data, size, funcAddress(sqlite3.Xsqlite3_free), sqlite3.SQLITE_UTF8)
}

// read returns a copy of a sqlite3_value*.
func (c *connection) read(cell uintptr) (value.Value, error) {
	switch sqlite3.Xsqlite3_value_type(c.tls, cell) {
	case sqlite3.SQLITE_INTEGER:
		return value.Int(sqlite3.Xsqlite3_value_int64(c.tls, cell)), nil
	case sqlite3.SQLITE_FLOAT:
		return value.Real(sqlite3.Xsqlite3_value_double(c.tls, cell)), nil
	case sqlite3.SQLITE_TEXT:
		text, err := c.contents(cell, sqlite3.Xsqlite3_value_text(c.tls, cell))
		return value.String(c.texts.Copy(text)), err
	case sqlite3.SQLITE_BLOB:
		blob, err := c.contents(cell, sqlite3.Xsqlite3_value_blob(c.tls, cell))
		return value.Bytes(blob), err
	}
	return value.Value{}, nil
}

// contents returns a view of a cell's data, which the next step ends.
func (c *connection) contents(cell, data uintptr) ([]byte, error) {
	size := int(sqlite3.Xsqlite3_value_bytes(c.tls, cell))
	if data == 0 && (size > 0 || sqlite3.Xsqlite3_value_type(c.tls, cell) != sqlite3.SQLITE_BLOB) { // only an empty blob has none
		return nil, &statementError{code: sqlite3.SQLITE_NOMEM, message: "out of memory"}
	}
	return libc.GoBytes(data, size), nil
}

func (c *connection) failure(code int32) error {
	if code == sqlite3.SQLITE_OK || code == sqlite3.SQLITE_DONE {
		return nil
	}
	return &statementError{code: int(code), message: libc.GoString(sqlite3.Xsqlite3_errmsg(c.tls, c.handle))}
}

// CheckDeferred returns a fault if the open transaction has left a deferred foreign key broken.
func (c *connection) CheckDeferred(context.Context) error {
	const size = 4 // of a C int
	counts := c.tls.Alloc(2 * size)
	defer c.tls.Free(2 * size)
	if sqlite3.Xsqlite3_db_status(c.tls, c.handle, sqlite3.SQLITE_DBSTATUS_DEFERRED_FKS, counts, counts+size, 0) != sqlite3.SQLITE_OK {
		return errors.New("SQLite does not count its deferred foreign keys")
	}
	if libc.AtomicLoadPInt32(counts) != 0 {
		return &db.Fault{Kind: db.Reference, Cause: errors.New("a deferred foreign key is broken")}
	}
	return nil
}

func (c *connection) finalizeAll() {
	for _, stmt := range c.statements {
		sqlite3.Xsqlite3_finalize(c.tls, stmt)
	}
	clear(c.statements)
}

// SetLockTimeout serves a commit outside WAL mode, which waits for the file's readers.
func (c *connection) SetLockTimeout(limit time.Duration) (was time.Duration) {
	was, c.busyTimeout = c.busyTimeout, limit
	return was
}
