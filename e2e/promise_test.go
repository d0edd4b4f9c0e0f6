package e2e

import "testing"

// TestPromise holds that no row reaches the wrong person, and that an undo restores or refuses.
func TestPromise(t *testing.T) { runScenarios(t, promiseScenarios) }

var promiseScenarios = []scenario{
	{
		name:    "history-after-a-key-is-reused",
		engines: "sqlite",
		sql: `create table account(id integer primary key, user_id integer);
			create table memo(id integer primary key, account_id integer not null references account(id), body text);
			insert into account values (1,1),(2,2); insert into memo values (1,2,'theirs only');`,
		users: `{"u1": {"id": 1}, "u2": {"id": 2}}`,
		steps: []scenarioStep{
			{user: "u2", call: `delete_memo {"id": 1, "confirm": true}`},
			{user: "u2", call: `delete_account {"id": 2, "confirm": true}`},
			{call: "create_account {}", want: `{"id": 2}`},
			{call: "list_changes", absent: "theirs only"},
		},
	},
	{
		name:    "history-after-a-parent-changes-team",
		engines: "sqlite postgres mysql",
		sql: `create table account(id {serial}, team_id integer);
			create table memo(id {serial}, account_id integer not null, body varchar(40), foreign key (account_id) references account(id));
			insert into account values (1,2); insert into memo values (1,1,'theirs only');`,
		users:    `{"u1": {"id": 1, "teams": {"north": "member"}}, "u2": {"id": 2, "teams": {"south": "member"}}}`,
		scope:    `{"account": {"team_column": "team_id"}, "memo": {"via": "account_id"}}`,
		manifest: `{"teams": {"north": {"id": 1}, "south": {"id": 2}}}`,
		steps: []scenarioStep{
			{user: "u2", call: `delete_memo {"team": "south", "id": 1, "confirm": true}`},
			{sql: "update account set team_id = 1"},
			{call: `list_changes {"team": "north"}`, absent: "theirs only"},
		},
	},
	{
		name:    "orphans-pass-to-the-next-owner-of-a-key",
		engines: "sqlite",
		sql: `create table account(id integer primary key, user_id integer);
			create table memo(id integer primary key, account_id integer not null, body text);
			insert into account values (1,1),(2,2); insert into memo values (1,2,'theirs only');`,
		users:  `{"u1": {"id": 1}, "u2": {"id": 2}}`,
		scope:  `{"memo": {"via": "account_id"}}`,
		fields: `{"memo": {"account_id": {"references": "account.id"}}}`,
		steps: []scenarioStep{
			{user: "u2", call: `delete_account {"id": 2, "confirm": true}`, refused: true, present: "memo"},
		},
	},
	{
		name:    "set-default-moves-rows-to-another-team",
		engines: "sqlite postgres",
		sql: `create table folder(id integer primary key, team_id integer);
			create table doc(id integer primary key, folder_id integer not null default 1 references folder(id) on delete set default, body text);
			insert into folder values (1,2),(2,1); insert into doc values (1,2,'ours only');`,
		users:    `{"u1": {"id": 1, "teams": {"north": "member"}}}`,
		scope:    `{"folder": {"team_column": "team_id"}, "doc": {"via": "folder_id"}}`,
		tools:    `{"delete_folder": {"allow_cascade": true}}`,
		manifest: `{"teams": {"north": {"id": 1}, "south": {"id": 2}}}`,
		steps: []scenarioStep{
			{call: `delete_folder {"team": "north", "id": 2, "confirm": true}`, refused: true},
			{sql: "select folder_id from doc", want: "2"},
		},
	},
	{
		name:    "a-dry-run-reads-for-a-caller-who-may-not",
		engines: "sqlite",
		sql:     "create table memo(id integer primary key, body text); insert into memo values (1,'not for you');",
		users:   `{"u1": {"id": 1}}`,
		tools:   `{"list_memo": {"program": "Boss"}, "read_memo": {"program": "Boss"}, "aggregate_memo": {"program": "Boss"}}`,
		steps: []scenarioStep{
			{call: `delete_memo {"id": 1, "dry_run": true}`, mayRefuse: true, absent: "not for you"},
			{call: `update_memo {"id": 1, "clear": [], "dry_run": true}`, mayRefuse: true, absent: "not for you"},
		},
	},
	{
		name:    "an-import-tries-many-guesses-of-a-lookup-field",
		engines: "sqlite",
		sql:     "create table member(id integer primary key, phone text); insert into member values (1,'0002');",
		users:   `{"u1": {"id": 1}}`,
		fields:  `{"member": {"phone": {"lookup": true}}}`,
		tools:   `{"import_member": {"duplicate_key": ["phone"]}}`,
		steps: []scenarioStep{
			{call: `import_member {"dry_run": true, "rows": [{"phone": "0001"}, {"phone": "0002"}, {"phone": "0003"}]}`, mayRefuse: true, absent: "existing_id"},
		},
	},
	{
		name:    "an-owner-column-that-ignores-case",
		engines: "sqlite",
		sql:     "create table memo(id integer primary key, owner_id text collate nocase, body text); insert into memo values (1,'ANA','old');",
		users:   `{"u1": {"id": "ana"}}`,
		steps: []scenarioStep{
			{call: `update_memo {"id": 1, "body": "new"}`, mayRefuse: true},
			{undo: true, mayRefuse: true},
			{sql: "select body from memo", want: "old"},
		},
	},
	{
		name:    "an-owner-column-that-pads",
		engines: "postgres",
		sql:     "create table memo(id serial primary key, owner_id char(8), body text);",
		users:   `{"u1": {"id": "ana"}}`,
		steps: []scenarioStep{
			{call: `create_memo {"body": "new"}`},
			{call: "list_changes", present: `"new"`},
			{undo: true},
		},
	},
	{
		name:    "undo-puts-a-row-back-in-an-inheriting-table",
		engines: "postgres",
		sql: `create table vehicle(id integer primary key, label text);
			create table truck(axles integer) inherits (vehicle); insert into truck values (1,'big',3);`,
		steps: []scenarioStep{
			{call: `delete_vehicle {"id": 1, "confirm": true}`, mayRefuse: true},
			{undo: true, mayRefuse: true},
			{sql: "select id, label, axles from truck", want: "1|big|3"},
		},
	},
	{
		name:    "undo-through-a-trigger-that-hashes",
		engines: "postgres",
		sql: `create table lock(id integer primary key, code text); insert into lock values (1, md5('old'));
			create function hash() returns trigger language plpgsql as $$ begin if new.code <> old.code then new.code = md5(new.code); end if; return new; end $$;
			create trigger hash before update on lock for each row execute function hash();`,
		steps: []scenarioStep{
			{call: `update_lock {"id": 1, "code": "new"}`},
			{undo: true, refused: true},
			{sql: "select code = md5('new') from lock", want: "1"},
		},
	},
	{
		name:    "undo-of-a-blank-enum",
		engines: "mysql",
		sql: `set sql_mode = ''; create table task(id integer primary key, state enum('open','done') not null, due date);
			insert into task values (1,'other','2020-00-10');`,
		steps: []scenarioStep{
			{call: `delete_task {"id": 1, "confirm": true}`, mayRefuse: true},
			{undo: true, mayRefuse: true},
			{sql: "select id, state + 0, due from task", want: "1|0|2020-00-10"},
		},
	},
	{
		name:    "the-journal-under-default-grants",
		engines: "postgres",
		sql: `alter default privileges in schema public grant all on tables to public;
			create table memo(id serial primary key, body text);`,
		steps: []scenarioStep{
			{call: `create_memo {"body": "x"}`},
			{sql: `select count(*) from pg_class where relname like 'postern\_%' and relkind = 'r' and has_table_privilege('public', oid, 'select')`, want: "0"},
		},
	},
	{
		name:    "shadow-tables-of-a-search-index",
		engines: "sqlite",
		sql:     "create table page(id integer primary key, body text); create virtual table page_fts using fts5(body); insert into page_fts values ('hello');",
		steps: []scenarioStep{
			{cli: "tools", absent: "page_fts_data"},
			{cli: "explain", present: "page_fts", absent: "page_fts_data"}, // the compact surface names no table in its tools
		},
	},
	{
		name:     "two-spellings-of-one-table",
		engines:  "postgres",
		sql:      "create table memo(id integer primary key, user_id integer, body text); insert into memo values (1,2,'theirs only');",
		users:    `{"u1": {"id": 1}}`,
		tools:    `{"list_memo": {"entity": "public.memo"}}`,
		manifest: `{"scope": {"public.memo": {"exempt": true}}, "fields": {"public.memo": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "body", "expose": true}]}}`,
		steps: []scenarioStep{
			{cli: "lint", refused: true, present: "public.memo"},
		},
	},
	{
		name:    "a-flag-as-the-soft-delete-column",
		engines: "sqlite postgres mysql",
		sql:     "create table memo(id integer primary key, is_deleted boolean not null default false); insert into memo values (1,false),(2,true);",
		scope:   `{"memo": {"exempt": true, "soft_delete": "is_deleted"}}`,
		steps: []scenarioStep{
			{cli: "lint"},
			{call: "list_memo", want: `{"total": 1}`},
		},
	},
}
