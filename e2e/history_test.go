package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// historyShop has clients 1 and 3 for ana, who shares a unit with uma, and 2 for bob. Only root has pii_program.
func historyShop(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE client (id int PRIMARY KEY, name varchar(40), email varchar(40), rep integer);
		CREATE TABLE bill (id int PRIMARY KEY, client_id integer, FOREIGN KEY (client_id) REFERENCES client (id) ON DELETE CASCADE);
		CREATE TABLE tag (id integer PRIMARY KEY, client_id integer, rep integer, FOREIGN KEY (client_id) REFERENCES client (id) ON DELETE CASCADE);
		CREATE TABLE login (email varchar(40) PRIMARY KEY);
		INSERT INTO client VALUES (1, 'one', 'a@secret.example', 1), (2, 'bobs', NULL, 2), (3, 'three', NULL, 1)`)
	guardedManifest(p, strings.Replace(guardedUsers, `"settings": {`, `"settings": {"pii_program": "All", `, 1)+`"fields": {`+
		guardedFields("client", "id integer", "name text", `email text "pii": true`)+guardedFields("bill", "id integer", `client_id integer "references": "client.id"`)+
		guardedFields("tag", "id integer", "client_id integer")+guardedFields("login", `email varchar(40) "pii": true`)+`},
		"scope": {"client": {"owner_column": "rep"}, "bill": {"via": "client_id"}, "tag": {"owner_column": "rep"}, "login": {"exempt": true}},`,
		`{"id": "import_bill", "verb": "import", "entity": "bill", "program": "Data"}, {"id": "import_client", "verb": "import", "entity": "client", "program": "Data"},
		{"id": "purge", "verb": "delete", "entity": "client", "program": "Data", "allow_cascade": true},
		{"id": "list_login", "verb": "list", "entity": "login", "program": "Data"},`, "client", "bill", "tag")
}

// historyOf returns a line for each change that list_changes gives, with the named members.
func historyOf(s *testkit.Session, args, members string) string {
	var lines []string
	for _, change := range s.OK("list_changes", args).Get("changes").Each() {
		var cells []string
		for member := range strings.FieldsSeq(members) {
			cells = append(cells, strings.Fields(strings.Trim(string(change.Get(member)), `"`))...)
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return strings.Join(lines, "\n")
}

func TestHistoryKeepsScopeAndMasks(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		ana, bob, root := guardedServe(p, "ana", testkit.ClientName("desk")), guardedServe(p, "bob"), guardedServe(p, "root")
		guardedSame(t, "before any write", ana.OK("list_changes", `{}`), `{"changes":[]}`)
		bob.OK("update_client", `{"id": 2, "name": "secret"}`)
		root.OK("update_client", `{"id": 1, "email": "b@secret.example"}`)
		ana.OK("delete_client", `{"id": 3, "confirm": true}`)
		const members = "user op resource key before after undoable"
		const deleted, updated = `ana delete client 3 {"id":3,"name":"three","email":null} true`, `root update client 1 {"email":"a@***"} {"email":"b@***"} false`
		for args, want := range map[string]string{
			`{}`: deleted + "\n" + updated, `{"user": "root"}`: updated, `{"user": "bob"}`: "", `{"client": "desk"}`: deleted, `{"resource": "bill"}`: "",
			`{"resource": "client", "key": 3}`: deleted, `{"resource": "client", "key": {"id": "1"}}`: updated, `{"resource": "client", "key": 2}`: "",
			`{"since": "1h", "limit": 1}`: deleted, `{"until": "1h"}`: "", `{"user": "root", "client": "desk"}`: "",
		} {
			guardedSame(t, args, historyOf(ana, args, members), want)
		}
		guardedSame(t, "a cursor to bob's entry", ana.OK("list_changes", `{"limit": 2}`).Get("next_cursor"), "")
		guardedSame(t, "the second page", historyOf(ana, `{"cursor": `+string(ana.OK("list_changes", `{"limit": 1}`).Get("next_cursor"))+`}`, members), updated)
		for args, want := range map[string]string{
			`{"resource": "login", "key": "a@b"}`: "masked", `{"key": 1}`: "resource", `{"since": "03/04/2025"}`: "2025-03-01", `{"cursor": "~AAAA"}`: "cursor",
			`{"resource": "client", "key": {"rep": 1}}`: "exactly", `{"team": "north"}`: "Team not found", `{"resource": "client", "key": "x"}`: "id",
		} {
			ana.Refused("list_changes", args, want)
		}
		guardedLacks(t, "what ana and the operator saw", ana.Transcript()+p.MustRun("audit", "--row", "1", "--table", "client"), "secret")
		guardedLacks(t, "guest's tools", strings.Join(guardedServe(p, "guest").ToolNames(), " "), "list_changes")

		guardedSame(t, "with pii_program", historyOf(root, `{"user": "root"}`, "after"), `{"email":"b@secret.example"}`)
		guardedSame(t, "its audit", guardedTrail(p, "user tool table", "--kind", "pii-read", "--limit", "1"), "root list_changes client")
		p.Write("mcp.config.json", strings.Replace(p.Read("mcp.config.json"), "{", `{"auth": {"local_user": "root"},`, 1))
		guardedLacks(t, "the operator, whose local user has pii_program", p.MustRun("audit"), "secret.example")
	})
}

