package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const ruleLintSchema = `
CREATE TABLE member (user_id INTEGER NOT NULL, project_id INTEGER NOT NULL, PRIMARY KEY (user_id, project_id));
CREATE TABLE watcher (id {serial}, user_id INTEGER NOT NULL, issue_id INTEGER);
CREATE TABLE issue (id {serial}, project_id INTEGER NOT NULL, status VARCHAR(20), author_id INTEGER NOT NULL, due DATE);
CREATE TABLE page (id {serial}, issue_id INTEGER NOT NULL, title VARCHAR(20));
INSERT INTO issue VALUES (1, 1, 'open', 1, NULL);
INSERT INTO page VALUES (1, 1, 'Home')`

// The scope is on line 5, the page's on line 6, and the field due on line 10.
const ruleLintManifest = `{ "connections": { "main": "app.db" }, "auth": { "local_user": "ana" },
"users": { "ana": { "id": 1, "groups": ["staff"], "attributes": { "region": "north" } } },
"groups": { "staff": { "programs": ["Issues"] } },
"scope": {
  "issue": { "owner_column": "author_id", /*issue*/ },
  "page": { "read_if": "title <> ''", /*page*/ } },
"fields": {
  "page": [{ "name": "id", "type": "integer", "pk": true, "expose": true }],
  "issue": [{ "name": "id", "type": "integer", "pk": true, "expose": true },
    { "name": "due", "type": "date", "expose": true, /*due*/ }] },
"namespaces": [{ "ns": "n", "tools": [
  { "id": "list_issue", "verb": "list", "entity": "issue", "program": "Issues" },
  { "id": "update_issue", "verb": "update", "entity": "issue", "program": "Issues" },
  { "id": "list_page", "verb": "list", "entity": "page", "program": "Issues" }] }] }`

// ruleEdited replaces the first of each old text, which must be there, by its new one.
func ruleEdited(t *testing.T, text string, oldNew ...string) string {
	t.Helper()
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("the manifest lacks %q", oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func ruleReadIf(sql string) []string { return []string{"/*issue*/", `"read_if": "` + sql + `"`} }

func ruleStatus(keys string) []string {
	return []string{`{ "name": "due"`, `{ "name": "status", "type": "varchar(20)", ` + keys + ` }, { "name": "due"`}
}

func TestRuleLintNamesTheLineThePlaceAndTheSpelling(t *testing.T) {
	const failure, trap = ":5: error: scope.issue.read_if: ", ":5: warning: scope.issue.read_if: "
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(ruleLintSchema)
		for _, c := range []struct{ edits, want []string }{
			{ruleReadIf("id > 0 AND statsu = 'open'"), []string{failure + `At character 12, "statsu = 'open'"`, `Did you mean "status"?`}},
			{ruleReadIf("id IN (SELECT project_id FROM membr)"), []string{failure + "At character 31", `Did you mean "member"?`}},
			{ruleReadIf("lowr(status) = 'open'"), []string{failure + "At character 1", `Did you mean "lower"?`}},
			{ruleReadIf("readable('pag', id)"), []string{failure, `Did you mean "page"?`}},
			{ruleReadIf("status = caller.regoin"), []string{failure + "At character 10", `Did you mean "region"?`}},
			{ruleReadIf("status = caller.role"), []string{failure, "has no teams"}},
			{ruleReadIf("status = project_id"), []string{failure + "At character 8", "One value is text and another integer"}},
			{ruleReadIf("due > 'soon'"), []string{failure + "At character 7", `"soon" meets a value that is date`}},
			{ruleReadIf("project_id"), []string{failure, "Expected a condition"}},
			{ruleReadIf("new.status = 'open'"), []string{failure, "has no new row"}},
			{[]string{"/*issue*/", "\"update_if\": [\"id > 0\",\n{ \"sql\": \"new.statsu = status\" }]"}, []string{":6: error: scope.issue.update_if[1]", `Did you mean "status"?`}},
			{[]string{"/*due*/", `"on_update": "project_id"`}, []string{":10: error: fields.issue[1].on_update", "its column holds date"}},
			{ruleStatus(`"on_create": "random_token(21)"`), []string{":10: error: fields.issue[1].on_create", "at most 20 characters, not 21"}},
			{ruleStatus(`"default": "draft"`), []string{":10: error: fields.issue[1].default", "single quotes"}},

			{ruleStatus(`"read_if": "id = 1"`), []string{":10: warning: fields.issue[1].read_if", "hidden from everyone"}},
			{ruleStatus(`"expose": true, "read_only": true, "write_if": "id = 1"`), []string{":10: warning: fields.issue[1].write_if", "read-only for everyone"}},
			{ruleReadIf("id NOT IN (SELECT issue_id FROM watcher)"), []string{trap + "At character 4", `"issue_id" can be NULL`}},
			{ruleReadIf("status = 'open' OR 1 = 1"), []string{trap + "The rule is always true"}},
			{ruleReadIf("id IN (SELECT id FROM member WHERE user_id = caller.id)"), []string{trap + "At character 15", `have no column "id"`}},
			{ruleReadIf("EXISTS (SELECT 1 FROM member WHERE user_id = caller.id AND project_id = project_id)"), []string{trap, "compared with itself"}},
			{ruleReadIf("id IN (SELECT issue_id FROM watcher WHERE user_id = caller.id)"), []string{trap, `No index of "watcher" starts with "user_id"`}},
			{ruleReadIf("id = 1 OR status = NULL"), []string{trap, "Use IS NULL"}},
			{ruleReadIf("has_program('Isues')"), []string{trap, `Did you mean "Issues"?`}},
			{ruleReadIf("in_group('staf')"), []string{trap, `Did you mean "staff"?`}},

			{ruleReadIf("project_id IN (SELECT project_id FROM member WHERE user_id = caller.id)"), nil},
			{ruleReadIf("id NOT IN (SELECT issue_id FROM watcher WHERE issue_id IS NOT NULL)"), nil},
			{ruleReadIf("EXISTS (SELECT 1 FROM member m WHERE m.user_id = caller.id AND m.project_id = issue.project_id)"), nil},
			{ruleStatus(`"on_create": "random_token(20)"`), nil},
			{ruleReadIf("has_program('Issues') OR status = caller.region"), nil},
		} {
			p.Write("mcp.config.json", ruleEdited(t, ruleLintManifest, c.edits...))
			out := p.Run("lint")
			if c.want == nil {
				wireEqual(t, c.edits[1], out.Stdout, "No problems found.\n")
				continue
			}
			wireHas(t, out.Stdout, c.want...)
			wireEqual(t, "findings in "+out.Stdout, strings.Count(out.Stdout, "mcp.config.json:"), 1)
			wireEqual(t, "fails: "+out.Stdout, out.Code != 0, strings.Contains(c.want[0], "error"))
		}
	})
}

