package dialect

import "github.com/postern/postern/internal/manifest"

// Entity returns the manifest's entity for t, whether the manifest spells it with its schema or
// without, or nil.
func (t *Table) Entity(m *manifest.Manifest, connection string) *manifest.Entity {
	if e := m.Entity(connection, t.Name); e != nil || t.qualified == "" {
		return e
	}
	return m.Entity(connection, t.qualified)
}

// Names returns the ways in which a manifest may spell t.
func (t *Table) Names() []string { return []string{t.Name, t.qualified} }
