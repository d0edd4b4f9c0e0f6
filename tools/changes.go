package tools

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

const (
	defaultChanges = 50
	// changesEnvelope is the room that a result keeps for its cursor and its note.
	changesEnvelope = 260
)

func denyListChanges(s *Set) *policy.Denial {
	if !slices.ContainsFunc(s.m.Tools, (*manifest.Tool).Writes) {
		return &policy.Denial{Reason: policy.Closed, Detail: "the manifest has no write tool"}
	}
	return beside(func(v manifest.Verb) bool { return v == manifest.VerbList || v == manifest.VerbRead })(s)
}

func defineListChanges(s *Set) definition {
	d := definition{
		description: "List anyone's changes to rows that you can read, newest first. It refuses a masked key.",
		input: []property{
			text("change_id", "Lists its rows."),
			text("resource", "A slug from list_resources."),
			text("key", `A row's key in quotes, "1", or JSON for several fields.`),
			text("user", "The login of who made the change."),
			text("client", "The assistant that it was made through."),
			text("since", "An ISO date or time, or an age such as 7d."),
			text("until", "Like since. A date includes that day."),
			s.localized(integer("limit", "50 by default.")),
			text("cursor", "The last next_cursor, with the same other arguments."),
		},
		output: []property{array("changes", "", object("", "")).needed(), text("next_cursor", "")},
	}
	if s.m.HasTeams() {
		d.input = append(d.input, text("team", "A slug from list_teams. All of yours by default."))
	}
	return d
}

func (a *arguments) moment(name string, end bool) time.Time {
	t, err := gateway.ParseMoment(a.text(name), end)
	if err != nil {
		a.faults.Add("%q %v.", name, err)
	}
	return t
}

func runListChanges(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	f := gateway.HistoryFilter{
		Tool: "list_changes", User: a.text("user"), Client: a.text("client"), Team: a.text("team"), Cursor: a.text("cursor"),
		Since: a.moment("since", false), Until: a.moment("until", true), Limit: min(cmp.Or(a.count("limit"), defaultChanges), s.m.Settings.MaxLimit),
	}
	f.ID = a.text("change_id")
	f.EachRow = f.ID != ""
	if key := a.control("key"); key != nil {
		f.Row = unwrap(key)
	}
	slug := a.text("resource")
	if err := a.done(); err != nil {
		return nil, err
	}
	if slug != "" {
		var slugs []string
		for _, tool := range s.session.Permitted(s.m.Tools) {
			if tool.Verb == manifest.VerbList || tool.Verb == manifest.VerbRead {
				slugs = append(slugs, tool.Entity.Slug)
			}
		}
		if !slices.Contains(slugs, slug) {
			return nil, invalidParams("Unknown resource %s for list_changes.%s Call list_resources to see the slugs.", names.Quote(slug), names.Hint(slug, slugs))
		}
		e := s.m.EntityBySlug(slug)
		f.Table, f.Connection = e.Table, e.Connection
	}
	page, err := s.session.Changes(ctx, f)
	if err != nil {
		return nil, err
	}
	return changesResult(page, f.Limit, s.m.Settings.MaxResultBytes-changesEnvelope), nil
}

// changesResult ends a page on the last whole entry that fits in room.
func changesResult(page gateway.History, limit, room int) []byte {
	list, truncated := []byte{'['}, false
	for i, e := range page.Entries {
		entry := changeJSON(e)
		if i == 0 && len(entry) > room {
			e.Key, e.Before, e.After, e.Detail = nil, nil, nil, "The row is too wide to show."
			entry = changeJSON(e)
		}
		if i > 0 {
			truncated = len(list)+len(entry) > room
			if truncated {
				page.Next = page.Entries[i-1].Cursor()
				break
			}
			list = append(list, ',')
		}
		list = append(list, entry...)
	}
	o := value.NewObject(len(list)+changesEnvelope).Raw("changes", append(list, ']')).Flag("truncated", truncated).TextIfAny("next_cursor", page.Next)
	if page.Next != "" && !truncated && len(page.Entries) < min(limit, gateway.MaxHistoryPage) {
		o.Text("note", "The search is not over. Go on with next_cursor, or narrow it with filters.")
	}
	return o.JSON()
}

func changeJSON(e gateway.Entry) []byte {
	o := value.NewObject(256+len(e.Before)+len(e.After)).Text("change_id", e.ID).Text("at", e.At).Text("user", e.User).Text("client", e.Client).
		Text("tool", e.Tool).Text("op", e.Kind).TextIfAny("resource", e.Resource).TextIfAny("row_op", string(e.RowOp))
	if e.Resources != nil {
		o.Texts("resources", e.Resources)
	}
	if gateway.Op(e.Kind) == gateway.OpImport {
		o.Text("import_id", e.ID)
	}
	for i, member := range [][]byte{e.Key, e.Before, e.After} {
		if member != nil {
			o.Raw([...]string{"key", "before", "after"}[i], member)
		}
	}
	if e.Rows > 0 {
		o.Int("rows", e.Rows)
	}
	undoable := "false"
	if e.Undoable {
		undoable = "true"
	}
	return o.TextIfAny("undoes", e.Undoes).TextIfAny("undone_by", e.UndoneBy).Raw("undoable", []byte(undoable)).TextIfAny("note", e.Detail).JSON()
}
