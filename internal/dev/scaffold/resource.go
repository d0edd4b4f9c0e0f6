// Package scaffold writes manifest entries from a live schema. Where it must guess, it guesses the
// closed way and says so.
package scaffold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
)

// Resource is what a manifest says of one table.
type Resource struct {
	Table *catalog.Table
	// Framework is the one that made the table, if that is known.
	Framework Framework
	Fields    []*manifest.Field
	Scope     manifest.Scope
	// Stem ends each tool's id, and names the namespace and the programs.
	Stem  string
	Tools []*manifest.Tool
	// Notes are the choices that a person should check, one a line. They are not yet safe for a terminal.
	Notes []string
	// ScopeNotes are those of the Notes that hold only if Scope is written.
	ScopeNotes []string
}

// Context is what a Resource depends on besides its table. The zero Context gives read-only tools and
// no references.
type Context struct {
	Write bool
	// Application, unless nil, is that of the table's database.
	Application *Application
	// Exposed reports whether the manifest has a table, so that a field may refer to it.
	Exposed func(*catalog.Table) bool
	// Taken reports whether the manifest already has a tool of that id.
	Taken func(id string) bool
	// Via, unless nil, is the key that scopes a table with no evident owner column.
	Via *catalog.ForeignKey
	// Private leaves a table with neither closed, rather than exempt.
	Private bool
	// Scope, unless nil, is taken as it is.
	Scope *manifest.Scope
	// Columns holds the owner, unit and team columns that the table is known to have. InTeams is set if the manifest has teams.
	Columns manifest.Scope
	InTeams bool

	teams *tenancy // nil unless tables are scoped by team
}

// Obstacle says why a table cannot be exposed, or returns "".
func Obstacle(t *catalog.Table) string {
	switch {
	case t.Own:
		return "it holds or shows Postern's own records"
	case t.Unreadable != "":
		return t.Unreadable
	case t.Shadow:
		return t.Unwritable
	case !isSpellable(t.Name):
		return "a manifest cannot spell its name"
	case !slices.ContainsFunc(t.Columns, func(c *catalog.Column) bool { return isSpellable(c.Name) && !isHidden(t, c) }):
		return "each of its columns looks secret or binary"
	}
	return ""
}

func isSpellable(name string) bool { return name != "" && utf8.ValidString(name) }

func isHidden(t *catalog.Table, c *catalog.Column) bool {
	return looksBinary(c) || sensitivityOf(t, c) == secret
}

// NewResource makes the choices for a table. Its tools are open only if the table has no Obstacle.
func NewResource(t *catalog.Table, context Context) *Resource {
	r := &Resource{Table: t, Framework: context.Application.FrameworkOf(t)}
	r.chooseScope(context)
	r.ScopeNotes = slices.Clone(r.Notes)
	r.chooseFields(context)
	r.chooseTools(context)
	return r
}

func (r *Resource) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Resource) chooseScope(context Context) {
	if context.Scope != nil {
		r.Scope = *context.Scope
		return
	}
	r.Scope.As = foreignAlias(r.Table.Name, "table")
	if c := cmp.Or(context.teams.column(r.Table), r.Table.Column(context.Columns.TeamColumn)); c != nil {
		r.Scope.TeamColumn = c.Name
		r.note("team column: %s, so a call reaches only the rows of the team that it names", c.Name)
	}
	if c := r.Table.Column(context.Columns.UnitColumn); c != nil {
		r.Scope.UnitColumn = c.Name
		r.note("unit column: %s, as in other tables", c.Name)
	}
	owner, kind := ownerOf(r.Table)
	owner = cmp.Or(owner, r.Table.Column(context.Columns.OwnerColumn))
	switch {
	case owner == nil || context.teams.isTenants(r.Table) || owner.Name == r.Scope.TeamColumn:
	case kind != nil:
		r.scopeByKind(owner, kind)
	default:
		r.Scope.OwnerColumn = owner.Name
		r.note("owner column: %s, so a user sees the rows that hold their id", r.Scope.OwnerColumn)
	}
	// Beside an owner, a parent serves only to place the rows in a team.
	if context.Via != nil && (owner == nil || context.teams != nil || context.InTeams && r.Scope.TeamColumn == "") {
		r.scopeVia(context.Via)
	}
	if !r.Scope.Narrows() && !context.Private {
		r.Scope.Exempt = true
		r.note("exempt: no evident owner column, so whoever has its tools sees every row")
		r.noteOwnedParents(context.Application)
	}
	switch c := columnLike(r.Table, "deletedat"); {
	case c == nil:
	case c.NotNull && !c.Type.Kind.IsFlag():
		r.Scope.SoftDelete.Off = true
		r.note("no soft delete: %s is never NULL, so every row would count as deleted", c.Name)
	default:
		r.Scope.SoftDelete.Column = c.Name
		r.note("soft delete: rows with %s set are hidden, and a delete sets it", c.Name)
	}
}

// columnLike returns the column whose name, in lower case and without separators, is squashed.
func columnLike(t *catalog.Table, squashed string) *catalog.Column {
	for _, c := range t.Columns {
		if squash(c.Name) == squashed && isSpellable(c.Name) {
			return c
		}
	}
	return nil
}

// foreignKeyOf returns the foreign key that consists of c alone, or nil.
func foreignKeyOf(t *catalog.Table, c *catalog.Column) *catalog.ForeignKey {
	for _, fk := range t.ForeignKeys {
		if len(fk.Columns) == 1 && fk.Columns[0] == c {
			return fk
		}
	}
	return nil
}

// needsValue reports whether a new row needs the caller to supply c.
func (r *Resource) needsValue(c *catalog.Column) bool {
	if f := r.fieldOf(c); f != nil && (f.OnCreate != nil || f.Default != nil) {
		return false
	}
	// Some databases let a key be NULL, but no tool could find that row again.
	return (c.NotNull || slices.Contains(r.Table.Key, c)) && !c.IsSupplied() && !r.isScopeColumn(c.Name)
}

// isScopeColumn reports whether Postern fills in a column from the caller.
func (r *Resource) isScopeColumn(column string) bool {
	return slices.ContainsFunc([]string{r.Scope.OwnerColumn, r.Scope.UnitColumn, r.Scope.TeamColumn}, func(scoped string) bool {
		return scoped != "" && strings.EqualFold(scoped, column)
	})
}
