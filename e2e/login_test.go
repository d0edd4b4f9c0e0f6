package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/postern/postern/internal/testkit"
)

func sqliteLogin(t *testing.T, moreKeys string) (s *loginSite, client string) {
	t.Parallel()
	p := testkit.NewProject(t)
	s = newLoginSite(t, p, p.Database("sqlite"), "", moreKeys)
	return s, s.register("").Get("client_id").Str()
}

func TestSignInFromThe401ToARevocation(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := newLoginSite(t, p, db, "", "")
		wireHas(t, s.Post("", oauthListNotes).Header.Get("WWW-Authenticate"), s.Base+"/.well-known/oauth-protected-resource/mcp")
		wireEqual(t, "issuers", s.Do(http.MethodGet, "/.well-known/oauth-protected-resource/mcp", "", "").Body.Get("authorization_servers"), testkit.JSON(`["`+s.Base+`"]`))
		wireHas(t, string(s.Do(http.MethodGet, "/.well-known/oauth-authorization-server", "", "").Body), `"issuer":"`+s.Base+`"`, `"code_challenge_methods_supported":["S256"]`,
			`"authorization_response_iss_parameter_supported":true`, `"client_id_metadata_document_supported":true`)

		client := s.register("").Get("client_id").Str()
		s.provider.willSignIn(jwt.MapClaims{"sub": "bo"})
		page := newTab(t).open(s.authorizeURL(client))
		wireHas(t, page.body, "Chat", "Notes", "<b>bo</b>", "<b>chat.example</b>", "Read only")
		wireHas(t, page.header.Get("Content-Security-Policy")+page.header.Get("X-Frame-Options"), "frame-ancestors 'none'", "DENY")
		wireLacks(t, p.MustRun("clients", "list"), "bo")
		answer := page.decide("allow", "write")
		wireEqual(t, "state and iss", answer.Get("state")+answer.Get("iss"), "a&b"+s.Base)

		first := s.redeem(client, answer.Get("code"), "resource", s.URL).Body
		wireEqual(t, "its life", first.Get("expires_in"), "900")
		session := s.Connect(first.Get("access_token").Str())
		session.OK("create_note", `{"body": "new"}`)
		guardedSame(t, "notes", session.OK("list_note", `{}`).Get("rows").Pluck("body"), `["of bo" "new"]`)
		wireEqual(t, "the entry", db.Query(`SELECT login, client FROM postern_changes`), "bo|Chat")
		wireEqual(t, "on the other route", s.Do(http.MethodPost, "/mcp/v1/sse", first.Get("access_token").Str(), oauthListNotes).Status, http.StatusUnauthorized)

		second := s.refresh(client, first).Body
		s.admits("a token that a refresh has followed", first, http.StatusOK)
		s.admits("the new one", second, http.StatusOK)
		stored := approvalState(p, db).Query(`SELECT * FROM postern_grants`) + s.replicas[0].Stderr() + s.replicas[1].Stderr()
		for _, secret := range []string{answer.Get("code"), second.Get("access_token").Str(), second.Get("refresh_token").Str(), providerSecret, "s3cret"} {
			wireLacks(t, stored, secret[max(0, len(secret)-40):])
		}

		others := s.connect("ana", client, "write")
		guardedSame(t, "listed", testkit.JSON(p.MustRun("clients", "list", "--json", "--user", "bo")).Pluck("status"), `["active"]`)
		unredeemed := s.code("bo", client, "write")
		p.MustRun("clients", "revoke", "--user", "bo", "--client", client)
		s.admits("after the revocation", second, http.StatusUnauthorized)
		s.refused(s.refresh(client, second), "invalid_grant")
		s.refused(s.redeem(client, unredeemed), "invalid_grant")
		s.admits("another user's", others, http.StatusOK)
		wireHas(t, p.MustRun("clients", "list", "--user", "bo"), "revoked")
		s.admits("after a new consent", s.connect("bo", client, "write"), http.StatusOK)
		wireHas(t, p.MustRun("audit"), "client-granted", "client-revoked")
	})
}

