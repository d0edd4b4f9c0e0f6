// Package sqlite is the engine for SQLite files.
package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// Engine describes SQLite.
func Engine() db.Engine { return db.Engine{Name: "sqlite", Syntax: &syntax, Open: open} }

var syntax = db.Syntax{
	Quotes: "'\"`", ParameterMarks: "?$@#:", BracketNames: true,
}

var (
	_ db.Deferrer   = (*connection)(nil)
	_ db.LockWaiter = (*connection)(nil)
)

type dialect struct {
	path      string
	connector driver.Connector
	traits    db.Traits
	pragmas   []string     // of the DSN, but for busy_timeout
	opens     atomic.Int64 // each may be of another file than the last
}

var traits = db.Traits{
	NoColumns:     " DEFAULT VALUES",
	LooseTypes:    true,
	Begin:         "BEGIN IMMEDIATE",
	BeginReadOnly: "BEGIN",
	ReadOnlyMode:  &db.ReadOnlyMode{On: "PRAGMA query_only = ON", Off: "PRAGMA query_only = OFF", IsOn: "SELECT 1 FROM pragma_query_only WHERE query_only"},
	CreatesTables: true,
	NoAccounts:    true,
	NoDefault:     true,
	OneRow:        "postern_one",
	TypelessCase:  true,
	Likely:        "likely",
	FixedJoin:     " CROSS",
	FreeCalls:     freeCalls,
	SkipsOutputs:  true,
	BareColumns:   true,
	Barrier:       " LIMIT -1 OFFSET 0",
	Features:      []expr.Feature{expr.FullJoin, expr.OuterReference},
	OneWriter:     true,
	ShortText:     "TEXT",
	LongText:      "TEXT",
	TableOptions:  " WITHOUT ROWID",
}

// defaultPragmas hold unless the DSN sets them. Each connection has a page cache of its own, which only
// repeats the system's, so it is small.
var defaultPragmas = []string{"busy_timeout(10000)", "cache_size(-256)"}

func open(address string) (db.Driver, error) {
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
	for _, pragma := range defaultPragmas {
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
	d := &dialect{path: path, connector: connector, pragmas: later, traits: traits}
	if !strings.Contains(strings.ToLower(rawQuery), "cache_size") { // a join comes back to its pages, so it gets SQLite's usual cache
		mode := *traits.ReadOnlyMode
		mode.Tune, d.traits.ReadOnlyMode = "PRAGMA cache_size = -2000", &mode
	}
	return d, err
}

func (*dialect) Name() string                   { return "sqlite" }
func (d *dialect) Traits() *db.Traits           { return &d.traits }
func (*dialect) Quote(identifier string) string { return db.QuoteWith(`"`, identifier) }

// fixedPragmas come after the DSN's pragmas, which cannot switch them off.
var fixedPragmas = []string{"foreign_keys = ON", "case_sensitive_like = OFF", "ignore_check_constraints = OFF"}

func (d *dialect) Connect(ctx context.Context) (db.DriverConn, error) {
	d.opens.Add(1)
	file, err := os.Stat(d.path) // without it, the connection is used only once
	if errors.Is(err, os.ErrNotExist) {
		return nil, &db.Fault{Kind: db.Unavailable, Hint: "its SQLite file does not exist",
			Cause: fmt.Errorf("the SQLite file %s does not exist", d.path)}
	}
	raw, err := d.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	handle, err := handleOf(raw)
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	watchdog, err := newWatchdog(handle)
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	c := &connection{path: d.path, file: file, raw: raw, tls: libc.NewTLS(), handle: handle, statements: map[string]uintptr{}, watchdog: watchdog}
	if err := c.start(ctx, d); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// start takes over the waiting for locks, runs the pragmas, and adds the functions.
func (c *connection) start(ctx context.Context, d *dialect) error {
	err := c.Query(ctx, db.NewSQL(d, "PRAGMA busy_timeout"), func(row []value.Value) bool {
		c.busyTimeout = time.Duration(row[0].Int()) * time.Millisecond
		return true
	})
	if err != nil {
		return err
	}
	c.onBusy = c.awaitLock
	sqlite3.Xsqlite3_busy_handler(c.tls, c.handle, funcAddress(c.onBusy), 0)
	for _, pragma := range slices.Concat(d.pragmas, fixedPragmas) {
		if _, err := c.Exec(ctx, db.NewSQL(d, "PRAGMA ", pragma)); err != nil {
			return err
		}
	}
	return c.addFunctions()
}

// Reset fails if the path has stopped leading to the open file. SQLite goes on using one that was deleted or
// replaced, and in WAL mode it acknowledges writes that nobody will ever read.
func (c *connection) Reset(ctx context.Context) error {
	if runtime.GOOS != "windows" { // where an open file stays in its place
		now, err := os.Stat(c.path)
		if err != nil || !os.SameFile(c.file, now) {
			return driver.ErrBadConn
		}
	}
	if resetter, ok := c.raw.(driver.SessionResetter); ok {
		return resetter.ResetSession(ctx)
	}
	return nil
}

func (c *connection) Close() error {
	c.finalizeAll()
	c.watchdog.close()
	sqlite3.Xsqlite3_busy_handler(c.tls, c.handle, 0, 0)
	c.tls.Close()
	return c.raw.Close()
}
