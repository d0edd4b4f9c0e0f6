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

// triggerColumns are those of every table but its generated one, which may always move.
var triggerColumns = []string{"id", "up", "code", "name", "n", "version", "stamp"}

// triggerTable is one of three, in which each row's parent is in the table before.
type triggerTable struct {
	name, onDelete string
	rewritten      []string // the columns that its triggers set on an update
}

// triggerSchema is a random schema with triggers.
type triggerSchema struct {
	world    // for its dice
	db       *testkit.Database
	tables   [3]triggerTable
	triggers int
	spills   bool // a trigger writes rows other than its own
	log      []string
}

func (s *triggerSchema) exec(format string, args ...any) {
	s.log = append(s.log, fmt.Sprintf(format, args...))
	s.db.Exec(s.log[len(s.log)-1])
}

func newTriggerSchema(db *testkit.Database, seed uint64) *triggerSchema {
	s := &triggerSchema{world: world{Rand: rand.New(rand.NewPCG(seed, 7))}, db: db}
	for i := range s.tables {
		t, link := &s.tables[i], ""
		if t.name = fmt.Sprint(worldTables[i], seed); i > 0 {
			t.onDelete = s.pick("CASCADE", "CASCADE", "SET NULL", "RESTRICT")
			link = ", FOREIGN KEY (up) REFERENCES " + s.tables[i-1].name + " (id) ON DELETE " + t.onDelete
		}
		s.exec(`CREATE TABLE %s (id integer PRIMARY KEY, up integer, code varchar(40), name varchar(40)%s, n integer%s,
			version integer NOT NULL DEFAULT 0, stamp {datetime}%s%s)`, t.name, s.pick("", " DEFAULT 'none'"), s.pick("", " DEFAULT 7"),
			s.pick("", ", twice integer GENERATED ALWAYS AS (n * 2 + version) STORED"), link)
		s.exec(`INSERT INTO %s (id, up, code, name, n, stamp) VALUES (1, 1, 'a', 'ash', 1, '2020-01-02 03:04:05'), (2, 1, 'b', 'BIRCH', NULL, NULL),
			(3, 2, NULL, NULL, 3, NULL)`, t.name)
	}
	for range seed % 5 {
		s.addTrigger(s.IntN(len(s.tables)), s.pick("INSERT", "UPDATE", "UPDATE", "DELETE"))
	}
	return s
}

func (s *triggerSchema) addTrigger(i int, event string) {
	t, engine := &s.tables[i], s.db.Engine
	row, kind := "NEW", s.pick("hash", "hash", "rewrite", "count", "stamp", "insert", "touch")
	if event == "DELETE" {
		row, kind = "OLD", s.pick("insert", "touch")
	}
	var column, to, statement string
	switch {
	case kind == "hash":
		column, to = "code", "md5(NEW.code)"
		if engine == "sqlite" {
			to = "substr(hex(NEW.code), -16)"
		}
		if event == "UPDATE" && s.oneIn(2) {
			to = "CASE WHEN NEW.code = OLD.code THEN NEW.code ELSE " + to + " END"
		}
	case kind == "rewrite":
		column, to = "name", "upper(NEW.name)"
	case kind == "count":
		column, to = "version", "NEW.version + 1"
	case kind == "stamp":
		column, to = "stamp", map[string]string{"sqlite": "strftime('%Y-%m-%d %H:%M:%f', 'now')", "postgres": "now()", "mysql": "NOW(6)"}[engine]
	case kind == "insert" && event == "DELETE" && engine != "mysql": // whose triggers cannot write their own table
		statement = "INSERT INTO " + t.name + " (id, code, name) VALUES (OLD.id, OLD.code, 'again')"
	case i == 0 || kind == "insert" && i == 1:
		child := s.tables[i+1].name
		statement = fmt.Sprintf("INSERT INTO %s (id, name) SELECT 10 + %s.id, 'spawned' FROM (SELECT 1) one WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE id = 10 + %[2]s.id)", child, row)
	default:
		statement = "UPDATE " + s.tables[i-1].name + " SET version = version + 1 WHERE id = " + row + ".up"
	}
	if s.spills = s.spills || column == ""; column != "" && event == "UPDATE" {
		t.rewritten = append(t.rewritten, column)
	}
	when := "AFTER"
	switch {
	case column == "":
	case engine == "sqlite":
		statement = "UPDATE " + t.name + " SET " + column + " = " + to + " WHERE id = NEW.id"
	case engine == "mysql":
		when, statement = "BEFORE", "SET NEW."+column+" = "+to
	default:
		when, statement = "BEFORE", "NEW."+column+" := "+to
	}
	s.triggers++
	name := fmt.Sprint(t.name, "_", s.triggers)
	switch engine {
	case "sqlite":
		statement = "BEGIN " + statement + "; END"
	case "postgres":
		s.exec(`CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN NEW; END $$`, name, statement)
		statement = "EXECUTE FUNCTION " + name + "()"
	}
	s.exec(`CREATE TRIGGER %s %s %s ON %s FOR EACH ROW %s`, name, when, event, t.name, statement)
}

