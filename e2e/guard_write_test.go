package e2e

import (
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const (
	closedIssue = "A closed issue cannot be edited."
	outOfSight  = "out of your sight"
	leadsOnly   = "The rule create_if of member"
)

// journalHas is the step that counts the journal's entries.
func journalHas(n string) scenarioStep {
	return scenarioStep{sql: `SELECT count(*) FROM postern_changes`, want: n}
}

func TestRulesHoldInWrites(t *testing.T) {
	runTrackerCases(t, []trackerCase{
		{name: "rows", steps: []scenarioStep{
			{call: `update_issue {"id": 3, "status": "open"}`, refused: true, present: closedIssue},
			{call: `update_issue {"id": 3, "status": "open", "dry_run": true}`, refused: true, present: closedIssue},
			{call: `update_issue {"id": 3, "title": "x"}`, user: "root", refused: true, present: closedIssue},
			{call: `update_issue {"id": 2, "project_id": 2}`, user: "bob", refused: true, present: "The rule update_if of issue", absent: "project_id"},
			{call: `update_issue {"id": 5, "title": "x"}`, refused: true, present: "Row not found"},
			{call: `update_issue {"id": 2, "private": 1}`, refused: true, present: outOfSight},
			{call: `create_issue {"project_id": 1, "status": "closed"}`, refused: true, present: "A new issue is open."},
			{call: `create_issue {"project_id": 1, "author_id": 2, "private": 1}`, refused: true, present: outOfSight},
			{call: `delete_issue {"id": 3, "confirm": true}`, refused: true, present: "delete_if"},
			{call: `delete_issue {"id": 6, "confirm": true}`, refused: true, present: "Row not found"},
			{call: `delete_note {"id": 4, "confirm": true}`, refused: true, present: "delete_if"},
			{call: `create_issue {"project_id": 2}`, refused: true, present: "not found"},
			{call: `create_note {"issue_id": 5}`, refused: true, present: "not found"},
			{call: `update_note {"id": 1, "issue_id": 6}`, refused: true, present: "not found"},
			{call: `update_note {"id": 2, "body": "x"}`, refused: true, present: "Row not found"},
			{call: `update_link {"id": 1, "clear": ["issue_id"]}`, refused: true, present: outOfSight},
			{cli: `audit --json --kind denied`, present: `"rule"`, absent: "caller."},
			{call: `update_issue {"id": 3, "status": "open"}`, user: "fay"},
			journalHas("1"),
			{sql: `SELECT count(*), sum(private), sum(project_id) FROM issue`, want: "6|2|7"},
		}},
		{name: "cells", steps: []scenarioStep{
			{call: `update_issue {"id": 2, "cost": "777.25"}`, refused: true, present: `read_if of the field "cost"`},
			{call: `update_issue {"id": 3, "clear": ["cost"]}`, user: "bob", refused: true, present: closedIssue},
			{call: `update_issue {"id": 2, "clear": ["cost"]}`, refused: true, present: `read_if of the field "cost"`},
			{call: `update_issue {"id": 2, "author_id": 1, "cost": 1}`, refused: true, present: `read_if of the field "cost"`},
			{call: `update_issue {"id": 1, "bonus": 1}`, refused: true, present: `no field "bonus"`},
			{call: `create_issue {"project_id": 1, "author_id": 2, "cost": 1}`, refused: true, present: `read_if of the field "cost"`},
			{call: `update_issue {"id": 1, "weight": 4}`, refused: true, present: `write_if of the field "weight"`},
			{call: `update_issue {"id": 1, "weight": 1}`, user: "bob", refused: true, present: "write_if"},
			{call: `update_issue {"id": 1, "weight": 3, "cost": 2}`, want: `{"row": {"weight": 3, "cost": "2.00"}}`},
			{call: `update_issue {"id": 1, "weight": 3, "title": "sent back"}`, user: "bob", want: `{"row": {"cost": null, "phone": "***0101"}}`},
			{call: `update_issue {"id": 2, "title": "x"}`, want: `{"row": {"cost": null, "phone": "***0102"}}`, present: withheldNote},
			// A write that is not kept gives no right to read.
			{call: `update_issue {"id": 2, "author_id": 1, "dry_run": true}`, want: `{"after": {"author_id": 1, "cost": null, "phone": "***0102"}}`},
			journalHas("3"),
		}},
		{name: "a dry run's subqueries", edits: []string{
			`"name": "user_id", "type": "integer", "pk": false,`,
			`"name": "user_id", "type": "integer", "read_if": "NOT EXISTS (SELECT 1 FROM member m WHERE m.id = member.id AND m.role = 'dev')",`,
		}, steps: []scenarioStep{
			{call: `update_member {"id": 2, "role": "lead", "dry_run": true}`, want: `{"before": {"user_id": null}, "after": {"user_id": null}}`},
			{call: `delete_member {"id": 2, "dry_run": true}`, want: `{"before": {"user_id": null}}`},
			{call: `update_member {"id": 2, "role": "lead"}`, want: `{"row": {"user_id": 2}}`},
		}},
		{name: "values", steps: []scenarioStep{
			{call: `create_issue {"project_id": 1, "edited_at": "2020-01-01T00:00:00"}`, refused: true, present: "set by the server"},
			{call: `create_issue {"project_id": 1, "uid": "x"}`, refused: true, present: `no field "uid"`},
			{call: `update_issue {"id": 1, "clear": ["edited_by"]}`, refused: true, present: "set by the server"},
			{call: `create_issue {"project_id": 1, "title": "new"}`, want: `{"row": {"author_id": 1, "weight": 5, "status": "open", "edited_by": null}}`, absent: "uid"},
			{call: `import_issue {"rows": [{"project_id": 1, "title": "new a", "weight": 2}, {"project_id": 1, "title": "new b"}]}`},
			{sql: `SELECT count(DISTINCT uid), count(edited_at), sum(weight), min(length(uid)) FROM issue WHERE title LIKE 'new%'`, want: "3|3|12|36"},
			{call: `update_issue {"id": 1}`, refused: true, present: "nothing to change"},
			{call: `update_issue {"id": 1, "title": "x"}`, want: `{"row": {"edited_by": "ana"}}`},
			{sql: `SELECT count(edited_at), count(uid) FROM issue WHERE id = 1`, want: "1|0"},
			{undo: true},
			{sql: `SELECT title, edited_at, edited_by FROM issue WHERE id = 1`, want: "one|NULL|NULL"},
			{call: `delete_note {"id": 1, "confirm": true}`},
			{sql: `SELECT edited_by FROM note WHERE deleted_at IS NOT NULL`, want: "ana"},
			{undo: true},
			{sql: `SELECT edited_by, deleted_at FROM note WHERE id = 1`, want: "NULL|NULL"},
		}},
		{name: "owners", steps: []scenarioStep{
			{call: `create_task {}`, want: `{"row": {"owner_id": 1, "unit_id": 10}}`},
			{call: `create_task {"owner_id": 2, "unit_id": 10}`, user: "bob", want: `{"row": {"owner_id": 2}}`},
			{call: `create_task {"owner_id": 1}`, user: "bob", refused: true, present: "write_if"},
			{call: `create_task {"unit_id": 20}`, refused: true, present: "write_if"},
			{call: `create_task {"owner_id": 2}`, refused: true, present: outOfSight},
			{call: `import_task {"rows": [{}, {"owner_id": 2}]}`, refused: true, present: outOfSight},
			{call: `update_task {"id": 1, "owner_id": 2}`, refused: true, present: outOfSight},
			{call: `update_task {"id": 1, "clear": ["owner_id"]}`, refused: true, present: outOfSight},
			{call: `create_task {"owner_id": 1}`, user: "root", refused: true, present: `has no "units"`},
			{call: `create_task {"owner_id": 1, "unit_id": 20}`, user: "root", want: `{"row": {"owner_id": 1, "unit_id": 20}}`},
			journalHas("3"),
		}},
		{name: "transfers", edits: []string{`"task": {`, `"task": {"allow_transfer": true,`, `"issue": {`, `"issue": {"allow_transfer": true,`}, steps: []scenarioStep{
			{call: `update_task {"id": 2, "owner_id": 1}`, refused: true, present: "Row not found"},
			{call: `update_task {"id": 2, "owner_id": 1}`, user: "bob", refused: true, present: "write_if"},
			{call: `update_task {"id": 1, "owner_id": 2}`},
			{call: `list_task {}`, want: rowsWithIDs()},
			{undo: true, refused: true},
			{call: `update_issue {"id": 2, "private": 1}`},
			{call: `read_issue {"id": 2}`, refused: true},
			{undo: true, refused: true},
			{sql: `SELECT private, (SELECT owner_id FROM task WHERE id = 1) FROM issue WHERE id = 2`, want: "1|2"},
		}},
		{name: "imports", steps: []scenarioStep{
			{call: `import_issue {"rows": [{"project_id": 1, "title": "a"}, {"project_id": 1, "status": "closed"}, {"project_id": 2}, {"project_id": 1, "weight": 9}]}`, refused: true,
				present: "3 of 4 rows cannot be imported. Mend them, and send all the rows again.\nRow 2: A new issue is open.\nRow 3: "},
			{call: `import_issue {"rows": [{"project_id": 1, "title": "a"}, {"project_id": 1, "author_id": 2, "private": 1}]}`, refused: true, present: outOfSight},
			{sql: `SELECT count(*) FROM issue`, want: "6"},
			{sql: `UPDATE issue SET title = 'twin' WHERE id = 5`},
			{call: `import_issue {"dry_run": true, "rows": [{"project_id": 1, "title": "twin", "cost": 2}, {"project_id": 1, "title": "two", "cost": "1.5"}]}`,
				want: `{"duplicates": [{"row": 2, "existing_id": 2}], "totals": [{"status": "open", "cost": "3.50", "count": 2}]}`},
		}},
		{name: "imports by withheld fields", edits: []string{`["title"]`, `["cost", "bonus"]`, `["status"]`, `["bonus"]`, `"name": "cost",`, `"default": "777.5", "name": "cost",`}, steps: []scenarioStep{
			{call: `import_issue {"dry_run": true, "rows": [{"project_id": 1, "cost": "777.25"}]}`, user: "ada", want: `{"duplicates": []}`, absent: "bonus"},
			{call: `import_issue {"dry_run": true, "rows": [{"project_id": 1, "cost": "10.5"}]}`, want: `{"duplicates": [{"existing_id": 1}]}`},
			{call: `import_issue {"allow_duplicates": true, "rows": [{"project_id": 1, "author_id": 2}, {"project_id": 1, "cost": 1}]}`, want: `{"totals": [{"cost": "1.00", "count": 2}]}`},
		}},
		{name: "cascades", steps: []scenarioStep{
			{call: `sweep_project {"id": 1, "confirm": true}`, refused: true, present: "out of your reach"},
			{call: `sweep_project {"id": 1, "confirm": true}`, user: "root", refused: true, present: "delete_if of issue"},
			{call: `sweep_issue {"id": 2, "confirm": true}`, user: "bob", refused: true, present: "delete_if of note"},
			{call: `sweep_vendor {"id": 3, "confirm": true}`, refused: true, present: closedIssue},
			{call: `sweep_vendor {"id": 2, "confirm": true}`, refused: true, present: `read_if of the field "vendor_id"`},
			{call: `sweep_vendor {"id": 1, "confirm": true}`, refused: true, present: "out of your reach"},
			{sql: `SELECT count(*), count(vendor_id) FROM issue`, want: "6|4"},
			{call: `sweep_vendor {"id": 3, "confirm": true}`, user: "fay"},
			{undo: true, user: "fay"},
			{call: `sweep_issue {"id": 1, "confirm": true}`, want: `{"cascaded": {"link": 1, "note": 1}}`},
			{undo: true},
			{call: `sweep_project {"id": 2, "confirm": true}`, user: "bob", want: `{"cascaded": {"issue": 1, "member": 1, "note": 1}}`},
			{undo: true, user: "bob", refused: true, present: leadsOnly},
			{sql: `SELECT count(*), count(vendor_id) FROM issue`, want: "5|3"},
		}},
		{name: "replays", steps: []scenarioStep{
			{call: `create_issue {"project_id": 1, "idempotency_key": "a"}`},
			{call: `create_issue {"project_id": 1, "idempotency_key": "a"}`, want: `{"created": true}`},
			{call: `update_issue {"id": 2, "status": "closed", "idempotency_key": "b"}`},
			{call: `update_issue {"id": 2, "status": "closed", "idempotency_key": "b"}`, want: `{"row": {"cost": null, "phone": "***0102"}}`},
			{call: `update_issue {"id": 3, "title": "x", "idempotency_key": "c"}`, refused: true},
			{sql: `UPDATE issue SET status = 'open' WHERE id = 3`},
			{call: `update_issue {"id": 3, "title": "x", "idempotency_key": "c"}`},
			{sql: `SELECT count(*), count(uid) FROM issue`, want: "7|1"},
			{sql: `UPDATE issue SET private = 1, title = 'SECRET since' WHERE id = 3`},
			{call: `update_issue {"id": 3, "title": "x", "idempotency_key": "c"}`, want: `{"row": {"title": "x", "private": 0}}`},
		}},
	})
}

func TestKeysThatTheServerMakes(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE doc (id varchar(26) PRIMARY KEY, title varchar(20), token varchar(40) NOT NULL, made bigint NOT NULL)`)
		guardedManifest(p, `"scope": {"doc": {"exempt": true}}, "fields": {`+guardedFields("doc", `id text "on_create": "ulid()"`, "title text",
			`token text "expose": false, "on_create": "random_token(24)"`, `made bigint "on_create": "now()"`)+`},`,
			`{"id": "import_doc", "verb": "import", "entity": "doc", "program": "Data"},`, "doc")
		r := &scenarioRun{t: t, p: p, db: db, sessions: map[string]*testkit.Session{}}
		r.takeAll([]scenarioStep{
			{call: `create_doc {"id": "mine"}`, refused: true, present: "set by the server"},
			{call: `create_doc {"title": "a", "idempotency_key": "k"}`, absent: "token"},
			{call: `create_doc {"title": "a", "idempotency_key": "k"}`, absent: "token"},
			{call: `import_doc {"rows": [{"title": "b"}, {"title": "c"}]}`},
			{sql: `SELECT count(*), count(DISTINCT token), min(length(id)) FROM doc WHERE made > 1700000000`, want: "3|3|26"},
			{undo: true},
			{sql: `SELECT title FROM doc ORDER BY title`, want: "b\nc"},
		}...)
	})
}

// A project's members may be added only by its lead. Nobody is one by the very row that they add.
func TestNoRowSatisfiesItsOwnCreateRule(t *testing.T) {
	const open, byDefault = `"project": {"read_if": "true`, "AND m.role = member.role)"
	steps := []scenarioStep{
		{call: `create_member {"project_id": 3, "user_id": 1}`, refused: true, present: leadsOnly},
		{call: `create_member {"project_id": 3, "user_id": 1, "role": "lead"}`, refused: true, present: leadsOnly},
		{call: `import_member {"rows": [{"project_id": 3, "user_id": 1}, {"project_id": 3, "user_id": 1}]}`, refused: true, present: "2 of 2 rows"},
		{call: `import_member {"rows": [{"project_id": 1, "user_id": 7}, {"project_id": 1, "user_id": 2}]}`, refused: true, present: "Row 2: Another row"},
		{call: `create_member {"project_id": 1, "user_id": 7}`},
		{sql: `SELECT count(*) FROM member`, want: "6"},
	}
	setup := scenarioStep{sql: `INSERT INTO project (name) VALUES ('empty'); CREATE UNIQUE INDEX one_each ON member (project_id, user_id)`}
	t.Parallel()
	for name, edits := range map[string][]string{
		"given values":   nil,
		"a default":      {"AND m.role = 'lead')", byDefault},
		"through a view": {"AND m.role = 'lead')", byDefault, "FROM member m WHERE", "FROM roster m WHERE"},
	} {
		t.Run(name, func(t *testing.T) {
			eachTracker(t, append(edits, `"project": {"read_if": "id IN (SELECT project_id FROM member WHERE user_id = caller.id)`, open), func(_ *testing.T, r *scenarioRun) {
				r.takeAll(setup, scenarioStep{sql: `CREATE VIEW roster AS SELECT * FROM member`})
				r.takeAll(steps...)
			})
		})
	}
}

// What a trigger makes of a row is what the rules are asked about.
func TestRulesTestWhatATriggerStores(t *testing.T) {
	edits := []string{"new.project_id = project_id", "new.project_id IN (SELECT project_id FROM member WHERE user_id = caller.id)"}
	eachTracker(t, edits, func(_ *testing.T, r *scenarioRun) {
		r.db.Exec(map[string]string{
			"sqlite": `CREATE TRIGGER move AFTER INSERT ON member WHEN NEW.user_id = 1 BEGIN UPDATE member SET project_id = 2 WHERE id = NEW.id; END;
				CREATE TRIGGER shut AFTER INSERT ON issue WHEN NEW.title = 'shut' BEGIN UPDATE issue SET status = 'closed' WHERE id = NEW.id; END`,
			"postgres": `CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.user_id = 1 THEN NEW.project_id = 2; END IF; RETURN NEW; END';
				CREATE FUNCTION shut() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.title = ''shut'' THEN NEW.status = ''closed''; END IF; RETURN NEW; END';
				CREATE TRIGGER move BEFORE INSERT ON member FOR EACH ROW EXECUTE FUNCTION move(); CREATE TRIGGER shut BEFORE INSERT ON issue FOR EACH ROW EXECUTE FUNCTION shut()`,
			"mysql": `CREATE TRIGGER move BEFORE INSERT ON member FOR EACH ROW SET NEW.project_id = IF(NEW.user_id = 1, 2, NEW.project_id);
				CREATE TRIGGER shut BEFORE INSERT ON issue FOR EACH ROW SET NEW.status = IF(NEW.title = 'shut', 'closed', NEW.status)`,
		}[r.db.Engine])
		r.takeAll(
			scenarioStep{call: `create_member {"project_id": 1, "user_id": 1}`, refused: true, present: leadsOnly},
			scenarioStep{call: `create_issue {"project_id": 1, "title": "shut", "status": "open"}`, refused: true, present: "A new issue is open."},
			scenarioStep{call: `import_issue {"rows": [{"project_id": 1}, {"project_id": 1, "title": "shut", "status": "open"}]}`, refused: true, present: "Row 2: A new issue is open."},
			scenarioStep{call: `create_member {"project_id": 1, "user_id": 7}`},
			journalHas("1"),
			// Each of these is rehearsed first, and made once.
			scenarioStep{call: `delete_member {"id": 2, "confirm": true}`}, scenarioStep{undo: true},
			scenarioStep{call: `update_issue {"id": 1, "title": "x"}`}, scenarioStep{undo: true},
			scenarioStep{call: `sweep_vendor {"id": 3, "confirm": true}`, user: "fay"}, scenarioStep{undo: true, user: "fay"},
			scenarioStep{sql: `SELECT count(vendor_id), count(edited_by), (SELECT count(*) FROM member) FROM issue`, want: "4|0|6"},
		)
	})
}

func TestUndoPassesTheRules(t *testing.T) {
	eachTracker(t, nil, func(t *testing.T, r *scenarioRun) {
		inPerson := func(user string, refused bool) {
			t.Helper()
			r.take(scenarioStep{cli: "undo " + r.changeID.Str(), user: user, refused: refused})
		}
		// Of an update, as an update.
		r.takeAll(scenarioStep{call: `update_issue {"id": 1, "status": "closed"}`},
			scenarioStep{undo: true, refused: true, present: closedIssue}, scenarioStep{undo: true, user: "root", refused: true, present: closedIssue})
		inPerson("ana", true)
		inPerson("eve", true) // it lifts no scope
		inPerson("ada", false)
		r.takeAll(scenarioStep{sql: `SELECT status FROM issue WHERE id = 1`, want: "open"},
			scenarioStep{sql: `UPDATE issue SET weight = 8`}, scenarioStep{call: `update_issue {"id": 1, "weight": 1}`}, scenarioStep{undo: true, refused: true, present: "write_if"},
			scenarioStep{call: `update_issue {"id": 1, "cost": 3}`}, scenarioStep{undo: true, user: "root", refused: true, present: "read_if"}, scenarioStep{undo: true},
			// Of a create, as a delete.
			scenarioStep{call: `create_issue {"project_id": 1, "author_id": 2}`}, scenarioStep{undo: true, refused: true, present: "delete_if"},
			scenarioStep{call: `import_note {"rows": [{"issue_id": 1, "body": "x"}, {"issue_id": 1, "body": "pinned"}]}`},
		)
		imported := r.sessions[""].OK("list_changes", `{"limit": 1}`).Get("changes.0.change_id")
		r.sessions[""].Refused("delete_import", `{"confirm": true, "import_id": `+string(imported)+`}`, "delete_if")
		// Of a delete, as a create.
		r.takeAll(scenarioStep{call: `delete_issue {"id": 3, "confirm": true}`, user: "bob"}, scenarioStep{undo: true, user: "bob", refused: true, present: "A new issue is open."})
		wireHas(t, signIn(t, r.p, "--user", "root").post("undo", "id="+r.changeID.Str()), "Undone")
		r.take(scenarioStep{sql: `SELECT status FROM issue WHERE id = 3`, want: "closed"})

		// A row that has left her sight reads as one that is gone, whatever has become of it.
		r.take(scenarioStep{call: `update_issue {"id": 3, "status": "open"}`, user: "fay"})
		undo := `{"confirm": true, "change_id": ` + string(r.sessions[""].OK("update_issue", `{"id": 3, "title": "x"}`).Get("change_id")) + `}`
		r.db.Exec(`UPDATE issue SET private = 1 WHERE id = 3`)
		hidden := r.sessions[""].Refused("undo_change", undo)
		r.db.Exec(`DELETE FROM issue WHERE id = 3`)
		guardedSame(t, "a hidden row", hidden, r.sessions[""].Refused("undo_change", undo))
	})
}
