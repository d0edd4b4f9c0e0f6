package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// undoID returns the id of a write's journal entry.
func undoID(result testkit.JSON) string {
	return cmp.Or(result.Get("change_id"), result.Get("import_id")).Str()
}

func undoArgs(id string) string { return `{"change_id": "` + id + `", "confirm": true}` }

// undoDump returns every cell of some tables, each with its type where the engine lets that vary.
func undoDump(db *testkit.Database, tables ...string) string {
	var dump []string
	for _, table := range tables {
		cells := "*"
		if db.Engine == "sqlite" {
			cells = db.Query(`SELECT group_concat(format('typeof("%w"), quote("%w"), hex("%w")', name, name, name)) FROM pragma_table_xinfo('` + table + `')`)
		}
		dump = append(dump, table, db.Query(`SELECT `+cells+` FROM "`+table+`" ORDER BY id`))
	}
	return strings.Join(dump, "\n")
}

// undoRefused checks that an undo is refused in words that hold each of want, and that it changes nothing.
func undoRefused(t *testing.T, s *testkit.Session, db *testkit.Database, id, tables string, want ...string) string {
	t.Helper()
	state := func() string {
		return undoDump(db, strings.Fields(tables)...) + "\n" + db.Query(`SELECT count(*) FROM postern_changes`)
	}
	before := state()
	text := s.Refused("undo_change", undoArgs(id), want...)
	guardedSame(t, "after a refused undo", state(), before)
	return text
}

