package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// In each column, rows 1 and 2 hold one value in two spellings, and row 3 holds a greater one.
func TestOneValueInSeveralSpellings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, column, rows, field, low, written, stored string }{
		{"gorm", "datetime", `(1, '2024-01-01 12:00:00+02:00'), (2, '2024-01-01 10:00:00+00:00'), (3, '2024-01-01 09:00:00-05:00')`, "", "2024-01-01T10:00:00Z", "2026-01-01", "2026-01-01 00:00:00+00:00"},
		{"sequelize", "datetime", `(1, '2024-01-01 12:00:00.000 +02:00'), (2, '2024-01-01 10:00:00'), (3, '2024-01-01 11:00:00.000 +00:00')`, "", "2024-01-01T10:00:00Z", "2026-01-01", "2026-01-01 00:00:00.000 +00:00"},
		{"sqlalchemy", "datetime", `(1, '2024-01-01 10:00:00'), (2, '2024-01-01 10:00:00.000000'), (3, '2024-01-01 10:00:00.000001')`, "", "2024-01-01 10:00:00", "2026-01-01", "2026-01-01 00:00:00.000000"},
		{"laravel-date", "date", `(1, '2024-01-01'), (2, '2024-01-01 00:00:00'), (3, '2024-01-02')`, "", "2024-01-01", "2026-01-01", "2026-01-01 00:00:00"},
		{"sqlalchemy-time", "time", `(1, '09:00:00.000000'), (2, '09:00'), (3, '09:00:00.000001')`, "", "09:00:00", "10:30", "10:30:00.000000"},
		{"rails-time", "time", `(1, '2000-01-01 09:00:00'), (2, '09:00:00'), (3, '10:00:00')`, "", "09:00:00", "10:30", "2000-01-01 10:30:00"},
		{"booleans", "boolean", `(1, 'f'), (2, 'false'), (3, 'T')`, "", "false", "true", "true"},
		{"imported-prices", "text", `(1, '9.50'), (2, '9.5'), (3, '10.25')`, `{"type": "decimal"}`, "9.5", "1.5", "1.5"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sc := scenario{engines: "sqlite", sql: fmt.Sprintf(`CREATE TABLE post (id integer PRIMARY KEY, x %s); INSERT INTO post VALUES %s`, c.column, c.rows)}
			if c.field != "" {
				sc.fields = `{"post": {"x": ` + c.field + `}}`
			}
			sc.onEachEngine(t, func(_ *testing.T, r *scenarioRun) {
				r.inOrder("list_post", "x", "1 2 3")
				r.takeAll([]scenarioStep{
					{cli: "lint --strict"},
					whereStep("post", "x", "<=", c.low, 1, 2), whereStep("post", "x", ">", c.low, 3),
					{call: `aggregate_post {"group_by": ["x"]}`, want: `{"rows": [{"count": 2}, {"count": 1}]}`},
					sqlStep(`SELECT count(*) FROM post GROUP BY x ORDER BY x`, `[[2], [1]]`),
					sqlStep(`SELECT count(*) FROM post a JOIN post b ON a.x = b.x`, `[[5]]`),
					{call: `update_post {"id": 1, "x": "` + c.written + `"}`},
					{sql: `SELECT CAST(x AS text) FROM post WHERE id = 1`, want: c.stored},
				}...)
			})
		})
	}
}

