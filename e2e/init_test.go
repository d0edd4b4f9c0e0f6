package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const initSchema = `
CREATE TABLE users (user_id INTEGER PRIMARY KEY, email VARCHAR(120) NOT NULL UNIQUE, password_hash TEXT NOT NULL, token_count INT, city TEXT);
CREATE TABLE notes (id INTEGER PRIMARY KEY, UserId INT NOT NULL REFERENCES users, title TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'new',
  "Due Day" DATE, confirm BOOLEAN, size INT GENERATED ALWAYS AS (length(title)), scan IMAGE, odd WIDGET, deleted_at DATETIME);
CREATE TABLE subscribers (email TEXT PRIMARY KEY, updated_by INT, author TEXT REFERENCES users (email));
CREATE TABLE sessions (token TEXT PRIMARY KEY, started DATETIME);
CREATE TABLE changes (line TEXT);
CREATE TABLE vault (secret TEXT);
CREATE TABLE postern_things (id INTEGER PRIMARY KEY);
CREATE VIEW titles AS SELECT id, title FROM notes;`

func initProject(t *testing.T, schema string) *testkit.Project {
	t.Helper()
	p := testkit.NewProject(t)
	p.SQL("app.db", schema)
	return p
}

func initToolIDs(p *testkit.Project) (ids []string) {
	for _, ns := range testkit.JSON(p.Read("mcp.config.json")).Get("namespaces").Each() {
		for _, id := range ns.Get("tools").Pluck("id") {
			ids = append(ids, id.Str())
		}
	}
	return ids
}

func initMentions(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("missing %s in:\n%s", want, text)
		}
	}
}

func TestInitChoosesAndSaysSo(t *testing.T) {
	t.Parallel()
	p := initProject(t, initSchema)
	before := p.Read("app.db")
	out := p.MustRun("init", "--db", "app.db", "--tables", "*", "--write", "{NOTES,users},se*", "--write", "subscribers")
	file := p.Read("mcp.config.json")
	if !json.Valid([]byte(file)) || strings.Contains(file, "postern_things") || strings.Contains(file, "vault") {
		t.Errorf("the manifest is not plain JSON, or has a table that it must not:\n%s", file)
	}
	initMentions(t, file, `"format": 1`, `{ "main": "app.db" }`, `"dev": { "enabled": false }`,
		`"users": { "exempt": true }`, `"subscribers": { "exempt": true }`,
		`"notes": { "owner_column": "UserId", "soft_delete": "deleted_at" }`,
		`{ "name": "email", "type": "varchar(120)", "expose": true, "pii": true, "mask": "full", "required": true }`,
		`{ "name": "password_hash", "type": "text", "expose": false }`,
		`{ "name": "token_count", "type": "int", "expose": true }`,
		`{ "name": "UserId", "type": "int", "expose": true, "references": "users.user_id" }`,
		`{ "name": "state", "type": "text", "expose": true }`,
		`{ "name": "Due Day", "as": "due_day", "type": "date", "expose": true }`,
		`{ "name": "confirm", "as": "confirm_field", "type": "boolean", "expose": true }`,
		`{ "name": "size", "type": "int", "expose": true, "read_only": true }`,
		`{ "name": "scan", "type": "blob", "expose": false }`,
		`{ "name": "odd", "type": "text", "expose": true }`,
		`{ "name": "email", "type": "text", "pk": true, "expose": true, "pii": true, "mask": "full", "lookup": true, "required": true }`,
		`{ "name": "author", "type": "text", "expose": true, "pii": true, "mask": "full", "references": "users.email" }`)
	initMentions(t, out, "likely secrets: password_hash", "likely personal: email", "owner column: UserId", "exempt", "odd (widget)",
		"upsert by email", "Its program is batch.run", "Due Day as due_day", "no create tool", `Left out "vault"`, "Set users.admin.id before creating rows in notes", "postern lint")
	want := strings.Fields(`list_changes_2 aggregate_changes_2 list_notes read_notes aggregate_notes create_notes import_notes update_notes delete_notes
		update_many_notes delete_many_notes
		list_sessions aggregate_sessions list_subscribers read_subscribers aggregate_subscribers create_subscribers import_subscribers update_subscribers
		delete_subscribers update_many_subscribers delete_many_subscribers upsert_subscribers list_titles aggregate_titles
		list_users read_users aggregate_users update_users delete_users update_many_users delete_many_users query_sql batch`)
	if got := initToolIDs(p); !slices.Equal(got, want) {
		t.Errorf("tools\n got %v\nwant %v", got, want)
	}
	p.MustRun("lint")
	if p.Read("app.db") != before {
		t.Error("init or lint changed the database")
	}
}

