package e2e

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/testkit"
)

var (
	formFields = regexp.MustCompile(`name="(csrf|once|back)" value="([^"]*)"`)
	shownToken = regexp.MustCompile(`mcp_[A-Za-z0-9_-]{20,}`)
)

// consoleForm returns what each form of the tab's page holds, with more pairs of name and value.
func (b *tab) consoleForm(pairs ...string) url.Values {
	form := url.Values{}
	for _, field := range formFields.FindAllStringSubmatch(b.body, -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return form
}

// hostedNotes is a loginSite with the console, on which ana and bo have each written a note.
func hostedNotes(t *testing.T, p *testkit.Project, db *testkit.Database) *loginSite {
	p.Env = append(p.Env, "POSTERN_CONSOLE=true")
	s := newLoginSite(t, p, db, "", "")
	for _, user := range []string{"ana", "bo"} {
		s.Connect(strings.TrimSpace(p.MustRun("token", "issue", "--user", user, "--app", "chat"))).OK("create_note", `{"body": "secret of `+user+`"}`)
	}
	return s
}

func (s *loginSite) openConsole(user, page string) *tab {
	s.t.Helper()
	s.provider.willSignIn(jwt.MapClaims{"sub": user})
	return newTab(s.t).open(s.Base + "/console" + page)
}

// isSignedOut checks that each replica sends a tab to the provider.
func (s *loginSite) isSignedOut(what string, b *tab) {
	s.t.Helper()
	b.stopAt = s.provider.url
	for range s.replicas {
		wireEqual(s.t, what, b.open(s.Base+"/console/activity").status, http.StatusFound)
	}
}

func TestHostedConsoleShowsEachMemberTheirOwn(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := hostedNotes(t, p, db)
		ana, bo := s.openConsole("ana", ""), s.openConsole("bo", "/activity?table=note")
		wireEqual(t, "the page that was asked for", bo.url.RequestURI(), "/console/activity?table=note")
		for range s.replicas {
			wireHas(t, bo.open(bo.url.String()).body, "secret of bo")
			wireLacks(t, bo.body, "secret of ana")
		}
		wireHas(t, ana.body, "secret of ana")
		wireLacks(t, ana.body, "secret of bo")
		wireHas(t, s.openConsole("gone", "/").body, "no active user")

		// A form that is sent twice at once, to two replicas, acts once.
		form := bo.open(s.Base+"/console/connections?q=bo").consoleForm("app", "phone")
		var clicks sync.WaitGroup
		twins := []*tab{{t: t, client: bo.client}, {t: t, client: bo.client}}
		bo.stopAt = "done="
		for _, twin := range twins {
			clicks.Go(func() { twin.send(http.MethodPost, s.Base+"/console/issue-token", form, s.Base) })
		}
		clicks.Wait()
		wireEqual(t, "where both lead", twins[0].location.String(), twins[1].location.String())
		wireHas(t, twins[0].location.String(), "/console/connections?", "q=bo")
		stored := approvalState(p, db).Query(`SELECT * FROM postern_tickets`)
		token := shownToken.FindString(bo.open(twins[1].location.String()).body)
		wireHas(t, string(s.Connect(token).OK("list_note", `{}`)), "secret of bo")
		wireEqual(t, "tokens", strings.Count(p.MustRun("token", "list"), "phone"), 1)
		wireLacks(t, bo.open(bo.url.String()).body+stored, token)
		late := bo.open(s.Base+"/console/connections").consoleForm("app", "tablet")
		click := func() string {
			return shownToken.FindString(bo.open(bo.send(http.MethodPost, s.Base+"/console/issue-token", late, s.Base).location.String()).body)
		}
		first := click()
		wireHas(t, first, "mcp_")
		wireEqual(t, "the token after a click that cut its page off", click(), first)
		cookie := bo.client.Jar.Cookies(bo.url)[0]
		wireLacks(t, stored+s.replicas[0].Stderr()+s.replicas[1].Stderr(), cookie.Value)

		// An assistant's token opens nothing, and a session calls no tool.
		wireLacks(t, string(s.replicas[0].Do(http.MethodPost, "/console/issue-token", token, form.Encode(), "Origin: "+s.Base).Body), "Activity")
		stranger := newTab(t)
		stranger.client.Jar.SetCookies(bo.url, []*http.Cookie{{Name: cookie.Name, Value: token}})
		s.isSignedOut("a token as the cookie", stranger)
		wireEqual(t, "a cookie as the token", s.Post(cookie.Value, oauthListNotes).Status, http.StatusUnauthorized)

		form = bo.consoleForm("app", "forged")
		for what, page := range map[string]*tab{
			"another site":    (&tab{t: t, client: bo.client}).send(http.MethodPost, s.Base+"/console/issue-token", form, "https://chat.example"),
			"another session": ana.send(http.MethodPost, s.Base+"/console/issue-token", form, s.Base),
		} {
			wireEqual(t, what, page.status, http.StatusForbidden)
		}
		wireLacks(t, p.MustRun("token", "list"), "forged")

		wireHas(t, bo.send(http.MethodPost, s.Base+"/console/sign-out", form, s.Base).body, "Signed out", "Sign in")
		bo.client.Jar.SetCookies(bo.url, []*http.Cookie{cookie})
		s.isSignedOut("a cookie that was kept", bo)
		wireHas(t, ana.open(s.Base+"/console/").body, "secret of ana")
		p.MustRun("token", "revoke", "--user", "ana", "--all")
		s.isSignedOut("a user who was cut off", ana)

		bo = s.openConsole("bo", "/")
		db.Exec(`UPDATE person SET active = 0 WHERE id = 2`)
		wireHas(t, bo.open(bo.url.String()).body, "Access has ended")
		db.Exec(`UPDATE person SET id = 9, active = 1 WHERE id = 2`)
		s.isSignedOut("a new person with the login", bo)
	})
}

