package journal

import (
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// Column is a column by which entries are found.
type Column string

// The columns. Each but ByOp starts an index; ByKey follows ByTable in one.
const (
	ByUser   Column = "login"
	ByClient Column = "client"
	ByTable  Column = "table_name"
	ByKey    Column = "row_key"
	ByOp     Column = "op"
)

// Match is a test of an entry.
type Match struct {
	Column Column
	Text   string
}

// Walk is a pass over the journal, newest first, along one index.
type Walk struct {
	Index  []Match // the index's columns before the id
	Others []Match
	// Further is set to pass over the rows of changes but for their first.
	Further bool
}

// Span is the ids from From on, and below Before unless that is "".
type Span struct{ From, Before string }

// HasFurther reports whether any change has had several rows.
func (j *Journal) HasFurther() bool { return j.has(changeRowTable) }

func (w Walk) table() string {
	if w.Further {
		return " FROM postern_change_rows r"
	}
	return " FROM postern_changes r"
}

func (w Walk) id() string {
	if w.Further {
		return "r.change_id"
	}
	return "r.id"
}

func (w Walk) order() string { return " ORDER BY " + w.id() + " DESC" }

// within appends the WHERE that the walk's index answers.
func (w Walk) within(s *db.SQL, span Span) *db.SQL {
	s.Add(" WHERE ", w.id(), " >= ").BindText(span.From)
	if span.Before != "" {
		s.Add(" AND ", w.id(), " < ").BindText(span.Before)
	}
	return matching(s, "r", w.Index)
}

func matching(s *db.SQL, alias string, matches []Match) *db.SQL {
	for _, m := range matches {
		s.Add(" AND ", alias, ".", string(m.Column), " = ").BindText(db.ShortText(m.Text))
	}
	return s
}

// Nth returns the id of the nth newest entry of a span in the walk's index, or "" if it has fewer.
func (j *Journal) Nth(w Walk, span Span, n int) (string, error) {
	id, err := j.c.Conn.Value(j.c.Ctx, w.within(j.sql("SELECT ", w.id(), w.table()), span).Add(w.order()).Limit(1, n-1))
	return id.String(), err
}

// Count returns how many entries of a span match.
func (j *Journal) Count(matches []Match, span Span) (int, error) {
	return j.count(Walk{Index: matches}, span)
}

func (j *Journal) count(w Walk, span Span) (int, error) {
	if !j.Exists() || w.Further && !j.HasFurther() {
		return 0, nil
	}
	n, err := j.c.Conn.Value(j.c.Ctx, w.within(j.sql("SELECT count(*)", w.table()), span))
	return int(n.Int()), err
}

// Head is an entry without its rows.
type Head struct {
	ID   string
	Kind *Kind
}

// Kind is what many entries have in common.
type Kind struct {
	Table          string
	OfRows, OfMany bool
	notes          string
}

// Scope returns the lineages that were recorded, if any.
func (k *Kind) Scope() []Lineage {
	var notes Notes
	if notes.decode(k.notes) != nil {
		return nil
	}
	return notes.Scope
}

// Heads returns a walk's entries in a span, newest first, and their kinds. It reads no row's values.
func (j *Journal) Heads(w Walk, span Span) (heads []Head, kinds []*Kind, err error) {
	entry, join := "r", ""
	if w.Further {
		entry, join = "c", " JOIN postern_changes c ON c.id = r.change_id"
	}
	s := w.within(j.sql("SELECT ", w.id(), ", r.table_name, r.assigned, ", entry, ".op, ", entry, ".row_count", w.table(), join), span)
	// Inside a CASE, no test can lure the planner to another index, whose range nothing bounds.
	matching(s.Add(" AND CASE WHEN 1 = 1"), entry, w.Others).Add(" THEN 1 ELSE 0 END > 0", w.order())
	shared := map[Kind]*Kind{}
	err = j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error {
		kind := Kind{Table: row[1].String(), notes: row[2].String(), OfRows: Op(row[3].String()).IsOfRows(), OfMany: row[4].Int() > 1}
		if shared[kind] == nil {
			shared[kind] = new(kind)
			kinds = append(kinds, shared[kind])
		}
		heads = append(heads, Head{ID: row[0].String(), Kind: shared[kind]})
		return nil
	})
	return heads, kinds, err
}

// Records returns the Brief records of some of a walk's heads.
func (j *Journal) Records(w Walk, heads []Head) ([]*Record, error) {
	ids := make([]string, len(heads))
	for i, h := range heads {
		ids[i] = h.ID
	}
	s := j.sql(Brief.firstRows(), " WHERE r.id IN ")
	if w.Further {
		s = w.within(j.sql(Brief.furtherRows()), Span{}).Add(" AND r.change_id IN ")
	}
	return j.briefs(bindList(s, ids).Add(w.order()))
}
