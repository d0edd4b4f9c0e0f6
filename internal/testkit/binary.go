// Package testkit drives the built postern binary as its users do: in a
// folder of its own, from a command line or over real pipes.
//
// A package that runs the binary needs:
//
//	func TestMain(m *testing.M) { testkit.Main(m) }
package testkit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

var (
	// Both are taken at start, so that t.Chdir and t.Setenv cannot affect the build.
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()

	buildDir   string // set by Main
	buildFlags = []string{"-buildvcs=false"}
)

// Main runs a package's tests, removes the binary built for them, and exits.
func Main(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "postern-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(buildDir)
	os.Exit(code)
}

// Binary returns the path of ./cmd/postern, built once for each test process,
// with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("building postern: %v", err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("the package's TestMain must call testkit.Main")
	}
	root, err := goTool(startDir, "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	if err := dependOn(root); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "postern")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	args := append([]string{"build", "-o", path}, buildFlags...)
	_, err = goTool(root, append(args, "./cmd/postern")...)
	return path, err
})

// dependOn lists every folder of the module. The go command keys a cached test
// result on the size and time of the entries of each folder that the test
// opened, so a change to any source of the binary runs the test again.
func dependOn(root string) error {
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() && path != root && (strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
}

// goLocations returns the variables that keep the go command's caches and
// settings where they are when HOME moves.
var goLocations = sync.OnceValues(func() ([]string, error) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"}
	out, err := goTool(startDir, append([]string{"env"}, names...)...)
	if err != nil {
		return nil, err
	}
	var env []string
	for i, value := range strings.Split(out, "\n") {
		env = append(env, names[i]+"="+value)
	}
	return env, nil
})

func goTool(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, startEnv, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
