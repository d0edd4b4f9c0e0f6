package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// questionShop has clients and their bills, each with an owner of its own. Whatever ana must not learn holds "secret".
func questionShop(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE vault (id integer PRIMARY KEY, name varchar(20));
		CREATE TABLE client (id integer PRIMARY KEY, name varchar(20), email varchar(40), card varchar(20), pin varchar(20), vault_id integer,
			rep integer, deleted_at date, FOREIGN KEY (vault_id) REFERENCES vault (id));
		CREATE TABLE bill (id bigint PRIMARY KEY, client_id integer, total decimal(8,2), memo varchar(20), cost varchar(20),
			rep integer, deleted_at date, FOREIGN KEY (client_id) REFERENCES client (id));
		INSERT INTO vault VALUES (1, 'secret');
		INSERT INTO client VALUES (1, 'mine', 'a@secret.example', 'secret1234', 'secret', 1, 1, NULL),
			(2, 'secret', NULL, NULL, NULL, 1, 2, NULL), (3, 'secret', NULL, NULL, NULL, 1, 1, '2020-01-01');
		INSERT INTO bill VALUES (1, 1, 1, 'secret', 'secret', 1, NULL), (2, 2, 2, NULL, NULL, 1, NULL), (3, 3, 4, NULL, NULL, 1, NULL),
			(4, 1, 8, NULL, NULL, 2, NULL), (5, 1, 16, NULL, NULL, 1, '2020-01-01')`)
	guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("vault", "id integer", "name text")+
		guardedFields("client", "id integer", "name text", `email text "pii": true`, `card text "mask": "last4", "lookup": true`, `pin text "expose": false`, "vault_id integer")+
		guardedFields("bill", "id integer", "client_id integer", "total decimal(8,2)", `memo text "mask": "full"`)+`},
		"scope": {"vault": {"exempt": true}, "client": {"owner_column": "rep"}, "bill": {"owner_column": "rep"}},`,
		aggregateTools("client", "bill", "vault")+`{"id": "list_vault", "verb": "list", "entity": "vault", "program": "All"},`, "client", "bill")
}

func TestQuestionsKeepScopeOnEveryTable(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		questionShop(p, db)
		s := guardedServe(p, "ana")
		for _, c := range [][3]string{
			{"list_bill", `"columns": ["id", "client.name", "client.email", "client.card"], "format": "table"`, `[[1,"mine","a@***","***1234"],[2,null,null,null],[3,null,null,null]]`},
			{"list_bill", `"columns": ["id"], "include": ["client"]`,
				`[{"id":1,"client":{"id":1,"name":"mine","email":"a@***","card":"***1234","vault_id":1}},{"id":2,"client":null},{"id":3,"client":null}]`},
			{"list_client", `"columns": ["id"], "include": ["bill"]`, `[{"id":1,"bill":[{"id":1,"client_id":1,"total":"1.00","memo":"***"}]}]`},
			{"list_bill", `"columns": ["id", "client.id", "client.bill.id", "client.bill.client.email"], "include": ["client.bill.client"], "limit": 2`,
				`[{"id":1,"client":{"id":1,"bill":[{"id":1,"client":{"email":"a@***"}}]}},{"id":2,"client":null}]`},
			{"list_bill", `"filters": {"client.name": "secret"}`, `[]`},
			{"list_bill", `"columns": ["id"], "filters": {"client.card": "secret1234"}`, `[{"id":1}]`},
			{"list_bill", `"columns": ["id"], "order": "client.name desc", "format": "table"`, `[[1],[3],[2]]`},
			{"list_bill", `"columns": ["id"], "any": [{"field": "id", "op": ">", "value": 3}, {"field": "client.id", "op": "is_null"}], "format": "table"`, `[[2],[3]]`},
			{"list_client", `"where": [{"field": "bill.total", "op": ">", "value": 1}]`, `[]`},
			{"list_bill", `"columns": ["id"], "where": [{"field": "client.bill.id", "op": "not_null"}]`, `[{"id":1}]`},
			{"aggregate_bill", `"group_by": ["client.name"], "metrics": [{"fn": "sum", "field": "total"}, {"fn": "max", "field": "client.name"}], "format": "table"`,
				`[[null,"6.00",null],["mine","1.00","mine"]]`},
		} {
			wantExactly(t, c[1], s.OK(c[0], "{"+c[1]+"}").Get("rows"), c[2])
		}
		wantExactly(t, "a read", s.OK("read_bill", `{"id": 2, "columns": ["id"], "include": ["client"]}`), `{"id":2,"client":null}`)
		wireLacks(t, s.Transcript(), "secret")

		guardedServe(p, "root").OK("list_bill", `{"include": ["client"]}`)
		wireHas(t, guardedTrail(p, "user kind table"), "root scope-bypass bill", "root scope-bypass client")
	})
}

func TestQuestionsCannotProbe(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		questionShop(p, db)
		s := guardedServe(p, "ana")
		uses := [][2]string{
			{"list_bill", `{"columns": ["@"]}`}, {"list_bill", `{"filters": {"@": "x"}}`}, {"list_bill", `{"order": "@"}`},
			{"list_bill", `{"where": [{"field": "@", "op": "starts_with", "value": "x"}]}`}, {"list_bill", `{"any": [{"field": "@", "op": "is_null"}]}`},
			{"list_client", `{"where": [{"field": "bill.@", "op": ">", "value": "x"}]}`}, {"aggregate_bill", `{"group_by": ["@"]}`},
			{"aggregate_bill", `{"metrics": [{"fn": "min", "field": "@"}]}`}, {"aggregate_bill", `{"metrics": [{"fn": "count", "field": "@"}]}`},
			{"aggregate_bill", `{"metrics": [{"fn": "count_distinct", "field": "@"}]}`},
		}
		for i, use := range uses {
			refusal := func(path string, want string) string {
				return s.Refused(use[0], strings.Replace(use[1], "@", path, 1), want)
			}
			for path, name := range map[string]string{"client.pin": "pin", "client.rep": "rep", "cost": "cost", "client.vault.name": "vault"} {
				wireEqual(t, use[1], strings.ReplaceAll(refusal(path, "has no"), name, "zzzzz"), refusal(strings.Replace(path, name, "zzzzz", 1), "has no"))
			}
			if i > 0 {
				refusal("client.email", "masked")
				refusal("memo", "masked")
			}
			if i > 1 {
				refusal("client.card", "masked")
			}
		}
		s.Refused("list_client", `{"include": ["vault"]}`, "has no relation")
		s.Refused("read_bill", `{"id": 1, "include": ["client"], "columns": ["client.pin"]}`, "has no field")
		s.Refused("list_client", `{"include": ["bill"], "columns": ["bill.cost"]}`, "has no field")
		wireEqual(t, "relations", skillsJoin(s.OK("describe_resource", `{"slug": "client"}`).Get("relations").Pluck("name")), "bill")
		wireLacks(t, s.Transcript(), "secret")
		wantExactly(t, "with the tool", guardedServe(p, "root").OK("read_client", `{"id": 1, "columns": ["vault.id"]}`), `{"vault.id":1}`)
	})
}

// questionTree serves a table whose rows name a parent among themselves, through the relations "up" and "node_by_up".
func questionTree(p *testkit.Project, db *testkit.Database, n int, row func(i int) string) *testkit.Session {
	db.Exec(`CREATE TABLE node (id integer PRIMARY KEY, up_id integer, body text, day {datetime})`)
	insertListedRows(db, "node", n, row)
	guardedManifest(p, `"fields": {`+guardedFields("node", "id integer", `up_id integer "references": "node.id"`, "body text", "day datetime")+`},`,
		aggregateTools("node")+`{"id": "list", "verb": "list", "entity": "node", "program": "Data"},`, "node")
	return p.Serve()
}

func TestQuestionLimits(t *testing.T) {
	testkit.EachEngine(t, func(_ *testing.T, p *testkit.Project, db *testkit.Database) {
		s := questionTree(p, db, 3, func(i int) string { return fmt.Sprint(i, ", 1, 'a', NULL") })
		times := func(n int, item string) string { return strings.TrimSuffix(strings.Repeat(item+",", n), ",") }
		where := func(n int, condition string) string { return `{"where": [` + times(n, condition) + `]}` }
		among := func(field string, n int, item string) string {
			return `{"field": "` + field + `", "op": "in", "values": [` + times(n, item) + `]}`
		}
		for _, c := range []struct {
			tool string
			most int
			args func(n int) string
		}{
			{"list", 50, func(n int) string { return where(n, among("body", 500, `"a"`)) }},
			{"list", 50, func(n int) string { return where(n, among("day", 500, `"2021-01-01T10:00:00"`)) }},
			{"list", 500, func(n int) string { return where(1, among("id", n, "1")) }},
			{"list", 1000, func(n int) string {
				return where(1, `{"field": "body", "op": "contains", "value": "`+strings.Repeat("é", n)+`"}`)
			}},
			{"list", 4, func(n int) string { return `{"order": "` + strings.Repeat("up.", n) + `id"}` }},
			{"list", 4, func(n int) string { return where(1, among(strings.Repeat("node_by_up.", n)+"id", 1, "1")) }},
			{"list", 4, func(n int) string { return `{"include": ["` + strings.Repeat("node_by_up.", n-1) + `up"]}` }},
			{"list", 16, func(n int) string { return where(n, among("node_by_up.id", 1, "1")) }},
			{"list", 8, func(n int) string {
				return `{"order": "` + strings.Join(strings.Fields("body day up_id up.id up.body up.day up.up_id up.up.id id")[:n], ",") + `"}`
			}},
			{"list", 100, func(n int) string { return fmt.Sprintf(`{"include": ["node_by_up"], "include_limit": %d}`, n) }},
			{"aggregate_node", 20, func(n int) string { return `{"metrics": [` + times(n, `{"fn": "count"}`) + `]}` }},
			{"aggregate_node", 8, func(n int) string { return `{"group_by": [` + times(n, `"body"`) + `]}` }},
		} {
			s.OK(c.tool, c.args(c.most))
			s.Refused(c.tool, c.args(c.most+1), fmt.Sprint(c.most))
		}
		for _, c := range [][3]string{
			{"list", `{"order": "node_by_up.id"}`, "only in a condition"},
			{"list", `{"include": ["node_by_pu"]}`, `"node_by_up"`},
			{"list", `{"include": [""]}`, "no relation"},
			{"list", `{"columns": ["up."]}`, "no field"},
			{"list", `{"where": [{"field": "id", "op": "~", "value": 1}]}`, "no op"},
			{"list", `{"where": [{"field": "id", "op": "between", "values": [1]}]}`, "between"},
			{"list", `{"where": [{"field": "id", "op": "in", "values": [1, null]}]}`, "is_null"},
			{"list", `{"where": [{"field": "id", "op": "=", "value": null}]}`, "is_null"},
			{"list", `{"where": [{"field": "id", "op": "contains", "value": "1"}]}`, "only on text"},
			{"list", `{"format": "csv"}`, "table"},
			{"aggregate_node", `{"metrics": [{"fn": "sum", "field": "body"}]}`, "no sum"},
			{"aggregate_node", `{"metrics": [{"fn": "sum"}]}`, "needs a field"},
			{"aggregate_node", `{"metrics": [{"fn": "sum", "field": "node_by_up.id"}]}`, "only in a condition"},
			{"aggregate_node", `{"group_by": ["day:week"]}`, ":month"},
			{"aggregate_node", `{"group_by": ["id:year"]}`, "only a date"},
			{"aggregate_node", `{"order": "body"}`, `"count"`},
		} {
			s.Refused(c[0], c[1], c[2])
		}
	})
}

func TestIncludeFitsTheResult(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		// Rows 1 to 12 have about ten children each. Those of row 5 are too large for one result, and so is row 7.
		p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=3000")
		s := questionTree(p, db, 130, func(i int) string {
			size := 20
			if i%12 == 4 && i > 12 || i == 7 {
				size = 4000
			}
			return fmt.Sprintf("%d, %d, '%s', NULL", i, 1+i%12, strings.Repeat("x", size))
		})
		for _, include := range []string{`"node_by_up"`, `"up", "node_by_up.node_by_up"`, `"up.node_by_up"`} {
			wireEqual(t, include, followCursors(t, s, `"include": [`+include+`]`, 3000), countingIDs(130))
		}
		row := s.OK("read_node", `{"id": 5, "include": ["node_by_up"]}`)
		wireEqual(t, "a read fits", len(row) <= 3000, true)
		wireHas(t, string(row), "[cut, 4000 bytes in all]")
		row = s.OK("read_node", `{"id": 7, "include": ["node_by_up"], "columns": ["body", "node_by_up.id"]}`)
		wireEqual(t, "children of a row that is cut", row.Get("node_by_up").Len(), 11)
		wantExactly(t, "the first children", s.OK("read_node", `{"id": 2, "include": ["node_by_up"], "columns": ["id", "node_by_up.id"], "include_limit": 2}`),
			`{"id":2,"node_by_up":[{"id":1},{"id":13}],"node_by_up_truncated":true}`)
	})
}

func TestIncludeAtScale(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		p.Env = append(p.Env, "POSTERN_MAX_LIMIT=2000", "POSTERN_MAX_RESULT_BYTES=200000")
		s := questionTree(p, db, 1100, func(i int) string { return fmt.Sprint(i, ", ", 1101-i, ", NULL, NULL") })
		rows := s.OK("list", `{"limit": 2000, "include": ["node_by_up"], "columns": ["up_id", "node_by_up.id"]}`).Get("rows").Each()
		wireEqual(t, "rows", len(rows), 1100)
		for _, row := range rows {
			wantExactly(t, "children", row.Get("node_by_up"), `[{"id":`+string(row.Get("up_id"))+`}]`)
		}
		db.Exec(`UPDATE node SET body = '` + strings.Repeat("x", 60_000) + `' WHERE id > 800`)
		wireEqual(t, "rows that fit", s.OK("list", `{"limit": 300, "include": ["node_by_up"], "columns": ["id"]}`).Get("rows").Len(), 3)
		db.Exec(`UPDATE node SET up_id = 1 + id % 3 WHERE id > 800`)
		s.Refused("list", `{"limit": 3, "include": ["node_by_up"], "include_limit": 100, "columns": ["id"]}`, "too large", "include_limit")
	})
}

func TestCursorsHoldUnderInserts(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := questionTree(p, db, 6, func(i int) string { return fmt.Sprintf("%d, %d, 'b%d', NULL", 10*i, 10*(i/2), i) })
		const args = `{"order": "up.body desc", "include": ["node_by_up"], "limit": 3, "cursor": %s%s}`
		first := s.OK("list", fmt.Sprintf(args, "null", ""))
		wireEqual(t, "the first page", listedIDs(first), "60 50 40")
		db.Exec(`INSERT INTO node VALUES (45, 20, 'before', NULL), (35, 20, 'after', NULL), (1, 60, 'before', NULL); DELETE FROM node WHERE id = 40`)
		wireEqual(t, "the second page", listedIDs(s.OK("list", fmt.Sprintf(args, first.Get("next_cursor"), ""))), "35 30 20")
		s.Refused("list", fmt.Sprintf(args, first.Get("next_cursor"), `, "any": [{"field": "id", "op": "not_null"}]`), "other filters")
	})
}

func TestPatternsAreText(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		texts := []string{"50%", "505", "a_b", "AxB", `c\d`, "e!f", "ÉCOLE", "école", "ecole", "ЖУК", "ΟΔΟΣ", "οδος", "İZMİR"}
		s := questionTree(p, db, len(texts), func(i int) string { return fmt.Sprintf("%d, NULL, '%s', NULL", i, texts[i-1]) })
		for _, c := range [][3]string{
			{"contains", "%", "1"}, {"starts_with", "50%", "1"}, {"contains", "_", "3"}, {"starts_with", "A_", "3"}, {"contains", `\`, "5"}, {"contains", "!", "6"},
			{"like", "a_b", "3 4"}, {"like", `a\_b`, "3"}, {"like", `%\%`, "1"}, {"like", `c\\d`, "5"}, {"like", "E!F", "6"}, {"like", "_cole", "7 8 9"},
			{"starts_with", "éc", "7 8"}, {"contains", "École", "7 8"}, {"starts_with", "EC", "9"}, {"contains", "жу", "10"},
			{"contains", "ΟΔΟΣ", "11 12"}, {"contains", "οδος", "11 12"}, {"contains", "İZMİR", "13"}, {"=", "axb", ""}, {"=", "AxB ", ""},
		} {
			wireEqual(t, c[0]+" "+c[1], listedIDs(s.OK("list", fmt.Sprintf(`{"where": [{"field": "body", "op": %q, "value": %q}]}`, c[0], c[1]))), c[2])
		}
	})
}

func TestAggregatesAreExact(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		p.Env = append(p.Env, "TZ=Pacific/Kiritimati")
		zone := map[string]string{"sqlite": "Z", "postgres": "Z"}[db.Engine]
		db.Exec(`CREATE TABLE fact (id integer PRIMARY KEY, price decimal(8,2), big bigint, ratio {double}, paid boolean, clock {datetime}, moment {instant}, count integer);
			INSERT INTO fact VALUES (1, 0.1, 9223372036854775807, 0.5, TRUE, '2021-12-31 23:59:59', '2021-12-31 23:59:59` + zone + `', 7),
				(2, 0.2, 9223372036854775807, 0.25, FALSE, '2022-01-01 00:00:00', '2022-01-01 00:00:00` + zone + `', 7),
				(3, NULL, 9007199254740992, NULL, TRUE, NULL, NULL, 7), (4, NULL, 1, NULL, NULL, NULL, NULL, 7)`)
		guardedManifest(p, `"fields": {`+guardedFields("fact", "id integer", "price decimal(8,2)", "big bigint", "ratio double", "paid boolean",
			"clock datetime", "moment timestamptz", "count integer")+`},`, aggregateTools("fact"))
		s := p.Serve()
		of := func(fn, field string) string { return fmt.Sprintf(`"metrics": [{"fn": %q, "field": %q}]`, fn, field) }
		const late, none = `, "where": [{"field": "id", "op": ">", "value": 2}]`, `, "filters": {"id": 0}`
		for _, c := range [][2]string{
			{of("sum", "price"), `[["0.30"]]`}, {of("avg", "price"), `[["0.15"]]`},
			{of("sum", "big"), `[["18455751272964292607"]]`}, {of("sum", "big") + late, `[["9007199254740993"]]`}, {of("max", "big"), `[["9223372036854775807"]]`},
			{of("sum", "id"), `[[10]]`}, {of("avg", "id"), `[[2.5]]`}, {of("sum", "ratio"), `[[0.75]]`}, {of("avg", "ratio"), `[[0.375]]`},
			{of("sum", "price") + late, `[[null]]`}, {of("avg", "ratio") + none, `[[null]]`}, {of("count", "price") + none, `[[0]]`},
			{of("max", "moment"), `[["2022-01-01T00:00:00Z"]]`}, {of("count_distinct", "paid"), `[[2]]`},
			{`"group_by": ["paid"]`, `[[null,1],[false,1],[true,2]]`}, {`"group_by": ["paid"]` + none, `[]`},
			{`"group_by": ["big"], "order": "big desc", "limit": 2`, `[["9223372036854775807",2],["9007199254740992",1]]`},
			{of("sum", "big") + `, "group_by": ["paid"], "order": "sum_big desc"`, `[[true,"9232379236109516799"],[false,"9223372036854775807"],[null,1]]`},
			{of("avg", "ratio") + `, "group_by": ["paid"], "order": "avg_ratio desc"`, `[[true,0.5],[false,0.25],[null,null]]`},
			{`"group_by": ["clock:year", "moment:year"]`, `[[null,null,2],["2021","2021",1],["2022","2022",1]]`},
			{`"group_by": ["clock:day", "moment:month"], "order": "clock desc"`, `[["2022-01-01","2022-01",1],["2021-12-31","2021-12",1],[null,null,2]]`},
		} {
			wantExactly(t, c[0], s.OK("aggregate_fact", `{"format": "table", `+c[0]+`}`).Get("rows"), c[1])
		}
		wantExactly(t, "a field named count", s.OK("aggregate_fact", `{"group_by": ["count"]}`).Get("rows"), `[{"count":7,"count_2":4}]`)
	})
}

func TestIncludeKeepsNamesApart(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE post (id integer PRIMARY KEY, tag_truncated integer); CREATE TABLE tag (id integer PRIMARY KEY, post integer);
			INSERT INTO post VALUES (1, 9); INSERT INTO tag VALUES (1, 1), (2, 1)`)
		guardedManifest(p, `"fields": {`+guardedFields("post", "id integer", "tag_truncated integer")+
			guardedFields("tag", "id integer", `post integer "references": "post.id"`)+`},`, "", "post", "tag")
		s := p.Serve()
		wantExactly(t, "a parent", s.OK("read_tag", `{"id": 1, "include": ["post"]}`), `{"id":1,"post":1,"post_included":{"id":1,"tag_truncated":9}}`)
		wantExactly(t, "children", s.OK("read_post", `{"id": 1, "include": ["tag"], "include_limit": 1}`),
			`{"id":1,"tag_truncated":9,"tag_included":[{"id":1,"post":1}],"tag_included_truncated":true}`)
	})
}

// A reference to a column that is not unique must not repeat rows, or sums would be wrong.
func TestAmbiguousParentIsRefused(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE rate (id integer PRIMARY KEY, code varchar(3), iso varchar(3) UNIQUE); CREATE TABLE fee (id integer PRIMARY KEY, code varchar(3), iso varchar(3));
			INSERT INTO rate VALUES (1, 'a', 'x'), (2, 'a', 'y'); INSERT INTO fee VALUES (1, 'a', 'y')`)
		guardedManifest(p, `"fields": {`+guardedFields("rate", "id integer", "code text", "iso text")+
			guardedFields("fee", "id integer", `code text "references": "rate.code"`, `iso text "references": "rate.iso"`)+`},`, aggregateTools("fee"), "rate", "fee")
		s := p.Serve()
		s.Refused("aggregate_fee", `{"filters": {"code.code": "a"}, "group_by": ["code.code"]}`, "not unique")
		s.Refused("list_fee", `{"include": ["code"]}`, "not unique")
		wantExactly(t, "a unique column", s.OK("list_fee", `{"columns": ["iso.id"]}`).Get("rows"), `[{"iso.id":2}]`)
	})
}
