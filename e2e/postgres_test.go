package e2e

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/postern/postern/internal/testkit"
)

func newPostgresProject(t *testing.T, script string) (*testkit.Project, *testkit.Database) {
	t.Helper()
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("postgres")
	db.Exec(script)
	return p, db
}

// servePostgres serves what init makes of the whole database, which must pass lint.
func servePostgres(p *testkit.Project) *testkit.Session {
	p.MustRun("init", "--tables", "*", "--write", "*")
	p.MustRun("lint")
	s := p.Serve()
	s.Tools()
	return s
}

func awaitPostgres(t *testing.T, db *testkit.Database, query, want string) {
	t.Helper()
	poll, limit := time.NewTicker(20*time.Millisecond), time.After(30*time.Second)
	defer poll.Stop()
	for db.Query(query) != want {
		select {
		case <-poll.C:
		case <-limit:
			t.Fatalf("%s\ngives %q, not %q", query, db.Query(query), want)
		}
	}
}

const postgresOwnTypes = `CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy'); CREATE EXTENSION citext;
	CREATE DOMAIN price AS numeric(6,2) CONSTRAINT positive CHECK (VALUE > 0); CREATE DOMAIN dear AS price;
	CREATE TYPE pair AS (a int, b text);`

func TestPostgresTypesRoundTrip(t *testing.T) {
	const same = ""
	cases := []struct{ column, in, out string }{
		{"smallint", `-32768`, same}, {"numeric", `"123456789012345678901234567890.10"`, same}, {"numeric(5,-2)", `1200`, `"1200"`},
		{"money", `"1234.5"`, `"1234.50"`}, {"dear", `9.9`, `"9.90"`}, {"real", `0.1`, same}, {"real", `"NaN"`, same},
		{"float8", `"-Infinity"`, same}, {"float8", `5e-324`, same}, {"mood", `"ok"`, same}, {"citext", `"MiXed"`, same},
		{"char(4)", `"ab"`, `"ab  "`}, {"uuid", `"A0EEBC999C0B4EF8BB6D6BB9BD380A11"`, `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
		{"timestamptz(3)", `"2025-03-01T09:00:00.125-05:00"`, `"2025-03-01T14:00:00.125Z"`}, {"timestamptz", `"1850-01-01T00:00:00Z"`, same},
		{"timestamp", `"2025-03-01T09:00:00.000001"`, `"2025-03-01 09:00:00.000001"`}, {"date", `"2025-03-01"`, same},
		{"interval", `"1 day 02:00:00"`, same}, {"inet", `"192.0.2.1"`, same}, {"bit(3)", `"101"`, same}, {"timetz", `"09:00:00+02"`, same},
		{"int4range", `"[1,5)"`, same}, {"pair", `"(1,x)"`, same}, {"xml", `"<a/>"`, same},
		{"jsonb", `{"n":12345678901234567890.10}`, same}, {"json", `{"b":1,"a":[null]}`, same},
		{"text[]", `["a b","NULL",null,"","q\"\\","{x,y}","é"]`, same}, {"text[]", `[]`, same}, {"int[]", `[[1,2],[3,null]]`, same},
		{"bigint[]", `[1,"9007199254740993"]`, same}, {"numeric(6,2)[]", `[1.5]`, `["1.50"]`}, {"boolean[]", `[true,false]`, same},
		{"float8[]", `[0.1,"NaN"]`, same}, {"mood[]", `["sad"]`, same}, {"jsonb[]", `[{"a":"x"},[1],"s"]`, same},
		{"bytea[]", `[{"bytes":2,"base64":"AP8="}]`, same}, {"timestamptz[]", `["2025-03-01T14:00:00Z"]`, same},
	}
	var columns, values []string
	for i, c := range cases {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.column)), append(values, fmt.Sprintf(`"c%d":%s`, i, c.in))
	}
	p, db := newPostgresProject(t, postgresOwnTypes+`CREATE TABLE t (id serial PRIMARY KEY, `+strings.Join(columns, ", ")+`);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET DateStyle = German; ALTER DATABASE %1$I SET extra_float_digits = -10;
			ALTER DATABASE %1$I SET bytea_output = escape; ALTER DATABASE %1$I SET IntervalStyle = iso_8601', current_database()); END $$`)
	s := servePostgres(p)
	s.OK("create_t", "{"+strings.Join(values, ",")+"}")
	row := s.OK("read_t", `{"id":1}`)
	for i, c := range cases {
		if c.out == same {
			c.out = c.in
		}
		wantExactly(t, c.column, row.Get(fmt.Sprint("c", i)), c.out)
		if c.out[0] != '[' && c.out[0] != '{' {
			page := s.OK("list_t", fmt.Sprintf(`{"filters":{"c%d":%s},"order":"c%[1]d","columns":["id"]}`, i, c.out))
			wantExactly(t, "filter on "+c.column, listedIDs(page), "1")
		}
	}
	wantExactly(t, "the row sent back changes", s.OK("update_t", string(row)).Get("changed"), "[]")

	// What the journal holds is the row itself, to the server.
	before := db.Query(`SELECT t::text FROM t`)
	s.OK("delete_t", `{"id":1,"confirm":true}`)
	var casts []string
	for i, c := range cases {
		casts = append(casts, fmt.Sprintf(`coalesce(j->'c%d'->>'real', j->>'c%[1]d')::%s`, i, c.column))
	}
	db.Exec(`INSERT INTO t SELECT 1, ` + strings.Join(casts, ", ") + ` FROM (SELECT old_values::json j FROM postern_changes WHERE op = 'delete') c`)
	wantExactly(t, "restored", db.Query(`SELECT t::text FROM t`), before)
}

func TestPostgresOddValuesAreListedAndPaged(t *testing.T) {
	p, _ := newPostgresProject(t, postgresOwnTypes+`CREATE TABLE t (id int PRIMARY KEY, n numeric(6,2), at timestamptz, day date, m mood,
			cash money, ratio real, spot point, net inet, list int[], boxes box[]);
		INSERT INTO t VALUES (1, 'NaN', 'infinity', '-infinity', 'sad', 10, 0.1, '(1,2)', '10.0.0.2', '[0:1]={7,8}', '{(1,1),(0,0);(2,2),(0,0)}'),
			(2, 1, '-infinity', '0044-03-15 BC', 'happy', 9, 0.1, '(0,0)', '10.0.0.0/8', NULL, NULL),
			(3, 2, '12000-01-01 00:00Z', 'infinity', 'ok', -1, 'Infinity', '(1,2)', '10.0.0.2', '{}', NULL)`)
	s := serveTable(p, "t", "*id integer", "n numeric(6,2)", "at timestamptz", "day date", "m text", "cash money", "ratio real",
		"spot text", "net text", "list integer[]", "boxes text")
	wantExactly(t, "row", s.OK("read", `{"id":1}`), `{"id":1,"n":"NaN","at":"infinity","day":"-infinity","m":"sad","cash":"10.00","ratio":0.1,`+
		`"spot":"(1,2)","net":"10.0.0.2","list":[7,8],"boxes":"{(1,1),(0,0);(2,2),(0,0)}"}`)
	for order, want := range map[string]string{"n": "2 3 1", "at": "2 3 1", "day desc": "3 2 1", "m": "1 3 2", "cash": "3 2 1",
		"ratio": "1 2 3", "spot": "2 1 3", "net desc": "3 1 2"} {
		wantExactly(t, order, followCursors(t, s, `"limit":1,"order":"`+order+`"`, 1000), want)
	}
}

func TestPostgresComparesWithoutErrors(t *testing.T) {
	p, _ := newPostgresProject(t, postgresOwnTypes+`CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (id smallint PRIMARY KEY, m mood, u uuid, code int, ratio real, at timestamp, day date, clock time,
			plain text COLLATE "C", fuzzy text COLLATE loose, cash money);
		INSERT INTO t VALUES (1, 'sad', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 7, 0.1, '2025-03-01 09:00', '2025-03-01', '09:00', 'ÉCOLE 5%', 'Ñandú', 1.5),
			(2, 'happy', NULL, 8, 0.2, '2025-03-01 09:00:00.000001', '2025-03-02', '23:59:59.999999', 'ecole 55', 'x', 2)`)
	s := serveTable(p, "t", "*id integer", "m text", "u text", "code text", "ratio real", "at timestamp", "day date", "clock time",
		"plain text", "fuzzy text", "cash money")
	for _, c := range [][4]string{
		{"id", "=", `"9223372036854775807"`, ""}, {"id", "<", `5000000000`, "1 2"},
		{"m", "=", `"angry"`, ""}, {"m", "!=", `"angry"`, "1 2"}, {"m", "=", `"sad"`, "1"}, {"m", "<", `"ok"`, "1"}, {"m", "contains", `"APP"`, "2"},
		{"u", "=", `"rep3"`, ""}, {"u", "!=", `"rep3"`, "1"}, {"u", ">", `"a"`, "1"}, {"u", "starts_with", `"A0EE"`, "1"},
		{"code", "=", `"rep3"`, ""}, {"code", "=", `"7"`, "1"},
		{"ratio", "=", `0.1`, "1"}, {"ratio", "<=", `0.1`, "1"}, {"ratio", "=", `0.10000000001`, ""}, {"ratio", "<", `0.10000000001`, "1"},
		{"ratio", "<", `1e300`, "1 2"}, {"ratio", "=", `1e-300`, ""},
		{"at", "=", `"2025-03-01T09:00:00.0000001"`, ""}, {"at", ">=", `"2025-03-01T09:00:00.0000001"`, "2"},
		{"at", "<=", `"2025-03-01T09:00:00.0000009"`, "1"}, {"day", ">", `"0000-02-29"`, "1 2"}, {"clock", "<", `"23:59:59.9999999"`, "1 2"},
		{"plain", "starts_with", `"éco"`, "1"}, {"plain", "contains", `"5%"`, "1"}, {"plain", "like", `"E_OLE%"`, "2"},
		{"fuzzy", "contains", `"ñAN"`, "1"}, {"fuzzy", "contains", `"X"`, "2"}, {"cash", ">", `"1.999"`, "2"},
	} {
		where := fmt.Sprintf(`{"where":[{"field":%q,"op":%q,"value":%s}]}`, c[0], c[1], c[2])
		wantExactly(t, where, listedIDs(s.OK("list", where)), c[3])
	}
	s.Refused("list", `{"where":[{"field":"m","op":"<","value":"i"}]}`, "must be one of those")
	s.Refused("list", `{"filters":{"plain":"a\u0000"}}`, "NUL")
}

func TestPostgresAddsUpEveryKindOfNumber(t *testing.T) {
	p, _ := newPostgresProject(t, postgresOwnTypes+`CREATE TABLE t (id int PRIMARY KEY, big bigint, cash money, ratio real, at timestamptz, m mood, net inet);
		INSERT INTO t VALUES (1, 9223372036854775807, 0.10, 0.1, '2024-12-31 23:00Z', 'sad', '10.0.0.1'), (2, 1, 0.20, 0.5, '2024-01-01 00:00Z', 'ok', '10.0.0.2')`)
	wantExactly(t, "sums", servePostgres(p).OK("aggregate_t", `{"group_by":["at:year"],"order":"sum_cash","metrics":[{"fn":"sum","field":"big"},{"fn":"sum","field":"cash"},
		{"fn":"sum","field":"ratio"},{"fn":"min","field":"m"},{"fn":"max","field":"net"},{"fn":"max","field":"cash"}]}`).Get("rows"),
		`[{"at:year":"2024","sum_big":"9223372036854775808","sum_cash":"0.30","sum_ratio":0.6,"min_m":"sad","max_net":"10.0.0.2","max_cash":"0.20"}]`)
}

func TestPostgresRefusesWhatItWouldRound(t *testing.T) {
	p, db := newPostgresProject(t, postgresOwnTypes+`CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, small smallint, n numeric(6,2), hundreds numeric(5,-2),
		cash money, d dear, ratio real, code varchar(3), at timestamptz(0), wall timestamp, clock time(1), day date, m mood,
		list numeric(4,1)[], moods mood[], doc jsonb, twice int GENERATED ALWAYS AS (small * 2) STORED)`)
	s := serveTable(p, "t", "*id integer", "small integer", "n numeric", "hundreds numeric", "cash money", "d numeric", "ratio double", "code text",
		"at timestamptz", "wall timestamp", "clock time", "day timestamp", "m text", "list array", "moods text[]", "doc json", "twice integer")
	for args, want := range map[string]string{
		`"id":5`: "chosen by the database", `"twice":2`: "read-only", `"small":32768`: "between -32768 and 32767",
		`"n":"1.005"`: "2 digits after", `"n":10000`: "4 digits before", `"hundreds":150`: "multiple of 100", `"cash":"1.005"`: "2 digits after",
		`"d":"1.005"`: "2 digits after", `"d":-1`: "positive", `"ratio":16777217`: "about 7 digits", `"code":"abc "`: "at most 3", `"code":"\u0000"`: "NUL",
		`"at":"2025-03-01T09:00:00.5Z"`: "0 digits after the second", `"wall":"2025-03-01T09:00:00.0000001"`: "6 digits", `"clock":"09:00:00.25"`: "1 digits",
		`"day":"2025-03-01T09:00"`: "date alone", `"wall":"0000-01-01"`: "year 1", `"m":"angry"`: "happy", `"list":[1,1.25]`: "number 2",
		`"list":[[1],[1,2]]`: "does not fit", `"list":[[[[[[[1]]]]]]]`: "6 dimensions", `"moods":["angry"]`: "happy", `"doc":{"a":"\u0000"}`: "cannot store",
	} {
		s.Refused("create", "{"+args+"}", want)
	}
	wantExactly(t, "rows", db.Query(`SELECT count(*) FROM t`), "0")
	wantExactly(t, "computed", s.OK("create", `{"small":4}`).Get("row.twice"), "8")
}

func TestPostgresSchemasViewsAndPartitions(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE SCHEMA sales; CREATE TABLE orders (id int PRIMARY KEY, note text);
		CREATE TABLE sales.orders (id int PRIMARY KEY, "Ref No" text UNIQUE, home int REFERENCES public.orders ON DELETE CASCADE);
		COMMENT ON TABLE sales.orders IS 'What was sold'; COMMENT ON COLUMN sales.orders.home IS 'Where it began';
		CREATE TABLE events (id int, year int, sale int REFERENCES sales.orders, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
		CREATE TABLE events_2024 PARTITION OF events FOR VALUES IN (2024); CREATE TABLE events_2025 PARTITION OF events FOR VALUES IN (2025);
		CREATE TABLE ruled (id int PRIMARY KEY); CREATE RULE quiet AS ON DELETE TO ruled DO INSTEAD NOTHING;
		INSERT INTO orders VALUES (1, 'bare'); INSERT INTO sales.orders VALUES (1, 'A', 1);
		CREATE VIEW recent AS SELECT id FROM orders; CREATE MATERIALIZED VIEW totals AS SELECT count(*) AS n FROM orders`)
	s := servePostgres(p)
	written := p.Read("mcp.config.json")
	for text, want := range map[string]bool{`"sales.orders"`: true, "What was sold": true, "Where it began": true, `"list_recent"`: true,
		"events_2024": false, "create_recent": false, "create_totals": false, "delete_ruled": false, "public.": false} {
		if strings.Contains(written, text) != want {
			t.Errorf("the manifest has %s: %t, want %t\n%s", text, !want, want, written)
		}
	}
	wantExactly(t, "materialized", s.OK("list_totals", "").Get("rows"), `[{"n":1}]`)
	wantExactly(t, "relations", fmt.Sprint(s.OK("describe_resource", `{"slug":"sales_orders"}`).Get("relations").Pluck("name")), `["orders" "events"]`)
	s.OK("create_events", `{"id":1,"year":2025,"sale":1}`)
	wantExactly(t, "partition", db.Query(`SELECT id FROM events_2025`), "1")
	s.Refused("create_events", `{"id":1,"year":1999}`, "rule")
	s.Refused("create_sales_orders", `{"id":2,"ref_no":"A"}`, `"ref_no"`, "unique")
	s.Refused("delete_orders", `{"id":1,"confirm":true}`, "cascade", "sales.orders")

	wantExactly(t, "qualified", serveTable(p, "public.orders", "*id integer", "note text").OK("read", `{"id":1}`).Get("note"), `"bare"`)
	db.Exec(`CREATE VIEW sales.peek AS SELECT id FROM postern_changes; CREATE VIEW again AS SELECT id FROM sales.peek`)
	serveTable(p, "again", "*id text").Refused("list", "", "own records")
}

func TestPostgresFollowsSchemaChanges(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int PRIMARY KEY, n int, m mood); INSERT INTO t VALUES (1, 1, 'sad')`)
	s := serveTable(p, "t", "*id integer", "n integer", "m text")
	s.OK("update", `{"id":1,"n":2}`)
	s.OK("list", "")
	db.Exec(`ALTER TABLE t ALTER n TYPE bigint`)
	wantExactly(t, "after a new type", s.OK("list", "").Get("rows"), `[{"id":1,"n":2,"m":"sad"}]`)
	s.OK("update", `{"id":1,"n":5000000000}`)
	db.Exec(`ALTER TYPE mood ADD VALUE 'glad'`)
	s.OK("update", `{"id":1,"m":"glad"}`)
	db.Exec(`CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'secret %', OLD.n USING ERRCODE = 'ZZ001'; END $$;
		CREATE TRIGGER veto BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION veto()`)
	if text := s.Refused("delete", `{"id":1,"confirm":true}`, "trigger"); strings.Contains(text, "secret") {
		t.Errorf("the refusal repeats the trigger: %s", text)
	}
	db.Exec(`ALTER TABLE t RENAME n TO renamed`)
	s.Refused("update", `{"id":1,"n":3}`, "no longer has the column")
}

func TestPostgresAccountWithFewRights(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE partly (id int PRIMARY KEY, withheld text);
		CREATE TABLE unseen (t_id int REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES (1, 1); INSERT INTO unseen VALUES (1)`)
	role, dsn := db.PostgresRole()
	db.Exec(`REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT ALL ON t TO ` + role + `; GRANT SELECT (id), UPDATE ON partly TO ` + role)
	p.Env = append(p.Env, "POSTERN_DB="+dsn)
	s := servePostgres(p)
	address, _ := url.Parse(dsn)
	password, _ := address.User.Password()
	for _, absent := range []string{"unseen", "withheld", "update_partly", password} {
		if strings.Contains(p.Read("mcp.config.json"), absent) {
			t.Errorf("the manifest has %s", absent)
		}
	}
	s.OK("list_partly", "")
	s.Refused("update_t", `{"id":1,"n":2}`, "postern migrate --print")
	wantExactly(t, "unrecorded", db.Query(`SELECT n FROM t`), "1")
	p.MustRun("migrate", "--db", db.DSN)
	db.Exec(`GRANT SELECT, INSERT ON postern_changes TO ` + role)
	s.OK("update_t", `{"id":1,"n":2}`)
	s.Refused("delete_t", `{"id":1,"confirm":true}`, "account")
	wantExactly(t, "rows that a cascade would take", db.Query(`SELECT count(*) FROM unseen`), "1")
}

func TestPostgresFirstWritesOfSeveralProcesses(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE t (id {serial})`)
	exposeTable(p, "t", typedFields("*id integer"))
	var calls []*testkit.Pending
	db.Exec(`BEGIN; LOCK TABLE t`)
	for range 4 {
		calls = append(calls, p.Serve().Start("tools/call", `{"name":"create","arguments":{}}`))
	}
	awaitPostgres(t, db, `SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, "4")
	db.Exec(`COMMIT`)
	for _, call := range calls {
		call.Wait()
	}
	wantExactly(t, "rows and entries", db.Query(`SELECT (SELECT count(*) FROM t), count(*) FROM postern_changes`), "4|4")
}

func TestPostgresStatementsAreStopped(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600)`)
	const sleeping = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`
	s := serveTable(p, "slow", "*id integer")
	call := s.Start("tools/call", `{"name":"list","arguments":{}}`)
	awaitPostgres(t, db, sleeping, "1")
	s.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%v}`, call.ID))
	awaitPostgres(t, db, sleeping, "0")

	p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=2")
	if out := p.Run("call", "list"); !strings.Contains(out.Stdout+out.Stderr, "more than 2 seconds") {
		t.Errorf("no time-out: %+v", out)
	}
	wantExactly(t, "statements left by a process that has ended", db.Query(sleeping), "0")
}

