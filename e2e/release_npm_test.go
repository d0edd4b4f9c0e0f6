package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const npmName = "postern-mcp"

func npmSystem(goos, goarch string) (platform, cpu string) {
	return strings.Replace(goos, "windows", "win32", 1), strings.Replace(goarch, "amd64", "x64", 1)
}

func npmHolder(goos, goarch string) string {
	platform, cpu := npmSystem(goos, goarch)
	return npmName + "-" + platform + "-" + cpu
}

func (r release) tarball(name string) string { return name + "-" + r.version + ".tgz" }

func (r release) packed(t *testing.T, name string) (manifest testkit.JSON, dir string) {
	t.Helper()
	dir = t.TempDir()
	releaseRun(t, dir, testkit.NeedProgram(t, "tar"), "-xzf", filepath.Join(r.dir, r.tarball(name)), "--strip-components=1")
	manifest = testkit.JSON(releaseFile(t, os.DirFS(dir), "package.json"))
	wireEqual(t, name+"'s version", manifest.Get("version").Str(), r.version)
	wireEqual(t, name+"'s scripts", manifest.Get("scripts"), "")
	return manifest, dir
}

// checkNpmHolder checks the package that holds one target's binary.
func (r release) checkNpmHolder(t *testing.T, main testkit.JSON, goos, goarch string, binary []byte) {
	t.Helper()
	manifest, dir := r.packed(t, npmHolder(goos, goarch))
	platform, cpu := npmSystem(goos, goarch)
	wireEqual(t, "system", manifest.Get("os.0").Str()+" "+manifest.Get("cpu.0").Str(), platform+" "+cpu)
	wireEqual(t, "the version required", main.Get("optionalDependencies."+manifest.Get("name").Str()).Str(), r.version)
	wireEqual(t, "the same binary", bytes.Equal(releaseFile(t, os.DirFS(dir), releaseProgram(goos)), binary), true)
}

// npmProject returns a project in which npm reaches no registry, and the packages that this system needs.
func npmProject(t *testing.T, r release) (p *testkit.Project, tarballs []string) {
	t.Helper()
	p = testkit.NewProject(t)
	p.Program, p.Env = testkit.NeedProgram(t, "npm"), []string{"npm_config_offline=true", "npm_config_audit=false", "npm_config_cache=" + t.TempDir()}
	return p, []string{filepath.Join(r.dir, r.tarball(npmName)), filepath.Join(r.dir, r.tarball(npmHolder(runtime.GOOS, runtime.GOARCH)))}
}

func TestReleaseNpmPackageRunsTheDemo(t *testing.T) {
	t.Parallel()
	r, prefix := needRelease(t), t.TempDir()
	p, tarballs := npmProject(t, r)
	p.MustRun("install", "--global", "--prefix", prefix, tarballs[0])
	npm, postern := p.Program, filepath.Join(prefix, "bin", "postern")
	p.Program = postern
	wireHas(t, p.Run("version").Stderr, "is missing")

	p.Program = npm
	p.MustRun("install", "--global", "--prefix", prefix, tarballs[1])
	p.Program = postern
	wireHas(t, p.MustRun("demo"), "Moon Cheese Dairy", `"undone":true`)
	wireEqual(t, "the status of wrong usage", p.Run("nonsense").Code, 2)

	p.Env = append(p.Env, "PATH="+filepath.Dir(postern)+string(os.PathListSeparator)+os.Getenv("PATH"))
	p.MustRun("install", "claude-code")
	wireHas(t, p.Read(".mcp.json"), `"command": "postern"`)
	wireLacks(t, p.MustRun("doctor"), "another program")
}

func TestReleaseServerJSONStartsThroughNpx(t *testing.T) {
	t.Parallel()
	r := needRelease(t)
	server := testkit.JSON(releaseFile(t, os.DirFS(r.dir), "server.json"))
	main, _ := r.packed(t, server.Get("packages.0.identifier").Str())
	wireEqual(t, "mcpName", main.Get("mcpName"), server.Get("name"))
	wireEqual(t, "versions", server.Get("version").Str()+" "+server.Get("packages.0.version").Str(), r.version+" "+r.version)
	wireEqual(t, "a description that the registry takes", len(server.Get("description").Str()) <= 100, true)

	p, tarballs := npmProject(t, r)
	p.Program = testkit.NeedProgram(t, server.Get("packages.0.runtimeHint").Str())
	npx := func(args ...string) []string {
		return append([]string{"--yes", "--package", tarballs[0], "--package", tarballs[1], "postern"}, args...)
	}
	out := p.Pipe(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+wireInitialize("2025-11-25")+"}\n",
		npx(server.Get("packages.0.packageArguments.0.value").Str())...)
	wireEqual(t, "serverInfo in "+out.Stderr, testkit.JSON(out.Stdout).Get("result.serverInfo.version"), testkit.JSON(`"v`+r.version+`"`))
	wireHas(t, p.MustRun(npx("install", "cursor")...), "npx's cache")
	wireLacks(t, p.Read(".cursor/mcp.json"), `"command": "postern"`)
}
