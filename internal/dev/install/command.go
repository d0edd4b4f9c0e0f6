package install

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/manifest"
)

const dbVariable = "POSTERN_DB"

// goRunPath matches where `go run` puts a binary: in its work folder, or in the build cache.
var goRunPath = lazy.Regexp(`/go-build\d+/b\d+/exe/[^/]+$|/[0-9a-f]{2}/[0-9a-f]{64}-d/[^/]+$`)

// IsTemporary reports whether executable is one that `go run` made, and that Go will delete.
func IsTemporary(executable string) bool {
	return goRunPath().MatchString(filepath.ToSlash(executable))
}

// A command starts the server as a client will.
type command struct {
	entry
	dir       string            // where the client starts it; "" is anywhere
	project   string            // the folder from which its paths start; "" if they are absolute
	variables map[string]string // those that it needs, with the values that prove it
	dropped   []string          // the POSTERN_* variables set here that it will not get
	notes     []string          // what its user should know of its paths
}

// newCommand works out the command. A variable's value comes from old, which may be nil, else from this process.
func newCommand(o Options, t target, old *entry) (*command, error) {
	if IsTemporary(o.Executable) {
		return nil, errors.New("this binary is a temporary one from `go run`, so a client would soon not find it; " +
			"run `go install ./cmd/postern`, then `postern install` again")
	}
	c := &command{entry: entry{Type: o.Client.kind, Args: []string{"serve"}}, variables: map[string]string{}}
	if !o.Absolute {
		c.dir, c.project = o.Client.startDir(t), t.project
	}
	c.setProgram(o.Executable)
	if o.Demo {
		c.Args = append(c.Args, "--demo")
	} else if err := c.addProject(o, old); err != nil {
		return nil, err
	}
	if o.User != "" {
		c.Args = append(c.Args, "--user", o.User)
	}
	for _, word := range append([]string{c.Command}, c.Args...) {
		if !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl) {
			return nil, fmt.Errorf("%q has a character that a configuration cannot hold; rename it", word)
		}
		if expands := o.Client.expands; expands != nil && expands().MatchString(word) {
			return nil, fmt.Errorf("%s would take %s in %s for a variable; rename it", o.Client.Name, expands().FindString(word), word)
		}
	}
	switch {
	case o.Demo || c.project == "":
	case o.Client.workspace != "":
		c.Args = slices.Insert(c.Args, 1, "--dir", o.Client.workspace)
	default: // the session may start in a folder below
		c.Args = slices.Insert(c.Args, 1, "--dir-with", t.file)
	}
	return c, nil
}

func (c *command) setProgram(executable string) {
	c.Command = executable
	switch {
	case isInNpxCache(executable):
		c.note("This program is in npx's cache, which npm may clear. For an entry that lasts, install the package with --global, and run this again.")
	case c.project == "":
	case isOnPath(executable):
		c.Command = programName
	default:
		c.note("This program is not on PATH as %s, so the entry has its full path. Before you share the file, put it there and run this again.", programName)
	}
}

func (c *command) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// path returns an absolute path as the entry holds it.
func (c *command) path(absolute string) string {
	if c.project == "" {
		return absolute
	}
	relative, inside := fromProject(c.project, absolute)
	if !inside {
		c.note("%s is outside the project, so the entry has its full path, and every clone uses that one file.", absolute)
		return absolute
	}
	return relative
}

// addManifest adds the manifest or, to an entry that nothing else ties to a folder, the working directory.
func (c *command) addManifest(m *manifest.Manifest) {
	followsSession := c.project == "" && c.dir != ""
	if m.Path != "" {
		c.Args = append(c.Args, "--manifest", c.path(m.Path))
		if followsSession {
			c.note("Wherever a session starts, this entry serves and tests %s. With --project, each clone and worktree gets its own.", m.Dir)
		}
		return
	}
	c.note("There is no manifest here, so it serves the developer tools alone until `postern init` writes one.")
	if followsSession {
		c.note("This entry serves and tests whichever folder a session starts in. With --project, it is only for this project.")
	} else if c.project == "" {
		c.Args = append(c.Args, "--dir", m.Dir)
	}
}

// addProject adds the manifest and the database.
func (c *command) addProject(o Options, old *entry) error {
	lookup := func(name string) (string, bool) {
		if value, ok := old.variable(name); ok {
			return value, true
		}
		return os.LookupEnv(name)
	}
	inEntry, _ := old.variable(dbVariable)
	db := cmp.Or(o.DB, inEntry, os.Getenv(dbVariable))
	m, err := load(o.Manifest, manifest.Options{DB: db, Getenv: lookup})
	if err != nil {
		return err
	}
	c.addManifest(m)
	for _, name := range m.Variables() {
		c.variables[name], _ = lookup(name)
	}
	switch secret := db != "" && dsn.MayHoldSecret(m.DSNs[m.Database]); {
	case secret && o.DB != "":
		return errors.New("--db may hold a password, which install never writes. Set " + dbVariable + " to the DSN and leave out --db, " +
			"or write the password as ${VAR} in the manifest's connection; then give the client that variable")
	case secret, o.DB == "" && inEntry != "":
		c.variables[dbVariable] = db
	case db != "":
		address := m.DSNs[m.Database]
		if file := dsn.SQLitePath(address); file != "" {
			address = c.path(file) + strings.TrimPrefix(address, file)
		}
		c.Args = append(c.Args, "--db", address)
	}
	c.sortSettings(old)
	return nil
}

// sortSettings takes on the POSTERN_* variables that the entry sets, and notes those that only this process has.
func (c *command) sortSettings(old *entry) {
	if old != nil {
		for name := range old.Env {
			if value, ok := old.variable(name); ok && strings.HasPrefix(name, "POSTERN_") {
				c.variables[name] = value
			}
		}
	}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" { // where a name has no letter case
			name = strings.ToUpper(name)
		}
		_, needed := c.variables[name]
		carried := slices.Contains([]string{"POSTERN_MANIFEST", dbVariable, "POSTERN_USER"}, name)
		if strings.HasPrefix(name, "POSTERN_") && value != "" && !needed && !carried && !old.sets(name) {
			c.dropped = append(c.dropped, name)
		}
	}
	slices.Sort(c.dropped)
}

func load(flag string, opts manifest.Options) (*manifest.Manifest, error) {
	path, err := manifest.Find(flag)
	if errors.Is(err, manifest.ErrNotFound) {
		return manifest.Empty(opts)
	}
	if err != nil {
		return nil, err
	}
	return manifest.Load(path, opts)
}

// forProbe returns the command as it can be tried now, when the client's file may not exist yet.
func (c *command) forProbe() *command {
	tried := *c
	if c.project != "" && !slices.Contains(c.Args, "--demo") {
		tried.Args = slices.Concat([]string{"serve", "--dir", c.project}, c.Args[3:])
	}
	return &tried
}
