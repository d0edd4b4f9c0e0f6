package testrun

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/postern/postern/internal/lazy"
)

const (
	maxFailures = 200
	maxSeen     = 20_000
)

// tally gathers what the parsers read of one job. Its counts may be read while they do.
type tally struct {
	folder                  *folder // where the runner is
	passed, failed, skipped atomic.Int64
	failures                []Failure
	whole                   bool              // something failed that no test's name would run again
	seen                    map[string]string // each file as the runner spelt it, and as it is from the root
}

// rootMark stands for the project's root at the start of a path, which otherwise starts from the runner's folder.
const rootMark = "@root/"

func fromRoot(file string) string { return rootMark + file }

// saw notes that a runner reported on a file, and returns it from the root, or "".
func (t *tally) saw(name string) string {
	return t.note(name, func() string { return t.relative(name) })
}

// sawModule is saw for a Python name with dots.
func (t *tally) sawModule(dotted string) string {
	return t.note("module "+dotted, func() string {
		file, _ := t.folder.pythonFile(dotted)
		return t.relative(file)
	})
}

func (t *tally) note(key string, find func() string) string {
	file, known := t.seen[key]
	if !known {
		file = find()
	}
	if t.seen == nil {
		t.seen = map[string]string{}
	}
	if len(t.seen) < maxSeen && len(key) < maxName {
		t.seen[key] = file
	}
	return file
}

// unseen returns the test files under a path of which the runner said nothing, nor of a compiled copy.
func (t *tally) unseen(files []string, under string) []string {
	stem := func(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }
	own, ran, compiled := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, file := range files {
		own[file] = true
	}
	for _, f := range t.failures {
		ran[f.File] = true
	}
	for _, file := range t.seen {
		ran[file] = true
		compiled[stem(file)] = compiled[stem(file)] || !own[file] && path.Ext(file) == ".js"
	}
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return len(t.seen) == maxSeen || !within(file, under) || ran[file] || compiled[stem(file)] && path.Ext(file) != ".js" ||
			!slices.ContainsFunc(families, func(y *family) bool { return y.isTest(file) })
	})
}

// fail counts a failure, and keeps it if there is room. Its place is the first in the message that is
// in f.File, else f's own, else the first in the project. With no name, it is its file's.
func (t *tally) fail(f Failure) {
	if len(t.failures) < maxFailures {
		f.File = t.relative(f.File)
		if f.File == "" {
			f.Line = 0
		}
		if file, line := t.locate(plain(f.Message), f.File); file != "" {
			f.File, f.Line = file, line
		}
	}
	t.failAt(f)
}

// failFile is fail for a file, from the root, that did not load. The fault may be in one that it imports.
func (t *tally) failFile(file, message string) {
	f := Failure{Name: file, Message: message}
	f.File, f.Line = t.locate(plain(message), file)
	if f.File == "" {
		f.File, f.Line = t.locate(plain(message), "")
	}
	f.File, t.whole = cmp.Or(f.File, file), true
	t.failAt(f)
}

// failOnce is for a compiler's error, which comes once for the code and again for its tests.
func (t *tally) failOnce(f Failure) {
	t.whole = true
	if !slices.Contains(t.failures, t.tidy(f)) {
		t.failAt(f)
	}
}

// failAt is fail for a failure whose place is settled.
func (t *tally) failAt(f Failure) {
	t.failed.Add(1)
	if len(t.failures) == maxFailures {
		t.whole = true
		return
	}
	kept := t.tidy(f)
	t.whole = t.whole || kept.Name != f.Name || f.Name == "" || strings.ContainsFunc(f.Name, unicode.IsControl)
	t.failures = append(t.failures, kept)
}

func (t *tally) tidy(f Failure) Failure {
	f.Name = shorten(cmp.Or(plain(f.Name), f.File), maxName)
	f.Message = shorten(trimMessage(t.replaceRoot(plain(f.Message), "", ""), f.File, f.Line), maxMessage)
	return f
}

// placeFailures looks in a runner's output for the lines that its report left out.
func (t *tally) placeFailures(output string) {
	for i, f := range t.failures {
		if f.File != "" && f.Line == 0 {
			_, t.failures[i].Line = t.locate(output, f.File)
		}
	}
}

// replaceRoot replaces the root and the separator after it, in a path and in a file URL. On Windows,
// runners print paths with either slash.
func (t *tally) replaceRoot(text, inPath, inURL string) string {
	root := t.folder.project.Root
	slashed := filepath.ToSlash(root) + "/"
	link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(slashed, "/")}
	return strings.NewReplacer(link.String(), inURL, "file://"+link.Path, inURL, root+string(filepath.Separator), inPath, slashed, inPath).Replace(text)
}

// place matches "a.go:1", Python's `"a.py", line 1`, PHP's "a.php on line 1" and Babel's "a.js: why (1:2)".
var place = lazy.Regexp(`((?:file://)?[^\s"'():]+\.\w+)(?::|", line | on line |: [^\n]*\()(\d+)`)

// locate returns the first place in text that is a file of the project, and is only if that is given.
// In a Python traceback, the first is at the end.
func (t *tally) locate(text, only string) (file string, line int) {
	// The root goes first, since it may hold spaces or a drive's colon.
	text = t.replaceRoot(text, rootMark, "file://"+rootMark)
	matches := place().FindAllStringSubmatch(text, 200)
	if only == "" && strings.Contains(text, "Traceback (most recent call last)") {
		slices.Reverse(matches)
	}
	for _, match := range matches {
		file = t.relative(match[1])
		if file != "" && (only == "" || file == only) {
			return file, number(match[2])
		}
	}
	return "", 0
}

// relative returns the path from the root of a file of the project's own, and "" for any other. A relative
// name starts from the runner's folder, or from its workspace's above that.
func (t *tally) relative(name string) string {
	root := t.folder.project.Root
	if rest, ok := strings.CutPrefix(name, "file://"); ok {
		name, _ = url.PathUnescape(rest)
		if len(name) > 2 && name[2] == ':' {
			name = name[1:] // a drive
		}
	}
	if rest, ok := strings.CutPrefix(name, rootMark); ok {
		return ownFile(root, rest)
	}
	if filepath.IsAbs(name) {
		name, _ = filepath.Rel(root, name)
		return ownFile(root, name)
	}
	for f := t.folder; f != nil && name != ""; f = f.parent {
		if file := ownFile(root, filepath.Join(f.dir, name)); file != "" {
			return file
		}
	}
	return ""
}

func ownFile(root, name string) string {
	if !filepath.IsLocal(name) {
		return ""
	}
	name = filepath.ToSlash(filepath.Clean(name))
	foreign := slices.ContainsFunc(strings.Split(name, "/"), func(dir string) bool {
		return dir == "node_modules" || dir == "vendor" || dir == "site-packages"
	})
	if info, err := os.Stat(filepath.Join(root, name)); foreign || err != nil || info.IsDir() {
		return ""
	}
	return name
}
