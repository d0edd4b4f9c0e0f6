package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/state"
)

const (
	entriesShown = 50
	// entriesRead are read for a page: those that it shows, and as many again for its chart.
	entriesRead = 2 * entriesShown
)

// kind is how a kind of entry is named. Its Tone is a class of the style sheet.
type kind struct{ Name, Label, Tone string }

var kinds = []kind{
	{string(gateway.OpCreate), "Created", "good"},
	{string(gateway.OpUpdate), "Updated", "info"},
	{string(gateway.OpDelete), "Deleted", "bad"},
	{string(gateway.OpSoftDelete), "Marked deleted", "bad"},
	{string(gateway.OpImport), "Imported", "good"},
	{string(gateway.OpUpdateMany), "Updated many", "info"},
	{string(gateway.OpDeleteMany), "Deleted many", "bad"},
	{string(gateway.OpUpsert), "Created or updated", "info"},
	{string(gateway.OpBatch), "Ran a batch", "info"},
	{string(gateway.OpUndo), "Undid", "plain"},
	{string(gateway.OpCustom), "Ran an action", "info"},
	{string(gateway.OpCreateTable), "Created a table", "good"},
	{string(state.Denied), "Denied", "warn"},
	{string(state.Approved), "Approved", "plain"},
	{string(state.Rejected), "Rejected", "plain"},
	{string(state.Lapsed), "Approval failed", "warn"},
	{string(state.TokenIssued), "Token issued", "plain"},
	{string(state.TokenRevoked), "Token revoked", "plain"},
	{string(state.ClientRevoked), "Client revoked", "plain"},
	{string(state.ClientAllowed), "Client allowed", "plain"},
	{string(state.ClientGranted), "Assistant connected", "plain"},
	{string(state.TokenReused), "Token used twice", "bad"},
	{string(state.Pruned), "Pruned", "plain"},
	{string(state.SavedQuery), "Read by saved query", "plain"},
	{string(state.SQLQuery), "Read by SQL", "plain"},
	{string(state.ScopeBypass), "Read across users", "plain"},
	{string(state.ClearRead), "Read without masks", "plain"},
}

// entry is a line of the timeline.
type entry struct {
	gateway.Entry
	Look    kind
	Time    time.Time
	Subject string // the table or, where that says less, the tool
	Row     string
	Diff    diff
	Heading string // the date, on the first entry of each day
}

func entryOf(e gateway.Entry) entry {
	out := entry{Entry: e, Look: kind{e.Kind, e.Kind, "plain"}, Time: parseTimestamp(e.At), Diff: diffOf(e.Before, e.After, nil), Subject: cmp.Or(e.Resource, e.Table)}
	if at := slices.IndexFunc(kinds, func(k kind) bool { return k.Name == e.Kind }); at >= 0 {
		out.Look = kinds[at]
	}
	switch state.EventKind(e.Kind) {
	case state.Denied, state.EventKind(gateway.OpCustom), state.Approved, state.Rejected, state.Lapsed:
		out.Subject = e.Tool
	case state.EventKind(gateway.OpBatch):
		if e.Key == nil && out.Subject != "" {
			out.Subject = "starting with " + out.Subject
		}
	case state.SQLQuery:
		out.Subject = cmp.Or(strings.Join(e.Tables, ", "), e.Tool)
	}
	if key := cellOf(e.Key); !key.Mark {
		out.Row = key.Text
	}
	return out
}

type activityPage struct {
	User, Client, Table, Kind, Since, Until string
	Filtered, CountMore                     bool
	Kinds                                   []kind
	Chart                                   *chart
	Entries                                 []entry
	Newest, Older                           string // links, or ""
	Whole                                   bool   // every trail could be read
}

func (*activityPage) place() place { return place{"activity", "Activity", "activity"} }

func showActivity(v *request) (page, error) {
	p := &activityPage{
		User: v.formValue("user"), Client: v.formValue("client"), Table: v.formValue("table"), Kind: v.formValue("kind"),
		Since: v.formValue("since"), Until: v.formValue("until"), CountMore: v.input.Get("count") == "more", Kinds: kinds,
	}
	p.Filtered = cmp.Or(p.User, p.Client, p.Table, p.Kind, p.Since, p.Until) != ""
	f := gateway.HistoryFilter{User: p.User, Client: p.Client, Table: p.Table, Kind: p.Kind, SkipReads: true, Limit: entriesRead, Cursor: v.input.Get("cursor")}
	var err error
	f.Since, err = gateway.ParseMoment(p.Since, false)
	if err != nil {
		return p, refuse(`"From" ` + err.Error())
	}
	f.Until, err = gateway.ParseMoment(p.Until, true)
	if err != nil {
		return p, refuse(`"To" ` + err.Error())
	}
	history, err := v.session.Audit(v.ctx, f)
	p.Whole = err == nil
	if err != nil {
		err = refuse("Some entries may be missing. " + v.failure(err).Text)
	}
	p.list(v, history)
	if f.Cursor != "" {
		p.Newest = v.linkWith("cursor", "")
	} else if p.Whole && len(p.Entries) > 0 {
		p.Chart, err = chartOf(v, f, history, p.CountMore)
	}
	return p, err
}

func (p *activityPage) list(v *request, history gateway.History) {
	shown, next := history.Entries, history.Next
	if len(shown) > entriesShown {
		shown, next = shown[:entriesShown], shown[entriesShown-1].Cursor()
	}
	if next != "" {
		p.Older = v.linkWith("cursor", next)
	}
	var last string
	for _, each := range shown {
		e := entryOf(each)
		if date := e.Time.Format("Monday, 2 January 2006"); date != last {
			e.Heading, last = date, date
		}
		p.Entries = append(p.Entries, e)
	}
}