// undoShop has items with a hidden and a masked column, parts that refer to them, and tags that do so only
// in the manifest.
func undoShop(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE item (id {serial}, rep integer, unit integer, sku varchar(9) UNIQUE, title varchar(20),
			email varchar(40), secret varchar(20) DEFAULT 'SECRET', photo {blob}, qty integer, twice integer GENERATED ALWAYS AS (qty * 2) STORED);
		CREATE TABLE part (id {serial}, item_id integer, label varchar(9), FOREIGN KEY (item_id) REFERENCES item (id));
		CREATE TABLE tag (id {serial}, item_id integer);
		CREATE TABLE log (body varchar(9));
		INSERT INTO item (rep, unit, sku, title, email, secret, qty) VALUES (1, 10, 'A', 'Axe', 'a@SECRET.example', 'SECRET 1', 1),
			(1, 10, 'B', 'Bow', NULL, NULL, 2), (1, 10, 'C', 'Cup', NULL, 'SECRET 3', 3), (2, 30, 'D', 'Dye', NULL, NULL, 4)`)
	undoShopManifest(p, guardedUsers)
}

func undoShopManifest(p *testkit.Project, users string) {
	guardedManifest(p, users+`"fields": {`+
		guardedFields("item", "id integer", "sku varchar(9)", "title varchar(20)", `email varchar(40) "pii": true`, "photo blob", "qty integer", "twice integer")+
		guardedFields("part", "id integer", "item_id integer")+guardedFields("tag", "id integer", `item_id integer "references": "item.id"`)+
		`"log": [{"name": "body", "type": "varchar(9)", "expose": true}]},
		"scope": {"item": {"owner_column": "rep", "unit_column": "unit"}, "part": {"exempt": true}, "tag": {"exempt": true}, "log": {"exempt": true}},`,
		`{"id": "import_item", "verb": "import", "entity": "item", "program": "Data"},
		{"id": "create_log", "verb": "create", "entity": "log", "program": "Data"},`, "item", "part", "tag")
}

func TestUndoRestoresExactlyAfterARestart(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		undoShop(p, db)
		if db.Engine == "postgres" {
			db.Exec(`ALTER TABLE item ALTER id SET GENERATED ALWAYS`)
		}
		first := guardedServe(p, "ana")
		var ids, states []string
		for _, w := range [][2]string{
			{"update_item", `{"id": 1, "photo": "AP8A/g==", "qty": 9, "email": "b@SECRET.example", "clear": ["title"]}`},
			{"create_item", `{"sku": "E"}`},
			{"delete_item", `{"id": 1, "confirm": true}`},
			{"import_item", `{"rows": [{"sku": "F"}, {"sku": "A", "qty": 5}]}`},
		} {
			states, ids = append(states, undoDump(db, "item")), append(ids, undoID(first.OK(w[0], w[1])))
		}
		first.Close()
		s := guardedServe(p, "ana")
		s.Tools()
		s.Refused("delete_import", `{"import_id": "`+ids[1]+`", "confirm": true}`, "undo_change")
		s.Refused("undo_change", `{"change_id": "`+ids[3]+`"}`, "confirm")
		guardedSame(t, "rows", s.OK("delete_import", `{"import_id": "`+ids[3]+`", "confirm": true}`).Get("rows"), "2")
		for i := 2; i >= 0; i-- {
			s.OK("undo_change", `{"change_id": "`+ids[i]+`", "dry_run": true}`)
			guardedSame(t, "after a dry run", undoDump(db, "item"), states[i+1])
			undo := undoID(s.OK("undo_change", undoArgs(ids[i])))
			guardedSame(t, "after an undo", undoDump(db, "item"), states[i])
			guardedSame(t, "its entry", db.Query(`SELECT op, login, undoes FROM postern_changes WHERE id = '`+undo+`'`), "undo|ana|"+ids[i])
			undoRefused(t, s, db, ids[i], "item", "undone already")
			undoRefused(t, s, db, undo, "item", "An undo cannot be undone")
		}
		guardedLacks(t, "the transcripts", first.Transcript()+s.Transcript(), "SECRET", "secret")
	})
}

func TestUndoRefusesAndNamesTheRows(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		undoShop(p, db)
		s := guardedServe(p, "ana")
		do := func(tool, args string) string { return undoID(s.OK(tool, args)) }
		// blocked checks that an undo is refused while the application's work stands, and goes through after.
		blocked := func(id, work, back string, want ...string) {
			t.Helper()
			db.Exec(work)
			undoRefused(t, s, db, id, "item part tag", want...)
			db.Exec(back)
			s.OK("undo_change", undoArgs(id))
		}
		const edit, drop = `{"id": 1, "title": "x"}`, `{"id": 3, "confirm": true}`
		start := undoDump(db, "item")

		first, second := do("update_item", edit), do("update_item", `{"id": 1, "title": "y"}`)
		undoRefused(t, s, db, first, "item", "row 1 of item has been edited since")
		s.OK("undo_change", undoArgs(second))
		// A right guess at a masked value must read like a wrong one.
		var texts []string
		masked := do("update_item", `{"id": 1, "email": "m@SECRET.example"}`)
		for _, guess := range []string{"m@SECRET.example", "z@SECRET.example"} {
			id := do("update_item", `{"id": 1, "email": "`+guess+`"}`)
			texts = append(texts, undoRefused(t, s, db, masked, "item", "edited since"))
			s.OK("undo_change", undoArgs(id))
		}
		guardedSame(t, "a right guess", texts[0], texts[1])
		s.OK("undo_change", undoArgs(first)) // whose column the later change did not set
		s.OK("undo_change", undoArgs(masked))
		blocked(do("update_item", edit), `UPDATE item SET title = 'X' WHERE id = 1`, `UPDATE item SET title = 'x' WHERE id = 1`, "edited since")
		blocked(do("update_item", edit), `UPDATE item SET id = 99 WHERE id = 1`, `UPDATE item SET id = 1 WHERE id = 99`, "row 1 of item has been deleted since")
		blocked(do("update_item", edit), `UPDATE item SET rep = 2 WHERE id = 1`, `UPDATE item SET rep = 1 WHERE id = 1`, "row 1 of item has been deleted since")
		blocked(do("delete_item", drop), `INSERT INTO item (id) VALUES (3)`, `DELETE FROM item WHERE id = 3`, "row 3 of item has a key that is taken again")
		blocked(do("delete_item", drop), `INSERT INTO item (id, sku) VALUES (50, 'C')`, `DELETE FROM item WHERE id = 50`, `row 3 of item had a value of "sku" that is taken`)
		blocked(do("update_item", `{"id": 1, "sku": "Z"}`), `INSERT INTO item (id, sku) VALUES (50, 'A')`, `DELETE FROM item WHERE id = 50`, "row 1 of item", `"sku"`)
		for _, child := range []string{"part", "tag"} {
			made := s.OK("create_item", `{"sku": "N"}`)
			blocked(undoID(made), fmt.Sprintf(`INSERT INTO %s (item_id) VALUES (%s)`, child, made.Get("id")), `DELETE FROM `+child,
				fmt.Sprintf(`row %s of item has rows of %q`, made.Get("id"), child))
		}
		// An earlier change's undo is an edit too, which the undo of a later one must not overwrite.
		db.Exec(`INSERT INTO part (id, item_id) VALUES (60, 1)`)
		early := do("update_part", `{"id": 60, "item_id": 2}`)
		db.Exec(`UPDATE part SET item_id = 4`)
		late := do("update_part", `{"id": 60, "item_id": 2}`)
		s.OK("undo_change", undoArgs(early))
		undoRefused(t, s, db, late, "part", "row 60 of part has been edited since")

		batch := do("import_item", `{"rows": [{"sku": "P"}, {"sku": "Q"}, {"sku": "R"}]}`)
		blocked(batch, `UPDATE item SET qty = 1 WHERE sku IN ('Q', 'R')`, `UPDATE item SET qty = NULL WHERE sku IN ('Q', 'R')`,
			"row "+db.Query(`SELECT id FROM item WHERE sku = 'Q'`)+" of", "row "+db.Query(`SELECT id FROM item WHERE sku = 'R'`)+" of")

		db.Exec(`INSERT INTO part (id, item_id) VALUES (70, 3), (71, 3); INSERT INTO tag VALUES (70, 3)`)
		deleted, moved := do("delete_part", `{"id": 70, "confirm": true}`), do("update_part", `{"id": 71, "item_id": 1}`)
		tag, parent := do("delete_tag", `{"id": 70, "confirm": true}`), do("delete_item", drop)
		undoRefused(t, s, db, deleted, "part", `row 70 of part needs a row of "item" that is gone`)
		undoRefused(t, s, db, moved, "part", `row 71 of part needs a row of "item" that is gone`)
		customText(t, s.OK("undo_change", undoArgs(tag)).Get("note").Str(), []string{"does not exist"})
		for _, id := range []string{parent, deleted, moved} {
			s.OK("undo_change", undoArgs(id))
		}
		guardedSame(t, "items", undoDump(db, "item"), start)

		logged := s.OK("create_log", `{"body": "x"}`)
		customText(t, logged.Get("note").Str(), []string{"cannot be undone"})
		undoRefused(t, s, db, undoID(logged), "item", "no key", "cannot be undone")
		guardedLacks(t, "the transcript", s.Transcript(), "SECRET", "secret")
	})
}

func TestUndoAfterTheTableChanged(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		undoShop(p, db)
		db.Exec(`INSERT INTO part VALUES (1, 1, 'one'), (2, 1, 'two'), (3, 1, 'three')`)
		s := guardedServe(p, "ana")
		do := func(tool, args string) string { return undoID(s.OK(tool, args)) }
		made, moved := do("create_part", `{"item_id": 1}`), do("update_part", `{"id": 3, "item_id": 2}`)
		one, two := do("delete_part", `{"id": 1, "confirm": true}`), do("delete_part", `{"id": 2, "confirm": true}`)

		db.Exec(`ALTER TABLE part ADD added integer; UPDATE part SET added = 5`)
		undoRefused(t, s, db, made, "part", "row 4 of part", "added since")
		s.OK("undo_change", undoArgs(moved))
		s.OK("undo_change", undoArgs(one))
		db.Exec(`ALTER TABLE part RENAME COLUMN label TO caption`)
		undoRefused(t, s, db, two, "part", "row 2 of part", "renamed")
		guardedSame(t, "parts", db.Query(`SELECT * FROM part WHERE id < 4 ORDER BY id`), "1|1|one|NULL\n3|1|three|5")
		db.Exec(`ALTER TABLE part DROP COLUMN caption; ALTER TABLE part DROP COLUMN added`)
		customText(t, s.OK("undo_change", undoArgs(two)).Get("note").Str(), []string{"dropped since"})
		s.OK("undo_change", undoArgs(made))
		guardedSame(t, "parts", db.Query(`SELECT * FROM part ORDER BY id`), "1|1\n2|1\n3|1")
		guardedLacks(t, "the transcript", s.Transcript(), "label", "caption")
	})
}

// undoStamped has the database keep a time and a counter on every update, and move due when the state changes.
var undoStamped = map[string]string{
	"sqlite": `CREATE TRIGGER a AFTER UPDATE ON doc BEGIN UPDATE doc SET touched = strftime('%Y-%m-%d %H:%M:%f', 'now') WHERE id = NEW.id; END;
		CREATE TRIGGER b AFTER UPDATE OF title ON doc BEGIN UPDATE doc SET version = OLD.version + 1 WHERE id = NEW.id; END;
		CREATE TRIGGER c AFTER UPDATE ON doc WHEN NEW.state > OLD.state BEGIN UPDATE doc SET due = CURRENT_TIMESTAMP WHERE id = NEW.id; END`,
	"postgres": `CREATE EXTENSION moddatetime;
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.touched := now();
			IF NEW.title <> OLD.title THEN NEW.version := OLD.version + 1; END IF;
			IF NEW.state > OLD.state THEN NEW.due := now(); END IF; RETURN NEW; END $$;
		CREATE TRIGGER a BEFORE UPDATE ON doc FOR EACH ROW EXECUTE FUNCTION f();
		CREATE TRIGGER b BEFORE UPDATE ON doc FOR EACH ROW EXECUTE FUNCTION moddatetime(changed)`,
	"mysql": `ALTER TABLE doc MODIFY changed DATETIME(6) ON UPDATE CURRENT_TIMESTAMP(6);
		CREATE TRIGGER a BEFORE UPDATE ON doc FOR EACH ROW SET NEW.touched = NOW(6),
			NEW.version = IF(NEW.title <> OLD.title, OLD.version + 1, NEW.version), NEW.due = IF(NEW.state > OLD.state, NOW(), NEW.due)`,
}

func TestUndoOverlooksWhatTheDatabaseMaintains(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE doc (id {serial}, title varchar(9), state integer DEFAULT 0, version integer DEFAULT 1,
			touched {datetime}, changed {datetime}, due {datetime}); INSERT INTO doc (title, due) VALUES ('old', '2020-01-01 00:00:00')`)
		db.Exec(undoStamped[db.Engine])
		guardedManifest(p, `"fields": {`+guardedFields("doc", "id integer", "title varchar(9)", "state integer")+`},`, "", "doc")
		s := p.Serve()
		do := func(tool, args string) string { return undoID(s.OK(tool, args)) }
		ids := []string{do("create_doc", `{"id": 2, "title": "a"}`), do("update_doc", `{"id": 2, "title": "b"}`),
			do("update_doc", `{"id": 2, "title": "c"}`), do("delete_doc", `{"id": 2, "confirm": true}`)}
		for i, want := range []string{"c", "b", "a", ""} {
			s.OK("undo_change", undoArgs(ids[3-i]))
			guardedSame(t, "the title", db.Query(`SELECT title FROM doc WHERE id = 2`), want)
		}

		made := do("create_doc", `{"id": 3, "title": "a"}`)
		db.Exec(`UPDATE doc SET state = state WHERE id = 3`)
		guardedSame(t, "stamped", db.Query(`SELECT count(touched) FROM doc WHERE id = 3`), "1")
		s.OK("undo_change", undoArgs(made))

		// A time that a trigger sets only now and then is one that a person can edit, and their edit stays.
		closed := do("update_doc", `{"id": 1, "state": 1}`)
		db.Exec(`UPDATE doc SET due = '2031-01-01 00:00:00'`)
		s.OK("undo_change", undoArgs(closed))
		guardedSame(t, "their edit", db.Query(`SELECT state FROM doc WHERE due > '2030-12-31 00:00:00' AND id = 1`), "0")
	})
}

