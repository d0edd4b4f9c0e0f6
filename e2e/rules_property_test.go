package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

var ruleSeeds = flag.Int("rule-seeds", 4, "how many manifests of random rules TestRulesMeanWhatPostgreSQLMeans draws")

const rulesPerSeed, ruleRows = 40, 24

// ruleDice draws SQL of each type. ROW stands for the name of the rule's table.
type ruleDice struct {
	*rand.Rand
	grammar map[string][2][]string
}

func (d *ruleDice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// ruleGrammar has, for each symbol, its leaves and then the forms that have further symbols.
var ruleGrammar = map[string][2][]string{
	"int": {
		{"ROW.n", "ROW.owner", "ROW.n", "1", "2", "0", "-1", "caller.id", "caller.boss", "caller.grade", "NULL::int"},
		{"(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> / 2)", "(<int> % 3)", "(- ROW.n)", "abs(<int>)", "length(<text>)", "strpos(<text>, <text>)",
			"coalesce(<int>, <int>, 7)", "nullif(ROW.n, <int>)", "CASE WHEN <test> THEN <int> ELSE 3 END", "CASE ROW.n WHEN 1 THEN 5 WHEN <int> THEN <int> END",
			"greatest(ROW.n, <int>, <int>)", "least(<int>, ROW.owner)", "(<test>)::int", "(SELECT count(*) FILTER (WHERE <sub>) FROM member m WHERE <sub>)",
			"(<date> - ROW.day)", "(<decimal>)::int", "(SELECT count(*) FROM member m WHERE <sub>)", "(SELECT max(m.user_id) FROM member m WHERE <sub>)",
			"(SELECT count(DISTINCT m.user_id) FROM member m WHERE <sub>)", "(SELECT m.user_id FROM member m WHERE m.member_id = ROW.n)",
			"(SELECT m.user_id FROM member m WHERE <sub> ORDER BY m.user_id DESC, m.member_id LIMIT 1)",
			"(SELECT m.user_id FROM member m WHERE <sub> ORDER BY m.user_id NULLS FIRST LIMIT 1)"},
	},
	"decimal": {
		{"ROW.price", "ROW.price", "0.3", "1.50", "10", "ROW.n"},
		{"(<decimal> + <decimal>)", "(ROW.price - 0.1)", "(ROW.price * <decimal>)", "round(ROW.price * 1.5)", "round(ROW.price, 1)", "abs(ROW.price - 2)",
			"coalesce(ROW.price, <decimal>)", "CASE WHEN <test> THEN ROW.price ELSE <int> END", "(SELECT sum(m.share) FROM member m WHERE <sub>)",
			"round(ROW.price / 4, 3)", "floor(ROW.price)", "ceil(ROW.price * 2)", "extract(dow FROM <time>)", "extract(month FROM ROW.day)",
			"(SELECT round(avg(m.user_id), 2) FROM member m WHERE <sub>)",
			"(SELECT min(m.share) FROM member m WHERE <sub>)", "(SELECT sum(m.user_id) FROM member m WHERE <sub>)"},
	},
	"text": {
		{"ROW.name", "ROW.name", "ROW.tag", "'ana'", "'Ana'", "''", "'é'", "'ana '", "caller.login", "caller.region"},
		{"lower(<text>)", "upper(ROW.tag)", "(<text> || <text>)", "left(<text>, (<int>)::int)", "right(ROW.name, (<int>)::int)", "trim(ROW.name)", "replace(<text>, 'a', <text>)",
			"concat(ROW.name, <text>, ROW.n)", "substr(<text>, (<int>)::int)", "substring(ROW.name FROM (<int>)::int FOR 2)", "split_part(<text>, 'n', 2)", "rtrim(<text>)",
			"(ROW.meta -> 'in' ->> 'who')", "coalesce(<text>, 'x')", "ROW.n::text", "(ROW.meta ->> 'who')", "CASE WHEN <test> THEN ROW.name ELSE 'ana' END", "(SELECT max(m.member_id)::text FROM member m WHERE <sub>)"},
	},
	"date": {
		{"ROW.day", "DATE '2024-01-31'", "DATE '2024-03-01'", "current_date"},
		{"(ROW.day + (<int>)::int)", "(<date> - 30)", "ROW.seen::date", "coalesce(ROW.day, DATE '2024-02-29')"},
	},
	"time": {
		{"ROW.seen", "ROW.seen", "TIMESTAMP '2024-02-29 00:00:00'", "TIMESTAMP '2024-01-31 12:30:00.5'", "ROW.day"},
		{"(<time> + interval '1 month')", "(ROW.seen - interval '1 day 12 hours')", "(ROW.day + ROW.n * interval '12' hour)", "(localtimestamp - interval '10 years')",
			"date_trunc('month', ROW.seen)", "date_trunc('week', ROW.seen)"},
	},
	"test": {
		{"ROW.flag", "NOT ROW.flag", "true", "false", "NULL::boolean", "has_program('all')", "has_program('shop')", "in_group('staff')", "ROW.owner = caller.id",
			"ROW.n = ANY(caller.units)", "ROW.n <> ALL(caller.units)", "ROW.name = caller.login", "ROW.price = 0.30", "ROW.n <> 1.5", "ROW.price NOT IN (0.123, 0.456)",
			"ROW.seen < now()", "ROW.day >= '2024-02-29'", "ROW.seen = '2024-02-29'", "ROW.flag = (ROW.n > 1)", "ROW.weight > 0.25", "ROW.weight * 2 = ROW.n"},
		{"(<test> AND <test>)", "(<test> OR <test>)", "NOT (<test>)", "NOT (<test> OR <test>)", "(<test>) IS <truth>", "(<test>) = (<test>)", "coalesce(<test>, <test>)",
			"<int> <op> <int>", "<int> <op> <int>", "<decimal> <op> <decimal>", "<decimal> <op> <int>", "<date> <op> <date>", "<time> <op> <time>",
			"<text> = <text>", "<text> <> <text>", "<text> <not> LIKE <pattern>", "<text> <not> ILIKE <pattern>", "starts_with(<text>, <text>)",
			"<int> IS <not> NULL", "<text> IS <not> NULL", "<int> IS <not> DISTINCT FROM <int>", "ROW.name IS <not> DISTINCT FROM <text>",
			"<int> <not> IN (1, <int>, NULL)", "<int> <not> IN (2, <int>)", "ROW.name <not> IN ('ana', <text>)", "<decimal> <not> BETWEEN <int> AND <decimal>",
			"<int> = ANY(ARRAY[1, <int>])", "CASE WHEN <test> THEN <test> ELSE <test> END", "CASE ROW.tag WHEN 'ana' THEN <test> WHEN 'b' THEN <test> END",
			"ROW.seen - <time> <op> interval '29 days'", "<int> <op> ANY (SELECT m.user_id FROM member m WHERE <sub>)", "<decimal> <op> ALL (SELECT m.share FROM member m WHERE <sub>)",
			"ROW.name LIKE '!_%' ESCAPE '!'", "(SELECT bool_or(m.user_id > 1) FROM member m WHERE <sub>)", "(SELECT bool_and(m.share > 0) FROM member m WHERE <sub>)",
			"ROW.n <not> IN (SELECT x.user_id FROM (SELECT user_id, count(*) AS size FROM member GROUP BY user_id) x WHERE x.size > ROW.owner)",
			"ROW.name <not> IN (WITH mine AS (SELECT title FROM member WHERE user_id = caller.id UNION ALL SELECT 'b') SELECT title FROM mine)",
			"ROW.n <not> IN (WITH RECURSIVE below(member_id) AS (SELECT caller.id::int UNION SELECT m.member_id FROM member m JOIN below b ON m.user_id = b.member_id) SELECT member_id FROM below)",
			"EXISTS (SELECT 1 FROM member m JOIN member k USING (user_id) WHERE k.member_id > m.member_id AND user_id = ROW.n)",
			"(ROW.n, ROW.name) <not> IN ((2, 'ana'), (<int>, <text>))", "(ROW.n, ROW.owner) <> (<int>, 2)",
			"<not> EXISTS (SELECT 1 FROM member m WHERE <sub>)", "<int> <not> IN (SELECT m.user_id FROM member m WHERE <sub>)",
			"<text> <not> IN (SELECT m.title FROM member m WHERE <sub>)", "<decimal> <not> IN (SELECT m.share FROM member m WHERE <sub>)",
			"(ROW.n, ROW.name) <not> IN (SELECT m.user_id, m.title FROM member m WHERE <sub>)",
			"ROW.n <not> IN (SELECT m.user_id FROM member m WHERE <sub> UNION SELECT m.member_id FROM member m WHERE <sub>)",
			"ROW.n <not> IN (SELECT m.user_id FROM member m GROUP BY m.user_id HAVING count(*) > 1)",
			"ROW.n <not> IN (SELECT k.user_id FROM member m LEFT JOIN member k ON k.member_id = m.user_id + 6 WHERE <sub>)",
			"EXISTS (SELECT * FROM member m JOIN member k ON k.title = m.title AND k.member_id <> m.member_id WHERE <sub>)"},
	},
	"sub":     {{"m.user_id = caller.id", "m.user_id = ROW.n", "m.title = ROW.name", "m.user_id = caller.boss", "m.share > ROW.price", "m.user_id IS NOT NULL", "true"}},
	"op":      {{"=", "<>", "<", "<=", ">", ">="}},
	"not":     {{"", "NOT"}},
	"truth":   {{"TRUE", "NOT TRUE", "FALSE", "NOT FALSE", "UNKNOWN", "NOT NULL"}},
	"pattern": {{"'a%'", "'_na'", "'%A%'", `'\_%'`, "'%'", "'É_'", "'ana'", "ROW.tag"}},
}

// trickyRules are those that MariaDB or MySQL gets wrong, unless Postern steers around that.
var trickyRules = []string{
	"NOT EXISTS (SELECT 1 FROM member m WHERE m.title = ROW.name)",
	"(SELECT sum(m.share) FROM member m WHERE m.user_id = caller.id) IN (SELECT m.share FROM member m WHERE m.user_id IS NOT NULL)",
	"ROW.n IN (SELECT x.user_id FROM (SELECT user_id, count(*) AS size FROM member GROUP BY user_id) x WHERE x.size > ROW.owner)",
	"ROW.name = replace(ROW.name, 'a', ROW.tag)",
}

func (d *ruleDice) draw(symbol string, depth int) string {
	forms := d.grammar[symbol]
	form := d.pick(forms[0]...)
	if depth > 0 && forms[1] != nil && (depth > 2 || d.IntN(3) > 0) {
		form = d.pick(forms[1]...)
	}
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(form, "<")
		inner, after, _ := strings.Cut(rest, ">")
		if _, isSymbol := d.grammar[inner]; isSymbol {
			out.WriteString(before + d.draw(inner, depth-1))
			form = after
		} else if rest != "" {
			out.WriteString(before + "<")
			form = rest
		} else {
			return out.String() + form
		}
	}
}

