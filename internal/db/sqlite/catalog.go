package sqlite

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

func (d *dialect) SchemaVersion(ctx context.Context, c *db.Conn) (string, error) {
	version, err := c.Value(ctx, db.NewSQL(d, "PRAGMA schema_version"))
	return version.String() + "/" + strconv.FormatInt(d.opens.Load(), 10), err // two files may share a version
}

var (
	onConflictClause = lazy.Regexp(`(?i)\bON\s+CONFLICT\b`)
	jsonCheck        = lazy.Regexp(`(?i)\bCHECK[\s(]+json_valid\s*\(\W*(\w+)`)
	withoutRowID     = lazy.Regexp(`(?i)\bWITHOUT\s+ROWID\b`)
	afterInsert      = lazy.Regexp(`(?i)\bAFTER\s+INSERT\s+ON\b`)
)

func (d *dialect) ReadCatalog(ctx context.Context, c *db.Conn) (*catalog.Catalog, error) {
	objects, err := c.Rows(ctx, db.NewSQL(d, `SELECT type, name, tbl_name, sql FROM sqlite_schema
		WHERE type IN ('table', 'view', 'trigger') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY type = 'trigger', name`))
	if err != nil {
		return nil, err
	}
	hasRowID := map[*catalog.Table]bool{}
	catalog := &catalog.Catalog{}
	for _, object := range objects {
		kind, name, definition := object[0].String(), object[1].String(), object[3].String()
		if kind == "trigger" {
			if t := catalog.Table(object[2].String()); t != nil {
				t.Triggers = append(t.Triggers, name)
				noteTrigger(t, definition, hasRowID[t])
			}
			continue
		}
		t := db.NewTable(name, d.Quote(name), kind == "view", definition)
		if onConflictClause().MatchString(definition) {
			t.OnConflict = " OR ABORT"
		}
		hasRowID[t] = !t.View && !withoutRowID().MatchString(definition)
		if err := d.readColumns(ctx, c, t, hasRowID[t]); err != nil {
			return nil, err
		}
		for _, check := range jsonCheck().FindAllStringSubmatch(definition, -1) {
			if column := t.Column(check[1]); column != nil && !t.View {
				column.ChecksJSON = true
			}
		}
		catalog.Add(t)
	}
	if err := d.readIndexes(ctx, c, catalog); err != nil {
		return nil, err
	}
	if err := d.markShadowTables(ctx, c, catalog); err != nil {
		return nil, err
	}
	return catalog, d.readForeignKeys(ctx, c, catalog)
}

func (d *dialect) readIndexes(ctx context.Context, c *db.Conn, catalog *catalog.Catalog) error {
	s := db.NewSQL(d, `SELECT t.name, i.name, k.name, i."unique" AND NOT i.partial
		FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) k WHERE t.type = 'table' AND t.rootpage > 0 ORDER BY 1, 2, k.seqno`)
	var parts []db.IndexPart
	err := c.Query(ctx, s, func(row []value.Value) error {
		if t := catalog.Table(row[0].String()); t != nil {
			parts = append(parts, db.IndexPart{Table: t, Index: row[1].String(), Column: t.Column(row[2].String()), Unique: row[3].Int() == 1})
		}
		return nil
	})
	db.AddIndexes(parts)
	return err
}

