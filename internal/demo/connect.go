package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/postern/postern/internal/dev/install"
	"github.com/postern/postern/internal/names"
)

// printConnect says how to connect a client. usual means that `serve --demo` finds this very shop.
func printConnect(ctx context.Context, w io.Writer, executable, manifest string, usual bool) error {
	fmt.Fprintf(w, "\nYour own copy of the shop is in %s\n", names.Printable(filepath.Dir(manifest)))
	fmt.Fprintf(w, "There, `postern explain` shows who may do what, and `postern test` checks it with %s.\n", policyName)
	if install.IsTemporary(executable) {
		fmt.Fprint(w, "This binary is a temporary one from `go run`, so run `go install ./cmd/postern` first.\n")
		executable = installPath(ctx, filepath.Base(executable))
	}
	flags := "--demo"
	if !usual {
		flags = "--name shop --manifest " + names.Printable(shellWord(manifest))
	}
	fmt.Fprintf(w, "To connect an MCP client, run:\n\n  postern install CLIENT %s\n\n", flags)
	fmt.Fprintf(w, "CLIENT is one of %s.\nFor another client, add this to its configuration:\n\n", strings.Join(install.Clients(), ", "))
	_, err := fmt.Fprintf(w, `  {"mcpServers": {"shop": {
    "command": %s,
    "args": ["serve", "--manifest", %s]
  }}}

The client acts as admin, who sees every row. Add --user ana for a rep's view.
`, jsonString(executable), jsonString(manifest))
	return err
}

// shellWord quotes a path for a POSIX shell or, on Windows, for PowerShell.
func shellWord(path string) string {
	escaped := `'\''`
	if runtime.GOOS == "windows" {
		escaped = `''`
	}
	return "'" + strings.ReplaceAll(path, "'", escaped) + "'"
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return names.Printable(string(quoted))
}

// installPath returns where `go install` will put a program, or its bare name if go does not say.
func installPath(ctx context.Context, name string) string {
	var env struct{ GOBIN, GOPATH string }
	out, err := exec.CommandContext(ctx, "go", "env", "-json", "GOBIN", "GOPATH").Output()
	if err != nil || json.Unmarshal(out, &env) != nil {
		return name
	}
	var bin string
	if roots := filepath.SplitList(env.GOPATH); len(roots) > 0 {
		bin = filepath.Join(roots[0], "bin")
	}
	return filepath.Join(cmp.Or(env.GOBIN, bin), name)
}
