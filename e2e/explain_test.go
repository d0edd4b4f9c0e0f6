package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestExplainAgreesWithTheToolList(t *testing.T) {
	p := policyProject(t)
	p.Write("mcp.config.json", policyBulk())
	users := testkit.JSON(p.MustRun("explain", "--json")).Get("users").Each()
	wireEqual(t, "users", len(users), 3)
	for _, user := range users {
		var allowed []string
		for _, tool := range user.Get("tools").Each() {
			if tool.Get("allowed") == "true" {
				allowed = append(allowed, tool.Get("name").Str())
			}
		}
		if listed := p.Serve(testkit.Args("--user", user.Get("login").Str())).ToolNames(); !slices.Equal(allowed, listed) {
			t.Errorf("explain allows %v, and the server lists %v", allowed, listed)
		}
	}
	wireHas(t, p.MustRun("explain", "--user", "bob"), `matrix: the group "new" denies it`, `the program "Notes", from the group "staff"`,
		"where owner_id is 2 (owner)", "masked   email (pii)", "hidden   secret")
	wireHas(t, p.MustRun("explain", "--user", "root"), `bypassed: the program "All", from the group "all" (through "*")`)
	wireHas(t, p.MustRun("explain", "--db", "missing.db"), "from the manifest alone", "owner_id is 1")
	policyFails(t, p.Run("explain", "--user", "anna"), `Did you mean "ana"`)
}

func TestExplainManyRows(t *testing.T) {
	p := policyProject(t)
	p.Write("old.json", policyManifest)
	p.Write("mcp.config.json", policyBulk())
	wireHas(t, p.MustRun("explain", "--user", "ana"), "steps: update_many_note, delete_many_note, upsert_note, create_note, delete_note\n")
	wireHas(t, p.MustRun("explain", "--user", "bob"), "steps: update_many_note, delete_many_note, upsert_note, create_note\n")
	wireHas(t, explainChanges(p, "old.json", "--user", "bob"), "bob gained tool delete_many_note", "bob gained tool batch")
	// bob is denied delete_note, and nobody has an update of one row.
	for _, c := range [][4]string{{"bob", "4", "true", "true"}, {"ana", "2", "false", "true"}, {"bob", "1", "false", "false"}} {
		row := testkit.JSON(p.MustRun("explain", "--json", "--user", c[0], "--table", "note", "--row", c[1]))
		wireEqual(t, string(row), [2]string{string(row.Get("update.allowed")), string(row.Get("delete.allowed"))}, [2]string(c[2:]))
	}
}

func TestExplainTeamsAndVia(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.SQL("app.db", `CREATE TABLE book (id INTEGER PRIMARY KEY, team_id INT, deleted_at TEXT); CREATE TABLE line (id INTEGER PRIMARY KEY, book_id INT REFERENCES book)`)
	const text = `{ "connections": { "main": "app.db" }, "groups": { "g": { "programs": ["P"] } },
"users": { "ana": { "id": 1, "groups": ["g"], "teams": { "a": "owner", "b": "viewer", "c": "owner" } } },
"teams": { "a": { "id": 1, "plan": "pro" }, "b": { "id": 2, "plan": "pro" }, "c": { "id": 3, "plan": "off" } },
"plans": { "pro": { "features": ["mcp"] }, "off": { "features": [] } },
"fields": { "line": [{ "name": "id", "type": "integer", "pk": true, "expose": true }] },
"scope": { "book": { "team_column": "team_id" }, "line": { "via": "book_id" } },
"namespaces": [{ "ns": "n", "tools": [{ "id": "list_line", "verb": "list", "entity": "line", "program": "P", "roles": ["owner"] }] }] }`
	p.Write("mcp.config.json", text)
	wireHas(t, p.MustRun("explain"), "in a: allowed", "in b: refused, role:", "in c: refused, plan:",
		"via book_id → book, where team_id is the call's team (a = 1) and deleted_at is unset")
	p.Write("old.json", text)
	p.Write("mcp.config.json", strings.Replace(text, `"viewer"`, `"owner"`, 1))
	wireEqual(t, "changes", explainChanges(p, "old.json"), "ana gained tool list_line, ana gained rows line")
}

func explainChanges(p *testkit.Project, args ...string) string {
	var changes []string
	for _, c := range testkit.JSON(p.MustRun(append([]string{"explain", "--json", "--diff"}, args...)...)).Get("changes").Each() {
		changes = append(changes, c.Get("user").Str()+" "+c.Get("direction").Str()+" "+c.Get("subject").Str()+" "+c.Get("name").Str())
	}
	return strings.Join(changes, ", ")
}

func TestExplainDiff(t *testing.T) {
	p, elsewhere := policyProject(t), testkit.NewProject(t)
	elsewhere.Write("manifest.json", policyManifest)
	elsewhere.Write("saved.json", "\uFEFF"+p.MustRun("explain", "--json"))
	elsewhere.Write("noted.json", "// Approved.\r\n"+strings.Replace(p.MustRun("explain", "--json"), "\n}", ",\n}", 1))
	elsewhere.Write("ana.json", p.MustRun("explain", "--json", "--user", "ana"))
	edit := func(from, to string) string { return strings.Replace(policyManifest, from, to, 1) }
	for text, want := range map[string]string{
		policyManifest:                        "",
		policyLoosened():                      "ana gained rows note, bob gained rows note",
		edit(`"deny"`, `"allow"`):             "bob gained tool delete_note",
		edit(`"id": 1,`, `"id": 9,`):          "ana gained rows note, ana lost rows note",
		edit(`"pii": true`, `"mask": "full"`): "ana lost field note.email, bob lost field note.email, root lost field note.email",
	} {
		p.Write("mcp.config.json", text)
		for _, old := range []string{"manifest.json", "saved.json", "noted.json"} {
			wireEqual(t, old, explainChanges(p, elsewhere.Path(old)), want)
		}
	}
	p.Write("mcp.config.json", policyLoosened())
	wireEqual(t, "saved for one", explainChanges(p, elsewhere.Path("ana.json")), "ana gained rows note")
	wireEqual(t, "asked for one", explainChanges(p, elsewhere.Path("saved.json"), "--user", "bob"), "bob gained rows note")
	p.Write("mcp.config.json", edit(`"ana"`, `"eve"`))
	wireHas(t, p.MustRun("explain", "--diff", elsewhere.Path("manifest.json")), "ana lost tool list_note", "eve gained tool list_note")
	for text, want := range map[string]string{"{}": "neither a manifest", `{"explain_format":2}`: "upgrade", "{": "old.json:1"} {
		p.Write("old.json", text)
		policyFails(t, p.Run("explain", "--diff", "old.json"), want)
	}
}

func TestExplainInReviewAccess(t *testing.T) {
	p := policyProject(t)
	admin, other := p.Serve(), p.Serve(testkit.Args("--user", "bob"))
	wireHas(t, promptsText(t, admin, "review_access", "user", "bob"), p.MustRun("explain", "--user", "bob"), "## Checklist")
	wireEqual(t, "completion", skillsAsk(t, admin, "completion/complete", promptsCompleting("review_access", "user", "B")).Get("completion.values"), `["bob"]`)
	skillsRefused(t, admin, "prompts/get", `{"name":"review_access","arguments":{"user":"x"}}`, "no user")
	skillsRefused(t, other, "prompts/get", `{"name":"review_access","arguments":{"user":"bob"}}`, "Unknown prompt")
	skillsRefused(t, other, "completion/complete", promptsCompleting("review_access", "user", ""), "Unknown prompt")
}
