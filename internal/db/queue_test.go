package db

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// crowd is work that enters a queue, and holds its ticket until told.
type crowd struct {
	*queue
	t       *testing.T
	tickets chan *ticket
	refused chan error
}

func inCrowd(t *testing.T, size int, test func(*crowd)) {
	synctest.Test(t, func(t *testing.T) {
		test(&crowd{&queue{size: size, users: map[User]*userQueue{}}, t, make(chan *ticket, 1000), make(chan error, 1000)})
	})
}

// send returns how many of n started at once.
func (c *crowd) send(n int, user User, writesAlone bool) int {
	before := len(c.tickets)
	for range n {
		go func() {
			if turn, err := c.enter(c.t.Context(), user, writesAlone); err == nil {
				c.tickets <- turn
			} else {
				c.refused <- err
			}
		}()
		synctest.Wait()
	}
	return len(c.tickets) - before
}

// finish ends the oldest work that runs, and returns whose it was.
func (c *crowd) finish() string {
	turn := <-c.tickets
	c.leave(turn)
	synctest.Wait()
	return turn.user.Login
}

func TestQueueShares(t *testing.T) {
	for _, c := range []struct {
		size  int
		kinds []UserKind
		want  []int
	}{
		{10, []UserKind{Shared, Shared, Shared, Shared, Shared, Postern}, []int{4, 2, 1, 1, 0, 2}},
		{10, []UserKind{Sole, Postern}, []int{8, 2}},
		{10, []UserKind{Postern, Sole}, []int{10, 0}},
		{3, []UserKind{Shared, Shared, Postern}, []int{1, 1, 1}},
		{2, []UserKind{Sole, Postern}, []int{1, 1}},
	} {
		inCrowd(t, c.size, func(all *crowd) {
			var got []int
			for i, kind := range c.kinds {
				got = append(got, all.send(20, User{fmt.Sprint(i), kind}, false))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("of %d, users of the kinds %v hold %v; want %v", c.size, c.kinds, got, c.want)
			}
		})
	}
}

func TestQueueGivesWritersTurns(t *testing.T) {
	inCrowd(t, 10, func(c *crowd) {
		started := c.send(3, User{"ana", Shared}, true) + c.send(2, User{"ben", Shared}, true) + c.send(1, User{"state", Postern}, true)
		if started != 1 || c.send(1, User{"ana", Shared}, false) != 1 {
			t.Fatalf("%d writers run, or a read waits for them", started)
		}
		var order []string
		for range 7 {
			order = append(order, c.finish())
		}
		if want := []string{"ana", "ana", "state", "ben", "ana", "ben", "ana"}; !slices.Equal(order, want) || len(c.users)+c.running != 0 {
			t.Errorf("got %v, and %d users are left; want %v", order, len(c.users), want)
		}
	})
}

func TestQueueRefuses(t *testing.T) {
	for _, c := range []struct {
		name          string
		kind          UserKind
		moves         bool
		atOnce, later int
	}{
		{"blocked", Shared, false, 300 - 4 - maxWaiting, 300 - 4 - maxStalled},
		{"moving", Shared, true, 300 - 4 - maxWaiting, 300 - 4 - maxWaiting},
		{"blocked, but alone", Sole, false, 0, 0},
	} {
		inCrowd(t, 10, func(all *crowd) {
			all.send(300, User{"ana", c.kind}, false)
			atOnce := len(all.refused)
			for range 10 {
				time.Sleep(stallTime / 3)
				if c.moves {
					all.finish()
				}
			}
			if atOnce != c.atOnce || len(all.refused) != c.later || c.later > 0 && !errors.Is(<-all.refused, ErrQueueFull) {
				t.Errorf("%s: %d are refused at once and %d in all; want %d and %d", c.name, atOnce, len(all.refused), c.atOnce, c.later)
			}
		})
	}
}

// A connection that changes its mode keeps the DSN's own.
func TestFullPoolSwitchesModes(t *testing.T) {
	for options, writable := range map[string]bool{"": true, "?_pragma=query_only(1)": false} {
		db := openScratch(t, options)
		ctx := t.Context()
		write := func(c *Conn) error { return c.Run(ctx, "PRAGMA user_version = 1") }
		err := db.With(ctx, func(*Conn) error {
			if err := db.ReadOnly(ctx, write); !Is(err, WriteRefused) {
				t.Errorf("a write in read-only mode gave %v", err)
			}
			return db.With(ctx, func(c *Conn) error {
				if len(db.pool.idle) > 0 {
					t.Error("a third connection is open")
				}
				return write(c)
			})
		})
		if (err == nil) != writable {
			t.Errorf("with %q, the next write gave %v", options, err)
		}
	}
}

func TestIdleConnectionsClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openScratch(t, "")
		useTwo := func(ctx context.Context) error {
			return db.With(ctx, func(*Conn) error { return db.With(ctx, func(*Conn) error { return nil }) })
		}
		idle := func() int {
			db.pool.mu.Lock()
			defer db.pool.mu.Unlock()
			return len(db.pool.idle)
		}
		err := useTwo(t.Context())
		var open []int
		for _, wait := range []time.Duration{0, maxIdleSpare + sweepEvery, MaxIdle} {
			time.Sleep(wait)
			synctest.Wait()
			open = append(open, idle())
		}
		err = errors.Join(err, db.Close(), useTwo(t.Context()))
		open = append(open, idle())
		if err != nil || !slices.Equal(open, []int{2, 1, 0, 0}) {
			t.Errorf("got %v open, and %v", open, err)
		}
	})
}

func openScratch(t *testing.T, options string) *DB {
	path := filepath.Join(t.TempDir(), "scratch.db")
	db, err := Open(path + options)
	err = errors.Join(err, os.WriteFile(path, nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	db.resize(2)
	t.Cleanup(func() { _ = db.Close() })
	return db
}
