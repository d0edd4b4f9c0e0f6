package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/testkit"
)

const generateFile = "mcp.config.json"

const generateUsers = `
	"auth": { "local_user": "ana" },
	"users": { "ana": { "id": 1, "groups": ["all"] }, "bob": { "id": 2, "groups": ["few"] } },
	"groups": { "all": { "programs": ["*"] }, "few": { "programs": ["Tags"] } },
	"scope": { "tag": { "exempt": true } },`

// generateManifest has one table, and is laid out with tabs, comments and trailing commas.
func generateManifest(more string) string {
	return `// The shop.
{
	"connections": { "main": "app.db" },` + more + `
	"dev": { "generate": ["order*", "N*", "postern_*"] },
	"fields": {
		"tag": [{ "name": "id", "type": "integer", "pk": true, "expose": true }], // keep me
	},
	"namespaces": [
		/* first */
		{ "ns": "tags", "tools": [{ "id": "list_tag", "verb": "list", "entity": "tag", "program": "Tags" }] },
	],
}
`
}

func generateProject(t *testing.T, more string) (*testkit.Project, *testkit.Database) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.SQL("app.db", `CREATE TABLE tag (id INTEGER PRIMARY KEY);
		CREATE TABLE order_items (id INTEGER PRIMARY KEY, user_id INT NOT NULL, sku TEXT NOT NULL, email TEXT, api_token TEXT);
		CREATE TABLE notice (id INTEGER PRIMARY KEY, body TEXT);
		CREATE TABLE salary (id INTEGER PRIMARY KEY, grade TEXT DEFAULT 'topsecret' CHECK (grade IN ('topsecret', 'low')));
		INSERT INTO tag VALUES (7); INSERT INTO salary VALUES (1, 'topsecret'); INSERT INTO notice VALUES (1, 'hello');
		INSERT INTO order_items VALUES (1, 1, 'mine', 'a@x.example', 'tok1'), (2, 2, 'theirs', NULL, NULL)`)
	p.Write(generateFile, generateManifest(more))
	return p, db
}

// generateOK returns the output of a call that must succeed, and mention each of want.
func generateOK(t *testing.T, s *testkit.Session, args string, written bool, want ...string) string {
	t.Helper()
	result := s.OK("generate_resource", args)
	if string(result.Get("written")) != fmt.Sprint(written) {
		t.Fatalf("%s: want written %v, got %s", args, written, result)
	}
	output := result.Get("output").Str()
	generateHas(t, output, true, want...)
	return output
}

func generateHas(t *testing.T, text string, want bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != want {
			t.Errorf("has %q: want %v in\n%s", part, want, text)
		}
	}
}

func generateTools(s *testkit.Session) string { return strings.Join(s.ToolNames(), " ") }

func TestGenerateIsLiveAndKeepsTheFile(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	saved := "\uFEFF" + strings.ReplaceAll(p.Read(generateFile), "\n", "\r\n")
	p.Write(generateFile, saved)
	s := p.Serve()
	s.Tools()
	generateOK(t, s, `{"model": "App\\Models\\OrderItem", "shared": true}`, true, "owner column: user_id", "not shared", "You have list_order_items")
	rows := string(s.OK("list_order_items", `{}`))
	generateHas(t, rows, true, "mine", "***")
	generateHas(t, rows, false, "theirs", "tok1", "x.example")
	s.OK("create_order_items", `{"sku": "new"}`)
	s.WaitNotification("notifications/tools/list_changed")

	after := p.Read(generateFile)
	rest := after
	for _, b := range []byte(saved) { // every byte is still there, in order
		var found bool
		if _, rest, found = strings.Cut(rest, string([]byte{b})); !found {
			t.Fatalf("the edit lost text:\n%s", after)
		}
	}
	generateHas(t, after, true, "// keep me\r\n\t\t\"order_items\": [\r\n\t\t\t{ \"name\": \"id\"")
	generateHas(t, strings.ReplaceAll(after, "\r\n", ""), false, "\n")
	p.MustRun("lint")
}

func TestGenerateKeepsUTF16(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	codec := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	saved, _ := codec.NewEncoder().String(p.Read(generateFile))
	p.Write(generateFile, saved)
	generateOK(t, p.Serve(), `{"model": "NOTICE", "shared": true}`, true, "You have list_notice")
	after, _ := codec.NewDecoder().String(p.Read(generateFile))
	generateHas(t, after, true, "// keep me", "list_notice")
}

