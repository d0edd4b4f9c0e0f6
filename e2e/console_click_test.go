package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testkit"
)

// slowDoubleClick clicks an element and, once the next page has come, the same spot again. That page must have no
// button that acts, or another layout could put one there.
func (b *chromium) slowDoubleClick(selector string) (outcome string) {
	b.t.Helper()
	x, y, _ := strings.Cut(b.eval(fmt.Sprintf(`(e => { e.scrollIntoView({block: "nearest"}); const r = e.getBoundingClientRect(); return [r.x + r.width/2, r.y + r.height/2] })(document.querySelector(%q))`, selector)), ",")
	left, _ := strconv.ParseFloat(x, 64)
	top, _ := strconv.ParseFloat(y, 64)
	outcome = b.follow(chromedp.MouseClickXY(left, top))
	guardedSame(b.t, "buttons that a second click could hit", b.eval(`document.querySelectorAll("main form[method=post]:not([action=issue-token]) button").length`), "0")
	b.check(chromedp.Do(b.ctx, chromedp.MouseClickXY(left, top)))
	return outcome
}

// tabTo presses Tab until an element has the focus.
func (b *chromium) tabTo(selector string) {
	b.t.Helper()
	for range 40 {
		b.check(chromedp.Do(b.ctx, chromedp.KeyEvent("\t")))
		if b.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}

func TestConsoleTakesADoubleClickAndTheKeyboard(t *testing.T) {
	testkit.NeedProgram(t, "chromium")
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	ana := p.Serve()
	for _, user := range []string{"ana", "ben", "clerk"} {
		approvalAsk(t, ana, "create_note", `{"team": "north", "confirm": true, "body": "for `+user+`"}`)
		p.MustRun("token", "issue", "--user", user, "--app", "desk")
	}
	stored := approvalState(p, db)
	b := openChromium(t, p.Console("--user", "boss").Link)
	open := func(page string) { b.follow(chromedp.Navigate(b.folder + page)) }
	b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(1100, 900)))

	open("approvals")
	wireHas(t, b.slowDoubleClick("main .primary"), "Approved and done.")
	open("connections")
	wireHas(t, b.slowDoubleClick(`[action="revoke-token"] button`), "Revoked the token of clerk")
	open("connections")
	b.check(chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("[name=app]"), "laptop")))
	wireHas(t, b.slowDoubleClick(`[action="issue-token"] button`), "MCP URL", "mcpServers")
	b.photograph("new-token")
	guardedSame(t, "live tokens", stored.Query("SELECT login FROM postern_tokens WHERE revoked_at = 0 ORDER BY login"), "ana\nben\nboss")

	// Enter in the reason rejects, though Approve comes first.
	b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
	open("approvals")
	b.tabTo("[name=reason]")
	wireHas(t, b.follow(chromedp.KeyEvent("Not now\r")), "Rejected.")
	b.photograph("rejected-phone")
	b.tabTo("main a.button")
	b.follow(chromedp.KeyEvent("\r"))
	b.tabTo("main .primary")
	wireHas(t, b.follow(chromedp.KeyEvent("\r")), "Approved and done.")
	guardedSame(t, "the new rows", db.Query("SELECT body FROM note WHERE id > 2 ORDER BY id"), "for ana\nfor clerk")

	open("connections?user=ben")
	b.tabTo(`[action="revoke-user"] button`)
	wireHas(t, b.follow(chromedp.KeyEvent("\r")), "Cut off ben")
}
