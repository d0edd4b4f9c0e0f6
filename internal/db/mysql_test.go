package db

import (
	"fmt"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/value"
)

func TestSchemaStampExpires(t *testing.T) {
	var w schemaWatch
	start, last := time.Now(), ""
	for _, step := range []struct {
		at      time.Duration
		counts  string
		renewed bool
	}{
		{0, "1", true},
		{time.Millisecond, "1", false},
		{2 * time.Millisecond, "2", true},
		{time.Second, "2", true}, // the statement that was counted may have ended since
		{time.Hour, "2", true},
		{time.Hour + maxStampLife - 1, "2", false},
		{time.Hour + maxStampLife, "2", true},
	} {
		stamp := w.stamp(step.counts, start.Add(step.at))
		if (stamp != last) != step.renewed {
			t.Errorf("%+v: the stamp went from %q to %q", step, last, stamp)
		}
		last = stamp
	}
}

func TestFloorDecimalIsTheNearestBelow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{1,30}(\.[0-9]{1,40})?(e-[0-9]{1,2})?`).Draw(t, "number")
		scale := rapid.IntRange(0, 30).Draw(t, "scale")
		floor, exact := floorDecimal(value.String(text), scale)
		number, _ := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(floor.String())
		step, _ := new(big.Rat).SetString(fmt.Sprintf("1e-%d", scale))
		gap := new(big.Rat).Sub(number, got)
		if gap.Sign() < 0 || gap.Cmp(step) >= 0 || exact != (gap.Sign() == 0) || !new(big.Rat).Quo(got, step).IsInt() {
			t.Fatalf("got %s, exact %t", floor, exact)
		}
	})
}
