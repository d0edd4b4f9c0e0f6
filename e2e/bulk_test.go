package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// In the desk, u1 has the tickets 1 to 3, and u2 has 4.
const deskSQL = `
	CREATE TABLE ticket (id {serial}, user_id integer NOT NULL, code varchar(9) UNIQUE, status varchar(9) DEFAULT 'open', title varchar(20),
		hits integer, fee decimal(10,2), prefs {json}, email varchar(40), last_seen_at {datetime});
	CREATE TABLE reply (id {serial}, ticket_id integer NOT NULL, body varchar(20), deleted_at {datetime},
		FOREIGN KEY (ticket_id) REFERENCES ticket (id) ON DELETE CASCADE);
	INSERT INTO ticket (user_id, code, status, title, hits, fee, prefs, email) VALUES (1, 'A', 'open', 'one', 1, 0.10, '{"a": 1, "b": {"c": 2}}', 'a@x.example'),
		(1, 'B', 'open', 'two', NULL, 99999999.98, NULL, 'b@x.example'), (1, 'C', 'closed', 'three', 3, NULL, NULL, NULL), (2, 'D', 'open', 'SECRET', 4, 1, NULL, NULL);
	INSERT INTO reply (ticket_id, body) VALUES (1, 'r1'), (1, 'r2'), (2, 'r3'), (4, 'SECRET')`

const (
	openTickets  = `"filters": {"status": "open"}`
	closeTickets = `update_many_ticket {` + openTickets + `, "set": {"status": "closed"}`
	waitsForYes  = `{"settings": {"approval": "human"}}`
)

func statuses(want string) scenarioStep {
	return scenarioStep{sql: `SELECT status FROM ticket ORDER BY id`, want: strings.ReplaceAll(want, " ", "\n")}
}

func desk(name string, steps ...scenarioStep) scenario {
	return scenario{name: name, engines: everyEngine, sql: deskSQL, users: twoUsers, steps: steps}
}

func (sc scenario) withTools(edits string) scenario {
	sc.tools = edits
	return sc
}

func (sc scenario) withFields(edits string) scenario {
	sc.fields = edits
	return sc
}

