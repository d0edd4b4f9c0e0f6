package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// Event is a kind of statement that writes.
type Event string

// The events.
const (
	Insert Event = "INSERT"
	Update Event = "UPDATE"
	Delete Event = "DELETE"
)

// Prevents says why one of the statements cannot be run on the table and recorded, or returns "".
func (t *Table) Prevents(events ...Event) string {
	for _, event := range events {
		if slices.Contains(t.Replaced, event) {
			return cmp.Or(t.Unwritable, "a rule does something else instead of each "+string(event)+", which could not be recorded")
		}
	}
	return t.Unwritable
}

// Heir is a table that inherits from another, however many lie between.
type Heir struct {
	*Table
	ID int64 // as the Home of its rows has it
	// Insertable is set if the account may add rows to it directly.
	Insertable bool
}

// Routing is how an INSERT may come to put its rows elsewhere.
type Routing uint8

// The routings.
const (
	NotRouted Routing = iota
	// ByTrigger leaves a row that has gone elsewhere out of what the INSERT returns.
	ByTrigger
	// ByRule lets the INSERT return nothing.
	ByRule
)

// IsSupplied reports whether the database gives a new row a value in the column.
func (c *Column) IsSupplied() bool { return c.HasDefault || c.Auto || c.Generated || c.Filled }

const identifier = "(?:\"([^\"]+)\"|`([^`]+)`|\\[([^]]+)]|([\\pL\\pN_$]+))"

var (
	comment  = lazy.Regexp(`(?s)--[^\n]*|/\*.*?\*/`)
	newCell  = lazy.Regexp(`(?i)\bnew\s*\.\s*` + identifier)
	assigned = lazy.Regexp(`(?i)(?:;|,|\b(?:begin|then|else|loop|set))\s*new\s*\.\s*` + identifier + `\s*:?=`)
	selected = lazy.Regexp(`(?i)\binto\s+(?:strict\s+)?((?:new\s*\.\s*` + identifier + `\s*,?\s*)+)`)
	fallback = lazy.Regexp(`(?i)\b(?:coalesce|ifnull|nvl|is\s+null)\b`)
	setCell  = lazy.Regexp(`(?i)(?:\bset|,)\s*` + identifier + `\s*=`)
)

// NoteBeforeInsert takes the text of a trigger that can change a new row, and marks the columns that it seems to fill.
// To assign a column a function of itself, such as its lower case, is not to fill it.
func (t *Table) NoteBeforeInsert(body string) {
	t.ChangesNewRows = true
	body = comment().ReplaceAllString(body, " ")
	places := assigned().FindAllStringIndex(body, -1)
	for i, place := range places {
		rest := body[place[1]:]
		if i+1 < len(places) {
			rest = body[place[1]:places[i+1][0]]
		}
		rest, _, _ = strings.Cut(rest, ";")
		for _, c := range t.columnsIn(assigned(), body[place[0]:place[1]]) {
			c.Filled = c.Filled || !slices.Contains(t.columnsIn(newCell(), rest), c) || fallback().MatchString(rest)
		}
	}
	for _, targets := range selected().FindAllStringSubmatch(body, -1) {
		for _, c := range t.columnsIn(newCell(), targets[1]) {
			c.Filled = true
		}
	}
}

// NoteAfterInsert takes the text of a trigger that can only update a new row, and so fill only what may be NULL until then.
func (t *Table) NoteAfterInsert(body string) {
	update := regexp.MustCompile(`(?is)\bupdate\W+` + regexp.QuoteMeta(strings.ToValidUTF8(t.Name, "")) + `\W+set\b[^;]*`)
	for _, statement := range update.FindAllString(comment().ReplaceAllString(body, " "), -1) {
		for _, c := range t.columnsIn(setCell(), statement) {
			c.Filled = c.Filled || !c.NotNull
		}
	}
}

// columnsIn returns the columns that a pattern's identifier names in a text.
func (t *Table) columnsIn(pattern *regexp.Regexp, text string) (columns []*Column) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		if c := t.Column(cmp.Or(match[1:]...)); c != nil {
			columns = append(columns, c)
		}
	}
	return columns
}