// ruleTables returns the script of the tables, and of a view of item for each rule.
func ruleTables() string {
	d := &ruleDice{Rand: rand.New(rand.NewPCG(1, 14))}
	var cells, views strings.Builder
	for i := range rulesPerSeed {
		fmt.Fprintf(&cells, ", c%d INT DEFAULT 1", i)
		fmt.Fprintf(&views, "CREATE VIEW v%d AS SELECT item_id, n, owner, price, weight, name, tag, flag, day, seen, meta FROM item;\n", i)
	}
	script := `CREATE TABLE item (item_id INT PRIMARY KEY, n INT, owner INT, price DECIMAL(8,2), weight {double}, name VARCHAR(20), tag VARCHAR(20), flag BOOLEAN,
			day DATE, seen {datetime}, meta {json}, spare INT` + cells.String() + `);
		CREATE TABLE member (member_id INT PRIMARY KEY, user_id INT, title VARCHAR(20), share DECIMAL(8,2));` + views.String()
	number := func() string { return d.pick("NULL", "0", "1", "2", "2", "3", "-2") }
	money := func() string { return d.pick("NULL", "0.10", "0.30", "1.50", "2.00", "9.95", "10.00", "-0.25") }
	text := func() string { return d.pick("NULL", "'ana'", "'Ana'", "'ana '", "'b'", "''", "'_x'", "'éa'", "'2'") }
	for i := range ruleRows {
		script += fmt.Sprintf("INSERT INTO item (item_id, n, owner, price, weight, name, tag, flag, day, seen, meta) VALUES (%d, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);\n",
			i, number(), number(), money(), d.pick("NULL", "0.25", "0.5", "1"), text(), text(), d.pick("NULL", "true", "false"),
			d.pick("NULL", "'2024-01-31'", "'2024-02-29'", "'2024-03-01'"), d.pick("NULL", "'2024-01-31 12:30:00'", "'2024-02-29 00:00:00'", "'2024-03-01 12:00:00'"),
			d.pick("NULL", `'{"who": "ana"}'`, `'{"who": null}'`, `'{"who": 2, "in": {"who": "b"}}'`, `'[1]'`))
	}
	for i := range 9 {
		script += fmt.Sprintf("INSERT INTO member VALUES (%d, %s, %s, %s);\n", i, number(), text(), money())
	}
	return strings.TrimSpace(script)
}

