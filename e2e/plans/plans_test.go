// Package plans has each database explain every statement of a call, and checks that the obvious index is used. It is a package of
// its own because it replaces the engines.
package plans

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/mysql"
	"github.com/postern/postern/internal/db/postgres"
	"github.com/postern/postern/internal/db/sqlite"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
	"github.com/postern/postern/tools"
)

func TestMain(m *testing.M) {
	for _, engine := range []db.Engine{mysql.Engine(), postgres.Engine(), sqlite.Engine()} {
		open := engine.Open
		engine.Open = func(dsn string) (db.Driver, error) {
			driver, err := open(dsn)
			return explainingDriver{driver}, err
		}
		db.Register(engine)
	}
	testkit.Main(m)
}

type explainingDriver struct{ db.Driver }

func (d explainingDriver) Connect(ctx context.Context) (db.DriverConn, error) {
	conn, err := d.Driver.Connect(ctx)
	return explainingConn{conn, d.Driver}, err
}

type explainingConn struct {
	db.DriverConn
	dialect db.Dialect
}

// plansKey leads to the *[]string that gets the lines of a call's plans.
type plansKey struct{}

var findsRows = regexp.MustCompile(`(?s)^(SELECT|UPDATE|DELETE|WITH)\b.*\b(account|entry|postern_changes)\b`)

func (c explainingConn) explain(ctx context.Context, s *db.SQL) error {
	lines, wanted := ctx.Value(plansKey{}).(*[]string)
	if !wanted || !findsRows.Match(s.Bytes()) || strings.Contains(s.String(), "information_schema") {
		return nil
	}
	explain := map[string]string{"sqlite": "EXPLAIN QUERY PLAN ", "postgres": "EXPLAIN (COSTS OFF) ", "mysql": "EXPLAIN FORMAT=TRADITIONAL "}[c.dialect.Name()]
	first := len(*lines)
	// The text has its marks for the values already, so the new ones go into a comment.
	return c.DriverConn.Query(ctx, db.NewSQL(c.dialect, explain, s.String(), " /* ").Bind(s.Args()...).Add(" */"), func(row []value.Value) bool {
		cells := row[len(row)-1:]
		if c.dialect.Name() == "mysql" { // the table, its type of access, the chosen key, and the notes
			cells = []value.Value{row[2], row[map[int]int{10: 3, 12: 4}[len(row)]], row[map[int]int{10: 5, 12: 6}[len(row)]], row[len(row)-1]}
		}
		var line []string
		for _, cell := range cells {
			line = append(line, cell.String())
		}
		// SQLite also calls it a scan to read a subquery's rows, and the arm with no rows that gives a list of values its types.
		text, earlier := strings.Join(line, " "), (*lines)[first:]
		isEmptyArm := strings.HasPrefix(text, "SCAN account") && strings.Contains(s.String(), `"account" WHERE 1 = 0`)
		if !slices.Contains(earlier, strings.Replace(text, "SCAN", "CO-ROUTINE", 1)) && !isEmptyArm {
			*lines = append(*lines, text)
		}
		return true
	})
}

func (c explainingConn) Query(ctx context.Context, s *db.SQL, each func([]value.Value) bool) error {
	if err := c.explain(ctx, s); err != nil {
		return err
	}
	return c.DriverConn.Query(ctx, s, each)
}

func (c explainingConn) Exec(ctx context.Context, s *db.SQL) (db.Result, error) {
	if err := c.explain(ctx, s); err != nil {
		return db.Result{}, err
	}
	return c.DriverConn.Exec(ctx, s)
}

// Ana has a fifth of the accounts, and Bo one. Each account has four entries.
const tables = `CREATE TABLE digit (d integer); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE account (id integer PRIMARY KEY, rep integer NOT NULL, code varchar(20), name varchar(40), city varchar(40), state {state}, opened {datetime}, deleted_at {datetime});
INSERT INTO account SELECT n, CASE WHEN n = 9999 THEN 7 ELSE n % 5 END, concat('c', n), concat('Name ', n), concat('City ', n), 'open', '2024-01-01 10:00:00', NULL
	FROM (SELECT a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS n FROM digit a, digit b, digit c, digit e) numbers;
UPDATE account SET state = 'frozen' WHERE id < 12;
CREATE TABLE entry (id {serial}, account_id integer NOT NULL, score integer, at {datetime}, kind integer, FOREIGN KEY (account_id) REFERENCES account (id));
INSERT INTO entry SELECT d * 10000 + id + 1 AS n, id, id, concat(1990 + id % 35, '-01-', 10 + id % 19, ' 1', d, ':', 10 + id % 47, ':00'){cast}, 0 FROM digit, account WHERE d < 6 ORDER BY n;
CREATE TABLE remark (id integer PRIMARY KEY, entry_id integer NOT NULL, account_id integer, FOREIGN KEY (account_id) REFERENCES account (id), FOREIGN KEY (entry_id) REFERENCES entry (id));
INSERT INTO remark SELECT id, id, account_id FROM entry WHERE id <= 10000; CREATE INDEX by_mention ON remark (account_id); CREATE INDEX by_entry ON remark (entry_id);
CREATE INDEX by_rep ON account (rep); CREATE UNIQUE INDEX by_code ON account (code); CREATE INDEX by_state ON account (state);
CREATE INDEX by_deletion ON account (deleted_at); CREATE INDEX by_account ON entry (account_id); CREATE INDEX by_score ON entry (score); CREATE INDEX by_time ON entry (at)`

