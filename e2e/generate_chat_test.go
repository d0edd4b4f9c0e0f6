package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestGenerateDryRunKeepsNothing(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	before, s := p.Read(generateFile), p.Serve()
	generateOK(t, s, `{"model": "OrderItem", "dry_run": true}`, false, "dry run", `"name": "sku"`, "owner column: user_id", "You have list_order_items")
	generateOK(t, s, `{"model": "Note", "dry_run": true, "fromModel": false, "fields": [{"name": "title", "type": "text"}]}`, false, "was not created", `"name": "title"`)
	generateHas(t, generateOK(t, s, `{"model": "salary", "dry_run": true}`, false, "does not cover"), false, "topsecret")
	wireEqual(t, "the manifest", p.Read(generateFile), before)
	wireEqual(t, "tables", skillsJoin(s.OK("list_unexposed_tables", "").Get("tables").Pluck("name")), "notice order_items salary")
	if _, err := os.Stat(p.Path("order_items.policy.json")); err == nil {
		t.Error("a dry run wrote policy tests")
	}
}

func TestGenerateReadOnly(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	s := p.Serve()
	generateOK(t, s, `{"model": "OrderItem", "read_only": true}`, true, "You have list_order_items")
	wireLacks(t, p.Read(generateFile), "create_order_items", "update_order_items", "delete_order_items")
	p.MustRun("test")
	generateOK(t, s, `{"model": "OrderItem"}`, false, "It has no tool that writes")
	generateOK(t, s, `{"model": "notice", "shared": true}`, true, "create_notice")
	wireHas(t, string(s.Request("tools/call", `{"name":"generate_resource","arguments":{"model":"notice","read_only":true}}`).Raw), `"isError":true`, "never removes one")
}

func TestGenerateFindsDjangosTables(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	for _, table := range []string{"catalog_book", "catalog_book_authors", "my_shop_lineitem", "blog_post", "forum_post", "notice_board", "crm_note"} {
		p.SQL("app.db", "CREATE TABLE "+table+" (id INTEGER PRIMARY KEY)")
	}
	s := p.Serve()
	for model, table := range map[string]string{
		"Book": "catalog_book", "catalog.Book": "catalog_book", "apps.catalog.models.books.Book": "catalog_book",
		"LineItem": "my_shop_lineitem", "forum.Post": "forum_post", "Notice": "notice",
	} {
		wireEqual(t, model, s.OK("generate_resource", `{"dry_run": true, "model": "`+model+`"}`).Get("model").Str(), table)
	}
	for model, why := range map[string]string{"Post": "could be the table", "shop.Book": "no table", "Board": "no table", "authors": "no table", ".": "no table"} {
		skillsRefused(t, s, "tools/call", `{"name":"generate_resource","arguments":{"model":"`+model+`"}}`, why)
	}
	generateOK(t, s, `{"model": "Note", "fromModel": false, "fields": [{"name": "title", "type": "text"}]}`, true, `Created the table "notes"`)
}

func TestGenerateSaysWhenCodexNeedsARestart(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	codex := testkit.ClientName("codex-mcp-client")
	s := p.Serve(codex)
	wireHas(t, s.Instructions(), "restart")
	generateOK(t, s, `{"model": "OrderItem"}`, true, "Codex lists tools only when it starts")
	wireLacks(t, p.Serve().Instructions(), "restart")
	p.Env = append(p.Env, "POSTERN_SURFACE=compact") // whose tools stand for every table
	wireLacks(t, generateOK(t, p.Serve(codex), `{"model": "notice", "shared": true}`, true), "restart")
}

func TestListUnexposedTables(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	s := p.Serve()
	generateOK(t, s, `{"model": "OrderItem"}`, true)
	s.OK("create_order_items", `{"sku": "new"}`) // which makes Postern's own tables
	wireEqual(t, "tables", s.OK("list_unexposed_tables", ""),
		`{"total":2,"tables":[{"name":"notice","columns":2,"allowed":true},{"name":"salary","columns":2,"allowed":false}]}`)
	wireEqual(t, "no match", s.OK("list_unexposed_tables", `{"search":"zz"}`), `{"total":0,"tables":[]}`)

	var script strings.Builder
	for i := range 100 {
		fmt.Fprintf(&script, "CREATE TABLE more_%03d (id INTEGER PRIMARY KEY);", i)
	}
	p.SQL("app.db", script.String())
	p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=2000")
	s = p.Serve()
	seen := map[testkit.JSON]bool{}
	for offset := testkit.JSON("0"); offset != ""; {
		page := s.OK("list_unexposed_tables", `{"search":"MORE","offset":`+string(offset)+`}`)
		if len(page) > 2000 || page.Get("tables").Len() == 0 {
			t.Fatalf("got %s", page)
		}
		for _, name := range page.Get("tables").Pluck("name") {
			seen[name] = true
		}
		offset = page.Get("next_offset")
	}
	wireEqual(t, "tables on all pages", len(seen), 100)
}

func TestLintManifestReadsTheFileAsItIsNow(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	good, s := p.Read(generateFile), p.Serve()
	wireHas(t, string(s.OK("lint_manifest", "")), `"ok":true,"errors":0`)
	p.Write(generateFile, strings.Replace(good, `"name": "id"`, `"name": "gone"`, 1))
	wireHas(t, string(s.OK("lint_manifest", "")), `"ok":false`, `"line":10`, "gone")
	p.Write(generateFile, strings.Replace(good, `"fields"`, `"feilds"`, 1))
	wireHas(t, string(s.OK("lint_manifest", "")), `"ok":false`, "feilds")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	p.Write(generateFile, strings.Replace(good, "app.db", "postgres://u:hunter2@"+listener.Addr().String()+"/d", 1))
	wireHas(t, string(s.OK("lint_manifest", "")), `"ok":false`, "connections.main")
	wireLacks(t, s.Transcript(), "hunter2")
}

func TestManifestToolsAreAnAdminsAndTakeNoName(t *testing.T) {
	p, _ := generateProject(t, generateUsers)
	wireLacks(t, generateTools(p.Serve(testkit.Args("--user", "bob")))+generateTools(testkit.NewProject(t).Serve()), "lint_manifest", "list_unexposed_tables")
	p.Write(generateFile, strings.Replace(p.Read(generateFile), "list_tag", "list_unexposed_tables", 1))
	s := p.Serve()
	wireEqual(t, "tools of that name", strings.Count(generateTools(s), "list_unexposed_tables"), 1)
	wireEqual(t, "the manifest's own", s.OK("list_unexposed_tables", "").Get("rows"), `[{"id":7}]`)
}
