package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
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
	{gateway.CascadeKind, "Deleted with dependent rows", "bad"},
	{string(gateway.OpImport), "Imported", "good"},
	{string(gateway.OpUpdateMany), "Updated many", "info"},
	{string(gateway.OpDeleteMany), "Deleted many", "bad"},
	{string(gateway.OpUpsert), "Created or updated", "info"},
	{string(gateway.OpBatch), "Ran a batch", "info"},
	{string(gateway.OpUndo), "Undid", "plain"},
	{string(gateway.OpCustom), "Ran an action", "info"},
	{string(gateway.OpCreateTable), "Created a table", "good"},
	{string(state.Denied), "Refused", "warn"},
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

func kindOf(name string) kind {
	if at := slices.IndexFunc(kinds, func(k kind) bool { return k.Name == name }); at >= 0 {
		return kinds[at]
	}
	return kind{name, name, "plain"}
}

// entry is a line of the timeline.
type entry struct {
	gateway.Entry
	Look    kind
	Time    time.Time
	Subject string // the tables or, where that says less, the tool
	Row     string
	Diff    diff
	Heading string // the date, on the first entry of each day
	// Rule names what refused a call. Given is the reason that a person gave for their Decision.
	Rule, Given string
	Decision    bool
	// The links to its rows, its undo, its row's history and the check of a row. Many is set if the rows tell more than it does.
	Open, Undo, History, Check string
	Many                       bool
}

func (v *request) entryOf(e gateway.Entry) entry {
	out := entry{
		Entry: e, Look: kindOf(e.Kind), Time: parseTimestamp(e.At), Diff: diffOf(e.Before, e.After, nil),
		Subject: cmp.Or(strings.Join(e.Resources, ", "), e.Resource, e.Table), Many: e.Rows > 1 || gateway.Op(e.Kind).IsBulk(),
		Open: linkTo("change", "id", e.ID, "back", v.input.Get("back")), Undo: linkTo("undo", "id", e.ID, "back", v.input.Get("back")),
	}
	switch state.EventKind(e.Kind) {
	case state.Denied:
		out.Subject, out.Rule, out.Detail = e.Tool, reasonWords(policy.Reason(e.Reason)), sentence(e.Detail)
		if reason := policy.Reason(e.Reason); e.Table != "" && (reason == policy.NoScope || reason == policy.BrokenRule) {
			out.Check = linkTo("row", "user", e.User, "table", e.Table)
		}
	case state.Approved, state.Rejected, state.Lapsed:
		out.Subject, out.Decision, out.Given, out.Detail = e.Tool, true, e.Reason, sentence(e.Detail)
		if e.Table != "" {
			out.Subject += " on " + e.Table
		}
	case state.EventKind(gateway.OpCustom):
		out.Subject = e.Tool
	case state.SQLQuery:
		out.Subject = cmp.Or(strings.Join(e.Tables, ", "), e.Tool)
	default:
		out.Rule, out.Detail = e.Reason, sentence(e.Detail)
	}
	if key := cellOf(e.Key); !key.Mark && key.Text != "" {
		out.Row = key.Text
		if !strings.Contains(key.Text, "***") { // a masked key finds nothing
			out.History = linkTo("activity", "table", e.Resource, "row", value.Literal(e.Key))
		}
	}
	return out
}

type activityPage struct {
	User, Client, Table, Row, Kind, Since, Until string
	UndoAll                                      string // a link
	Filtered, CountMore                          bool
	Kinds                                        []kind
	Chart                                        *chart
	Entries                                      []entry
	Newest, Older                                string // links, or ""
	Whole                                        bool   // every trail could be read
}

func (*activityPage) place() place { return place{"activity", "Activity", "activity"} }

func showActivity(v *request) (page, error) {
	p := &activityPage{
		User: v.formValue("user"), Client: v.formValue("client"), Table: v.formValue("table"), Row: v.formValue("row"), Kind: v.formValue("kind"),
		Since: v.formValue("since"), Until: v.formValue("until"), CountMore: v.input.Get("count") == "more", Kinds: kinds,
	}
	p.Filtered = cmp.Or(p.User, p.Client, p.Table, p.Row, p.Kind, p.Since, p.Until) != ""
	f := gateway.HistoryFilter{User: p.User, Client: p.Client, Table: p.Table, Kind: p.Kind, SkipReads: true, Excerpts: true, Limit: entriesRead, Cursor: v.input.Get("cursor")}
	p.UndoAll = linkTo("undo-all", "user", p.User, "client", p.Client, "since", p.Since, "until", p.Until, "back", v.placeInActivity())
	var err error
	f.Since, f.Until, err = v.period()
	if err != nil {
		return p, err
	}
	if p.Row != "" {
		if p.Table == "" {
			return p, refuse("To find a row's history, name its table too.")
		}
		f.Row = keyOf(p.Row)
	}
	history, err := v.session.Audit(v.ctx, f)
	p.Whole = err == nil
	if refused := refusal.Of(err); refused != nil && refused.Code == refusal.Invalid { // the filter is at fault
		return p, err
	} else if err != nil {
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

// period reads the dates of a filter. Either may be zero.
func (v *request) period() (since, until time.Time, err error) {
	since, err = gateway.ParseMoment(v.formValue("since"), false)
	if err != nil {
		return since, until, refuse(`"From" ` + err.Error())
	}
	until, err = gateway.ParseMoment(v.formValue("until"), true)
	if err != nil {
		return since, until, refuse(`"To" ` + err.Error())
	}
	return since, until, nil
}

// keyOf reads a row's key as a person types it: its value, or a JSON object of its fields.
func keyOf(typed string) json.RawMessage {
	if strings.HasPrefix(typed, "{") && json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	return value.AppendString(nil, typed)
}

// placeInActivity returns the filter and page that are shown, for other pages to return to. It is "" for the start.
func (v *request) placeInActivity() string {
	if query := v.linkWith("back", ""); query != "?" {
		return "activity" + query
	}
	return ""
}

func (p *activityPage) list(v *request, history gateway.History) {
	shown, next := history.Entries, history.Next
	if len(shown) > entriesShown {
		shown, next = shown[:entriesShown], shown[entriesShown-1].Cursor()
	}
	if next != "" {
		p.Older = v.linkWith("cursor", next)
	}
	last, here := "", v.placeInActivity()
	for _, each := range shown {
		e := v.entryOf(each)
		e.Open, e.Undo = linkTo("change", "id", e.ID, "back", here), linkTo("undo", "id", e.ID, "back", here)
		if date := e.Time.Format("Monday, 2 January 2006"); date != last {
			e.Heading, last = date, date
		}
		p.Entries = append(p.Entries, e)
	}
}
