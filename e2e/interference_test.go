package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// The tables of a world are alike, and each row's parent is in the table before.
var (
	worldTables  = []string{"org", "doc", "item"}
	worldColumns = []string{"id", "seq", "parent", "name", "n", "owner", "unit", "crew", "gone", "email", "card", "pin"}
	worldSecrets = map[string]string{"email": "pii", "card": "last4", "pin": "full"}
)

const worldRows = 14

// worldRow holds SQL literals by column.
type worldRow map[string]string

type worldTable struct {
	owner, unit, team, via, exempt, coarsen, soft bool
	sight                                         map[string]string // "hidden", "masked" or "lookup"; absent is clear
	rows                                          map[string]worldRow
	readIf                                        *worldRule
	shownIf, unmaskIf                             map[string]*worldRule // by column
}

// world is a random manifest, caller and data, with its own account of what that caller may see.
// The caller has the id 1 and the units 1 and 2, and works in the team whose id is 1.
type world struct {
	*rand.Rand
	tables               []*worldTable
	level                string
	scoped, compact, pii bool
	// needsTeam is set if a call in no team could tell which side of a rule's OR holds, which that account leaves free.
	needsTeam bool
}

func (w *world) pick(list ...string) string { return list[w.IntN(len(list))] }
func (w *world) oneIn(n int) bool           { return w.IntN(n) == 0 }

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 5))}
	w.level, w.scoped, w.compact, w.pii = w.pick("Own", "Own", "Unit", "All"), !w.oneIn(6), w.oneIn(3), w.oneIn(6)
	for i := range worldTables {
		t := &worldTable{soft: w.oneIn(2), exempt: w.oneIn(6), sight: map[string]string{"gone": "hidden"}, rows: map[string]worldRow{}}
		if !t.exempt {
			t.owner, t.unit, t.team, t.via, t.coarsen = w.oneIn(3), w.oneIn(3), w.oneIn(2), i > 0 && w.oneIn(2), !w.oneIn(4)
		}
		for _, column := range []string{"email", "card", "pin"} {
			t.sight[column] = w.pick("", "hidden", "masked", "masked", "lookup")
		}
		for _, column := range []string{"owner", "unit", "crew"} {
			t.sight[column] = w.pick("", "hidden")
		}
		w.drawRules(i, t)
		if i == len(worldTables)-1 {
			t.sight["id"] = w.pick("", "hidden")
		}
		for id := range worldRows {
			if !w.oneIn(6) {
				t.rows[fmt.Sprint(id+1)] = w.row(id + 1)
			}
		}
		w.tables = append(w.tables, t)
	}
	return w
}

func (w *world) row(id int) worldRow {
	row := worldRow{"id": fmt.Sprint(id), "seq": fmt.Sprint(id)}
	for _, column := range worldColumns[2:] {
		if row[column] = w.value(column); w.oneIn(12) || column == "gone" && !w.oneIn(4) {
			row[column] = "NULL"
		}
	}
	return row
}

func (w *world) value(column string) string {
	switch column {
	case "id", "seq", "parent":
		return fmt.Sprint(1 + w.IntN(worldRows))
	case "name":
		return w.pick("'ash'", "'birch'", "'cedar'")
	case "email":
		return w.pick("'ann@", "'bo@") + w.pick("a.example'", "b.example'", "longer.example'")
	case "card":
		return w.pick("'1", "'52", "'903") + w.pick("4242'", "1111'")
	}
	return w.pick("1", "1", "1", "2", "3")
}

