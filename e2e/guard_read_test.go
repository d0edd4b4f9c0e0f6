package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const withheldNote = "withheld from you"

func issuesWhere(field, op, operand string) string {
	return fmt.Sprintf(`list_issue {"where": [{"field": %q, "op": %q%s}]}`, field, op, operand)
}

func TestRulesHoldInReads(t *testing.T) {
	runTrackerCases(t, []trackerCase{
		{name: "rows", steps: []scenarioStep{
			{call: `list_issue {}`, want: rowsWithIDs(1, 2, 3, 4)},
			{call: `list_issue {}`, user: "bob", want: rowsWithIDs(1, 2, 3, 5, 6)},
			{call: `list_issue {}`, user: "root", want: rowsWithIDs(1, 2, 3, 4, 5, 6)},
			{call: `list_issue {}`, user: "eve", want: `{"total": 0, "rows": []}`},
			{call: `list_issue {"limit": 1}`, want: `{"total": 4}`},
			{call: `list_issue {"any": [{"field": "id", "op": "=", "value": 5}, {"field": "project_id", "op": "=", "value": 2}]}`, want: rowsWithIDs()},
			{call: `read_issue {"id": 5}`, refused: true, present: "Row not found"},
			{call: `aggregate_issue {"group_by": ["project.name"]}`, want: `{"rows": [{"project.name": "ours", "count": 4}]}`},
			{call: `list_note {}`, want: rowsWithIDs(1, 4)},
			{call: `list_link {}`, want: rowsWithIDs(1)},
			{call: `list_member {}`, want: rowsWithIDs(1, 2, 4, 5)},
			{call: `read_project {"id": 1, "include": ["issue.note", "issue.link"]}`,
				want: `{"issue": [{"id": 1, "note": [{"id": 1}], "link": [{"id": 1}]}, {"id": 2}, {"id": 3}, {"id": 4}]}`},
			{call: `list_vendor {"where": [{"field": "issue.project_id", "op": "=", "value": 2}]}`, want: rowsWithIDs()},
			{sql: `DELETE FROM member WHERE user_id = 1`},
			{call: `list_issue {}`, want: rowsWithIDs()},
			{call: `list_note {}`, want: rowsWithIDs()},
			{call: `list_link {}`, want: rowsWithIDs()},
		}},
		{name: "a rule that fails", edits: []string{`"readable('issue', issue_id)"`, `"label = (SELECT title FROM issue WHERE id > 4)"`,
			`"body <> 'pinned'"`, `"(SELECT bonus FROM issue) > 0"`}, steps: []scenarioStep{
			{call: `list_link {}`, refused: true, present: "could not be worked out"},
			{call: `read_issue {"id": 1, "include": ["link"]}`, refused: true, present: "could not be worked out"},
			{call: `delete_note {"id": 1, "confirm": true}`, refused: true, present: "could not be worked out", absent: "777"},
		}},
		{name: "a rule that no longer binds", steps: []scenarioStep{
			{call: `update_issue {"id": 6, "title": "SECRET edit"}`, user: "bob"},
			{sql: `ALTER TABLE member RENAME COLUMN user_id TO person_id`},
			{call: `create_note {"issue_id": 5}`, refused: true, absent: "user_id"},
			{call: `list_issue {}`, refused: true, present: "postern lint", absent: "user_id"},
			{call: `list_note {}`, refused: true},
			{call: `list_link {}`, refused: true},
			{call: `list_vendor {"include": ["issue"]}`, refused: true},
			{call: `sweep_vendor {"id": 1, "confirm": true}`, refused: true},
			{call: `list_changes {}`, want: `{"changes": []}`},
			{call: `list_vendor {}`, want: rowsWithIDs(1, 2, 3)},
		}},
		{name: "cells", steps: []scenarioStep{
			{call: `read_issue {"id": 2}`, want: `{"cost": null, "due": null, "vendor_id": null, "phone": "***0102"}`, present: withheldNote, absent: "bonus"},
			{call: `read_issue {"id": 1}`, want: `{"cost": "10.50", "due": "2024-03-01 10:00:00", "vendor_id": 1, "phone": "555-0101"}`},
			{call: `read_issue {"id": 2}`, user: "fay", want: `{"cost": "777.25", "bonus": 777, "phone": "***0102"}`, absent: withheldNote},
			{call: `read_issue {"id": 2}`, user: "root", want: `{"cost": null}`},
			{call: `list_issue {"columns": ["title"]}`, absent: withheldNote},
			{call: `list_issue {"columns": ["id"], "filters": {"cost": "777.25"}}`, want: rowsWithIDs(), present: withheldNote},
			{call: `list_issue {"filters": {"cost": "10.5"}}`, want: rowsWithIDs(1)},
			{call: `list_issue {"filters": {"bonus": 1}}`, refused: true, present: `no field "bonus"`},
			{call: `list_issue {"filters": {"phone": "555-0101"}}`, refused: true, present: "masked"},
			{call: issuesWhere("cost", ">", `, "value": "9.5"`), want: rowsWithIDs(1)},
			{call: issuesWhere("cost", "between", `, "values": [9, 1000]`), want: rowsWithIDs(1, 4)},
			{call: issuesWhere("cost", "in", `, "values": ["9.25", "777.25"]`), want: rowsWithIDs(4)},
			{call: issuesWhere("cost", "is_null", ""), want: rowsWithIDs(2, 3)},
			{call: issuesWhere("due", ">", `, "value": "2024-03-15T00:00:00"`), want: rowsWithIDs(4)},
			{call: issuesWhere("due", "=", `, "value": "2024-03-01T10:00:00"`), want: rowsWithIDs(1)},
			{call: `list_issue {"order": "cost desc"}`, want: rowsWithIDs(1, 4, 3, 2)},
			{call: `aggregate_issue {"metrics": [{"fn": "sum", "field": "cost"}, {"fn": "max", "field": "due"}, {"fn": "count", "field": "cost"}, {"fn": "min", "field": "cost"}]}`,
				want: `{"rows": [{"sum_cost": "19.75", "max_due": "2024-04-01 10:00:00", "count_cost": 2, "min_cost": "9.25"}]}`, present: withheldNote},
			{call: `aggregate_issue {"group_by": ["due:month"]}`, want: `{"rows": [{"due:month": null, "count": 2}, {"due:month": "2024-03"}, {"due:month": "2024-04"}]}`},
			{call: `aggregate_issue {"group_by": ["cost"]}`, want: `{"rows": [{"cost": null, "count": 2}, {"cost": "9.25"}, {"cost": "10.50"}]}`},
			{call: `list_note {"include": ["issue"]}`, want: `{"rows": [{"issue": {"cost": "10.50", "phone": "555-0101"}}, {"issue": {"cost": null, "phone": "***0102"}}]}`},
			{call: `list_note {"order": "issue.cost"}`, want: rowsWithIDs(4, 1)},
			{call: `list_project {"where": [{"field": "issue.cost", "op": ">", "value": 100}]}`, want: rowsWithIDs()},
			{call: `read_project {"id": 1, "include": ["issue"]}`, want: `{"issue": [{"phone": "555-0101"}, {"cost": null, "phone": "***0102"}, {}, {}]}`},
			{call: `costly {}`, want: rowsWithIDs(1, 4), absent: "bonus"},
			{call: `rewarded {}`, want: rowsWithIDs()},
			{call: `rewarded {}`, user: "fay", want: rowsWithIDs(1, 2, 3)},
			{call: `by_reward {}`, refused: true, present: "hidden from you", absent: "bonus"},
			{call: `by_reward {"bonus": 777}`, user: "fay", want: rowsWithIDs(1, 2, 3)},
			{call: `peek {}`, present: "***0102", absent: "cost"},
			{call: `peek {}`, user: "fay", present: "777.25"},
			{call: `describe_resource {"slug": "issue"}`, absent: "bonus"},
			// A withheld foreign key joins no row, from either end.
			{call: `list_issue {"columns": ["id", "vendor.name"]}`, want: `{"rows": [{"vendor.name": "acme"}, {"vendor.name": null}, {"vendor.name": null}, {}]}`, present: withheldNote},
			{call: `list_issue {"columns": ["id"], "include": ["vendor"]}`, present: withheldNote},
			{call: `list_vendor {"include": ["issue"]}`, want: `{"rows": [{"issue": [{"id": 1}]}, {"issue": []}, {"issue": []}]}`},
			{call: `list_vendor {"where": [{"field": "issue.id", "op": ">", "value": 0}]}`, want: rowsWithIDs(1)},
		}},
	})
}