// triggerRows holds the triggerColumns of each row.
type triggerRows map[tenantKey][]string

func (s *triggerSchema) rows() triggerRows {
	var selects []string
	for i, t := range s.tables {
		selects = append(selects, fmt.Sprintf("SELECT %d, %s FROM %s", i, strings.Join(triggerColumns, ", "), t.name))
	}
	rows := triggerRows{}
	for line := range strings.Lines(s.db.Query(strings.Join(selects, " UNION ALL "))) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "|")[1:]
		rows[tenantKey{int(line[0] - '0'), cells[0]}] = cells
	}
	return rows
}

// triggerChange is a write, and what its undo must bring back.
type triggerChange struct {
	tool, args, id string
	before, after  triggerRows
	rows           map[tenantKey][]string // the change's rows, each with the columns that may move
	set            map[tenantKey][]string // those that stay, each with the columns that the change set
}

func (s *triggerSchema) draw() *triggerChange {
	i := s.IntN(len(s.tables))
	c := &triggerChange{before: s.rows(), rows: map[tenantKey][]string{}, set: map[tenantKey][]string{}}
	values := func(id string) (members string, assigned []string) {
		members = `"id": ` + id
		for _, choice := range [][]string{{"code", `"x"`, `"y"`}, {"name", `"elm"`, `"OAK"`}, {"n", "5", "6"}, {"up", "1", "2"}, {"version", "0", "40"}} {
			if s.oneIn(3) {
				members, assigned = members+fmt.Sprintf(`, %q: %s`, choice[0], s.pick(choice[1:]...)), append(assigned, choice[0])
			}
		}
		return members, assigned
	}
	key, verb := tenantKey{i, s.pick("1", "2", "3", "4")}, s.pick("update", "update", "sweep")
	if c.before[key] == nil {
		verb = s.pick("create", "import")
	}
	members, assigned := values(key.id)
	c.tool, c.rows[key] = verb+"_"+s.tables[i].name, nil
	switch verb {
	case "import":
		second, _ := values("5")
		members, c.rows[tenantKey{i, "5"}] = `"rows": [{`+members+`}, {`+second+`}]`, nil
	case "update":
		c.set[key] = assigned
		c.rows[key] = slices.DeleteFunc(slices.Clone(s.tables[i].rewritten), func(column string) bool { return slices.Contains(assigned, column) })
	case "sweep":
		members = `"id": ` + key.id + `, "confirm": true`
		s.cascade(c, key)
	}
	c.args = "{" + members + "}"
	return c
}

func (s *triggerSchema) cascade(c *triggerChange, parent tenantKey) {
	for key, cells := range c.before {
		switch t := s.tables[key.table]; {
		case key.table != parent.table+1 || cells[1] != parent.id:
		case t.onDelete == "CASCADE":
			c.rows[key] = nil
			s.cascade(c, key)
		default:
			c.rows[key], c.set[key] = t.rewritten, []string{"up"}
		}
	}
}