func (w *world) manifest(p *testkit.Project) {
	var fields, scopes, tools string
	for i, t := range w.tables {
		name := worldTables[i]
		var columns []string
		for _, column := range worldColumns {
			spec := column + " integer "
			if strings.HasPrefix(w.value(column), "'") {
				spec = column + " varchar(30) "
			}
			switch sight := t.sight[column]; {
			case sight == "hidden":
				spec += `"expose": false`
			case sight != "":
				spec += fmt.Sprintf(`"mask": %q, "lookup": %t`, worldSecrets[column], sight == "lookup")
			case column == "parent" && i > 0:
				spec += `"references": "` + worldTables[i-1] + `.id"`
			}
			if rules := t.shownIf[column].member("read_if") + t.unmaskIf[column].member("unmask_if"); rules != "" {
				spec = strings.Join(slices.Insert(strings.SplitN(spec, " ", 3), 2, rules), " ")
			}
			columns = append(columns, spec)
		}
		fields += guardedFields(name, columns...)
		scopes += `"` + name + `": {` + t.readIf.member("read_if")
		for _, rule := range []struct {
			on   bool
			text string
		}{
			{t.owner, `"owner_column": "owner"`}, {t.unit, `"unit_column": "unit"`}, {t.team, `"team_column": "crew"`}, {t.via, `"via": "parent"`},
			{t.exempt, `"exempt": true`}, {t.unit && t.coarsen, `"allow_coarsen": true`}, {t.soft, `"soft_delete": "gone"`},
		} {
			if rule.on {
				scopes += rule.text + ","
			}
		}
		scopes += "},"
		tools += fmt.Sprintf(`{"id": "aggregate_%s", "verb": "aggregate", "entity": %[1]q, "program": "Data"},
			{"id": "saved_%[1]s", "kind": "query", "entity": %[1]q, "program": "Data", "params": ["name?"],
				"query": {"filters": [["n", "<", 3]], "order": "name desc", "limit": 3}},`, name)
	}
	surface, programs := "typed", `"Data", "`+w.level+`"`
	if w.compact {
		surface = "compact"
	}
	if w.pii {
		programs += `, "PII"`
	}
	guardedManifest(p, fmt.Sprintf(`"teams": {"here": {"id": 1}, "also": {"id": 2}, "theirs": {"id": 3}},
		"users": {"ana": {"id": 1, "units": [1, 2], "groups": ["g"], "teams": {"here": "member", "also": "member"}}}, "groups": {"g": {"programs": [%s]}},
		"settings": {"row_scope_enabled": %t, "row_scope_unit_program": "Unit", "row_scope_bypass_program": "All", "pii_program": "PII",
			"surface": %q, "max_result_bytes": %s},
		"fields": {%s}, "scope": {%s},`, programs, w.scoped, surface, w.pick("1500", "25000"), fields, scopes), tools, worldTables...)
}

// closed reports whether the caller has no tools on a table.
func (w *world) closed(i int) bool {
	t := w.tables[i]
	unscoped, coarse := !t.exempt && !t.owner && !t.unit && !t.team && !t.via && t.readIf == nil, t.unit && !t.owner && !t.coarsen && w.level == "Own"
	return w.scoped && (unscoped || coarse) || t.via && w.closed(i-1)
}

func (w *world) byLevel(t *worldTable) bool {
	return w.scoped && w.level != "All" && (t.owner || t.unit)
}

func (w *world) filtered(i int) bool {
	t := w.tables[i]
	return t.team || w.byLevel(t) || w.byRule(t) || t.via && w.filtered(i-1)
}

func (w *world) visible(i int, row worldRow) bool {
	t := w.tables[i]
	own, inUnit := t.owner && row["owner"] == "1", t.unit && (row["unit"] == "1" || row["unit"] == "2") && (w.level == "Unit" || !t.owner)
	switch {
	case w.closed(i), t.soft && row["gone"] != "NULL", t.team && row["crew"] != "1", w.byLevel(t) && !own && !inUnit:
		return false
	case w.byRule(t) && !t.readIf.holds(row):
		return false
	case !t.via:
		return true
	}
	if parent := w.tables[i-1].rows[row["parent"]]; parent != nil {
		return w.visible(i-1, parent)
	}
	return !w.filtered(i - 1)
}

