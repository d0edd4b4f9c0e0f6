package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

func crashTable(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE fact (id integer PRIMARY KEY, batch integer, a integer, b integer, c integer)`)
	guardedManifest(p, `"fields": {`+guardedFields("fact", "id integer", "batch integer", "a integer", "b integer", "c integer")+`},`,
		`{"id": "import_fact", "verb": "import", "entity": "fact", "program": "Data"},`, "fact")
}

func TestCrashKeepsEveryAcknowledgedWrite(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		crashTable(p, db)
		const importRows, callsPerRound = 40, 8
		rounds := 15
		if db.Engine == "sqlite" {
			rounds = 100
		}
		r, batch, interrupted := rand.New(rand.NewPCG(1, 6)), 0, 0
		var acknowledged []string
		for range rounds {
			s := p.Serve()
			var calls []*testkit.Pending
			started := time.Now()
			for range callsPerRound {
				batch++
				rows := make([]string, importRows)
				for i := range rows {
					rows[i] = fmt.Sprintf(`{"id": %d, "batch": %d}`, batch*importRows+i, batch)
				}
				call := `{"name": "create_fact", "arguments": ` + rows[0] + `}`
				if batch%2 == 0 {
					call = `{"name": "import_fact", "arguments": {"rows": [` + strings.Join(rows, ",") + `]}}`
				}
				calls = append(calls, s.Start("tools/call", call))
			}
			killAmidWrites(s, r, started)
			answered := 0
			for line := range strings.Lines(s.Transcript()) {
				reply := testkit.JSON(line)
				if strings.HasSuffix(line, "\n") && slices.ContainsFunc(calls, func(call *testkit.Pending) bool { return call.ID == reply.Get("id") }) {
					if reply.Get("result.structuredContent") == "" {
						t.Fatalf("a write failed: %s", line)
					}
					acknowledged, answered = append(acknowledged, undoID(reply.Get("result.structuredContent"))), answered+1
				}
			}
			if answered < callsPerRound {
				interrupted++
			}
		}
		t.Logf("%d of %d kills met unfinished writes; %d writes were acknowledged", interrupted, rounds, len(acknowledged))
		if interrupted == 0 || len(acknowledged) < rounds {
			t.Error("the kills did not come in the middle of writes")
		}
		entries := strings.Fields(db.Query(`SELECT id FROM postern_changes`))
		for _, id := range acknowledged {
			if !slices.Contains(entries, id) {
				t.Errorf("the acknowledged write %s is lost", id)
			}
		}
		guardedSame(t, "partial imports", db.Query(fmt.Sprintf(
			`SELECT batch FROM fact GROUP BY batch HAVING count(*) <> CASE WHEN batch %% 2 = 0 THEN %d ELSE 1 END`, importRows)), "")
		sorted := func(query string) []string { return slices.Sorted(strings.FieldsSeq(db.Query(query))) }
		if rows, journaled := sorted(`SELECT id FROM fact`), sorted(`SELECT row_key FROM postern_changes UNION ALL SELECT row_key FROM postern_change_rows`); !slices.Equal(rows, journaled) {
			t.Errorf("the table's %d rows are not the journal's %d", len(rows), len(journaled))
		}
		guardedSame(t, "rows by the entries' counts", db.Query(`SELECT sum(row_count) FROM postern_changes`), db.Query(`SELECT count(*) FROM fact`))
		if db.Engine == "sqlite" {
			guardedSame(t, "the file", db.Query(`PRAGMA integrity_check`), "ok")
		}
		p.Serve().OK("undo_change", undoArgs(acknowledged[len(acknowledged)-1]))
	})
}

func TestTwoServersAndTheApplicationShareASQLiteFile(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"wal", "delete"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			const writes = 60
			p := testkit.NewProject(t)
			db := p.Database("sqlite")
			guardedSame(t, "the mode", db.Query(`PRAGMA journal_mode = `+mode), mode)
			crashTable(p, db)
			db.Exec(`INSERT INTO fact VALUES (0, 0, 0, 0, 0)`)
			var wg sync.WaitGroup
			for n, column := range []string{"a", "b"} {
				s := p.Serve()
				wg.Go(func() {
					for i := 1; i <= writes; i++ {
						for _, result := range []testkit.Result{
							s.Call("update_fact", fmt.Sprintf(`{"id": 0, %q: %d}`, column, i)),
							s.Call("create_fact", fmt.Sprintf(`{"id": %d}`, 2*i+n)), s.Call("list_fact", `{"limit": 5}`),
						} {
							if result.IsError || result.Err != nil {
								t.Errorf("a call failed: %s", result.Raw)
							}
						}
					}
				})
			}
			done, increments := make(chan struct{}), 0
			go func() { wg.Wait(); close(done) }()
			pace := time.NewTicker(5 * time.Millisecond)
			defer pace.Stop()
			for running := true; running; increments++ {
				db.Exec(`UPDATE fact SET c = c + 1 WHERE id = 0`)
				select {
				case <-done:
					running = false
				case <-pace.C:
				}
			}
			guardedSame(t, "the shared row", db.Query(`SELECT a, b, c FROM fact WHERE id = 0`), fmt.Sprintf("%d|%[1]d|%d", writes, increments))
			guardedSame(t, "rows and entries", db.Query(`SELECT count(*) - 1, (SELECT count(*) FROM postern_changes) FROM fact`), fmt.Sprintf("%d|%d", 2*writes, 4*writes))
			guardedSame(t, "the mode", db.Query(`PRAGMA journal_mode`), mode)
		})
	}
}