func TestInitRefusesAndWritesNothing(t *testing.T) {
	t.Parallel()
	p := initProject(t, initSchema)
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"--tables *", 2, "--db"},
		{"--db app.db", 2, "--tables"},
		{"--db app.db --tables ,", 1, "names no table"},
		{"--db app.db --tables users,ntoes", 1, `Did you mean "notes"?`},
		{"--db app.db --tables [a", 1, "pattern"},
		{"--db app.db --tables postern_*", 1, "Postern's own"},
		{"--db app.db --tables users --write notes", 1, "not among the tables"},
		{"--db app.db --tables * --write titles", 1, "view"},
		{"--db app.db --tables * --manifest app.db --force", 1, "the database itself"},
		{"--db gone.db --tables *", 1, "does not exist"},
		{"--db password=hunter2 --tables *", 1, "Expected a SQLite path"},
	} {
		out := p.Run(append([]string{"init"}, strings.Fields(c.args)...)...)
		if out.Code != c.code || !strings.Contains(out.Stderr, c.want) || strings.Contains(out.Stderr, "hunter2") {
			t.Errorf("init %s: got %+v, want status %d and %q", c.args, out, c.code, c.want)
		}
	}
	if entries, err := os.ReadDir(p.Dir); err != nil || len(entries) != 1 {
		t.Errorf("the folder should hold only the database: %v, %v", entries, err)
	}
}

func TestInitReplacesOnlyWithForce(t *testing.T) {
	t.Parallel()
	p := initProject(t, initSchema)
	p.Write("config/m.json", "mine")
	args := []string{"init", "--db", "app.db", "--tables", "notes", "--manifest", "config/m.json", "--dev"}
	if out := p.Run(args...); out.Code != 1 || !strings.Contains(out.Stderr, "--force") || p.Read("config/m.json") != "mine" {
		t.Fatalf("without --force: %+v", out)
	}
	p.MustRun(append(args, "--force")...)
	file := p.Read("config/m.json")
	initMentions(t, file, `"main": "../app.db"`, `"dev": { "generate": ["*"] }`)
	if strings.Contains(file, "references") || strings.Contains(file, "create_") {
		t.Errorf("the manifest refers to a table that it lacks, or writes:\n%s", file)
	}
	p.MustRun("lint", "--strict", "--manifest", "config/m.json")
	if entries, err := os.ReadDir(p.Path("config")); err != nil || len(entries) != 1 {
		t.Errorf("the folder should hold only the manifest: %v, %v", entries, err)
	}
}

func TestInitTakesAwkwardNames(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long_", 12)
	var schema string
	for _, name := range []string{long + "a", long + "b", "顧客", "注文", "order line", "OrderLine", "a/b", "record", "red\x1b[31m"} {
		schema += `CREATE TABLE "` + name + `" (id INTEGER PRIMARY KEY, "名前" TEXT, "q""\" TEXT);`
	}
	p := initProject(t, schema+`CREATE VIEW v AS SELECT 1 AS one;`)
	out := p.MustRun("init", "--db", "app.db", "--tables", "*", "--write", "*")
	if strings.Contains(out+p.Read("mcp.config.json"), "\x1b") {
		t.Error("an escape character got through")
	}
	initMentions(t, out, "10 tables, 85 tools", "read-only: it is a view")
	// Lint would report a name that is long, unsafe, repeated or reserved.
	p.Env = append(p.Env, "POSTERN_SURFACE=typed")
	if report := testkit.JSON(p.MustRun("lint", "--json")); report.Get("findings").Len() != 1 || !strings.Contains(string(report), "has 85 tools") {
		t.Errorf("want only a warning of the number of tools: %s", report)
	}
}

