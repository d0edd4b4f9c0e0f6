package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// importTool returns a spec for guardedManifest. more is further members, each followed by a comma.
func importTool(table, more string) string {
	return fmt.Sprintf(`{"id": "import_%s", "verb": "import", "entity": %[1]q, "program": "Data", %s "max_rows": 10000},`, table, more)
}

const importLedgerTools = `
	{"id": "import_entry", "verb": "import", "entity": "entry", "program": "Ledger", "roles": ["owner", "bookkeeper"],
		"totals_by": ["currency_code"], "duplicate_key": ["booked_on", "amount"]},
	{"id": "import_line", "verb": "import", "entity": "line", "program": "Ledger", "max_rows": 5, "duplicate_key": ["amount"]},`

// importRows returns the member "rows", with row(1) to row(n).
func importRows(n int, row func(i int) string) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = row(i + 1)
	}
	return `"rows": [` + strings.Join(rows, ",") + `]`
}

// importFaults checks that a refusal has a line for exactly these rows. Each is a number, and then words of its line.
func importFaults(t *testing.T, refusal string, rows ...string) {
	t.Helper()
	lines := strings.Split(refusal, "\n")[1:]
	if len(lines) != len(rows) {
		t.Fatalf("want the rows %q, got\n%s", rows, refusal)
	}
	for i, row := range rows {
		if number, words, _ := strings.Cut(row, " "); !strings.HasPrefix(lines[i], "Row "+number+": ") || !strings.Contains(lines[i], words) {
			t.Errorf("want row %s, got %s", row, lines[i])
		}
	}
}

func importEntry(account int, currency, amount, day string) string {
	return fmt.Sprintf(`{"account_id": %d, "currency_code": %q, "amount": %s, "booked_on": %q}`, account, currency, amount, day)
}

func TestImportNamesEveryBadRowAndWritesNothing(t *testing.T) {
	eachWriter(t, func(t *testing.T, p *testkit.Project, db *testkit.Database, w writer) {
		before, s := writerRows(db), guardedServe(p, "ana")
		importFaults(t, s.Refused(w.call("import", "person", 0, `"rows": [{"name": "Di"}, {"credit": 1}, {"name": "Ed", "credit": -1}, 7,
			{"name": "Di"}, {"name": "Fay"}, {"name": "Gil", "rep": 2}, {"name": "Hal", "id": 50}, {"name": "Ida", "email": "i@***"}, null]`, "")),
			"2 required", "3 credit_positive", "4 object", "10 object", "5 unique", `7 "rep"`, `8 "id"`, "9 mask")
		for rows, want := range map[string]string{`"rows": []`: "at least one", `"rows": {"name": "Di"}`: "array", `"dry_run": true`: `"rows"`} {
			tool, args := w.call("import", "person", 0, rows, "")
			s.Refused(tool, args, want)
		}
		guardedSame(t, "rows", writerRows(db), before)
		guardedSame(t, "a journal exists", db.HasTable("postern_changes"), "false")
		guardedSame(t, "rows as text", s.OK(w.call("import", "person", 0, `"rows": "[{\"name\": \"Di\"}]"`, "")).Get("imported"), "1")
	})
}

