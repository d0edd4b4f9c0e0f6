package gateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/render"
	"github.com/postern/postern/internal/refusal"
)

func selects(sql string, params ...string) asked {
	a := asked{by: "clerk", tool: "query_sql", sql: &SQL{Text: sql}}
	for _, param := range params {
		a.sql.Params = append(a.sql.Params, json.RawMessage(param))
	}
	return a
}

// sqlRefusals holds a part of the refusal for each text.
var sqlRefusals = map[string]string{
	"": "Expected one SELECT", "SELECT 1; SELECT 2": "Expected one SELECT", "DELETE FROM customer": "Only a SELECT", "EXPLAIN SELECT 1": "Only a SELECT",
	"WITH x AS (DELETE FROM customer RETURNING id) SELECT * FROM x": "WITH takes only a SELECT", "SELECT * INTO x FROM customer": "only reads",
	"SELECT id FROM customer FOR UPDATE": "only reads", "SELECT FROM customer": "no columns", "SELECT `id` FROM customer": "double quotes",
	"SELECT TOP 5 id FROM customer": "write LIMIT", "SELECT id FROM customer LIMIT 1, 2": "does not parse",

	"SELECT id FROM agent": `no table "agent"`, "SELECT id FROM custmer": `Did you mean "customer"?`, "SELECT 1 FROM pg_catalog.pg_class": "no table",
	"SELECT 1 FROM postern_changes": "no table", "SELECT id FROM budget": `needs "team"`,
	"SELECT secret FROM customer": `At character 8, "secret FROM customer": There is no column "secret" in "customer"`, "SELECT c.rep_id FROM customer c": `no column "rep_id"`,
	"SELECT namme FROM customer": `Did you mean "name"?`, "SELECT id FROM customer, invoice": "Two of the query's tables", "SELECT c FROM customer c": "no column",
	"SELECT caller.id": `no table "caller"`, "SELECT has_program('shop')": "not supported", "SELECT current_user": "not supported", "SELECT $2": "no value for $2",

	"SELECT id FROM customer WHERE email = 'a'": `"email" is masked`, "SELECT id FROM customer WHERE card = '1'": `"card" is masked`, "SELECT lower(email) FROM customer": "is masked",
	"SELECT email FROM customer ORDER BY 1": "is masked", "SELECT email AS e FROM customer ORDER BY e": "is masked", "SELECT DISTINCT email FROM customer": "is masked",
	"SELECT DISTINCT * FROM customer": "is masked", "SELECT email FROM customer GROUP BY 1": "is masked", "SELECT name, email FROM customer GROUP BY name": "is masked",
	"SELECT count(email) FROM customer": "is masked", "SELECT (SELECT email FROM customer LIMIT 1)": "is masked", "SELECT 'a' IN (SELECT email FROM customer)": "is masked",
	"SELECT email FROM customer UNION ALL SELECT 'a'": "is masked", "SELECT * FROM customer EXCEPT SELECT * FROM customer": "is masked",
	"SELECT 1 FROM (SELECT email AS e FROM customer) x WHERE e > 'm'": `"email" is masked`, "WITH x(e) AS (SELECT email FROM customer) SELECT e IS NULL FROM x": "is masked",
	"SELECT 1 FROM customer a JOIN customer b USING (email)": "is masked", "SELECT 1 FROM customer a NATURAL JOIN customer b": "is masked",
	"SELECT DISTINCT ON (email) id FROM customer": "is masked", "SELECT rank() OVER (ORDER BY email) FROM customer": "is masked", "SELECT lag(email) OVER (ORDER BY id) FROM customer": "is masked",
	"SELECT email AS e FROM customer GROUP BY id HAVING e = 'a'": "is masked", "SELECT id FROM ticket WHERE phone = '1'": "is masked", "SELECT lpad(email, 3) FROM customer": "is masked",

	"SELECT strftime('%Y', due) FROM invoice": "Use to_char()", "SELECT group_concat(name) FROM customer": "string_agg", "SELECT pg_sleep(1)": "not supported", "SELECT lengt('a')": `Did you mean "length"?`,
	`SELECT "#iso"(now(), 4)`: "not supported", "SELECT name, count(*) FROM customer": "must be in GROUP BY", "SELECT id FROM invoice WHERE sum(total) > 1": "can only stand",
	"SELECT id FROM invoice WHERE rank() OVER (ORDER BY id) = 1": "use an outer query", "SELECT (SELECT sum(i.total) FROM line) FROM invoice i": "no column of its own query",
	"SELECT due, sum(total) FROM invoice GROUP BY ROLLUP (due)": "UNION ALL", "SELECT DISTINCT name FROM customer ORDER BY id": "only the outputs", "SELECT id FROM invoice ORDER BY 2": "no column of this number",
	"SELECT sum(total) OVER (ORDER BY due RANGE 3 PRECEDING) FROM invoice": "Use ROWS", "SELECT id FROM invoice LIMIT id": "no column's", "SELECT 1e40": "at most 35 digits",
	"SELECT now() AT TIME ZONE 'Asia/Tokyo'": "only 'UTC'", `SELECT 'a' LIKE 'a\'`: "may not end in its escape", `SELECT name ~ '(a)\1' FROM customer`: "back reference",
	"SELECT regexp_replace(name, 'a', 'b') FROM customer": "the flags 'g'", "SELECT random()": "ORDER BY random()",
	"SELECT last_value(id) OVER (ORDER BY due) FROM invoice":                                                "needs a frame of ROWS",
	"WITH r AS (SELECT id FROM invoice ORDER BY random() LIMIT 2) SELECT id FROM r EXCEPT SELECT id FROM r": "only once",
	"SELECT * FROM unnest(ARRAY[1])":                                                                        "generate_series", "SELECT 1 UNION SELECT 1, 2": "same number of columns",
	"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM r) SELECT * FROM r": "Cast it in the first part",

	"SELECT '" + strings.Repeat("a", 40_000) + "'": "the limit is 32768", "SELECT " + strings.Repeat("(", 40) + "1" + strings.Repeat(")", 40): "deeper than 32",
	"SELECT id" + strings.Repeat(" + id", 6000) + " FROM invoice": "too complex", "SELECT " + strings.Repeat("NOT ", 7000) + "true": "too complex",
	"SELECT " + strings.Repeat("lpad(", 30) + "name" + strings.Repeat(", id)", 30) + " FROM customer": "too complex",
	"SELECT id" + strings.Repeat(" / id", 100) + " FROM invoice":                                      "too complex",
	doublingWith(60): "too complex",
}

