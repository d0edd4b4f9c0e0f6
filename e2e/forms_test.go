package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func sqlStep(query, rows string) scenarioStep {
	return scenarioStep{call: `query_sql {"sql": ` + strconv.Quote(query) + `}`, want: `{"rows": ` + rows + `}`}
}

func whereStep(table, field, op, text string, ids ...int) scenarioStep {
	return scenarioStep{call: fmt.Sprintf(`list_%s {"where": [{"field": %q, "op": %q, "value": %q}], "order": "id"}`, table, field, op, text), want: rowsWithIDs(ids...)}
}

// pagedIDs follows a list's cursors one row at a time.
func pagedIDs(s *testkit.Session, tool, order string) string {
	var ids []string
	for cursor := testkit.JSON(`""`); cursor != "" && len(ids) < 20; {
		page := s.OK(tool, `{"limit": 1, "order": "`+order+`", "cursor": `+string(cursor)+`}`)
		ids, cursor = append(ids, string(page.Get("rows.0.id"))), page.Get("next_cursor")
	}
	return strings.Join(ids, " ")
}

// inOrder checks a list's pages by a field, both ways.
func (r *scenarioRun) inOrder(tool, field, ids string) {
	r.t.Helper()
	s, reversed := r.p.Serve(), strings.Fields(ids)
	slices.Reverse(reversed)
	guardedSame(r.t, "by "+field, pagedIDs(s, tool, field), ids)
	guardedSame(r.t, "by "+field+" desc", pagedIDs(s, tool, field+" desc"), strings.Join(reversed, " "))
}

