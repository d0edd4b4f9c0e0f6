package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const formatOneColumns = "id, format, at, login, client, tool, op, undoes, row_count, table_name, row_key, assigned, old_values, new_values"

// historyFill adds some entries from 1970 to an existing journal. Each column is an SQL expression of
// n, the entry's number, in which | joins texts.
func historyFill(db *testkit.Database, entries int, login, client, table, key, row string) {
	db.Exec(`CREATE TABLE digit (d integer); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)`)
	number, from := "0", ""
	for i := range len(fmt.Sprint(entries - 1)) {
		number, from = fmt.Sprintf("(%s) * 10 + d%d.d", number, i), from+fmt.Sprintf(", digit d%d", i)
	}
	join := func(parts string) string { return "concat(" + strings.ReplaceAll(parts, "|", ",") + ")" }
	db.Exec(fmt.Sprintf(`INSERT INTO postern_changes (`+formatOneColumns+`) SELECT %s, 1, '1970-01-01T00:00:00.000Z', %s, %s, 'create_client', 'create', '', 1, %s, %s, '[]', 'null', %s
		FROM (SELECT %s AS n FROM %s) numbers WHERE n < %d ORDER BY n`,
		join(`'000' | 10000000 + n | '000000000'`), login, client, table, join(key), join(row), number, from[2:], entries))
}

// historyAsWritten gives the entries of historyFill the format, the scope and the lineage that a create has. rep is the SQL of a row's owner.
func historyAsWritten(db *testkit.Database, rep string) {
	lineage := `concat('[{"table":"', table_name, '","row":{"rep":', ` + rep + `, '}}]')`
	db.Exec(`UPDATE postern_changes SET format = 2, assigned = concat('{"scope":[', ` + lineage + `, ']}'), lineage = ` + lineage + ` WHERE format = 1`)
}

const repOfEntry = `CASE WHEN new_values LIKE '%"rep":2}' THEN 2 ELSE 1 END`

func TestFewVisibleEntriesAreFoundByTheirLineage(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		p.MustRun("migrate")
		historyFill(db, 10_000, "'cy'", "'desk'", "'client'", "n + 10 | ''", `'{"id":' | n + 10 | ',"name":"n","rep":' | CASE WHEN n % 2000 = 7 THEN 2 ELSE 1 END | '}'`)
		historyAsWritten(db, repOfEntry)
		db.Exec(`UPDATE postern_changes SET format = 1, assigned = '[]', lineage = '' WHERE row_key IN ('2017', '2018');
			INSERT INTO client VALUES (4017, 'given away since', NULL, 1)`)
		bob := guardedServe(p, "bob")
		bob.OK("create_bill", `{"id": 5, "client_id": 2}`)
		wireEqual(t, "a new entry's lineage", db.Query(`SELECT lineage FROM postern_changes WHERE table_name = 'bill'`),
			`[{"table":"bill","row":{},"via":"client_id"},{"table":"client","row":{"rep":2}}]`)
		for args, want := range map[string]string{`{}`: "5 8017 6017 2017 17", `{"resource": "client"}`: "8017 6017 2017 17", `{"limit": 3}`: "5 8017 6017", `{"user": "cy"}`: "8017 6017 2017 17"} {
			wireEqual(t, args, strings.ReplaceAll(historyOf(bob, args, "key"), "\n", " "), want)
		}
		// The index only narrows the search: an entry that it wrongly calls the caller's is still judged.
		db.Exec(`UPDATE postern_changes SET lineage = '[{"table":"client","row":{"rep":2}}]' WHERE row_key = '20'; UPDATE postern_changes SET lineage = 'damaged' WHERE row_key = '17'`)
		wireEqual(t, "with wrong lineages", historyOf(bob, `{"resource": "client"}`, "key"), "8017\n6017\n2017\n17")
	})
}

func TestMigrateAddsTheLineageToAnOlderJournal(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		p.MustRun("migrate")
		dropIndex(db, "postern_changes_5")
		db.Exec(`ALTER TABLE postern_changes DROP COLUMN lineage`)
		s := guardedServe(p, "ana")
		before := s.OK("update_client", `{"id": 1, "name": "before"}`).Get("change_id")
		wireHas(t, p.MustRun("migrate"), "now has postern_changes.lineage")
		wireLacks(t, p.MustRun("migrate"), "lineage")
		s.OK("update_client", `{"id": 3, "name": "after"}`)
		wireEqual(t, "lineages", db.Query(`SELECT row_key, lineage FROM postern_changes ORDER BY id`),
			`1|[{"table":"client","row":{"rep":1}}]`+"\n"+`3|[{"table":"client","row":{"rep":1}}]`)
		wireEqual(t, "changes", historyOf(s, `{}`, "key"), "3\n1")
		s.OK("undo_change", `{"change_id": `+string(before)+`, "confirm": true}`)
		dropIndex(db, "postern_changes_5") // which fails unless it is there
	})
}

