package testrun

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/postern/postern/internal/dev/project"
)

// folder is a folder of the project, asked what it holds.
type folder struct {
	project *project.Project
	dir     string   // from the project's root, which is "."
	names   []string // of its entries
	parent  *folder  // nil at the root
}

// abs returns the absolute path of a name in the folder.
func (f *folder) abs(name string) string { return filepath.Join(f.project.Root, f.dir, name) }

// has reports whether an entry matches one of the globs.
func (f *folder) has(globs ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return len(f.matching(glob)) > 0 })
}

func (f *folder) matching(glob string) []string {
	var found []string
	literal := !strings.ContainsAny(glob, "*{")
	for _, name := range f.names {
		if name == glob || !literal && doublestar.MatchUnvalidated(glob, name) {
			found = append(found, name)
		}
	}
	return found
}

// holds is has for a file one folder or more down.
func (f *folder) holds(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return f.has(first) && f.isFile(name)
}

func (f *folder) isFile(name string) bool {
	info, err := os.Stat(f.abs(name))
	return err == nil && !info.IsDir()
}

// text returns one of the folder's files, or "".
func (f *folder) text(name string) string {
	if !f.has(name) {
		return ""
	}
	text, _ := f.project.ReadText(path.Join(f.dir, name), 1<<20)
	return text
}

func (f *folder) mentions(word string, globs ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(f.matching(glob), func(name string) bool { return strings.Contains(f.text(name), word) })
	})
}

// nearest returns the first of the folder and those above it that passes a test, or nil.
func (f *folder) nearest(test func(*folder) bool) *folder {
	for f != nil && !test(f) {
		f = f.parent
	}
	return f
}

// within reports whether a path is dir or under it. Both are clean, and "." is the root.
func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// from returns a path that is within dir as it is from there.
func from(dir, name string) string {
	if name == dir {
		return "."
	}
	return strings.TrimPrefix(name, dir+"/")
}