func TestHostedConsoleByLink(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleNotes(p)
	base, use := roundRobin(t)
	refused := func(want string, args ...string) {
		t.Helper()
		out := p.Run(append([]string{"console", "link"}, args...)...)
		wireHas(t, out.Stderr, want)
		wireEqual(t, "what it printed", out.Stdout, "")
	}
	wireEqual(t, "with no console", p.ServeHTTP().Do(http.MethodGet, "/console/activity", "", "").Status, http.StatusNotFound)
	refused("settings.console", "--user", "ana")
	p.Env = append(p.Env, "POSTERN_CONSOLE=true")
	refused("public_base_url", "--user", "ana")
	p.Env = append(p.Env, "POSTERN_PUBLIC_BASE_URL="+base+"/db")
	refused("needs --user")
	refused(`no active user "nobody"`, "--user", "nobody")
	use(p.ServeHTTP(), p.ServeHTTP())

	b := newTab(t).open(base + "/db/console/access?user=ana")
	wireEqual(t, "signed out", b.status, http.StatusUnauthorized)
	wireHas(t, b.body, "postern console link", `href="/db/console/console.css"`)
	link := strings.TrimSpace(p.MustRun("console", "link", "--user", "ana"))
	newTab(t).send(http.MethodHead, link, nil, "")
	wireEqual(t, "where the link leads", b.open(link).url.RequestURI(), "/db/console/access?user=ana")
	wireHas(t, b.body, "Sign out")
	wireHas(t, newTab(t).open(link).body, "This link does not work", "Ask an admin")
	wireHas(t, b.open(base+"/db/console/findings").body, "for admins")

	link = strings.TrimSpace(p.MustRun("console", "link", "--user", "ana"))
	p.MustRun("token", "revoke", "--user", "ana", "--all")
	wireEqual(t, "a link from before the user was cut off", newTab(t).open(link).status, http.StatusUnauthorized)
}
