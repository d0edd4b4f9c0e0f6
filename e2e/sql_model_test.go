package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
)

// The firm has each kind of rule: an owner on emp, a parent and soft delete on sale, a read_if with a subquery on note,
// and none on dept. Of emp, secret is hidden, email masked, and bonus withheld unless the row is active.
var firmManifest = `{"auth": {"local_user": "ana"}, "users": {"ana": {"id": 2, "groups": ["staff"]}}, "groups": {"staff": {"programs": ["firm"]}},
	"settings": {"max_limit": 1000, "max_result_bytes": 200000},
	"fields": {` + strings.Join([]string{
	guardedFields("dept", "id integer", "name varchar(20)", "parent_id integer"),
	guardedFields("emp", "id integer", "dept_id integer", "name varchar(20)", "tag varchar(20)", "salary integer", "rate decimal(8,2)", "weight double",
		"active boolean", "hired date", "seen datetime", "meta json", `email varchar(40) "mask": "full"`, `bonus integer "read_if": "active"`),
	guardedFields("sale", "id integer", "emp_id integer", "qty integer", "price decimal(8,2)", "sold datetime"),
	guardedFields("note", "id integer", "emp_id integer", "body varchar(20)", "stars bigint"),
}, "") + `},
	"scope": {"dept": {"exempt": true}, "emp": {"owner_column": "owner"}, "sale": {"via": "emp_id", "soft_delete": "deleted_at"},
		"note": {"read_if": "id IN (SELECT note_id FROM reader WHERE user_id = caller.id)"}},
	"namespaces": [{"ns": "firm", "tools": [{"id": "query_sql", "kind": "sql", "program": "firm"},
		{"id": "list_dept", "verb": "list", "entity": "dept", "program": "firm"}, {"id": "list_emp", "verb": "list", "entity": "emp", "program": "firm"},
		{"id": "list_sale", "verb": "list", "entity": "sale", "program": "firm"}, {"id": "list_note", "verb": "list", "entity": "note", "program": "firm"}]}]}`

// firmAsSeen leaves in a copy of the firm only what ana may see.
const firmAsSeen = `; DELETE FROM sale WHERE deleted_at IS NOT NULL OR emp_id NOT IN (SELECT id FROM emp WHERE owner = 2); DELETE FROM emp WHERE owner <> 2;
	DELETE FROM note WHERE id NOT IN (SELECT note_id FROM reader WHERE user_id = 2);
	UPDATE emp SET email = '***'; UPDATE emp SET bonus = NULL WHERE active IS NOT TRUE;
	ALTER TABLE emp DROP owner, DROP secret; ALTER TABLE sale DROP deleted_at`

