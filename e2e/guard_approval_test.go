package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

var trackerWaits = []string{`"settings": {`, `"settings": {"approval": "human", "write_requires_approval": true,`}

func TestRulesHoldInApprovals(t *testing.T) {
	eachTracker(t, trackerWaits, func(t *testing.T, r *scenarioRun) {
		s, p := r.sessions[""], r.p
		s.Refused("update_issue", `{"id": 3, "title": "x", "confirm": true}`, closedIssue)
		approvalAsk(t, s, "update_issue", `{"id": 2, "author_id": 1, "confirm": true}`) // its preview shows her no more than she sees now

		// Each attempt has its own clock and its own random ids.
		for _, call := range [][2]string{
			{"create_issue", `{"project_id": 1, "title": "new", "cost": "123.45", "phone": "555-0177", "confirm": true}`},
			{"import_issue", `{"rows": [{"project_id": 1, "title": "a", "cost": "123.45", "phone": "555-0177"}, {"project_id": 1, "title": "b"}], "confirm": true}`},
			{"update_issue", `{"id": 1, "cost": "123.45", "phone": "555-0177", "confirm": true}`},
			{"delete_note", `{"id": 1, "confirm": true}`},
			{"sweep_issue", `{"id": 1, "confirm": true}`},
		} {
			id := approvalAsk(t, s, call[0], call[1])
			guardedSame(t, "a repeat", approvalAsk(t, s, call[0], call[1]), id)
			listed := p.MustRun("approve", "--user", "ada")
			wireHas(t, listed, id)
			wireLacks(t, listed, "123.45", "10.50", "555-01", "stale", "out_of_sight")
			approvalFails(t, p, "you may not see", id, "--user", "eve")
			wireLacks(t, p.MustRun("approve", id, "--user", "ada"), "123.45", "555-01")
		}
		r.take(scenarioStep{sql: `SELECT count(DISTINCT uid), sum(author_id) FROM issue WHERE uid IS NOT NULL`, want: "3|3"})

		private := approvalAsk(t, s, "update_issue", `{"id": 4, "title": "x", "confirm": true}`)
		approvalFails(t, p, "you may not see", private, "--user", "ada")
		// A write does not let its reviewer in to the row as it is.
		approvalFails(t, p, "you may not see", approvalAsk(t, s, "update_member", `{"id": 2, "user_id": 6, "confirm": true}`), "--user", "eve")

		// A rule is tested again when the write is made.
		id := approvalAsk(t, s, "create_member", `{"project_id": 1, "user_id": 6, "confirm": true}`)
		r.db.Exec(`UPDATE member SET role = 'dev' WHERE user_id = 1`)
		if out := p.Run("approve", id, "--user", "root"); out.Code == 0 {
			t.Errorf("it was approved: %+v", out)
		}
		r.take(scenarioStep{sql: `SELECT count(*) FROM member`, want: "5"})
	})
}

func TestRulesHoldInTheConsole(t *testing.T) {
	eachTracker(t, nil, func(t *testing.T, r *scenarioRun) {
		r.takeAll(
			scenarioStep{call: `update_issue {"id": 2, "title": "renamed", "cost": "777.75", "phone": "SECRET-0199"}`, user: "bob"},
			scenarioStep{call: `update_issue {"id": 6, "title": "SECRET edit"}`, user: "bob"},
		)
		hidden := r.changeID.Str()
		trackerManifest(t, r.p, trackerWaits...)
		bob := guardedServe(r.p, "bob")
		approvalAsk(t, bob, "update_issue", `{"id": 2, "title": "waiting", "cost": "777.50", "confirm": true}`)
		approvalAsk(t, bob, "update_issue", `{"id": 5, "title": "SECRET waiting", "confirm": true}`)
		v := signIn(t, r.p, "--user", "ada")
		pages := v.get("activity") + v.get("approvals") + v.get("undo?id="+hidden) + v.post("undo", "id="+hidden)
		wireHas(t, pages, "renamed", "waiting", "***0199")
		wireLacks(t, pages, "SECRET", "777.")
		r.take(journalHas("2"))
	})
}

