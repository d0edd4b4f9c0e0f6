package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const railsLedger = "create table schema_migrations(version varchar(255) primary key);"

func TestInitUnderstandsApplications(t *testing.T) {
	runScenarios(t, []scenario{
		{
			name: "secrets by other names", engines: everyEngine,
			sql: `create table users(id integer primary key, user_activation_key text, emailquota integer, sort_key text); insert into users values (1,'sample-secret',5,'a');
				create table shop_order(id integer primary key, order_key text); insert into shop_order values (1,'sample-secret');
				create table hook(id integer primary key, config json); insert into hook values (1,'{"url": "x", "api_key": "sample-secret"}');
				create table options(option_id integer primary key, option_name text, option_value text); insert into options values (1,'smtp_password','sample-secret')`,
			steps: []scenarioStep{
				{call: "list_users", absent: "sample-secret", want: `{"rows": [{"emailquota": 5, "sort_key": "a"}]}`},
				{call: "list_shop_order", absent: "sample-secret"},
				{call: "list_hook", absent: "sample-secret"},
				{call: "list_options", present: "smtp_password", absent: "sample-secret"},
				{call: `query_sql {"sql": "select option_value from options"}`, refused: true},
			},
		},
		{
			name: "secrets that only the rows tell of", engines: everyEngine,
			sql: `create table bot(id integer primary key, extra {json}, legacy text, stats {json});
				insert into bot values (1, '{"about": "` + strings.Repeat("x", 3000) + `"}', null, null),
				  (2, '{"about": "` + strings.Repeat("x", 300) + `", "slack": {"botToken": "sample-secret"}}',
				  'a:1:{s:7:"api_key";s:13:"sample-secret";}', '{"tokens": 5, "sort_key": "shown"}')`,
			steps: []scenarioStep{
				{call: "list_bot", present: "shown", absent: "sample-secret"},
				{cli: "lint --strict"},
			},
		},
		{
			name: "new ids are like the old", engines: everyEngine,
			sql: `create table _prisma_migrations(id varchar(36) primary key); create table tag(id varchar(191) primary key, label text);
				create table pin(id varchar(191) primary key, label text); insert into pin values ('3f2504e0-4f89-41d3-9a0c-0305e82c3301', 'a')`,
			steps: []scenarioStep{
				{call: `create_tag {"label": "b"}`},
				{call: `create_pin {"label": "b"}`},
				{sql: "select length(tag.id), length(pin.id) from tag join pin on tag.label = pin.label", want: "25|36"},
			},
		},
		{
			name: "relations with no foreign key", engines: everyEngine,
			sql: `create table inboxes(id integer primary key, name text); create table conversations(id integer primary key, inbox_id integer not null);
				insert into inboxes values (1,'help'); insert into conversations values (1,1)`,
			steps: []scenarioStep{
				{call: `list_conversations {"columns": ["id", "inboxes.name"]}`, present: "help"},
				{call: `create_conversations {"id": 2, "inbox_id": 9}`, refused: true, present: "not found"},
				{call: `delete_inboxes {"id": 1, "confirm": true}`, refused: true, present: "conversations"},
				{cli: "lint --strict"},
			},
		},
		{
			name: "a guess only takes rows away", engines: everyEngine, users: `{"ana": {"id": 1}}`,
			sql: `create table boards(id integer primary key, user_id integer not null); insert into boards values (1,1),(2,2);
				create table cards(id integer primary key, board_id integer not null); insert into cards values (1,1),(2,2),(3,9);
				create table pins(id integer primary key, board_id integer not null, card_id integer not null, home integer,
				  foreign key (card_id) references cards(id), foreign key (home) references boards(id));
				insert into pins values (1,1,1,2),(2,2,2,1)`,
			steps: []scenarioStep{
				{call: "list_cards", want: `{"total": 1, "rows": [{"id": 1}]}`},
				{call: "list_pins", want: `{"total": 1, "rows": [{"id": 2}]}`},
				{cli: "lint", present: `Who sees the rows of "cards" rests on a guess`, absent: `rows of "pins" rests`},
			},
		},
		{
			name: "a polymorphic owner", engines: everyEngine, users: `{"ana": {"id": 1}}`,
			sql: `create table users(id integer primary key); insert into users values (1);
				create table files(id int primary key, owner_type varchar(40) not null, owner_id integer not null);
				insert into files values (1,'User',1),(2,'Team',1),(3,'User',2);
				create table pages(id integer primary key, file_id integer not null, foreign key (file_id) references files(id)); insert into pages values (1,1),(2,2);
				create table stars(id integer primary key, content_type_id integer not null, owner_id integer not null); insert into stars values (1,4,1)`,
			steps: []scenarioStep{
				{call: "list_files", want: `{"total": 1, "rows": [{"id": 1}]}`},
				{call: "list_pages", want: `{"total": 1, "rows": [{"id": 1}]}`},
				{call: "list_stars", want: `{"total": 0}`},
				{call: `create_files {"id": 4, "owner_type": "Team", "owner_id": 1}`, refused: true},
				{call: `create_files {"id": 4, "owner_type": "User", "owner_id": 1}`},
				{cli: "lint"},
			},
		},
		{
			name: "an admin chooses a polymorphic owner", engines: "sqlite",
			sql: `create table files(id integer primary key, ownerType text not null, ownerId integer not null)`,
			steps: []scenarioStep{
				{call: `create_files {"ownerType": "Team", "ownerId": 7}`},
				{call: "list_files", want: `{"rows": [{"ownerId": 7}]}`},
			},
		},
		{
			name: "what Rails would set", engines: everyEngine, users: `{"ana": {"id": 1}}`,
			sql: railsLedger + `create table notes(id varchar(36) primary key, user_id integer not null, body text, lock_version integer not null default 0,
				  created_at {datetime} not null, updated_at {datetime} not null);
				insert into notes values ('a',1,'old',3,'2020-01-01 00:00:00','2020-01-01 00:00:00')`,
			steps: []scenarioStep{
				{cli: "lint"},
				{cli: "tools", absent: "schema_migrations"},
				{call: `create_notes {"body": "x", "created_at": "2001-01-01T00:00:00"}`, refused: true},
				{call: `import_notes {"rows": [{"body": "x"}, {"body": "y"}], "confirm": true}`},
				{sql: "select count(distinct id) from notes where length(id) = 36 and created_at > '2024-01-01' and updated_at > '2024-01-01'", want: "2"},
				{call: `update_notes {"id": "a", "body": "new"}`},
				{sql: "select lock_version from notes where created_at < '2021-01-01' and updated_at > '2024-01-01'", want: "4"},
				{undo: true},
				{sql: "select body, lock_version from notes where updated_at < '2021-01-01'", want: "old|3"},
			},
		},
		{
			name: "WordPress with its own prefix", engines: "mysql",
			sql: `set sql_mode = '';
				create table k9_users(ID bigint unsigned auto_increment primary key, display_name varchar(250) not null default '', user_pass varchar(255) not null default '');
				create table k9_posts(ID bigint unsigned auto_increment primary key, post_author bigint unsigned not null default 0, post_title text not null,
				  to_ping text not null, post_parent bigint unsigned not null default 0,
				  post_date datetime not null default '0000-00-00 00:00:00', post_modified_gmt datetime not null default '0000-00-00 00:00:00');
				create table k9_postmeta(meta_id bigint unsigned auto_increment primary key, post_id bigint unsigned not null default 0, meta_key varchar(255), meta_value longtext);
				create table k9_actionscheduler_logs(log_id bigint primary key);
				insert into k9_users values (1,'Ana','sample-secret'); insert into k9_postmeta values (1,1,'_order_key','sample-secret')`,
			steps: []scenarioStep{
				{cli: "lint --strict"},
				{cli: "tools", absent: "actionscheduler"},
				{call: `create_k9_posts {"post_title": "Hello", "post_author": 1}`},
				{sql: "select count(*) from k9_posts where post_date > '2024-01-01' and post_modified_gmt > '2024-01-01' and post_parent = 0", want: "1"},
				{call: `list_k9_postmeta {"columns": ["meta_key", "k9_posts.k9_users.display_name"]}`, present: "Ana"},
				{call: "list_k9_postmeta", present: "_order_key", absent: "sample-secret"},
			},
		},
		{
			name: "a table whose module is missing", engines: "sqlite",
			sql: `create table page(id integer primary key, body text); insert into page values (1,'x');
				create table page_fts_content(docid integer primary key, c0body); create table page_fts_segments(blockid integer primary key, block blob);
				create table page_fts_segdir(level integer, idx integer, primary key(level, idx)); create table page_fts_stat(id integer primary key, value blob);
				create table post(id integer primary key); create trigger indexed_post after insert on post begin insert into page_fts values ('x'); end;
				pragma writable_schema = on;
				insert into sqlite_schema values ('table', 'page_fts', 'page_fts', 0, 'CREATE VIRTUAL TABLE page_fts using fts4(body)')`,
			steps: []scenarioStep{
				{cli: "tools", absent: "page_fts"},
				{call: `update_page {"id": 1, "body": "y"}`},
				{undo: true},
				{call: "create_post", refused: true, present: "whose module Postern lacks"},
				{cli: "lint"},
			},
		},
	})
}

