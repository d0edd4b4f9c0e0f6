// Package watch tells when files have changed and come to rest.
//
// It polls. A watch on a folder would slow each write to a database in it, and on macOS holds every file there open: closing
// that would drop the locks that SQLite has on it in this process.
package watch

import (
	"context"
	"maps"
	"time"
)

const (
	// settle is how long the files must be quiet, since an editor saves in several steps, and maxSettles how often that is waited for.
	settle, maxSettles = 40 * time.Millisecond, 10
	// coarsest is the longest step of a file system's clock. Within it, a second edit may leave a file's times as they were.
	coarsest = 2 * time.Second
)

// Target is what to watch.
type Target struct {
	Every time.Duration
	// Paths returns the files and folders, which need not exist. Links are followed.
	Paths func() []string
	// Changed is called once watching has begun, for what happened before, and then after each change.
	Changed func()
}

// Run watches until ctx ends.
func Run(ctx context.Context, t Target) {
	var seen map[string]stamp
	for sleep(ctx, t.Every) {
		now := t.look()
		if seen != nil && maps.Equal(now, seen) {
			continue
		}
		for range maxSettles {
			if !sleep(ctx, settle) {
				return
			}
			seen, now = now, t.look()
			if maps.Equal(now, seen) {
				break
			}
		}
		seen = now
		t.Changed()
	}
}

// A stamp changes with what a path leads to. It is zero if that is nothing.
type stamp struct {
	device, inode     uint64
	size              int64
	modified, changed int64 // in Unix nanoseconds
	recent            bool  // so that it changes once more when the clock has surely moved on
}

func (t Target) look() map[string]stamp {
	stamps := map[string]stamp{}
	for _, path := range t.Paths() {
		s := stampOf(path)
		s.recent = time.Since(time.Unix(0, s.changed)) < coarsest
		stamps[path] = s
	}
	return stamps
}

func sleep(ctx context.Context, d time.Duration) (slept bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