// undo undoes a change, and returns whether that was refused, and what is wrong with the outcome.
func (s *triggerSchema) undo(session *testkit.Session, c *triggerChange) (refused bool, fault string) {
	const entries = `SELECT count(*) FROM postern_changes`
	was, journal := s.rows(), s.db.Query(entries)
	dry := session.Call("undo_change", `{"change_id": "`+c.id+`", "confirm": true, "dry_run": true}`)
	r := session.Call("undo_change", undoArgs(c.id))
	now := s.rows()
	s.log = append(s.log, "undo_change "+c.id+": "+r.Text)
	switch {
	case r.Err != nil || dry.Err != nil || dry.IsError != r.IsError:
		return true, fmt.Sprintf("the dry run gave %s, and the undo %s", dry.Raw, r.Raw)
	case r.IsError && (!maps.EqualFunc(was, now, slices.Equal) || s.db.Query(entries) != journal):
		return true, fmt.Sprintf("a refusal changed %v to %v", was, now)
	case r.IsError:
		return true, ""
	}
	for key, moving := range c.rows {
		want, got := c.before[key], now[key]
		same := len(want) == len(got)
		for i := range min(len(want), len(got)) {
			set, stays := c.set[key]
			editedSince := stays && !slices.Contains(set, triggerColumns[i]) && c.after[key] != nil && was[key][i] != c.after[key][i]
			same = same && (!editedSince && want[i] == got[i] || editedSince && was[key][i] == got[i] || slices.Contains(moving, triggerColumns[i]))
		}
		if !same {
			return false, fmt.Sprintf("a row of %s is %v, and was %v", s.tables[key.table].name, got, want)
		}
		delete(was, key)
		delete(now, key)
	}
	if !s.spills && !maps.EqualFunc(was, now, slices.Equal) {
		return false, fmt.Sprintf("the other rows changed from %v to %v", was, now)
	}
	return false, ""
}

// play makes writes, and undoes most at once and the rest later, in any order.
func (s *triggerSchema) play(session *testkit.Session, outcomes map[string]int) (fault string) {
	var waiting []*triggerChange
	for range 20 {
		c := s.draw()
		r := session.Call(c.tool, c.args)
		if r.Err != nil || r.IsError && !maps.EqualFunc(c.before, s.rows(), slices.Equal) {
			return fmt.Sprintf("%s %s failed, or was refused and changed rows: %s", c.tool, c.args, r.Raw)
		}
		if r.IsError {
			continue
		}
		c.id, c.after = undoID(testkit.JSON(r.Text)), s.rows()
		s.log, waiting = append(s.log, c.tool+" "+c.args+" = "+c.id), append(waiting, c)
		for atOnce := !s.oneIn(4); len(waiting) > 0 && (atOnce || s.oneIn(3)); atOnce = false {
			at := len(waiting) - 1
			if !atOnce {
				at = s.IntN(len(waiting))
			}
			refused, fault := s.undo(session, waiting[at])
			if fault != "" {
				return fault
			}
			if refused && atOnce && s.triggers == 0 {
				return "nothing stood in the way of the last undo"
			}
			if waiting = slices.Delete(waiting, at, at+1); atOnce && s.triggers > 0 {
				outcomes[map[bool]string{true: "refused", false: "restored"}[refused]]++
			}
		}
	}
	return ""
}

func TestUndoRestoresExactlyOrRefuses(t *testing.T) {
	const schemas = 20
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		if db.Engine == "sqlite" {
			db.Exec(`PRAGMA journal_mode = WAL`)
		}
		var all []*triggerSchema
		var fields, tools string
		for round := range schemas {
			s := newTriggerSchema(db, uint64(slices.Index(testkit.Engines, db.Engine)*schemas+round))
			all = append(all, s)
			for _, table := range s.tables {
				fields += guardedFields(table.name, "id integer", "up integer", "code varchar(40)", "name varchar(40)", "n integer", "version integer")
				for _, verb := range []string{"read", "create", "import", "update"} {
					tools += fmt.Sprintf(`{"id": "%s_%s", "verb": %[1]q, "entity": %[2]q, "program": "Data"},`, verb, table.name)
				}
				tools += fmt.Sprintf(`{"id": "sweep_%s", "verb": "delete", "entity": %[1]q, "program": "Data", "allow_cascade": true},`, table.name)
			}
		}
		guardedManifest(p, `"fields": {`+fields+`},`, tools)
		session, outcomes := p.Serve(), map[string]int{}
		for _, s := range all {
			if fault := s.play(session, outcomes); fault != "" {
				t.Errorf("%s\nafter\n%s", fault, strings.Join(s.log, "\n"))
			}
		}
		if t.Logf("undos at once, with triggers: %v", outcomes); len(outcomes) < 2 {
			t.Error("want some restored, and some refused")
		}
	})
}
