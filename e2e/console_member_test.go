package e2e

import (
	"html"
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/testkit"
)

// post sends a form from Connections, and returns the text of the page that follows.
func (s *loginSite) post(b *tab, action string, pairs ...string) string {
	s.t.Helper()
	form := b.open(s.Base + "/console/connections").consoleForm(pairs...)
	return html.UnescapeString(b.send(http.MethodPost, s.Base+"/console/"+action, form, s.Base).body)
}

func TestConsoleDoesNotSayWhereTheStateIs(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	s := hostedNotes(t, p, db)
	bo := s.openConsole("bo", "/")
	for _, action := range []string{"revoke-client", "allow-client"} {
		page := s.post(bo, action, "client", "none")
		wireHas(t, page, "Nothing was changed")
		wireLacks(t, page, "state.db", "postern clients")
	}
	approvalState(p, db).Exec(`CREATE TRIGGER full BEFORE INSERT ON postern_tokens BEGIN SELECT RAISE(ABORT, 'no room'); END`)
	page := s.post(bo, "issue-token", "app", "phone")
	wireHas(t, page, "The cause is in Postern's log")
	wireLacks(t, page, "state.db", "no room")
}

func TestConsoleAuditsWhoActedOnAnothersToken(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := consoleNotes(p)
	boss := signIn(t, p, "--user", "boss")
	boss.post("issue-token", "user=ben&app=laptop")
	boss.post("revoke-user", "user=ben")
	boss.post("issue-token", "app=own")
	guardedSame(t, "the entries", approvalState(p, db).Query(`SELECT kind, login, substr(detail, 1, 9) FROM postern_events ORDER BY id`),
		"token-issued|ben|done by b\ntoken-revoked|ben|done by b\ntoken-issued|boss|the token")
	wireHas(t, signIn(t, p, "--user", "ben").get("activity"), "Done by boss: the token")
}

func TestAMembersTokenLastsNoLongerThanTheManifestSays(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Env = append(p.Env, "POSTERN_TOKEN_TTL_DAYS=30")
	s := hostedNotes(t, p, p.Database("sqlite"))
	bo := s.openConsole("bo", "/")
	wireHas(t, s.post(bo, "issue-token", "app", "phone", "days", "31"), "at most 30 days", `max="30" value="31"`)
	wireLacks(t, p.MustRun("token", "list"), "phone")
	wireHas(t, s.post(bo, "issue-token", "app", "phone", "days", "30"), "Here is the token of bo")
}

func TestCuttingOffEndsAnOpenConsentPage(t *testing.T) {
	s, client := sqliteLogin(t, "")
	s.provider.willSignIn(jwt.MapClaims{"sub": "bo"})
	page := newTab(t).open(s.authorizeURL(client))
	consent, form := page.url.String(), page.consentForm("allow", "write")
	s.p.MustRun("token", "revoke", "--user", "bo", "--all")
	wireHas(t, page.send(http.MethodPost, consent, form, s.Base).body, "This sign-in has ended")
	wireEqual(t, "clients", s.p.MustRun("clients", "list", "--json"), "[]\n")
	s.admits("after a new sign-in", s.connect("bo", client, "write"), http.StatusOK)
}

func TestAnAdminCutsOffSomeoneWhoOnlyHasTheConsole(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		base, use := roundRobin(t)
		p.Env = append(p.Env, "POSTERN_CONSOLE=true", "POSTERN_PUBLIC_BASE_URL="+base)
		use(p.ServeHTTP())
		boss := signIn(t, p, "--user", "boss")
		wireLacks(t, boss.get("connections?user=ben"), "Cut off ben")
		ben := newTab(t).open(strings.TrimSpace(p.MustRun("console", "link", "--user", "ben")))
		wireHas(t, ben.body, "Sign out")
		wireHas(t, boss.submit(boss.get("connections?user=ben"), "revoke-user").text, "Cut off ben: revoked")
		wireEqual(t, "his session", ben.open(base+"/console/connections").status, http.StatusUnauthorized)
	})
}

func TestANewUserWithALoginInheritsNoWriteOrConnection(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleNotes(p)
	first := p.Serve()
	waiting, rejected := approvalAsk(t, first, "create_note", approvalCreate), approvalAsk(t, first, "delete_note", approvalDelete)
	p.MustRun("approve", rejected, "--reject", "--reason", "Between us", "--user", "boss")
	p.MustRun("token", "issue", "--user", "ana", "--app", "her-laptop")
	first.Close()

	approvalEdit(p, `"ana": {"id": 1,`, `"ana": {"id": 9,`)
	second, v := p.Serve(), signIn(t, p)
	for _, id := range []string{waiting, rejected} {
		second.Refused("check_approval", `{"approval_id": "`+id+`"}`, "No write of this user")
		wireLacks(t, v.get("approvals?id="+id), "_note", "Between us", ` waiting"`)
	}
	wireLacks(t, v.get("connections"), "her-laptop")
	approvalFails(t, p, "have changed", waiting, "--user", "boss")
}

func TestConsoleShowsApprovalRulesAndNoRuleOfAHiddenField(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	consoleNotes(p)
	approvalEdit(p, `{"name": "hits",`, `{"name": "secret", "type": "text", "write_if": "hits > 7"}, {"name": "hits",`,
		`"verb": "del",`, `"verb": "del", "approval_if": {"sql": "hits < 5", "message": "A new note needs a second look."}, "approver_program": "Admin",`)
	approvalAsk(t, p.Serve(), "delete_note", approvalDelete)
	ana, boss := signIn(t, p), signIn(t, p, "--user", "boss")
	wireHas(t, ana.get("access"), `<b>Approval:</b> waits for a second person who holds the program "Admin", unless this is false: hits < 5`)
	wireLacks(t, ana.get("access"), "secret")
	wireHas(t, boss.get("access?user=ana"), "secret.write_if")
	wireHas(t, boss.get("approvals"), "<b>Why it waits:</b> A new note needs a second look.")
	wireHas(t, p.MustRun("approve", "--user", "boss"), `rule: "A new note needs a second look."`)
}
