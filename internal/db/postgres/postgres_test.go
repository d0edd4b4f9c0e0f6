package postgres

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dbtest"
)

func TestServerTimeouts(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		left, account time.Duration // 0 is none
		want          string
	}{
		{29500 * time.Millisecond, 0, "[31000 31000 31000 31000]"},
		{30 * s, 8 * s, "[8000 8000 8000 8000]"},
		{2 * s, time.Hour, "[3000 3000 3000 3000]"},
		{-s, 0, "[1000 1000 1000 1000]"},
		{0, 0, "[0 0 60000 0]"},
		{0, 8 * s, "[8000 8000 8000 8000]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if c.left != 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, c.left)
				defer cancel()
			}
			info := sessionInfo{linux: true, statementTimeout: c.account, lockTimeout: c.account, idleTimeout: c.account, sendTimeout: c.account}
			if got, want := fmt.Sprintf("%s", info.limits(ctx)), c.want; got != want {
				t.Errorf("%v left, and the account's limit is %v:\n got %q\nwant %q", c.left, c.account, got, want)
			}
		})
	}
}

func FuzzSyntax(f *testing.F) {
	dbtest.FuzzSyntax(f, Engine(), func(ctx context.Context, conn db.DriverConn, text string) (int, bool, error) {
		described, err := conn.(*connection).conn.Prepare(ctx, "", text, nil)
		if err != nil {
			failure, _ := errors.AsType[*pgconn.PgError](err)
			return 0, failure != nil && failure.Code == "42601" && failure.Routine == "exec_parse_message", err
		}
		return len(described.ParamOIDs), false, nil
	})
}
