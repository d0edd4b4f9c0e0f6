package e2e

import (
	"encoding/json"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/postern/postern/internal/testkit"
)

const installManifest = `{
  "connections": {"main": "DSN"},
  "auth": {"local_user": "ana"},
  "users": {"ana": {"id": 1, "groups": ["all"]}, "ben": {"id": 2, "groups": ["all"]}},
  "groups": {"all": {"programs": ["Notes"]}},
  "fields": {"note": [{"name": "id", "type": "integer", "pk": true, "expose": true}]},
  "scope": {"note": {"exempt": true}},
  "namespaces": [{"ns": "notes", "tools": [{"id": "list_note", "verb": "list", "entity": "note", "program": "Notes"}]}]
}`

// installProject returns a project that has every client's folder inside its own.
func installProject(t *testing.T, dsn string) *testkit.Project {
	t.Helper()
	p := testkit.NewProject(t)
	var err error
	if p.Dir, err = filepath.EvalSymlinks(p.Dir); err != nil {
		t.Fatal(err)
	}
	p.Env = []string{
		"HOME=" + p.Path("home"), "USERPROFILE=" + p.Path("home"), "CODEX_HOME=",
		"XDG_CONFIG_HOME=" + p.Path("home/.config"), "APPDATA=" + p.Path("home/.config"),
	}
	p.SQL("app.db", "CREATE TABLE note (id INTEGER PRIMARY KEY); INSERT INTO note VALUES (1)")
	p.Write("mcp.config.json", strings.Replace(installManifest, "DSN", dsn, 1))
	return p
}

func installedArgs(server testkit.JSON) (args []string) {
	for _, arg := range server.Get("args").Each() {
		args = append(args, arg.Str())
	}
	return args
}

func configBackups(t *testing.T, p *testkit.Project, file string) []string {
	t.Helper()
	found, err := fs.Glob(os.DirFS(p.Dir), file+".*")
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func installRefused(t *testing.T, p *testkit.Project, code int, want string, args ...string) testkit.Output {
	t.Helper()
	out := p.Run(append([]string{"install"}, args...)...)
	if out.Code != code || !strings.Contains(out.Stderr, want) || out.Stdout != "" {
		t.Errorf("install %q: want status %d and %q, got %+v", args, code, want, out)
	}
	return out
}

func TestInstallEveryClient(t *testing.T) {
	t.Parallel()
	desktop, zed := "home/.config/Claude/", "home/.config/zed/"
	if runtime.GOOS == "darwin" {
		desktop = "home/Library/Application Support/Claude/"
	}
	for client, c := range map[string]struct {
		file, key string
		kind      testkit.JSON
	}{
		"claude-desktop": {desktop + "claude_desktop_config.json", "mcpServers", ""},
		"claude-code":    {".mcp.json", "mcpServers", `"stdio"`},
		"cursor":         {".cursor/mcp.json", "mcpServers", `"stdio"`},
		"vscode":         {".vscode/mcp.json", "servers", `"stdio"`},
		"zed":            {zed + "settings.json", "context_servers", ""},
		"windsurf":       {"home/.config/devin/mcp_config.json", "mcpServers", ""},
		"gemini":         {".gemini/settings.json", "mcpServers", ""},
		"codex":          {"home/.codex/config.toml", "mcp_servers", ""},
	} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			p := installProject(t, "missing.db")
			args := []string{"install", client, "--db", "app.db?mode=ro", "--user", "ben", "--absolute"}
			printed := p.MustRun(append(args, "--print")...)
			if _, err := os.Stat(p.Path(c.file)); err == nil {
				t.Fatal("--print wrote the file")
			}
			if out := p.MustRun(args...); !strings.Contains(out, "Added") || !strings.Contains(out, "it answers with") {
				t.Errorf("got %s", out)
			}
			if out := p.MustRun(args...); !strings.Contains(out, "Nothing changed") || configBackups(t, p, c.file) != nil {
				t.Errorf("the second run: %s", out)
			}
			text := []byte(p.Read(c.file))
			if string(text) != printed {
				t.Errorf("printed %q, wrote %q", printed, text)
			}
			if client == "codex" {
				var doc map[string]any
				if err := toml.Unmarshal(text, &doc); err != nil {
					t.Fatal(err)
				}
				text, _ = json.Marshal(doc)
			}
			server := testkit.JSON(text).Get(c.key + ".postern")
			want := []string{"serve", "--manifest", p.Path("mcp.config.json"), "--db", p.Path("app.db") + "?mode=ro", "--user", "ben"}
			if !json.Valid(text) || !slices.Equal(installedArgs(server), want) || server.Get("type") != c.kind || !filepath.IsAbs(server.Get("command").Str()) {
				t.Fatalf("got %s", text)
			}
			if got := testkit.NewProject(t).Serve(testkit.Args(want[1:]...)).OK("list_note", "{}"); got.Get("total").Int() != 1 {
				t.Errorf("from another folder: %s", got)
			}
		})
	}
}

