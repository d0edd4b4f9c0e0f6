package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// Each write of many rows is followed through what a person reads: its approval, its entry and its undo.
func TestConsoleAndTerminalShowManyRows(t *testing.T) {
	t.Parallel()
	const every = `"where": [{"field": "id", "op": "not_null"}]`
	for _, c := range []struct{ tool, args, heading, counts, label, undo, line string }{
		{
			"update_many_note", every + `, "set": {"body": "fresh"}`, "Update 2 rows of note", "2 updated", "Updated many",
			"Put the earlier values back", `note 2 update {"body":"second"} → {"body":"fresh"}`,
		},
		{"delete_many_note", every, "Delete 2 rows of note", "2 deleted", "Deleted many", "Bring back what the change removed", `note 2 delete {"id":2,"body":"second"`},
		{
			"upsert_note", `"rows": [{"body": "second", "hits": 7}, {"body": "fresh"}]`, "Create or update 2 rows of note", "1 created, 1 updated",
			"Created or updated", "Take the change back", `note 2 update {"hits":0} → {"hits":7}`,
		},
		{
			"batch", `"steps": [{"tool": "create_note", "arguments": {"body": "fresh"}}, {"tool": "delete_many_note", "arguments": {"filters": {"id": 2}}}]`,
			"Change 2 rows of note", "1 created, 1 deleted", "Ran a batch", "Take the change back", `note 3 create {"id":3,"body":"fresh"`,
		},
	} {
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := consoleNotes(p)
			approvalEdit(p, `"tools": [`, `"tools": [
				{"id": "update_many_note", "verb": "update_many", "entity": "note", "program": "Notes"},
				{"id": "delete_many_note", "verb": "delete_many", "entity": "note", "program": "Notes"},
				{"id": "upsert_note", "verb": "upsert", "entity": "note", "program": "Notes", "match": "body"},
				{"id": "batch", "kind": "batch", "program": "Notes"},`)
			const rows = "SELECT * FROM note ORDER BY id"
			before := db.Query(rows)
			id := approvalAsk(t, p.Serve(), c.tool, `{"team": "north", "confirm": true, `+c.args+`}`)
			boss := signIn(t, p, "--user", "boss")
			var seen string
			shows := func(text string, want ...string) {
				t.Helper()
				seen += text
				wireHas(t, text, want...)
			}
			shows(p.MustRun("approve", "--user", "boss"), c.heading+", with "+c.tool, "rows of note: "+c.counts, "id 2, before {")
			shows(boss.get("approvals"), c.heading+", with "+c.tool, c.counts, "A sample of the rows", `<dt>Row</dt><dd><span class="value">2<`)
			shows(boss.post("approve", "id="+id), "Approved and done.")

			entry := testkit.JSON(p.MustRun("audit", "--json", "--kind", strings.TrimSuffix(c.tool, "_note"))).Get("0")
			change := entry.Get("id").Str()
			shows(boss.get("activity?kind="+entry.Get("kind").Str()), c.label+"</span>", "2 rows", "undo?id="+change)
			shows(p.MustRun("audit", "--user", "boss"), c.tool, "rows: 2")
			shows(strings.Join(strings.Fields(p.MustRun("audit", "--user", "boss", "--change", change)), " "), "TABLE ROW OP VALUES", c.line)
			shows(p.MustRun("audit", "--user", "boss", "--change", change, "--limit", "1"), "For the rest, raise --limit.")
			shows(boss.get("undo?id="+change), c.undo, "A sample of the rows")
			shows(boss.post("undo", "id="+change), "The change is undone.")
			shows(boss.get("access?tool=batch"), "<b>Steps:</b> update_many_note, delete_many_note, upsert_note, create_note")
			wireLacks(t, seen, "555-01", "HIDDEN")
			guardedSame(t, "rows", db.Query(rows), before)
		})
	}
}
