package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestSQLGroupsByATypeWithNoEquality(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("postgres").Exec(`CREATE TABLE page (id int PRIMARY KEY, body xml); INSERT INTO page VALUES (1, '<a/>'), (2, '<a/>')`)
	p.MustRun("init", "--tables", "*")
	wireEqual(t, "groups", askSQL(p.Serve(), "SELECT body, count(*) FROM page GROUP BY body").Text, `{"columns":["body","count"],"rows":[["<a/>",2]]}`)
}

func TestSQLDoesNotFailOnADateBeyondEveryTimestamp(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("postgres").Exec(firmTables(0) + `; UPDATE emp SET hired = '5874897-12-31' WHERE id = 3`)
	p.Write("mcp.config.json", firmManifest)
	wireEqual(t, "a row out of scope", askSQL(p.Serve(), "SELECT count(*) FROM emp WHERE id = 3 AND hired::timestamp IS NULL").Text, `{"columns":["count"],"rows":[[0]]}`)
}

func TestSQLValues(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(firmTables(0) + `; DELETE FROM sale; INSERT INTO sale VALUES (1, 1, 3, 0.10, '2024-01-31 12:30:00', NULL), (2, 1, 2, 1.50, '2024-02-02 13:00:00', NULL)`)
		p.Write("mcp.config.json", firmManifest)
		s := p.Serve()
		for columns, want := range map[string]string{
			"sum(qty * price), sum(price) * 10, sum(price) - 1.6, avg(price), max(price), round(avg(qty), 2)": `"3.30","16.00","0.00","0.8","1.50","2.50"`,
			"count(*), sum(qty), sum(qty) / 2, sum(qty::bigint) * 9007199254740993, avg(qty)::float8":         `2,5,2,"45035996273704965",2.5`,
			"max(qty) > 2, bool_and(qty > 2), NULL, 0.1 + 0.2, sum(price) || ' €'":                            `true,false,null,"0.3","1.60 €"`,
			"min(sold)::date, date_trunc('month', max(sold)), extract(year FROM min(sold))":                   `"2024-01-31","2024-02-01 00:00:00",2024`,
			"max(sold) - min(sold), age(max(sold), '2022-12-01'), min(sold)::timestamptz":                     `"2 days 00:30:00","1 year 2 mons 1 day 13:00:00","2024-01-31T12:30:00Z"`,
			`array_agg(qty), string_agg(qty::text, ''), '{"a": [1]}'::jsonb -> 'a'`:                           `[3,2],"32",[1]`,
		} {
			got := askSQL(s, "SELECT "+columns+" FROM sale").Text
			if _, rows, _ := strings.Cut(got, `"rows":`); rows != "[["+want+"]]}" {
				t.Errorf("%s\n got %s\nwant %s", columns, got, want)
			}
		}
		got := s.OK("query_sql", `{"sql": "SELECT ID, $1, $2 * price AS \"It's\" FROM Sale WHERE id = ANY($3) AND $4 LIMIT $5", "params": ["'; --", 1.5, [2, 9], true, "1"]}`)
		wireEqual(t, "params", string(got), `{"columns":["id","?column?","It's"],"rows":[[2,"'; --","2.250"]]}`)
		const shuffled = "SELECT a.id, b.id FROM emp a, emp b ORDER BY random() LIMIT 9"
		if first := askSQL(s, shuffled).Text; first == askSQL(s, shuffled).Text {
			t.Errorf("ORDER BY random() gives %s twice", first)
		}
		for _, failing := range []string{"qty / 0", "price % 0", "price / 0", "(qty || 'x')::int", "(qty || 'x')::date", "(SELECT id FROM dept)", "qty * 9223372036854775807", "sqrt(-qty)"} {
			if got := askSQL(s, "SELECT "+failing+" FROM sale").Text; !strings.Contains(got, "could not be worked out") {
				t.Errorf("%s gives %s", failing, got)
			}
		}
	})
}