// ruleManifest has each rule twice: as the read_if of a view's rows, and as that of a cell of item.
func ruleManifest(rules []string) string {
	const key = `{"name": "item_id", "type": "integer", "pk": true, "expose": true}, {"name": "flag", "type": "boolean"}, {"name": "meta", "type": "json"}`
	var fields, scopes, tools, cells []string
	for i, rule := range rules {
		view := fmt.Sprint("v", i)
		ofView, _ := json.Marshal(strings.ReplaceAll(rule, "ROW.", view+"."))
		ofItem, _ := json.Marshal(strings.ReplaceAll(rule, "ROW.", "item."))
		fields, scopes = append(fields, fmt.Sprintf("%q: [%s]", view, key)), append(scopes, fmt.Sprintf(`%q: {"read_if": %s}`, view, ofView))
		tools = append(tools, fmt.Sprintf(`{"id": "list_%s", "verb": "list", "entity": %[1]q, "program": "shop"}`, view))
		cells = append(cells, fmt.Sprintf(`{"name": "c%d", "type": "integer", "expose": true, "read_if": %s}`, i, ofItem))
	}
	return fmt.Sprintf(`{"auth": {"local_user": "ana"}, "groups": {"staff": {"programs": ["shop"]}},
		"users": {"ana": {"id": 2, "groups": ["staff"], "units": [1, 3], "attributes": {"grade": 3, "region": "b"}}},
		"fields": {"item": [%s, {"name": "spare", "type": "integer", "expose": true}, %s], %s}, "scope": {"item": {"exempt": true}, %s},
		"namespaces": [{"ns": "shop", "tools": [%s, {"id": "list_item", "verb": "list", "entity": "item", "program": "shop"},
			{"id": "update_item", "verb": "update", "entity": "item", "program": "shop"}]}]}`,
		key, strings.Join(cells, ",\n"), strings.Join(fields, ",\n"), strings.Join(scopes, ",\n"), strings.Join(tools, ",\n"))
}

