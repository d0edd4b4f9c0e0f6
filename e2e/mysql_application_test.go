package e2e

import (
	"fmt"
	"net/url"
	"testing"
)

func TestMySQLBeyondItsCatalog(t *testing.T) {
	runScenarios(t, []scenario{{
		name: "labels that the catalog cannot spell", engines: "mysql",
		sql: `create table vote(id integer primary key, mark enum('👍','👎','why?') not null default '👎', tags set('🔥','x','🧊')) collate utf8mb4_bin;
			insert into vote values (1,'👍','🔥')`,
		steps: []scenarioStep{
			{call: `update_vote {"id": 1, "mark": "👎", "tags": "x,🧊"}`, want: `{"row": {"mark": "👎", "tags": "x,🧊"}}`},
			{call: `list_vote {"filters": {"mark": "👎"}}`, want: `{"total": 1}`},
			{undo: true},
			{sql: "select mark, tags from vote", want: "👍|🔥"},
			{call: `update_vote {"id": 1, "mark": "?"}`, refused: true, present: "👍"},
			{call: `update_vote {"id": 1, "tags": "🎉"}`, refused: true, present: "🧊"},
			{call: `update_vote {"id": 1, "mark": "why?"}`},
			{cli: "lint"},
		},
	}})
}

func TestMySQLLabelsWithoutATemporaryTable(t *testing.T) {
	p, db := onMySQL(t, `CREATE TABLE vote (id int PRIMARY KEY, mark enum('👍','👎')) COLLATE utf8mb4_bin; INSERT INTO vote VALUES (1, '👍')`)
	_, account := db.MySQLAccount("SELECT, INSERT, UPDATE, DELETE, CREATE")
	p.Env = append(p.Env, "POSTERN_DB="+account)
	p.MustRun("init", "--tables", "*", "--write", "*")
	s := p.Serve()
	s.OK("update_vote", `{"id":1,"mark":"👎"}`)
	for _, wrong := range []string{"🎉", "1", "?"} {
		s.Refused("update_vote", fmt.Sprintf(`{"id":1,"mark":%q}`, wrong), "mark")
	}
	wantExactly(t, "the label", db.Query("SELECT mark FROM vote"), "👎")
}

// On a server whose own zone is not UTC, the case with no option shows that Postern follows it.
func TestMySQLWritesOnTheApplicationsClock(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"", "+05:30", "-08:00"} {
		t.Run("zone"+zone, func(t *testing.T) {
			p, db := onMySQL(t, `CREATE TABLE e (at timestamp(3) PRIMARY KEY DEFAULT '2001-01-01', n int, other timestamp NULL, wall datetime,
				made datetime DEFAULT CURRENT_TIMESTAMP, edited datetime ON UPDATE CURRENT_TIMESTAMP, fired datetime, stamp timestamp DEFAULT CURRENT_TIMESTAMP);
				CREATE TRIGGER fire BEFORE INSERT ON e FOR EACH ROW SET NEW.fired = NOW()`)
			now := "CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@global.time_zone)"
			if zone != "" {
				now = "CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', '" + zone + "')"
				p.Env = append(p.Env, "POSTERN_DB="+db.DSN+"?time_zone="+url.QueryEscape(zone))
			}
			p.MustRun("init", "--tables", "*", "--write", "*")
			s := p.Serve()
			isNow := func(column, now string) {
				t.Helper()
				wantExactly(t, column, db.Query("SELECT MAX(ABS(TIMESTAMPDIFF(MINUTE, "+column+", "+now+"))) < 5 FROM e"), "1")
			}
			// New York's clocks show 01:30 at both.
			for _, at := range []string{"2024-11-03T05:30:00.25Z", "2024-11-03T06:30:00.25Z"} {
				row := s.OK("create_e", fmt.Sprintf(`{"at":%q,"other":"2024-07-01T00:00:00Z","wall":"2024-07-01T12:00:00"}`, at)).Get("row")
				initMentions(t, string(row), at[:22], "2024-07-01T00:00:00Z", "2024-07-01 12:00:00")
			}
			const instants = "SELECT UNIX_TIMESTAMP(at), UNIX_TIMESTAMP(other), wall FROM e ORDER BY at"
			const first, second = "1730611800.250|1719792000|2024-07-01 12:00:00", "1730615400.250|1719792000|2024-07-01 12:00:00"
			wantExactly(t, "the instants", db.Query(instants), first+"\n"+second)
			isNow("made", now)
			isNow("fired", now)
			isNow("stamp", "UTC_TIMESTAMP()")

			updated := s.OK("update_e", `{"at":"2024-11-03T06:30:00.25Z","other":"2024-11-03T06:00:00Z"}`)
			wantExactly(t, "after an update", db.Query(instants), first+"\n1730615400.250|1730613600|2024-07-01 12:00:00")
			isNow("edited", now)
			s.OK("undo_change", fmt.Sprintf(`{"change_id":%s,"confirm":true}`, updated.Get("change_id")))
			wantExactly(t, "after its undo", db.Query(instants), first+"\n"+second)
			db.Exec("DROP TRIGGER fire")
			deleted := s.OK("delete_e", `{"at":"2024-11-03T06:30:00.25Z","confirm":true}`)
			wantExactly(t, "after a delete", db.Query(instants), first)
			s.OK("undo_change", fmt.Sprintf(`{"change_id":%s,"confirm":true}`, deleted.Get("change_id")))
			wantExactly(t, "after its undo", db.Query(instants), first+"\n"+second)
		})
	}
}

func TestMySQLCustomToolWritesOnTheApplicationsClock(t *testing.T) {
	p, db := onMySQL(t, `CREATE TABLE acct (id bigint PRIMARY KEY, at timestamp NULL, made datetime DEFAULT CURRENT_TIMESTAMP)`)
	p.Env = append(p.Env, "POSTERN_DB="+db.DSN+"?time_zone=%2B09:00")
	p.Write("mcp.config.json", customManifest([3]string{
		"add", `{"sql": ["INSERT INTO acct (id, at) VALUES (1, :at)"]}`, customWrites + `, "params": ["at:timestamptz"]`,
	}))
	p.Serve().OK("add", `{"at":"2024-11-03T06:30:00Z","confirm":true}`)
	wantExactly(t, "the row", db.Query("SELECT UNIX_TIMESTAMP(at), ROUND(TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), made) / 60) FROM acct"), "1730615400|9")
}

func TestMySQLRulesReachTablesThatNoToolHas(t *testing.T) {
	p, db := onMySQL(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
		CREATE TABLE "Allowed" (id int); INSERT INTO "Allowed" VALUES (2)`)
	p.Write("mcp.config.json", `{"fields": {"t": [{"name": "id", "type": "integer", "pk": true, "expose": true}]},
		"auth": {"local_user": "ana"}, "users": {"ana": {"id": 1, "groups": ["g"]}}, "groups": {"g": {"programs": ["P"]}},
		"scope": {"t": {"read_if": "id IN (SELECT a.id FROM allowed a)"}},
		"namespaces": [{"tools": [{"id": "list", "verb": "list", "entity": "t", "program": "P"}]}]}`)
	s := p.Serve()
	wantExactly(t, "the rows", listedIDs(s.OK("list", `{}`)), "2")
	db.Exec(`INSERT INTO "Allowed" VALUES (1)`)
	wantExactly(t, "the rows then", listedIDs(s.OK("list", `{}`)), "1 2")
}