func TestImportOnTheLedger(t *testing.T) {
	eachLedger(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		ben, olga := guardedServe(p, "ben"), guardedServe(p, "olga")
		ben.Tools()
		north := func(more string, rows ...string) string {
			return `{"team": "north", ` + more + `"rows": [` + strings.Join(rows, ",") + `]}`
		}
		rows := []string{
			importEntry(1, "EUR", "100.1", "2025-01-05"),  // olga's
			importEntry(1, "USD", `"20.2"`, "2025-01-20"), // ben's own
			importEntry(1, "EUR", "999", "2025-02-15"),    // deleted
			importEntry(1, "PEN", "850.50", "2025-01-31"), // his, in another team
			importEntry(2, "EUR", "9999999999.99", "2025-06-01"), importEntry(2, "USD", "-0.10", "2025-06-01"), importEntry(2, "USD", "-0.1", "2025-06-01"),
		}
		const totals = `[{"currency_code":"EUR","amount":"10000001099.09","count":3},{"currency_code":"USD","amount":"20.00","count":3},` +
			`{"currency_code":"PEN","amount":"850.50","count":1}]`
		guardedSame(t, "ben's dry run", ben.OK("import_entry", north(`"dry_run": true,`, rows...)), `{"dry_run":true,"imported":0,"count":7,"totals":`+totals+
			`,"duplicate_count":2,"duplicates":[{"row":2,"existing_id":2},{"row":7,"same_as_row":6}]}`)
		guardedSame(t, "olga's", olga.OK("import_entry", north(`"dry_run": true,`, rows...)).Get("duplicates").Pluck("row"), "[1 2 7]")
		importFaults(t, ben.Refused("import_entry", north("", rows...), "allow_duplicates"), "2 existing row 2", "7 row 6")
		importFaults(t, ben.Refused("import_entry", north("", importEntry(3, "EUR", "1", "2025-06-01"), rows[0], importEntry(99, "EUR", "1", "2025-06-01"))),
			"1 not found", "3 not found")
		ben.Refused("import_entry", north("", rows[0]+strings.Repeat(","+rows[0], 200)), "201 rows", "at most 200")
		ben.Refused("import_entry", `{"team": "south", "rows": [`+importEntry(3, "EUR", "1", "2025-06-01")+`]}`, "role")
		guardedSame(t, "rows", db.Query(`SELECT count(*) FROM entry`), "8")

		done := ben.OK("import_entry", north(`"allow_duplicates": true,`, rows...))
		guardedSame(t, "the result", done, `{"import_id":`+string(done.Get("import_id"))+`,"imported":7,"totals":`+totals+`,"ids":`+string(done.Get("ids"))+`}`)
		guardedSame(t, "ids", strings.Trim(string(done.Get("ids")), "[]"), strings.ReplaceAll(db.Query(`SELECT id FROM entry WHERE id > 8 ORDER BY id`), "\n", ","))
		guardedSame(t, "stamps", db.Query(`SELECT team_id, author_id, unit_id, count(*) FROM entry WHERE id > 8 GROUP BY 1, 2, 3`), "1|2|10|7")
		guardedSame(t, "the journal", db.Query(`SELECT op, row_count FROM postern_changes`), "import|7")

		line := func(entry int, amount string) string {
			return fmt.Sprintf(`{"entry_id": %d, "label": "N", "amount": %s}`, entry, amount)
		}
		importFaults(t, ben.Refused("import_line", north("", line(1, "1"), line(2, "2"), line(5, "3"), line(7, "4"), `{"label": "N", "amount": 5}`)),
			"1 not found", "3 not found", "4 not found", "5 required")
		guardedSame(t, "duplicates under via", ben.OK("import_line", north(`"dry_run": true,`, line(2, "100.10"), line(4, "20.2"), line(2, "999"), line(2, "850.5"))).
			Get("duplicates"), `[{"row":2,"existing_id":2}]`)
		ben.OK("import_line", north("", line(2, "1"), line(4, "2"), line(2, "3"), line(2, "4"), line(2, "5")))
		guardedLacks(t, "the transcript", ben.Transcript(), "SOUTH")
	}, ledgerTools(importLedgerTools)...)
}

