package history

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/gateway/internal/journal"
)

// A walk goes by windows: a statement that sifts entries is given a span of ids that holds a known number of them.
const firstWindow, maxWindow = 512, 65_536

// leg is a walk under way.
type leg struct {
	journal.Walk
	before string // the id down to which it has come
	window int    // the size of the one that it is in, or else of its next
	// heads are what is left of that window, which ends at edge.
	heads []journal.Head
	edge  string
	found int
	done  bool
}

func (s *scan) legs(walks []journal.Walk, before string) (legs []*leg) {
	for _, w := range walks {
		legs = append(legs, &leg{Walk: w, before: before, window: max(firstWindow, s.q.Limit+1)})
	}
	return legs
}

// follow takes walks until they have a page, or the work is spent. A page ends where the hindmost walk does, so the work
// always goes to that one. Each moves at least once, or the next page would start where this one did.
func (s *scan) follow(walks []journal.Walk) error {
	const top = "\xff" // above any id
	start := s.q.span.Before
	for legs := s.legs(walks, start); len(legs) > 0; legs = slices.DeleteFunc(legs, func(l *leg) bool { return l.done }) {
		l := slices.MaxFunc(legs, func(a, b *leg) int { return cmp.Compare(cmp.Or(a.before, top), cmp.Or(b.before, top)) })
		switch {
		case cmp.Or(l.before, top) <= s.q.span.From:
			return nil
		case s.work <= 0 && l.before != start:
			s.q.stopAt(l.before)
			return nil
		}
		shorter, err := s.split(l.Walk)
		if err == nil && shorter == nil {
			err = s.advance(l)
		} else {
			l.done, legs = true, append(legs, s.legs(shorter, l.before)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// advance takes a walk through one batch of entries.
func (s *scan) advance(l *leg) error {
	q, most := s.q, maxRevealed
	if len(l.heads) == 0 {
		most = min(q.Limit+1, maxRevealed)
		if err := s.enterWindow(l); err != nil {
			return err
		}
	}
	if batch := l.heads[:min(len(l.heads), most)]; len(batch) > 0 {
		records, err := s.Journal.Records(l.Walk, batch)
		if err != nil {
			return err
		}
		entries, err := s.revealAll(records, q.Limit+1-l.found)
		if err != nil {
			return err
		}
		q.add(entries)
		l.heads, l.before, l.found = l.heads[len(batch):], batch[len(batch)-1].ID, l.found+len(entries)
	}
	l.done = l.found > q.Limit || len(l.heads) == 0 && l.edge <= q.span.From
	if !l.done && len(l.heads) == 0 {
		l.before, s.passed, l.window = l.edge, s.passed+l.window, min(l.window*4, maxWindow)
	}
	return nil
}

func (s *scan) enterWindow(l *leg) (err error) {
	from := s.q.span.From
	l.edge, err = s.Journal.Nth(l.Walk, journal.Span{From: from, Before: l.before}, l.window)
	if err != nil {
		return err
	}
	if l.edge != "" {
		from, s.work = l.edge, s.work-l.window
	}
	l.heads, err = s.sift(l.Walk, journal.Span{From: from, Before: l.before})
	return err
}