func TestInstallKeepsWhatThePersonWrote(t *testing.T) {
	t.Parallel()
	for client, c := range map[string]struct{ file, text string }{
		"vscode": {".vscode/mcp.json", `// mine
{
	"servers": {
		"postern": { "type": "stdio", "command": COMMAND, /* why */ "args": ARGS, "env": {"A": "b"} },
		"other": {"url": "x"}, // theirs
	},
	"big": 12345678901234567890,
}
`},
		"codex": {"home/.codex/config.toml", `# mine
[mcp_servers.postern]
command = COMMAND # why
args = ARGS
tool_timeout_sec = 600

[mcp_servers.postern.env]
A = "b"

[mcp_servers.other] # theirs
command = "x"
`},
	} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			p := installProject(t, "app.db")
			saved := func(command, args string) string {
				return "\ufeff" + strings.NewReplacer("COMMAND", command, "ARGS", args, "\n", "\r\n").Replace(c.text)
			}
			original := saved(`"/old/postern"`, `["serve", "--user", "ben"]`)
			p.Write(c.file, original)
			if err := os.Chmod(p.Path(c.file), 0o660); err != nil {
				t.Fatal(err)
			}
			if out := p.MustRun("install", client, "--absolute"); !strings.Contains(out, `no longer runs as "ben"`) {
				t.Errorf("got %s", out)
			}
			server := testkit.JSON(p.MustRun("install", "cursor", "--print", "--absolute")).Get("mcpServers.postern")
			first := saved(string(server.Get("command")), `["serve", "--manifest", `+string(server.Get("args.2"))+`]`)
			if got := p.Read(c.file); got != first {
				t.Errorf("got %q\nwant %q", got, first)
			}

			p.MustRun("install", client, "--name", "second", "--user", "ben")
			p.MustRun("install", client, "--name", "second", "--user", "ben")
			backups := configBackups(t, p, c.file)
			if len(backups) != 2 || p.Read(backups[0]) != original || p.Read(backups[1]) != first {
				t.Errorf("the backups are %q", backups)
			}
			if got := p.Read(c.file); strings.Count(got, `"serve"`) != 2 || strings.Count(got, "\n") != strings.Count(got, "\r\n") {
				t.Errorf("with a second server: %q", got)
			}
			for _, file := range append(backups, c.file) {
				if info, err := os.Stat(p.Path(file)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o660 {
					t.Errorf("%s: %v, %v", file, info.Mode(), err)
				}
			}
		})
	}
}

func TestInstallIntoBlankFiles(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	for _, blank := range []string{"", "\ufeff", " \r\n", "// nothing yet\n", "{}"} {
		p.Write(".mcp.json", blank)
		p.MustRun("install", "claude-code")
		if out := p.MustRun("install", "claude-code"); !strings.Contains(out, "Nothing changed") || strings.Count(p.Read(".mcp.json"), "//") != strings.Count(blank, "//") {
			t.Errorf("%q became %q", blank, p.Read(".mcp.json"))
		}
	}
}