// firmTables returns the script of the firm. Each world is the same to ana, and differs in all that she may not see.
// Only there can a salary be 50000, a quantity 7, or a body no number. The indexes on what is hidden invite a scan in their order.
func firmTables(world uint64) string {
	seen, unseen := &ruleDice{Rand: rand.New(rand.NewPCG(1, 15))}, &ruleDice{Rand: rand.New(rand.NewPCG(world, 16))}
	var script strings.Builder
	script.WriteString(`CREATE TABLE dept (id INT PRIMARY KEY, name VARCHAR(20), parent_id INT);
		CREATE TABLE emp (id INT PRIMARY KEY, dept_id INT, name VARCHAR(20), tag VARCHAR(20), salary INT, rate DECIMAL(8,2), weight {double}, active BOOLEAN,
			hired DATE, seen {datetime}, meta {json}, email VARCHAR(40), bonus INT, owner INT, secret INT);
		CREATE TABLE sale (id INT PRIMARY KEY, emp_id INT NOT NULL, qty INT, price DECIMAL(8,2), sold {datetime}, deleted_at {datetime}, FOREIGN KEY (emp_id) REFERENCES emp (id));
		CREATE TABLE note (id INT PRIMARY KEY, emp_id INT, body VARCHAR(20), stars BIGINT);
		CREATE TABLE reader (user_id INT, note_id INT, PRIMARY KEY (user_id, note_id));
		CREATE INDEX by_secret ON emp (owner, secret, name, salary, dept_id); CREATE INDEX by_email ON emp (owner, email); CREATE INDEX by_salary ON emp (salary);
		INSERT INTO dept VALUES (1, 'head', NULL), (2, 'east', 1), (3, 'west', 1), (4, 'depot', 2), (5, NULL, 4);`)
	times := []string{"NULL", "'2024-01-31 12:30:00'", "'2024-02-29 00:00:00'", "'2023-12-31 23:59:59'", "'2021-01-03 08:05:09'", "'2024-11-05 17:00:30'"}
	money := []string{"NULL", "0.10", "0.30", "1.50", "2.00", "9.95", "10.00", "-0.25"}
	for id := 1; id <= 24; id++ {
		d, owner, salary := seen, 2, ""
		if id%3 == 0 {
			d, owner, salary = unseen, 3, []string{"50000", "49999"}[(uint64(id/3)+world)%2]
		} else {
			salary = d.pick("NULL", "0", "1", "2", "2", "3", "-2", "70000")
		}
		active, bonus := d.pick("NULL", "true", "true", "false"), d.pick("NULL", "1", "2", "5")
		if active != "true" {
			bonus = unseen.pick("NULL", "7", "7", "8")
		}
		fmt.Fprintf(&script, "INSERT INTO emp VALUES (%d, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, 'p%d@example.com', %s, %d, %d);\n", id, d.pick("NULL", "1", "2", "2", "4", "9"),
			d.pick("NULL", "'ana'", "'anna'", "'bo'", "'cy'", "''"), d.pick("NULL", "'ana'", "'Ana'", "'é_a'", "'a.b'", "'12'"), salary, d.pick(money...),
			d.pick("NULL", "0.25", "0.5", "1", "2.5"), active, d.pick("NULL", "'2024-01-31'", "'2024-02-29'", "'2020-12-31'", "'1999-03-30'"), d.pick(times...),
			d.pick("NULL", `'{"who": "ana", "tags": ["a", "b"]}'`, `'{"who": null}'`, `'{"in": {"who": "b"}, "who": 2, "tags": []}'`, `'[1, "a"]'`), unseen.IntN(1000), bonus, owner, unseen.IntN(1000))
	}
	for id := 1; id <= 36; id++ {
		d, emp, deleted, qty := seen, 1+seen.IntN(14), seen.pick("NULL", "NULL", "NULL", "'2024-01-01 00:00:00'"), []string{"NULL", "1", "2", "3", "5"}
		if emp%3 == 0 || deleted != "NULL" {
			d, qty = unseen, []string{"7", "8"}
		}
		fmt.Fprintf(&script, "INSERT INTO sale VALUES (%d, %d, %s, %s, %s, %s);\n", id, emp, d.pick(qty...), d.pick(money...), d.pick(times...), deleted)
	}
	for id := 1; id <= 16; id++ {
		d, reader, bodies := seen, 2, []string{"NULL", "'1'", "'2'", "'30'"}
		if id%2 == 0 {
			d, reader, bodies = unseen, 3, []string{"'x'", "'4'"}
		}
		if id%2 == 1 || unseen.IntN(4) > 0 {
			fmt.Fprintf(&script, "INSERT INTO note VALUES (%d, %s, %s, %s); INSERT INTO reader VALUES (%[1]d, %[1]d), (%[5]d, -%[1]d);\n", id+10, d.pick("NULL", "1", "2", "3", "4"), d.pick(bodies...), d.pick("NULL", "1", "4", "5"), reader)
			fmt.Fprintf(&script, "INSERT INTO reader VALUES (%d, %d);\n", reader, id+10)
		}
	}
	return strings.TrimSuffix(script.String(), ";\n")
}

// inOrder ends a query whose order is total.
const inOrder = " /* in order */"

// sqlGrammar has, for each symbol, its leaves and then the forms that have further symbols. In a value, e is a row of emp,
// and in <sale…>, s is one of sale. With failing, it has what fails on rows out of sight, and orders with ties.
func sqlGrammar(failing bool) map[string][2][]string {
	g := maps.Clone(sqlValues)
	maps.Copy(g, sqlQueries)
	for symbol, more := range sqlFailing {
		if forms := g[symbol]; failing {
			g[symbol] = [2][]string{append(more[0], forms[0]...), append(more[1], forms[1]...)}
		}
	}
	return g
}

