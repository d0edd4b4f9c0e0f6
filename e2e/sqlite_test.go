package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func newSQLiteProject(t *testing.T, script string) (*testkit.Project, *testkit.Database) {
	t.Helper()
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	db.Exec(script)
	return p, db
}

func TestSQLiteTimesStayAsStored(t *testing.T) {
	p, db := newSQLiteProject(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME);
		INSERT INTO t VALUES (1,'2025-03-01 09:00:00'), (2,'2025-03-01T09:00:00'), (3,'2025-03-01 09:00'), (4,'2025-03-01T09:00:00.000Z'),
			(5,'2025-03-01'), (6,'2025-03-01 09:00:00.5'), (7,'soon'), (8,1740819600)`)
	exposeTable(p, "t", typedFields("*id integer", "at datetime"),
		`"id":"early","kind":"query","query":{"columns":["id"],"filters":[["at","between",["2025-03-01T00:00","2025-03-01 09:00"]]],"order":"id"}`)
	s := p.Serve()
	wantExactly(t, "list", fmt.Sprint(s.OK("list", "").Get("rows").Pluck("at")),
		`["2025-03-01 09:00:00" "2025-03-01T09:00:00" "2025-03-01 09:00" "2025-03-01T09:00:00.000Z" "2025-03-01" "2025-03-01 09:00:00.5" "soon" 1740819600]`)
	s.Refused("list", `{"filters":{"at":"2025-03-01T09:00"}}`, "a form that the manifest does not name") // the number is that time too
	db.Exec(`DELETE FROM t WHERE id = 8`)
	for at, want := range map[string]string{"2025-03-01T09:00": "1 2 3 4", "2025-03-01 09:00:00": "1 2 3 4", "2025-03-01 00:00:00": "5", "2025-03-01T09:00:00.500": "6"} {
		wantExactly(t, at, listedIDs(s.OK("list", `{"filters":{"at":"`+at+`"}}`)), want)
	}
	wantExactly(t, "between", listedIDs(s.OK("early", "")), "1 2 3 4 5")
	s.OK("create", `{"id":9,"at":"2025-03-01T09:00:00"}`)
	wantExactly(t, "stored", db.Query(`SELECT +at FROM t WHERE id = 9`), "2025-03-01 09:00:00")
}

func TestSQLiteColumnHoldsAnyType(t *testing.T) {
	p, _ := newSQLiteProject(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, price NUMERIC, ratio REAL, flag BOOLEAN, note);
		INSERT INTO t VALUES (1,'n/a','free','x',2,12), (2,1.5,1.999,9e999,'True',0.5), (3,x'00ff',3,-9e999,'false',x'41'), (4,NULL,NULL,NULL,1,'12')`)
	exposeTable(p, "t", typedFields("*id integer", "n integer", "price decimal(10,2)", "ratio real", "flag boolean", "note text"),
		`"id":"unset","kind":"query","query":{"columns":["id"],"filters":[["flag","!=",true]],"order":"id"}`,
		`"id":"noted","kind":"query","query":{"columns":["id"],"filters":[["note","in",["12","0.5"]]],"order":"id"}`)
	s := p.Serve()
	wantExactly(t, "list", s.OK("list", "").Get("rows"), `[{"id":1,"n":"n/a","price":"free","ratio":"x","flag":2,"note":"12"},`+
		`{"id":2,"n":1.5,"price":"1.999","ratio":"Infinity","flag":true,"note":"0.5"},`+
		`{"id":3,"n":{"bytes":2},"price":"3.00","ratio":"-Infinity","flag":false,"note":{"bytes":1}},`+
		`{"id":4,"n":null,"price":null,"ratio":null,"flag":true,"note":"12"}]`)
	for filter, want := range map[string]string{`"note":"12"`: "1 4", `"flag":true`: "2 4", `"flag":false`: "3", `"price":"1.999"`: "2", `"ratio":"Infinity"`: "2"} {
		wantExactly(t, filter, listedIDs(s.OK("list", `{"filters":{`+filter+`}}`)), want)
	}
	wantExactly(t, "!=", listedIDs(s.OK("unset", "")), "1 3")
	wantExactly(t, "in", listedIDs(s.OK("noted", "")), "1 2 4")
	for order, want := range map[string]string{"n": "4 2 1 3", "ratio desc": "1 2 3 4", "note": "2 1 4 3"} {
		wantExactly(t, order, followCursors(t, s, `"limit":1,"order":"`+order+`"`, 1000), want)
	}
}

func TestSQLiteKeysOfAnyType(t *testing.T) {
	for _, c := range []struct{ column, field, rows string }{
		{"", "integer", `(1), ('2'), ('x'), (1.5), ('9007199254740993')`},
		{"", "text", `(1), ('2'), (1.5), (9007199254740993)`},
		{"", "decimal(6,2)", `(1), (1.5), ('2.50')`},
		{"", "real", `(1), (1.5), ('2.5')`},
		{"DATETIME", "datetime", `('2025-03-01 09:00:00'), ('2025-03-01T09:00:00'), ('soon'), (1740819600)`},
		{"BLOB", "blob", `(x'00ff'), (x'')`},
	} {
		t.Run(c.field, func(t *testing.T) {
			p, _ := newSQLiteProject(t, `CREATE TABLE t (id `+c.column+` PRIMARY KEY, n INTEGER); INSERT INTO t (id) VALUES `+c.rows+`; UPDATE t SET n = rowid`)
			s := serveTable(p, "t", "*id "+c.field, "n integer")
			rows := s.OK("list", "").Get("rows").Each()
			wantExactly(t, "rows", fmt.Sprint(len(rows)), fmt.Sprint(strings.Count(c.rows, "(")))
			for _, row := range rows {
				wantExactly(t, "read", s.OK("read", `{"id":`+string(row.Get("id"))+`}`), string(row))
				wantExactly(t, "update", s.OK("update", `{"id":`+string(row.Get("id"))+`,"n":0}`).Get("changed"), `["n"]`)
			}
		})
	}
}

