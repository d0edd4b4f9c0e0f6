package gateway

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	diff "github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dbtest"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/render"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// No test here connects, so none of these exists.
var dsns = []string{"shop.db", "postgres://127.0.0.1/shop", "mysql://127.0.0.1/shop"}

var shopTables = []string{
	"customer: id integer key auto; name varchar(40); email varchar(60); card varchar(20); secret text; rep_id integer; region varchar(10)",
	"invoice: id integer key auto; customer_id integer ->customer.id; total decimal(10,2) required; due date; deleted_at datetime",
	"line: id integer key auto; invoice_id integer ->invoice.id; note text",
	"ticket: id integer key auto; queue varchar(20); customer_id integer; author_id integer; cost decimal(10,2); phone varchar(20); opened datetime",
	"agent: user_id integer key; queue varchar(20) key",
	"budget: id integer key auto; amount integer; author_id integer; team_id integer",
}

// asked is a request of a tool, by a login and perhaps in a team: "clerk@north".
type asked struct {
	by, tool string
	read     query.Request
	write    write.Request
	sql      *query.SQL
}

func (a asked) plan(t *testing.T, dsn string) ([]expr.Statement, *scope.Access, error) {
	t.Helper()
	path := filepath.Join("testdata", manifest.FileName)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Parse(path, text, manifest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	pool, err := db.Open(dsn)
	if err != nil {
		t.Fatal(err)
	}
	login, team, _ := strings.Cut(a.by, "@")
	s := (&Gateway{m: m}).As(policy.Static(m, login), "")
	s.team = s.caller.Team(team)
	c := s.newCall(t.Context(), m.Tool(a.tool))
	c.Dialect, c.Schema = pool.Dialect, schema.Bind(m, "main", dbtest.Catalog(pool.Dialect, shopTables...))
	var plan interface{ Statements() []expr.Statement }
	if a.sql != nil {
		plan, err = a.sql.Plan(c.Access)
	} else if view, refused := c.Open(c.Tool.Entity); refused != nil {
		err = refused
	} else if a.read != nil {
		plan, err = a.read.Plan(view)
	} else {
		plan, err = a.write.Plan(view)
	}
	if err != nil {
		return nil, nil, err
	}
	return plan.Statements(), c.Access, nil
}

// args takes names, each followed by its JSON.
func args(pairs ...string) (list []Arg) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, Arg{Name: pair[0], Raw: json.RawMessage(pair[1])})
	}
	return list
}

func test(field string, op expr.Op, values ...string) Condition {
	c := Condition{Field: field, Op: op}
	for _, v := range values {
		c.Values = append(c.Values, json.RawMessage(v))
	}
	return c
}

func where(conditions ...Condition) Criteria { return Criteria{Where: conditions} }

var (
	onlyID = Show{Columns: []string{"id"}}
	seven  = args("id", "7")
)

func everyOperator() (conditions []Condition) {
	for _, op := range expr.Ops {
		values := []string{`"a_%"`, `"z"`}
		for op.Check(len(values)) != nil {
			values = values[:len(values)-1]
		}
		conditions = append(conditions, test("name", op, values...))
	}
	return conditions
}

