package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// This file holds what other rows, and the database's rules, have to say about an undo.

// guardDependents refuses to remove rows that others, whoever's they are, have come to refer to.
func (src *source) guardDependents(rows [][]value.Value) error {
	var list conflicts
	for _, fk := range src.referrers() {
		referred, err := src.referred(fk, rows, src, rows, maxConflicts)
		if err != nil {
			return err
		}
		for _, row := range referred[:min(len(referred), max(0, maxConflicts-len(list)))] {
			list.add(src, row, fmt.Sprintf("has rows of %q that depend on it", fk.Child.Name))
		}
	}
	return list.refusal()
}

// guardParents refuses to point rows at a parent that is gone. Where only the manifest knows the link, the
// row may have had no parent before either, so it goes back with a note.
func (src *source) guardParents(run []*rowChange) error {
	c := src.c
	var list conflicts
	for _, fk := range src.foreignKeys() {
		var rows [][]value.Value
		returning := map[string]bool{}
		for _, rc := range run {
			target := pickCells(rc.before, fk.Columns)
			if !slices.ContainsFunc(target, value.Value.IsNull) && (rc.after == nil || !slices.Equal(target, pickCells(rc.after, fk.Columns))) {
				rows = append(rows, rc.before)
			}
			if fk.Parent == src.table {
				returning[exactText(pickCells(rc.before, fk.ParentColumns))] = true
			}
		}
		parent := c.bare(src.entityOf(fk.Parent), fk.Parent)
		found, err := parent.among(fk.ParentColumns, pickAll(rows, fk.Columns), func(s *db.SQL) *db.SQL { return s.Add("1 = 1") })
		if err != nil {
			return err
		}
		enforced := slices.ContainsFunc(src.table.ForeignKeys, func(live *catalog.ForeignKey) bool {
			return live.Parent == fk.Parent && slices.Equal(live.Columns, fk.Columns)
		})
		for _, row := range rows {
			target := pickCells(row, fk.Columns)
			text := exactText(target)
			if !found[text] && !returning[text] && len(list) < maxConflicts {
				s := c.whereStored(c.sql("SELECT 1 FROM ", parent.from(), " WHERE "), parent.operands(fk.ParentColumns), target)
				if found[text], err = c.exists(s); err != nil {
					return err
				}
				note := fmt.Sprintf("A row of %s that is put back names a row of %q that does not exist.", src.entity.Slug, fk.Parent.Name)
				if !found[text] && enforced {
					list.add(src, row, fmt.Sprintf("needs a row of %q that is gone", fk.Parent.Name))
				} else if !found[text] && !slices.Contains(c.notes, note) {
					c.notes = append(c.notes, note)
				}
			}
		}
	}
	return list.refusal()
}

// blame names the row in an error that was met in putting it back.
func (src *source) blame(row []value.Value, err error) error {
	var list conflicts
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		list.add(src, row, "cannot be put back")
		return refuse("%s %s", list[0], r.Message)
	}
	fault, ok := errors.AsType[*db.Fault](err)
	if !ok {
		return err
	}
	var fields []string
	for _, name := range fault.Columns {
		if column := src.table.Column(name); column != nil && src.fieldOf(column) != nil {
			fields = append(fields, src.fieldOf(column).name)
		}
	}
	subject := cmp.Or(quoteAll(fields), "a column")
	switch fault.Kind {
	case db.Duplicate:
		list.add(src, row, "had a value of "+subject+" that is taken again")
	case db.NotNull:
		list.add(src, row, "had no value of "+subject+" that is now required")
	case db.Check, db.BadValue, db.Reference, db.Rejected:
		list.add(src, row, "had values that a type, rule or trigger of the database now refuses")
	default:
		return err
	}
	return list.refusal()
}