// Each table has 2024-01-01 10:00 UTC in row 2, 2025-01-01 in row 1, and none in row 3. Init must find the form.
func TestTimesInEveryStoredForm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, engines, column, early, late, none, written string }{
		{"prisma", "sqlite", "DATETIME", "1704103200000", "1735689600000", "NULL", "1767225600000"},
		{"prisma-with-a-default", "sqlite", "DATETIME", "'2024-01-01 10:00:00'", "1735689600000", "NULL", "1767225600000"},
		{"seconds", everyEngine, "integer NOT NULL", "1704103200", "1735689600", "0", "1767225600"},
		{"milliseconds", everyEngine, "bigint", "1704103200000", "1735689600000", "NULL", "1767225600000"},
		{"microseconds", everyEngine, "bigint", "1704103200000000", "1735689600000000", "NULL", "1767225600000000"},
		{"nanoseconds", everyEngine, "bigint", "1704103200000000000", "1735689600000000000", "NULL", "1767225600000000000"},
		{"julian", "sqlite", "real", "julianday('2024-01-01 10:00')", "julianday('2025-01-01')", "NULL", "2.4610415e+06"},
		{"go", "sqlite", "datetime", "'2024-01-01 11:00:00 +0100 CET m=+0.01'", "'2025-01-01 00:00:00 +0000 UTC'", "NULL", "2026-01-01 00:00:00 +0000 UTC"},
		{"gorm", "sqlite", "datetime", "'2024-01-01 12:00:00+02:00'", "'2024-12-31 19:00:00-05:00'", "NULL", "2026-01-01 00:00:00+00:00"},
		{"sequelize", "sqlite", "DATETIME", "'2024-01-01 10:00:00.000 +00:00'", "'2025-01-01 00:00:00.000 +00:00'", "NULL", "2026-01-01 00:00:00.000 +00:00"},
		{"javascript", "sqlite", "text", "'2024-01-01T10:00:00.000Z'", "'2025-01-01T00:00:00.000Z'", "''", "2026-01-01T00:00:00.000Z"},
		{"offsets", "sqlite", "text", "'2024-01-01T12:00:00+02:00'", "'2025-01-01T00:00:00Z'", "NULL", "2026-01-01T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sc := scenario{
				engines: c.engines,
				sql:     fmt.Sprintf(`CREATE TABLE post (id integer PRIMARY KEY, sent_at %s); INSERT INTO post VALUES (1, %s), (2, %s), (3, %s)`, c.column, c.late, c.early, c.none),
				scope:   `{"post": {"exempt": true, "delete_if": "sent_at < now() - interval '1 day' AND extract(year FROM sent_at) = 2024"}}`,
			}
			sc.onEachEngine(t, func(_ *testing.T, r *scenarioRun) {
				start := undoDump(r.db, "post")
				r.inOrder("list_post", "sent_at", "3 2 1")
				r.takeAll([]scenarioStep{
					{cli: "lint --strict", mayRefuse: true, absent: "sent_at"},
					{call: `list_post`, want: `{"rows": [{"sent_at": "2025-01-01T00:00:00Z"}, {"sent_at": "2024-01-01T10:00:00Z"}, {"sent_at": null}]}`},
					whereStep("post", "sent_at", "<", "2024-06-01T00:00:00Z", 2), whereStep("post", "sent_at", "=", "2024-01-01T05:00:00-05:00", 2),
					whereStep("post", "sent_at", "!=", "2024-01-01T10:00:00Z", 1), whereStep("post", "sent_at", ">=", "2024-01-01T10:00:00.000000001Z", 1),
					whereStep("post", "sent_at", "<", "9999-01-01T00:00:00Z", 1, 2),
					{call: `list_post {"where": [{"field": "sent_at", "op": "is_null"}]}`, want: rowsWithIDs(3)},
					{call: `aggregate_post {"group_by": ["sent_at:year"]}`, want: `{"rows": [{"sent_at:year": null}, {"sent_at:year": "2024"}, {"sent_at:year": "2025"}]}`},
					{call: `aggregate_post {"group_by": ["sent_at"], "order": "sent_at desc", "limit": 1}`, want: `{"rows": [{"sent_at": "2025-01-01T00:00:00Z"}]}`},
					{
						call: `aggregate_post {"metrics": [{"fn": "min", "field": "sent_at"}, {"fn": "count", "field": "sent_at"}],
							"having": [{"field": "min_sent_at", "op": "=", "value": "2024-01-01T10:00:00Z"}]}`,
						want: `{"rows": [{"min_sent_at": "2024-01-01T10:00:00Z", "count_sent_at": 2}]}`,
					},
					sqlStep(`SELECT id, sent_at + interval '1 hour' FROM post WHERE NOT sent_at > '2024-06-01'`, `[[2, "2024-01-01T11:00:00Z"]]`),
					sqlStep(`SELECT max(sent_at), count(DISTINCT sent_at) FROM post`, `[["2025-01-01T00:00:00Z", 2]]`),
					sqlStep(`SELECT sent_at, count(*) FROM post GROUP BY 1 ORDER BY 1 LIMIT 1`, `[["2024-01-01T10:00:00Z", 1]]`),
					sqlStep(`SELECT a.id FROM post a JOIN post b ON a.sent_at < b.sent_at`, `[[2]]`),
					{call: `delete_post {"id": 1, "confirm": true}`, refused: true, present: "delete_if"},
					{call: `delete_post {"id": 2, "confirm": true}`},
					{call: `list_changes`, want: `{"changes": [{"before": {"sent_at": "2024-01-01T10:00:00Z"}}]}`},
					{undo: true},
					{call: `update_post {"id": 2, "sent_at": "2026-01-01T01:00:00+01:00"}`, want: `{"row": {"sent_at": "2026-01-01T00:00:00Z"}}`},
					{sql: `SELECT +sent_at FROM post WHERE id = 2`, want: c.written},
					{undo: true},
					{call: `update_post {"id": 1, "clear": ["sent_at"]}`, want: `{"row": {"sent_at": null}}`},
					{undo: true},
				}...)
				guardedSame(r.t, "after the undos", undoDump(r.db, "post"), start)
			})
		})
	}
}

