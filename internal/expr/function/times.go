package function

import (
	"errors"
	"time"

	"github.com/postern/postern/internal/value"
)

// TimeValue returns a time in UTC as the decoded value of a Date, a DateTime or an Instant.
func TimeValue(kind value.Kind, at time.Time) value.Value {
	layout := time.DateTime + ".999999999"
	switch kind {
	case value.Date:
		layout = time.DateOnly
	case value.Instant:
		layout = time.RFC3339Nano
	default:
	}
	return value.String(at.UTC().Format(layout))
}

func onTime(v value.Value, result value.Kind, change func(time.Time) time.Time) (value.Value, error) {
	at, ok := value.StoredTime(v.String())
	at = change(at)
	if !ok || at.Year() < 1 || at.Year() > 9999 {
		return value.Value{}, errors.New("a time is out of range")
	}
	return TimeValue(result, at), nil
}

// AddInterval adds months, and then microseconds, to a time with no zone.
var AddInterval = &Function{"+ interval", "add_interval", kinds{value.DateTime, value.Integer, value.Integer}, value.DateTime, func(a values) (value.Value, error) {
	return onTime(a[0], value.DateTime, func(at time.Time) time.Time {
		moved := at.AddDate(0, int(a[1].Int()), 0)
		if moved.Day() != at.Day() { // that month is shorter
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		return time.UnixMicro(moved.UnixMicro() + a[2].Int()).UTC()
	})
}}

// MicrosBetween returns how much later its first time is than its second.
var MicrosBetween = &Function{"- time", "micros_between", kinds{value.DateTime, value.DateTime}, value.Integer, func(a values) (value.Value, error) {
	later, _ := value.StoredTime(a[0].String())
	earlier, _ := value.StoredTime(a[1].String())
	return value.Int(later.UnixMicro() - earlier.UnixMicro()), nil
}}

func extract(unit string, part func(time.Time) int) *Function {
	return &Function{"extract", "extract_" + unit, kinds{value.DateTime}, value.Integer, func(a values) (value.Value, error) {
		at, _ := value.StoredTime(a[0].String())
		return value.Int(int64(part(at))), nil
	}}
}

func truncate(unit string, start func(time.Time) time.Time) *Function {
	return &Function{"date_trunc", "date_trunc_" + unit, kinds{value.DateTime}, value.DateTime, func(a values) (value.Value, error) {
		at, _ := value.StoredTime(a[0].String())
		return TimeValue(value.DateTime, start(at)), nil
	}}
}

// isoLayout is the text of a time, of which iso_prefix gives some first characters.
const isoLayout = time.DateTime + ".000000"

// maxDays is more than lie between any two dates.
const maxDays = 4_000_000

// times take a time with no zone to be in UTC.
func times() []*Function {
	const date, dateTime, instant, integer = value.Date, value.DateTime, value.Instant, value.Integer
	same := func(from, to value.Kind) *Function {
		return newCast(from, to, func(v value.Value) (value.Value, error) {
			at, _ := value.StoredTime(v.String())
			return TimeValue(to, at), nil
		})
	}
	days := func(name, id string, sign int) *Function {
		return &Function{name, id, kinds{date, integer}, date, func(a values) (value.Value, error) {
			return onTime(a[0], date, func(at time.Time) time.Time {
				return at.AddDate(0, 0, sign*int(min(max(a[1].Int(), -maxDays), maxDays)))
			})
		}}
	}
	return []*Function{
		MicrosBetween, extract("year", time.Time.Year), extract("day", time.Time.Day), extract("hour", time.Time.Hour), extract("minute", time.Time.Minute),
		extract("month", func(at time.Time) int { return int(at.Month()) }), extract("dow", func(at time.Time) int { return int(at.Weekday()) }),
		truncate("year", func(at time.Time) time.Time { return time.Date(at.Year(), 1, 1, 0, 0, 0, 0, time.UTC) }),
		truncate("month", func(at time.Time) time.Time { return time.Date(at.Year(), at.Month(), 1, 0, 0, 0, 0, time.UTC) }),
		truncate("week", func(at time.Time) time.Time { return at.Truncate(7 * 24 * time.Hour) }), // time's zero is a Monday
		truncate("day", func(at time.Time) time.Time { return at.Truncate(24 * time.Hour) }),
		truncate("hour", func(at time.Time) time.Time { return at.Truncate(time.Hour) }),
		truncate("minute", func(at time.Time) time.Time { return at.Truncate(time.Minute) }),
		truncate("second", func(at time.Time) time.Time { return at.Truncate(time.Second) }),
		{"#iso", "iso_prefix", kinds{dateTime, integer}, value.Text, func(a values) (value.Value, error) {
			at, _ := value.StoredTime(a[0].String())
			if a[1].Int() < 0 {
				return value.Value{}, errOutOfRange
			}
			return value.String(at.Format(isoLayout)[:min(a[1].Int(), int64(len(isoLayout)))]), nil
		}},
		newCast(value.Text, dateTime, func(v value.Value) (value.Value, error) { return value.Type{Kind: dateTime}.Parse(v.String()) }),
		AddInterval, days("+", "add_days", 1), days("-", "subtract_days", -1),
		{"-", "days_between", kinds{date, date}, integer, func(a values) (value.Value, error) {
			later, _ := value.StoredTime(a[0].String())
			earlier, _ := value.StoredTime(a[1].String())
			return value.Int((later.Unix() - earlier.Unix()) / (24 * 60 * 60)), nil
		}},
		same(date, dateTime), same(date, instant), same(dateTime, date), same(dateTime, instant), same(instant, date), same(instant, dateTime),
	}
}
