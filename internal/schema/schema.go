// Package schema binds a manifest to a live catalog: which column each field is, what tells rows apart, how tables
// refer to one another, where `via` leads, and what marks a deleted row. The gateway, lint, init and explain all
// take those answers from here. It does no I/O, and nothing changes a Schema once it is bound.
package schema

import (
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
)

// Schema is one connection's tables, as a manifest has them.
type Schema struct {
	Catalog *catalog.Catalog
	// Tables are those that the manifest names and the database has, in the manifest's order.
	Tables []*Table

	manifest   *manifest.Manifest
	connection string
	byLive     map[*catalog.Table]*Table
}

// Bind resolves a connection's entities. What is wrong with one is kept on its Table, and spoils no other.
func Bind(m *manifest.Manifest, connection string, live *catalog.Catalog) *Schema {
	s := &Schema{Catalog: live, manifest: m, connection: connection, byLive: map[*catalog.Table]*Table{}}
	for _, e := range m.Entities {
		table := live.Table(e.Table)
		switch {
		case e.Connection != connection || table == nil:
		case s.byLive[table] != nil:
			s.byLive[table].Twin = e
		default:
			s.byLive[table] = newTable(table, e)
			s.byLive[table].findLacks(m.Settings.RowScopeEnabled)
			s.Tables = append(s.Tables, s.byLive[table])
		}
	}
	keys := map[*catalog.ForeignKey]*ForeignKey{}
	for _, t := range s.Tables {
		s.bindParents(t, keys)
		t.bindVia()
	}
	for _, t := range s.Tables {
		for _, fk := range t.Referrers {
			s.enforced(fk, keys)
		}
	}
	return s
}

// Table returns the table of that name, as a manifest or the journal spells it, or nil. It need not be Listed.
func (s *Schema) Table(name string) *Table {
	if live := s.Catalog.Table(name); live != nil {
		return s.Of(live)
	}
	return nil
}

// Of returns one of the catalog's tables with all that the manifest says of it. It need not be Listed.
func (s *Schema) Of(live *catalog.Table) *Table {
	if t := s.byLive[live]; t != nil {
		return t
	}
	return newTable(live, nil)
}

// Entity returns the manifest's entity for a table as the journal spells it, even if the table is gone, or nil.
func (s *Schema) Entity(name string) *manifest.Entity {
	t := s.Table(name)
	switch {
	case t == nil:
		return s.manifest.Entity(s.connection, name)
	case t.Listed:
		return t.Entity
	}
	return nil
}

// Listed returns the table that the manifest calls by a name or a slug, or nil.
func (s *Schema) Listed(name string) *Table {
	if e := s.manifest.EntityNamed(s.connection, name); e != nil {
		return s.Table(e.Table)
	}
	return nil
}

// Usable returns an entity's table, or a refusal that says why no tool can use it.
func (s *Schema) Usable(e *manifest.Entity) (*Table, error) {
	t := s.Table(e.Table)
	switch {
	case t == nil:
		return nil, refusal.Setup.Errorf("The database has no table %q. Tell the user to run `postern lint`.", e.Table)
	case t.Own:
		return nil, refusal.Setup.Errorf("%q shows Postern's own records, which no tool may do.", e.Table)
	case t.Unreadable != "":
		return nil, refusal.Setup.Errorf("%q cannot be read: %s. Tell the user.", e.Table, t.Unreadable)
	}
	return t, nil
}

// neighbour is Of for a table at one end of a foreign key, which is kept.
func (s *Schema) neighbour(live *catalog.Table) *Table {
	s.byLive[live] = s.Of(live)
	return s.byLive[live]
}
