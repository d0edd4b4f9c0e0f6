// Package scope binds policy to a schema. A View is a table as one caller has it: the fields that they see, and
// their row rule as a bound tree. It does no I/O.
package scope

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// Access is one caller's access to one database, for one attempt at one call. It gathers what the call has to
// tell the agent and the audit trail.
type Access struct {
	Manifest *manifest.Manifest
	Caller   *policy.Caller
	Schema   *schema.Schema
	// Dialect spells values and SQL. It is no connection.
	Dialect db.Dialect
	// Tool is nil for work that no manifest tool stands behind.
	Tool *manifest.Tool
	// ToolName may be a built-in tool's. It is "" for work that is not audited.
	ToolName string
	// Team is the one that the call names, or nil. Teams are the ids of those whose rows are in reach.
	Team  *policy.Team
	Teams []string

	Events []state.Event    // to audit once the connection is free
	Notes  []string         // for the agent
	Awaits []*manifest.Tool // those whose specs have the write wait for a person
	Timed  []Timed          // to check before the plan runs

	// Room, unless 0, takes the place of max_result_bytes.
	Room int

	guesses map[*catalog.Column]guess // of a batch's steps
	step    *step                     // nil unless it serves one step of a batch
	now     time.Time                 // zero until it is needed
	opened  *int                      // counts the tables of one view's readable(); nil unless it serves those
}

// quiet returns an access for rules alone, which audits nothing.
func (a *Access) quiet(c *policy.Caller, teams []string) *Access {
	return &Access{Manifest: a.Manifest, Caller: c, Schema: a.Schema, Dialect: a.Dialect, Team: a.Team, Teams: teams, now: a.now, step: a.step}
}

// Now returns what now() is in all of the call's SQL.
func (a *Access) Now() time.Time {
	if a.now.IsZero() {
		a.now = time.Now()
	}
	return a.now
}

// Audit queues an event, once.
func (a *Access) Audit(event state.Event) {
	event.Tool = a.ToolName
	isSame := func(e state.Event) bool {
		return e.Kind == event.Kind && e.Tool == event.Tool && e.Table == event.Table && e.Reason == event.Reason && e.Detail == event.Detail
	}
	if a.ToolName == "" {
		return
	}
	if a.step != nil {
		a = a.step.batch
	}
	if !slices.ContainsFunc(a.Events, isSame) {
		a.Events = append(a.Events, event)
	}
}

// Await notes that a tool's spec has the write wait for a person. A step's is the whole batch's.
func (a *Access) Await(tool *manifest.Tool) {
	if !slices.Contains(a.Awaits, tool) {
		a.Awaits = append(a.Awaits, tool)
	}
	if a.step != nil {
		a.step.batch.Await(tool)
	}
}

// Note tells the agent something, once.
func (a *Access) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(a.Notes, note) {
		a.Notes = append(a.Notes, note)
	}
}

// EnvelopeBytes is the room that a result keeps for the counts and the cursor around its rows.
const EnvelopeBytes = 520

// Budget returns how many bytes of rows fit in a result.
func (a *Access) Budget() int {
	room := cmp.Or(a.Room, a.Manifest.Settings.MaxResultBytes-EnvelopeBytes)
	for _, note := range a.Notes {
		room -= len(value.AppendString(nil, note))
	}
	return room
}

// Sight returns how the caller sees a field.
func (a *Access) Sight(f *manifest.Field) policy.Sight {
	return policy.SightIn(a.Manifest, a.Caller, a.Team, f)
}

// May reports whether the caller has a tool.
func (a *Access) May(tool *manifest.Tool) bool {
	return policy.Permit(a.Manifest, a.Caller, tool) == nil
}

// IsAdmin reports whether the caller holds the admin program.
func (a *Access) IsAdmin() bool { return a.Caller.IsAdmin(a.Manifest) }

// Readers returns the caller's tools that show any row of an entity whole.
func (a *Access) Readers(e *manifest.Entity) []*manifest.Tool {
	return policy.Readers(a.Manifest, a.Caller, e)
}

// Arg is a named JSON value from an agent.
type Arg struct {
	Name string
	Raw  json.RawMessage
	// Passed is set if it comes from an earlier step of a batch, and so may be another at each attempt.
	Passed bool
}

// Present drops the arguments that are null, and tells the agent so.
func (a *Access) Present(args []Arg, advice string) (kept []Arg) {
	var dropped []string
	for _, arg := range args {
		if value.IsAbsent(arg.Raw) {
			dropped = append(dropped, arg.Name)
		} else {
			kept = append(kept, arg)
		}
	}
	if len(dropped) > 0 {
		a.Note("Null counts as absent, so this was ignored: %s.%s", names.QuoteAll(dropped[:min(len(dropped), 5)]), advice)
	}
	return kept
}