func (d *dialect) readColumns(ctx context.Context, c *db.Conn, t *catalog.Table, hasRowID bool) error {
	s := db.NewSQL(d, `SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(`).BindText(t.Name).Add(") WHERE hidden <> 1")
	keyPlace := map[*catalog.Column]int64{}
	// A view whose table is gone fails here, and must spoil nothing else.
	fault, err := c.Probe(ctx, s, func(row []value.Value) {
		affinity := parseAffinity(row[1].String())
		column := &catalog.Column{
			Name: row[0].String(), Declared: declaredType(row[1].String(), affinity), Native: affinity, Loose: true, Default: row[3].String(),
			NotNull: row[2].Int() != 0, HasDefault: !row[3].IsNull(), Generated: row[5].Int() > 1,
		}
		db.AddColumn(d, t, column)
		if row[4].Int() > 0 {
			keyPlace[column] = row[4].Int()
			t.Key = append(t.Key, column)
			column.Indexed = row[4].Int() == 1
			column.Auto = hasRowID && strings.EqualFold(row[1].String(), "integer")
		}
	}, db.Unknown, db.SchemaChanged)
	if err != nil {
		return err
	}
	if fault != nil {
		t.Unreadable = "its definition needs a table, function or module that is missing"
	}
	slices.SortFunc(t.Key, func(a, b *catalog.Column) int { return cmp.Compare(keyPlace[a], keyPlace[b]) })
	for _, column := range t.Key {
		column.Auto = column.Auto && len(t.Key) == 1
		column.NotNull = column.NotNull || column.Auto
	}
	if hasRowID && len(t.Key) == 0 {
		addRowID(t)
	}
	return nil
}

func addRowID(t *catalog.Table) {
	if t.Column("_rowid_") == nil {
		t.RowID = &catalog.Column{Name: "_rowid_", SQL: "_rowid_", Type: value.Type{Kind: value.Integer}, NotNull: true}
	}
}

// noteTrigger finds what a trigger fills. None can change a row before it is stored, but a primary key may be NULL until then.
func noteTrigger(t *catalog.Table, definition string, hasRowID bool) {
	if !afterInsert().MatchString(definition) {
		return
	}
	t.NoteAfterInsert(definition)
	if hasRowID && slices.ContainsFunc(t.Key, func(c *catalog.Column) bool { return c.Filled }) {
		addRowID(t)
	}
}

func (d *dialect) readForeignKeys(ctx context.Context, c *db.Conn, catalog *catalog.Catalog) error {
	rows, err := c.Rows(ctx, db.NewSQL(d, `SELECT t.name, k.id, k."table", k."from", k."to", k.on_delete, k.on_update
		FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table' ORDER BY t.name, k.id DESC, k.seq`))
	addForeignKeys(catalog, rows)
	return err
}

// addForeignKeys takes a row for each column of each key, in order: child table, the key's name,
// parent table, child column, parent column (NULL for the parent's key), ON DELETE and ON UPDATE.
func addForeignKeys(c *catalog.Catalog, rows [][]value.Value) {
	for len(rows) > 0 {
		first := rows[0]
		fk := &catalog.ForeignKey{
			Child: c.Table(first[0].String()), Parent: c.Table(first[2].String()),
			OnDelete: catalog.ParseAction(first[5].String()), OnUpdate: catalog.ParseAction(first[6].String()),
		}
		for ; len(rows) > 0 && rows[0][0] == first[0] && rows[0][1] == first[1]; rows = rows[1:] {
			if fk.Child != nil && fk.Parent != nil {
				fk.Columns = append(fk.Columns, fk.Child.Column(rows[0][3].String()))
				fk.ParentColumns = append(fk.ParentColumns, fk.Parent.Column(rows[0][4].String()))
			}
		}
		if len(fk.Columns) > 0 && first[4].IsNull() && !fk.Parent.KeyIsIndex {
			fk.ParentColumns = fk.Parent.Key
		}
		if len(fk.Columns) > 0 && len(fk.Columns) == len(fk.ParentColumns) &&
			!slices.Contains(fk.Columns, nil) && !slices.Contains(fk.ParentColumns, nil) {
			fk.Register()
		}
	}
}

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
func (d *dialect) markShadowTables(ctx context.Context, c *db.Conn, live *catalog.Catalog) error {
	markShadow(live.Table("libsql_vector_meta_shadow"))
	s := db.NewSQL(d, `SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND rootpage = 0 OR type = 'index' AND sql LIKE '%libsql_vector_idx%'`)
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
