package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestSQLIsAuditedWithoutItsLiterals(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		long := `SELECT c.name /* PRIVATE */ FROM client_co c JOIN bill b ON b.client_id = c.id WHERE b.total < 987654 AND c.name <> $1` +
			strings.Repeat(` AND c.name <> 'PRIVATE'`, 40) + ` ORDER BY b.total DESC -- PRIVATE`
		ana := guardedServe(p, "ana")
		wantSelected(t, ana, long, `[["Alf"],["Ada"]]`, `"params": ["PRIVATE"]`)
		guardedServe(p, "bob").OK("query_sql", selecting(`SELECT id FROM post`))

		trail := p.MustRun("audit", "--json")
		wireLacks(t, trail, "PRIVATE", "987654")
		guardedSame(t, "the trail", guardedTrail(p, "kind user tool"), "sql ana query_sql\nsql bob query_sql")
		entry := testkit.JSON(trail).Get("0")
		guardedSame(t, "tables", entry.Get("tables").Each(), `["Client Co" "bill"]`)
		wireHas(t, entry.Get("detail").Str(), "SELECT c.name", "ORDER BY b.total DESC")
		for filter, want := range map[string]string{
			"--table=bill": "ana", "--table=client_co": "ana", "--table=post": "bob", "--table=vault": "", "--limit=1": "bob",
			"--user=ana": "ana", "--user=bob": "bob", "--user=uma": "", "--user=root": "ana\nbob",
		} {
			guardedSame(t, filter, guardedTrail(p, "user", filter), want)
		}
		wireHas(t, p.MustRun("audit", "--table", "bill"), "Client Co,bill", "SELECT c.name", "ORDER BY b.total DESC")
		guardedSame(t, "list_changes", ana.OK("list_changes", "").Get("changes"), "[]")
		wireHas(t, signIn(t, p, "--user", "root").get("activity?kind=sql&table=bill"), "Client Co, bill", "ORDER BY b.total DESC")
		wireLacks(t, signIn(t, p, "--user", "bob").get("activity?kind=sql"), "c.name", "Client Co")

		ana.Refused("query_sql", selecting(`SELECT secret FROM post WHERE id = "PRIVATE"`), "no column")
		trail = p.MustRun("audit", "--json")
		wireHas(t, trail, "SELECT secret FROM post WHERE id = ?")
		wireLacks(t, trail, "PRIVATE")
	})
}

func TestSQLCommand(t *testing.T) {
	eachOffice(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec("UPDATE \"Client Co\" SET name = 'A\x1b[2J\tf' WHERE id = 2")
		const clients = `SELECT id, name, card FROM client_co WHERE id >= $1 ORDER BY id`
		out := p.Run("sql", clients, "1", "--user", "ana")
		guardedSame(t, "the table", out.Stdout+out.Stderr, "id  name               card\n1   Ada                ***1111\n2   A\\u001b[2J\\u0009f  NULL\n")
		out = p.Run("sql", clients, "1", "--user", "ana", "--limit", "1")
		if strings.Count(out.Stdout, "\n") != 2 || out.Stderr == "" {
			t.Errorf("want one row, and word of the rest on stderr, got %+v", out)
		}
		guardedSame(t, "JSON", p.MustRun("sql", `SELECT sum(total) AS due FROM bill`, "--user", "ana", "--json"), `{"columns":["due"],"rows":[["0.30"]]}`+"\n")
		for want, args := range map[string][]string{
			"bill":                        {"--user", "bob"},
			`may not use the sql tool`:    {"--user", "lis"},
			`has no sql tool "list_bill"`: {"--user", "ana", "--tool", "list_bill"},
		} {
			if out := p.Run(append([]string{"sql", `SELECT * FROM bill`}, args...)...); out.Code == 0 || out.Stdout != "" || !strings.Contains(out.Stderr, want) {
				t.Errorf("%s: want a failure with %s, got %+v", args, want, out)
			}
		}
	})
}

func TestSQLCommandInATeam(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("sqlite").Exec(ledgerFile(t, "ledger.sql"))
	args := []string{"sql", "SELECT label FROM line", "--user", "ben", "--team", "south"}
	ledgerManifest(t, p)
	wireHas(t, p.Run(args...).Stderr, `no sql tool: add { "id": "query_sql"`)
	ledgerManifest(t, p, ledgerWithSQL...)
	guardedSame(t, "lines", p.MustRun(args...), "label\nSOUTH january\n")
}

func TestPolicyTestsCallSQL(t *testing.T) {
	p := sqliteOffice(t)
	run := func(user, arguments, expect string) testkit.Output {
		p.Write("sql.policy.json", `{"format": 1, "cases": [{"name": "sql", "user": "`+user+`", "tool": "query_sql", "arguments": `+arguments+`, "expect": `+expect+`}]}`)
		return p.Run("test")
	}
	const names, notBobs = `SELECT name FROM client_co ORDER BY id`, `{"present": "Ada", "absent": "BOB"}`
	guardedSame(t, "ana's", run("ana", selecting(names), notBobs).Code, "0")
	guardedSame(t, "a denial", run("den", selecting(names), `{"refused": true, "reason": "matrix"}`).Code, "0")
	wireHas(t, run("root", selecting(names), notBobs).Stdout, `Expected "BOB" to be absent`)
	wireHas(t, run("root", selecting(names, `"limit": 1`), notBobs).Stdout, "cannot be shown to be absent")
	guardedSame(t, "the trail", guardedTrail(p, "kind"), "")
}
