package history

import (
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
)

// Once a search has passed splitAfter entries, each walk goes on as one for each of the caller's lineages, unless there
// are more than maxLineageWalks of those, or maxLineages in all.
const splitAfter, maxLineageWalks, maxLineages = 2500, 200, 20_000

// shortcut is a test, with an index of its own, for entries that may be the caller's. Its table is "" if they may be of any.
type shortcut struct {
	match journal.Match
	table string
}

// split returns walks, by the index of lineages, that pass all that the caller may see of a walk through the journal or through one table.
// It returns none if that is no gain.
func (s *scan) split(w journal.Walk) (walks []journal.Walk, err error) {
	isWide := len(w.Index) == 0 || len(w.Index) == 1 && w.Index[0].Column == journal.ByTable
	if s.passed < splitAfter || !isWide || w.Further || s.q.Operator || !s.Journal.IndexesLineages() {
		return nil, nil
	}
	if s.shortcuts == nil {
		s.shortcuts, err = s.findShortcuts()
	}
	for _, way := range s.shortcuts {
		if len(w.Index) == 0 || way.table == "" || way.table == w.Index[0].Text {
			walks = append(walks, journal.Walk{Index: []journal.Match{way.match}, Others: slices.Concat(w.Index, w.Others)})
		}
	}
	return walks, err
}

// findShortcuts is empty if there are too many. Else it includes that of the entries which have no lineage.
func (s *scan) findShortcuts() (found []shortcut, err error) {
	texts, kinds, err := s.Journal.Lineages(maxLineages + 1)
	if err != nil || len(texts) > maxLineages {
		return []shortcut{}, err
	}
	foreign, err := s.foreign(kinds)
	ownToo := false
	for i, kind := range kinds {
		switch v := s.view(kind.Table); {
		case foreign[kind]:
		case v != nil && s.SeesOnlyOwn(v, kind.Scope()[0]):
			ownToo = true
		default:
			found = append(found, shortcut{journal.Match{Column: journal.ByLineage, Text: texts[i]}, kind.Table})
		}
	}
	if ownToo {
		found = append(found, shortcut{match: journal.Match{Column: journal.ByUser, Text: s.Caller.Login}})
	}
	if len(found) > maxLineageWalks {
		return []shortcut{}, err
	}
	return append(found, shortcut{match: journal.Match{Column: journal.ByLineage}}), err
}
