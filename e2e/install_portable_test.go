package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func installOnPath(t *testing.T, p *testkit.Project) {
	t.Helper()
	p.Env = append(p.Env, "PATH="+filepath.Dir(testkit.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// installedWords returns the command of the one entry in a file of any client's.
func installedWords(text string) (words []string) {
	_, text, _ = strings.Cut(strings.ReplaceAll(text, `"args"`, ""), "command")
	for _, match := range regexp.MustCompile(`"([^"]*)"`).FindAllStringSubmatch(strings.TrimPrefix(text, `"`), -1) {
		words = append(words, match[1])
	}
	return words
}

func TestInstallServesTheCheckoutThatItIsIn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ install, file, start string }{
		{"claude-code", ".mcp.json", "--dir-with .mcp.json"},
		{"gemini", ".gemini/settings.json", "--dir-with .gemini/settings.json"},
		{"opencode", "opencode.json", "--dir-with opencode.json"},
		{"codex --project", ".codex/config.toml", "--dir-with .codex/config.toml"},
		{"cursor", ".cursor/mcp.json", "--dir ${workspaceFolder}"},
		{"vscode", ".vscode/mcp.json", "--dir ${workspaceFolder}"},
	} {
		t.Run(c.install, func(t *testing.T) {
			t.Parallel()
			first := installProject(t, "missing.db")
			installOnPath(t, first)
			install := strings.Fields("install " + c.install + " --db app.db?mode=ro")
			wireLacks(t, first.MustRun(install...), "full path")
			wireHas(t, first.MustRun(install...), "Nothing changed")
			shared := first.Read(c.file)
			words := installedWords(shared)
			wireEqual(t, "the command", strings.Join(words, " "), "postern serve "+c.start+" --manifest mcp.config.json --db app.db?mode=ro")

			second := installProject(t, "missing.db")
			second.Write(c.file, shared)
			second.Write("web/src/keep", "")
			second.SQL("app.db", "INSERT INTO note VALUES (2), (3)")
			if at := slices.Index(words, "${workspaceFolder}"); at >= 0 {
				words[at], second.Dir = second.Dir, first.Dir
			} else {
				second.Dir = second.Path("web/src")
			}
			wireEqual(t, "the second checkout's rows", second.Serve(testkit.Args(words[2:]...)).OK("list_note", "{}").Get("total"), "3")
		})
	}
}

func TestInstallNeverServesTheCheckoutAroundAWorktree(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	p.MustRun("install", "claude-code")
	p.Write("trees/fix/.git", "gitdir: ../../.git/worktrees/fix")
	p.Dir = p.Path("trees/fix")
	out := p.Run("serve", "--dir-with", ".mcp.json", "--manifest", "mcp.config.json")
	wireEqual(t, "status", out.Code, 1)
	wireHas(t, out.Stderr, "there is no .mcp.json in "+p.Dir)
	for _, bad := range []string{"", "../.mcp.json", p.Path(".git")} {
		wireEqual(t, "status for "+bad, p.Run("serve", "--dir-with", bad).Code, 2)
	}
}

func TestInstallSaysWhatIsNotPortable(t *testing.T) {
	t.Parallel()
	p, other := installProject(t, "app.db"), installProject(t, "app.db")
	wireHas(t, p.MustRun("install", "gemini", "--manifest", other.Path("mcp.config.json")), "not on PATH", "is outside the project", "does not trust")
	wireHas(t, p.MustRun("install", "codex"), "With --project", "restart it")

	// A manifest above the client's file is in every clone too.
	p.Write(".git/HEAD", "")
	p.Write("web/keep", "")
	root := p.Dir
	p.Dir = p.Path("web")
	wireHas(t, p.MustRun("install", "cursor", "--print", "--manifest", filepath.Join(root, "mcp.config.json")), `"../mcp.config.json"`)

	// In the home folder, the same file is the one for every project.
	p.Dir = filepath.Join(root, "home")
	wireLacks(t, p.MustRun("install", "cursor", "--print", "--manifest", filepath.Join(root, "mcp.config.json")), "workspaceFolder", "../")
}

func TestInstallUsesTheFileThatTheClientHas(t *testing.T) {
	t.Parallel()
	p := installProject(t, "${SHOP_FILE}")
	p.Write("opencode.jsonc", "\ufeff{\r\n  // mine\r\n  \"mcp\": {\"postern\": {\"environment\": {\"SHOP_FILE\": \"app.db\"}}},\r\n}\r\n")
	wireHas(t, p.MustRun("install", "opencode"), `"environment" sets`)
	wireHas(t, p.Read("opencode.jsonc"), "// mine", `"type": "local"`, `"--dir-with", "opencode.jsonc"`, "SHOP_FILE")

	p.Write("home/.codeium/windsurf/keep", "")
	wireHas(t, p.MustRun("install", "windsurf", "--demo"), p.Path("home/.codeium/windsurf/mcp_config.json"))
	p.Write("home/.config/devin/keep", "")
	wireHas(t, p.MustRun("install", "windsurf", "--demo"), p.Path("home/.config/devin/mcp_config.json"))
}
