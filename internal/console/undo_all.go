package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/auth"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/tools"
)

const changesShown = 25

type undoAllPage struct {
	User, Client, Since, Until string
	Back                       string
	Tried                      bool
	Undoings                   []undoing
}

// undoing is what would be undone on one connection.
type undoing struct {
	Connection, Refusal string
	Total               int
	Shown               string // stands for the changes, so that no others are undone
	Changes, Left       []entry
	Pager, LeftPager    pager
}

func (*undoAllPage) place() place { return place{"undo-all", "Undo many changes", "activity"} }

func showUndoAll(v *request) (page, error) {
	p := &undoAllPage{
		User: cmp.Or(v.formValue("user"), v.Login), Client: v.formValue("client"), Back: v.activityLink(),
		Since: cmp.Or(v.formValue("since"), time.Now().UTC().Format(time.DateOnly)), Until: v.formValue("until"),
	}
	if v.formValue("since") == "" {
		return p, nil
	}
	all, err := v.previewUndoAll()
	p.Tried = err == nil
	lines := func(what string, changes []gateway.Undone) (entries []entry, at pager) {
		changes, at = pageOf(v, what, changes, changesShown)
		for _, c := range changes {
			e := v.entryOf(gateway.Entry{ID: c.ID, At: c.At, Kind: string(c.Op), User: p.User, Client: c.Client, Tool: c.Tool, Rows: c.Rows})
			e.Subject = c.Tool
			entries = append(entries, e)
		}
		return entries, at
	}
	for _, each := range all {
		u := undoing{Connection: each.Connection, Refusal: sentence(each.Refusal), Total: len(each.Changes), Shown: digestOf(each)}
		u.Changes, u.Pager = lines("changes", each.Changes)
		u.Left, u.LeftPager = lines("others", each.Left)
		p.Undoings = append(p.Undoings, u)
	}
	return p, err
}

func (v *request) previewUndoAll() ([]gateway.Undoing, error) {
	f := gateway.UndoFilter{User: cmp.Or(v.formValue("user"), v.Login), Client: v.formValue("client")}
	var err error
	f.Since, f.Until, err = v.period()
	if err != nil {
		return nil, err
	}
	return tools.For(v.app, v.session).PreviewUndoAll(v.ctx, f)
}

func digestOf(u gateway.Undoing) string {
	parts := []string{u.Connection}
	for _, change := range u.Changes {
		parts = append(parts, change.ID)
	}
	return auth.Hash(strings.Join(parts, " "))
}

func undoAll(v *request) (notice, error) {
	all, err := v.previewUndoAll()
	if err != nil {
		return notice{}, err
	}
	at := slices.IndexFunc(all, func(u gateway.Undoing) bool { return digestOf(u) == v.input.Get("shown") })
	switch {
	case at < 0:
		return notice{}, refuse("The list of changes is no longer the one that you saw, so nothing was undone. Open it again.")
	case all[at].Refusal != "":
		return notice{}, refuse(all[at].Refusal)
	}
	done, err := tools.For(v.app, v.session).UndoAll(v.ctx, all[at])
	return notice{Text: fmt.Sprintf("Undid %s.", counted(len(done.Changes), "change"))}, err
}