var plans = []struct {
	name string
	asked
}{
	{"level own sees its own rows", asked{by: "clerk", tool: "list_customer", read: List{}}},
	{"level unit sees its units' rows, and its own", asked{by: "lead", tool: "list_customer", read: Read{Key: seven, Show: onlyID}}},
	{"level all sees every row", asked{by: "auditor", tool: "list_customer", read: Read{Key: seven}}},
	{"a caller with no id sees no row", asked{by: "guest", tool: "list_customer", read: Read{Key: seven, Show: onlyID}}},
	{"no level lifts the team", asked{by: "auditor@north", tool: "list_budget", read: Read{Key: seven}}},
	{"a call in no team sees no team's row", asked{by: "auditor", tool: "list_budget", read: Read{Key: seven}}},
	{"via, through a parent that can be deleted", asked{by: "clerk", tool: "list_line", read: Read{Key: seven}}},
	{"via at level all keeps rows that have no parent", asked{by: "auditor", tool: "list_line", read: Read{Key: seven, Show: onlyID}}},
	{"rules on rows and cells", asked{by: "clerk", tool: "list_ticket", read: Read{Key: seven}}},
	{"what the caller decides is folded away", asked{by: "lead", tool: "list_ticket", read: Read{Key: seven, Show: onlyID}}},
	{"level all lifts read_if", asked{by: "auditor", tool: "list_ticket", read: Read{Key: seven}}},
	{"a withheld cell is NULL in a filter and a sum", asked{by: "lead", tool: "list_ticket", read: Aggregate{
		Criteria: where(test("cost", expr.Gt, "5")), Metrics: []Metric{{Fn: "sum", Field: "cost"}},
	}}},
	{"every operator", asked{by: "clerk", tool: "list_customer", read: Aggregate{Criteria: where(everyOperator()...)}}},
	{"any stays inside the rule", asked{by: "clerk", tool: "list_customer", read: Aggregate{Criteria: Criteria{
		Filters: args("card", `"4111"`), Any: []Condition{test("id", expr.Eq, "1"), test("name", expr.IsNull)},
	}}}},
	{"a joined parent has its own rule", asked{by: "clerk", tool: "list_invoice", read: List{
		Show: Show{Columns: []string{"total", "customer.name"}}, Listing: Listing{Order: "customer.name desc, due", Limit: 5},
	}}},
	{"a condition on children has their rule", asked{by: "clerk", tool: "list_customer", read: Aggregate{Criteria: where(test("invoice.total", expr.Gt, "9.5"))}}},
	{"not_exists sees only the caller's children", asked{by: "clerk", tool: "list_customer", read: Aggregate{
		Criteria: where(notExists("invoice", test("total", expr.Gt, "9.5"), test("due", expr.IsNull))),
	}}},
	{"exists on a parent is no join", asked{by: "clerk", tool: "list_invoice", read: Aggregate{Criteria: where(exists("customer", test("name", expr.IsNull)))}}},
	{"having divides nothing", asked{by: "clerk", tool: "list_invoice", read: Aggregate{
		Metrics: []Metric{{Fn: "sum", Field: "id"}, {Fn: "avg", Field: "total"}}, GroupBy: []string{"customer_id"},
		Having: []Condition{test("sum_id", expr.Gt, "10"), test("avg_total", expr.Le, "0.15")},
	}}},
	{"included children have their rule", asked{by: "clerk", tool: "list_customer", read: Read{
		Key: seven, Show: Show{Columns: []string{"id", "invoice.total"}, Include: []string{"invoice"}, IncludeLimit: 3},
	}}},
	{"sums by month", asked{by: "clerk", tool: "list_invoice", read: Aggregate{
		Metrics: []Metric{{Fn: "sum", Field: "total"}, {Fn: "avg", Field: "total"}}, GroupBy: []string{"due:month"}, Listing: Listing{Order: "sum_total desc"},
	}}},
	{"SQL has the rule of each table, and a total order", selects("SELECT c.name, c.email, sum(i.total * 2) FROM customer c LEFT JOIN invoice i ON i.customer_id = c.id GROUP BY c.id")},
	{"a test that can fail stays outside the barriers", selects("SELECT i.id FROM invoice i JOIN customer c ON c.id = i.customer_id WHERE c.id = 7 AND 1 / i.total > 2")},
	{"a saved query", asked{by: "clerk", tool: "big_invoices", read: Saved{Params: args("due", `"2025-01-31"`)}}},
	{"a create is stamped", asked{by: "clerk@north", tool: "list_budget", write: Create{OneRow: OneRow{Edits: Edits{Values: args("amount", "5")}}}}},
	{"an import is one statement", asked{by: "lead", tool: "list_customer", write: Import{Rows: [][]Arg{args("name", `"A"`), args("email", `"b@example.com"`)}}}},
	{"an update locks its row under the rule", asked{by: "clerk", tool: "list_invoice", write: Update{OneRow: OneRow{Key: seven, Edits: Edits{Values: args("total", `"1.10"`), Clear: []string{"due"}}}}}},
	{"a soft delete", asked{by: "clerk", tool: "list_invoice", write: Delete{OneRow: OneRow{Key: seven}}}},
	{"a delete", asked{by: "clerk", tool: "list_customer", write: Delete{OneRow: OneRow{Key: seven}}}},
	{"update_many finds its rows under the rule, and locks them in order", asked{by: "clerk", tool: "list_invoice", write: UpdateMany{
		Many: Many{Criteria: where(test("customer.name", expr.Eq, `"A"`))}, Edits: Edits{Clear: []string{"due"}, Increment: args("total", "1")},
	}}},
	{"delete_many", asked{by: "clerk", tool: "list_line", write: DeleteMany{Many: Many{Criteria: Criteria{Filters: args("invoice_id", "7")}}}}},
	{"an upsert looks inside the scope", asked{by: "clerk", tool: "upsert_customer", write: Upsert{Rows: [][]Arg{args("name", `"A"`)}}}},
}

var clause = regexp.MustCompile(`[()]| (FROM|LEFT JOIN|WHERE|GROUP BY|HAVING|ORDER BY) `)

// indent starts a line at each clause, as deep as its parentheses.
func indent(sql string) string {
	depth := 1
	return clause.ReplaceAllStringFunc(sql, func(found string) string {
		switch found {
		case "(":
			depth++
		case ")":
			depth--
		default:
			return "\n" + strings.Repeat("  ", depth) + found[1:]
		}
		return found
	})
}

