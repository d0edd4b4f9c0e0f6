package db

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

// shadowSuffixes has, for each module, a pattern of what follows a virtual table's name and "_" in the
// names of its shadow tables. SQLite's own table_list knows them only for the modules that are built in.
var shadowSuffixes = map[string]string{
	"fts3":      "content|segments|segdir|docsize|stat",
	"fts4":      "content|segments|segdir|docsize|stat",
	"fts5":      "content|data|idx|docsize|config",
	"rtree":     "node|rowid|parent",
	"rtree_i32": "node|rowid|parent",
	"geopoly":   "node|rowid|parent",
	"spellfix1": "vocab",
	"vss0":      "index|data",
	"vec0":      `info|chunks|rowids|auxiliary|\w+\d\d`, // such as vector_chunks00
}

// otherShadowSuffixes is for any other module.
const otherShadowSuffixes = `content|data|idx|index|config|info|chunks|rowids?|nodes?|edges|segments|shadow|\w+\d\d`

var (
	virtualTableModule = lazy.Regexp(`(?is)^CREATE VIRTUAL TABLE .*?\bUSING\W+(\w+)`)
	externalContent    = lazy.Regexp(`(?i)\bcontent\s*=\W*(\w+)`)
)

// markShadowTables finds the tables in which virtual tables and libSQL's vector indexes keep their data.
func (d *sqliteDialect) markShadowTables(ctx context.Context, c *Conn, live *catalog.Catalog) error {
	markShadow(live.Table("libsql_vector_meta_shadow"))
	s := NewSQL(d, `SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND rootpage = 0 OR type = 'index' AND sql LIKE '%libsql_vector_idx%'`)
	return c.Query(ctx, s, func(row []value.Value) error {
		name, definition := row[0].String(), row[1].String()
		module := virtualTableModule().FindStringSubmatch(definition)
		if module == nil {
			markShadow(live.Table(name + "_shadow"))
			return nil
		}
		suffix := regexp.MustCompile("^(?:" + cmp.Or(shadowSuffixes[strings.ToLower(module[1])], otherShadowSuffixes) + ")$")
		var source *catalog.Table // the application's own, whatever its name
		if content := externalContent().FindStringSubmatch(definition); content != nil {
			source = live.Table(content[1])
		}
		for _, t := range live.Tables {
			if rest, ok := strings.CutPrefix(t.Name, name+"_"); ok && t != source && suffix.MatchString(rest) {
				markShadow(t)
			}
		}
		return nil
	})
}

// markShadow does nothing to a nil table.
func markShadow(t *catalog.Table) {
	if t != nil && !t.View {
		t.Shadow, t.Unwritable = true, "it is a shadow table, in which a search, spatial or vector index keeps its data"
	}
}
