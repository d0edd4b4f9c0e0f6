package lint

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// isScoped reports whether an entity's rows belong to someone. e may be nil.
func isScoped(e *manifest.Entity) bool {
	return e != nil && e.Scope.Narrows()
}

func isExempt(e *manifest.Entity) bool { return e.Scope != nil && e.Scope.Exempt && !isScoped(e) }

func (l *linter) checkRowScope() {
	if !l.m.Settings.RowScopeEnabled && (l.m.Scope != nil || l.m.HasUsers()) {
		l.warn("settings.row_scope_enabled", "Remove row_scope_enabled from the settings, and POSTERN_ROW_SCOPE_ENABLED from the environment.",
			"Row scope is switched off, so every user reaches every row, whatever the scope says.")
	}
}

// checkScope checks that an entity says whose its rows are. t may be nil.
func (l *linter) checkScope(e *manifest.Entity, t *schema.Table) {
	reachesRows := slices.ContainsFunc(e.Tools, func(tool *manifest.Tool) bool { return tool.Kind != manifest.KindCustom })
	switch {
	case !l.m.Settings.RowScopeEnabled || !reachesRows || isScoped(e):
	case isExempt(e):
		l.checkExempt(e, t)
	default:
		var guess manifest.Scope
		if t != nil {
			guess = l.resource(e, t).Scope
		}
		rule := `"owner_column": ` + names.Quote(cmp.Or(guess.OwnerColumn, "<column>"))
		if guess.Via != "" {
			rule = `"via": ` + names.Quote(guess.Via)
		}
		path, table := e.ScopePath(), names.Quote(e.Table)
		if e.Scope == nil {
			path = e.Tools[0].Path() + ".entity"
		}
		l.fail(path, `In "scope": `+table+": { "+rule+" }\nor, if its rows are everyone's: "+table+`: { "exempt": true }`,
			"The table %s has no scope, so its tools are closed to everyone.", table)
	}
}

// checkExempt warns where everyone sees the children of rows that only some may see.
func (l *linter) checkExempt(e *manifest.Entity, t *schema.Table) {
	var parents []string
	for _, f := range e.Fields {
		parents = append(parents, f.RefTable)
	}
	if t != nil {
		for _, fk := range t.ForeignKeys {
			parents = append(parents, fk.Parent.Name)
		}
	}
	var scoped []string
	for _, name := range parents {
		if parent := l.m.Entity(e.Connection, name); isScoped(parent) && !slices.Contains(scoped, parent.Table) {
			scoped = append(scoped, parent.Table)
		}
	}
	if len(scoped) > 0 {
		l.warn(e.ScopePath(), `Scope it with "via" or a column of its own, or give its programs only to users who may see every row.`,
			"The exempt table %s refers to the scoped %s, so its rows tell of rows that a user may not see.", names.Quote(e.Table), quoteAll(scoped))
	}
}

func (l *linter) checkScopeColumns(e *manifest.Entity, t *schema.Table) {
	var scope manifest.Scope
	if e.Scope != nil {
		scope = *e.Scope
	}
	for _, entry := range [][2]string{
		{"owner_column", scope.OwnerColumn}, {"unit_column", scope.UnitColumn}, {"team_column", scope.TeamColumn},
		{"via", scope.Via}, {"soft_delete", scope.SoftDelete.Column},
	} {
		if key, column := entry[0], entry[1]; column != "" {
			l.column(e.ScopePath()+"."+key, t, column)
		}
	}
	if c := t.SoftDelete; c != nil && c.NotNull && !t.TypeOf(c).Kind.IsFlag() && t.TypeOf(c).NullAs == nil && !t.TypeOf(c).Carrier().Kind.IsFlag() {
		l.fail(e.ScopePath()+".soft_delete", `Let it be NULL in the rows that are not deleted, or name a boolean or integer column in "soft_delete".`+
			"\n"+`Only if it marks no row as deleted, so that every row may be seen: "soft_delete": false`,
			"The column %s of %s is never NULL, so every row counts as deleted.", names.Quote(c.Name), names.Quote(t.Name))
	}
}

// isScopeColumn reports whether Postern, rather than the caller, fills in a column of a new row.
func (l *linter) isScopeColumn(e *manifest.Entity, t *schema.Table, c *catalog.Column) bool {
	if e.Scope == nil {
		return false
	}
	is := func(name string) bool { return name != "" && t.Column(name) == c }
	return is(e.Scope.TeamColumn) || l.m.Settings.RowScopeEnabled && (is(e.Scope.OwnerColumn) || is(e.Scope.UnitColumn))
}
