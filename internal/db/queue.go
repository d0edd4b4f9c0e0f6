package db

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrQueueFull means that work did not start, because too much of its user's work waits for a connection.
var ErrQueueFull = errors.New("too many of the user's calls wait for a connection")

const (
	// maxWaiting is how many of one user's calls may wait, and maxStalled how many while none starts for stallTime.
	maxWaiting, maxStalled = 256, 32
	stallTime              = time.Second
)

// User says whose work takes a connection. The zero User is Postern, which checks tokens and looks callers up.
type User struct {
	Login string
	Kind  UserKind
}

// UserKind decides how much of a pool a User may take.
type UserKind uint8

// The kinds of user.
const (
	Postern UserKind = iota // goes first, and may take every connection
	Shared                  // leaves connections for other users
	Sole                    // has the process alone, whose transport bounds the calls
)

// queue decides who gets a connection next. No call can take the last ones, so that Postern's own
// work goes on while calls are blocked, even the check that a write makes before it commits.
type queue struct {
	mu         sync.Mutex
	size       int
	running    int
	calls      int  // of running, those that are not Postern's
	writerBusy bool // a ticket that writes alone is running
	users      map[User]*userQueue
	turn       int // counts the starts
}

type userQueue struct {
	User
	running  int
	lastTurn int
	waiting  []*ticket
}

type ticket struct {
	user        *userQueue
	writesAlone bool // the database takes one writer at a time
	started     chan struct{}
}

// enter waits for the right to a connection, which leave gives back.
func (q *queue) enter(ctx context.Context, user User, writesAlone bool) (*ticket, error) {
	q.mu.Lock()
	u := q.users[user]
	if u == nil {
		u = &userQueue{User: user}
		q.users[user] = u
	}
	t := &ticket{user: u, writesAlone: writesAlone}
	switch {
	case q.hasRoom(u) && q.canStart(t): // so nothing that waits could have started
		q.start(t)
		q.mu.Unlock()
		return t, nil
	case u.Kind == Shared && len(u.waiting) >= maxWaiting:
		q.mu.Unlock()
		return nil, ErrQueueFull
	}
	t.started = make(chan struct{})
	u.waiting = append(u.waiting, t)
	mayStall := u.Kind == Shared && len(u.waiting) > maxStalled
	turn := u.lastTurn
	q.mu.Unlock()

	if err := q.wait(ctx, t, mayStall, turn); err != nil {
		q.leave(t)
		return nil, err
	}
	return t, nil
}

// wait returns nil once t has started. turn is its user's last when it joined.
func (q *queue) wait(ctx context.Context, t *ticket, mayStall bool, turn int) error {
	for {
		var look <-chan time.Time
		if mayStall {
			look = time.After(stallTime)
		}
		select {
		case <-t.started:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-look:
		}
		q.mu.Lock()
		mayStall = slices.Index(t.user.waiting, t) >= maxStalled
		stalled := mayStall && t.user.lastTurn == turn
		turn = t.user.lastTurn
		q.mu.Unlock()
		if stalled {
			return ErrQueueFull
		}
	}
}

// leave ends a ticket, whether it runs or waits.
func (q *queue) leave(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	u := t.user
	if at := slices.Index(u.waiting, t); at >= 0 {
		u.waiting = slices.Delete(u.waiting, at, at+1)
	} else {
		q.count(t, -1)
	}
	if u.running+len(u.waiting) == 0 {
		delete(q.users, u.User)
	}
	q.dispatch()
}

func (q *queue) resize(size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.size = size
	q.dispatch()
}

// hasRoom lets a user who shares the pool hold no more than is left for the others: so half at most.
func (q *queue) hasRoom(u *userQueue) bool {
	reserved := 1 + q.size/10
	free := q.size - reserved - q.calls
	switch {
	case q.running >= q.size:
		return false
	case u.Kind == Shared:
		return free > u.running
	}
	return free > 0 || u.Kind == Postern
}

func (q *queue) canStart(t *ticket) bool { return !t.writesAlone || !q.writerBusy }

// dispatch starts all that can start: Postern's work first, and then the users' in turns.
func (q *queue) dispatch() {
	for {
		var next *userQueue
		for _, u := range q.users {
			if (next == nil || u.goesBefore(next)) && q.hasRoom(u) && slices.ContainsFunc(u.waiting, q.canStart) {
				next = u
			}
		}
		if next == nil {
			return
		}
		at := slices.IndexFunc(next.waiting, q.canStart)
		t := next.waiting[at]
		next.waiting = slices.Delete(next.waiting, at, at+1)
		q.start(t)
		close(t.started)
	}
}

func (u *userQueue) goesBefore(other *userQueue) bool {
	return u.Kind == Postern || other.Kind != Postern && u.lastTurn < other.lastTurn
}

func (q *queue) start(t *ticket) {
	q.turn++
	t.user.lastTurn = q.turn
	q.count(t, 1)
}

func (q *queue) count(t *ticket, delta int) {
	q.running += delta
	t.user.running += delta
	if t.user.Kind != Postern {
		q.calls += delta
	}
	if t.writesAlone {
		q.writerBusy = delta > 0
	}
}