func TestGenerateAgainOnlyAddsHiddenColumns(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	s := p.Serve()
	generateOK(t, s, `{"model": "order_items"}`, true)
	lines := slices.DeleteFunc(strings.Split(p.Read(generateFile), "\n"), func(line string) bool { return strings.Contains(line, "update_order_items") })
	edited := strings.Join(lines, "\n") + "// edited just now\n"
	p.Write(generateFile, edited)
	generateOK(t, s, `{"model": "order_items", "shared": true}`, false, "nothing was written")
	if p.Read(generateFile) != edited {
		t.Fatal("a run with nothing to add changed the file")
	}
	db.Exec(`ALTER TABLE order_items ADD phone TEXT DEFAULT '555-0100'`)
	generateOK(t, s, `{"model": "order_items", "shared": true}`, true, `"phone"`)
	const added = ",\n\t\t\t" + `{ "name": "phone", "type": "text", "expose": false, "pii": true, "mask": "full" }`
	if after := p.Read(generateFile); after == edited || strings.Replace(strings.ToLower(after), added, "", 1) != strings.ToLower(edited) {
		t.Errorf("want only the new column in\n%s", after)
	}
	generateHas(t, string(s.OK("list_order_items", `{}`))+generateTools(s), false, "phone", "theirs", "update_order_items")
}

func TestGenerateLeavesClosedWhatItCannotJudge(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	s := p.Serve()
	generateOK(t, s, `{"model": "notice"}`, true, "On line 7", `"notice": { "exempt": true }`)
	generateOK(t, s, `{"model": "notice", "shared": true}`, false, "closed")
	generateOK(t, s, `{"model": "order_items", "withPolicy": false}`, true,
		`"order_items": { "owner_column": "user_id" }`, `"program": "order_items.read"`, `"program": "order_items.write"`)
	generateHas(t, generateTools(s), false, "notice", "order_items")
	generateHas(t, p.Read(generateFile), false, "owner_column", "order_items.read")

	p.Write(generateFile, strings.Replace(p.Read(generateFile), `"notice": {}`, `"notice": { "exempt": true }`, 1))
	generateHas(t, p.MustRun("call", "list_notice"), true, "hello")
}

func TestGenerateFirstScopeEntry(t *testing.T) {
	p, _ := generateProject(t, "")
	s := p.Serve()
	generateOK(t, s, `{"model": "notice"}`, true, "row scope is now on", `so that they still do: "tag"`)
	generateHas(t, string(s.OK("list_tag", `{}`)), true, `"id":7`)
	generateHas(t, generateTools(s), false, "notice")
}

func TestGenerateWithRowScopeOff(t *testing.T) {
	p, _ := generateProject(t, `"settings": { "row_scope_enabled": false }, "scope": null,`)
	s := p.Serve()
	generateOK(t, s, `{"model": "order_items"}`, true, "switched off", `"program": "order_items.read"`)
	generateHas(t, generateTools(s), false, "order_items")
	generateHas(t, p.Read(generateFile), false, "exempt")
}

func TestGenerateOnlyProposesOutsideItsGlobs(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	s := p.Serve()
	generateHas(t, generateOK(t, s, `{"model": "salary", "shared": true}`, false, "dev.generate", `"name": "grade"`, "list_salary"), false, "topsecret")
	generateOK(t, s, `{"model": "bonus", "fromModel": false, "fields": [{"name": "amount", "type": "int"}]}`, false, "not created", `"name": "amount"`)
	if db.HasTable("bonus") || db.HasTable("postern_changes") || p.Read(generateFile) != generateManifest(generateUsers) {
		t.Error("a proposal changed something")
	}
}

func TestGenerateCreatesATable(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	s := p.Serve(testkit.ClientName("desk"))
	const args = `{"model": "NoteCard", "fromModel": false, "shared": true, "fields": [
		{"name": "order", "type": "VARCHAR(20)", "required": true, "unique": true}, {"name": "price", "type": "decimal(8, 2)"},
		{"name": "tag_id", "type": "int", "references": "tag"}, {"name": "done", "type": "bool"}, {"name": "f", "type": "float"},
		{"name": "d", "type": "date"}, {"name": "t", "type": "time"}, {"name": "dt", "type": "datetime"},
		{"name": "u", "type": "uuid"}, {"name": "j", "type": "json"}, {"name": "b", "type": "blob"}]}`
	generateHas(t, generateOK(t, s, args, true, `Created the table "note_cards"`), false, "for want of a known type")
	generateHas(t, string(s.OK("create_note_cards", `{"order": "007", "price": 1.9, "tag_id": 7, "done": true, "j": {"a": 1}}`)), true,
		`"id":1,"order":"007","price":"1.90","tag_id":7,"done":true`, `"j":{"a":1}`)
	s.Refused("create_note_cards", `{"order": "007"}`, "unique")
	s.Refused("create_note_cards", `{"order": "008", "tag_id": 8}`)
	s.Refused("generate_resource", args, "already exists")
	generateHas(t, db.Query(`SELECT login, client, tool, table_name, new_values FROM postern_changes WHERE op = 'create_table'`), true,
		`ana|desk|generate_resource|note_cards|{"id":"INTEGER PRIMARY KEY AUTOINCREMENT","order":"VARCHAR(20) NOT NULL UNIQUE"`)
	entry := testkit.JSON(p.MustRun("audit", "--json")).Get("0")
	if entry.Get("kind").Str() != "create_table" || entry.Get("detail").Str() != "columns: 12" || entry.Get("key")+entry.Get("after") != "" {
		t.Errorf("the audit entry is %s", entry)
	}
	generateHas(t, p.MustRun("audit", "--user", "bob"), false, "note_cards")
	p.MustRun("lint")
}

