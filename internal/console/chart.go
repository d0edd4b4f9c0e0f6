package console

import (
	"fmt"
	"time"

	"github.com/postern/postern/internal/gateway"
)

const (
	day       = 24 * time.Hour
	chartDays = 14
	barHeight = 100 // of the tallest, in the units of its viewBox
)

type chart struct {
	Bars []bar
	// Partial is set if the count ended inside the chart. More links to a longer count, if there is one.
	Partial bool
	More    string
}

// bar is a day in UTC.
type bar struct {
	Date        time.Time
	Count       string
	Words, Link string
	Y, Height   int
	Partial     bool
}

// chartOf counts the entries that were read for the page, so it adds no work. Asked for more, it has the
// gateway count, which must judge each entry.
func chartOf(v *request, f gateway.HistoryFilter, read gateway.History, more bool) (*chart, error) {
	if now := time.Now(); f.Until.IsZero() || f.Until.After(now) {
		f.Until = now
	}
	if first := f.Until.Add(-time.Microsecond).Truncate(day).Add(-(chartDays - 1) * day); f.Since.Before(first) {
		f.Since = first
	}
	days := countRead(f, read)
	if more && len(days) > 0 && days[0].Partial {
		var err error
		days, err = v.session.CountByDay(v.ctx, f)
		if err != nil {
			return nil, err
		}
	}
	if len(days) < 2 {
		return nil, nil
	}
	c, most := &chart{Partial: days[0].Partial}, 1
	if c.Partial && !more {
		c.More = v.linkWith("count", "more")
	}
	for _, d := range days {
		most = max(most, d.Entries)
	}
	for _, d := range days {
		b := bar{Partial: d.Partial, Height: (d.Entries*barHeight + most - 1) / most, Link: v.linkWith("since", d.Day, "until", d.Day)}
		b.Date, _ = time.Parse(time.DateOnly, d.Day)
		b.Y, b.Words = barHeight-b.Height, fmt.Sprint(d.Entries)
		switch {
		case d.Partial && d.Entries == 0:
			b.Count, b.Words = "?", "not counted"
		case d.Partial:
			b.Count, b.Words = b.Words+"+", b.Words+" or more"
		case d.Entries > 0:
			b.Count = b.Words
		}
		c.Bars = append(c.Bars, b)
	}
	return c, nil
}

// countRead counts a page, which is not empty, by day. The days that it may not cover are partial.
func countRead(f gateway.HistoryFilter, read gateway.History) (days []gateway.DayCount) {
	counts := map[string]int{}
	var oldest string
	for _, e := range read.Entries {
		oldest = parseTimestamp(e.At).Format(time.DateOnly)
		counts[oldest]++
	}
	for start := f.Since.UTC().Truncate(day); start.Before(f.Until); start = start.Add(day) {
		date := start.Format(time.DateOnly)
		days = append(days, gateway.DayCount{Day: date, Entries: counts[date], Partial: read.Next != "" && date <= oldest})
	}
	return days
}
