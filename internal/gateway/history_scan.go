package gateway

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// The work for a page, on one connection, is counted in entries that the database passes over.
const (
	// minHistoryWork is the least that a page may do, and half the most. The bound is drawn at random,
	// or a caller could move since and until to find the very entry, which they may not see, that trips it.
	minHistoryWork = 200_000
	decodeWork     = 15  // for a row that is read out
	queryWork      = 150 // for a question about one row's scope

	// maxRevealed is the most entries whose rows are held at once.
	maxRevealed            = 200
	firstWindow, maxWindow = 512, 65_536
	// maxTableWalks is the most tables that are each walked by their own index, rather than sifted from all.
	maxTableWalks = 8
)

// equal is a test of one of the journal's columns.
type equal struct{ column, text string }

// walk is a pass over the journal, newest first, along one index.
type walk struct {
	index  []equal // the index's columns before the id
	others []equal
	inner  bool // over postern_change_rows
}

// searchJournal adds a connection's changes to a search.
func (c *call) searchJournal(connection string, q *search) (err error) {
	if c.catalog, err = c.conn.Catalog(c.ctx, 0); err != nil || !c.has(changeTable) {
		return err
	}
	v := &viewer{c: c, q: q, connection: connection, sources: map[string]*source{}}
	walks, err := v.plan()
	if err != nil {
		return err
	}
	v.work = minHistoryWork + rand.IntN(minHistoryWork)
	for i, w := range walks {
		if err := v.follow(w, v.work-v.work/(len(walks)-i)); err != nil {
			return err
		}
	}
	return nil
}

// tests returns the filter's tests of postern_changes, the one whose index is likely to be the shortest first.
func (q *search) tests(catalog *catalog.Catalog) []equal {
	table := q.Table
	if live := catalog.Table(table); live != nil {
		table = live.Name
	}
	all := []equal{{"login", q.User}, {"client", q.Client}, {"table_name", table}, {"op", q.Kind}}
	return slices.DeleteFunc(all, func(e equal) bool { return e.text == "" })
}

// plan chooses the indexes to walk.
func (v *viewer) plan() ([]walk, error) {
	c, q := v.c, v.q
	tests := q.tests(c.catalog)
	if !q.Operator {
		if err := v.openReadable(); err != nil {
			return nil, err
		}
	}
	switch {
	case q.Row != nil:
		at := slices.IndexFunc(tests, func(e equal) bool { return e.column == "table_name" })
		key, err := v.rowKey(tests[at].text)
		if err != nil || key == nil {
			return nil, err
		}
		w := walk{index: []equal{tests[at], {"row_key", *key}}}
		if w.others = slices.Delete(tests, at, at+1); !c.has(changeRowTable) {
			return []walk{w}, nil
		}
		return []walk{w, {index: w.index, others: w.others, inner: true}}, nil
	case len(tests) > 0 && tests[0].column != "op":
		return []walk{{index: tests[:1], others: tests[1:]}}, nil
	case q.Operator || c.caller.IsAdmin(c.m) || len(v.readable) > maxTableWalks:
		return []walk{{others: tests}}, nil
	}
	var walks []walk
	for _, src := range v.readable {
		walks = append(walks, walk{index: []equal{{"table_name", src.table.Name}}, others: tests})
	}
	if slices.ContainsFunc(c.m.Tools, func(t *manifest.Tool) bool { return t.Kind == manifest.KindCustom }) {
		walks = append(walks, walk{index: []equal{{"login", c.caller.Login}}, others: append(tests, equal{"op", string(OpCustom)})})
	}
	return walks, nil
}

// follow takes a walk until it has a page, or only reserve is left of the work. It goes by windows: a
// statement that sifts entries is given a range of ids that holds a known number of them.
func (v *viewer) follow(w walk, reserve int) error {
	c, q := v.c, v.q
	before, found := q.before, 0
	for size := max(firstWindow, q.Limit+1); ; size = min(size*4, maxWindow) {
		edge, err := c.conn.Value(c.ctx, w.within(c.sql("SELECT r.", w.id(), " FROM ", w.table(), " r"), q.from, before).Add(w.order()).Limit(1, size-1))
		if err != nil {
			return err
		}
		from := q.from
		if !edge.IsNull() {
			from = edge.String()
		}
		heads, err := v.sift(w, from, before)
		if err != nil {
			return err
		}
		for most := q.Limit + 1; len(heads) > 0; most = maxRevealed {
			var ids []string
			for ; len(heads) > 0 && len(ids) < min(most, maxRevealed); heads = heads[1:] {
				ids = append(ids, heads[0].id)
			}
			records, err := c.records(w.selectRecords(c, ids))
			if err != nil {
				return err
			}
			entries, err := v.revealAll(records, w.inner, q.Limit+1-found)
			if err != nil {
				return err
			}
			q.add(entries)
			found += len(entries)
			if found > q.Limit {
				return nil
			}
			if v.work <= reserve {
				q.stopAt(ids[len(ids)-1])
				return nil
			}
		}
		if edge.IsNull() || from <= q.from {
			return nil
		}
		if before, v.work = from, v.work-size; v.work <= reserve {
			q.stopAt(before)
			return nil
		}
	}
}

