package journal

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Detail is how much of a row is read.
type Detail string

// The details, as SQL. A Brief row has digests for its long cells.
const (
	Whole    Detail = "r.old_values, r.new_values"
	Brief    Detail = "CASE WHEN " + hasBrief + " THEN '' ELSE r.old_values END, CASE WHEN " + hasBrief + " THEN '' ELSE r.new_values END"
	bare     Detail = "'null', '{}'"
	hasBrief        = `r.assigned LIKE '{"brief":%'`
)

// firstRows and furtherRows start the statements whose rows decodeRecord takes. The row is r.
func (d Detail) firstRows() string {
	return "SELECT id, format, at, login, client, tool, op, undoes, row_count, table_name, row_key, assigned, " + string(d) + ", 0 FROM postern_changes r"
}

func (d Detail) furtherRows() string {
	return "SELECT c.id, c.format, c.at, c.login, c.client, c.tool, c.op, c.undoes, c.row_count, r.table_name, r.row_key, r.assigned, " +
		string(d) + ", r.place FROM postern_change_rows r JOIN postern_changes c ON c.id = r.change_id"
}

func (j *Journal) each(s *db.SQL, each func(*Record) error) error {
	return j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error { return each(decodeRecord(row)) })
}

// briefs returns the records of a statement of Brief rows. Format 1 has no briefs, so they are made here.
func (j *Journal) briefs(s *db.SQL) (records []*Record, err error) {
	err = j.each(s, func(r *Record) error {
		for _, side := range r.Sides() {
			for name, v := range side {
				if v.Size() > maxUnbriefed {
					side[name] = v.Digest()
				}
			}
		}
		records = append(records, r)
		return nil
	})
	return records, err
}

// Entry returns the entry with an id, or nil.
func (j *Journal) Entry(id string, d Detail) (found *Record, err error) {
	if !j.Exists() || db.ShortText(id) != id {
		return nil, nil
	}
	err = j.each(j.sql(d.firstRows(), " WHERE r.id = ").BindText(id), func(r *Record) error {
		found = r
		return nil
	})
	return found, err
}

// Unabridged returns a Brief record with its long cells whole.
func (j *Journal) Unabridged(r *Record) (*Record, error) {
	if r.Brief == nil {
		return r, nil
	}
	s := j.rowsFrom(r.ID, r.Place, Whole).Limit(1, 0)
	if r.Place == 0 {
		s = j.sql(Whole.firstRows(), " WHERE r.id = ").BindText(r.ID)
	}
	err := j.each(s, func(whole *Record) error {
		r = whole
		return nil
	})
	return r, err
}

// OpOf returns the op of an entry, or "".
func (j *Journal) OpOf(id string) (Op, error) {
	op, err := j.c.Conn.Value(j.c.Ctx, j.sql("SELECT op FROM postern_changes WHERE id = ").BindText(id))
	return Op(op.String()), err
}

// Later picks the records of some rows that come after an entry.
type Later struct {
	Table       *schema.Table
	Keys        []string // each a KeyText
	After       string
	OnlyDeletes bool
	Limit       int // past which some may be left out
}

// Later returns Brief records, oldest first.
func (j *Journal) Later(l Later) ([]*Record, error) {
	read := func(start, idColumn string) ([]*Record, error) {
		s := bindList(j.sql(start, " WHERE r.table_name = ").BindText(db.ShortText(l.Table.Name)).Add(" AND r.row_key IN "), l.Keys)
		s.Add(" AND r.", idColumn, " > ").BindText(l.After)
		if l.OnlyDeletes {
			s.Add(" AND r.new_values = 'null'")
		}
		return j.briefs(s.Limit(l.Limit, 0))
	}
	records, err := read(Brief.firstRows(), "id")
	if err == nil && j.has(changeRowTable) {
		var further []*Record
		further, err = read(Brief.furtherRows(), "change_id")
		records = append(records, further...)
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Place, b.Place)) })
	return records, err
}

func bindList(s *db.SQL, texts []string) *db.SQL {
	s.Add("(")
	for i, text := range texts {
		s.Join(i, ", ").BindText(text)
	}
	return s.Add(")")
}