// postgresRelay stands between Postern and the test's server, and can drop every connection.
type postgresRelay struct {
	mu       sync.Mutex
	down     bool
	accepted int
	open     []net.Conn
}

func newPostgresRelay(t *testing.T, db *testkit.Database) (relay *postgresRelay, dsn string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	relay = &postgresRelay{}
	t.Cleanup(func() { _ = listener.Close(); relay.set(true) })
	address, _ := url.Parse(db.DSN)
	server := address.Host
	address.Host = listener.Addr().String()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relay.mu.Lock()
			relay.accepted++
			if relay.down {
				_ = client.Close()
			} else if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", server); err == nil {
				relay.open = append(relay.open, client, far)
				go func() { _, _ = io.Copy(client, far); _ = client.Close() }()
				go func() { _, _ = io.Copy(far, client); _ = far.Close() }()
			}
			relay.mu.Unlock()
		}
	}()
	return relay, address.String()
}

// set drops every connection, and returns how many there have been.
func (r *postgresRelay) set(down bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.down, r.open = down, nil
	return r.accepted
}

func TestPostgresGoesAwayAndComesBack(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE far (id {serial}); INSERT INTO far VALUES (1)`)
	relay, dsn := newPostgresRelay(t, db)
	p.SQL("near.db", `CREATE TABLE near (id INTEGER PRIMARY KEY)`)
	p.Env = append(p.Env, "POSTERN_DB=")
	p.Write("mcp.config.json", fmt.Sprintf(`{"database":"local","connections":{"local":"near.db","remote":%q},"fields":{"near":%s,"far":%[2]s},
		"namespaces":[{"ns":"n","tools":[{"id":"near","verb":"list","entity":"near","program":"P"},
		{"id":"far","verb":"list","entity":"far","program":"P","database":"remote"},
		{"id":"add","verb":"create","entity":"far","program":"P","database":"remote"}]}]}`, dsn, typedFields("*id integer")))
	s := p.Serve()
	s.Tools()
	if n := relay.set(false); n != 0 {
		t.Errorf("listing tools made %d connections", n)
	}
	// Several connections in the pool, which all die at once.
	db.Exec(`BEGIN; LOCK TABLE far`)
	var calls []*testkit.Pending
	for range 4 {
		calls = append(calls, s.Start("tools/call", `{"name":"far","arguments":{}}`))
	}
	awaitPostgres(t, db, `SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'far'::regclass
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, "4")
	db.Exec(`COMMIT`)
	for _, call := range calls {
		call.Wait()
	}
	relay.set(false)
	s.OK("add", `{}`)
	relay.set(true)
	s.Refused("far", "", `"remote" cannot be reached`)
	s.Refused("add", `{}`, "Nothing was written")
	s.OK("near", "")
	relay.set(false)
	wantExactly(t, "rows", listedIDs(s.OK("far", "")), "1 2")
}