func TestInstallLeavesABadConfigAlone(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	files := map[string]string{"claude-code": ".mcp.json", "codex": "home/.codex/config.toml", "opencode": "opencode.json"}
	for _, c := range []struct{ client, text, want string }{
		{"claude-code", "{\n\"a\": hunter2}", "line 2"},
		{"claude-code", `[]`, "left alone"},
		{"claude-code", `{"mcpServers": []}`, "mcpServers"},
		{"claude-code", `{"mcpServers": {"postern": "hunter2"}}`, "mcpServers.postern is not a server"},
		{"claude-code", `{"mcpServers": {"postern": {"url": "hunter2"}}}`, "--name"},
		{"claude-code", `{"mcpServers": {"postern": {"command": "npx"}}}`, "--name"},
		{"claude-code", "\xff\xfe{\x00}\x00", "UTF-"},
		{"opencode", `{"mcp": {"postern": {"type": "remote", "url": "hunter2"}}}`, "--name"},
		{"opencode", `{"mcp": {"postern": {"command": "hunter2"}}}`, "mcp.postern is not a server"},
		{"codex", "a = 1\nb = hunter2", "line 2"},
		{"codex", "[a]\n[a]\n", "left alone"},
		{"codex", "mcp_servers = 3", "not a table"},
		{"codex", "[[mcp_servers.postern]]\n", "not a server"},
		{"codex", `mcp_servers = { other = { command = "x" } }`, "[mcp_servers.NAME]"},
		{"codex", "\xff\xfea\x00", "UTF-8"},
	} {
		file := files[c.client]
		p.Write(file, c.text)
		out := installRefused(t, p, 1, c.want, c.client)
		if p.Read(file) != c.text || configBackups(t, p, file) != nil || strings.Contains(out.Stderr, "hunter2") {
			t.Errorf("%q became %q: %s", c.text, p.Read(file), out.Stderr)
		}
	}
}

func TestInstallWritesNothingWhenRefused(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	installRefused(t, p, 2, "claude-desktop, claude-code")
	installRefused(t, p, 2, `Did you mean "cursor"`, "curser")
	installRefused(t, p, 2, "more than 14", "cursor", "--name", "fifteen-letters")
	installRefused(t, p, 2, "hyphens", "cursor", "--name", "my_shop")
	installRefused(t, p, 2, "no --db", "cursor", "--demo", "--db", "app.db")
	installRefused(t, p, 1, "for a variable", "cursor", "--db", "${x}.db")
	installRefused(t, p, 1, "for a variable", "opencode", "--db", "{env:x}.db")
	installRefused(t, p, 1, "no --project", "zed", "--project")
	installRefused(t, p, 1, "gone.db of the connection", "cursor", "--db", "gone.db")
	installRefused(t, p, 1, "there is no user", "cursor", "--user", "eve")
	if _, err := os.Stat(p.Path(".cursor")); err == nil {
		t.Error("a refused run made the client's folder")
	}
}

func TestInstallNeverWritesAPassword(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	host := listener.Addr().String()
	p := installProject(t, "app.db")
	for _, dsn := range []string{
		"postgres://u:hunter2@" + host + "/d", "mysql://u@" + host + "/d?PassWord=hunter2",
		"postgres://" + host + "/d?%70assword=hunter2", "app.db?_auth_pass=hunter2",
	} {
		for _, extra := range []string{"--print", "--print=false"} {
			if out := installRefused(t, p, 1, "Set POSTERN_DB", "cursor", "--db", dsn, extra); strings.Contains(out.Stderr, "hunter2") {
				t.Errorf("got %s", out.Stderr)
			}
		}
	}
	if out := p.MustRun("install", "cursor", "--print", "--db", "postgres://u@"+host+"/d"); !strings.Contains(out, `"postgres://u@`+host+`/d"`) {
		t.Errorf("a DSN with no password: %s", out)
	}
	p.Env = append(p.Env, "POSTERN_DB=postgres://u:hunter2@"+host+"/d")
	out := p.MustRun("install", "cursor")
	if all := out + p.Read(".cursor/mcp.json"); !strings.Contains(out, "needs POSTERN_DB") || strings.Contains(all, "hunter2") || strings.Contains(all, "--db") {
		t.Errorf("got %s", all)
	}
}