func TestAuthorizationRequestsThatAreRefused(t *testing.T) {
	s, client := sqliteLogin(t, "")
	s.provider.willSignIn(jwt.MapClaims{"sub": "ana"})
	for _, pairs := range [][]string{
		{"client_id", "nobody"}, {"client_id", ""}, {"client_id", s.Base + "/client.json"}, {"client_id", strings.Replace(s.Base, "http", "https", 1) + "/client.json"},
		{"redirect_uri", loginRedirect + "/"}, {"redirect_uri", "https://other.example/back"}, {"redirect_uri", ""},
	} {
		page := newTab(t).open(s.authorizeURL(client, pairs...))
		wireEqual(t, strings.Join(pairs, "="), page.status, http.StatusBadRequest)
		wireLacks(t, page.body, "href=", "<form")
	}
	for _, c := range [][3]string{
		{"code_challenge", "", "invalid_request"}, {"code_challenge", "short", "invalid_request"}, {"code_challenge_method", "plain", "invalid_request"},
		{"code_challenge_method", "", "invalid_request"}, {"response_type", "token", "unsupported_response_type"}, {"resource", "https://other.example/mcp", "invalid_target"},
		{"state", strings.Repeat("s", 1025), "invalid_request"},
	} {
		page := newTab(t).open(s.authorizeURL(client, c[0], c[1])) // which sends nobody to an address that anyone can register
		wireEqual(t, c[0], page.status, http.StatusBadRequest)
		wireHas(t, page.body, "error="+c[2])
		local := newTab(t).open(s.authorizeURL(client, c[0], c[1], "redirect_uri", "http://127.0.0.1:9/cb")).location.Query()
		wireEqual(t, c[0], local.Get("error")+local.Get("iss")+local.Get("code"), c[2]+s.Base)
	}
	wireHas(t, newTab(t).open(s.authorizeURL(client, "state", strings.Repeat("\x01", 1024), "redirect_uri", "http://127.0.0.1:9/cb")).body, "a program on this computer")
	for _, body := range []string{`[`, `{}`, `{"redirect_uris": ["http://chat.example/"]}`, `{"redirect_uris": ["https://a.example/"], "grant_types": ["implicit"]}`,
		`{"redirect_uris": ["https://a.example/"], "client_name": "` + strings.Repeat("n", 20_000) + `"}`} {
		wireEqual(t, "a bad registration", s.Do(http.MethodPost, "/oauth/register", "", body).Status, http.StatusBadRequest)
	}
}

func TestOnlyTheProvidersWordSignsSomeoneIn(t *testing.T) {
	s, client := sqliteLogin(t, `"user_claim": "email"`)
	s.db.Exec(`UPDATE person SET login = login || '@x.example'`)
	for want, claims := range map[string]jwt.MapClaims{
		"signature is wrong": {"signer": "stranger"}, "another issuer": {"iss": "https://other.example"}, "another client": {"aud": "other"}, "for another": {"aud": []string{"postern", "other"}},
		"expired": {"exp": time.Now().Unix() - 1}, "another sign-in": {"nonce": "n"}, "no subject": {"sub": ""}, "email_verified": {"email_verified": false},
	} {
		good := jwt.MapClaims{"sub": "1", "email": "ana@x.example", "email_verified": true}
		maps.Copy(good, claims)
		s.provider.willSignIn(good)
		wireHas(t, newTab(t).open(s.authorizeURL(client)).body, "You were not signed in", "error=access_denied")
		pollUntil(t, time.Minute, want, func() bool { return strings.Contains(s.replicas[0].Stderr()+s.replicas[1].Stderr(), want) })
	}
	for email, want := range map[string]string{"gone@x.example": "no active user", "<b>@x.example": "&lt;b&gt;@x.example", "ana@x.example": "It will act as"} {
		s.provider.willSignIn(jwt.MapClaims{"sub": "1", "email": email, "email_verified": true})
		wireHas(t, newTab(t).open(s.authorizeURL(client)).body, want)
	}
}

