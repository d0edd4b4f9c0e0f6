// Package history lists the audit trails as one caller may see them: the changes in the journals, and the events
// in the state database.
package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
)

// Entry is a line of the audit trails as one caller may see it: a change, or an audited access.
type Entry struct {
	ID       string `json:"id"`
	At       string `json:"at"`
	Kind     string `json:"kind"` // an Op or a state.EventKind
	User     string `json:"user"`
	Client   string `json:"client"`
	Tool     string `json:"tool"`
	Table    string `json:"table,omitempty"`
	Resource string `json:"resource,omitempty"` // the slug of a change's table
	// Tables are those of a SQL query, whose text is the Detail, or of a change that has rows of several. Resources
	// then has their slugs.
	Tables    []string `json:"tables,omitempty"`
	Resources []string `json:"resources,omitempty"`
	// Key, Before and After are masked. For an update they hold the fields that changed. A change of many rows and
	// its undo have them only if the filter names a row, or asks for EachRow. RowOp is then what became of that row.
	Key    json.RawMessage `json:"key,omitempty"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	RowOp  journal.Op      `json:"row_op,omitempty"`
	// Rows counts the rows of a change of many, a cascade or the undo of one. It is 0 if the caller may not know.
	Rows     int    `json:"rows,omitempty"`
	Undoes   string `json:"undoes,omitempty"`
	UndoneBy string `json:"undone_by,omitempty"`
	// Undoable says that the caller, or for the operator someone, may ask for an undo. Only a dry run
	// tells whether the rows still allow it.
	Undoable bool   `json:"undoable,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Detail   string `json:"detail,omitempty"`

	place  int    // of its row, if the filter has EachRow
	cursor string // likewise
}

// Filter picks entries. A zero field picks all.
type Filter struct {
	ID, User, Client string
	// Kind is that of an Entry, or Cascade. Create, update, delete and soft_delete pick any change that did so to a row.
	Kind string
	// EachRow lists the change with that ID once for each of its rows, in their order.
	EachRow bool
	// SkipReads leaves the audited reads out, unless Kind asks for one.
	SkipReads bool
	// Table is a table's name, or else a resource's slug. Connection narrows it to one database.
	Table, Connection string
	// Row is a key of Table in JSON: its value, or an object of its fields.
	Row json.RawMessage
	// Team is the slug of one of the caller's teams.
	Team string
	// Since is included, and Until is not.
	Since, Until time.Time
	// Limit is the most entries in a page, up to MaxPage. Cursor is the Next of the page before.
	Limit  int
	Cursor string
	// Operator lists every entry, for the person who holds the database's credentials anyway. Hidden
	// and masked fields stay so. Otherwise the caller gets the changes to rows that they may read.
	Operator bool
	// Tool is the name under which the reading is itself audited; "audit" if empty.
	Tool string

	// CountOnly leaves the values out.
	CountOnly bool
	// Excerpts shows the part that changed of a long text, in place of its start. That is for a person: it is not marked as cut.
	Excerpts bool
}

// MaxPage is the most entries in a Page.
const MaxPage = 1000

// Page is a run of entries, newest first.
type Page struct {
	Entries []Entry
	// Next is the cursor of the following page, or "" at the end. The work for one page is bounded, so
	// a page may be short, or empty, and still have one.
	Next string
}

// Search gathers one page from several trails.
type Search struct {
	Filter
	// Fault, unless nil, is in the filter, so no trail can answer it.
	Fault error

	m       *manifest.Manifest
	caller  *policy.Caller
	store   *state.Store
	log     *slog.Logger
	kind    kindOps
	span    journal.Span // whose From rises as soon as older entries cannot be on the page
	entries []Entry      // newest first; one more than the page if there is a next
	// horizon, unless "", is the id below which some trail has not been read.
	horizon string
	// With EachRow, place is where the page starts, and then where the next does. It is -1 past the last row.
	place int
	found bool
}

// NewSearch starts a search, from its newest entry.
func NewSearch(m *manifest.Manifest, caller *policy.Caller, store *state.Store, log *slog.Logger, f Filter) *Search {
	q := &Search{Filter: f, m: m, caller: caller, store: store, log: log, kind: opsOf(f.Kind)}
	q.Limit = min(max(f.Limit, 1), MaxPage)
	if e := m.EntityBySlug(f.Table); e != nil && f.Connection == "" &&
		!slices.ContainsFunc(m.Entities, func(e *manifest.Entity) bool { return e.Table == f.Table }) {
		q.Table, q.Connection = e.Table, e.Connection
	}
	if !f.Since.IsZero() {
		q.span.From = serial.Floor(f.Since)
	}
	if !f.Until.IsZero() {
		q.span.Before = serial.Floor(f.Until)
	}
	if f.ID != "" {
		q.span.From = max(q.span.From, f.ID)
		q.below(f.ID + "0")
	}
	return q
}

