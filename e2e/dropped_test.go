package e2e

import "testing"

func TestDroppedColumn(t *testing.T) {
	const all, note = "sqlite postgres mysql", `no longer has the column: \"legacy\"`
	closed := func(name, change, scope string) scenario {
		return scenario{
			name: name, engines: all, scope: scope,
			sql: `create table post(id integer primary key, user_id integer, state varchar(9), deleted_at date, title varchar(20));
				insert into post values (1, 1, 'open', '2024-01-01', 'gone')`,
			steps: []scenarioStep{
				{sql: "alter table post " + change},
				{call: "list_post", refused: true, present: "postern lint"},
				{call: `list_post {"columns": ["title"]}`, refused: true},
				{call: "aggregate_post", refused: true},
				{call: `query_sql {"sql": "select title from post"}`, refused: true},
				{call: `update_post {"id": 1, "title": "x"}`, refused: true},
			},
		}
	}
	runScenarios(t, []scenario{
		{
			name: "is-left-out", engines: all,
			sql: `create table post(id int primary key, title varchar(20), legacy varchar(20), api_token varchar(20)); insert into post values (1, 'a', 'b', 'c');
				create table reply(id integer primary key, post_id integer, foreign key (post_id) references post(id)); insert into reply values (1, 1)`,
			fields: `{"post": {"legacy": {"read_if": "legacy <> 'x'"}}}`,
			tools: `{"delete_many_post": {"kind": "query", "verb": null, "query": {"columns": ["title"]}},
				"update_many_post": {"kind": "query", "verb": null, "query": {"columns": ["title"], "order": "legacy"}}}`,
			steps: []scenarioStep{
				{call: `update_post {"id": 1, "title": "b", "legacy": "c"}`},
				{sql: "alter table post drop column legacy; alter table post drop column api_token"},
				{call: "list_post", want: `{"rows": [{"id": 1, "title": "b"}]}`, present: note, absent: "api_token"},
				{call: `list_post {"columns": ["title"]}`, absent: "note"},
				{call: `read_post {"id": 1}`, present: note},
				{call: `list_reply {"include": ["post"]}`, want: `{"rows": [{"post": {"title": "b"}}]}`, present: note},
				{call: `aggregate_post {"group_by": ["title"]}`, want: `{"rows": [{"count": 1}]}`},
				{call: `query_sql {"sql": "select * from post"}`, want: `{"columns": ["id", "title"]}`, present: note},
				{call: `describe_resource {"slug": "post"}`, want: `{"fields": [{"name": "id"}, {"name": "title"}]}`, present: note},
				{call: "delete_many_post", want: `{"rows": [{"title": "b"}]}`},
				{call: "list_changes", present: `"title":"b"`},
				{undo: true, present: "dropped since"},
				{call: `create_post {"id": 2, "title": "c"}`, present: note},
				{call: `import_post {"rows": [{"id": 3, "title": "d"}], "confirm": true}`},
				{call: `upsert_post {"rows": [{"id": 3, "title": "e"}], "confirm": true}`},
				{call: `delete_post {"id": 2, "confirm": true}`},
				{undo: true},
				{call: `list_post {"columns": ["legacy"]}`, refused: true, present: "no longer has the column"},
				{call: `list_post {"filters": {"legacy": "b"}}`, refused: true, present: "no longer has the column"},
				{call: `aggregate_post {"group_by": ["legacy"]}`, refused: true, present: "no longer has the column"},
				{call: `query_sql {"sql": "select legacy from post"}`, refused: true, present: "no longer has the column"},
				{call: `update_post {"id": 1, "legacy": "b"}`, refused: true, present: "no longer has the column"},
				{call: "update_many_post", refused: true, present: "postern lint"},
			},
		},
		{
			name: "with-a-value-stops-only-its-writes", engines: "sqlite",
			sql: "create table post(id integer primary key, title text, edited datetime); insert into post values (1, 'a', null)", fields: `{"post": {"edited": {"on_update": "now()"}}}`,
			steps: []scenarioStep{
				{sql: "alter table post rename column edited to changed"},
				{call: "list_post", want: `{"total": 1}`},
				{call: `create_post {"title": "b"}`},
				{call: `update_post {"id": 1, "title": "c"}`, refused: true, present: "postern lint"},
			},
		},
		closed("a-key", "rename column id to number", ""),
		closed("an-owner", "drop column user_id", ""),
		closed("a-soft-delete-column", "rename column deleted_at to removed_at", ""),
		closed("an-assumed-soft-delete-column", "rename column deleted_at to removed_at", `{"post": {"exempt": true}}`),
		closed("a-rule", "drop column state", `{"post": {"read_if": "state = 'open'"}}`),
	})
}
