package db

import (
	"cmp"
	"context"
	"errors"
	"time"
)

func (c *Conn) transact(ctx context.Context, begin string, work func(*Conn) error) error {
	err := c.begin(ctx, begin)
	if err == nil {
		err = work(c)
	}
	if errors.Is(err, errEndSnapshot) && c.pipeline != nil { // the work's own queries may travel with it, so its outcome is theirs
		failed := c.Run(ctx, "ROLLBACK")
		if failed == nil {
			return err
		}
		err = failed
	}
	// Once begun, a commit or a rollback is seen through, whatever becomes of the call.
	ending := context.WithoutCancel(ctx)
	if !c.Traits().OneWriter {
		var cancel context.CancelFunc
		ending, cancel = context.WithTimeout(ending, time.Minute)
		defer cancel()
	}
	if err == nil {
		err = c.commit(ctx, ending)
		if err == nil || Is(err, Uncertain) {
			return err
		}
	}
	if c.Run(ending, "ROLLBACK") != nil {
		c.broken = true
	}
	return err
}

// BeforeCommit has check called last before the open transaction commits, and again while the commit waits
// for a lock, where the engine allows that. An error rolls the transaction back.
func (c *Conn) BeforeCommit(check func() error) { c.beforeCommit = check }

// mayCommit returns why the transaction of the call with ctx must not be kept.
func (c *Conn) mayCommit(ctx context.Context) error {
	var err error
	if c.beforeCommit != nil && ctx.Err() == nil {
		err = c.beforeCommit()
	}
	if ctx.Err() != nil {
		return c.fault(ctx, ctx.Err())
	}
	return err
}

// commitStep is how long a LockWaiter's commit waits between two calls of mayCommit.
const commitStep = 25 * time.Millisecond

// commit runs COMMIT under ending, unless mayCommit objects.
func (c *Conn) commit(ctx, ending context.Context) error {
	var lockTimeout time.Duration
	if waiter, ok := c.conn.(LockWaiter); ok {
		lockTimeout = waiter.SetLockTimeout(commitStep)
		defer waiter.SetLockTimeout(lockTimeout)
	}
	start := time.Now()
	err := c.mayCommit(ctx)
	for err == nil {
		failed := c.Run(ending, "COMMIT")
		switch {
		case failed != nil && c.broken:
			return &Fault{Kind: Uncertain, Cause: failed}
		case !Is(failed, Busy) || time.Since(start) >= lockTimeout:
			return failed
		}
		err = c.mayCommit(ctx)
		if Is(err, Timeout) {
			return failed // which names the cause
		}
	}
	return err
}

// Try runs work inside the open transaction, and takes back only that work if it fails.
func (c *Conn) Try(ctx context.Context, work func() error) (failed, err error) {
	if err := c.runSoon(ctx, c.pipeline, "SAVEPOINT postern_try"); err != nil {
		return nil, err
	}
	failed = work()
	if failed != nil {
		// Some errors end the whole transaction; then this fails, and nothing may be reported as kept.
		if c.Run(ctx, "ROLLBACK TO SAVEPOINT postern_try") != nil {
			return failed, failed
		}
	}
	return failed, c.runSoon(ctx, c.pipeline, "RELEASE SAVEPOINT postern_try")
}

// Rehearse runs work inside the open transaction, and takes it back whatever comes of it. Work may call Try.
func (c *Conn) Rehearse(ctx context.Context, work func() error) (failed, err error) {
	if err := c.runSoon(ctx, c.queuer, "SAVEPOINT postern_rehearsal"); err != nil {
		return nil, err
	}
	failed = work()
	const takeBack = "ROLLBACK TO SAVEPOINT postern_rehearsal"
	if failed == nil {
		return nil, c.runSoon(ctx, c.queuer, takeBack)
	}
	if c.Run(ctx, takeBack) != nil { // it has ended the whole transaction
		return failed, failed
	}
	return failed, nil
}

// Mark returns what takes the open transaction back to where it is now. Try and Rehearse may come between.
func (c *Conn) Mark(ctx context.Context) (takeBack func() error, err error) {
	return func() error { return c.Run(ctx, "ROLLBACK TO SAVEPOINT postern_mark") }, c.runSoon(ctx, c.pipeline, "SAVEPOINT postern_mark")
}

// CheckDeferred returns the fault that committing the open transaction would meet in a deferred constraint.
func (c *Conn) CheckDeferred(ctx context.Context) error {
	if conn, ok := c.conn.(Deferrer); ok && !c.nothingDeferrable {
		return c.check(ctx, conn.CheckDeferred(ctx))
	}
	return nil
}

// Defers reports whether a constraint can wait for the commit. Only then may calls of Try be nested.
func (c *Conn) Defers() bool {
	_, ok := c.conn.(Deferrer)
	return ok
}

type outerConnKey struct{}

// NestReads returns a context under which reads of c's database run inside c's open transaction, and so see its
// writes, if c goes through a pooler. There, transactions that each wait for a second session can hold them all.
// It reports whether that is so. The reads must be made by the goroutine that has c.
func (c *Conn) NestReads(ctx context.Context) (context.Context, bool) {
	if conn, ok := c.conn.(PoolerClient); !ok || !conn.BehindPooler() {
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
	inner := &Conn{DB: c.DB, conn: c.conn, readOnly: true}
	err := inner.check(ctx, c.conn.(PoolerClient).RefuseWrites(ctx))
	if err == nil {
		err = work(inner)
	}
	c.discard = c.discard || inner.discard || inner.broken
	return cmp.Or(err, c.Run(ctx, "ROLLBACK TO SAVEPOINT postern_nested"))
}
