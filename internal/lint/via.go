package lint

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// checkVia checks that "via" names one foreign key, and leads to a table that says whose its rows are.
func (l *linter) checkVia(e *manifest.Entity, t *schema.Table) {
	if e.Scope == nil || e.Scope.Via == "" || t.Column(e.Scope.Via) == nil { // a missing column is reported already
		return
	}
	path, via := e.ScopePath()+".via", names.Quote(e.Scope.Via)
	switch keys := t.ViaKeys; {
	case len(keys) == 1:
		l.checkParent(e, keys[0], t.ViaChain())
	case len(keys) > 1:
		l.fail(path, `Name a column that is in only one of them, or give the field "references".`,
			"%s is in the foreign keys to both %s and %s.", via, names.Quote(keys[0].Parent.Name), names.Quote(keys[1].Parent.Name))
	case e.Column(e.Scope.Via) == nil || e.Column(e.Scope.Via).References == "": // so is a reference to nothing
		l.fail(path, `Name a foreign key's column, or give the field "references": "<table>.<column>".`,
			"%s is not a foreign key of %s, so it names no parent.", via, names.Quote(t.Name))
	}
}

func (l *linter) checkParent(e *manifest.Entity, fk *schema.ForeignKey, chain []*schema.Table) {
	path, via, table := e.ScopePath()+".via", names.Quote(e.Scope.Via), names.Quote(fk.Parent.Name)
	switch parent, last := fk.Parent.Entity, chain[len(chain)-1]; {
	case !isScoped(parent) && !isExempt(parent):
		l.fail(path, `In "scope": `+table+`: { "owner_column": "<column>" }`,
			"%s leads to %s, which has no scope on the connection %s, so nobody reaches the rows of %s.", via, table, names.Quote(e.Connection), names.Quote(e.Table))
	case slices.Index(chain, last) < len(chain)-1:
		steps := make([]string, len(chain))
		for i, step := range chain {
			steps[i] = names.Quote(step.Entity.Table)
		}
		l.fail(path, "Give one of them an owner, unit or team column instead.", "The parents form a cycle: %s.", strings.Join(steps, " → "))
	case len(chain)-1 > manifest.MaxVia:
		l.fail(path, "Scope it by a nearer table.", "%s leads through %d parents, and the limit is %d.", via, len(chain)-1, manifest.MaxVia)
	case isExempt(parent):
		l.warn(path, "Give "+table+` a scope, or write { "exempt": true } here too.`,
			"%s leads to the exempt table %s, so it keeps no user from another's rows.", via, table)
	}
	if f := e.Column(e.Scope.Via); f != nil && f.Guessed {
		l.warn(e.FieldPath(f)+".guessed", `If each value is the key of such a row, remove "guessed".`,
			"Who sees the rows of %s rests on a guess: that %s names a row of %s.", names.Quote(e.Table), via, table)
	}
	if scaffold.IsNullable(fk.Child.Table, fk.Columns) && !fk.Child.View { // a view does not say which of its columns may be NULL
		l.warn(path, "Make the column NOT NULL, or name another key.", "%s may be NULL, and a row with no parent is nobody's.", via)
	}
}

// checkTarget checks that a reference names at most one row.
func (l *linter) checkTarget(e *manifest.Entity, f *manifest.Field, parent *schema.Table, target *catalog.Column) {
	if parent.IsKey([]*catalog.Column{target}) {
		return
	}
	severity, outcome := manifest.SeverityWarning, "a value may name several rows"
	if e.Scope != nil && strings.EqualFold(e.Scope.Via, f.Name) {
		severity, outcome = manifest.SeverityError, "a row may have several parents, and be seen by the owners of each"
	}
	l.add(severity, e.FieldPath(f)+".references", `Name a primary key or a unique column. A foreign key of several columns needs no "references".`,
		"%s is not a key of %s, so %s.", names.Quote(target.Name), names.Quote(parent.Name), outcome)
}
