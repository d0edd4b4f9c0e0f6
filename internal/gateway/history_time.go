package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

const day = 24 * time.Hour

var (
	agePattern = lazy.Regexp(`^(\d{1,5})([smhdw])$`)
	ageUnits   = map[string]int64{"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
)

// ParseMoment reads an age such as 7d, or an ISO date or time, which is in UTC unless it has an offset.
// A date alone is its start or, with end, its end. "" is the zero time. The error completes a sentence
// that starts with the argument's name.
func ParseMoment(text string, end bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age := agePattern().FindStringSubmatch(text); age != nil {
		n, _ := strconv.ParseInt(age[1], 10, 64)
		now := time.Now()
		return time.Unix(now.Unix()-n*ageUnits[age[2]], int64(now.Nanosecond())), nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil && end {
		return date.Add(day), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("must be a date such as 2025-03-01, a time such as 2025-03-01T09:00:00Z, or an age in s, m, h, d or w, such as 7d")
}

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
		return nil, refuse("Entries are counted for at most %d days at a time.", maxDays)
	}
	days := []DayCount{}
	for start := f.Since.UTC().Truncate(day); start.Before(f.Until); start = start.Add(day) {
		days = append(days, DayCount{Day: start.Format(time.DateOnly)})
	}
	if !f.Operator || f.Row != nil {
		return days, s.countPages(ctx, f, days)
	}
	for i := range days {
		q, start := s.newSearch(f), f.Since.Truncate(day).Add(time.Duration(i)*day)
		q.from, q.before = max(q.from, serial.Floor(start)), min(q.before, serial.Floor(start.Add(day)))
		var err error
		if days[i].Entries, err = s.countAll(ctx, q); err != nil {
			return nil, err
		}
	}
	return days, nil
}

func (s *Session) countPages(ctx context.Context, f HistoryFilter, days []DayCount) error {
	f.Limit, f.Cursor, f.countOnly = MaxHistoryPage, "", true
	reached := len(days) - 1
	for range maxCountedPages {
		page, err := s.Audit(ctx, f)
		for _, e := range page.Entries {
			for reached > 0 && e.At < days[reached].Day {
				reached--
			}
			days[reached].Entries++
		}
		if f.Cursor = page.Next; err != nil || f.Cursor == "" {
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
func (s *Session) countAll(ctx context.Context, q *search) (total int, err error) {
	connections := s.databases()
	if q.Connection != "" {
		connections = []string{q.Connection}
	}
	for _, connection := range connections {
		if !q.wantsChanges(connection) {
			continue
		}
		err := s.connect(ctx, connection, nil, reading, func(c *call) error {
			if !c.has(changeTable) {
				return nil
			}
			count := walk{index: q.tests(c.catalog)}.within(db.NewSQL(c.conn, "SELECT count(*) FROM postern_changes r"), q.from, q.before)
			n, err := c.conn.Value(c.ctx, count)
			total += int(n.Int())
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("counting the changes on the connection %q: %w", connection, err)
		}
	}
	if !q.wantsEvents() {
		return total, nil
	}
	ctx, cancel := s.patience(ctx)
	defer cancel()
	n, err := s.state.CountEvents(ctx, q.eventFilter(), state.EventKind(q.Kind))
	if err != nil {
		return 0, fmt.Errorf("reading the state database: %w", err)
	}
	return total + n, nil
}
