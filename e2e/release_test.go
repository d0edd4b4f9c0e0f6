package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// A release is the folder that GoReleaser wrote.
type release struct{ dir, version string }

func needRelease(t *testing.T) release {
	t.Helper()
	dir := os.Getenv("POSTERN_TEST_DIST")
	testkit.Need(t, dir != "", "POSTERN_TEST_DIST does not name the dist folder of a release: see CONTRIBUTING.md")
	return release{dir, testkit.JSON(releaseFile(t, os.DirFS(dir), "metadata.json")).Get("version").Str()}
}

func (r release) name(goos, goarch string) string {
	return "postern_" + r.version + "_" + goos + "_" + goarch
}

// unpack returns the folder that a target's archive unpacks to, outside the checkout.
func (r release) unpack(t *testing.T, goos, goarch string) string {
	t.Helper()
	dir, name := t.TempDir(), r.name(goos, goarch)
	if goos != "windows" {
		releaseRun(t, dir, testkit.NeedProgram(t, "tar"), "-xzf", filepath.Join(r.dir, name+".tar.gz"))
	} else if err := os.CopyFS(dir, r.zip(t, name+".zip")); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

func (r release) zip(t *testing.T, name string) fs.FS {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(r.dir, name))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { archive.Close() })
	return archive
}

func releaseProgram(goos string) string {
	if goos == "windows" {
		return "postern.exe"
	}
	return "postern"
}

