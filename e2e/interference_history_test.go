package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// tenantKeys is few, so that keys are used again.
const tenantKeys = 4

// tenancy is a random run of writes by ana, by bob of another tenant, by an admin of both, and by the
// application. An org has a tenant, and the other tables take theirs through `via`.
type tenancy struct {
	world    // for its dice
	t        *testing.T
	db       *testkit.Database
	teams    bool
	sessions map[string]*testkit.Session
	rows     tenantRows
	changes  []*tenantChange
	known    map[string]bool // the bodies that ana has sent, or that a row had while it was hers
	log      []string
	bodies   int
}

var tenantBody = regexp.MustCompile(`body-\d+`)

func newTenancy(t *testing.T, p *testkit.Project, db *testkit.Database, rule string) *tenancy {
	var fields, tools, teams string
	for i, table := range worldTables {
		link := ""
		if i > 0 {
			link = `, FOREIGN KEY (up) REFERENCES ` + worldTables[i-1] + ` (id) ON DELETE CASCADE`
		}
		db.Exec(`CREATE TABLE ` + table + ` (id integer PRIMARY KEY, up integer NOT NULL, body varchar(30)` + link + `)`)
		fields += guardedFields(table, "id integer", "up integer", "body varchar(30)")
		tools += fmt.Sprintf(`{"id": "sweep_%s", "verb": "delete", "entity": %[1]q, "program": "Data", "allow_cascade": true},
			{"id": "import_%[1]s", "verb": "import", "entity": %[1]q, "program": "Data"},`, table)
	}
	user := func(id int, group, units, slugs string) string {
		if rule != "team" {
			slugs = ""
		}
		return fmt.Sprintf(`{"id": %d, "groups": [%q], "units": [%s], "teams": {%s}}`, id, group, units, slugs)
	}
	if rule == "team" {
		teams = `"teams": {"t1": {"id": 1}, "t2": {"id": 2}},`
	}
	guardedManifest(p, teams+`"users": {"ana": `+user(1, "staff", "1", `"t1": "member"`)+`, "bob": `+user(2, "staff", "2", `"t2": "member"`)+
		`, "root": `+user(3, "admins", "1, 2", `"t1": "member", "t2": "member"`)+`},
		"groups": {"staff": {"programs": ["Data", "Unit"]}, "admins": {"programs": ["Data", "All", "ProgramForm"]}},
		"settings": {"row_scope_unit_program": "Unit", "row_scope_bypass_program": "All", "max_result_bytes": 500000},
		"fields": {`+fields+`}, "scope": {"org": {"`+rule+`_column": "up"}, "doc": {"via": "up"}, "item": {"via": "up"}},`, tools, worldTables...)
	w := &tenancy{t: t, db: db, teams: rule == "team", sessions: map[string]*testkit.Session{}, rows: tenantRows{}, known: map[string]bool{}}
	for _, name := range []string{"ana", "bob", "root"} {
		w.sessions[name] = guardedServe(p, name)
	}
	return w
}

func (w *tenancy) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nafter\n%s", fmt.Sprintf(format, args...), strings.Join(w.log, "\n"))
}

func (w *tenancy) key() string { return fmt.Sprint(1 + w.IntN(tenantKeys)) }

func (w *tenancy) body() string {
	w.bodies++
	return fmt.Sprint("body-", w.bodies)
}

// find returns a key of the table that passes the test, if a few draws find one.
func (w *tenancy) find(table int, test func(row tenantRow, exists bool) bool) (id string, ok bool) {
	for range 3 * tenantKeys {
		id = w.key()
		if row, exists := w.rows[tenantKey{table, id}]; test(row, exists) {
			return id, true
		}
	}
	return id, false
}

// call returns the text of a reply. None of ana's may hold what was only ever someone else's.
func (w *tenancy) call(user, tool, args string) (text string, refused bool) {
	r := w.sessions[user].Call(tool, "{"+args+"}")
	if r.Err != nil {
		w.fail("%s: %s {%s}: %v", user, tool, args, r.Err)
	}
	for _, body := range tenantBody.FindAllString(string(r.Raw), -1) {
		if user == "ana" && !w.known[body] && !strings.Contains(args, `"`+body+`"`) {
			w.fail("%s {%s} shows ana %s, which was never hers: %s", tool, args, body, r.Text)
		}
	}
	return r.Text, r.IsError
}

