package e2e

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// sqliteEndless makes a view that reads the table memo for ever.
const sqliteEndless = `CREATE TABLE memo (id integer PRIMARY KEY); INSERT INTO memo VALUES (0);
	CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i AS id FROM n, memo WHERE i < memo.id - 100`

func TestSQLiteLongReadGivesWayToAWriter(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	db.Exec(sqliteEndless)
	p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=20")
	s := serveTable(p, "endless", "*id integer")
	impatient, err := sql.Open("sqlite", db.DSN+"?_pragma=busy_timeout(200)")
	reloadMust(t, err)
	defer impatient.Close()
	call := s.Start("tools/call", `{"name": "list"}`)
	write := func() bool {
		_, err := impatient.ExecContext(t.Context(), `UPDATE memo SET id = 1 - id`)
		return err == nil
	}
	pollUntil(t, time.Minute, "the read blocks a write", func() bool { return !write() })
	pollUntil(t, time.Minute, "a write succeeds", write)
	initMentions(t, string(call.Wait().Raw), `"isError":true`, "had a write waiting", "journal_mode = WAL")
}

func TestSQLiteLongReadGoesOnIfItBlocksNobody(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ mode, meanwhile string }{
		"no writer":            {"DELETE", `BEGIN; SELECT * FROM memo`},
		"a writer in WAL mode": {"WAL", `BEGIN IMMEDIATE; UPDATE memo SET id = 1`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database("sqlite")
			db.Exec(fmt.Sprintf("PRAGMA journal_mode = %s; %s; %s", c.mode, sqliteEndless, c.meanwhile))
			p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=2")
			serveTable(p, "endless", "*id integer").Refused("list", "", "more than 2 seconds")
		})
	}
}
