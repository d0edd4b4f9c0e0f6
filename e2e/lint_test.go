package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const lintSchema = `
CREATE TABLE kind (id INTEGER PRIMARY KEY);
CREATE TABLE note (id INTEGER PRIMARY KEY, owner_id INT NOT NULL, title VARCHAR(20) NOT NULL, due TEXT, done INT, price NUMERIC(6,2),
  kind_id INT REFERENCES kind, rank INT, UNIQUE (owner_id, due));
CREATE TABLE tag (id INTEGER PRIMARY KEY, note_id INT REFERENCES note, ref INT NOT NULL DEFAULT 1);
CREATE TABLE log (id INTEGER PRIMARY KEY, deleted_at TEXT NOT NULL DEFAULT '');
CREATE TRIGGER on_tag AFTER INSERT ON tag BEGIN INSERT INTO log (id) VALUES (NULL); END;
CREATE TABLE postern_x (id INT);
CREATE VIEW leak AS SELECT id FROM postern_x;
CREATE VIEW recent AS SELECT id FROM note;`

const lintManifest = `{
  "connections": { "main": "app.db" },
  "users": { "ana": { "id": 1, "groups": ["staff"] } },
  "groups": { "staff": { "programs": ["Notes"] } },
  "settings": {},
  "scope": { /*scope*/ "note": { "owner_column": "owner_id" } },
  "fields": { /*fields*/ "note": [
    { "name": "id", "type": "integer", "pk": true, "expose": true },
    { "name": "title", "type": "varchar(20)", "expose": true },
    { "name": "due", "type": "date", "expose": true },
    { "name": "done", "type": "boolean", "expose": true },
    { "name": "price", "type": "decimal(6,2)", "expose": true } /*note*/ ] },
  "namespaces": [ { "ns": "notes", "tools": [ /*tools*/
    { "id": "create_note", "verb": "create", "entity": "note", "program": "Notes" },
    { "id": "open", "kind": "query", "entity": "note", "program": "Notes",
      "query": { "filters": [["rank", ">", 1], ["due", "starts_with", "20"]], "order": "rank desc" } } ] } ]
}`

func lintTool(id, verb, table string) string {
	return fmt.Sprintf(`{ "id": %q, "verb": %q, "entity": %q, "program": "Notes" },`, id, verb, table)
}

const lintBatch = `{ "id": "batch", "kind": "batch", "program": "Notes" },`

var lintSweep = lintTool("notes", "list", "note") + lintTool("drop", "del", "note") + lintTool("sweep", "delete_many", "note")

func lintUpsert(match string) string {
	return strings.Replace(lintTool("put", "upsert", "note"), "{", `{ "match": "`+match+`",`, 1)
}

func lintDeny(id string) string { return `"permissions": { "staff": { "` + id + `": "deny" } }` }

// lintTable returns the edits that add an exempt table with one tool.
func lintTable(table, verb string) []string {
	return []string{
		"/*scope*/", `"` + table + `": { "exempt": true },`,
		"/*fields*/", `"` + table + `": [ { "name": "id", "type": "integer", "expose": true } ],`,
		"/*tools*/", lintTool("other", verb, table),
	}
}

func lintTools(n int) []string {
	var tools strings.Builder
	for i := range n - 2 {
		tools.WriteString(lintTool(fmt.Sprint("t", i), "list", "note"))
	}
	return []string{"/*tools*/", tools.String()}
}

// lintVia returns the edits that scope tag by a column, which may have references, with more scope entries.
func lintVia(column, references, more string) []string {
	return []string{
		"/*scope*/", `"tag": { "via": "` + column + `" },` + more,
		"/*fields*/", `"tag": [ { "name": "ref", "type": "integer", "expose": true, "references": "` + references + `" } ],`,
		"/*tools*/", lintTool("tags", "list", "tag"),
	}
}

