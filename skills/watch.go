package skills

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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
		err := watch.Run(round, w.target(round))
		restart()
		if err != nil {
			w.app.Log.Warn("cannot watch the skills, so clients are not told when they change", "error", err)
			return
		}
	}
}

func (w *Watcher) target(ctx context.Context) watch.Target {
	// watch.Run asks for the folders just before it calls Changed, so one look serves both.
	var latest *discovery
	var places map[string]bool
	return watch.Target{
		Dirs: func() (dirs []string) {
			latest = w.scan(ctx)
			places, dirs = latest.places()
			return dirs
		},
		// A database beside the skills is written all the time, and must not cause a search.
		Matters: func(path string) bool { return places[path] || isMarkdown(path) || isDir(path) },
		Changed: func() {
			if w.adopt(latest) {
				w.changed()
			}
		},
	}
}

// places returns the real paths on which the discovery depends, and the folders to watch for them.
func (d *discovery) places() (places map[string]bool, dirs []string) {
	places = map[string]bool{}
	folders := map[string]bool{}
	inside := func(path string) bool {
		return path == d.root || strings.HasPrefix(path, d.root+string(filepath.Separator))
	}
	for _, name := range d.asked {
		way := watch.Places(filepath.Join(d.root, name))
		if end := way[len(way)-1]; inside(end) && isDir(end) {
			folders[end] = true
		}
		for _, place := range way {
			for ; inside(place) && place != d.root && !places[place]; place = filepath.Dir(place) {
				places[place], folders[filepath.Dir(place)] = true, true
			}
		}
	}
	return places, slices.Sorted(maps.Keys(folders))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