var sqlValues = map[string][2][]string{
	"int": {
		{"e.salary", "e.dept_id", "e.id", "e.bonus", "2", "0", "-1"},
		{"(<int> + <int>)", "(<int> - e.id)", "(e.dept_id * <int>)", "(<int> / nullif(e.dept_id, 2))", "(<int> % 3)", "abs(<int>)", "length(<text>)", "sign(e.salary)::int", "coalesce(<int>, 7)",
			"CASE WHEN <test> THEN <int> ELSE 3 END", "greatest(e.salary, <int>)", "(<date> - e.hired)", "(<decimal>)::int", "position('a' IN <text>)", "(<test>)::int",
			"(SELECT count(*) FROM sale s WHERE s.emp_id = e.id AND <saletest>)::int", "(SELECT max(s.qty) FROM sale s WHERE s.emp_id = e.id)", "(SELECT d.parent_id FROM dept d WHERE d.id = e.dept_id)",
			"(SELECT s.qty FROM sale s WHERE s.emp_id = e.id ORDER BY s.price DESC, s.id LIMIT 1 OFFSET 1)", "(SELECT max(n.body::int) FROM note n WHERE n.emp_id = e.id)"},
	},
	"decimal": {
		{"e.rate", "e.rate", "0.3", "1.50"},
		{"(<decimal> + <decimal>)", "(e.rate * <int>)", "(e.rate * <decimal>)", "round(<decimal> / 3, 2)", "trunc(e.rate * 1.7, 1)", "(e.rate % 0.4)", "coalesce(e.rate, <decimal>)", "floor(<decimal>)",
			"extract(<field> FROM <time>)", "extract(<field> FROM <time>)", "extract(<part> FROM <interval>)", "extract(<agepart> FROM age(<time>, <time>))", "(e.weight * 3)::numeric", "(<decimal>)::numeric(12, 1)",
			"(SELECT sum(s.qty * s.price) FROM sale s WHERE s.emp_id = e.id)", "(SELECT round(avg(s.qty), 3) FROM sale s WHERE <saletest>)", "round(sqrt(abs(e.rate))::numeric, 4)"},
	},
	"text": {
		{"e.name", "e.name", "e.tag", "'ana'::text", "'b'::text"},
		{"lower(<text>)", "upper(e.name)", "(<text> || <text>)", "left(<text>, 2)", "concat(e.name, '-', <int>, e.active)", "concat_ws(', ', e.name, <text>, e.salary)", "lpad(<text>, 5, 'xy')", "rpad(e.name, e.dept_id, '*')",
			`regexp_replace(<text>, '[an]+|\.', '-', 'gi')`, "regexp_replace(e.tag, '^.', '')", "trim(BOTH 'a_-]' FROM <text>)", "rtrim(e.tag, 'na')", "split_part(<text>, 'n', -1)", "reverse(<text>)", "repeat(e.name, e.dept_id)", "to_char(<time>, <format>)", "to_char(<time>, <format>)", "('$' || e.rate)", "('%' || round(e.rate * 7, 3))", "('on ' || e.hired)", "('at ' || e.seen)", "e.active::text",
			"(e.meta ->> 'who')", "(e.meta #>> '{in,who}')", "(e.meta -> 'tags' ->> -1)", "(e.meta ->> 1)", "jsonb_typeof(e.meta::jsonb -> 'who')", "coalesce(<text>, 'x')",
			"(SELECT string_agg(s.qty::text, ';' ORDER BY s.id DESC) FROM sale s WHERE s.emp_id = e.id)"},
	},
	"date": {{"e.hired", "DATE '2024-01-31'"}, {"(e.hired + (<int>)::int % 400)", "e.seen::date", "date_trunc('<start>', e.seen)::date", "make_date(2024, 2, e.dept_id)", "to_char(e.hired, 'YYYY-MM-DD')::date"}},
	"time": {{"e.seen", "e.seen", "e.hired::timestamp", "TIMESTAMP '2024-03-30 06:00:00'"}, {"(<time> + interval '1 month')", "(e.seen - <interval>)", "date_trunc('<start>', <time>)", "coalesce(e.seen, TIMESTAMP '2022-05-31 00:00:01')"}},
	"interval": {{"(e.seen - e.hired)", "(TIMESTAMP '2024-03-01 00:00:00' - e.seen)"},
		{"(<time> - <time>)", "(e.dept_id * interval '3 days')", "coalesce(e.seen - e.hired, interval '0')", "CASE WHEN <test> THEN e.seen - e.hired END"}},
	"test": {
		{"e.active", "NOT e.active", "true", "e.salary > 1", "e.name = 'ana'", "e.tag <> 'ana'", "e.rate >= 0.30", "e.bonus IS NULL", "e.hired < '2024-02-01'", "e.id IN (1, 2, 3, 4, 5, 6)", "e.dept_id = 2"},
		{"(<test> AND <test>)", "(<test> OR <test>)", "NOT (<test>)", "<int> <op> <int>", "<decimal> <op> <decimal>", "<date> <op> <date>", "<time> <op> <time>", "<text> = <text>", "<interval> <op> interval '30 days'",
			"<text> ILIKE '%A%'", "<text> LIKE ANY (ARRAY['a%', '%o'])", "<text> <match> <regex>", "<int> = ANY('{1,2,3}')", "<int> <op> ALL (ARRAY[1, e.dept_id])", "<int> IS DISTINCT FROM <int>",
			`e.meta::jsonb @> <contained>`, "e.meta::jsonb ? 'a'", "e.meta::jsonb ?| ARRAY['in', 'tags']", "e.meta::jsonb -> 'tags' ? 'b'",
			"<not> EXISTS (SELECT * FROM sale s WHERE s.emp_id = e.id AND <saletest>)", "<int> <not> IN (SELECT s.qty FROM sale s WHERE <saletest>)", "e.id <not> IN (SELECT n.emp_id FROM note n JOIN sale s ON s.qty = n.stars)",
			"<int> <op> <some> (SELECT s.qty FROM sale s WHERE <saletest>)", "<int> <op> <some> (SELECT count(*) FROM sale s GROUP BY s.emp_id)", "e.id IN (SELECT s.emp_id FROM sale s ORDER BY s.price, s.id LIMIT 3)",
			"e.id <not> IN (SELECT s.emp_id FROM sale s <setop> SELECT n.emp_id FROM note n)", "e.rate > (SELECT avg(s.price) FROM sale s)"},
	},
	"saletest": {{"true", "s.qty > 1", "s.price < 2", "s.qty * s.price > 1", "s.sold >= '2024-01-01'", "s.id < 9", "s.qty IS NOT NULL"}},
	"any":      {{"<int>", "<decimal>", "<text>", "<date>", "<time>", "(<test>)", "e.weight"}, {"<int>", "<decimal>", "<text>", "<date>", "<time>", "(<test>)"}},
	"key":      {{"e.dept_id", "e.name", "e.active", "e.bonus", "e.rate", "e.hired"}, {"(e.id + <int>) % 3", "e.rate + <decimal>", "(e.salary > 1 OR <test>)", "date_trunc('<start>', e.seen)", "e.hired - <date>", "left(e.name, 1)"}},
	"summary": {{"count(*)", "sum(e.salary)", "avg(e.rate)", "min(e.name)", "max(e.seen)", "count(e.bonus)", "bool_and(e.active)", "count(DISTINCT e.tag)", "sum(e.weight)", "max(e.seen - e.hired)"},
		{"sum(<int>) / 2", "sum(<decimal>)", "avg(<int>)", "sum(DISTINCT e.rate)", "min(<time>)", "max(<decimal>)", "count(*) FILTER (WHERE <test>)", "sum(e.rate) FILTER (WHERE <test>)", "count(DISTINCT <key>)",
			"string_agg(<text>, ', ' ORDER BY e.id)", "string_agg(DISTINCT e.name, '/' ORDER BY e.name DESC)", "array_agg(e.salary ORDER BY e.id DESC)", "array_agg(DISTINCT e.name) FILTER (WHERE <test>)", "array_agg(e.rate ORDER BY e.id)",
			"percentile_cont(0.5) WITHIN GROUP (ORDER BY <decimal>)", "percentile_disc(0.7) WITHIN GROUP (ORDER BY e.salary)", "round(stddev(e.rate)::numeric, 5)", "round(var_pop(<int>), 3)", "round(corr(e.dept_id, e.id)::numeric, 5)",
			"extract(epoch FROM avg(<interval>))::bigint", "round(100.0 * count(e.name) / nullif(count(*), 0), 1)"}},
	"window": {{"row_number() OVER (<partition> ORDER BY <sort>, e.id)", "rank() OVER (<partition> ORDER BY <sort>)", "dense_rank() OVER (ORDER BY <sort>)", "ntile(3) OVER (ORDER BY e.id DESC)",
		"percent_rank() OVER (<partition> ORDER BY <sort>)", "cume_dist() OVER (ORDER BY <sort>)", "lag(<any>) OVER (<partition> ORDER BY e.id)", "lead(e.rate, 2, 0) OVER (ORDER BY <sort>, e.id)",
		"first_value(<any>) OVER (<partition> ORDER BY <sort>, e.id)", "last_value(e.name) OVER (<partition> ORDER BY e.id <frame>)", "nth_value(e.salary, 2) OVER (ORDER BY e.id <frame>)",
		"sum(e.rate) OVER (<partition> ORDER BY e.id <frame>)", "sum(<int>) OVER (<partition> ORDER BY <sort>)", "avg(e.salary) OVER (<partition>)", "count(*) FILTER (WHERE <test>) OVER (<partition> ORDER BY e.id <frame>)",
		"max(e.rate) OVER (ORDER BY e.id <frame>)", "extract(day FROM e.seen - lag(e.seen) OVER (ORDER BY e.id))"}},
	"partition": {{"", "PARTITION BY <key>", "PARTITION BY e.dept_id"}},
	"sort":      {{"<key>", "<key> DESC", "<key> NULLS FIRST", "<key> DESC NULLS LAST"}},
	"frame":     {{"", "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING", "ROWS 2 PRECEDING", "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING", "RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"}},
	"field":     {{"year", "quarter", "month", "week", "day", "dow", "isodow", "doy", "isoyear", "hour", "minute", "second", "epoch", "decade"}},
	"part":      {{"day", "hour", "minute", "second", "epoch"}},
	"agepart":   {{"year", "month", "day", "hour", "epoch"}},
	"start":     {{"year", "quarter", "month", "week", "day", "hour", "minute"}},
	"format":    {{"'YYYY-MM'", "'YYYY-MM-DD HH24:MI'", `'YYYY-"Q"Q'`, "'FMMonth FMDD, YY'", "'Day Dy MON mon'", "'IYYY-IW-ID D DDD'", "'HH12:MI:SS am'", "'Month/MM'"}},
	"regex":     {{"'^a'", "'n+a$'", "'^[A-Z]|o$'", `'\d{2}'`, `'a\.b'`, "'^(an|b).?$'", "'[^a-z]'", "'É_'"}},
	"contained": {{`'{"who": "ana"}'`, `'{"tags": ["b"]}'`, `'{"tags": "a"}'`, `'{"in": {}}'`, "'[1]'", "'1'", `'{"who": 2.0}'`}},
	"match":     {{"~", "~*", "!~"}},
	"op":        {{"=", "<>", "<", "<=", ">", ">="}},
	"some":      {{"ANY", "ALL"}},
	"not":       {{"", "NOT"}},
	"setop":     {{"UNION", "UNION ALL", "INTERSECT", "EXCEPT", "EXCEPT ALL", "INTERSECT ALL"}},
	"join":      {{"JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"}},
}

