package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const compactFolds = "list_records read_record aggregate_records create_record update_record delete_record"

func TestCompactFolds(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		questionShop(p, db)
		db.Exec(`DELETE FROM bill WHERE id > 2`)
		p.Env = append(p.Env, "POSTERN_SURFACE=compact")
		s := guardedServe(p, "ana")
		wireEqual(t, "tools", strings.Join(s.ToolNames(), " "), compactFolds+" list_resources describe_resource list_changes undo_change read_skill")
		toolListCheck(t, s, 9)
		for _, c := range [][4]string{
			{"create_record", `"values": {"id": 7, "client_id": 1, "total": "0.10"}`, "row", `{"id":7,"client_id":1,"total":"0.10","memo":null}`},
			{"update_record", `"key": {"id": 7}, "values": {"memo": "secret"}, "clear": ["client_id"]`, "row", `{"id":7,"client_id":null,"total":"0.10","memo":"***"}`},
			{"update_record", `"key": "{\"id\": 7}", "values": "{\"total\": 0.2}"`, "changed", `["total"]`},
			{"read_record", `"key": 1, "columns": ["client.email"]`, "client.email", `"a@***"`},
			{"list_records", `"columns": ["id"], "order": "total", "format": "table"`, "rows", `[[7],[1],[2]]`},
			{"aggregate_records", `"metrics": [{"fn": "sum", "field": "total"}]`, "rows", `[{"sum_total":"3.20"}]`},
			{"delete_record", `"key": {"id": 7}, "confirm": true`, "id", "7"},
		} {
			wantExactly(t, c[0], s.OK(c[0], `{"resource": "bill", `+c[1]+`}`).Get(c[2]), c[3])
		}
		wireEqual(t, "the journal", guardedTrail(p, "tool"), "create_bill\nupdate_bill\nupdate_bill\ndelete_bill")
		for _, c := range [][3]string{
			{"delete_record", `"key": 1`, "confirm"}, {"read_record", `"key": 2`, "not found"}, {"read_record", `"id": 1`, `"id"`},
			{"read_record", `"key": {"id": 1, "name": "mine"}`, "exactly these fields"}, {"update_record", `"key": 1, "name": "x"`, `"name"`},
			{"update_record", `"key": 1, "values": {"id": 9}`, "cannot change"}, {"update_record", `"key": 1, "values": {"rep": 2}`, "no field"},
			{"delete_record", `"confirm": true`, "required"}, {"create_record", `"values": [1]`, "object"},
		} {
			s.Refused(c[0], `{"resource": "client", `+c[1]+`}`, c[2])
		}
		s.Refused("list_records", `{}`, "resource")
		wireEqual(t, "a folded tool by its id", listedIDs(s.OK("list_bill", `{}`)), "1 2")
		detail := s.OK("describe_resource", `{"slug": "bill"}`)
		wireEqual(t, "usage", detail.Get("usage").Len(), 6)
		wireHas(t, string(detail.Get("tools")), strings.Fields(compactFolds)...)
		wireLacks(t, s.Transcript(), "secret")
	})
}

func TestCompactHasNoRightsOfItsOwn(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		questionShop(p, db)
		p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), "{",
			`{"permissions": {"staff": {"update_bill": "deny", "delete_bill": "deny", "delete_client": "deny"}},`, 1))
		wireEqual(t, "a fold on the typed surface", wireCode(guardedServe(p, "ana").Call("list_records", `{"resource": "bill"}`).Err), -32602)
		p.Env = append(p.Env, "POSTERN_SURFACE=compact")
		s := guardedServe(p, "ana")
		for _, c := range [][3]string{{"list_records", "vault", ""}, {"update_record", "bill", `, "key": 1, "values": {"total": 9}`}, {"read_record", "vault", `, "bad": 1`}} {
			denied, unknown := s.Call(c[0], `{"resource": "`+c[1]+`"`+c[2]+`}`), s.Call(c[0], `{"resource": "zzzzz"`+c[2]+`}`)
			wireEqual(t, c[0], wireCode(denied.Err), -32602)
			wireEqual(t, c[0], strings.Replace(fmt.Sprint(denied.Err), c[1], "zzzzz", 1), fmt.Sprint(unknown.Err))
		}
		wireLacks(t, fmt.Sprint(s.Call("list_records", `{"resource": "vaults"}`).Err), `"vault"`)
		wireHas(t, fmt.Sprint(s.Call("list_records", `{"resource": "bills"}`).Err), `"bill"`)
		wireEqual(t, "delete is listed", slices.Contains(s.ToolNames(), "delete_record"), false)
		wireHas(t, fmt.Sprint(s.Call("delete_record", `{"resource": "bill", "key": 1, "confirm": true}`).Err), "Unknown tool")
		wireLacks(t, string(s.OK("describe_resource", `{"slug": "bill"}`)), "update_record", "delete_record")
		wireEqual(t, "the trail", guardedTrail(p, "tool reason"), "list_vault floor\nupdate_bill matrix\ndelete_record matrix")
		wireEqual(t, "rows", db.Query(`SELECT count(*) FROM bill WHERE id = 1 AND total = 1 AND deleted_at IS NULL`), "1")
	})
}

