package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/approval"
	"github.com/postern/postern/internal/value"
)

// cell is a value for a person to read. Mark is set where Text only stands for one, as for NULL.
type cell struct {
	Text string
	Mark bool
	// Of a long value that changed, Text is the part that did. Start and End are what lies next to it.
	Start, End string
	Differs    bool
}

// cellOf never reads a number, so its digits stay as they are.
func cellOf(raw json.RawMessage) cell {
	var s string
	switch {
	case raw == nil:
		return cell{}
	case string(raw) == "null":
		return cell{Text: "NULL", Mark: true}
	case json.Unmarshal(raw, &s) != nil:
		return cell{Text: text(string(raw))}
	case s == "":
		return cell{Text: "empty", Mark: true}
	}
	return cell{Text: text(s)}
}

// diff is a row's fields on one or both sides of a change.
type diff struct {
	Before, After bool
	Fields        []fieldDiff
}

type fieldDiff struct {
	Name          string
	Before, After cell
}

// diffOf pairs the members of two JSON objects, of which either may be missing. Given changed, it
// leaves out the other fields whose sides are equal.
func diffOf(before, after json.RawMessage, changed []string) diff {
	var order []string
	sides := [2]map[string]json.RawMessage{{}, {}}
	for i, object := range []json.RawMessage{before, after} {
		for _, m := range value.MembersOf(object) {
			sides[i][m.Name] = m.Data
			if i == 0 || sides[0][m.Name] == nil {
				order = append(order, m.Name)
			}
		}
	}
	d := diff{Before: len(sides[0]) > 0, After: len(sides[1]) > 0}
	for _, name := range order {
		if old, next := sides[0][name], sides[1][name]; len(changed) == 0 || slices.Contains(changed, name) || !bytes.Equal(old, next) {
			d.Fields = append(d.Fields, fieldDiffOf(name, cellOf(old), cellOf(next)))
		}
	}
	return d
}

// A value of more than longValue bytes shows what changed in it, with nearChange bytes on each side.
const longValue, nearChange = 40, 60

func fieldDiffOf(name string, before, after cell) fieldDiff {
	if before.Mark || after.Mark || before == after || min(len(before.Text), len(after.Text)) <= longValue {
		return fieldDiff{name, before, after}
	}
	start, end := value.Shared(before.Text, after.Text)
	narrowed := func(s string) cell {
		return cell{Start: value.Tail(s[:start], nearChange), Text: s[start : len(s)-end], End: value.Head(s[len(s)-end:], nearChange), Differs: true}
	}
	return fieldDiff{name, narrowed(before.Text), narrowed(after.Text)}
}

// preview is an approval.Outline for the templates.
type preview struct {
	Tool, Note string
	Diff       diff
	Facts      []fact
	Tables     []approval.Table
	Totals     []diff // of an import, one for each group
	Sample     []preview
	Steps      []preview
}

type fact struct {
	Name  string
	Value cell
}

var factNames = map[string]string{
	"id": "Row", "resource": "Table", "rows": "Rows", "count": "Rows", "unchanged": "Unchanged", "duplicate_count": "Duplicates", "duplicates": "Which",
	"cascaded": "Also deletes", "undoes": "Undoes",
}

func previewOf(o approval.Outline) preview {
	p := preview{Tool: o.Tool, Tables: o.Tables, Diff: diffOf(o.Before, o.After, o.Changed)}
	if o.Arguments != nil {
		p.Diff = diffOf(nil, o.Arguments, nil)
	}
	for _, m := range o.Facts {
		switch {
		case m.Name == "totals":
			p.Totals = totalsOf(m.Data)
		case m.Name == "note":
			p.Note = forPerson(value.Literal(m.Data))
		case m.Name == "cascaded" && len(value.MembersOf(m.Data)) > 0:
			p.Facts = append(p.Facts, fact{factNames[m.Name], cell{Text: countsOf(m.Data)}})
		case !slices.Contains([]string{"null", "[]", "{}"}, string(m.Data)):
			p.Facts = append(p.Facts, fact{cmp.Or(factNames[m.Name], m.Name), cellOf(m.Data)})
		}
	}
	for _, row := range o.Sample {
		p.Sample = append(p.Sample, previewOf(row))
	}
	for _, step := range o.Steps {
		p.Steps = append(p.Steps, previewOf(step))
	}
	return p
}

// countsOf words an object that counts rows by table.
func countsOf(data json.RawMessage) string {
	var counts []string
	for _, table := range value.MembersOf(data) {
		counts = append(counts, string(table.Data)+" of "+table.Name)
	}
	return text(strings.Join(counts, ", "))
}

// totalsOf reads a list of objects, or a single one.
func totalsOf(data json.RawMessage) (totals []diff) {
	var groups []json.RawMessage
	if json.Unmarshal(data, &groups) != nil {
		groups = []json.RawMessage{data}
	}
	for _, group := range groups {
		if d := diffOf(nil, group, nil); d.After {
			totals = append(totals, d)
		}
	}
	return totals
}