func TestChangesOfManyRows(t *testing.T) {
	runScenarios(t, []scenario{
		desk("update_many", []scenarioStep{
			{call: closeTickets + `}`, refused: true, present: "confirm"},
			{call: `update_many_ticket {"set": {"status": "x"}, "confirm": true}`, refused: true, present: "condition"},
			{call: `update_many_ticket {"filters": {}, "where": [], "set": {"status": "x"}, "confirm": true}`, refused: true, present: "condition"},
			{call: `update_many_ticket {"filters": {"status": null}, "set": {"status": "x"}, "confirm": true}`, refused: true},
			{call: `update_many_ticket {` + openTickets + `, "confirm": true}`, refused: true, present: "nothing to change"},
			{call: `update_many_ticket {` + openTickets + `, "set": {"id": 9, "user_id": 2, "hits": "x"}, "confirm": true}`, refused: true, present: `"hits"`},
			{call: `update_many_ticket {` + openTickets + `, "set": {"user_id": 2}, "confirm": true}`, refused: true, present: `"user_id"`},
			{call: closeTickets + `, "expect_count": 3, "confirm": true}`, refused: true, present: "match 2 rows"},
			{call: `update_many_ticket {` + openTickets + `, "set": {"code": "Z"}, "confirm": true}`, refused: true, present: `"code"`},
			{call: closeTickets + `, "dry_run": true}`, want: `{"dry_run": true, "updated": 0, "count": 2, "tables": {"ticket": {"updated": 2}}, "sample": [
				{"id": 1, "before": {"status": "open"}, "after": {"status": "closed"}}, {"id": 2}]}`, absent: "change_id"},
			{call: `update_many_ticket {"filters": {"code": "D"}, "set": {"status": "x"}, "confirm": true}`, want: `{"updated": 0}`, absent: "change_id"},
			statuses("open open closed open"),
			{call: closeTickets + `, "increment": {"hits": 2}, "clear": ["title"], "expect_count": 2, "confirm": true}`, want: `{"updated": 2}`, absent: "SECRET"},
			{sql: `SELECT status, hits, coalesce(title, '-') FROM ticket ORDER BY id`, want: "closed|3|-\nclosed|2|-\nclosed|3|three\nopen|4|SECRET"},
			{sql: `SELECT op, row_count FROM postern_changes`, want: "update_many|2"},
			{user: "u2", undo: true, refused: true},
			{undo: true},
			{sql: `SELECT status, coalesce(hits, -1), title FROM ticket WHERE id < 3 ORDER BY id`, want: "open|1|one\nopen|-1|two"},
		}...),
		desk("max_rows", []scenarioStep{
			{call: closeTickets + `, "confirm": true}`, refused: true, present: "more than 1 rows"},
			{user: "u2", call: closeTickets + `, "confirm": true}`, want: `{"updated": 1}`},
		}...).withTools(`{"update_many_ticket": {"max_rows": 1}}`),
		desk("a-condition-obeys-masks-and-relations", []scenarioStep{
			{call: `update_many_ticket {"where": [{"field": "email", "op": "starts_with", "value": "a"}], "set": {"hits": 0}, "dry_run": true}`, refused: true, present: "masked"},
			{call: `delete_many_ticket {"where": [{"field": "email", "op": ">", "value": "a"}], "dry_run": true}`, refused: true, present: "masked"},
			{call: `update_many_ticket {` + openTickets + `, "set": {"email": "new@x.example"}, "dry_run": true}`, want: `{"count": 2}`, absent: "a@x"},
			{call: `update_many_reply {"filters": {"ticket.status": "open"}, "set": {"body": "x"}, "confirm": true}`, want: `{"updated": 3}`},
			{call: `update_many_reply {"filters": {"body": "x"}, "set": {"ticket_id": 4}, "confirm": true}`, refused: true, present: "not found"},
			{sql: `SELECT body FROM reply WHERE ticket_id = 4`, want: "SECRET"},
		}...),
		desk("delete_many", []scenarioStep{
			{call: `delete_many_ticket {` + openTickets + `, "confirm": true}`, refused: true, present: "would cascade"},
			{call: `delete_many_reply {"confirm": true}`, refused: true, present: "condition"},
			{call: `delete_many_reply {"where": [{"field": "id", "op": ">", "value": "1"}], "confirm": true}`, want: `{"deleted": 2}`, absent: "SECRET"},
			{sql: `SELECT id FROM reply WHERE deleted_at IS NOT NULL ORDER BY id`, want: "2\n3"},
			{call: `list_changes {"resource": "reply", "key": "3"}`, want: `{"changes": [{"op": "delete_many", "rows": 2}]}`},
			{undo: true},
			{call: `list_reply`, want: `{"total": 3}`},
		}...),
		desk("delete_many-cascades", []scenarioStep{
			{call: `delete_many_ticket {` + openTickets + `, "dry_run": true}`, want: `{"deleted": 0, "count": 2, "tables": {"ticket": {"deleted": 2}, "reply": {"deleted": 3}}}`},
			{call: `delete_many_ticket {` + openTickets + `, "confirm": true}`, want: `{"deleted": 2}`},
			{sql: `SELECT (SELECT count(*) FROM ticket), count(*) FROM reply`, want: "2|1"},
			{call: `list_changes {"resource": "reply"}`, want: `{"changes": [{"op": "delete_many"}]}`},
			{call: `list_changes {"resource": "reply", "key": "3"}`, want: `{"changes": [{"op": "delete_many"}]}`},
			{user: "u2", call: `list_changes {"resource": "reply"}`, want: `{"changes": []}`},
			{undo: true},
			{sql: `SELECT (SELECT count(*) FROM ticket), count(*) FROM reply`, want: "4|4"},
		}...).withTools(`{"delete_many_ticket": {"allow_cascade": true}}`),
		desk("upsert", []scenarioStep{
			{call: `upsert_ticket {"rows": [{"title": "x"}, {"code": "A", "hits": "x"}, {"code": "N"}, {"code": "N"}]}`, refused: true, present: "same \"code\" as row 3"},
			{call: `upsert_ticket {"rows": [{"code": "A", "title": "x"}, {"code": "D", "title": "x"}]}`, refused: true, present: `"code"`, absent: "SECRET"},
			{call: `upsert_ticket {"rows": [{"code": "N"}, {"code": "A", "title": "x"}], "dry_run": true}`,
				want: `{"created": 0, "updated": 0, "count": 2, "tables": {"ticket": {"created": 1, "updated": 1}}, "sample": [{}, {"before": {"code": "A", "title": "one"}}]}`},
			{sql: `SELECT title FROM ticket WHERE id IN (1, 4) ORDER BY id`, want: "one\nSECRET"},
			{call: `upsert_ticket {"rows": [{"code": "B", "title": "two"}]}`, want: `{"created": 0, "updated": 0, "unchanged": 1, "ids": [2]}`, absent: "change_id"},
			{call: `upsert_ticket {"rows": [{"code": "B", "title": "two"}, {"code": "A", "title": "x"}, {"code": "N"}], "idempotency_key": "k"}`,
				want: `{"created": 1, "updated": 1, "unchanged": 1}`, present: `"ids":[2,1,`},
			{call: `upsert_ticket {"rows": [{"code": "B", "title": "two"}, {"code": "A", "title": "x"}, {"code": "N"}], "idempotency_key": "k"}`,
				want: `{"created": 1, "updated": 1, "unchanged": 1}`, present: `"ids":[2,1,`},
			{sql: `SELECT user_id, status FROM ticket WHERE code = 'N'`, want: "1|open"},
			journalHas("1"),
			{undo: true},
			{sql: `SELECT title FROM ticket ORDER BY id`, want: "one\ntwo\nthree\nSECRET"},
		}...),
		desk("safe-edits", []scenarioStep{
			{call: `update_ticket {"id": 1, "title": "x", "if_unchanged": {"status": "closed", "hits": 1}}`, refused: true, present: `value of "status" in`},
			{call: `update_ticket {"id": 1, "title": "x", "if_unchanged": {"hits": null}}`, refused: true, present: "has changed"},
			{call: `update_ticket {"id": 1, "title": "x", "if_unchanged": {"email": "a@x.example"}}`, refused: true, present: "masked"},
			{call: `update_ticket {"id": 2, "title": "x", "if_unchanged": {"hits": null, "fee": "99999999.98"}}`},
			{call: `update_ticket {"id": 1, "increment": {"fee": "0.20", "hits": -3}, "merge": {"prefs": {"a": null, "b": {"d": 9007199254740993}}},
				"if_unchanged": {"prefs": {"b": {"c": 2}, "a": 1}}}`, want: `{"row": {"fee": "0.30", "hits": -2, "prefs": {"b": {"c": 2, "d": 9007199254740993}}}}`, absent: `"a":1`},
			{call: `update_ticket {"id": 2, "increment": {"fee": "0.02"}}`, refused: true, present: `"fee"`},
			{call: `update_ticket {"id": 2, "increment": {"fee": "0.001"}}`, refused: true, present: `"fee"`},
			{call: `update_ticket {"id": 2, "increment": {"title": 1, "user_id": 1}, "merge": {"hits": {}}}`, refused: true, present: "only on numbers"},
			{call: `update_ticket {"id": 2, "hits": 1, "increment": {"hits": 1}}`, refused: true, present: "Choose one"},
			{call: `update_ticket {"id": 4, "increment": {"hits": 1}, "if_unchanged": {"hits": 0}}`, refused: true, present: "not found"},
			{call: `update_many_ticket {` + openTickets + `, "increment": {"fee": "0.02"}, "confirm": true}`, refused: true, present: "row 2 of ticket"},
			{undo: true},
			{call: `read_ticket {"id": 1}`, want: `{"fee": "0.10", "hits": 1, "prefs": {"a": 1, "b": {"c": 2}}}`},
		}...).withFields(`{"ticket": {"prefs": {"expose": true}}}`),
		desk("undo-minds-only-what-was-set", []scenarioStep{
			{call: closeTickets + `, "confirm": true}`},
			{sql: `UPDATE ticket SET last_seen_at = '2026-01-01 00:00:00', title = 'theirs'; UPDATE ticket SET status = 'held' WHERE id = 2`},
			{undo: true, refused: true, present: "row 2 of ticket has been edited since"},
			statuses("closed held closed open"),
			{sql: `UPDATE ticket SET status = 'closed' WHERE id = 2`},
			{undo: true},
			{sql: `SELECT status, title FROM ticket WHERE id = 1 AND last_seen_at IS NOT NULL`, want: "open|theirs"},
			{call: `create_ticket {"code": "N"}`},
			{sql: `UPDATE ticket SET last_seen_at = '2026-01-02 00:00:00'`},
			{undo: true, refused: true, present: "edited since"},
		}...),
	})
}

