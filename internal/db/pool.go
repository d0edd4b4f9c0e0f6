package db

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxIdle is how long a connection stays open unused, and maxIdleSpare how long if a newer one of its mode is idle too.
	maxIdle, maxIdleSpare = time.Minute, 3 * time.Second
	sweepEvery            = time.Second
)

// pool keeps idle connections. Its users have passed a queue, so there are never more of them than its size.
type pool struct {
	connector connector

	mu         sync.Mutex
	size, lent int
	idle       []*pooled // the most recently used is last, so that the spare ones age
	sweeping   bool
	closed     bool // it keeps no idle connection
}

// get returns a connection in the given mode. It must be followed by put, even if it fails.
func (p *pool) get(ctx context.Context, readOnly bool) (*pooled, error) {
	p.mu.Lock()
	p.lent++
	p.mu.Unlock()
	for ctx.Err() == nil {
		conn := p.takeIdle(readOnly)
		if conn == nil {
			return p.open(ctx, readOnly)
		}
		if conn.ResetSession(ctx) == nil && conn.setReadOnly(ctx, p.connector.d, readOnly) == nil {
			return conn, nil
		}
		closeAll(conn)
	}
	return nil, ctx.Err()
}

// takeIdle prefers a connection in the given mode, and takes another only if there is no room for a new one.
func (p *pool) takeIdle(readOnly bool) *pooled {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, conn := range slices.Backward(p.idle) {
		if conn.readOnly == readOnly || i == 0 && p.lent+len(p.idle) > p.size {
			p.idle = slices.Delete(p.idle, i, i+1)
			return conn
		}
	}
	return nil
}

func (p *pool) open(ctx context.Context, readOnly bool) (*pooled, error) {
	opened, err := p.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := opened.(*pooled)
	return conn, conn.setReadOnly(ctx, p.connector.d, readOnly)
}

// put takes back what get returned.
func (p *pool) put(conn *pooled, reusable bool) {
	p.mu.Lock()
	p.lent--
	keep := conn != nil && reusable && !p.closed && p.lent+len(p.idle) < p.size
	if keep {
		conn.idleSince = time.Now()
		p.idle = append(p.idle, conn)
		p.scheduleSweep()
	}
	p.mu.Unlock()
	if conn != nil && !keep {
		closeAll(conn)
	}
}

// scheduleSweep needs the lock. An empty pool has no timer.
func (p *pool) scheduleSweep() {
	if p.sweeping || len(p.idle) == 0 {
		return
	}
	p.sweeping = true
	time.AfterFunc(sweepEvery, func() {
		p.closeIdle(p.expired)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sweeping = false
		p.scheduleSweep()
	})
}

// expired reports whether the idle connection at i has been unused for too long.
func (p *pool) expired(i int) bool {
	conn := p.idle[i]
	isSpare := slices.ContainsFunc(p.idle[i+1:], func(newer *pooled) bool { return newer.readOnly == conn.readOnly })
	unused := time.Since(conn.idleSince)
	return unused >= maxIdle || isSpare && unused >= maxIdleSpare
}

// closeIdle closes the idle connections that pick, which is called under the lock, picks by their place.
func (p *pool) closeIdle(pick func(i int) bool) {
	var kept, picked []*pooled
	p.mu.Lock()
	for i, conn := range p.idle {
		if pick(i) {
			picked = append(picked, conn)
		} else {
			kept = append(kept, conn)
		}
	}
	p.idle = kept
	p.mu.Unlock()
	closeAll(picked...)
}

func (p *pool) resize(size int) {
	p.mu.Lock()
	p.size = size
	p.mu.Unlock()
	p.closeIdle(func(i int) bool { return p.lent+len(p.idle)-i > p.size })
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle(func(int) bool { return true })
}

func closeAll(conns ...*pooled) {
	for _, conn := range conns {
		_ = conn.Close() // nothing is buffered, so nothing can be lost
	}
}