// seen returns each table's visible rows by id.
func (w *world) seen() []map[string]worldRow {
	var seen []map[string]worldRow
	for i, t := range w.tables {
		rows := maps.Clone(t.rows)
		maps.DeleteFunc(rows, func(_ string, row worldRow) bool { return !w.visible(i, row) })
		seen = append(seen, rows)
	}
	return seen
}

// disturb draws afresh all that the caller cannot see.
func (w *world) disturb() {
	seen := w.seen()
	for i, t := range w.tables {
		for id := 1; id <= worldRows; id++ {
			key, fresh := fmt.Sprint(id), w.row(id)
			if old := seen[i][key]; old != nil {
				if row := w.disguise(t, old, fresh); w.visible(i, row) && t.verdicts(row) == t.verdicts(old) {
					t.rows[key] = row
				}
				continue
			}
			// A deleted parent would take a visible orphan out of sight.
			adopts := i+1 < len(seen) && w.tables[i+1].via &&
				slices.ContainsFunc(slices.Collect(maps.Values(seen[i+1])), func(child worldRow) bool { return child["parent"] == key })
			if delete(t.rows, key); !adopts && !w.visible(i, fresh) {
				t.rows[key] = fresh
			}
		}
	}
}

// disguise returns a row that looks like old, and is fresh wherever the caller cannot look.
func (w *world) disguise(t *worldTable, old, fresh worldRow) worldRow {
	row := maps.Clone(old)
	for _, column := range worldColumns {
		was, other := old[column], w.value(column)
		switch sight := t.sight[column]; {
		case sight == "hidden" && column != "gone", t.withholds(old, column):
			row[column] = fresh[column]
		case sight == "" || sight == "hidden" || w.pii || was == "NULL" || t.unmasks(old, column):
		case column == "email":
			row[column] = strings.Split(was, "@")[0] + "@" + strings.Split(other, "@")[1]
		case column == "card":
			row[column] = other[:len(other)-5] + was[len(was)-5:]
		default:
			row[column] = other
		}
	}
	return row
}

// store writes the rows in a random order, and deals a hidden key afresh.
func (w *world) store(db *testkit.Database) {
	var script string
	for i, t := range w.tables {
		var tuples []string
		for place, id := range w.Perm(worldRows) {
			if row := t.rows[fmt.Sprint(id+1)]; row != nil {
				var cells []string
				for _, column := range worldColumns {
					cells = append(cells, row[column])
				}
				if t.sight["id"] == "hidden" {
					cells[0] = fmt.Sprint(place)
				}
				tuples = append(tuples, "("+strings.Join(cells, ", ")+")")
			}
		}
		if script += "DELETE FROM " + worldTables[i] + ";"; len(tuples) > 0 {
			script += "INSERT INTO " + worldTables[i] + " VALUES " + strings.Join(tuples, ", ") + ";"
		}
	}
	db.Exec(script)
}

// walk returns a path of relations from a table, and the table at its end.
func (w *world) walk(i, steps int, children bool) (path string, end int) {
	for range steps {
		switch {
		case children && i+1 < len(worldTables) && (i == 0 || w.oneIn(2)):
			i++
		case i > 0:
			i--
		default:
			return path, i
		}
		path += worldTables[i] + "."
	}
	return path, i
}

// field returns a path to a column, which is mostly one that a question may use.
func (w *world) field(i int, children bool) (path, column, sight string) {
	path, end := w.walk(i, w.IntN(3), children)
	if column = w.pick("seq", "parent", "name", "n"); w.oneIn(4) {
		column = w.pick("email", "card", "pin", w.pick(worldColumns...), w.pick("emial", "name"))
	}
	return path + column, column, w.tables[end].sight[column]
}

func (w *world) some(most int, one func() string) string {
	items := make([]string, 1+w.IntN(most))
	for i := range items {
		items[i] = one()
	}
	return strings.Join(items, ", ")
}

