package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// worldRule is a rule's SQL, with what it comes to for the world's caller.
type worldRule struct {
	sql   string
	holds func(worldRow) bool
}

// worldPasses is a table that only rules read. The caller holds the passes 1 and 3.
const worldPasses = `CREATE TABLE pass (holder integer NOT NULL, level integer NOT NULL); INSERT INTO pass VALUES (1, 1), (1, 3), (2, 2)`

// member returns the rule under a key of the manifest, or "" if it is nil.
func (r *worldRule) member(key string) string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%q: %q,", key, r.sql)
}

// rule draws one for a table. It may read hidden and withheld columns.
func (w *world) rule(i int) *worldRule {
	is := func(column string, values ...string) func(worldRow) bool {
		return func(row worldRow) bool { return slices.Contains(values, row[column]) }
	}
	rules := []worldRule{
		{"owner = caller.id", is("owner", "1")},
		{"unit = ANY(caller.units)", is("unit", "1", "2")},
		{"n IN (SELECT level FROM pass WHERE holder = caller.id)", is("n", "1", "3")},
		{"EXISTS (SELECT 1 FROM pass WHERE holder = caller.id AND level = pin)", is("pin", "1", "3")},
		{"NOT (name = 'cedar') OR in_group('others')", is("name", "'ash'", "'birch'")},
		{"caller.role = 'member' AND unit <> 2", is("unit", "1", "3")},
	}
	if i > 0 {
		rules = append(rules, worldRule{"readable('" + worldTables[i-1] + "', parent)", func(row worldRow) bool {
			parent := w.tables[i-1].rows[row["parent"]]
			return parent != nil && w.visible(i-1, parent)
		}})
	}
	a, b := rules[w.IntN(len(rules))], rules[w.IntN(len(rules))]
	if w.oneIn(4) {
		w.needsTeam = w.needsTeam || strings.Contains(a.sql+b.sql, "caller.role") || strings.Contains(a.sql+b.sql, "readable")
		return &worldRule{"(" + a.sql + ") OR (" + b.sql + ")", func(row worldRow) bool { return a.holds(row) || b.holds(row) }}
	}
	return &a
}

func (w *world) drawRules(i int, t *worldTable) {
	t.shownIf, t.unmaskIf = map[string]*worldRule{}, map[string]*worldRule{}
	if !t.exempt && w.oneIn(2) {
		t.readIf = w.rule(i)
	}
	for _, column := range []string{"parent", "name", "n", "email", "card", "pin"} {
		if w.oneIn(3) {
			t.shownIf[column] = w.rule(i)
		}
		if sight := t.sight[column]; sight != "" && sight != "hidden" && w.oneIn(3) {
			t.unmaskIf[column] = w.rule(i)
		}
	}
}

func (w *world) byRule(t *worldTable) bool { return w.scoped && w.level != "All" && t.readIf != nil }

func (t *worldTable) withholds(row worldRow, column string) bool {
	return t.shownIf[column] != nil && !t.shownIf[column].holds(row)
}

func (t *worldTable) unmasks(row worldRow, column string) bool {
	return t.unmaskIf[column] != nil && t.unmaskIf[column].holds(row)
}

// verdicts spells what the rules of its cells come to on a row, which the caller may learn.
func (t *worldTable) verdicts(row worldRow) (text string) {
	for _, column := range worldColumns {
		text += fmt.Sprint(t.withholds(row, column), t.unmasks(row, column))
	}
	return text
}

// ruledDoc is a row that ana may read if she has a seat in its circle. If she is its author, she may also read its fee,
// and its card in the clear. Each text is used once.
type ruledDoc struct {
	circle, author  int
	body, fee, card string
}

// ruledChange is a write through Postern. A side is nil where there was no row.
type ruledChange struct {
	id, user      string
	key           int
	before, after *ruledDoc
	deletedSince  bool
}

// ruledHistory is a random run of writes by ana, by bob, who reads everything, and by the application.
type ruledHistory struct {
	world    // for its dice
	t        *testing.T
	db       *testkit.Database
	sessions map[string]*testkit.Session
	seats    map[int]bool // ana's, by circle
	docs     map[int]*ruledDoc
	changes  []*ruledChange
	texts    int
}

var ruledText = regexp.MustCompile(`(body|fee|card)-\d+`)

func (w *ruledHistory) text(kind string) string {
	w.texts++
	return fmt.Sprintf("%s-%d", kind, w.texts)
}

func (w *ruledHistory) readable(doc *ruledDoc) bool { return doc != nil && w.seats[doc.circle] }

// edit returns a new row, or one like old with some cells drawn afresh, and those as arguments.
func (w *ruledHistory) edit(old *ruledDoc, circles []int) (doc *ruledDoc, args string) {
	doc = &ruledDoc{}
	if old != nil {
		*doc = *old
	}
	for _, cell := range []struct {
		name string
		text *string
	}{{"body", &doc.body}, {"fee", &doc.fee}, {"card", &doc.card}} {
		if old == nil || w.oneIn(2) {
			*cell.text = w.text(cell.name)
			args += fmt.Sprintf(`, %q: %q`, cell.name, *cell.text)
		}
	}
	if old == nil || w.oneIn(3) {
		doc.circle, doc.author = circles[w.IntN(len(circles))], 1+w.IntN(2)
	}
	return doc, args + fmt.Sprintf(`, "circle": %d, "author": %d`, doc.circle, doc.author)
}

