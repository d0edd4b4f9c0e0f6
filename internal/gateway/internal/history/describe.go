package history

import (
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/undo"
	"github.com/postern/postern/internal/manifest"
)

// originalOp returns a record's op or, for the undo of several rows, that of the change.
func (s *scan) originalOp(r *journal.Record) (op journal.Op, err error) {
	if r.Op != journal.OpUndo || r.RowCount == 1 {
		return r.Op, nil
	}
	op, known := s.ops[r.Undoes]
	if !known {
		s.work -= queryWork
		op, err = s.Journal.OpOf(r.Undoes)
		s.ops[r.Undoes] = op
	}
	return op, err
}

// describeAll fills in what the entries say of their changes as a whole.
func (s *scan) describeAll(entries []Entry, records []*journal.Record) error {
	undone, err := s.Journal.UndoneBy(records...)
	for i := 0; i < len(entries) && err == nil; i++ {
		e := &entries[i]
		if e.Resource != "" && records[i].Unreadable == "" {
			err = s.describe(e, records[i])
		}
		e.UndoneBy = undone[e.ID]
		e.Undoable = e.Undoable && e.UndoneBy == ""
	}
	return err
}

// describe fills in an entry's count, and whether it can be undone.
func (s *scan) describe(e *Entry, r *journal.Record) error {
	v := s.view(r.Table)
	op, err := s.originalOp(r)
	if err == nil && r.Place > 0 {
		r, err = s.Journal.Entry(r.ID, journal.Brief)
	}
	if err != nil || r == nil { // pruned meanwhile
		return err
	}
	whole := r.RowCount == 1 || s.q.Operator || r.IsBy(s.Caller) || op == journal.OpImport && hasOneOwner(v) && !s.IsSecured(v) && !v.HasReadIf()
	if !whole {
		whole, err = s.seesAll(r)
	}
	if whole && (op.IsBulk() || r.RowCount > 1) {
		e.Rows = r.RowCount
	}
	if whole && r.RowCount > 1 && r.Op.SpansTables() && !s.q.CountOnly && !s.q.EachRow {
		err = s.nameTables(e, r)
	}
	if err != nil {
		return err
	}
	e.Undoable = whole && r.Op != journal.OpUndo && len(v.Identity) > 0
	if e.Undoable && !s.q.Operator {
		e.Undoable, err = s.mayUndo(r)
	}
	return err
}

// nameTables fills in those of a change's tables that the caller may read, if they are several. Its first comes first.
func (s *scan) nameTables(e *Entry, first *journal.Record) error {
	s.work -= queryWork
	further, err := s.Journal.FurtherTables(first)
	var tables, slugs []string
	for _, table := range append([]string{first.Table}, further...) {
		if v := s.view(table); v != nil && !slices.Contains(tables, table) {
			tables, slugs = append(tables, table), append(slugs, v.Entity.Slug)
		}
	}
	if len(tables) > 1 {
		e.Tables, e.Resources = tables, slugs
	}
	return err
}

// hasOneOwner reports whether the rows of an import do: they take none from parents or arguments.
func hasOneOwner(v *scope.View) bool {
	return !v.ParentFiltered() && !v.TakesOwner()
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

// seesAll reports whether every row of a change was in the caller's reach.
func (s *scan) seesAll(r *journal.Record) (bool, error) {
	all := func(batch []*journal.Record) (bool, error) {
		seen, err := s.ask(batch, s.CouldSee)
		return err == nil && !slices.ContainsFunc(batch, func(further *journal.Record) bool { return !seen[further] }), err
	}
	if first, err := all([]*journal.Record{r}); !first {
		return false, err
	}
	return s.Journal.Further(r, 1, all)
}