func TestStoredForms(t *testing.T) {
	const (
		id       = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
		digits   = "3f2504e04f8941d39a0c0305e82c3301"
		prisma   = `CREATE TABLE post (id integer PRIMARY KEY, user_id integer, at DATETIME); INSERT INTO post VALUES (1, 1, 1704067200000), (2, 2, '2024-01-01'), (3, 2, 'soon')`
		asBefore = `{"post": {"at": {"type": "datetime", "stored_as": null}}}`
	)
	uuids := func(engine, column, literal, stored string) scenario {
		return scenario{name: "uuids", engines: engine, sql: fmt.Sprintf(`CREATE TABLE device (id %s PRIMARY KEY, label varchar(20));
			CREATE TABLE ping (id integer PRIMARY KEY, device_id %[1]s, FOREIGN KEY (device_id) REFERENCES device (id)); INSERT INTO device VALUES (%s, 'a')`, column, literal),
			steps: []scenarioStep{
				{call: `read_device {"id": "` + strings.ToUpper(id) + `"}`, want: `{"id": "` + id + `", "label": "a"}`},
				{call: `create_ping {"id": 1, "device_id": "` + id + `"}`, want: `{"row": {"device_id": "` + id + `"}}`},
				{sql: `SELECT ` + stored + ` FROM ping`, want: digits},
				{call: `list_ping {"filters": {"device_id": "` + id + `"}, "columns": ["device.label"]}`, present: `"a"`},
				sqlStep(`SELECT d.id, p.device_id::text FROM device d JOIN ping p ON p.device_id = d.id WHERE d.id = '`+id+`'`, `[["`+id+`", "`+id+`"]]`),
				{call: `update_device {"id": "` + id + `", "label": "b"}`},
				{call: `list_changes {"resource": "device", "key": "` + id + `"}`, want: `{"changes": [{"key": "` + id + `"}]}`},
				{undo: true},
			}}
	}
	runScenarios(t, []scenario{
		{name: "a-form-that-the-manifest-does-not-name", engines: "sqlite", sql: prisma, users: twoUsers, fields: asBefore, steps: []scenarioStep{
			{call: `list_post {"where": [{"field": "at", "op": "<", "value": "2020-01-01"}]}`, refused: true, present: "postern lint"},
			{call: `aggregate_post {"group_by": ["at:year"]}`, refused: true, present: "postern lint"},
			{call: `query_sql {"sql": "SELECT count(*) FROM post WHERE extract(year FROM at) = 2024"}`, refused: true, present: "postern lint"},
			{call: `delete_many_post {"where": [{"field": "at", "op": "<", "value": "2020-01-01"}], "confirm": true}`, refused: true, present: "postern lint"},
			sqlStep(`SELECT at FROM post`, `[[1704067200000]]`),
			{user: "u2", call: `list_post {"where": [{"field": "at", "op": "<", "value": "2025-01-01"}]}`, want: rowsWithIDs(2)},
			{sql: `DELETE FROM post WHERE id = 3`},
			{cli: "lint", refused: true, present: `"stored_as": "unix_ms"`, absent: "17040672"},
			{cli: "lint --no-sample", absent: "unix_ms"},
			{cli: "init --tables post --force", present: "at as unix_ms", absent: "17040672"},
			{cli: "init --tables post --force --no-sample", absent: "unix_ms"},
		}},
		{name: "an-empty-table-goes-by-the-others", engines: "sqlite", sql: prisma + `; DELETE FROM post WHERE id = 3; CREATE TABLE tag (id integer PRIMARY KEY, at DATETIME)`, steps: []scenarioStep{
			{call: `create_tag {"at": "2026-01-01T00:00:00.0001Z"}`, refused: true, present: "round it yourself"},
			{call: `create_tag {"at": "2026-01-01"}`},
			{sql: `SELECT at FROM tag`, want: "1767225600000"},
		}},
		{name: "a-form-that-does-not-fit", engines: "postgres mysql", sql: `CREATE TABLE post (id integer PRIMARY KEY, at varchar(40))`, fields: `{"post": {"at": {"stored_as": "unix_ms"}}}`, steps: []scenarioStep{
			{call: `list_post`, refused: true, present: "postern lint"},
			{cli: "lint", refused: true, present: "cannot hold"},
		}},
		{name: "booleans", engines: "sqlite", sql: `CREATE TABLE task (id integer PRIMARY KEY, done boolean DEFAULT 'f'); INSERT INTO task VALUES (1, 't'), (2, 'f'), (3, 1);
			CREATE TABLE job (id integer PRIMARY KEY, done boolean DEFAULT 'f')`, steps: []scenarioStep{
			{call: `list_task {"filters": {"done": true}}`, want: `{"total": 2, "rows": [{"id": 1, "done": true}, {"id": 3, "done": true}]}`},
			{call: `aggregate_task {"group_by": ["done"]}`, want: `{"rows": [{"done": false, "count": 1}, {"done": true, "count": 2}]}`},
			{call: `update_task {"id": 2, "done": true}`},
			{call: `create_job {"done": true}`},
			{sql: `SELECT t.done, j.done FROM task t, job j WHERE t.id = 2`, want: "t|t"},
		}},
		{
			name: "booleans-as-words", engines: everyEngine, sql: `CREATE TABLE task (id integer PRIMARY KEY, done char(1)); INSERT INTO task VALUES (1, 'Y'), (2, 'N'), (3, 'y'), (4, NULL)`,
			fields: `{"task": {"done": {"type": "boolean", "stored_as": "y_n"}}}`, steps: []scenarioStep{
				{call: `list_task {"filters": {"done": true}}`, want: rowsWithIDs(1, 3)},
				sqlStep(`SELECT done, count(*) FROM task WHERE done OR NOT done GROUP BY 1 ORDER BY 1`, `[[false, 1], [true, 2]]`),
				{call: `update_task {"id": 1, "done": false}`, want: `{"row": {"done": false}}`},
				{sql: `SELECT done FROM task WHERE id = 1`, want: "N"},
			},
		},
		{name: "blanks-among-numbers", engines: "sqlite", sql: `CREATE TABLE item (id integer PRIMARY KEY, qty integer); INSERT INTO item VALUES (1, 3), (2, ''), (3, 9)`, steps: []scenarioStep{
			whereStep("item", "qty", ">", "5", 3), whereStep("item", "qty", "!=", "3", 3),
			{call: `aggregate_item {"metrics": [{"fn": "sum", "field": "qty"}, {"fn": "max", "field": "qty"}, {"fn": "avg", "field": "qty"}]}`, want: `{"rows": [{"sum_qty": 12, "max_qty": 9, "avg_qty": 6}]}`},
			sqlStep(`SELECT sum(qty * 2), count(qty) FROM item`, `[[24, 2]]`),
			{call: `update_item {"id": 2, "increment": {"qty": 1}}`, want: `{"row": {"qty": 1}}`},
			{undo: true},
			{sql: `SELECT quote(qty) FROM item WHERE id = 2`, want: "''"},
			{sql: `INSERT INTO item VALUES (4, 'many')`},
			whereStep("item", "qty", ">", "5", 3),
			{cli: "lint", present: `"qty" holds values that are no integer`, absent: "many\""},
		}},
		{name: "an-import-of-text", engines: "sqlite", sql: `CREATE TABLE sale (id TEXT, sku TEXT, price TEXT, day TEXT, paid TEXT);
			INSERT INTO sale VALUES ('9', '10115', '10.50', '2024-02-01', 'TRUE'), ('10', '20095', '9.25', '2024-01-01', 'FALSE'), ('11', '', '', '', '')`, steps: []scenarioStep{
			{call: `list_sale {"order": "price desc"}`, want: `{"rows": [{"id": 9, "sku": "10115", "paid": true}, {"id": 10}, {"sku": "", "price": null, "day": null, "paid": null}]}`},
			whereStep("sale", "price", ">", "9.5", 9), whereStep("sale", "id", ">", "9", 10, 11), whereStep("sale", "day", "<", "2024-01-15", 10),
			sqlStep(`SELECT sum(price) FROM sale`, `[["19.75"]]`),
			{cli: "lint"},
		}},
		{name: "a-view's-computed-columns", engines: everyEngine, sql: `CREATE TABLE line (id integer PRIMARY KEY, o integer, qty integer); INSERT INTO line VALUES (1, 1, 4), (2, 1, 6), (3, 2, 9);
			CREATE VIEW total AS SELECT o AS id, sum(qty) AS qty FROM line GROUP BY o`, steps: []scenarioStep{whereStep("total", "qty", ">", "9", 1)}},
		{
			name: "a-view's-columns-as-text", engines: "sqlite", fields: `{"total": {"qty": {"type": "text"}}}`, steps: []scenarioStep{whereStep("total", "qty", ">", "9", 1)},
			sql: `CREATE TABLE line (id integer PRIMARY KEY); CREATE VIEW total AS SELECT 1 AS id, 10 AS qty UNION ALL SELECT 2, 9`,
		},
		{
			name: "zero-for-no-parent", engines: everyEngine, fields: `{"page": {"parent_id": {"null_as": 0, "required": false, "references": "page.id"}}}`,
			sql: `CREATE TABLE page (id integer PRIMARY KEY, parent_id integer NOT NULL); INSERT INTO page VALUES (0, 0), (1, 0), (2, 1)`, steps: []scenarioStep{
				{call: `list_page {"where": [{"field": "parent_id", "op": "is_null"}]}`, want: `{"rows": [{"id": 0}, {"id": 1, "parent_id": null}]}`, absent: "never null"},
				whereStep("page", "parent_id", "<", "5", 2),
				{call: `list_page {"where": [{"field": "parent", "op": "exists"}]}`, want: rowsWithIDs(2)},
				sqlStep(`SELECT id FROM page WHERE NOT parent_id = 7`, `[[2]]`),
				sqlStep(`SELECT parent_id, count(*) FROM page GROUP BY 1 ORDER BY 1`, `[[1, 1], [null, 2]]`),
				{call: `create_page {"id": 3, "parent_id": 9}`, refused: true, present: "not found"},
				{call: `create_page {"id": 3}`, want: `{"row": {"parent_id": null}}`},
				{call: `update_page {"id": 2, "clear": ["parent_id"]}`},
				{sql: `SELECT count(*) FROM page WHERE parent_id = 0`, want: "4"},
				{undo: true},
			},
		},
		{
			name: "deleted-at-as-a-count", engines: everyEngine, sql: `CREATE TABLE doc (id integer PRIMARY KEY, deleted_at integer DEFAULT 0); INSERT INTO doc VALUES (1, NULL), (2, 1704103200)`,
			steps: []scenarioStep{
				{call: `create_doc {"id": 3}`},
				{call: `list_doc`, want: rowsWithIDs(1, 3)},
				{call: `delete_doc {"id": 3, "confirm": true}`},
				{sql: `SELECT id FROM doc WHERE deleted_at BETWEEN 1704103201 AND 2147483647`, want: "3"},
			},
		},
		uuids("mysql", "binary(16)", "unhex('"+digits+"')", "lower(hex(device_id))"),
		uuids("sqlite", "blob", "x'"+digits+"'", "lower(hex(device_id))"),
		uuids(everyEngine, "char(32)", "'"+digits+"'", "device_id"),
		{name: "a-tinyint-that-is-no-flag", engines: "mysql", sql: `CREATE TABLE ticket (id integer PRIMARY KEY, status tinyint(1), urgent tinyint(1)); INSERT INTO ticket VALUES (1, 1, 0), (3, 2, 1)`, steps: []scenarioStep{
			{call: `list_ticket {"filters": {"status": 2}}`, want: `{"rows": [{"id": 3, "status": 2, "urgent": true}]}`},
			{sql: `UPDATE ticket SET urgent = 2 WHERE id = 1`},
			{call: `list_ticket {"filters": {"urgent": 2}}`, want: `{"rows": [{"id": 1, "urgent": 2}]}`},
			{cli: "lint", refused: true, present: `"type": "tinyint"`},
		}},
		{name: "zero-dates", engines: "mysql", sql: `SET sql_mode = ''; CREATE TABLE post (id integer PRIMARY KEY, at datetime NOT NULL, span time);
			INSERT INTO post VALUES (1, '0000-00-00 00:00:00', '-838:59:59'), (2, '2024-01-01 00:00:00', '10:00:00')`, steps: []scenarioStep{
			whereStep("post", "at", "=", "0000-00-00 00:00:00", 1), whereStep("post", "at", "!=", "0000-00-00 00:00:00", 2), whereStep("post", "at", ">", "0000-00-00 00:00:00", 2),
			whereStep("post", "span", "=", "-838:59:59", 1),
		}},
		{name: "infinity", engines: "postgres", sql: `CREATE TABLE plan (id integer PRIMARY KEY, ends timestamptz, born date, n numeric, tags text[]);
			INSERT INTO plan VALUES (1, 'infinity', '0044-03-15 BC', 'NaN', '{go,"a b"}'), (2, now(), '2000-01-01', 1, '{golf}')`, steps: []scenarioStep{
			whereStep("plan", "ends", "=", "infinity", 1), whereStep("plan", "ends", "<", "infinity", 2), whereStep("plan", "born", "=", "0044-03-15 BC", 1), whereStep("plan", "n", "=", "NaN", 1),
			whereStep("plan", "tags", "contains", "go", 1), whereStep("plan", "tags", "=", `["go", "a b"]`, 1),
		}},
		{name: "an-interval-in-sql", engines: "postgres", sql: `CREATE TABLE plan (id integer PRIMARY KEY, term interval); INSERT INTO plan VALUES (1, '9 days'), (2, '1 mon')`, steps: []scenarioStep{
			sqlStep(`SELECT id FROM plan WHERE term > interval '2 weeks' AND interval '1 year' > term`, `[[2]]`),
		}},
		{name: "geometry", engines: "mysql", sql: `CREATE TABLE place (id integer PRIMARY KEY, at geometry); INSERT INTO place VALUES (1, ST_GeomFromText('LINESTRING(1 2, 3.5 4)'))`, steps: []scenarioStep{
			{call: `read_place {"id": 1}`, want: `{"at": "LINESTRING(1 2,3.5 4)"}`},
			whereStep("place", "at", "=", "LINESTRING(1 2,3.5 4)", 1),
			{call: `update_place {"id": 1, "at": "POINT(1)"}`, refused: true, present: "well-known text"},
			{call: `update_place {"id": 1, "at": "SRID=3857;point (7 8)"}`, want: `{"row": {"at": "SRID=3857;POINT(7 8)"}}`},
			{sql: `SELECT ST_X(at), ST_SRID(at) FROM place`, want: "7|3857"},
			{undo: true},
		}},
	})
}

