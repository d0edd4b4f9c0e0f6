//go:build unix

package process

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInputEnvironmentAndExitCode(t *testing.T) {
	t.Setenv("OUTSIDE", "leaked")
	var out strings.Builder
	code, err := Command{Argv: []string{"/bin/sh", "-c", `read line; echo "$line$OUTSIDE"; exit 3`}, Stdin: []byte("in\n"), Stdout: &out}.Run(t.Context())
	if code != 3 || err != nil || out.String() != "in\n" {
		t.Errorf("got %d, %v, %q", code, err, out.String())
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "tool"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for _, c := range []struct {
		name, path string
		found      bool
	}{{"tool", dir, true}, {"./tool", "", true}, {"tool", ".", false}, {"sh", dir, false}, {"", dir, false}} {
		_, err := Command{Argv: []string{c.name}, Dir: dir, Env: []string{"PATH=" + c.path}}.Find()
		if _, refused := errors.AsType[StartError](err); refused == c.found {
			t.Errorf("%q on PATH %q: %v", c.name, c.path, err)
		}
	}
}
