package approval

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/value"
)

// Outline is a dry run's result, or a custom tool's arguments, in the parts that a person reads.
type Outline struct {
	Tool string
	// Count is the rows of a write to many, or 0. It is among the Facts too.
	Count int
	// Facts are the members that have no part of their own, known or not, so that nobody approves what they were not shown.
	Facts  []value.Member
	Tables []Table
	// Before, After and Arguments are objects, or nil.
	Before, After, Arguments json.RawMessage
	Changed                  []string
	// Sample has an Outline for each of some rows, and Steps one for each step of a batch.
	Sample, Steps []Outline
}

// Table is what a write does to one table.
type Table struct {
	Resource string
	Counts   string // such as "2 created, 1 updated"
}

// OutlineOf reads a result.
func OutlineOf(result json.RawMessage) (o Outline) {
	for _, m := range value.MembersOf(result) {
		if !o.take(m) {
			o.Facts = append(o.Facts, m)
		}
	}
	return o
}

// take reports whether a member has found its part. One of another shape than expected has not.
func (o *Outline) take(m value.Member) bool {
	switch m.Name {
	case "dry_run", "created", "updated", "deleted", "undone", "imported": // in a preview, nothing is done yet
		return true
	case "count":
		_ = json.Unmarshal(m.Data, &o.Count) // it is shown as it is
	case "tool":
		return json.Unmarshal(m.Data, &o.Tool) == nil
	case "changed":
		return json.Unmarshal(m.Data, &o.Changed) == nil
	case "before":
		return takeObject(&o.Before, m.Data)
	case "after":
		return takeObject(&o.After, m.Data)
	case "arguments":
		return takeObject(&o.Arguments, m.Data)
	case "sample":
		return takeOutlines(&o.Sample, m.Data)
	case "results":
		return takeOutlines(&o.Steps, m.Data)
	case "tables":
		return o.takeTables(m.Data)
	}
	return false
}

func isObject(data []byte) bool { return len(data) > 0 && data[0] == '{' }

func takeObject(to *json.RawMessage, data []byte) bool {
	if isObject(data) {
		*to = data
	}
	return isObject(data) || string(data) == "null"
}

func takeOutlines(to *[]Outline, data []byte) bool {
	var items []json.RawMessage
	ok := json.Unmarshal(data, &items) == nil
	for _, item := range items {
		*to, ok = append(*to, OutlineOf(item)), ok && isObject(item)
	}
	return ok
}

func (o *Outline) takeTables(data []byte) bool {
	ok := isObject(data)
	for _, table := range value.MembersOf(data) {
		var counts []string
		for _, count := range value.MembersOf(table.Data) {
			counts = append(counts, string(count.Data)+" "+count.Name)
		}
		o.Tables, ok = append(o.Tables, Table{table.Name, strings.Join(counts, ", ")}), ok && isObject(table.Data)
	}
	return ok
}

func (o *Outline) rows() string {
	if o.Count == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", o.Count)
}

// tables names them, or counts them if that is shorter.
func (o *Outline) tables() string {
	switch t := o.Tables; len(t) {
	case 1:
		return t[0].Resource
	case 2:
		return t[0].Resource + " and " + t[1].Resource
	}
	return fmt.Sprintf("%d tables", len(o.Tables))
}
