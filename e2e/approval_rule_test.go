package e2e

import (
	"cmp"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const refundKeys = `"approval_if": {"sql": "new.amount > 100", "message": "A large refund needs a manager."}, "approver_program": "Approve"`

// ana asks, mia and max approve, root is an admin, and eve holds the program but has no tool.
const refundManifest = `{
  "database": "main", "auth": {"local_user": "ana"},
  "settings": {"admin_program": "Admin", "custom_tools_allowed": ["wipe"]},
  "users": {"ana": {"id": 1, "groups": ["support"]}, "mia": {"id": 2, "groups": ["readers", "managers"]},
    "max": {"id": 3, "groups": ["support", "managers", "admins"]}, "root": {"id": 4, "groups": ["support", "admins"]},
    "eve": {"id": 5, "groups": ["managers"]}, "bob": {"id": 6, "groups": ["support"]}},
  "groups": {"support": {"programs": ["Read", "Write"]}, "readers": {"programs": ["Read"]}, "managers": {"programs": ["Approve"]}, "admins": {"programs": ["Admin"]}},
  "fields": {
    "orders": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "note", "type": "text", "expose": true}],
    "refund": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "order_id", "type": "integer", "expose": true},
      {"name": "code", "type": "varchar(20)", "expose": true}, {"name": "amount", "type": "integer", "expose": true}]},
  "scope": {"orders": {"exempt": true}, "refund": {"exempt": true}},
  "handlers": {"wipe": {"sql": ["UPDATE orders SET note = 'wiped'"]}},
  "namespaces": [{"ns": "shop", "tools": [
    {"id": "list_orders", "verb": "list", "entity": "orders", "program": "Read"},
    {"id": "update_orders", "verb": "update", "entity": "orders", "program": "Write", "approval": "human"},
    {"id": "delete_orders", "verb": "del", "entity": "orders", "program": "Write", "allow_cascade": true},
    {"id": "list_refund", "verb": "list", "entity": "refund", "program": "Read"},
    {"id": "create_refund", "verb": "create", "entity": "refund", "program": "Write", ` + refundKeys + `},
    {"id": "update_refund", "verb": "update", "entity": "refund", "program": "Write", ` + refundKeys + `},
    {"id": "delete_refund", "verb": "del", "entity": "refund", "program": "Write", ` + refundKeys + `},
    {"id": "import_refund", "verb": "import", "entity": "refund", "program": "Write", ` + refundKeys + `},
    {"id": "upsert_refund", "verb": "upsert", "match": "code", "entity": "refund", "program": "Write", ` + refundKeys + `},
    {"id": "update_many_refund", "verb": "update_many", "entity": "refund", "program": "Write", ` + refundKeys + `},
    {"id": "batch", "kind": "batch", "program": "Write"},
    {"id": "wipe", "kind": "custom", "handler": "wipe", "entity": "orders", "program": "Write", "reviewed": true,
      "approval_if": "NOT in_group('admins')", "approver_program": "Approve"}]}]
}`

const (
	largeRefund = `{"code": "big", "amount": 500}`
	refundSum   = "SELECT sum(amount) FROM refund"
)

func refundEdit(p *testkit.Project, oldNew ...string) {
	p.Write("mcp.config.json", strings.NewReplacer(oldNew...).Replace(refundManifest))
}

func eachRefund(t *testing.T, test func(t *testing.T, p *testkit.Project, db *testkit.Database)) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE orders (id {serial}, note TEXT);
			CREATE TABLE refund (id {serial}, order_id INTEGER, code VARCHAR(20) UNIQUE, amount INTEGER, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
			INSERT INTO orders (note) VALUES ('first'), ('second');
			INSERT INTO refund (order_id, code, amount) VALUES (1, 'a', 10), (2, 'b', 200)`)
		refundEdit(p)
		if db.Engine != "sqlite" {
			p.Env = append(p.Env, "POSTERN_STATE="+db.DSN)
		}
		test(t, p, db)
	})
}

func checkApproval(s *testkit.Session, id string) string {
	return string(s.OK("check_approval", `{"approval_id": "`+id+`"}`))
}

func undoArguments(change string) string { return `{"change_id": "` + change + `", "confirm": true}` }

func TestApprovalByASecondPerson(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve(approvalForms) // which is never shown
		s.Tools()
		wireHas(t, string(s.OK("create_refund", `{"code": "small", "amount": 100}`)), `"created":true`)
		wireLacks(t, string(s.OK("create_refund", `{"amount": 100, "dry_run": true}`)), "approval")
		wireHas(t, string(s.OK("create_refund", `{"amount": 101, "dry_run": true}`)), `"needs_approval":true`, "would wait")
		const keyed = `{"code": "big", "amount": 500, "confirm": true, "idempotency_key": "k"}`
		id := approvalAsk(t, s, "create_refund", keyed)
		wireHas(t, string(s.OK("create_refund", keyed)), id, "A large refund needs a manager.", "second person")
		wireHas(t, checkApproval(s, id), `"status":"waiting"`)
		p.Serve(testkit.Args("--user", "root")).Refused("check_approval", `{"approval_id": "`+id+`"}`, "No write of this user")

		wireHas(t, p.MustRun("approve", "--json"), `"may_approve": false`, "because you asked for it")
		approvalFails(t, p, "because you asked for it", id)
		approvalFails(t, p, `holds the program "Approve"`, id, "--user", "root")
		approvalFails(t, p, "you may not see", id, "--user", "eve")
		approvalFails(t, p, "no such write", id, "--user", "bob")
		guardedSame(t, "before", db.Query(refundSum), "310")
		change := testkit.JSON(p.MustRun("approve", id, "--json", "--user", "mia")).Get("change_id").Str()
		guardedSame(t, "its author", db.Query("SELECT login FROM postern_changes WHERE id = '"+change+"'"), "ana")
		wireHas(t, checkApproval(s, id), `"status":"made"`, `"decided_by":"mia"`, `"amount":500`, change)
		wireHas(t, string(s.OK("create_refund", keyed)), change)
		guardedSame(t, "after", db.Query(refundSum), "810")

		id = approvalAsk(t, s, "create_refund", `{"code": "null"}`)
		approvalFails(t, p, "the most is 190", id, "--reject", "--reason", strings.Repeat("x", 191), "--user", "mia")
		approvalFails(t, p, "plain text", id, "--reject", "--reason", "\x1b[2J", "--user", "mia")
		p.MustRun("approve", id, "--reject", "--reason", "Name\nan amount", "--user", "mia")
		wireHas(t, checkApproval(s, id), `"status":"rejected"`, `"reason":"Name an amount"`)
		wireHas(t, string(s.OK("create_refund", `{"code": "null"}`)), `"pending":true`, `"rejected_before":{"by":"mia","reason":"Name an amount"}`)
		guardedSame(t, "the entry", approvalState(p, db).Query("SELECT login, tool, table_name, reason, detail FROM postern_events WHERE kind = 'rejected'"),
			"mia|create_refund|refund|Name an amount|the write "+id+", asked by ana")

		own := approvalAsk(t, p.Serve(testkit.Args("--user", "max")), "create_refund", `{"amount": 900}`)
		approvalFails(t, p, "because you asked for it", own, "--user", "max")

		wireHas(t, p.Run("undo", change).Stderr, "takes a second person")
		wireHas(t, p.Run("undo", change, "--user", "root").Stderr, "takes a second person")
		guardedSame(t, "not undone", db.Query(refundSum), "810")
		p.MustRun("undo", change, "--user", "max")
		guardedSame(t, "undone", db.Query(refundSum), "310")
	})
}

func TestApprovalRuleHoldsOnEveryRoute(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		s := p.Serve(testkit.Version("2026-07-28"), approvalForms)
		s.Tools()
		approved := func(tool, args, want string) string {
			t.Helper()
			before := db.Query(refundSum)
			id := approvalAsk(t, s, tool, args)
			approvalFails(t, p, "because you asked for it", id)
			guardedSame(t, "before "+tool, db.Query(refundSum), before)
			change := testkit.JSON(p.MustRun("approve", id, "--json", "--user", "max")).Get("change_id").Str()
			guardedSame(t, "after "+tool, db.Query(refundSum), want)
			return change
		}
		steps := func(amount string) string {
			return `{"steps": [{"tool": "update_refund", "arguments": {"id": 1, "amount": 11}}, {"tool": "create_refund", "arguments": {"amount": ` + amount + `}}]}`
		}
		for _, call := range [][4]string{
			{"update_refund", `{"id": 1, "amount": 100}`, `{"id": 1, "amount": 101}`, "301"},
			{"import_refund", `{"rows": [{"amount": 1}, {"amount": 2}]}`, `{"rows": [{"amount": 1}, {"amount": 300}]}`, "511"},
			{"upsert_refund", `{"rows": [{"code": "a", "amount": 1}, {"code": "c", "amount": 2}]}`, `{"rows": [{"code": "a", "amount": 1}, {"code": "c", "amount": 300}]}`, "501"},
			{"upsert_refund", `{"rows": [{"code": "a", "amount": 1}]}`, `{"rows": [{"code": "a", "amount": 300}, {"code": "c", "amount": 2}]}`, "502"},
			{"update_many_refund", `{"filters": {"code": "a"}, "set": {"amount": 5}, "expect_count": 1, "confirm": true}`,
				`{"filters": {"code": "a"}, "set": {"amount": 500}, "expect_count": 1, "confirm": true}`, "700"},
			{"batch", steps("1"), steps("300"), "511"},
			{"delete_refund", `{"id": 1, "confirm": true}`, `{"id": 2, "confirm": true}`, "10"},
			{"delete_orders", `{"id": 1, "confirm": true}`, `{"id": 2, "confirm": true}`, "10"},
		} {
			small := s.OK(call[0], call[1])
			wireHas(t, string(s.OK("undo_change", undoArguments(cmp.Or(small.Get("change_id"), small.Get("import_id")).Str()))), `"undone":true`)
			approved("undo_change", undoArguments(approved(call[0], call[2], call[3])), "210")
		}
		lowered := s.OK("update_refund", `{"id": 2, "amount": 20}`).Get("change_id").Str()
		approved("undo_change", undoArguments(lowered), "210")
		approved("wipe", `{"confirm": true}`, "210")
		guardedSame(t, "wiped", db.Query("SELECT count(*) FROM orders WHERE note = 'wiped'"), "2")
		wireLacks(t, p.MustRun("call", "wipe", `{"confirm": true}`, "--user", "root"), "pending")

		// With no approver_program, the requester is the person.
		p.MustRun("approve", testkit.JSON(p.MustRun("call", "update_orders", `{"id": 1, "note": "own"}`)).Get("approval_id").Str())
		guardedSame(t, "the note", db.Query("SELECT note FROM orders WHERE id = 1"), "own")

		refundEdit(p, `"admin_program"`, `"surface": "compact", "admin_program"`,
			`"verb": "update", "entity": "refund", "program": "Write", `+refundKeys, `"verb": "update", "entity": "refund", "program": "Write"`)
		wireHas(t, p.Run("lint").Stdout, `Tool "update_refund" can bring about`)
		s = p.Serve()
		id := approvalAsk(t, s, "create_record", `{"resource": "refund", "values": `+largeRefund+`}`)
		wireHas(t, checkApproval(s, id), `"status":"waiting"`, `"tool":"create_refund"`)
		approved("batch", `{"steps": [{"tool": "create_refund", "arguments": {"amount": 1}, "as": "r"},
			{"tool": "update_refund", "arguments": {"amount": 900}, "from": {"id": "r.id"}}]}`, "1110")
	})
}

// The rule comes to hold between the question and its answer, and the rows of the write stay as they were.
func TestApprovalInAFormDoesNotServeForASecondPerson(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		refundEdit(p, "new.amount > 100", "EXISTS (SELECT 1 FROM orders o WHERE o.note = 'audit')")
		s := p.Serve(approvalForms)
		pending := s.Start("tools/call", `{"name": "batch", "arguments": {"steps": [
			{"tool": "update_orders", "arguments": {"id": 1, "note": "x"}}, {"tool": "create_refund", "arguments": {"amount": 1}}]}}`)
		question := s.WaitNotification("elicitation/create")
		db.Exec("UPDATE orders SET note = 'audit' WHERE id = 2")
		s.SendLine(`{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":` + approvalYes + `}`)
		wireHas(t, string(pending.Wait().Result), "changed after")
		guardedSame(t, "refunds", db.Query(refundSum), "210")
	})
}

