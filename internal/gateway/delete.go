package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Delete removes one row or, where the table has a soft-delete column, marks it.
func (g *Grant) Delete(ctx context.Context, w Write) (Written, error) {
	return g.writeRow(ctx, w, func(d *draft) (*change, error) {
		before, err := d.lockRow(w.Key)
		if err != nil {
			return nil, err
		}
		if d.deleted != nil {
			return single(d.softDelete(before))
		}
		ch := &change{op: OpDelete, rows: []*rowChange{{src: d.source, op: OpDelete, before: before}}}
		if g.Tool.AllowCascade {
			ch.rows, err = d.gatherCascade(before)
		} else {
			err = d.guardReferrers(before, nil)
		}
		if err != nil {
			return nil, err
		}
		return ch, ch.delete()
	})
}

// delete removes the first of a change's rows, and reads back what the database did to them all. It refuses unless
// an undo would bring them back.
func (ch *change) delete() error {
	lead := ch.rows[0]
	src, c := lead.src, lead.src.c
	for run := range runs(ch.rows) {
		if err := run[0].src.guardLosses(run); err != nil {
			return err
		}
	}
	if len(ch.rows) > 1 {
		if err := traceAll(ch.rows, sideBefore); err != nil {
			return err
		}
	}
	if err := c.deleteRows(ch.rows, [][]value.Value{pickCells(lead.before, src.identity())}); err != nil {
		return err
	}
	now := map[*rowChange][]value.Value{}
	for run := range runs(ch.rows) {
		rows, err := run[0].src.rereadAll(rowsOf(run, func(rc *rowChange) []value.Value { return rc.before }))
		if err != nil {
			return err
		}
		for i, rc := range run {
			rc.after, now[rc] = rows[i], rows[i]
			if (rc.after == nil) != (rc.op == OpDelete) {
				return errNotOneRow
			}
		}
	}
	return ch.rehearseUndo(now)
}

// rehearseUndo undoes a delete and takes that back. Only the database knows whether its types, constraints and
// triggers would let the rows return as they were.
func (ch *change) rehearseUndo(now map[*rowChange][]value.Value) error {
	c := ch.rows[0].src.c
	notes := slices.Clone(c.notes)
	failed, err := c.conn.Rehearse(c.ctx, func() error {
		_, err := ch.putAllBack(now, func([]*rowChange) error { return nil })
		return err
	})
	c.notes = notes
	r, refused := errors.AsType[*refusal.Error](failed)
	switch {
	case err != nil:
		return err
	case refused:
		return refuse("%s%s", cannotDelete, strings.TrimPrefix(r.Message, cannotUndo))
	case db.Is(failed, db.Forbidden): // an account that may insert can still undo it
		return nil
	}
	return failed
}

const cannotDelete = "This delete could never be undone, so it is refused and nothing was written. Tell the user.\n"

// guardLosses refuses to delete, or to let a cascade change, rows of which the journal would not hold everything.
func (src *source) guardLosses(run []*rowChange) error {
	columns := append([]*catalog.Column{nil}, src.table.Columns...)
	if run[0].op != OpDelete {
		columns = run[0].assigned
	}
	losses, err := src.findLosses(rowsOf(run, func(rc *rowChange) []value.Value { return rc.before }), columns)
	for i, loss := range losses {
		if loss != "" {
			var list conflicts
			list.add(src, run[i].before, loss)
			return refuse("%s%s", cannotDelete, list[0])
		}
	}
	return err
}

// findLosses returns, for each whole row, why what was read of the columns is not all that they hold, or "".
// A nil column is the row itself.
func (src *source) findLosses(rows [][]value.Value, columns []*catalog.Column) ([]string, error) {
	reasons := make([]string, len(rows))
	losses := slices.DeleteFunc(src.c.conn.Losses(src.table, src.alias), func(loss db.Loss) bool { return !slices.Contains(columns, loss.Column) })
	if len(losses) == 0 {
		return reasons, nil
	}
	found, err := src.lookUp(src.identity(), pickAll(rows, src.identity()), "", func(s *db.SQL) {
		s.Add("CASE")
		for i, loss := range losses {
			s.Add(" WHEN ", loss.Test, " THEN ", strconv.Itoa(i))
		}
		s.Add(" END")
	})
	for i, row := range rows {
		if cells := found[src.keyOf(row)]; cells != nil && !cells[0].IsNull() {
			reasons[i] = losses[cells[0].Int()].Why
		}
	}
	return reasons, err
}

// deleteRows deletes batches of keys from the table of the first of rows, which are all that this is to reach.
func (c *call) deleteRows(rows []*rowChange, batches ...[][]value.Value) error {
	var cascading []*catalog.ForeignKey
	for run := range runs(rows) {
		table := run[0].src.table
		if run[0].op != OpDelete {
			continue
		}
		if table.HiddenReferrers != "" {
			return refuse("The database might cascade this delete to rows that could not be brought back: %s. Nothing was written; tell the user.", table.HiddenReferrers)
		}
		for _, fk := range table.Referrers {
			if fk.OnDelete != catalog.Restrict {
				cascading = append(cascading, fk)
			}
		}
	}
	src := rows[0].src
	return c.withNoUnseenCascade(cascading, rows, func() error {
		for _, keys := range batches {
			if err := src.execOnRows(c.sql("DELETE FROM ", src.table.SQL), keys...); err != nil {
				return err
			}
		}
		return nil
	})
}

// withNoUnseenCascade refuses a write that reaches, through one of the keys, more than the rows that are known.
// A foreign key's action takes no notice of row security, so the account may not have been shown them all.
func (c *call) withNoUnseenCascade(keys []*catalog.ForeignKey, known []*rowChange, write func() error) error {
	counts := map[*catalog.Table]int64{}
	for _, fk := range keys {
		if _, counted := counts[fk.Child]; counted || !fk.Child.RowSecurity {
			continue
		}
		n, err := c.conn.RowsWritten(c.ctx, fk.Child)
		if err != nil {
			return err
		}
		counts[fk.Child] = n.Int()
	}
	if err := write(); err != nil {
		return err
	}
	for table, count := range counts {
		for _, rc := range known {
			if rc.src.table == table {
				count++
			}
		}
		n, err := c.conn.RowsWritten(c.ctx, table)
		if err != nil || n.IsNull() || n.Int() > count {
			return cmp.Or(err, refuse("The database would cascade this write to rows of %q that its row security hides, which could not be brought back. Nothing was written.", table.Name))
		}
	}
	return nil
}

func (d *draft) softDelete(before []value.Value) (*rowChange, error) {
	mark, err := d.c.storeText(*d.deleted, deletionMark(d.deleted.Type, time.Now().UTC()))
	if err != nil {
		return nil, refuse("The column that marks a deleted %s cannot hold a time or a flag. Tell the user to check soft_delete in the manifest.", d.entity.Slug)
	}
	d.set(d.deleted.Column, mark)
	if err := d.guardReferrers(before, d.over(before)); err != nil {
		return nil, err
	}
	return d.update(OpSoftDelete, before, &d.assignments)
}

// deletionMark returns what a soft-delete column of type t is set to.
func deletionMark(t value.Type, now time.Time) string {
	switch {
	case t.Kind == value.Boolean:
		return "true"
	case t.Kind.IsNumber():
		return strconv.FormatInt(now.Unix(), 10)
	case t.Kind == value.Date:
		return now.Format(time.DateOnly)
	case t.Kind == value.Instant || t.Zone != nil:
		return now.Format(time.RFC3339)
	}
	return now.Format(time.DateTime)
}
