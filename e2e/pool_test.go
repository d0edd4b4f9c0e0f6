package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

func TestBlockedUserLeavesRoom(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		server, token := p.ServeHTTP(), tokenIssue(p, "ana")
		ben := server.Connect(tokenIssue(p, "ben"))
		lockFirstNote(db)
		const sent, stay = 50, 4 + 32
		replies := make(chan string, sent)
		var all sync.WaitGroup
		for range sent {
			all.Go(func() {
				replies <- string(server.Post(token, `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "bump", "arguments": `+approvalBump+`}}`).Body)
			})
		}
		for range sent - stay {
			wireHas(t, <-replies, `"isError":true`, "Too many of your calls are waiting")
		}
		ben.OK("list_note", tokenList)
		if db.Engine != "sqlite" {
			ben.OK("create_note", approvalCreate)
		}
		db.Exec("COMMIT")
		all.Wait()
		close(replies)
		made := 0
		for reply := range replies {
			if strings.Contains(reply, "change_id") {
				made++
			}
		}
		guardedSame(t, "the calls that were kept", db.Query("SELECT hits FROM note WHERE id = 1"), fmt.Sprint(made))
		if made < 1+32 {
			t.Errorf("only %d of the calls that waited were made", made)
		}
	})
}

func TestPoolSizeBoundsEveryConnection(t *testing.T) {
	eachRecheck(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		recheckInOneDatabase(p, db)
		holder := tokenHolder(p, tokenIssue(p, "ana"))
		holder.Env = append(holder.Env, "POSTERN_POOL_SIZE=3")
		s := holder.Serve()
		var calls []*testkit.Pending
		for i := range 200 {
			if i%4 == 0 {
				calls = append(calls, recheckStart(s, "bump", approvalBump))
			} else {
				calls = append(calls, recheckStart(s, "list_note", tokenList))
			}
		}
		for _, call := range calls {
			wireLacks(t, string(call.Wait().Raw), `"isError"`, `"error"`)
		}
		count := map[string]string{
			"postgres": "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'",
			"mysql":    "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()",
		}[db.Engine]
		if count == "" {
			return
		}
		open := func() int { return testkit.JSON(db.Query(count)).Int() }
		if n := open(); n > 3 {
			t.Errorf("%d connections are open", n)
		}
		pollUntil(t, 30*time.Second, "the spare connections close", func() bool { return open() <= 2 })
	})
}

func TestChangedDSNFailsNoCall(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	use := func(file string) {
		recheckEdit(p, `"database": "main",`, `"connections": {"main": "`+file+`"},`)
	}
	const notes = `CREATE TABLE note (id INTEGER PRIMARY KEY, owner_id INTEGER, team_id INTEGER, body TEXT, phone TEXT, hits INTEGER);
		INSERT INTO note VALUES (1, 1, 1, '%s', NULL, 0)`
	old := p.SQL("old.db", fmt.Sprintf(notes, "in the old"))
	p.SQL("new.db", fmt.Sprintf(notes, "in the new"))
	use("old.db")
	s := p.Serve()
	old.Exec("BEGIN EXCLUSIVE")
	var calls []*testkit.Pending
	for range 30 {
		calls = append(calls, recheckStart(s, "list_note", tokenList))
	}
	awaitBlocked(t, old, 1)
	use("new.db")
	s.WaitStderr("reloaded the manifest")
	wireHas(t, string(s.OK("list_note", tokenList)), "in the new")
	old.Exec("COMMIT")
	for _, call := range calls {
		wireHas(t, string(call.Wait().Raw), `"structuredContent":{"total":1`)
	}
}
