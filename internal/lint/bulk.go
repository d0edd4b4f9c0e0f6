package lint

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
)

// checkMatch warns of an upsert whose match, with the columns that scope fills in, holds no unique key.
func (l *linter) checkMatch(tool *manifest.Tool, t *schema.Table) {
	isFree := func(c *catalog.Column) bool {
		isMatched := func(name string) bool { return t.Column(tool.Entity.Field(name).Name) == c }
		return !slices.ContainsFunc(tool.Match, isMatched) && !l.isScopeColumn(tool.Entity, t, c)
	}
	isCovered := func(key []*catalog.Column) bool { return len(key) > 0 && !slices.ContainsFunc(key, isFree) }
	if !isCovered(t.Key) && !slices.ContainsFunc(t.UniqueKeys, isCovered) {
		l.warn(tool.Path()+".match", "Give those columns a unique index, or match by the fields of one.",
			"No unique key of %s keeps two rows from sharing %s, so two calls of %s at once could both create the row.",
			names.Quote(t.Name), quoteAll(tool.Match), names.Quote(tool.ID))
	}
}

// checkBatchTools warns of each that no caller could give a step.
func (l *linter) checkBatchTools() {
	for _, tool := range l.m.Tools {
		isStep := func(other *manifest.Tool) bool { return policy.IsStep(tool, other) }
		if tool.Kind == manifest.KindBatch && tool.Closed == "" && !slices.ContainsFunc(l.m.Tools, isStep) {
			l.warn(tool.Path(), "Give a table a tool that writes, or remove this one.",
				"The connection %s has no tool that could be a step, so nobody has %s.", names.Quote(tool.Database), names.Quote(tool.ID))
		}
	}
}

// checkBulkAccess warns of the bulk tools that a user was given and cannot have, or has and was likely not meant to.
func (l *linter) checkBulkAccess(path string, c *policy.Caller) {
	var unlisted []string
	for _, tool := range l.m.Tools {
		if !tool.Verb.IsBulk() {
			continue
		}
		switch denial := policy.Permit(l.m, c, tool); {
		case denial == nil:
			l.checkWayAround(path, c, tool)
		case denial.Reason == policy.Floor && c.Holds(tool.Program):
			unlisted = append(unlisted, tool.ID)
		}
	}
	if len(unlisted) > 0 {
		l.warn(path, "Give them the table's list tool too, or deny them these.",
			"The user %s holds the program of %s, but has no tool that lists the table, and so cannot pick its rows.", names.Quote(c.Login), quoteAll(unlisted))
	}
}

// checkWayAround warns of a bulk tool that does what a user's groups deny them for one row.
func (l *linter) checkWayAround(path string, c *policy.Caller, bulk *manifest.Tool) {
	for _, verb := range []manifest.Verb{manifest.VerbCreate, manifest.VerbUpdate, manifest.VerbDelete} {
		if !bulk.Verb.Does(verb) {
			continue
		}
		var denied []string
		has := false
		for _, tool := range bulk.Entity.Tools {
			switch denial := policy.Permit(l.m, c, tool); {
			case tool.Verb != verb:
			case denial == nil:
				has = true
			case denial.Reason == policy.Matrix:
				denied = append(denied, tool.ID)
			}
		}
		if !has && len(denied) > 0 {
			l.warn(path, `In "permissions", add `+names.Quote(bulk.ID)+`: "deny" beside it.`,
				"The user %s is denied %s, but can do the same with %s.", names.Quote(c.Login), quoteAll(denied), names.Quote(bulk.ID))
			return
		}
	}
}