// request returns a random write, mostly on the rows of ana or mostly on others.
func (w *tenancy) request(hers bool) (tool, args string) {
	i, verb := w.IntN(len(worldTables)), w.pick("create", "create", "create", "import", "update", "update", "delete", "sweep")
	inReach := func(row tenantRow, exists bool) bool { return exists && row.hers == hers || w.oneIn(12) }
	parent := func() string {
		if i == 0 {
			return ""
		}
		id, _ := w.find(i-1, inReach)
		return `, "up": ` + id
	}
	fresh := func() string {
		id, _ := w.find(i, func(_ tenantRow, exists bool) bool { return !exists })
		return fmt.Sprintf(`"id": %s, "body": %q%s`, id, w.body(), parent())
	}
	switch id, _ := w.find(i, inReach); verb {
	case "create":
		args = fresh()
	case "import":
		args = `"rows": [{` + fresh() + `}, {` + fresh() + `}]`
	case "update":
		args = fmt.Sprintf(`"id": %s, "body": %q%s`, id, w.body(), w.pick("", "", parent()))
	default:
		args = `"id": ` + id + `, "confirm": true`
	}
	if w.teams {
		args += `, "team": ` + map[bool]string{true: `"t1"`, false: `"t2"`}[hers]
	}
	return verb + "_" + worldTables[i], args
}

// write has a user make a random write or undo.
func (w *tenancy) write(user string) {
	tool, args := w.request(user == "ana" || user == "root" && w.oneIn(2))
	if n := len(w.changes); n > 0 && w.oneIn(4) {
		tool, args = "undo_change", `"confirm": true, "change_id": "`+w.changes[n-1-w.IntN(min(n, 8))].id+`"`
	}
	before := w.rows
	text, refused := w.call(user, tool, args)
	if w.observe(true, tool == "undo_change"); refused {
		if !maps.Equal(before, w.rows) {
			w.fail("%s: %s {%s} was refused, and changed rows", user, tool, args)
		}
		return
	}
	id := undoID(testkit.JSON(text))
	w.log = append(w.log, fmt.Sprintf("%s: %s {%s} = %s", user, tool, args, id))
	w.changes = append(w.changes, newTenantChange(id, user, before, w.rows))
	if user == "bob" && !maps.Equal(before.hers(), w.rows.hers()) {
		w.fail("bob changed ana's rows")
	}
}

// apply has the application add, move, edit or delete a row. Unless anywhere, it keeps away from ana's.
func (w *tenancy) apply(anywhere bool) {
	i := w.IntN(len(worldTables))
	table, id := worldTables[i], w.key()
	up, ok := w.pick("1", "2"), true
	if i > 0 {
		up, ok = w.find(i-1, func(row tenantRow, exists bool) bool { return exists && (anywhere || !row.hers) })
	} else if !anywhere {
		up = "2"
	}
	row, exists := w.rows[tenantKey{i, id}]
	script := fmt.Sprintf(`UPDATE %s SET up = %s%s WHERE id = %s`, table, up, w.pick("", ", body = '"+w.body()+"'"), id)
	switch {
	case !ok || row.hers && !anywhere:
		return
	case !exists:
		script = fmt.Sprintf(`INSERT INTO %s VALUES (%s, %s, '%s')`, table, id, up, w.body())
	case w.oneIn(4):
		script = fmt.Sprintf(`DELETE FROM %s WHERE id = %s`, table, id)
	}
	w.db.Exec(script)
	w.log = append(w.log, script)
	w.observe(false, false)
}

func (w *tenancy) observe(byPostern, byUndo bool) {
	before := w.rows
	w.rows = readTenantRows(w.db)
	for _, row := range w.rows.hers() {
		w.known[row.body] = true
	}
	for _, c := range w.changes {
		for _, r := range c.rows {
			r.follow(before, w.rows, byPostern, byUndo)
		}
	}
}

// history returns the entries that ana gets for some filters, through all pages.
func (w *tenancy) history(filters string) (entries string) {
	for cursor := testkit.JSON("null"); cursor != ""; {
		text, refused := w.call("ana", "list_changes", filters+`, "cursor": `+string(cursor))
		if refused {
			w.fail("list_changes {%s}: %s", filters, text)
		}
		for _, entry := range testkit.JSON(text).Get("changes").Each() {
			entries += string(entry) + "\n"
		}
		cursor = testkit.JSON(text).Get("next_cursor")
	}
	return entries
}

