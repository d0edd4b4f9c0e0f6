package gateway

import (
	"slices"

	"github.com/postern/postern/internal/manifest"
)

// This file holds what an entry says once the caller is known to see it, and the questions about all its rows.

// isImport reports whether a record is of an import, or of the undo of one.
func (v *viewer) isImport(r *record) (bool, error) {
	if Op(r.Kind) != OpUndo || r.rowCount == 1 {
		return Op(r.Kind) == OpImport, nil
	}
	v.work -= queryWork
	op, err := v.c.conn.Value(v.c.ctx, v.c.sql("SELECT op FROM postern_changes WHERE id = ").BindText(r.Undoes))
	return Op(op.String()) == OpImport, err
}

// describe fills in an entry's count, and whether it can be undone.
func (v *viewer) describe(r *record, src *source, inner, bulk bool) (err error) {
	c, first := v.c, r
	if inner {
		if first, err = c.recordOf(r.ID, briefRows); first == nil { // pruned meanwhile
			return err
		}
	}
	own := c.wrote(r)
	// The rows of an import have one owner, unless they take theirs from parents.
	whole := r.rowCount == 1 || v.q.Operator || own || bulk && (src.via == nil || !src.via.to.filtered()) && src.security == nil
	if !whole {
		if whole, err = v.seesAll(first); err != nil {
			return err
		}
	}
	if whole && (bulk || r.rowCount > 1) {
		r.Rows = r.rowCount
	}
	if r.Undoable = whole && Op(r.Kind) != OpUndo && len(src.identity()) > 0; r.Undoable && !v.q.Operator {
		r.Undoable, err = v.mayUndo(first, own)
	}
	return err
}

// mayUndo reports whether the caller has the tools, and the place in a team, that an undo needs.
func (v *viewer) mayUndo(r *record, own bool) (bool, error) {
	c, e := v.c, v.c.entityNamed(v.connection, r.Table)
	writes := func(t *manifest.Tool) bool { return t.Kind == manifest.KindCRUD && t.Writes() && c.May(t) }
	if e == nil || !c.mayUndo(e, r, own) || !own && !slices.ContainsFunc(c.m.Tools, writes) {
		return false, nil
	}
	if !c.m.HasTeams() {
		return true, nil
	}
	src, err := v.open(e)
	if src == nil {
		return false, err
	}
	return src.mayReverse(r)
}

// seesAny reports whether the caller may see one of a change's further rows.
func (v *viewer) seesAny(r *record) (bool, error) {
	none, err := v.c.eachFurther(r, func(batch []*record) (bool, error) {
		seen, err := v.ask(batch, (*source).sees)
		return !slices.ContainsFunc(batch, func(further *record) bool { return seen[further] }), err
	})
	return !none && err == nil, err
}

// seesAll reports whether every row of a change was in the caller's reach.
func (v *viewer) seesAll(r *record) (bool, error) {
	all := func(batch []*record) (bool, error) {
		held, err := v.ask(batch, (*source).couldSee)
		return err == nil && !slices.ContainsFunc(batch, func(further *record) bool { return !held[further] }), err
	}
	held, err := all([]*record{r})
	if !held {
		return false, err
	}
	return v.c.eachFurther(r, all)
}

// preview returns a change's key, and its row before and after, as the caller may see them. Of a row
// that stays, only the fields that were assigned or are seen to have changed are shown.
func (rc *rowChange) preview(room int) (key, before, after []byte, err error) {
	if key, err = rc.src.shownKey(rc.latest()); err != nil {
		return nil, nil, nil, err
	}
	sh, old, next := rc.src.wholeShape(), rc.before, rc.after
	if rc.op == OpSoftDelete {
		next = nil
	} else if old != nil && next != nil {
		sh.fields = slices.DeleteFunc(sh.fields, func(f *field) bool {
			return !slices.Contains(rc.assigned, f.Column) && (!f.Clear || old[f.Column.Index] == next[f.Column.Index])
		})
	}
	if old != nil {
		before, _, err = sh.appendFitted(nil, sh.cells(old), room)
	}
	if next != nil && err == nil {
		after, _, err = sh.appendFitted(nil, sh.cells(next), room)
	}
	return key, before, after, err
}
