package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// BenchmarkUpdateMany sets a field in every row of a table, undoes that, and runs the bare UPDATE beside them.
func BenchmarkUpdateMany(b *testing.B) {
	for _, engine := range testkit.Engines {
		for _, n := range []int{1000, 10000} {
			b.Run(fmt.Sprintf("%s/%d", engine, n), func(b *testing.B) {
				p := testkit.NewProject(b)
				db, rows := p.Database(engine), make([]string, n)
				for i := range rows {
					rows[i] = fmt.Sprintf("(%d, 1, 'open', 'The printer on floor %[1]d is out of paper', 12.50, '2024-01-01 10:00:00')", i+1)
				}
				db.Exec(`CREATE TABLE ticket (id integer PRIMARY KEY, owner_id integer, status varchar(9), title varchar(60), fee decimal(10,2), seen {datetime});
					CREATE INDEX ticket_status ON ticket (owner_id, status); INSERT INTO ticket VALUES ` + strings.Join(rows, ","))
				guardedManifest(p, guardedUsers+`"scope": {"ticket": {"owner_column": "owner_id"}}, "fields": {`+
					guardedFields("ticket", "id integer", "status varchar(9)", "title varchar(60)", "fee decimal(10,2)", "seen datetime")+`},`,
					`{"id": "close", "verb": "update_many", "entity": "ticket", "program": "Data", "max_rows": 10000},`, "ticket")
				p.MustRun("migrate")
				s, spent := guardedServe(p, "ana"), map[string]time.Duration{}
				timed := func(unit string, work func()) {
					start := time.Now()
					work()
					spent[unit] += time.Since(start)
				}
				for b.Loop() {
					var id string
					timed("update-ms", func() {
						id = undoID(s.OK("close", fmt.Sprintf(`{"filters": {"status": "open"}, "set": {"status": "closed"}, "expect_count": %d, "confirm": true}`, n)))
					})
					timed("undo-ms", func() { s.OK("undo_change", undoArgs(id)) })
					timed("bare-ms", func() { db.Exec(`UPDATE ticket SET status = 'closed' WHERE owner_id = 1 AND status = 'open'`) })
					db.Exec(`UPDATE ticket SET status = 'open'`)
				}
				for unit, d := range spent {
					b.ReportMetric(d.Seconds()*1000/float64(b.N), unit)
				}
				sizeReportPeak(b, s)
			})
		}
	}
}
