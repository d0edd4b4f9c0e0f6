package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// This file keeps one machine's paths out of a project's configuration, which is committed and shared.

const (
	programName = "postern"
	npmPackage  = "postern-mcp"
)

// upward returns dir and the folders above it in its git checkout, and whether there is such a checkout.
// A worktree inside another checkout ends at its own top.
func upward(dir string) (dirs []string, inCheckout bool) {
	for {
		dirs = append(dirs, dir)
		if exists(filepath.Join(dir, ".git")) {
			return dirs, true
		}
		if filepath.Dir(dir) == dir {
			return dirs, false
		}
		dir = filepath.Dir(dir)
	}
}

// DirWith returns the nearest folder that has file, from the working directory up to the top of its checkout.
func DirWith(file string) (string, error) {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("finding the working directory: %w", err)
	}
	dirs, _ := upward(dir)
	at := slices.IndexFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, file)) })
	if at < 0 {
		return "", fmt.Errorf("there is no %s in %s, or above it in its checkout; commit that file, or run `postern install` in this checkout", file, dir)
	}
	return dirs[at], nil
}

// fromProject returns a path as every clone of the project has it, or false if it is outside the checkout.
func fromProject(project, path string) (string, bool) {
	top := project
	if dirs, inCheckout := upward(project); inCheckout {
		top = dirs[len(dirs)-1]
	}
	inside, errInside := filepath.Rel(top, path)
	relative, err := filepath.Rel(project, path)
	if errInside != nil || err != nil || !filepath.IsLocal(inside) {
		return "", false
	}
	return filepath.ToSlash(relative), true
}

// starts reports whether command, which may be a bare name, starts executable: as that very file,
// or as the launcher of the npm package that installed it.
func starts(command, executable string) bool {
	path, err := exec.LookPath(command)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return false
	}
	packageDir, isLauncher := strings.CutSuffix(path, filepath.Join(npmPackage, "postern.js"))
	// npm puts a platform's package inside the main one, or beside it.
	return sameFile(path, executable) || isLauncher && strings.HasPrefix(executable, packageDir+npmPackage)
}

// isOnPath reports whether the bare name starts executable, and will once npx has taken its own folders off PATH again.
func isOnPath(executable string) bool {
	path, _ := exec.LookPath(programName)
	return starts(programName, executable) && !strings.Contains(filepath.ToSlash(path), "/node_modules/.bin/")
}

func isInNpxCache(executable string) bool {
	return strings.Contains(filepath.ToSlash(executable), "/_npx/")
}