// doublingWith returns a query in which each query of a WITH uses the last one twice.
func doublingWith(n int) string {
	sql := "WITH q0 AS (SELECT 1 AS n)"
	for i := range n {
		sql += fmt.Sprintf(", q%d AS (SELECT a.n FROM q%[2]d a, q%[2]d b)", i+1, i)
	}
	return sql + fmt.Sprint(" SELECT n FROM q", n)
}

func TestSQLRefusals(t *testing.T) {
	for sql, want := range sqlRefusals {
		for _, dsn := range dsns {
			if _, _, err := selects(sql).plan(t, dsn); refusal.Of(err) == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.200s on %s\n got %v\nwant %s", sql, dsn, err, want)
			}
		}
	}
}

func TestWhatAnEngineLacksIsRefusedByName(t *testing.T) {
	for _, c := range []struct {
		sql, feature string
		lacks        []string
	}{
		{"SELECT 1 FROM customer c FULL JOIN invoice i ON i.customer_id = c.id", "FULL JOIN", dsns[2:]},
		{"SELECT 1 FROM customer c, LATERAL (SELECT id FROM invoice WHERE customer_id = c.id LIMIT 1) i", "LATERAL", dsns[:1]},
		{"SELECT 1 FROM customer c, LATERAL (SELECT id FROM invoice LIMIT 1) i", "LATERAL", nil},
		{"SELECT id FROM customer EXCEPT ALL SELECT id FROM invoice", "EXCEPT ALL", dsns[:1]},
	} {
		for _, dsn := range dsns {
			_, _, err := selects(c.sql).plan(t, dsn)
			if lacks := slices.Contains(c.lacks, dsn); lacks != (err != nil) || lacks && !strings.Contains(err.Error(), c.feature) {
				t.Errorf("%s on %s: %v", c.sql, dsn, err)
			}
		}
	}
}