func TestUndoIsForTheAuthorOrAnAdmin(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		undoShop(p, db)
		users := strings.Replace(guardedUsers, `"guest":`, `"chief": {"id": 7, "groups": ["staff", "leads", "chiefs"], "units": [10]}, "guest":`, 1)
		users = strings.Replace(users, `"admins": {`, `"chiefs": {"programs": ["ProgramForm"]}, "admins": {`, 1)
		undoShopManifest(p, users)
		ana, bob, uma, chief := guardedServe(p, "ana"), guardedServe(p, "bob"), guardedServe(p, "uma"), guardedServe(p, "chief")
		anas, bobs := undoID(ana.OK("update_item", `{"id": 1, "title": "x"}`)), undoID(bob.OK("update_item", `{"id": 4, "title": "x"}`))
		umas := undoID(uma.OK("update_item", `{"id": 2, "title": "x"}`))
		unknown := ana.Refused("undo_change", undoArgs("0000000000000000000a"), "not found")
		hidden := func(what string, s *testkit.Session, id string) {
			t.Helper()
			guardedSame(t, what, undoRefused(t, s, db, id, "item"), unknown)
			guardedSame(t, what, s.Refused("delete_import", `{"import_id": "`+id+`", "dry_run": true}`), unknown)
		}
		hidden("someone else's", bob, anas)
		hidden("someone else's, in scope", uma, anas)
		hidden("someone else's, to one's own row", ana, umas)
		hidden("an admin out of scope", chief, bobs)
		guardedLacks(t, "a guest's tools", strings.Join(guardedServe(p, "guest").ToolNames(), " "), "undo_change", "delete_import")

		undoShopManifest(p, users+`"permissions": {"staff": {"update_item": "deny"}},`)
		hidden("the tool lost", guardedServe(p, "ana"), anas)
		undoShopManifest(p, strings.Replace(users, `"id": 3, "groups": ["staff", "leads"]`, `"id": 3, "groups": ["staff"]`, 1))
		hidden("the row lost", guardedServe(p, "uma"), umas)

		hidden("an admin's undo", ana, undoID(chief.OK("undo_change", undoArgs(anas))))
		guardedServe(p, "root").OK("undo_change", undoArgs(bobs))
		guardedSame(t, "titles", db.Query(`SELECT title FROM item ORDER BY id`), "Axe\nx\nCup\nDye")
	})
}

