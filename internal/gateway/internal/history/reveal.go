package history

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/undo"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/state"
)

// maxRowBytes is the most room for one side of a change in a listing.
const maxRowBytes = 2000

// revealAll returns up to limit entries for the records that the caller may see. further is set if their rows are
// not their changes' first.
func (s *scan) revealAll(records []*journal.Record, further bool, limit int) (entries []Entry, err error) {
	seen, err := s.ask(records, s.Sees)
	if err != nil {
		return nil, err
	}
	var shown []*journal.Record
	for _, r := range records {
		e := Entry{ID: r.ID, At: r.At, Kind: string(r.Op), User: r.User, Client: r.Client, Tool: r.Tool, Table: r.Table, Undoes: r.Undoes}
		visible, err := s.reveal(&e, r, further, seen[r])
		if err != nil {
			return nil, err
		}
		if visible {
			entries, shown = append(entries, e), append(shown, r)
		}
		if len(entries) == limit {
			break
		}
	}
	undone, err := s.Journal.UndoneBy(shown...)
	for i := range entries {
		e := &entries[i]
		e.UndoneBy = undone[e.ID]
		e.Undoable = e.Undoable && e.UndoneBy == ""
	}
	return entries, err
}

// ask puts a question on their rows to the records of each table that the caller may read, and returns those that pass.
func (s *scan) ask(records []*journal.Record, question func(*scope.View, []*journal.Record) ([]bool, error)) (map[*journal.Record]bool, error) {
	byView := map[*scope.View][]*journal.Record{}
	for _, r := range records {
		if v := s.view(r.Table); v != nil && r.Op.IsOfRows() {
			byView[v] = append(byView[v], r)
		}
	}
	passed, lookups := map[*journal.Record]bool{}, s.Lookups
	for v, some := range byView {
		answers, err := question(v, some)
		if err != nil {
			return nil, err
		}
		for i, r := range some {
			passed[r] = answers[i]
		}
	}
	s.work -= decodeWork*len(records) + queryWork*(s.Lookups-lookups)
	return passed, nil
}

// reveal reports whether the caller may see a change and, if so, fills in its entry. seen is set if they may see
// the record's row.
func (s *scan) reveal(e *Entry, r *journal.Record, further, seen bool) (visible bool, err error) {
	q, v := s.q, s.view(r.Table)
	switch {
	case !r.Op.IsOfRows() && q.Team != "":
		return false, nil
	case r.Op == journal.OpCreateTable: // it names no column, since some may be hidden
		e.Detail = fmt.Sprintf("columns: %d", len(r.After))
		return q.Operator || s.IsAdmin(), nil
	case r.Op == journal.OpCustom:
		return s.revealCall(e, r), nil
	case v == nil:
		if r.RowCount > 1 || r.Op == journal.OpImport {
			e.Rows = r.RowCount
		}
		return q.Operator, nil
	}
	visible = seen || q.Operator
	if !visible && (r.RowCount == 1 || q.Row != nil) {
		return false, nil
	}
	bulk, err := s.isImport(r)
	if err == nil && !visible && bulk {
		visible, err = s.seesAny(r)
	}
	if err != nil || !visible {
		return false, err
	}
	v.AuditBypass()
	if q.CountOnly {
		return true, nil
	}
	e.Resource, e.Detail = v.Entity.Slug, r.Unreadable
	if r.Unreadable != "" {
		return true, nil
	}
	if seen && (!bulk || q.Row != nil) {
		if err := s.preview(e, r.On(v)); err != nil {
			return false, err
		}
	}
	return true, s.describe(e, r, further, bulk)
}

// revealCall is reveal for a custom tool's call, which its author and admins may see. It audits the arguments as it
// would a row's fields.
func (s *scan) revealCall(e *Entry, r *journal.Record) bool {
	if !s.q.Operator && !s.IsAdmin() && !r.IsBy(s.Caller) {
		return false
	}
	tool, entity := s.Manifest.Tool(r.Tool), s.Schema.Entity(r.Table)
	switch table := s.Schema.Catalog.Table(r.Table); {
	case r.Table == "":
		e.After = new(custom.Mask).ShowArguments(tool, r.After)
	case entity != nil && table != nil:
		e.After = custom.NewMask(s.Manifest, s.Caller, nil, entity, table).ShowArguments(tool, r.After)
	}
	isUnmasked := func(f *manifest.Field) bool { return f.Mask != manifest.MaskNone && s.Sight(f).Clear }
	if entity != nil && !s.q.CountOnly && slices.ContainsFunc(entity.Fields, isUnmasked) {
		s.Audit(state.Event{Kind: state.ClearRead, Table: entity.Table})
	}
	return true
}

