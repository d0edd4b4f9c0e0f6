package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// pgSessionState is whatever a client can leave in a session. It gives the backend's id first, since a pooler that
// had replaced the session would hide the rest.
const pgSessionState = `SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
	(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
	(SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE source = 'session' AND name <> 'application_name')`

func TestPgBouncerKeepsCallersApart(t *testing.T) {
	p, db := newPostgresProject(t, identitySchema+`; DELETE FROM note; INSERT INTO holds VALUES
		(2, 'group', 'staff'), (1, 'unit', '7'), (2, 'unit', '7'), (3, 'unit', '7')`)
	data, state := db.PgBouncer(2), p.Database("postgres").PgBouncer(1)
	p.Env = append(p.Env, "POSTERN_DB="+data.DSN+"?pgbouncer=true")
	p.Write("mcp.config.json", strings.Replace(identityWith("", ""), `"settings": {`, fmt.Sprintf(`"settings": {"state": %q, `, state.DSN), 1))
	state.Exec(`PREPARE theirs AS SELECT 1`)
	before := state.Query(pgSessionState)
	p.MustRun("migrate")
	p.MustRun("lint")

	const rounds = 15
	var sessions []*testkit.Session
	for _, login := range []string{"ana", "bo", "o'hara :id ?"} {
		sessions = append(sessions, tokenHolder(p, tokenIssue(p, login)).Serve())
	}
	for round := range rounds {
		var calls [][]*testkit.Pending
		for i, s := range sessions {
			requests := []string{
				fmt.Sprintf(`{"name": "create_note", "arguments": {"body": "of %d"}}`, i+1),
				fmt.Sprintf(`{"name": "create_note", "arguments": {"body": "of %d, dry", "dry_run": true}}`, i+1),
				`{"name": "list_note", "arguments": {}}`,
			}
			calls = append(calls, nil)
			for n := range requests { // each process meets its statements in another order
				calls[i] = append(calls[i], s.Start("tools/call", requests[(n+i)%len(requests)]))
			}
		}
		for i := range sessions {
			for _, call := range calls[i] {
				reply := string(call.Wait().Raw)
				if !strings.Contains(reply, `"content"`) || strings.Contains(reply, `"isError":true`) ||
					strings.Count(reply, `"of `) != strings.Count(reply, fmt.Sprintf(`"of %d`, i+1)) {
					t.Fatalf("round %d, user %d: %s", round, i+1, reply)
				}
			}
		}
	}
	for _, s := range sessions {
		wantExactly(t, "a user's rows", s.OK("list_note", `{}`).Get("total"), fmt.Sprint(rounds))
	}
	wantExactly(t, "rows", db.Query(`SELECT owner_id, body, count(*) FROM note GROUP BY 1, 2 ORDER BY 1`), "1|of 1|15\n2|of 2|15\n3|of 3|15")
	wantExactly(t, "entries", db.Query(`SELECT count(*) FROM postern_changes GROUP BY login`), "15\n15\n15")

	p.MustRun("token", "revoke", testkit.JSON(p.MustRun("token", "list", "--json", "--user", "ana")).Get("0.id").Str())
	if r := sessions[0].Call("list_note", `{}`); r.Err == nil && !r.IsError {
		t.Errorf("a revoked token reads %s", r.Raw)
	}
	sessions[1].OK("list_note", `{}`)
	wantExactly(t, "the state's session", state.Query(pgSessionState), before)
	initMentions(t, before, "|1|0|")
}