func TestInstallNamesVariables(t *testing.T) {
	t.Parallel()
	p := installProject(t, "${SHOP_FILE}")
	p.SQL("hunter2.db", "CREATE TABLE note (id INTEGER PRIMARY KEY)")
	installRefused(t, p, 1, "SHOP_FILE", "claude-code")
	clean := slices.Clone(p.Env)
	p.Env = append(p.Env, "SHOP_FILE=hunter2.db", "POSTERN_MAX_LIMIT=77")
	out := p.MustRun("install", "claude-code")
	if !strings.Contains(out, "needs SHOP_FILE.") || !strings.Contains(out, "not carried over: POSTERN_MAX_LIMIT.") || strings.Contains(out+p.Read(".mcp.json"), "hunter2") {
		t.Errorf("got %s%s", out, p.Read(".mcp.json"))
	}

	p.Env = clean
	edited := strings.Replace(p.Read(".mcp.json"), `"type"`, `"env": {"SHOP_FILE": "hunter2.db"}, "type"`, 1)
	p.Write(".mcp.json", edited)
	if out := p.MustRun("install", "claude-code"); !strings.Contains(out, `"env" sets`) || p.Read(".mcp.json") != edited {
		t.Errorf("with the value in the entry: %s", out)
	}
}

func TestInstallDemoBesideTheProject(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	p.MustRun("install", "cursor")
	p.Env = append(p.Env, "POSTERN_DB=app.db", "POSTERN_USER=eve")
	p.MustRun("install", "cursor", "--demo")
	servers := testkit.JSON(p.Read(".cursor/mcp.json")).Get("mcpServers")
	if servers.Len() != 2 || !slices.Equal(installedArgs(servers.Get("postern-demo")), []string{"serve", "--demo"}) {
		t.Errorf("got %s", servers)
	}
}

func TestInstallWithNoManifestPinsTheFolder(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	manifest := p.Read("mcp.config.json")
	if err := os.Remove(p.Path("mcp.config.json")); err != nil {
		t.Fatal(err)
	}
	args := installedArgs(testkit.JSON(p.MustRun("install", "claude-desktop", "--print")).Get("mcpServers.postern"))
	if !slices.Equal(args, []string{"serve", "--dir", p.Dir}) {
		t.Fatalf("got %q", args)
	}
	wireHas(t, p.MustRun("install", "codex", "--print"), `args = ["serve"]`) // it starts servers in the session's folder
	p.Write("mcp.config.json", manifest)
	testkit.NewProject(t).Serve(testkit.Args(args[1:]...)).OK("list_note", "{}")
}

func TestInstallRefusesATemporaryBinary(t *testing.T) {
	t.Parallel()
	p := installProject(t, "app.db")
	for _, dir := range []string{"go-build123/b001/exe", "cache/ab/" + strings.Repeat("ab", 32) + "-d"} {
		p.Write(dir+"/keep", "")
		binary := p.Path(dir + "/" + filepath.Base(testkit.Binary(t)))
		if err := os.Link(testkit.Binary(t), binary); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), binary, "install", "cursor")
		cmd.Dir, cmd.Env = p.Dir, p.Env
		out, err := cmd.CombinedOutput()
		if _, made := os.Stat(p.Path(".cursor")); err == nil || made == nil || !strings.Contains(string(out), "go install") {
			t.Errorf("%s: %v, %s", dir, err, out)
		}
	}
}
