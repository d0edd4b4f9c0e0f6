package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func describedTables(s *testkit.Session, args string) string {
	var lines []string
	for _, line := range s.OK("describe_schema", args).Get("tables").Each() {
		lines = append(lines, line.Str())
	}
	return strings.Join(lines, "\n")
}

func TestDescribeSchemaShowsWhatSQLReaches(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		const (
			client = "client_co(id int pk, name text, tier text in ('basic','gold'), email text masked, card text masked, phone text masked, " +
				"credit numeric(8,2) null-if-withheld /* In euros. */) -- Who we sell to."
			bill = "bill(id int pk, client_id int -> client_co.id, vault_id int, total numeric(10,2))"
			post = `post(id int pk, "order" text) -- Drafts are private.`
		)
		ana := guardedServe(p, "ana")
		toolListCheck(t, ana, 2)
		for args, want := range map[string][]string{
			``: {client, bill, post},
			`{"resources": ["POST", "Client Co", "client_co"]}`: {post, client},
			`{"search": "Client"}`:                              {client, bill},
			`{"search": "total, drafts"}`:                       {bill, post},
			`{"search": "euros"}`:                               {client},
			`{"search": "token cr_lim secret keyed older"}`:     nil,
		} {
			guardedSame(t, args, describedTables(ana, args), strings.Join(want, "\n"))
		}
		missing := ana.Refused("describe_schema", `{"resources": ["zzzzz"]}`, "no table")
		for _, table := range []string{"vault", "keyed", "stray", "older"} {
			guardedSame(t, table, strings.Replace(ana.Refused("describe_schema", `{"resources": ["`+table+`"]}`), table, "zzzzz", 1), missing)
		}
		ana.Refused("describe_schema", `{"resources": ["bills"]}`, `Did you mean "bill"?`)
		ana.Refused("describe_schema", `{"resources": ["bill"], "search": "x"}`, "not both")
		guardedSame(t, "with no list_bill", describedTables(guardedServe(p, "bob"), ""), client+"\n"+post)
		wireHas(t, describedTables(guardedServe(p, "root"), ""), "vault_id int -> vault.id", "\nvault(")
		wireLacks(t, describedTables(guardedServe(p, "pia"), ""), "masked")
		guardedSame(t, "the trail", guardedTrail(p, "kind"), "")

		db.Exec(`DROP TABLE post; ALTER TABLE bill DROP COLUMN total`)
		wireHas(t, describedTables(guardedServe(p, "ana"), ""), client, "vault_id int)", `post() [closed: The database has no table "post".`)
	})
}

func TestDescribeSchemaMarksTeams(t *testing.T) {
	eachLedger(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		s := guardedServe(p, "ben")
		guardedSame(t, "in no team", describedTables(s, `{"resources": ["currency", "receipt"]}`),
			"currency(code text pk, name text)\nreceipt(id int pk, line_id int -> line.id, file text) [needs team]")
		wireLacks(t, describedTables(s, `{"team": "north"}`), "closed")
		wireHas(t, describedTables(s, `{"team": "south", "resources": ["budget"]}`), `[closed: The team "south" is on the plan "free"`)
		guardedSame(t, "another's team", s.Refused("describe_schema", `{"team": "west"}`), s.Refused("describe_schema", `{"team": "nowhere"}`, "Team not found"))
		tools := s.Tools()
		schema := tools[slices.IndexFunc(tools, func(tool testkit.Tool) bool { return tool.Name == "query_sql" })].InputSchema
		guardedSame(t, "team is optional", schema.Get("properties.team.type")+schema.Get("required"), `"string"["sql"]`)
	}, ledgerWithSQL...)
}

func TestDescribeSchemaGoesWithASQLTool(t *testing.T) {
	p := sqliteOffice(t)
	wireHas(t, guardedServe(p, "ana").Instructions(), "call describe_schema, then query_sql")
	for _, user := range []string{"lis", "den"} {
		s := guardedServe(p, user)
		wireLacks(t, s.Instructions()+fmt.Sprint(s.ToolNames()), "describe_schema", "query_sql")
		wireHas(t, fmt.Sprint(s.Call("describe_schema", "").Err), "Unknown tool")
	}

	officeWith(p, `{"id": "query_archive", "kind": "sql", "database": "archive", "program": "SQL"}`)
	wireHas(t, describedTables(guardedServe(p, "ana"), ""), "total numeric(10,2)) [in query_sql]", "older(id int pk) [in query_archive]")
	p.Write("archive.db", "This is not a database, and is long enough for SQLite to find that out.")
	wireHas(t, string(guardedServe(p, "ana").OK("describe_schema", "")), "bill(", "The tables of query_archive cannot be read now.")

	officeWith(p, `{"id": "describe_schema", "verb": "list", "entity": "post", "program": "Data"}`)
	s := guardedServe(p, "ana")
	toolListCheck(t, s, 2)
	guardedSame(t, "the manifest's own tool", s.OK("describe_schema", "").Get("total"), "2")
	wireHas(t, s.Instructions(), "call describe_resource, then query_sql")
}