func TestPgBouncerSessionStaysTheApplications(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE t (id serial PRIMARY KEY, day date, span interval, ratio float8, data bytea, tags text[], doc xml, cost money);
		CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600)`)
	app := db.PgBouncer(1)
	p.Env = append(p.Env, "POSTERN_DB="+app.DSN)
	app.Exec(`PREPARE postern_0 AS SELECT 1; SET IntervalStyle = iso_8601; SET extra_float_digits = -10; SET bytea_output = escape;
		SET array_nulls = off; SET xmloption = document; SET lock_timeout = '7min'`)
	before := app.Query(pgSessionState)
	initMentions(t, before, "|1|0|", "bytea_output=escape")

	const values = `"day":"2025-03-01","span":"1 day 02:00:00","ratio":0.123456789012,"data":{"bytes":2,"base64":"AP8="},"tags":["a",null],"doc":"a<b/>","cost":"1234.50"`
	s := servePostgres(p)
	for id := 1; id <= 2; id++ { // cold, then warm
		s.OK("create_t", "{"+values+"}")
		wantExactly(t, "the row", s.OK("read_t", fmt.Sprintf(`{"id":%d}`, id)), fmt.Sprintf(`{"id":%d,%s}`, id, values))
		db.Exec(fmt.Sprintf(`CREATE TABLE other%d ()`, id)) // after which Postern forgets its statements
	}
	s.Refused("create_t", `{"doc":"<"}`, "Nothing was written")
	wantExactly(t, "the session after reads and writes", app.Query(pgSessionState), before)

	const sleeping = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`
	call := s.Start("tools/call", `{"name":"list_slow","arguments":{}}`)
	awaitPostgres(t, db, sleeping, "1")
	s.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%v}`, call.ID))
	awaitPostgres(t, db, sleeping, "0")
	s.OK("read_t", `{"id":1}`)
	wantExactly(t, "the session after a cancellation", app.Query(pgSessionState), before)

	db.Exec(customSchema)
	p.Write("mcp.config.json", customManifest(
		[3]string{"reader", `{"sql": ["SELECT id FROM acct WHERE owner = :me"]}`, customReads + `, "params": ["me:scope"]`},
		[3]string{"liar", `{"sql": ["DELETE FROM acct"]}`, customReads}))
	s = p.Serve()
	customText(t, string(s.OK("reader", "")), []string{"9007199254740993"}, "9007199254740992")
	s.Refused("liar", "", "read")
	wantExactly(t, "the session after read-only SQL", app.Query(pgSessionState), before)
	wantExactly(t, "what the application can write", app.Query(`WITH gone AS (DELETE FROM acct RETURNING 1) SELECT count(*) FROM gone`), "2")

	p.MustRun("call", "reader", "--db", app.DSN+"?schema=public&pgbouncer=true&connection_limit=1")
	wantExactly(t, "the session after a schema in the URL", app.Query(pgSessionState), before)
	out := p.Run("call", "reader", "--db", app.DSN+"?work_mem=8MB")
	initMentions(t, out.Stdout+out.Stderr, "its pooler refuses a setting in the URL")
}

func TestPostgresWarmReadIsOneRoundTrip(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE VIEW own AS SELECT 1 AS id, (SELECT count(*) > 0 FROM pg_prepared_statements) AS prepared`)
	exposeTable(p, "own", typedFields("*id integer", "prepared boolean"))
	for dsn, prepared := range map[string]string{db.DSN: "true", db.PgBouncer(1).DSN: "false"} {
		u, err := url.Parse(dsn)
		reloadMust(t, err)
		relay := newRelay(t, u.Host)
		u.Host = relay.addr
		relay.listen(true)
		s := p.Serve(testkit.Args("--db", u.String()))
		// Once a second, a read also checks the schema.
		pollUntil(t, 30*time.Second, "a read is one packet each way", func() bool {
			const plenty = 1 << 30
			relay.fuse.Store(plenty)
			wantExactly(t, "statements are prepared", s.OK("read", `{"id": 1}`).Get("prepared"), prepared)
			return plenty-relay.fuse.Load() == 2
		})
	}
}

// Each write here waits for a lock, so its caller is checked again before the commit.
func TestPgBouncerCheckBeforeTheCommit(t *testing.T) {
	const update = `{"name": "update_person", "arguments": {"id": 1, %s}}`
	t.Parallel()
	for name, c := range map[string]struct {
		sessions        int
		sets, meanwhile string
		reply, row      string
	}{
		"needs no second session":    {1, `"nick": "new"`, ``, "change_id", "new|1"},
		"sees a deactivated user":    {2, `"nick": "new"`, `UPDATE person SET active = FALSE;`, "Your access changed", "old|0"},
		"sees a revoked token":       {2, `"nick": "new"`, `UPDATE postern_tokens SET revoked_at = issued_at;`, "Your access ended", "old|1"},
		"lets a user end her access": {2, `"active": false`, ``, "change_id", "old|0"},
	} {
		t.Run(name, func(t *testing.T) {
			p, db := newPostgresProject(t, identitySchema+`; ALTER TABLE person ADD nick text DEFAULT 'old'`)
			dsn := db.PgBouncer(c.sessions).DSN
			p.Env = append(p.Env, "POSTERN_DB="+dsn)
			guardedManifest(p, fmt.Sprintf(`"identity": {"user": %q, "groups": %q}, "groups": {"staff": {"programs": ["Data"]}},
				"settings": {"state": %q}, "scope": {"person": {"exempt": true}}, "fields": {%s},`, identityQueries["user"], identityQueries["groups"],
				dsn, guardedFields("person", "id integer", "nick text", "active boolean")), "", "person")
			p.MustRun("migrate")
			s := tokenHolder(p, tokenIssue(p, "ana")).Serve()
			db.Exec(`BEGIN; SELECT FROM person FOR UPDATE`)
			call := s.Start("tools/call", fmt.Sprintf(update, c.sets))
			awaitPostgres(t, db, `SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))
				AND waitstart < clock_timestamp() - interval '100ms'`, "1")
			db.Exec(c.meanwhile + `COMMIT`)
			initMentions(t, string(call.Wait().Raw), c.reply)
			wantExactly(t, "the row", db.Query(`SELECT nick, active FROM person WHERE id = 1`), c.row)
		})
	}
}
