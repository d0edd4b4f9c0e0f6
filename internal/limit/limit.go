// Package limit counts calls and bad credentials, and says who has had too many.
package limit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// DefaultPerMinute is the limit on calls where the manifest sets none.
	DefaultPerMinute = 120
	// MaxFailures is how many bad credentials an address may send in a FailureWindow before it is blocked.
	MaxFailures = 10
	// FailureWindow opens with the first bad credential.
	FailureWindow = 10 * time.Minute

	patience   = 2 * time.Second // for one statement of the shared counters
	rest       = 5 * time.Second // before they are tried again after a failure
	sweepEvery = time.Minute
)

// Shared keeps counters for every replica.
type Shared interface {
	// Count adds one to a counter, and returns its total and what is left of its window.
	// A counter whose window has ended starts a new one.
	Count(ctx context.Context, id string, now time.Time, window time.Duration) (hits int, left time.Duration, err error)
	// SweepCounters removes the counters whose windows ended before a time.
	SweepCounters(ctx context.Context, before time.Time) error
}

// Counters is what outlives a manifest. Its zero value is ready, and safe for concurrent use.
type Counters struct {
	calls, failures      memory
	restUntil, nextSweep atomic.Int64 // in Unix milliseconds
}

// Limits applies one manifest's settings to Counters.
type Limits struct {
	Counters  *Counters
	PerMinute int    // 0 for the default
	Shared    Shared // nil to count in memory alone
	Log       *slog.Logger
}

// User returns the key of a user's calls.
func User(login string) string { return "user " + login }

// Address returns the key of an address's calls. Any port is ignored, and an IPv6 address stands for
// its /64, since one subscriber has all of that.
func Address(addr string) string {
	ip, err := netip.ParseAddr(addr)
	if withPort, portErr := netip.ParseAddrPort(addr); portErr == nil {
		ip = withPort.Addr()
	} else if err != nil {
		return "address " + addr
	}
	ip = ip.Unmap()
	if ip.Is6() {
		ip = netip.PrefixFrom(ip, 64).Masked().Addr()
	}
	return "address " + ip.String()
}

// CallsPerMinute returns the limit that Call applies.
func (l Limits) CallsPerMinute() int { return cmp.Or(l.PerMinute, DefaultPerMinute) }

// Call counts a call under a key from User or Address. It returns 0 if the call may go on, and otherwise
// the wait, in whole seconds. The only error is that of ctx.
func (l Limits) Call(ctx context.Context, key string) (retryAfter time.Duration, err error) {
	hits, left, err := l.count(ctx, &l.Counters.calls, "call "+key, time.Minute)
	if err != nil || hits <= l.CallsPerMinute() {
		return 0, err
	}
	return max(time.Second, (left + time.Second - 1).Truncate(time.Second)), nil
}

// Failure counts a bad credential, and reports whether MaxFailures came before it from the same address.
// The only error is that of ctx.
func (l Limits) Failure(ctx context.Context, addr string) (blocked bool, err error) {
	hits, _, err := l.count(ctx, &l.Counters.failures, "failure "+Address(addr), FailureWindow)
	return hits > MaxFailures, err
}

// count always counts in memory too, so that an outage of the shared counters gives nobody a fresh
// allowance: the limit then holds for each process by itself.
func (l Limits) count(ctx context.Context, own *memory, key string, window time.Duration) (int, time.Duration, error) {
	id, now := sha256.Sum256([]byte(key)), time.Now()
	hits, left := own.count(id, now, window)
	if l.Shared == nil || now.UnixMilli() < l.Counters.restUntil.Load() {
		return hits, left, nil
	}
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sharedHits, sharedLeft, err := l.Shared.Count(bounded, hex.EncodeToString(id[:]), now, window)
	switch {
	case err == nil:
		l.sweep(bounded, now)
		return sharedHits, sharedLeft, nil
	case ctx.Err() != nil:
		return 0, 0, ctx.Err()
	}
	if claim(&l.Counters.restUntil, time.Now(), rest) {
		l.Log.Error("cannot count in the state database, so the limits hold for this process alone", "error", err)
	}
	return hits, left, nil
}

func (l Limits) sweep(ctx context.Context, now time.Time) {
	if claim(&l.Counters.nextSweep, now, sweepEvery) {
		if err := l.Shared.SweepCounters(ctx, now); err != nil {
			l.Log.Warn("cannot remove old counters from the state database", "error", err)
		}
	}
}

// claim moves a deadline that has passed to d from now, and reports whether this caller did so.
func claim(deadline *atomic.Int64, now time.Time, d time.Duration) bool {
	old := deadline.Load()
	return now.UnixMilli() >= old && deadline.CompareAndSwap(old, now.Add(d).UnixMilli())
}
