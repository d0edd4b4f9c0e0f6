package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

var (
	syncIsBehind = scenarioStep{cli: "sync --check", refused: true, present: "Nothing was written"}
	syncIsDone   = scenarioStep{cli: "sync --check", present: "up to date"}
)

func TestSync(t *testing.T) {
	const all = "sqlite postgres mysql"
	runScenarios(t, []scenario{
		{
			name: "columns", engines: all,
			sql: "create table post(id integer primary key, title varchar(20), legacy varchar(20)); insert into post values (1, 'a', 'b')",
			steps: []scenarioStep{
				syncIsDone,
				{sql: "alter table post drop column legacy; alter table post add column nickname varchar(20) default 'unseen'"},
				syncIsBehind, syncIsBehind,
				{cli: "sync", present: `removed "legacy"`},
				syncIsDone, {cli: "lint --strict"},
				{call: "list_post", want: `{"rows": [{"title": "a"}]}`, absent: "unseen"},
			},
		},
		{
			name: "sizes-and-enums-follow-unless-edited", engines: "postgres",
			sql: `create type part as enum ('user', 'admin'); create table post(id integer primary key, title varchar(3), code varchar(9), n integer,
				body text not null, state part, role part); insert into post(id, body) values (1, '')`,
			fields: `{"post": {"role": {"enum": ["user"]}, "code": {"type": "varchar(2)"}}}`,
			steps: []scenarioStep{
				{cli: "sync --check", present: `also takes "admin"`},
				{sql: "alter type part add value 'guest' before 'user'"},
				{sql: "alter table post alter title type varchar(9), alter code type varchar(20), alter n type text, alter body drop not null"},
				syncIsBehind, {cli: "sync"}, syncIsDone, {cli: "lint --strict"},
				{call: `create_post {"id": 2, "title": "longer", "n": "x", "state": "guest"}`},
				{call: `update_post {"id": 1, "role": "admin"}`, refused: true},
				{call: `update_post {"id": 1, "code": "abc"}`, refused: true},
				{sql: "alter type part rename value 'guest' to 'visitor'; alter table post alter code type varchar(1)"},
				{cli: "sync", present: `"visitor"`}, {cli: "lint --strict"},
				{sql: "alter type part rename value 'user' to 'member'"},
				{cli: "sync", refused: true, present: "none of the values"},
			},
		},
		{
			name: "stored-forms", engines: "sqlite",
			sql:    "create table post(id integer primary key, at datetime, state integer); insert into post values (1, 1704067200000, 1)",
			fields: `{"post": {"state": {"type": "text", "enum": {"open": 0, "done": 1}}}}`,
			steps: []scenarioStep{
				syncIsDone,
				{sql: "create table visit(id integer primary key, at datetime); insert into visit values (1, 1735689600000); alter table post add column n integer"},
				{cli: "sync --tables visit", absent: "1735689600000"}, syncIsDone,
				{call: "list_post", want: `{"rows": [{"state": "done"}]}`, present: "2024-01-01"},
				{call: "list_visit", present: "2025-01-01"},
			},
		},
		{
			name: "an-enum-of-a-column", engines: "mysql", sql: "create table post(id integer primary key, state enum('a', 'b'))",
			steps: []scenarioStep{{sql: "alter table post modify state enum('a', 'c', 'b')"}, {cli: "sync"}, syncIsDone, {call: `create_post {"id": 1, "state": "c"}`}},
		},
		{
			name: "keys", engines: "postgres",
			sql: "create table tag(id serial primary key); create table post(id serial primary key, slug text not null, about integer); insert into post(slug) values ('a')",
			steps: []scenarioStep{
				{sql: "alter table post drop column id, add primary key (slug), add foreign key (about) references tag"},
				{cli: "sync", present: `refers to "tag.id"`}, syncIsDone, {cli: "lint --strict"},
				{call: `read_post {"slug": "a"}`},
				{sql: "alter table post drop constraint post_pkey, add column n serial primary key"},
				{cli: "sync", refused: true, present: `its key is now "n"`},
			},
		},
		{
			name: "what-guards-need-stays", engines: all,
			sql: `create table post(id integer primary key, user_id integer, title varchar(9), state varchar(9), rank_no integer, deleted_at date, spare integer);
				create table memo(id integer primary key, deleted_at date); insert into memo values (1, '2024-01-01')`,
			scope: `{"post": {"owner_column": "user_id", "read_if": "state = 'open'"}, "memo": {"exempt": true}}`,
			tools: `{"delete_many_post": {"kind": "query", "verb": null, "query": {"columns": ["title"], "order": "rank_no"}}}`,
			steps: []scenarioStep{
				{sql: `alter table post drop column user_id; alter table post drop column state; alter table post drop column rank_no;
					alter table post drop column spare; alter table memo rename column deleted_at to gone_on`},
				{cli: "sync", refused: true, present: `removed "spare"`},
				{cli: "sync", refused: true, present: `"user_id" is gone, and is its owner column`, absent: "Changed"},
				{cli: "sync", refused: true, present: `"rank_no" is gone, and is needed by the tool`},
				{cli: "sync", refused: true, present: "scope.post.read_if no longer fits"},
				{cli: "sync", refused: true, present: `"gone_on" may be its new name`},
				{cli: "lint", refused: true, present: `has no column "state"`},
				{call: "list_post", refused: true}, {call: "list_memo", refused: true},
			},
		},
		{
			name: "renames-and-dropped-tables", engines: all,
			sql: "create table post(id integer primary key, title varchar(9), n integer, name varchar(9)); create table old(id integer primary key)",
			steps: []scenarioStep{
				{sql: "alter table post rename column title to heading; alter table post rename column name to full_name; drop table old"},
				{cli: "sync", refused: true, present: `"heading" may be its new name`, absent: "Changed"},
				{cli: "sync", refused: true, present: `"full_name" may be its new name`},
				{cli: "sync", refused: true, present: "old: the database has no such table"},
			},
		},
		{
			name: "new-tables", engines: all, users: `{"u1": {"id": 1}}`, scope: `{"post": {"owner_column": "author"}}`,
			sql:      "create table post(id integer primary key, author integer)",
			manifest: `{"groups": {"staff": {"programs": ["zine.read", "page.read"]}}}`,
			steps: []scenarioStep{
				{sql: `create table zine(id integer primary key, author integer, api_token varchar(9)); create table spare(id integer primary key);
					create table page(id integer primary key, zine_id integer not null, foreign key (zine_id) references zine(id));
					insert into zine values (1, 1, 'sample'), (2, 2, 'sample'); insert into page values (1, 1), (2, 2)`},
				{cli: "sync --check", present: "page, spare, zine: not in the manifest"},
				{cli: "sync --tables nothing*", refused: true, present: "no table matches"},
				{cli: "sync --check --tables page,zine", refused: true},
				{cli: "sync --tables page,zine", present: "zine: added"},
				{cli: "sync --check --tables page,zine"}, {cli: "lint"},
				{cli: "tools", present: "list_page", absent: "create_page"},
				{call: "list_zine", want: `{"total": 1}`, absent: "sample"},
				{call: "list_page", want: `{"total": 1}`},
			},
		},
	})
}

