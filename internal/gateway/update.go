package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// Update changes the named fields of one row.
func (g *Grant) Update(ctx context.Context, w Write) (Written, error) {
	return g.writeRow(ctx, w, func(d *draft) (*change, error) {
		before, err := d.lockRow(w.Key)
		if err != nil {
			return nil, err
		}
		for _, column := range d.identity() {
			d.fixed[column] = "is the row's key, which cannot change"
		}
		d.assign(w.Values, before, w.Controls, clearAdvice)
		d.clear(w.Clear)
		if len(d.faults) == 0 && len(d.columns) == 0 {
			d.faults.Add("There is nothing to change. Give a field a value, or name it in clear to set it to null.")
		}
		after := d.over(before)
		if err := d.checkReferences(before, after); err != nil {
			return nil, err
		}
		if err := d.faults.Err(); err != nil {
			return nil, err
		}
		if err := d.guardReferrers(before, after); err != nil {
			return nil, err
		}
		if err := d.guardOrphans(d.assignments); err != nil {
			return nil, err
		}
		losses, err := d.findLosses([][]value.Value{before}, d.columns)
		if err != nil {
			return nil, err
		}
		rc, err := d.update(OpUpdate, before, &d.assignments)
		if err == nil && losses[0] != "" {
			rc.loss, d.c.notes = losses[0], append(d.c.notes, "This write cannot be undone: the row "+losses[0]+".")
		}
		return single(rc, err)
	})
}

// lockRow returns the whole row that a key names, held against other writers.
func (d *draft) lockRow(key []Arg) ([]value.Value, error) {
	k := d.key(key)
	if err := d.faults.Err(); err != nil {
		return nil, err
	}
	row, err := k.find(d.operands(d.table.Columns), d.c.conn.Traits().LockRows)
	if err != nil {
		return nil, err
	}
	d.noteOwn(row, true)
	d.withhold()
	return row, nil
}

func (d *draft) clear(fields []string) {
	for _, name := range fields {
		f, err := d.field(name)
		if !d.ok(err) {
			continue
		}
		switch reason, fixed := d.fixed[f.Column]; {
		case fixed:
			d.faults.Add("%q %s. Leave it out of clear.", name, reason)
		case f.spec.Required || f.Column.NotNull || d.needsParent(f.Column):
			d.faults.Add("%q is required, so it cannot be cleared.", name)
		case slices.Contains(d.named, f):
			d.faults.Add("%q is both given a value and named in clear. Choose one.", name)
		default:
			d.set(f.Column, value.Value{})
		}
	}
}

// update assigns to one row, and returns the change as the database made it.
func (src *source) update(op Op, before []value.Value, a *assignments) (*rowChange, error) {
	s := src.c.sql("UPDATE", src.table.OnConflict, " ", src.table.SQL, " SET ")
	for i, column := range a.columns {
		s.Join(i, ", ").Add(column.SQL, " = ").Bind(a.values[i])
	}
	rekeyed := slices.DeleteFunc(slices.Clone(src.table.Referrers), func(fk *catalog.ForeignKey) bool {
		return fk.OnUpdate == catalog.Restrict || !slices.ContainsFunc(fk.ParentColumns, a.has)
	})
	err := src.c.withNoUnseenCascade(rekeyed, []*rowChange{{src: src}}, func() error { return src.execOnRows(s, pickCells(before, src.identity())) })
	if err != nil {
		return nil, err
	}
	after, err := src.rereadUpdated(before, a)
	return &rowChange{src: src, op: op, before: before, after: after, assigned: a.columns}, err
}

const clearAdvice = " To set a field to null, name it in clear."

// rereadUpdated returns a row as an update left it. It does not fetch again the long cells that nothing can have changed.
func (src *source) rereadUpdated(before []value.Value, a *assignments) ([]value.Value, error) {
	c, key := src.c, src.identity()
	columns := slices.DeleteFunc(slices.Clone(src.table.Columns), func(column *catalog.Column) bool {
		return before[column.Index].Size() > maxBatchBytes/16 && !a.has(column) && !column.Generated && len(src.table.Triggers) == 0 && !src.table.Inherited
	})
	s := c.selectList(c.sql("SELECT "), src.operands(columns)).Add(" FROM ", src.from(), " WHERE ")
	rows, err := c.conn.Rows(c.ctx, c.whereStored(s, src.operands(key), pickCells(before, key)).Limit(2, 0).Add(c.conn.Traits().LockRows))
	if err != nil || len(rows) != 1 {
		return nil, cmp.Or(err, errNotOneRow)
	}
	return (&assignments{columns: columns, values: rows[0]}).over(before), nil
}
