package db

import (
	"context"
	"strings"
	"time"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

type checkedCatalog struct {
	catalog *catalog.Catalog
	version string
	at      time.Time
}

// Catalog returns the schema as it was at most maxAge ago. It reads the schema again only if it changed.
func (c *Conn) Catalog(ctx context.Context, maxAge time.Duration) (*catalog.Catalog, error) {
	known := c.catalog.Load()
	if known != nil && time.Since(known.at) < maxAge {
		return known.catalog, nil
	}
	next := &checkedCatalog{at: time.Now()}
	var err error
	next.version, err = c.driver.SchemaVersion(ctx, c)
	if err != nil {
		return nil, err
	}
	if known != nil && known.version == next.version {
		next.catalog = known.catalog
	} else {
		next.catalog, err = c.driver.ReadCatalog(ctx, c)
		if err != nil {
			return nil, err
		}
		next.catalog.MarkOwnViews()
	}
	c.catalog.Store(next)
	c.nothingDeferrable = next.catalog.NothingDeferrable
	return next.catalog, nil
}

// Schema returns the schema as it is now.
func (db *DB) Schema(ctx context.Context) (schema *catalog.Catalog, err error) {
	err = db.With(ctx, func(c *Conn) error {
		schema, err = c.Catalog(ctx, 0)
		return err
	})
	return schema, err
}

// NewTable starts a table, or a view with its definition.
func NewTable(name, quoted string, view bool, definition string) *catalog.Table {
	t := &catalog.Table{Name: name, SQL: quoted, View: view, Own: names.IsOwnTable(name)}
	if view {
		t.Definition = strings.ToLower(definition)
		t.Unwritable = "it is a view, so a write could not be recorded row by row"
	}
	return t
}

// AddColumn appends a column, whose SQL comes from its Name and whose Type from Declared.
func AddColumn(d Dialect, t *catalog.Table, c *catalog.Column) {
	c.SQL = d.Quote(c.Name)
	c.Type, c.Known = value.ParseType(c.Declared)
	t.Add(c)
}

// IndexPart is one column of an index, or with no Column, an expression or a column that the account cannot see.
type IndexPart struct {
	Table  *catalog.Table
	Index  string
	Column *catalog.Column
	Unique bool
}

// AddIndexes takes the parts of each index together, and in order.
func AddIndexes(parts []IndexPart) {
	for len(parts) > 0 {
		first := parts[0]
		var columns []*catalog.Column
		for ; len(parts) > 0 && parts[0].Table == first.Table && parts[0].Index == first.Index; parts = parts[1:] {
			columns = append(columns, parts[0].Column)
		}
		first.Table.AddIndex(columns, first.Unique)
	}
}
