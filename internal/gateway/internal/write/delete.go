package write

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Delete asks that one row be removed or, where the table has a soft-delete column, marked.
type Delete struct{ OneRow }

// Plan is Request's.
func (r Delete) Plan(v *scope.View) (Plan, error) {
	p, err := planRow(v, r.Key)
	if err != nil || v.SoftDelete == nil {
		return deletePlan{p}, err
	}
	mark, err := StoreTime(v, v.SoftDelete, time.Now().UTC().Truncate(time.Second))
	if err != nil {
		return nil, refusal.Setup.Errorf("The column that marks a deleted %s cannot hold a time or a flag. Tell the user to check soft_delete in the manifest.", v.Entity.Slug)
	}
	p.Assign(v.SoftDelete, mark)
	return softDeletePlan{p}, nil
}

// lockToDelete is lock for a row that delete_if lets go.
func (p *rowPlan) lockToDelete(tx *Tx) (schema.Row, error) {
	row, err := p.lock(tx)
	if err != nil {
		return nil, err
	}
	return row, Whole(tx.Guard(p.view, journal.OpDelete, Intent{Before: row}).Before())
}

type softDeletePlan struct{ *rowPlan }

func (p softDeletePlan) Statements() []expr.Statement { return p.statements(false) }

func (p softDeletePlan) Apply(tx *Tx) (*Change, error) {
	before, err := p.lockToDelete(tx)
	if err != nil {
		return nil, err
	}
	if err := tx.setValues(p.view, before, &p.draft); err != nil {
		return nil, err
	}
	if err := tx.GuardReferrers(p.view, before, p.over(before)); err != nil {
		return nil, err
	}
	row, err := tx.Update(p.view, before, p.Assignments)
	if err != nil {
		return nil, err
	}
	row.Op = journal.OpSoftDelete
	return changeOf(row.Op, row), nil
}

type deletePlan struct{ *rowPlan }

func (p deletePlan) Statements() []expr.Statement { return p.statements(true) }

func (p deletePlan) Apply(tx *Tx) (*Change, error) {
	v := p.view
	before, err := p.lockToDelete(tx)
	if err != nil {
		return nil, err
	}
	rows := []*journal.Row{{View: v, Op: journal.OpDelete, Before: before}}
	if tx.Tool.AllowCascade {
		rows, err = tx.gatherCascade(v, before)
	} else {
		err = tx.GuardReferrers(v, before, nil)
	}
	if err != nil {
		return nil, err
	}
	guards, err := tx.guardCascade(rows[1:])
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
	if err := tx.Delete(rows, [][]value.Value{schema.Pick(before, v.Identity)}); err != nil {
		return nil, err
	}
	for run := range journal.Runs(rows) {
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
	for run := range journal.Runs(rows[1:]) {
		if err := Whole(guards[run[0]].After(journal.Pick(run, func(row *journal.Row) schema.Row { return row.After })...)); err != nil {
			return nil, err
		}
	}
	return changeOf(journal.OpDelete, rows...), nil
}

// ErrIrreversible returns the refusal of a delete that no undo could take back, for reasons in whole sentences.
func ErrIrreversible(reasons string) error {
	return refusal.Conflict.Errorf("This delete could never be undone, so it is refused and nothing was written. Tell the user.\n%s", reasons)
}

// OnRow returns a sentence that names a row as the caller may, and ends in what.
func OnRow(v *scope.View, row schema.Row, what string) string {
	key, err := query.EncodeKey(v, row)
	if err != nil {
		key = []byte("null")
	}
	return fmt.Sprintf("The row %.200s of %s %s.", key, v.Entity.Slug, what)
}

// guardLosses refuses to delete, or to let a cascade change, rows of which the journal would not hold everything.
func (tx *Tx) guardLosses(run []*journal.Row) error {
	v, columns := run[0].View, run[0].Assigned
	if run[0].Op == journal.OpDelete {
		columns = append([]*catalog.Column{nil}, v.Columns...)
	}
	losses, err := tx.findLosses(v, journal.Pick(run, (*journal.Row).Earliest), columns)
	if at := slices.IndexFunc(losses, func(loss string) bool { return loss != "" }); at >= 0 {
		return ErrIrreversible(OnRow(v, run[at].Before, losses[at]))
	}
	return err
}

// findLosses returns, for each row, why what was read of the columns is not all that they hold, or "".
// A nil column is the row itself.
func (tx *Tx) findLosses(v *scope.View, rows []schema.Row, columns []*catalog.Column) ([]string, error) {
	const alias = "t0"
	reasons := make([]string, len(rows))
	losses := slices.DeleteFunc(tx.Dialect.Losses(v.Table.Table, alias), func(loss db.Loss) bool { return !slices.Contains(columns, loss.Column) })
	if len(losses) == 0 {
		return reasons, nil
	}
	lookup, keys := query.Lookup{View: tx.Whole(v.Table), By: v.Identity}, schema.PickAll(rows, v.Identity)
	lookup.View.Range.Alias = alias
	for _, loss := range losses {
		lookup.Select = append(lookup.Select, expr.Flag{Test: expr.Verbatim(loss.Test)})
	}
	found, err := tx.Find(lookup, keys)
	for i, key := range keys {
		if at := slices.Index(found.First(key), value.Int(1)); at >= 0 {
			reasons[i] = losses[at].Why
		}
	}
	return reasons, err
}

func deleteOf(v *scope.View, keys ...[]value.Value) *expr.Delete {
	return &expr.Delete{From: v.Range, Where: v.Among(v.Identity, keys...)}
}

// Delete deletes batches of keys from the table of the first of rows, which are all that this is to reach.
func (tx *Tx) Delete(rows []*journal.Row, batches ...[][]value.Value) error {
	var cascading []*catalog.ForeignKey
	for run := range journal.Runs(rows) {
		v := run[0].View
		if run[0].Op != journal.OpDelete {
			continue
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
		for _, keys := range batches {
			if err := tx.execOn(len(keys), deleteOf(rows[0].View, keys...)); err != nil {
				return err
			}
		}
		return nil
	})
}

// withNoUnseenCascade refuses a write that reaches, through one of the keys, more than the rows that are known.
// A foreign key's action takes no notice of row security, so the account may not have been shown them all.
func (tx *Tx) withNoUnseenCascade(keys []*catalog.ForeignKey, known []*journal.Row, write func() error) error {
	counts := map[*catalog.Table]int64{}
	for _, fk := range keys {
		if _, counted := counts[fk.Child]; counted || !fk.Child.RowSecurity {
			continue
		}
		n, err := tx.Conn.RowsWritten(tx.Ctx, fk.Child)
		if err != nil {
			return err
		}
		counts[fk.Child] = n.Int()
	}
	if err := write(); err != nil {
		return err
	}
	for table, count := range counts {
		for _, row := range known {
			if row.View.Table.Table == table {
				count++
			}
		}
		n, err := tx.Conn.RowsWritten(tx.Ctx, table)
		if err != nil || n.IsNull() || n.Int() > count {
			return cmp.Or(err, refusal.Denied.Errorf("The database would cascade this write to rows of %q that its row security hides, which could not be brought back. Nothing was written.", table.Name))
		}
	}
	return nil
}