func TestGenerateMakesNoTableWithoutItsJournalEntry(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	db.Exec(`CREATE TABLE postern_changes (other TEXT); CREATE INDEX nix ON notice (body)`)
	s := p.Serve()
	s.Refused("generate_resource", `{"model": "notes", "fromModel": false, "fields": [{"name": "a", "type": "text"}]}`, "journal")
	s.Refused("generate_resource", `{"model": "nix", "fromModel": false, "fields": [{"name": "a", "type": "text"}]}`, "index")
	if db.HasTable("notes") || p.Read(generateFile) != generateManifest(generateUsers) {
		t.Error("a refused call changed something")
	}
}

func TestGenerateBadArguments(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	db.Exec(`CREATE TABLE order_item (id INT)`)
	s := p.Serve()
	create := func(model, fields string) string {
		return `{"model": "` + model + `", "fromModel": false, "fields": [` + fields + `]}`
	}
	const field = `{"name": "a", "type": "text"}`
	for args, want := range map[string]string{
		`{}`:                                                                `"model" is required`,
		`{"model": "notise"}`:                                               `Did you mean "notice"?`,
		`{"model": "OrderItem"}`:                                            "exact name",
		`{"model": "postern_changes"}`:                                      "own records",
		`{"model": "notice", "share": true}`:                                `Did you mean "shared"?`,
		`{"model": "n", "fromModel": false}`:                                `needs "fields"`,
		`{"model": "n", "fields": [` + field + `]}`:                         "needs fromModel: false",
		create("postern_x", field):                                          "another name",
		create(`n\"; DROP TABLE tag`, field):                                "cannot name a new table",
		create("n", `{"name": "a b", "type": "text"}`):                      "cannot name a column",
		create("n", `{"name": "a", "type": "text); DROP TABLE tag; --"}`):   "unknown type",
		create("n", `{"name": "a", "type": "decimal(2,5)"}`):                "unknown type",
		create("n", field+`, {"name": "A", "type": "int"}`):                 "twice",
		create("n", `{"name": "a", "type": "int", "references": "salary"}`): "not a table of the manifest",
		create("n", `{"name": "a", "type": "int", "default": 1}`):           `fields[0]: Unknown argument "default"`,
		create("n", `"a"`):                                                  "must be an object",
		create("n", strings.Repeat(field+",", 200)+field):                   "at most 200",
	} {
		if got := s.Call("generate_resource", args); got.Err == nil || got.Err.Code != -32602 || !strings.Contains(got.Err.Message, want) {
			t.Errorf("%.200s: want -32602 with %q, got %s", args, want, got.Raw)
		}
	}
	if db.HasTable("n") || p.Read(generateFile) != generateManifest(generateUsers) {
		t.Error("a refused call changed something")
	}
}

func TestGenerateLeavesABrokenFileAlone(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	s := p.Serve()
	broken := generateManifest(generateUsers + ` "half`)
	p.Write(generateFile, broken)
	s.Refused("generate_resource", `{"model": "notes", "fromModel": false, "fields": [{"name": "a", "type": "text"}]}`, "does not load")
	if p.Read(generateFile) != broken || db.HasTable("notes") {
		t.Error("a refused call changed something")
	}
	p.Write(generateFile, strings.Replace(generateManifest(generateUsers), `"N*", `, "", 1))
	generateOK(t, s, `{"model": "notice"}`, false, "dev.generate")
}

func TestGenerateIsStoppedOnlyByNewErrors(t *testing.T) {
	p, _ := generateProject(t, strings.Replace(generateUsers, `"id": 1`, `"id": "ana"`, 1)+`"permissions": { "all": { "gone": "deny" } },`)
	before := p.Read(generateFile)
	s := p.Serve()
	s.Refused("generate_resource", `{"model": "order_items"}`, "new errors", "users.ana.id")
	if p.Read(generateFile) != before {
		t.Error("a refused call changed the file")
	}
	generateOK(t, s, `{"model": "notice", "shared": true}`, true)
}

