package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dbtest"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

func TestServerTimeouts(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		left, account time.Duration // 0 is none
		want          string
	}{
		{29500 * time.Millisecond, 0, "[31s 31s 31s 31s]"},
		{30 * s, 8 * s, "[8s 8s 8s 8s]"},
		{2 * s, time.Hour, "[3s 3s 3s 3s]"},
		{-s, 0, "[1s 1s 1s 1s]"},
		{0, 0, "[0s 0s 1m0s 0s]"},
		{0, 8 * s, "[8s 8s 8s 8s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if c.left != 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, c.left)
				defer cancel()
			}
			info := sessionInfo{linux: true, statementTimeout: c.account, lockTimeout: c.account, idleTimeout: c.account, sendTimeout: c.account}
			if got, want := fmt.Sprint(info.limitsFor(ctx)), c.want; got != want {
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

// A direct connection keeps its settings in its session, where a rollback or an authored statement can undo them.
func TestSettingsHoldInEveryTransaction(t *testing.T) {
	db.Register(Engine())
	pool, err := db.Open(testkit.NewProject(t).Database("postgres").DSN + "?bytea_output=escape")
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	authored, err := db.ParseAuthored("postgres", "SELECT set_config('bytea_output', 'escape', false)")
	if err != nil {
		t.Fatal(err)
	}
	type lender func(context.Context, func(*db.Conn) error) error
	nothing := func(context.Context, *db.Conn) error { return nil }
	fail := func(ctx context.Context, c *db.Conn) error { return c.Run(ctx, "SELECT 1 / (random() * 0)") }
	change := func(ctx context.Context, c *db.Conn) error {
		_, err := c.RunAuthored(ctx, authored, nil, db.Bounds{})
		return err
	}
	steps := []struct {
		lend  lender
		work  func(context.Context, *db.Conn) error
		fails bool
	}{
		{pool.ReadOnly, nothing, false}, {pool.With, fail, true}, {pool.Write, fail, true}, {pool.Write, nothing, false},
		{pool.Write, change, false}, {pool.With, change, false}, {pool.ReadOnly, change, false},
	}
	for i, step := range slices.Repeat(steps, 2) { // the second time, every statement is prepared already
		hours := i + 2 // so that each step needs other limits than the last
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(hours)*time.Hour)
		if err := step.lend(ctx, func(c *db.Conn) error { return step.work(ctx, c) }); (err != nil) != step.fails {
			t.Fatalf("step %d: %v", i, err)
		}
		var got value.Value
		err := pool.With(ctx, func(c *db.Conn) (err error) {
			got, err = c.Value(ctx, db.NewSQL(c, "SELECT current_setting('bytea_output') || round(extract(epoch FROM current_setting('statement_timeout')::interval) / 3600)"))
			return err
		})
		cancel()
		if want := fmt.Sprint("hex", hours); err != nil || got.String() != want {
			t.Errorf("after step %d: got %v and %v, want %s", i, got, err, want)
		}
	}
}

func TestAnUnreadableAuthorityIsNamedAsTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte("\ufeff-----BEGIN CERTIFICATE-----\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := open("postgres://db/x?sslrootcert=" + url.QueryEscape(path)); !errors.Is(err, errTLSFiles) {
		t.Errorf("got %v", err)
	}
}
