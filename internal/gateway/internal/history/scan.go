package history

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
)

// The work for a page, on one connection, is counted in entries that the database passes over.
const (
	// minWork is the least that a page may do, and half the most. The bound is drawn at random,
	// or a caller could move since and until to find the very entry, which they may not see, that trips it.
	minWork    = 200_000
	decodeWork = 15  // for a row that is read out
	queryWork  = 150 // for a question about one row's scope

	// maxRevealed is the most entries whose rows are held at once.
	maxRevealed = 200
	// maxTableWalks is the most tables that are each walked by their own index, rather than sifted from all.
	maxTableWalks = 8
)

// scan is a search of one connection's journal.
type scan struct {
	*lineage.Judge
	q      *Search
	views  map[string]*scope.View // by the journal's name; nil for a table that the caller may not read
	work   int                    // that is left
	passed int                    // entries, in windows that did not fill the page
	table  string                 // the filter's, as the journal names it
	// settled holds the ids of the changes that no other row can add to the page, and ops those that undos name.
	settled   map[string]bool
	ops       map[string]journal.Op
	shortcuts []shortcut // nil until they are asked for
}

// AddChanges adds the changes in a call's journal.
func (q *Search) AddChanges(j *lineage.Judge) error {
	return q.addChanges(j, minWork+rand.IntN(minWork))
}

func (q *Search) addChanges(j *lineage.Judge, work int) error {
	if !j.Journal.Exists() {
		return nil
	}
	if !q.Operator {
		j.ToolName = cmp.Or(q.Tool, "audit")
	}
	s := &scan{Judge: j, q: q, views: map[string]*scope.View{}, work: work}
	s.table, s.settled, s.ops = db.ShortText(q.tableIn(j.Schema)), map[string]bool{}, map[string]journal.Op{}
	if q.EachRow {
		return s.addRows()
	}
	walks, err := s.plan()
	if err != nil {
		return err
	}
	return s.follow(walks)
}

// view returns a table within the caller's reach, or nil if they may not read it, or it is gone and with
// it the means to judge its rows.
func (s *scan) view(table string) *scope.View {
	if v, known := s.views[table]; known {
		return v
	}
	s.views[table] = nil
	e := s.Schema.Entity(table)
	if e == nil || !s.q.Operator && !policy.MayUse(s.Manifest, s.Caller, s.Readers(e)) {
		return nil
	}
	s.Teams = slices.DeleteFunc(s.Caller.TeamsFor(s.Readers(e)...), func(id string) bool { return s.q.Team != "" && id != s.Caller.Team(s.q.Team).ID })
	open := s.OpenUnaudited // none of its rows may come to be shown
	if s.q.Operator {       // from whom only the database's own row security hides a row
		open = s.OpenUnscoped
	}
	if v, refused := open(e); refused == nil && (s.q.Team == "" || v.InTeam()) {
		s.views[table] = v
	}
	return s.views[table]
}

func (q *Search) tableIn(s *schema.Schema) string {
	if live := s.Catalog.Table(q.Table); live != nil {
		return live.Name
	}
	return q.Table
}

// matches returns the filter's tests of an entry, the one whose index is likely to be the shortest first.
func (q *Search) matches(s *schema.Schema) []journal.Match {
	all := []journal.Match{
		{Column: journal.ByUser, Text: q.User}, {Column: journal.ByClient, Text: q.Client}, {Column: journal.ByTable, Text: q.tableIn(s)},
	}
	if ops := q.kind.all(); len(ops) > 0 {
		all = append(all, journal.OfOps(ops))
	}
	return slices.DeleteFunc(all, func(m journal.Match) bool { return m.Text == "" })
}