func TestUndoKeepsToTeamsRolesAndPlans(t *testing.T) {
	eachLedger(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		before, ben, olga := undoDump(db, "entry", "budget"), guardedServe(p, "ben"), guardedServe(p, "olga")
		soft := undoID(ben.OK("delete_entry", `{"team": "north", "id": 2, "confirm": true}`))
		budget := undoID(olga.OK("create_budget", `{"team": "north", "account_id": 1, "amount": 5}`))
		south := undoID(olga.OK("update_entry", `{"team": "south", "id": 6, "memo": "x"}`))
		guardedSame(t, "lines under a deleted entry", teamIDs(ben, "list_line", "north", ""), "[]")
		admin := []string{`["AllEntries"]`, `["AllEntries", "ProgramForm"]`}
		for _, c := range []struct {
			user, id string
			edits    []string
		}{
			{"ben", soft, []string{`"north": "bookkeeper", "south"`, `"north": "viewer", "south"`}},
			{"ben", soft, []string{`"north": "bookkeeper", "south": "viewer"`, `"south": "bookkeeper"`}},
			{"ben", soft, []string{`Traders", "plan": "pro"`, `Traders", "plan": "lapsed"`}},
			{"olga", budget, []string{`Traders", "plan": "pro"`, `Traders", "plan": "free"`}},
			{"olga", budget, append([]string{`Traders", "plan": "pro"`, `Traders", "plan": "free"`}, admin...)},
			{"vera", budget, admin},
			{"vera", south, admin},
			{"nils", soft, admin},
		} {
			ledgerManifest(t, p, c.edits...)
			undoRefused(t, guardedServe(p, c.user), db, c.id, "entry budget", "not found")
		}
		ledgerManifest(t, p)
		ben, olga = guardedServe(p, "ben"), guardedServe(p, "olga")
		ben.OK("undo_change", undoArgs(soft))
		olga.OK("undo_change", undoArgs(budget))
		olga.OK("undo_change", undoArgs(south))
		guardedSame(t, "lines", teamIDs(ben, "list_line", "north", ""), "[2]")
		guardedSame(t, "tables", undoDump(db, "entry", "budget"), before)
	})
}

