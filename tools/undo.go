package tools

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
)

// beside returns the rule of a built-in tool that exists only for a caller who has a tool of one of the verbs.
func beside(verbs ...manifest.Verb) func(*Set) *policy.Denial {
	return func(s *Set) *policy.Denial {
		if slices.ContainsFunc(s.m.Tools, func(t *manifest.Tool) bool { return slices.Contains(verbs, t.Verb) && s.session.May(t) }) {
			return nil
		}
		return &policy.Denial{Reason: policy.Floor, Detail: "the caller has no tool that it goes with"}
	}
}

var (
	denyUndoChange   = beside(manifest.VerbCreate, manifest.VerbUpdate, manifest.VerbDelete, manifest.VerbImport)
	denyDeleteImport = beside(manifest.VerbImport)
)

func undoDefinition(description, id string) definition {
	return definition{
		description: description + " It refuses without confirm, and if the rows have been edited since or others depend on them.",
		input:       []property{text(id, "").needed(), confirmProperty, boolean("dry_run", "")},
		output:      writeOutput("undone"),
		effect:      alters,
	}
}

func defineUndoChange(*Set) definition { return undoDefinition("Undo a change.", "change_id") }

func defineDeleteImport(*Set) definition {
	return undoDefinition("Remove all the rows of an import.", "import_id")
}

func runUndoChange(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	return s.undo(ctx, a, gateway.UndoRequest{Tool: "undo_change", ID: a.required("change_id")})
}

func runDeleteImport(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	return s.undo(ctx, a, gateway.UndoRequest{Tool: "delete_import", ID: a.required("import_id"), Only: gateway.OpImport})
}

func (s *Set) undo(ctx context.Context, a *arguments, u gateway.UndoRequest) ([]byte, error) {
	a.remove("team") // the change says which
	u.Control = a.controls()
	if err := a.done(); err != nil {
		return nil, err
	}
	return s.session.Undo(ctx, u)
}
