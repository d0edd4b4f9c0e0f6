package gateway

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/expr"
)

func exists(relation string, where ...Condition) Condition {
	return Condition{Field: relation, Op: expr.HasRow, Where: where}
}

func notExists(relation string, where ...Condition) Condition {
	return Condition{Field: relation, Op: expr.HasNoRow, Where: where}
}

// wantOutcome plans a read, and wants a refusal with some words, or none if they are "".
func wantOutcome(t *testing.T, name string, a asked, want string) {
	t.Helper()
	_, _, err := a.plan(t, dsns[0])
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestLookupTakesOneGuess(t *testing.T) {
	const refused = "only one value"
	a, b := test("card", expr.Eq, `"a"`), test("card", expr.Eq, `"b"`)
	for name, c := range map[string]struct {
		Criteria
		want string
	}{
		"one guess":            {where(notExists("customer", a)), ""},
		"one guess twice":      {Criteria{Where: []Condition{exists("customer", a)}, Any: []Condition{exists("customer", a)}}, ""},
		"two that must hold":   {where(test("customer.card", expr.Eq, `"a"`), test("customer.card", expr.Eq, `"b"`)), ""},
		"either":               {Criteria{Any: []Condition{exists("customer", a), exists("customer", b)}}, refused},
		"either, by a path":    {Criteria{Any: []Condition{exists("customer", a), test("customer.card", expr.Eq, `"b"`)}}, refused},
		"either, inside":       {where(Condition{Field: "customer", Op: expr.HasRow, Any: []Condition{a, b}}), refused},
		"neither":              {where(notExists("customer", a), notExists("customer", b)), refused},
		"neither, further in":  {where(exists("line", notExists("invoice.customer", a)), notExists("line.invoice.customer", b)), refused},
		"not one, and another": {Criteria{Where: []Condition{notExists("customer", a)}, Any: []Condition{test("customer.card", expr.Eq, `"b"`)}}, refused},
		"a list":               {where(exists("customer", test("card", expr.In, `"a"`, `"b"`))), "matched exactly"},
	} {
		wantOutcome(t, name, asked{by: "clerk", tool: "list_invoice", read: List{Criteria: c.Criteria}}, c.want)
		wantOutcome(t, name+", in the clear", asked{by: "auditor", tool: "list_invoice", read: List{Criteria: c.Criteria}}, "")
	}
}

func TestRelationsAndHavingKeepToTheLimits(t *testing.T) {
	times := func(n int, c Condition) []Condition { return slices.Repeat([]Condition{c}, n) }
	some, large := test("id", expr.Gt, "0"), test("count", expr.Gt, "1")
	mean := []Metric{{Fn: "avg", Field: "id"}}
	for name, c := range map[string]struct {
		Aggregate
		want string
	}{
		"50 conditions":         {Aggregate{Criteria: where(exists("invoice", times(48, some)...)), Having: times(1, large)}, ""},
		"51, nested":            {Aggregate{Criteria: where(exists("invoice", exists("line", times(49, some)...)))}, "51 conditions"},
		"51, with having":       {Aggregate{Criteria: where(some), Having: times(50, large)}, "51 conditions"},
		"4 deep":                {Aggregate{Criteria: where(exists("invoice.line", exists("invoice", test("customer.id", expr.NotNull))))}, ""},
		"5 deep":                {Aggregate{Criteria: where(exists("invoice.line", exists("invoice.customer", exists("invoice"))))}, "at most 4 relations"},
		"16 links":              {Aggregate{Criteria: where(times(8, exists("invoice", exists("customer")))...)}, ""},
		"17 links":              {Aggregate{Criteria: where(times(17, exists("invoice"))...)}, "at most 16 relations"},
		"exists on a field":     {Aggregate{Criteria: where(exists("name"))}, "is a field, and exists takes a relation"},
		"exists on a hidden":    {Aggregate{Criteria: where(exists("secret"))}, `has no relation "secret"`},
		"is_null on a relation": {Aggregate{Criteria: where(test("invoice", expr.IsNull))}, "exists or not_exists"},
		"exists in having":      {Aggregate{Having: []Condition{exists("invoice")}}, "Put it in where"},
		"having on a field":     {Aggregate{Having: []Condition{test("email", expr.Eq, `"a"`)}}, "not a column of the result"},
		"a mean past 30 places": {Aggregate{Metrics: mean, Having: []Condition{test("avg_id", expr.Gt, "1e-31")}}, "at most 30 digits"},
	} {
		wantOutcome(t, name, asked{by: "clerk", tool: "list_customer", read: c.Aggregate}, c.want)
	}
}

func TestIsNullThatCannotHoldIsNoted(t *testing.T) {
	isNull := func(field string) Condition { return test(field, expr.IsNull) }
	for _, c := range []struct {
		tool string
		Criteria
		want string
	}{
		{"list_customer", where(isNull("invoice.id")), `use not_exists on "invoice"`},
		{"list_customer", where(isNull("invoice.total"), isNull("invoice.id")), `use not_exists on "invoice"`},
		{"list_customer", where(isNull("invoice.customer_id")), `use not_exists on "invoice"`},
		{"list_invoice", Criteria{Any: []Condition{isNull("customer.invoice.line.id")}}, `use not_exists on "customer.invoice.line"`},
		{"list_customer", where(exists("invoice", isNull("id"))), "use not_exists."},
		{"list_customer", where(isNull("id")), "use not_exists."},
		{"list_customer", where(isNull("invoice.due")), ""},
		{"list_customer", where(test("invoice.id", expr.NotNull)), ""},
		{"list_invoice", where(isNull("customer.id")), ""},
		{"list_invoice", where(isNull("line.invoice.id")), ""},
	} {
		_, access, err := asked{by: "clerk", tool: c.tool, read: List{Criteria: c.Criteria}}.plan(t, dsns[0])
		if err != nil {
			t.Fatal(err)
		}
		if notes := access.Notes; len(notes) != min(len(c.want), 1) || !strings.Contains(strings.Join(notes, ""), c.want) {
			t.Errorf("%+v: got the notes %q, want %q", c.Criteria, notes, c.want)
		}
	}
}
