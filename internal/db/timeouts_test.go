package db

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestServerTimeouts(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		left, account            time.Duration // 0 is none
		postgres, mariaDB, mysql string
	}{
		{29500 * time.Millisecond, 0, "[31000 31000 31000 31000]", "31.000000, idle_transaction_timeout = 31", "31000, wait_timeout = 151"},
		{30 * s, 8 * s, "[8000 8000 8000 8000]", "8.000000, idle_transaction_timeout = 8", "8000, wait_timeout = 8"},
		{2 * s, time.Hour, "[3000 3000 3000 3000]", "3.000000, idle_transaction_timeout = 3", "3000, wait_timeout = 123"},
		{-s, 0, "[1000 1000 1000 1000]", "1.000000, idle_transaction_timeout = 1", "1000, wait_timeout = 121"},
		{0, 0, "[0 0 60000 0]", "0.000000, idle_transaction_timeout = 60", "0, wait_timeout = 180"},
		{0, 8 * s, "[8000 8000 8000 8000]", "8.000000, idle_transaction_timeout = 8", "8000, wait_timeout = 8"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if c.left != 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, c.left)
				defer cancel()
			}
			pg := pgSession{linux: true, statementTimeout: c.account, lockTimeout: c.account, idleTimeout: c.account, sendTimeout: c.account}
			my := mysqlTimeouts{account: timeouts{statement: c.account, idle: c.account}}
			got := [...]string{fmt.Sprintf("%s", pg.limits(ctx)), my.setTimeouts(timeoutsOf(ctx), true), my.setTimeouts(timeoutsOf(ctx), false)}
			if want := [...]string{c.postgres, "SET max_statement_time = " + c.mariaDB, "SET max_execution_time = " + c.mysql}; got != want {
				t.Errorf("%v left, and the account's limit is %v:\n got %q\nwant %q", c.left, c.account, got, want)
			}
		})
	}
}
