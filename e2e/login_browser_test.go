package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/testkit"
)

func TestSignInWithTheTypeScriptClientAndABrowser(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db, b, ask := p.Database("postgres"), startChromium(t), nodeScript(t, "login.js")
	s := newLoginSite(t, p, db, ask("").Get("issuer").Str(), `"user_claim": "email"`)
	db.Exec(`UPDATE person SET login = login || '@x.example'`)

	first := ask(s.URL)
	wireHas(t, string(first.Get("requests")), `["POST /mcp 401"`, "GET /.well-known/oauth-authorization-server 200", "POST /oauth/register 201")
	b.follow(chromedp.Navigate(first.Get("authorization").Str()))
	b.eval(`document.querySelector("[name=login]").value = "bo", document.querySelector("[name=password]").value = "any"`)
	b.click("button[type=submit]")
	wireHas(t, b.click("button[type=submit]"), "Let typescript-check use Notes?", "bo@x.example", "127.0.0.1", "Read only")
	wireEqual(t, "styled", b.eval(`getComputedStyle(document.querySelector("main")).display`), "grid")
	b.photograph("consent")
	wireHas(t, b.click("[value=allow]"), "Connected")

	wireEqual(t, "the new note", ask("").Get("result.row.body"), `"from TypeScript"`)
	wireEqual(t, "its entry", db.Query(`SELECT login, client FROM postern_changes`), "bo@x.example|typescript-check")
	approvalState(p, db).Exec(`UPDATE postern_grants SET access_hash = '', previous_hash = ''`) // for a 401 that no clock decides
	both := ask("twice")
	wireEqual(t, string(both), both.Get("totals"), "[2,2]")
	wireEqual(t, "refreshes", strings.Count(string(both.Get("requests")), "POST /oauth/token 200"), 2)
	p.MustRun("clients", "revoke", "--user", "bo@x.example", "--client", "typescript-check")
	ended := ask("list")
	wireHas(t, string(ended.Get("requests")), "POST /mcp 401", "POST /oauth/token 400")
	wireHas(t, ended.Get("authorization").Str(), "/oauth/authorize?")
	for _, replica := range s.replicas {
		wireHas(t, replica.Stderr(), "route=/oauth/", "route=/mcp")
	}
}

var authorizeLink = regexp.MustCompile(`http://\S+/oauth/authorize\?\S+`)

func TestSignInWithMCPRemote(t *testing.T) {
	s, _ := sqliteLogin(t, "")
	script, _ := filepath.Abs("../testdata/node/node_modules/mcp-remote/dist/proxy.js") // if that fails, so does Stat
	_, err := os.Stat(script)
	testkit.Need(t, err == nil, "mcp-remote is not installed: run npm ci --prefix testdata/node")
	cmd := exec.CommandContext(t.Context(), testkit.NeedProgram(t, "node"), script, s.URL, "--host", "127.0.0.1")
	cmd.Env = append(os.Environ(), "MCP_REMOTE_CONFIG_DIR="+t.TempDir(), "BROWSER=true", "DISPLAY=", "WAYLAND_DISPLAY=") // so that it opens none
	stdin, _ := cmd.StdinPipe()                                                                                          // these fail only after Start
	stdout, _ := cmd.StdoutPipe()
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"desktop","version":"1"}}}`)

	var said string
	log := bufio.NewScanner(stderr)
	for !authorizeLink.MatchString(said) && log.Scan() {
		said += log.Text() + "\n"
	}
	if !authorizeLink.MatchString(said) {
		t.Fatalf("mcp-remote asked for no sign-in:\n%s", said)
	}
	go func() {
		for log.Scan() { //revive:disable-line:empty-block It must not wait to be read.
		}
	}()
	s.provider.willSignIn(jwt.MapClaims{"sub": "ana"})
	page := newTab(t).open(authorizeLink.FindString(said))
	page.stopAt = "code="
	page.decide("allow", "write")
	pollUntil(t, time.Minute, "it takes the code", func() bool {
		response, err := page.client.Get(page.location.String()) //nolint:noctx // The poll has its own limit.
		return err == nil && response.Body.Close() == nil
	})

	replies := bufio.NewScanner(stdout)
	replies.Scan()
	fmt.Fprintln(stdin, oauthListNotes)
	for replies.Scan() && testkit.JSON(replies.Text()).Get("id") != "1" { //revive:disable-line:empty-block A notification may come first.
	}
	wireHas(t, replies.Text(), "of ana")
	wireLacks(t, replies.Text(), "of bo")
}
