package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// viaChain makes client > bill > line. Rows 1 are ana's, 2 bob's, 3 under her deleted client, and 4 have no client.
// The keys are the database's own, or else only the manifest's references.
func viaChain(p *testkit.Project, db *testkit.Database, live bool) {
	keys, references := [2]string{}, [2]string{`"references": "client.id"`, `"references": "bill.id"`}
	if live {
		keys = [2]string{", FOREIGN KEY (client_id) REFERENCES client (id)", ", FOREIGN KEY (bill_id) REFERENCES bill (id)"}
		references = [2]string{`"desc": "Key."`, `"desc": "Key."`}
	}
	db.Exec(`CREATE TABLE client (id {serial}, rep integer, deleted_at date);
		CREATE TABLE bill (id {serial}, client_id integer, note varchar(20)` + keys[0] + `);
		CREATE TABLE line (id {serial}, bill_id integer, note varchar(20)` + keys[1] + `);
		INSERT INTO client VALUES (1, 1, NULL), (2, 2, NULL), (3, 1, '2020-01-01'), (5, 1, NULL);
		INSERT INTO bill VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c'), (4, NULL, 'd'), (5, 5, 'e');
		INSERT INTO line VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c'), (4, 4, 'd'), (5, NULL, 'e')`)
	guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("client", "id integer")+
		guardedFields("bill", "id integer", "client_id integer "+references[0], "note text")+
		guardedFields("line", "id integer", "bill_id integer "+references[1], "note text")+`},
		"scope": {"client": {"owner_column": "rep"}, "bill": {"via": "client_id"}, "line": {"via": "bill_id"}},`, aggregateTools("line"), "bill", "line")
}

func TestViaHoldsForEveryVerb(t *testing.T) {
	t.Parallel()
	for name, live := range map[string]bool{"foreign_keys": true, "references": false} {
		t.Run(name, func(t *testing.T) {
			testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
				viaChain(p, db, live)
				ana, bob, root := guardedServe(p, "ana"), guardedServe(p, "bob"), guardedServe(p, "root")
				for s, want := range map[*testkit.Session]string{ana: "1", bob: "2", root: "1 2 4 5"} {
					wireEqual(t, "lines", listedIDs(s.OK("list_line", `{}`)), want)
					wireEqual(t, "count", s.OK("aggregate_line", `{}`).Get("rows.0.count").Int(), len(strings.Fields(want)))
				}
				const table = `SELECT * FROM line ORDER BY id`
				before := db.Query(table)
				for _, c := range [][2]string{
					{"read_line", `{"id": %d}`}, {"update_line", `{"id": %d, "note": "x"}`}, {"update_line", `{"id": %d, "bill_id": 1}`},
					{"delete_line", `{"id": %d, "confirm": true}`}, {"create_line", `{"bill_id": %d}`}, {"update_line", `{"id": 1, "bill_id": %d}`},
				} {
					for id := 2; id <= 4; id++ {
						wireEqual(t, c[0], ana.Refused(c[0], fmt.Sprintf(c[1], id), "not found"), ana.Refused(c[0], fmt.Sprintf(c[1], 99)))
					}
				}
				ana.Refused("create_line", `{"note": "x"}`, `"bill_id" is required`)
				ana.Refused("create_line", `{"bill_id": null}`, `"bill_id" is required`)
				ana.Refused("create_line", `{"id": 2, "bill_id": 1}`, "chosen by the database")
				ana.Refused("update_line", `{"id": 1, "clear": ["bill_id"]}`, "cannot be cleared")
				root.Refused("create_line", `{"bill_id": 3}`, "not found")
				wireEqual(t, "after the refusals", db.Query(table), before)

				id := ana.OK("create_line", `{"bill_id": 1, "note": "new"}`).Get("id")
				wantExactly(t, "a move", ana.OK("update_line", `{"id": `+string(id)+`, "bill_id": 5}`).Get("changed"), `["bill_id"]`)
				ana.OK("delete_line", `{"id": `+string(id)+`, "confirm": true}`)
				bob.OK("update_line", `{"id": 2, "note": "bobs"}`)
				wireEqual(t, "ana's history", guardedTrail(p, "user kind", "--user", "ana"), strings.Repeat("ana denied\n", 24)+"ana create\nana update\nana delete")
				root.OK("create_line", `{"note": "loose"}`)
				root.OK("update_line", `{"id": 4, "clear": ["bill_id"]}`)
				wireHas(t, guardedTrail(p, "user kind table"), "root scope-bypass line")

				root.OK("update_bill", `{"id": 1, "client_id": 2}`)
				wireEqual(t, "lines follow their bill", listedIDs(ana.OK("list_line", `{}`))+"/"+listedIDs(bob.OK("list_line", `{}`)), "/1 2")
			})
		})
	}
}