func TestEnumsHaveTheirOwnOrder(t *testing.T) {
	t.Parallel()
	const rows = `INSERT INTO task (id, level) VALUES (1, 'high'), (2, 'low'), (3, 'medium'), (4, NULL)`
	for name, sc := range map[string]scenario{
		"type":   {engines: "postgres", sql: `CREATE TYPE lv AS ENUM ('low', 'medium', 'high'); CREATE TABLE task (id integer PRIMARY KEY, level lv);` + rows},
		"domain": {engines: "postgres", sql: `CREATE TYPE lv AS ENUM ('low', 'medium', 'high'); CREATE DOMAIN d AS lv; CREATE TABLE task (id integer PRIMARY KEY, level d);` + rows},
		"column": {engines: "mysql", sql: `CREATE TABLE task (id integer PRIMARY KEY, level enum('low', 'medium', 'high'));` + rows},
		"labels": {
			engines: everyEngine, fields: `{"task": {"level": {"enum": {"low": 0, "medium": 5, "high": 10}}}}`,
			sql: `CREATE TABLE task (id integer PRIMARY KEY, level integer); INSERT INTO task VALUES (1, 10), (2, 0), (3, 5), (4, NULL)`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			sc.scope = `{"task": {"exempt": true, "update_if": "new.level >= level"}}`
			sc.onEachEngine(t, func(_ *testing.T, r *scenarioRun) {
				r.inOrder("list_task", "level", "4 2 3 1")
				r.takeAll([]scenarioStep{
					whereStep("task", "level", ">", "low", 1, 3), whereStep("task", "level", "<=", "medium", 2, 3), whereStep("task", "level", "starts_with", "HI", 1),
					{call: `list_task {"where": [{"field": "level", "op": ">", "value": "huge"}]}`, refused: true, present: "medium"},
					{call: `aggregate_task {"group_by": ["level"]}`, want: `{"rows": [{"level": null}, {"level": "low"}, {"level": "medium"}, {"level": "high"}]}`},
					{call: `aggregate_task {"metrics": [{"fn": "min", "field": "level"}, {"fn": "max", "field": "level"}]}`, want: `{"rows": [{"min_level": "low", "max_level": "high"}]}`},
					sqlStep(`SELECT level, count(*) FROM task WHERE level >= 'medium' GROUP BY level ORDER BY level`, `[["medium", 1], ["high", 1]]`),
					sqlStep(`SELECT max(level), upper(min(level)) FROM task`, `[["high", "LOW"]]`),
					sqlStep(`SELECT DISTINCT level FROM task ORDER BY 1`, `[["low"], ["medium"], ["high"], [null]]`),
					sqlStep(`SELECT b.id FROM task a JOIN task b ON a.level < b.level WHERE a.id = 3`, `[[1]]`),
					{call: `update_task {"id": 3, "level": "huge"}`, refused: true, present: `"medium"`},
					{call: `update_task {"id": 3, "level": "low"}`, refused: true, present: "update_if"},
					{call: `update_task {"id": 3, "level": "high"}`, want: `{"row": {"level": "high"}}`},
					{sql: `SELECT count(DISTINCT level) FROM task`, want: "2"},
					{call: `list_changes`, want: `{"changes": [{"before": {"level": "medium"}}]}`},
				}...)
			})
		})
	}
}

