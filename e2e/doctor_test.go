package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// doctorSays returns the messages and fixes of the checks with that status and area.
func doctorSays(t *testing.T, p *testkit.Project, code int, status, area string) string {
	t.Helper()
	out := p.Run("doctor", "--json")
	if out.Code != code {
		t.Fatalf("want status %d, got %+v", code, out)
	}
	var said []string
	for _, c := range testkit.JSON(out.Stdout).Get("checks").Each() {
		if c.Get("status").Str() == status && c.Get("area").Str() == area {
			said = append(said, c.Get("message").Str()+string(c.Get("fix")))
		}
	}
	return strings.Join(said, "\n")
}

func TestDoctorPassesASoundProject(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	installOnPath(t, p)
	p.Write("go.mod", "module shop\n")
	p.Write("shop_test.go", "package shop\n")
	installs := []string{"claude-code", "claude-desktop", "cursor", "vscode", "zed", "windsurf", "gemini", "opencode", "codex", "codex --project"}
	for _, client := range installs {
		p.MustRun(strings.Fields("install " + client)...)
	}
	out := p.MustRun("doctor")
	wireHas(t, out, "loads, with 1 tool", `"main" answers`, "go in .")
	wireEqual(t, "entries that answer in "+out, strings.Count(out, "answers with"), len(installs))
	wireLacks(t, out, "failed", "warning  client")
}

func TestDoctorInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	wireHas(t, testkit.NewProject(t).MustRun("doctor"), "postern init", "postern install CLIENT", "warning  tests")
}

func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	p := installProject(t, "gone.db")
	wireHas(t, doctorSays(t, p, 1, "failed", "database"), "gone.db", "Check its DSN")
	wireEqual(t, "ok", doctorSays(t, p, 1, "ok", "database"), "")

	good := strings.Replace(installManifest, "DSN", "app.db", 1)
	p.Write("mcp.config.json", strings.Replace(good, `"name": "id"`, `"name": "gone"`, 1))
	wireHas(t, doctorSays(t, p, 1, "failed", "manifest"), "mcp.config.json:6", "gone")
	p.Write("mcp.config.json", "{,")
	wireHas(t, doctorSays(t, p, 1, "warning", "tests"), "Neither they nor the databases")

	p.Write("mcp.config.json", good)
	p.Write("go.mod", "module shop\n")
	p.Write("shop_test.go", "package shop\n")
	p.Env = append(p.Env, "PATH="+t.TempDir())
	wireHas(t, doctorSays(t, p, 1, "failed", "tests"), "go in . cannot start", "PATH")
}

func TestDoctorTriesEachEntry(t *testing.T) {
	t.Parallel()
	p := installProject(t, "${SHOP_FILE}")
	installOnPath(t, p)
	p.Env = append(p.Env, "SHOP_FILE=app.db")
	p.Write("bin/postern-other", "#!/bin/sh\ntouch '"+p.Path("ran")+"'\n")
	if err := os.Chmod(p.Path("bin/postern-other"), 0o755); err != nil {
		t.Fatal(err)
	}
	const serves = `"args": ["serve"], "env": {"SHOP_FILE": "${SHOP_FILE}"}`
	for _, c := range []struct {
		entry        string
		code         int
		status, want string
	}{
		{`"command": "postern", ` + serves, 0, "ok", "answers with"},
		{`"command": "postern", "args": ["serve"]`, 1, "failed", "SHOP_FILE"}, // which only the shell has
		{`"command": "postern", "args": ["serve", "--user", "eve"], "env": {"SHOP_FILE": "app.db"}`, 1, "failed", "postern install claude-code --name shop --user eve"},
		{`"command": "gone/postern", ` + serves, 1, "failed", "is not found"},
		{`"command": "postern", "args": ["migrate"]`, 1, "failed", "do not start `postern serve`"},
		{`"command": "postern", "args": ["serve", "--http", "0"]`, 1, "failed", "on stdio"},
		{`"command": ` + skillsQuote(p.Path("bin/postern-other")) + `, ` + serves, 0, "warning", "another program"},
		{`"command": "postern", "args": ["serve", "--dir", ` + skillsQuote(p.Dir) + `], "env": {"SHOP_FILE": "app.db"}`, 0, "warning", "from another clone or worktree"},
		{`"command": hunter2`, 1, "failed", "Mend the file"},
	} {
		p.Write(".mcp.json", "\ufeff// ours\r\n"+`{"mcpServers": {"other": {"command": "gone"}, "shop": {`+c.entry+`}}}`)
		said := doctorSays(t, p, c.code, c.status, "client")
		wireHas(t, said, c.want)
		wireLacks(t, said, `"other"`, "hunter2")
	}
	if _, err := os.Stat(p.Path("ran")); err == nil {
		t.Error("doctor ran a program that the project's file names")
	}
}

func TestDoctorSeesAnEntryOfAnotherCheckout(t *testing.T) {
	t.Parallel()
	first, second := installProject(t, "app.db"), installProject(t, "app.db")
	first.MustRun("install", "codex")
	second.Env = first.Env
	wireHas(t, doctorSays(t, second, 0, "warning", "client"), "not in this checkout")
	wireEqual(t, "in its own checkout", doctorSays(t, first, 0, "warning", "client"), "")
}