func TestInitOnChinook(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	out := p.MustRun("init", "--db", p.Chinook(), "--tables", "*", "--write", "Customer")
	initMentions(t, out, "11 tables, 41 tools", `"surface" is "compact"`, "personal: Address, PostalCode, Phone, Fax, Email\n",
		"personal: BirthDate, Address, PostalCode, Phone, Fax, Email\n", "personal: BillingAddress, BillingPostalCode\n")
	if strings.Contains(out, "owner column:") || strings.Contains(out, "hidden") {
		t.Errorf("Chinook has no evident owner and no secret:\n%s", out)
	}
	p.MustRun("lint", "--strict")
}

// initFamily has one table with an owner, and each way of descending from it.
const initFamily = `
CREATE TABLE shop (id INTEGER PRIMARY KEY, owner_id INTEGER NOT NULL);
CREATE TABLE kind (id INTEGER PRIMARY KEY);
CREATE TABLE cart (id INTEGER PRIMARY KEY, kind_id INTEGER NOT NULL, shop_id INTEGER NOT NULL, prior_id INTEGER,
  FOREIGN KEY (kind_id) REFERENCES kind (id), FOREIGN KEY (shop_id) REFERENCES shop (id), FOREIGN KEY (prior_id) REFERENCES cart (id));
CREATE TABLE line (cart_id INTEGER NOT NULL, n INTEGER NOT NULL, maker_id INTEGER, PRIMARY KEY (cart_id, n),
  FOREIGN KEY (maker_id) REFERENCES shop (id), FOREIGN KEY (cart_id) REFERENCES cart (id));
CREATE TABLE part (id INT PRIMARY KEY, cart_id INTEGER NOT NULL, n INTEGER NOT NULL, FOREIGN KEY (cart_id, n) REFERENCES line (cart_id, n));
CREATE TABLE review (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, shop_id INTEGER NOT NULL, FOREIGN KEY (shop_id) REFERENCES shop (id));
CREATE TABLE flyer (id INTEGER PRIMARY KEY, shop_id INTEGER, FOREIGN KEY (shop_id) REFERENCES shop (id));
INSERT INTO shop VALUES (1, 1), (2, 2); INSERT INTO kind VALUES (1); INSERT INTO cart VALUES (1, 1, 1, NULL), (2, 1, 2, NULL);
INSERT INTO line VALUES (1, 1, 2), (2, 1, 1); INSERT INTO part VALUES (10, 1, 1), (20, 2, 1)`

func TestInitScopesChildren(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(initFamily)
		initMentions(t, p.MustRun("init", "--tables", "*"), "via: cart_id, so a user sees the rows whose parent in cart", "shop_id may be NULL")
		file := p.Read("mcp.config.json")
		initMentions(t, file, `"cart": { "via": "shop_id" }`, `"line": { "via": "cart_id" }`, `"part": { "via": "n" }`, `"flyer": { "via": "shop_id" }`,
			`"review": { "owner_column": "user_id" }`, `"kind": { "exempt": true }`, `"references": "cart.id"`)
		generateHas(t, file, false, `"references": "line.`, "compact")
		initMentions(t, p.MustRun("lint"), `"shop_id" may be NULL`, "Errors: 0. Warnings: 1.")

		p.Write("mcp.config.json", strings.NewReplacer(`"admin": {`, `"admin": { "id": 1,`, `["*"]`, `["part.read"]`).Replace(file))
		s := p.Serve()
		wantExactly(t, "the parts", fmt.Sprint(s.OK("list_part", `{}`).Get("rows").Pluck("id")), "[10]")
		wantExactly(t, "their count", s.OK("aggregate_part", `{"metrics": [{"fn": "count"}]}`).Get("rows.0.count"), "1")

		initMentions(t, p.MustRun("init", "--tables", "cart", "--force"), "its parents in shop seem to have owners")
	})
}