func TestInitGivesHousekeepingOnlyByName(t *testing.T) {
	t.Parallel()
	p := initProject(t, `CREATE TABLE migrations (id INTEGER PRIMARY KEY, migration TEXT, batch INT); CREATE TABLE posts (id INTEGER PRIMARY KEY, title TEXT);
		CREATE TABLE jobs (id INTEGER PRIMARY KEY, queue TEXT, payload TEXT, attempts INT)`)
	out := p.MustRun("init", "--db", "app.db", "--tables", "jobs,*", "--write", "*")
	initMentions(t, out, "It looks like a Laravel database", `Left out "migrations": it holds a framework's bookkeeping`, "jobs: list, read, aggregate\n",
		"Still to decide:\n- Whoever has the tools sees every row of jobs, posts.", "Writes to posts skip")
	generateHas(t, out, false, `Left out "jobs"`, "TENANTS")
	initMentions(t, p.MustRun("init", "--db", "app.db", "--tables", "jobs", "--write", "jobs", "--force"), "jobs: list, read, aggregate, create")
	initMentions(t, p.Run("init", "--db", "app.db", "--tables", "mig*", "--force").Stderr, "must be named outright")
}

const tenantSchema = `
CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner_id INTEGER, name TEXT);
CREATE TABLE inboxes (id INT PRIMARY KEY, account_id INTEGER NOT NULL);
CREATE TABLE drafts (id INTEGER PRIMARY KEY, inbox_id INTEGER NOT NULL, user_id INTEGER NOT NULL, FOREIGN KEY (inbox_id) REFERENCES inboxes (id));
CREATE TABLE chats (id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL, user_id INTEGER NOT NULL);
CREATE TABLE messages (id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL, chat_id INTEGER NOT NULL, FOREIGN KEY (chat_id) REFERENCES chats (id));
CREATE TABLE colours (id INTEGER PRIMARY KEY, due DATE);
INSERT INTO accounts VALUES (1, 9, 'n'), (2, 1, 's'); INSERT INTO inboxes VALUES (1, 1), (2, 2);
INSERT INTO drafts VALUES (1, 1, 1), (2, 2, 1), (3, 1, 2); INSERT INTO chats VALUES (1, 1, 1), (2, 2, 1), (3, 1, 2);
INSERT INTO messages VALUES (1, 1, 1), (2, 2, 2), (3, 1, 3)`