// relational returns an exists or a not_exists, which may have conditions of its own.
func (w *world) relational(i int) string {
	path, end := w.walk(i, 1+w.IntN(2), true)
	own := ""
	if !w.oneIn(3) {
		own = `, "` + w.pick("where", "where", "any") + `": [` + w.some(2, func() string { return w.condition(end) }) + `]`
	}
	return fmt.Sprintf(`{"field": %q, "op": %q%s}`, strings.TrimSuffix(path, "."), w.pick("exists", "not_exists"), own)
}

func (w *world) condition(i int) string {
	if w.oneIn(4) {
		return w.relational(i)
	}
	path, column, sight := w.field(i, true)
	op := w.pick("=", "=", "!=", "<", ">=", "in", "not_in", "between", "is_null", "not_null", w.pick("starts_with", "contains", ">"))
	literal := func() string { return strings.ReplaceAll(w.value(column), "'", `"`) }
	operand := `, "value": ` + literal()
	switch {
	case op == "=" && sight == "lookup": // a right guess is meant to tell
		operand = `, "value": "77"`
	case op == "in" || op == "not_in" || op == "between":
		operand = `, "values": [` + literal() + `, ` + literal() + `]`
	case strings.HasSuffix(op, "null"):
		operand = ""
	}
	return fmt.Sprintf(`{"field": %q, "op": %q%s}`, path, op, operand)
}

// call returns a tool's name and its arguments, without their braces.
func (w *world) call() (tool, args string) {
	i := w.IntN(len(worldTables))
	verb, table := w.pick("list", "list", "list", "list", "aggregate", "aggregate", "read", "saved", "describe"), worldTables[i]
	if verb == "describe" {
		return "describe_resource", `"slug": "` + table + `"`
	}
	path := func() string { path, _, _ := w.field(i, false); return path }
	quoted := func() string { return `"` + path() + `"` }
	maybe := func(n int, member string) {
		if w.oneIn(n) {
			args += ", " + member
		}
	}
	if args = `"team": "here"`; w.oneIn(10) {
		if other := w.pick(`"team": null`, `"team": "theirs"`, `"team": [1]`); other != `"team": null` || !w.needsTeam {
			args = other
		}
	}
	if verb == "list" || verb == "aggregate" {
		maybe(3, `"where": [`+w.some(2, func() string { return w.condition(i) })+`]`)
		maybe(3, `"any": [`+w.some(3, func() string { return w.condition(i) })+`]`)
		maybe(2, `"limit": `+w.pick("1", "2", "3"))
		maybe(5, `"format": "table"`)
		maybe(20, w.pick(`"filters": {"n": "x"}`, `"filters": {"gone": 1}`, `"filters": {"pin": null}`, `"limt": 1`))
	}
	if relation, _ := w.walk(i, 1+w.IntN(2), true); verb == "list" || verb == "read" {
		maybe(2, `"include_limit": 2, "include": ["`+strings.TrimSuffix(relation, ".")+`"]`)
		maybe(4, `"columns": [`+w.some(3, quoted)+`]`)
	}
	switch verb {
	case "list":
		maybe(2, `"order": "`+w.some(2, func() string { return path() + w.pick("", " desc") })+`"`)
	case "aggregate":
		var figures []string
		if w.oneIn(2) {
			args += `, "group_by": [` + w.some(2, func() string {
				figures = append(figures, path())
				return `"` + figures[len(figures)-1] + `"`
			}) + `]`
		}
		if w.oneIn(2) {
			args += `, "metrics": [` + w.some(2, func() string {
				fn, field := w.pick("count", "count_distinct", "sum", "avg", "min", "max"), path()
				figures = append(figures, fn+"_"+field)
				return fmt.Sprintf(`{"fn": %q, "field": %q}`, fn, field)
			}) + `]`
		} else {
			figures = append(figures, "count")
		}
		maybe(2, `"having": [`+w.some(2, func() string {
			return tested(w.pick(figures...), w.pick("=", "!=", "<", ">", ">="), w.pick("1", "2", "5"))
		})+`]`)
	case "saved":
		maybe(2, `"name": "ash"`)
		return "saved_" + table, args
	case "read":
		key := `"id": ` + w.value("id")
		if w.compact {
			return "read_record", args + `, "resource": "` + table + `", "key": {` + key + `}`
		}
		args += ", " + key
	}
	if w.compact {
		return verb + "_records", args + `, "resource": "` + table + `"`
	}
	return verb + "_" + table, args
}

