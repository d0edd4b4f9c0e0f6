package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestRuleExplainFoldsInWhatIsKnown(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, user string
		want       []string
	}{
		{"01-issues", "cy", []string{"WHERE user_id = 3)", "NOT is_private OR 3 IN (author_id, assignee_id)", "author_id.on_create: 3"}},
		{"06-topics", "ben", []string{"rule     readable('category'): where read_if holds (NOT restricted OR "}},
		{"08-companies", "ana", []string{"company_id = ANY(ARRAY[1, 2])", "company_id.default: 2"}},
		{"08-companies", "cy", []string{"read_if holds (company_id IS NULL)"}},
		{"09-inboxes", "ana", []string{"(in acme, true; in globex, inbox_id IN (SELECT inbox_id FROM inbox_member WHERE user_id = 1))"}},
		{"10-handover", "ana", []string{"allow_transfer: true"}},
		{"14-publishing", "ana", []string{"status.write_if: true\n"}},
		{"14-publishing", "ben", []string{"status.write_if: new.status IN ('draft', 'pending')\n"}},
		{"16-orders", "ana", []string{"total.write_if: false\n", "cost.read_if: agent_id = 1\n", "create_if: amount <= '100.00'\n"}},
	} {
		p, _, _ := ruleCase(t, c.name)
		for _, more := range [][]string{nil, {"--db", "missing.db"}} {
			text := p.MustRun(append([]string{"explain", "--user", c.user}, more...)...)
			wireHas(t, text, c.want...)
			wireLacks(t, text, "caller.", "has_program", "in_group")
		}
	}
}

func TestRuleExplainDiff(t *testing.T) {
	t.Parallel()
	const frozen, teamScope = `{ "sql": "status = 'draft'", "message": "Only a draft can be edited." }`, `"team_column": "account_id",`
	for _, c := range []struct {
		name       string
		base, edit []string
		want       string
	}{
		{name: "12-drafts", edit: []string{frozen, `"STATUS='draft' /* the same */"`}},
		{name: "12-drafts", edit: []string{frozen, "null"}, want: "ana gained rule document.update_if"},
		{name: "12-drafts", edit: []string{frozen, `[` + frozen + `, "title <> ''"]`}, want: "ana lost rule document.update_if"},
		{name: "12-drafts", edit: []string{"random_token(21)", "random_token(4)"}, want: "ana gained rule recipient.token.on_create, ana lost rule recipient.token.on_create"},
		{name: "05-posts", edit: []string{`"NOT EXISTS`, `// "`}, want: "ana gained rows post"},
		{name: "08-companies", edit: []string{"[1, 2]", "[1, 3]"}, want: "ana gained rows product, ana lost rows product"},
		{name: "09-inboxes", edit: []string{`"globex": "agent"`, `"globex": "administrator"`}, want: "ana gained rows conversation"},
		{name: "10-handover", edit: []string{`"allow_transfer": true`, `"allow_transfer": false`}, want: "ana lost rule conversation.allow_transfer"},
		{name: "14-publishing", edit: []string{`["App", "posts.publish"]`, `["App"]`}, want: "ana lost rule post.status.write_if"},
		{name: "16-orders", edit: []string{`"100.00"`, `"900.00"`}, want: "ana gained rule refund.create_if, ana lost rule refund.create_if"},
		{name: "16-orders", edit: []string{`["support"]`, `["managers"]`}, want: "ana gained rule orders.total.write_if, ana gained rule orders.cost.read_if, ana gained rule refund.create_if"},
		{ // a table that the user reaches only through readable()
			name: "06-topics", base: []string{`{ "id": "list_category"`, "//"},
			edit: []string{`"NOT restricted OR`, `"true OR`}, want: "ana gained rule topic.readable('category')",
		},
		{ // a rule that comes to depend on the team is compared in each
			name: "09-inboxes", base: []string{teamScope, teamScope + `"update_if": "inbox_id = 1",`},
			edit: []string{`"inbox_id = 1"`, `"inbox_id = 1 AND caller.role = 'agent'"`}, want: "ana lost rule conversation.update_if",
		},
	} {
		p, _, text := ruleCase(t, c.name)
		text = ruleEdited(t, text, c.base...)
		p.Write("mcp.config.json", text)
		p.Write("old.json", text)
		p.Write("saved.json", p.MustRun("explain", "--json"))
		p.Write("mcp.config.json", ruleEdited(t, text, c.edit...))
		for _, old := range []string{"old.json", "saved.json"} {
			wireEqual(t, fmt.Sprint(c.edit, " since ", old), explainChanges(p, old, "--user", "ana"), c.want)
		}
	}
}

