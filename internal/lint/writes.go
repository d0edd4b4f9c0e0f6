package lint

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

func (l *linter) checkWrites(e *manifest.Entity, t *schema.Table) {
	var first *manifest.Tool
	setsFields := false
	for _, tool := range e.Tools {
		switch why := t.Prevents(schema.EventsOf(tool.Verb, t.SoftDelete != nil)...); {
		case tool.Kind != manifest.KindCRUD || !tool.Writes():
		case why != "":
			l.fail(tool.Path()+".verb", "Remove the tool.", "Tool %s cannot write to %s: %s.", names.Quote(tool.ID), names.Quote(t.Name), why)
		default:
			if first == nil {
				first = tool
			}
			if tool.Verb.Creates() && len(e.Fields) > 0 {
				l.checkInsert(tool, t)
			}
			if tool.Verb == manifest.VerbUpsert && tool.Closed == "" {
				l.checkMatch(tool, t)
			}
			if tool.Verb.Deletes() && t.HiddenReferrers != "" && t.SoftDelete == nil {
				l.fail(tool.Path(), "", "Tool %s cannot tell what a delete from %s would cascade to: %s.", names.Quote(tool.ID), names.Quote(t.Name), t.HiddenReferrers)
			}
			setsFields = setsFields || !tool.Verb.Deletes()
		}
	}
	if first != nil && len(t.Triggers) > 0 {
		l.warn(first.Path(), "", "The table %s has triggers (%s). What they do is outside row scope and the journal.", names.Quote(t.Name), quoteAll(t.Triggers))
	}
	if setsFields {
		l.checkForeignKeys(e, t)
	}
}

// settable returns the field through which a caller writes a column, or nil.
func (l *linter) settable(e *manifest.Entity, t *schema.Table, c *catalog.Column) *manifest.Field {
	if f := e.Column(c.Name); f != nil && f.Expose && !f.ReadOnly && !f.IsServerSet() && !c.Generated && (!l.isScopeColumn(e, t, c) || len(f.WriteIf) > 0) && c != t.SoftDelete {
		return f
	}
	return nil
}

func (l *linter) checkInsert(tool *manifest.Tool, t *schema.Table) {
	var missing []string
	for _, c := range t.Columns {
		if f := tool.Entity.Column(c.Name); f != nil && (f.OnCreate != nil || f.Default != nil) {
			continue
		}
		if c.NotNull && !c.IsSupplied() && !l.isScopeColumn(tool.Entity, t, c) && l.settable(tool.Entity, t, c) == nil {
			missing = append(missing, c.Name)
		}
	}
	if len(missing) > 0 && t.ChangesNewRows {
		l.warn(tool.Path(), "", "Tool %s succeeds only if a trigger fills %s, which no caller can set.", names.Quote(tool.ID), quoteAll(missing))
	} else if len(missing) > 0 {
		l.fail(tool.Path(), `List each as a field with "expose": true and no "read_only", give it "on_create" or a default in the database, or remove the tool.`,
			"Tool %s can never succeed: a new row needs %s, which no caller can set.", names.Quote(tool.ID), quoteAll(missing))
	}
}

// checkForeignKeys warns of a parent whose scope, if it should have one, the manifest cannot apply.
func (l *linter) checkForeignKeys(e *manifest.Entity, t *schema.Table) {
	if !l.m.Settings.RowScopeEnabled || !slices.ContainsFunc(l.m.Entities, isScoped) {
		return
	}
	for _, fk := range t.ForeignKeys {
		if l.databases[e.Connection].Of(fk.Parent).Listed {
			continue
		}
		for _, c := range fk.Columns {
			if f := l.settable(e, t, c); f != nil {
				parent := names.Quote(fk.Parent.Name)
				l.warn(e.FieldPath(f), `In "scope": `+parent+`: { "owner_column": "<column>" }, or { "exempt": true }`,
					"%s refers to %s, which the manifest does not mention, so a write may name any row that exists there.", names.Quote(f.Name), parent)
				break
			}
		}
	}
}