// plan chooses the indexes to walk.
func (s *scan) plan() (walks []journal.Walk, err error) {
	matches := s.q.matches(s.Schema)
	switch {
	case s.q.Row != nil:
		at := slices.IndexFunc(matches, func(m journal.Match) bool { return m.Column == journal.ByTable })
		key, err := s.rowKey(matches[at].Text)
		if err != nil || key == nil {
			return nil, err
		}
		w := journal.Walk{Index: []journal.Match{matches[at], {Column: journal.ByKey, Text: *key}}}
		w.Others = slices.Delete(matches, at, at+1)
		if !s.Journal.HasFurther() {
			return []journal.Walk{w}, nil
		}
		return []journal.Walk{w, {Index: w.Index, Others: w.Others, Further: true}}, nil
	case len(matches) > 0 && matches[0].Column == journal.ByTable:
		return s.withSeveral([]journal.Walk{{Index: matches[:1], Others: matches[1:]}}, matches), nil
	case len(matches) > 0 && matches[0].Column != journal.ByOp:
		return []journal.Walk{{Index: matches[:1], Others: matches[1:]}}, nil
	case s.q.Operator || s.IsAdmin():
		return []journal.Walk{{Others: matches}}, nil
	}
	for _, t := range s.Schema.Tables {
		if s.view(db.ShortText(t.Name)) != nil {
			walks = append(walks, journal.Walk{Index: []journal.Match{{Column: journal.ByTable, Text: t.Name}}, Others: matches})
		}
	}
	if len(walks) > maxTableWalks {
		return []journal.Walk{{Others: matches}}, nil
	}
	if slices.ContainsFunc(s.Manifest.Tools, func(t *manifest.Tool) bool { return t.Kind == manifest.KindCustom }) {
		own, calls := journal.Match{Column: journal.ByUser, Text: s.Caller.Login}, journal.Match{Column: journal.ByOp, Text: string(journal.OpCustom)}
		walks = append(walks, journal.Walk{Index: []journal.Match{own}, Others: append(slices.Clone(matches), calls)})
	}
	return s.withSeveral(walks, matches), nil
}

// withSeveral adds, to walks that go by the table of a change's first row, one for the changes that have several.
func (s *scan) withSeveral(walks []journal.Walk, matches []journal.Match) []journal.Walk {
	if len(walks) == 0 || !s.Journal.HasFurther() {
		return walks
	}
	return append(walks, journal.Walk{Others: matches, Further: true, Entries: true})
}

// sift returns the entries of a window but for those whose table or recorded scope shows that they are not the caller's.
func (s *scan) sift(w journal.Walk, window journal.Span) ([]journal.Head, error) {
	heads, kinds, err := s.Journal.Heads(w, window)
	if err != nil {
		return nil, err
	}
	foreign, err := s.foreign(kinds)
	return slices.DeleteFunc(heads, func(h journal.Head) bool { return foreign[h.Kind] || s.settled[h.ID] }), err
}

// foreign returns the kinds of which no row, nor any other of its change that it stands for, can be listed.
func (s *scan) foreign(kinds []*journal.Kind) (map[*journal.Kind]bool, error) {
	foreign := map[*journal.Kind]bool{}
	lineages, owners := map[*scope.View][]journal.Lineage{}, map[*scope.View][]*journal.Kind{}
	for _, kind := range kinds {
		switch v := s.view(kind.Table); {
		case !kind.Op.IsOfRows() || kind.OfMany && kind.Op.SpansTables():
		case s.table != "" && kind.Table != s.table:
			foreign[kind] = true
		case s.q.Operator:
		case v == nil:
			foreign[kind] = true
		case !kind.OfMany || kind.Op == journal.OpImport && hasOneOwner(v):
			for _, l := range kind.Scope() {
				lineages[v], owners[v] = append(lineages[v], l), append(owners[v], kind)
			}
		}
	}
	for v, some := range lineages {
		verdicts, err := s.Verdicts(v, some)
		if err != nil {
			return nil, err
		}
		for i, kind := range owners[v] {
			foreign[kind] = foreign[kind] || verdicts[i] == lineage.OutOfScope
		}
	}
	return foreign, nil
}
