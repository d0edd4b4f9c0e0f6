package skills

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/watch"
)

// Watcher follows the skills of the process's own caller, and logs each fault in them once.
type Watcher struct {
	app     *app.App
	changed func()
	primed  sync.Once
	last    *discovery

	mu      sync.Mutex
	restart context.CancelFunc
}

// NewWatcher returns a watcher that calls changed after a skill is added, edited or removed. It reads
// nothing yet.
func NewWatcher(a *app.App, changed func()) *Watcher {
	w := &Watcher{app: a, changed: changed, last: &discovery{}, restart: func() {}}
	a.OnReload(func() { // the globs, the root or the caller's rights may be others now
		w.mu.Lock()
		defer w.mu.Unlock()
		w.restart()
	})
	return w
}

// Prime takes the first look, unless Run has. Every change after it is announced, so it must come
// before a client is given a list.
func (w *Watcher) Prime(ctx context.Context) { w.primed.Do(func() { w.adopt(w.scan(ctx)) }) }

func (w *Watcher) scan(ctx context.Context) *discovery {
	session, err := w.app.Session(ctx, "")
	if err != nil || w.app.DenyDev(session) != nil {
		return &discovery{skills: builtins()}
	}
	return discover(session.Manifest())
}

func (w *Watcher) adopt(d *discovery) (changed bool) {
	for _, warning := range d.warnings {
		if !slices.Contains(w.last.warnings, warning) {
			w.app.Log.Warn(warning)
		}
	}
	changed = !slices.Equal(d.skills, w.last.skills)
	w.last = d
	return changed
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	w.Prime(ctx)
	for ctx.Err() == nil {
		round, restart := context.WithCancel(ctx)
		w.mu.Lock()
		w.restart = restart
		w.mu.Unlock()
		watch.Run(round, watch.Target{Every: 500 * time.Millisecond, Paths: w.paths, Changed: func() {
			if w.adopt(w.scan(ctx)) {
				w.changed()
			}
		}})
		restart()
	}
}

func (w *Watcher) paths() (paths []string) {
	for _, name := range w.last.asked {
		paths = append(paths, filepath.Join(w.last.root, name))
	}
	return paths
}
