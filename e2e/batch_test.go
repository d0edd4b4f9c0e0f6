package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const ordersSQL = `
	CREATE TABLE orders (id {serial}, user_id integer NOT NULL, note varchar(20), email varchar(40));
	CREATE TABLE stock (id integer PRIMARY KEY, sku varchar(9) NOT NULL UNIQUE, qty integer NOT NULL CHECK (qty >= 0));
	CREATE TABLE line (id {serial}, order_id integer NOT NULL, sku varchar(9), qty integer, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
	INSERT INTO orders (user_id, note) VALUES (2, 'SECRET'); INSERT INTO stock VALUES (1, 'A', 5), (2, 'B', 1)`

const (
	newOrder = `{"tool": "create_orders", "arguments": {"note": "n", "email": "a@x.example"}, "as": "order"}`
	itsLines = `{"tool": "import_line", "arguments": {"rows": [{"sku": "A", "qty": 2}, {"sku": "B", "qty": 1}]}, "from": {"order_id": "order.id"}, "as": "lines"}`
	takeTwo  = `{"tool": "update_stock", "arguments": {"id": 1, "increment": {"qty": -2}}}`
)

func batchOf(controls string, steps ...string) string {
	return `batch {` + controls + `"steps": [` + strings.Join(steps, ",") + `]}`
}

func orderCounts(want string) scenarioStep {
	return scenarioStep{sql: `SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM line), sum(qty) FROM stock`, want: want}
}

var ordersShop = scenario{engines: everyEngine, sql: ordersSQL, users: twoUsers, scope: `{"stock": {"exempt": true}}`}

func (sc scenario) taking(name string, steps ...scenarioStep) scenario {
	sc.name, sc.steps = name, steps
	return sc
}

func TestBatches(t *testing.T) {
	refused := func(why string, steps ...string) scenarioStep {
		return scenarioStep{call: batchOf("", steps...), refused: true, present: why, absent: "SECRET"}
	}
	runScenarios(t, []scenario{
		ordersShop.taking("a-refusal-names-the-step-and-writes-nothing",
			refused("from 1 to 100"),
			refused("has 101", slices.Repeat([]string{takeTwo}, 101)...),
			refused("Step 5 (update_stock)", newOrder, itsLines, takeTwo, takeTwo, takeTwo),
			refused("Step 2 (import_line)", newOrder, strings.Replace(itsLines, `"qty": 1`, `"qty": "x"`, 1)),
			refused("ow 2", newOrder, strings.Replace(itsLines, `"qty": 1`, `"qty": "x"`, 1)),
			refused("Step 2 (update_orders): Row not found", newOrder, `{"tool": "update_orders", "arguments": {"id": 1, "note": "x"}}`),
			refused("not found", takeTwo, `{"tool": "create_line", "arguments": {"order_id": 1}}`),
			refused("no such tool", takeTwo, `{"tool": "list_orders"}`),
			refused("no such tool", `{"tool": "undo_change"}`),
			refused("no such tool", `{"tool": "batch", "arguments": {"steps": [`+takeTwo+`]}}`),
			refused("earlier step", itsLines, newOrder),
			refused(`"as"`, newOrder, newOrder),
			refused("is not in that step's result", newOrder, strings.Replace(itsLines, "order.id", "order.nope", 1)),
			refused("masked", newOrder, `{"tool": "create_orders", "from": {"note": "order.email"}}`),
			refused("whole batch", `{"tool": "create_orders", "arguments": {"dry_run": true}}`),
			refused("confirm", takeTwo, `{"tool": "delete_stock", "arguments": {"id": 2, "confirm": true}}`),
			scenarioStep{call: batchOf(`"dry_run": true,`, newOrder, itsLines, takeTwo), absent: "change_id",
				want: `{"count": 4, "tables": {"orders": {"created": 1}, "line": {"created": 2}, "stock": {"updated": 1}}}`},
			orderCounts("1|0|6"),
		),
		ordersShop.taking("a-step-needs-its-own-tool",
			refused("no such tool", newOrder, takeTwo),
			scenarioStep{cli: "audit --kind denied", present: "update_stock"},
			orderCounts("1|0|6"),
		).withTools(`{"update_stock": {"program": "Other"}}`),
		ordersShop.taking("replay-history-and-undo", []scenarioStep{
			{call: batchOf(`"idempotency_key": "k",`, newOrder, itsLines, takeTwo), want: `{"results": [{"id": 2}, {"imported": 2, "ids": [1, 2]}, {"row": {"qty": 3}}]}`, absent: "a@x"},
			{call: batchOf(`"idempotency_key": "k",`, newOrder, itsLines, takeTwo), want: `{"results": [{"id": 2}, {"imported": 2, "ids": [1, 2]}, {"row": {"qty": 3}}]}`, absent: "a@x"},
			{call: batchOf(`"idempotency_key": "k",`, newOrder, itsLines), refused: true, present: "idempotency_key"},
			orderCounts("2|2|4"), journalHas("1"),
			{call: `list_changes {"resource": "line"}`, want: `{"changes": [{"op": "batch", "rows": 4}]}`},
			{user: "u2", call: `list_changes {"resource": "line"}`, want: `{"changes": []}`},
			{user: "u2", call: `list_changes {"resource": "stock"}`, want: `{"changes": [{"op": "batch", "undoable": false}]}`, absent: `"rows":4`},
			{user: "u2", undo: true, refused: true},
			{sql: `UPDATE stock SET qty = 9 WHERE id = 1`},
			{undo: true, refused: true, present: "row 1 of stock has been edited since"},
			{sql: `UPDATE stock SET qty = 3 WHERE id = 1`},
			{undo: true},
			orderCounts("1|0|6"),
		}...),
		ordersShop.taking("steps-on-one-row", []scenarioStep{
			{call: batchOf(`"confirm": true,`, newOrder, itsLines, takeTwo, takeTwo,
				`{"tool": "update_line", "arguments": {"qty": 7}, "from": {"id": "lines.ids.1"}}`,
				`{"tool": "delete_many_line", "arguments": {"filters": {"sku": "A"}}, "from": {"order_id": "order.id"}}`,
				`{"tool": "delete_stock", "arguments": {"id": 1}}`, `{"tool": "create_stock", "arguments": {"id": 1, "sku": "Z", "qty": 40}}`)},
			{sql: `SELECT sku, qty FROM line`, want: "B|7"}, orderCounts("2|1|41"),
			{undo: true},
			{sql: `SELECT sku, qty FROM stock WHERE id = 1`, want: "A|5"}, orderCounts("1|0|6"),
		}...),
	})
}