func TestApprovalKeysInLintAndExplain(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, _ *testkit.Database) {
		wireLacks(t, p.MustRun("lint"), "approv")
		wireHas(t, p.MustRun("explain", "--user", "ana"), `approval: waits for a second person who holds the program "Approve", unless this is false: new.amount > 100`,
			"approval: waits for a person")
		for _, c := range [][3]string{
			{"new.amount > 100", "new.amuont > 100", "amuont"},
			{"new.amount > 100", "1 = 2", "no call waits"},
			{`"approver_program": "Approve"`, `"approver_program": "Aprove"`, `No group holds the program "Aprove"`},
			{`"approval": "human"`, `"approval": "confirm"`, "human"},
			{`"code", "entity": "refund", "program": "Write", ` + refundKeys, `"code", "entity": "refund", "program": "Write", "approval": "human"`, `Tool "upsert_refund" can bring about`},
			{`"NOT in_group('admins')"`, `"note = 'x'"`, "no row to test"},
			{`"NOT in_group('admins')"`, `[]`, "at least one condition"},
			{`"entity": "orders", "program": "Read"`, `"entity": "orders", "program": "Read", "approval": "human"`, "only a write can wait"},
			{`"admin_program"`, `"approval_command": ["./missing"], "admin_program"`, "Nobody would be told"},
		} {
			refundEdit(p, c[0], c[1])
			out := p.Run("lint")
			wireHas(t, out.Stdout+out.Stderr, c[2])
		}
		approvalEdit(p, `"human"`, `"confirm"`)
		s := p.Serve()
		s.Tools()
		wireLacks(t, s.Transcript(), "check_approval")
	})
}

