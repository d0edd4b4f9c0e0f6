package scaffold

import (
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/schema"
)

// ViaKeys returns the foreign keys that an entity's "via" may mean, which should be one. It takes the
// field's "references" before the database's own keys.
func ViaKeys(e *manifest.Entity, live *catalog.Catalog) []*catalog.ForeignKey {
	t := live.Table(e.Table)
	if t == nil || t.Column(e.Scope.Via) == nil {
		return nil
	}
	c := t.Column(e.Scope.Via)
	f := e.Column(c.Name)
	if f == nil || f.References == "" {
		return schema.KeysOn(t, c)
	}
	parent := live.Table(f.RefTable)
	if parent == nil || parent.Column(f.RefColumn) == nil {
		return nil
	}
	return []*catalog.ForeignKey{{Child: t, Parent: parent, Columns: []*catalog.Column{c}, ParentColumns: []*catalog.Column{parent.Column(f.RefColumn)}}}
}
