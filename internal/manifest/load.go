package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/postern/postern/internal/names"
)

// Options are what a load takes from outside the file.
type Options struct {
	// DB replaces the default connection. A SQLite path starts from the working directory.
	DB string
	// Getenv reads ${VAR} and POSTERN_<NAME>. Nil means os.LookupEnv.
	Getenv func(string) (string, bool)
	// GoHandlers are the names of the handlers that the program has registered.
	GoHandlers []string
}

// ErrNotFound means that no manifest was named and none is in the usual places.
var ErrNotFound = errors.New("no manifest in ./" + FileName + " or ./app/config/" + FileName)

// Find returns the absolute path of the manifest: flag, else POSTERN_MANIFEST, else the first of the
// usual places that has one. A named file that is missing is an error other than ErrNotFound.
func Find(flag string) (string, error) {
	if named := cmp.Or(flag, os.Getenv("POSTERN_MANIFEST")); named != "" {
		if _, err := os.Stat(named); err != nil {
			return "", fmt.Errorf("reading the manifest: %w", err)
		}
		return filepath.Abs(named)
	}
	for _, path := range []string{FileName, filepath.Join("app", "config", FileName)} {
		// Lstat, so that a broken link is reported rather than passed over.
		if _, err := os.Lstat(path); err == nil || errors.Is(err, fs.ErrPermission) {
			return filepath.Abs(path)
		}
	}
	return "", ErrNotFound
}

// Load reads the manifest at path. Faults in its content come back together in an *Error.
func Load(path string, opts Options) (*Manifest, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, opts)
}

// Read returns a manifest's bytes: all of them, or enough for Parse to refuse it as too large.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the manifest: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the manifest: %w", err)
	}
	return data, nil
}

// Parse is Load for content that is, or will be, at path. It does not keep data.
func Parse(path string, data []byte, opts Options) (*Manifest, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("locating the manifest: %w", err)
	}
	source, tree, fault := parseSource(data)
	if fault != nil {
		fault.Severity, fault.File = SeverityError, path
		return nil, &Error{Findings: []Finding{*fault}}
	}
	return load(&Manifest{Path: path, Dir: filepath.Dir(path), source: source}, tree, opts)
}

// Empty returns the manifest that stands in for none: defaults and the environment's settings.
func Empty(opts Options) (*Manifest, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the working directory: %w", err)
	}
	return load(&Manifest{Dir: dir}, &tree{root: hujson.Value{Value: &hujson.Object{}}}, opts)
}

// maxFaults is how many faults a load reports, and how many findings get a spelling hint.
const maxFaults = 100

// loader holds one load's state.
type loader struct {
	m      *Manifest
	tree   *tree
	opts   Options
	faults []Finding // those that stop the load
}

func load(m *Manifest, tree *tree, opts Options) (*Manifest, error) {
	if opts.Getenv == nil {
		opts.Getenv = os.LookupEnv
	}
	l := &loader{m: m, tree: tree, opts: opts}
	// A newer format's keys would only be reported as typos.
	if format, err := strconv.ParseFloat(textOf(l.top("format")), 64); err == nil && format > Format {
		l.fail("format", "The manifest has format %v, and this build of Postern reads up to %d. Upgrade Postern.", format, Format)
		return nil, &Error{Findings: l.faults}
	}

	m.Format, m.Dev.Enabled, m.Settings = Format, true, defaultSettings()
	(&decoder{loader: l}).value(tree.root.Value, reflect.ValueOf(m).Elem())
	if m.Format < 1 {
		l.fail("format", "The first format is 1.")
	}
	l.settings()
	l.connections()
	l.collectTools()
	l.entities()
	if len(l.faults) > 0 {
		sortByLine(l.faults)
		if l.full() {
			l.faults = append(l.faults, Finding{Severity: SeverityError, File: m.Path, Message: fmt.Sprintf("Stopped after %d faults.", maxFaults)})
		}
		return nil, &Error{Findings: l.faults}
	}
	for _, t := range m.Tools {
		l.checkTool(t)
	}
	l.checkAccess()
	l.checkRules()
	m.reach()
	if len(l.faults) > 0 {
		sortByLine(l.faults)
		return nil, &Error{Findings: l.faults}
	}
	sortByLine(m.Findings)
	return m, nil
}

func sortByLine(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
}

// top returns the value at a run of keys from the top of the file, or nil if it is absent or null.
func (l *loader) top(keys ...string) hujson.ValueTrimmed {
	v := l.tree.root.Value
	for _, key := range keys {
		members := membersOf(v)
		i := slices.IndexFunc(members, func(member hujson.ObjectMember) bool { return keyOf(&member) == key })
		if i < 0 || isNull(members[i].Value.Value) {
			return nil
		}
		v = members[i].Value.Value
	}
	return v
}

func (l *loader) full() bool { return len(l.faults) >= maxFaults }

// fail records a fault that stops the load, unless that value, or an object around it, already has one.
func (l *loader) fail(path, format string, args ...any) {
	known := func(f Finding) bool { return f.Path == path || strings.HasPrefix(path, f.Path+".") }
	if !l.full() && !slices.ContainsFunc(l.faults, known) {
		l.faults = append(l.faults, l.m.Finding(SeverityError, path, fmt.Sprintf(format, args...), ""))
	}
}

// failOutside records a fault in a flag or a variable.
func (l *loader) failOutside(name, message string) {
	l.faults = append(l.faults, Finding{Severity: SeverityError, Path: name, Message: message})
}

// note records a finding that does not stop the load.
func (l *loader) note(severity Severity, path, message, fix string) {
	l.m.Findings = append(l.m.Findings, l.m.Finding(severity, path, message, fix))
}

// hint is names.Hint until there are so many findings that comparing spellings would be slow.
func (l *loader) hint(name string, candidates []string) string {
	if len(l.faults)+len(l.m.Findings) >= maxFaults {
		return ""
	}
	return names.Hint(name, candidates)
}
