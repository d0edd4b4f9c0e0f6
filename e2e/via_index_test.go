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
			`{"id": "aggregate_box", "verb": "aggregate", "entity": "box", "program": "Data"},`, "shop", "shelf", "box")
		answers := func() string {
			ana := guardedServe(p, "ana")
			return strings.Join([]string{
				string(ana.OK("list_shelf", `{"columns": ["id"]}`).Get("rows")), string(ana.OK("list_box", `{"columns": ["id"], "order": "weight desc"}`).Get("rows")),
				string(ana.OK("list_box", `{"limit": 1}`).Get("total")), string(ana.OK("aggregate_box", `{"metrics": [{"fn": "sum", "field": "weight"}]}`).Get("rows")),
			}, " ")
		}
		want := `[{"id":1},{"id":2}] [{"id":8},{"id":2},{"id":1}] 3 [{"sum_weight":110}]`
		if db.Engine == "postgres" { // where A is not a
			want = `[{"id":1}] [{"id":8},{"id":1}] 2 [{"sum_weight":90}]`
		}
		wireEqual(t, "with no index", answers(), want)
		db.Exec(`CREATE INDEX by_shop ON shelf (shop_code); CREATE INDEX by_shelf ON box (shelf_id)`)
		wireEqual(t, "with indexes", answers(), want)
	})
}
