package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

func TestHavingIsExact(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		// As floats, the prices of group 1 add up to more than 0.3. The mean price of group 2 is a third.
		db.Exec(`CREATE TABLE sale (id integer PRIMARY KEY, shop integer, price decimal(8,2), big bigint, ratio {double}, name varchar(9), digits varchar(9),
				sold {datetime}, paid boolean, rep integer);
			INSERT INTO sale VALUES (1, 1, 0.1, 9223372036854775807, 0.5, 'ash', '9', '2021-12-31 23:59:59', TRUE, 1),
				(2, 1, 0.2, 9223372036854775806, 0.25, 'birch', '8', '2022-01-01 00:00:00', TRUE, 1),
				(3, 2, 1, 1, 2, 'cedar', '10', '2022-03-01 10:00:00', FALSE, 1), (4, 2, 0, 2, NULL, NULL, NULL, NULL, NULL, 1), (5, 2, 0, 2, NULL, NULL, NULL, NULL, NULL, 1),
				(6, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1), (7, 3, 99, 99, 99, 'secret', '99', NULL, NULL, 2)`)
		guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("sale", "id integer", "shop integer", "price decimal(8,2)", "big bigint", "ratio double",
			"name text", "digits integer", "sold datetime", "paid boolean")+`}, "scope": {"sale": {"owner_column": "rep"}},`, aggregateTools("sale"))
		s := guardedServe(p, "ana")
		byShop := func(metric string, conditions ...string) string {
			fn, field, _ := strings.Cut(metric, "_")
			return fmt.Sprintf(`{"group_by": ["shop"], "metrics": [{"fn": %q, "field": %q}], "having": [%s]}`, fn, field, strings.Join(conditions, ", "))
		}
		shops := func(result testkit.JSON) string {
			return strings.Trim(fmt.Sprint(result.Get("rows").Pluck("shop")), "[]")
		}
		for test, want := range map[string]string{
			"count > 1": "1 2", "count = 1": "3", "count not_in 1 3": "1", "count_price = 0": "3",
			"sum_price = 0.3": "1", "sum_price > 0.3": "2", "sum_price <= 0.30": "1", "sum_price != 1": "1", "sum_price in 0.300 7": "1",
			"sum_price > 0.2999999999999999999": "1 2", "sum_price between 0.31 10": "2", "sum_price is_null": "3",
			"sum_big = 18446744073709551613": "1", "sum_big >= 18446744073709551614": "", "sum_big < 10": "2", "sum_big > 4.5": "1 2",
			"avg_price = 0.15": "1", "avg_price != 0.15": "2", "avg_price > 0.33333333333333333333": "2", "avg_price < 0.33333333333333333334": "1 2",
			"avg_price = 0.333333": "", "avg_price between 0.15 0.3": "1", "avg_price in 0.15 1": "1", "avg_price not_in 0.15 1": "2",
			"avg_price is_null": "3", "avg_price not_null": "1 2", "avg_price > -1": "1 2",
			"avg_big = 9223372036854775806.5": "1", "avg_big > 9223372036854775806.5": "", "avg_big < 1.67": "2",
			"sum_ratio = 0.75": "1", "avg_ratio = 0.375": "1", "avg_ratio > 1": "2", "avg_ratio < Infinity": "1 2", "max_ratio < 1": "1",
			"max_price = 0.2": "1", "min_price < 0.1": "2", "max_big > 9223372036854775806": "1", "sum_digits > 10": "1",
			"max_name = birch": "1", "min_name starts_with C": "2", "max_name > b": "1 2", "max_sold >= 2022-01-02": "2", "min_sold < 2022-01-01": "1",
		} {
			words := strings.Fields(test)
			wireEqual(t, test, shops(s.OK("aggregate_sale", byShop(words[0], tested(words[0], words[1], words[2:]...)))), want)
		}
		wireEqual(t, "a group and a metric", shops(s.OK("aggregate_sale", byShop("count", tested("count", "<", "3"), tested("shop", ">", "1")))), "3")
		wireEqual(t, "a number kept as text", shops(s.OK("aggregate_sale", byShop("max_digits", tested("max_digits", ">", "9")))), "2")
		longest := tested("avg_price", "not_in", slices.Repeat([]string{"0.15"}, 500)...)
		wireEqual(t, "the longest lists", shops(s.OK("aggregate_sale", byShop("avg_price", longest, longest, longest))), "2")
		for _, c := range [][3]string{
			{`"group_by": ["sold:year"]`, tested("sold:year", "=", "2022"), `[["2022",2]]`},
			{`"group_by": ["sold:month"]`, tested("sold:month", "between", "2021-12", "2022-01"), `[["2021-12",1],["2022-01",1]]`},
			{`"group_by": ["name"]`, tested("name", "contains", "r"), `[["birch",1],["cedar",1]]`},
			{`"group_by": ["name"]`, tested("name", "=", "ash"), `[["ash",1]]`},
			{`"group_by": ["paid"]`, tested("paid", "=", "true"), `[[true,2]]`},
			{`"group_by": ["shop"], "order": "count", "limit": 1`, tested("count", ">", "1"), `[[1,2]]`},
			{`"filters": {"shop": 2}`, tested("count", "=", "3"), `[[3]]`},
			{`"filters": {"shop": 2}`, tested("count", ">", "3"), `[]`},
		} {
			wantExactly(t, c[0]+c[1], s.OK("aggregate_sale", `{"format": "table", `+c[0]+`, "having": [`+c[1]+`]}`).Get("rows"), c[2])
		}
		s.Refused("aggregate_sale", byShop("sum_price", tested("price", ">", "1")), "not a column of the result", `"sum_price"`)

		p.Env = append(p.Env, "POSTERN_SURFACE=compact")
		folded := strings.Replace(byShop("count", tested("count", "=", "3")), "{", `{"resource": "sale", `, 1)
		wireEqual(t, "on the compact surface", shops(guardedServe(p, "ana").OK("aggregate_records", folded)), "2")
	})
}