func TestInitScopesByTeam(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		db.Exec(tenantSchema)
		initMentions(t, p.MustRun("init", "--tables", "*"),
			"Still to decide:\n- TENANTS ARE NOT KEPT APART. account_id, in chats, inboxes, messages,", "--force --team-column account_id.")
		initMentions(t, p.Run("init", "--tables", "*", "--force", "--team-column", "acount_id").Stderr, `Did you mean "account_id"?`)
		initMentions(t, p.Run("init", "--tables", "*", "--force", "--team-column", "due").Stderr, "cannot hold a team's id")

		out := p.MustRun("init", "--tables", "*", "--write", "accounts,inboxes", "--force", "--team-column", "account_id")
		initMentions(t, out, "Name the teams", "No team has the rows of colours,", "each row here is a team")
		generateHas(t, out, false, "TENANTS")
		file := p.Read("mcp.config.json")
		initMentions(t, file, `"accounts": { "team_column": "id" }`, `"drafts": { "owner_column": "user_id", "via": "inbox_id" }`,
			`"messages": { "team_column": "account_id", "via": "chat_id" }`, `"references": "accounts.id", "guessed": true`)
		initMentions(t, p.Run("lint").Stdout, "The manifest has no teams")
		if out := p.Run("call", "list_inboxes"); out.Code == 0 {
			t.Errorf("with no teams, the rows are open: %+v", out)
		}

		p.Write("mcp.config.json", strings.NewReplacer(`"admin": {`, `"admin": { "id": 1, "teams": { "north": "agent" },`,
			`"users": {`, `"teams": { "north": { "id": 1 }, "south": { "id": 2 } }, "users": {`,
			`["*"]`, `["accounts.read", "inboxes.read", "inboxes.write", "drafts.read", "chats.read", "messages.read"]`).Replace(file))
		p.MustRun("lint")
		p.Env = append(p.Env, "POSTERN_SURFACE=typed")
		s := p.Serve()
		for table := range strings.FieldsSeq("accounts inboxes drafts chats messages") {
			wantExactly(t, table, fmt.Sprint(s.OK("list_"+table, `{"team": "north"}`).Get("rows").Pluck("id")), "[1]")
		}
		s.OK("create_inboxes", `{"team": "north", "id": 3}`)
		wireEqual(t, "the new row's team", db.Query("SELECT account_id FROM inboxes WHERE id = 3"), "1")
	})
}

