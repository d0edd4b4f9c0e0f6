package mysql

import (
	"context"
	"fmt"
	"math/big"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dbtest"
	"github.com/postern/postern/internal/value"
)

func TestSchemaVersionExpires(t *testing.T) {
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
		{time.Hour + maxVersionLife - 1, "2", false},
		{time.Hour + maxVersionLife, "2", true},
	} {
		version := w.version(step.counts, start.Add(step.at))
		if (version != last) != step.renewed {
			t.Errorf("%+v: the stamp went from %q to %q", step, last, version)
		}
		last = version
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

func TestServerTimeouts(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		left, account  time.Duration // 0 is none
		mariaDB, mysql string
	}{
		{29500 * time.Millisecond, 0, "31.000000, idle_transaction_timeout = 31", "31000, wait_timeout = 151"},
		{30 * s, 8 * s, "8.000000, idle_transaction_timeout = 8", "8000, wait_timeout = 8"},
		{2 * s, time.Hour, "3.000000, idle_transaction_timeout = 3", "3000, wait_timeout = 123"},
		{-s, 0, "1.000000, idle_transaction_timeout = 1", "1000, wait_timeout = 121"},
		{0, 0, "0.000000, idle_transaction_timeout = 60", "0, wait_timeout = 180"},
		{0, 8 * s, "8.000000, idle_transaction_timeout = 8", "8000, wait_timeout = 8"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if c.left != 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, c.left)
				defer cancel()
			}
			session := sessionTimeouts{account: db.Timeouts{Statement: c.account, Idle: c.account}}
			got := [...]string{session.setTimeouts(db.TimeoutsOf(ctx), true), session.setTimeouts(db.TimeoutsOf(ctx), false)}
			if want := [...]string{"SET max_statement_time = " + c.mariaDB, "SET max_execution_time = " + c.mysql}; got != want {
				t.Errorf("%v left, and the account's limit is %v:\n got %q\nwant %q", c.left, c.account, got, want)
			}
		})
	}
}

func FuzzSyntax(f *testing.F) {
	dbtest.FuzzSyntax(f, Engine(), func(ctx context.Context, conn db.DriverConn, text string) (int, bool, error) {
		if mariaDB, ok := conn.(*queueing); ok {
			conn = mariaDB.connection
		}
		stmt, err := conn.(*connection).conn.PrepareContext(ctx, text)
		if err != nil {
			return 0, false, err
		}
		defer stmt.Close()
		return stmt.NumInput(), false, nil
	})
}
