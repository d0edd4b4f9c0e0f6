package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/manifest"
)

// DB is a pool of connections to one database, as one User has it.
type DB struct {
	Dialect
	user    User
	queue   *queue
	pool    *pool
	catalog *atomic.Pointer[checkedCatalog]
}

// Open checks a DSN and returns its pool. It does not connect.
func Open(dsn string) (*DB, error) {
	d, err := dialectOf(dsn)
	if err != nil {
		return nil, err
	}
	db := &DB{
		Dialect: d, queue: &queue{users: map[User]*userQueue{}}, pool: &pool{connector: connector{d}},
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

func dialectOf(address string) (Dialect, error) {
	scheme, _, found := strings.Cut(address, "://")
	if !found {
		return newSQLite(address)
	}
	switch dsn.EngineOf(address) {
	case "mysql":
		return newMySQL(address)
	case "postgres":
		return newPostgres(address)
	}
	return nil, fmt.Errorf("there is no driver for %s:// databases", scheme)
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
	return db.lend(ctx, toWrite, func(c *Conn) error { return c.transact(ctx, db.Traits().begin, work) })
}

// lend has writes wait without a connection where the database takes one at a time, which is faster and
// fairer than its busy handler.
func (db *DB) lend(ctx context.Context, to purpose, work func(*Conn) error) error {
	turn, err := db.queue.enter(ctx, db.user, to == toWrite && db.Traits().oneWriter)
	if errors.Is(err, ErrQueueFull) {
		return err
	} else if err != nil {
		return db.fault(ctx, err)
	}
	defer db.queue.leave(turn)
	var conn *pooled
	reusable := false // after a panic the connection is closed, which ends any transaction
	defer func() { db.pool.put(conn, reusable) }()
	conn, err = db.pool.get(ctx, to == toReadOnly && hasReadOnlyMode(db.Dialect))
	if err != nil {
		return db.fault(ctx, err)
	}
	c := &Conn{DB: db, link: conn.link}
	err = work(c)
	reusable = !c.broken && !c.spent
	return err
}

// connector opens a dialect's connections.
type connector struct{ d Dialect }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.open(ctx)
	if err != nil && !c.d.Traits().oneWriter && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// The call's time ran out on a silent server, which is no fault of the request.
		return nil, &Fault{Kind: Unavailable, Hint: "it does not answer", cause: fmt.Errorf("the server does not answer: %w", err)}
	}
	return conn, err
}

func (c connector) open(ctx context.Context) (driver.Conn, error) {
	file := fileOf(c.d)
	conn, err := c.d.connect(ctx)
	if err != nil {
		return nil, err
	}
	l, err := c.d.newLink(ctx, conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &pooled{Conn: conn, link: l, file: file}, nil
}

// pooled is a driver's connection with its prepared statements.
type pooled struct {
	driver.Conn
	link link
	file *sqliteFile
	// readOnly is its mode, and born what it was before Postern first set one.
	readOnly  bool
	born      birthMode
	idleSince time.Time
}

// ResetSession lets the driver notice, before reuse, that the server has gone.
func (p *pooled) ResetSession(ctx context.Context) error {
	if p.file.moved() {
		return driver.ErrBadConn
	}
	if resetter, ok := p.Conn.(driver.SessionResetter); ok {
		return resetter.ResetSession(ctx)
	}
	return nil
}

func (p *pooled) Close() error {
	p.link.release()
	return p.Conn.Close()
}
