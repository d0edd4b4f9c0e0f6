package console

import (
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

type undoPage struct {
	Entry   *entry   // nil if the person may not see it
	Preview *preview // nil if the undo is refused
	ID      string
	Several bool // rows, of which the preview has the first
}

var oneRow = fact{factNames["rows"], cell{Text: "1"}}

func (*undoPage) place() place { return place{"undo", "Undo a change", "activity"} }

// showUndo makes the undo and takes it back, to show what it would do.
func showUndo(v *request) (page, error) {
	p := &undoPage{ID: v.input.Get("id")}
	if p.ID == "" {
		return p, refuse("No change was named. Pick one under Activity.")
	}
	// The dry run reports a database that fails, if it is the one that holds the change.
	if found, _ := v.session.Changes(v.ctx, gateway.HistoryFilter{ID: p.ID}); len(found.Entries) > 0 {
		p.Entry = new(entryOf(found.Entries[0]))
	}
	result, err := tools.For(v.app, v.session).UndoInPerson(v.ctx, p.ID, true)
	if err != nil {
		return p, err
	}
	p.Preview = new(previewOf(result))
	p.Several = !slices.Contains(p.Preview.Facts, oneRow)
	p.Preview.Facts = slices.DeleteFunc(p.Preview.Facts, func(f fact) bool {
		return f.Name == factNames["undoes"] || f == oneRow
	})
	if p.Entry != nil && p.Entry.Kind == string(gateway.OpSoftDelete) { // the mark that goes is seldom a visible field
		p.Preview.Diff.Before = false
	}
	return p, nil
}

func undo(v *request) (notice, error) {
	_, err := tools.For(v.app, v.session).UndoInPerson(v.ctx, v.input.Get("id"), false)
	return notice{Text: "The change is undone."}, err
}