func TestHistoryShowsManyRowsAsOneEntry(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		ana, bob, root := guardedServe(p, "ana"), guardedServe(p, "bob"), guardedServe(p, "root")
		id := root.OK("import_bill", `{"rows": [{"id": 1, "client_id": 2}, {"id": 2, "client_id": 1}, {"id": 3, "client_id": 3}]}`).Get("import_id").Str()
		const members = "op key rows undoable"
		guardedSame(t, "its author", historyOf(root, `{}`, "import_id "+members), id+" import 3 true")
		guardedSame(t, "who sees its first row", historyOf(bob, `{}`, members), "import false")
		guardedSame(t, "who sees later rows", historyOf(ana, `{}`, members), "import false")
		guardedSame(t, "a row of ana's inside", historyOf(ana, `{"resource": "bill", "key": 2}`, members), "import 2 false")
		guardedSame(t, "a row of ana's, for bob", historyOf(bob, `{"resource": "bill", "key": 2}`, members), "")

		db.Exec(`INSERT INTO tag VALUES (7, 1, 2)`)
		root.OK("purge", `{"id": 3, "confirm": true}`)
		cascade := root.OK("purge", `{"id": 1, "confirm": true}`).Get("change_id").Str()
		guardedSame(t, "cascades, one with a row of bob's", historyOf(ana, `{"resource": "client"}`, members), "delete 1 false\ndelete 3 2 false")
		guardedSame(t, "a row inside a cascade", guardedTrail(p, "id table key rows", "--table", "tag", "--row", "7"), cascade+" tag 7 3")

		id = ana.OK("import_client", `{"rows": [{"id": 8}, {"id": 9}]}`).Get("import_id").Str()
		undo := ana.OK("delete_import", `{"import_id": "`+id+`", "confirm": true}`).Get("change_id").Str()
		guardedSame(t, "an import and its undo", historyOf(ana, `{"user": "ana"}`, members+" undoes undone_by"), "undo 2 false "+id+"\nimport 2 false "+undo)
	})
}

