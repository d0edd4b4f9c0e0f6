package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// sqlSales has 1,000,000 lines of 200,000 invoices, for 10,000 customers of five reps.
const sqlSales = `
CREATE TABLE digit (d integer);
INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE genre (id integer PRIMARY KEY, name varchar(40) NOT NULL);
INSERT INTO genre VALUES (0, 'rock'), (1, 'jazz'), (2, 'folk'), (3, 'soul'), (4, 'punk'), (5, 'opera'), (6, 'blues');
CREATE TABLE track (id integer PRIMARY KEY, genre_id integer NOT NULL, FOREIGN KEY (genre_id) REFERENCES genre (id));
INSERT INTO track SELECT a.d * 100 + b.d * 10 + c.d, (a.d + b.d + c.d) % 7 FROM digit a, digit b, digit c;
CREATE TABLE customer (id integer PRIMARY KEY, rep_id integer NOT NULL, country varchar(20) NOT NULL);
INSERT INTO customer SELECT id * 10 + d AS n, d % 5, CASE WHEN id % 3 = 0 THEN 'Peru' ELSE 'Chile' END FROM track, digit ORDER BY n;
CREATE TABLE invoice (id integer PRIMARY KEY, customer_id integer NOT NULL, FOREIGN KEY (customer_id) REFERENCES customer (id));
INSERT INTO invoice SELECT t.id * 10000 + c.id AS n, c.id FROM customer c, track t WHERE t.id < 20 ORDER BY n;
CREATE TABLE line (id integer PRIMARY KEY, invoice_id integer NOT NULL, track_id integer NOT NULL, quantity integer NOT NULL, price decimal(8,2) NOT NULL,
	FOREIGN KEY (invoice_id) REFERENCES invoice (id), FOREIGN KEY (track_id) REFERENCES track (id));
INSERT INTO line SELECT id * 5 + d AS n, id, (id * 7 + d * 13) % 1000, 1 + d, 0.25 * (1 + id % 8) FROM invoice, digit WHERE d < 5 ORDER BY n;
CREATE INDEX by_rep ON customer (rep_id); CREATE INDEX by_customer ON invoice (customer_id); CREATE INDEX by_invoice ON line (invoice_id)`

// BenchmarkSQL times queries through the sql tool, and in turns with that, straight through a driver with the scope written by hand.
func BenchmarkSQL(b *testing.B) {
	b.Setenv("POSTERN_TEST_SHARED", "")
	const joined = ` FROM line l JOIN invoice i ON i.id = l.invoice_id JOIN customer c ON c.id = i.customer_id JOIN track t ON t.id = l.track_id JOIN genre g ON g.id = t.genre_id WHERE SCOPE`
	queries := [][2]string{
		{"count", "SELECT g.name, c.country, sum(l.quantity)" + joined + " GROUP BY g.name, c.country ORDER BY 3 DESC, 1, 2"},
		{"money", "SELECT g.name, c.country, sum(l.quantity * l.price)" + joined + " GROUP BY g.name, c.country ORDER BY 3 DESC, 1, 2"},
		{"barrier", "SELECT g.name, c.country, sum(l.quantity)" + joined + " AND l.quantity % 2 = 0 GROUP BY g.name, c.country ORDER BY 3 DESC, 1, 2"},
		{"key", "SELECT g.name, c.country, l.price" + joined + " AND l.id = 500015"},
	}
	analyze := map[string]string{"sqlite": "ANALYZE", "postgres": "VACUUM ANALYZE", "mysql": "ANALYZE TABLE genre, track, customer, invoice, line"}
	var tools string
	for _, table := range []string{"genre", "track", "customer", "invoice", "line"} {
		tools += fmt.Sprintf(`{"id": "list_%s", "verb": "list", "entity": %[1]q, "program": "sales"},`, table)
	}
	for _, engine := range testkit.Engines {
		b.Run(engine, func(b *testing.B) {
			p := testkit.NewProject(b)
			db := p.Database(engine)
			db.Exec(sqlSales)
			db.Exec(analyze[engine])
			p.Write("mcp.config.json", `{"auth": {"local_user": "ana"}, "users": {"ana": {"id": 3, "groups": ["staff"]}}, "groups": {"staff": {"programs": ["sales"]}},
				"settings": {"structured_results": false}, "fields": {`+guardedFields("genre", "id integer", "name varchar(40)")+guardedFields("track", "id integer", "genre_id integer")+
				guardedFields("customer", "id integer", "country varchar(20)")+guardedFields("invoice", "id integer", "customer_id integer")+
				guardedFields("line", "id integer", "invoice_id integer", "track_id integer", "quantity integer", "price decimal(8,2)")+`},
				"scope": {"genre": {"exempt": true}, "track": {"exempt": true}, "customer": {"owner_column": "rep_id"}, "invoice": {"via": "customer_id"}, "line": {"via": "invoice_id"}},
				"namespaces": [{"ns": "sales", "tools": [`+tools+`{"id": "query_sql", "kind": "sql", "program": "sales"}]}]}`)
			s, times := p.Serve(), map[string][]time.Duration{}
			for b.Loop() {
				for _, q := range queries {
					start := time.Now()
					want, _, _ := strings.Cut(db.Query(strings.Replace(q[1], "SCOPE", "c.rep_id = 3", 1)), "\n")
					byHand := time.Since(start)
					got := askSQL(s, strings.Replace(q[1], "SCOPE", "true", 1))
					times[q[0]+"-hand"], times[q[0]] = append(times[q[0]+"-hand"], byHand), append(times[q[0]], time.Since(start)-byHand)
					if got.IsError || canonicalRow(string(testkit.JSON(got.Text).Get("rows").Each()[0])) != canonicalRow(`["`+strings.ReplaceAll(want, "|", `","`)+`"]`) {
						b.Fatalf("%s gives %s, want %s first", q[0], got.Text, want)
					}
				}
			}
			for name, all := range times {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-ms")
			}
		})
	}
}
