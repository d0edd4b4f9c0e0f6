package history

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/custom"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/state"
)

// maxRowBytes is the most room for one side of a change in a listing.
const maxRowBytes = 2000

func entryOf(r *journal.Record) Entry {
	return Entry{ID: r.ID, At: r.At, Kind: string(r.Op), User: r.User, Client: r.Client, Tool: r.Tool, Table: r.Table, Undoes: r.Undoes}
}

// revealAll returns up to limit entries for the records' changes. One shows through the first of its rows that passes
// the filter, and that the caller may see.
func (s *scan) revealAll(records []*journal.Record, limit int) (entries []Entry, err error) {
	records = slices.DeleteFunc(records, func(r *journal.Record) bool { return s.settled[r.ID] })
	seen, err := s.ask(records, s.Sees)
	if err != nil {
		return nil, err
	}
	var shown []*journal.Record
	for _, r := range records {
		isSeen := seen[r]
		if r.RowCount > 1 && s.q.Row == nil && (!s.passes(r) || !isSeen && !s.q.Operator) {
			s.settled[r.ID] = true
			r, isSeen, err = s.firstShown(r)
			if err != nil {
				return nil, err
			}
		} else if s.settled[r.ID] || !s.q.kind.passes(r) { // settled by another of its rows
			continue
		}
		if r == nil {
			continue
		}
		e := entryOf(r)
		visible, err := s.reveal(&e, r, isSeen)
		if err != nil {
			return nil, err
		}
		if visible {
			entries, shown, s.settled[r.ID] = append(entries, e), append(shown, r), true
		}
		if len(entries) == limit {
			break
		}
	}
	return entries, s.describeAll(entries, shown)
}

func (s *scan) isOfTable(r *journal.Record) bool { return s.table == "" || r.Table == s.table }

// passes reports whether a row is of the filter's table and kind.
func (s *scan) passes(r *journal.Record) bool { return s.isOfTable(r) && s.q.kind.passes(r) }

// firstShown returns the first of a change's further rows that passes the filter and may be listed, or nil. Unless seen,
// only the operator may know of it.
func (s *scan) firstShown(entry *journal.Record) (first *journal.Record, seen bool, err error) {
	if !entry.Op.SpansTables() && (!s.isOfTable(entry) || s.view(entry.Table) == nil) {
		return nil, false, nil
	}
	s.work -= queryWork + entry.RowCount
	kinds, err := s.Journal.FurtherKinds(entry)
	if err != nil {
		return nil, false, err
	}
	foreign, err := s.foreign(kinds)
	if err != nil || !slices.ContainsFunc(kinds, func(kind *journal.Kind) bool { return !foreign[kind] }) {
		return nil, false, err
	}
	_, err = s.Journal.Further(entry, 1, func(batch []*journal.Record) (bool, error) {
		batch = slices.DeleteFunc(batch, func(r *journal.Record) bool { return !s.passes(r) })
		for size := 1; len(batch) > 0; size = maxRevealed { // mostly the first will do
			some := batch[:min(len(batch), size)]
			batch = batch[len(some):]
			passed, err := s.ask(some, s.Sees)
			if at := slices.IndexFunc(some, func(r *journal.Record) bool { return passed[r] || s.q.Operator }); at >= 0 {
				first, seen = some[at], passed[some[at]]
			}
			if err != nil || first != nil {
				return false, err
			}
		}
		return true, nil
	})
	return first, seen, err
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

// reveal reports whether the caller may see a record and, if so, fills in what its entry says of the row. seen is set
// if that is in their sight.
func (s *scan) reveal(e *Entry, r *journal.Record, seen bool) (visible bool, err error) {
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
		if r.RowCount > 1 || r.Op.IsBulk() {
			e.Rows = r.RowCount
		}
		return q.Operator, nil
	case !seen && !q.Operator:
		return false, nil
	}
	v.AuditBypass()
	if q.CountOnly {
		return true, nil
	}
	e.Resource, e.Detail = v.Entity.Slug, r.Unreadable
	if r.Unreadable != "" || !seen {
		return true, nil
	}
	op, err := s.originalOp(r)
	if err != nil || op.IsBulk() && q.Row == nil && !q.EachRow {
		return true, err
	}
	if q.Excerpts && r.Before != nil && r.After != nil {
		r, err = s.Journal.Unabridged(r)
		if err != nil {
			return false, err
		}
	}
	row := r.On(v)
	if q.EachRow || op.IsBulk() && op != journal.OpImport {
		e.RowOp = row.Op
	}
	return true, s.preview(e, row)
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
			return row.ShowsAssigned(f, before, after) || row.ShowsChange(f, before, after)
		})
	}
	if slices.ContainsFunc(fields.Fields, func(f *scope.Field) bool { return f.Withheld }) {
		e.Detail = scope.WithheldNote
	}
	if s.q.Excerpts {
		before, after = fields.Excerpts(before, after, room)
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