func TestConsentCannotBeForged(t *testing.T) {
	s, _ := sqliteLogin(t, "")
	client := s.register(`, "client_name": "<script>\u202e"`).Get("client_id").Str()
	s.provider.willSignIn(jwt.MapClaims{"sub": "ana"})

	// The way back from the provider works only in the browser that set out, and once.
	own := newTab(t)
	own.stopAt = "/oauth/callback?"
	callback := own.open(s.authorizeURL(client)).location.String()
	wireHas(t, newTab(t).open(callback).body, "another browser")
	flow, _ := url.Parse(callback)
	wireHas(t, own.open(s.Base+"/oauth/consent?flow="+flow.Query().Get("state")).body, "has ended")
	consent, form := own.open(callback).url.String(), own.consentForm("allow", "write")
	wireLacks(t, own.body, "<script>", "\u202e")
	wireHas(t, own.open(callback).body, "has ended")

	other := newTab(t).open(s.authorizeURL(client))
	for what, page := range map[string]func() *tab{
		"another browser": func() *tab { return other.send(http.MethodPost, consent, form, s.Base) },
		"another site":    func() *tab { return own.send(http.MethodPost, consent, form, "https://chat.example") },
		"no token":        func() *tab { return own.send(http.MethodPost, consent, url.Values{"decision": {"allow"}}, s.Base) },
		"a link":          func() *tab { return own.open(consent + "&" + form.Encode()) },
		"another flow's token": func() *tab {
			return own.send(http.MethodPost, consent, newTab(t).open(s.authorizeURL(client)).consentForm("allow", "write"), s.Base)
		},
	} {
		if got := page(); got.location != nil {
			t.Errorf("%s led to %s", what, got.location)
		}
	}
	denied := own.open(consent).decide("deny", "write")
	wireEqual(t, "a denial", denied.Get("error")+denied.Get("code")+denied.Get("iss"), "access_denied"+s.Base)
	wireHas(t, own.send(http.MethodPost, consent, form, s.Base).body, "has ended")
	wireEqual(t, "clients", s.p.MustRun("clients", "list", "--json"), "[]\n")
}

func TestCodesAndRefreshTokensWorkOnce(t *testing.T) {
	s, client := sqliteLogin(t, "")
	stranger, code := s.register("").Get("client_id").Str(), s.code("ana", client, "write")
	s.refused(s.redeem(client, code, "code_verifier", loginVerifier+"x"), "invalid_grant")
	s.refused(s.redeem(client, code, "code_verifier", ""), "invalid_request")
	s.refused(s.redeem(client, code, "redirect_uri", "http://127.0.0.1/cb"), "invalid_grant")
	s.refused(s.redeem(client, code, "resource", s.Base+"/mcp/v1/sse"), "invalid_target")
	s.refused(s.redeem(client, code, "grant_type", "password"), "unsupported_grant_type")
	s.refused(s.redeem(client, code+"x"), "invalid_grant")
	s.refused(s.redeem(stranger, code), "invalid_grant")
	s.refused(s.redeem("nobody", code), "invalid_client")
	s.refused(s.refresh(client, testkit.JSON(`{"refresh_token": "`+code+`"}`)), "invalid_grant")
	tokens := s.redeem(client, code).Body
	s.admits("the first use", tokens, http.StatusOK)
	s.admits("a refresh token as a bearer", testkit.JSON(`{"access_token": `+string(tokens.Get("refresh_token"))+`}`), http.StatusUnauthorized)
	s.refused(s.redeem(client, code), "invalid_grant")
	s.admits("once its code was used twice", tokens, http.StatusUnauthorized)

	first := s.connect("ana", client, "write")
	s.refused(s.refresh(stranger, first), "invalid_grant")
	parts := strings.Split(first.Get("refresh_token").Str(), ".")
	s.refused(s.refresh(client, testkit.JSON(`{"refresh_token": "`+parts[0]+"."+parts[1]+`.guess.guess"}`)), "invalid_grant") // which must not end the grant
	third := s.refresh(client, s.refresh(client, first).Body).Body
	s.admits("after two refreshes", third, http.StatusOK)
	s.refused(s.refresh(client, first), "invalid_grant")
	s.admits("once an old refresh token was used", third, http.StatusUnauthorized)
	s.refused(s.refresh(client, third), "invalid_grant")

	first = s.connect("ana", client, "write")
	second := s.refresh(client, first).Body
	approvalState(s.p, s.db).Exec(`UPDATE postern_grants SET renewed_at = renewed_at - 61000000`)
	s.refused(s.refresh(client, first), "invalid_grant")
	s.admits("once the last refresh token was used again, over a minute later", second, http.StatusUnauthorized)
	wireEqual(t, "the audit", guardedTrail(s.p, "user", "--kind", "token-reused"), "ana\nana\nana")

	late := s.code("ana", client, "write")
	approvalState(s.p, s.db).Exec(`UPDATE postern_grants SET expires_at = expires_at - 121000000 WHERE family = ''`)
	s.refused(s.redeem(client, late), "invalid_grant")

	for _, kind := range []string{"access_token", "refresh_token"} {
		held := s.connect("bo", client, "write")
		s.refused(s.postForm("/oauth/revoke", "client_id", stranger, "token", held.Get(kind).Str()), "invalid_client")
		wireEqual(t, "an unknown token", s.postForm("/oauth/revoke", "client_id", client, "token", "x").Status, http.StatusOK)
		s.admits("before", held, http.StatusOK)
		wireEqual(t, kind, s.postForm("/oauth/revoke", "client_id", client, "token", held.Get(kind).Str()).Status, http.StatusOK)
		s.admits("after", held, http.StatusUnauthorized)
	}

	confidential := s.register(`, "token_endpoint_auth_method": "client_secret_post"`)
	id := confidential.Get("client_id").Str()
	code = s.code("ana", id, "write")
	s.refused(s.redeem(id, code), "invalid_client")
	tokens = s.redeem(id, code, "client_secret", confidential.Get("client_secret").Str()).Body
	s.admits("with its secret", tokens, http.StatusOK)
	s.refused(s.refresh(id, tokens), "invalid_client")
}

