package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/testkit"
)

// withHeaders sends some headers with each request.
type withHeaders map[string]string

func (h withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

// connectBySnippet connects the official Go client as an entry of mcp.json says, and returns what calls a tool.
func connectBySnippet(t *testing.T, entry testkit.JSON) func(tool, args string) testkit.JSON {
	var headers withHeaders
	if err := json.Unmarshal([]byte(entry.Get("headers")), &headers); err != nil {
		t.Fatalf("%v in %s", err, entry)
	}
	transport := &mcp.StreamableClientTransport{Endpoint: entry.Get("url").Str(), HTTPClient: &http.Client{Transport: headers}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "go-check", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return func(tool, args string) testkit.JSON {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
		if err != nil || result.IsError {
			t.Fatalf("%s: %v, %+v", tool, err, result)
		}
		text, _ := json.Marshal(result.StructuredContent) // it came as JSON
		return testkit.JSON(text)
	}
}

func TestManagerApprovesARefundFromAPhone(t *testing.T) {
	testkit.NeedProgram(t, "chromium")
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		provider := newLoginProvider(t)
		base, use := roundRobin(t)
		p.Env = append(p.Env, "POSTERN_CONSOLE=true", "POSTERN_PUBLIC_BASE_URL="+base)
		refundEdit(p, `"local_user": "ana"`, `"login": {"issuer": "`+provider.url+`", "client_id": "postern", "client_secret": "s3cret"}`)
		use(p.ServeHTTP(), p.ServeHTTP())
		b := startChromium(t)
		openAs := func(user, link string) string {
			provider.willSignIn(jwt.MapClaims{"sub": user})
			return b.follow(chromedp.Navigate(link))
		}

		// max holds the approvers' program, but is the one who asks.
		openAs("max", base+"/console/connections")
		b.check(chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("[name=app]"), "chat")))
		b.click(`[action="issue-token"] button`)
		call := connectBySnippet(t, testkit.JSON(b.eval(`document.getElementById("snippet").innerText`)).Get("mcpServers.postern"))
		pending := call("create_refund", largeRefund)
		link, check := pending.Get("approval_url").Str(), `{"approval_id": `+string(pending.Get("approval_id"))+`}`
		wireHas(t, link, base+"/console/approvals?id=")
		wireHas(t, b.follow(chromedp.Navigate(link)), "500", "because you asked for it")
		wireEqual(t, "buttons that approve", b.eval(`document.querySelectorAll("[action=approve]").length`), "0")
		b.eval(`document.querySelector("[action=reject]").action = "approve"`)
		wireHas(t, b.click(".refuse button"), "because you asked for it")
		wireEqual(t, "its state", call("check_approval", check).Get("status").Str(), "waiting")
		wireEqual(t, "before", db.Query(refundSum), "210")
		wireHas(t, b.click("[action=sign-out] button"), "Signed out")

		b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
		wireHas(t, openAs("mia", link), "max through chat", "500")
		wireEqual(t, "where sign-in led", b.eval("location.href"), link)
		wireEqual(t, "overflow", b.eval("document.documentElement.scrollWidth > innerWidth"), "false")
		b.photograph("manager-phone")
		wireHas(t, b.click("[action=approve] button"), "Approved and done.")
		wireEqual(t, "after", db.Query(refundSum), "710")
		wireHas(t, string(call("check_approval", check)), `"status":"made"`, `"decided_by":"mia"`, `"amount":500`)
	})
}
