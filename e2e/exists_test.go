package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// tested spells a condition. One value goes in value, and more in values.
func tested(field, op string, values ...string) string {
	operand := ""
	if len(values) == 1 {
		operand = fmt.Sprintf(`, "value": %q`, values[0])
	} else if len(values) > 1 {
		operand = `, "values": ["` + strings.Join(values, `", "`) + `"]`
	}
	return fmt.Sprintf(`{"field": %q, "op": %q%s}`, field, op, operand)
}

func relates(op, relation string, where ...string) string {
	return fmt.Sprintf(`{"field": %q, "op": %q, "where": [%s]}`, relation, op, strings.Join(where, ", "))
}

func withSome(relation string, where ...string) string { return relates("exists", relation, where...) }
func withNo(relation string, where ...string) string {
	return relates("not_exists", relation, where...)
}

func whereAll(conditions ...string) string {
	return `"where": [` + strings.Join(conditions, ", ") + `]`
}
func whereAny(conditions ...string) string { return `"any": [` + strings.Join(conditions, ", ") + `]` }

// existsShop adds to questionShop. Ana sees the clients 1 and 4 to 7. Of those, 5 has only bills that she cannot see,
// and 6 has none.
func existsShop(p *testkit.Project, db *testkit.Database) {
	questionShop(p, db)
	db.Exec(`INSERT INTO client (id, name, rep) VALUES (4, 'two bills', 1), (5, 'unseen', 1), (6, 'none', 1), (7, NULL, 1);
		INSERT INTO bill (id, client_id, total, rep, deleted_at) VALUES (6, 4, 5, 1, NULL), (7, 4, 50, 1, NULL),
			(8, 5, 5, 2, NULL), (9, 5, 5, 1, '2020-01-01'), (10, NULL, 5, 1, NULL), (11, 7, NULL, 1, NULL)`)
}

func TestExistsCountsOnlyRowsInSight(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		existsShop(p, db)
		typed := guardedServe(p, "ana")
		p.Env = append(p.Env, "POSTERN_SURFACE=compact")
		compact := guardedServe(p, "ana")
		for _, c := range [][3]string{
			{"client", whereAll(tested("bill", "exists")), "1 4 7"},
			{"client", whereAll(tested("bill", "NOT EXISTS")), "5 6"},
			{"client", whereAll(tested("bill.total", ">", "10"), tested("bill.id", "=", "6")), "4"},
			{"client", whereAll(withSome("bill", tested("total", ">", "10"), tested("id", "=", "6"))), ""},
			{"client", whereAll(withSome("bill", tested("total", ">", "10"), tested("id", "=", "7"))), "4"},
			{"client", whereAll(withNo("bill", tested("total", ">", "2"))), "1 5 6 7"},
			{"client", whereAll(withSome("bill"), withNo("bill", tested("total", "<", "5"))), "4 7"},
			{"client", whereAny(withNo("bill"), tested("id", "=", "1")), "1 5 6"},
			{"client", whereAll(`{"field": "bill", "op": "exists", ` + whereAny(tested("total", "is_null"), tested("total", "=", "1")) + `}`), "1 7"},
			{"client", whereAll(withSome("bill", withSome("client", tested("card", "=", "secret1234")))), "1"},
			{"client", whereAll(withSome("bill", tested("client.name", "starts_with", "two"))), "4"},
			{"client", whereAll(withNo("bill.client", tested("name", "=", "mine"))), "4 5 6 7"},
			{"bill", whereAll(withSome("client")), "1 6 7 11"},
			{"bill", whereAll(withNo("client")), "2 3 10"},
			{"bill", whereAll(withSome("client", tested("name", "is_null"))), "11"},
			{"bill", whereAll(withSome("client", tested("name", "=", "secret"))), ""},
			{"bill", whereAll(withSome("client.bill", tested("total", "=", "50"))), "6 7"},
			{"bill", whereAll(withNo("client.bill", tested("total", ">", "5"))), "1 2 3 10 11"},
			{"client", whereAll(`{"field": "bill", "op": "not_exists", "value": "", "values": [], "where": null}`, `{"field": "id", "op": ">", "value": 5, "where": []}`), "6"},
		} {
			wireEqual(t, c[1], listedIDs(typed.OK("list_"+c[0], "{"+c[1]+"}")), c[2])
			folded := `{"resource": "` + c[0] + `", ` + c[1] + `}`
			wireEqual(t, "folded "+c[1], listedIDs(compact.OK("list_records", folded)), c[2])
			wireEqual(t, "the count of "+c[1], compact.OK("aggregate_records", folded).Get("rows.0.count").Int(), len(strings.Fields(c[2])))
		}
		wireEqual(t, "at level all", listedIDs(guardedServe(p, "root").OK("list_client", "{"+whereAll(withNo("bill"))+"}")), "6")
		wireHas(t, guardedTrail(p, "user kind table"), "root scope-bypass bill")
	})
}

func TestExistsKeepsToTheTeam(t *testing.T) {
	eachLedger(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		s := guardedServe(p, "olga")
		for team, want := range map[string]string{"north": `["EUR" "JPY" "USD"]`, "south": `["EUR" "PEN"]`} {
			guardedSame(t, team, s.OK("list_currency", `{"team": "`+team+`", `+whereAll(withSome("entry"))+`}`).Get("rows").Pluck("code"), want)
		}
		s.Refused("list_currency", "{"+whereAll(withNo("entry"))+"}", `needs "team"`)
	})
}