func TestRefreshesAtOnceGetTheSameTokens(t *testing.T) {
	s, client := sqliteLogin(t, "")
	stranger, first := s.register("").Get("client_id").Str(), s.connect("ana", client, "write")
	replies := make([]testkit.HTTPReply, 6)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i] = s.refresh(client, first) })
	}
	all.Wait()
	for _, reply := range replies {
		wireEqual(t, "a refresh", reply.Body, replies[0].Body)
	}
	s.admits("their token", replies[0].Body, http.StatusOK)
	s.refused(s.refresh(stranger, first), "invalid_grant")
	wireEqual(t, "the audit", guardedTrail(s.p, "user", "--kind", "token-reused"), "")
	s.p.MustRun("clients", "revoke", "--user", "ana", "--client", client)
	s.refused(s.refresh(client, first), "invalid_grant")
}

func TestAnExpiredTokenAlwaysGetsIts401(t *testing.T) {
	s, client := sqliteLogin(t, `"access_token_seconds": 1`)
	tokens := s.connect("ana", client, "write")
	issued := tokenIssue(s.p, "ana", "--ttl", "1s")
	pollUntil(t, time.Minute, "both expire", func() bool {
		return s.Post(tokens.Get("access_token").Str(), oauthListNotes).Status+s.Post(issued, oauthListNotes).Status == 2*http.StatusUnauthorized
	})
	for range 30 {
		s.Post("guess", oauthListNotes)
	}
	wireEqual(t, "a guess", s.Post("guess", oauthListNotes).Status, http.StatusTooManyRequests)
	s.admits("an expired access token", tokens, http.StatusUnauthorized)
	wireEqual(t, "an expired token", s.Post(issued, oauthListNotes).Status, http.StatusUnauthorized)
	for range 300 {
		wireEqual(t, "no token", s.Post("", oauthListNotes).Status, http.StatusUnauthorized)
	}
	wireEqual(t, "a refresh", s.refresh(client, tokens).Status, http.StatusOK)
}

