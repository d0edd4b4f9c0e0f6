package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db/dsn"
)

type sqliteDialect struct {
	path      string
	connector driver.Connector
	pragmas   []string     // of the DSN, but for busy_timeout
	opens     atomic.Int64 // each may be of another file than the last
}

var sqliteTraits = Traits{
	NoColumns:    " DEFAULT VALUES",
	LooseTypes:   true,
	begin:        "BEGIN IMMEDIATE",
	NoDefault:    true,
	oneWriter:    true,
	shortText:    "TEXT",
	longText:     "TEXT",
	tableOptions: " WITHOUT ROWID",
}

// sqliteDefaults hold unless the DSN sets them. Each connection has a page cache of its own, which only
// repeats the system's, so it is small.
var sqliteDefaults = []string{"busy_timeout(10000)", "cache_size(-256)"}

func newSQLite(address string) (Dialect, error) {
	_, rawQuery, _ := strings.Cut(address, "?")
	options, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, fmt.Errorf("reading the SQLite options: %w", err)
	}
	for name := range options {
		if name != "_pragma" && (name != "mode" || options.Get(name) != "ro" && options.Get(name) != "rw") {
			return nil, fmt.Errorf("the SQLite option %q is not supported; use mode=ro or _pragma=name(value), such as _pragma=busy_timeout(5000)", name)
		}
	}
	if !options.Has("mode") {
		options.Set("mode", "rw") // never create the file
	}
	for _, pragma := range sqliteDefaults {
		if name, _, _ := strings.Cut(pragma, "("); !strings.Contains(strings.ToLower(rawQuery), name) {
			options.Add("_pragma", pragma)
		}
	}
	// The driver would run the pragmas with no time limit, and some wait for a lock.
	var later []string
	options["_pragma"] = slices.DeleteFunc(options["_pragma"], func(pragma string) bool {
		if strings.Contains(strings.ToLower(pragma), "busy_timeout") {
			return false
		}
		later = append(later, pragma)
		return true
	})
	path, err := filepath.Abs(dsn.SQLitePath(address))
	if err != nil {
		return nil, err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	connector, err := sqlite.NewConnector(uri.String())
	return &sqliteDialect{path: path, connector: connector, pragmas: later}, err
}

func (*sqliteDialect) Name() string                   { return "sqlite" }
func (*sqliteDialect) Traits() *Traits                { return &sqliteTraits }
func (*sqliteDialect) Quote(identifier string) string { return quoteWith(`"`, identifier) }

func (d *sqliteDialect) connect(ctx context.Context) (driver.Conn, error) {
	if _, err := os.Stat(d.path); errors.Is(err, os.ErrNotExist) {
		return nil, &Fault{Kind: Unavailable, Hint: "its SQLite file does not exist",
			cause: fmt.Errorf("the SQLite file %s does not exist", d.path)}
	}
	return d.connector.Connect(ctx)
}

// sqliteRules come after the DSN's pragmas, which cannot switch them off.
var sqliteRules = []string{"foreign_keys = ON", "case_sensitive_like = OFF", "ignore_check_constraints = OFF"}

func (d *sqliteDialect) newLink(ctx context.Context, conn driver.Conn) (link, error) {
	l, err := newSQLiteLink(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, pragma := range slices.Concat(d.pragmas, sqliteRules) {
		if _, err := l.exec(ctx, &SQL{text: []byte("PRAGMA " + pragma)}); err != nil {
			l.release()
			return nil, err
		}
	}
	return l, nil
}

// sqliteError is a failure of a statement. The driver's own come from opening a connection.
type sqliteError struct {
	code    int
	message string
}

func (e *sqliteError) Error() string { return e.message }
func (e *sqliteError) Code() int     { return e.code }

func (*sqliteDialect) classify(err error) *Fault {
	failure, ok := errors.AsType[interface {
		error
		Code() int
	}](err)
	if !ok {
		return nil
	}
	_, detail, _ := strings.Cut(failure.Error(), " constraint failed: ")
	switch failure.Code() {
	case sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, sqlite3.SQLITE_CONSTRAINT_ROWID:
		return &Fault{Kind: Duplicate, Columns: sqliteColumns(detail)}
	case sqlite3.SQLITE_CONSTRAINT_NOTNULL:
		return &Fault{Kind: NotNull, Columns: sqliteColumns(detail)}
	case sqlite3.SQLITE_CONSTRAINT_CHECK:
		// The detail is the constraint's name or, if it has none, its SQL.
		words := strings.FieldsFunc(detail, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if len(words) == 1 && words[0] == detail {
			return &Fault{Kind: Check, Constraint: detail}
		}
		return &Fault{Kind: Check, Columns: words}
	case sqlite3.SQLITE_IOERR_WRITE: // as at a quota; a commit that meets it is not kept
		return &Fault{Kind: Full, Hint: "its disk refused the write, and may be full"}
	case sqlite3.SQLITE_CONSTRAINT_DATATYPE:
		return &Fault{Kind: BadValue}
	}
	switch message := failure.Error(); failure.Code() & 0xff {
	case sqlite3.SQLITE_CONSTRAINT:
		if strings.Contains(message, "FOREIGN KEY constraint failed") {
			return &Fault{Kind: Reference}
		}
		return &Fault{Kind: Rejected}
	case sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return &Fault{Kind: BadValue}
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		return &Fault{Kind: Busy}
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return &Fault{Kind: ReadOnly}
	case sqlite3.SQLITE_FULL:
		return &Fault{Kind: Full}
	case sqlite3.SQLITE_CANTOPEN:
		return &Fault{Kind: Unavailable, Hint: "its SQLite file cannot be opened"}
	case sqlite3.SQLITE_IOERR:
		return &Fault{Kind: Unavailable, Hint: "its disk reports an error, and may be full"}
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return &Fault{Kind: Damaged}
	case sqlite3.SQLITE_ERROR:
		if strings.Contains(message, "no such ") || strings.Contains(message, "has no column") ||
			strings.Contains(message, "foreign key mismatch") {
			return &Fault{Kind: SchemaChanged}
		}
	}
	return nil
}

// sqliteColumns reads "table.a, table.b".
func sqliteColumns(detail string) []string {
	var columns []string
	for item := range strings.SplitSeq(detail, ", ") {
		if _, column, ok := strings.Cut(item, "."); ok {
			columns = append(columns, column)
		}
	}
	return columns
}
