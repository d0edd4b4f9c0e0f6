package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/gateway/internal/journal"
)

// addRows adds a page of the rows of the filter's change, if this journal has it.
func (s *scan) addRows() error {
	q := s.q
	entry, err := s.Journal.Entry(q.ID, journal.Brief)
	if entry == nil || q.found || !q.admits(entry) {
		return err
	}
	q.found = true
	key := new("")
	if q.Row != nil {
		key, err = s.rowKey(s.table)
		if key == nil {
			return err
		}
	}
	var whole *Entry // what all its rows have in common
	add := func(records []*journal.Record) (more bool, err error) {
		records = slices.DeleteFunc(records, func(r *journal.Record) bool { return !s.passes(r) || q.Row != nil && r.RowKey != *key })
		for len(records) > 0 && len(q.entries) <= q.Limit && s.work > 0 {
			some := records[:min(len(records), q.Limit+1, maxRevealed)]
			records, q.place = records[len(some):], some[len(some)-1].Place+1
			entries, err := s.revealRows(some, &whole)
			if err != nil {
				return false, err
			}
			q.entries = append(q.entries, entries...)
		}
		return len(q.entries) <= q.Limit && s.work > 0, nil
	}
	from, ended := q.place, true
	if from == 0 {
		ended, err = add([]*journal.Record{entry})
	}
	if ended {
		ended, err = s.Journal.Further(entry, from, add)
	}
	if ended || q.place >= entry.RowCount {
		q.place = -1
	}
	return err
}

// admits reports whether an entry passes the filter's tests, but for those of its rows.
func (q *Search) admits(r *journal.Record) bool {
	is := func(wanted, has string) bool { return wanted == "" || db.ShortText(wanted) == has }
	isOfKind := q.Kind == "" || slices.Contains(q.kind.all(), r.Op)
	return is(q.User, r.User) && is(q.Client, r.Client) && isOfKind && r.ID >= q.span.From && r.ID < q.span.Before
}

// revealRows returns an entry for each of a change's records that the caller may see. It describes the change only once.
func (s *scan) revealRows(records []*journal.Record, whole **Entry) (entries []Entry, err error) {
	seen, err := s.ask(records, s.Sees)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		e := entryOf(r)
		visible, err := s.reveal(&e, r, seen[r])
		if err != nil {
			return nil, err
		}
		if !visible {
			continue
		}
		if *whole == nil {
			described := []Entry{e}
			if err := s.describeAll(described, []*journal.Record{r}); err != nil {
				return nil, err
			}
			*whole = &described[0]
		}
		e.place, e.Rows, e.Undoable, e.UndoneBy = r.Place, (*whole).Rows, (*whole).Undoable, (*whole).UndoneBy
		entries = append(entries, e)
	}
	return entries, nil
}

func (q *Search) pageOfRows(ctx context.Context) (Page, error) {
	page, next := Page{Entries: q.entries}, q.place
	if len(page.Entries) > q.Limit {
		page.Entries, next = page.Entries[:q.Limit], page.Entries[q.Limit].place
	}
	if next <= 0 && len(page.Entries) < 2 {
		return page, nil
	}
	aead, err := q.cursorCipher(ctx)
	if err != nil {
		return Page{}, err
	}
	from := func(place int) string { return q.seal(aead, fmt.Sprintf("%s%s%06d", q.ID, placeMark, place)) }
	for i := range page.Entries {
		page.Entries[i].cursor = from(page.Entries[i].place + 1)
	}
	if next > 0 {
		page.Next = from(next)
	}
	return page, nil
}
