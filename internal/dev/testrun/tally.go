package testrun

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/postern/postern/internal/lazy"
)

const maxFailures = 200

// tally gathers what the parsers read. Its counts may be read while they do.
type tally struct {
	root                    string
	passed, failed, skipped atomic.Int64
	failures                []Failure
}

// fail counts a failure, and keeps it if there is room. Its place is the first in the message that is
// in f.File, else f's own, else the first in the project.
func (t *tally) fail(f Failure) {
	t.failed.Add(1)
	if len(t.failures) == maxFailures {
		return
	}
	f.Name, f.Message = shorten(plain(f.Name), maxName), plain(f.Message)
	f.File = t.relative(f.File)
	if f.File == "" {
		f.Line = 0
	}
	if file, line := t.locate(f.Message, f.File); file != "" {
		f.File, f.Line = file, line
	}
	t.keep(f)
}

// failAt is fail for a failure whose place is settled.
func (t *tally) failAt(f Failure) {
	t.failed.Add(1)
	if len(t.failures) < maxFailures {
		f.Name, f.Message = shorten(plain(f.Name), maxName), plain(f.Message)
		t.keep(f)
	}
}

var foreignFrame = lazy.Regexp(`(?m)\n\s*(at|❯) .*(node:|node_modules[/\\]).*$`)

func (t *tally) keep(f Failure) {
	f.Message = shorten(t.replaceRoot(foreignFrame().ReplaceAllString(f.Message, ""), "", ""), maxMessage)
	t.failures = append(t.failures, f)
}

// replaceRoot replaces the root and the separator after it, in a path and in a file URL. On Windows,
// runners print paths with either slash.
func (t *tally) replaceRoot(text, inPath, inURL string) string {
	slashed := filepath.ToSlash(t.root) + "/"
	link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(slashed, "/")}
	return strings.NewReplacer(link.String(), inURL, "file://"+link.Path, inURL, t.root+string(filepath.Separator), inPath, slashed, inPath).Replace(text)
}

// place matches "a.go:1", Python's `"a.py", line 1`, PHP's "a.php on line 1" and Babel's "a.js: why (1:2)".
var place = lazy.Regexp(`((?:file://)?[^\s"'():]+\.\w+)(?::|", line | on line |: [^\n]*\()(\d+)`)

// locate returns the first place in text that is a file of the project, and is only if that is given.
func (t *tally) locate(text, only string) (file string, line int) {
	// The root goes first, since it may hold spaces or a drive's colon.
	text = t.replaceRoot(text, "./", "file://./")
	for _, match := range place().FindAllStringSubmatch(text, 200) {
		file = t.relative(match[1])
		if file != "" && (only == "" || file == only) {
			line, _ = strconv.Atoi(match[2])
			return file, line
		}
	}
	return "", 0
}

// relative returns the path from the root of a file of the project's own, and "" for any other.
func (t *tally) relative(name string) string {
	if rest, ok := strings.CutPrefix(name, "file://"); ok {
		name, _ = url.PathUnescape(rest)
		if len(name) > 2 && name[2] == ':' {
			name = name[1:] // a drive
		}
	}
	if filepath.IsAbs(name) {
		name, _ = filepath.Rel(t.root, name)
	}
	if !filepath.IsLocal(name) {
		return ""
	}
	name = filepath.ToSlash(filepath.Clean(name))
	foreign := slices.ContainsFunc(strings.Split(name, "/"), func(dir string) bool {
		return dir == "node_modules" || dir == "vendor" || dir == "site-packages"
	})
	if info, err := os.Stat(filepath.Join(t.root, name)); foreign || err != nil || info.IsDir() {
		return ""
	}
	return name
}