// worldReplies returns the whole reply to a call and to its next pages, and whether the call was answered.
func worldReplies(s *testkit.Session, tool, args string) (text string, answered bool) {
	cursor := ""
	for range 3 {
		reply := s.Request("tools/call", `{"name": "`+tool+`", "arguments": {`+args+cursor+`}}`)
		text += string(reply.Result) + string(reply.Raw.Get("error")) + "\n"
		answered = answered || reply.Result.Get("structuredContent") != ""
		next := reply.Result.Get("structuredContent.next_cursor")
		if next == "" {
			break
		}
		cursor = `, "cursor": ` + string(next)
	}
	return text, answered
}

func TestNonInterference(t *testing.T) {
	t.Parallel()
	t.Run("reads", interferenceInReads)
	t.Run("history by rules", interferenceInRuledHistory)
	for _, rule := range []string{"owner", "unit", "team"} {
		t.Run("history by "+rule, func(t *testing.T) { interferenceInHistory(t, rule) })
	}
}

func interferenceInReads(t *testing.T) {
	const worlds, callsEach = 20, 50
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		for _, table := range worldTables {
			db.Exec(`CREATE TABLE ` + table + ` (id integer PRIMARY KEY, seq integer, parent integer, name varchar(30), n integer,
				owner integer, unit integer, crew integer, gone integer, email varchar(30), card varchar(30), pin integer)`)
		}
		db.Exec(worldPasses)
		answers, drawn := 0, map[string]int{`"exists"`: 0, `"not_exists"`: 0, `"having"`: 0}
		for round := range worlds {
			seed := uint64(slices.Index(testkit.Engines, db.Engine)*worlds + round)
			w := newWorld(seed)
			w.manifest(p)
			w.store(db)
			s := guardedServe(p, "ana")
			var calls [callsEach]struct{ tool, args, reply string }
			for i := range calls {
				c, answered := &calls[i], false
				c.tool, c.args = w.call()
				if c.reply, answered = worldReplies(s, c.tool, c.args); answered {
					answers++
					for word := range drawn {
						drawn[word] += strings.Count(c.args, word)
					}
				}
			}
			w.disturb()
			w.store(db)
			for _, c := range calls {
				if reply, _ := worldReplies(s, c.tool, c.args); reply != c.reply {
					t.Fatalf("seed %d: %s {%s}\nbefore %s after %s%s", seed, c.tool, c.args, c.reply, reply, p.Read("mcp.config.json"))
				}
			}
			// A server that showed nothing would pass so far.
			for i, rows := range w.seen() {
				if w.closed(i) {
					continue
				}
				cells := maps.Clone(rows)
				maps.DeleteFunc(cells, func(_ string, row worldRow) bool { return row["n"] == "NULL" || w.tables[i].withholds(row, "n") })
				guardedSame(t, fmt.Sprint("seed ", seed, ", rows and cells of ", worldTables[i]),
					s.OK("aggregate_"+worldTables[i], `{"team": "here", "metrics": [{"fn": "count"}, {"fn": "count", "field": "n"}]}`).Get("rows.0"),
					fmt.Sprintf(`{"count":%d,"count_n":%d}`, len(rows), len(cells)))
			}
			s.Close()
		}
		t.Logf("%d of %d calls were answered, with %v", answers, worlds*callsEach, drawn)
		if answers < worlds*callsEach/3 || slices.Min(slices.Collect(maps.Values(drawn))) < 10 {
			t.Error("too few to show anything")
		}
	})
}
