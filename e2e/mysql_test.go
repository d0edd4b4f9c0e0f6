package e2e

import (
	"fmt"
	"net"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// onMySQL returns a project whose database is what the script makes.
func onMySQL(t *testing.T, script string) (*testkit.Project, *testkit.Database) {
	t.Helper()
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("mysql")
	db.Exec(script)
	return p, db
}

// serveMySQL serves every table as init finds it.
func serveMySQL(p *testkit.Project) *testkit.Session {
	p.MustRun("init", "--tables", "*", "--write", "*")
	p.MustRun("lint")
	s := p.Serve()
	s.Tools()
	return s
}

func mysqlWhere(s *testkit.Session, tool, field, op, operand string) string {
	key := "value"
	if strings.HasPrefix(operand, "[") {
		key = "values"
	}
	return listedIDs(s.OK(tool, fmt.Sprintf(`{"where":[{"field":%q,"op":%q,%q:%s}],"columns":["id"]}`, field, op, key, operand)))
}

const mysqlEveryType = `CREATE TABLE v (id {serial}, big bigint unsigned, small tinyint, filled int(5) zerofill, flag tinyint(1),
	bit1 bit(1), bits bit(12), wide bit(64), price decimal(65,30), single float, dbl double, fixed double(8,2), yr year,
	tier enum('zinc','gold','1','it''s, so'), tags set('a','b','c'), code char(4), bin varchar(9) COLLATE utf8mb4_bin,
	latin varchar(9) CHARACTER SET latin1, old varchar(9) CHARACTER SET utf8mb3, tiny tinytext, raw binary(3), doc json,
	day date, wall datetime, fine datetime(3), moment timestamp(2) NULL, clock time(1),
	twice bigint AS (small * 2) VIRTUAL COMMENT 'Twice the small one')`

func TestMySQLTypes(t *testing.T) {
	p, db := onMySQL(t, mysqlEveryType)
	p.MustRun("init", "--tables", "*", "--write", "*")
	initMentions(t, p.Read("mcp.config.json"), "Twice the small one", `"it's, so"`, `"timestamptz(2)"`, `"bigint unsigned"`)
	p.Write("mcp.config.json", strings.ReplaceAll(p.Read("mcp.config.json"), `"expose": false`, `"expose": true`))
	p.MustRun("lint")
	s := p.Serve()
	s.Tools()
	const same = ""
	for _, c := range []struct{ field, in, out string }{
		{"big", `"18446744073709551615"`, same}, {"big", `"18446744073709551614"`, same}, {"big", `7`, same},
		{"small", `-128`, same}, {"filled", `42`, same}, {"flag", `true`, same}, {"bit1", `true`, same}, {"bit1", `false`, same}, {"bits", `4095`, same},
		{"price", `"12345678901234567890123456789012345.000000000000000000000000000001"`, same},
		{"price", `"12345678901234567890123456789012345.000000000000000000000000000002"`, same},
		{"single", `0.1`, same}, {"single", `16777216`, same}, {"dbl", `0.30000000000000004`, same}, {"fixed", `1.1`, same},
		{"yr", `2024`, same}, {"yr", `0`, same}, {"tier", `"1"`, same}, {"tier", `"zinc"`, same}, {"tier", `"it's, so"`, same},
		{"tags", `"a,c"`, same}, {"tags", `""`, same}, {"code", `"ab"`, same}, {"bin", `"Añ "`, same}, {"latin", `"é€"`, same}, {"old", `"名前"`, same},
		{"tiny", `"\\ \u0000 😀"`, same}, {"day", `"0001-01-01"`, same}, {"wall", `"9999-12-31 23:59:59"`, same},
		{"fine", `"2025-03-01T09:00:00.120"`, `"2025-03-01 09:00:00.12"`}, {"clock", `"09:30:00.5"`, same},
		{"moment", `"2025-03-01T09:00:00.25-05:00"`, `"2025-03-01T14:00:00.25Z"`},
	} {
		if c.out == same {
			c.out = c.in
		}
		given := fmt.Sprintf(`%q:%s`, c.field, c.in)
		created := s.OK("create_v", "{"+given+"}")
		wantExactly(t, "create "+given, created.Get("row."+c.field), c.out)
		for op, operand := range map[string]string{"=": c.out, "in": "[" + c.out + "," + c.in + "]"} {
			wantExactly(t, op+" "+given, mysqlWhere(s, "list_v", c.field, op, operand), string(created.Get("id")))
		}
		// A cursor holds the stored value, so the pages hold each row once only if that binds back.
		ids, cursor := map[string]int{}, ""
		for range 5 {
			page := s.OK("list_v", fmt.Sprintf(`{"order":"%s desc","where":[{"field":%[1]q,"op":"not_null"}],"limit":1%s}`, c.field, cursor))
			if ids[listedIDs(page)]++; page.Get("next_cursor") == "" {
				wantExactly(t, "pages of "+given, fmt.Sprint(len(ids)), string(page.Get("total")))
				break
			}
			cursor = `,"cursor":` + string(page.Get("next_cursor"))
		}
	}
	row := s.OK("create_v", `{"raw":"/wAB","wide":"//////////4=","doc":{"n":18446744073709551615},"small":4}`)
	wantExactly(t, "JSON and generated", row.Get("row.doc")+row.Get("row.twice"), `{"n":18446744073709551615}8`)
	wantExactly(t, "bytes", db.Query("SELECT hex(raw), wide + 0 FROM v WHERE raw IS NOT NULL"), "FF0001|18446744073709551614")

	rows := db.Query("SELECT count(*) FROM v")
	for field, values := range map[string][]string{
		"big": {`-1`, `"18446744073709551616"`}, "small": {`128`}, "bits": {`4096`}, "single": {`16777217`, `0.123456789`, `1e39`},
		"dbl": {`"NaN"`, `"Infinity"`}, "fixed": {`1.005`}, "yr": {`24`, `1900`}, "tier": {`"GOLD"`, `2`}, "tags": {`"a,d"`, `"A"`, `3`},
		"code": {`"ab "`}, "latin": {`"名"`}, "old": {`"😀"`}, "tiny": {`"` + strings.Repeat("é", 127) + `   "`}, "raw": {`"/w=="`},
		"wall": {`"2025-03-01 09:00:00.5"`}, "fine": {`"2025-03-01 09:00:00.1234"`}, "clock": {`"09:30:00.55"`},
		"moment": {`"1960-01-01T00:00:00Z"`, `"2025-03-01T09:00:00.123Z"`},
	} {
		for _, v := range values {
			s.Refused("create_v", fmt.Sprintf(`{%q:%s}`, field, v), `"`+field+`"`)
		}
	}
	if db.Product() != "mariadb" {
		s.Refused("create_v", `{"doc":[0.12345678901234567890123]}`, `"doc"`, "digits")
	}
	wantExactly(t, "rows after the refusals", db.Query("SELECT count(*) FROM v"), rows)
}

func TestMySQLComparesExactly(t *testing.T) {
	p, _ := onMySQL(t, mysqlEveryType+`; INSERT INTO v (id, big, price, single, yr, tier, code, bin, latin, old, wall, moment) VALUES
		(1, 9007199254740992, 0, 0.1, 2024, 'zinc', '3abc', 'ÉCOLE', '?', '?', '2025-03-01 09:00:00', '2025-03-01 09:00:00'),
		(2, 9007199254740993, 1.5, 0.2, 1999, 'gold', '3', '50%', 'é', 'x', '2025-03-01 09:00:01', NULL),
		(3, 18446744073709551615, -1.5, NULL, NULL, '1', 'AB', NULL, NULL, NULL, '0000-00-00 00:00:00', '0000-00-00 00:00:00')`)
	s := serveMySQL(p)
	tiny := `0.` + strings.Repeat("0", 80) + `1"`
	for _, c := range [][4]string{
		{"big", "=", `"9007199254740993"`, "2"}, {"big", ">", `"9007199254740992"`, "2 3"}, {"big", "<", `"18446744073709551615"`, "1 2"},
		{"big", "in", `["9007199254740993","18446744073709551614"]`, "2"},
		{"price", "=", `"` + tiny, ""}, {"price", "<", `"` + tiny, "1 3"}, {"price", ">=", `"` + tiny, "2"}, {"price", "!=", `"` + tiny, "1 2 3"},
		{"price", ">", `"-` + tiny, "1 2"}, {"price", "between", `["-1e200","1e200"]`, "1 2 3"}, {"price", ">", `"1e200"`, ""},
		{"single", "<=", `0.1`, "1"}, {"single", ">", `0.1`, "2"}, {"single", "<", `"Infinity"`, "1 2"}, {"single", "=", `"NaN"`, ""},
		{"yr", "=", `24`, ""}, {"yr", ">", `30`, "1 2"}, {"tier", "<", `"1"`, "1 2"}, {"tier", "=", `1`, "3"},
		{"code", "=", `3`, "2"}, {"code", "=", `"ab"`, ""}, {"code", "=", `"AB "`, ""}, {"code", "not_in", `["ab","3"]`, "1 3"},
		{"bin", "contains", `"éc"`, "1"}, {"bin", "contains", `"ec"`, ""}, {"bin", "contains", `"%"`, "2"}, {"bin", "like", `"é_ole"`, "1"},
		{"latin", "=", `"名"`, ""}, {"latin", "in", `["名","é"]`, "2"}, {"latin", "!=", `"名"`, "1 2"}, {"latin", "contains", `"名"`, ""},
		{"old", "=", `"😀"`, ""}, {"old", "starts_with", `"😀"`, ""},
		{"wall", "=", `"2025-03-01 09:00:00.000000001"`, ""}, {"wall", ">=", `"2025-03-01 09:00:00.000000001"`, "2"},
		{"moment", "between", `["1980-01-01T00:00:00Z","9999-01-01T00:00:00Z"]`, "1"}, {"moment", "=", `"1900-01-01T00:00:00Z"`, ""},
	} {
		wantExactly(t, fmt.Sprint(c[:3]), mysqlWhere(s, "list_v", c[0], c[1], c[2]), c[3])
	}
	wantExactly(t, "an enum's order", listedIDs(s.OK("list_v", `{"order":"tier"}`)), "1 2 3")
	wantExactly(t, "figures", s.OK("aggregate_v", `{"metrics":[{"fn":"sum","field":"big"},{"fn":"max","field":"tier"},{"fn":"max","field":"moment"}]}`).Get("rows"),
		`[{"sum_big":"18464758472219033600","max_tier":"1","max_moment":"2025-03-01T09:00:00Z"}]`)
	wantExactly(t, "days", s.OK("aggregate_v", `{"metrics":[{"fn":"count"}],"group_by":["wall:day"]}`).Get("rows"),
		`[{"wall:day":"0000-00-00","count":1},{"wall:day":"2025-03-01","count":2}]`)

	// Zero dates list, page, and stay as they are through an update.
	first := s.OK("list_v", `{"order":"wall","limit":1}`)
	wantExactly(t, "a zero date", first.Get("rows.0.wall"), `"0000-00-00 00:00:00"`)
	wantExactly(t, "after it", listedIDs(s.OK("list_v", `{"order":"wall","cursor":`+string(first.Get("next_cursor"))+`}`)), "1 2")
	wantExactly(t, "kept", s.OK("update_v", `{"id":3,"small":1}`).Get("row.wall"), `"0000-00-00 00:00:00"`)
}

func TestMySQLOwnersAreNotConfused(t *testing.T) {
	p, _ := onMySQL(t, `CREATE TABLE n (id {serial}, owner varchar(20), KEY (owner));
		INSERT INTO n VALUES (1, '3'), (2, '3abc'), (3, '03'), (4, '3 '), (5, 'ann'), (6, 'ANN'), (7, 'änn'), (8, '0')`)
	p.Write("mcp.config.json", `{"users":{"three":{"id":3,"groups":["g"]},"ann":{"id":"ann","groups":["g"]}},"groups":{"g":{"programs":["*"]}},
		"fields":{"n":`+typedFields("*id integer", "owner text")+`},"scope":{"n":{"owner_column":"owner"}},
		"namespaces":[{"ns":"n","tools":[{"id":"list","verb":"list","entity":"n","program":"P"}]}]}`)
	for user, want := range map[string]string{"three": "1", "ann": "5"} {
		wantExactly(t, user, listedIDs(testkit.JSON(p.MustRun("call", "list", "--user", user))), want)
	}
}

func TestMySQLFindsNewRows(t *testing.T) {
	p, db := onMySQL(t, `CREATE TABLE huge (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, n int) AUTO_INCREMENT = 18446744073709551600;
		CREATE TABLE made (id char(36) DEFAULT (uuid()) PRIMARY KEY, n int);
		CREATE TABLE moved (id int PRIMARY KEY, n int); INSERT INTO moved VALUES (1, 111);
		CREATE TRIGGER shift BEFORE INSERT ON moved FOR EACH ROW SET NEW.id = NEW.id + 100`)
	s := serveMySQL(p)
	wantExactly(t, "a huge key", s.OK("create_huge", `{"n":1}`).Get("id"), `"18446744073709551600"`)
	wantExactly(t, "the next", s.OK("create_huge", `{"n":2}`).Get("row.n"), "2")
	wantExactly(t, "its update", s.OK("update_huge", `{"id":"18446744073709551600","n":1}`).Get("changed"), "[]")
	wantExactly(t, "a key of zero", s.OK("create_huge", `{"id":0}`).Get("id"), "0")
	wantExactly(t, "a default key", s.OK("create_made", `{"n":1}`).Get("id").Str(), db.Query("SELECT id FROM made"))
	if db.Product() == "mariadb" {
		s.OK("create_made", `{"n":1}`)
		wantExactly(t, "a key from a trigger", s.OK("create_moved", `{"id":1,"n":2}`).Get("row"), `{"id":101,"n":2}`)
		return
	}
	s.Refused("create_made", `{"n":1}`, "Nothing was written", "key")
	generateHas(t, s.Refused("create_moved", `{"id":1,"n":2}`, "Nothing was written"), false, "111")
	wantExactly(t, "rows", db.Query("SELECT (SELECT count(*) FROM made), (SELECT count(*) FROM moved)"), "1|1")
}

func TestMySQLMariaDBsOwnTypes(t *testing.T) {
	p, db := onMySQL(t, "DO 0")
	if db.Product() != "mariadb" {
		t.Skip("the server is not MariaDB")
	}
	db.Exec(`CREATE SEQUENCE numbers; CREATE TABLE u (id uuid PRIMARY KEY DEFAULT uuid(), n int DEFAULT NEXTVAL(numbers)) WITH SYSTEM VERSIONING`)
	s := serveMySQL(p)
	generateHas(t, p.Read("mcp.config.json"), false, "numbers")
	id := string(s.OK("create_u", `{}`).Get("id"))
	wantExactly(t, "update", s.OK("update_u", `{"n":5,"id":`+strings.ToUpper(id)+`}`).Get("row"), `{"id":`+id+`,"n":5}`)
	s.OK("delete_u", `{"confirm":true,"id":`+id+`}`)
}

func TestMySQLCatalog(t *testing.T) {
	p, db := onMySQL(t, "CREATE TABLE \"odd `name\" (id {serial}, \"a?`b\" text) COMMENT 'Oddly named';"+`
		CREATE TABLE plain (id {serial}, n int) ENGINE=MyISAM; CREATE TABLE gone (id int);
		CREATE VIEW seen AS SELECT id, n FROM plain; CREATE VIEW broken AS SELECT id FROM gone; DROP TABLE gone`)
	testkit.NewProject(t).Database("mysql").Exec("CREATE TABLE neighbour (id {serial})")
	exposeTable(p, "plain", typedFields("*id integer", "n integer"))
	p.MustRun("migrate")
	p.Serve().Refused("create", `{"n":1}`, "MyISAM")
	db.Exec("CREATE VIEW peek AS SELECT id FROM postern_changes")

	p.MustRun("init", "--force", "--tables", "*", "--write", "odd*")
	generateHas(t, p.Read("mcp.config.json"), false, "neighbour", "list_peek", "list_broken", "postern_changes")
	initMentions(t, p.Read("mcp.config.json"), "Oddly named", "list_seen")
	s := p.Serve()
	wantExactly(t, "odd names", s.OK("create_odd_name", `{"a_b":"x"}`).Get("row"), `{"id":1,"a_b":"x"}`)
	wantExactly(t, "a view", s.OK("list_seen", `{}`), `{"total":0,"rows":[]}`)
}

func TestMySQLSeesNewCascadesAtOnce(t *testing.T) {
	p, db := onMySQL(t, "CREATE TABLE parent (id {serial}); INSERT INTO parent VALUES (1), (2), (3), (4)")
	s := serveMySQL(p)
	s.OK("delete_parent", `{"id":1,"confirm":true}`)
	child := "CREATE TABLE child (p int, FOREIGN KEY (p) REFERENCES " + path.Base(db.DSN) + ".parent (id) ON DELETE CASCADE); INSERT INTO child VALUES "
	db.Exec(child + "(2)")
	s.Refused("delete_parent", `{"id":2,"confirm":true}`, "cascade", `"child"`)
	other := testkit.NewProject(t).Database("mysql")
	other.Exec(child + "(3)")
	s.Refused("delete_parent", `{"id":3,"confirm":true}`, "cascade", path.Base(other.DSN)+".child")
	s.OK("delete_parent", `{"id":4,"confirm":true}`)
	wantExactly(t, "children", db.Query("SELECT p FROM child")+other.Query("SELECT p FROM child"), "23")
}

func TestMySQLFaults(t *testing.T) {
	p, db := onMySQL(t, `CREATE TABLE f (id {serial}, a varchar(40), b int, n int CHECK (n > 0), UNIQUE KEY pair (a, b), CONSTRAINT below_ten CHECK (n < 10));
		INSERT INTO f VALUES (1, 'x'' for key ''PRIMARY', 1, 1);
		CREATE TRIGGER veto BEFORE INSERT ON f FOR EACH ROW IF NEW.b = 13 THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1146, MESSAGE_TEXT = 'unlucky'; END IF`)
	s := serveMySQL(p)
	s.Refused("create_f", `{"a":"x' for key 'PRIMARY","b":1}`, `"a", "b"`, "unique")
	s.Refused("create_f", `{"id":1}`, `"id"`, "unique")
	s.Refused("create_f", `{"n":0}`, `rule on "n"`)
	s.Refused("create_f", `{"n":10}`, `"below_ten"`)
	generateHas(t, s.Refused("create_f", `{"b":13}`, "trigger")+s.Stderr(), false, "unlucky", "for key")
	wantExactly(t, "rows", db.Query("SELECT count(*) FROM f"), "1")
}

// The journal's table comes into being under many writes at once, and commits none of them early.
func TestMySQLFirstWritesRace(t *testing.T) {
	p, db := onMySQL(t, "CREATE TABLE r (id {serial}, n int)")
	var calls []*testkit.Pending
	for _, s := range []*testkit.Session{serveMySQL(p), p.Serve()} {
		for range 12 {
			calls = append(calls, s.Start("tools/call", `{"name":"create_r","arguments":{"n":1}}`))
		}
	}
	for _, call := range calls {
		initMentions(t, string(call.Wait().Raw), "change_id")
	}
	wantExactly(t, "rows and entries", db.Query("SELECT count(*), (SELECT count(*) FROM postern_changes) FROM r"), "24|24")
	wantExactly(t, "short text", db.Query("SELECT count(*) FROM postern_changes WHERE tool IN ('CREATE_R', 'create_r ')"), "0")
}

func TestMySQLStopsStatements(t *testing.T) {
	p, db := onMySQL(t, `CREATE TABLE k (id int PRIMARY KEY);
		INSERT INTO k WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 300) SELECT n FROM c;
		CREATE VIEW endless AS SELECT a.id FROM k a, k b, k c, k d WHERE a.id + b.id + c.id + d.id < 0`)
	const running = "SELECT id FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%endless%' AND command <> 'Prepare'"
	t.Cleanup(func() {
		for id := range strings.FieldsSeq(db.Query(running)) {
			db.Exec("KILL " + id)
		}
	})
	await := func(busy bool) {
		t.Helper()
		for deadline, tick := time.Now().Add(30*time.Second), time.Tick(10*time.Millisecond); (db.Query(running) != "") != busy; <-tick {
			if time.Now().After(deadline) {
				t.Fatalf("the statement is running: %t", !busy)
			}
		}
	}
	s := serveMySQL(p)
	call := s.Start("tools/call", `{"name":"list_endless"}`)
	await(true)
	s.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%s}`, call.ID))
	await(false)
	s.OK("read_k", `{"id":1}`)

	p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=1")
	out := p.Run("call", "list_endless")
	initMentions(t, out.Stdout+out.Stderr, "took more than 1 second")
	await(false)
}

func TestMySQLConnecting(t *testing.T) {
	p, db := onMySQL(t, "CREATE TABLE c (id {serial})")
	_, dsn := db.MySQLAccount("SELECT")
	u, _ := url.Parse(dsn)
	password, _ := u.User.Password()
	secret := password[len(password)-12:]
	p.MustRun("init", "--db", dsn, "--tables", "c", "--write", "c")
	generateHas(t, p.Read("mcp.config.json"), false, secret)
	exposeTable(p, "c", typedFields("*id integer"))
	p.MustRun("call", "list", "--db", dsn+"?parseTime=true&charset=latin1")
	if socket := db.Query("SELECT @@socket"); u.Hostname() == "127.0.0.1" {
		if conn, err := new(net.Dialer).DialContext(t.Context(), "unix", socket); err == nil { // unless the server is in a container
			_ = conn.Close()
			p.MustRun("call", "list", "--db", strings.Replace(dsn, u.Host, "", 1)+"?socket="+url.QueryEscape(socket))
		}
	}
	closed := newRelay(t, u.Host)
	closed.close()
	for bad, want := range map[string]string{
		strings.Replace(dsn, "@"+u.Host, "x@"+u.Host, 1):     "user name or password",
		strings.Replace(dsn, u.Host, closed.addr, 1):         "connection was refused",
		strings.Replace(dsn, u.Path, "", 1):                  "names no database",
		strings.Replace(dsn, "%2F%23", "/#", 1):              "percent-encode",
		db.DSN + "_missing":                                  "no database of that name",
		dsn + "_missing":                                     "may not use that database",
		dsn + "?tls=true":                                    "TLS",
		dsn + "?tls=maybe":                                   "skip-verify",
		dsn + "?allowOldPasswords=true":                      "not supported",
		dsn + "?allowAllFiles=true&password=" + secret + "x": "not supported",
	} {
		out := p.Run("call", "list", "--db", bad)
		initMentions(t, out.Stdout+out.Stderr, want)
		generateHas(t, out.Stdout+out.Stderr, false, secret, "[mysql]")
	}
	out := p.Run("call", "create", "{}", "--db", dsn)
	initMentions(t, out.Stdout+out.Stderr, "does not let Postern's account")
}

func TestMySQLReconnects(t *testing.T) {
	p, db := onMySQL(t, "CREATE TABLE c (id {serial})")
	s := serveMySQL(p)
	s.OK("list_c", `{}`)
	for id := range strings.FieldsSeq(db.Query("SELECT id FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND id <> CONNECTION_ID()")) {
		db.Exec("KILL " + id)
	}
	wantExactly(t, "the next write", s.OK("create_c", `{}`).Get("id"), "1")
	generateHas(t, s.Stderr(), false, "[mysql]")
}
