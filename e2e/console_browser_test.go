package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/testkit"
)

// chromium is a tab that has signed in to a console.
type chromium struct {
	t      *testing.T
	ctx    context.Context
	folder string // the URL under which the pages are
}

// startChromium starts a browser that reaches only loopback.
func startChromium(t *testing.T) *chromium {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(testkit.NeedProgram(t, "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &chromium{t: t, ctx: ctx}
}

// openChromium fails the test, at its end, on any request to another origin and any error that the
// browser logged, such as a breach of the content policy.
func openChromium(t *testing.T, link string) *chromium {
	b := startChromium(t)
	ctx := b.ctx
	origin, _, _ := strings.Cut(link, "sign-in")
	var mu sync.Mutex
	var faults []string
	var styled bool
	b.check(chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			styled = styled || e.Request.URL == origin+"console.css"
			if !strings.HasPrefix(e.Request.URL, origin) && !strings.HasPrefix(e.Request.URL, "data:") { // as in the browser's date picker
				faults = append(faults, "a request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || !styled {
			t.Errorf("the style sheet was requested: %v; the browser reported: %q", styled, faults)
		}
	})
	b.check(chromedp.Do(ctx, chromedp.Navigate(link)))
	b.folder = strings.TrimSuffix(b.eval("location.href"), "activity")
	return b
}

func (b *chromium) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *chromium) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return text
}

// follow does what leads to another page, and returns that page's text.
func (b *chromium) follow(steps ...chromedp.Action[chromedp.Void]) string {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	b.check(err)
	return b.eval("document.body.innerText")
}

func (b *chromium) click(selector string) string {
	b.t.Helper()
	if b.eval(fmt.Sprintf("document.querySelector(%q)", selector)) == "null" {
		b.t.Fatalf("nothing matches %s in:\n%s", selector, b.eval("document.body.innerText"))
	}
	return b.follow(chromedp.Click(chromedp.CSS(selector)))
}

func TestConsoleInChromium(t *testing.T) {
	const markup = `<img src=/planted onerror=alert(1)><script>document.title='run'</script>`
	testkit.NeedProgram(t, "chromium")
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	ana := p.Serve(testkit.ClientName("<u>chat</u>"))
	change := consoleWrite(t, p, ana, "update_note", `{"team": "north", "id": 2, "confirm": true, "body": "`+markup+`"}`)
	approved := approvalAsk(t, ana, "create_note", `{"team": "north", "confirm": true, "body": "`+markup+`"}`)
	rejected := approvalAsk(t, ana, "delete_note", approvalDelete)
	server := p.ServeHTTP()

	b := openChromium(t, p.Console("--user", "boss").Link)
	asText := func(page string) {
		t.Helper()
		wireHas(t, page, markup, "ana through <u>chat</u>")
		guardedSame(t, "elements made of a row", b.eval(`document.querySelectorAll("main img, main u, script").length`), "0")
	}
	asText(b.eval("document.body.innerText"))
	guardedSame(t, "cookies that a script could read", b.eval("document.cookie"), "")

	b.check(chromedp.Do(b.ctx, chromedp.KeyEvent("\t")))
	guardedSame(t, "the first stop of the keyboard", b.eval(`document.activeElement.innerText + " " + getComputedStyle(document.activeElement).outlineStyle`), "Skip to content solid")

	asText(b.click(`a[href="undo?id=` + change + `"]`))
	guardedSame(t, "the row while the undo is shown", db.Query("SELECT body FROM note WHERE id = 2"), markup)
	wireHas(t, b.follow(chromedp.Focus(chromedp.CSS("main button")), chromedp.KeyEvent("\r")), "The change is undone.", "Undone", "boss through console")
	guardedSame(t, "the row after the undo", db.Query("SELECT body FROM note WHERE id = 2"), "second")

	asText(b.click(`a[href="approvals"]`))
	wireHas(t, b.click("#write-"+approved+" .primary"), "Approved and done.")
	b.click("#write-" + rejected + " a.button")
	wireHas(t, b.click("#write-"+rejected+" .danger"), "Rejected.", "Nothing waits for you")
	guardedSame(t, "the rows after both decisions", db.Query("SELECT owner_id, body FROM note ORDER BY id"), "1|first\n1|second\n1|"+markup)

	b.click(`a[href="connections"]`)
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=app]"), "laptop\r"))
	token := b.eval(`document.getElementById("new-token").value`)
	server.Connect(token).OK("list_note", `{"team": "north"}`)
	wireLacks(t, b.eval("location.href"), token)
	b.follow(chromedp.Reload())
	wireLacks(t, b.eval("document.documentElement.outerHTML"), token)
	wireHas(t, b.click(`[action="revoke-token"] button`), "Revoked the token of boss for laptop.")
	guardedSame(t, "revoked tokens", approvalState(p, db).Query("SELECT login, substr(app, 1, 6) FROM postern_tokens WHERE revoked_at > 0"), "boss|laptop")
	if status := server.Post(token, `{"jsonrpc":"2.0","id":1,"method":"ping"}`).Status; status != 401 {
		t.Errorf("the revoked token got %d", status)
	}

	wireHas(t, b.click(`a[href="access"]`), "delete_note", `the program "Notes", from the group "staff"`)
	wireHas(t, b.click(`[action="sign-out"] button`), "Signed out")
}

