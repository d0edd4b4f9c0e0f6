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

// timeouts are the limits that a server enforces itself, so they hold while Postern is stopped or cut off.
// Zero is no limit.
type timeouts struct {
	statement time.Duration
	idle      time.Duration // in a transaction
}

// timeoutsOf returns limits, in whole seconds, that end just after the context does.
func timeoutsOf(ctx context.Context) timeouts {
	deadline, ok := ctx.Deadline()
	if !ok {
		return timeouts{idle: defaultIdleTimeout}
	}
	left := min(max(time.Until(deadline), 0), maxTimeout)
	limit := (left + time.Second - 1).Truncate(time.Second) + timeoutGrace
	return timeouts{statement: limit, idle: limit}
}

// stricter returns the shorter of two limits, so that Postern never lifts an administrator's.
func stricter(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
