package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/gateway/internal/history"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// Audit returns a page of all the trails. With an error, which names each database that failed, it
// returns the entries of the others.
func (s *Session) Audit(ctx context.Context, f HistoryFilter) (History, error) {
	return s.history(ctx, f, slices.Sorted(maps.Keys(s.m.DSNs)), true)
}

// Changes is Audit for the journals alone, on the connections that have a write tool.
func (s *Session) Changes(ctx context.Context, f HistoryFilter) (History, error) {
	return s.history(ctx, f, slices.DeleteFunc(writtenConnections(s.m), func(name string) bool { return s.m.DSNs[name] == "" }), false)
}

// writtenConnections returns those that have a write tool.
func writtenConnections(m *manifest.Manifest) (connections []string) {
	for _, tool := range m.Tools {
		if tool.Writes() && !slices.Contains(connections, tool.Database) {
			connections = append(connections, tool.Database)
		}
	}
	slices.Sort(connections)
	return connections
}

func (s *Session) history(ctx context.Context, f HistoryFilter, connections []string, withEvents bool) (History, error) {
	switch {
	case f.Row != nil && f.Table == "":
		return History{}, refusal.Invalid.Errorf(`"key" needs "resource", to say which table's row it is.`)
	case f.Team != "" && s.caller.Team(f.Team) == nil:
		return History{}, errTeamNotFound
	case f.Operator:
		s = s.As(&policy.Caller{}, s.client) // for whom every mask holds
	}
	q := history.NewSearch(s.m, s.caller, s.state, s.log, f)
	if err := q.Resume(ctx); err != nil {
		return History{}, err
	}
	var failures []error
	for _, connection := range connections {
		if !q.WantsChanges(connection) {
			continue
		}
		switch err := s.connect(ctx, connection, nil, readingFresh, func(c *call) error { return q.AddChanges(c.judge()) }); {
		case q.Fault != nil:
			return History{}, q.Fault
		case err != nil:
			failures = append(failures, fmt.Errorf("the changes on the connection %q are not shown: %w", connection, err))
		}
	}
	if withEvents {
		failures = append(failures, q.AddEvents(ctx))
	}
	page, err := q.Page(ctx)
	return page, errors.Join(append(failures, err)...)
}

const day = 24 * time.Hour

// DayCount is how many entries one day in UTC has.
type DayCount struct {
	Day     string `json:"day"`
	Entries int    `json:"entries"`
	// Partial is set if the count stopped before it had been through the day.
	Partial bool `json:"partial,omitempty"`
}

// Limits on CountByDay.
const (
	defaultDays, maxDays = 30, 366
	maxCountedPages      = 10
)

// CountByDay counts what Audit would list, for each day from Since to Until, oldest first; by default for
// the last 30. Entries that must be judged one by one, as all but the operator's are, are counted up to 10,000.
func (s *Session) CountByDay(ctx context.Context, f HistoryFilter) ([]DayCount, error) {
	if f.Until.IsZero() {
		f.Until = time.Now()
	}
	if f.Since.IsZero() {
		f.Since = f.Until.Add(-time.Microsecond).Truncate(day).Add(-(defaultDays - 1) * day)
	}
	if f.Until.Sub(f.Since) > maxDays*day {
		return nil, refusal.TooLarge.Errorf("Entries are counted for at most %d days at a time.", maxDays)
	}
	days := []DayCount{}
	for start := f.Since.UTC().Truncate(day); start.Before(f.Until); start = start.Add(day) {
		days = append(days, DayCount{Day: start.Format(time.DateOnly)})
	}
	if !f.Operator || f.Row != nil {
		return days, s.countPages(ctx, f, days)
	}
	for i := range days {
		start, one := f.Since.Truncate(day).Add(time.Duration(i)*day), f
		if i > 0 {
			one.Since = start
		}
		if i < len(days)-1 {
			one.Until = start.Add(day)
		}
		n, err := s.countAll(ctx, history.NewSearch(s.m, s.caller, s.state, s.log, one))
		if err != nil {
			return nil, err
		}
		days[i].Entries = n
	}
	return days, nil
}

func (s *Session) countPages(ctx context.Context, f HistoryFilter, days []DayCount) error {
	f.Limit, f.Cursor, f.CountOnly = MaxHistoryPage, "", true
	reached := len(days) - 1
	for range maxCountedPages {
		page, err := s.Audit(ctx, f)
		for _, e := range page.Entries {
			for reached > 0 && e.At < days[reached].Day {
				reached--
			}
			days[reached].Entries++
		}
		f.Cursor = page.Next
		if err != nil || f.Cursor == "" {
			return err
		}
	}
	for i := range days[:reached+1] {
		days[i].Partial = true
	}
	return nil
}

// databases returns a connection for each DSN.
func (s *Session) databases() []string {
	taken := map[string]bool{}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.m.DSNs)), func(name string) bool {
		repeated := taken[s.m.DSNs[name]]
		taken[s.m.DSNs[name]] = true
		return repeated
	})
}

// countAll counts the entries that pass a search's filter, whoever may see them.
func (s *Session) countAll(ctx context.Context, q *history.Search) (total int, err error) {
	connections := s.databases()
	if q.Connection != "" {
		connections = []string{q.Connection}
	}
	for _, connection := range connections {
		if !q.WantsChanges(connection) {
			continue
		}
		err := s.connect(ctx, connection, nil, reading, func(c *call) error {
			n, err := q.CountChanges(c.judge())
			total += n
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("counting the changes on the connection %q: %w", connection, err)
		}
	}
	n, err := q.CountEvents(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the state database: %w", err)
	}
	return total + n, nil
}