// eachTable visits the tables that an agent's query names.
func eachTable(statement expr.Statement, visit func(name string, rows *expr.Range)) {
	expr.Walk(statement.(*expr.Select), func(x expr.Expr) bool {
		if q, ok := x.(*expr.Select); ok {
			for _, rows := range q.Ranges() {
				if table, ok := rows.Source.(expr.Table); ok {
					visit(table.Name, rows)
				}
			}
		}
		_, isColumn := x.(*expr.Column)
		return !isColumn
	})
}

func TestBarriers(t *testing.T) {
	const joined = " FROM invoice i JOIN customer c ON c.id = i.customer_id"
	for sql, want := range map[string]string{
		"SELECT 1 / total" + joined + " WHERE lower(name) LIKE 'a%' AND due > '2025-01-01'":                            "",
		"SELECT to_char(due, 'YYYY-MM'), sum(1 / total)" + joined + " GROUP BY 1 HAVING sum(total) / 2 > 1 ORDER BY 2": "",
		"SELECT id FROM customer c WHERE NOT EXISTS (SELECT FROM invoice WHERE customer_id = c.id)":                    "",
		"SELECT (SELECT sum(1 / total) FROM invoice WHERE customer_id = c.id) FROM customer c":                         "",
		"SELECT 1" + joined + " WHERE 1 / total > 1":                                                                   "invoice customer",
		"SELECT 1" + joined + " AND name::int = 1":                                                                     "invoice customer",
		"SELECT 1" + joined + " WHERE 1 / 0 = 1":                                                                       "invoice customer",
		"SELECT 1" + joined + " ORDER BY 1 / total":                                                                    "invoice customer",
		"SELECT 1" + joined + " GROUP BY total HAVING 1 / total > 1":                                                   "invoice customer",
		"SELECT rank() OVER (ORDER BY 1 / total) FROM invoice":                                                         "invoice",
		"SELECT count(DISTINCT 1 / total) FROM invoice":                                                                "invoice",
		"SELECT id FROM customer WHERE name LIKE name":                                                                 "customer",
		"SELECT id FROM customer WHERE id = (SELECT id FROM invoice)":                                                  "customer",
		"SELECT id FROM customer WHERE id < (SELECT count(*) FROM line a, line b)":                                     "customer",
		"SELECT id FROM customer WHERE 1 / id IN (SELECT id FROM invoice)":                                             "customer invoice",
		"SELECT 1 / id IN (SELECT id FROM invoice) FROM customer":                                                      "invoice",
		"SELECT 1 FROM customer, (SELECT sum(total) FROM invoice) x":                                                   "customer",
	} {
		statements, _, err := selects(sql).plan(t, dsns[1])
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		var behind []string
		eachTable(statements[0], func(name string, rows *expr.Range) {
			if rows.Barrier && !slices.Contains(behind, name) {
				behind = append(behind, name)
			}
		})
		if got := strings.Join(behind, " "); got != want {
			t.Errorf("%s\nhas barriers on %q, want %q", sql, got, want)
		}
	}
}