const journal = `INSERT INTO postern_changes SELECT concat('000', 10000000 + id, '000000000'), 2, '1970-01-01T00:00:00.000Z', concat('user', id % 500), concat('app', id % 500),
	'create_account', 'create', '', 1, 'account', concat(id, ''), concat('{"scope":[[{"table":"account","row":{"rep":', rep, '}}]]}'), 'null',
	concat('{"id":', id, ',"rep":', rep, '}'), concat('[{"table":"account","row":{"rep":', rep, '}}]') FROM account`

const shop = `{"users": {"ana": {"id": 1, "groups": ["staff"]}, "bo": {"id": 7, "groups": ["staff"]}}, "groups": {"staff": {"programs": ["P"]}},
"fields": {
	"account": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "code", "type": "varchar(20)", "expose": true},
		{"name": "name", "type": "varchar(40)", "expose": true}, {"name": "city", "type": "varchar(40)", "expose": true}, {"name": "state", "type": "text", "expose": true},
		{"name": "opened", "type": "datetime", "expose": true}, {"name": "deleted_at", "type": "datetime", "expose": false}],
	"remark": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "entry_id", "type": "integer", "expose": true, "references": "entry.id"},
		{"name": "account_id", "type": "integer", "expose": true, "references": "account.id"}],
	"entry": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "account_id", "type": "integer", "expose": true, "references": "account.id"},
		{"name": "score", "type": "integer", "expose": true}, {"name": "kind", "type": "integer", "expose": true}, {"name": "at", "type": "datetime", "expose": true}]},
"scope": {"account": {"owner_column": "rep"}, "entry": {"via": "account_id"}, "remark": {"via": "entry_id"}},
"namespaces": [{"ns": "n", "tools": [{"id": "sql", "kind": "sql", "program": "P"},
	{"id": "list_account", "verb": "list", "entity": "account", "program": "P"}, {"id": "read_account", "verb": "read", "entity": "account", "program": "P"},
	{"id": "upsert_account", "verb": "upsert", "match": ["code"], "entity": "account", "program": "P"}, {"id": "list_entry", "verb": "list", "entity": "entry", "program": "P"},
	{"id": "aggregate_entry", "verb": "aggregate", "entity": "entry", "program": "P"}, {"id": "create_entry", "verb": "create", "entity": "entry", "program": "P"},
	{"id": "update_entry", "verb": "update", "entity": "entry", "program": "P"}, {"id": "update_many_entry", "verb": "update_many", "entity": "entry", "program": "P"},
	{"id": "list_remark", "verb": "list", "entity": "remark", "program": "P"}, {"id": "delete_entry", "verb": "delete", "entity": "entry", "program": "P"}]}]}`

const byKey = `PRIMARY|_pkey`

