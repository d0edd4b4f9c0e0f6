package e2e

import "testing"

// TestPromiseCousins holds the faults that are of a kind with those of TestPromise.
func TestPromiseCousins(t *testing.T) { runScenarios(t, append(scopeScenarios, undoScenarios...)) }

const (
	everyEngine = "sqlite postgres mysql"
	twoUsers    = `{"u1": {"id": 1}, "u2": {"id": 2}}`
	twoTeams    = `{"teams": {"north": {"id": 1}, "south": {"id": 2}}}`
	memoTables  = `create table account(id integer primary key, user_id integer);
		create table memo(id integer primary key, account_id integer not null, body varchar(40), foreign key (account_id) references account(id));
		insert into account values (1,1),(2,2); insert into memo values (1,2,'theirs only');`
	looseMemoTables = `create table account(id integer primary key, user_id integer, code varchar(9) unique);
		create table memo(id integer primary key, account_id integer, code varchar(9), body varchar(40));
		insert into account values (1,1,'a'); insert into memo values (1,9,'z','theirs only'), (2,NULL,'a','ours');`
	everyRow = `{"users": {"boss": {"id": 3, "groups": ["bosses"]}}, "groups": {"bosses": {"programs": ["*"]}}}`
)

var scopeScenarios = []scenario{
	{
		name: "a-deleted-row-stays-in-its-owner's-history", engines: everyEngine, sql: memoTables, users: twoUsers, manifest: everyRow,
		steps: []scenarioStep{
			{user: "u2", call: `update_memo {"id": 1, "body": "still theirs only"}`},
			{user: "u2", call: `delete_memo {"id": 1, "confirm": true}`},
			{sql: "update account set user_id = 1; insert into memo values (1,2,'new')"},
			{user: "u1", call: `list_changes`, want: `{"changes": []}`},
			{user: "u1", call: `list_changes {"resource": "memo", "key": 1}`, want: `{"changes": []}`},
			{user: "u2", call: `list_changes`, want: `{"changes": [{"op": "delete"}, {"op": "update"}]}`},
			{sql: "delete from memo"},
			{user: "u2", undo: true, refused: true, present: "not found"},
			{user: "boss", undo: true, refused: true, present: "another owner"},
			{sql: "update account set user_id = 2 where id = 2"},
			{user: "u2", undo: true},
		},
	},
	{
		name: "a-row-that-left-stays-out-of-history-once-it-is-deleted", engines: everyEngine, sql: memoTables, users: twoUsers,
		steps: []scenarioStep{
			{user: "u2", call: `update_memo {"id": 1, "body": "still theirs only"}`},
			{sql: "update account set user_id = 1"},
			{user: "u2", call: `list_changes`, want: `{"changes": []}`},
			{call: `delete_memo {"id": 1, "confirm": true}`},
			{user: "u2", call: `list_changes`, want: `{"changes": []}`},
			{call: `list_changes`, want: `{"changes": [{"op": "delete"}]}`},
		},
	},
	{
		name: "format-1-under-via", engines: everyEngine, sql: memoTables, users: `{"u1": {"id": 1}, "u2": {"id": 2}, "u3": {"id": 2}}`, manifest: everyRow,
		steps: []scenarioStep{
			{user: "u2", call: `delete_memo {"id": 1, "confirm": true}`},
			{user: "u3", call: `list_changes`, present: "theirs only"},
			{sql: "update postern_changes set format = 1, assigned = '[]'"},
			{user: "u3", call: `list_changes`, want: `{"changes": []}`},
			{user: "u2", call: `list_changes`, present: "theirs only"},
			{sql: "update account set user_id = 1"},
			{user: "u1", call: `list_changes`, want: `{"changes": []}`},
			{user: "u2", call: `list_changes`, want: `{"changes": []}`},
			{user: "boss", call: `list_changes`, present: "theirs only"},
			{sql: "update account set user_id = 2"},
			{user: "u2", undo: true},
			{sql: "select body from memo", want: "theirs only"},
		},
	},
	{
		name: "entries-that-cannot-be-read", engines: everyEngine, sql: memoTables, users: twoUsers,
		steps: []scenarioStep{
			{user: "u2", call: `update_memo {"id": 1, "body": "one"}`},
			{user: "u2", call: `update_memo {"id": 1, "body": "two"}`},
			{user: "u2", call: `update_memo {"id": 1, "body": "three"}`},
			{sql: `update postern_changes set format = 99 where old_values like '%one%'; update postern_changes set new_values = '{' where old_values like '%two%'`},
			{user: "u2", call: `list_changes`, want: `{"changes": [{"undoable": false}, {"undoable": false}, {"after": {"body": "one"}}]}`, present: "upgrade Postern"},
			{call: `list_changes`, want: `{"changes": []}`},
			{cli: "audit", present: "damaged"},
			{user: "u2", undo: true, refused: true, present: "damaged"},
		},
	},
	{
		name: "a-scope-column-of-another-type-by-now", engines: "postgres", users: `{"u1": {"id": 1}, "u2": {"id": "bo"}}`,
		sql:    `create table memo(id serial primary key, user_id text, body text)`,
		fields: `{"memo": {"user_id": {"type": null}}}`,
		steps: []scenarioStep{
			{user: "u2", call: `create_memo {"body": "theirs only"}`},
			{call: `create_memo {"body": "ours"}`},
			{sql: `delete from memo where id = 1; alter table memo alter user_id type integer using user_id::integer`},
			{call: `list_changes`, present: "ours", absent: "theirs only"},
		},
	},
	{
		name: "an-owner-in-another-letter-case", engines: "sqlite", users: `{"u1": {"id": "ana"}, "u2": {"id": "anna"}}`,
		sql: `create table account(id text collate nocase primary key, owner_id text collate nocase); insert into account values ('a','ANA');
			create table memo(id integer primary key, account_id text not null references account(id), body text); insert into memo values (1,'A','old')`,
		steps: []scenarioStep{
			{call: `update_memo {"id": 1, "body": "new"}`},
			{call: `import_memo {"rows": [{"account_id": "A"}, {"account_id": "a"}]}`},
			{call: `list_changes`, want: `{"changes": [{"rows": 2, "undoable": true}, {"after": {"body": "new"}, "undoable": true}]}`},
			{user: "u2", call: `list_changes`, want: `{"changes": []}`},
			{undo: true},
			{sql: "select body from memo where id = 1", want: "old"},
		},
	},
	{
		name: "an-owner-whose-column-has-another-affinity", engines: "sqlite", users: twoUsers,
		sql: `create table memo(id integer primary key, user_id text, body text)`, fields: `{"memo": {"user_id": {"type": "integer"}}}`,
		steps: []scenarioStep{
			{call: `create_memo {"body": "new"}`},
			{call: `list_changes`, present: "new"},
			{user: "u2", call: `list_changes`, absent: "new"},
			{undo: true},
		},
	},
	{
		name: "an-owner-column-that-ignores-case-on-a-server", engines: "postgres", users: `{"u1": {"id": "ana"}}`,
		sql: `create extension citext; create table memo(id serial primary key, owner_id citext, body text); insert into memo values (1,'ANA','old')`,
		steps: []scenarioStep{
			{call: `update_memo {"id": 1, "body": "new"}`},
			{call: `list_changes`, present: `"new"`},
			{undo: true},
		},
	},
	{
		name: "a-trigger-gives-the-row-away", engines: "sqlite", users: twoUsers,
		sql: `create table memo(id integer primary key, user_id integer, body text);
			create trigger give after insert on memo begin update memo set user_id = 2 where id = new.id; end`,
		steps: []scenarioStep{
			{call: `create_memo {"body": "x"}`, refused: true, present: "someone else"},
			{sql: "select count(*) from memo", want: "0"},
		},
	},
	{
		name: "a-chosen-key-adopts-orphans", engines: everyEngine, sql: looseMemoTables, users: twoUsers,
		scope: `{"memo": {"via": "account_id"}}`, fields: `{"memo": {"account_id": {"references": "account.id"}}}`,
		steps: []scenarioStep{
			{call: `create_account {"id": 9}`, refused: true},
			{call: `import_account {"rows": [{"id": 8}, {"id": 9}]}`, refused: true},
			{call: `list_memo`, absent: "theirs only"},
		},
	},
	{
		name: "a-changed-key-adopts-or-leaves-orphans", engines: everyEngine, sql: looseMemoTables, users: twoUsers,
		scope: `{"memo": {"via": "code"}}`, fields: `{"memo": {"code": {"references": "account.code"}}}`,
		steps: []scenarioStep{
			{call: `update_account {"id": 1, "code": "b"}`, refused: true, present: "memo"},
			{call: `delete_memo {"id": 2, "confirm": true}`},
			{call: `update_account {"id": 1, "code": "z"}`, refused: true, present: "taken"},
			{call: `update_account {"id": 1, "code": "b"}`},
		},
	},
	{
		name: "a-cascade-leaves-orphans", engines: everyEngine, users: `{"u1": {"id": 2}}`,
		sql:   memoTables + `create table tag(id integer primary key, memo_id integer); insert into tag values (1,1)`,
		scope: `{"tag": {"via": "memo_id"}}`, fields: `{"tag": {"memo_id": {"references": "memo.id"}}}`, tools: `{"delete_memo": {"allow_cascade": true}}`,
		steps: []scenarioStep{
			{call: `delete_memo {"id": 1, "confirm": true}`, refused: true, present: "tag"},
			{call: `delete_tag {"id": 1, "confirm": true}`},
			{call: `delete_memo {"id": 1, "confirm": true}`},
		},
	},
	{
		name: "set-default-within-the-team", engines: "sqlite postgres", manifest: twoTeams,
		sql: `create table folder(id integer primary key, team_id integer);
			create table doc(id integer primary key, folder_id integer not null default 1 references folder(id) on delete set default);
			insert into folder values (1,1),(2,1); insert into doc values (1,2)`,
		users: `{"u1": {"id": 1, "teams": {"north": "member"}}}`, tools: `{"delete_folder": {"allow_cascade": true}}`,
		scope: `{"folder": {"team_column": "team_id"}, "doc": {"via": "folder_id"}}`,
		steps: []scenarioStep{
			{call: `delete_folder {"team": "north", "id": 2, "confirm": true}`, want: `{"cascaded": {"doc": 1}}`},
			{sql: "select folder_id from doc", want: "1"},
			{undo: true},
			{sql: "select folder_id from doc", want: "2"},
		},
	},
	{
		name: "a-unit-of-another-team", engines: everyEngine, manifest: twoTeams,
		sql: `create table branch(id integer primary key, team_id integer); insert into branch values (10,1),(20,2);
			create table memo(id {serial}, team_id integer, user_id integer, branch_id integer, body varchar(9), foreign key (branch_id) references branch(id))`,
		users: `{"u1": {"id": 1, "units": [10, 20], "teams": {"north": "member", "south": "member"}}, "u2": {"id": 2, "units": [10], "teams": {"south": "member"}}}`,
		scope: `{"branch": {"team_column": "team_id"}, "memo": {"team_column": "team_id", "owner_column": "user_id", "unit_column": "branch_id"}}`,
		steps: []scenarioStep{
			{call: `create_memo {"team": "south", "body": "a"}`},
			{call: `import_memo {"team": "north", "rows": [{"body": "b"}]}`},
			{user: "u2", call: `create_memo {"team": "south", "body": "c"}`, refused: true, present: "none of them is in the team"},
			{sql: "select team_id, branch_id from memo order by id", want: "2|20\n1|10"},
		},
	},
	{
		name: "a-via-in-two-foreign-keys", engines: everyEngine, users: twoUsers,
		sql: `create table a(id integer primary key, user_id integer); create table b(id integer primary key, user_id integer);
			create table memo(id integer primary key, up integer, body varchar(20), foreign key (up) references a(id), foreign key (up) references b(id));
			insert into a values (1,1); insert into b values (1,2); insert into memo values (1,1,'theirs only')`,
		scope: `{"memo": {"via": "up"}}`, fields: `{"memo": {"up": {"references": ""}}}`,
		steps: []scenarioStep{
			{call: "list_memo", refused: true, present: "several foreign keys"},
			{user: "u2", call: "list_memo", refused: true},
		},
	},
	{
		name: "two-spellings-are-not-served", engines: "postgres", users: twoUsers, tools: `{"list_memo": {"entity": "public.memo"}}`,
		sql:      `create table memo(id integer primary key, user_id integer, body text); insert into memo values (1,2,'theirs only')`,
		manifest: `{"scope": {"public.memo": {"exempt": true}}, "fields": {"public.memo": [{"name": "body", "expose": true}]}}`,
		steps: []scenarioStep{
			{call: "list_memo", refused: true, present: "one table"},
			{call: `read_memo {"id": 1}`, refused: true, present: "one table"},
		},
	},
	{
		name: "no-write-reads-for-a-caller-who-may-not", engines: everyEngine, users: `{"u1": {"id": 1}}`,
		sql:    `create table memo(id integer primary key, body varchar(20), pin integer, n integer); insert into memo values (1,'not for you',7,5)`,
		tools:  `{"list_memo": {"program": "Boss"}, "read_memo": {"program": "Boss"}, "aggregate_memo": {"program": "Boss"}}`,
		fields: `{"memo": {"pin": {"read_only": true, "expose": true}}}`,
		steps: []scenarioStep{
			{call: `update_memo {"id": 1, "n": 5, "dry_run": true}`, want: `{"before": {"id": 1}, "after": {"id": 1, "n": 5}, "changed": ["n"]}`, absent: "not for you"},
			{call: `update_memo {"id": 1, "n": 6, "pin": 7}`, refused: true, present: "read-only"},
			{call: `update_memo {"id": 1, "n": 6}`, want: `{"row": {"id": 1, "n": 6}}`, absent: "not for you"},
			{call: `delete_memo {"id": 1, "dry_run": true}`, want: `{"before": {"id": 1}}`, absent: "not for you"},
		},
	},
	{
		name: "no-preview-reads-for-a-caller-who-may-not", engines: "sqlite", users: `{"u1": {"id": 1}}`,
		sql:      `create table memo(id integer primary key, body text); insert into memo values (1,'not for you')`,
		tools:    `{"list_memo": {"program": "Boss"}, "read_memo": {"program": "Boss"}}`,
		manifest: `{"settings": {"approval": "human"}}`,
		steps: []scenarioStep{
			{call: `delete_memo {"id": 1, "confirm": true}`, want: `{"pending": true}`, absent: "not for you"},
			{cli: "approve", present: "delete_memo", absent: "not for you"},
		},
	},
	{
		name: "guesses-of-a-lookup-field", engines: everyEngine, users: `{"u1": {"id": 1}}`,
		sql:    `create table member(id {serial}, code varchar(9), card varchar(9) unique); insert into member (code, card) values ('0002','0002')`,
		fields: `{"member": {"code": {"mask": "full", "lookup": true}, "card": {"mask": "full", "expose": true}}}`, tools: `{"import_member": {"duplicate_key": ["code"]}}`,
		steps: []scenarioStep{
			{call: `import_member {"dry_run": true, "rows": [{"code": "0002"}]}`, present: "existing_id"},
			{call: `import_member {"rows": [{"code": "0001"}, {"code": "0002"}]}`, refused: true, present: "only one value", absent: "existing row 1"},
			{call: `import_member {"dry_run": true, "allow_duplicates": true, "rows": [{"code": "0001"}, {"code": "0002"}, {"code": "0001"}]}`,
				want: `{"duplicates": [{"row": 3, "same_as_row": 1}]}`, present: "not compared"},
			{call: `import_member {"dry_run": true, "rows": [{"card": "0001"}, {"card": "0002"}]}`, refused: true, present: "unique", absent: "Row 2"},
		},
	},
}

