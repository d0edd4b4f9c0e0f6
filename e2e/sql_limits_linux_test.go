package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestSQLEndsWithinTheLimits(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(firmTables(0))
		p.Write("mcp.config.json", strings.Replace(firmManifest, `"max_limit": 1000, "max_result_bytes": 200000`, `"query_timeout_seconds": 2, "max_result_bytes": 5000`, 1))
		s := p.Serve()
		const slow, large, more = "took more than 2 seconds", "too large", `"truncated":true`
		const crossed, endless = " FROM emp a, emp b, emp c, emp d, emp e, emp f, emp g, emp h, emp i", "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) "
		cases := map[string][]string{
			"SELECT count(*)" + crossed:                           {slow},
			"SELECT repeat('x', 2000000000)":                      {large},
			"SELECT lpad(name, 2000000000) FROM dept":             {large},
			"SELECT repeat(repeat(name, 100000), 9999) FROM dept": {large},
			"SELECT repeat(name, 100000) FROM dept":               {more},
			"SELECT a.id FROM emp a, emp b, emp c":                {more},
		}
		if db.Engine == "sqlite" { // these would fill a server's disk or memory, for as long as they ran
			const text = "repeat('x', 1000000 + id)"
			cases[endless+"SELECT count(*) FROM r"] = []string{slow}
			cases[endless+"SELECT n FROM r"] = []string{more}
			cases["SELECT a.name, i.name"+crossed+" ORDER BY 2"] = []string{slow}
			cases["WITH RECURSIVE r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r"] = []string{large}
			cases["SELECT length(string_agg(DISTINCT repeat('x', 90000) || a.id || b.id || c.id, '')) FROM emp a, emp b, emp c"] = []string{large, slow}
			cases["SELECT 0"+strings.Repeat(", length("+text+")", 300)+" FROM dept"] = []string{large, slow}
			cases["SELECT count(*) FROM emp WHERE "+strings.Repeat(text+" LIKE '%"+strings.Repeat("x", 400)+"y' OR ", 9)+"false"] = []string{slow}
		}
		for sql, wants := range cases {
			got := askSQL(s, sql).Text
			if !strings.Contains(got, wants[0]) && !strings.Contains(got, wants[len(wants)-1]) || len(got) > 5000 {
				t.Errorf("%.200s\n got %.300s\nwant %q", sql, got, wants)
			}
		}
		wireEqual(t, "afterwards", askSQL(s, "SELECT count(*) FROM dept").Text, `{"columns":["count"],"rows":[[5]]}`)
		if !testkit.Raced() {
			if _, peak := testkit.Memory(t, s.Pid()); peak > 200<<20 {
				t.Errorf("the server took %d MiB", peak>>20)
			}
		}
	})
}
