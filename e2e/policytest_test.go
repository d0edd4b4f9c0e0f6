package e2e

import (
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/testkit"
)

const policySchema = `CREATE TABLE note (id {serial}, body VARCHAR(80), email VARCHAR(80), secret VARCHAR(80), owner_id INTEGER);
	INSERT INTO note (body, email, secret, owner_id) VALUES ('one', 'a@x.example', 's1', 1), ('two', NULL, NULL, 1),
		('say "hi"', NULL, NULL, 1), ('of bob', NULL, NULL, 2)`

const policyManifest = `{ "connections": { "main": "app.db" }, "auth": { "local_user": "root" }, "dev": { "generate": ["*"] },
"users": { "ana": { "id": 1, "groups": ["staff"] }, "bob": { "id": 2, "groups": ["staff", "new"] }, "root": { "id": 3, "groups": ["all"] } },
"groups": { "staff": { "programs": ["Notes"] }, "new": { "programs": [] }, "all": { "programs": ["*"] } },
"permissions": { "new": { "delete_note": "deny" } }, "settings": { "row_scope_bypass_program": "All" },
"fields": { "note": [{ "name": "id", "type": "integer", "pk": true, "expose": true }, { "name": "body", "type": "text", "expose": true },
	{ "name": "email", "type": "text", "expose": true, "pii": true }, { "name": "secret", "type": "text" }] },
"scope": { "note": { "owner_column": "owner_id" } },
"namespaces": [{ "ns": "n", "tools": [
	{ "id": "list_note", "verb": "list", "entity": "note", "program": "Notes" },
	{ "id": "read_note", "verb": "read", "entity": "note", "program": "Notes" },
	{ "id": "create_note", "verb": "create", "entity": "note", "program": "Notes" },
	{ "id": "delete_note", "verb": "del", "entity": "note", "program": "Notes" }] }] }`

const policyCases = `{ "format": 1, "cases": [ // as people write them
{ "name": "own notes only", "user": "ana", "tool": "list_note", "arguments": { "limit": 1, }, "expect": { "total": 3, "present": "say \"hi\"", "absent": "of bob" } },
{ "name": "adds", "user": "ana", "tool": "create_note", "arguments": { "body": "é" }, "expect": { "present": "é" } },
{ "name": "deletes", "user": "ana", "tool": "delete_note", "arguments": { "id": 1, "confirm": true }, "expect": { "allowed": true } },
{ "name": "newcomer", "user": "bob", "tool": "delete_note", "expect": { "refused": true, "reason": "matrix" } },
{ "name": "stranger", "user": "bob", "tool": "read_note", "arguments": { "id": 1 }, "expect": { "refused": true } },
{ "name": "bypass", "user": "root", "tool": "list_note", "expect": { "total": 4, "absent": ["x.example", "s1"] } },
{ "name": "dev", "user": "root", "tool": "generate_resource", "arguments": { "model": "Made", "fromModel": false, "fields": [{ "name": "a", "type": "text" }] }, "expect": { "allowed": true } },
] }`

func policyProject(t *testing.T) *testkit.Project {
	t.Parallel()
	p := testkit.NewProject(t)
	p.SQL("app.db", policySchema)
	p.Write("mcp.config.json", policyManifest)
	return p
}

func policyLoosened() string {
	return strings.Replace(policyManifest, `"owner_column": "owner_id"`, `"exempt": true`, 1)
}

// policyBulk has the verbs of many rows too, and a rule that keeps the note "two".
func policyBulk() string {
	return strings.NewReplacer(`"owner_id" }`, `"owner_id", "update_if": "body <> 'two'" }`, `"tools": [`, `"tools": [
	{ "id": "update_many_note", "verb": "update_many", "entity": "note", "program": "Notes" },
	{ "id": "delete_many_note", "verb": "delete_many", "entity": "note", "program": "Notes" },
	{ "id": "upsert_note", "verb": "upsert", "entity": "note", "program": "Notes", "match": "body" },
	{ "id": "batch", "kind": "batch", "program": "Notes" },`).Replace(policyManifest)
}

func policyFails(t *testing.T, out testkit.Output, want ...string) {
	t.Helper()
	wireEqual(t, "exit status of "+out.Stdout+out.Stderr, out.Code, 1)
	wireHas(t, out.Stdout+out.Stderr, want...)
}