// In north ana is an admin, and in south an agent, who sees what is assigned to her and no notes.
func TestRulesTakeTheRoleInEachRowsTeam(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE chat (id {serial}, team_id integer, agent_id integer, topic varchar(30), notes varchar(30));
			CREATE TABLE message (id {serial}, chat_id integer, body varchar(30), FOREIGN KEY (chat_id) REFERENCES chat (id));
			CREATE TABLE pin (id {serial}, team_id integer, target integer, label varchar(30));
			INSERT INTO chat (team_id, agent_id, topic, notes) VALUES (1, 2, 'a', 'north notes'), (2, 1, 'b', 'SECRET'), (2, 2, 'SECRET', 'SECRET');
			INSERT INTO pin (team_id, target, label) VALUES (1, 1, 'a'), (2, 1, 'SECRET')`)
		guardedManifest(p, `"teams": {"north": {"id": 1}, "south": {"id": 2}}, "auth": {"local_user": "ana"},
			"users": {"ana": {"id": 1, "groups": ["staff"], "teams": {"north": "admin", "south": "agent"}},
				"bob": {"id": 2, "groups": ["staff", "all"], "teams": {"north": "admin", "south": "admin"}}},
			"groups": {"staff": {"programs": ["Data"]}, "all": {"programs": ["All"]}}, "settings": {"row_scope_bypass_program": "All", "custom_tools_allowed": ["peek"]},
			"handlers": {"peek": {"sql": ["SELECT notes FROM chat WHERE team_id = :team"]}},
			"fields": {`+guardedFields("chat", "id integer", "agent_id integer", "topic text", `notes text "read_if": "caller.role = 'admin'"`)+
			guardedFields("message", "id integer", "chat_id integer", "body text")+guardedFields("pin", "id integer", "target integer", "label text")+`},
			"scope": {"chat": {"team_column": "team_id", "read_if": "caller.role = 'admin' OR agent_id = caller.id", "allow_transfer": true},
				"message": {"via": "chat_id", "delete_if": "caller.role = 'admin'"}, "pin": {"team_column": "team_id", "read_if": "readable('chat', target)"}},`,
			`{"id": "peek", "kind": "custom", "handler": "peek", "entity": "chat", "program": "Data", "reviewed": true, "read_only": true, "params": ["team:team"]},`, "chat", "message", "pin")
		r := &scenarioRun{t: t, p: p, db: db, sessions: map[string]*testkit.Session{}}
		r.takeAll([]scenarioStep{
			{call: `list_chat {"team": "north"}`, want: `{"rows": [{"id": 1, "notes": "north notes"}]}`},
			{call: `list_chat {"team": "south"}`, want: rowsWithIDs(2), absent: "notes"},
			{call: `list_pin {"team": "south"}`, want: rowsWithIDs()},
			{call: `peek {"team": "north"}`, present: "north notes"},
			{call: `peek {"team": "south"}`, absent: "notes"},
			{call: `update_chat {"team": "south", "id": 2, "notes": "x"}`, refused: true},
			{call: `update_chat {"team": "north", "id": 1, "notes": "north again"}`, user: "bob"},
			{call: `update_chat {"team": "south", "id": 2, "topic": "c", "notes": "SECRET again"}`, user: "bob"},
			{call: `update_chat {"team": "south", "id": 3, "topic": "SECRET again"}`, user: "bob"},
			{call: `create_message {"team": "south", "chat_id": 3, "body": "SECRET"}`, user: "bob"},
			{call: `update_pin {"team": "south", "id": 2, "label": "SECRET again"}`, user: "bob"},
			{call: `list_changes {}`, want: `{"changes": [{"after": {"topic": "c"}}, {"after": {"notes": "north again"}}]}`},
			{call: `create_message {"team": "south", "chat_id": 2}`},
			{undo: true, refused: true, present: "delete_if"},
			{call: `create_message {"team": "north", "chat_id": 1}`},
			{undo: true},
			{call: `update_chat {"team": "south", "id": 2, "agent_id": 2}`},
			{call: `list_chat {"team": "south"}`, want: rowsWithIDs()},
			{sql: `SELECT team_id FROM chat WHERE id = 2`, want: "2"},
		}...)
		p.Write("mcp.config.json", strings.NewReplacer(trackerWaits[0], trackerWaits[1]+`"admin_program": "Data",`).Replace(p.Read("mcp.config.json")))
		db.Exec(`UPDATE chat SET agent_id = 1 WHERE id = 2`)
		bob := guardedServe(p, "bob")
		approvalAsk(t, bob, "update_chat", `{"team": "north", "id": 1, "notes": "north waiting", "confirm": true}`)
		approvalAsk(t, bob, "update_chat", `{"team": "south", "id": 2, "topic": "south waiting", "notes": "SECRET waiting", "confirm": true}`)
		approvalFails(t, p, "you may not see", approvalAsk(t, bob, "update_chat", `{"team": "south", "id": 3, "topic": "SECRET waiting", "confirm": true}`))
		listed := p.MustRun("approve")
		wireHas(t, listed, "north waiting", "south waiting")
		wireLacks(t, listed, "SECRET")
		guardedLacks(t, "ana's replies", r.sessions[""].Transcript(), "SECRET")
	})
}