var undoScenarios = []scenario{
	{
		name: "a-row-of-the-parent-table-itself", engines: "postgres",
		sql: `create table vehicle(id integer primary key, label text); create table truck(axles integer) inherits (vehicle);
			insert into vehicle values (1,'small'); insert into truck values (2,'big',3)`,
		steps: []scenarioStep{
			{call: `delete_vehicle {"id": 2, "dry_run": true}`, refused: true, present: "inherits"},
			{call: `update_vehicle {"id": 2, "label": "bigger"}`},
			{undo: true},
			{call: `delete_vehicle {"id": 1, "confirm": true}`},
			{undo: true},
			{sql: "select tableoid::regclass, label from vehicle order by id", want: "vehicle|small\ntruck|big"},
		},
	},
	{
		name: "a-trigger-that-hashes-every-new-row", engines: "postgres",
		sql: `create table lock(id integer primary key, code text); insert into lock values (1, 'old');
			create function hash() returns trigger language plpgsql as $$ begin new.code = md5(new.code); return new; end $$;
			create trigger hash before insert or update on lock for each row execute function hash()`,
		steps: []scenarioStep{
			{call: `delete_lock {"id": 1, "dry_run": true}`, refused: true, present: "could never be undone"},
			{call: `delete_lock {"id": 1, "confirm": true}`, refused: true},
			{sql: "select code from lock", want: "old"},
		},
	},
	{
		name: "a-trigger-that-rewrites-another-column", engines: "sqlite",
		sql: `create table page(id integer primary key, title text, slug text, trail text); insert into page values (1,'A','custom','');
			create trigger slug after update of title on page begin update page set slug = lower(new.title) where id = new.id; end`,
		steps: []scenarioStep{
			{call: `update_page {"id": 1, "title": "B"}`},
			{undo: true},
			{sql: "select title, slug from page", want: "A|custom"},
			{sql: "create trigger trail after update on page begin update page set trail = old.trail || '.' where id = new.id; end"},
			{call: `update_page {"id": 1, "slug": "x"}`},
			{undo: true, refused: true, present: `another value of "trail"`},
			{sql: "select slug, trail from page", want: "x|."},
		},
	},
	{
		name: "a-trigger-that-keeps-a-deleted-row", engines: "sqlite",
		sql: `create table page(id integer primary key, title text);
			create trigger keep after delete on page begin insert into page values (old.id, 'kept'); end`,
		steps: []scenarioStep{
			{call: `create_page {"title": "new"}`},
			{undo: true, refused: true, present: "trigger"},
			{call: `delete_page {"id": 1, "confirm": true}`, refused: true},
			{sql: "select title from page", want: "new"},
		},
	},
	{
		name: "a-row-that-a-constraint-would-not-take-back", engines: "postgres",
		sql: `create table item(id integer primary key, n integer); insert into item values (1,-1),(2,1); alter table item add check (n > 0) not valid`,
		steps: []scenarioStep{
			{call: `delete_item {"id": 1, "dry_run": true}`, refused: true, present: "could never be undone"},
			{call: `delete_item {"id": 2, "confirm": true}`},
		},
	},
	{
		name: "an-invalid-date", engines: "mysql",
		sql: `set sql_mode = 'ALLOW_INVALID_DATES'; create table task(id integer primary key, due date); insert into task values (1,'2020-02-31')`,
		steps: []scenarioStep{
			{call: `delete_task {"id": 1, "dry_run": true}`, refused: true, present: "could never be undone"},
			{call: `update_task {"id": 1, "due": "2020-02-28"}`},
			{call: `delete_task {"id": 1, "confirm": true}`},
		},
	},
	{
		name: "text-that-unicode-cannot-carry", engines: "mysql",
		sql: `create table task(id integer primary key, body varchar(9) character set cp932); insert into task values (1, _cp932 x'ED40'), (2, _cp932 x'82A0')`,
		steps: []scenarioStep{
			{call: `delete_task {"id": 1, "confirm": true}`, refused: true, present: "cp932"},
			{call: `update_task {"id": 1, "body": "mended"}`, present: "cannot be undone"},
			{undo: true, refused: true, present: "cp932"},
			{call: `delete_task {"id": 2, "confirm": true}`},
			{undo: true},
			{sql: "select hex(body) from task where id = 2", want: "82A0"},
		},
	},
	{
		name: "a-decimal-in-json", engines: "mysql",
		sql: `create table doc(id integer primary key, body json, was text);
			insert into doc values (1, json_object('n', cast('1.10000000000000000001' as decimal(30,20))), null); update doc set was = body`,
		steps: []scenarioStep{
			{call: `delete_doc {"id": 1, "confirm": true}`, mayRefuse: true},
			{undo: true, mayRefuse: true},
			{sql: "select cast(body as char) like '%1.10000000000000000001%' from doc", want: "1"},
		},
	},
}