func TestApprovalCommandAndExpiry(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the command is a shell script")
	}
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		refundEdit(p, `"admin_program"`, `"approval_command": ["sh", "-c", "until [ -e go ]; do sleep 0.05; done; cat >> told; echo broken >&2; exit 3"], "admin_program"`)
		s := p.Serve()
		id := approvalAsk(t, s, "create_refund", largeRefund) // answered while the command still runs
		guardedSame(t, "a repeat", approvalAsk(t, s, "create_refund", largeRefund), id)
		p.Write("go", "")
		s.WaitStderr("broken")
		s.Close()
		told := p.Read("told")
		wireHas(t, told, `"id":"`+id+`","tool":"create_refund","user":"ana"`)
		wireLacks(t, told, "amount", `"big"`)
		guardedSame(t, "once", strings.TrimSpace(told), strings.Split(told, "\n")[0])

		stale := testkit.JSON(p.MustRun("call", "update_refund", `{"id": 1, "amount": 300}`)).Get("approval_id").Str()
		wireHas(t, p.Read("told"), stale)
		db.Exec("UPDATE refund SET amount = 11 WHERE id = 1")
		approvalFails(t, p, "have changed", stale, "--user", "mia")

		p.Env = append(p.Env, "POSTERN_APPROVAL_TTL_SECONDS=1")
		s = p.Serve()
		wireHas(t, checkApproval(s, stale), `"status":"failed"`, "have changed")
		id = approvalAsk(t, s, "create_refund", `{"amount": 700}`)
		pollUntil(t, time.Minute, "it expires", func() bool { return strings.Contains(checkApproval(s, id), `"status":"expired"`) })
	})
}

