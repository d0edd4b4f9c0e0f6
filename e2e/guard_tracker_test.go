package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// In the tracker, ana sees the issues 1 to 4, and the cost, due date and vendor of her own, 1 and 4. What she must
// never learn has SECRET or 777 in it.
const trackerSQL = `
	CREATE TABLE project (id {serial}, name varchar(30));
	CREATE TABLE vendor (id {serial}, name varchar(30));
	CREATE TABLE member (id {serial}, project_id integer NOT NULL, user_id integer NOT NULL, role varchar(10) DEFAULT 'lead',
		FOREIGN KEY (project_id) REFERENCES project (id) ON DELETE CASCADE);
	CREATE TABLE issue (id {serial}, project_id integer NOT NULL, author_id integer, title varchar(30), status varchar(10) DEFAULT 'open',
		private integer DEFAULT 0, cost decimal(10,2), due {datetime}, phone varchar(30), vendor_id integer, bonus integer, weight integer,
		uid varchar(40), edited_at {datetime}, edited_by varchar(10),
		FOREIGN KEY (project_id) REFERENCES project (id) ON DELETE CASCADE, FOREIGN KEY (vendor_id) REFERENCES vendor (id) ON DELETE SET NULL);
	CREATE TABLE note (id {serial}, issue_id integer NOT NULL, body varchar(30), deleted_at {datetime}, edited_by varchar(10),
		FOREIGN KEY (issue_id) REFERENCES issue (id) ON DELETE CASCADE);
	CREATE TABLE link (id {serial}, issue_id integer, label varchar(30), FOREIGN KEY (issue_id) REFERENCES issue (id) ON DELETE CASCADE);
	CREATE TABLE task (id {serial}, owner_id integer, unit_id integer, title varchar(30));
	INSERT INTO project (name) VALUES ('ours'), ('SECRET project');
	INSERT INTO vendor (name) VALUES ('acme'), ('bolt'), ('cog');
	INSERT INTO member (project_id, user_id, role) VALUES (1, 1, 'lead'), (1, 2, 'dev'), (2, 2, 'lead'), (1, 3, 'dev'), (1, 5, 'dev');
	INSERT INTO issue (project_id, author_id, title, status, private, cost, due, phone, vendor_id, bonus) VALUES
		(1, 1, 'one', 'open', 0, 10.50, '2024-03-01 10:00:00', '555-0101', 1, 777),
		(1, 2, 'two', 'open', 0, 777.25, '2777-01-01 00:00:00', 'SECRET-0102', 2, 777),
		(1, 2, 'three', 'closed', 0, NULL, NULL, NULL, 3, 777),
		(1, 1, 'four', 'open', 1, 9.25, '2024-04-01 10:00:00', NULL, NULL, 777),
		(1, 2, 'SECRET private', 'open', 1, 777, NULL, NULL, NULL, 777),
		(2, 2, 'SECRET elsewhere', 'open', 0, 777, NULL, NULL, 1, 777);
	INSERT INTO note (issue_id, body) VALUES (1, 'on one'), (5, 'SECRET note'), (6, 'SECRET note'), (2, 'pinned');
	INSERT INTO link (issue_id, label) VALUES (1, 'to one'), (5, 'SECRET link'), (NULL, 'SECRET link');
	INSERT INTO task (owner_id, unit_id, title) VALUES (1, 10, 'hers'), (2, 10, 'SECRET task')`

// trackerUsers has fay in finance, and three admins: root at level all, ada in ana's project, and eve in none.
const trackerUsers = `"auth": {"local_user": "ana"},
	"users": {
		"ana": {"id": 1, "groups": ["staff", "writers"], "units": [10], "attributes": {"grade": 3}},
		"bob": {"id": 2, "groups": ["staff", "writers"], "units": [10]},
		"fay": {"id": 3, "groups": ["staff", "writers", "finance"], "units": [10]},
		"root": {"id": 4, "groups": ["staff", "writers", "admins", "all"]},
		"ada": {"id": 5, "groups": ["staff", "admins"]},
		"eve": {"id": 6, "groups": ["staff", "admins"]}},
	"groups": {"staff": {"programs": ["Data"]}, "writers": {"programs": []}, "finance": {"programs": ["Reopen"]},
		"admins": {"programs": ["Admin"]}, "all": {"programs": ["All"]}},
	"settings": {"row_scope_bypass_program": "All", "admin_program": "Admin", "custom_tools_allowed": ["peek"], "rate_limit_per_minute": 100000},`

const trackerScope = `"scope": {
	"vendor": {"exempt": true},
	"project": {"read_if": "id IN (SELECT project_id FROM member WHERE user_id = caller.id)"},
	"member": {"read_if": "user_id = caller.id OR readable('project', project_id)",
		"create_if": "EXISTS (SELECT 1 FROM member m WHERE m.project_id = member.project_id AND m.user_id = caller.id AND m.role = 'lead')"},
	"issue": {
		"read_if": "project_id IN (SELECT project_id FROM member WHERE user_id = caller.id) AND (private = 0 OR author_id = caller.id)",
		"create_if": {"sql": "status = 'open'", "message": "A new issue is open."},
		"update_if": [{"sql": "status <> 'closed' OR has_program('Reopen')", "message": "A closed issue cannot be edited."},
			"new.project_id = project_id", "in_group('writers')"],
		"delete_if": "author_id = caller.id"},
	"note": {"via": "issue_id", "soft_delete": "deleted_at", "delete_if": "body <> 'pinned'"},
	"link": {"read_if": "readable('issue', issue_id)"},
	"task": {"owner_column": "owner_id", "unit_column": "unit_id"}},`

