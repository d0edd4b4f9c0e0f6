package sqlite

import (
	"context"
	"errors"
	"sync"
	"time"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/db"
)

// watchdogPeriod is how often a running statement is looked at.
const watchdogPeriod = 20 * time.Millisecond

// watchdog interrupts a statement whose context has ended, and a long read that is in a writer's way. It
// works from outside, since some steps, such as counting a whole table, call no progress handler. One timer
// serves every statement of a period, so a quick one pays for a mutex alone.
type watchdog struct {
	handle uintptr // the sqlite3*
	file   uintptr // its sqlite3_file*

	mu      sync.Mutex
	tls     *libc.TLS
	timer   *time.Timer
	armed   bool
	running context.Context // nil between statements
	hold    sharedLockHold
}

// sharedLockHold is one unbroken hold of the file's shared lock, during which nobody can commit.
type sharedLockHold struct {
	since time.Time
	// writerSeen stays set: a writer that gave up will try again.
	writerSeen bool
}

func (h sharedLockHold) mustYield() bool {
	return h.writerSeen && time.Since(h.since) >= db.MaxWriterWait
}

func newWatchdog(handle uintptr) (*watchdog, error) {
	w := &watchdog{handle: handle, tls: libc.NewTLS(), armed: true}
	const word = 8
	out := w.tls.Alloc(word)
	code := sqlite3.Xsqlite3_file_control(w.tls, handle, 0, sqlite3.SQLITE_FCNTL_FILE_POINTER, out)
	w.file = libc.AtomicLoadPUintptr(out)
	w.tls.Free(word)
	if code != sqlite3.SQLITE_OK || libc.AtomicLoadPUintptr(w.file) == 0 {
		w.tls.Close()
		return nil, errors.New("SQLite has no open file for the connection")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(watchdogPeriod, w.look)
	return w, nil
}

// begin watches a statement until end.
func (w *watchdog) begin(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = ctx
	if !w.armed {
		w.armed = true
		w.timer.Reset(watchdogPeriod)
	}
}

// end reports whether the statement was in a writer's way. An interrupt that came too late for it does no harm:
// SQLite forgets it when the next one starts.
func (w *watchdog) end() (yielded bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, yielded = nil, w.hold.mustYield()
	if !w.hold.since.IsZero() && sqlite3.Xsqlite3_get_autocommit(w.tls, w.handle) != 0 {
		w.hold = sharedLockHold{}
	}
	return yielded
}

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = w.running != nil
	if !w.armed {
		return
	}
	shared, writer := w.locks()
	switch {
	case !shared:
		w.hold = sharedLockHold{}
	case w.hold.since.IsZero():
		w.hold = sharedLockHold{since: time.Now(), writerSeen: writer}
	case writer:
		w.hold.writerSeen = true
	}
	if w.running.Err() != nil || w.hold.mustYield() {
		sqlite3.Xsqlite3_interrupt(w.tls, w.handle)
	}
	w.timer.Reset(watchdogPeriod)
}

// locks reports whether the connection holds just the shared lock and, if so, whether another has begun to
// write. In WAL mode no writer takes that lock. It asks the file itself, since the running statement holds
// the connection's mutex, and closing a second descriptor would drop the process's locks.
func (w *watchdog) locks() (shared, writer bool) {
	const size = 4 // of a C int
	out := w.tls.Alloc(size)
	defer w.tls.Free(size)
	if fileControl(w.tls, w.file, sqlite3.SQLITE_FCNTL_LOCKSTATE, out) != sqlite3.SQLITE_OK || libc.AtomicLoadPInt32(out) != sqlite3.SQLITE_LOCK_SHARED {
		return false, false
	}
	return true, checkReservedLock(w.tls, w.file, out) == sqlite3.SQLITE_OK && libc.AtomicLoadPInt32(out) != 0
}

// close comes after the last end, so a look that is still due touches nothing.
func (w *watchdog) close() {
	w.timer.Stop()
	w.tls.Close()
}
