package db

import (
	"context"
	"time"
)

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

// lockWaiter is a link whose commit can give up on a lock, and be tried again.
type lockWaiter interface {
	// setLockTimeout returns the time limit that it replaces.
	setLockTimeout(time.Duration) time.Duration
}

// commitStep is how long a lockWaiter's commit waits between two calls of mayCommit.
const commitStep = 25 * time.Millisecond

// commit runs COMMIT under ending, unless mayCommit objects.
func (c *Conn) commit(ctx, ending context.Context) error {
	var patience time.Duration
	if l, ok := c.link.(lockWaiter); ok {
		patience = l.setLockTimeout(commitStep)
		defer l.setLockTimeout(patience)
	}
	start := time.Now()
	err := c.mayCommit(ctx)
	for err == nil {
		failed := c.Run(ending, "COMMIT")
		switch {
		case failed != nil && c.broken:
			return &Fault{Kind: Uncertain, cause: failed}
		case !Is(failed, Busy) || time.Since(start) >= patience:
			return failed
		}
		err = c.mayCommit(ctx)
		if Is(err, Timeout) {
			return failed // which names the cause
		}
	}
	return err
}