func TestLintFindings(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.SQL("app.db", lintSchema)
	for _, c := range []struct {
		edits []string // old and new text
		want  []string // each finding's severity, then a part of it
	}{
		{nil, nil},
		{[]string{`"users"`, `"users" 1`}, []string{"error mcp.config.json"}},
		{[]string{"app.db", "gone.db"}, []string{"error does not exist"}},
		{lintTable("knid", "list"), []string{`error no table "knid". Did you mean "kind"?`}},
		{[]string{`"name": "done"`, `"name": "doen"`}, []string{`error Did you mean "done"?`}},
		{[]string{`"owner_id" }`, `"owner_id", "unit_column": "rnak", "soft_delete": "gone" }`, `"id": 1,`, `"id": 1, "units": [1],`},
			[]string{`error Did you mean "rank"?`, `error no column "gone"`}},
		{[]string{`"type": "boolean"`, `"type": "boolean", "references": "kind.di"`}, []string{`error Did you mean "id"?`}},
		{[]string{`"type": "boolean"`, `"type": "boolean", "references": "kinds.id"`}, []string{`error Did you mean "kind"?`}},
		{[]string{`["rank"`, `["rnak"`, "rank desc", "prise desc"}, []string{`error Did you mean "rank"?`, `error Did you mean "price"?`}},
		{[]string{`">", 1`, `">", "high"`}, []string{`error "high" is refused`}},
		{[]string{`"varchar(20)"`, `"integer"`}, []string{"error declared integer, but its column is varchar(20)"}},
		{[]string{"(20)", "(21)", "(6,2)", "(6,3)"}, []string{"warning varchar(21)", "warning decimal(6,3)"}},
		{[]string{`"date",`, `"date", "pk": true,`}, []string{`error the primary key of "note" is "id"`}},
		{lintTable("recent", "create"), []string{"error it is a view"}},
		{lintTable("leak", "list"), []string{"error Postern's own records"}},
		{lintTable("log", "list"), []string{"error every row counts as deleted"}},
		{lintTable("tag", "create"), []string{`warning refers to the scoped "note"`, `warning triggers ("on_tag")`}},
		{[]string{`"varchar(20)", "expose": true`, `"varchar(20)"`}, []string{`error a new row needs "title"`}},
		{[]string{`{ "owner_column": "owner_id" }`, "{}", `"create"`, `"list"`}, []string{`error "note": { "owner_column": "owner_id" }`}},
		{[]string{`"settings": {}`, `"settings": { "row_scope_enabled": false }`, `"create"`, `"list"`}, []string{"warning switched off"}},
		{[]string{`"id": 1,`, ""}, []string{"warning Set users.ana.id"}},
		{[]string{`"id": 1,`, `"id": "ana",`}, []string{`error "ana" does not fit`}},
		{[]string{`["Notes"]`, `["Note"]`}, []string{`warning No group holds the program "Notes"`}},
		{[]string{`["staff"]`, `["staf"]`}, []string{"error Unknown group"}},
		{[]string{"/*note*/", `, { "name": "kind_id", "type": "int", "expose": true }`}, []string{"warning does not mention"}},
		{[]string{"/*tools*/", lintTool("kinds", "list", "kind"), "/*scope*/", `"kind": { "exempt": true },`},
			[]string{`error { "name": "id", "type": "integer", "pk": true, "expose": true }` + "\n]"}},
		{[]string{"create_note", strings.Repeat("n", 45)}, nil},
		{[]string{"create_note", strings.Repeat("n", 46)}, []string{"warning 46 characters"}},
		{lintVia("ref", "note.id", ""), nil},
		{lintVia("note_id", "", ""), []string{"warning may be NULL"}},
		{lintVia("nite_id", "", ""), []string{`error Did you mean "note_id"?`}},
		{lintVia("ref", "", ""), []string{"error is not a foreign key"}},
		{lintVia("ref", "kind.id", ""), []string{`error "kind", which has no scope`}},
		{lintVia("ref", "kind.id", `"kind": { "exempt": true },`), []string{`warning the exempt table "kind"`}},
		{lintVia("ref", "tag.id", ""), []string{`error cycle: "tag" → "tag"`}},
		{lintVia("ref", "note.rank", ""), []string{"error several parents"}},
		{[]string{`"type": "boolean"`, `"type": "boolean", "references": "note.rank"`}, []string{`warning "rank" is not a key`}},
		{[]string{`"settings": {}`, `"dev": { "test": { "runner": "pytset" } }`}, []string{`error Did you mean "pytest"?`}},
		{[]string{`"settings": {}`, `"dev": { "test": { "runner": "Go" } }`}, nil},
		{append(lintTools(129), `"settings": {}`, `"settings": { "surface": "compact" }`), nil},
		{[]string{"/*tools*/", lintUpsert("id")}, nil},
		{[]string{"/*tools*/", lintUpsert("title")}, []string{`warning No unique key of "note" keeps two rows from sharing "title"`}},
		{[]string{"/*tools*/", lintUpsert("due")}, nil}, // unique with the owner column
		{[]string{"/*tools*/", lintUpsert("titel")}, []string{`error Did you mean "title"?`}},
		{[]string{"/*tools*/", lintTool("put", "upsert", "note")}, []string{"error it has no match"}},
		{[]string{"/*tools*/", lintUpsert("id"), `"create"`, `"list"`, `"id": 1,`, ""}, []string{`warning calls to "put" are refused`}},
		{[]string{"/*tools*/", lintTool("sweep", "delete_many", "note")}, []string{"error has no list tool"}},
		{[]string{"/*tools*/", lintSweep}, nil},
		{[]string{"/*tools*/", lintSweep, `"settings": {}`, lintDeny("notes")}, []string{`warning "sweep", but has no tool that lists the table`}},
		{[]string{"/*tools*/", lintSweep, `"settings": {}`, lintDeny("drop")}, []string{`warning is denied "drop", but can do the same with "sweep"`}},
		{[]string{"/*tools*/", lintSweep, `"settings": {}`, lintDeny(`drop": "deny", "sweep`)}, nil},
		{[]string{"/*tools*/", lintUpsert("id"), `"settings": {}`, lintDeny("create_note")}, []string{`warning can do the same with "put"`}},
		{[]string{"/*tools*/", lintBatch}, nil},
		{[]string{"/*tools*/", lintBatch, `"create"`, `"list"`}, []string{"warning no tool that could be a step"}},
		{[]string{"/*tools*/", strings.Replace(lintBatch, "{", `{ "max_rows": 5,`, 1)}, []string{"error a batch tool does not take"}},
		{lintTools(40), nil},
		{lintTools(41), []string{"warning 41 tools"}},
		{lintTools(128), []string{"warning 128 tools"}},
		{lintTools(129), []string{"error 129 tools"}},
	} {
		p.Write("mcp.config.json", strings.NewReplacer(c.edits...).Replace(lintManifest))
		out := p.Run("lint", "--json")
		findings, code := testkit.JSON(out.Stdout).Get("findings").Each(), 0
		if len(findings) != len(c.want) {
			t.Errorf("want %q, got:\n%s", c.want, out.Stdout)
			continue
		}
		for i, f := range findings {
			severity, part, _ := strings.Cut(c.want[i], " ")
			text := f.Get("file").Str() + f.Get("message").Str()
			if fix := f.Get("fix"); fix != "" {
				text += fix.Str()
			}
			if f.Get("severity").Str() != severity || !strings.Contains(text, part) || f.Get("line").Int() < 1 {
				t.Errorf("want %q, got %s", c.want[i], f)
			}
			if severity == "error" {
				code = 1
			}
		}
		if out.Code != code {
			t.Errorf("%q: exit status %d, want %d", c.want, out.Code, code)
		}
	}
}