func TestAnOrderWithItsLinesIsOneChange(t *testing.T) {
	t.Parallel()
	for surface, steps := range map[string][]string{"typed": {newOrder, itsLines, takeTwo}, "compact": {
		`{"tool": "create_record", "arguments": {"resource": "orders", "values": {"note": "n"}}, "as": "order"}`,
		`{"tool": "import_records", "arguments": {"resource": "line", "rows": [{"sku": "A"}, {"sku": "B"}]}, "from": {"order_id": "order.id"}}`,
		`{"tool": "update_record", "arguments": {"resource": "stock", "key": {"id": 1}, "increment": {"qty": -2}}}`,
	}} {
		t.Run(surface, func(t *testing.T) {
			sc := ordersShop
			sc.manifest = `{"settings": {"approval": "human", "write_requires_approval": true, "surface": "` + surface + `"}}`
			sc.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
				s, args := r.p.Serve(), strings.TrimPrefix(batchOf(`"confirm": true,`, steps...), "batch ")
				stale := approvalAsk(t, s, "batch", args)
				r.db.Exec(`UPDATE stock SET qty = 6 WHERE id = 1`)
				approvalFails(t, r.p, "have changed", stale)

				id := approvalAsk(t, s, "batch", args)
				guardedSame(t, "a repeat", approvalAsk(t, s, "batch", args), id)
				wireHas(t, r.p.MustRun("approve"), "orders", "line", "stock")
				r.take(orderCounts("1|0|7"))
				change := testkit.JSON(r.p.MustRun("approve", id, "--json")).Get("change_id").Str()
				r.takeAll(orderCounts("2|2|5"), journalHas("1"))
				guardedSame(t, "its rows", historyOf(s, `{"change_id": "`+change+`"}`, "resource row_op"), "orders create\nline create\nline create\nstock update")
				guardedSame(t, "another user's", historyOf(guardedServe(r.p, "u2"), `{"change_id": "`+change+`"}`, "resource"), "stock")
				r.p.MustRun("undo", change)
				r.take(orderCounts("1|0|7"))
			})
		})
	}
}

