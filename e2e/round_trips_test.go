package e2e

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// throughRelay returns a DSN that leads through a new relay.
func throughRelay(t *testing.T, dsn string) (string, *relay) {
	u, err := url.Parse(dsn)
	reloadMust(t, err)
	relay := newRelay(t, u.Host)
	u.Host = relay.addr
	relay.listen(true)
	return u.String(), relay
}

// warmTrips returns the round trips of a warm call. It takes the least of several, since some also check the schema.
func (r *relay) warmTrips(call func(n int)) int64 {
	least := int64(math.MaxInt64)
	for n := 1; n <= 12; n++ {
		before := r.trips.Load()
		call(n)
		least = min(least, r.trips.Load()-before)
	}
	return least
}

const tripsSchema = `CREATE TABLE note (id {serial}, body varchar(20))`

func tripsManifest(p *testkit.Project) {
	guardedManifest(p, `"settings": {"rate_limit_per_minute": 100000}, "scope": {"note": {"exempt": true}},
		"fields": {`+guardedFields("note", "id integer", "body varchar(20)")+`},`, "", "note")
}

func TestRoundTripsOfAWarmCall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		engine string
		pooler bool
		want   string
	}{
		"postgres":  {"postgres", false, "create 2, read 1, list 2, update 3, delete 3, "},
		"mysql":     {"mysql", false, "create 4, read 1, list 2, update 6, delete 5, "},
		"pgbouncer": {"postgres", true, "create 2, read 1, list 2, update 3, delete 3, "},
	} {
		t.Run(name, func(t *testing.T) {
			p := testkit.NewProject(t)
			db := p.Database(c.engine)
			db.Exec(tripsSchema + `; INSERT INTO note (body) VALUES ('a'), ('b')`)
			tripsManifest(p)
			dsn := db.DSN
			if c.engine == "mysql" { // in another zone, a write sets that and sets it back
				dsn += "?time_zone=UTC"
			}
			if db.Product() == "mysql" { // which has no RETURNING
				c.want = "create 5, read 1, list 2, update 6, delete 9, "
			}
			if c.pooler {
				dsn = db.PgBouncer(1).DSN
			}
			dsn, relay := throughRelay(t, dsn)
			s := p.Serve(testkit.Args("--db", dsn))
			// MySQL's schema is read again after any test's DDL, so a warm call may be long in coming.
			rounds, got, least := 0, "", map[string]int64{}
			for deadline := time.Now().Add(time.Minute); rounds < 3 || got != c.want && time.Now().Before(deadline); {
				rounds, got = rounds+1, ""
				for _, call := range [][2]string{
					{"create", `{"body": "%d"}`}, {"read", `{"id": %d}`}, {"list", `{"limit": 1, "where": [{"field": "id", "op": "!=", "value": %d}]}`},
					{"update", `{"id": %d, "body": "new"}`}, {"delete", `{"id": %d, "confirm": true}`},
				} {
					before := relay.trips.Load()
					s.OK(call[0]+"_note", fmt.Sprintf(call[1], 2+rounds))
					least[call[0]] = min(cmp.Or(least[call[0]], math.MaxInt64), relay.trips.Load()-before)
					got += fmt.Sprintf("%s %d, ", call[0], least[call[0]])
				}
			}
			wireEqual(t, "round trips", got, c.want)
			wireEqual(t, "entries", db.Query(`SELECT count(*) FROM postern_changes`), fmt.Sprint(3*rounds))
		})
	}
}

func TestAListCountsOnce(t *testing.T) {
	p, db := newPostgresProject(t, tripsSchema+`; INSERT INTO note (body) VALUES ('a'), ('b'), ('c')`)
	tripsManifest(p)
	dsn, relay := throughRelay(t, db.DSN)
	s := p.Serve(testkit.Args("--db", dsn))
	counted, uncounted := s.OK("list_note", `{"limit": 1}`), s.OK("list_note", `{"limit": 1, "total": false}`)
	db.Exec(`INSERT INTO note (body) VALUES ('d')`)
	for _, c := range []struct {
		args  string
		total testkit.JSON
		trips int64
	}{
		{`"total": true`, "4", 2}, {`"total": false`, "", 1}, {`"cursor": ` + string(counted.Get("next_cursor")), "3", 1},
		{`"cursor": ` + string(uncounted.Get("next_cursor")), "4", 2}, {`"total": false, "cursor": ` + string(counted.Get("next_cursor")), "", 1},
	} {
		wireEqual(t, c.args, relay.warmTrips(func(int) { wireEqual(t, c.args, s.OK("list_note", `{"limit": 1, `+c.args+`}`).Get("total"), c.total) }), c.trips)
	}
}

// A DELETE is sent with no wait for its count, which a policy can make 0.
func TestPipelinedDeleteThatReachesNoRow(t *testing.T) {
	p, db := newPostgresProject(t, tripsSchema+`; INSERT INTO note (body) VALUES ('a'), ('b'), ('c'), ('stays')`)
	tripsManifest(p)
	p.MustRun("migrate")
	role, dsn := db.PostgresRole()
	db.Exec(`GRANT ALL ON ALL TABLES IN SCHEMA public TO ` + role + `; ALTER TABLE note ENABLE ROW LEVEL SECURITY;
		CREATE POLICY all_rows ON note USING (true); CREATE POLICY keeps ON note AS RESTRICTIVE FOR DELETE USING (body <> 'stays')`)
	s := p.Serve(testkit.Args("--db", dsn))
	for id := 1; id <= 3; id++ {
		s.OK("delete_note", fmt.Sprintf(`{"id": %d, "confirm": true}`, id))
	}
	s.Refused("delete_note", `{"id": 4, "confirm": true}`, "did not reach exactly one row")
	wireEqual(t, "rows and entries", db.Query(`SELECT body, (SELECT count(*) FROM postern_changes) FROM note`), "stays|3")
}