func TestMigrateIndexesTheEntriesOfTheFirstRelease(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		historyShop(p, db)
		p.MustRun("migrate")
		// Even entries are of clients. Odd ones are of bills, whose parents that release did not record.
		historyFill(db, 60_000, "CASE WHEN n = 1001 THEN 'bob' ELSE 'cy' END", "'desk'", "CASE WHEN n % 2 = 0 THEN 'client' ELSE 'bill' END", "n + 10 | ''",
			`'{"id":' | n + 10 | CASE WHEN n % 2 = 1 THEN ',"client_id":2}' WHEN n % 20000 = 8 THEN ',"rep":2}' ELSE ',"rep":1}' END`)
		db.Exec(`UPDATE postern_changes SET new_values = 'damaged' WHERE row_key = '10'; UPDATE postern_changes SET table_name = 'gone' WHERE row_key = '12'`)
		bob := guardedServe(p, "bob")
		if page := bob.OK("list_changes", `{}`); page.Get("next_cursor") == "" {
			t.Fatalf("one page passed over all the entries, so this shows nothing: %s", page)
		}
		wireHas(t, p.MustRun("migrate"), "now has a lineage for 59999 older entries")
		wireLacks(t, p.MustRun("migrate"), "lineage")
		wireEqual(t, "lineages", db.Query(`SELECT lineage FROM postern_changes WHERE row_key IN ('10', '11', '12', '14', '18') ORDER BY id`), strings.Join([]string{
			``, `[{"table":"bill","row":{}}]`, `[{"table":"gone","row":{}}]`, `[{"table":"client","row":{"rep":1}}]`, `[{"table":"client","row":{"rep":2}}]`,
		}, "\n"))
		for args, want := range map[string]string{`{}`: "40018 20018 1011 18", `{"resource": "client"}`: "40018 20018 18", `{"resource": "bill"}`: "1011"} {
			wireEqual(t, args, strings.ReplaceAll(historyOf(bob, args, "key"), "\n", " "), want)
			wireLacks(t, string(bob.OK("list_changes", args)), "next_cursor")
		}
		wireEqual(t, "for level all", historyOf(guardedServe(p, "root"), `{"resource": "bill", "limit": 2}`, "key"), "60009\n60007")
	})
}