// Batches that take their rows in opposite orders deadlock on a server.
func TestBatchesThatDeadlockAreRetriedOrRefusedWhole(t *testing.T) {
	ordersShop.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		const add = `{"tool": "update_stock", "arguments": {"id": %d, "increment": {"qty": 1}}}`
		s, made := r.p.Serve(), 0
		var calls []*testkit.Pending
		for i := range 4 {
			calls = append(calls, recheckStart(s, "batch", `{"steps": [`+fmt.Sprintf(add+","+add, 1+i%2, 2-i%2)+`]}`))
		}
		for _, call := range calls {
			if raw := string(call.Wait().Raw); strings.Contains(raw, "change_id") {
				made++
			} else {
				wireHas(t, raw, "Nothing was written")
			}
		}
		r.takeAll(scenarioStep{sql: `SELECT qty FROM stock ORDER BY id`, want: fmt.Sprintf("%d\n%d", 5+made, 1+made)}, journalHas(fmt.Sprint(max(made, 1))))
	})
}

// randomStep draws a write to a few rows, so that a batch's steps meet on them.
func randomStep(r *rand.Rand) string {
	pick := func(list ...string) string { return list[r.IntN(len(list))] }
	id := func() int { return 1 + r.IntN(8) }
	values := func() string {
		members := `"n": ` + pick("0", "1", `"9007199254740993"`)
		for _, choices := range undoChoices[1:] {
			if r.IntN(3) == 0 {
				members += fmt.Sprintf(`, %q: %s`, choices[0], pick(choices[1:]...))
			}
		}
		return members
	}
	table, verb := pick("node", "leaf", "mark"), pick("create", "import", "upsert", "upsert", "update", "update_many", "update_many", "delete", "delete_many")
	row := func() string {
		return fmt.Sprintf(`{"id": %d, %s%s}`, id(), pick("", fmt.Sprintf(`"up": %d, `, id())), values())
	}
	some := fmt.Sprintf(`"where": [{"field": %q, "op": %q, "value": "%d"}]`, pick("id", "up"), pick("<", ">", "="), id())
	args := map[string]string{
		"create": row(), "update": row(), "import": `{"rows": [` + row() + `]}`, "upsert": `{"rows": [` + row() + "," + row() + `]}`,
		"update_many": `{` + some + `, ` + pick(`"set": {`+values()+`}`, `"increment": {"n": -1, "price": "-0.01"}`, `"clear": ["note", "up"]`) + `}`,
		"delete":      fmt.Sprintf(`{"id": %d}`, id()), "delete_many": `{` + some + `}`,
	}
	return fmt.Sprintf(`{"tool": "%s_%s", "arguments": %s}`, verb, table, args[verb])
}

