package write

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// ErrIrreversible returns the refusal of a delete that no undo could take back, for reasons in whole sentences.
func ErrIrreversible(reasons string) error {
	return refusal.Conflict.Errorf("This delete could never be undone, so it is refused and nothing was written. Tell the user.\n%s", reasons)
}

// guardLosses refuses to delete, or to let a cascade change, rows of which the journal would not hold everything.
func (tx *Tx) guardLosses(run []*journal.Row) error {
	v := run[0].View
	losses, err := tx.findLosses(v, journal.Pick(run, (*journal.Row).Earliest), func(row int, column *catalog.Column) bool {
		return run[row].Op == journal.OpDelete || slices.Contains(run[row].Assigned, column)
	})
	if at := slices.IndexFunc(losses, func(loss string) bool { return loss != "" }); at >= 0 {
		return ErrIrreversible(OnRow(v, run[at].Before, losses[at]))
	}
	return err
}

// findLosses returns, for each row, why what was read of the columns that it loses is not all that they hold, or "".
func (tx *Tx) findLosses(v *scope.View, rows []schema.Row, loses func(row int, column *catalog.Column) bool) ([]string, error) {
	const alias = "t0"
	reasons := make([]string, len(rows))
	losses := slices.DeleteFunc(tx.Dialect.Losses(v.Table.Table, alias), func(loss db.Loss) bool {
		for i := range rows {
			if loses(i, loss.Column) {
				return false
			}
		}
		return true
	})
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
		for at, flag := range found.First(key) {
			if flag.Int() == 1 && loses(i, losses[at].Column) {
				reasons[i] = cmp.Or(reasons[i], losses[at].Why)
			}
		}
	}
	return reasons, err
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