func TestPostgresConnectionErrorsKeepThePassword(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	exposeTable(p, "t", typedFields("*id integer"))
	_, dsn := db.PostgresRole()
	address, _ := url.Parse(dsn)
	password, _ := address.User.Password()
	stranger := *address
	stranger.User = url.UserPassword(address.User.Username()+"_absent", password)
	for dsn, want := range map[string]string{
		dsn + "_absent":    "no database of that name",
		stranger.String():  "user",
		dsn + "?sslmode=x": "URL is not valid",
		strings.Replace(dsn, password, "12/"+password, 1):  "percent-encode",
		strings.Replace(dsn, password, "x@y/"+password, 1): "percent-encode",
		strings.Replace(dsn, password, "%zz"+password, 1):  "percent-encode",
	} {
		call, lint := p.Run("call", "list", "--db", dsn), p.Run("lint", "--db", dsn)
		if all := fmt.Sprint(call, lint); !strings.Contains(call.Stdout+call.Stderr, want) || strings.Contains(all, password) {
			t.Errorf("want %q and no password: %s", want, all)
		}
	}
}

// A server under test may trust every local user, so a stand-in refuses the password.
func TestPostgresSaysWhyItCannotConnect(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			backend := pgproto3.NewBackend(conn, conn)
			if hello, _ := backend.ReceiveStartupMessage(); strings.Contains(fmt.Sprint(hello), "silent") {
				_, _ = io.Copy(io.Discard, conn)
			}
			backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01"})
			_ = backend.Flush()
			_ = conn.Close()
		}
	}()
	p := testkit.NewProject(t)
	exposeTable(p, "t", typedFields("*id integer"))
	refused := func(database, want string) {
		out := p.Run("call", "list", "--db", fmt.Sprintf("postgres://app:hunter2@%s/%s?sslmode=disable&connect_timeout=2", listener.Addr(), database))
		if all := out.Stdout + out.Stderr; !strings.Contains(all, want) || strings.Contains(all, "hunter2") {
			t.Errorf("want %q and no password: %s", want, all)
		}
	}
	refused("shop", "refused the user name or the password")
	refused("silent", "did not answer in time")
	_ = listener.Close()
	refused("shop", "nothing accepts connections")
}

