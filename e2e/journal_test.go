package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// onEachEngine starts the scenario on each of its engines, and leaves the steps to test.
func (sc scenario) onEachEngine(t *testing.T, test func(*testing.T, *scenarioRun)) {
	t.Parallel()
	for engine := range strings.FieldsSeq(sc.engines) {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, sc.start(t, engine))
		})
	}
}

func TestAParentThatChangesHandsStopsTheWrite(t *testing.T) {
	scenario{engines: "postgres mysql", sql: memoTables, users: twoUsers}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		s := guardedServe(r.p, "u2")
		for _, call := range [][2]string{
			{"update_memo", `{"id": 1, "body": "late"}`}, {"create_memo", `{"id": 2, "account_id": 2}`}, {"delete_memo", `{"id": 1, "confirm": true}`},
			{"import_memo", `{"rows": [{"id": 2, "account_id": 2}]}`},
		} {
			r.db.Exec(`UPDATE account SET user_id = 2 WHERE id = 2`)
			r.db.Exec(`BEGIN; UPDATE account SET user_id = 1 WHERE id = 2`)
			var calling sync.WaitGroup
			var result testkit.Result
			calling.Go(func() { result = s.Call(call[0], call[1]) })
			awaitBlocked(t, r.db, 1)
			r.db.Exec(`COMMIT`)
			calling.Wait()
			wireHas(t, result.Text, "found")
			guardedSame(t, "after "+call[0], r.db.Query(`SELECT id, body FROM memo`), "1|theirs only")
		}
	})
}

func TestParallelUpdatesAreJournaledInOrder(t *testing.T) {
	scenario{engines: everyEngine, sql: `create table counter(id integer primary key, n integer); insert into counter values (1,0)`}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		const writers, each = 6, 10
		var writing sync.WaitGroup
		for w := range writers {
			s := r.p.Serve()
			writing.Go(func() {
				for i := range each {
					args := fmt.Sprintf(`{"id": 1, "n": %d%s}`, w*each+i+1, []string{"", fmt.Sprintf(`, "idempotency_key": "%d %d"`, w, i)}[i%2])
					first := s.OK("update_counter", args)
					if i%2 == 1 {
						guardedSame(t, "a replay", s.OK("update_counter", args), string(first))
					}
				}
			})
		}
		writing.Wait()
		entries, last := strings.Split(r.db.Query(`SELECT old_values, new_values FROM postern_changes ORDER BY id`), "\n"), testkit.JSON("0")
		for _, entry := range entries {
			old, next, _ := strings.Cut(entry, "|")
			wireEqual(t, "what an entry replaced", testkit.JSON(old).Get("n"), last)
			last = testkit.JSON(next).Get("n")
		}
		wireEqual(t, "entries", len(entries), writers*each)
	})
}

func TestAnEntryGrowsWithTheChange(t *testing.T) {
	scenario{
		engines: everyEngine, fields: `{"page": {"card": {"mask": "last4", "expose": true}, "photo": {"expose": true, "pii": false}}}`,
		sql: `create table page(id integer primary key, title varchar(9), body text, card text, photo {blob}, deleted_at {datetime})`,
	}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		long := strings.Repeat("é", 30_000) + "1234"
		s := r.p.Serve()
		s.OK("create_page", fmt.Sprintf(`{"id": 1, "title": "a", "body": %q, "card": %[1]q, "photo": %q}`, long, strings.Repeat("AAAA", 10_000)))
		small := undoID(s.OK("update_page", `{"id": 1, "title": "b"}`))
		soft := undoID(s.OK("delete_page", `{"id": 1, "confirm": true}`))
		guardedSame(t, "large entries", r.db.Query(`SELECT op FROM postern_changes WHERE octet_length(assigned) + octet_length(old_values) + octet_length(new_values) > 2000`), "create")
		before := s.OK("list_changes", `{"limit": 1}`).Get("changes.0.before")
		wireHas(t, before.Get("body").Str(), "éé…[cut, 60004 bytes in all]")
		guardedSame(t, "a masked and a binary cell", before.Get("card")+before.Get("photo"), `"***"{"bytes":30000}`)
		s.OK("undo_change", undoArgs(soft))

		s.OK("undo_change", undoArgs(undoID(s.OK("update_page", `{"id": 1, "body": "short"}`))))
		s.OK("undo_change", undoArgs(small))
		guardedSame(t, "the row", r.db.Query(`SELECT title, body FROM page`) == "a|"+long, "true")
	})
}

