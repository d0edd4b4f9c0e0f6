package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// conformanceChecks is how many checks each scenario that needs no sample of the suite's must pass.
var conformanceChecks = map[string]int{
	"server-initialize": 1, "logging-set-level": 1, "ping": 1, "tools-list": 1, "resources-list": 1, "prompts-list": 1,
	"dns-rebinding-protection":    2,
	"server-sse-multiple-streams": 0, // it checks nothing on a server with no sessions
}

// conformanceSuite returns a function that runs the suite's command line.
func conformanceSuite(t *testing.T) func(args ...string) (string, error) {
	node := cmp.Or(os.Getenv("POSTERN_TEST_NODE22"), "node")
	version, _ := exec.Command(node, "--version").Output()
	var major int
	_, err := fmt.Sscanf(string(version), "v%d", &major)
	testkit.Need(t, err == nil && major >= 22, "neither POSTERN_TEST_NODE22 nor PATH gives node 22 or later")
	script, err := filepath.Abs("../testdata/conformance/node_modules/@modelcontextprotocol/conformance/dist/index.js")
	if err == nil {
		_, err = os.Stat(script)
	}
	testkit.Need(t, err == nil, "the conformance suite is not installed: run npm ci --prefix testdata/conformance")
	dir := t.TempDir()
	return func(args ...string) (string, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, node, append([]string{script}, args...)...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
}

func TestConformanceSuite(t *testing.T) {
	t.Parallel()
	suite := conformanceSuite(t)
	p := testkit.NewProject(t)
	p.Database("sqlite").Exec(`CREATE TABLE note (id {serial}, owner_id INTEGER, team_id INTEGER, body TEXT, phone TEXT, hits INTEGER)`)
	approvalEdit(p)
	token := replicaToken(p, "ana", "conformance")
	target, err := url.Parse(p.ServeHTTP().Base)
	if err != nil {
		t.Fatal(err)
	}
	// The proxy passes Host and Origin on, except where they name the proxy itself.
	proxy := httptest.NewUnstartedServer(nil)
	own := strings.NewReplacer(proxy.Listener.Addr().String(), target.Host)
	proxy.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = own.Replace(r.In.Host)
		r.Out.Header.Set("Authorization", "Bearer "+token)
		if origin := r.In.Header.Get("Origin"); origin != "" {
			r.Out.Header.Set("Origin", own.Replace(origin))
		}
	}}
	proxy.Start()
	defer proxy.Close()

	for scenario, checks := range conformanceChecks {
		out, err := suite("server", "--url", proxy.URL+"/mcp", "--scenario", scenario)
		if err != nil || !strings.Contains(out, fmt.Sprintf("Passed: %d/%[1]d, 0 failed", checks)) {
			t.Errorf("%s: %v\n%s", scenario, err, out)
		}
	}

	manual, err := os.ReadFile("../CONTRIBUTING.md")
	if err != nil {
		t.Fatal(err)
	}
	listing, err := suite("list", "--server")
	scenarios := regexp.MustCompile(`(?m)^ +- (\S+)`).FindAllStringSubmatch(listing, -1)
	if err != nil || len(scenarios) <= len(conformanceChecks) {
		t.Fatalf("listing the scenarios: %v\n%s", err, listing)
	}
	for _, scenario := range scenarios {
		if !strings.Contains(string(manual), "`"+scenario[1]+"`") {
			t.Errorf("CONTRIBUTING.md does not account for %s", scenario[1])
		}
	}
}