func TestApprovalLink(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		refundEdit(p, `"admin_program"`, `"console": true, "public_base_url": "https://shop.example", "admin_program"`)
		const page = "https://shop.example/console/approvals?id="
		opens := testkit.Capabilities(`{"elicitation":{"form":{},"url":{}}}`)
		call := `{"name": "create_refund", "arguments": ` + largeRefund
		out := p.Serve().OK("create_refund", largeRefund)
		id := out.Get("approval_id").Str()
		guardedSame(t, "the link", out.Get("approval_url").Str(), page+id)

		s := p.Serve(testkit.Version("2025-11-25"), opens)
		pending := s.Start("tools/call", call+"}")
		question := s.WaitNotification("elicitation/create")
		wireHas(t, string(question.Params), `"mode":"url"`, page+id, "elicitationId")
		s.SendLine(`{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":` + approvalYes + `}`)
		wireHas(t, string(pending.Wait().Result), `"pending":true`, id)

		s = p.Serve(testkit.Version("2026-07-28"), opens)
		answered := func(meanwhile ...string) string {
			asked := s.Request("tools/call", call+"}").Result
			link := asked.Get("inputRequests.approval.params.url").Str()
			wireLacks(t, string(asked), "elicitationId")
			if meanwhile != nil {
				p.MustRun(append([]string{"approve", strings.TrimPrefix(link, page), "--user", "mia"}, meanwhile...)...)
			}
			return string(s.Request("tools/call", call+`, "inputResponses": {"approval": `+approvalYes+`}, "requestState": `+string(asked.Get("requestState"))+"}").Result)
		}
		wireHas(t, answered(), `"pending":true`, id)
		wireHas(t, answered("--reject", "--reason", "Too much."), `"isError":true`, "Too much.")
		guardedSame(t, "before", db.Query(refundSum), "210")
		wireHas(t, answered("--json"), `"created":true`)
		guardedSame(t, "after", db.Query(refundSum), "710")
	})
}

