package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/paths"
)

// ForClient is Of for a client that works in the folders given. If those are in another checkout of the
// project's repository, a worktree or a second clone, the project is its counterpart there. If the server
// was started in no project, it is the client's first folder. warning is a sentence, for a client that works
// somewhere else altogether.
func ForClient(m *manifest.Manifest, folders []string) (p *Project, warning string, err error) {
	var open []string
	for _, folder := range folders {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil && filepath.IsAbs(resolved) {
			open = append(open, resolved)
		}
	}
	p, err = Of(m)
	if err != nil && m.Path == "" && open != nil {
		p, err = at(open[0])
		return p, "", err
	}
	if err != nil || open == nil {
		return p, "", err
	}
	own, other := checkoutOf(p.Root), ""
	related := false
	for _, folder := range open {
		switch theirs := checkoutOf(folder); {
		case own.top != "" && theirs.top == own.top:
			return p, "", nil
		case other == "" && own.isCopyOf(theirs):
			other = theirs.top
		default:
			related = related || contains(folder, p.Root) || contains(p.Root, folder)
		}
	}
	if other != "" {
		inside, _ := filepath.Rel(own.top, p.Root)
		p, err = at(filepath.Join(other, inside))
	} else if !related {
		warning = fmt.Sprintf("The client works in %s, but Postern was started for another folder, and tested that.", names.Quote(open[0]))
	}
	return p, warning, err
}

func contains(dir, name string) bool {
	inside, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(inside)
}

// checkout is a working tree of git's. Its zero value is none.
type checkout struct {
	top    string
	common string // the .git folder that a repository's worktrees share
	origin string // as host/path, or a folder
}

func (c checkout) isCopyOf(other checkout) bool {
	return c.top != "" && other.top != "" && (c.common == other.common || c.origin != "" && c.origin == other.origin ||
		c.origin == filepath.Dir(other.common) || other.origin == filepath.Dir(c.common))
}

var (
	originURL = lazy.Regexp(`\[remote "origin"\][^\[]*?\burl *= *"?([^"\r\n]+)`)
	// urlDress is what differs between a repository's addresses over SSH and over HTTPS.
	urlDress = lazy.Regexp(`^\w+://|[^/@]*@|(/?\.git)?/?$`)
)

func checkoutOf(dir string) checkout {
	for ; dir != filepath.Dir(dir) && !isHome(dir); dir = filepath.Dir(dir) {
		git := filepath.Join(dir, ".git")
		if _, err := os.Stat(git); err != nil {
			continue
		}
		if link, ok := strings.CutPrefix(gitFile(git), "gitdir: "); ok {
			git = resolve(dir, link)
		}
		c := checkout{top: dir, common: resolve(git, gitFile(filepath.Join(git, "commondir")))}
		if match := originURL().FindStringSubmatch(gitFile(filepath.Join(c.common, "config"))); match != nil {
			c.origin = urlDress().ReplaceAllString(match[1], "")
			if filepath.IsAbs(c.origin) {
				c.origin = resolve(dir, c.origin)
			} else {
				c.origin = strings.ToLower(strings.Replace(c.origin, ":", "/", 1))
			}
		}
		return c
	}
	return checkout{}
}

// gitFile returns "" for anything but a small text file.
func gitFile(name string) string {
	text, _ := (&Project{Root: filepath.Dir(name)}).ReadText(filepath.Base(name), 1<<20)
	return strings.TrimSpace(text)
}

func resolve(dir, name string) string {
	name = paths.Resolve(dir, name)
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}
