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

	"github.com/postern/postern/internal/dev/scaffold"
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

// A command starts the server from any folder.
type command struct {
	entry
	variables map[string]string // those that it needs, with the values that prove it
	dropped   []string          // the POSTERN_* variables set here that it will not get
}

// newCommand works out the command. A variable's value comes from old, which may be nil, else from this process.
func newCommand(o Options, old *entry) (*command, error) {
	if IsTemporary(o.Executable) {
		return nil, errors.New("this binary is a temporary one from `go run`, so a client would soon not find it; " +
			"run `go install ./cmd/postern`, then `postern install` again")
	}
	c := &command{entry: entry{Command: o.Executable, Args: []string{"serve"}}, variables: map[string]string{}}
	if o.Client.typed {
		c.Type = "stdio"
	}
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
	return c, nil
}

// addProject adds the manifest, or else the working directory, and the database.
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
	if m.Path == "" {
		c.Args = append(c.Args, "--dir", m.Dir)
	} else {
		c.Args = append(c.Args, "--manifest", m.Path)
	}
	for _, name := range m.Variables() {
		c.variables[name], _ = lookup(name)
	}
	switch secret := db != "" && scaffold.MayHoldSecret(m.DSNs[m.Database]); {
	case secret && o.DB != "":
		return errors.New("--db may hold a password, which install never writes. Set " + dbVariable + " to the DSN and leave out --db, " +
			"or write the password as ${VAR} in the manifest's connection; then give the client that variable")
	case secret, o.DB == "" && inEntry != "":
		c.variables[dbVariable] = db
	case db != "":
		c.Args = append(c.Args, "--db", m.DSNs[m.Database])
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