func (q *Search) below(id string) { q.span.Before = min(id, cmp.Or(q.span.Before, id)) }

// WantsChanges reports whether a connection's journal can have entries of the search.
func (q *Search) WantsChanges(connection string) bool {
	return (q.Connection == "" || q.Connection == connection) && (q.Kind == "" || len(q.kind.all()) > 0)
}

// wantsEvents counts on a custom tool's call being the only op that the state database may hold.
func (q *Search) wantsEvents() bool {
	return q.Row == nil && q.Team == "" && !q.EachRow && (journal.Op(q.Kind) == journal.OpCustom || len(q.kind.all()) == 0)
}

func (q *Search) eventFilter() state.Filter {
	return state.Filter{User: q.User, Client: q.Client, Table: q.Table, From: q.span.From, Before: q.span.Before}
}

// actKinds lists every kind of event that is not a read.
var actKinds = []state.EventKind{
	state.Denied, state.EventKind(journal.OpCustom), state.Approved, state.Rejected, state.Lapsed, state.Pruned,
	state.TokenIssued, state.TokenRevoked, state.ClientRevoked, state.ClientAllowed, state.ClientGranted, state.TokenReused,
}

// AddEvents adds the caller's own events, or for an admin or the operator everyone's.
func (q *Search) AddEvents(ctx context.Context) error {
	f := q.eventFilter()
	if !q.Operator && !q.caller.IsAdmin(q.m) {
		f.User = q.caller.Login
		if f.User == "" || q.User != "" && q.User != f.User {
			return nil
		}
	}
	if !q.wantsEvents() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, q.m.Settings.QueryTimeout())
	defer cancel()
	kinds := []state.EventKind{state.EventKind(q.Kind)}
	if q.SkipReads && q.Kind == "" {
		kinds = actKinds // a seek for each, however many reads lie between them
	}
	for _, kind := range kinds {
		f.From = q.span.From
		events, err := q.store.Events(ctx, f, kind, q.Limit+1)
		if err != nil {
			return fmt.Errorf("reading the state database, so only changes are shown: %w", err)
		}
		entries := make([]Entry, len(events))
		for i, e := range events {
			entries[i] = Entry{
				ID: e.ID, At: e.At, Kind: string(e.Kind), User: e.User, Client: e.Client, Tool: e.Tool,
				Table: e.Table, Tables: e.Tables, Reason: e.Reason, Detail: e.Detail,
			}
		}
		q.add(entries)
	}
	return nil
}

// CountEvents counts the events that pass the filter, whoever may see them.
func (q *Search) CountEvents(ctx context.Context) (int, error) {
	if !q.wantsEvents() {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, q.m.Settings.QueryTimeout())
	defer cancel()
	return q.store.CountEvents(ctx, q.eventFilter(), state.EventKind(q.Kind))
}

// CountChanges counts a journal's entries that pass the filter, whoever may see them.
func (q *Search) CountChanges(j *lineage.Judge) (n int, err error) {
	sure, mixed := *q, *q
	sure.kind.mixed, mixed.kind.always = nil, nil
	if q.Kind == "" || len(q.kind.always) > 0 {
		n, err = j.Journal.Count(sure.matches(j.Schema), q.span)
	}
	if err != nil || len(q.kind.mixed) == 0 {
		return n, err
	}
	const unbounded = 1 << 28 // these are few, and only their rows tell
	mixed.Limit, mixed.CountOnly = unbounded, true
	err = mixed.addChanges(j, unbounded)
	return n + len(mixed.entries), err
}

func (q *Search) add(entries []Entry) {
	q.entries = append(q.entries, entries...)
	slices.SortStableFunc(q.entries, func(a, b Entry) int { return cmp.Compare(b.ID, a.ID) })
	q.entries = slices.CompactFunc(q.entries, func(a, b Entry) bool { return a.ID == b.ID }) // two connections to one database
	if len(q.entries) > q.Limit {
		q.entries = q.entries[:q.Limit+1]
		q.span.From = max(q.span.From, q.entries[q.Limit].ID)
	}
}

// stopAt notes that a trail has been read only down to an id.
func (q *Search) stopAt(id string) {
	q.horizon, q.span.From = max(q.horizon, id), max(q.span.From, id)
}

// Page returns what has been gathered.
func (q *Search) Page(ctx context.Context) (page Page, err error) {
	if q.EachRow {
		return q.pageOfRows(ctx)
	}
	page.Entries = slices.DeleteFunc(q.entries, func(e Entry) bool { return e.ID < q.horizon })
	switch {
	case len(page.Entries) > q.Limit:
		page.Entries = page.Entries[:q.Limit]
		page.Next = page.Entries[q.Limit-1].Cursor()
	case q.horizon != "":
		page.Next, err = q.sealCursor(ctx, q.horizon)
	}
	return page, err
}