var sqlQueries = map[string][2][]string{
	"from": {{"emp e", "emp e", "emp e <join> sale s ON s.emp_id = e.id AND <saletest>", "sale s <join> emp e ON s.emp_id = e.id", "note n <join> emp e ON n.emp_id = e.id",
		"dept d <join> (emp e JOIN sale s ON s.emp_id = e.id) ON d.id = e.dept_id", "emp e, dept d <join> note n ON n.stars = d.id", "(SELECT * FROM emp e WHERE <test>) e",
		"emp e <join> (SELECT emp_id, sum(qty * price) AS total FROM sale GROUP BY emp_id) t ON t.emp_id = e.id AND t.total > 1",
		"emp e JOIN (SELECT s.emp_id AS id, s.qty FROM sale s) x USING (id)"}},
	"query": {{
		"SELECT e.id, <any>, <any> FROM <from> WHERE <test>", "SELECT e.id, e.email, <any> FROM <from>", "SELECT e.id, <any> FROM emp e WHERE <test> AND <test>",
		"SELECT e.id, <key> AS k FROM emp e WHERE <test> ORDER BY <sort>, e.id LIMIT 6 OFFSET 1" + inOrder, "SELECT e.id, <interval>, age(e.seen, e.hired) FROM emp e WHERE e.seen > e.hired",
		"SELECT <summary>, <summary> FROM <from> WHERE <test> OR e.id < 3", "SELECT <key> AS k, <summary>, <summary> FROM <from> GROUP BY k",
		"SELECT <key>, <key>, <summary> FROM emp e GROUP BY 1, 2 HAVING count(*) > 1 OR sum(e.rate) > 0 ORDER BY 1 DESC, 2" + inOrder,
		"SELECT e.id, e.name, e.email, e.bonus, e.active, count(s.id), sum(s.qty * s.price) FROM emp e LEFT JOIN sale s ON s.emp_id = e.id WHERE <test> GROUP BY e.id",
		"SELECT e.id, <window>, <window> FROM emp e WHERE <test>", "SELECT * FROM (SELECT e.id, e.email, <window> AS w FROM emp e) x WHERE w IS NOT NULL",
		"SELECT <key> AS k, count(*), rank() OVER (ORDER BY count(*) DESC), round(100.0 * count(*) / sum(count(*)) OVER (), 2) FROM <from> GROUP BY 1",
		"SELECT DISTINCT <key>, <key> FROM <from>", "SELECT DISTINCT <key> AS k FROM emp e ORDER BY k DESC LIMIT 3" + inOrder,
		"SELECT DISTINCT ON (k) <key> AS k, e.id, e.email FROM emp e WHERE <test> ORDER BY k, <sort>, e.id" + inOrder,
		"SELECT <int>, <decimal> FROM emp e WHERE <test> <setop> SELECT s.qty, s.price FROM sale s WHERE <saletest> ORDER BY 1, 2" + inOrder,
		"WITH a AS (SELECT e.id, <key> AS k, <decimal> AS v FROM emp e WHERE <test>), b AS (SELECT k, sum(v) AS total FROM a GROUP BY k) SELECT a.id, a.v, b.total FROM a <join> b ON a.k = b.k",
		"SELECT e.id, x.qty FROM emp e LEFT JOIN LATERAL (SELECT s.qty FROM sale s WHERE s.emp_id = e.id AND <saletest> ORDER BY s.id DESC LIMIT 2) x ON true WHERE <test>",
	}},
}