// Each table's entries must be read to be judged, which for all of them is more work than any page may do.
func TestASearchOfManyTablesComesToTheLineages(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE client (id int PRIMARY KEY, rep integer); INSERT INTO client VALUES (2, 2)`)
		tables, fields, scopes := []string{"client"}, guardedFields("client", "id integer"), `"client": {"owner_column": "rep"}`
		for i := range 7 {
			table := fmt.Sprint("part", i)
			db.Exec(`CREATE TABLE ` + table + ` (id int PRIMARY KEY, client_id integer, FOREIGN KEY (client_id) REFERENCES client (id))`)
			tables, fields = append(tables, table), fields+guardedFields(table, "id integer", `client_id integer "references": "client.id"`)
			scopes += fmt.Sprintf(`, %q: {"via": "client_id"}`, table)
		}
		guardedManifest(p, guardedUsers+`"fields": {`+fields+`}, "scope": {`+scopes+`},`, "", tables...)
		p.MustRun("migrate")
		historyFill(db, 30_000, "CASE WHEN n = 3 THEN 'bob' ELSE 'cy' END", "'desk'", "concat('part', n % 7)", "n | ''", `'{"id":' | n | ',"client_id":2}'`)
		bob, found, pages := guardedServe(p, "bob"), 0, 0
		for cursor := testkit.JSON("null"); cursor != "" && pages < 20; pages++ {
			page := bob.OK("list_changes", `{"cursor": `+string(cursor)+`}`)
			found, cursor = found+page.Get("changes").Len(), page.Get("next_cursor")
		}
		if found != 1 || pages < 2 || pages > 5 {
			t.Errorf("with no lineages, got %d changes in %d pages, want 1 in 2 to 5", found, pages)
		}
		p.MustRun("migrate")
		wireEqual(t, "changes", historyOf(bob, `{}`, "key"), "3")
		wireLacks(t, string(bob.OK("list_changes", `{}`)), "next_cursor")
	})
}

func TestMigrateOnlyAdvisesAnAccountThatMayNotIndexTheJournal(t *testing.T) {
	eachServer(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(migrateSchema)
		dsn := restrictedAccount(t, db)
		migrateManifest(p, fmt.Sprintf(`"main": %q`, dsn), dsn)
		db.Exec(strings.ReplaceAll(p.MustRun("migrate", "--print"), "-- GRANT", "GRANT"))
		dropIndex(db, "postern_changes_5")
		db.Exec(`ALTER TABLE postern_changes DROP COLUMN lineage`)
		p.Serve().OK("create_note", `{"id": 7}`)
		_, advice, found := strings.Cut(p.MustRun("migrate"), "would list changes faster if its owner ran: ")
		if !found {
			t.Fatal("migrate gave no SQL for the owner")
		}
		ddl, _, _ := strings.Cut(advice, "\n")
		db.Exec(ddl)
		wireHas(t, p.MustRun("migrate"), "if an account that may UPDATE postern_changes ran")
		wireEqual(t, "filled in", db.Query(`SELECT count(*) FROM postern_changes WHERE lineage <> ''`), "0")
		wireHas(t, p.MustRun("migrate", "--db", db.DSN, "--only", "main"), "now has a lineage for 1 older")
	})
}

func dropIndex(db *testkit.Database, name string) {
	db.Exec("DROP INDEX " + name + map[string]string{"mysql": " ON postern_changes"}[db.Engine])
}

// BenchmarkHistory times list_changes on a migrated journal of 1,000,000 entries in format 1. An operation is all the calls
// that it takes to get 50 entries, or to come to the end.
func BenchmarkHistory(b *testing.B) {
	b.Setenv("POSTERN_TEST_SHARED", "")
	analyze := map[string]string{"sqlite": "SELECT 1", "postgres": "VACUUM ANALYZE", "mysql": "OPTIMIZE TABLE postern_changes"}
	for _, engine := range testkit.Engines {
		b.Run(engine, func(b *testing.B) {
			p := testkit.NewProject(b)
			db := p.Database(engine)
			historyShop(p, db)
			p.MustRun("migrate")
			rare := func(rest int, one, others string) string {
				return fmt.Sprintf("CASE WHEN n %% 100000 = %d THEN %s ELSE %s END", rest, one, others)
			}
			historyFill(db, 1_000_000, rare(1, "'rare'", "concat('user', n % 20)"), rare(5, "'rare'", "concat('app', n % 3)"), rare(3, "'tag'", "'client'"), "n % 250000",
				`'{"id":' | n % 250000 | ',"name":"A customer of long standing","email":"someone@shop.example","rep":' | `+rare(4, "2", "1")+` | '}'`)
			began := time.Now()
			p.MustRun("migrate")
			b.Logf("migrate gave the entries their lineages in %v", time.Since(began))
			db.Exec(analyze[engine])
			for _, c := range []struct {
				name, user, args string
				want             int
			}{
				{"first", "ana", ``, 50}, {"late", "ana", `"until": "1970-01-01T09:32:40Z",`, 50},
				{"user", "ana", `"user": "rare",`, 10}, {"common_user", "ana", `"user": "user7",`, 50}, {"client", "ana", `"client": "rare",`, 10},
				{"table", "ana", `"resource": "tag",`, 10}, {"row", "ana", `"resource": "client", "key": 77,`, 4},
				{"time", "ana", `"since": "1970-01-01T09:32:40Z", "until": "1970-01-01T09:32:41Z",`, 50},
				{"few_visible", "bob", `"resource": "client",`, 10},
			} {
				b.Run(c.name, func(b *testing.B) {
					s, calls := guardedServe(p, c.user), 0
					defer s.Close()
					s.OK("list_changes", `{"user": "nobody"}`)
					for b.Loop() {
						found := 0
						for cursor := testkit.JSON("null"); cursor != "" && found < 50; calls++ {
							page := s.OK("list_changes", `{`+c.args+`"cursor": `+string(cursor)+`}`)
							found, cursor = found+page.Get("changes").Len(), page.Get("next_cursor")
						}
						if found != c.want {
							b.Fatalf("got %d entries, want %d", found, c.want)
						}
					}
					b.ReportMetric(float64(calls)/float64(b.N), "calls/op")
					b.ReportMetric(float64(b.Elapsed())/float64(time.Millisecond)/float64(calls), "ms/call")
				})
			}
			b.Run("write", func(b *testing.B) {
				s := guardedServe(p, "ana")
				defer s.Close()
				write := func(b *testing.B) {
					for b.Loop() {
						s.OK("update_client", fmt.Sprintf(`{"id": 1, "name": "%d"}`, time.Now().UnixMicro()))
					}
				}
				s.OK("update_client", `{"id": 1, "name": "warm"}`)
				b.Run("five_indexes", write)
				for i := 2; i <= 5; i++ {
					dropIndex(db, fmt.Sprint("postern_changes_", i))
				}
				s.OK("update_client", `{"id": 1, "name": "warm"}`)
				b.Run("one_index", write)
			})
		})
	}
}