// tenantTables has rows of two tenants, of which row security shows any account but the owner's only the first.
const tenantTables = `create table folder(id integer primary key, tenant integer, name text);
	create table doc(id integer primary key, tenant integer, folder_id integer references folder on delete cascade, body text);
	insert into folder values (1,1,'a'), (2,1,'b'); insert into doc values (1,1,1,'ours'), (2,2,2,'theirs only'), (3,1,NULL,'moves'), (4,2,NULL,'theirs only');
	alter table doc enable row level security; create policy tenant on doc using (exists (select where doc.tenant = 1));
	create policy sane on doc as restrictive using (id > 0)`

func TestRowSecurityHoldsInHistoryAndCascades(t *testing.T) {
	scenario{engines: "postgres", sql: tenantTables, tools: `{"delete_folder": {"allow_cascade": true}}`}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		owner := r.p.Serve()
		r.p.MustRun("migrate")
		role, dsn := r.db.PostgresRole()
		r.db.Exec(`GRANT ALL ON ALL TABLES IN SCHEMA public TO ` + role)
		for _, call := range [][2]string{
			{"update_doc", `{"id": 1, "body": "ours still"}`}, {"update_doc", `{"id": 2, "body": "still theirs only"}`},
			{"update_doc", `{"id": 3, "body": "soon theirs only"}`}, {"delete_doc", `{"id": 4, "confirm": true}`},
		} {
			owner.OK(call[0], call[1])
		}
		r.db.Exec(`UPDATE doc SET tenant = 2 WHERE id = 3; INSERT INTO doc VALUES (4, 1, NULL, 'reused')`)
		tenant := r.p.Serve(testkit.Args("--db", dsn))
		guardedSame(t, "the tenant's history", historyOf(tenant, `{}`, "key after"), `1 {"body":"ours still"}`)
		guardedSame(t, "the owner's", owner.OK("list_changes", `{}`).Get("changes").Len(), "4")
		guardedLacks(t, "the audit", r.p.MustRun("audit", "--db", dsn), "theirs only")

		tenant.Refused("delete_folder", `{"id": 2, "dry_run": true}`, "row security")
		made := undoID(tenant.OK("create_folder", `{"id": 3}`))
		r.db.Exec(`INSERT INTO doc VALUES (5, 2, 3, 'theirs only')`)
		tenant.Refused("undo_change", undoArgs(made), "row security")
		cascade := undoID(tenant.OK("delete_folder", `{"id": 1, "confirm": true}`))
		guardedSame(t, "a deleted row's history", historyOf(tenant, `{"resource": "doc", "key": 1}`, "op"), "delete\nupdate")
		tenant.OK("undo_change", undoArgs(cascade))
		guardedSame(t, "docs", r.db.Query(`SELECT count(*) FROM doc`), "5")
		guardedLacks(t, "the transcript", tenant.Transcript(), "theirs only")
	})
}

func TestADeleteWhoseCascadeMayBeHidden(t *testing.T) {
	scenario{engines: "mysql", sql: `create table folder(id integer primary key); insert into folder values (1);
		create table doc(id integer primary key, folder_id integer, foreign key (folder_id) references folder(id) on delete cascade); insert into doc values (1,1)`}.onEachEngine(t, func(t *testing.T, r *scenarioRun) {
		r.p.MustRun("migrate")
		account, dsn := r.db.MySQLAccount("USAGE")
		for _, table := range []string{"folder", "postern_changes", "postern_undos"} {
			r.db.Exec(`GRANT SELECT, INSERT, UPDATE, DELETE ON ` + table + ` TO ` + account)
		}
		s := r.p.Serve(testkit.Args("--db", dsn))
		s.Refused("delete_folder", `{"id": 1, "dry_run": true}`, "GRANT REFERENCES")
		s.Refused("undo_change", undoArgs(undoID(s.OK("create_folder", `{"id": 2}`))), "GRANT REFERENCES")
		guardedSame(t, "docs", r.db.Query(`SELECT count(*) FROM doc`), "1")
	})
}