func TestPolicyTestsKeepNothingAndCatchALoosenedScope(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(policySchema)
		p.Write("mcp.config.json", policyManifest)
		p.Write("tests/note.policy.json", policyCases)
		for _, skipped := range []string{"node_modules/x", "vendor", ".cache", "other"} {
			p.Write(skipped+"/bad.policy.json", "{")
		}
		p.Write("other/mcp.config.json", "{}")
		const rows = "SELECT * FROM note ORDER BY id"
		before := db.Query(rows)
		wireHas(t, p.MustRun("test"), "7 passed, 0 failed")
		wireEqual(t, "rows", db.Query(rows), before)
		wireEqual(t, "a new table", db.HasTable("postern_changes") || db.HasTable("mades"), false)
		wireEqual(t, "manifest", p.Read("mcp.config.json"), policyManifest)
		if _, err := os.Stat(p.Path(".postern")); err == nil {
			t.Error("the run made a state database")
		}

		p.MustRun("call", "delete_note", `{"id":2,"confirm":true}`)
		p.Run("call", "delete_note", "--user", "bob")
		trail := p.MustRun("audit", "--json")
		wireHas(t, trail, "matrix")
		wireHas(t, p.MustRun("test", "--filter", "adds|deletes|newcomer"), "3 passed, 0 failed, 4 left out")
		wireEqual(t, "audit trails", p.MustRun("audit", "--json"), trail)

		p.Write("mcp.config.json", policyLoosened())
		policyFails(t, p.Run("test"), "FAIL tests/note.policy.json:2: own notes only", `"of bob" to be absent, but it is in page 3`,
			"FAIL tests/note.policy.json:6: stranger")
	})
}

func TestPolicyTestsOfManyRows(t *testing.T) {
	p := policyProject(t)
	db := p.SQL("app.db", "SELECT 1")
	const all, rows = `"where": [{ "field": "id", "op": "not_null" }], "confirm": true`, "SELECT * FROM note ORDER BY id"
	before := db.Query(rows)
	p.Write("a.policy.json", `{ "format": 1, "cases": [
{ "name": "own only", "user": "ana", "tool": "delete_many_note", "arguments": { `+all+` }, "expect": { "total": 3, "absent": "of bob" } },
{ "name": "dry", "user": "bob", "tool": "update_many_note", "arguments": { "set": { "body": "x" }, "dry_run": true, `+all+` }, "expect": { "total": 1 } },
{ "name": "none", "user": "bob", "tool": "delete_many_note", "arguments": { "filters": { "id": 1 }, "confirm": true }, "expect": { "total": 0 } },
{ "name": "upsert", "user": "ana", "tool": "upsert_note", "arguments": { "rows": [{ "body": "one", "email": "b@x.example" }, { "body": "new" }] }, "expect": { "total": 2 } },
{ "name": "frozen", "user": "ana", "tool": "update_many_note", "arguments": { "set": { "body": "x" }, `+all+` }, "expect": { "refused": true, "reason": "rule" } },
{ "name": "frozen step", "user": "ana", "tool": "batch", "expect": { "refused": true, "reason": "rule" },
  "arguments": { "confirm": true, "steps": [{ "tool": "update_many_note", "arguments": { "set": { "body": "x" }, "filters": { "id": 2 } } }] } },
{ "name": "denied step", "user": "bob", "tool": "batch", "expect": { "refused": true, "reason": "matrix" },
  "arguments": { "confirm": true, "steps": [{ "tool": "delete_note", "arguments": { "id": 4 } }] } },
{ "name": "a stranger's step", "user": "ana", "tool": "batch", "expect": { "refused": true, "reason": "not_found" },
  "arguments": { "confirm": true, "steps": [{ "tool": "create_note", "arguments": { "body": "x" } }, { "tool": "delete_note", "arguments": { "id": 4 } }] } }] }`)
	p.Write("mcp.config.json", policyBulk())
	wireHas(t, p.MustRun("test"), "8 passed, 0 failed")
	p.Write("mcp.config.json", strings.Replace(policyBulk(), `"owner_column": "owner_id"`, `"exempt": true`, 1))
	policyFails(t, p.Run("test"), "Expected a total of 3, got 4.", "Expected a total of 0, got 1.", "FAIL a.policy.json:11: a stranger's step")

	p.Write("a.policy.json", `{ "format": 1, "cases": [
{ "name": "folded", "user": "ana", "tool": "delete_many_records", "arguments": { "resource": "note", `+all+` }, "expect": { "total": 3 } }] }`)
	p.Write("mcp.config.json", strings.Replace(policyBulk(), `"settings": {`, `"settings": { "surface": "compact",`, 1))
	wireHas(t, p.MustRun("test"), "1 passed, 0 failed")
	wireEqual(t, "rows", db.Query(rows), before)
}

