package db

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/value"
)

const (
	// MaxIdle is how long a connection stays open unused.
	MaxIdle = time.Minute
	// maxIdleSpare is how long if a newer one of its mode is idle too.
	maxIdleSpare = 3 * time.Second
	sweepEvery   = time.Second
)

// pool keeps idle connections. Its users have passed a queue, so there are never more of them than its size.
type pool struct {
	driver Driver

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
		if conn.Reset(ctx) == nil && conn.setReadOnly(ctx, p.driver, readOnly) == nil {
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
	opened, err := connect(ctx, p.driver)
	if err != nil {
		return nil, err
	}
	conn := &pooled{DriverConn: opened}
	return conn, conn.setReadOnly(ctx, p.driver, readOnly)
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
	return unused >= MaxIdle || isSpare && unused >= maxIdleSpare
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

// connect opens a connection, which is none of the pool's until it is put there.
func connect(ctx context.Context, driver Driver) (DriverConn, error) {
	conn, err := driver.Connect(ctx)
	if err != nil && !driver.Traits().OneWriter && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// The call's time ran out on a silent server, which is no fault of the request.
		return nil, &Fault{Kind: Unavailable, Hint: "it does not answer", Cause: fmt.Errorf("the server does not answer: %w", err)}
	}
	return conn, err
}

// pooled is a connection with what its pool knows of it.
type pooled struct {
	DriverConn
	// readOnly is its mode, and initial the one that it had before Postern set any.
	readOnly  bool
	initial   accessMode
	idleSince time.Time
}

type accessMode uint8

const (
	modeUnknown accessMode = iota
	modeReadWrite
	modeReadOnly
)

var errAlwaysReadOnly = errors.New("the connection was read-only from the start")

// setReadOnly puts a connection in a mode. After an error it must be closed.
func (p *pooled) setReadOnly(ctx context.Context, d Dialect, readOnly bool) error {
	if p.readOnly == readOnly {
		return nil
	}
	mode := d.Traits().ReadOnlyMode
	if p.initial == modeUnknown {
		p.initial = modeReadWrite
		err := p.Query(ctx, NewSQL(d, mode.IsOn), func([]value.Value) bool {
			p.initial = modeReadOnly
			return true
		})
		if err != nil {
			return err
		}
	}
	if readOnly && mode.Tune != "" {
		if _, err := p.Exec(ctx, NewSQL(d, mode.Tune)); err != nil {
			return err
		}
	}
	statement := mode.On
	if !readOnly {
		if p.initial == modeReadOnly {
			return errAlwaysReadOnly
		}
		statement = mode.Off
	}
	p.readOnly = readOnly
	_, err := p.Exec(ctx, NewSQL(d, statement))
	return err
}