func TestUncommonStoredValues(t *testing.T) {
	const ana, ben = "3f2504e0-4f89-41d3-9a0c-0305e82c3301", "af2504e0-4f89-41d3-9a0c-0305e82c3302"
	const prisma = `CREATE TABLE post (id integer PRIMARY KEY, at DATETIME); INSERT INTO post VALUES `
	runScenarios(t, []scenario{
		{name: "fractions-of-a-count", engines: everyEngine, sql: `CREATE TABLE post (id integer PRIMARY KEY, sent_at double precision);
			INSERT INTO post VALUES (1, 1704103200.25), (2, 1704103200.1234567), (3, 1704103201)`, steps: []scenarioStep{
			{call: `read_post {"id": 2}`, want: `{"sent_at": "2024-01-01T10:00:00.1234567Z"}`},
			whereStep("post", "sent_at", "=", "2024-01-01T10:00:00.1234567Z", 2), whereStep("post", "sent_at", ">", "2024-01-01T10:00:00.25Z", 3),
			{call: `update_post {"id": 3, "sent_at": "2024-01-01T10:00:00.5Z"}`},
			{sql: `SELECT id FROM post WHERE sent_at = 1704103200.5`, want: "3"},
		}},
		{name: "the-end-of-time", engines: "sqlite", sql: prisma + `(1, -86400001), (2, 0), (3, 1704103200000), (4, 253402214400000)`, steps: []scenarioStep{
			{call: `list_post`, want: `{"rows": [{}, {"at": "1970-01-01T00:00:00Z"}, {"at": "2024-01-01T10:00:00Z"}, {"at": "9999-12-31T00:00:00Z"}]}`},
		}},
		{name: "the-wrong-unit", engines: "sqlite", sql: prisma + `(1, 1704103200)`, fields: `{"post": {"at": {"stored_as": "unix_ms"}}}`, steps: []scenarioStep{
			{cli: "lint", refused: true, present: "unix_seconds"},
		}},
		{name: "words-among-numbers", engines: "sqlite", fields: `{"item": {"price": {"type": "decimal"}}}`,
			sql: `CREATE TABLE item (id integer PRIMARY KEY, qty integer, weight real, price text);
				INSERT INTO item VALUES (1, 3, 1.5, '9.5'), (2, '', 'tbd', 'ask'), (3, 'n/a', 2.5, '10'), (4, 9, NULL, NULL)`, steps: []scenarioStep{
				{call: `aggregate_item {"metrics": [{"fn": "max", "field": "qty"}, {"fn": "max", "field": "price"}]}`, want: `{"rows": [{"max_qty": 9, "max_price": "10"}]}`},
				sqlStep(`SELECT max(weight), avg(weight), avg(qty) = 6 FROM item`, `[[2.5, 2, true]]`),
			}},
		{name: "two-units", engines: "sqlite", sql: prisma + `(1, 1704103200), (2, 1704103200000)`, steps: []scenarioStep{{cli: "lint", present: "another unit"}}},
		{
			name: "a-time-of-day-with-no-form", engines: "sqlite", sql: `CREATE TABLE shift (id integer PRIMARY KEY, at time)`, steps: []scenarioStep{
				{sql: `INSERT INTO shift VALUES (1, '09:00:00.000000'), (2, '2000-01-01 09:00:00'), (3, '09:30')`},
				whereStep("shift", "at", "=", "09:00", 1, 2), whereStep("shift", "at", ">", "09:00", 3),
			},
		},
		{
			name: "an-owner-in-sixteen-bytes", engines: "sqlite mysql", users: `{"ana": {"id": "` + ana + `"}, "ben": {"id": "` + ben + `"}}`,
			sql: `CREATE TABLE doc (id integer PRIMARY KEY, user_id binary(16) NOT NULL, n integer);
				INSERT INTO doc VALUES (1, x'3f2504e04f8941d39a0c0305e82c3301', 0), (2, x'af2504e04f8941d39a0c0305e82c3302', 0)`,
			steps: []scenarioStep{
				{call: `list_doc`, want: rowsWithIDs(1)},
				{call: `delete_doc {"id": 1, "confirm": true}`},
				{call: `list_changes`, want: `{"changes": [{"key": 1}]}`},
				{call: `list_changes`, user: "ben", want: `{"changes": []}`},
				{undo: true},
				{sql: `SELECT count(*) FROM doc`, want: "2"},
			},
		},
		{
			name: "digits-in-upper-case", engines: everyEngine, fields: `{"doc": {"ref": {"type": "uuid", "stored_as": "hex_uuid"}}}`,
			sql: `CREATE TABLE doc (id integer PRIMARY KEY, ref char(32) NOT NULL UNIQUE, note varchar(9));
				INSERT INTO doc (id, ref) VALUES (1, 'AF2504E04F8941D39A0C0305E82C3302'), (2, 'B0000000000000000000000000000000'), (3, 'ae000000000000000000000000000000')`,
			tools: `{"import_doc": {"duplicate_key": ["ref"]}, "upsert_doc": {"match": ["ref"]}}`,
			steps: []scenarioStep{
				whereStep("doc", "ref", "=", ben, 1), whereStep("doc", "ref", "!=", ben, 2, 3),
				whereStep("doc", "ref", ">", ben, 2), whereStep("doc", "ref", ">=", ben, 1, 2), whereStep("doc", "ref", "<", ben, 3), whereStep("doc", "ref", "<=", ben, 1, 3),
				sqlStep(`SELECT id FROM doc WHERE ref BETWEEN '`+ben+`' AND '`+ben+`'`, `[[1]]`),
				{call: `import_doc {"rows": [{"id": 4, "ref": "` + ben + `"}], "confirm": true}`, refused: true, present: "Row 1: "},
				{call: `upsert_doc {"rows": [{"ref": "` + ben + `", "note": "seen"}], "confirm": true}`},
				{sql: `SELECT id, ref FROM doc WHERE note = 'seen'`, want: "1|AF2504E04F8941D39A0C0305E82C3302"},
			},
		},
		{
			name: "labels-through-a-union", engines: everyEngine,
			fields: `{"task": {"level": {"enum": {"low": 1, "high": 2, "urgent": 3}}, "twin": {"enum": {"low": 1, "high": 2, "urgent": 3}}, "mark": {"enum": {"up": "A", "down": "a"}}}}`,
			sql:    `CREATE TABLE task (id integer PRIMARY KEY, level integer, twin integer, mark varchar(1)); INSERT INTO task VALUES (1, 2, 1, 'A'), (2, 1, 1, 'a'), (3, 3, 1, 'a'), (4, 1, 2, 'a')`,
			steps: append(unionSteps(`"low"`, `"high"`, `"urgent"`),
				sqlStep(`SELECT level FROM task UNION SELECT twin FROM task ORDER BY 1`, `[["low"], ["high"], ["urgent"]]`),
				sqlStep(`SELECT id FROM task WHERE level > twin ORDER BY id`, `[[1], [3]]`),
				sqlStep(`SELECT mark FROM task WHERE id = 1 EXCEPT SELECT mark FROM task WHERE id = 2`, `[["up"]]`)),
		},
		{
			name: "an-enum-through-a-union", engines: "mysql",
			sql: `CREATE TABLE task (id integer PRIMARY KEY, level enum('low', 'high', 'urgent') COLLATE utf8mb4_general_ci, twin enum('low', 'high', 'urgent') COLLATE utf8mb4_unicode_ci);
				INSERT INTO task VALUES (1, 'high', 'low'), (2, 'low', 'low'), (3, 'urgent', 'low'), (4, 'low', 'low')`,
			steps: append(unionSteps(`"low"`, `"high"`, `"urgent"`), sqlStep(`SELECT level FROM task INTERSECT SELECT twin FROM task`, `[["low"]]`),
				sqlStep(`SELECT id FROM task WHERE level > twin ORDER BY id`, `[[1], [3]]`)),
		},
		{
			name: "an-enum-type-through-a-union", engines: "postgres",
			sql: `CREATE TYPE level AS ENUM ('low', 'high', 'urgent'); CREATE TYPE twin AS ENUM ('low', 'high', 'urgent'); CREATE TABLE task (id integer PRIMARY KEY, level level, twin twin);
				INSERT INTO task VALUES (1, 'high', 'low'), (2, 'low', 'low'), (3, 'urgent', 'low'), (4, 'low', 'low')`,
			steps: append(unionSteps(`"low"`, `"high"`, `"urgent"`), sqlStep(`SELECT level FROM task INTERSECT SELECT twin FROM task`, `[["low"]]`)),
		},
		{
			name: "a-clearance-by-group", engines: "mysql", users: twoUsers, scope: `{"task": {"read_if": "level <= CASE WHEN in_group('none') THEN 'urgent' ELSE 'high' END"}}`,
			sql:   `CREATE TABLE task (id integer PRIMARY KEY, level enum('low', 'high', 'urgent')); INSERT INTO task VALUES (1, 'high'), (2, 'low'), (3, 'urgent')`,
			steps: []scenarioStep{{call: `list_task`, want: rowsWithIDs(1, 2)}},
		},
		{
			name: "a-child-with-a-collation-and-null-as", engines: "sqlite", fields: `{"tag": {"name": {"null_as": ""}}}`,
			sql: `CREATE TABLE post (id integer PRIMARY KEY); CREATE TABLE tag (id integer PRIMARY KEY, post_id integer REFERENCES post (id), name text COLLATE NOCASE);
				CREATE INDEX by_name ON tag (name); INSERT INTO post VALUES (1), (2), (3); INSERT INTO tag VALUES (1, 1, 'x'), (2, 2, 'X'), (3, 3, '')`,
			steps: []scenarioStep{whereStep("post", "tag.name", "=", "x", 1, 2)},
		},
		{
			name: "intervals-through-a-union", engines: "postgres", steps: unionSteps(`"9 days"`, `"10 days"`, `"1 mon"`),
			sql: `CREATE TABLE task (id integer PRIMARY KEY, level interval); INSERT INTO task VALUES (1, '10 days'), (2, '9 days'), (3, '1 month'), (4, '9 days')`,
		},
		{
			name: "money-in-many-rows", engines: "postgres", scope: `{"item": {"exempt": true, "update_if": "new.price < 100"}}`,
			sql: `CREATE TABLE item (id integer PRIMARY KEY, price money); INSERT INTO item VALUES (1, 9.5), (2, 20)`,
			steps: []scenarioStep{
				{call: `update_many_item {"where": [{"field": "id", "op": ">", "value": 0}], "increment": {"price": "0.25"}, "confirm": true}`},
				{sql: `SELECT sum(price::numeric) FROM item`, want: "30.00"},
				{undo: true},
				{sql: `SELECT sum(price::numeric) FROM item`, want: "29.50"},
				{call: `update_item {"id": 1, "price": "100"}`, refused: true, present: "update_if"},
			},
		},
		{
			name: "a-domain-of-money", engines: "postgres", scope: `{"item": {"read_if": "price IS NOT NULL"}}`, users: twoUsers,
			sql: `CREATE DOMAIN cost AS money; CREATE TABLE item (id integer PRIMARY KEY, price cost); INSERT INTO item VALUES (1, 9.5), (2, 20)`,
			steps: []scenarioStep{
				{call: `update_many_item {"where": [{"field": "id", "op": ">", "value": 0}], "set": {"price": "1"}, "confirm": true}`},
				{undo: true},
				{call: `delete_item {"id": 1, "confirm": true}`},
				{undo: true},
				{sql: `SELECT sum(price::numeric) FROM item`, want: "29.50"},
			},
		},
		{
			name: "forms-over-an-enum", engines: "mysql", fields: `{"task": {"done": {"type": "boolean", "stored_as": "y_n"}, "level": {"enum": {"low": "l", "high": "h"}}}}`,
			sql: `CREATE TABLE task (id integer PRIMARY KEY, done enum('Y', 'N'), level enum('l', 'h')); INSERT INTO task VALUES (1, 'N', 'l'), (2, 'N', 'h')`,
			steps: []scenarioStep{
				whereStep("task", "level", ">", "low", 2),
				{call: `update_task {"id": 1, "done": true}`},
				{sql: `SELECT done FROM task WHERE id = 1`, want: "Y"},
			},
		},
		{name: "a-zero-date-in-sql-and-having", engines: "mysql", sql: `SET sql_mode = ''; CREATE TABLE post (id integer PRIMARY KEY, at datetime);
			INSERT INTO post VALUES (1, '0000-00-00 00:00:00'), (2, '2024-01-01')`, steps: oddValueSteps("0000-00-00 00:00:00")},
		{name: "infinity-in-sql-and-having", engines: "postgres", sql: `CREATE TABLE post (id integer PRIMARY KEY, at timestamptz);
			INSERT INTO post VALUES (1, '-infinity'), (2, '2024-01-01')`, steps: oddValueSteps("-infinity")},
	})
}