func TestImportComparesDuplicatesByMeaning(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE fare (id {serial}, at {datetime}, stamp {instant}, clock time, price decimal(8,2), zone varchar(9) DEFAULT 'A', paid boolean, fee decimal(8,2));
			INSERT INTO fare (at) VALUES ('2025-03-01T09:00:00'); INSERT INTO fare (price) VALUES (1.5); INSERT INTO fare (zone, paid) VALUES ('B', true);
			INSERT INTO fare (clock) VALUES ('09:30'); INSERT INTO fare (zone) VALUES (NULL)`)
		guardedManifest(p, `"fields": {`+guardedFields("fare", "id integer", "at datetime", "stamp timestamptz", "clock time", "price decimal(8,2)",
			"zone varchar(9)", "paid boolean", `fee decimal(8,2) "mask": "full"`)+`},`, importTool("fare", `"duplicate_key": ["at", "stamp", "clock", "price", "zone", "paid"],`))
		got := p.Serve().OK("import_fare", `{"dry_run": true, "rows": [{"at": "2025-03-01 09:00"}, {"price": "1.50", "zone": "A"}, {"zone": "B", "paid": 1},
			{"clock": "09:30:00"}, {"fee": 7}, {"zone": "A"}, {"stamp": "2025-03-01T09:00:00Z"}, {"stamp": "2025-03-01T04:00:00-05:00"},
			{"at": "2025-03-01 09:00", "price": 1.5}, {"zone": "b", "paid": true}]}`)
		guardedSame(t, "duplicates", got.Get("duplicates"), `[{"row":1,"existing_id":1},{"row":2,"existing_id":2},{"row":3,"existing_id":3},`+
			`{"row":4,"existing_id":4},{"row":6,"same_as_row":5},{"row":8,"same_as_row":7}]`)
		guardedSame(t, "totals, without the masked field", got.Get("totals"), `[{"price":"3.00","count":10}]`)
	})
}

func TestImportIntoEveryKindOfTable(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE mixed (id {serial}, a integer DEFAULT 7, b varchar(9) NOT NULL DEFAULT 'x', c integer);
			CREATE TABLE pair (id integer, part varchar(9), n integer, PRIMARY KEY (id, part));
			CREATE TABLE tree (id varchar(9) PRIMARY KEY, up varchar(9), FOREIGN KEY (up) REFERENCES tree (id));
			CREATE TABLE loose (id integer, n integer); INSERT INTO loose VALUES (1, 1); INSERT INTO pair VALUES (1, 'a', 1)`)
		guardedManifest(p, `"fields": {`+guardedFields("mixed", "id integer", "a integer", "b varchar(9)", "c integer")+guardedFields("tree", "id varchar(9)", "up varchar(9)")+
			strings.Replace(guardedFields("pair", "id integer", "part varchar(9)", "n integer"), "false", "true", 1)+
			strings.Replace(guardedFields("loose", "id integer", "n integer"), "true, }", "false, }", 1)+`},`,
			importTool("mixed", "")+importTool("tree", "")+importTool("pair", `"duplicate_key": ["n"],`)+importTool("loose", `"duplicate_key": ["n"],`))
		s := p.Serve()
		// The undo checks each row against the journal, so it shows that the journal has them as they were stored.
		roundTrip := func(table, rows, query, want string) {
			t.Helper()
			before := db.Query(query)
			id := s.OK("import_"+table, `{"rows": [`+rows+`]}`).Get("import_id")
			guardedSame(t, table, strings.ReplaceAll(db.Query(query), "\n", " "), want)
			s.OK("delete_import", `{"confirm": true, "import_id": `+string(id)+`}`)
			guardedSame(t, table+" undone", db.Query(query), before)
		}
		const mixed = `SELECT a, b, c FROM mixed ORDER BY id`
		roundTrip("mixed", `{}, {"a": 1}, {"b": "y"}, {}, {"c": 3, "a": null}, {"id": 50, "a": 2}, {"id": 51, "c": 4}`, mixed,
			"7|x|NULL 1|x|NULL 7|y|NULL 7|x|NULL 7|x|3 2|x|NULL 7|x|4")
		roundTrip("pair", `{"id": 1, "part": "b", "n": 2}, {"id": 2, "part": "a"}`, `SELECT * FROM pair ORDER BY 1, 2`, "1|a|1 1|b|2 2|a|NULL")
		importFaults(t, s.Refused("import_pair", `{"rows": [{"id": 3, "part": "c", "n": 1}]}`), `1 {"id":1,"part":"a"}`)
		importFaults(t, s.Refused("import_pair", `{"rows": [{"id": 3}, {"id": 1, "part": "a"}]}`), "1 required", "2 unique")
		roundTrip("tree", `{"id": "z"}, {"id": "m", "up": "z"}, {"id": "007", "up": "m"}`, `SELECT * FROM tree ORDER BY 1`, "007|m m|z z|NULL")
		importFaults(t, s.Refused("import_tree", `{"rows": [{"id": "a", "up": "b"}, {"id": "b"}]}`), "1 not found")
		loose := s.OK("import_loose", `{"dry_run": true, "rows": [{"id": 2, "n": 1}, {"id": 3, "n": 2}]}`)
		guardedSame(t, "with no key", loose.Get("duplicates"), `[{"row":1,"existing_id":null}]`)
		wireHas(t, loose.Get("note").Str(), "cannot be undone")

		db.Exec(map[string]string{
			"sqlite": `CREATE TRIGGER veto BEFORE INSERT ON mixed WHEN new.a = 0 BEGIN SELECT RAISE(ABORT, 'SECRET'); END;
				CREATE TRIGGER twice AFTER INSERT ON mixed BEGIN UPDATE mixed SET c = a * 2 WHERE id = new.id; END`,
			"postgres": `CREATE FUNCTION twice() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					IF new.a = 0 THEN RAISE 'SECRET'; END IF; new.c = new.a * 2; RETURN new; END $$;
				CREATE TRIGGER twice BEFORE insert ON mixed FOR EACH ROW EXECUTE FUNCTION twice()`,
			"mysql": `CREATE TRIGGER twice BEFORE INSERT ON mixed FOR EACH ROW BEGIN
				IF new.a = 0 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'SECRET'; END IF; SET new.c = new.a * 2; END`,
		}[db.Engine])
		importFaults(t, s.Refused("import_mixed", `{"rows": [{"a": 1}, {"a": 0}, {}, {"a": 0}]}`), "2 trigger", "4 trigger")
		roundTrip("mixed", `{"a": 1}, {}`, mixed, "1|x|2 7|x|14")
		guardedLacks(t, "the transcript", s.Transcript(), "SECRET")
	})
}

