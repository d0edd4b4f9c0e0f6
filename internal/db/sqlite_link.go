package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/value"
)

// sqliteLink runs statements through SQLite's own interface, on a connection that the driver opened. The driver
// would parse whatever is declared a date, start a goroutine for each statement, and stop none after its first row.
type sqliteLink struct {
	tls        *libc.TLS
	handle     uintptr // the sqlite3*, valid until the connection closes
	statements map[string]uintptr
	watchdog   *sqliteWatchdog

	ctx      context.Context // of the running statement
	patience time.Duration   // with a lock
	waiting  time.Time       // since when
	// SQLite holds this by address alone, so the link keeps it alive.
	onBusy func(*libc.TLS, uintptr, int32) int32
}

func newSQLiteLink(ctx context.Context, conn driver.Conn) (link, error) {
	handle := reflect.Indirect(reflect.ValueOf(conn)).FieldByName("db")
	if handle.Kind() != reflect.Uintptr {
		return nil, errors.New("this version of the SQLite driver hides its connection's handle")
	}
	watchdog, err := newSQLiteWatchdog(uintptr(handle.Uint()))
	if err != nil {
		return nil, err
	}
	l := &sqliteLink{tls: libc.NewTLS(), handle: watchdog.handle, statements: map[string]uintptr{}, watchdog: watchdog}
	err = l.query(ctx, &SQL{text: []byte("PRAGMA busy_timeout")}, func(row []value.Value) bool {
		l.patience = time.Duration(row[0].Int()) * time.Millisecond
		return true
	})
	if err != nil {
		l.release()
		return nil, err
	}
	l.onBusy = l.awaitLock
	sqlite3.Xsqlite3_busy_handler(l.tls, l.handle, funcAddress(l.onBusy), 0)
	return l, nil
}