func TestCursorsPassOverWithheldCells(t *testing.T) {
	eachTracker(t, nil, func(t *testing.T, r *scenarioRun) {
		for order, want := range map[string]string{"cost": "[2][3][4][1]", "cost desc": "[1][4][3][2]", "due": "[2][3][1][4]", "vendor.name desc": "[1][4][3][2]"} {
			got := ""
			for cursor := testkit.JSON("null"); cursor != "" && len(got) <= len(want); {
				page := r.sessions[""].OK("list_issue", fmt.Sprintf(`{"order": %q, "limit": 1, "cursor": %s}`, order, cursor))
				got, cursor = got+fmt.Sprint(page.Get("rows").Pluck("id")), page.Get("next_cursor")
			}
			guardedSame(t, order, got, want)
		}
	})
}

// A rule that holds in every row changes no answer, whatever the column's type.
func TestCellRulesKeepEachTypesMeaning(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		uuid := map[string]string{"postgres": "uuid"}[db.Engine]
		db.Exec(`CREATE TABLE thing (id {serial}, one integer DEFAULT 1, big bigint, price decimal(12,2), ratio {double}, flag boolean, label varchar(20), essay text,
			day date, clock time, moment {datetime}, stamp {instant}, uid ` + cmp.Or(uuid, "char(36)") + `, doc {json}, bytes {blob})`)
		columns := []struct{ name, kind, low, high string }{
			{"big", "bigint", `9`, `"9007199254740993"`}, {"price", "decimal(12,2)", `"9.10"`, `"10.20"`}, {"ratio", "double", `2`, `10.5`}, {"flag", "boolean", `false`, `true`},
			{"label", "varchar(20)", `"10"`, `"Zed"`}, {"essay", "text", `"a"`, `"` + strings.Repeat("long ", 1000) + `"`},
			{"day", "date", `"2024-01-09"`, `"2024-10-01"`}, {"clock", "time", `"09:00:00"`, `"10:30:00"`}, {"moment", "datetime", `"2024-01-09 09:00:00"`, `"2024-10-01 10:00:00"`},
			{"stamp", "timestamptz", `"2024-01-09T09:00:00Z"`, `"2024-10-01T10:00:00+02:00"`},
			{"uid", "uuid", `"00000000-0000-4000-8000-00000000000a"`, `"f0000000-0000-4000-8000-000000000001"`}, {"doc", "json", `{"a": 1}`, `[1, 2]`},
		}
		serve := func(rule string) *testkit.Session {
			specs := []string{"id integer", "bytes blob " + rule}
			for _, c := range columns {
				specs = append(specs, c.name+" "+c.kind+" "+rule)
			}
			guardedManifest(p, `"fields": {`+guardedFields("thing", specs...)+`}, "scope": {"thing": {"exempt": true}},
				"settings": {"rate_limit_per_minute": 100000, "max_result_bytes": 4000},`, aggregateTools("thing"), "thing")
			return p.Serve()
		}
		calls, low, high := [][2]string{{"list_thing", `"limit": 2`}, {"read_thing", `"id": 1`}}, "", ""
		for _, c := range columns {
			low, high = fmt.Sprintf(`%s, %q: %s`, low, c.name, c.low), fmt.Sprintf(`%s, %q: %s`, high, c.name, c.high)
			for _, op := range []string{"=", "!=", ">", "<=", "contains"} {
				calls = append(calls, [2]string{"list_thing", fmt.Sprintf(`"columns": ["id"], "where": [{"field": %q, "op": %q, "value": %s}]`, c.name, op, c.low)})
			}
			for _, fn := range []string{"count_distinct", "sum", "avg", "max"} {
				calls = append(calls, [2]string{"aggregate_thing", fmt.Sprintf(`"metrics": [{"fn": %q, "field": %q}]`, fn, c.name)})
			}
			calls = append(calls, [2]string{"aggregate_thing", fmt.Sprintf(`"group_by": [%q]`, c.name)}, [2]string{"aggregate_thing", fmt.Sprintf(`"group_by": ["%s:month"]`, c.name)},
				[2]string{"list_thing", fmt.Sprintf(`"columns": ["id", %q], "limit": 1, "order": "%[1]s desc"`, c.name)})
		}
		s := serve(`"desc": "Plain."`)
		for _, row := range []string{high[1:], low[1:], ""} {
			s.OK("create_thing", "{"+row+"}")
		}
		db.Exec(`UPDATE thing SET bytes = 'abc' WHERE id = 1`)
		answers := func(s *testkit.Session) (all []string) {
			for _, c := range calls {
				text := ""
				for cursor := testkit.JSON(""); text == "" || cursor != ""; {
					result := s.Call(c[0], "{"+c[1]+map[bool]string{true: `, "cursor": ` + string(cursor)}[cursor != ""]+"}")
					text, cursor = text+sizedByRoom.ReplaceAllString(result.Text, ""), ""
					if !result.IsError {
						cursor = testkit.JSON(result.Text).Get("next_cursor")
					}
				}
				all = append(all, text)
			}
			s.Close()
			return all
		}
		plain := answers(s)
		for i, ruled := range answers(serve(`"read_if": "one = 1"`)) {
			guardedSame(t, calls[i][0]+" "+calls[i][1], ruled, plain[i])
		}
	})
}