func TestAnApprovalIsBoundToItsRows(t *testing.T) {
	scenario{engines: everyEngine, sql: deskSQL, users: twoUsers, manifest: `{"settings": {"approval": "human", "write_requires_approval": true}}`}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		s := r.p.Serve()
		many, one := [2]string{"update_many_ticket", `{` + openTickets + `, "set": {"status": "x"}, "confirm": true}`}, [2]string{"update_ticket", `{"id": 1, "status": "x", "confirm": true}`}
		for _, c := range []struct {
			call      [2]string
			meanwhile string
			stale     bool
		}{
			{many, `UPDATE ticket SET status = 'open' WHERE id = 3`, true},
			{many, `UPDATE ticket SET status = 'closed' WHERE id = 3`, true},
			{many, `UPDATE ticket SET status = CASE id WHEN 2 THEN 'closed' ELSE 'open' END`, true},
			{many, `UPDATE ticket SET last_seen_at = '2026-01-01 00:00:00', hits = 70; INSERT INTO ticket (user_id) VALUES (2)`, false},
			{one, `UPDATE ticket SET last_seen_at = '2026-01-02 00:00:00'`, false},
			{one, `UPDATE ticket SET title = 'shown'`, true},
			{one, `UPDATE ticket SET status = 'held'`, true},
		} {
			id := approvalAsk(t, s, c.call[0], c.call[1])
			r.db.Exec(c.meanwhile)
			out := r.p.Run("approve", id, "--json")
			if stale := strings.Contains(out.Stderr, "have changed"); stale != c.stale || stale == (out.Code == 0) {
				t.Fatalf("%s after %s: %+v", c.call[0], c.meanwhile, out)
			}
			if !c.stale {
				r.p.MustRun("undo", testkit.JSON(out.Stdout).Get("change_id").Str())
			}
			guardedSame(t, "written", r.db.Query(`SELECT count(*) FROM ticket WHERE status = 'x'`), "0")
		}
	})
}

