// Package db pools connections and runs transactions, in terms that hold for every database. It knows nothing of
// callers or policy, and no engine: each is a package below this one, which internal/db/engines registers.
package db

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/manifest"
)

// DB is a pool of connections to one database, as one User has it.
type DB struct {
	Dialect
	driver  Driver
	user    User
	reach   Reach
	queue   *queue
	pool    *pool
	catalog *atomic.Pointer[checkedCatalog]

	pipelined bool
}

// Open checks a DSN and returns its pool. It does not connect.
func Open(dsn string) (*DB, error) {
	driver, err := driverOf(dsn)
	if err != nil {
		return nil, err
	}
	db := &DB{
		Dialect: driver, driver: driver, queue: &queue{users: map[User]*userQueue{}}, pool: &pool{driver: driver},
		catalog: new(atomic.Pointer[checkedCatalog]),
	}
	db.resize(manifest.DefaultPoolSize)
	return db, nil
}

func (db *DB) resize(size int) {
	db.pool.resize(size)
	db.queue.resize(size)
}

// For returns the same pool, in which work waits its turn as that user's.
func (db *DB) For(user User) *DB {
	theirs := *db
	theirs.user = user
	return &theirs
}

// Close closes the idle connections, and from then on each one when its work ends. Work that is under way
// or that waits is still done. The error is always nil.
func (db *DB) Close() error {
	db.pool.close()
	return nil
}

// purpose is what a connection is lent for.
type purpose uint8

const (
	toRead purpose = iota
	toWrite
	toReadOnly
)

// With runs work on one connection, outside any transaction.
func (db *DB) With(ctx context.Context, work func(*Conn) error) error {
	if outer := db.outerConn(ctx); outer != nil {
		return outer.nest(ctx, work)
	}
	return db.lend(ctx, toRead, work)
}

// Autocommit is With for work that writes.
func (db *DB) Autocommit(ctx context.Context, work func(*Conn) error) error {
	return db.lend(ctx, toWrite, work)
}

// Write runs work in a transaction that holds its locks from the start, and commits if it returns nil.
func (db *DB) Write(ctx context.Context, work func(*Conn) error) error {
	return db.inTransaction(ctx, toWrite, db.Traits().Begin, work)
}

// lend has writes wait without a connection where the database takes one at a time, which is faster and
// fairer than its busy handler.
func (db *DB) lend(ctx context.Context, to purpose, work func(*Conn) error) error {
	turn, err := db.queue.enter(ctx, db.user, to == toWrite && db.Traits().OneWriter)
	if errors.Is(err, ErrQueueFull) {
		return err
	} else if err != nil {
		return db.fault(ctx, err)
	}
	defer db.queue.leave(turn)
	var conn *pooled
	reusable := false // after a panic the connection is closed, which ends any transaction
	defer func() { db.pool.put(conn, reusable) }()
	conn, err = db.pool.get(ctx, to == toReadOnly && db.Traits().ReadOnlyMode != nil)
	if err != nil {
		return db.fault(ctx, err)
	}
	c := &Conn{DB: db, conn: conn.DriverConn}
	err = work(c)
	reusable = !c.broken && !c.discard
	return err
}

// errEndSnapshot has a transaction roll back, which also takes back any setting that it changed.
var errEndSnapshot = errors.New("end the snapshot")

// ReadOnly runs work on one snapshot, in which the database refuses every write with a WriteRefused
// fault. Its connection is in read-only mode.
func (db *DB) ReadOnly(ctx context.Context, work func(*Conn) error) error {
	if outer := db.outerConn(ctx); outer != nil {
		return outer.nest(ctx, work)
	}
	err := db.inTransaction(ctx, toReadOnly, db.Traits().BeginReadOnly, func(c *Conn) error {
		if err := work(c); err != nil {
			return err
		}
		return errEndSnapshot
	})
	if errors.Is(err, errEndSnapshot) {
		return nil
	}
	return err
}

// Pools keeps one DB for each DSN, so that connections outlive a reload. The zero Pools is ready.
type Pools struct {
	mu   sync.Mutex
	open map[string]*DB
	size int // 0 for the default
}

// Get returns the DB of a DSN.
func (p *Pools) Get(dsn string) (*DB, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if db := p.open[dsn]; db != nil {
		return db, nil
	}
	db, err := Open(dsn)
	if err != nil {
		return nil, err
	}
	if p.open == nil {
		p.open = map[string]*DB{}
	}
	if p.size > 0 {
		db.resize(p.size)
	}
	p.open[dsn] = db
	return db, nil
}

// Resize sets the most connections that each DB may have, which must be at least 2.
func (p *Pools) Resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	for _, db := range p.open {
		db.resize(size)
	}
}

// CloseExcept closes every DB but those of the given DSNs.
func (p *Pools) CloseExcept(keep ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for dsn, db := range p.open {
		if !slices.Contains(keep, dsn) {
			_ = db.Close() // nothing is buffered, so nothing can be lost
			delete(p.open, dsn)
		}
	}
}