// trackerManifest writes the tracker's manifest, after some replacements.
func trackerManifest(t *testing.T, p *testkit.Project, oldNew ...string) {
	t.Helper()
	const hers = `"read_if": "in_group('finance') OR author_id = caller.id"`
	fields := guardedFields("project", "id integer", "name text") + guardedFields("vendor", "id integer", "name text") +
		guardedFields("member", "id integer", "project_id integer", "user_id integer", "role text") +
		guardedFields("issue", "id integer", "project_id integer", `author_id integer "default": "caller.id"`, "title text", "status text", "private integer",
			"cost decimal(10,2) "+hers, "due datetime "+hers, "vendor_id integer "+hers, `phone text "mask": "last4", "unmask_if": "author_id = caller.id"`,
			`bonus integer "read_if": "in_group('finance')"`, `weight integer "default": 5, "write_if": "new.weight <= caller.grade"`,
			`uid text "expose": false, "on_create": "uuid_v7()"`, `edited_at datetime "on_create": "now()", "on_update": "now()"`, `edited_by text "on_update": "caller.login"`) +
		guardedFields("note", "id integer", "issue_id integer", "body text", `edited_by text "on_update": "caller.login"`) +
		guardedFields("link", "id integer", "issue_id integer", "label text") +
		guardedFields("task", "id integer", `owner_id integer "write_if": "caller.login <> 'bob'"`, `unit_id integer "write_if": "in_group('all')"`, "title text")
	tools := `{"id": "import_issue", "verb": "import", "entity": "issue", "program": "Data", "duplicate_key": ["title"], "totals_by": ["status"]},
		{"id": "costly", "kind": "query", "entity": "issue", "program": "Data", "query": {"columns": ["id", "cost", "bonus"], "filters": [["cost", ">", 1]], "order": "cost desc"}},
		{"id": "rewarded", "kind": "query", "entity": "issue", "program": "Data", "query": {"columns": ["id"], "filters": [["bonus", ">", 1]]}},
		{"id": "by_reward", "kind": "query", "entity": "issue", "program": "Data", "params": ["bonus"], "query": {"columns": ["id"]}},
		{"id": "peek", "kind": "custom", "handler": "peek", "entity": "issue", "program": "Data", "reviewed": true, "read_only": true},` + aggregateTools("issue")
	for _, table := range []string{"project", "issue", "vendor"} {
		tools += fmt.Sprintf(`{"id": "sweep_%s", "verb": "delete", "entity": %[1]q, "program": "Data", "allow_cascade": true},`, table)
	}
	for _, table := range []string{"member", "note", "task"} {
		tools += fmt.Sprintf(`{"id": "import_%s", "verb": "import", "entity": %[1]q, "program": "Data"},`, table)
	}
	members := trackerUsers + trackerScope + `"handlers": {"peek": {"sql": ["SELECT title, cost, bonus, phone FROM issue WHERE id = 2"]}}, "fields": {` + fields + `},`
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(members+tools, oldNew[i]) {
			t.Fatalf("the manifest has no %s", oldNew[i])
		}
	}
	edit := strings.NewReplacer(oldNew...)
	guardedManifest(p, edit.Replace(members), edit.Replace(tools), "project", "vendor", "member", "issue", "note", "link", "task")
}

// eachTracker runs a test on the tracker, on every engine. Nothing that ana is sent may hold a secret, or a rule's SQL.
func eachTracker(t *testing.T, oldNew []string, test func(t *testing.T, r *scenarioRun)) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(trackerSQL)
		trackerManifest(t, p, oldNew...)
		ana := p.Serve()
		ana.Tools()
		test(t, &scenarioRun{t: t, p: p, db: db, sessions: map[string]*testkit.Session{"": ana}})
		ana.Close()
		guardedLacks(t, "ana's replies", ana.Transcript(), "SECRET", "777.", ":777,", "2777-", "caller.id", "in_group(", "SELECT ")
	})
}

// A trackerCase is steps on a fresh tracker.
type trackerCase struct {
	name  string
	edits []string
	steps []scenarioStep
}

func runTrackerCases(t *testing.T, cases []trackerCase) {
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			eachTracker(t, c.edits, func(_ *testing.T, r *scenarioRun) { r.takeAll(c.steps...) })
		})
	}
}

func (r *scenarioRun) takeAll(steps ...scenarioStep) {
	r.t.Helper()
	for _, step := range steps {
		r.take(step)
	}
}

// rowsWithIDs returns the part of a page that says which rows it has.
func rowsWithIDs(ids ...int) string {
	rows := make([]string, len(ids))
	for i, id := range ids {
		rows[i] = fmt.Sprintf(`{"id": %d}`, id)
	}
	return `{"rows": [` + strings.Join(rows, ", ") + `]}`
}