func TestDescribeSchemaOfChinookIsSmall(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Chinook()
		p.MustRun("init", "--db", db.DSN, "--tables", "*")
		p.MustRun("lint")
		result := p.Serve().OK("describe_schema", "")
		t.Logf("%d bytes", len(result))
		if len(result) > 2500 || result.Get("tables").Len() != 11 || strings.Count(string(result), " -> ") != 11 {
			t.Errorf("want 11 tables and 11 references in 2,500 bytes, got %d bytes: %s", len(result), result)
		}
	})
}

// manyTables makes a read-only project of 300 tables, with a sql tool.
func manyTables(t *testing.T) *testkit.Project {
	t.Parallel()
	p := testkit.NewProject(t)
	var script strings.Builder
	for i := range 300 {
		fmt.Fprintf(&script, `CREATE TABLE table_%03d (id INTEGER PRIMARY KEY, total DECIMAL(10,2), placed_at DATETIME, note TEXT, only_in_%03[1]d_x TEXT);`, i)
	}
	p.SQL("shop.db", script.String())
	p.MustRun("init", "--db", "shop.db", "--tables", "*")
	return p
}

func TestDescribeSchemaOfManyTablesGivesNamesFirst(t *testing.T) {
	p := manyTables(t)
	s := p.Serve()
	first := s.OK("describe_schema", "")
	t.Logf("the names take %d bytes", len(first))
	guardedSame(t, "lines and names", []int{first.Get("tables").Len(), first.Get("more_tables").Len()}, "[0 300]")
	guardedSame(t, "by name", s.OK("describe_schema", `{"search": "table_29"}`).Get("tables").Len(), "10")
	wireHas(t, describedTables(s, `{"search": "123_x"}`), "table_123(")
	broad := s.OK("describe_schema", `{"search": "note"}`)
	guardedSame(t, "a broad search names the rest", broad.Get("tables").Len()+broad.Get("more_tables").Len(), "300")
	wireEqual(t, "it fits", len(broad) <= 25_000, true)

	p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"name": "note"`, `"desc": "`+strings.Repeat(`\"long\" `, 200)+`", "name": "note"`, 1))
	p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=1000")
	s = p.Serve()
	for args, want := range map[string]string{``: `"truncated":true`, `{"search": "note"}`: `"truncated":true`, `{"resources": ["table_000"]}`: "note text, only_in_000_x"} {
		if got := s.OK("describe_schema", args); len(got) > 1000 || !strings.Contains(string(got), want) {
			t.Errorf("%s: want %s within 1,000 bytes, got %d: %s", args, want, len(got), got)
		}
	}
}

func TestCompactReadOnlyListIsSmall(t *testing.T) {
	s := manyTables(t).Serve()
	guardedSame(t, "tools", s.ToolNames(), "[list_records read_record aggregate_records query_sql list_resources describe_resource describe_schema read_skill]")
	list := s.Request("tools/list", "").Result.Get("tools")
	t.Logf("%d bytes", len(list))
	if len(list) >= 6000 {
		t.Errorf("the list takes %d bytes", len(list))
	}
}

func TestSQLToolIsExplainedAndLinted(t *testing.T) {
	p := sqliteOffice(t)
	wireHas(t, p.MustRun("explain", "--user", "bob"), "rows: those that the user may list of client_co, post\n")
	wireHas(t, p.MustRun("explain", "--user", "den"), `matrix: the group "barred" denies it`, "the caller has no sql tool")
	wireHas(t, signIn(t, p, "--user", "ana").get("access?tool=query_sql"), "those that the user may list of client_co, bill, post")
	wireLacks(t, p.Run("lint").Stdout, "query_sql")

	p.Write("old.json", officeManifest)
	p.Write("mcp.config.json", strings.Replace(officeManifest, `"kind": "sql"`, `"kind": "sql", "database": "archive"`, 1))
	wireHas(t, p.MustRun("explain", "--user", "ana", "--diff", "old.json"), "ana gained tool query_sql on older", "ana lost tool query_sql on bill")
	p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), `"verb": "list", "entity": "older"`, `"verb": "read", "entity": "older"`, 1))
	wireHas(t, p.Run("lint").Stdout, `The connection "archive" has no list tool, so "query_sql" reads no table.`)
}
