package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// clipRepeat returns SQL for a text repeated n times.
func clipRepeat(db *testkit.Database, text string, n int) string {
	if db.Engine == "sqlite" {
		return fmt.Sprintf(`replace(hex(zeroblob(%d)), '00', '%s')`, n, text)
	}
	return fmt.Sprintf(`repeat('%s', %d)`, text, n)
}

// clipTables makes a shelf with one large cell, and its pages, which have one of each kind.
func clipTables(p *testkit.Project, db *testkit.Database, pages int) {
	text, doc, blob := "text", "%s", "CAST(%s AS BLOB)"
	switch db.Engine {
	case "postgres":
		doc, blob = "(%s)::json", "(%s)::bytea"
	case "mysql":
		text, blob = "longtext", "%s"
	}
	db.Exec(`CREATE TABLE shelf (id integer PRIMARY KEY, body ` + text + `);
		CREATE TABLE page (id integer PRIMARY KEY, shelf_id integer, n integer, body ` + text + `, doc {json}, data {blob}, card ` + text + `, email ` + text + `);
		INSERT INTO shelf VALUES (1, ` + clipRepeat(db, "shelf", 1_000_000) + `), (2, 'small'), (3, 'small')`)
	for id := 1; id <= pages; id++ {
		db.Exec(fmt.Sprintf(`INSERT INTO page VALUES (%d, 1 + %[1]d / 23, -%[1]d, %s || '%02[1]d', %[3]s, %s, %s || 'é€42', 'ann@a.' || %[5]s || ' and more')`,
			id, clipRepeat(db, "ten bytes.", 500_000), fmt.Sprintf(doc, `'["' || `+clipRepeat(db, "j", 300_000)+` || '"]'`),
			fmt.Sprintf(blob, clipRepeat(db, "b", 300_000)), clipRepeat(db, "9", 100_000)))
	}
	guardedManifest(p, `"fields": {`+guardedFields("shelf", "id integer", "body text")+guardedFields("page", "id integer",
		`shelf_id integer "references": "shelf.id"`, "n integer", "body text", "doc json", "data blob", `card text "mask": "last4"`, `email text "mask": "pii"`)+`},`,
		`{"id": "aggregate_page", "verb": "aggregate", "entity": "page", "program": "Data"},
		{"id": "saved", "kind": "query", "entity": "page", "program": "Data", "query": {"order": "n"}},`, "shelf", "page")
}

func TestReadsFollowTheResultNotTheTable(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		clipTables(p, db, 24)
		traffic := &relay{}
		if db.Engine != "sqlite" {
			u, err := url.Parse(db.DSN)
			reloadMust(t, err)
			traffic = newRelay(t, u.Host)
			u.Host = traffic.addr
			traffic.listen(true)
			p.Env = append(p.Env, "POSTERN_DB="+u.String())
		}
		const body, doc, shelf = `…[cut, 5000002 bytes in all]"`, `j…[cut, 300004 bytes in all]"`, `…[cut, 5000000 bytes in all]"`
		const rest = `"data":{"bytes":300000},"card":"***é€42","email":"***"`
		for _, c := range []struct {
			tool, args string
			results    int64 // the most traffic, in results of the largest size
			want       []string
		}{
			{"list_page", `{"columns": ["body"]}`, 6, []string{`"body":"ten bytes.ten`, body, `"total":24`, `"truncated":true`, "next_cursor"}},
			{"list_page", `{"order": "n"}`, 25, []string{`"id":24`, body, doc, rest}},
			{"list_page", `{"columns": ["data", "card", "email"]}`, 3, []string{strings.Repeat("{"+rest+"},", 23)}},
			{"list_page", `{"columns": ["id"], "order": "body", "limit": 3}`, 1, []string{`"total":24`, "next_cursor"}},
			{"read_page", `{"id": 2}`, 8, []string{body, doc, rest}},
			{"saved", `{}`, 25, []string{`"id":24`, body, doc, rest}},
			{"list_page", `{"columns": ["id"], "include": ["shelf"]}`, 6, []string{`"shelf":{"id":1,"body":"shelf`, shelf}},
			{"list_shelf", `{"columns": ["id", "page.body"], "include": ["page"]}`, 30, []string{body, `"page_truncated":true`}},
			{"read_shelf", `{"id": 1, "columns": ["body", "page.data"], "include": ["page"]}`, 2, []string{shelf, `[{"data":{"bytes":300000}},`}},
			{"aggregate_page", `{"metrics": [{"fn": "max", "field": "body"}], "group_by": ["id"]}`, 6, []string{body, `"truncated":true`}},
		} {
			s := p.Serve()
			s.OK("list_shelf", `{"columns": ["id"]}`) // reads the catalog
			traffic.carried.Store(0)
			initMentions(t, s.Call(c.tool, c.args).Text, c.want...)
			_, peak := testkit.Memory(t, s.Pid())
			carried := traffic.carried.Load()
			t.Logf("%s %s: %d KB, %d MiB", c.tool, c.args, carried/1000, peak>>20)
			if carried > c.results*25_000 || peak > 100<<20 && !testkit.Raced() {
				t.Errorf("%s %s: too much traffic or memory", c.tool, c.args)
			}
			s.Close()
		}
	})
}

// Cells of every size around those at which the database clips come whole, once each, if they fit.
func TestClippingChangesNoCellThatFits(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(`CREATE TABLE memo (id varchar(700) PRIMARY KEY, body text, doc {json})`)
		var want []string
		for i, n := range []int{0, 1, 159, 160, 161, 5, 999, 1000, 1001, 7, 4000, 9000, 3, 11_000, 2, 1} {
			id, body := fmt.Sprintf("%02d", i)+strings.Repeat("k", i%2*600), strings.Repeat("é", n)
			db.Exec(fmt.Sprintf(`INSERT INTO memo VALUES ('%s', '%s', '[%s1]')`, id, body, strings.Repeat(" ", 5*n)))
			want = append(want, fmt.Sprintf(`{"id":%q,"body":%q,"doc":[1]}`, id, body))
		}
		guardedManifest(p, `"fields": {`+guardedFields("memo", "id varchar(700)", "body text", "doc json")+`},`, "", "memo")
		s := p.Serve()
		for _, limit := range []int{1, 5, 50, 500} {
			var got []string
			for cursor := testkit.JSON("null"); cursor != ""; {
				page := s.OK("list_memo", fmt.Sprintf(`{"limit": %d, "cursor": %s}`, limit, cursor))
				for _, row := range page.Get("rows").Each() {
					got = append(got, string(row))
				}
				cursor = page.Get("next_cursor")
			}
			if !slices.Equal(got, want) {
				t.Errorf("in pages of %d, the rows are %.60q", limit, got)
			}
		}
	})
}
