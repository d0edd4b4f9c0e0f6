package db

import (
	"context"
	"time"
)

const (
	// timeoutGrace lets a running Postern cancel its statement before the server's own limit does.
	timeoutGrace = time.Second
	// defaultIdleTimeout ends a transaction that was left idle by work with no deadline.
	defaultIdleTimeout = time.Minute
	// maxTimeout is within the range of every server's settings.
	maxTimeout = 20 * 24 * time.Hour
)

// Timeouts are the limits that a server enforces itself, so they hold while Postern is stopped or cut off.
// Zero is no limit.
type Timeouts struct {
	Statement time.Duration
	Idle      time.Duration // in a transaction
}

// TimeoutsOf returns limits, in whole seconds, that end just after the context does.
func TimeoutsOf(ctx context.Context) Timeouts {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Timeouts{Idle: defaultIdleTimeout}
	}
	left := min(max(time.Until(deadline), 0), maxTimeout)
	limit := (left + time.Second - 1).Truncate(time.Second) + timeoutGrace
	return Timeouts{Statement: limit, Idle: limit}
}

// Stricter returns the shorter of two limits, so that Postern never lifts an administrator's.
func Stricter(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