// write has a user try a write to a key, which leaves the row in one of the circles.
func (w *ruledHistory) write(user string, key int, circles ...int) {
	c := &ruledChange{user: user, key: key, before: w.docs[key]}
	tool, args := "delete_doc", `, "confirm": true`
	if c.before == nil || !w.oneIn(6) {
		c.after, args = w.edit(c.before, circles)
		tool = map[bool]string{true: "create_doc", false: "update_doc"}[c.before == nil]
	}
	result := w.sessions[user].Call(tool, fmt.Sprintf(`{"id": %d%s}`, key, args))
	allowed := (c.before == nil || w.readable(c.before)) && (c.after == nil || w.readable(c.after))
	if strings.Contains(args, `"fee"`) {
		allowed = allowed && c.sides()[0].author == 1
	}
	if result.IsError != (user == "ana" && !allowed) {
		w.t.Fatalf("%s: %s %d%s on %+v, with the seats %v: %s", user, tool, key, args, c.before, w.seats, result.Text)
	}
	if result.IsError {
		return
	}
	c.id, w.docs[key] = undoID(testkit.JSON(result.Text)), c.after
	w.changes = append(w.changes, c)
	for _, earlier := range w.changes {
		earlier.deletedSince = earlier.deletedSince || earlier.key == key && c.after == nil
	}
}

func (c *ruledChange) sides() []*ruledDoc {
	return slices.DeleteFunc([]*ruledDoc{c.before, c.after}, func(doc *ruledDoc) bool { return doc == nil })
}

// history returns ana's, having checked that it has just the entries that it should, and no text that it should not.
func (w *ruledHistory) history(count map[string]int) string {
	page := w.sessions["ana"].OK("list_changes", `{"limit": 200}`)
	entries := map[string]string{}
	for _, entry := range page.Get("changes").Each() {
		entries[entry.Get("change_id").Str()] = string(entry)
	}
	for _, c := range w.changes {
		shows := !c.deletedSince && w.readable(w.docs[c.key])
		var known []string
		for _, doc := range c.sides() {
			shows, known = shows && w.readable(doc), append(known, doc.body)
			if doc.author == 1 {
				known = append(known, doc.fee, doc.card)
			}
		}
		entry, shown := entries[c.id]
		if shown != (shows || c.user == "ana") {
			w.t.Fatalf("shown is %t for %+v, from %+v to %+v, with the seats %v and the row %+v", shown, c, c.before, c.after, w.seats, w.docs[c.key])
		}
		count[fmt.Sprint("shown: ", shown)]++
		for _, text := range ruledText.FindAllStringSubmatch(entry, -1) {
			count[text[1]]++
			if !slices.Contains(known, text[0]) {
				w.t.Fatalf("%s is withheld, but in %s", text[0], entry)
			}
		}
	}
	return string(page)
}

func interferenceInRuledHistory(t *testing.T) {
	const keys = 6
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE doc (id bigint PRIMARY KEY, circle integer, author integer, body varchar(30), fee varchar(30), card varchar(30));
			CREATE TABLE seat (holder integer, circle integer); INSERT INTO seat VALUES (1, 1), (1, 2)`)
		guardedManifest(p, `"users": {"ana": {"id": 1, "groups": ["staff"]}, "bob": {"id": 2, "groups": ["staff", "all"]}},
			"groups": {"staff": {"programs": ["Data"]}, "all": {"programs": ["All"]}}, "settings": {"row_scope_bypass_program": "All", "max_result_bytes": 500000},
			"fields": {`+guardedFields("doc", "id integer", "circle integer", "author integer", "body text",
			`fee text "read_if": "author = caller.id OR in_group('all')"`, `card text "mask": "full", "unmask_if": "author = caller.id"`)+`},
			"scope": {"doc": {"read_if": "circle IN (SELECT circle FROM seat WHERE holder = caller.id)"}},`, "", "doc")
		w := &ruledHistory{t: t, db: db, seats: map[int]bool{1: true, 2: true}, docs: map[int]*ruledDoc{}}
		w.Rand = rand.New(rand.NewPCG(uint64(slices.Index(testkit.Engines, db.Engine)), 14))
		w.sessions = map[string]*testkit.Session{"ana": guardedServe(p, "ana"), "bob": guardedServe(p, "bob")}
		count := map[string]int{}
		for range 6 {
			for range 15 {
				w.write(w.pick("ana", "bob", "bob"), 1+w.IntN(keys), 1, 1, 2, 3)
			}
			before := w.history(count)
			// Whatever happens to rows, cells and seats that are not hers, no byte changes.
			for key := 1; key <= keys; key++ {
				switch doc := w.docs[key]; {
				case doc == nil:
				case !w.readable(doc):
					w.write("bob", key, 3)
				case doc.author != 1:
					w.docs[key] = &ruledDoc{doc.circle, doc.author, doc.body, w.text("fee"), w.text("card")}
					db.Exec(fmt.Sprintf(`UPDATE doc SET fee = '%s', card = '%s' WHERE id = %d`, w.docs[key].fee, w.docs[key].card, key))
				}
			}
			db.Exec(fmt.Sprintf(`INSERT INTO seat VALUES (2, %d)`, 1+w.IntN(3)))
			guardedSame(t, "her history", w.history(count), before)

			w.seats[2] = !w.seats[2]
			db.Exec(map[bool]string{true: `INSERT INTO seat VALUES (1, 2)`, false: `DELETE FROM seat WHERE holder = 1 AND circle = 2`}[w.seats[2]])
		}
		if t.Logf("%d changes: %v", len(w.changes), count); len(count) < 5 {
			t.Error("want entries shown and hidden, and each kind of text")
		}
	})
}