// staleTickets makes 160 tickets of u1, of which 148 are stale, and 5 stale ones of u2.
func staleTickets() string {
	rows := make([]string, 165)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, 'open', '%d-01-01 00:00:00', 'm%d@x.example')", i+1, 1+i/160, map[bool]int{true: 2020, false: 2026}[i >= 12], i)
	}
	return `CREATE TABLE ticket (id integer PRIMARY KEY, user_id integer, status varchar(9), last_seen_at {datetime}, email varchar(40));
		INSERT INTO ticket VALUES ` + strings.Join(rows, ",")
}

func TestClosingStaleTicketsIsOneChange(t *testing.T) {
	t.Parallel()
	const args = `"where": [{"field": "last_seen_at", "op": "<", "value": "2025-01-01"}], "set": {"status": "closed", "email": "gone@x.example"}, "confirm": true}`
	for surface, call := range map[string][2]string{"typed": {"update_many_ticket", `{` + args}, "compact": {"update_many_records", `{"resource": "ticket", ` + args}} {
		t.Run(surface, func(t *testing.T) {
			sc := scenario{engines: everyEngine, sql: staleTickets(), users: twoUsers, manifest: `{"settings": {"approval": "human", "surface": "` + surface + `"}}`}
			sc.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
				s, start := r.p.Serve(), undoDump(r.db, "ticket")
				id := approvalAsk(t, s, call[0], call[1])
				wireHas(t, r.p.MustRun("approve"), "148", "closed")
				guardedSame(t, "while it waits", undoDump(r.db, "ticket"), start)
				change := testkit.JSON(r.p.MustRun("approve", id, "--json")).Get("change_id").Str()
				r.takeAll(scenarioStep{sql: `SELECT user_id, count(*) FROM ticket WHERE status = 'closed' GROUP BY 1`, want: "1|148"}, journalHas("1"))
				guardedSame(t, "the entry", historyOf(s, `{}`, "op rows undoable"), "update_many 148 true")

				// Its rows come in pages, without one that has left the caller's scope since.
				r.db.Exec(`UPDATE ticket SET user_id = 2 WHERE id = 20`)
				var keys []string
				for cursor, pages := "", 0; pages == 0 || cursor != ""; pages++ {
					page := s.OK("list_changes", fmt.Sprintf(`{"change_id": %q, "limit": 60, "cursor": %q}`, change, cursor))
					for _, row := range page.Get("changes").Each() {
						keys = append(keys, string(row.Get("key")))
						guardedSame(t, "a row", row.Get("before.status")+row.Get("after.status"), `"open""closed"`)
					}
					cursor = strings.Trim(string(page.Get("next_cursor")), `"`)
				}
				if len(keys) != 147 || len(slices.Compact(keys)) != 147 || slices.Contains(keys, "20") {
					t.Errorf("the pages have %v", keys)
				}
				guardedSame(t, "another user's pages", historyOf(guardedServe(r.p, "u2"), `{"change_id": "`+change+`"}`, "key"), "")
				guardedSame(t, "by row", historyOf(s, `{"resource": "ticket", "key": "150"}`, "change_id"), change)
				guardedLacks(t, "the replies", s.Transcript(), "m13@", "gone@")

				r.db.Exec(`UPDATE ticket SET user_id = 1 WHERE id = 20`)
				r.p.MustRun("undo", change)
				guardedSame(t, "after the undo", undoDump(r.db, "ticket"), start)
			})
		})
	}
}