// UndoneBy returns, by their ids, the id of the undo of each of the records' changes that has one.
func (j *Journal) UndoneBy(records ...*Record) (map[string]string, error) {
	undone := map[string]string{}
	if !j.has(undoTable) {
		return undone, nil
	}
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	for batch := range slices.Chunk(ids, db.MaxBatchRows) {
		s := bindList(j.sql("SELECT change_id, undo_id FROM postern_undos WHERE change_id IN "), batch)
		err := j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error {
			undone[row[0].String()] = row[1].String()
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return undone, nil
}

func (j *Journal) rowsFrom(id string, place int, d Detail) *db.SQL {
	return j.sql(d.furtherRows(), " WHERE r.change_id = ").BindText(id).Add(" AND r.place >= ").Bind(value.Int(int64(place))).Add(" ORDER BY r.place")
}

// Further passes the Brief rows of a change to each, in batches, from a place past its first row until each returns false.
// It reports whether it came to the end.
func (j *Journal) Further(r *Record, from int, each func([]*Record) (bool, error)) (bool, error) {
	for place := max(from, 1); place < r.RowCount; place += db.MaxBatchRows {
		batch, err := j.briefs(j.rowsFrom(r.ID, place, Brief).Limit(db.MaxBatchRows, 0))
		if err != nil {
			return false, err
		}
		if ok, err := each(batch); err != nil || !ok {
			return false, err
		}
	}
	return true, nil
}

// Load returns a change with all its rows, given a Whole entry and the view of its first row.
func (j *Journal) Load(v *scope.View, entry *Record) (*Change, error) {
	ch := &Change{ID: entry.ID, Op: entry.Op, Undoes: entry.Undoes, View: v, Keys: entry.Keys}
	views := map[string]*scope.View{entry.Table: v}
	open := func(table string) (err error) {
		if views[table] != nil {
			return nil
		}
		e := j.c.Schema.Entity(table)
		if e == nil {
			return refusal.Setup.Errorf("That change reached %q, which the manifest no longer has. Nothing was written.", table)
		}
		views[table], err = j.c.Open(e)
		return err
	}
	add := func(r *Record) error {
		if r.Unreadable != "" {
			return refusal.Setup.Errorf("%s Nothing was written.", r.Unreadable)
		}
		if err := open(r.Table); err != nil {
			return err
		}
		ch.Rows = append(ch.Rows, r.On(views[r.Table]))
		return nil
	}
	err := add(entry)
	if err == nil && entry.RowCount > 1 {
		err = j.each(j.rowsFrom(entry.ID, 1, Whole), add)
	}
	if err != nil {
		return nil, err
	}
	left := ch.Rows
	for _, step := range entry.Steps {
		if err := open(step.Table); err != nil {
			return nil, err
		}
		n := min(max(step.Rows, 0), len(left))
		ch.Steps, left = append(ch.Steps, &Change{Op: step.Op, Tool: step.Tool, View: views[step.Table], Rows: left[:n], Keys: step.Keys}), left[n:]
	}
	if len(ch.Rows) != entry.RowCount || ch.Op == OpBatch && len(left) > 0 {
		return nil, refusal.Setup.Errorf("The journal has %d of that change's %d rows. Nothing was written; tell the user.", len(ch.Rows), entry.RowCount)
	}
	return ch, nil
}

// Standing returns up to limit of a user's entries in a span that are not undone, newest first, with no rows.
// A client, unless "", keeps those that were made through it.
func (j *Journal) Standing(user, client string, span Span, limit int) (entries []*Record, err error) {
	if !j.Exists() {
		return nil, nil
	}
	w := Walk{Index: []Match{{Column: ByUser, Text: user}}}
	if client != "" {
		w.Index = append(w.Index, Match{Column: ByClient, Text: client})
	}
	s := w.within(j.sql(bare.firstRows()), span)
	if j.has(undoTable) {
		s.Add(" AND NOT EXISTS (SELECT 1 FROM postern_undos u WHERE u.change_id = r.id)")
	}
	return j.briefs(s.Add(w.order()).Limit(limit, 0))
}