func TestUndoRaceHasOneWinner(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		undoShop(p, db)
		before, servers := undoDump(db, "item"), []*testkit.Session{guardedServe(p, "ana"), guardedServe(p, "ana")}
		for range 3 {
			for _, w := range [][2]string{
				{"delete_item", `{"id": 1, "confirm": true}`}, {"update_item", `{"id": 1, "qty": 5}`}, {"update_item", `{"id": 1, "qty": 1}`}, {"create_item", `{"sku": "N"}`},
			} {
				id := undoID(servers[0].OK(w[0], w[1]))
				var results [2]testkit.Result
				var wg sync.WaitGroup
				for i, s := range servers {
					wg.Go(func() { results[i] = s.Call("undo_change", undoArgs(id)) })
				}
				if wg.Wait(); results[0].IsError == results[1].IsError || results[0].Err != nil || results[1].Err != nil {
					t.Fatalf("two undos of %s:\n%s\n%s", w[0], results[0].Raw, results[1].Raw)
				}
				guardedSame(t, "entries", db.Query(`SELECT count(*) FROM postern_changes WHERE undoes = '`+id+`'`), "1")
			}
		}
		guardedSame(t, "items", undoDump(db, "item"), before)
	})
}

func TestUndoSaysWhatItCannotUndo(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	db.Exec(customSchema)
	p.Write("mcp.config.json", strings.Replace(customManifest([3]string{"zero", `{"sql": ["UPDATE acct SET balance = 0"]}`, customWrites}),
		`"namespaces": [{"tools": [`, `"scope": {"acct": {"exempt": true}},
		"namespaces": [{"tools": [{"id": "update_acct", "verb": "update", "entity": "acct", "program": "P"},`, 1))
	s := p.Serve()
	id := undoID(s.OK("zero", `{"confirm": true}`))
	undoRefused(t, s, db, id, "acct", "custom", "cannot be undone")
	undoRefused(t, guardedServe(p, "bo"), db, id, "acct", "not found")

	p = testkit.NewProject(t)
	db = p.SQL("app.db", `CREATE TABLE tag (id INTEGER PRIMARY KEY)`)
	p.Write(generateFile, strings.Replace(generateManifest(generateUsers), `"list_tag", "verb": "list"`, `"create_tag", "verb": "create"`, 1))
	s = p.Serve()
	s.OK("generate_resource", `{"model": "notes", "fromModel": false, "shared": true, "fields": [{"name": "a", "type": "text"}]}`)
	undoRefused(t, s, db, db.Query(`SELECT id FROM postern_changes`), "notes", "create_table", "cannot be undone")
}