func TestViaKeyThatTheAgentDoesNotGive(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE client (id integer PRIMARY KEY, rep integer, deleted_at date); INSERT INTO client VALUES (1, 1, NULL), (2, 2, NULL)`)
		for _, table := range []string{"hidden", "shown"} {
			db.Exec(`CREATE TABLE ` + table + ` (id {serial}, client_id integer DEFAULT 2, note varchar(9), FOREIGN KEY (client_id) REFERENCES client (id))`)
		}
		guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("client", "id integer")+guardedFields("hidden", "id integer", "note text")+
			guardedFields("shown", "id integer", "client_id integer", "note text")+`},
			"scope": {"client": {"owner_column": "rep"}, "hidden": {"via": "client_id"}, "shown": {"via": "client_id"}},`, "", "client", "hidden", "shown")
		ana, bob := guardedServe(p, "ana"), guardedServe(p, "bob")
		ana.Refused("create_hidden", `{"note": "ana"}`, "nothing was written")
		ana.Refused("create_shown", `{"note": "ana"}`, `"client_id" is required`)
		bob.OK("create_hidden", `{"note": "bob"}`)
		wireEqual(t, "ana's rows", listedIDs(ana.OK("list_hidden", `{}`)), "")
		bob.Refused("list_hidden", `{"columns": ["client.id"]}`, "no relation")
		db.Exec(`UPDATE client SET deleted_at = '2020-01-01'`)
		bob.Refused("create_hidden", `{"note": "unseen"}`, "nothing was written")
		wireEqual(t, "rows", db.Query(`SELECT note FROM hidden UNION ALL SELECT note FROM shown`), "bob")
	})
}

func TestViaCompositeKey(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE box (land varchar(2), num integer, rep integer, PRIMARY KEY (land, num));
			CREATE TABLE item (id {serial}, land varchar(2), num integer, FOREIGN KEY (land, num) REFERENCES box (land, num));
			INSERT INTO box VALUES ('pe', 1, 1), ('br', 1, 2), ('pe', 2, 2), ('br', 2, 1);
			INSERT INTO item VALUES (1, 'pe', 1), (2, 'br', 1), (3, 'pe', 2), (4, 'br', 2), (5, NULL, 1)`)
		guardedManifest(p, guardedUsers+`"fields": {"box": [{"name": "land", "pk": true, "expose": true}, {"name": "num", "type": "integer", "pk": true, "expose": true}],`+
			guardedFields("item", "id integer", "land text", "num integer")+`}, "scope": {"box": {"owner_column": "rep"}, "item": {"via": "num"}},`, "", "box", "item")
		s := guardedServe(p, "ana")
		wireEqual(t, "items", listedIDs(s.OK("list_item", `{}`)), "1 4")
		wantExactly(t, "children", s.OK("list_box", `{"include": ["item"], "columns": ["land", "item.id", "item.box.num"]}`).Get("rows"),
			`[{"land":"br","item":[{"id":4,"box.num":2}]},{"land":"pe","item":[{"id":1,"box.num":1}]}]`)
		s.Refused("update_item", `{"id": 1, "land": "br"}`, "not found")
		s.Refused("update_item", `{"id": 1, "clear": ["land"]}`, "cannot be cleared")
		s.Refused("create_item", `{"num": 1}`, `"land" is required`)
		s.Refused("create_item", `{"land": "pe", "num": 2}`, "not found")
		s.OK("update_item", `{"id": 1, "land": "br", "num": 2}`)
		wireEqual(t, "rows", db.Query(`SELECT land, num FROM item ORDER BY id`), "br|2\nbr|1\npe|2\nbr|2\nNULL|1")
	})
}

func TestViaFailsClosed(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE top (id integer PRIMARY KEY, up integer, rep integer, FOREIGN KEY (up) REFERENCES top (id));
			CREATE TABLE kid (id integer PRIMARY KEY, up integer, note varchar(9), rep integer, FOREIGN KEY (up) REFERENCES top (id));
			INSERT INTO top VALUES (1, NULL, 1), (2, NULL, 2); UPDATE top SET up = id;
			INSERT INTO kid VALUES (1, 1, 'secret', 1), (2, 1, 'secret', 2), (3, 2, 'secret', 1)`)
		serve := func(references, scope string) *testkit.Session {
			up := strings.TrimSpace("up integer " + references)
			if references == "" {
				up += ` "desc": "Key."`
			}
			guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("top", "id integer", up)+guardedFields("kid", "id integer", up, "note text")+
				`}, "scope": {`+scope+`},`, "", "kid")
			return guardedServe(p, "ana")
		}
		for _, references := range []string{"", `"references": "top.id"`} {
			for _, scope := range []string{
				`"kid": {"via": "up"}`, `"kid": {"via": "up"}, "top": {"via": "up"}`, `"kid": {"via": "note"}, "top": {"exempt": true}`,
				`"kid": {"via": "gone"}, "top": {"exempt": true}`,
			} {
				s := serve(references, scope)
				s.Call("list_kid", `{}`)
				s.Call("read_kid", `{"id": 1}`)
				s.Call("create_kid", `{"id": 9, "up": 1}`)
				s.Call("delete_kid", `{"id": 1, "confirm": true}`)
				s.Close()
				guardedLacks(t, references+scope, s.Transcript(), "secret", "-32603")
				wireEqual(t, "rows with "+references+scope, db.Query(`SELECT id FROM kid ORDER BY id`), "1\n2\n3")
				wireEqual(t, "lint with "+references+scope, p.Run("lint").Code, 1)
			}
			s := serve(`"references": "top.rep"`, `"kid": {"via": "up"}, "top": {"owner_column": "rep"}`)
			s.Refused("list_kid", `{}`, "not unique")
			s.Close()
			s = serve(references, `"kid": {"via": "up"}, "top": {"exempt": true}`)
			wireEqual(t, "under an exempt parent", listedIDs(s.OK("list_kid", `{}`)), "1 2 3")
			s.Close()
			s = serve(references, `"kid": {"via": "up", "owner_column": "rep"}, "top": {"owner_column": "rep"}`)
			wireEqual(t, "with an owner too", listedIDs(s.OK("list_kid", `{}`)), "1")
			s.Close()
		}
	})
}