// sizedByRoom matches a note, and the long text that is cut to leave room for one.
var sizedByRoom = regexp.MustCompile(`,"note":"(?:[^"\\]|\\.)*"|long long[^"]*`)

const changesOfIssues = `list_changes {"resource": "issue"}`

func TestRulesHoldInHistory(t *testing.T) {
	const none = `{"changes": []}`
	runTrackerCases(t, []trackerCase{
		{name: "rows", steps: []scenarioStep{
			{call: `update_issue {"id": 6, "title": "SECRET edit"}`, user: "bob"},
			{call: `create_note {"issue_id": 5, "body": "SECRET new"}`, user: "bob"},
			{call: `create_link {"issue_id": 6, "label": "SECRET new"}`, user: "bob"},
			{call: `list_changes {}`, want: none},
			{call: `list_changes {"resource": "issue", "key": "6"}`, want: none},
			{call: `list_changes {}`, user: "root", want: `{"changes": [{}, {}, {}]}`},
			// What a row held before she could read it stays out of sight.
			{call: `update_issue {"id": 5, "title": "public", "private": 0}`, user: "bob"},
			{call: changesOfIssues, want: none},
			{call: `update_issue {"id": 5, "title": "known"}`, user: "bob"},
			{call: changesOfIssues, want: `{"changes": [{"before": {"title": "public"}, "after": {"title": "known"}}]}`},
			{sql: `UPDATE note SET body = 'x' WHERE issue_id = 5; UPDATE issue SET private = 1 WHERE id = 5`},
			{call: `list_changes {}`, want: none},
			// The next row to have a key does not bring back the last one's entries.
			{call: `update_issue {"id": 2, "title": "gone soon"}`, user: "bob"},
			{sql: `DELETE FROM note WHERE issue_id = 2`},
			{call: `delete_issue {"id": 2, "confirm": true}`, user: "bob"},
			{sql: `INSERT INTO issue (id, project_id, author_id, title) VALUES (2, 1, 2, 'next')`},
			{call: changesOfIssues, want: none},
			// An author keeps her own.
			{call: `update_issue {"id": 1, "title": "mine"}`},
			{sql: `DELETE FROM member WHERE user_id = 1`},
			{call: changesOfIssues, want: `{"changes": [{"after": {"title": "mine"}}]}`},
		}},
		{name: "cells", steps: []scenarioStep{
			{call: `update_issue {"id": 2, "cost": "777.75", "bonus": 1, "title": "dear"}`, user: "fay"},
			{call: changesOfIssues, want: `{"changes": [{"after": {"title": "dear"}}]}`, absent: "cost"},
			{call: changesOfIssues, user: "bob", want: `{"changes": [{"before": {"cost": "777.25"}, "after": {"cost": "777.75"}}]}`, absent: "bonus"},
			{call: `create_issue {"project_id": 1, "cost": "777.50", "phone": "SECRET-0107"}`, user: "bob"},
			{call: changesOfIssues, want: `{"changes": [{"after": {"cost": null, "phone": "***0107"}}, {}]}`, present: withheldNote},
			{call: changesOfIssues, user: "bob", present: "SECRET-0107"},
		}},
		{name: "imports", steps: []scenarioStep{
			{call: `import_issue {"rows": [{"project_id": 2, "title": "SECRET a"}, {"project_id": 1, "title": "b"}, {"project_id": 2, "title": "SECRET c"}]}`, user: "bob"},
			{call: changesOfIssues, want: `{"changes": [{"op": "import"}]}`, absent: `"rows"`},
			// The rows of one import may have several owners.
			{call: `import_task {"rows": [{"owner_id": 1, "unit_id": 10}, {"owner_id": 2, "unit_id": 10}, {"owner_id": 2, "unit_id": 10}]}`, user: "root"},
			{call: `list_changes {"resource": "task"}`, want: `{"changes": [{"op": "import"}]}`, absent: `"rows"`},
			{call: `list_changes {"resource": "task"}`, user: "bob", want: `{"changes": [{"op": "import"}]}`, absent: `"rows"`},
		}},
	})
}