func TestHistoryBoundsWorkAndSize(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		p.MustRun("migrate")
		// All were ana's, but client 2 is now bob's, which takes a question to find out.
		const key = "CASE WHEN n % 400 = 0 THEN 1 ELSE 2 END"
		historyFill(db, 10_000, "'bob'", "'desk'", "'client'", key+" | ''", `'{"id":' | `+key+` | ',"name":"n' | n | '","rep":1}'`)
		db.Exec(`DELETE FROM postern_changes WHERE id >= '00010003000'`)
		var want []string
		for n := 2800; n >= 0; n -= 400 {
			want = append(want, fmt.Sprintf(`"n%d"`, n))
		}
		var got []string
		var cursors []testkit.JSON
		for cursor := testkit.JSON("null"); cursor != "" && len(cursors) < 10; cursors = append(cursors, cursor) {
			page := testkit.JSON(p.MustRun("call", "list_changes", `{"resource": "client", "cursor": `+string(cursor)+`}`, "--user", "ana"))
			for _, name := range page.Get("changes").Pluck("after.name") {
				got = append(got, string(name))
			}
			cursor = page.Get("next_cursor")
		}
		guardedSame(t, "the entries, over several processes", got, fmt.Sprint(want))
		guardedSame(t, "the bound ended a page", len(cursors) > 1, "true")
		guardedLacks(t, "the cursors", fmt.Sprint(cursors), "0001000")
		guardedServe(p, "bob").Refused("list_changes", `{"cursor": `+string(cursors[0])+`}`, "cursor")
		guardedSame(t, "lines exported", strings.Count(p.MustRun("audit", "--jsonl"), "\n"), "3000")

		p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=2000")
		root, seen := guardedServe(p, "root"), 0
		for cursor := testkit.JSON("null"); cursor != "" && seen < 20; {
			page := root.OK("list_changes", `{"resource": "client", "key": 1, "cursor": `+string(cursor)+`}`)
			guardedSame(t, "a page fits", len(page) <= 2000 && page.Get("changes").Len() < 8, "true")
			seen, cursor = seen+page.Get("changes").Len(), page.Get("next_cursor")
		}
		guardedSame(t, "entries in cut pages", seen, "8")
		guardedSame(t, "a prune of several batches", testkit.JSON(p.MustRun("audit", "--prune", "1d", "--json")).Get("changes"), "3000")
	})
}