func importPayments(p *testkit.Project, db *testkit.Database) {
	db.Exec(`CREATE TABLE payer (id integer PRIMARY KEY);
		CREATE TABLE payment (id {serial}, rep integer NOT NULL, payer_id integer, ref varchar(20), currency varchar(3) DEFAULT 'EUR',
			amount decimal(12,2) CHECK (amount <> 0), day date, memo varchar(60), FOREIGN KEY (payer_id) REFERENCES payer (id))`)
	insertListedRows(db, "payer", 100, func(i int) string { return fmt.Sprint(i) })
	guardedManifest(p, guardedUsers+`"fields": {`+guardedFields("payment", "id integer", "payer_id integer", "ref varchar(20)", "currency varchar(3)",
		"amount decimal(12,2)", "day date", "memo varchar(60)")+`}, "scope": {"payment": {"owner_column": "rep"}},`,
		importTool("payment", `"totals_by": ["currency"], "duplicate_key": ["day", "amount", "ref"],`), "payment")
}

func importPayment(i int, more string) string {
	return fmt.Sprintf(`{"payer_id": %d, "ref": "R%d", "amount": "%d.25", "day": "2025-03-%02d", "memo": "Payment number %[2]d of the statement"%[5]s}`,
		1+i%99, i, i%700, 1+i%28, more)
}

func TestImportStaysWithinASmallResult(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		importPayments(p, db)
		p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=1000")
		s := guardedServe(p, "ana")
		twins := importRows(600, func(i int) string { return fmt.Sprintf(`{"currency": "%d", "amount": %d, "memo": null}`, i, 1+i/2) })
		unknown := importRows(1, func(int) string { return `{"` + strings.Repeat("é", 900) + `": 1}` })
		var wide string
		for i := range 40 {
			wide += fmt.Sprintf(`"unknown_%d": 1, `, i)
		}
		for _, c := range []struct{ tool, args, want string }{
			{"import_payment", `"dry_run": true, ` + twins, `"duplicate_count":299,"duplicates":[{"row":3,"same_as_row":2},`},
			{"import_payment", twins, "Row 3: it matches row 2."},
			{"import_payment", `"allow_duplicates": true, ` + twins, "of 600 totals"},
			{"import_payment", importRows(600, func(int) string { return `{"amount": 0}` }), "Rows 1-600: The values break"},
			{"import_payment", importRows(600, func(i int) string { return fmt.Sprintf(`{"amount": %d}`, i%2) }), "more: The values break"},
			{"import_payment", importRows(600, func(i int) string { return fmt.Sprintf(`{"x%d": 1}`, i) }), "-600."},
			{"import_payment", importRows(3, func(int) string { return `{` + wide + `"amount": 1}` }), "Rows 1-3: payment has no field"},
			{"import_payment", unknown, "Row 1: payment has no field"},
			{"create_payment", wide + `"dry_run": true`, "does not fit max_result_bytes"},
		} {
			if text := s.Call(c.tool, "{"+c.args+"}").Text; len(text) > 1000 || !strings.Contains(text, c.want) {
				t.Errorf("want %s within 1000 bytes, got %d: %s", c.want, len(text), text)
			}
		}
	})
}