func TestSyncKeepsTheFileAsItWas(t *testing.T) {
	t.Parallel()
	const before = `// Reviewed in March.
{
	"connections": { "main": "app.db" }, /* local */
	"fields": {
		"post": [
			{ "name": "id", "type": "integer", "pk": true, "expose": true },
			// Nobody reads this one.
			{ "name": "legacy", "type": "integer", "expose": true },
			{ "name": "at", "type": "datetime", "expose": true, "desc": "Ours" }, // kept as text
		],
	},
}
`
	after := strings.NewReplacer("\t\t\t{ \"name\": \"legacy\", \"type\": \"integer\", \"expose\": true },\n", "",
		"as text\n", "as text\n\t\t\t{ \"name\": \"extra\", \"type\": \"text\", \"expose\": false },\n").Replace(before)
	for name, save := range map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"bom-and-crlf": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		"utf-16":       func(text string) string { return "\xFF\xFE" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			p.Database("sqlite").Exec("create table post(id integer primary key, at text, extra text)")
			p.Write("mcp.config.json", save(before))
			if out := p.Run("sync", "--check"); out.Code != 1 || p.Read("mcp.config.json") != save(before) {
				t.Fatalf("--check gave %d, or changed the file:\n%s%s", out.Code, out.Stdout, out.Stderr)
			}
			for range 2 {
				p.MustRun("sync")
				if got := p.Read("mcp.config.json"); got != save(after) {
					t.Fatalf("got  %q\nwant %q", got, save(after))
				}
			}
		})
	}
}

func TestSyncNeedsItsManifestAndDatabase(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	for _, c := range [][2]string{{"", "manifest"}, {`{"fields": 1}`, "fields"}, {`{"connections": {"main": "gone.db"}}`, "nothing was written"}} {
		if c[0] != "" {
			p.Write("mcp.config.json", c[0])
		}
		if out := p.Run("sync"); out.Code != 1 || !strings.Contains(out.Stderr, c[1]) {
			t.Errorf("with %q, the status is %d:\n%s", c[0], out.Code, out.Stderr)
		}
	}
}

func TestSyncFromTheChat(t *testing.T) {
	runScenarios(t, []scenario{{
		name: "within-dev-generate", engines: "sqlite", manifest: `{"dev": {"enabled": true, "generate": ["post"]}}`,
		sql: "create table post(id integer primary key, legacy integer); create table memo(id integer primary key)",
		steps: []scenarioStep{
			{sql: "alter table post drop column legacy; alter table memo add column unseen text"},
			{call: `sync_manifest {"dry_run": true}`, want: `{"written": false}`, present: "legacy"},
			{call: "list_post", present: "legacy"},
			{call: "sync_manifest", want: `{"written": true, "undecided": 0}`, absent: "unseen"},
			{call: "list_post", absent: "legacy"},
			{call: "sync_manifest", want: `{"written": false}`, present: "were not looked at"},
		},
	}})
}
