package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// selecting returns a sql tool's arguments. Each of more is a further member.
func selecting(sql string, more ...string) string {
	return "{" + strings.Join(append(more, fmt.Sprintf(`"sql": %q`, sql)), ", ") + "}"
}

func wantSelected(t *testing.T, s *testkit.Session, sql, want string, more ...string) {
	t.Helper()
	guardedSame(t, sql, s.OK("query_sql", selecting(sql, more...)).Get("rows"), want)
}

// wantNameUnknown checks that a statement is refused with a name at its % just as with one that nothing has.
func wantNameUnknown(t *testing.T, s *testkit.Session, sql, name string) {
	t.Helper()
	absent := strings.Repeat("z", len(name))
	got := s.Refused("query_sql", selecting(strings.ReplaceAll(sql, "%", name)))
	guardedSame(t, name+" in "+sql, strings.ReplaceAll(got, name, absent), s.Refused("query_sql", selecting(strings.ReplaceAll(sql, "%", absent))))
}

func TestSQLNeedsItsProgram(t *testing.T) {
	p := sqliteOffice(t)
	for _, user := range []string{"lis", "den"} {
		wireHas(t, fmt.Sprint(guardedServe(p, user).Call("query_sql", selecting("SELECT 1")).Err), `Unknown tool "query_sql"`)
	}
	guardedSame(t, "the trail", guardedTrail(p, "kind user tool reason"), "denied lis query_sql floor\ndenied den query_sql matrix")
	s := guardedServe(p, "ana")
	s.Refused("query_sql", `{"query": "SELECT 1", "limit": 0, "params": {"a": 1}}`, `"sql" is required`, `Unknown argument "query"`, "at least 1", `"params" must be an array`)
	s.Refused("query_sql", selecting("SELECT 1", `"team": "north"`), `Unknown argument "team"`)
}

func TestSQLHasOnlyTheTablesThatTheCallerMayList(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		ana, bob, root := guardedServe(p, "ana"), guardedServe(p, "bob"), guardedServe(p, "root")
		ana.OK("update_bill", `{"id": 1, "total": "0.11"}`) // which makes the journal
		wantSelected(t, root, `SELECT body FROM vault`, `[["SECRET vault"]]`)
		wantSelected(t, bob, `SELECT a.id FROM "Client Co" a JOIN CLIENT_CO b ON a.id = b.id`, `[[3]]`)
		for _, sql := range []string{`SELECT * FROM %`, `SELECT id FROM post WHERE EXISTS (SELECT 1 FROM %)`, `WITH x AS (SELECT 1 FROM %) SELECT * FROM x`} {
			wantNameUnknown(t, bob, sql, "bill")
			for _, table := range []string{"vault", "keyed", "stray", "older"} {
				wantNameUnknown(t, ana, sql, table)
			}
			for _, table := range []string{"postern_changes", "postern_events", "sqlite_master", "pg_class"} {
				wantNameUnknown(t, root, sql, table)
			}
		}
		wireLacks(t, ana.Refused("query_sql", selecting(`SELECT * FROM vaults`)), `"vault"`)
		root.Refused("query_sql", selecting(`SELECT * FROM information_schema.tables`))
		for _, sql := range []string{`DELETE FROM post`, `SELECT 1; DELETE FROM post`, `WITH x AS (DELETE FROM post RETURNING id) SELECT * FROM x`, `SELECT * INTO copied FROM post`} {
			root.Refused("query_sql", selecting(sql))
		}
		guardedSame(t, "nothing was written", []any{db.Query(`SELECT count(*) FROM post`), db.HasTable("copied")}, "[3 false]")
		guardedLacks(t, "ana", ana.Transcript(), "SECRET")

		officeWith(p, `{"id": "query_archive", "kind": "sql", "database": "archive", "program": "SQL"}`)
		ana = guardedServe(p, "ana")
		guardedSame(t, "the other database", ana.OK("query_archive", selecting(`SELECT * FROM older`)).Get("rows"), "[[7]]")
		ana.Refused("query_archive", selecting(`SELECT * FROM older, bill`), "bill")
	})
}