func TestInitMakesNoCycleAndStopsAtTheLimit(t *testing.T) {
	t.Parallel()
	schema := `CREATE TABLE t0 (id INTEGER PRIMARY KEY, user_id INT);
		CREATE TABLE a (id INTEGER PRIMARY KEY, b_id INT NOT NULL REFERENCES b, t INT REFERENCES t0);
		CREATE TABLE b (id INTEGER PRIMARY KEY, a_id INT NOT NULL REFERENCES a, t INT REFERENCES t0);
		CREATE TABLE c (id INTEGER PRIMARY KEY, t INT REFERENCES t0, b_id INT NOT NULL REFERENCES b);
		CREATE TABLE d (id INTEGER PRIMARY KEY, cited INT NOT NULL REFERENCES t0, whole INT NOT NULL REFERENCES t1 ON DELETE CASCADE);
		CREATE TABLE e (id INTEGER PRIMARY KEY, up INT NOT NULL REFERENCES e);`
	for i := range 18 {
		schema += fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, up INT NOT NULL REFERENCES t%d);", i+1, i)
	}
	p := initProject(t, schema)
	initMentions(t, p.MustRun("init", "--db", "app.db", "--tables", "*"), `Left out "t17": its rows descend`, `Left out "t18"`)
	file := p.Read("mcp.config.json")
	initMentions(t, file, `"a": { "via": "t" }`, `"b": { "via": "a_id" }`, `"c": { "via": "b_id" }`, `"d": { "via": "whole" }`,
		`"e": { "exempt": true }`, `"t16": { "via": "up" }`)
	generateHas(t, file, false, "t17", "t18")
	p.MustRun("lint")
	p.Write("mcp.config.json", strings.Replace(file, `"t16": {`, `"t17": { "via": "up" }, "t16": {`, 1))
	initMentions(t, p.Run("lint").Stdout, "through 17 parents, and the limit is 16", "Errors: 1.")
}

func TestInitPicksTheCompactSurface(t *testing.T) {
	t.Parallel()
	p := initProject(t, initTables(11)+"CREATE TABLE u (n INT); CREATE TABLE v (n INT); CREATE TABLE w (id INTEGER PRIMARY KEY)")
	for args, typed := range map[string]int{
		"--tables t*,u": 40, "--tables t*,w": 41,
		"--tables t? --dev": 40, "--tables t[0-8],u,v --dev": 41,
		"--tables t[0-6],u,v --write t0": 40, "--tables t[0-6],u,w --write t0": 41,
	} {
		out := p.MustRun(append([]string{"init", "--db", "app.db", "--force"}, strings.Fields(args)...)...)
		p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"admin": {`, `"admin": { "id": 1,`, 1))
		p.MustRun("lint", "--strict")
		listed := p.Serve().ToolNames()
		if typed <= 40 {
			generateHas(t, out+p.Read("mcp.config.json"), false, "compact")
			wireEqual(t, args, len(listed), typed)
			continue
		}
		initMentions(t, out, "that is 41 tools", `"surface" is "compact"`)
		wireEqual(t, args, listed[0], "list_records")
		p.MustRun("call", "list_records", `{"resource": "t0"}`)
	}
}

// initTables returns a schema of n tables, in families of ten.
func initTables(n int) string {
	var schema strings.Builder
	for i := range n {
		tie := fmt.Sprintf("up INTEGER NOT NULL, FOREIGN KEY (up) REFERENCES t%d (id)", i-1)
		if i%10 == 0 {
			tie = "user_id INTEGER NOT NULL"
		}
		fmt.Fprintf(&schema, `CREATE TABLE t%d (id {serial}, name VARCHAR(80) NOT NULL, email VARCHAR(120), body TEXT, price DECIMAL(10,2),
			due DATE, seen {datetime}, done BOOLEAN, weight {double}, %s);`, i, tie)
	}
	return schema.String()
}

func BenchmarkInit300Tables(b *testing.B) {
	for _, engine := range testkit.Engines {
		b.Run(engine, func(b *testing.B) {
			p := testkit.NewProject(b)
			p.Database(engine).Exec(initTables(300))
			p.MustRun("version") // builds the binary
			for b.Loop() {
				p.MustRun("init", "--tables", "*", "--write", "*", "--force")
			}
			p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"admin": {`, `"admin": { "id": 1,`, 1))
			p.MustRun("lint", "--strict")
		})
	}
}

