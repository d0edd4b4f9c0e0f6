package e2e

import (
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// The application holds the rows while the writes begin, and changes what their rules rest on before it lets go.
func TestWriteRulesCannotBeRaced(t *testing.T) {
	eachTracker(t, []string{`"link": {`, `"link": {"allow_transfer": true,`}, func(t *testing.T, r *scenarioRun) {
		s := r.sessions[""]
		made := s.OK("create_note", `{"issue_id": 2, "body": "x"}`)
		type write struct{ tool, args, refusal string }
		for _, race := range []struct {
			sql    string
			writes []write
		}{
			{`UPDATE issue SET status = 'closed', author_id = 2, private = 0 WHERE id = 4; UPDATE note SET body = 'pinned' WHERE id = 1`, []write{
				{"update_issue", `{"id": 4, "title": "late"}`, closedIssue}, {"sweep_issue", `{"id": 1, "confirm": true}`, "delete_if of note"},
			}},
			{`UPDATE issue SET status = 'open' WHERE id = 4; UPDATE issue SET author_id = 2 WHERE id = 1`, []write{
				{"update_issue", `{"id": 1, "cost": 1}`, "read_if"}, {"delete_issue", `{"id": 4, "confirm": true}`, "delete_if"},
			}},
			{`UPDATE link SET label = 'held'; UPDATE note SET issue_id = issue_id; DELETE FROM member WHERE user_id = 1`, []write{
				{"delete_link", `{"id": 1, "confirm": true}`, "Row not found"},
				{"undo_change", `{"confirm": true, "change_id": ` + string(made.Get("change_id")) + `}`, "no longer in your reach"},
			}},
		} {
			r.db.Exec("BEGIN; " + race.sql)
			var calls []*testkit.Pending
			for _, w := range race.writes {
				calls = append(calls, recheckStart(s, w.tool, w.args))
			}
			awaitBlocked(t, r.db, len(calls))
			r.db.Exec("COMMIT")
			for i, w := range race.writes {
				recheckRefused(t, w.tool+" after "+race.sql, calls[i], w.refusal)
			}
		}
		r.take(journalHas("1"))
	})
}

func TestWritesEndWithAnAttributeInTheDatabase(t *testing.T) {
	identity := `"auth": {"local_user": "ana"}, "identity": {"user": "SELECT id, grade FROM person WHERE login = :login",
		"programs": "SELECT 'Data'", "groups": "SELECT crew FROM person WHERE id = :id"},`
	eachTracker(t, nil, func(t *testing.T, r *scenarioRun) {
		r.db.Exec(`CREATE TABLE person (id integer, login varchar(10), grade integer, crew varchar(10)); INSERT INTO person VALUES (1, 'ana', 3, 'writers')`)
		trackerManifest(t, r.p, trackerUsers, identity)
		s := r.p.Serve()
		for _, loss := range []string{"grade = NULL", "crew = 'readers'"} {
			r.db.Exec(`UPDATE person SET grade = 3, crew = 'writers'`)
			s.OK("update_issue", `{"id": 1, "weight": 1}`)
			r.db.Exec("BEGIN; UPDATE issue SET title = title WHERE id = 1")
			call := recheckStart(s, "update_issue", `{"id": 1, "weight": 2}`)
			awaitBlocked(t, r.db, 1)
			r.db.Exec("UPDATE person SET " + loss + "; COMMIT")
			recheckRefused(t, loss, call, "Your access changed")
			r.take(scenarioStep{sql: "SELECT weight FROM issue WHERE id = 1", want: "1"})
		}
	})
}

func TestWritesEndWithWhatTheirRulesRestOn(t *testing.T) {
	eachTracker(t, nil, func(t *testing.T, r *scenarioRun) {
		r.p.MustRun("migrate")
		for _, edit := range []struct{ name, old, next, weight string }{
			{"a group", `"id": 1, "groups": ["staff", "writers"]`, `"id": 1, "groups": ["staff"]`, "NULL"},
			{"an attribute", `"grade": 3`, `"grade": 1`, "NULL"},
			{"another's group", `"id": 2, "groups": ["staff", "writers"]`, `"id": 2, "groups": ["staff"]`, "2"},
		} {
			trackerManifest(t, r.p)
			s := r.p.Serve()
			s.OK("list_issue", `{}`)
			r.db.Exec("BEGIN; UPDATE issue SET title = title WHERE id = 1")
			call := recheckStart(s, "update_issue", `{"id": 1, "weight": 2}`)
			awaitBlocked(t, r.db, 1)
			trackerManifest(t, r.p, edit.old, edit.next)
			s.WaitStderr("reloaded the manifest")
			r.db.Exec("COMMIT")
			if edit.weight == "NULL" {
				recheckRefused(t, edit.name, call, "Your access changed")
			}
			call.Wait()
			guardedSame(t, edit.name, r.db.Query("SELECT weight FROM issue WHERE id = 1"), edit.weight)
			s.Close()
		}
	})
}
