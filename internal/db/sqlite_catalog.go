package db

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

func (d *sqliteDialect) schemaStamp(ctx context.Context, c *Conn) (string, error) {
	version, err := c.Value(ctx, NewSQL(d, "PRAGMA schema_version"))
	return version.String() + "/" + strconv.FormatInt(d.opens.Load(), 10), err // two files may share a version
}

var (
	onConflictClause = lazy.Regexp(`(?i)\bON\s+CONFLICT\b`)
	withoutRowID     = lazy.Regexp(`(?i)\bWITHOUT\s+ROWID\b`)
)

func (d *sqliteDialect) readCatalog(ctx context.Context, c *Conn) (*catalog.Catalog, error) {
	objects, err := c.Rows(ctx, NewSQL(d, `SELECT type, name, tbl_name, sql FROM sqlite_schema
		WHERE type IN ('table', 'view', 'trigger') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY type = 'trigger', name`))
	if err != nil {
		return nil, err
	}
	catalog := &catalog.Catalog{}
	for _, object := range objects {
		kind, name, definition := object[0].String(), object[1].String(), object[3].String()
		if kind == "trigger" {
			if t := catalog.Table(object[2].String()); t != nil {
				t.Triggers = append(t.Triggers, name)
				markStamps(t, d.Name(), definition)
			}
			continue
		}
		t := newTable(name, d.Quote(name), kind == "view", definition)
		if onConflictClause().MatchString(definition) {
			t.OnConflict = " OR ABORT"
		}
		if err := d.readColumns(ctx, c, t, !t.View && !withoutRowID().MatchString(definition)); err != nil {
			return nil, err
		}
		catalog.Add(t)
	}
	if err := d.readUnique(ctx, c, catalog); err != nil {
		return nil, err
	}
	if err := d.markShadowTables(ctx, c, catalog); err != nil {
		return nil, err
	}
	return catalog, d.readForeignKeys(ctx, c, catalog)
}

func (d *sqliteDialect) readUnique(ctx context.Context, c *Conn, catalog *catalog.Catalog) error {
	s := NewSQL(d, `SELECT t.name, min(k.name) FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) k
		WHERE t.type = 'table' AND t.rootpage > 0 AND i."unique" AND NOT i.partial GROUP BY t.name, i.name HAVING count(*) = 1`)
	return c.Query(ctx, s, func(row []value.Value) error {
		if t := catalog.Table(row[0].String()); t != nil && t.Column(row[1].String()) != nil {
			t.Column(row[1].String()).Unique = true
		}
		return nil
	})
}

func (d *sqliteDialect) readColumns(ctx context.Context, c *Conn, t *catalog.Table, hasRowID bool) error {
	s := NewSQL(d, `SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(`).BindText(t.Name).Add(") WHERE hidden <> 1")
	keyPlace := map[*catalog.Column]int64{}
	// Straight on the link: a view whose table is gone fails here, and must spoil nothing else.
	err := c.link.query(ctx, s, func(row []value.Value) bool {
		affinity := sqliteAffinity(row[1].String())
		column := &catalog.Column{
			Name: row[0].String(), Declared: sqliteDeclared(row[1].String(), affinity), Native: affinity,
			NotNull: row[2].Int() != 0, HasDefault: !row[3].IsNull(), Generated: row[5].Int() > 1,
		}
		addColumn(d, t, column)
		if row[4].Int() > 0 {
			keyPlace[column] = row[4].Int()
			t.Key = append(t.Key, column)
			column.Auto = hasRowID && strings.EqualFold(row[1].String(), "integer")
		}
		return true
	})
	if err != nil {
		if kind := c.fault(ctx, err).Kind; kind != Unknown && kind != SchemaChanged {
			return c.check(ctx, err)
		}
		t.Unreadable = "its definition needs a table, function or module that is missing"
	}
	slices.SortFunc(t.Key, func(a, b *catalog.Column) int { return cmp.Compare(keyPlace[a], keyPlace[b]) })
	for _, column := range t.Key {
		column.Auto = column.Auto && len(t.Key) == 1
		column.NotNull = column.NotNull || column.Auto
	}
	if hasRowID && len(t.Key) == 0 && t.Column("_rowid_") == nil {
		t.RowID = &catalog.Column{Name: "_rowid_", SQL: "_rowid_", Type: value.Type{Kind: value.Integer}, NotNull: true}
	}
	return nil
}

// sqliteAffinity follows SQLite's rules, in their order.
func sqliteAffinity(declared string) string {
	declared = strings.ToLower(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(declared, part) })
	}
	switch {
	case has("int"):
		return affinityNumeric
	case has("char", "clob", "text"):
		return affinityText
	case has("blob") || declared == "" || declared == "any":
		return affinityNone
	case has("real", "floa", "doub"):
		return affinityReal
	}
	return affinityNumeric
}

// sqliteDeclared spells a type that Postern does not know by its affinity, where that is plain.
func sqliteDeclared(declared, affinity string) string {
	declared = strings.ToLower(declared)
	_, known := value.ParseType(declared)
	switch {
	case known:
	case affinity == affinityText:
		return "text"
	case affinity == affinityReal:
		return "real"
	}
	return declared
}

func (d *sqliteDialect) readForeignKeys(ctx context.Context, c *Conn, catalog *catalog.Catalog) error {
	rows, err := c.Rows(ctx, NewSQL(d, `SELECT t.name, k.id, k."table", k."from", k."to", k.on_delete, k.on_update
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
		if len(fk.Columns) > 0 && first[4].IsNull() {
			fk.ParentColumns = fk.Parent.Key
		}
		if len(fk.Columns) > 0 && len(fk.Columns) == len(fk.ParentColumns) &&
			!slices.Contains(fk.Columns, nil) && !slices.Contains(fk.ParentColumns, nil) {
			fk.Register()
		}
	}
}