// checkHistory compares ana's history with the contract, and returns all of it, by filter.
func (w *tenancy) checkHistory(count map[string]int) map[string]string {
	replies := map[string]string{}
	check := func(filters string, matches func(*tenantChange) bool) {
		replies[filters] = w.history(filters)
		for _, c := range w.changes {
			switch shown := strings.Contains(replies[filters], `"change_id":"`+c.id); {
			case c.mustHide() && shown:
				w.fail("list_changes {%s} shows %s:\n%s", filters, c.id, replies[filters])
			case c.mustShow() && matches(c) && !shown:
				w.fail("list_changes {%s} lacks %s:\n%s", filters, c.id, replies[filters])
			case shown:
				count["shown"]++
			case c.mustHide() && matches(c):
				count["hidden"]++
			}
		}
	}
	check(`"limit": 11`, func(*tenantChange) bool { return true })
	for user := range w.sessions {
		check(`"user": "`+user+`"`, func(c *tenantChange) bool { return c.user == user })
	}
	for i, table := range worldTables {
		check(`"resource": "`+table+`"`, func(c *tenantChange) bool { return len(c.rows) == 1 && c.rows[0].key.table == i })
		for id := 1; id <= tenantKeys; id++ {
			check(fmt.Sprintf(`"resource": %q, "key": "%d"`, table, id), func(c *tenantChange) bool {
				return slices.ContainsFunc(c.rows, func(r *rowTrace) bool { return r.key == tenantKey{i, fmt.Sprint(id)} })
			})
		}
	}
	return replies
}

// probes returns calls of ana's that change nothing: dry runs, and writes that she may not make.
func (w *tenancy) probes() (calls [][2]string) {
	for range 12 {
		tool, args := w.request(true)
		calls = append(calls, [2]string{tool, args + `, "dry_run": true`})
		i := w.IntN(len(worldTables))
		if id, ok := w.find(i, func(row tenantRow, _ bool) bool { return !row.hers }); ok {
			args = `"id": ` + id + map[bool]string{true: `, "team": "t1"`}[w.teams]
			calls = append(calls, [2]string{"update_" + worldTables[i], args + `, "body": "x"`}, [2]string{"sweep_" + worldTables[i], args + `, "confirm": true`})
		}
	}
	for _, c := range w.changes[max(0, len(w.changes)-20):] {
		calls = append(calls, [2]string{"undo_change", fmt.Sprintf(`"change_id": %q, "confirm": true, "dry_run": %t`, c.id, !c.mustHide())})
	}
	return calls
}

// tellsOfAKey matches the refusals which say that a key is taken, as a write may.
var tellsOfAKey = regexp.MustCompile(`taken|already has|already exists`)

// withoutVanished drops the entries of rows that the application deleted. Nothing tells such a row from the next
// to have its key, so its entries show while that key is free.
func (w *tenancy) withoutVanished(entries string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(entries, "\n"), func(entry string) bool {
		return slices.ContainsFunc(w.changes, func(c *tenantChange) bool {
			return strings.Contains(entry, `"change_id":"`+c.id) && slices.ContainsFunc(c.rows, func(r *rowTrace) bool { return r.vanished })
		})
	}), "\n")
}

// checkQuiet has others work on their own rows, and checks that no reply to ana changes.
func (w *tenancy) checkQuiet(count map[string]int) {
	history, calls, hers := w.checkHistory(count), w.probes(), w.rows.hers()
	replies := make([]string, len(calls))
	for i, c := range calls {
		text, refused := w.call("ana", c[0], c[1])
		if replies[i] = text; !refused && !strings.Contains(c[1], `"dry_run": true`) {
			w.fail("ana may %s {%s}: %s", c[0], c[1], text)
		}
		count[fmt.Sprint("undo: ", c[0] == "undo_change", ", refused: ", refused)]++
	}
	w.log = append(w.log, "-- from here, only on others' rows")
	for range 6 {
		w.write("bob")
		w.apply(false)
	}
	if !maps.Equal(hers, w.rows.hers()) {
		w.fail("ana's rows changed")
	}
	for filters, now := range w.checkHistory(count) {
		if w.withoutVanished(now) != w.withoutVanished(history[filters]) {
			w.fail("list_changes {%s}\nbefore\n%safter\n%s", filters, history[filters], now)
		}
	}
	for i, c := range calls {
		if now, _ := w.call("ana", c[0], c[1]); now != replies[i] && !tellsOfAKey.MatchString(now+replies[i]) {
			w.fail("%s {%s}\nbefore %s\n after %s", c[0], c[1], replies[i], now)
		}
	}
	w.log = append(w.log, "-- from here, on any rows")
}

func interferenceInHistory(t *testing.T, rule string) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		if db.Engine == "sqlite" {
			db.Exec(`PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON`)
		}
		w, count := newTenancy(t, p, db, rule), map[string]int{}
		w.Rand = rand.New(rand.NewPCG(uint64(slices.Index(testkit.Engines, db.Engine)), uint64(rule[0])))
		for range 4 {
			for range 20 {
				if w.write(w.pick("ana", "ana", "bob", "bob", "root")); w.oneIn(2) {
					w.apply(true)
				}
			}
			w.checkQuiet(count)
		}
		if t.Logf("%d changes: %v", len(w.changes), count); len(count) < 6 {
			t.Error("want entries shown and hidden, and undos and other writes both answered and refused")
		}
	})
}
