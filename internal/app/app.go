// Package app holds a running Postern together: the last good manifest, its gateway and its connections.
package app

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/dev/testrun"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/gateway/identity"
	"github.com/postern/postern/internal/limit"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/metrics"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/policy"
)

// Options say what to open.
type Options struct {
	// Path is the manifest; "" serves an empty one.
	Path     string
	Manifest manifest.Options
	// User is the login of the process's own caller; "" leaves it to the manifest.
	User string
	// Token, unless "", names the process's own caller in place of User, and is checked at every request.
	Token string
	// Dev allows the developer tools, for a process that its own user launched.
	Dev bool
	// Funcs are the Go handlers that Manifest.GoHandlers names.
	Funcs map[string]gateway.Func
	Log   *slog.Logger
	// Metrics, unless nil, counts what the App does.
	Metrics *metrics.Registry
}

// App is safe for concurrent use.
type App struct {
	Log         *slog.Logger
	Metrics     *metrics.Registry // nil unless they are served
	TestRuns    testrun.Runs
	opts        Options
	connections gateway.Connections
	current     atomic.Pointer[loaded]
	// hadUsers keeps a process that once had a named caller from becoming the all-powerful local one
	// when an edit drops the users block.
	hadUsers      atomic.Bool
	callerChanged atomic.Pointer[func()]

	counters limit.Counters
	health   health

	editing   sync.Mutex
	reloading sync.Mutex
	seen      [32]byte // the hash of the last text read, good or not
	listeners []func()
	fault     atomic.Pointer[error] // why the file is not the manifest in use
}

// loaded is all that follows from one manifest.
type loaded struct {
	*gateway.Gateway
	directory *identity.Directory // nil unless callers come from a database
	limits    limit.Limits
	verifier  *oauth.Verifier // nil without auth.oauth
	signIn    *oauth.SignIn   // nil without auth.login
	// lastCaller serves only to notice a change, never to answer a request.
	lastCaller atomic.Pointer[policy.Caller]
}

// Open loads the manifest. It connects to nothing.
func Open(opts Options) (*App, error) {
	a := &App{Log: opts.Log, Metrics: opts.Metrics, opts: opts}
	if opts.Path == "" {
		m, err := manifest.Empty(opts.Manifest)
		if err != nil {
			return nil, err
		}
		a.apply(m)
		return a, nil
	}
	_, err := a.load()
	return a, err
}

func (a *App) apply(m *manifest.Manifest) {
	if m.HasUsers() {
		a.hadUsers.Store(true)
	}
	g := a.connections.Open(m, a.Log, a.opts.Funcs)
	a.current.Store(&loaded{Gateway: g, directory: a.connections.Directory(m), limits: a.limitsOf(m, g.State()), verifier: a.verifierFor(m), signIn: a.signInFor(m)})
	a.fault.Store(nil)
	a.connections.CloseExcept(g)
}

// Close stops any tests, and closes every connection.
func (a *App) Close() {
	a.TestRuns.Close()
	a.connections.Close()
}

// Manifest returns the last good manifest.
func (a *App) Manifest() *manifest.Manifest { return a.current.Load().Manifest() }

// CheckFiles returns an error if a connection names a SQLite file that does not exist.
func (a *App) CheckFiles() error { return checkFiles(a.Manifest()) }

func checkFiles(m *manifest.Manifest) error {
	for _, name := range slices.Sorted(maps.Keys(m.DSNs)) {
		if path := dsn.SQLitePath(m.DSNs[name]); path != "" {
			if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
				return fmt.Errorf("the SQLite file %s of the connection %q does not exist", path, name)
			}
		}
	}
	return nil
}