// A write sends its checks ahead with no wait. Each case makes one of them fail.
func TestPipelinedWriteStartsAgain(t *testing.T) {
	p, db := newPostgresProject(t, tripsSchema)
	tripsManifest(p)
	s := p.Serve()
	warm := func() {
		for range 3 {
			s.OK("update_note", `{"id": 1, "body": "warm"}`)
		}
	}
	s.OK("create_note", `{"body": "first"}`)
	warm()
	db.Exec(`CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE note SET body = upper(body) WHERE body <> upper(body); RETURN NULL; END';
		CREATE TRIGGER shout AFTER INSERT OR UPDATE ON note FOR EACH ROW EXECUTE FUNCTION shout()`)
	wireEqual(t, "under a new trigger, with no id lost", s.OK("create_note", `{"body": "new"}`).Get("row"), `{"id":2,"body":"NEW"}`)
	wireEqual(t, "an update under it", s.OK("update_note", `{"id": 2, "body": "next"}`).Get("row.body").Str(), "NEXT")
	db.Exec(`DROP TRIGGER shout ON note; ALTER TABLE note ALTER body SET NOT NULL`)
	s.Refused("update_note", `{"id": 2, "clear": ["body"]}`, "required")
	db.Exec(`ALTER TABLE note ALTER body DROP NOT NULL`)
	s.OK("update_note", `{"id": 2, "clear": ["body"]}`) // which the known schema refuses before any statement

	warm()
	db.Exec(`BEGIN; LOCK TABLE postern_changes IN SHARE MODE`)
	call := s.Start("tools/call", `{"name": "update_note", "arguments": {"id": 1, "body": "waited"}}`)
	awaitPostgres(t, db, `SELECT count(DISTINCT pid) FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))`, "1")
	db.Exec(`COMMIT`)
	wireHas(t, string(call.Wait().Raw), "change_id")
	wireEqual(t, "its entries", db.Query(`SELECT count(*) FROM postern_changes WHERE new_values LIKE '%waited%'`), "1")

	db.Exec(`ALTER TABLE postern_changes ADD CHECK (new_values NOT LIKE '%lost%')`)
	warm()
	s.Refused("update_note", `{"id": 1, "body": "lost"}`, "could not be recorded")
	wireEqual(t, "a row whose entry failed", db.Query(`SELECT body FROM note WHERE id = 1`), "warm")
}

func TestIdentityIsOneRoundTripOnPostgres(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE person (id int, login text); CREATE TABLE holds (person int, program text);
		CREATE TABLE note (id serial PRIMARY KEY, owner int); INSERT INTO note (owner) VALUES (1), (2);
		INSERT INTO person VALUES (1, 'ana'); INSERT INTO holds VALUES (1, 'Data'), (2, 'Data')`)
	guardedManifest(p, `"identity": {"user": "SELECT id FROM person WHERE login = :login", "programs": "SELECT program FROM holds WHERE person = :id",
		"groups": "SELECT 'of ' || (1 / (3 - :id::int))"}, "scope": {"note": {"owner_column": "owner"}}, "settings": {"rate_limit_per_minute": 100000},
		"fields": {`+guardedFields("note", "id integer")+`},`, "", "note")
	dsn, relay := throughRelay(t, db.DSN)
	s := p.Serve(testkit.Args("--db", dsn, "--user", "ana"))
	wireEqual(t, "round trips, with the read's", relay.warmTrips(func(int) { s.OK("read_note", `{"id": 1}`) }), 2)

	db.Exec(`UPDATE person SET id = 2`)
	wireEqual(t, "the rows of a new id", listedIDs(s.OK("list_note", `{}`)), "2")
	for what, change := range map[string]string{
		"a lost program": `DELETE FROM holds`, "a removed user": `DELETE FROM person`, "a query that fails": `UPDATE person SET id = 3`, "a new id with no program": `UPDATE person SET id = 4`,
	} {
		s.OK("list_note", `{}`)
		db.Exec(change)
		wireLacks(t, what+": "+string(s.Start("tools/call", `{"name": "list_note"}`).Wait().Raw), "rows")
		db.Exec(`DELETE FROM person; DELETE FROM holds; INSERT INTO person VALUES (2, 'ana'); INSERT INTO holds VALUES (2, 'Data'), (3, 'Data')`)
	}
}

// MySQL cannot pipeline, and the queries must share one snapshot.
func TestIdentityRoundTripsOnMySQL(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("mysql")
	db.Exec(`CREATE TABLE note (id {serial}, owner int); INSERT INTO note (owner) VALUES (1)`)
	guardedManifest(p, `"identity": {"user": "SELECT 1 AS id FROM note WHERE :login = 'ana'", "programs": "SELECT 'Data' AS program"},
		"scope": {"note": {"owner_column": "owner"}}, "fields": {`+guardedFields("note", "id integer")+`},`, "", "note")
	dsn, relay := throughRelay(t, db.DSN)
	s := p.Serve(testkit.Args("--db", dsn, "--user", "ana"))
	wireEqual(t, "round trips of two queries, with the read's", relay.warmTrips(func(int) { s.OK("read_note", `{"id": 1}`) }), 2+2+1)
}
