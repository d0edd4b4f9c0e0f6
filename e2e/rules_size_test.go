package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// ruleIssues has 1,000,000 issues in 1,000 projects. Each of 1,000 users is a member of ten, and a tenth of the issues are private.
const ruleIssues = `
CREATE TABLE digit (d integer);
INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE project (id integer PRIMARY KEY);
INSERT INTO project SELECT a.d * 100 + b.d * 10 + c.d FROM digit a, digit b, digit c;
CREATE TABLE member (user_id integer NOT NULL, project_id integer NOT NULL, PRIMARY KEY (user_id, project_id));
INSERT INTO member SELECT id, (id + d * 100) % 1000 FROM project, digit;
CREATE TABLE issue (id integer PRIMARY KEY, project_id integer NOT NULL, author_id integer NOT NULL, is_private boolean NOT NULL, title varchar(80) NOT NULL);
INSERT INTO issue SELECT a.id * 1000 + b.id AS n, b.id, (a.id * 7 + b.id) % 1000, a.id % 10 = 0, 'The title of an issue' FROM project a, project b ORDER BY n;
CREATE INDEX by_project ON issue (project_id);`

const ruleOfIssues = "project_id IN (SELECT project_id FROM member WHERE user_id = caller.id) AND (NOT is_private OR author_id = caller.id)"

// BenchmarkRules times a first page of 50 and its total under a membership rule. In turns with that, it times the same
// two statements written by hand, and on PostgreSQL under its own row security, both straight through a driver.
func BenchmarkRules(b *testing.B) {
	b.Setenv("POSTERN_TEST_SHARED", "")
	analyze := map[string]string{"sqlite": "ANALYZE", "postgres": "VACUUM ANALYZE", "mysql": "ANALYZE TABLE member, issue"}
	for _, engine := range testkit.Engines {
		b.Run(engine, func(b *testing.B) {
			p := testkit.NewProject(b)
			db := p.Database(engine)
			db.Exec(ruleIssues)
			db.Exec(analyze[engine])
			p.Write("mcp.config.json", fmt.Sprintf(`{"auth": {"local_user": "ana"}, "users": {"ana": {"id": 3, "groups": ["staff"]}}, "groups": {"staff": {"programs": ["issues"]}},
				"settings": {"structured_results": false}, "fields": {%s}, "scope": {"issue": {"read_if": %q}},
				"namespaces": [{"ns": "issues", "tools": [{"id": "list_issue", "verb": "list", "entity": "issue", "program": "issues"}]}]}`,
				guardedFields("issue", "id integer", "project_id integer", "author_id integer", "is_private boolean", "title varchar(80)"), ruleOfIssues))
			s, rule := p.Serve(), strings.ReplaceAll(ruleOfIssues, "caller.id", "3")
			page := func(where string) string {
				rows := db.Query("SELECT id, project_id, author_id, is_private, title FROM issue WHERE " + where + " ORDER BY id LIMIT 51")
				return fmt.Sprint(strings.Count(rows, "\n"), " of ", db.Query("SELECT count(*) FROM (SELECT 1 FROM issue WHERE "+where+" LIMIT 10001) matches"))
			}
			ways := map[string]func() string{
				"hand": func() string { return page(rule) },
				"postern": func() string {
					text := s.Call("list_issue", `{}`).Text
					_, rest, _ := strings.Cut(text, `"total":`)
					total, _, _ := strings.Cut(rest, ",")
					return fmt.Sprint(strings.Count(text, `"title"`), " of ", total)
				},
			}
			if engine == "postgres" {
				db.Exec("ALTER TABLE issue ENABLE ROW LEVEL SECURITY; CREATE POLICY members ON issue TO pg_read_all_data USING (" + rule + ")")
				ways["rls"] = func() string { return page("true") }
			}
			want, times := page(rule), map[string][]time.Duration{}
			for b.Loop() {
				for name, way := range ways {
					if name == "rls" {
						db.Exec("SET ROLE pg_read_all_data")
					}
					start := time.Now()
					got := way()
					times[name] = append(times[name], time.Since(start))
					if name == "rls" {
						db.Exec("RESET ROLE")
					}
					if got != want {
						b.Fatalf("%s gives %s rows, want %s", name, got, want)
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