func TestHistoryKeepsTeamsApart(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE entry (id int PRIMARY KEY, team_id varchar(9))`)
		guardedManifest(p, `"users": {"ana": {"id": 1, "groups": ["staff"], "teams": {"north": "member", "south": "member"}},
			"bob": {"id": 2, "groups": ["staff"], "teams": {"south": "member"}}}, "groups": {"staff": {"programs": ["Data"]}},
			"teams": {"north": {"id": "n%"}, "south": {"id": 2}}, "fields": {`+guardedFields("entry", "id integer")+`}, "scope": {"entry": {"team_column": "team_id"}},`, "", "entry")
		ana, bob := guardedServe(p, "ana"), guardedServe(p, "bob")
		ana.OK("create_entry", `{"team": "north", "id": 1}`)
		ana.OK("create_entry", `{"team": "south", "id": 2}`)
		guardedSame(t, "both teams", historyOf(ana, `{}`, "key undoable"), "2 true\n1 true")
		guardedSame(t, "one team", historyOf(ana, `{"team": "north"}`, "key"), "1")
		guardedSame(t, "bob", historyOf(bob, `{}`, "key undoable"), "2 false")
		bob.Refused("list_changes", `{"team": "north"}`, "Team not found")
	})
}

func TestUndoCommand(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		id := guardedServe(p, "ana").OK("update_client", `{"id": 1, "name": "new"}`).Get("change_id").Str()
		p.Env = append(p.Env, "POSTERN_APPROVAL=human")
		for user, want := range map[string]string{"bob": "not yours", "guest": "no tool", "stranger": "stranger"} {
			out := p.Run("undo", id, "--user", user)
			guardedSame(t, user+": "+out.Stderr, out.Code == 1 && strings.Contains(out.Stderr, want), "true")
		}
		wireHas(t, p.MustRun("undo", id, "--user", "ana", "--dry-run"), `"dry_run":true`)
		guardedSame(t, "before", db.Query(`SELECT name FROM client WHERE id = 1`), "new")
		wireHas(t, p.MustRun("undo", id, "--user", "ana"), `"undone":true`)
		guardedSame(t, "after", db.Query(`SELECT name FROM client WHERE id = 1`), "one")
		wireHas(t, p.Run("undo", id, "--user", "ana").Stderr, "already")
	})
}

func TestAuditFiltersAndPrunes(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		ana, bob := guardedServe(p, "ana", testkit.ClientName("desk")), guardedServe(p, "bob")
		id := ana.OK("import_client", `{"rows": [{"id": 8}, {"id": 9}], "idempotency_key": "old"}`).Get("import_id").Str()
		ana.OK("delete_import", `{"import_id": "`+id+`", "confirm": true}`)
		bob.Call("run_test", `{}`)
		cut := time.Now().In(time.FixedZone("", -5*3600)).Format(time.RFC3339Nano)
		bob.OK("import_bill", `{"rows": [{"id": 1, "client_id": 2}, {"id": 2, "client_id": 2}], "idempotency_key": "new"}`)
		for args, want := range map[string]string{
			"--by bob": "denied bob\nimport bob", "--client desk": "import ana\nundo ana", "--table bill": "import bob", "--table client --row 9": "import ana\nundo ana",
			"--kind denied": "denied bob", "--kind undo": "undo ana", "--since " + cut: "import bob", "--until " + cut + " --limit 1": "denied bob",
			"--until 2020-01-01": "", "--user ana --by bob": "", "--user bob": "denied bob\nimport bob",
		} {
			guardedSame(t, args, guardedTrail(p, "kind user", strings.Fields(args)...), want)
		}
		for args, want := range map[string]int{"": 4, "--user ana": 2, "--by bob --kind import": 1} {
			total := 0
			for _, n := range testkit.JSON(p.MustRun(strings.Fields("audit --per-day --json " + args)...)).Pluck("entries") {
				total += n.Int()
			}
			wireEqual(t, "the days' counts with "+args, total, want)
		}
		for _, args := range []string{"--row 1", "--since soon", "--prune 7", "--prune 7d --by ana", "--dry-run", "--kind updat", "--json --jsonl", "--by="} {
			guardedSame(t, args, p.Run(strings.Fields("audit "+args)...).Code, "2")
		}

		const sizes = `SELECT count(*), (SELECT count(*) FROM postern_change_rows), (SELECT count(*) FROM postern_undos), (SELECT count(*) FROM postern_keys) FROM postern_changes`
		const counts = "changes: 2 (rows in them: 4), events: 1"
		wireHas(t, p.MustRun("audit", "--prune", cut, "--dry-run"), "Would remove "+counts)
		wireHas(t, p.Run("audit", "--prune", cut, "--user", "ana").Stderr, "Only an admin")
		wireHas(t, p.Run("audit", "--prune", "2999-01-01").Stderr, "future")
		guardedSame(t, "before", db.Query(sizes), "3|3|1|2")
		wireHas(t, p.MustRun("audit", "--prune", cut, "--user", "root"), "Removed "+counts)
		guardedSame(t, "after", db.Query(sizes), "1|1|0|1")
		guardedSame(t, "the trail", guardedTrail(p, "kind user reason"), "import bob\ndenied ana admin\nprune root started\nprune root finished")

		var dsn string
		switch db.Engine {
		case "sqlite":
			return
		case "mysql":
			_, dsn = db.MySQLAccount("SELECT, INSERT")
		default:
			var role string
			role, dsn = db.PostgresRole()
			db.Exec(`GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO ` + role)
		}
		wireHas(t, p.Run("audit", "--prune", "0s", "--db", dsn).Stderr, "has DELETE on postern_changes")
		guardedSame(t, "after an append-only account", db.Query(sizes), "1|1|0|1")
	})
}