func TestGenerateCallsTakeTurns(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	s := p.Serve()
	var calls []*testkit.Pending
	for i := range 6 {
		calls = append(calls, s.Start("tools/call", fmt.Sprintf(`{"name": "generate_resource", "arguments":
			{"model": "n%d", "fromModel": false, "shared": true, "fields": [{"name": "a", "type": "text"}]}}`, i)))
	}
	for i, call := range calls {
		generateHas(t, string(call.Wait().Raw), true, `"written":true`)
		s.OK(fmt.Sprintf("list_n%d", i), `{}`)
	}
	p.MustRun("lint")
}

func TestGenerateNeedsAnAdminAndAManifest(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	bob := p.Serve(testkit.Args("--user", "bob"))
	generateHas(t, generateTools(bob), false, "generate_resource")
	generateHas(t, string(bob.Call("generate_resource", `{"model": "notice"}`).Raw), true, "Unknown tool")
	bob.Close()

	if err := os.Remove(p.Path(generateFile)); err != nil {
		t.Fatal(err)
	}
	s := p.Serve()
	generateHas(t, generateTools(s), true, "generate_resource")
	s.Refused("generate_resource", `{"model": "notice"}`, "postern init")
}

func TestGenerateScopesChildren(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(initFamily)
		p.Write(generateFile, `{ "auth": { "local_user": "ana" }, "users": { "ana": { "id": 9, "units": [1], "groups": ["all"] } },
			"groups": { "all": { "programs": ["*"] } }, "dev": { "generate": ["*"] },
			"scope": { "shop": { "unit_column": "owner_id", "allow_coarsen": true } } }`)
		s := p.Serve()
		generateOK(t, s, `{"model": "cart", "shared": true}`, true, "via: shop_id", "not shared", "aggregate_cart")
		generateOK(t, s, `{"model": "line"}`, true, "via: cart_id")
		generateOK(t, s, `{"model": "part"}`, true, "via: n,", "You have list_part")
		generateOK(t, s, `{"model": "review"}`, true, "owner column: user_id")
		generateOK(t, s, `{"model": "flyer", "withPolicy": false}`, true, `"flyer": { "via": "shop_id" }`)
		wantExactly(t, "the parts", fmt.Sprint(s.OK("list_part", `{}`).Get("rows").Pluck("id")), "[10]")
		s.Refused("create_part", `{"id": 21, "cart_id": 2, "n": 1}`)
		s.OK("create_part", `{"id": 11, "cart_id": 1, "n": 1}`)
	})
}

func TestGenerateMakesNoCycle(t *testing.T) {
	p, db := generateProject(t, strings.Replace(generateUsers, `"scope": {`, `"scope": { "egg": { "via": "nest_id" },`, 1))
	db.Exec(`CREATE TABLE egg (id INTEGER PRIMARY KEY, nest_id INT NOT NULL REFERENCES nest);
		CREATE TABLE nest (id INTEGER PRIMARY KEY, egg_id INT NOT NULL REFERENCES egg)`)
	generateOK(t, p.Serve(), `{"model": "nest"}`, true, "closed")
	generateHas(t, p.Read(generateFile), true, `"nest": {}`)
}

func TestGenerateBringsOneBatchTool(t *testing.T) {
	p, db := generateProject(t, generateUsers)
	db.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INT NOT NULL); CREATE TABLE news (id INTEGER PRIMARY KEY, user_id INT NOT NULL)")
	s := p.Serve()
	generateOK(t, s, `{"model": "notice", "shared": true, "read_only": true}`, true)
	generateHas(t, p.Read(generateFile), false, "batch", "_many")
	generateOK(t, s, `{"model": "order_items"}`, true, "update_many_order_items, delete_many_order_items", "The new tool batch")
	s.OK("batch", `{"confirm": true, "steps": [{"tool": "update_many_order_items", "arguments": {"filters": {"sku": "mine"}, "set": {"sku": "ours"}}}]}`)
	wireEqual(t, "rows", db.Query("SELECT sku FROM order_items ORDER BY id"), "ours\ntheirs")
	generateOK(t, s, `{"model": "orders"}`, true)
	generateOK(t, s, `{"model": "Note", "fromModel": false, "shared": true, "fields": [{"name": "title", "type": "text", "unique": true}]}`, true, "upsert_notes")
	wireEqual(t, "batch tools", strings.Count(p.Read(generateFile), `"kind": "batch"`), 1)
	wireEqual(t, "created", s.OK("upsert_notes", `{"rows": [{"title": "a"}]}`).Get("created").Int(), 1)

	p.Write(generateFile, strings.Replace(p.Read(generateFile), `"id": "batch", "kind": "batch"`, `"id": "ask", "kind": "sql"`, 1))
	generateOK(t, p.Serve(), `{"model": "news"}`, true)
	generateHas(t, p.Read(generateFile), false, `"kind": "batch"`)
}
