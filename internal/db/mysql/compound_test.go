package mysql

import (
	"fmt"
	"testing"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/internal/value"
)

// Each case deletes a row, rehearses an insert, adds another row and commits, whatever those return.
func TestNothingIsKeptOfACompoundStatementThatFails(t *testing.T) {
	db.Register(Engine())
	for name, c := range map[string]struct {
		deleted, rehearsed, added int64
		zone, want                string
	}{
		"all is well":              {1, 1, 7, "UTC", "1 attempts, 1 added: 2,3,7"},
		"in another zone":          {1, 1, 7, "%2B02:00", "1 attempts, 1 added: 2,3,7"},
		"no row is deleted":        {9, 1, 7, "UTC", "2 attempts, 1 added: 1,2,3,7"},
		"nor in another zone":      {9, 1, 7, "%2B02:00", "2 attempts, 1 added: 1,2,3,7"},
		"the delete is refused":    {3, 8, 7, "UTC", "2 attempts, 1 added: 1,2,3,7"},
		"the rehearsal is refused": {1, 2, 7, "UTC", "2 attempts, 1 added: 2,3,7"},
		"the last row is refused":  {1, 1, 2, "UTC", "2 attempts, 0 added: 2,3"},
	} {
		t.Run(name, func(t *testing.T) {
			database := testkit.NewProject(t).Database("mysql")
			if database.Product() != "mariadb" {
				t.Skip("MySQL has compound statements only in stored programs")
			}
			database.Exec(`CREATE TABLE t (id integer PRIMARY KEY, parent integer, FOREIGN KEY (parent) REFERENCES t (id)); INSERT INTO t VALUES (1, NULL), (3, NULL), (2, 3)`)
			pool, err := db.Open(database.DSN + "?time_zone=" + c.zone)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			statement := func(text string, id int64, asApplication bool) *db.SQL {
				s := db.NewSQL(pool, text).Bind(value.Int(id))
				s.AsApplication = asApplication
				return s
			}
			ctx, attempts, added := t.Context(), 0, db.Result{}
			err = pool.Pipelined().Write(ctx, func(conn *db.Conn) error {
				attempts++
				_, _ = conn.ExecSoon(ctx, statement("DELETE FROM t WHERE id = ", c.deleted, true), 1)
				_, _ = conn.Rehearse(ctx, func() error {
					_, err := conn.Exec(ctx, statement("INSERT INTO t SET id = ", c.rehearsed, true))
					return err
				})
				added, _ = conn.Exec(ctx, statement("INSERT INTO t SET id = ", c.added, false))
				return nil
			})
			if got := fmt.Sprintf("%d attempts, %d added: %s", attempts, added.Rows, database.Query("SELECT group_concat(id ORDER BY id) FROM t")); err != nil || got != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}