func TestLintAsAGate(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	if out := p.Run("lint"); out.Code != 1 || !strings.Contains(out.Stdout, "no manifest") {
		t.Errorf("with no manifest: %+v", out)
	}
	p.SQL("app.db", lintSchema)
	p.Write("mcp.config.json", strings.Replace(lintManifest, `"ana": { "id": 1,`, `"a\u001b[2J": {`, 1))
	out := p.MustRun("lint")
	if !strings.Contains(out, "mcp.config.json:3: warning: ") || !strings.Contains(out, "Errors: 0. Warnings: 1.") || strings.Contains(out, "\x1b") {
		t.Errorf("want one warning, on line 3, with no escape character: %q", out)
	}
	if strict := p.Run("lint", "--strict"); strict.Code != 1 || strict.Stdout != out || strict.Stderr != "" {
		t.Errorf("with --strict: %+v", strict)
	}
}

func TestLintLiveTypesAndKeys(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE item (id {serial}, code VARCHAR(20) UNIQUE, label VARCHAR(20), other VARCHAR(20), price DECIMAL(6,2), big BIGINT, done BOOLEAN,
			weight {double}, due DATE, seen {datetime}, sent {instant}, doc {json}, scan {blob}, UNIQUE (label, other))`)
		p.MustRun("init", "--tables", "item")
		p.MustRun("lint", "--strict")
		written := p.Read("mcp.config.json")
		wider := "error"
		if db.Engine == "sqlite" {
			wider = "warning"
		}
		for _, c := range []struct{ old, new, want string }{
			{`"varchar(20)"`, `"text"`, "No problems"},
			{`"varchar(20)"`, `"integer"`, `error: fields.item[1].type: "code" is declared integer`},
			{`"varchar(20)"`, `"varchar(21)"`, wider + ": fields.item[1].type"},
			{`(6,2)"`, `(6,3)"`, wider + ": fields.item[4].type"},
			{`"date"`, `"float"`, `"due" is declared float`},
			{`"name": "other",`, `"name": "other", "references": "item.code",`, "No problems"},
			{`"name": "other",`, `"name": "other", "references": "item.label",`, `"label" is not a key`},
		} {
			p.Write("mcp.config.json", strings.Replace(written, c.old, c.new, 1))
			initMentions(t, p.Run("lint").Stdout, c.want)
		}
	})
}
