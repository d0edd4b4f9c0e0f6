package manifest

import (
	"slices"
	"strings"
)

// Tool returns the tool with that id, open or closed, or nil.
func (m *Manifest) Tool(id string) *Tool { return m.tools[id] }

// EntityBySlug returns the entity with that slug, or nil.
func (m *Manifest) EntityBySlug(slug string) *Entity { return m.slugs[slug] }

// Entity returns a connection's table, named in any letter case, or nil.
func (m *Manifest) Entity(connection, table string) *Entity {
	for _, e := range m.tables[fold(table)] {
		if e.Connection == connection {
			return e
		}
	}
	return nil
}

// EntityNamed is Entity for a name that may also be a slug.
func (m *Manifest) EntityNamed(connection, name string) *Entity {
	if e := m.slugs[name]; e != nil && e.Connection == connection && m.Entity(connection, name) == nil {
		return e
	}
	return m.Entity(connection, name)
}

// HasUsers reports whether the manifest says who its callers are: it has a users key, even an empty
// one, or an identity.
func (m *Manifest) HasUsers() bool { return m.Users != nil || m.hasIdentity() }

func (m *Manifest) hasIdentity() bool { return m.Identity != Identity{} }

// Variables returns the sorted names of the ${VAR}s that the load expanded.
func (m *Manifest) Variables() []string { return slices.Clone(m.variables) }

// Field returns the field, exposed or hidden, with that wire name or else that column name, or nil.
// An exact match comes before one in another letter case.
func (e *Entity) Field(name string) *Field {
	return e.first(
		func(f *Field) bool { return f.Wire == name },
		func(f *Field) bool { return f.Name == name },
		func(f *Field) bool { return strings.EqualFold(f.Wire, name) },
		func(f *Field) bool { return strings.EqualFold(f.Name, name) })
}

// Column returns the field, exposed or hidden, of a column named in any letter case, or nil.
func (e *Entity) Column(name string) *Field {
	return e.first(
		func(f *Field) bool { return f.Name == name },
		func(f *Field) bool { return strings.EqualFold(f.Name, name) })
}

func (e *Entity) first(tests ...func(*Field) bool) *Field {
	for _, test := range tests {
		if i := slices.IndexFunc(e.Fields, test); i >= 0 {
			return e.Fields[i]
		}
	}
	return nil
}

// MaxVia is the most parents that a scope may go through.
const MaxVia = 16

// Parents returns the entities that e's scope goes through, nearest first, as far as the manifest's own
// references tell. Past that, only the database knows.
func (m *Manifest) Parents(e *Entity) []*Entity {
	var parents []*Entity
	for len(parents) < MaxVia && e.Scope != nil && e.Scope.Via != "" {
		f := e.Field(e.Scope.Via)
		if f == nil {
			break
		}
		e = m.Entity(e.Connection, f.RefTable)
		if e == nil {
			break
		}
		parents = append(parents, e)
	}
	return parents
}

// HasTeams reports whether the manifest has teams, or anything that belongs to one.
func (m *Manifest) HasTeams() bool { return m.teams }

func (m *Manifest) findTeams() {
	m.teams = len(m.Teams) > 0 || m.Identity.Teams != "" ||
		slices.ContainsFunc(m.Entities, func(e *Entity) bool { return e.Scope != nil && e.Scope.TeamColumn != "" }) ||
		slices.ContainsFunc(m.Tools, func(t *Tool) bool {
			return len(t.Roles) > 0 || t.Feature != "" || slices.ContainsFunc(t.Params, func(p Param) bool { return p.Type == "team" })
		})
}
