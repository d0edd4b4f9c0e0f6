package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// TestSQLNonInterference asks the same random queries of worlds that differ in the rows out of scope, the hidden columns,
// the masked values and the withheld cells. Many of them would fail on what is out of sight. No byte of a reply may differ.
func TestSQLNonInterference(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, _ *testkit.Project, db *testkit.Database) {
		d := &ruleDice{rand.New(rand.NewPCG(15, 2)), sqlGrammar(true)}
		var queries []string
		for _, form := range sqlFailing["query"][0] {
			d.grammar["one"] = [2][]string{{form}}
			queries = append(queries, d.draw("one", 1), d.draw("one", 2), d.draw("one", 3))
		}
		if db.Engine == "sqlite" { // where this would hold too much text for a row out of sight
			heavy := strings.Repeat("lower(", 28) + "CASE WHEN qty = 7 THEN $1 END" + strings.Repeat(")", 28)
			queries = append(queries, "SELECT id FROM sale WHERE "+strings.Repeat(heavy+" = '' OR ", 25)+"id < 9")
		}
		for range *sqlDraws {
			queries = append(queries, d.draw("query", 3))
		}
		first, failures := make([]string, len(queries)), 0
		for world := range uint64(3) {
			p := testkit.NewProject(t)
			p.Database(db.Engine).Exec(firmTables(world))
			p.Write("mcp.config.json", firmManifest)
			s := p.Serve()
			for i, sql := range queries {
				got := askSQL(s, sql, strings.Repeat("x", 1150*strings.Count(sql, "$1"))).Text
				if world == 0 {
					first[i] = got
				}
				switch failed := strings.Contains(got, "could not be worked out"); {
				case got != first[i]:
					t.Errorf("%s\nworld 0: %.300s\nworld %d: %.300s", sql, first[i], world, got)
				case strings.Contains(got, "example.com"):
					t.Errorf("%s\nshows a masked value: %.300s", sql, got)
				case failed && !strings.Contains(sql, "id - id") && !strings.Contains(sql, "1 / 0") && !strings.Contains(sql, "(SELECT id FROM dept)"):
					t.Errorf("%s\nfails, and could only on a row out of sight", sql)
				case failed:
					failures++
				}
			}
			s.Close()
		}
		if failures > len(queries) {
			t.Errorf("%d of the replies are failures", failures)
		}
	})
}