// TestConsoleLayout opens every page of a busy sample shop. With POSTERN_TEST_SCREENSHOTS, it saves each in that folder.
func TestConsoleLayout(t *testing.T) {
	testkit.NeedProgram(t, "chromium")
	p := testkit.NewProject(t)
	p.MustRun("demo", "--dir", ".")
	db := p.SQL("shop.db", "SELECT 1")
	ana := p.Serve(testkit.Args("--user", "ana"), testkit.ClientName("claude-desktop"))
	ben := p.Serve(testkit.Args("--user", "ben"), testkit.ClientName("cursor"))
	for ago, count := range []int{0, 6, 9, 4, 0, 1, 7, 11, 5, 8, 3, 0, 2, 6} {
		for i := range count {
			at := time.Now().AddDate(0, 0, -ago)
			id := ana.OK("create_orders", fmt.Sprintf(`{"customer_id": 2, "product_id": 2, "total": "%d.%02d"}`, ago, i)).Get("change_id").Str()
			db.Exec(fmt.Sprintf("UPDATE postern_changes SET id = '%s', at = '%s' WHERE id = '%s'", serial.Floor(at)+id[len(serial.Floor(at)):], serial.Stamp(at), id))
		}
	}
	p.MustRun("token", "issue", "--user", "ana", "--app", "claude-desktop")
	p.MustRun("token", "issue", "--user", "ben", "--app", "cursor")
	p.MustRun("token", "revoke", "--user", "ben", "--app", "cursor")
	deleted := ana.OK("delete_orders", `{"id": 3, "confirm": true}`).Get("change_id").Str()
	const rows = `"rows": [{"customer_id": 1, "product_id": 1, "total": "%d.10"}, {"customer_id": 2, "product_id": 3, "total": "%[1]d.20"}]`
	imported := ana.OK("import_orders", fmt.Sprintf("{"+rows+"}", 40)).Get("import_id").Str()
	ben.Call("delete_orders", `{"id": 5, "confirm": true}`)
	updated := ana.OK("update_customers", `{"id": 2, "name": "Gnome Removals & Storage", "tier": "gold"}`).Get("change_id").Str()
	p.Write("mcp.config.json", strings.NewReplacer(`"settings": {`, `"settings": {"approval": "human", "write_requires_approval": true,`,
		`"connections"`, `"conections": {}, "connections"`).Replace(p.Read("mcp.config.json")))
	ana = p.Serve(testkit.Args("--user", "ana"), testkit.ClientName("claude-desktop"))
	approvalAsk(t, ana, "update_orders", `{"id": 1, "status": "paid", "confirm": true}`)
	approvalAsk(t, ana, "import_orders", fmt.Sprintf(`{"confirm": true, `+rows+"}", 50))
	approvalAsk(t, ana, "batch", `{"confirm": true, "steps": [{"tool": "create_customers", "arguments": {"name": "Troll Bridge Tolls"}, "as": "new"},
		{"tool": "import_orders", "arguments": {"rows": [{"product_id": 1, "total": "3.00"}]}, "from": {"customer_id": "new.id"}},
		{"tool": "update_many_orders", "arguments": {"filters": {"status": "open"}, "set": {"status": "paid"}}}]}`)
	approvalAsk(t, ana, "create_customers", `{"name": "`+strings.Repeat("W", 80)+`", "confirm": true}`)

	b := openChromium(t, p.Console().Link)
	wireHas(t, b.follow(chromedp.Navigate(b.folder+"undo?id="+deleted)), "Bring back what the change removed")
	wireHas(t, b.follow(chromedp.Navigate(b.folder+"undo?id="+imported)), "Remove what the change added", "2 deleted", "40.10", "40.20")
	totals := b.follow(chromedp.Navigate(b.folder + "approvals"))
	wireHas(t, totals, "Totals:", "100.30", "rows of customers and orders, with batch", "Troll Bridge Tolls")
	wireLacks(t, totals, `{"`)
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1100}, {"dark", "dark", 1100}, {"phone", "light", 360}} {
		b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(look.width, 820)))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		b.check(err)
		for name, path := range map[string]string{
			"activity": "activity", "filtered": "activity?user=nobody", "undo": "undo?id=" + updated, "undo-import": "undo?id=" + imported, "undo-delete": "undo?id=" + deleted,
			"undo-refused": "undo?id=none", "approvals": "approvals", "connections": "connections", "access": "access", "findings": "findings",
			"change": "change?id=" + imported, "undo-all": "undo-all?user=ana&since=" + time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly), "gone": "approvals?id=none",
			"user": "connections?user=ana", "columns": "access?tool=list_customers", "row": "row?user=ben&table=orders&row=1",
		} {
			wireLacks(t, b.follow(chromedp.Navigate(b.folder+path)), "Something went wrong", ".example", "sample-secret")
			guardedSame(t, look.name+" "+name+": overflows, unlabelled fields, main headings", b.eval(`[
				[...document.querySelectorAll("html, main .card, table")].some(e => e.scrollWidth > e.clientWidth + 1),
				[...document.querySelectorAll("input:not([type=hidden]), select")].filter(e => !e.labels.length).length,
				document.querySelectorAll("h1").length]`), "false,0,1")
			b.photograph(name + "-" + look.name)
		}
	}
}

// photograph saves a picture of the page, if POSTERN_TEST_SCREENSHOTS names a folder.
func (b *chromium) photograph(name string) {
	if dir := os.Getenv("POSTERN_TEST_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.check(err)
		b.check(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644))
	}
}
