package console

import (
	"slices"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

type undoPage struct {
	Entry    *entry   // nil if the person may not see it
	Preview  *preview // nil if the undo is refused
	ID, Back string
	Heading  string // of the preview
}

var oneRow = fact{factNames["rows"], cell{Text: "1"}}

func (*undoPage) place() place { return place{"undo", "Undo a change", "activity"} }

// showUndo makes the undo and takes it back, to show what it would do.
func showUndo(v *request) (page, error) {
	p := &undoPage{ID: v.input.Get("id"), Back: v.activityLink()}
	if p.ID == "" {
		return p, refuse("No change was named. Pick one under Activity.")
	}
	p.Entry, _ = v.change(p.ID) // the dry run reports a database that fails, if it is the one that holds the change
	result, err := tools.For(v.app, v.session).UndoInPerson(v.ctx, p.ID, true)
	if err != nil {
		return p, err
	}
	shown := previewOf(approval.OutlineOf(result))
	var op gateway.Op
	if p.Entry != nil {
		op = gateway.Op(p.Entry.Kind)
	}
	if op == gateway.OpSoftDelete { // the mark that goes is seldom a visible field
		shown.Diff.Before = false
	}
	p.Preview, p.Heading = &shown, undoHeading(op, shown.Diff)
	sampled := len(shown.Sample) > 0 // and so the first row is shown there
	if sampled {
		shown.Diff = diff{}
	}
	shown.Facts = slices.DeleteFunc(shown.Facts, func(f fact) bool {
		return f.Name == factNames["undoes"] || f == oneRow || sampled && f.Name == factNames["id"]
	})
	return p, nil
}

// undoHeading takes what the undo does to its first row.
func undoHeading(op gateway.Op, first diff) string {
	switch {
	case op == gateway.OpBatch || op == gateway.OpUpsert || !first.Before && !first.After:
		return "Take the change back"
	case op == gateway.OpDeleteMany || !first.Before:
		return "Bring back what the change removed"
	case first.After:
		return "Put the earlier values back"
	}
	return "Remove what the change added"
}

func undo(v *request) (notice, error) {
	_, err := tools.For(v.app, v.session).UndoInPerson(v.ctx, v.input.Get("id"), false)
	return notice{Text: "The change is undone."}, err
}
