package value

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/lazy"
)

// The forms in which times are handed to a database.
const (
	layoutDate     = time.DateOnly
	layoutTime     = "15:04:05.999999999"
	layoutDateTime = layoutDate + " " + layoutTime
)

var (
	isoTimestamp = lazy.Regexp(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?([Zz]|[+-]\d\d(?::?\d\d){0,2})?)?(?:\[([\w/+-]+)\])?$`)
	// goZone is what Go's time.String has after the offset: the zone's abbreviation, and the monotonic clock.
	goZone   = lazy.Regexp(`( [+-]\d{4}) [\w+-]+(?: m=[+-][\d.]+)?$`)
	oddTime  = lazy.Regexp(`^(?:-?infinity|\d{4}-(?:00-\d\d|\d\d-00)\b.*|\d{5,7}-\d\d-\d\d\b.*|\d{4}-\d\d-\d\d\b.* BC)$`)
	dayFirst = lazy.Regexp(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b`)
)

// timeParts is an ISO 8601 text taken apart.
type timeParts struct {
	wall      time.Time // the clock's reading, held as UTC
	offset    time.Duration
	hasOffset bool
	zone      string
}

func parseTimeParts(text string) (timeParts, error) {
	parts := isoTimestamp().FindStringSubmatch(text)
	if parts == nil {
		parts = isoTimestamp().FindStringSubmatch(goZone().ReplaceAllString(text, "$1"))
	}
	if parts == nil {
		if dayFirst().MatchString(text) {
			return timeParts{}, errors.New("is ambiguous: either number could be the month; write YYYY-MM-DD")
		}
		return timeParts{}, errors.New(`must be ISO 8601, such as "2025-03-01" or "2025-03-01T09:00:00"`)
	}
	clock := parts[2] + parts[3]
	clock += "00:00:00"[min(len(clock), 8):]
	wall, err := time.Parse(layoutDateTime, parts[1]+" "+clock)
	if err != nil {
		return timeParts{}, errors.New("is not a day and time on the calendar")
	}
	m := timeParts{wall: wall, hasOffset: parts[4] != "", zone: parts[5]}
	if len(parts[4]) > 1 {
		digits := strings.ReplaceAll(parts[4][1:], ":", "") + "0000"
		offset, err := time.Parse("150405", digits[:6])
		if err != nil {
			return timeParts{}, errors.New("has an offset that no zone has")
		}
		m.offset = offset.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))
		if parts[4][0] == '-' {
			m.offset = -m.offset
		}
	}
	return m, nil
}

// instant places the moment in time, using fallback if it names neither an offset nor a zone.
func (m timeParts) instant(fallback *time.Location) (time.Time, error) {
	zone := fallback
	if m.zone != "" {
		var err error
		zone, err = time.LoadLocation(m.zone)
		if err != nil || m.zone == "Local" {
			return time.Time{}, errors.New("names an unknown time zone; use an IANA name such as America/Lima")
		}
	}
	if m.hasOffset {
		at := m.wall.Add(-m.offset)
		if m.zone != "" && offsetIn(zone, at) != m.offset {
			return time.Time{}, fmt.Errorf("has an offset that %s does not have at that time", zone)
		}
		return at, nil
	}
	if zone == nil {
		return time.Time{}, errors.New(`needs an offset or a zone, such as "2025-03-01T09:00:00-05:00" or "2025-03-01T09:00[America/Lima]"`)
	}
	// Where the clocks change, a reading fits the offset before, the one after, both or neither.
	before, after := offsetIn(zone, m.wall.AddDate(0, 0, -1)), offsetIn(zone, m.wall.AddDate(0, 0, 1))
	fits := func(offset time.Duration) bool { return offsetIn(zone, m.wall.Add(-offset)) == offset }
	switch {
	case before != after && fits(before) && fits(after):
		return time.Time{}, fmt.Errorf("happens twice in %s, where the clocks go back; give an offset", zone)
	case fits(before):
		return m.wall.Add(-before), nil
	case fits(after):
		return m.wall.Add(-after), nil
	}
	return time.Time{}, fmt.Errorf("does not exist in %s, where the clocks skip it", zone)
}

func offsetIn(zone *time.Location, at time.Time) time.Duration {
	_, seconds := at.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func (t Type) parseCalendar(text string) (Value, error) {
	m, err := parseTimeParts(text)
	if err != nil {
		return Value{}, err
	}
	zoned := m.hasOffset || m.zone != ""
	switch {
	case t.Kind == Date && (zoned || !m.wall.Equal(m.wall.Truncate(24*time.Hour))):
		return Value{}, errors.New(`takes a date alone, such as "2025-03-01"`)
	case t.Kind == Date:
		return String(m.wall.Format(layoutDate)), nil
	case t.Kind == DateTime && !zoned:
		return String(m.wall.Format(layoutDateTime)), nil
	case t.Kind == DateTime && t.Zone == nil:
		return Value{}, errors.New("is stored without a zone, so it takes no offset; give the time as it should be stored")
	}
	at, err := m.instant(t.Zone)
	if err != nil {
		return Value{}, err
	}
	if t.Kind == DateTime {
		at = at.In(t.Zone)
	}
	if at.Year() < 0 || at.Year() > 9999 {
		return Value{}, errors.New("falls outside the years 0 to 9999")
	}
	if t.Kind == DateTime {
		return String(at.Format(layoutDateTime)), nil
	}
	return String(at.Format(time.RFC3339Nano)), nil
}

func parseTime(text string) (Value, error) {
	for _, layout := range []string{layoutTime, "15:04"} {
		// Parse would silently drop the digits past a nanosecond.
		if at, err := time.Parse(layout, text); err == nil && len(text) <= len(layout) {
			return String(at.Format(layoutTime)), nil
		}
	}
	return Value{}, errors.New(`must be a time of day, such as "09:30:00"`)
}

// StoredTime reads a date or time as a database holds it: ISO 8601, in UTC unless it has an offset.
func StoredTime(text string) (time.Time, bool) {
	if len(text) == len(time.DateTime) && text[10] == ' ' && text[11] != ' ' && text[13] == ':' { // the usual form, ten times as fast
		if at, err := time.Parse(time.DateTime, text); err == nil {
			return at, true
		}
	}
	m, err := parseTimeParts(text)
	return m.wall.Add(-m.offset), err == nil
}

// IsOddTime reports whether a text is a time that only some database knows: infinity, a zero date, or one outside the
// years 1 to 9999.
func IsOddTime(text string) bool { return oddTime().MatchString(text) }
