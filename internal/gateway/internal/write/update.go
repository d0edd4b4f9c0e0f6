package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Update asks for a change to the named fields of one row.
type Update struct{ OneRow }

// Plan is Request's.
func (r Update) Plan(v *scope.View) (Plan, error) {
	p, err := planRow(v, r.Key)
	if err != nil {
		return nil, err
	}
	for _, column := range v.Identity {
		p.fixed[column] = "is the row's key, which cannot change"
	}
	p.assign(r.Values, r.Others, " To set a field to null, name it in clear.")
	p.clear(r.Clear)
	return updatePlan{p}, nil
}

// rowPlan is a write to the one row that a key names.
type rowPlan struct {
	draft
	key *query.Key
}

func planRow(v *scope.View, key []scope.Arg) (p *rowPlan, err error) {
	p = &rowPlan{}
	p.form, err = newForm(v)
	if err != nil {
		return nil, err
	}
	p.key, err = query.NewKey(v, key)
	v.MaskUnreadable()
	return p, err
}

// lock returns the row, held against other writers.
func (p *rowPlan) lock(tx *Tx) (schema.Row, error) {
	row, err := p.key.Find(tx.Call, p.view.Refs(p.view.Columns), expr.ForUpdate)
	if err == nil && p.view.HasReadIf() && !tx.Dialect.Traits().OneWriter { // its subqueries saw what was there before any wait
		_, err = p.key.Find(tx.Call, []expr.Expr{expr.Flag{Test: expr.Bool(true)}}, expr.NoLock)
	}
	if err == nil {
		tx.NoteOwn(p.view, row)
	}
	return row, err
}

// statements returns those that lock the row, and then the one that changes it.
func (p *rowPlan) statements(remove bool) (all []expr.Statement) {
	v := p.view
	for _, s := range p.key.Selects(v.Refs(v.Columns), expr.ForUpdate) {
		all = append(all, s)
	}
	key := query.Placeholder(len(v.Identity))
	if remove {
		return append(all, deleteOf(v, key))
	}
	return append(all, UpdateOf(v, p.Assignments, key))
}

func (d *draft) clear(fields []string) {
	for _, name := range fields {
		f, err := d.view.Field(name)
		if !d.ok(err) {
			continue
		}
		switch reason, fixed := d.fixed[f.Column]; {
		case fixed:
			d.addFault("%q %s. Leave it out of clear.", name, reason)
		case f.Spec.Required || f.Column.NotNull || d.needsParent(f.Column):
			d.addFault("%q is required, so it cannot be cleared.", name)
		case slices.Contains(d.named, f):
			d.addFault("%q is both given a value and named in clear. Choose one.", name)
		default:
			d.Assign(f.Column, value.Value{})
			d.cleared = append(d.cleared, f)
		}
	}
}

type updatePlan struct{ *rowPlan }

func (p updatePlan) Statements() []expr.Statement { return p.statements(false) }

func (p updatePlan) Apply(tx *Tx) (*Change, error) {
	v := p.view
	before, err := p.lock(tx)
	if err != nil {
		return nil, err
	}
	after, faults := p.over(before), p.faultsOn(before)
	if len(faults) == 0 && len(p.Columns) == 0 {
		faults.Add("There is nothing to change. Give a field a value, or name it in clear to set it to null.")
	}
	if err := tx.checkReferences(&p.draft, before, after, &faults); err != nil {
		return nil, err
	}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	if err := tx.setValues(v, before, &p.draft); err != nil {
		return nil, err
	}
	guard := tx.Guard(v, journal.OpUpdate, p.intent(before))
	if err := Whole(guard.Before()); err != nil {
		return nil, err
	}
	if err := tx.GuardReferrers(v, before, p.over(before)); err != nil {
		return nil, err
	}
	if err := tx.guardOrphans(v, p.Assignments); err != nil {
		return nil, err
	}
	losses, err := tx.findLosses(v, []schema.Row{before}, p.Columns)
	if err != nil {
		return nil, err
	}
	row, err := tx.Update(v, before, p.Assignments)
	if err != nil {
		return nil, err
	}
	row.Loss, row.Volatile = losses[0], p.volatile
	if row.Loss != "" {
		tx.Note("This write cannot be undone: the row %s.", row.Loss)
	}
	return changeOf(journal.OpUpdate, row), Whole(guard.After(row.After))
}

// UpdateOf returns the statement that assigns to the row with a stored key.
func UpdateOf(v *scope.View, set expr.Assignments, key []value.Value) *expr.Update {
	return &expr.Update{Table: v.Range, Set: set, Where: v.Among(v.Identity, key)}
}

// longCell is the size from which a cell that nothing can have changed is not fetched again.
const longCell = 64 << 10

// Update assigns to one locked row, and returns the change as the database made it.
func (tx *Tx) Update(v *scope.View, before schema.Row, set expr.Assignments) (*journal.Row, error) {
	row, key := &journal.Row{View: v, Op: journal.OpUpdate, Before: before, Assigned: set.Columns}, schema.Pick(before, v.Identity)
	rekeyed := slices.DeleteFunc(slices.Clone(v.Referrers), func(fk *catalog.ForeignKey) bool {
		return fk.OnUpdate == catalog.Restrict || !slices.ContainsFunc(fk.ParentColumns, set.Has)
	})
	err := tx.withNoUnseenCascade(rekeyed, []*journal.Row{row}, func() error { return tx.execOn(1, UpdateOf(v, set, key)) })
	if err != nil {
		return nil, err
	}
	columns := slices.DeleteFunc(slices.Clone(v.Columns), func(column *catalog.Column) bool {
		return before[column.Index].Size() > longCell && !set.Has(column) && !column.Generated && len(v.Triggers) == 0 && !v.Inherited
	})
	now, err := tx.Rows(&expr.Select{Columns: v.Refs(columns), From: v.Range, Where: v.Among(v.Identity, key), Limit: 2, Lock: expr.ForUpdate})
	if err != nil || len(now) != 1 {
		return nil, cmp.Or(err, errNotOneRow)
	}
	row.After = schema.With(before, columns, now[0])
	return row, nil
}

var errNotOneRow = refusal.Conflict.Errorf("The write did not reach exactly one row, so it was taken back. A trigger may have stopped it, or the key is not unique. Tell the user.")

// execOn runs an UPDATE or a DELETE that must reach that many rows.
func (tx *Tx) execOn(rows int, s expr.Statement) error {
	result, err := tx.Exec(s)
	if err == nil && result.Rows != int64(rows) {
		return errNotOneRow
	}
	return err
}

// Reread returns rows as they are now, after any triggers, held against other writers; nil for one that is gone.
func (tx *Tx) Reread(v *scope.View, rows []schema.Row) ([]schema.Row, error) {
	keys := schema.PickAll(rows, v.Identity)
	found, err := tx.Find(query.Lookup{View: v, By: v.Identity, Select: v.Refs(v.Columns), Lock: expr.ForUpdate}, keys)
	if err != nil {
		return nil, err
	}
	now := make([]schema.Row, len(rows))
	for i, key := range keys {
		if len(found[value.ExactText(key)]) > 1 {
			return nil, errNotOneRow
		}
		now[i] = found.First(key)
	}
	return now, nil
}
