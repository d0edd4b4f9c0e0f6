package journal

import (
	"slices"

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
	// ByLineage is there only if the journal IndexesLineages.
	ByLineage Column = "lineage"
)

// Match is a test of an entry.
type Match struct {
	Column Column
	Text   string
	// Or holds other texts that pass.
	Or []string
}

// OfOps returns the test for entries of one or more ops.
func OfOps(ops []Op) Match {
	m := Match{Column: ByOp, Text: string(ops[0])}
	for _, op := range ops[1:] {
		m.Or = append(m.Or, string(op))
	}
	return m
}

func (m Match) add(s *db.SQL, alias string) {
	s.Add(alias, ".", string(m.Column))
	if len(m.Or) > 0 {
		bindList(s.Add(" IN "), append([]string{m.Text}, m.Or...))
	} else {
		s.Add(" = ").BindText(db.ShortText(m.Text))
	}
}

// Walk is a pass over the journal, newest first, along one index.
type Walk struct {
	Index []Match // the index's columns before the id
	// Others are tests of the entry. One that has several rows passes any test of its table.
	Others []Match
	// Further is set to pass over the rows of changes but for their first. With Entries, it takes each such change's
	// first row in their place.
	Further, Entries bool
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
		m.add(s.Add(" AND "), alias)
	}
	return s
}

// Nth returns the id of the nth newest entry of a span in the walk's index, or "" if it has fewer.
func (j *Journal) Nth(w Walk, span Span, n int) (string, error) {
	id, err := j.c.Conn.Value(j.c.Ctx, w.within(j.sql("SELECT ", w.id(), w.table()), span).Add(w.order()).Limit(1, n-1))
	return id.String(), err
}

// Count returns how many entries of a span match, by any of their rows.
func (j *Journal) Count(matches []Match, span Span) (int, error) {
	n, err := j.count(Walk{Index: matches}, span)
	at := slices.IndexFunc(matches, func(m Match) bool { return m.Column == ByTable })
	if err != nil || at < 0 || !j.HasFurther() {
		return n, err
	}
	w := Walk{Index: matches[at : at+1], Further: true}
	s := w.within(j.sql("SELECT count(DISTINCT r.change_id)", w.table(), entryJoin), span).Add(" AND c.table_name <> r.table_name")
	further, err := j.c.Conn.Value(j.c.Ctx, matching(s, "c", slices.Delete(slices.Clone(matches), at, at+1)))
	return n + int(further.Int()), err
}

const entryJoin = " JOIN postern_changes c ON c.id = r.change_id"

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
	Table  string
	Op     Op
	OfMany bool // it is the first row of several
	notes  string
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
	entry, row, join := "r", "r", ""
	if w.Further {
		entry, join = "c", entryJoin
	}
	if w.Entries {
		row, join = "c", join+" AND r.place = 1"
	}
	s := w.within(j.sql("SELECT ", w.id(), ", ", row, ".table_name, ", row, ".assigned, ", entry, ".op, ", entry, ".row_count", w.table(), join), span)
	// Inside a CASE, no test can lure the planner to another index, whose range nothing bounds.
	s.Add(" AND CASE WHEN 1 = 1")
	for _, m := range w.Others {
		m.add(s.Add(" AND ("), entry)
		if m.Column == ByTable {
			s.Add(" OR ", entry, ".row_count > 1")
		}
		s.Add(")")
	}
	s.Add(" THEN 1 ELSE 0 END > 0", w.order())
	shared := map[Kind]*Kind{}
	err = j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error {
		kind := Kind{Table: row[1].String(), notes: row[2].String(), Op: Op(row[3].String()), OfMany: row[4].Int() > 1 && !w.takesFurther()}
		if shared[kind] == nil {
			shared[kind] = new(kind)
			kinds = append(kinds, shared[kind])
		}
		heads = append(heads, Head{ID: row[0].String(), Kind: shared[kind]})
		return nil
	})
	return heads, kinds, err
}

func (w Walk) takesFurther() bool { return w.Further && !w.Entries }

// FurtherKinds returns the kinds of a change's rows but for its first.
func (j *Journal) FurtherKinds(r *Record) (kinds []*Kind, err error) {
	s := j.sql("SELECT DISTINCT table_name, assigned FROM postern_change_rows WHERE change_id = ").BindText(r.ID)
	err = j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error {
		kinds = append(kinds, &Kind{Table: row[0].String(), notes: row[1].String(), Op: r.Op})
		return nil
	})
	return kinds, err
}

// FurtherTables returns the tables of a change's rows but for its first, in the order in which it reached them.
func (j *Journal) FurtherTables(r *Record) (tables []string, err error) {
	s := j.sql("SELECT table_name FROM postern_change_rows WHERE change_id = ").BindText(r.ID).Add(" GROUP BY table_name ORDER BY min(place)")
	err = j.c.Conn.Query(j.c.Ctx, s, func(row []value.Value) error {
		tables = append(tables, row[0].String())
		return nil
	})
	return tables, err
}

// Records returns the Brief records of some of a walk's heads.
func (j *Journal) Records(w Walk, heads []Head) ([]*Record, error) {
	ids := make([]string, len(heads))
	for i, h := range heads {
		ids[i] = h.ID
	}
	if w.takesFurther() {
		return j.briefs(bindList(w.within(j.sql(Brief.furtherRows()), Span{}).Add(" AND r.change_id IN "), ids).Add(w.order(), ", r.place DESC"))
	}
	return j.briefs(bindList(j.sql(Brief.firstRows(), " WHERE r.id IN "), ids).Add(" ORDER BY r.id DESC"))
}
