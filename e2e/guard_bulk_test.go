package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// trackerBulk gives the tracker the tools that change many rows.
var trackerBulk = func() []string {
	tools := `{"id": "batch", "kind": "batch", "program": "Data"}, {"id": "upsert_issue", "verb": "upsert", "match": ["title"], "entity": "issue", "program": "Data"},
		{"id": "upsert_cost", "verb": "upsert", "match": ["cost"], "entity": "issue", "program": "Data"},`
	for _, table := range []string{"issue", "note", "member", "task"} {
		tools += fmt.Sprintf(`{"id": "update_many_%s", "verb": "update_many", "entity": %[1]q, "program": "Data"},
			{"id": "delete_many_%[1]s", "verb": "delete_many", "entity": %[1]q, "program": "Data", "allow_cascade": true},`, table)
	}
	return []string{`{"id": "costly",`, tools + `{"id": "costly",`}
}()

const anyRow = `"where": [{"field": "id", "op": ">", "value": "0"}], "confirm": true`

func TestRulesHoldInChangesOfManyRows(t *testing.T) {
	const open = `update_many_issue {"filters": {"status": "open"}, "confirm": true, `
	runTrackerCases(t, []trackerCase{
		{name: "rows", edits: trackerBulk, steps: []scenarioStep{
			{call: `update_many_issue {` + anyRow + `, "set": {"title": "x"}}`, refused: true, present: "row 3 of issue: " + closedIssue},
			{call: open + `"set": {"private": 1}}`, refused: true, present: outOfSight},
			{call: `delete_many_issue {"filters": {"private": 0}, "confirm": true}`, refused: true, present: "delete_if"},
			{call: `delete_many_note {` + anyRow + `}`, refused: true, present: "delete_if"},
			{call: `upsert_issue {"rows": [{"title": "one", "weight": 1}, {"title": "three", "weight": 1}]}`, refused: true, present: "Row 2: " + closedIssue},
			{call: `upsert_issue {"rows": [{"title": "new", "project_id": 1, "status": "closed"}]}`, refused: true, present: "A new issue is open."},
			{call: `upsert_issue {"rows": [{"title": "new", "project_id": 2}]}`, refused: true, present: "not found"},
			{call: batchOf("", `{"tool": "update_issue", "arguments": {"id": 1, "status": "closed"}}`, `{"tool": "update_issue", "arguments": {"id": 1, "title": "x"}}`),
				refused: true, present: "Step 2 (update_issue): " + closedIssue},
			{call: open + `"set": {"title": "x"}, "expect_count": 5}`, refused: true, present: "match 3 rows"},
			{call: `update_many_task {` + anyRow + `, "set": {"title": "x"}}`, want: `{"updated": 1}`},
			{call: open + `"set": {"title": "x"}}`, want: `{"updated": 3}`},
			{sql: `SELECT id FROM issue WHERE edited_by = 'ana' AND edited_at IS NOT NULL ORDER BY id`, want: "1\n2\n4"},
			journalHas("2"),
			{sql: `UPDATE issue SET status = 'closed' WHERE id = 2`},
			{undo: true, refused: true, present: closedIssue},
		}},
		{name: "cells", edits: trackerBulk, steps: []scenarioStep{
			{call: `update_many_issue {"where": [{"field": "cost", "op": ">", "value": "100"}], "set": {"title": "x"}, "dry_run": true}`, want: `{"count": 0}`},
			{call: `update_many_issue {"filters": {"bonus": 777}, "set": {"title": "x"}, "dry_run": true}`, refused: true},
			{call: open + `"increment": {"cost": 1}}`, refused: true, present: "row 2 of issue"},
			{call: open + `"increment": {"bonus": 1}}`, refused: true},
			{call: open + `"set": {"weight": 4}}`, refused: true, present: "write_if"},
			{call: `update_issue {"id": 1, "weight": 3}`},
			{call: `update_issue {"id": 1, "increment": {"weight": 1}}`, refused: true, present: "write_if"},
			{call: `update_issue {"id": 2, "title": "x", "if_unchanged": {"cost": null}}`},
			{sql: `UPDATE issue SET cost = 55 WHERE id = 2`},
			{call: `upsert_cost {"rows": [{"cost": "55", "project_id": 1}], "dry_run": true}`, want: `{"unchanged": 0, "tables": {"issue": {"created": 1}}}`},
			{call: open + `"set": {"phone": "555-0999"}}`, want: `{"sample": [{"before": {"phone": "555-0101"}}, {"before": {"phone": "***0102"}}, {}]}`},
		}},
		{name: "a-preview-cannot-grant-itself-sight", edits: slices.Concat(trackerBulk, []string{`"create_if": "EXISTS`, `"create_if": "true OR EXISTS`}), steps: []scenarioStep{
			{call: batchOf(`"dry_run": true,`, `{"tool": "create_member", "arguments": {"project_id": 1, "user_id": 1}}`,
				`{"tool": "update_many_issue", "arguments": {"filters": {"status": "open"}, "set": {"title": "x"}}}`), refused: true, present: "depends on what step 1 writes"},
		}},
	})
}

