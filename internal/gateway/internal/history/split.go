package history

import (
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
)

// A walk that has not filled its page before a window of splitWindow goes on as one for each of the caller's lineages, unless there
// are more than maxLineageWalks of those, or maxLineages in all.
const splitWindow, maxLineageWalks, maxLineages = 8192, 200, 20_000

// ownLineage is one whose entries may be the caller's. Its table is "" if they may be of any.
type ownLineage struct{ text, table string }

// split returns walks, by the index of lineages, that pass all that the caller may see of a walk through the journal or through one table.
// It returns none if that is no gain.
func (s *scan) split(w journal.Walk) (walks []journal.Walk, err error) {
	isWide := len(w.Index) == 0 || len(w.Index) == 1 && w.Index[0].Column == journal.ByTable
	if !isWide || w.Further || s.q.Operator || !s.Journal.IndexesLineages() {
		return nil, nil
	}
	if s.own == nil {
		s.own, err = s.ownLineages()
	}
	for _, l := range s.own {
		if len(w.Index) == 0 || l.table == "" || l.table == w.Index[0].Text {
			walks = append(walks, journal.Walk{Index: []journal.Match{{Column: journal.ByLineage, Text: l.text}}, Others: slices.Concat(w.Index, w.Others)})
		}
	}
	return walks, err
}

// ownLineages is empty if there are too many. Else it ends with that of the entries which have none, and so get the work that is left.
func (s *scan) ownLineages() (own []ownLineage, err error) {
	texts, kinds, err := s.Journal.Lineages(maxLineages + 1)
	if err != nil || len(texts) > maxLineages {
		return []ownLineage{}, err
	}
	foreign, err := s.foreign(kinds)
	for i, kind := range kinds {
		if !foreign[kind] {
			own = append(own, ownLineage{texts[i], kind.Table})
		}
	}
	if len(own) > maxLineageWalks {
		return []ownLineage{}, err
	}
	return append(own, ownLineage{}), err
}