var sqlFailing = map[string][2][]string{
	"int":      {{"(1 / (e.salary - 50000))", "(1 / (e.bonus - 7))"}, {"(1 / (e.salary - 50000))", "(SELECT max(1 / (s.qty - 7)) FROM sale s WHERE s.emp_id = e.id + 1)", "(9223372036854725808 + e.salary % 70000 - 9223372036854725808)"}},
	"saletest": {{"1 / (s.qty - 7) = 0", "s.id = 3 AND 1 / (s.qty - 7) = 0", "CASE WHEN s.qty = 7 THEN (SELECT id FROM dept) END IS NULL"}},
	"test": {{"1 / (e.salary - 50000) = 0", "e.id = 3 AND 1 / (e.salary - 50000) = 0", "e.id = 6 AND e.salary = 50000 AND 1 / 0 = 1"},
		{"e.id IN (SELECT n.body::int FROM note n)", "EXISTS (SELECT FROM note n WHERE n.body::int = e.id)", "e.id = 9 AND <test>"}},
	"from": {{"emp e JOIN note n ON n.body::int = e.id", "emp e JOIN (SELECT 1 / (qty - 7) AS q FROM sale) x ON x.q = 0"}},
	"query": {{
		"SELECT e.id FROM <from> LIMIT 4", "SELECT e.email, e.id FROM emp e", "SELECT e.name, row_number() OVER () FROM <from>", "SELECT string_agg(e.name, ''), array_agg(e.id) FROM <from>",
		"SELECT (SELECT e.id FROM emp e WHERE <test> LIMIT 1)", "SELECT DISTINCT ON (e.dept_id) e.id FROM emp e", "SELECT e.id, lag(e.id) OVER (ORDER BY e.dept_id) FROM emp e", "SELECT x.name FROM (SELECT e.name FROM emp e LIMIT 3) x",
		"SELECT <int> FROM emp e WHERE e.id = 3", "SELECT min(<int>), sum(1 / (s.qty - 7)) FROM sale s JOIN emp e ON e.id = s.emp_id", "SELECT s.id FROM sale s ORDER BY 1 / (s.qty - 7) LIMIT 2",
		"SELECT s.qty FROM sale s GROUP BY s.qty HAVING 1 / (s.qty - 7) = 0", "SELECT n.body::int FROM note n WHERE n.id = <note>", "SELECT DISTINCT n.body::int FROM note n", "SELECT max(n.body::int) FROM note n WHERE n.id = <note>",
		"SELECT count(*) FROM note n, (SELECT sum(1 / (id - id)) AS x FROM dept) d WHERE n.id = <note> AND n.body = 'x' AND d.x > n.id",
		"SELECT n.id FROM note n WHERE n.id = <note> AND n.body = 'x' AND (SELECT id FROM dept) > 0", "SELECT 1 / (id - id) IN (SELECT n.id FROM note n WHERE n.id = <note> AND n.body = 'x') FROM dept",
		"SELECT id FROM sale WHERE floor(CASE WHEN qty = 7 THEN 'Infinity'::float8 ELSE 0 END) = 0",
		"SELECT EXISTS (SELECT FROM emp WHERE CASE WHEN id = <seen> THEN true WHEN id = <seen> THEN 1 / (id - id) = 0 END)", "SELECT min(tag), max(tag) FROM emp WHERE lower(tag) = 'ana'",
		"SELECT EXISTS (SELECT FROM (SELECT id FROM emp) x WHERE CASE WHEN id = <seen> THEN true WHEN id = <seen> THEN 1 / (id - id) = 0 END)",
		"SELECT CASE WHEN id = <seen> THEN 1 / (id - id) END FROM emp WHERE id > 0 ORDER BY -id LIMIT 2", "SELECT CASE WHEN id = <seen> THEN 1 / (id - id) END FROM emp ORDER BY name LIMIT 2",
		"SELECT count(DISTINCT n.body::int), sum(n.body::int) FROM note n", "SELECT n.id, sum(n.body::int) OVER (), rank() OVER (ORDER BY n.body::int) FROM note n",
	}},
	"seen": {{"1", "2", "4", "5", "7", "8", "10", "11"}},
	"note": {{"12", "14", "16", "18", "20", "22"}},
}