func TestOrderedTypesCompareAsTheServerDoes(t *testing.T) {
	t.Parallel()
	for column, values := range map[string][2]string{
		"interval": {"9 days", "10 days"}, "inet": {"9.0.0.1", "10.0.0.1/8"}, "cidr": {"9.0.0.0/8", "10.0.0.0/8"}, "int4range": {"[9,11)", "[10,11)"},
		"timetz": {"11:00:00+05", "10:00:00+00"}, "macaddr": {"08:00:2b:01:02:03", "a8:00:2b:01:02:03"},
	} {
		t.Run(column, func(t *testing.T) {
			low, high := values[0], values[1]
			sc := scenario{engines: "postgres", sql: fmt.Sprintf(`CREATE TABLE plan (id integer PRIMARY KEY, term %s); INSERT INTO plan VALUES (1, '%s'), (2, '%s')`, column, high, low)}
			sc.onEachEngine(t, func(_ *testing.T, r *scenarioRun) {
				r.inOrder("list_plan", "term", "2 1")
				r.takeAll([]scenarioStep{
					whereStep("plan", "term", ">", low, 1), whereStep("plan", "term", "=", high, 1),
					{call: `list_plan {"filters": {"term": "nonsense"}}`, refused: true, present: "type"},
					{call: `aggregate_plan {"metrics": [{"fn": "max", "field": "term"}]}`, want: `{"rows": [{"max_term": "` + high + `"}]}`},
					sqlStep(`SELECT term FROM plan WHERE term >= '`+low+`' GROUP BY term ORDER BY term`, `[["`+low+`"], ["`+high+`"]]`),
					{call: `update_plan {"id": 1, "term": "` + low + `"}`},
					{undo: true},
				}...)
			})
		})
	}
}

