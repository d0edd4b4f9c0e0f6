package db

import (
	"cmp"
	"context"
)

type outerConnKey struct{}

// NestReads returns a context under which reads of c's database run inside c's open transaction, and so see its
// writes, if c goes through a pooler. There, transactions that each wait for a second session can hold them all.
// It reports whether that is so. The reads must be made by the goroutine that has c.
func (c *Conn) NestReads(ctx context.Context) (context.Context, bool) {
	if l, ok := c.link.(*postgresLink); !ok || l.direct {
		return ctx, false
	}
	return context.WithValue(ctx, outerConnKey{}, c), true
}

// outerConn returns the connection on which NestReads has db's reads run, or nil.
func (db *DB) outerConn(ctx context.Context) *Conn {
	if c, ok := ctx.Value(outerConnKey{}).(*Conn); ok && c.pool == db.pool {
		return c
	}
	return nil
}

// nest runs work in a read-only savepoint. Each of its statements sees what others have committed by then.
func (c *Conn) nest(ctx context.Context, work func(*Conn) error) error {
	if err := c.Run(ctx, "SAVEPOINT postern_nested"); err != nil {
		return err
	}
	inner := &Conn{DB: c.DB, link: c.link, readOnly: true}
	err := inner.Run(ctx, "SET LOCAL transaction_read_only = on")
	if err == nil {
		err = work(inner)
	}
	c.spent = c.spent || inner.spent || inner.broken
	return cmp.Or(err, c.Run(ctx, "ROLLBACK TO SAVEPOINT postern_nested"))
}
