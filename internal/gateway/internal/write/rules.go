package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/state"
)

// Intent is what a write is about to do to one row, which is locked if it exists.
type Intent struct {
	// After is what the row is expected to become. Either may be nil, as in a journal.Row.
	Before, After schema.Row
	// Assigned are the columns that the statement sets, and Chosen those of them that the caller does.
	Assigned, Chosen []*catalog.Column
}

// Guard tests the write rules of one kind of write to some rows of a table. It does so before the write, so that
// no subquery sees what the write itself brings about, and again for a row that the database stored otherwise.
type Guard struct {
	tx      *Tx
	view    *scope.View
	op      journal.Op
	intents []Intent
	checks  []check
	// rehearsed is set once the intents have what the database would store.
	rehearsed bool
	// blamesRow, unless nil, says which of the database's errors in a rehearsal refuse only their own row.
	blamesRow func(error) bool
}

// check is one clause, with the field whose setting it guards, if it is a field's.
type check struct {
	*scope.Probe
	clause *manifest.Clause
	test   expr.Expr
	column *catalog.Column
	whose  string
	// awaits, unless nil, is the tool whose spec has the write wait if a row fails the test. Nothing is refused then.
	awaits *manifest.Tool
}

// Guard returns the guard of an OpCreate, an OpUpdate or an OpDelete.
func (tx *Tx) Guard(v *scope.View, op journal.Op, intents ...Intent) *Guard {
	return tx.ApprovalGuard(tx.Tool, v, op, intents...).WithRules()
}

// WithRules adds the write rules to an ApprovalGuard.
func (g *Guard) WithRules() *Guard {
	v, op, intents := g.view, g.op, g.intents
	add := func(rule manifest.Rule, column *catalog.Column, whose string) {
		for _, clause := range rule {
			c := check{Probe: v.Probe(op == journal.OpUpdate), clause: clause, column: column, whose: whose}
			c.test = c.Test(clause)
			g.checks = append(g.checks, c)
		}
	}
	if s := v.Entity.Scope; s != nil {
		add(s.RuleFor(verbOf[op]), nil, v.Entity.Slug)
	}
	for i, f := range v.Entity.Fields {
		column := v.FieldColumns[i]
		if f.ReadIf == nil && f.WriteIf == nil || !slices.ContainsFunc(intents, func(in Intent) bool { return slices.Contains(in.Chosen, column) }) {
			continue
		}
		whose := "a field"
		if v.FieldOf(column) != nil {
			whose = fmt.Sprintf("the field %q", f.Wire)
		}
		add(slices.Concat(f.ReadIf, f.WriteIf), column, whose)
	}
	return g
}

// verbOf holds a verb of each op that a Guard is for.
var verbOf = map[journal.Op]manifest.Verb{journal.OpCreate: manifest.VerbCreate, journal.OpUpdate: manifest.VerbUpdate, journal.OpDelete: manifest.VerbDelete}

// written returns the columns that a check reads of the row as the write leaves it.
func (g *Guard) written(c check) []*catalog.Column {
	if g.op == journal.OpCreate {
		return c.Columns
	}
	return c.NewColumns
}

// waits reports whether a check needs a value that only the database will choose.
func (g *Guard) waits(c check, in Intent) bool {
	return !g.rehearsed && slices.ContainsFunc(g.written(c), func(column *catalog.Column) bool {
		filled := column.Generated || column.Maintained || g.op == journal.OpCreate && (column.HasDefault || column.Auto || len(g.view.Triggers) > 0)
		return filled && !slices.Contains(in.Assigned, column)
	})
}

// needsRehearsal reports whether a check could rest on a value that the database chooses, and could by then see the
// write itself.
func (g *Guard) needsRehearsal(c check) bool {
	if len(g.view.Triggers) > 0 { // one may change any column, and write to any table
		return len(g.written(c)) > 0 && len(c.Readable)+len(c.Tables) > 0
	}
	mayHoldRow := func(t *schema.Table) bool { return t == g.view.Table || t.View || t.Inherited || g.view.Inherited }
	return (len(c.Readable) > 0 || slices.ContainsFunc(c.Tables, mayHoldRow)) && slices.ContainsFunc(g.intents, func(in Intent) bool { return g.waits(c, in) })
}