func TestApprovalRuleTakesThePlaceOfTheSetting(t *testing.T) {
	eachRefund(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec("ALTER TABLE refund ADD COLUMN deleted_at TIMESTAMP NULL")
		refundEdit(p, "new.amount > 100", "amount > caller.refund_limit AND id > 0", `"id": 1,`, `"id": 1, "attributes": {"refund_limit": "100"},`,
			`"refund": {"exempt": true}`, `"refund": {"exempt": true, "soft_delete": "deleted_at"}`, `"admin_program"`, `"approval": "human", "admin_program"`)
		const marked = "SELECT count(deleted_at) FROM refund"
		s := p.Serve()
		approvalAsk(t, p.Serve(testkit.Args("--user", "bob")), "delete_refund", `{"id": 1, "confirm": true}`) // who has no limit, so it is NULL
		approvalAsk(t, s, "create_refund", largeRefund)                                                       // whose id only the database knows
		id := approvalAsk(t, s, "delete_refund", `{"id": 2, "confirm": true}`)
		guardedSame(t, "waiting", db.Query(marked), "0")
		s.OK("delete_refund", `{"id": 1, "confirm": true}`)
		guardedSame(t, "within the limit", db.Query(marked), "1")
		change := testkit.JSON(p.MustRun("approve", id, "--json", "--user", "mia")).Get("change_id").Str()
		guardedSame(t, "approved", db.Query(marked), "2")
		approvalFails(t, p, "because you asked for it", approvalAsk(t, s, "undo_change", undoArguments(change)))
	})
}
