package e2e

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const (
	officeSQLTool = `{"id": "query_sql", "kind": "sql", "program": "SQL"},`

	// Each value that ana may not see has SECRET in it, or is in one of BOB's rows.
	officeRows = `
CREATE TABLE "Client Co" (id integer PRIMARY KEY, rep_id integer, unit_id integer, name varchar(40), tier varchar(10),
  email varchar(60), card varchar(30), phone varchar(30), token varchar(30), cr_lim decimal(8,2));
CREATE TABLE vault (id integer PRIMARY KEY, body varchar(40));
CREATE TABLE bill (id integer PRIMARY KEY, client_id integer, vault_id integer, total decimal(10,2), deleted_at {datetime});
CREATE TABLE post (id integer PRIMARY KEY, author integer, state varchar(10), "order" varchar(40));
CREATE TABLE keyed (id integer PRIMARY KEY, body varchar(40));
CREATE TABLE stray (id integer PRIMARY KEY, body varchar(40));
INSERT INTO "Client Co" VALUES
  (1, 1, 10, 'Ada', 'gold', 'ada@SECRET.example', 'SECRET-1111', '555-0101', 'SECRET-a', 100),
  (2, 1, 20, 'Alf', 'basic', 'alf@SECRET.example', NULL, 'SECRET-0102', 'SECRET-b', 200),
  (3, 2, 30, 'BOB Bea', 'gold', 'bea@SECRET.example', 'SECRET-3333', '555-0103', 'SECRET-c', 300),
  (4, 3, 40, 'Una', 'basic', NULL, NULL, NULL, 'SECRET-d', 400);
INSERT INTO vault VALUES (1, 'SECRET vault');
INSERT INTO bill VALUES (1, 1, 1, 0.10, NULL), (2, 2, NULL, 0.20, NULL), (3, 3, NULL, 40, NULL), (4, 1, NULL, 500, '2025-01-01 00:00:00');
INSERT INTO post VALUES (1, 1, 'draft', 'mine'), (2, 2, 'draft', 'BOB draft'), (3, 2, 'live', 'public');
INSERT INTO keyed VALUES (1, 'SECRET keyed');
INSERT INTO stray VALUES (1, 'SECRET stray')`

	officeManifest = `{
  "database": "main", "connections": {"main": "replaced.db", "archive": "archive.db"},
  "users": {
    "ana": {"id": 1, "groups": ["staff"], "units": [10]},
    "bob": {"id": 2, "groups": ["staff", "temps"], "units": [30]},
    "uma": {"id": 3, "groups": ["staff", "leads"], "units": [10]},
    "root": {"id": 4, "groups": ["staff", "admins"], "units": [10]},
    "pia": {"id": 1, "groups": ["staff", "privacy"], "units": [10]},
    "lis": {"id": 1, "groups": ["listers"], "units": [10]},
    "den": {"id": 1, "groups": ["staff", "barred"], "units": [10]}},
  "groups": {"staff": {"programs": ["Data", "SQL"]}, "listers": {"programs": ["Data"]}, "leads": {"programs": ["Unit"]}, "temps": {}, "barred": {},
    "privacy": {"programs": ["PII"]}, "admins": {"programs": ["All", "Admin", "Vault"]}},
  "permissions": {"temps": {"list_bill": "deny"}, "barred": {"query_sql": "deny"}},
  "settings": {"row_scope_unit_program": "Unit", "row_scope_bypass_program": "All", "pii_program": "PII", "admin_program": "Admin"},
  "scope": {
    "Client Co": {"owner_column": "rep_id", "unit_column": "unit_id"}, "bill": {"via": "client_id"},
    "post": {"read_if": {"sql": "state = 'live' OR author = caller.id", "message": "Drafts are private."}},
    "vault": {"exempt": true}, "keyed": {"exempt": true}, "older": {"exempt": true}},
  "fields": {
    "Client Co": [
      {"name": "id", "type": "integer", "pk": true, "expose": true},
      {"name": "name", "type": "varchar(40)", "expose": true},
      {"name": "tier", "type": "varchar(10)", "expose": true, "enum": ["basic", "gold"]},
      {"name": "email", "type": "varchar(60)", "expose": true, "pii": true},
      {"name": "card", "type": "varchar(30)", "expose": true, "mask": "last4", "lookup": true},
      {"name": "phone", "type": "varchar(30)", "expose": true, "mask": "full", "unmask_if": "tier = 'gold'"},
      {"name": "token", "type": "varchar(30)", "desc": "SECRET note"},
      {"name": "cr_lim", "as": "credit", "type": "decimal(8,2)", "expose": true, "read_if": "rep_id = caller.id", "desc": "In\n euros."}],
    "bill": [
      {"name": "id", "type": "integer", "pk": true, "expose": true},
      {"name": "client_id", "type": "integer", "expose": true, "references": "Client Co.id"},
      {"name": "vault_id", "type": "integer", "expose": true, "references": "vault.id"},
      {"name": "total", "type": "decimal(10,2)", "expose": true}],
    "post": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "order", "type": "varchar(40)", "expose": true}],
    "vault": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "body", "type": "varchar(40)", "expose": true}],
    "keyed": [{"name": "id", "type": "integer", "pk": true, "expose": true}, {"name": "body", "type": "varchar(40)", "expose": true}],
    "older": [{"name": "id", "type": "integer", "pk": true, "expose": true}]},
  "namespaces": [{"ns": "office", "tools": [
    ` + officeSQLTool + `
    {"id": "list_client", "verb": "list", "entity": "Client Co", "program": "Data", "description": "Who we sell to."},
    {"id": "list_bill", "verb": "list", "entity": "bill", "program": "Data"},
    {"id": "read_bill", "verb": "read", "entity": "bill", "program": "Data"},
    {"id": "update_bill", "verb": "update", "entity": "bill", "program": "Data"},
    {"id": "list_post", "verb": "list", "entity": "post", "program": "Data"},
    {"id": "list_vault", "verb": "list", "entity": "vault", "program": "Vault"},
    {"id": "read_keyed", "verb": "read", "entity": "keyed", "program": "Data"},
    {"id": "aggregate_keyed", "verb": "aggregate", "entity": "keyed", "program": "Data"},
    {"id": "find_keyed", "kind": "query", "entity": "keyed", "program": "Data", "query": {"columns": ["id"]}},
    {"id": "list_older", "verb": "list", "entity": "older", "database": "archive", "program": "Data"}]}]
}`
)

// makeOffice makes a project with a table under each guard, and a sql tool.
func makeOffice(p *testkit.Project, db *testkit.Database) {
	db.Exec(officeRows)
	p.SQL("archive.db", `CREATE TABLE older (id INTEGER PRIMARY KEY); INSERT INTO older VALUES (7)`)
	p.Write("mcp.config.json", officeManifest)
}

func eachOffice(t *testing.T, test func(t *testing.T, p *testkit.Project, db *testkit.Database)) {
	testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		makeOffice(p, db)
		test(t, p, db)
	})
}

// sqliteOffice is for what does not depend on the engine.
func sqliteOffice(t *testing.T) *testkit.Project {
	t.Parallel()
	p := testkit.NewProject(t)
	makeOffice(p, p.Database("sqlite"))
	return p
}

// officeWith writes the manifest with one more tool.
func officeWith(p *testkit.Project, tool string) {
	p.Write("mcp.config.json", strings.Replace(officeManifest, officeSQLTool, officeSQLTool+tool+",", 1))
}

// ledgerWithSQL is the edit that gives the ledger a sql tool.
var ledgerWithSQL = ledgerTools(`{"id": "query_sql", "kind": "sql", "program": "Ledger"},`)