// A call's plans must match index, and read no table whole. CURSOR stands for the last next_cursor, and CHANGE for the last change_id.
var calls = []struct {
	name, user, tool, args, index string
	// inOrder is set if an index gives the order, so that nothing is sorted, and a scan along it ends with the page.
	inOrder bool
	only    string // engines
	first   string // SQL that is run before it
}{
	{name: "read", tool: "read_account", args: `{"id": 11}`, index: byKey},
	{name: "a small scope", user: "bo", tool: "list_account", index: "by_rep"},
	{name: "a small scope under via", user: "bo", tool: "list_entry", index: "by_account"},
	{name: "a small scope's sum under via", user: "bo", tool: "aggregate_entry", index: "by_account"},
	{name: "a small scope under two vias", user: "bo", tool: "list_remark", index: "by_entry"},
	{name: "text", tool: "list_account", args: `{"filters": {"code": "c11"}}`, index: "by_code"},
	{name: "enum", tool: "list_account", args: `{"filters": {"state": "frozen"}}`, index: "by_state"},
	{name: "enums", tool: "list_account", args: `{"where": [{"field": "state", "op": "in", "values": ["frozen", "shut"]}]}`, index: "by_state"},
	{name: "trigrams", tool: "list_account", args: `{"where": [{"field": "name", "op": "contains", "value": "E 4711"}]}`, index: "name_trigrams", only: "postgres"},
	{name: "trigrams of lower", tool: "list_account", args: `{"where": [{"field": "city", "op": "like", "value": "%Y 4711%"}]}`, index: "city_trigrams", only: "postgres"},
	{name: "range", tool: "list_entry", args: `{"where": [{"field": "score", "op": "between", "values": [10, 12]}], "order": "score"}`, index: "by_score"},
	{name: "time", tool: "list_entry", args: `{"where": [{"field": "at", "op": ">=", "value": "2025-01-01"}], "order": "at"}`, index: "by_time"},
	{name: "a key and a time with no index", tool: "list_account", args: `{"filters": {"code": "c11"}, "where": [{"field": "opened", "op": ">", "value": "2020-01-01"}]}`, index: `\A[^\n]*by_code`, only: "sqlite"},
	{name: "a first page under via", tool: "list_entry", args: `{"limit": 5, "total": false}`, index: byKey + "|rowid", inOrder: true},
	{name: "a later page", tool: "list_entry", args: `{"limit": 5, "total": false, "cursor": CURSOR}`, index: byKey, inOrder: true},
	{name: "a first page by time", tool: "list_entry", args: `{"limit": 5, "order": "at desc", "total": false}`, index: "by_time", inOrder: true, only: "sqlite mariadb mysql"},
	{name: "a later page by time", tool: "list_entry", args: `{"limit": 5, "order": "at desc", "total": false, "cursor": CURSOR}`, index: "by_time", inOrder: true, only: "sqlite mariadb mysql"},
	{name: "some times", tool: "list_entry", args: `{"where": [{"field": "at", "op": "in", "values": ["1991-01-11 10:11:00", "2024-01-11 10:11:00"]}]}`, index: "(?s)by_time.*by_time", only: "sqlite"},
	{name: "a parent's field", tool: "list_remark", args: `{"filters": {"entry.account.code": "c11"}}`, index: "(?s)by_code.*by_entry"},
	{name: "a child's field", tool: "list_account", args: `{"filters": {"entry.score": 11}}`, index: "by_score"},
	{name: "many to many", tool: "list_entry", args: `{"filters": {"remark.account.code": "c11"}}`, index: "(?s)by_code.*by_mention", only: "sqlite mariadb"},
	{name: "children", tool: "read_account", args: `{"id": 11, "include": ["entry"]}`, index: "by_account"},
	{name: "aggregate", tool: "aggregate_entry", args: `{"filters": {"account_id": 11}}`, index: "by_account"},
	{name: "sql", tool: "sql", args: `{"sql": "SELECT sum(e.score) FROM account a JOIN entry e ON e.account_id = a.id WHERE a.code = 'c11'"}`, index: "(?s)by_code.*by_account"},
	{name: "sql in a small scope under via", user: "bo", tool: "sql", args: `{"sql": "SELECT count(*) FROM entry WHERE score > 5"}`, index: "by_account"},
	{name: "sql behind a barrier", user: "bo", tool: "sql", args: `{"sql": "SELECT id FROM entry WHERE 100 / score = 0"}`, index: "by_account"},
	{name: "sql that joins under two vias", user: "bo", tool: "sql", args: `{"sql": "SELECT r.id, e.score FROM remark r JOIN entry e ON e.id = r.entry_id"}`, index: "by_entry"},
	{name: "sql with a subquery", user: "bo", tool: "sql", args: `{"sql": "WITH e AS (SELECT score FROM entry) SELECT (SELECT max(id) FROM remark), score FROM e"}`, index: "by_entry"},
	{name: "sql with trigrams", tool: "sql", args: `{"sql": "SELECT id FROM account WHERE name ILIKE '%E 4711%'"}`, index: "name_trigrams", only: "postgres"},
	{name: "sql with trigrams of lower", tool: "sql", args: `{"sql": "SELECT id FROM account WHERE city LIKE '%y 4711%'"}`, index: "city_trigrams", only: "postgres"},
	{name: "update_many in a small scope under via", user: "bo", tool: "update_many_entry", args: `{"where": [{"field": "id", "op": "not_null"}], "set": {"score": 5}, "confirm": true}`, index: "by_account"},
	{name: "create", tool: "create_entry", args: `{"account_id": 11}`, index: byKey},
	{name: "update", tool: "update_entry", args: `{"id": 12, "score": 5}`, index: byKey},
	{name: "update_many", tool: "update_many_entry", args: `{"filters": {"account_id": 16}, "set": {"score": 5}, "confirm": true}`, index: "by_account"},
	{name: "upsert", tool: "upsert_account", args: `{"rows": [{"code": "c21", "name": "new"}], "confirm": true}`, index: "by_code"},
	{name: "delete", tool: "delete_entry", args: `{"id": 10017, "confirm": true}`, index: byKey},
	{name: "undo", tool: "undo_change", args: `{"change_id": CHANGE, "confirm": true}`, index: byKey},
	{name: "a row's history", tool: "list_changes", args: `{"resource": "account", "key": 11}`, index: "postern_changes_1"},
	{name: "a user's history", tool: "list_changes", args: `{"user": "user1"}`, index: "postern_changes_3"},
	{name: "a client's history", tool: "list_changes", args: `{"client": "app1"}`, index: "postern_changes_4"},
	{name: "a small scope's history", user: "bo", tool: "list_changes", index: "postern_changes_5"},
	{
		name: "a child's common value, with no statistics", first: "DROP TABLE sqlite_stat1; DROP TABLE IF EXISTS sqlite_stat4; CREATE INDEX by_kind ON entry (kind)", only: "sqlite",
		tool: "list_account", args: `{"filters": {"entry.kind": 0}, "total": false}`, index: "by_account",
	},
}