func TestPostgresFiltersUseIndexes(t *testing.T) {
	p, db := newPostgresProject(t, `CREATE TYPE mood AS ENUM ('sad', 'ok');
		CREATE TABLE t (id int PRIMARY KEY, u uuid UNIQUE, code varchar(9) UNIQUE, n numeric(9,2) UNIQUE, day date UNIQUE, at timestamptz UNIQUE, m mood);
		INSERT INTO t SELECT i, lpad(i::text, 32, '0')::uuid, i, i, date '2000-01-01' + i, to_timestamp(i), CASE i WHEN 7 THEN 'sad' ELSE 'ok' END::mood
			FROM generate_series(1, 5000) i;
		CREATE INDEX ON t (m); ANALYZE t`)
	s := servePostgres(p)
	for _, filter := range []string{`"id":7`, `"u":"00000000000000000000000000000007"`, `"code":"7"`, `"n":7`, `"day":"2000-01-08"`,
		`"at":"1970-01-01T00:00:07Z"`, `"m":"sad"`} {
		wantExactly(t, filter, listedIDs(s.OK("list_t", `{"filters":{`+filter+`}}`)), "7")
	}
	s.Close() // a session reports its scans when it ends
	awaitPostgres(t, db, `SELECT count(*) FROM pg_stat_user_indexes WHERE relname = 't' AND idx_scan > 0`, "7")
}

func TestPostgresChinook(t *testing.T) {
	p, db := newPostgresProject(t, "")
	db.Chinook()
	p.MustRun("init", "--tables", "invoice,customer", "--write", "invoice")
	p.MustRun("lint")
	wantExactly(t, "revenue", p.Serve().OK("aggregate_invoice", `{"metrics":[{"fn":"sum","field":"total"}]}`).Get("rows"), `[{"sum_total":"2328.60"}]`)
}