// What a mask or a rule hides stays hidden in any form.
func TestGuardsHoldOnStoredForms(t *testing.T) {
	scenario{
		engines: everyEngine, users: twoUsers,
		sql: `CREATE TABLE doc (id integer PRIMARY KEY, author integer, state integer, seen_at bigint, grade integer);
			INSERT INTO doc VALUES (1, 1, 0, 1704103200, 0), (2, 2, 0, 0, 1), (3, 2, 1, 1735689600, 1), (4, 2, 7, 1735689600, 1)`,
		scope: `{"doc": {"read_if": "state <> 'draft' OR author = caller.id"}}`,
		fields: `{"doc": {"state": {"enum": {"open": 0, "draft": 1}}, "seen_at": {"mask": "full"},
			"grade": {"enum": {"good": 0, "SECRET": 1}, "read_if": "author = caller.id"}}}`,
	}.onEachEngine(t, func(_ *testing.T, r *scenarioRun) {
		r.takeAll([]scenarioStep{
			{call: `list_doc`, want: `{"rows": [{"id": 1, "seen_at": "***", "grade": "good"}, {"id": 2, "seen_at": null, "grade": null}, {"id": 4, "state": "7"}]}`, absent: "SECRET"},
			whereStep("doc", "state", "=", "7", 4), whereStep("doc", "grade", ">", "good"),
			{call: `list_doc {"where": [{"field": "seen_at", "op": ">", "value": "2024-06-01"}]}`, refused: true, present: "masked"},
			sqlStep(`SELECT max(grade), count(grade || '') FROM doc`, `[["good", 1]]`),
			{call: `update_doc {"id": 1, "state": "7"}`, refused: true, present: "must be one of"},
			{call: `update_doc {"id": 2, "state": "draft"}`, refused: true, present: outOfSight},
			{user: "u2", call: `update_doc {"id": 2, "seen_at": "2026-01-01"}`},
			{call: `list_changes`, want: `{"changes": [{"before": {"seen_at": null}, "after": {"seen_at": "***"}}]}`},
		}...)
	})
}