var (
	scans = regexp.MustCompile(`^SCAN (t\d+|r|c|entry|account|remark|postern_changes)\b|Seq Scan on (entry|account|remark|postern_changes)\b|^(t\d+|r|c|entry|account|remark|postern_changes) (ALL|index) `)
	sorts = regexp.MustCompile(`TEMP B-TREE|Sort\b|filesort`)
)

func TestEachKindOfCallUsesTheObviousIndex(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, database *testkit.Database) {
		a := openShop(t, p, database)
		var last testkit.JSON
		for _, c := range calls {
			if c.only != "" && !strings.Contains(c.only, database.Product()) {
				continue
			}
			if c.first != "" {
				database.Exec(c.first)
			}
			session, err := a.SessionAs(t.Context(), cmp.Or(c.user, "ana"), "")
			if err != nil {
				t.Fatal(err)
			}
			var lines []string
			args := strings.NewReplacer("CURSOR", string(last.Get("next_cursor")), "CHANGE", string(last.Get("change_id"))).Replace(cmp.Or(c.args, "{}"))
			result, err := tools.For(a, session).Call(context.WithValue(t.Context(), plansKey{}, &lines), c.tool, json.RawMessage(args))
			last = testkit.JSON(result)
			forbidden, plans := scans, strings.Join(lines, "\n")
			if c.inOrder {
				forbidden = sorts
			}
			if err != nil || !regexp.MustCompile(c.index).MatchString(plans) || slices.ContainsFunc(lines, forbidden.MatchString) {
				t.Errorf("%s: %v. Want %s and not %s, in:\n%s", c.name, err, c.index, forbidden, plans)
			}
		}
	})
}

func openShop(t *testing.T, p *testkit.Project, database *testkit.Database) *app.App {
	state, cast, finish := "varchar(10)", "", "ANALYZE"
	switch database.Engine {
	case "mysql":
		state, finish = "ENUM('open', 'frozen', 'shut')", "ANALYZE TABLE account, entry, remark, postern_changes"
	case "postgres":
		database.Exec(`CREATE TYPE state AS ENUM ('open', 'frozen', 'shut'); CREATE EXTENSION pg_trgm`)
		state, cast, finish = "state", "::timestamp", `CREATE INDEX name_trigrams ON account USING gin (name gin_trgm_ops);
			CREATE INDEX city_trigrams ON account USING gin (lower(city) gin_trgm_ops); ANALYZE`
	}
	database.Exec(strings.NewReplacer("{state}", state, "{cast}", cast).Replace(tables))
	p.Write(manifest.FileName, shop)
	p.MustRun("migrate")
	database.Exec(journal)
	database.Exec(finish)
	a, err := app.Open(app.Options{
		Path: p.Path(manifest.FileName), Log: slog.New(slog.DiscardHandler),
		Manifest: manifest.Options{DB: database.DSN, Getenv: func(string) (string, bool) { return "", false }},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}