func TestInitOnAServer(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(map[string]string{
			"postgres": `CREATE TABLE note (id INTEGER PRIMARY KEY, odd tsvector); COMMENT ON TABLE note IS 'Jottings.'; COMMENT ON COLUMN note.id IS 'Its number'`,
			"mysql":    `CREATE TABLE note (id INTEGER PRIMARY KEY COMMENT 'Its number', odd GEOMETRY) COMMENT 'Jottings.'`,
		}[db.Engine])
		out := p.MustRun("init", "--db", restrictedAccount(t, db), "--tables", "note")
		initMentions(t, out, "POSTERN_DB_PASSWORD", ": odd")
		initMentions(t, p.Read("mcp.config.json"), `"desc": "Its number"`, " Jottings.", ":${POSTERN_DB_PASSWORD}@")
		generateHas(t, out+p.Read("mcp.config.json"), false, restrictedPassword)
		p.Env = append(p.Env, "POSTERN_DB_PASSWORD="+restrictedPassword)
		p.MustRun("lint", "--strict")
		p.MustRun("call", "list_note")
	})
}

func TestInitTakesASchema(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("postgres").Exec(`CREATE SCHEMA sales; CREATE TABLE orders (id INT);
		CREATE TABLE sales.orders (id INT PRIMARY KEY, user_id INT NOT NULL);
		CREATE TABLE sales.lines (id INT PRIMARY KEY, order_id INT NOT NULL REFERENCES sales.orders) PARTITION BY RANGE (id);
		CREATE TABLE sales.lines_low PARTITION OF sales.lines FOR VALUES FROM (0) TO (100);
		INSERT INTO sales.orders VALUES (1, 1); INSERT INTO sales.lines VALUES (5, 1)`)
	initMentions(t, p.MustRun("init", "--tables", "sales.*"), "2 tables")
	file := p.Read("mcp.config.json")
	initMentions(t, file, `"sales.lines": { "via": "order_id" }`, `"references": "sales.orders.id"`)
	generateHas(t, file, false, "lines_low", `"orders"`)
	p.MustRun("lint", "--strict")
	wantExactly(t, "the line", testkit.JSON(p.MustRun("call", "list_sales_lines")).Get("rows.0.id"), "5")
}

func TestInitWritesBulkToolsThatWork(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE item (id {serial}, user_id INTEGER NOT NULL, sku VARCHAR(20) NOT NULL, qty INTEGER, UNIQUE (user_id, sku));
			CREATE TABLE many_item (id {serial}, n INTEGER)`)
		initMentions(t, p.MustRun("init", "--tables", "*item", "--write", "*"), "update_many, delete_many, upsert by sku")
		p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"admin": {`, `"admin": { "id": 1,`, 1))
		p.MustRun("lint", "--strict")
		s := p.Serve()
		wireHas(t, s.Instructions(), "update_many_item_2 or delete_many_item_2 or upsert_item or batch.")
		s.OK("batch", `{"confirm": true, "steps": [
			{"tool": "upsert_item", "arguments": {"rows": [{"sku": "a", "qty": 1}, {"sku": "b", "qty": 2}]}},
			{"tool": "update_many_item_2", "arguments": {"filters": {"sku": "a"}, "increment": {"qty": 4}}},
			{"tool": "delete_many_item_2", "arguments": {"filters": {"sku": "b"}}},
			{"tool": "create_many_item", "arguments": {"n": 1}, "as": "made"},
			{"tool": "update_many_item", "arguments": {"n": 2}, "from": {"id": "made.id"}}]}`)
		wireEqual(t, "rows", db.Query("SELECT user_id, sku, qty, n FROM item, many_item"), "1|a|5|2")

		p.MustRun("init", "--tables", "item", "--force")
		generateHas(t, p.Read("mcp.config.json")+p.Serve().Instructions(), false, "batch", "_many", "upsert", "several rows")
	})
}
