package db

import (
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
)

// EntityOf returns the manifest's entity for t, whether the manifest spells it with its schema or
// without, or nil.
func EntityOf(t *catalog.Table, m *manifest.Manifest, connection string) *manifest.Entity {
	if e := m.Entity(connection, t.Name); e != nil || t.Qualified == "" {
		return e
	}
	return m.Entity(connection, t.Qualified)
}
