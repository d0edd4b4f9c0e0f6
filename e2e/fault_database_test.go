package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// faultTable makes the table memo, with one row.
func faultTable(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE memo (id integer PRIMARY KEY, body text); INSERT INTO memo VALUES (0, 'first')`)
	guardedManifest(p, `"fields": {`+guardedFields("memo", "id integer", "body text")+`},`,
		`{"id": "import_memo", "verb": "import", "entity": "memo", "program": "Data", "max_rows": 10000},`, "memo")
}

// faultKept checks how many rows were added to memo, and that the journal counts the same.
func faultKept(t *testing.T, db *testkit.Database, rows int) {
	t.Helper()
	guardedSame(t, "new rows, and those in the journal", db.Query(`SELECT count(*) - 1, (SELECT sum(row_count) FROM postern_changes) FROM memo`),
		fmt.Sprintf("%d|%[1]d", rows))
}

// The server goes away at each packet of a write in turn, in either direction.
func TestFaultServerLostAtEveryPacket(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		faultTable(p, db)
		u, err := url.Parse(db.DSN)
		reloadMust(t, err)
		relay := newRelay(t, u.Host)
		u.Host = relay.addr
		relay.listen(true)
		s := p.Serve(testkit.Args("--db", u.String()))
		id, outcomes := 0, map[string]int{}
		next := func() string {
			id++
			return fmt.Sprintf(`{"id": %d, "idempotency_key": "k%[1]d"}`, id)
		}
		s.OK("create_memo", next())
		// A check of the schema or of the connection can shift the packets, so that a sweep misses the commit.
		for sweep := 0; sweep < 5 && len(outcomes) < 3; sweep++ {
			for packet := int64(1); ; packet++ {
				s.OK("create_memo", next())
				args := next()
				relay.fuse.Store(packet)
				r := s.Call("create_memo", args)
				if relay.fuse.Swap(0) > 0 {
					break
				}
				relay.listen(true)
				kept := db.Query(fmt.Sprintf(`SELECT count(*) FROM memo WHERE id = %d`, id)) == "1"
				switch {
				case r.IsError && strings.Contains(r.Text, "may or may not have been kept"):
					outcomes[fmt.Sprint("unknown, and kept: ", kept)]++
				case r.IsError && strings.Contains(r.Text, "cannot be reached") && strings.Contains(r.Text, "Nothing was written") && !kept:
					outcomes["refused"]++
				default:
					t.Errorf("cut at packet %d, kept: %t, and the reply is %s", packet, kept, r.Raw)
				}
				wireLacks(t, r.Text, "127.0.0.1", "EOF")
				s.OK("create_memo", args)
			}
		}
		if len(outcomes) < 3 {
			t.Errorf("want a cut before the commit, of the commit, and of its answer; got %v", outcomes)
		}
		faultKept(t, db, id)
	})
}

func TestFaultLockedDatabase(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		faultTable(p, db)
		patient := p.Serve()
		patient.OK("create_memo", `{"id": 1}`)
		p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=1")
		if db.Engine == "sqlite" {
			p.Env = append(p.Env, "POSTERN_DB="+db.DSN+"?_pragma=busy_timeout(3600000)") // so only the call's time-out can end the wait
		}
		s := p.Serve()
		lock := map[string][2]string{
			"sqlite":   {"BEGIN EXCLUSIVE", "COMMIT"},
			"postgres": {"BEGIN; LOCK TABLE memo", "COMMIT"},
			"mysql":    {"LOCK TABLES memo WRITE", "UNLOCK TABLES"},
		}[db.Engine]
		db.Exec(lock[0])
		calls := []*testkit.Pending{s.Start("tools/call", `{"name": "list_memo"}`)}
		for id := 10; id < 14; id++ { // on SQLite, some run out of time behind the others
			calls = append(calls, s.Start("tools/call", fmt.Sprintf(`{"name": "create_memo", "arguments": {"id": %d}}`, id)))
		}
		for _, call := range calls {
			initMentions(t, string(call.Wait().Raw), `"isError":true`, "locked by other work", "othing was written")
		}
		waiting := patient.Start("tools/call", `{"name": "create_memo", "arguments": {"id": 2}}`)
		patient.Tools()
		db.Exec(lock[1])
		initMentions(t, string(waiting.Wait().Raw), "change_id")
		guardedSame(t, "rows", s.OK("list_memo", "").Get("total"), "3")
		faultKept(t, db, 2)
	})
}

// In SQLite's default journal mode, a reader lets a write begin, and keeps it from committing.
func TestFaultSQLiteReaderBlocksTheCommit(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("sqlite")
	faultTable(p, db)
	s := p.Serve(testkit.Args("--db", db.DSN+"?_pragma=busy_timeout(50)"))
	db.Exec(`BEGIN; SELECT * FROM memo`)
	s.Refused("create_memo", `{"id": 1}`, "locked by other work", "Nothing was written")
	db.Exec(`COMMIT`)
	s.OK("create_memo", `{"id": 1}`)
	faultKept(t, db, 1)
}

func TestFaultColumnOrTableDropped(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		faultTable(p, db)
		s := p.Serve()
		s.OK("create_memo", `{"id": 1, "body": "x"}`)
		for i, change := range [][3]string{
			{`ALTER TABLE memo DROP COLUMN body`, `ALTER TABLE memo ADD COLUMN body text`, `no longer has the column of the field "body"`},
			{`ALTER TABLE memo RENAME TO aside`, `ALTER TABLE aside RENAME TO memo`, `has no table "memo"`},
		} {
			calls := [][2]string{
				{"read_memo", `{"id": 0}`}, {"list_memo", `{}`}, {"list_memo", `{"filters": {"body": "body"}, "columns": ["id"]}`},
				{"create_memo", fmt.Sprintf(`{"id": %d, "body": "x"}`, 2+i)},
			}
			s.OK("read_memo", `{"id": 0}`) // its statement is now prepared, and the schema fresh
			db.Exec(change[0])
			for j, call := range calls {
				if i == 0 && j < 2 { // which do not name the column
					if result := s.Call(call[0], call[1]); result.IsError || !strings.Contains(result.Text, "no longer has the column") {
						t.Errorf("%s without the column: %s", call[0], result.Text)
					}
					continue
				}
				wireLacks(t, s.Refused(call[0], call[1], change[2], "postern lint"), "SELECT", "INSERT")
			}
			db.Exec(change[1])
			for _, call := range slices.Backward(calls) { // a write sees the schema at once, and a read within a second
				s.OK(call[0], call[1])
			}
		}
		faultKept(t, db, 3)
	})
}

func TestFaultLockKeepsAWriteThatAwaitsApproval(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	db := p.Database("postgres")
	db.Exec(`CREATE TABLE note (id {serial}, owner_id INTEGER, team_id INTEGER, body TEXT, phone TEXT, hits INTEGER DEFAULT 0)`)
	approvalEdit(p)
	id := approvalAsk(t, p.Serve(), "create_note", approvalCreate)
	db.Exec(`BEGIN; LOCK TABLE note`)
	p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=1")
	approvalFails(t, p, "locked by other work", id)
	db.Exec(`COMMIT`)
	p.Env = append(p.Env, "POSTERN_QUERY_TIMEOUT_SECONDS=")
	p.MustRun("approve", id)
	guardedSame(t, "rows", db.Query(approvalRows), "1")
}