// TestRulesMeanWhatPostgreSQLMeans has PostgreSQL run the very text of random rules, and wants the same rows from
// Postern on each engine: in a WHERE, in a cell, and on a row that a write hands to the database as values.
func TestRulesMeanWhatPostgreSQLMeans(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		oracle := testkit.NewProject(t).Database("postgres")
		oracle.Exec(ruleTables() + `; CREATE FUNCTION has_program(text) RETURNS boolean RETURN $1 = 'shop';
			CREATE FUNCTION in_group(text) RETURNS boolean RETURN $1 = 'staff'`)
		db.Exec(ruleTables())
		const caller = `(SELECT 2 AS id, 'ana'::text AS login, ARRAY[1, 3] AS units, NULL::int AS boss, 3 AS grade, 'b'::text AS region) caller`
		partial := 0
		for seed := range uint64(*ruleSeeds) {
			d, rules := &ruleDice{rand.New(rand.NewPCG(seed, 14)), ruleGrammar}, make([]string, rulesPerSeed)
			for i := range rules {
				rules[i] = d.draw("test", 3)
			}
			if seed == 0 {
				copy(rules, trickyRules)
			}
			p.Write("mcp.config.json", ruleManifest(rules))
			s := p.Serve()
			listed := s.Call("list_item", `{}`)
			if listed.IsError {
				t.Fatalf("seed %d: %s\n%s\n%s", seed, listed.Text, p.Run("lint").Stdout, s.Stderr())
			}
			var written []testkit.JSON
			for id := range ruleRows {
				written = append(written, s.OK("update_item", fmt.Sprintf(`{"item_id": %d, "spare": 1, "dry_run": true}`, id)).Get("after"))
			}
			for i, rule := range rules {
				want := oracle.Query("SELECT item_id FROM item, " + caller + " WHERE " + strings.ReplaceAll(rule, "ROW.", "item.") + " ORDER BY 1")
				cell := fmt.Sprint("c", i)
				for path, got := range map[string]string{
					"WHERE":  idsWith(s.OK(fmt.Sprint("list_v", i), `{}`).Get("rows").Each(), "item_id"),
					"a cell": idsWith(testkit.JSON(listed.Text).Get("rows").Each(), cell),
					"values": idsWith(written, cell),
				} {
					if got != want {
						t.Errorf("seed %d, in %s: %s\n got %v\nwant %v", seed, path, rule, strings.Fields(got), strings.Fields(want))
					}
				}
				if n := len(strings.Fields(want)); n > 0 && n < ruleRows {
					partial++
				}
			}
			s.Close()
		}
		if partial < *ruleSeeds*rulesPerSeed/3 {
			t.Errorf("only %d rules tell some rows from others", partial)
		}
	})
}

// idsWith returns, a line each, the keys of the rows that have a value of a field.
func idsWith(rows []testkit.JSON, field string) string {
	var ids []string
	for _, row := range rows {
		if v := row.Get(field); v != "" && v != "null" {
			ids = append(ids, string(row.Get("item_id")))
		}
	}
	return strings.Join(ids, "\n")
}