func TestUndoOfAllThatAnAssistantDid(t *testing.T) {
	scenario{engines: everyEngine, sql: deskSQL, users: twoUsers, manifest: everyRow}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		serve := func(user, client string) *testkit.Session { return guardedServe(r.p, user, testkit.ClientName(client)) }
		serve("u1", "calm").OK("update_ticket", `{"id": 3, "title": "kept"}`)
		serve("u2", "wild").OK("update_ticket", `{"id": 4, "hits": 40}`)
		start, wild := undoDump(r.db, "ticket", "reply"), serve("u1", "wild")
		made := wild.OK("create_ticket", `{"code": "N"}`).Get("id")
		wild.OK("update_many_ticket", `{`+openTickets+`, "set": {"status": "closed"}, "confirm": true}`)
		wild.OK("undo_change", undoArgs(undoID(wild.OK("update_ticket", `{"id": 2, "hits": 9}`))))
		wild.OK("create_reply", `{"ticket_id": `+string(made)+`}`)
		wild.OK("update_ticket", `{"id": 1, "status": "wild"}`)
		wild.OK("delete_ticket", `{"id": 3, "confirm": true}`)
		const command = "undo --by u1 --client wild --since 1h"

		r.db.Exec(`UPDATE ticket SET status = 'held' WHERE id = 2`)
		after := undoDump(r.db, "ticket", "reply")
		r.takeAll([]scenarioStep{
			{cli: "undo --by u1", refused: true, present: "--since"},
			{cli: command, user: "u2", refused: true, present: "Only an admin", absent: "update_many_ticket"},
			{cli: command, refused: true, present: "made with update_many_ticket"},
			{cli: "undo --by u1 --client none --since 1h", present: "nothing to undo"},
		}...)
		guardedSame(t, "after the refusals", undoDump(r.db, "ticket", "reply"), after)

		r.db.Exec(`UPDATE ticket SET status = 'closed' WHERE id = 2`)
		r.takeAll(scenarioStep{cli: command + " --dry-run", present: "can be undone: 5"}, journalHas("9"),
			scenarioStep{cli: command, present: ": 5."}, journalHas("14"), scenarioStep{cli: command, present: "nothing to undo"})
		guardedSame(t, "after the undo", undoDump(r.db, "ticket", "reply"), start)
	})
}

// inParallel starts all the calls, by turns in two processes, and wants each to succeed.
func (r *scenarioRun) inParallel(calls ...string) {
	r.t.Helper()
	sessions := []*testkit.Session{r.p.Serve(), r.p.Serve()}
	var pending []*testkit.Pending
	for i, call := range calls {
		tool, args, _ := strings.Cut(call, " ")
		pending = append(pending, recheckStart(sessions[i%2], tool, args))
	}
	for i, p := range pending {
		if raw := string(p.Wait().Raw); !strings.Contains(raw, `"change_id"`) {
			r.t.Errorf("%s: %s", calls[i], raw)
		}
	}
}

func TestParallelWritesLoseNothing(t *testing.T) {
	scenario{engines: everyEngine, sql: deskSQL, users: twoUsers}.onEachEngine(t, func(_ *testing.T, r *scenarioRun) {
		r.inParallel(slices.Repeat([]string{`update_ticket {"id": 1, "increment": {"hits": 1, "fee": "0.10"}}`}, 16)...)
		r.take(scenarioStep{call: `read_ticket {"id": 1}`, want: `{"hits": 17, "fee": "1.70"}`})

		r.inParallel(slices.Repeat([]string{
			`update_many_ticket {` + openTickets + `, "increment": {"hits": 1}, "confirm": true}`,
			`update_many_ticket {"where": [{"field": "code", "op": "<", "value": "C"}], "increment": {"hits": 1}, "confirm": true}`,
		}, 8)...)
		r.take(scenarioStep{sql: `SELECT hits FROM ticket WHERE id < 3 ORDER BY id`, want: "33\n16"})

		var upserts []string
		for i := range 8 {
			upserts = append(upserts, fmt.Sprintf(`upsert_ticket {"rows": [{"code": "N", "hits": %d}]}`, i))
		}
		r.inParallel(upserts...)
		r.take(scenarioStep{sql: `SELECT count(*) FROM ticket WHERE code = 'N'`, want: "1"})
	})
}