func releaseFile(t *testing.T, folder fs.FS, name string) []byte {
	t.Helper()
	content, err := fs.ReadFile(folder, name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func releaseRun(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// releaseVersion returns the version, once the CLI and MCP agree on it and git agrees on the rest.
func releaseVersion(t *testing.T, p *testkit.Project, checkout string) string {
	t.Helper()
	info := testkit.JSON(p.MustRun("version", "--json"))
	version, commit := info.Get("version").Str(), releaseRun(t, checkout, "git", "rev-parse", "HEAD")
	dirty := releaseRun(t, checkout, "git", "status", "--porcelain") != ""
	wireEqual(t, "commit", info.Get("commit").Str(), commit)
	wireEqual(t, "dirty", string(info.Get("dirty")), strconv.FormatBool(dirty))
	wireEqual(t, "go", info.Get("go").Str(), releaseRun(t, checkout, "go", "env", "GOVERSION"))
	wireEqual(t, "platform", info.Get("platform").Str(), runtime.GOOS+"/"+runtime.GOARCH)

	line := p.MustRun("version")
	wireHas(t, line, "postern version "+version+" (commit "+commit[:12])
	wireEqual(t, "dirty in "+line, strings.Contains(line, ", dirty,"), dirty)
	wireEqual(t, "--version", p.MustRun("--version"), line)
	greeting := testkit.JSON(p.Pipe(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+wireInitialize("2025-11-25")+"}\n", "serve", "--demo").Stdout)
	wireEqual(t, "serverInfo", greeting.Get("result.serverInfo.version").Str(), version)
	return version
}

func releaseDemo(t *testing.T, program string) *testkit.Project {
	t.Helper()
	p := testkit.NewProject(t)
	p.Program = program
	out := p.MustRun("demo")
	wireHas(t, out, "Moon Cheese Dairy", `"undone":true`)
	wireEqual(t, "the command to connect", demoConfig(t, out).Get("command").Str(), program)
	return p
}

func TestReleaseHasEveryTarget(t *testing.T) {
	t.Parallel()
	r := needRelease(t)
	dist := os.DirFS(r.dir)
	var sums []string
	sum := func(files ...string) {
		for _, file := range files {
			sums = append(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256(releaseFile(t, dist, file)), file))
		}
	}
	sum(r.tarball(npmName), "server.json")
	npmMain, _ := r.packed(t, npmName)
	for goos, system := range map[string]struct{ archive, platform string }{
		"linux": {".tar.gz", "linux"}, "darwin": {".tar.gz", "darwin"}, "windows": {".zip", "win32"},
	} {
		for _, goarch := range []string{"amd64", "arm64"} {
			name, archive := r.name(goos, goarch), os.DirFS(r.unpack(t, goos, goarch))
			sum(name+system.archive, name+".mcpb", r.tarball(npmHolder(goos, goarch)))
			if goos == "linux" {
				sum(name+".deb", name+".oci.tar")
			}
			for _, file := range []string{"LICENSE", "README.md", "docs/install.md",
				"completions/postern.bash", "completions/_postern", "completions/postern.fish", "completions/postern.ps1"} {
				wireHas(t, strings.ToLower(string(releaseFile(t, archive, file))), "postern")
			}
			binary := releaseFile(t, archive, releaseProgram(goos))
			build, err := buildinfo.Read(bytes.NewReader(binary))
			if err != nil {
				t.Fatal(err)
			}
			wireHas(t, build.String(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0", "-trimpath=true")
			r.checkNpmHolder(t, npmMain, goos, goarch, binary)

			bundle := r.zip(t, name+".mcpb")
			manifest := testkit.JSON(releaseFile(t, bundle, "manifest.json"))
			wireEqual(t, "version", manifest.Get("version").Str(), r.version)
			wireEqual(t, "platform", manifest.Get("compatibility.platforms.0").Str(), system.platform)
			wireEqual(t, "a sensitive token", manifest.Get("user_config.token.sensitive"), "true")
			command := strings.TrimPrefix(manifest.Get("server.mcp_config.command").Str(), "${__dirname}/")
			wireEqual(t, name+" has one binary", bytes.Equal(releaseFile(t, bundle, command), binary), true)
		}
	}
	listed := slices.Sorted(strings.Lines(string(releaseFile(t, dist, "checksums.txt"))))
	slices.Sort(sums)
	wireEqual(t, "checksums", strings.Join(listed, ""), strings.Join(sums, ""))
}

func TestReleaseArchiveRunsTheDemo(t *testing.T) {
	t.Parallel()
	r := needRelease(t)
	p := releaseDemo(t, filepath.Join(r.unpack(t, runtime.GOOS, runtime.GOARCH), releaseProgram(runtime.GOOS)))
	wireEqual(t, "version", releaseVersion(t, p, r.dir), "v"+r.version)
}

func TestReleaseBundleServesAsAClientStartsIt(t *testing.T) {
	t.Parallel()
	r, node := needRelease(t), testkit.NeedProgram(t, "node")
	shop := testkit.NewProject(t)
	shop.MustRun("demo", "--dir", ".")
	token := strings.TrimSpace(shop.MustRun("token", "issue", "--user", "ben", "--app", "desktop"))
	for name, c := range map[string]struct {
		settings map[string]string
		admin    bool
	}{
		"untouched": {map[string]string{}, true},
		"emptied":   {map[string]string{"user": "", "token": "", "db": ""}, true},
		"user":      {map[string]string{"user": "ben", "db": shop.Path("shop.db")}, false},
		"token":     {map[string]string{"token": token}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings["manifest"] = shop.Path("mcp.config.json")
			settings, _ := json.Marshal(c.settings)
			printed := releaseRun(t, filepath.Join(r.dir, "..", "packaging"), node, "unpack.js",
				filepath.Join(r.dir, r.name(runtime.GOOS, runtime.GOARCH)+".mcpb"), filepath.Join(t.TempDir(), "Claude Extensions"), string(settings))
			wireLacks(t, printed, "${")
			var config struct {
				Command string
				Args    []string
				Env     map[string]string
			}
			if err := json.Unmarshal([]byte(printed), &config); err != nil || !slices.Equal(config.Args, []string{"serve"}) {
				t.Fatalf("%s: %v", printed, err)
			}
			client := testkit.NewProject(t)
			client.Program, client.Dir, client.Env = config.Command, string(filepath.Separator), []string{"PATH="}
			for key, value := range config.Env {
				client.Env = append(client.Env, key+"="+value)
			}
			s := client.Serve()
			wireEqual(t, "offers delete_orders", slices.Contains(s.ToolNames(), "delete_orders"), c.admin)
			wireEqual(t, "rows", s.OK("list_customers", `{"limit":1}`).Get("rows").Len(), 1)
		})
	}
}

func TestInstallFromAGitURLRunsTheDemo(t *testing.T) {
	t.Parallel()
	testkit.Need(t, os.Getenv("POSTERN_TEST_DIST") != "", "POSTERN_TEST_DIST does not name a release, without which this would compile everything again")
	git := testkit.NeedProgram(t, "git")
	_, err := os.Stat(filepath.Join("..", ".git"))
	testkit.Need(t, err == nil, "this is not a git checkout")
	clone, bin := t.TempDir(), t.TempDir()
	root := releaseRun(t, ".", git, "rev-parse", "--show-toplevel")
	releaseRun(t, clone, git, "clone", "--quiet", "file:///"+strings.TrimPrefix(root, "/"), ".")
	install := func() {
		cmd := exec.CommandContext(t.Context(), "go", "install", "-trimpath", "-buildvcs=auto", "./cmd/postern") // the default, which GOFLAGS may have changed
		cmd.Dir, cmd.Env = clone, append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go install: %v\n%s", err, out)
		}
	}
	install()
	p := releaseDemo(t, filepath.Join(bin, releaseProgram(runtime.GOOS)))
	version := releaseVersion(t, p, clone)
	wireLacks(t, version, "devel", "dirty")

	if err := os.WriteFile(filepath.Join(clone, "README.md"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	install()
	wireEqual(t, "after an edit", releaseVersion(t, p, clone), version+"+dirty")
}