// sqlCases are forms that the grammar lacks.
var sqlCases = []string{
	"SELECT 1, 'a', NULL, 1.50 * 2, true, DATE '2024-02-29' + 1, DATE '2024-02-01' + interval '1 month - 1 day'", "SELECT * FROM dept ORDER BY id DESC" + inOrder, "TABLE dept", "VALUES (1, 'a'), (2.5, NULL)",
	"SELECT d.*, e.email FROM dept d JOIN emp e ON e.dept_id = d.id", "SELECT * FROM dept NATURAL JOIN (SELECT 2 AS id) x", "SELECT id, stars, qty FROM note FULL JOIN sale USING (id)",
	"SELECT id, name, qty FROM dept RIGHT JOIN sale USING (id)", "SELECT v.label, count(e.id) FROM (VALUES (1, 'one'), (2, 'two')) v(n, label) LEFT JOIN emp e ON e.dept_id = v.n GROUP BY v.label",
	"WITH RECURSIVE below AS (SELECT id, name::text AS path, 0 AS depth FROM dept WHERE parent_id IS NULL UNION ALL SELECT d.id, b.path || ' > ' || d.name, depth + 1 FROM dept d JOIN below b ON d.parent_id = b.id) SELECT * FROM below",
	"WITH RECURSIVE chain(id, total) AS (SELECT 1, 0.5 UNION SELECT e.id, total + coalesce(e.rate, 0) / 2 FROM chain c JOIN emp e ON e.id = c.id + 1) SELECT * FROM chain",
	"WITH RECURSIVE r(boss, id) AS (SELECT parent_id, id FROM dept UNION ALL SELECT r.boss, d.id FROM r JOIN dept d ON d.parent_id = r.id) SELECT boss, count(*) FROM r GROUP BY 1",
	"SELECT gap, count(*) FROM (SELECT seen - hired AS gap FROM emp WHERE seen > hired) x GROUP BY gap",
	"SELECT id FROM emp ORDER BY random()", "SELECT count(*), count(DISTINCT id) FROM (SELECT id FROM emp ORDER BY random() LIMIT 5) x",
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT count(*), sum(i) FROM n",
	"SELECT g FROM generate_series(5, 1, -2) g" + inOrder, "SELECT count(*) FROM generate_series(1, 0)",
	"SELECT m::date, count(s.id) FROM generate_series(TIMESTAMP '2023-12-01', (SELECT max(sold) FROM sale), interval '1 month') AS g(m) LEFT JOIN sale s ON date_trunc('month', s.sold) = m GROUP BY m ORDER BY m" + inOrder,
	"SELECT 'sales' AS what, count(*) FROM sale UNION ALL SELECT 'notes', count(*) FROM note UNION ALL SELECT 'depts', count(*) FROM dept" + inOrder,
	"(SELECT id FROM emp ORDER BY id DESC LIMIT 2) UNION ALL (SELECT id FROM emp ORDER BY id LIMIT 2)",
	"SELECT id FROM emp EXCEPT SELECT emp_id FROM sale INTERSECT SELECT emp_id FROM note", "SELECT id FROM (SELECT id, rate FROM emp ORDER BY rate DESC, id DESC LIMIT 5) x" + inOrder,
	"SELECT emp_id, count(*) FROM sale GROUP BY emp_id ORDER BY count(*) DESC FETCH FIRST 2 ROWS WITH TIES", "SELECT id FROM emp ORDER BY id LIMIT 0", "SELECT id FROM emp ORDER BY id OFFSET 13" + inOrder,
	"SELECT emp_id FROM sale GROUP BY emp_id HAVING count(*) >= ALL (SELECT count(*) FROM sale GROUP BY emp_id)", "SELECT emp_id FROM sale GROUP BY emp_id HAVING count(*) IN (SELECT id FROM (SELECT id FROM dept) d WHERE id > 2)",
	"SELECT extract(year FROM s.sold), extract(year FROM sold) + 1, sum(qty) FROM sale s GROUP BY extract(year FROM sold) HAVING extract(year FROM sold) > 2021 ORDER BY extract(year FROM s.sold)" + inOrder,
	"SELECT CASE WHEN false THEN count(*) ELSE 1 END FROM emp", "SELECT 1 FROM emp HAVING count(*) > 1", "SELECT count(*) WHERE 1 = 2", "SELECT (SELECT count(*)) FROM dept", "SELECT count(*) FROM emp WHERE false",
	"SELECT id, count(*) OVER (ORDER BY qty), count(*) OVER (), sum(id) OVER (PARTITION BY emp_id ORDER BY id DESC) FROM sale", // which MariaDB gets wrong by itself
	"SELECT id, sum(qty) OVER w, avg(price) OVER (w ROWS 1 PRECEDING) FROM sale WINDOW w AS (PARTITION BY emp_id ORDER BY id)",
	"WITH gaps AS (SELECT emp_id, sold - lag(sold) OVER (ORDER BY sold, id) AS gap FROM sale) SELECT extract(epoch FROM avg(gap))::bigint, max(gap), count(gap) FROM gaps WHERE gap > '1 hour'",
	"SELECT id, (SELECT count(*) FROM (SELECT DISTINCT qty FROM sale WHERE emp_id = e.id) x) FROM emp e", "SELECT id, (SELECT DISTINCT emp_id FROM sale WHERE emp_id = e.id) FROM emp e",
	"SELECT sum(stars) / 4, sum(emp_id) / 4, sum(emp_id::bigint) / 4, sum(stars::int) / 4 FROM note", "SELECT dept_id, (SELECT name FROM dept WHERE id = dept_id), count(*) FROM emp GROUP BY dept_id",
	"SELECT e.*, count(s.id) FROM emp e JOIN sale s ON s.emp_id = e.id GROUP BY e.id", "SELECT cardinality(a), a[2], 2 = ANY(a), a @> ARRAY[1, 2], a && '{9}' FROM (SELECT array_agg(id ORDER BY id) AS a FROM dept) x",
	"SELECT power(2, id), id ^ 2, exp(id), ln(id), log(id * 10), round(weight), weight::int, pi() FROM emp", "SELECT seen AT TIME ZONE 'UTC', seen::timestamptz, (meta ->> 'who')::varchar(2) FROM emp",
}