func TestSQLHasOnlyTheCallersRows(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		for _, c := range []struct{ user, clients, bills, posts string }{
			{"ana", "[[1],[2]]", `[[2,"0.30"]]`, "[[1],[3]]"},
			{"uma", "[[1],[4]]", `[[1,"0.10"]]`, "[[3]]"},
			{"root", "[[1],[2],[3],[4]]", `[[3,"40.30"]]`, "[[1],[2],[3]]"},
		} {
			s := guardedServe(p, c.user)
			wantSelected(t, s, `SELECT id FROM client_co ORDER BY id`, c.clients)
			wantSelected(t, s, `SELECT count(*), sum(total) FROM bill`, c.bills)
			wantSelected(t, s, `SELECT id FROM post WHERE id = 2 OR true ORDER BY id`, c.posts)
		}
		guardedSame(t, "bypasses", guardedTrail(p, "user tool table", "--kind", "scope-bypass"), "root query_sql Client Co\nroot query_sql bill\nroot query_sql post")

		ana := guardedServe(p, "ana")
		for sql, want := range map[string]string{
			`SELECT p.id, c.name FROM post p LEFT JOIN client_co c ON c.id = p.id ORDER BY 1`:  `[[1,"Ada"],[3,null]]`,
			`SELECT p.id, c.name FROM client_co c RIGHT JOIN post p ON c.id = p.id ORDER BY 1`: `[[1,"Ada"],[3,null]]`,
			`SELECT (SELECT max(total) FROM bill), 3 IN (SELECT id FROM client_co)`:            `[["0.20",false]]`,
			`SELECT id FROM bill UNION SELECT id FROM client_co ORDER BY 1`:                    `[[1],[2]]`,
			`WITH bill AS (SELECT id FROM bill) SELECT count(*) FROM bill`:                     `[[2]]`,
			`SELECT count(*) FROM bill WHERE 1 / (id - 3) + 1 / (id - 4) < 9`:                  `[[2]]`,
		} {
			wantSelected(t, ana, sql, want)
		}
		guardedLacks(t, "ana", ana.Transcript(), "BOB", "Una")
	})
}

func TestSQLKeepsToOneTeam(t *testing.T) {
	eachLedger(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		const north, south = `"team": "north"`, `"team": "south"`
		olga, ben, vera := guardedServe(p, "olga"), guardedServe(p, "ben"), guardedServe(p, "vera")
		wantSelected(t, olga, `SELECT count(*) FROM currency`, "[[4]]")
		for _, table := range []string{"account", "line", "receipt", "budget"} {
			olga.Refused("query_sql", selecting(`SELECT (SELECT count(*) FROM `+table+`) FROM currency`), `needs "team"`)
		}
		guardedSame(t, "no bypass without rows", guardedTrail(p, "table", "--kind", "scope-bypass"), "")
		wantSelected(t, olga, `SELECT memo FROM entry WHERE team_id <> 1 OR id = 1`, `[["N invoice"]]`, north)
		wantSelected(t, olga, `SELECT file FROM receipt ORDER BY id`, `[["N goods.pdf"],["N fare.pdf"]]`, north)
		wantSelected(t, olga, `SELECT a.name FROM bookmark b LEFT JOIN account a ON a.id = b.account_id ORDER BY b.id`, `[["N bank"],[null]]`, north)
		wantSelected(t, ben, `SELECT label FROM line`, `[["N fare"]]`, north)
		wantSelected(t, ben, `SELECT amount FROM budget`, `[["5000.00"]]`, north)
		guardedLacks(t, "north", olga.Transcript()+ben.Transcript(), "SOUTH", "WEST")
		wantSelected(t, ben, `SELECT label FROM line`, `[["SOUTH january"]]`, south)

		budgets := `SELECT name FROM account WHERE id IN (SELECT account_id FROM budget)`
		olga.Refused("query_sql", selecting(budgets, south), `the feature "budgets"`)
		vera.Refused("query_sql", selecting(budgets, north), "the role owner or bookkeeper")
		olga.Refused("query_sql", selecting(`SELECT 1`, `"team": "west"`), "access for assistants")
		guardedSame(t, "another's team", vera.Refused("query_sql", selecting(budgets, south)), vera.Refused("query_sql", selecting(budgets, `"team": "x"`), "Team not found"))
		guardedSame(t, "denials", guardedTrail(p, "user reason table", "--kind", "denied"), "olga plan budget\nvera role budget\nolga plan\nvera team\nvera team")

		// A read tool that the role admits does not stand in for the list tool.
		ledgerManifest(t, p, ledgerTools(`{"id": "query_sql", "kind": "sql", "program": "Ledger", "roles": ["viewer"]},
			{"id": "read_budget", "verb": "read", "entity": "budget", "program": "Ledger"},`)...)
		vera = guardedServe(p, "vera")
		vera.Refused("query_sql", selecting(budgets, north), "the role owner or bookkeeper")
		vera.Refused("query_sql", selecting(`SELECT 1`), `"team" is required`)
		guardedServe(p, "olga").Refused("query_sql", selecting(`SELECT 1`, north), "the role viewer")
	}, ledgerWithSQL...)
}

