package policytest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
)

// Suffix ends the name of a policy file, in any letter case.
const Suffix = ".policy.json"

const maxFileBytes = 4 << 20

// IsFile reports whether a name is a policy file's.
func IsFile(name string) bool { return strings.HasSuffix(strings.ToLower(name), Suffix) }

// File is a policy file, which is read without leaving the folder in which it was looked for.
type File struct {
	in   *project.Project
	name string
}

// Path returns the file's absolute path.
func (f File) Path() string { return filepath.Join(f.in.Root, f.name) }

// Find returns the file at a path, whatever its name, or the policy files in and under a folder. It does
// not enter hidden folders, node_modules, vendor, links, or a folder that has a manifest of its own.
func Find(start string) ([]File, error) {
	resolved, err := filepath.Abs(start)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return nil, fmt.Errorf("looking for policy tests: %w", err)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return []File{{&project.Project{Root: filepath.Dir(resolved)}, filepath.Base(resolved)}}, err
	}
	folder := &project.Project{Root: resolved}
	tree, err := folder.Tree()
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	var files []File
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case !entry.IsDir():
			if IsFile(name) && entry.Name()[0] != '.' {
				files = append(files, File{folder, name})
			}
		case entry.Name()[0] == '.' || entry.Name() == "vendor" || exists(filepath.Join(resolved, path.Join(name, manifest.FileName))):
			return fs.SkipDir
		}
		return nil
	})
	if tree.Exhausted() {
		return nil, fmt.Errorf("%s has over %d folders or %d files to search: name the folder that holds the policy tests", start, project.MaxLookups, project.MaxEntries)
	} else if err != nil {
		return nil, fmt.Errorf("looking for policy tests in %s: %w", start, err)
	}
	return files, nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func (f File) cases() ([]Case, []Fault) {
	text, err := f.in.ReadText(f.name, maxFileBytes)
	if err != nil {
		return nil, []Fault{{Message: err.Error()}}
	}
	return Parse([]byte(text))
}
