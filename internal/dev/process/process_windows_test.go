package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindTakesProgramsAndNoScripts(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"tool.exe", "tool.cmd", "npx.cmd", "old.BAT"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	find := func(name string) (string, error) {
		return Command{Argv: []string{name}, Dir: dir, Env: []string{"Path=" + dir}}.Find()
	}
	for _, name := range []string{"tool", "TOOL.EXE", "./tool", `.\tool`, filepath.Join(dir, "tool")} {
		if got, err := find(name); !strings.EqualFold(got, filepath.Join(dir, "tool.exe")) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for _, name := range []string{"npx", "tool.cmd", "old", "./npx.cmd", "npx.cmd.", "npx.cmd "} {
		if got, err := find(name); err == nil {
			t.Errorf("%s: found %q", name, got)
		}
	}
}
