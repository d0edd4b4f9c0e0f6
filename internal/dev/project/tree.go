package project

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// The most that one Tree looks at, unless it has limits of its own.
const (
	MaxLookups = 5_000
	MaxEntries = 50_000
)

// Tree is the project as an fs.FS for one search. It never leaves the project or enters node_modules
// or .git, and past its limits nothing more exists. It is not safe for concurrent use.
type Tree struct {
	root                   *os.Root
	lookups, entries       int
	maxLookups, maxEntries int
	asked                  map[string]bool
}

// Tree starts a search, which must be closed.
func (p *Project) Tree() (*Tree, error) { return p.TreeOf(MaxLookups, MaxEntries) }

// TreeOf is Tree with other limits.
func (p *Project) TreeOf(maxLookups, maxEntries int) (*Tree, error) {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil, refuse("The project's folder cannot be opened.")
	}
	return &Tree{root: root, maxLookups: maxLookups, maxEntries: maxEntries, asked: map[string]bool{}}, nil
}

// Close ends the search.
func (t *Tree) Close() { _ = t.root.Close() }

// Exhausted reports whether a limit cut the search short.
func (t *Tree) Exhausted() bool { return t.lookups > t.maxLookups || t.entries > t.maxEntries }

// Asked returns the paths that the search looked for, found or not.
func (t *Tree) Asked() []string { return slices.Sorted(maps.Keys(t.asked)) }

// Searchable reports whether a Tree would look at a slash-separated path.
func Searchable(name string) bool {
	return fs.ValidPath(name) && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.EqualFold(part, "node_modules") || strings.EqualFold(part, ".git")
	})
}

// Stat follows links that stay in the project.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	t.lookups++
	if t.Exhausted() || !Searchable(name) {
		return nil, fs.ErrNotExist
	}
	t.asked[name] = true
	return t.root.Stat(name)
}

// Open opens only folders, so it never waits on a named pipe. Files are for ReadText.
func (t *Tree) Open(name string) (fs.File, error) { return t.folder(name) }

func (t *Tree) folder(name string) (fs.ReadDirFile, error) {
	info, err := t.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return t.root.Open(name)
}

// ReadDir returns a folder's entries by name.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	dir, err := t.folder(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(t.maxEntries - t.entries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	t.entries += len(entries)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !Searchable(e.Name()) }), nil
}