// The report is as the first release wrote it, with no member for rules.
func TestRuleExplainDiffSinceAReportWithoutRules(t *testing.T) {
	p := policyProject(t)
	p.Write("saved.json", p.MustRun("explain", "--json", "--user", "ana"))
	wireHas(t, p.Read("saved.json"), `"explain_format": 1`)
	wireLacks(t, p.Read("saved.json"), `"rules"`, `"readable"`, `"holds"`)
	p.Write("mcp.config.json", ruleEdited(t, policyManifest, `"owner_id"`, `"owner_id", "read_if": "body <> 'two'", "delete_if": "email IS NULL", "create_if": "in_group('staff')"`))
	wireEqual(t, "changes", explainChanges(p, "saved.json"), "ana lost rows note, ana lost rule note.delete_if")
	wireHas(t, p.MustRun("explain", "--diff", "saved.json"), "ana lost rule note.delete_if: was true; now email IS NULL")
}

func TestRuleExplainRowNamesWhatDecides(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]map[string][]string{
		"02-notes": {
			"ana note 4": {"refused  read    scope: via issue_id → issue, scope.issue.read_if: "},
			"ana note 3": {"refused  read    scope: scope.note.read_if: NOT is_private OR author_id = 1 OR"},
			"cy note 3":  {"allowed  read ", "refused  update  rule: scope.note.update_if: author_id = 3", "refused  delete  closed"},
		},
		"09-inboxes": {
			"ana conversation 2":      {"conversation, in acme", "allowed  read "},
			"ana conversation 4":      {"conversation, in globex", "refused  read    scope: scope.conversation.read_if: inbox_id IN"},
			"ana conversation 3 acme": {"refused  read    scope: account_id is not the call's team"},
		},
		"10-handover":   {"ana conversation 2": {"refused  read    scope: assignee_id is not the user's id"}},
		"14-publishing": {"ben post 3": {"if the new values pass scope.post.update_if[1]"}, "ben post 1": {"rule: scope.post.update_if[0]: author_id = 2"}},
		"16-orders":     {"ana orders 1": {"allowed  cost.read_if", "refused  total.write_if"}, `ana ORDERS {"id":2}`: {"refused  cost.read_if", "refused  email.unmask_if"}},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
				ruleCaseIn(t, p, db, name)
				for asked, want := range rows {
					args := []string{"explain"}
					for i, word := range strings.Fields(asked) {
						args = append(args, []string{"--user", "--table", "--row", "--team"}[i], word)
					}
					text := p.MustRun(args...)
					wireHas(t, text, want...)
					wireLacks(t, text, "22.22", "two.example", "by-ben")
				}
			})
		})
	}
}

func TestRuleExplainRowAgreesWithTheCalls(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		ruleCaseIn(t, p, db, "03-time")
		for _, user := range []string{"ana", "ben"} {
			s := guardedServe(p, user)
			for id := 1; id <= 4; id++ {
				report := testkit.JSON(p.MustRun("explain", "--json", "--user", user, "--table", "entry", "--row", fmt.Sprint(id)))
				made := map[string]bool{
					"read":   s.OK("list_entry", fmt.Sprintf(`{"filters": {"id": %d}}`, id)).Get("total") == "1",
					"update": !s.Call("update_entry", fmt.Sprintf(`{"id": %d, "hours": "9", "dry_run": true}`, id)).IsError,
					"delete": !s.Call("delete_entry", fmt.Sprintf(`{"id": %d, "dry_run": true}`, id)).IsError,
				}
				for verb, allowed := range made {
					wireEqual(t, fmt.Sprint(user, " may ", verb, " ", id), report.Get(verb+".allowed") == "true", allowed)
				}
			}
		}
		for args, want := range map[string]string{
			"--user ana --table entry --row 9":          "no row with that key",
			"--user ana --table entry --row x":          "no row with that key",
			"--user ana --table entry --row null":       "no row with that key",
			`--user ana --table entry --row {"key":1}`:  "exactly these columns: id",
			"--user ana --table entyr --row 1":          `Did you mean "entry"?`,
			"--user ana --table entry --row 1 --team x": "in no team",
			"--table entry --row 1":                     "--user",
		} {
			policyFails(t, p.Run(append([]string{"explain"}, strings.Fields(args)...)...), want)
		}
		wireEqual(t, "--row alone", p.Run("explain", "--row", "1").Code, 2)
	})
}

