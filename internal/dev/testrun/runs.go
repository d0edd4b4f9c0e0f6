package testrun

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/progress"
)

const (
	maxRunning = 8
	maxKept    = 16
	// maxFailedNames is the bytes of names that one command line takes. Past it, a whole suite runs again.
	maxFailedNames = 6000
)

// Runs is a server's runs, and the failures that are left from them. Its zero value is ready, and it is safe
// for concurrent use.
type Runs struct {
	mu     sync.Mutex
	runs   []*Run
	failed map[failedKey]failedTests
}

type failedKey struct{ root, suite string }

// failedTests is what failed in a suite, under a path from its folder. With no names, all of that must run again.
type failedTests struct {
	path  string
	names []string
}

// Start begins a run, which outlives ctx. An error is a Refusal.
func (all *Runs) Start(ctx context.Context, m *manifest.Manifest, p *project.Project, req Request) (*Run, error) {
	pl, err := makePlan(m.Dev.Test, p, req, all.lastFailures)
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	var running []string
	for _, r := range all.runs {
		if !r.isDone() {
			running = append(running, r.id)
		}
	}
	if len(running) >= maxRunning {
		return nil, Refusal(fmt.Sprintf("%d runs are going on: %s. Wait for one by its id, or cancel it.", len(running), strings.Join(running, ", ")))
	}
	if len(all.runs) == maxKept {
		oldest := slices.IndexFunc(all.runs, (*Run).isDone)
		all.runs = slices.Delete(all.runs, oldest, oldest+1)
	}
	r := &Run{
		id: "run-" + strings.ToLower(rand.Text()[:6]), req: req, plan: pl, folder: p.Root, done: make(chan struct{}),
		env: process.Environment(m.Variables(), m.Dev.Test.Env),
	}
	// The call that started it may be answered first, and then takes no more reports.
	ctx, r.cancel = context.WithTimeout(progress.With(context.WithoutCancel(ctx), func(int, int, string) {}), req.Timeout)
	all.runs = append(all.runs, r)
	go func() {
		defer close(r.done)
		defer r.cancel()
		defer func() {
			if panicked := recover(); panicked != nil { // no request's handler is above this
				r.err = fmt.Errorf("panic in a test run: %v", panicked)
			}
		}()
		r.execute(ctx, all.remember)
	}()
	return r, nil
}

// Find returns one of the last runs. An error is a Refusal.
func (all *Runs) Find(id string) (*Run, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	at := slices.IndexFunc(all.runs, func(r *Run) bool { return r.id == id })
	if at < 0 {
		return nil, Refusal(fmt.Sprintf("There is no run %s: this server keeps its last %d. Start another, without id.", names.Quote(id), maxKept))
	}
	return all.runs[at], nil
}

// Close stops every run, and waits until its programs are gone.
func (all *Runs) Close() {
	all.mu.Lock()
	runs := slices.Clone(all.runs)
	all.mu.Unlock()
	for _, r := range runs {
		r.Cancel()
	}
}

func (all *Runs) lastFailures(j job) (job, bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	last, ok := all.failed[failedKey{j.project.Root, j.key()}]
	j.path, j.failed = last.path, last.names
	if j.runner.name == "" || j.runner == script {
		j.failed = nil // a command has no known way to take names
	}
	return j, ok
}

// remember forgets a suite's earlier failures only if the job has run all of them.
func (all *Runs) remember(j job, t *tally, complete bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := failedKey{j.project.Root, j.key()}
	if complete && j.filter == "" && within(all.failed[key].path, j.path) {
		delete(all.failed, key)
	}
	if len(t.failures) == 0 && !t.whole {
		return
	}
	last, ok := all.failed[key]
	now := failedTests{path: j.path, names: slices.Clone(last.names)}
	for ok && !within(last.path, now.path) {
		now.path = path.Dir(now.path)
	}
	for _, f := range t.failures {
		now.names = append(now.names, f.Name)
	}
	slices.Sort(now.names)
	now.names = slices.Compact(now.names)
	if t.whole || ok && last.names == nil || len(strings.Join(now.names, "")) > maxFailedNames {
		now.names = nil
	}
	if all.failed == nil {
		all.failed = map[failedKey]failedTests{}
	}
	all.failed[key] = now
}

func (r *Run) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Cancel stops the run, and waits until its programs are gone.
func (r *Run) Cancel() {
	r.cancel()
	<-r.done
}

// Wait returns the result, or after patience the state so far, and reports progress each second meanwhile.
// If ctx ends, so does the run. An error is a Refusal, or an internal fault.
func (r *Run) Wait(ctx context.Context, patience time.Duration) (*Result, error) {
	ticker, impatient := time.NewTicker(time.Second), time.After(patience)
	defer ticker.Stop()
	for seconds := 0; !r.isDone(); seconds++ {
		message := "Running the tests"
		if passed, failed, _ := r.counts(); passed+failed > 0 {
			message += fmt.Sprintf(": %d passed, %d failed", passed, failed)
		}
		progress.Report(ctx, seconds, 0, message)
		select {
		case <-r.done:
		case <-ticker.C:
		case <-ctx.Done():
			r.Cancel()
		case <-impatient:
			state := &Result{ExitCode: -1, Running: true, ID: r.id, Folder: r.folder, Note: "The tests are still running. Call run_test with this id to wait for them."}
			state.Passed, state.Failed, state.Skipped = r.counts()
			return state, nil
		}
	}
	return &r.result, r.err
}
