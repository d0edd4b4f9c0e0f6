package binder_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dbtest"
	_ "github.com/postern/postern/internal/db/engines"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

var ana = &policy.Caller{
	Login: "ana", ID: "2", Groups: []string{"staff"}, Programs: []string{"issues"}, Units: []string{"1", "x"},
	Attributes: map[string]string{"grade": "10", "admin": "t"}, Teams: []policy.Team{{ID: "7", Role: "owner"}},
}

func tracker(t testing.TB) binder.Env {
	t.Helper()
	m, err := manifest.Parse(manifest.FileName, []byte(`{"connections": {"main": "app.db"}, "fields": {"issue": [{"name": "status", "enum": ["open", "closed", "a"]}]},
		"scope": {"issue": {"exempt": true}, "project": {"exempt": true}}}`), manifest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	pool, err := db.Open("app.db")
	if err != nil {
		t.Fatal(err)
	}
	s := schema.Bind(m, "main", dbtest.Catalog(pool.Dialect,
		"project: id integer key; name text",
		"member: project_id integer key; user_id integer required indexed; role text; boss_id integer",
		"issue: id integer key; project_id integer required; author_id integer; status text required; private boolean; cost decimal(8,2); due date; meta json; uid uuid",
		"postern_changes: id text key"))
	return binder.Env{Schema: s, Table: s.Table("issue"), Rows: &expr.Range{}, Changed: true}
}

func clause(t testing.TB, key, sql string) *manifest.Clause {
	t.Helper()
	x, err := sqlparse.Parse(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return &manifest.Clause{Key: key, SQL: sql, Expr: x}
}

func TestFaults(t *testing.T) {
	env := tracker(t)
	for sql, want := range map[string]string{
		"private OR statsu = 'open'":                 `At character 12, "statsu = 'open'": There is no column "statsu" in "issue". Did you mean "status"?`,
		`status = "draft"`:                           "A text goes in single quotes",
		"project.name = 'x'":                         "reached through a subquery",
		"old.status = 'x'":                           "the bare column",
		"new.status = 'x'":                           "read_if has no new row",
		"status":                                     "Expected a condition, and this is text",
		"status = 1":                                 "Cast the integer with ::text",
		"private = 1":                                "Write true or false",
		"author_id = 'ana'":                          "must be a whole number",
		"due < '03/04/2025'":                         "ambiguous",
		"meta = '{}'":                                "cannot be compared",
		"status % 2 > 1":                             "% does not take (text, integer)",
		"lengt(status) > 1":                          `Did you mean "length"?`,
		"ifnull(private, false)":                     "Use coalesce()",
		"pg_sleep(1) IS NULL":                        "not supported",
		`status ~ '\ma'`:                             "no word boundary",
		"current_user = status":                      "caller.login",
		"author_id = $1":                             "A parameter",
		"author_id IN (caller.units)":                "= ANY(caller.units)",
		"uid = uuid_v4()":                            "only be a field's value",
		"has_program(status)":                        "in single quotes",
		"due > interval '1 day'":                     "An interval can only",
		"due > now() - interval 'soon'":              "whole numbers and units",
		"status::issue_status = 'x'":                 "There is no type",
		"count(*) > 1":                               "only stand in a query's SELECT",
		"readable('projects', project_id)":           `Did you mean "project"?`,
		"readable('member', project_id)":             "both the manifest and the database",
		"readable('project', project_id, id)":        "has 1 columns",
		"EXISTS (SELECT 1 FROM members)":             `Did you mean "member"?`,
		"EXISTS (SELECT 1 FROM postern_changes)":     "has no table",
		"EXISTS (SELECT 1 FROM member caller)":       "is taken",
		"EXISTS (SELECT 1 FROM member FOR UPDATE)":   "FOR UPDATE",
		"EXISTS (SELECT 1 FROM (SELECT issue.id) x)": "cannot use the row",
		"EXISTS (SELECT 1 FROM member a, member b WHERE role = '')":                                "Two of the query's tables",
		"EXISTS (WITH x AS (DELETE FROM issue RETURNING 1) SELECT 1 FROM x)":                       "WITH",
		"id IN (WITH RECURSIVE r(n) AS (SELECT caller.id UNION SELECT n FROM r) SELECT n FROM r)":  "caller.id::integer",
		"id IN (WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT a.n FROM r a, r b) SELECT n FROM r)": "name itself once",
		"extract(century FROM due) = 1":                                                            "year, day",
		"id IN (SELECT * FROM member)":                                                             "gives 4 columns",
		"id IN (SELECT role FROM member)":                                                          "One value is integer and another text",
		"id IN (SELECT user_id, role FROM member)":                                                 "gives 2 columns",
		"id IN (SELECT user_id FROM member GROUP BY role)":                                         "must be in GROUP BY",
		"EXISTS (SELECT 1 FROM member FULL JOIN project p ON p.id = project_id)":                   "A rule cannot have FULL JOIN",
		strings.Repeat("nullif(", 20) + "id" + strings.Repeat(", 1)", 20) + " = 1":                 "too complex",
	} {
		if _, err := binder.Test(clause(t, "read_if", sql), env); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\n got %v\nwant %s", sql, err, want)
		}
	}
}

func TestTraps(t *testing.T) {
	env := tracker(t)
	for sql, want := range map[string]string{
		"project_id IN (SELECT project_id FROM member WHERE user_id = caller.id)":                          "",
		"EXISTS (SELECT 1 FROM member m WHERE m.project_id = issue.project_id AND role = 'owner')":         "",
		"project_id NOT IN (SELECT boss_id FROM member WHERE boss_id IS NOT NULL) AND status NOT IN ('a')": "",
		"project_id NOT IN (SELECT boss_id FROM member)":                                                   `"boss_id" can be NULL`,
		"project_id IN (SELECT id FROM project WHERE name = 'open')":                                       "",
		"author_id NOT IN (1, 2)": `"author_id" can be NULL`,
		"id NOT IN (SELECT m.user_id FROM project p LEFT JOIN member m ON m.project_id = p.id)": `"user_id" can be NULL`,
		"author_id IN (SELECT author_id FROM member WHERE user_id = caller.id)":                 `so this is that of "issue"`,
		"EXISTS (SELECT 1 FROM member WHERE project_id = project_id)":                           "compared with itself",
		"project_id IN (SELECT project_id FROM member WHERE boss_id = caller.id)":               `No index of "member" starts with "boss_id"`,
		"status IN ('open', 'closd')":                                                           `Did you mean "closed"?`,
		"author_id = NULL OR private":                                                           "Use IS NULL",
	} {
		bound, err := binder.Test(clause(t, "update_if", sql), env)
		if got := fmt.Sprint(bound.Traps); err != nil || !strings.Contains(got, want) || len(bound.Traps) != min(len(want), 1) {
			t.Errorf("%s\n got %s, %v\nwant %s", sql, got, err, want)
		}
	}
}

func TestWhatTheCallerDecides(t *testing.T) {
	for _, c := range []struct{ sql, decided, folded string }{
		{"has_program('issues') OR author_id = caller.id", "true", "true"},
		{"in_group('finance') or  AUTHOR_ID = Caller.ID", "open", "author_id = 2"},
		{"in_group('finance') AND private", "false", "false"},
		{"caller.grade >= 9 AND caller.admin", "true", "true"},
		{"caller.grade IN (1, 2) OR caller.login <> 'ana'", "false", "false"},
		{"author_id = caller.boss AND private", "false", "NULL AND private"},
		{"NOT (author_id = caller.boss)", "false", "NULL"},
		{"caller.boss IS NULL", "true", "true"},
		{"caller.login > 5", "false", "NULL"},
		{"upper(caller.login) LIKE 'A%'", "true", "true"},
		{"CASE WHEN in_group('staff') THEN caller.grade > 20 ELSE private END", "false", "false"},
		{"project_id = ANY(caller.units) AND status = caller.login", "open", "project_id = ANY(ARRAY[1, 'x']) AND status = 'ana'"},
		{"caller.role = 'owner'", "open", "true"}, // for a call in any team, and then in hers
		{"due > now() OR NOT in_group('staff')", "open", "due > now()"},
		{"id IN (SELECT project_id FROM member WHERE user_id = caller.id AND NOT in_group('x'))", "open", "id IN (SELECT project_id FROM member WHERE user_id = 2)"},
	} {
		rule, got := manifest.Rule{clause(t, "read_if", c.sql)}, "open"
		if truth, decided := binder.Decided(rule, ana.InAnyTeam()); decided {
			got = fmt.Sprint(truth)
		}
		if folded := binder.Folded(rule[0], ana.In(&ana.Teams[0])); got != c.decided || folded != c.folded {
			t.Errorf("%s\n got %s, %s\nwant %s, %s", c.sql, got, folded, c.decided, c.folded)
		}
	}
}

func TestValues(t *testing.T) {
	env := tracker(t)
	env.Caller, env.Now = ana.In(nil), time.Date(2024, 1, 31, 12, 0, 0, 1234, time.UTC)
	for _, c := range []struct {
		sql, want string
		kind      value.Kind
	}{
		{"now() + interval '1 month'", `^"2024-02-29T12:00:00.000001Z"$`, value.Instant},
		{"current_date - 1", `^"2024-01-30"$`, value.Date},
		{"caller.id", `^"2"$`, value.Integer},
		{"caller.team_id", `^null$`, value.Integer},
		{"'true'", `^1$`, value.Boolean},
		{"uuid_v4()", `^"[0-9a-f-]{14}4[0-9a-f-]{21}"$`, value.UUID},
		{"uuid_v7()", `^"[0-9a-f-]{14}7[0-9a-f-]{21}"$`, value.Text},
		{"ulid()", `^"[0-9A-HJKMNP-TV-Z]{26}"$`, value.Text},
		{"cuid()", `^"c[0-9a-z]{24}"$`, value.Text},
		{"'doc_' || random_token(21)", `^"doc_[0-9a-zA-Z]{21}"$`, value.Text},
		{"random_token(0)", `from 1 to 256`, value.Text},
		{"'soon'", `ISO 8601|such as`, value.Date},
		{"status", `is new\.status`, value.Text},
		{"uuid_v4()", `The value is uuid, and its column holds integer`, value.Integer},
	} {
		seen := map[string]bool{}
		for range 2 {
			bound, err := binder.Value((*manifest.Formula)(clause(t, "on_create", c.sql)), value.Type{Kind: c.kind}, env)
			got := fmt.Sprint(err)
			if err == nil {
				constant, _ := bound.X.(expr.Const)
				text, _ := json.Marshal(constant.Value)
				got = string(text)
			}
			if !regexp.MustCompile(c.want).MatchString(got) || err == nil && len(seen) > 0 && seen[got] == bound.Random {
				t.Errorf("%s: got %s after %v, want %s", c.sql, got, seen, c.want)
			}
			seen[got] = true
		}
	}
}

// FuzzBind checks that whatever parses is bound or refused, with any part of the Env unknown.
func FuzzBind(f *testing.F) {
	for _, seed := range []string{
		"project_id IN (SELECT project_id FROM member WHERE user_id = caller.id) AND (NOT private OR caller.id IN (author_id, 3))",
		"CASE status WHEN 'a' THEN readable('project', id) END", "due + id * interval '1 day' BETWEEN now() AND '2030-01-01'",
		"(SELECT max(m.user_id) FROM member m LEFT JOIN project p ON p.id = m.project_id GROUP BY role HAVING count(*) > 1 ORDER BY 1 LIMIT 1) IS DISTINCT FROM new.id",
		"coalesce(meta ->> 'a', nullif(status, '')) ILIKE 'x%' || caller.login", "(id, status) IN (SELECT 1, 'a' UNION VALUES (1, 2))",
		"id > ALL (WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT user_id FROM member JOIN r ON n = boss_id) SELECT n FROM r JOIN (SELECT 2 AS n) x USING (n))",
		"greatest(id, 2) > extract(day FROM date_trunc('week', due)) OR now() - due < interval '1' day OR concat(id, status) LIKE '!%' ESCAPE '!'",
	} {
		f.Add(seed)
	}
	full := tracker(f)
	full.Caller, full.Now = ana.In(nil), time.Now()
	f.Fuzz(func(t *testing.T, sql string) {
		x, err := sqlparse.Parse(sql)
		if err != nil {
			return
		}
		c := &manifest.Clause{Key: "update_if", SQL: sql, Expr: x}
		binder.Folded(c, full.Caller)
		truth, decided := binder.Decided(manifest.Rule{c}, full.Caller)
		forAnyone := full
		forAnyone.Caller = nil
		_, lintErr := binder.Test(c, forAnyone)
		bound, err := binder.Test(c, full)
		if err == nil && lintErr == nil && decided && !expr.Is(bound.X, expr.Bool(truth)) {
			t.Errorf("the caller alone makes %s %v, but it binds to %#v", sql, truth, bound.X)
		}
	})
}