func TestGoldenPlans(t *testing.T) {
	for _, dsn := range dsns {
		synctest.Test(t, func(t *testing.T) { // for a clock that stands still
			var got strings.Builder
			var engine string
			for _, c := range plans {
				statements, access, err := c.plan(t, dsn)
				if err != nil {
					t.Fatalf("%s: %v", c.name, err)
				}
				engine = access.Dialect.Name()
				fmt.Fprintf(&got, "-- %s: %s\n", c.by, c.name)
				for _, statement := range statements {
					sql := render.Statement(access.Dialect, statement)
					values, _ := json.Marshal(sql.Args())
					fmt.Fprintf(&got, "%s;\n  -- %s\n", indent(sql.String()), values)
				}
				for _, event := range access.Events {
					fmt.Fprintf(&got, "-- audits %s of %s\n", event.Kind, cmp.Or(event.Table, fmt.Sprint(event.Tables, ": ", event.Detail)))
				}
				got.WriteString("\n")
			}
			path := filepath.Join("testdata", engine+".sql")
			if *update {
				if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, _ := os.ReadFile(path)
			if changes := diff.Diff(string(want), got.String()); changes != "" {
				t.Errorf("%s is stale. If the change is right, run go test ./internal/gateway -update\n%s", path, changes)
			}
		})
	}
}

func TestPlanRefusals(t *testing.T) {
	for _, c := range []struct {
		asked
		code refusal.Code
		want string
	}{
		{asked{read: List{Show: Show{Columns: []string{"secret"}}}}, refusal.Invalid, `has no field "secret"`},
		{asked{read: List{Criteria: Criteria{Filters: args("rep_id", "102")}}}, refusal.Invalid, `has no field "rep_id"`},
		{asked{read: List{Criteria: Criteria{Filters: args("secret", "null")}}}, refusal.Invalid, `has no field "secret"`},
		{asked{read: List{Criteria: where(test("email", expr.Eq, `"a@example.com"`))}}, refusal.Invalid, "masked, so you cannot filter"},
		{asked{read: List{Criteria: where(test("card", expr.StartsWith, `"4"`))}}, refusal.Invalid, "matched exactly"},
		{asked{read: List{Criteria: Criteria{Any: []Condition{test("card", expr.Eq, `"1"`), test("card", expr.Eq, `"2"`)}}}}, refusal.Invalid, "only one value"},
		{asked{read: List{Listing: Listing{Order: "email"}}}, refusal.Invalid, "masked, so you cannot sort"},
		{asked{tool: "list_invoice", read: List{Listing: Listing{Order: "customer.email"}}}, refusal.Invalid, "masked, so you cannot sort"},
		{asked{read: Aggregate{GroupBy: []string{"email"}}}, refusal.Invalid, "masked, so you cannot group"},
		{asked{read: Aggregate{Metrics: []Metric{{Fn: "max", Field: "card"}}}}, refusal.Invalid, "masked"},
		{asked{read: Aggregate{Metrics: []Metric{{Fn: "sum", Field: "name"}}}}, refusal.Invalid, "has no sum"},
		{asked{read: Aggregate{GroupBy: make([]string, 9)}}, refusal.TooLarge, "8 groups"},
		{asked{read: List{Criteria: where(test("id", expr.Contains, "1"))}}, refusal.Invalid, "works only on text"},
		{asked{read: List{Criteria: where(test("id", expr.Eq, "null"))}}, refusal.Invalid, "Use is_null"},
		{asked{read: List{Criteria: where(make([]Condition, 51)...)}}, refusal.Invalid, "the limit is 50"},
		{asked{read: List{Show: Show{Columns: []string{"invoice.total"}}}}, refusal.Invalid, "leads to many rows"},
		{asked{read: List{Show: Show{Include: []string{"invoices"}}}}, refusal.Invalid, `Did you mean "invoice"?`},
		{asked{read: List{Cursor: "abc"}}, refusal.Invalid, "not one that this tool gave"},
		{asked{tool: "list_ticket", read: List{Criteria: where(test("phone", expr.Eq, `"1"`))}}, refusal.Invalid, "masked, so you cannot filter"},
		{asked{by: "guest", tool: "list_ticket", read: List{Listing: Listing{Order: "cost"}}}, refusal.Invalid, `has no field "cost"`},
		{asked{read: Read{}}, refusal.Invalid, `"id" is required`},
		{asked{tool: "big_invoices", read: Saved{}}, refusal.Invalid, `"due" is required`},
		{asked{write: Delete{}}, refusal.Invalid, `"id" is required`},
		{asked{write: Import{}}, refusal.Invalid, "at least one row"},
		{asked{by: "guest", write: Create{}}, refusal.Setup, `this user has no "id"`},
	} {
		c.by, c.tool = cmp.Or(c.by, "clerk"), cmp.Or(c.tool, "list_customer")
		for _, dsn := range dsns {
			_, _, err := c.plan(t, dsn)
			if r := refusal.Of(err); r == nil || r.Code != c.code || !strings.Contains(r.Message, c.want) {
				t.Errorf("%+v on %s: got %v, want %s with %q", c.asked, dsn, err, c.code, c.want)
			}
		}
	}
}

func TestUnboundRuleIsNeverRendered(t *testing.T) {
	statements, access, err := asked{by: "clerk", tool: "list_customer", read: Read{Key: seven}}.plan(t, dsns[0])
	if err != nil {
		t.Fatal(err)
	}
	statement := statements[0].(*expr.Select)
	statement.Where = policy.RuleOf(access.Manifest, access.Caller, access.Tool.Entity, nil).Where
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "no bound test") {
			t.Errorf("got %s, want a panic", got)
		}
	}()
	render.Statement(access.Dialect, statement)
}
