package value

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
)

var errOutOfRange = errors.New("lies outside the years that its column can count")

func instantValue(at time.Time) (Value, bool) {
	return String(at.UTC().Format(time.RFC3339Nano)), at.Year() >= 0 && at.Year() <= 9999
}

// unpackText reads a time that stands as text in a column of any form, as a default of CURRENT_TIMESTAMP leaves it.
func unpackText(stored Value) (Value, bool) {
	at, ok := StoredTime(stored.String())
	if !ok {
		return stored, false
	}
	return instantValue(at)
}

func unixTime(name string, unit time.Duration) *Form {
	perSecond := int64(time.Second / unit)
	pack := func(decoded Value) (Value, error) {
		at, ok := StoredTime(decoded.String())
		if seconds := at.Unix(); !ok || seconds >= math.MaxInt64/perSecond || seconds <= math.MinInt64/perSecond {
			return Value{}, errOutOfRange
		}
		count := Int(at.Unix()*perSecond + int64(at.Nanosecond())/int64(unit))
		if int64(at.Nanosecond())%int64(unit) != 0 {
			return count, ErrInexact
		}
		return count, nil
	}
	unpack := func(stored Value) (Value, bool) {
		whole, rest := stored.Int(), 0.0
		if stored.class != ClassInt {
			number, ok := ParseDecimal(stored.String())
			if !ok {
				return unpackText(stored)
			}
			var integer, fraction apd.Decimal
			number.Modf(&integer, &fraction)
			n, err := integer.Int64()
			if err != nil {
				return stored, false
			}
			whole = n
			rest, _ = fraction.Float64()
		}
		if seconds := whole / perSecond; max(seconds, -seconds) > 1e12 {
			return stored, false
		}
		beyond := time.Duration(math.Round(rest * float64(unit)))
		return instantValue(time.Unix(whole/perSecond, whole%perSecond*int64(unit)).Add(beyond).UTC())
	}
	return &Form{Name: name, Kind: Instant, Carrier: Type{Kind: Integer}, Unit: unit, pack: pack, unpack: unpack}
}

// withFraction adds to a time's whole count the fraction of a unit that a column keeps.
func withFraction(whole int64, decoded Value, unit time.Duration, column Type) (Value, error) {
	at, _ := StoredTime(decoded.String())
	rest, places := int64(at.Nanosecond())%int64(unit), len(strconv.FormatInt(int64(unit), 10))-1
	var err error
	for ; column.Precision > 0 && places > column.Scale; rest, places = rest/10, places-1 {
		if rest%10 != 0 {
			err = ErrInexact
		}
	}
	count := apd.New(rest, -int32(places))
	_, _ = apd.BaseContext.Add(count, count, apd.New(whole, 0)) // which rounds nothing
	count.Reduce(count)
	return String(count.Text('f')), err
}

// The Julian day on which 1970 began, and the milliseconds of a day, which are all that a float can tell apart.
const (
	julianEpoch = 2440587.5
	dayMillis   = 86400e3
)

func packJulian(decoded Value) (Value, error) {
	at, ok := StoredTime(decoded.String())
	day := Real(julianEpoch + float64(at.UnixMilli())/dayMillis)
	switch {
	case !ok:
		return Value{}, errOutOfRange
	case at.Nanosecond()%int(time.Millisecond) != 0:
		return day, ErrInexact
	}
	return day, nil
}

func unpackJulian(stored Value) (Value, bool) {
	day, err := Type{Kind: Float, Rounds: true}.Parse(stored.String())
	if err != nil || !(math.Abs(day.Real()) < 1e7) {
		return unpackText(stored)
	}
	return instantValue(time.UnixMilli(int64(math.Round((day.Real() - julianEpoch) * dayMillis))).UTC())
}

// textTime returns the form of times that are written in one layout, in UTC, and read in any.
func textTime(name string, kind Kind, layout string) *Form {
	pack := func(decoded Value) (Value, error) {
		at, ok := StoredTime(decoded.String())
		if !ok {
			return Value{}, errOutOfRange
		}
		text := at.Format(layout)
		if again, _ := StoredTime(text); !again.Equal(at) {
			return String(text), ErrInexact
		}
		return String(text), nil
	}
	unpack := unpackText
	if kind == DateTime {
		unpack = func(stored Value) (Value, bool) {
			at, ok := StoredTime(stored.String())
			return String(at.Format(layoutDateTime)), ok
		}
	}
	return &Form{Name: name, Kind: kind, Loose: true, Sorts: kind == DateTime && !strings.Contains(layout, "T"), pack: pack, unpack: unpack}
}

// railsDay is what Rails puts before a time of day.
const railsDay = "2000-01-01 "

// StoredClock reads a time of day as an application may spell it.
func StoredClock(stored Value) (Value, bool) {
	clock, err := parseTime(strings.TrimPrefix(stored.String(), railsDay))
	return clock, err == nil
}

// clockTime returns the form of times of day that are written in one layout after a prefix, and read in any.
func clockTime(name, prefix, layout string) *Form {
	pack := func(decoded Value) (Value, error) {
		at, err := time.Parse(layoutTime, decoded.String())
		if err != nil {
			return Value{}, errors.New("must be a time of day")
		}
		carried := String(prefix + at.Format(layout))
		if again, _ := StoredClock(carried); again != decoded {
			return carried, ErrInexact
		}
		return carried, nil
	}
	return &Form{Name: name, Kind: Time, Loose: true, pack: pack, unpack: StoredClock}
}