func TestRuleFaultsThatStopTheLoad(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("sqlite").Exec(ruleLintSchema)
	const at = ":5: error: scope.issue.read_if"
	nested := func(depth int) []string {
		return ruleReadIf(strings.Repeat("(", depth) + "id = 1" + strings.Repeat(")", depth))
	}
	long := func(size int) []string { return ruleReadIf("id = 1" + strings.Repeat(" ", size-len("id = 1"))) }
	for _, c := range []struct{ edits, want []string }{
		{ruleReadIf("status = = 'open'"), []string{at, "At character 10", "does not parse"}},
		{ruleReadIf("status = 'open"), []string{at, "does not parse"}},
		{ruleReadIf("`status` = 'open'"), []string{at, "double quotes"}},
		{ruleReadIf("id = 1; SELECT 2"), []string{at, "one SQL expression"}},
		{ruleReadIf(""), []string{at, "one SQL expression"}},
		{long(8193), []string{at, "the limit is 8192"}},
		{nested(33), []string{at, "At character 33", "deeper than 32"}},
		{ruleReadIf("readable('issue', project_id)"), []string{at, `circle: "issue" → "issue"`}},
		{append(ruleReadIf("readable('page', id)"), "title <> ''", "readable('issue', issue_id)"), []string{"goes in a circle", `"issue"`, `"page"`}},
		{[]string{"/*issue*/", `"read_if": { "sql": "id = 1", "mesage": "x" }`}, []string{at, `Did you mean "message"?`}},
		{[]string{"/*issue*/", `"read_if": { "message": "x" }`}, []string{at}},
		{[]string{"/*issue*/", `"read_if": ["id = 1", null]`}, []string{at}},
		{[]string{"/*issue*/", `"updat_if": "id = 1"`}, []string{`Did you mean "update_if"?`}},
		{[]string{"/*page*/", `"exempt": true`}, []string{":6: error:", "exempt"}},
		{[]string{"/*due*/", `"unmask_if": "id = 1"`}, []string{":10: error:", "no mask to lift"}},
		{[]string{"/*due*/", `"on_create": "now()", "default": "now()"`}, []string{":10: error:", "either on_create"}},
		{ruleStatus(`"default": "in review"`), []string{":10: error:", "single quotes"}},
		{[]string{`"region"`, `"Role"`}, []string{":2: error:", "caller.role has a meaning already"}},
	} {
		p.Write("mcp.config.json", ruleEdited(t, ruleLintManifest, c.edits...))
		policyFails(t, p.Run("lint"), c.want...)
		policyFails(t, p.Run("call", "list_page"), c.want...)
	}
	for _, edits := range [][]string{long(8192), nested(32)} {
		p.Write("mcp.config.json", ruleEdited(t, ruleLintManifest, edits...))
		wireHas(t, p.MustRun("call", "list_issue"), `"total":1`)
	}
}

func TestRuleThatNoLongerBindsClosesOnlyItsTable(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(ruleLintSchema)
		p.Write("mcp.config.json", ruleEdited(t, ruleLintManifest, "/*issue*/", `"delete_if": "status <> 'frozen'"`))
		p.MustRun("call", "list_issue")
		db.Exec("ALTER TABLE issue RENAME COLUMN status TO stage")
		s := p.Serve()
		for tool, args := range map[string]string{"list_issue": "{}", "update_issue": `{"id": 1, "due": "2030-01-01"}`} {
			wireLacks(t, s.Refused(tool, args, "closed", "postern lint"), "status", "frozen")
		}
		wireEqual(t, "pages", s.OK("list_page", "{}").Get("total"), "1")
		policyFails(t, p.Run("lint"), ":5: error: scope.issue.delete_if", `no column "status"`, `the tools of "issue" are closed`)
		wireHas(t, p.MustRun("explain"), "its tools are closed")
		db.Exec("ALTER TABLE issue RENAME COLUMN stage TO status")
		p.MustRun("call", "list_issue")
	})
}
