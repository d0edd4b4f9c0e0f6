package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// historyLedger has parents whose deletes cascade, and memos that are only marked as deleted. root is an admin of level all.
func historyLedger(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE client (id integer PRIMARY KEY, name text, rep integer);
		CREATE TABLE bill (id int PRIMARY KEY, client_id integer, FOREIGN KEY (client_id) REFERENCES client (id) ON DELETE CASCADE);
		CREATE TABLE memo (id integer PRIMARY KEY, rep integer, deleted_at timestamp NULL);
		INSERT INTO client VALUES (1, 'one', 1), (2, 'bobs', 2), (3, 'three', 1); INSERT INTO bill VALUES (1, 1), (2, 1);
		INSERT INTO memo (id, rep) VALUES (1, 1), (2, 1), (3, 1)`)
	guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("client", "id integer", "name text")+guardedFields("bill", "id integer", "client_id integer")+
		guardedFields("memo", "id integer")+`}, "scope": {"client": {"owner_column": "rep"}, "bill": {"via": "client_id"}, "memo": {"owner_column": "rep"}},`,
		`{"id": "purge", "verb": "delete", "entity": "client", "program": "Data", "allow_cascade": true},
		{"id": "sweep", "verb": "delete_many", "entity": "memo", "program": "Data"}, {"id": "import_bill", "verb": "import", "entity": "bill", "program": "Data"},
		{"id": "batch", "kind": "batch", "program": "Data"},`, "client", "bill", "memo")
}

func TestHistoryFindsAKindInAnyWrite(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyLedger(p, db)
		ana := guardedServe(p, "ana")
		ana.OK("import_bill", `{"rows": [{"id": 7, "client_id": 3}, {"id": 8, "client_id": 3}]}`)
		ana.OK("delete_memo", `{"id": 1, "confirm": true}`)
		ana.OK("sweep", `{"filters": {"id": 2}, "confirm": true}`)
		ana.OK("batch", `{"confirm": true, "steps": [{"tool": "update_client", "arguments": {"id": 3, "name": "new"}}, {"tool": "delete_memo", "arguments": {"id": 3}}]}`)
		ana.OK("purge", `{"id": 1, "confirm": true}`)
		for filter, want := range map[string]string{
			"--kind delete": "delete_memo sweep batch purge", "--kind soft_delete": "delete_memo sweep batch", "--kind cascade": "purge",
			"--kind create": "import_bill", "--kind update": "batch", "--kind delete_many": "sweep", "--kind delete --table bill": "purge",
			"--kind delete --table client": "purge", "--kind update --table memo": "", "--kind delete --table memo --row 3": "batch", "--kind delete --table client --row 3": "",
		} {
			args := strings.Fields(filter)
			for _, user := range [][]string{nil, {"--user", "ana"}} {
				guardedSame(t, filter, strings.Join(strings.Fields(guardedTrail(p, "tool", append(user, args...)...)), " "), want)
			}
			counted := 0
			for _, day := range testkit.JSON(p.MustRun(append([]string{"audit", "--json", "--per-day"}, args...)...)).Pluck("entries") {
				n, _ := strconv.Atoi(string(day))
				counted += n
			}
			guardedSame(t, filter+", counted", fmt.Sprint(counted), fmt.Sprint(len(strings.Fields(want))))
		}
		guardedSame(t, "bob's view", guardedTrail(p, "tool", "--user", "bob", "--kind", "delete"), "")
		wireHas(t, p.MustRun("audit"), "client,memo", "client,bill")
		wireHas(t, historyOf(ana, `{}`, "op resources"), `batch ["client","memo"]`)
	})
}

func TestHistoryRecordsARefusedRowLikeAMissingOne(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyLedger(p, db)
		bob := guardedServe(p, "bob")
		for _, call := range [][2]string{{"read_client", `{"id": 1}`}, {"read_client", `{"id": 9}`}, {"delete_bill", `{"id": 1, "confirm": true}`}} {
			answer := fmt.Sprint(bob.Call(call[0], call[1]))
			wireHas(t, answer, "Row not found")
			wireLacks(t, answer, "rep")
		}
		guardedServe(p, "root").Call("read_client", `{"id": 9}`) // whom no scope keeps from any
		guardedSame(t, "the denials", guardedTrail(p, "user reason detail", "--kind", "denied"), "bob scope the row 1 is missing, or rep is not the user's id\n"+
			"bob scope the row 9 is missing, or rep is not the user's id\nbob scope the row 1 is missing, or via client_id → client, rep is not the user's id")
	})
}

func TestUndoAllListsOnlyWhatTheAdminSees(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		ana := p.Serve(testkit.ClientName("anas-chat"))
		change := consoleWrite(t, p, ana, "update_note", `{"team": "north", "id": 1, "body": "private", "confirm": true}`)
		for _, admin := range []string{"clerk", "rival"} {
			out := p.Run("undo", "--user", admin, "--by", "ana", "--since", "1h", "--dry-run", "--json")
			wireHas(t, out.Stderr, "Not all of that user's changes are in your scope")
			wireLacks(t, out.Stdout+out.Stderr, change, "update_note", "anas-chat")
		}
		wireHas(t, p.MustRun("undo", "--user", "boss", "--by", "ana", "--since", "1h", "--dry-run"), change, "anas-chat")
	})
}