func TestCompactFoldsOfManyRows(t *testing.T) {
	p := policyProject(t)
	compact := strings.Replace(policyBulk(), `"settings": {`, `"settings": { "surface": "compact",`, 1)
	p.Write("mcp.config.json", compact)
	s := guardedServe(p, "ana")
	toolListCheck(t, s, 13)
	wireHas(t, s.Instructions(), "update_many_records or delete_many_records or upsert_records or batch.")
	wireHas(t, s.OK("describe_resource", `{"slug": "note"}`).Get("usage.upsert_records").Str(), "with the body of an existing one")
	results := s.OK("batch", `{"confirm": true, "steps": [
		{"tool": "upsert_records", "arguments": {"resource": "note", "rows": [{"body": "new"}]}},
		{"tool": "update_many_records", "arguments": {"resource": "note", "filters": {"body": "new"}, "set": {"body": "one"}}},
		{"tool": "delete_many_note", "arguments": {"filters": {"body": "one"}}}]}`).Get("results")
	wireEqual(t, "counts", results.Get("0.created")+results.Get("1.updated")+results.Get("2.deleted"), "112")

	// A manifest's own tool keeps a fold's name, and the tools of that verb keep theirs.
	p.Write("mcp.config.json", strings.Replace(compact, `"id": "read_note"`, `"id": "upsert_records"`, 1))
	s = guardedServe(p, "ana")
	wireHas(t, strings.Join(s.ToolNames(), " "), "upsert_note", "update_many_records")
	wireEqual(t, "the read", s.OK("upsert_records", `{"id": 2}`).Get("body").Str(), "two")
}

func TestCompactListStaysSmall(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	var tables []string
	var script strings.Builder
	for i := range 300 {
		tables = append(tables, fmt.Sprintf("table_%03d", i))
		fmt.Fprintf(&script, `CREATE TABLE %s (id INTEGER PRIMARY KEY, rep_id, customer_id, total, placed_at, note);`, tables[i])
	}
	p.SQL("shop.db", script.String())
	p.Env = append(p.Env, "POSTERN_SURFACE=compact")
	serve := func(verbs, more string, tools, bytes int) *testkit.Session {
		p.Write("mcp.config.json", strings.NewReplacer(`"tools": [`, `"tools": [`+more, `"verb": "upsert"`, `"verb": "upsert", "match": "id"`).
			Replace(sizeManifest(tables, strings.Fields(verbs)...)))
		s := p.Serve()
		if list := s.Request("tools/list", "").Result.Get("tools"); len(list) > bytes || list.Len() != tools {
			t.Errorf("%d tools take %d bytes", list.Len(), len(list))
		}
		return s
	}
	const verbs = "list read aggregate create update delete import"
	serve(verbs, "", 13, 8700).Close()
	s := serve(verbs+" update_many delete_many upsert", `{"id": "batch", "kind": "batch", "program": "Sales"},`, 17, 11_700)
	var slugs []string
	pages := 0
	for cursor := testkit.JSON("null"); cursor != "" && pages < 300; pages++ {
		page := s.OK("list_resources", `{"cursor": `+string(cursor)+`}`)
		wireEqual(t, "a page fits", len(page) <= 25_000, true)
		slugs, cursor = append(slugs, skillsJoin(page.Get("resources").Pluck("slug"))), page.Get("next_cursor")
	}
	wireEqual(t, "pages", pages, 2)
	wireEqual(t, "slugs", strings.Join(slugs, " "), strings.Join(tables, " "))
	wireEqual(t, "a search", s.OK("list_resources", `{"search": "Table 29"}`).Get("resources").Len(), 10)
	wireEqual(t, "a bad cursor", wireCode(s.Call("list_resources", `{"cursor": "x"}`).Err), -32602)
	wireEqual(t, "the last table", s.OK("list_records", `{"resource": "table_299"}`).Get("total").Int(), 0)
}
