package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestHistoryOfLargeRowsTakesLittleMemory(t *testing.T) {
	scenario{engines: everyEngine, sql: `create table page(id integer primary key, title varchar(9), body {blob}, note text)`}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		const rows = 8
		large := map[string]string{"sqlite": "zeroblob(5000000)", "postgres": "repeat('x', 5000000)::bytea", "mysql": "repeat('x', 5000000)"}[r.db.Engine]
		if r.db.Engine == "mysql" {
			r.db.Exec(`ALTER TABLE page MODIFY note longtext`)
		}
		text := map[string]string{"sqlite": "hex(zeroblob(2500000))"}[r.db.Engine]
		cells := []string{large + ", NULL", "NULL, " + cmp.Or(text, "repeat('x', 5000000)")}
		// An update holds its row twice, which PostgreSQL sends in hex. Garbage would add as much again, or not, by chance.
		env := r.p.Env
		r.p.Env = append(r.p.Env, "GOMEMLIMIT=64MiB")
		updater := r.p.Serve()
		r.p.Env = env
		deleter := r.p.Serve()
		for id := range rows {
			r.db.Exec(fmt.Sprintf(`INSERT INTO page VALUES (%d, 'a', %s)`, id, cells[id%2]))
			updater.OK("update_page", fmt.Sprintf(`{"id": %d, "title": "b"}`, id))
			deleter.OK("delete_page", fmt.Sprintf(`{"id": %d, "confirm": true}`, id))
		}
		faultPeakUnder(t, updater.Pid(), 100)
		reader := r.p.Serve()
		wireEqual(t, "changes", historyOf(reader, `{}`, "op"), strings.TrimSpace(strings.Repeat("delete\nupdate\n", rows)))
		faultPeakUnder(t, reader.Pid(), 100)
	})
}
