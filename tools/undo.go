package tools

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// beside returns the rule of a built-in tool that exists only for a caller who has a tool of some verbs.
func beside(goesWith func(manifest.Verb) bool) func(*Set) *policy.Denial {
	return func(s *Set) *policy.Denial {
		if slices.ContainsFunc(s.m.Tools, func(t *manifest.Tool) bool { return goesWith(t.Verb) && s.session.May(t) }) {
			return nil
		}
		return &policy.Denial{Reason: policy.Floor, Detail: "the caller has no tool that it goes with"}
	}
}

var (
	denyUndoChange   = beside(manifest.Verb.Writes)
	denyDeleteImport = beside(func(v manifest.Verb) bool { return v == manifest.VerbImport })
)

func (s *Set) undoDefinition(description, id string) definition {
	return definition{
		description: description + " It refuses without confirm, and if the rows have been edited since or others depend on them.",
		input:       []property{text(id, "").needed(), confirmProperty, boolean("dry_run", "")},
		output:      writeOutput("undone"),
		effect:      alters,
		mayWait:     s.m.HasWaitingTools() && s.m.Settings.Approval != manifest.ApprovalHuman,
	}
}

func defineUndoChange(s *Set) definition { return s.undoDefinition("Undo a change.", "change_id") }

func defineDeleteImport(s *Set) definition {
	return s.undoDefinition("Remove all the rows of an import.", "import_id")
}

func runUndoChange(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	return s.undo(ctx, a, gateway.UndoRequest{Tool: undoTool, ID: a.required("change_id")})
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

const undoTool = "undo_change"

var errNoUndo = refusal.Denied.Errorf("this user has no tool that writes, and so may undo nothing")

// UndoInPerson is undo_change for a person who has typed the command, which both confirms and approves it.
// Nothing that an agent can call may lead here, or to the two below.
func (s *Set) UndoInPerson(ctx context.Context, id string, dryRun bool) ([]byte, error) {
	if s.permit(ctx, undoTool) == nil {
		return nil, errNoUndo
	}
	return s.session.Undo(ctx, gateway.UndoRequest{Tool: undoTool, ID: id, InPerson: true, Control: gateway.Control{Confirm: true, DryRun: dryRun}})
}

// PreviewUndoAll shows a person what it would be to undo all that a filter picks.
func (s *Set) PreviewUndoAll(ctx context.Context, f gateway.UndoFilter) ([]gateway.Undoing, error) {
	if s.permit(ctx, undoTool) == nil {
		return nil, errNoUndo
	}
	return s.session.PreviewUndoAll(ctx, undoTool, f)
}

// UndoAll takes back what PreviewUndoAll has shown of one connection.
func (s *Set) UndoAll(ctx context.Context, previewed gateway.Undoing) (gateway.Undoing, error) {
	return s.session.UndoAll(ctx, undoTool, previewed)
}
