package gateway

import (
	"cmp"
	"errors"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// historyRowBytes is the most room for one side of a change in a listing.
const historyRowBytes = 2000

// viewer decides what one caller sees of one connection's journal.
type viewer struct {
	c          *call
	q          *search
	connection string
	sources    map[string]*source // by the journal's name; nil for a table that the caller may not read
	readable   []*source          // unset for the operator
	work       int                // that is left
}

// source returns a table within the caller's reach, or nil if they may not read it, or it is gone and with
// it the means to judge its rows.
func (v *viewer) source(table string) (*source, error) {
	if src, known := v.sources[table]; known {
		return src, nil
	}
	c, e := v.c, v.c.entityNamed(v.connection, table)
	if v.sources[table] = nil; e == nil || !v.q.Operator && !c.mayRead(e) {
		return nil, nil
	}
	c.teams = slices.DeleteFunc(c.teamsFor(c.readers(e)...), func(id string) bool { return v.q.Team != "" && id != c.caller.Team(v.q.Team).ID })
	src, err := v.open(e)
	if src != nil && (v.q.Team == "" || src.inTeam()) {
		v.sources[table] = src
	}
	return v.sources[table], err
}

// open audits nothing, since none of the table's rows may come to be shown. It returns nil for a refusal.
func (v *viewer) open(e *manifest.Entity) (*source, error) {
	v.c.name = ""
	src, err := v.c.open(e)
	if v.q.Operator && src != nil { // only the database's own row security hides a row from the operator
		src.reach = reach{}
	}
	if !v.q.Operator {
		v.c.name = cmp.Or(v.q.Tool, "audit")
	}
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		return nil, nil
	}
	return src, err
}

func (v *viewer) openReadable() error {
	for _, e := range v.c.m.Entities {
		if table := v.c.catalog.Table(e.Table); table != nil && e.Connection == v.connection {
			src, err := v.source(db.Clip(table.Name))
			if err != nil {
				return err
			}
			if src != nil {
				v.readable = append(v.readable, src)
			}
		}
	}
	return nil
}

// revealAll returns up to limit entries for the records that the caller may see.
func (v *viewer) revealAll(records []*record, inner bool, limit int) (entries []Entry, err error) {
	seen, err := v.ask(records, (*source).sees)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, r := range records {
		visible, err := v.reveal(r, inner, seen[r])
		if err != nil {
			return nil, err
		}
		if visible {
			entries, ids = append(entries, r.Entry), append(ids, r.ID)
		}
		if len(entries) == limit {
			break
		}
	}
	undone, err := v.c.undoneBy(ids...)
	for i := range entries {
		e := &entries[i]
		e.UndoneBy = undone[e.ID]
		e.Undoable = e.Undoable && e.UndoneBy == ""
	}
	return entries, err
}

// ask puts a question on their rows to the records of each table that the caller may read, and returns those that pass.
func (v *viewer) ask(records []*record, question func(*source, []*record) ([]bool, error)) (map[*record]bool, error) {
	v.work -= decodeWork * len(records)
	bySource := map[*source][]*record{}
	for _, r := range records {
		src, err := v.source(r.Table)
		if err != nil {
			return nil, err
		}
		if src != nil && r.isOfRows() {
			bySource[src] = append(bySource[src], r)
		}
	}
	passed := map[*record]bool{}
	for src, some := range bySource {
		lookups := src.lookups
		answers, err := question(src, some)
		if err != nil {
			return nil, err
		}
		v.work -= queryWork * (src.lookups - lookups)
		for i, r := range some {
			passed[r] = answers[i]
		}
	}
	return passed, nil
}

// reveal reports whether the caller may see a change and, if so, fills in its entry. inner is set if the
// record's row is not the change's first, and seen if the caller may see that row.
func (v *viewer) reveal(r *record, inner, seen bool) (visible bool, err error) {
	c, q := v.c, v.q
	switch {
	case !r.isOfRows() && q.Team != "":
		return false, nil
	case Op(r.Kind) == OpCreateTable:
		return c.revealTable(r, q.Operator), nil
	case Op(r.Kind) == OpCustom:
		return v.revealCustom(r), nil
	}
	src, err := v.source(r.Table)
	if src == nil {
		if r.rowCount > 1 || Op(r.Kind) == OpImport {
			r.Rows = r.rowCount
		}
		return q.Operator, err
	}
	visible = seen || q.Operator
	if !visible && (r.rowCount == 1 || q.Row != nil) {
		return false, nil
	}
	bulk, err := v.isImport(r)
	if err == nil && !visible && bulk {
		visible, err = v.seesAny(r)
	}
	if err != nil || !visible {
		return false, err
	}
	if src.rows.Bypass {
		c.record(state.ScopeBypass, src.entity.Table)
	}
	if q.countOnly {
		return true, nil
	}
	r.Resource = src.entity.Slug
	if r.unreadable != "" {
		r.Detail = r.unreadable
		return true, nil
	}
	if seen && (!bulk || q.Row != nil) {
		room := min(historyRowBytes, c.m.Settings.MaxResultBytes/4)
		if r.Key, r.Before, r.After, err = r.on(src).preview(room); err != nil {
			r.Detail = "A value of this row cannot be shown."
		}
	}
	return true, v.describe(r, src, inner, bulk)
}

// revealCustom audits a call's arguments as it would a row's fields.
func (v *viewer) revealCustom(r *record) bool {
	c, e := v.c, v.c.entityNamed(v.connection, r.Table)
	if !c.revealCall(e, r, v.q.Operator) {
		return false
	}
	if e != nil && !v.q.Operator && !v.q.countOnly &&
		slices.ContainsFunc(e.Fields, func(f *manifest.Field) bool { return f.Mask != manifest.MaskNone && c.Sight(f).Clear }) {
		c.name = cmp.Or(v.q.Tool, "audit")
		c.record(state.ClearRead, e.Table)
	}
	return true
}