func TestSQLitePagesThroughNullKeys(t *testing.T) {
	p, _ := newSQLiteProject(t, `CREATE TABLE t (code TEXT PRIMARY KEY, id INTEGER); INSERT INTO t VALUES (NULL,1), (NULL,2), (NULL,3), ('a',4), ('b',5)`)
	s := serveTable(p, "t", "*code text", "id integer")
	for _, order := range []string{`"order":"code"`, `"order":"code desc"`} {
		wantExactly(t, order, fmt.Sprint(slices.Sorted(strings.FieldsSeq(followCursors(t, s, order+`,"limit":1`, 1000)))), "[1 2 3 4 5]")
	}
}

func TestSQLiteRefusesWhatItWouldChange(t *testing.T) {
	p, db := newSQLiteProject(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, price NUMERIC, exact TEXT, n REAL, zip INTEGER, ratio REAL)`)
	s := serveTable(p, "t", "*id integer", "price decimal(30,2)", "exact decimal(30,2)", "n bigint", "zip text", "ratio real")
	s.Refused("create", `{"price":"12345678901234567.89"}`, `"price"`, "exactly")
	s.Refused("create", `{"n":9007199254740993}`, `"n"`, "exactly")
	s.Refused("create", `{"zip":"00501"}`, `"zip"`, "exactly")
	s.Refused("create", `{"ratio":"NaN"}`, `"ratio"`, "NaN")
	wantExactly(t, "rows", db.Query(`SELECT count(*) FROM t`), "0")
	for _, exact := range []string{`"12345678901234567.89"`, `"9.00"`, `"12345678901234567.88"`} {
		wantExactly(t, "in a TEXT column", s.OK("create", `{"exact":`+exact+`}`).Get("row.exact"), exact)
	}
	wantExactly(t, "by value", followCursors(t, s, `"order":"exact","limit":1`, 1000), "2 3 1")
	wantExactly(t, "filter", listedIDs(s.OK("list", `{"filters":{"exact":9}}`)), "2")
}

func TestSQLiteUndecodableValueIsAnError(t *testing.T) {
	p, _ := newSQLiteProject(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT, doc JSON);
		INSERT INTO t VALUES (1,'a' || char(0) || 'b','{}'), (2,CAST(x'ff' AS TEXT),'{}'), (3,'ok','{oops')`)
	s := serveTable(p, "t", "*id integer", "note text", "doc json")
	s.Refused("list", "", `"note"`, "UTF-8")
	s.Refused("read", `{"id":2}`, `"note"`, "UTF-8")
	s.Refused("read", `{"id":3}`, `"doc"`, "JSON")
	wantExactly(t, "other columns", listedIDs(s.OK("list", `{"columns":["id"]}`)), "1 2 3")
	wantExactly(t, "other rows", s.OK("list", `{"limit":1}`).Get("rows.0.note"), `"a\u0000b"`)
}

func TestSQLiteOpensOnlyWhatItIsGiven(t *testing.T) {
	p, _ := newSQLiteProject(t, `CREATE VIEW t AS SELECT cache_size AS id FROM pragma_cache_size`)
	exposeTable(p, "t", typedFields("id integer"))
	wantExactly(t, "pragma", listedIDs(testkit.JSON(p.MustRun("call", "list", "--db", "app.db?_pragma=cache_size(4321)"))), "4321")
	for dsn, want := range map[string]string{"missing.db": "does not exist", "missing.db?mode=rwc": "does not exist", "app.db?mode=memory": "mode", "app.db?_key=1": "_pragma", "app.db?immutable=1": "immutable"} {
		if out := p.Run("call", "list", "--db", dsn); out.Code != 1 || !strings.Contains(out.Stdout+out.Stderr, want) {
			t.Errorf("%s: want a failure that says %q, got %+v", dsn, want, out)
		}
	}
	if _, err := os.Stat(p.Path("missing.db")); !os.IsNotExist(err) {
		t.Errorf("missing.db was created: %v", err)
	}
}

func TestSQLiteJournalModeIsLeftAlone(t *testing.T) {
	for _, mode := range []string{"delete", "wal"} {
		t.Run(mode, func(t *testing.T) {
			p, db := newSQLiteProject(t, `PRAGMA journal_mode = `+mode+`; CREATE TABLE t (id INTEGER PRIMARY KEY)`)
			s := serveTable(p, "t", "*id integer")
			s.OK("create", `{"id":1}`)
			db.Exec(`INSERT INTO t VALUES (2)`)
			wantExactly(t, "with the application's row", listedIDs(s.OK("list", "")), "1 2")
			s.Close()
			wantExactly(t, "journal mode", p.SQL("app.db", "SELECT * FROM t").Query("PRAGMA journal_mode"), mode)
		})
	}
}
