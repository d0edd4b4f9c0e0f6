package write

import (
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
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

// Delete asks that one row be removed or, where the table has a soft-delete column, marked.
type Delete struct{ OneRow }

// Plan is Request's.
func (r Delete) Plan(v *scope.View) (Plan, error) {
	p, err := newDeletePlan(v)
	if err != nil {
		return nil, err
	}
	p.target, err = newByKey(v, r.Key)
	return p, err
}

// DeleteMany is Delete for every row that passes some conditions.
type DeleteMany struct{ Many }

// Digest is Request's.
func (r DeleteMany) Digest(team *policy.Team) string { return Digest(team, r.lists()...) }

// Plan is Request's.
func (r DeleteMany) Plan(v *scope.View) (Plan, error) {
	p, err := newDeletePlan(v)
	if err != nil {
		return nil, err
	}
	p.op = journal.OpDeleteMany
	p.target, err = newByCondition(v, r.Many)
	return p, err
}

// deletePlan deletes the rows of a target.
type deletePlan struct {
	op     journal.Op
	target target
	// mark assigns to the soft-delete column, if the table has one.
	mark *draft
}

func newDeletePlan(v *scope.View) (*deletePlan, error) {
	f, err := newForm(v)
	p := &deletePlan{op: journal.OpDelete, mark: &draft{form: f}}
	if err != nil || v.SoftDelete == nil {
		return p, err
	}
	mark, err := StoreTime(v, v.SoftDelete, time.Now().UTC().Truncate(time.Second))
	if err != nil {
		return nil, refusal.Setup.Errorf("The column that marks a deleted %s cannot hold a time or a flag. Tell the user to check soft_delete in the manifest.", v.Entity.Slug)
	}
	p.op = journal.OpSoftDelete
	p.mark.Assign(v.SoftDelete, mark)
	return p, nil
}

func (p *deletePlan) Statements() []expr.Statement {
	v := p.mark.view
	keys := [][]value.Value{query.Placeholder(len(v.Identity))}
	if v.SoftDelete != nil {
		return statementsOf(p.target, updateOf(v, keys, p.mark.Assignments))
	}
	return statementsOf(p.target, deleteOf(v, keys...))
}

func (p *deletePlan) Apply(tx *Tx) (*journal.Change, error) {
	v := p.mark.view
	ch := changeOf(p.op, v)
	rows, err := p.target.lock(tx)
	if err != nil || len(rows) == 0 {
		return ch, err
	}
	intents := make([]Intent, len(rows))
	for i, row := range rows {
		intents[i].Before = row
	}
	guard := tx.Guard(v, journal.OpDelete, intents...)
	err = guard.Whole(guard.Before())
	if err == nil && v.SoftDelete != nil {
		ch.Rows, err = p.markAll(tx, rows)
	} else if err == nil {
		ch.Rows, err = tx.remove(v, intents)
	}
	if p.op.IsBulk() {
		err = tx.Blame(v, err)
	}
	return ch, err
}

func (p *deletePlan) markAll(tx *Tx, rows []schema.Row) ([]*journal.Row, error) {
	v, drafts, intents := p.mark.view, make([]*draft, len(rows)), make([]Intent, len(rows))
	for i, row := range rows {
		drafts[i] = p.mark.on(row)
	}
	if err := tx.setValues(v, drafts...); err != nil {
		return nil, err
	}
	for i, d := range drafts {
		intents[i] = d.intent()
	}
	if err := tx.GuardReferrers(v, intents...); err != nil {
		return nil, err
	}
	marked, err := tx.updateDrafts(v, drafts)
	for _, row := range marked {
		row.Op = journal.OpSoftDelete
	}
	return marked, err
}

// remove deletes locked rows, and returns them with all that the database deletes or changes with them.
func (tx *Tx) remove(v *scope.View, intents []Intent) ([]*journal.Row, error) {
	cs := tx.newCascade(v, intents)
	var err error
	if tx.Tool.AllowCascade {
		err = cs.gatherAll()
	} else {
		err = tx.GuardReferrers(v, intents...)
	}
	if err != nil {
		return nil, err
	}
	rows, waves, err := cs.sorted()
	if err != nil {
		return nil, err
	}
	cascaded := slices.DeleteFunc(slices.Clone(rows), func(row *journal.Row) bool { return !row.Cascaded })
	guards, err := tx.guardCascade(cascaded)
	if err != nil {
		return nil, err
	}
	for run := range journal.Runs(rows) {
		if err := tx.guardLosses(run); err != nil {
			return nil, err
		}
	}
	if len(rows) > 1 { // while their parents are there
		if err := tx.traceAll(rows, sideBefore); err != nil {
			return nil, err
		}
	}
	if err := tx.Delete(rows, waves...); err != nil {
		return nil, err
	}
	unsure := rows
	if !slices.ContainsFunc(rows, func(row *journal.Row) bool { return !IsPlain(row.View) }) { // the DELETE's count tells of the others
		unsure = cascaded
	}
	for run := range journal.Runs(unsure) {
		now, err := tx.Reread(run[0].View, journal.Pick(run, (*journal.Row).Earliest))
		if err != nil {
			return nil, err
		}
		for i, row := range run {
			row.After = now[i]
			if (row.After == nil) != (row.Op == journal.OpDelete) {
				return nil, errNotOneRow
			}
		}
	}
	for run := range journal.Runs(cascaded) {
		guard := guards[run[0]]
		if err := cascadeRefusal(run[0].View, guard.Whole(guard.After(journal.Pick(run, (*journal.Row).Outcome)...))); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func deleteOf(v *scope.View, keys ...[]value.Value) *expr.Delete {
	return &expr.Delete{From: v.Range, Where: v.Among(v.Identity, keys...)}
}

// Delete deletes waves of rows, one after the other, from the table of the first of rows, which are all that this is
// to reach. Within a wave, the database chooses the order.
func (tx *Tx) Delete(rows []*journal.Row, waves ...[]schema.Row) error {
	var cascading []*catalog.ForeignKey
	for run := range journal.Runs(rows) {
		v := run[0].View
		if run[0].Op != journal.OpDelete {
			continue
		}
		if err := checkEvent(v, v.Table.Table, catalog.Delete); err != nil {
			return err
		}
		if err := tx.noteHomes(run); err != nil {
			return err
		}
		if v.HiddenReferrers != "" {
			return refusal.Setup.Errorf("The database might cascade this delete to rows that could not be brought back: %s. Nothing was written; tell the user.", v.HiddenReferrers)
		}
		for _, fk := range v.Referrers {
			if fk.OnDelete != catalog.Restrict {
				cascading = append(cascading, fk)
			}
		}
	}
	return tx.withNoUnseenCascade(cascading, rows, func() error {
		for _, wave := range waves {
			if err := tx.InHalves(wave, func(from, to int) error { return tx.deleteAll(rows[0].View, wave[from:to]) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx *Tx) deleteAll(v *scope.View, rows []schema.Row) error {
	for keys := range db.Batches(schema.PickAll(rows, v.Identity)) {
		exec := tx.Exec
		if len(rows) == 1 && IsPlain(v) { // it can travel with the rehearsal of its undo
			exec = func(s expr.Statement) (db.Result, error) { return tx.ExecSoon(s, 1) }
		}
		if err := execOn(len(keys), exec, deleteOf(v, keys...)); err != nil {
			return err
		}
	}
	return nil
}