// oddValueSteps are for a table whose first row has a least time that only its database knows.
func oddValueSteps(odd string) []scenarioStep {
	return []scenarioStep{
		sqlStep(`SELECT id FROM post WHERE at = '`+odd+`'`, `[[1]]`), sqlStep(`SELECT id FROM post WHERE at > '`+odd+`'`, `[[2]]`),
		sqlStep(`SELECT id FROM post WHERE at NOT IN ('`+odd+`', '2020-01-01')`, `[[2]]`),
		{call: `aggregate_post {"group_by": ["id"], "metrics": [{"fn": "max", "field": "at"}], "having": [{"field": "max_at", "op": "=", "value": "` + odd + `"}]}`, want: rowsWithIDs(1)},
	}
}

// unionSteps are for a table whose rows have the middle, the least, the greatest and the least value of an order that is not that of their texts.
func unionSteps(least, middle, greatest string) []scenarioStep {
	const halves = `SELECT level FROM task WHERE id < 3 %s SELECT level FROM task WHERE id >= 3`
	union := fmt.Sprintf(halves, "UNION")
	return []scenarioStep{
		sqlStep(union+` ORDER BY 1`, `[[`+least+`], [`+middle+`], [`+greatest+`]]`),
		sqlStep(`SELECT min(level), max(level) FROM (`+fmt.Sprintf(halves, "UNION ALL")+`) u`, `[[`+least+`, `+greatest+`]]`),
		sqlStep(`SELECT level FROM (`+union+`) u WHERE level > `+strings.ReplaceAll(least, `"`, "'")+` ORDER BY level DESC`, `[[`+greatest+`], [`+middle+`]]`),
		sqlStep(`SELECT level, count(*) FROM (`+fmt.Sprintf(halves, "UNION ALL")+`) u GROUP BY level ORDER BY level LIMIT 1`, `[[`+least+`, 2]]`),
		sqlStep(`SELECT count(*) FROM task WHERE level IN (`+fmt.Sprintf(halves, "EXCEPT")+`)`, `[[1]]`),
		sqlStep(`SELECT count(*) FROM (`+union+` UNION SELECT 'other') u`, `[[4]]`),
		{call: `query_sql {"sql": "SELECT id FROM task WHERE level > (SELECT level FROM task WHERE id = 1)"}`, refused: true, present: "an order of its own"},
		{call: `query_sql {"sql": "SELECT id FROM task WHERE level >= ALL (SELECT level FROM task)"}`, refused: true, present: "an order of its own"},
		sqlStep(`SELECT count(*) FROM task WHERE level::text > (SELECT min(level::text) FROM task)`, `[[3]]`),
		sqlStep(`SELECT a.id FROM task a JOIN task b ON b.id = 1 WHERE a.level > b.level`, `[[3]]`),
		sqlStep(`SELECT id FROM task WHERE level = (SELECT max(level) FROM task)`, `[[3]]`),
	}
}