func TestAJoinToItsParentStandsForARowsVia(t *testing.T) {
	for from, stands := range map[string]bool{
		"invoice i JOIN customer c ON c.id = i.customer_id":                          true,
		"invoice i, customer c WHERE i.customer_id = c.id":                           true,
		"customer c LEFT JOIN invoice i ON c.id = i.customer_id":                     true,
		"invoice i LEFT JOIN customer c ON c.id = i.customer_id":                     false,
		"customer c RIGHT JOIN invoice i ON c.id = i.customer_id":                    false,
		"invoice i JOIN customer c ON c.id = i.customer_id OR c.id = 1":              false,
		"invoice i JOIN customer c ON c.id = i.id":                                   false,
		"invoice i JOIN customer c ON c.id >= i.customer_id":                         false,
		"invoice i JOIN ticket c ON c.id = i.customer_id":                            false,
		"invoice i JOIN customer c ON c.id = i.customer_id WHERE 1 / i.total > 0":    false,
		"invoice i, invoice j, customer c WHERE j.customer_id = c.id AND i.id > 1e3": false,
	} {
		statements, _, err := selects("SELECT 1 FROM "+from).plan(t, dsns[1])
		if err != nil {
			t.Fatalf("%s: %v", from, err)
		}
		var rules []expr.Expr
		eachTable(statements[0], func(name string, rows *expr.Range) {
			if name == "invoice" {
				rules = append(rules, rows.Only)
			}
		})
		looks := expr.Has(rules[0], false, func(x expr.Expr) bool {
			_, ok := x.(expr.Exists)
			return ok
		})
		if looks == stands {
			t.Errorf("%s: the rule looks for the parent: %t", from, looks)
		}
	}
}

// FuzzSQL checks that any text is refused, or comes to a statement in which each table has the caller's rule, and
// which holds no word of the text that has the mark zq.
func FuzzSQL(f *testing.F) {
	for sql := range sqlRefusals {
		if len(sql) < 200 {
			f.Add(sql)
		}
	}
	for _, seed := range []string{
		`SELECT name AS "zq", 'zq' || $1 /* zq */ FROM customer zq WHERE name ~* 'zq+' AND id = ANY('{1,2}') ORDER BY 1 DESC NULLS LAST LIMIT 3 OFFSET $2`,
		"SELECT string_agg(DISTINCT name, 'zq'), percentile_cont(0.5) WITHIN GROUP (ORDER BY total), stddev(total) FILTER (WHERE due > now()) FROM customer c RIGHT JOIN invoice USING (id)",
		`WITH RECURSIVE zq(n, d) AS (SELECT id, due FROM invoice UNION SELECT n + 1, d FROM zq WHERE n < 9) SELECT to_char(d, 'FMMon "zq"'), age(d) FROM zq`,
		"SELECT DISTINCT ON (due) id, sum(total) OVER (w ROWS 2 PRECEDING), lag(due, 1, due) OVER w FROM invoice WINDOW w AS (PARTITION BY customer_id ORDER BY id)",
		"SELECT t.*, count(*) FROM ticket t, generate_series(1, 3) zq WHERE cost > ALL (SELECT total FROM invoice) GROUP BY t.id HAVING count(*) IN (VALUES (1), (2))",
		`SELECT note::jsonb #>> '{zq,0}', note::jsonb @> '{"zq": [1]}', (array_agg(id))[1] FROM line GROUP BY note FETCH FIRST 2 ROWS ONLY`,
		"(SELECT id, now() - due FROM invoice) INTERSECT SELECT 1, interval '1 day' ORDER BY 2",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, dsn := range dsns {
			statements, access, err := selects(sql, `"zq"`, "2").plan(t, dsn)
			if err != nil && refusal.Of(err) == nil {
				t.Fatalf("%v is no refusal", err)
			} else if err != nil {
				continue
			}
			eachTable(statements[0], func(name string, rows *expr.Range) {
				if rows.Only == nil {
					t.Errorf("%s has no rule", name)
				}
			})
			if text := render.Statement(access.Dialect, statements[0]).String(); strings.Contains(text, "zq") || strings.Contains(text, "secret") {
				t.Errorf("on %s it comes to %s", dsn, text)
			}
		}
	})
}
