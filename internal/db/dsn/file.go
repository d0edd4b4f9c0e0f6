package dsn

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/paths"
)

var errInMemory = errors.New("a SQLite database in memory would be empty, and no other program's")

// resolveFile returns a SQLite DSN as an absolute path, with its options after a question mark.
func (w written) resolveFile(dir string) (string, error) {
	path, query, _ := strings.Cut(w.body, "?")
	slashes := len(path) - len(strings.TrimLeft(path, "/"))
	if inner, ok := strings.CutPrefix(path[slashes:], "file:"); ok && w.scheme != "" { // a URI within a URL
		path, w.scheme = inner, "file"
	}
	if plain, err := url.PathUnescape(path); err == nil && w.scheme != "" {
		path = plain
	}
	if name := strings.TrimLeft(path, "/"); name == "" || name == ":memory:" {
		return "", errInMemory
	}
	if w.scheme != "file" && LooksLikeServer(strings.TrimLeft(path, "/")) {
		return "", ErrUnknown
	}
	// Drivers disagree on where some paths start, so the file decides, or for a new one its folder.
	candidates := w.candidates(path, dir)
	hasFolder := func(path string) bool { return exists(filepath.Dir(path)) }
	path = cmp.Or(firstThat(exists, candidates...), firstThat(hasFolder, candidates...), candidates[0])
	if options := fileOptions(query); options != "" {
		path += "?" + options
	}
	return path, nil
}

// candidates returns the files that a path may mean, the likeliest first.
func (w written) candidates(path, dir string) []string {
	if w.scheme == "" {
		return []string{paths.Resolve(dir, path)}
	}
	if w.scheme == "file" {
		path = strings.Replace(path, "//localhost/", "///", 1)
	}
	path, hasHost := strings.CutPrefix(path, "//")
	relative, hasSlash := strings.CutPrefix(path, "/")
	switch {
	case filepath.VolumeName(relative) != "":
		return []string{paths.Resolve(dir, relative)}
	case w.scheme == "file" && !hasSlash:
		if other := besidePrisma(dir, path); exists(other) {
			return []string{paths.Resolve(dir, path), other}
		}
	case w.scheme == "file" || !hasHost || !hasSlash:
	case w.scheme == "sqlite" && !w.jdbc: // sqlite:///app.db is relative to SQLAlchemy and Django, and absolute to most others
		return []string{paths.Resolve(dir, relative), paths.Resolve(dir, path)}
	default:
		return []string{paths.Resolve(dir, path), paths.Resolve(dir, relative)}
	}
	return []string{paths.Resolve(dir, path)}
}

// besidePrisma returns a path as it starts from the folder of a project's Prisma schema, or "" if there is none.
func besidePrisma(dir, path string) string {
	if !exists(paths.Resolve(dir, "prisma/schema.prisma")) {
		return ""
	}
	return paths.Resolve(paths.Resolve(dir, "prisma"), path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func firstThat(holds func(string) bool, files ...string) string {
	if at := slices.IndexFunc(files, holds); at >= 0 {
		return files[at]
	}
	return ""
}

// fileClientOptions are those of SQLite's drivers that Postern decides for itself: it enforces foreign keys, waits
// for locks, and leaves the journal mode alone.
var fileClientOptions = strings.Fields(`uri checksamethread cache foreignkeys fk journalmode journal synchronous sync busytimeout txlock
	loc timeformat version defaulttimeout dateclass datestringformat`)

// fileOptions keeps what it does not know, for the engine to refuse.
func fileOptions(query string) string {
	var kept []string
	for part := range strings.SplitSeq(query, "&") {
		name, text, _ := strings.Cut(part, "=")
		switch key := squash(name); {
		case (key == "readonly" || key == "queryonly") && isOn(text), key == "openmode" && text == "1", key == "mode" && text == "readonly":
			kept = slices.Insert(kept, 0, "mode=ro")
		case (key == "readonly" || key == "queryonly") && isOff(text), key == "mode" && slices.Contains([]string{"rwc", "readwrite", "readwritecreate"}, text):
		case part != "" && !slices.Contains(clientOptions, key) && !slices.Contains(fileClientOptions, key):
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "&")
}
