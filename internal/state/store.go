// Package state keeps what belongs to Postern rather than to the data: audit events, waiting writes and credentials.
package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	_ "github.com/postern/postern/internal/db/engines" // for every pool, the gateway's too
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// format is the version of the state database's tables.
const format = 1

var formatTable = &db.OwnTable{
	Name:    "postern_state",
	Columns: []db.OwnColumn{{Name: "format", Type: db.Number}},
	Key:     "format", AppendOnly: true,
}

// Store is the state database. It is created by the first write, and until then reads as empty.
type Store struct {
	dsn   string
	path  string // "" unless it is a SQLite file of Postern's alone
	pools *db.Pools
	ready atomic.Bool
	seen  sync.Map // the later tables that are known to be there
}

// New returns a manifest's store. It opens nothing.
func New(m *manifest.Manifest, pools *db.Pools) *Store {
	s := &Store{dsn: m.Settings.State, pools: pools}
	path := dsn.SQLitePath(s.dsn)
	for _, address := range m.DSNs {
		// The application's file is never created, and keeps its journal mode.
		if dsn.SameFile(s.dsn, address) {
			return s
		}
	}
	s.path = path
	if path == s.dsn {
		s.dsn += "?_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=secure_delete(ON)"
	}
	return s
}

// IsPrivate reports whether the store is a SQLite file of Postern's alone.
func (s *Store) IsPrivate() bool { return s.path != "" }

// DSN returns what the store opens in its pools.
func (s *Store) DSN() string { return s.dsn }

// Name returns where the store is, for a person to read. It has no account, password or parameter.
func (s *Store) Name() string {
	if path := dsn.SQLitePath(s.dsn); path != "" {
		return path
	}
	server, err := dsn.Parse(s.dsn)
	if err != nil {
		return "that settings.state names"
	}
	return server.Engine + "://" + server.Place()
}

func (s *Store) isMissing() bool {
	if s.path == "" {
		return false
	}
	_, err := os.Stat(s.path)
	return errors.Is(err, os.ErrNotExist)
}

// read runs work unless the store has yet to be created.
func (s *Store) read(ctx context.Context, work func(*db.Conn) error) error {
	if s.isMissing() {
		return nil
	}
	pool, err := s.pools.Get(s.dsn)
	if err != nil {
		return err
	}
	return pool.With(ctx, func(c *db.Conn) error {
		if !s.ready.Load() {
			if exists, _, err := checkFormat(ctx, c); err != nil || !exists {
				return err
			}
		}
		return work(c)
	})
}

// write runs work outside a transaction, after creating the store if need be.
func (s *Store) write(ctx context.Context, work func(*db.Conn) error) error {
	if s.isMissing() {
		s.ready.Store(false)
	}
	return s.created(ctx, (*db.DB).Autocommit, work)
}

// created runs work on a connection from lend, after creating the store unless it is known to be ready.
func (s *Store) created(ctx context.Context, lend func(*db.DB, context.Context, func(*db.Conn) error) error, work func(*db.Conn) error) error {
	pool, err := s.pools.Get(s.dsn)
	if err == nil && !s.ready.Load() {
		_, err = s.create(ctx, firstTables, nil)
	}
	if err == nil {
		err = lend(pool, ctx, work)
	}
	s.ready.Store(err == nil) // after a failure, it may have been removed
	if db.Is(err, db.Forbidden) {
		return fmt.Errorf("%w; `postern migrate --print` gives the tables and the grants that the account needs", err)
	}
	return err
}

// Create makes whichever of the Tables are missing, as [db.DB.Ensure] does, and returns their names.
func (s *Store) Create(ctx context.Context, accounts ...string) (created []string, err error) {
	return s.create(ctx, Tables, accounts)
}

func (s *Store) create(ctx context.Context, tables []*db.OwnTable, accounts []string) (created []string, err error) {
	pool, err := s.pools.Get(s.dsn)
	if err == nil && s.path != "" {
		err = createPrivate(s.path)
	}
	if err != nil {
		return nil, err
	}
	var versioned bool
	check := func(c *db.Conn) (err error) {
		_, versioned, err = checkFormat(ctx, c)
		return err
	}
	if err := pool.With(ctx, check); err != nil {
		return nil, err
	}
	created, err = pool.Ensure(ctx, tables, accounts...)
	if err != nil || versioned {
		return created, err
	}
	err = pool.Autocommit(ctx, func(c *db.Conn) error {
		_, err := c.Exec(ctx, db.NewSQL(c, "INSERT INTO postern_state (format) VALUES (").Bind(value.Int(format)).Add(")"))
		return err
	})
	if db.Is(err, db.Duplicate) { // another process was first
		err = nil
	}
	return created, err
}

// createPrivate makes an empty file that only its owner can read, unless there is one. It never opens
// an existing file: closing that would drop the locks which SQLite holds on it in this process.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// checkFormat refuses a newer format. Tables made from printed DDL exist before they are stamped with one.
func checkFormat(ctx context.Context, c *db.Conn) (exists, versioned bool, err error) {
	catalog, err := c.Catalog(ctx, 0)
	if err != nil || catalog.Table(formatTable.Name) == nil {
		return false, false, err
	}
	found, err := c.Value(ctx, db.NewSQL(c, "SELECT max(format) FROM postern_state"))
	if err == nil && found.Int() > format {
		err = fmt.Errorf("the state database has format %d, and this build reads up to %d: upgrade Postern", found.Int(), format)
	}
	return true, !found.IsNull(), err
}
