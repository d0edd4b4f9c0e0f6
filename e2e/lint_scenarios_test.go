package e2e

import "testing"

func TestLintScenarios(t *testing.T) {
	const memo = "create table memo(id integer primary key, user_id integer)"
	twoSpellings := []scenarioStep{{cli: "lint", refused: true, present: `"memo" and "public.memo" are one table`}}
	runScenarios(t, []scenario{
		{name: "a-second-spelling-in-scope", engines: "postgres", sql: memo, scope: `{"public.memo": {"exempt": true}}`, steps: twoSpellings},
		{name: "a-second-spelling-in-fields", engines: "postgres", sql: memo, manifest: `{"fields": {"public.memo": [{"name": "id"}]}}`, steps: twoSpellings},
		{name: "a-second-spelling-in-a-tool", engines: "postgres", sql: memo, tools: `{"list_memo": {"entity": "public.memo"}}`, steps: twoSpellings},
		{
			name: "one-name-in-two-schemas", engines: "postgres",
			sql:   memo + "; create schema old; create table old.memo(id integer primary key)",
			steps: []scenarioStep{{cli: "lint"}},
		},
		{
			name: "init-hides-rows-marked-in-an-integer", engines: "sqlite postgres mysql",
			sql: "create table memo(id integer primary key, deleted_at bigint not null default 0); insert into memo values (1,0),(2,1700000000)",
			steps: []scenarioStep{
				{cli: "lint"},
				{call: "list_memo", want: `{"total": 1}`},
				{call: `delete_memo {"id": 1, "confirm": true}`},
				{sql: "select count(*) from memo where deleted_at > 0", want: "2"},
				{undo: true},
				{call: "list_memo", want: `{"total": 1}`},
			},
		},
		{
			name: "init-offers-no-create-without-a-default-for-the-flag", engines: "sqlite",
			sql:   "create table memo(id integer primary key, deleted_at integer not null)",
			steps: []scenarioStep{{cli: "lint"}, {cli: "tools", present: "delete_memo", absent: "create_memo"}},
		},
		{
			name: "no-caller-can-set-a-flag-with-no-default", engines: "sqlite",
			sql:   "create table memo(id integer primary key, gone boolean not null)",
			scope: `{"memo": {"exempt": true, "soft_delete": "gone"}}`,
			steps: []scenarioStep{{cli: "lint", refused: true, present: `a new row needs "gone"`}},
		},
		{
			name: "a-time-that-is-never-null", engines: "sqlite postgres mysql",
			sql:   "create table memo(id integer primary key, gone date not null)",
			scope: `{"memo": {"exempt": true, "soft_delete": "gone"}}`,
			steps: []scenarioStep{{cli: "lint", refused: true, present: "Let it be NULL in the rows that are not deleted"}},
		},
	})
}
