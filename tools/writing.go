package tools

import (
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

var (
	confirmProperty = boolean("confirm", "Must be true. Ask the user first.").needed()
	clearProperty   = texts("clear", "Fields to set to null.")

	incrementProperty   = object("increment", "Fields and amounts to add to them.")
	mergeProperty       = object("merge", "JSON fields and merge patches for them.")
	ifUnchangedProperty = object("if_unchanged", "Values that the row must still have.")

	createOutput = writeOutput("created", object("row", ""))
	updateOutput = writeOutput("updated", object("row", ""), texts("changed", ""))
	deleteOutput = writeOutput("deleted")
)

const (
	createRefuses = "It refuses a missing or invalid value, and a link to a row that it cannot find."
	updateRefuses = "Only the fields given change. It refuses an invalid value, and a masked or cut one sent back."
	deleteRefuses = "It refuses to remove a row that others depend on."
)

// guarded adds the arguments that the guards of the tools behind a definition take.
func (s *Set) guarded(d definition, tools ...*manifest.Tool) definition {
	if tool := tools[0]; tool.Kind != manifest.KindCustom && tool.Writes() {
		d.input = append(d.input, boolean("dry_run", "Check and show the change, and keep nothing."))
		if tool.Verb.Creates() || tool.Verb.Updates() || tool.Kind == manifest.KindBatch { // an increment is no safer to repeat than a create
			d.input = append(d.input, text("idempotency_key", "A retry with the same key writes nothing again."))
		}
	}
	d.mayWait = slices.ContainsFunc(tools, s.waitsBySpec)
	needs := func(tool *manifest.Tool) bool { return policy.NeedsConfirm(s.m, tool) }
	switch {
	case !slices.ContainsFunc(tools, needs) && tools[0].Kind == manifest.KindBatch:
		d.input = append(d.input, boolean("confirm", "Needed if a step needs it. Ask the user first."))
	case !slices.ContainsFunc(tools, needs):
	case slices.ContainsFunc(tools, func(tool *manifest.Tool) bool { return !needs(tool) }):
		d.input = append(d.input, boolean("confirm", "Some resources refuse unless it is true. Ask the user first."))
	default:
		d.input = append(d.input, confirmProperty)
		d.description = sentences(d.description, "It refuses without confirm.")
	}
	return d
}

// controls reads the arguments that every write has.
func (a *arguments) controls() gateway.Control {
	return gateway.Control{Confirm: a.flag("confirm"), DryRun: a.flag("dry_run"), IdempotencyKey: a.text("idempotency_key")}
}

func writeOutput(verb string, more ...property) []property {
	return append([]property{boolean(verb, "").needed(), text("change_id", "")}, more...)
}

func defineCreate(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	return definition{
		description: describe(tool, "Create a row of "+e.Slug, createRefuses, s.ruleNote(tool)),
		input:       s.valueProperties(e, true),
		output:      createOutput,
		effect:      adds,
	}
}

func decodeCreate(_ *manifest.Tool, a *arguments) gateway.Request {
	w := gateway.OneRow{Control: a.controls()}
	w.Values, w.Others = a.values()
	return gateway.Request{Write: gateway.Create{OneRow: w}}
}

func defineUpdate(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	d := definition{
		description: describe(tool, "Update a row of "+e.Slug, updateRefuses, s.scopeNote(e), s.ruleNote(tool)),
		input:       append(append(keyProperties(e), s.valueProperties(e, false)...), clearProperty),
		output:      updateOutput,
		effect:      alters,
	}
	for _, p := range append(s.derivingProperties(e, incrementProperty, mergeProperty), ifUnchangedProperty) {
		if !hasField(e, p.name) {
			d.input = append(d.input, p)
		}
	}
	return d
}

// derivingProperties returns those of increment and merge that some field of an entity could take.
func (s *Set) derivingProperties(e *manifest.Entity, properties ...property) []property {
	rule := policy.RuleOf(s.m, s.session.Caller(), e, nil)
	return slices.DeleteFunc(properties, func(p property) bool {
		return !slices.ContainsFunc(e.Fields, func(f *manifest.Field) bool {
			fits := f.Type.Kind == value.JSON
			if p.name == incrementProperty.name {
				fits = f.Type.Kind.IsNumber() && f.RefTable == ""
			}
			return fits && !f.PK && s.session.Sight(f).Clear && !s.isFixed(e, rule, f)
		})
	})
}

// hasField reports whether a flat argument of that name is a field, which then wins over a control argument that is
// not reserved.
func hasField(e *manifest.Entity, name string) bool {
	return slices.ContainsFunc(e.Fields, func(f *manifest.Field) bool { return f.Expose && f.Wire == name })
}

func decodeUpdate(tool *manifest.Tool, a *arguments) gateway.Request {
	w := gateway.OneRow{Control: a.controls()}
	w.Key, w.Clear = a.key(tool.Entity), a.names("clear")
	unlessField := func(p property) []gateway.Arg {
		if !a.nested && hasField(tool.Entity, p.name) {
			return nil
		}
		return a.object(p.name)
	}
	w.Increment, w.Merge, w.IfUnchanged = unlessField(incrementProperty), unlessField(mergeProperty), unlessField(ifUnchangedProperty)
	w.Values, w.Others = a.values()
	return gateway.Request{Write: gateway.Update{OneRow: w}}
}

func defineDelete(s *Set, tool *manifest.Tool) definition {
	e := tool.Entity
	return definition{
		description: describe(tool, "Delete a row of "+e.Slug, dependentsNote(tool), s.scopeNote(e), s.ruleNote(tool)),
		input:       keyProperties(e),
		output:      deleteOutput,
		effect:      alters,
	}
}

func dependentsNote(tool *manifest.Tool) string {
	if tool.AllowCascade {
		return "Rows that depend on it may go with it; it refuses if any of those is out of reach."
	}
	return deleteRefuses
}

func decodeDelete(tool *manifest.Tool, a *arguments) gateway.Request {
	w := gateway.OneRow{Control: a.controls()}
	w.Key = a.key(tool.Entity)
	return gateway.Request{Write: gateway.Delete{OneRow: w}}
}