func TestInitAliasesStayPut(t *testing.T) {
	t.Parallel()
	p := initProject(t, `CREATE TABLE "顧客" (id INTEGER PRIMARY KEY, "名前" TEXT, "住所1" TEXT, "電話1" TEXT); INSERT INTO "顧客" VALUES (1, 'Aiko', 'x', 'y')`)
	p.MustRun("init", "--db", "app.db", "--tables", "*")
	before := p.Read("mcp.config.json")
	aliases := regexp.MustCompile(`"as": "(\w+)"`).FindAllStringSubmatch(before, -1)
	wireEqual(t, "aliases", len(aliases), 4)
	table, name := aliases[0][1], aliases[1][1]

	p.SQL("later.db", `CREATE TABLE "会社" (id INTEGER PRIMARY KEY);
		CREATE TABLE "顧客" (id INTEGER PRIMARY KEY, "年齢" INT, "電話1" TEXT, "住所1" TEXT, "名前" TEXT); INSERT INTO "顧客" VALUES (1, 30, 'y', 'x', 'Aiko')`)
	p.MustRun("init", "--db", "later.db", "--tables", "*", "--force")
	for line := range strings.Lines(before) {
		if strings.Contains(line, `"as"`) {
			initMentions(t, p.Read("mcp.config.json"), strings.Trim(line, " ,\n"))
		}
	}
	s := p.Serve()
	wantExactly(t, "the name", s.OK("list_"+table, `{}`).Get("rows.0."+name), `"Aiko"`)
	wireHas(t, string(s.OK("query_sql", fmt.Sprintf(`{"sql": "SELECT %s FROM %s"}`, name, table))), "Aiko")
	wireHas(t, string(s.OK("describe_resource", fmt.Sprintf(`{"slug": %q}`, table))), "名前")

	file := p.Read("mcp.config.json")
	other := regexp.MustCompile(`"会社": \{ "as": "(\w+)"`).FindStringSubmatch(file)[1]
	for as, want := range map[string]string{other: "already the name of another table", "Two Words": "no name for a resource"} {
		p.Write("mcp.config.json", strings.Replace(file, `"as": "`+table, `"as": "`+as, 1))
		initMentions(t, p.Run("lint").Stdout, want)
	}

	p.Write("mcp.config.json", regexp.MustCompile(`"as": "\w+", `).ReplaceAllString(file, ""))
	wireHas(t, p.MustRun("call", "query_sql", `{"sql": "SELECT field_5 FROM table_2"}`), "Aiko")
}