func TestRuleCallerAttributes(t *testing.T) {
	const users = `"users": { "ana": { "id": 1, "groups": ["staff"], "attributes": { "Region": "north", "cap": 20.50, "senior": true } },
		"ben": { "id": 2, "groups": ["staff"], "attributes": { "region": "south", "cap": 100, "senior": false } },
		"cy": { "id": 3, "groups": ["staff"], "attributes": { "region": "north", "cap": null } } }`
	const identity = `"identity": { "user": "SELECT id, region, cap, senior FROM person WHERE login = :login", "groups": "SELECT 'staff' FROM person WHERE id = :id" }`
	const rest = `, "connections": { "main": "app.db" }, "groups": { "staff": { "programs": ["P"] } },
		"fields": { "deal": [{ "name": "id", "type": "integer", "pk": true, "expose": true }] },
		"scope": { "deal": { "read_if": "region = caller.region AND amount <= caller.cap AND (caller.senior OR NOT is_secret)" } },
		"namespaces": [{ "ns": "n", "tools": [{ "id": "list_deal", "verb": "list", "entity": "deal", "program": "P" }] }] }`
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE person (id {serial}, login VARCHAR(20), region VARCHAR(20), cap DECIMAL(6,2), senior BOOLEAN);
			CREATE TABLE deal (id {serial}, region VARCHAR(20), amount DECIMAL(6,2), is_secret BOOLEAN);
			INSERT INTO person VALUES (1, 'ana', 'north', 20.5, TRUE), (2, 'ben', 'south', 100, FALSE), (3, 'cy', 'north', NULL, NULL);
			INSERT INTO deal VALUES (1, 'north', 20.5, TRUE), (2, 'north', 20.51, FALSE), (3, 'south', 99, FALSE), (4, 'south', 1, TRUE)`)
		deals := func(s *testkit.Session) string { return fmt.Sprint(s.OK("list_deal", "{}").Get("rows").Pluck("id")) }
		for _, callers := range []string{users, identity} {
			p.Write("mcp.config.json", "{"+callers+rest)
			wireEqual(t, "lint", p.Run("lint", "--strict").Stdout, "No problems found.\n")
			for user, want := range map[string]string{"ana": "[1]", "ben": "[3]", "cy": "[]"} {
				wireEqual(t, user+" from "+callers[:10], deals(guardedServe(p, user)), want)
			}
		}
		open := guardedServe(p, "ana")
		wireEqual(t, "before a move", deals(open), "[1]")
		db.Exec("UPDATE person SET region = 'south' WHERE id = 1")
		wireEqual(t, "after it", deals(open), "[4]")
		p.Write("mcp.config.json", "{"+ruleEdited(t, identity, "cap, ", "")+rest)
		policyFails(t, p.Run("lint"), "caller.cap, but the query returns no such column")
	})
}

func TestRuleMessagesReachTheAgentAndTheSQLDoesNot(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, user, slug string
		messages         map[string]string // by the verb whose tool has it
		fixed            []string          // fields that no argument sets
		absent           []string
	}{
		{"01-issues", "ana", "issue", map[string]string{"list": "You see the issues of your projects.", "create": "You see the issues of your projects."}, []string{"author_id"}, nil},
		{"11-messages", "ana", "message", map[string]string{"update": "A message stays in its conversation."}, []string{"sender_id", "inbox_id", "created_at", "updated_at"}, nil},
		{"12-drafts", "ana", "recipient", map[string]string{"create": "only to a draft", "delete": "Recipients change only while"}, nil, []string{`"token"`}},
		{"14-publishing", "ben", "post", map[string]string{"create": "A contributor cannot publish.", "update": "You edit only your own posts."}, []string{"author_id"}, nil},
		{"14-publishing", "ana", "post", nil, nil, []string{"A contributor cannot publish."}},
		{"16-orders", "ana", "refund", map[string]string{"create": "needs a manager"}, nil, nil},
		{"16-orders", "ana", "orders", nil, []string{"total"}, nil},
		{"16-orders", "ben", "refund", nil, nil, []string{"needs a manager", "Only a manager"}},
	} {
		for _, surface := range []string{"typed", "compact"} {
			p, _, text := ruleCase(t, c.name)
			p.Env = append(p.Env, "POSTERN_SURFACE="+surface)
			s := guardedServe(p, c.user)
			detail := s.OK("describe_resource", `{"slug": "`+c.slug+`"}`)
			told, listed := string(detail), map[string]testkit.Tool{}
			for _, tool := range s.Tools() {
				told, listed[tool.Name] = told+string(tool.Raw), tool
			}
			for verb, message := range c.messages {
				wireHas(t, string(detail), message)
				if surface == "typed" {
					wireHas(t, string(listed[verb+"_"+c.slug].Raw), message)
				}
			}
			for _, name := range c.fixed {
				wireLacks(t, string(listed["create_"+c.slug].InputSchema+listed["update_"+c.slug].InputSchema+listed["import_"+c.slug].InputSchema), `"`+name+`"`)
				for _, f := range detail.Get("fields").Each() {
					if f.Get("name").Str() == name {
						wireEqual(t, name+" is read-only", f.Get("read_only"), "true")
					}
				}
			}
			wireLacks(t, told, c.absent...)
			for _, sql := range ruleTexts(t, text) {
				plain := fmt.Sprint(sql.Value)
				escaped, _ := json.Marshal(plain) // a string always encodes
				wireLacks(t, told, plain, strings.Trim(string(escaped), `"`))
			}
		}
	}
}

