package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testkit"
)

func TestConsoleOnAPhoneApprovesAnotherPersonsRefund(t *testing.T) {
	testkit.NeedProgram(t, "chromium")
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		base, use := roundRobin(t)
		p.Env = append(p.Env, "POSTERN_CONSOLE=true", "POSTERN_PUBLIC_BASE_URL="+base)
		p.MustRun("migrate")
		server := p.ServeHTTP()
		use(server, p.ServeHTTP())
		linkOf := func(user string) string { return strings.TrimSpace(p.MustRun("console", "link", "--user", user)) }

		b := openChromium(t, linkOf("ana"))
		b.click(`a[href="connections"]`)
		b.follow(chromedp.SendKeys(chromedp.CSS("[name=app]"), "chat\r"))
		guardedSame(t, "the URL beside the token", b.eval(`document.getElementById("mcp-url").value`), base+"/mcp")
		agent := server.Connect(b.eval(`document.getElementById("new-token").value`))
		id := agent.OK("create_refund", largeRefund).Get("approval_id").Str()
		check := func() string { return string(agent.OK("check_approval", `{"approval_id": "`+id+`"}`)) }
		write := b.folder + "approvals?id=" + id
		wireHas(t, check(), write)

		wireHas(t, b.follow(chromedp.Navigate(write)), "because you asked for it")
		guardedSame(t, "the requester's buttons", b.eval(`[...document.querySelectorAll("main button")].map(e => e.innerText)`), "Reject")
		b.eval(`document.querySelector("main .refuse").setAttribute("action", "approve")`)
		wireHas(t, b.click("main .danger"), "You cannot approve this write, because you asked for it")
		guardedSame(t, "before the approval", db.Query(refundSum), "210")

		b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
		b.follow(chromedp.Navigate(linkOf("mia")))
		wireHas(t, b.follow(chromedp.Navigate(write)), "ana through chat", "500")
		guardedSame(t, "the page overflows", b.eval("document.documentElement.scrollWidth > innerWidth"), "false")
		wireHas(t, b.click("main .primary"), "Approved and done.", "Decided by mia")
		b.photograph("refund-" + db.Engine)
		guardedSame(t, "after the approval", db.Query(refundSum), "710")
		wireHas(t, check(), `"status":"made"`, `"decided_by":"mia"`, `"amount":500`)
	})
}
