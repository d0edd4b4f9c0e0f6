package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// The modules and functions that Postern lacks are written straight into the schema, as another build leaves them.
const shadowSchema = `
CREATE TABLE page (id INTEGER PRIMARY KEY, body TEXT);
CREATE VIRTUAL TABLE search USING fts5(body);
CREATE TABLE search_info (id INTEGER PRIMARY KEY);
CREATE TABLE post_content (id INTEGER PRIMARY KEY, body TEXT);
CREATE VIRTUAL TABLE post USING fts5(body, content='post_content');
CREATE VIRTUAL TABLE "a box" USING rtree(id, x0, x1);
CREATE TABLE old_segdir (level INTEGER PRIMARY KEY);
CREATE TABLE vec_rowids (id INTEGER PRIMARY KEY);
CREATE TABLE vec_vector_chunks00 (id INTEGER PRIMARY KEY);
CREATE TABLE vec_sources (id INTEGER PRIMARY KEY);
CREATE TABLE odd_data (id INTEGER PRIMARY KEY);
CREATE TABLE libsql_vector_meta_shadow (name TEXT PRIMARY KEY);
CREATE TABLE near_shadow (index_key INTEGER PRIMARY KEY);
CREATE TABLE page_shadow (id INTEGER PRIMARY KEY);
CREATE INDEX near ON page (lower(body));
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = 'CREATE INDEX near ON page (libsql_vector_idx(body))' WHERE name = 'near';
INSERT INTO sqlite_schema VALUES ('table', 'old', 'old', 0, 'CREATE VIRTUAL TABLE old USING FTS4(body)'),
  ('table', 'vec', 'vec', 0, 'CREATE VIRTUAL TABLE vec USING vec0(embedding float[3])'),
  ('table', 'odd', 'odd', 0, 'CREATE VIRTUAL TABLE odd USING odd(x)')`

func TestInitSkipsShadowTables(t *testing.T) {
	t.Parallel()
	p := initProject(t, shadowSchema)
	p.MustRun("init", "--db", "app.db", "--tables", "*", "--write", "*")
	var m struct{ Fields map[string]testkit.JSON }
	if err := json.Unmarshal([]byte(p.Read("mcp.config.json")), &m); err != nil {
		t.Fatal(err)
	}
	guardedSame(t, "tables", strings.Join(slices.Sorted(maps.Keys(m.Fields)), ", "),
		"a box, page, page_shadow, post, post_content, search, search_info, vec_sources")
	wireHas(t, p.Run("init", "--db", "app.db", "--tables", "vec_rowids", "--force").Stderr, "shadow table")
}

func TestShadowTablesAreNotWritten(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"search_data", "vec_rowids"} {
		p := testkit.NewProject(t)
		db := p.SQL("app.db", shadowSchema)
		migrateManifest(p, `"main": "app.db"`, "state.db")
		p.Write("mcp.config.json", strings.ReplaceAll(p.Read("mcp.config.json"), `"note"`, fmt.Sprintf("%q", table)))
		p.Serve().Refused("create_note", `{"id": 77}`, "shadow table")
		guardedSame(t, "rows written", db.Query("SELECT count(*) FROM "+table+" WHERE id = 77"), "0")
		if out := p.Run("lint"); out.Code != 1 || !strings.Contains(out.Stdout, "shadow table") {
			t.Errorf("lint of %s: %+v", table, out)
		}
	}
}