func TestRuleMessagesAreOnlyForTheCallersTools(t *testing.T) {
	t.Parallel()
	p, _, text := ruleCase(t, "12-drafts")
	p.Write("mcp.config.json", ruleEdited(t, text, `"fields"`, `"permissions": { "staff": { "delete_document": "deny" } }, "fields"`))
	wireEqual(t, "rules", guardedServe(p, "ana").OK("describe_resource", `{"slug": "document"}`).Get("rules"), `{"update":"Only a draft can be edited."}`)
}

func TestRulesSurviveTheDeveloperToolsAndShowInTheConsole(t *testing.T) {
	t.Parallel()
	p, db, text := ruleCase(t, "14-publishing")
	text = ruleEdited(t, text, `["App", "posts.publish"]`, `["*"]`, `"fields"`, `"dev": { "generate": ["*"] }, "fields"`,
		`"update_if"`, `"delete_if": "status = 'draft'", "update_if"`)
	p.Write("mcp.config.json", text)
	db.Exec(`ALTER TABLE post ADD COLUMN excerpt TEXT;
		CREATE TABLE remark (id INTEGER PRIMARY KEY, post_id INTEGER NOT NULL REFERENCES post, body TEXT);
		INSERT INTO remark VALUES (1, 1, 'on a published post'), (2, 3, 'on a draft of ben')`)
	s := guardedServe(p, "ana")
	wireHas(t, s.OK("generate_resource", `{"model": "post"}`).Get("output").Str(), `"excerpt"`)
	wireHas(t, s.OK("generate_resource", `{"model": "remark"}`).Get("output").Str(), "via: post_id", "policy tests to remark.policy.json")
	wireEqual(t, "the remarks whose post shows", s.OK("list_remark", "{}").Get("rows").Pluck("id")[0]+s.OK("list_remark", "{}").Get("total"), "11")
	for _, sql := range ruleTexts(t, text) {
		wireHas(t, p.Read("mcp.config.json"), fmt.Sprint(sql.Value))
	}
	p.MustRun("lint")
	p.MustRun("test")
	wireHas(t, promptsText(t, s, "review_access", "user", "ben"), "status.write_if: new.status IN ('draft', 'pending')")

	before := p.Read("mcp.config.json")
	wireEqual(t, "init over it", p.Run("init", "--tables", "post").Code != 0, true)
	wireEqual(t, "the manifest", p.Read("mcp.config.json"), before)

	page := signIn(t, p, "--user", "ben").get("access?tool=update_post")
	wireHas(t, page, "read_if holds (status = ", "update_if: (author_id = 2) AND", "status.write_if: new.status IN")
	wireLacks(t, page, "delete_if", "on_create")
}

func TestRuleStarterTestsOfATableScopedByReadIf(t *testing.T) {
	t.Parallel()
	p, db, text := ruleCase(t, "16-orders")
	db.Exec("CREATE TABLE memo (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, is_shared BOOLEAN NOT NULL)")
	p.Write("mcp.config.json", ruleEdited(t, text, `"managers": { "programs": ["App"] }`, `"managers": { "programs": ["*"] }`,
		`"fields"`, `"dev": { "generate": ["*"] }, "fields"`, `"scope": {`, `"scope": { "memo": { "read_if": "is_shared OR user_id = caller.id" },`))
	output := guardedServe(p, "ben").OK("generate_resource", `{"model": "memo"}`).Get("output").Str()
	wireHas(t, output, "its scope is the one that the manifest had", "policy tests to memo.policy.json")
	wireLacks(t, output, "exempt", "owner:")
	wireLacks(t, p.Read("memo.policy.json"), "sees nobody else's rows")
	p.MustRun("test", "memo.policy.json")
}