func TestImportReportsProgressAndCanBeCancelled(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		importPayments(p, db)
		s := guardedServe(p, "ana")
		start := func(s *testkit.Session, more string, n int) *testkit.Pending {
			return s.Start("tools/call", `{"name": "import_payment", "_meta": {"progressToken": "p"}, "arguments": {`+more+
				importRows(n, func(i int) string { return importPayment(i, "") })+`}}`)
		}
		call := start(s, "", 2100)
		for last, reports := 0, 0; last < 2100; reports++ {
			report := s.WaitNotification("notifications/progress").Params
			if done := report.Get("progress").Int(); done <= last || report.Get("total").Int() != 2100 || done == 2100 && reports == 0 {
				t.Fatalf("after %d came %s", last, report)
			}
			last = report.Get("progress").Int()
		}
		guardedSame(t, "imported", call.Wait().Result.Get("structuredContent.imported"), "2100")
		again := start(s, `"dry_run": true,`, 2200).Wait().Result.Get("structuredContent")
		guardedSame(t, "duplicates, over several statements", again.Get("duplicate_count"), "2100")

		// The application holds the key that the last row needs, so the import cannot end before it is cancelled.
		if db.Engine == "sqlite" {
			db.Exec(`CREATE TRIGGER stall BEFORE INSERT ON payment WHEN new.ref = 'R1000' BEGIN
				SELECT count(*) FROM payment a, payment b, payment c, payment d WHERE a.id + b.id + c.id + d.id = 0; END`)
		} else {
			db.Exec(`CREATE UNIQUE INDEX one_ref ON payment (rep, ref)`)
			db.Exec(`BEGIN`)
			db.Exec(`insert INTO payment (rep, ref) VALUES (2, 'R1000')`)
		}
		bob := guardedServe(p, "bob")
		call = start(bob, `"idempotency_key": "k",`, 1000)
		bob.WaitNotification("notifications/progress")
		bob.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%s}`, call.ID))
		bob.Close()
		if db.Engine != "sqlite" {
			db.Exec(`ROLLBACK`)
		}
		guardedSame(t, "bob's rows", db.Query(`SELECT count(*) FROM payment WHERE rep = 2`), "0")
		guardedServe(p, "bob").OK("import_payment", `{"idempotency_key": "k", "rows": [{"amount": 1}]}`)
	})
}

func TestImportIsLinted(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Database("sqlite").Exec(`CREATE TABLE card (id {serial}, pin text, rep integer, needed text NOT NULL)`)
	members := guardedUsers + `"fields": {` + guardedFields("card", "id integer", `pin text "pii": true`) + `}, "scope": {"card": {"owner_column": "rep"}},`
	for more, want := range map[string][]string{
		``:                          {`"import_card" can never succeed`, `anon`},
		`"totals_by": ["pin"],`:     {`totals_by "pin"`},
		`"duplicate_key": ["pin"],`: {`duplicate_key`, `"pin"`},
	} {
		guardedManifest(p, members, importTool("card", more))
		wireHas(t, p.Run("lint").Stdout, want...)
	}
}

// BenchmarkImport times an import and its delete_import. Alternating rows give a field with a default in turn.
func BenchmarkImport(b *testing.B) {
	for _, engine := range testkit.Engines {
		for _, shape := range []string{"uniform", "alternating"} {
			for _, n := range []int{1000, 10000} {
				b.Run(fmt.Sprintf("%s/%s/%d", engine, shape, n), func(b *testing.B) {
					p := testkit.NewProject(b)
					importPayments(p, p.Database(engine))
					args := "{" + importRows(n, func(i int) string {
						if shape == "alternating" && i%2 == 0 {
							return importPayment(i, "")
						}
						return importPayment(i, `, "currency": "USD"`)
					}) + "}"
					s := guardedServe(p, "ana")
					var importing time.Duration
					for b.Loop() {
						start := time.Now()
						id := s.OK("import_payment", args).Get("import_id")
						importing += time.Since(start)
						s.OK("delete_import", `{"confirm": true, "import_id": `+string(id)+`}`)
					}
					b.ReportMetric(float64(importing.Milliseconds())/float64(b.N), "import-ms")
					b.ReportMetric(float64((b.Elapsed()-importing).Milliseconds())/float64(b.N), "undo-ms")
					sizeReportPeak(b, s)
				})
			}
		}
	}
}