func TestRegistrationsAreBoundedAndExpire(t *testing.T) {
	s, used := sqliteLogin(t, "")
	s.connect("ana", used, "write")
	oldest, state := s.register("").Get("client_id").Str(), approvalState(s.p, s.db)
	state.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
		INSERT INTO postern_tickets SELECT kind, i, holder, expires_at + i, body FROM n, postern_tickets WHERE id = '` + oldest + `'`)
	newest := s.register("").Get("client_id").Str()
	wireEqual(t, "registrations", state.Query(`SELECT count(*) FROM postern_tickets WHERE kind = 'client'`), "10001")
	wireHas(t, newTab(t).open(s.authorizeURL(oldest)).body, "not registered")
	state.Exec(`UPDATE postern_tickets SET expires_at = expires_at - 25 * 3600e6`)
	wireHas(t, newTab(t).open(s.authorizeURL(newest)).body, "not registered")
	s.connect("ana", used, "write")

	limited := false
	for range 2*120 + 2 {
		limited = limited || s.Do(http.MethodPost, "/oauth/register", "", `{}`).Status == http.StatusTooManyRequests
	}
	wireEqual(t, "limited", limited, true)
}

func TestACredentialBelongsToAPerson(t *testing.T) {
	s, client := sqliteLogin(t, "")
	bearer := func(text string) testkit.JSON { return testkit.JSON(`{"access_token": "` + text + `"}`) }
	granted, issued, unbound := s.connect("bo", client, "write"), bearer(tokenIssue(s.p, "bo")), bearer(tokenIssue(s.p, "bo", "--app", "old"))
	approvalState(s.p, s.db).Exec(`UPDATE postern_tokens SET app = 'old' WHERE app LIKE 'old %'`) // as the first release stored it
	s.admits("an old token, which that binds", unbound, http.StatusOK)
	statuses := func() string {
		return fmt.Sprint(testkit.JSON(s.p.MustRun("token", "list", "--json")).Pluck("status"), testkit.JSON(s.p.MustRun("clients", "list", "--json")).Pluck("status"))
	}
	for _, change := range []string{`DELETE FROM person WHERE id = 2`, `INSERT INTO person VALUES (9, 'bo', 1)`} {
		s.db.Exec(change)
		wireEqual(t, change, statuses(), `["orphaned" "orphaned"] ["orphaned"]`)
		s.refused(s.refresh(client, granted), "invalid_grant")
	}
	for _, tokens := range []testkit.JSON{granted, issued, unbound} {
		s.admits("for a new user with the login", tokens, http.StatusUnauthorized)
	}

	granted, issued = s.connect("bo", client, "write"), bearer(tokenIssue(s.p, "bo"))
	others := s.connect("ana", client, "write")
	s.admits("the new user's own", issued, http.StatusOK)
	tokenFails(t, s.p, 2, "--all", "token", "revoke", "--all")
	wireHas(t, s.p.MustRun("token", "revoke", "--user", "bo", "--all"), "tokens 3, clients 2")
	s.admits("a grant", granted, http.StatusUnauthorized)
	s.admits("a token", issued, http.StatusUnauthorized)
	s.admits("another user's", others, http.StatusOK)
	tokenFails(t, s.p, 1, "not revoked already", "token", "revoke", "--user", "bo", "--all")
}

func TestAReadOnlyCredentialWritesNothing(t *testing.T) {
	s, client := sqliteLogin(t, "")
	change := undoID(s.Connect(tokenIssue(s.p, "ana")).OK("create_note", `{"body": "kept"}`))
	chosen, asked := s.connect("ana", client, "read"), s.redeem(client, s.code("ana", client, "write", "scope", "read")).Body
	wireEqual(t, "scopes", chosen.Get("scope")+asked.Get("scope"), `"read""read"`)
	issued := tokenIssue(s.p, "ana", "--read-only")
	for _, session := range []*testkit.Session{
		s.Connect(s.refresh(client, chosen).Body.Get("access_token").Str()).Session, s.Connect(asked.Get("access_token").Str()).Session, s.Connect(issued).Session, tokenHolder(s.p, issued).Serve(),
	} {
		guardedSame(t, "tools", session.ToolNames(), `[list_note read_note list_resources describe_resource list_changes read_skill]`)
		wireEqual(t, "undoable", historyOf(session, `{}`, "undoable"), "false")
		for tool, args := range map[string]string{"create_note": `{"body": "x"}`, "delete_note": `{"id": 1, "dry_run": true}`, "undo_change": undoArgs(change)} {
			if result := session.Call(tool, args); result.Err == nil && !result.IsError {
				t.Errorf("%s ran: %s", tool, result.Raw)
			}
		}
	}
	tokenFails(t, tokenHolder(s.p, issued), 1, "", "undo", change)
	wireEqual(t, "entries", s.db.Query(`SELECT count(*) FROM postern_changes`), "1")
	wireHas(t, s.p.MustRun("token", "list")+s.p.MustRun("clients", "list")+s.p.MustRun("audit", "--kind", "denied"), "read-only")
}