func TestPolicyCasesThatMustNotPass(t *testing.T) {
	p := policyProject(t)
	policyFails(t, p.Run("test"), "No *.policy.json file")
	for rest, want := range map[string]string{
		`"user": "ana", "tool": "list_note"`:                                                                    "expects nothing",
		`"user": "ana", "tool": "list_note", "expect": { "absent": [] }`:                                        "expects nothing",
		`"user": "ana", "tool": "list_note", "expect": { "absnt": "x" }`:                                        `Did you mean "absent"`,
		`"user": "ana", "tool": "list_note", "expect": { "refused": false }`:                                    "Expected true",
		`"user": "anna", "tool": "list_note", "expect": { "refused": true }`:                                    `no user "anna"`,
		`"user": "bob", "tool": "delete_not", "expect": { "refused": true }`:                                    `Did you mean "delete_note"`,
		`"user": "bob", "tool": "delete_note", "expect": { "absent": "zzz" }`:                                   "it was refused: matrix",
		`"user": "bob", "tool": "delete_note", "expect": { "refused": true, "reason": "floor" }`:                `Expected the reason "floor"`,
		`"user": "ana", "tool": "delete_note", "arguments": { "id": 1 }, "expect": { "refused": true }`:         "not by a rule of access",
		`"user": "ana", "tool": "list_note", "arguments": { "limit": 1 }, "expect": { "absent": "SAY \"hi\"" }`: "page 3",
		`"user": "ana", "tool": "list_note", "expect": { "present": "of bob", "total": 0 }`:                     "total of 0, got 3",
		`"user": "root", "tool": "run_test", "expect": { "absent": "x" }`:                                       "never run",
	} {
		p.Write("a.policy.json", "{ \"format\": 1, \"cases\": [\n{ \"name\": \"c\", "+rest+" }] }")
		policyFails(t, p.Run("test"), "FAIL a.policy.json:2:", want)
	}
	for text, want := range map[string]string{`{"format":1,"cases":[]}`: `no "cases"`, `{"format":2,"x":1}`: "Upgrade", "": "empty", `{"cases":[]}`: `"format": 1`} {
		p.Write("a.policy.json", text)
		policyFails(t, p.Run("test"), want)
	}
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(policyCases, "\n", "\r\n"))
	p.Write("a.policy.json", saved)
	wireEqual(t, "line", testkit.JSON(p.MustRun("test", "--json")).Get("cases.6.line").Int(), 8)
	policyFails(t, p.Run("test", "--filter", "nothing"), "matches no case")
	p.Write("empty.db", "not a database at all, though long enough to be read as one")
	policyFails(t, p.Run("test", "--db", "empty.db", "--filter", "stranger", "--junit", "out.xml"), "The call failed")
	var report struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal([]byte(p.Read("out.xml")), &report); err != nil || len(report.Failures) != 1 {
		t.Errorf("JUnit: %v, %v", report, err)
	}
}

func TestPolicyRunnerAndGeneratedTests(t *testing.T) {
	p := policyProject(t)
	p.SQL("app.db", `CREATE TABLE task (id INTEGER PRIMARY KEY, user_id INT, email TEXT, api_token TEXT); CREATE TABLE memo (id INTEGER PRIMARY KEY, user_id INT)`)
	p.Write("memo.policy.json", policyCases)
	s := p.Serve()
	wireHas(t, s.OK("generate_resource", `{"model":"memo"}`).Get("output").Str(), "memo.policy.json exists")
	wireEqual(t, "kept", p.Read("memo.policy.json"), policyCases)
	wireHas(t, s.OK("generate_resource", `{"model":"task"}`).Get("output").Str(), "policy tests to task.policy.json")
	wireHas(t, p.Read("task.policy.json"), "ana may not use list_task", "hidden api_token")
	wireEqual(t, "with no other runner", s.OK("run_test", `{}`).Get("success"), "true")
	s.Close()

	p.Write("go.mod", "module x\n")
	p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `["Notes"]`, `["*"]`, 1))
	result := p.Serve().OK("run_test", `{"path":"task.policy.json","filter":"use list_task"}`)
	first := result.Get("failures.0")
	wireEqual(t, "failure", fmt.Sprint(result.Get("success"), " ", first.Get("file").Str()), "false task.policy.json")
	wireHas(t, strings.Split(p.Read("task.policy.json"), "\n")[first.Get("line").Int()-1], first.Get("name").Str())
}

func TestPolicyTestsOfTheDemo(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	wireHas(t, p.MustRun("demo", "--dir", "."), "postern test")
	wireHas(t, p.MustRun("test"), "9 passed, 0 failed")
	p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `{ "owner_column": "rep_id" }`, `{ "exempt": true }`, 1))
	policyFails(t, p.Run("test"), "FAIL shop.policy.json:6: a rep sees only their own customers")
}