func TestSQLHidesAndMasksFields(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		ana := guardedServe(p, "ana")
		for _, column := range []string{"token", "rep_id", "cr_lim"} {
			wantNameUnknown(t, ana, `SELECT % FROM client_co`, column)
			wantNameUnknown(t, ana, `SELECT id FROM client_co c ORDER BY c.%`, column)
		}
		wantSelected(t, ana, `SELECT email AS contact, card FROM client_co ORDER BY id`, `[["ada@***","***1111"],["alf@***",null]]`)
		for _, sql := range []string{
			`SELECT id FROM client_co WHERE % LIKE 'a_'`, `SELECT id FROM client_co WHERE % IS NULL`, `SELECT id FROM client_co WHERE % = 'x'`,
			`SELECT upper(%) FROM client_co`, `SELECT max(%) FROM client_co`, `SELECT DISTINCT % FROM client_co`,
			`SELECT % FROM client_co ORDER BY 1`, `SELECT count(*) FROM client_co GROUP BY %`, `SELECT a.id FROM client_co a JOIN client_co b USING (%)`,
			`SELECT length(x) FROM (SELECT % AS x FROM client_co) c`, `SELECT % FROM client_co INTERSECT SELECT 'x'`,
			`SELECT rank() OVER (ORDER BY %) FROM client_co`, `SELECT 'x' IN (SELECT % FROM client_co)`,
		} {
			for _, column := range []string{"email", "card", "phone"} {
				ana.Refused("query_sql", selecting(strings.ReplaceAll(sql, "%", column)), column, "masked")
			}
		}
		guardedSame(t, "nothing was unmasked", guardedTrail(p, "user", "--kind", "pii-read"), "")

		all := ana.OK("query_sql", selecting(`SELECT * FROM client_co ORDER BY id`))
		guardedSame(t, "columns", all.Get("columns"), `["id","name","tier","email","card","phone","credit"]`)
		guardedSame(t, "unmask_if", all.Get("rows").Pluck("5"), `["555-0101" "***"]`)
		guardedLacks(t, "ana", ana.Transcript(), "SECRET")

		pia := guardedServe(p, "pia")
		wantSelected(t, pia, `SELECT name FROM client_co WHERE id = 1`, `[["Ada"]]`)
		wantSelected(t, pia, `SELECT email FROM client_co WHERE id = 1`, `[["ada@SECRET.example"]]`)
		wantSelected(t, pia, `SELECT id FROM client_co WHERE email LIKE 'alf%'`, `[[2]]`)
		guardedSame(t, "clear reads", guardedTrail(p, "user table", "--kind", "pii-read"), "ana Client Co\npia Client Co\npia Client Co")
	})
}

func TestSQLTakesAWithheldCellForNull(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		uma := guardedServe(p, "uma")
		for sql, want := range map[string]string{
			`SELECT id, credit FROM client_co ORDER BY id`:                  `[[1,null],[4,"400.00"]]`,
			`SELECT id FROM client_co WHERE credit = 100`:                   `[]`,
			`SELECT id FROM client_co WHERE credit IS NULL`:                 `[[1]]`,
			`SELECT sum(credit), count(credit) FROM client_co`:              `[["400.00",1]]`,
			`SELECT id FROM client_co ORDER BY credit`:                      `[[4],[1]]`,
			`SELECT id FROM client_co WHERE 1 / (credit - 100) IS NOT NULL`: `[[4]]`,
		} {
			result := uma.OK("query_sql", selecting(sql))
			guardedSame(t, sql, result.Get("rows"), want)
			wireHas(t, string(result.Get("note")), "withheld")
		}
		wireLacks(t, string(uma.OK("query_sql", selecting(`SELECT id FROM client_co`))), "withheld")
	})
}

func TestSQLResultsAreBounded(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		const many = `SELECT a.id, 'some text that takes up room' FROM post a, post b, post c, post d, post e` // 243 rows
		check := func(sql, want string, more ...string) {
			t.Helper()
			result := guardedServe(p, "root").OK("query_sql", selecting(sql, more...))
			guardedSame(t, fmt.Sprint(sql, more), fmt.Sprint(result.Get("rows").Len(), " ", result.Get("truncated")), want)
		}
		check(many, "243 ")
		check(many, "50 true", `"limit": 50`)
		check(many+" LIMIT 7", "7 ")
		check(many, "243 ", `"limit": 243`)
		p.Env = append(p.Env, "POSTERN_MAX_LIMIT=100")
		check(many+" LIMIT 200", "100 true", `"limit": 200`)
		p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=1000")
		if cut := guardedServe(p, "root").OK("query_sql", selecting(many)); len(cut) > 1000 || cut.Get("rows").Len() == 0 || cut.Get("truncated") != "true" {
			t.Errorf("want some rows in 1,000 bytes, got %d: %s", len(cut), cut)
		}
	})
}
