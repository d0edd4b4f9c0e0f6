package db

import (
	"context"
	"strings"
	"time"

	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Reach is the part of a schema that some work needs. An engine whose catalog is dear to read may leave out the rest.
// Postern's own tables are always in reach, and the zero Reach has only those.
type Reach struct {
	// Tables are names in lower case, sorted. The tables that their foreign keys name come with them.
	Tables []string
	// Referrers is set if the work needs every foreign key that names one of Tables, as a write does.
	Referrers bool
	// All is set for the whole schema.
	All bool
}

func (r Reach) covers(other Reach) bool {
	isBeyond := func(name string) bool {
		_, found := slices.BinarySearch(r.Tables, name)
		return !found
	}
	return r.All || !other.All && (r.Referrers || !other.Referrers) && !slices.ContainsFunc(other.Tables, isBeyond)
}

// Within returns the same pool, whose catalog has at least that reach.
func (db *DB) Within(reach Reach) *DB {
	theirs := *db
	theirs.reach = reach
	return &theirs
}

type checkedCatalog struct {
	catalog *catalog.Catalog
	reach   Reach
	version string
	at      time.Time
}

// Catalog returns the schema as it was at most maxAge ago. It reads the schema again only if it changed, or
// lacks something that is in reach.
func (c *Conn) Catalog(ctx context.Context, maxAge time.Duration) (*catalog.Catalog, error) {
	known := c.catalog.Load()
	enough := known != nil && known.reach.covers(c.reach)
	if enough && time.Since(known.at) < maxAge {
		return known.catalog, nil
	}
	if enough && c.pipeline != nil {
		c.pipeline.QueueSchemaCheck(known.version)
		c.nothingDeferrable = known.catalog.NothingDeferrable
		return known.catalog, nil
	}
	next := &checkedCatalog{at: time.Now(), reach: c.reach}
	var err error
	next.version, err = c.driver.SchemaVersion(ctx, c)
	if err != nil {
		return nil, err
	}
	if enough && known.version == next.version {
		next.catalog, next.reach = known.catalog, known.reach
	} else {
		if known != nil { // or two kinds of work on one pool would take turns to read
			next.reach.Tables = slices.Compact(slices.Sorted(slices.Values(slices.Concat(known.reach.Tables, c.reach.Tables))))
		}
		if err := c.readCatalog(ctx, next); err != nil {
			return nil, err
		}
	}
	c.catalog.Store(next)
	c.nothingDeferrable = next.catalog.NothingDeferrable
	return next.catalog, nil
}

func (c *Conn) readCatalog(ctx context.Context, into *checkedCatalog) (err error) {
	if reader, ok := c.driver.(PartReader); ok && !into.reach.All {
		into.catalog, err = reader.ReadPart(ctx, c, into.reach)
	} else {
		into.reach.All = true
		into.catalog, err = c.driver.ReadCatalog(ctx, c)
	}
	if err == nil {
		into.catalog.MarkOwnViews()
	}
	return err
}

// Schema returns the whole schema as it is now.
func (db *DB) Schema(ctx context.Context) (*catalog.Catalog, error) {
	return db.Within(Reach{All: true}).schemaInReach(ctx)
}

func (db *DB) schemaInReach(ctx context.Context) (schema *catalog.Catalog, err error) {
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
