// Package project is the only way to the files of a developer's project.
package project

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/paths"
)

// Project is a folder that no path may leave.
type Project struct {
	Root string // absolute, with links resolved
}

// Of returns a manifest's project. Its errors, like all of this package's, are sentences for the agent.
func Of(m *manifest.Manifest) (*Project, error) {
	return at(paths.Resolve(m.Dir, m.Dev.Root))
}

func at(dir string) (*Project, error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, refuse("The project's folder %s cannot be opened. Check dev.root in the manifest.", names.Quote(dir))
	}
	if filepath.Dir(root) == root || isHome(root) {
		return nil, refuse("There is no project: %s is too wide a folder for one. Start Postern in the project, or set dev.root in a manifest.", names.Quote(root))
	}
	return &Project{Root: root}, nil
}

func isHome(dir string) bool {
	home, _ := os.UserHomeDir()
	a, errA := os.Stat(home)
	b, errB := os.Stat(dir)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// Refusal is why a path or a project cannot be used.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

const maxPath = 1024

// Check returns a path from an agent, cleaned and with forward slashes, unless it could leave the project
// or be taken for a flag. The path need not exist.
func (p *Project) Check(name string) (string, error) {
	slashed := strings.ReplaceAll(name, `\`, "/")
	clean := path.Clean(slashed)
	reason := ""
	switch {
	case len(name) > maxPath || strings.ContainsFunc(name, unicode.IsControl):
		reason = fmt.Sprintf("is over %d bytes or holds a control character", maxPath)
	case path.IsAbs(slashed) || len(name) > 1 && name[1] == ':':
		reason = "is absolute"
	case slices.Contains(strings.Split(slashed, "/"), ".."):
		reason = `has a ".." segment`
	case clean[0] == '-':
		reason = `starts with "-"`
	default:
		root, err := os.OpenRoot(p.Root)
		if err != nil {
			return "", refuse("The project's folder cannot be opened.")
		}
		defer root.Close()
		if _, err := root.Stat(clean); err != nil && !errors.Is(err, fs.ErrNotExist) {
			reason = "follows a link out of the project, or cannot be reached"
		}
	}
	if reason != "" {
		return "", refuse("The path %s %s. Give a path inside the project, from its root.", names.Quote(name), reason)
	}
	return clean, nil
}

// open opens a regular file.
func (p *Project) open(name string) (*os.File, error) {
	clean, err := p.Check(name)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil, refuse("The project's folder cannot be opened.")
	}
	defer root.Close()
	// Before the open, which would wait for ever on a named pipe.
	if info, err := root.Stat(clean); err != nil || !info.Mode().IsRegular() {
		return nil, refuse("The project has no file %s.", names.Quote(name))
	}
	file, err := root.Open(clean)
	if err != nil {
		return nil, refuse("The file %s cannot be read.", names.Quote(name))
	}
	return file, nil
}

func readAtMost(r io.Reader, name string, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return nil, refuse("The file %s cannot be read.", names.Quote(name))
	case len(content) > limit:
		return nil, refuse("The file %s is over the limit of %d bytes.", names.Quote(name), limit)
	}
	return content, nil
}

// ReadBytes returns a regular file of at most limit bytes, as it is.
func (p *Project) ReadBytes(name string, limit int) ([]byte, error) {
	file, err := p.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, name, limit)
}

// ReadText returns a regular file of at most limit bytes, decoded by its BOM, with "\n" line ends.
func (p *Project) ReadText(name string, limit int) (string, error) {
	file, err := p.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, textunicode.BOMOverride(textunicode.UTF8.NewDecoder()))
	text, err := readAtMost(decoded, name, limit)
	switch {
	case err != nil:
		return "", err
	case slices.Contains(text, 0):
		return "", refuse("The file %s is not text.", names.Quote(name))
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}
