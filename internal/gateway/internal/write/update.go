package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Update asks for a change to the named fields of one row.
type Update struct{ OneRow }

// Plan is Request's.
func (r Update) Plan(v *scope.View) (Plan, error) {
	f, err := newUpdateForm(v)
	if err != nil {
		return nil, err
	}
	row, err := newByKey(v, r.Key)
	if err != nil {
		return nil, err
	}
	d := f.edit(r.Edits)
	return &updatePlan{op: journal.OpUpdate, target: row, draft: d, expected: d.expect(r.IfUnchanged)}, nil
}

// UpdateMany asks for one change to every row that passes some conditions.
type UpdateMany struct {
	Many
	Edits
}

// Digest is Request's.
func (r UpdateMany) Digest(team *policy.Team) string {
	return Digest(team, append(r.Many.lists(), r.Edits.lists()...)...)
}

// Plan is Request's.
func (r UpdateMany) Plan(v *scope.View) (Plan, error) {
	f, err := newUpdateForm(v)
	if err != nil {
		return nil, err
	}
	rows, err := newByCondition(v, r.Many)
	d := f.edit(r.Edits)
	faults := d.faultsIn(nil)
	if refused := refusal.Of(err); refused != nil && refused.Code == refusal.Invalid {
		err, faults = nil, append(refusal.Faults{refused.Message}, faults...)
	}
	return &updatePlan{op: journal.OpUpdateMany, target: rows, draft: d}, cmp.Or(err, faults.Err())
}

func newUpdateForm(v *scope.View) (*form, error) {
	f, err := newForm(v)
	if err != nil {
		return nil, err
	}
	for _, column := range v.Identity {
		f.fixed[column] = "is the row's key, which cannot change"
	}
	return f, nil
}

const clearAdvice = " To set a field to null, name it in clear."

// edit drafts an update, for any row.
func (f *form) edit(e Edits) *draft {
	d := &draft{form: f}
	d.assign(e.Values, e.Others, clearAdvice)
	d.derive("increment", e.Increment, increment)
	d.derive("merge", e.Merge, merge)
	d.clear(e.Clear)
	if len(d.faults)+len(d.Columns)+len(d.derived) == 0 {
		d.addFault(nothingToChange)
	}
	return d
}

const nothingToChange = "There is nothing to change. Give a field a value, or name it in clear to set it to null."

func (d *draft) clear(fields []string) {
	for _, name := range fields {
		f, err := d.view.Field(name)
		if !d.ok(err) {
			continue
		}
		switch reason, fixed := d.fixed[f.Column]; {
		case fixed:
			d.addFault("%q %s. Leave it out of clear.", name, reason)
		case f.Spec.Required || f.Column.NotNull && f.Type.NullAs == nil || d.needsParent(f.Column):
			d.addFault("%q is required, so it cannot be cleared.", name)
		case slices.Contains(d.named, f):
			d.addFault("%q is both given a value and named in clear. Choose one.", name)
		default:
			d.Assign(f.Column, f.Type.None())
			d.cleared = append(d.cleared, f)
		}
	}
}

// updatePlan makes one draft's change to each row of a target.
type updatePlan struct {
	op       journal.Op
	target   target
	draft    *draft
	expected []expectation
}

func (p *updatePlan) Statements() []expr.Statement {
	v, set := p.draft.view, p.draft.on(nil).Assignments
	for _, d := range p.draft.derived {
		set.Assign(d.field.Column, value.Int(0))
	}
	return statementsOf(p.target, updateOf(v, [][]value.Value{query.Placeholder(len(v.Identity))}, set))
}

func statementsOf(t target, write expr.Statement) (all []expr.Statement) {
	for _, s := range t.selects() {
		all = append(all, s)
	}
	return append(all, write)
}

func (p *updatePlan) Apply(tx *Tx) (*journal.Change, error) {
	v := p.draft.view
	rows, err := p.target.lock(tx)
	if err != nil {
		return nil, err
	}
	if len(p.expected) > 0 {
		if err := tx.checkUnchanged(v, rows[0], p.expected); err != nil {
			return nil, err
		}
	}
	drafts := make([]*draft, len(rows))
	for i, row := range rows {
		drafts[i] = p.draft.on(row)
	}
	ch := changeOf(p.op, v)
	err = tx.checkEdits(v, drafts)
	if err == nil {
		ch.Rows, err = tx.update(v, drafts)
	}
	if p.op.IsBulk() {
		err = tx.Blame(v, err)
	}
	return ch, err
}

// checkEdits works out what the drafts derive from their rows, and refuses the first that has a fault.
func (tx *Tx) checkEdits(v *scope.View, drafts []*draft) error {
	if err := tx.deriveAll(v, drafts); err != nil {
		return err
	}
	if err := tx.findAllParents(v, drafts); err != nil {
		return err
	}
	for _, d := range drafts {
		faults, err := tx.faultsOf(d)
		if len(faults)+len(d.Columns) == 0 { // all that it named was sent back
			faults.Add(nothingToChange)
		}
		if err != nil || len(faults) > 0 {
			return cmp.Or(err, inRow(d.before, faults.Err()))
		}
	}
	return nil
}

// update is the way of every change to the fields of rows, once their drafts have no faults.
func (tx *Tx) update(v *scope.View, drafts []*draft) ([]*journal.Row, error) {
	if err := tx.setValues(v, drafts...); err != nil {
		return nil, err
	}
	intents, sets, before := make([]Intent, len(drafts)), make([]expr.Assignments, len(drafts)), make([]schema.Row, len(drafts))
	for i, d := range drafts {
		intents[i], sets[i], before[i] = d.intent(), d.Assignments, d.before
	}
	guard := tx.Guard(v, journal.OpUpdate, intents...)
	if err := guard.Whole(guard.Before()); err != nil {
		return nil, err
	}
	if err := tx.GuardReferrers(v, intents...); err != nil {
		return nil, err
	}
	if err := tx.guardOrphans(v, sets...); err != nil {
		return nil, err
	}
	losses, err := tx.findLosses(v, before, func(row int, column *catalog.Column) bool { return sets[row].Has(column) })
	if err != nil {
		return nil, err
	}
	rows, err := tx.updateDrafts(v, drafts)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		row.Loss = losses[i]
		if row.Loss != "" && len(rows) == 1 {
			tx.Note("This write cannot be undone: the row %s.", row.Loss)
		} else if row.Loss != "" {
			tx.Note("This write cannot be undone: a row %s.", row.Loss)
		}
	}
	return rows, guard.Whole(guard.After(journal.Pick(rows, (*journal.Row).Outcome)...))
}

func (tx *Tx) updateDrafts(v *scope.View, drafts []*draft) ([]*journal.Row, error) {
	edits := make([]Edit, len(drafts))
	for i, d := range drafts {
		edits[i] = Edit{d.before, d.Assignments}
	}
	rows, err := tx.Update(v, edits...)
	for i, row := range rows {
		row.Volatile = drafts[i].volatile
	}
	return rows, err
}