func TestOthersSeeOfALargeChangeOnlyTheirRows(t *testing.T) {
	eachTracker(t, trackerBulk, func(t *testing.T, r *scenarioRun) {
		const change = `{"filters": {"author_id": 2, "status": "open"}, "set": {"cost": "777.75", "phone": "SECRET-0199", "title": "renamed"}, "confirm": true}`
		r.take(scenarioStep{user: "bob", call: `update_many_issue ` + change, want: `{"updated": 3}`})
		id := r.changeID.Str()
		r.takeAll([]scenarioStep{
			{call: `list_changes`, want: `{"changes": [{"op": "update_many", "undoable": false}]}`, absent: `"rows":3`},
			{call: `list_changes {"change_id": "` + id + `"}`, want: `{"changes": [{"key": 2, "after": {"title": "renamed", "phone": "***0199"}}]}`},
			{call: `list_changes {"resource": "issue", "key": "6"}`, want: `{"changes": []}`},
			{undo: true, refused: true},
			{cli: "undo --by bob --since 1h --dry-run", user: "ada", refused: true, absent: "SECRET"},
			{cli: "audit --change " + id, user: "ada", present: "renamed", absent: "SECRET"},
			{user: "bob", undo: true},
		}...)

		trackerManifest(t, r.p, slices.Concat(trackerBulk, trackerWaits)...)
		bob := guardedServe(r.p, "bob")
		approvalFails(t, r.p, "you may not see", approvalAsk(t, bob, "update_many_issue", change), "--user", "ada")
		const visible = `{"tool": "update_issue", "arguments": {"id": 2, "title": "waiting", "cost": "777.50"}}`
		approvalFails(t, r.p, "you may not see", approvalAsk(t, bob, "batch", `{"confirm": true, "steps": [`+visible+
			`, {"tool": "update_issue", "arguments": {"id": 6, "title": "SECRET waiting"}}]}`), "--user", "ada")
		approvalAsk(t, bob, "batch", `{"confirm": true, "steps": [`+visible+`]}`)
		v := signIn(t, r.p, "--user", "ada")
		for _, shown := range []string{r.p.MustRun("approve", "--user", "ada"), v.get("approvals") + v.get("activity") + v.get("undo?id="+id)} {
			wireHas(t, shown, "waiting")
			wireLacks(t, shown, "SECRET", "777.")
		}
	})
}

func TestAConditionIsTestedAgainAfterTheWait(t *testing.T) {
	eachTracker(t, trackerBulk, func(t *testing.T, r *scenarioRun) {
		r.p.MustRun("migrate")
		r.db.Exec(`BEGIN; UPDATE issue SET status = 'closed' WHERE id = 1; UPDATE issue SET private = 1 WHERE id = 2`)
		call := recheckStart(r.sessions[""], "update_many_issue", `{"filters": {"status": "open"}, "set": {"title": "late"}, "confirm": true}`)
		awaitBlocked(t, r.db, 1)
		r.db.Exec("COMMIT")
		wireHas(t, string(call.Wait().Raw), `"updated":1`)
		r.take(scenarioStep{sql: `SELECT id FROM issue WHERE title = 'late'`, want: "4"})
	})
}

func TestABatchStaysInItsTeam(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		recheckEdit(p, `{"id": "bump",`, `{"id": "batch", "kind": "batch", "program": "Notes"},
			{"id": "update_many_note", "verb": "update_many", "entity": "note", "program": "Notes"}, {"id": "bump",`)
		db.Exec(`INSERT INTO note (owner_id, team_id, body) VALUES (1, 2, 'south')`)
		const all = `{"tool": "update_many_note", "arguments": {"filters": {"hits": 0}, "set": {"hits": 1}%s}}`
		r := &scenarioRun{t: t, p: p, db: db, sessions: map[string]*testkit.Session{}}
		r.takeAll([]scenarioStep{
			{call: batchOf(`"confirm": true,`, fmt.Sprintf(all, "")), refused: true, present: "team"},
			{call: batchOf(`"team": "south", "confirm": true,`, fmt.Sprintf(all, "")), refused: true, present: "Team not found"},
			{call: batchOf(`"team": "north", "confirm": true,`, fmt.Sprintf(all, `, "team": "south"`)), refused: true, present: "one team"},
			{call: batchOf(`"team": "north", "confirm": true,`, `{"tool": "bump", "arguments": {"id": 1, "phone": "1"}}`), refused: true, present: "custom tools are no steps"},
			{call: batchOf(`"team": "north", "confirm": true,`, fmt.Sprintf(all, "")), want: `{"results": [{"updated": 2}]}`},
			{user: "rival", call: `list_changes`, want: `{"changes": []}`},
			{user: "rival", undo: true, refused: true},
			{sql: `SELECT hits FROM note ORDER BY id`, want: "1\n1\n0"},
		}...)
	})
}