// Before returns the refusal of each row that breaks a rule, by its place.
func (g *Guard) Before() (Refusals, error) {
	broken, err := g.test(func(c check, i int) bool { return !g.waits(c, g.intents[i]) })
	if err != nil || len(broken) == len(g.intents) || !slices.ContainsFunc(g.checks, g.needsRehearsal) {
		return broken, err
	}
	stored := make([]schema.Row, len(g.intents))
	failed, err := g.tx.Conn.Rehearse(g.tx.Ctx, func() error {
		for i, in := range g.intents {
			if broken[i] != nil {
				continue
			}
			failed, err := g.tx.Conn.Try(g.tx.Ctx, func() (err error) {
				stored[i], err = g.store(in)
				return err
			})
			if err != nil || failed != nil && (g.blamesRow == nil || !g.blamesRow(failed)) {
				return cmp.Or(err, failed)
			}
			if failed != nil {
				broken = broken.with(i, g.tx.Explain(failed))
			}
		}
		return nil
	})
	if err := cmp.Or(err, failed); err != nil {
		return nil, err
	}
	more, err := g.After(stored...)
	g.rehearsed = true
	for place, why := range more {
		broken = broken.with(place, why)
	}
	return broken, err
}

// store makes the write to one row, for a rehearsal.
func (g *Guard) store(in Intent) (schema.Row, error) {
	set := expr.Assignments{Columns: in.Assigned, Values: schema.Pick(in.After, in.Assigned)}
	if in.Before != nil {
		rows, err := g.tx.Update(g.view, Edit{in.Before, set})
		if err != nil {
			return nil, err
		}
		return rows[0].After, nil
	}
	rows, err := g.tx.Insert(g.view, set)
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// After is Before for the rows as they were stored. It passes over one that is nil.
func (g *Guard) After(stored ...schema.Row) (Refusals, error) {
	if len(g.checks) == 0 {
		return nil, nil
	}
	expected := g.intents
	g.intents = slices.Clone(expected)
	for i, row := range stored {
		g.intents[i].After = row
	}
	return g.test(func(c check, i int) bool {
		return stored[i] != nil && (g.waits(c, expected[i]) || slices.ContainsFunc(g.written(c), func(column *catalog.Column) bool {
			return !isSame(g.view.TypeOf(column), expected[i].After[column.Index], stored[i][column.Index])
		}))
	})
}

func (g *Guard) test(isDue func(c check, place int) bool) (Refusals, error) {
	var broken Refusals
	for _, c := range g.checks {
		var places []int
		var rows, changed []schema.Row
		for i, in := range g.intents {
			if broken[i] != nil || c.column != nil && !slices.Contains(in.Chosen, c.column) || !isDue(c, i) {
				continue
			}
			row := in.Before
			if g.op == journal.OpCreate {
				row = in.After
			}
			places, rows, changed = append(places, i), append(rows, row), append(changed, in.After)
		}
		passes, err := g.tx.Passes(c.Probe, rows, changed, c.test)
		if err != nil {
			return nil, err
		}
		for i, place := range places {
			if !passes[i] && c.awaits != nil {
				g.tx.Await(c.awaits)
			} else if !passes[i] {
				broken = broken.with(place, g.refuse(c))
			}
		}
	}
	return broken, nil
}

// refuse audits a broken rule. The refusal has neither its SQL nor a value that it read.
func (g *Guard) refuse(c check) error {
	message := cmp.Or(c.clause.Message, fmt.Sprintf("The rule %s of %s does not allow this.", c.clause.Key, c.whose))
	g.tx.Audit(state.Event{Kind: state.Denied, Table: g.view.Entity.Table, Reason: string(policy.BrokenRule), Detail: db.ShortText(message)})
	return refusal.Denied.Errorf("%s", message)
}

// Refusals holds, by their places, why some rows of a write are refused.
type Refusals map[int]error

func (r Refusals) with(place int, err error) Refusals {
	if r == nil {
		r = Refusals{}
	}
	r[place] = err
	return r
}

// Whole returns err, or else the refusal of a write that is all or nothing.
func (g *Guard) Whole(refused Refusals, err error) error {
	if err != nil || len(refused) == 0 {
		return err
	}
	first := slices.Min(slices.Collect(maps.Keys(refused)))
	return &RowError{Row: g.intents[first].Before, Err: refusal.Denied.Errorf("%v Nothing was written.", refused[first])}
}
