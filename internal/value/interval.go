package value

import (
	"fmt"
	"strings"
	"time"
)

// Interval returns some months and microseconds as PostgreSQL writes them, such as "1 year 2 mons 3 days 04:05:06".
// It is NULL if the microseconds are.
func Interval(months int64, micros Value) Value {
	if micros.IsNull() {
		return micros
	}
	const day = int64(24 * time.Hour / time.Microsecond)
	var parts []string
	for i, n := range []int64{months / 12, months % 12, micros.Int() / day} {
		if unit := []string{"year", "mon", "day"}[i]; n == 1 {
			parts = append(parts, "1 "+unit)
		} else if n != 0 {
			parts = append(parts, fmt.Sprint(n, " ", unit, "s"))
		}
	}
	if rest := micros.Int() % day; rest < 0 {
		parts = append(parts, time.UnixMicro(-rest).UTC().Format("-"+layoutTime))
	} else if rest > 0 || parts == nil {
		parts = append(parts, time.UnixMicro(rest).UTC().Format(layoutTime))
	}
	return String(strings.Join(parts, " "))
}
