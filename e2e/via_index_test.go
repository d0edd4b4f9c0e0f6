package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// With an index on each via column, a database may go from the caller's parents to their children.
func TestAnIndexUnderViaChangesNoAnswer(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		caseless := map[string]string{"sqlite": "COLLATE NOCASE"}[db.Engine]
		db.Exec(`CREATE TABLE shop (code varchar(9) ` + caseless + ` PRIMARY KEY, rep integer, is_open integer, deleted_at varchar(30));
			CREATE TABLE shelf (id integer PRIMARY KEY, shop_code varchar(9)); CREATE TABLE box (id integer PRIMARY KEY, shelf_id integer, weight integer);
			INSERT INTO shop VALUES ('a', 1, 1, NULL), ('b', 2, 1, NULL), ('closed', 1, 0, NULL), ('gone', 1, 1, '2020-01-01');
			INSERT INTO shelf VALUES (1, 'a'), (2, 'A'), (3, 'b'), (4, 'closed'), (5, 'gone'), (6, 'none'), (7, NULL);
			INSERT INTO box SELECT id, id, 10 * id FROM shelf; INSERT INTO box VALUES (8, 1, 80), (9, NULL, 90)`)
		guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("shop", "code text", `deleted_at text "expose": false`)+
			guardedFields("shelf", "id integer", `shop_code text "references": "shop.code"`)+guardedFields("box", "id integer", `shelf_id integer "references": "shelf.id"`, "weight integer")+`},
			"scope": {"shop": {"owner_column": "rep", "read_if": "is_open = 1"}, "shelf": {"via": "shop_code"}, "box": {"via": "shelf_id"}},`,
			`{"id": "aggregate_box", "verb": "aggregate", "entity": "box", "program": "Data"}, {"id": "sql", "kind": "sql", "program": "Data"},
			{"id": "update_many_box", "verb": "update_many", "entity": "box", "program": "Data"},`, "shop", "shelf", "box")
		if db.Engine == "sqlite" {
			db.Exec(`CREATE TRIGGER give_away AFTER UPDATE OF weight ON box WHEN new.weight = 0 BEGIN UPDATE box SET shelf_id = 3 WHERE id = new.id; END`)
		}
		answers := func() string {
			ana := guardedServe(p, "ana")
			const all = `"where": [{"field": "weight", "op": ">", "value": 0}]`
			if db.Engine == "sqlite" {
				ana.Refused("update_many_box", `{`+all+`, "set": {"weight": 0}, "confirm": true}`, "would not belong to any shelf")
			}
			ids := func(tool, args string) string { return "<" + listedIDs(ana.OK(tool, "{"+args+"}")) + ">" }
			sql := func(text string) string { return string(ana.OK("sql", `{"sql": "`+text+`"}`).Get("rows")) }
			return strings.Join([]string{
				string(ana.OK("list_shelf", `{"columns": ["id"]}`).Get("rows")), string(ana.OK("list_box", `{"columns": ["id"], "order": "weight desc"}`).Get("rows")),
				string(ana.OK("list_box", `{"limit": 1}`).Get("total")), string(ana.OK("aggregate_box", `{"metrics": [{"fn": "sum", "field": "weight"}]}`).Get("rows")),
				ids("list_shelf", `"filters": {"box.weight": 80}`), ids("list_shelf", `"filters": {"box.weight": 30}`), ids("list_box", `"filters": {"shelf.shop.code": "b"}`),
				ids("list_shelf", `"where": [{"field": "box", "op": "not_exists", "where": [{"field": "weight", "op": "in", "values": [20, 30]}]}]`),
				ids("list_shelf", `"any": [{"field": "box.weight", "op": "=", "value": 30}, {"field": "id", "op": "=", "value": 1}]`),
				sql("SELECT sum(weight) FROM box"), sql("SELECT id FROM box WHERE 900 / (weight - 30) <> 0 ORDER BY id"), // the box of 30 is Bob's
				sql("SELECT s.id, count(b.id) FROM shelf s LEFT JOIN box b ON b.shelf_id = s.id AND b.weight <> 20 GROUP BY s.id ORDER BY s.id"),
				string(ana.OK("update_many_box", `{`+all+`, "set": {"weight": 1}, "dry_run": true}`).Get("count")),
			}, " ")
		}
		want := `[{"id":1},{"id":2}] [{"id":8},{"id":2},{"id":1}] 3 [{"sum_weight":110}] <1> <> <> <1> <1> [[110]] [[1],[2],[8]] [[1,2],[2,0]] 3`
		if db.Engine == "postgres" { // where A is not a
			want = `[{"id":1}] [{"id":8},{"id":1}] 2 [{"sum_weight":90}] <1> <> <> <1> <1> [[90]] [[1],[8]] [[1,2]] 2`
		}
		wireEqual(t, "with no index", answers(), want)
		db.Exec(`CREATE INDEX by_shop ON shelf (shop_code); CREATE INDEX by_shelf ON box (shelf_id); CREATE INDEX by_weight ON box (weight)`)
		wireEqual(t, "with indexes", answers(), want)
	})
}
