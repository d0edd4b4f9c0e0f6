package prompts

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/names"
)

// maxBytes bounds the text of all the files in one prompt.
const maxBytes = 256 << 10

// file is a file of the project, to be shown in a prompt.
type file struct{ path, text string }

func (s *Set) read(name string) (*project.Project, file, error) {
	p, err := project.Of(s.session.Manifest())
	if err != nil {
		return nil, file{}, err
	}
	clean, err := p.Check(name)
	if err != nil {
		return nil, file{}, err
	}
	text, err := p.ReadText(clean, maxBytes)
	return p, file{clean, text}, err
}

// fenced returns the file under its path, in a fence that nothing in it can close.
func (f file) fenced() string {
	language := strings.ToLower(strings.TrimPrefix(path.Ext(f.path), "."))
	if !names.IsSafe(language) {
		language = ""
	}
	return fmt.Sprintf("File %q:\n\n%s", f.path, fence(language, f.text))
}

// fence returns text in a code fence that nothing in it can close.
func fence(language, text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	ticks := strings.Repeat("`", longest+1)
	return ticks + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + ticks + "\n"
}

// filesEnding completes the path of a file with a suffix. Paths that start with what was typed come
// first, then those that hold its last part further down. Hidden files and vendor folders are offered
// only once their names are begun.
func filesEnding(suffix string) func(context.Context, *Set, string) ([]string, bool) {
	return func(_ context.Context, s *Set, typed string) ([]string, bool) {
		p, err := project.Of(s.session.Manifest())
		if err != nil {
			return nil, false
		}
		dir, part := path.Split(strings.ReplaceAll(typed, `\`, "/"))
		dir, err = p.Check(dir)
		if err != nil {
			return nil, false
		}
		tree, err := p.Tree()
		if err != nil {
			return nil, false
		}
		defer tree.Close()
		part = strings.ToLower(part)
		var first, second []string
		// Breadth first, so that one huge folder cannot use up the search before the others are seen.
		for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
			entries, _ := tree.ReadDir(queue[0]) // a folder that cannot be read offers nothing
			for _, entry := range entries {
				name := path.Join(queue[0], entry.Name())
				below := strings.ToLower(strings.TrimPrefix(name, dir+"/"))
				begun := strings.HasPrefix(below, part)
				switch tucked := entry.Name()[0] == '.' || entry.Name() == "vendor"; {
				case tucked && (queue[0] != dir || part == "" || !begun):
				case entry.IsDir():
					queue = append(queue, name)
				case !strings.HasSuffix(below, suffix) || !strings.Contains(below, part) || !isFile(tree, name, entry):
				case begun:
					first = append(first, name)
				default:
					second = append(second, name)
				}
			}
		}
		return slices.Concat(first, second), tree.Exhausted()
	}
}

// isFile reports whether an entry is a regular file, or a link to one in the project.
func isFile(tree *project.Tree, name string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.Type().IsRegular()
	}
	info, err := tree.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