// isImport reports whether a record is of an import, or of the undo of one.
func (s *scan) isImport(r *journal.Record) (bool, error) {
	if r.Op != journal.OpUndo || r.RowCount == 1 {
		return r.Op == journal.OpImport, nil
	}
	s.work -= queryWork
	op, err := s.Journal.OpOf(r.Undoes)
	return op == journal.OpImport, err
}

// describe fills in an entry's count, and whether it can be undone.
func (s *scan) describe(e *Entry, r *journal.Record, further, bulk bool) (err error) {
	v := s.view(r.Table)
	if further {
		r, err = s.Journal.Entry(r.ID, journal.Brief)
		if r == nil { // pruned meanwhile
			return err
		}
	}
	// The rows of an import have one owner, unless they take theirs from parents or arguments.
	whole := r.RowCount == 1 || s.q.Operator || r.IsBy(s.Caller) || bulk && (v.Parent == nil || !v.Parent.Filtered()) && !s.IsSecured(v) && !v.HasReadIf() && !v.TakesOwner()
	if !whole {
		whole, err = s.seesAll(r)
	}
	if whole && (bulk || r.RowCount > 1) {
		e.Rows = r.RowCount
	}
	e.Undoable = whole && r.Op != journal.OpUndo && len(v.Identity) > 0
	if e.Undoable && !s.q.Operator {
		e.Undoable, err = s.mayUndo(r)
	}
	return err
}

// mayUndo reports whether the caller has the tools, and the place in a team, that an undo needs.
func (s *scan) mayUndo(r *journal.Record) (bool, error) {
	writes := func(t *manifest.Tool) bool { return t.Kind == manifest.KindCRUD && t.Writes() && s.May(t) }
	if !undo.HasTools(s.Access, r) || !r.IsBy(s.Caller) && !slices.ContainsFunc(s.Manifest.Tools, writes) {
		return false, nil
	}
	if !s.Manifest.HasTeams() {
		return true, nil
	}
	v, refused := s.OpenUnaudited(s.Schema.Entity(r.Table))
	if refused != nil {
		return false, nil
	}
	return undo.Reaches(s.Judge, v, r)
}

// seesAny reports whether the caller may see one of a change's further rows.
func (s *scan) seesAny(r *journal.Record) (bool, error) {
	none, err := s.Journal.AllFurther(r, func(batch []*journal.Record) (bool, error) {
		seen, err := s.ask(batch, s.Sees)
		return !slices.ContainsFunc(batch, func(further *journal.Record) bool { return seen[further] }), err
	})
	return !none && err == nil, err
}

// seesAll reports whether every row of a change was in the caller's reach.
func (s *scan) seesAll(r *journal.Record) (bool, error) {
	all := func(batch []*journal.Record) (bool, error) {
		seen, err := s.ask(batch, s.CouldSee)
		return err == nil && !slices.ContainsFunc(batch, func(further *journal.Record) bool { return !seen[further] }), err
	}
	if first, err := all([]*journal.Record{r}); !first {
		return false, err
	}
	return s.Journal.AllFurther(r, all)
}

// preview fills in a change's key, and its row before and after. Of a row that stays, only the fields that were
// assigned or are seen to have changed are shown.
func (s *scan) preview(e *Entry, row *journal.Row) error {
	before, after, err := row.Show(s.Call)
	if err != nil {
		return err
	}
	fields, room := query.WholeRow(row.View), min(maxRowBytes, s.Manifest.Settings.MaxResultBytes/4)
	if before.Exists() && after.Exists() {
		fields = fields.Only(func(f *scope.Field) bool {
			return row.ShowsAssigned(f, before, after) || f.Clear && before.Cell(f) != after.Cell(f)
		})
	}
	if slices.ContainsFunc(fields.Fields, func(f *scope.Field) bool { return f.Withheld }) {
		e.Detail = scope.WithheldNote
	}
	e.Key, err = query.EncodeKey(row.View, row.Latest())
	if err == nil {
		e.Before, err = fields.Encode(before, room)
	}
	if err == nil {
		e.After, err = fields.Encode(after, room)
	}
	if err != nil {
		e.Detail = "A value of this row cannot be shown."
	}
	return nil
}
