// Package explain says what each user may do, and by which rule. It decides nothing: every verdict is
// policy's, and every row filter is the one that the gateway binds.
package explain

import (
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
)

// Format is the version of a Report's JSON.
const Format = 1

// Report is the access of some users, or of all.
type Report struct {
	Format    int    `json:"explain_format"`
	EveryUser bool   `json:"every_user"`
	Users     []User `json:"users"`
	// Notes say where the database could not confirm a row filter.
	Notes []string `json:"notes,omitempty"`
}

// User is one user's access.
type User struct {
	Login  string       `json:"login"`
	ID     string       `json:"id,omitempty"`
	Groups []string     `json:"groups,omitempty"`
	Units  []string     `json:"units,omitempty"`
	Level  policy.Level `json:"level"`
	Admin  bool         `json:"admin"`
	// Tools holds the manifest's tools in its order, and then the built-in ones.
	Tools []Tool `json:"tools"`
	// Tables holds those behind an allowed tool.
	Tables []Table `json:"tables"`
}

// Verdict is a decision with the rule that made it.
type Verdict struct {
	Allowed bool          `json:"allowed"`
	Reason  policy.Reason `json:"reason,omitempty"` // of a refusal
	Rule    string        `json:"rule"`
}

// Tool is the verdict on one tool.
type Tool struct {
	Name     string `json:"name"`
	Builtin  bool   `json:"builtin,omitempty"`
	ListedAs string `json:"listed_as,omitempty"` // on the compact surface
	Table    string `json:"table,omitempty"`     // a Table's Slug
	Verdict
	Confirm bool `json:"confirm,omitempty"`
	// Approval is set if the tool's own spec has calls of this user wait for a person.
	Approval *Approval `json:"approval,omitempty"`
	// Narrowing is what the tool itself does to rows: a saved query's filters, or a handler's own choice.
	Narrowing string `json:"narrowing,omitempty"`
	// SQL is set for an allowed sql tool.
	SQL *SQL `json:"sql,omitempty"`
	// Steps holds, for an allowed batch tool, the user's tools that it takes.
	Steps []string `json:"steps,omitempty"`
	// NeedsTeam is set if an allowed tool works only in a team; Teams then has each of the user's.
	NeedsTeam bool   `json:"needs_team,omitempty"`
	Teams     []Team `json:"teams,omitempty"`
}

// SQL is what a sql tool reads.
type SQL struct {
	Tables []string `json:"tables"` // each a Table's Slug
}

// Team is the verdict on a tool in one team.
type Team struct {
	Slug string `json:"slug"`
	Role string `json:"role,omitempty"`
	Plan string `json:"plan,omitempty"`
	Verdict
}

// Table is what a user sees of a table.
type Table struct {
	Slug string `json:"slug"`
	// Rows is nil if only custom tools reach the table.
	Rows   *Rows   `json:"rows,omitempty"`
	Fields []Field `json:"fields"`
	// Rules are its write rules, and the rules and values of its fields. The scope's read_if is part of Rows.
	Rules []Rule `json:"rules,omitempty"`
	// Readable holds the tables that those ask about with readable(), directly or not. The user may have no tool on them.
	Readable []Readable `json:"readable,omitempty"`
}

// Readable is the rows of a table for which readable() holds.
type Readable struct {
	Table string `json:"table"`
	Rows  *Rows  `json:"rows"`
}

// Rule is a rule or a value as it stands for one user, with what is known of them folded in.
type Rule struct {
	// Key is the manifest's, after the field's name and a dot if it is a field's.
	Key string `json:"key"`
	// Team is set if the rule depends on the team that a call names.
	Team string `json:"team,omitempty"`
	// SQL holds the clauses, which must all hold.
	SQL []string `json:"sql"`
}

// Rows is a row filter: the rows for which all of the conditions hold.
type Rows struct {
	Words      string      `json:"words"`
	Bypass     bool        `json:"bypass,omitempty"`
	Conditions []Condition `json:"conditions"`
}

// Condition holds for a row that passes any of its tests, and so for none if it has no tests.
type Condition struct {
	// Via leads to the parent that is tested, as "column → table" for each step.
	Via   []string `json:"via,omitempty"`
	AnyOf []Test   `json:"any_of"`
	// Assumed marks a soft delete by a column that the table may not have.
	Assumed bool `json:"assumed,omitempty"`
}

// Test is a demand on one column.
type Test struct {
	Kind   TestKind `json:"kind"`
	Column string   `json:"column"`
	Value  string   `json:"value,omitempty"`
	Team   string   `json:"team,omitempty"`
}

// TestKind says what a Test demands.
type TestKind string

// The kinds of test.
const (
	Equals      TestKind = "equals"
	NotDeleted  TestKind = "not_deleted"
	Holds       TestKind = "holds"        // the SQL in Value, for a call in the Team if there is one
	ParentShown TestKind = "parent_shown" // of a parent that only the database can name
)

// Field is how a user sees a field.
type Field struct {
	Name   string        `json:"name"`
	Sight  Sight         `json:"sight"`
	Mask   manifest.Mask `json:"mask,omitempty"`   // the manifest's, even if the user sees through it
	Lookup bool          `json:"lookup,omitempty"` // a masked field can be matched exactly
}

// Sight is how much of a field shows.
type Sight string

// The sights.
const (
	Hidden Sight = "hidden"
	Masked Sight = "masked"
	Clear  Sight = "clear"
)
