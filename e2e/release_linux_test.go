package e2e

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// A root is an unpacked package or image, in which a program runs as it would once installed, with nothing of this machine's files.
type root struct {
	t        *testing.T
	path     string
	dir      string // where a program starts
	env      []string
	uid, gid int
}

// command needs no privilege: the program gets a user namespace, in which whoever runs the test has the root's ids.
func (r root) command(argv ...string) *exec.Cmd {
	cmd := &exec.Cmd{Path: argv[0], Args: argv, Dir: r.dir, Env: r.env}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot: r.path, Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: r.uid, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: r.gid, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

// serves gives the root a database in the folder data and a manifest, starts argv on a free port, and makes a call.
func (r root) serves(data string, argv ...string) {
	t := r.t
	if out, err := r.command(argv[0], "version").CombinedOutput(); err != nil {
		testkit.Need(t, !os.IsPermission(err), "this account may not make a user namespace")
		t.Fatalf("%v\n%s", err, out)
	}
	p := testkit.NewProject(t)
	p.Dir = filepath.Join(r.path, r.dir)
	p.SQL(filepath.Join(strings.Repeat("../", strings.Count(r.dir, "/")), data, "notes.db"), `CREATE TABLE note (id INTEGER PRIMARY KEY, at TEXT); INSERT INTO note VALUES (1, '2026-01-02 03:04:05')`)
	guardedManifest(p, `"connections": {"main": "`+data+`/notes.db"}, "users": {"ana": {"id": 1, "groups": ["all"]}}, "groups": {"all": {"programs": ["*"]}},
		"scope": {"note": {"exempt": true}}, "fields": {`+guardedFields("note", "id integer", `at timestamptz "timezone": "Asia/Kathmandu"`)+`},`, "", "note")
	issue := r.command(argv[0], "token", "issue", "--user", "ana", "--app", "desk")
	issue.Stderr = t.Output()
	token, err := issue.Output()
	if err != nil {
		t.Fatal(err)
	}

	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	server := r.command(append(argv, "--http", "127.0.0.1:0")...) // the last one counts
	server.Stderr = log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		if err := server.Wait(); err != nil || t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Errorf("the server ended with %v:\n%s", err, text)
		}
	}()
	var base []byte
	pollUntil(t, time.Minute, "it listens", func() bool {
		text, _ := os.ReadFile(log.Name())
		base = regexp.MustCompile(`http://127.0.0.1:\d+`).Find(text)
		return base != nil
	})
	ask := func(method, route, body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, string(base)+route, strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + strings.TrimSpace(string(token))}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		var text bytes.Buffer
		_, _ = text.ReadFrom(response.Body)
		return text.String()
	}
	wireEqual(t, "/readyz", ask("GET", "/readyz", ""), `{"status":"ok"}`)
	wireHas(t, ask("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_note"}}`), "2026-01-01T21:19:05Z")
}

func TestReleaseDebServesAsItsUnitStartsIt(t *testing.T) {
	t.Parallel()
	r, dpkg, dir := needRelease(t), testkit.NeedProgram(t, "dpkg-deb"), t.TempDir()
	deb, files := filepath.Join(r.dir, r.name("linux", runtime.GOARCH)+".deb"), os.DirFS(dir)
	releaseRun(t, dir, dpkg, "--raw-extract", deb, ".")
	wireHas(t, string(releaseFile(t, files, "DEBIAN/control")), "Package: postern\n", "Architecture: "+runtime.GOARCH, "ca-certificates")
	wireHas(t, string(releaseFile(t, files, "DEBIAN/conffiles")), "/etc/default/postern")
	wireHas(t, string(releaseFile(t, files, "usr/share/doc/postern/docs/deploy.md")), "postern.service")
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		releaseRun(t, dir, "sh", "-n", "DEBIAN/"+script)
	}
	if info, err := fs.Stat(files, "etc/default/postern"); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file for secrets is %v: %v", info, err)
	}

	const unitFile = "usr/lib/systemd/system/postern.service"
	settingOf := func(file, key string) string {
		found := regexp.MustCompile(`(?m)^` + key + `="?(.*?)"?$`).FindSubmatch(releaseFile(t, files, strings.TrimPrefix(file, "/")))
		if found == nil {
			t.Fatalf("%s has no %s", file, key)
		}
		return string(found[1])
	}
	wireEqual(t, "its user", settingOf(unitFile, "User"), "postern")
	home := "/var/lib/" + settingOf(unitFile, "StateDirectory")
	if err := os.MkdirAll(dir+home, 0o700); err != nil {
		t.Fatal(err)
	}
	start := os.Expand(settingOf(unitFile, "ExecStart"), func(name string) string { return settingOf(settingOf(unitFile, "EnvironmentFile"), name) })
	root{t: t, path: dir, dir: settingOf(unitFile, "WorkingDirectory"), env: []string{"HOME=" + home}, uid: 999, gid: 999}.serves(home, strings.Fields(start)...)
	releaseFile(t, files, home[1:]+"/state.db") // where the unit may write

	verify := exec.CommandContext(t.Context(), testkit.NeedProgram(t, "systemd-analyze"), "verify", "--man=no", "--recursive-errors=no", "--root", dir, filepath.Join(dir, unitFile))
	if out, err := verify.CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("systemd-analyze: %v\n%s", err, out)
	}
}

func TestReleaseImageServesAsANonRootUser(t *testing.T) {
	t.Parallel()
	r, tar, layout, dir := needRelease(t), testkit.NeedProgram(t, "tar"), t.TempDir(), t.TempDir()
	releaseRun(t, layout, tar, "-xf", filepath.Join(r.dir, r.name("linux", runtime.GOARCH)+".oci.tar"))
	files := os.DirFS(layout)
	pathOf := func(descriptor testkit.JSON) string {
		return "blobs/" + strings.Replace(descriptor.Get("digest").Str(), ":", "/", 1)
	}
	blob := func(descriptor testkit.JSON, mediaType string) testkit.JSON {
		content := releaseFile(t, files, pathOf(descriptor))
		wireEqual(t, "a digest", fmt.Sprintf("sha256:%x", sha256.Sum256(content)), descriptor.Get("digest").Str())
		wireEqual(t, "a media type", descriptor.Get("mediaType").Str(), "application/vnd.oci.image."+mediaType)
		return testkit.JSON(content)
	}
	wireHas(t, string(releaseFile(t, files, "oci-layout")), "1.0.0")
	manifest := blob(testkit.JSON(releaseFile(t, files, "index.json")).Get("manifests.0"), "manifest.v1+json")
	config, layer := blob(manifest.Get("config"), "config.v1+json"), manifest.Get("layers.0")
	blob(layer, "layer.v1.tar+gzip")
	wireEqual(t, "platform", config.Get("os").Str()+"/"+config.Get("architecture").Str(), "linux/"+runtime.GOARCH)
	wireHas(t, string(releaseFile(t, files, "manifest.json")), `"postern:`+r.version+`"`, pathOf(layer), pathOf(manifest.Get("config")))

	var run struct {
		User, WorkingDir     string
		Env, Entrypoint, Cmd []string
	}
	if err := json.Unmarshal([]byte(config.Get("config")), &run); err != nil {
		t.Fatal(err)
	}
	image := root{t: t, path: dir, dir: run.WorkingDir, env: run.Env}
	if _, err := fmt.Sscanf(run.User, "%d:%d", &image.uid, &image.gid); err != nil || image.uid == 0 || image.gid == 0 {
		t.Fatalf("it runs as %q: %v", run.User, err)
	}
	// The namespace makes every file the user's, so the layer itself must say whose each is.
	for line := range strings.Lines(releaseRun(t, layout, tar, "--numeric-owner", "-tvzf", pathOf(layer))) {
		entry := strings.Fields(line)
		wireEqual(t, "the user owns "+line, entry[1] != "0/0", "/"+entry[len(entry)-1] == run.WorkingDir+"/")
		wireEqual(t, "anyone reads "+line, entry[0][7], 'r')
	}
	releaseRun(t, dir, tar, "--no-same-owner", "-xzf", filepath.Join(layout, pathOf(layer)))
	roots := releaseFile(t, os.DirFS(dir), "etc/ssl/certs/ca-certificates.crt")
	if n := bytes.Count(roots, []byte("BEGIN CERTIFICATE")); n < 80 || !x509.NewCertPool().AppendCertsFromPEM(roots) {
		t.Errorf("it has %d root certificates", n)
	}
	image.serves(run.WorkingDir, append(run.Entrypoint, run.Cmd...)...)
}