// funcAddress returns a function as the translated C code takes one.
func funcAddress[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

// awaitLock tells SQLite whether to try for a lock again.
func (l *sqliteLink) awaitLock(_ *libc.TLS, _ uintptr, tries int32) int32 {
	if tries == 0 {
		l.waiting = time.Now()
	}
	left := l.patience - time.Since(l.waiting)
	if left <= 0 {
		return 0
	}
	select {
	case <-l.ctx.Done():
		return 0
	case <-time.After(min(time.Millisecond<<min(tries, 5), left)):
		return 1
	}
}

func (l *sqliteLink) query(ctx context.Context, s *SQL, each func([]value.Value) bool) error {
	_, err := l.run(ctx, s, each)
	return err
}

func (l *sqliteLink) exec(ctx context.Context, s *SQL) (Result, error) {
	if _, err := l.run(ctx, s, func([]value.Value) bool { return true }); err != nil {
		return Result{}, err
	}
	return Result{Rows: sqlite3.Xsqlite3_changes64(l.tls, l.handle), LastID: sqlite3.Xsqlite3_last_insert_rowid(l.tls, l.handle)}, nil
}

func (l *sqliteLink) authored(ctx context.Context, s *SQL, out *Outcome, each func([]value.Value) bool) error {
	stmt, err := l.run(ctx, s, each)
	if err != nil {
		return err
	}
	for i := range sqlite3.Xsqlite3_column_count(l.tls, stmt) {
		declared := strings.ToLower(libc.GoString(sqlite3.Xsqlite3_column_decltype(l.tls, stmt, i)))
		out.Columns = append(out.Columns, resultColumn(libc.GoString(sqlite3.Xsqlite3_column_name(l.tls, stmt, i)), declared))
	}
	if len(out.Columns) == 0 {
		out.Affected = sqlite3.Xsqlite3_changes64(l.tls, l.handle)
	}
	return nil
}

// run is query, and returns the statement, which stays prepared.
func (l *sqliteLink) run(ctx context.Context, s *SQL, each func([]value.Value) bool) (stmt uintptr, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	l.ctx = ctx
	l.watchdog.begin(ctx)
	defer func() {
		l.ctx = context.Background()
		yielded := l.watchdog.end()
		if failure, ok := errors.AsType[*sqliteError](err); ok && failure.code == sqlite3.SQLITE_INTERRUPT && yielded && ctx.Err() == nil {
			err = &Fault{Kind: Yielded, cause: errors.New("a long read was stopped for a writer, since the SQLite file is not in WAL mode")}
		}
	}()
	if stmt, err = l.prepare(s); err != nil {
		return 0, err
	}
	defer func() {
		// A statement that is left early ends here, and may yet fail.
		if code := sqlite3.Xsqlite3_reset(l.tls, stmt); err == nil {
			err = l.failure(code)
		}
		// Numbers stay bound: clearing one that the plan looked at would have the statement planned again.
		for i, v := range s.args {
			if v.Class() == value.ClassText || v.Class() == value.ClassBytes {
				sqlite3.Xsqlite3_bind_null(l.tls, stmt, int32(i+1))
			}
		}
	}()
	if n := int(sqlite3.Xsqlite3_bind_parameter_count(l.tls, stmt)); n != len(s.args) {
		return stmt, fmt.Errorf("the statement has %d parameters, and %d values", n, len(s.args))
	}
	for i, v := range s.args {
		if err := l.failure(l.bind(stmt, int32(i+1), v)); err != nil {
			return stmt, err
		}
	}
	var row []value.Value
	for {
		if code := sqlite3.Xsqlite3_step(l.tls, stmt); code != sqlite3.SQLITE_ROW {
			return stmt, l.failure(code)
		}
		if row == nil { // the first step may have prepared it again, for a new schema
			row = make([]value.Value, sqlite3.Xsqlite3_column_count(l.tls, stmt))
		}
		for i := range row {
			if row[i], err = l.cell(stmt, int32(i)); err != nil {
				return stmt, err
			}
		}
		if !each(row) {
			return stmt, nil
		}
	}
}

func (l *sqliteLink) prepare(s *SQL) (uintptr, error) {
	if stmt, ok := l.statements[string(s.text)]; ok {
		return stmt, nil
	}
	if len(l.statements) >= maxPrepared {
		l.forget()
	}
	text := s.String()
	source, err := libc.CString(text)
	if err != nil {
		return 0, err
	}
	defer libc.Xfree(l.tls, source)
	stmt, rest, err := l.compile(source)
	if err != nil {
		return 0, err
	}
	if second, _, err := l.compile(rest); stmt == 0 || second != 0 || err != nil {
		sqlite3.Xsqlite3_finalize(l.tls, stmt)
		sqlite3.Xsqlite3_finalize(l.tls, second)
		return 0, errors.New("the text is not exactly one statement")
	}
	l.statements[text] = stmt
	return stmt, nil
}

// compile returns the first statement in a C string, or 0 if it has none, and the text after it.
func (l *sqliteLink) compile(source uintptr) (stmt, rest uintptr, err error) {
	const word = 8
	out := l.tls.Alloc(2 * word)
	defer l.tls.Free(2 * word)
	err = l.failure(sqlite3.Xsqlite3_prepare_v2(l.tls, l.handle, source, -1, out, out+word))
	return libc.AtomicLoadPUintptr(out), libc.AtomicLoadPUintptr(out + word), err
}

func (l *sqliteLink) bind(stmt uintptr, place int32, v value.Value) int32 {
	switch v.Class() {
	case value.ClassNull:
		return sqlite3.Xsqlite3_bind_null(l.tls, stmt, place)
	case value.ClassInt:
		return sqlite3.Xsqlite3_bind_int64(l.tls, stmt, place, v.Int())
	case value.ClassReal:
		return sqlite3.Xsqlite3_bind_double(l.tls, stmt, place, v.Real())
	default:
	}
	size := uint64(len(v.String()))
	data := sqlite3.Xsqlite3_malloc64(l.tls, size+1) // never null, which would bind NULL
	if data == 0 {
		return sqlite3.SQLITE_NOMEM
	}
	copy(libc.GoBytes(data, int(size)), v.String())
	if v.Class() == value.ClassBytes {
		return sqlite3.Xsqlite3_bind_blob64(l.tls, stmt, place, data, size, funcAddress(sqlite3.Xsqlite3_free))
	}
	return sqlite3.Xsqlite3_bind_text64(l.tls, stmt, place, data, size, funcAddress(sqlite3.Xsqlite3_free), sqlite3.SQLITE_UTF8)
}

func (l *sqliteLink) cell(stmt uintptr, i int32) (value.Value, error) {
	cell := sqlite3.Xsqlite3_column_value(l.tls, stmt, i)
	switch sqlite3.Xsqlite3_value_type(l.tls, cell) {
	case sqlite3.SQLITE_INTEGER:
		return value.Int(sqlite3.Xsqlite3_value_int64(l.tls, cell)), nil
	case sqlite3.SQLITE_FLOAT:
		return value.Real(sqlite3.Xsqlite3_value_double(l.tls, cell)), nil
	case sqlite3.SQLITE_TEXT:
		text, err := l.contents(cell, sqlite3.Xsqlite3_value_text(l.tls, cell))
		return value.String(string(text)), err
	case sqlite3.SQLITE_BLOB:
		blob, err := l.contents(cell, sqlite3.Xsqlite3_value_blob(l.tls, cell))
		return value.Bytes(blob), err
	}
	return value.Value{}, nil
}

// contents returns a view of a cell's data, which the next step ends.
func (l *sqliteLink) contents(cell, data uintptr) ([]byte, error) {
	size := int(sqlite3.Xsqlite3_value_bytes(l.tls, cell))
	if data == 0 && (size > 0 || sqlite3.Xsqlite3_value_type(l.tls, cell) != sqlite3.SQLITE_BLOB) { // only an empty blob has none
		return nil, &sqliteError{code: sqlite3.SQLITE_NOMEM, message: "out of memory"}
	}
	return libc.GoBytes(data, size), nil
}

func (l *sqliteLink) failure(code int32) error {
	if code == sqlite3.SQLITE_OK || code == sqlite3.SQLITE_DONE {
		return nil
	}
	return &sqliteError{code: int(code), message: libc.GoString(sqlite3.Xsqlite3_errmsg(l.tls, l.handle))}
}

// checkDeferred returns a fault if the open transaction has left a deferred foreign key broken.
func (l *sqliteLink) checkDeferred() error {
	const size = 4 // of a C int
	counts := l.tls.Alloc(2 * size)
	defer l.tls.Free(2 * size)
	if sqlite3.Xsqlite3_db_status(l.tls, l.handle, sqlite3.SQLITE_DBSTATUS_DEFERRED_FKS, counts, counts+size, 0) != sqlite3.SQLITE_OK {
		return errors.New("SQLite does not count its deferred foreign keys")
	}
	if libc.AtomicLoadPInt32(counts) != 0 {
		return &Fault{Kind: Reference, cause: errors.New("a deferred foreign key is broken")}
	}
	return nil
}

func (l *sqliteLink) forget() {
	for _, stmt := range l.statements {
		sqlite3.Xsqlite3_finalize(l.tls, stmt)
	}
	clear(l.statements)
}

func (l *sqliteLink) release() {
	l.forget()
	l.watchdog.close()
	sqlite3.Xsqlite3_busy_handler(l.tls, l.handle, 0, 0)
	l.tls.Close()
}