func TestRandomBatchesAreUndoneToTheStartingBytes(t *testing.T) {
	const columns = `(id integer PRIMARY KEY, up integer, n bigint, price decimal(10,2), ratio {double}, flag boolean, note varchar(40), wall {datetime}, "at" {instant},
		doc {json}, data {blob}, secret varchar(9) DEFAULT 's', %s FOREIGN KEY (up) REFERENCES node (id) ON DELETE %s);`
	tables := []string{"node", "leaf", "mark"}
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(fmt.Sprintf(`CREATE TABLE node `+columns+`CREATE TABLE leaf `+columns+`CREATE TABLE mark `+columns, "", "CASCADE", "deleted_at {datetime},", "CASCADE", "", "SET NULL"))
		var fields, tools string
		for _, table := range tables {
			db.Exec(`INSERT INTO ` + table + ` (id, up, secret) VALUES (1, NULL, 'a'), (2, 1, 'b'), (3, 1, NULL), (4, 2, 'd'), (5, NULL, 'e')`)
			fields += guardedFields(table, "id integer", "up integer", "n bigint", "price decimal(10,2)", "ratio double",
				"flag boolean", "note varchar(40)", "wall datetime", "at timestamptz", "doc json", "data blob")
			for verb, more := range map[string]string{
				"list": "", "create": "", "import": "", "update": "", "update_many": "", "upsert": `"match": ["id"],`, "delete": `"allow_cascade": true,`, "delete_many": `"allow_cascade": true,`,
			} {
				tools += fmt.Sprintf(`{"id": "%s_%s", "verb": %[1]q, "entity": %[2]q, %s "program": "Data"},`, verb, table, more)
			}
		}
		guardedManifest(p, `"fields": {`+fields+`},`, tools+`{"id": "batch", "kind": "batch", "program": "Data"},`)
		s, made := p.Serve(), map[string]bool{}
		for seed := range uint64(8) {
			r := rand.New(rand.NewPCG(seed, 16))
			var ids, states, calls []string
			for range 25 {
				steps := make([]string, 1+r.IntN(5))
				for i := range steps {
					steps[i] = randomStep(r)
				}
				args, before := `"steps": [`+strings.Join(steps, ",")+`]}`, undoDump(db, tables...)
				dry, result := s.Call("batch", `{"dry_run": true, `+args), s.Call("batch", `{"confirm": true, `+args)
				if result.Err != nil || dry.Err != nil || dry.IsError != result.IsError {
					t.Fatalf("seed %d: %s\ngave %s\nand as a dry run %s\n%s", seed, args, result.Raw, dry.Raw, s.Stderr())
				}
				if !strings.Contains(result.Text, `"change_id"`) {
					guardedSame(t, "after a batch that changed nothing", undoDump(db, tables...), before)
					continue
				}
				ids, states, calls = append(ids, undoID(testkit.JSON(result.Text))), append(states, before), append(calls, args)
				for _, step := range steps {
					made[testkit.JSON(step).Get("tool").Str()] = true
				}
			}
			for i, id := range slices.Backward(ids) {
				if result := s.Call("undo_change", undoArgs(id)); result.IsError || undoDump(db, tables...) != states[i] {
					t.Fatalf("seed %d: undoing %s\ngave %s\n%q\nwant\n%q", seed, calls[i], result.Raw, undoDump(db, tables...), states[i])
				}
			}
		}
		if len(made) != 7*len(tables) {
			t.Errorf("some kind of step was never made: %v", made)
		}
	})
}

func TestAKillLeavesEachBatchWholeOrAbsent(t *testing.T) {
	ordersShop.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		const rounds, callsPerRound = 15, 6
		const addTwo = `{"tool": "update_many_stock", "arguments": {"where": [{"field": "id", "op": ">", "value": "0"}], "increment": {"qty": 1}}}`
		dice, acknowledged := rand.New(rand.NewPCG(1, 16)), 0
		for range rounds {
			s, started := r.p.Serve(), time.Now()
			for range callsPerRound {
				recheckStart(s, "batch", strings.TrimPrefix(batchOf(`"confirm": true,`, newOrder, addTwo, itsLines), "batch "))
			}
			killAmidWrites(s, dice, started)
			acknowledged += strings.Count(s.Transcript(), `"change_id"`)
		}
		var made int
		_, _ = fmt.Sscan(r.db.Query(`SELECT count(*) FROM postern_changes`), &made) // it stays 0, which fails below
		if t.Logf("%d batches were made, and %d acknowledged", made, acknowledged); made < acknowledged || acknowledged == 0 || made == rounds*callsPerRound {
			t.Error("a batch is lost, or no kill met one")
		}
		r.takeAll(orderCounts(fmt.Sprintf("%d|%d|%d", 1+made, 2*made, 6+2*made)), scenarioStep{cli: "undo --by u1 --since 1h"}, orderCounts("1|0|6"))
	})
}

// killAmidWrites kills a server a seeded part of one write's time after its first reply, while others are under way.
func killAmidWrites(s *testkit.Session, dice *rand.Rand, started time.Time) {
	for !strings.Contains(s.Transcript(), `"content"`) && time.Since(started) < 30*time.Second {
		<-time.After(200 * time.Microsecond)
	}
	<-time.After(time.Duration(dice.Float64() * float64(time.Since(started)) / 2))
	s.Signal(os.Kill)
	s.Wait()
}
