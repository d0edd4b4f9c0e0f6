package history

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/lazy"
)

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
		return date.AddDate(0, 0, 1), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("must be a date such as 2025-03-01, a time such as 2025-03-01T09:00:00Z, or an age in s, m, h, d or w, such as 7d")
}
