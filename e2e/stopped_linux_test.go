package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

var sleepingSessions = map[string]string{
	"postgres": `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`,
	"mysql":    `SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'`,
}

// stopPostern keeps the process from running until resume, or the end of the test.
func stopPostern(t *testing.T, s *testkit.Session) (resume func()) {
	s.Signal(syscall.SIGSTOP)
	resume = func() { _ = syscall.Kill(s.Pid(), syscall.SIGCONT) }
	t.Cleanup(resume)
	return resume
}

func TestStoppedPosternLosesItsRowLocks(t *testing.T) {
	t.Parallel()
	for name, engine := range map[string]string{"postgres": "postgres", "pgbouncer": "postgres", "mysql": "mysql"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database(engine)
			faultTable(p, db)
			// An update takes a second, during which it holds its row.
			trigger := `CREATE TRIGGER slow AFTER UPDATE ON memo FOR EACH ROW SET @slept = SLEEP(1)`
			if engine == "postgres" {
				trigger = `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1); RETURN NULL; END $$;
					CREATE TRIGGER slow AFTER UPDATE ON memo FOR EACH ROW EXECUTE FUNCTION slow()`
			}
			db.Exec(trigger)
			if name == "pgbouncer" {
				p.Env = append(p.Env, "POSTERN_DB="+db.PgBouncer(1).DSN)
			}
			p.MustRun("migrate")
			p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=4")
			s := p.Serve()
			call := s.Start("tools/call", `{"name": "update_memo", "arguments": {"id": 0, "body": "lost"}}`)
			pollUntil(t, time.Minute, "the update runs", func() bool { return db.Query(sleepingSessions[engine]) == "1" })
			resume := stopPostern(t, s)
			const free = `SELECT body FROM memo FOR UPDATE SKIP LOCKED`
			wantExactly(t, "rows that are not locked", db.Query(free), "")
			if engine == "mysql" && db.Product() != "mariadb" {
				t.Skip("MySQL, unlike MariaDB, takes minutes to end an idle transaction")
			}
			pollUntil(t, 30*time.Second, "the row is free", func() bool { return db.Query(free) == "first" })
			resume()
			initMentions(t, string(call.Wait().Raw), `"isError":true`, "othing was written")
			s.OK("create_memo", `{"id": 1}`)
			faultKept(t, db, 1)
		})
	}
}

func TestStoppedPosternsReadEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ engine, query string }{
		"postgres":                          {"postgres", `SELECT 1 AS id FROM pg_sleep(600)`},
		"postgres, whose rows nobody takes": {"postgres", `SELECT repeat('x', 1000000) AS id FROM pg_sleep(1), generate_series(1, 200)`},
		"mysql":                             {"mysql", `SELECT SLEEP(600) AS id`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			db := p.Database(c.engine)
			db.Exec(customSchema)
			p.Write("mcp.config.json", customManifest([3]string{"slow", `{"sql": ["` + c.query + `"]}`, customReads}))
			p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=4")
			s := p.Serve()
			call := s.Start("tools/call", `{"name": "slow", "arguments": {}}`)
			pollUntil(t, time.Minute, "the read runs", func() bool { return db.Query(sleepingSessions[c.engine]) == "1" })
			resume := stopPostern(t, s)
			busy := map[string]string{
				"postgres": `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'postern' AND state = 'active'`,
				"mysql":    sleepingSessions["mysql"],
			}[c.engine]
			pollUntil(t, 45*time.Second, "the read ends", func() bool { return db.Query(busy) == "0" })
			resume()
			initMentions(t, string(call.Wait().Raw), "more than 4 seconds")
		})
	}
}
