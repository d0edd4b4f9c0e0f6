package app

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/postern/postern/internal/metrics"
)

const (
	// probePatience is how long a probe waits for a database, and probeLife how long its answer is given out.
	probePatience = 2 * time.Second
	probeLife     = time.Second
)

// A probe asks the databases a question on behalf of all who want the answer, however many they are.
type probe[T any] struct {
	mu   sync.Mutex
	last *answer[T]
}

type answer[T any] struct {
	given chan struct{} // closed once the rest is set
	value T
	at    time.Time
}

func (a *answer[T]) isStale() bool {
	select {
	case <-a.given:
		return time.Since(a.at) >= probeLife
	default:
		return false
	}
}

// get returns a recent answer, or the zero T if ctx ends or the patience runs out first. Only one ask runs at a time.
func (p *probe[T]) get(ctx context.Context, ask func(context.Context) T) (value T) {
	p.mu.Lock()
	if p.last == nil || p.last.isStale() {
		next := &answer[T]{given: make(chan struct{})}
		p.last = next
		go func() {
			defer close(next.given)
			ctx, cancel := context.WithTimeout(context.Background(), probePatience) // not the asker's, who may leave
			defer cancel()
			next.value = ask(ctx)
			next.at = time.Now()
		}()
	}
	current := p.last
	p.mu.Unlock()
	select {
	case <-current.given:
		return current.value
	case <-ctx.Done():
	case <-time.After(probePatience + probeLife): // a driver may take a while to give up
	}
	return value
}

// health is what the probes know.
type health struct {
	ready     probe[bool]
	wasDown   bool // only ready's ask touches it
	approvals probe[*int]
}

// Ready reports whether every database that a call can need answers. The cause goes to the log, when the answer changes.
func (a *App) Ready(ctx context.Context) bool {
	return a.health.ready.get(ctx, func(ctx context.Context) bool {
		err := cmp.Or(a.CheckFiles(), a.current.Load().Ping(ctx))
		if err != nil && !a.health.wasDown {
			a.Log.Warn("not ready", "error", err)
		} else if err == nil && a.health.wasDown {
			a.Log.Info("ready again")
		}
		a.health.wasDown = err != nil
		return err == nil
	})
}

// Gauges reads what the metrics say of the present.
func (a *App) Gauges(ctx context.Context) (g metrics.Gauges) {
	now := a.current.Load()
	for _, p := range now.Pools() {
		g.Pools = append(g.Pools, metrics.Pool{Name: p.Connection, Size: p.Size, InUse: p.InUse, Idle: p.Idle, Waiting: p.Waiting})
	}
	g.Approvals = a.health.approvals.get(ctx, func(ctx context.Context) *int {
		n, err := now.State().CountApprovals(ctx)
		if err != nil {
			a.Log.Warn("cannot count the writes that await approval", "error", err)
			return nil
		}
		return &n
	})
	return g
}