func (w walk) table() string {
	if w.inner {
		return changeRowTable.Name
	}
	return changeTable.Name
}

func (w walk) id() string {
	if w.inner {
		return "change_id"
	}
	return "id"
}

func (w walk) order() string { return " ORDER BY r." + w.id() + " DESC" }

// within appends the WHERE that the walk's index answers.
func (w walk) within(s *db.SQL, from, before string) *db.SQL {
	if s.Add(" WHERE r.", w.id(), " >= ").BindText(from); before != "" {
		s.Add(" AND r.", w.id(), " < ").BindText(before)
	}
	for _, e := range w.index {
		s.Add(" AND r.", e.column, " = ").BindText(db.Clip(e.text))
	}
	return s
}

// selectRecords returns the statement for the walk's records that have the ids.
func (w walk) selectRecords(c *call, ids []string) *db.SQL {
	if !w.inner {
		return bindList(c.sql(briefRows.firstRows(), " WHERE r.id IN "), ids).Add(w.order())
	}
	return bindList(w.within(c.sql(briefRows.furtherRows()), "", "").Add(" AND r.change_id IN "), ids).Add(w.order())
}

// head is an entry without its rows.
type head struct {
	id   string
	kind *entryKind
}

// entryKind is what many entries have in common, and is judged once for them all.
type entryKind struct {
	table, notes   string
	ofRows, ofMany bool
}

// sift returns the entries of a window that the caller may come to see, newest first. It reads no row's values.
func (v *viewer) sift(w walk, from, before string) ([]head, error) {
	c, entry, join := v.c, "r", ""
	if w.inner {
		entry, join = "c", " JOIN postern_changes c ON c.id = r.change_id"
	}
	s := c.sql("SELECT r.", w.id(), ", r.table_name, r.assigned, ",
		entry, ".op, ", entry, ".row_count FROM ", w.table(), " r", join)
	// Inside a CASE, no test can lure the planner to another index, whose range nothing bounds.
	w.within(s, from, before).Add(" AND CASE WHEN 1 = 1")
	for _, e := range w.others {
		s.Add(" AND ", entry, ".", e.column, " = ").BindText(db.Clip(e.text))
	}
	var heads []head
	kinds := map[entryKind]*entryKind{}
	err := c.conn.Query(c.ctx, s.Add(" THEN 1 ELSE 0 END > 0", w.order()), func(row []value.Value) error {
		kind := entryKind{table: row[1].String(), notes: row[2].String(), ofRows: Op(row[3].String()).isOfRows(), ofMany: row[4].Int() > 1}
		if kinds[kind] == nil {
			kinds[kind] = new(kind)
		}
		heads = append(heads, head{id: row[0].String(), kind: kinds[kind]})
		return nil
	})
	if err != nil || v.q.Operator {
		return heads, err
	}
	foreign, err := v.foreign(slices.Collect(maps.Values(kinds)))
	return slices.DeleteFunc(heads, func(h head) bool { return foreign[h.kind] }), err
}

// foreign returns the kinds of entry whose table or recorded scope shows that they are not the caller's.
func (v *viewer) foreign(kinds []*entryKind) (map[*entryKind]bool, error) {
	foreign := map[*entryKind]bool{}
	lineages, owners := map[*source][]lineage{}, map[*source][]*entryKind{}
	for _, kind := range kinds {
		if !kind.ofRows {
			continue
		}
		src, err := v.source(kind.table)
		if err != nil {
			return nil, err
		}
		var notes rowNotes
		// The rows of an import have one owner, unless they take theirs from parents.
		if foreign[kind] = src == nil; src == nil || kind.ofMany && src.via != nil || notes.read(kind.notes) != nil {
			continue
		}
		for _, l := range notes.Scope {
			lineages[src], owners[src] = append(lineages[src], l), append(owners[src], kind)
		}
	}
	for src, some := range lineages {
		verdicts, err := src.judge(some)
		if err != nil {
			return nil, err
		}
		for i, kind := range owners[src] {
			foreign[kind] = foreign[kind] || verdicts[i] == outOfScope
		}
	}
	return foreign, nil
}