func TestExistsRefusals(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		existsShop(p, db)
		s := guardedServe(p, "ana")
		refusal := func(condition, want string) string {
			return s.Refused("list_client", "{"+whereAll(condition)+"}", want)
		}
		wireEqual(t, "a closed table", strings.ReplaceAll(refusal(withSome("vault"), "no relation"), "vault", "zzzzz"), refusal(withSome("zzzzz"), "no relation"))
		wireEqual(t, "a hidden field", strings.ReplaceAll(refusal(withSome("bill", tested("cost", "not_null")), "no field"), "cost", "zzzzz"),
			refusal(withSome("bill", tested("zzzzz", "not_null")), "no field"))
		refusal(withNo("bill", tested("memo", "=", "a")), "masked")
		refusal(withNo("bill", tested("client.card", "=", "a"))+", "+withNo("bill", tested("client.card", "=", "b")), "only one value")
		refusal(tested("bill", "exists", "false"), "takes no value")
		refusal(relates("not_null", "id", tested("id", "=", "1")), "Only exists and not_exists")
		refusal(withSome("bill", tested("id", "~", "1")), "In item 1 of where: In item 1 of where: There is no op")

		nested := func(n int) (condition string) {
			for i := n; i > 0; i-- {
				condition = withSome([]string{"client", "bill"}[i%2], condition)
			}
			return condition
		}
		wireEqual(t, "four deep", listedIDs(s.OK("list_client", "{"+whereAll(nested(4))+"}")), "1 4 7")
		refusal(nested(5), "at most 4 relations")
		refusal(nested(25), "at most 4 relations")
	})
}

func TestExistsBindsTheCursor(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		existsShop(p, db)
		s := guardedServe(p, "ana")
		large, late := tested("total", ">", "2"), tested("id", ">", "1")
		first := s.OK("list_client", `{"limit": 2, `+whereAll(withNo("bill", large, late))+`}`)
		next := func(condition string) string {
			return `{"limit": 2, "cursor": ` + string(first.Get("next_cursor")) + `, ` + whereAll(condition) + `}`
		}
		wireEqual(t, "pages", listedIDs(first)+", "+listedIDs(s.OK("list_client", next(withNo("bill", late, large)))), "1 5, 6 7")
		for _, other := range []string{
			withSome("bill", large, late), withNo("bill", large), withNo("bill", tested("total", ">", "3"), late),
			`{"field": "bill", "op": "not_exists", ` + whereAny(large, late) + `}`,
		} {
			s.Refused("list_client", next(other), "other filters")
		}
	})
}

func TestIsNullOnAChildPointsToNotExists(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		existsShop(p, db)
		s := guardedServe(p, "ana")
		for _, tool := range []string{"list_client", "aggregate_client"} {
			wireHas(t, s.OK(tool, "{"+whereAll(tested("bill.id", "is_null"))+"}").Get("note").Str(), `use not_exists on "bill"`)
			wireEqual(t, "a note where it can hold", s.OK(tool, "{"+whereAll(tested("bill.total", "is_null"))+"}").Get("note"), "")
		}
	})
}

func TestContainsFindsAnElement(t *testing.T) {
	const id = "0195f3a0-7c1e-7b2a-9d4e-3f5a6b7c8d9e"
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		columns := `tags {json}, sizes {json}, flags {json}, ids {json}, days {json}, prices {json}, codes {json}`
		rows := `(1, '["red", "dark blue"]', '[1, 20]', '[true]', '["` + id + `"]', '["2024-02-29"]', '[1.50]', '["a"]', NULL),
			(2, '["Red", null, "50%"]', '[2]', '[false]', '[]', '[]', '[]', '[]', NULL), (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`
		if db.Engine == "postgres" {
			columns = `tags varchar(20)[], sizes integer[], flags boolean[], ids uuid[], days date[], prices numeric[], codes text[]`
			rows = strings.NewReplacer("[", "{", "]", "}").Replace(rows)
		}
		db.Exec(`CREATE TABLE item (id integer PRIMARY KEY, ` + columns + `, loose text); INSERT INTO item VALUES ` + rows)
		guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("item", "id integer", "tags text[]", "sizes integer[]", "flags boolean[]", "ids uuid[]",
			"days date[]", "prices decimal[]", `codes text[] "mask": "full", "lookup": true`, "loose text[]")+`}, "scope": {"item": {"exempt": true}},`,
			`{"id": "red", "kind": "query", "entity": "item", "program": "Data", "query": {"filters": [["tags", "contains", "red"]]}},`, "item")
		s := guardedServe(p, "ana")
		args := func(field, element string) string { return "{" + whereAll(tested(field, "contains", element)) + "}" }
		for _, c := range [][3]string{
			{"tags", "red", "1"}, {"tags", "Red", "2"}, {"tags", "dark blue", "1"}, {"tags", "blue", ""}, {"tags", "%", ""}, {"tags", "50%", "2"}, {"tags", "null", ""},
			{"ids", strings.ToUpper(id), "1"}, {"days", "2024-02-29", "1"}, {"days", "2024-02-28", ""},
			{"sizes", "2", "2"}, {"sizes", "20.0", "1"}, {"flags", "true", "1"}, {"flags", "0", "2"},
		} {
			wireEqual(t, c[0]+" contains "+c[1], listedIDs(s.OK("list_item", args(c[0], c[1]))), c[2])
		}
		wireEqual(t, "a saved query", listedIDs(s.OK("red", `{}`)), "1")
		s.Refused("list_item", args("ids", "x"), "must be a UUID")
		s.Refused("list_item", args("prices", "1.5"), "cannot search")
		s.Refused("list_item", args("codes", "a"), "masked")
		s.Refused("list_item", "{"+whereAll(tested("tags", "=", "red"))+"}", "contains")
		if db.Engine != "sqlite" { // text that is no array would fail the statement, in a row out of sight too
			s.Refused("list_item", args("loose", "a"), "cannot search")
		}
	})
}
