package approval

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Preview is a write as one person may see it.
type Preview struct {
	Op       gateway.Op `json:"op"`
	Tool     string     `json:"tool"`
	Resource string     `json:"resource,omitempty"`
	Team     string     `json:"team,omitempty"`
	// Reasons are the messages of the rules by which it waits.
	Reasons []string `json:"reasons,omitempty"`
	// Change is the result of a dry run, or a custom tool's arguments.
	Change json.RawMessage `json:"change"`
	// Sample holds the first rows of an import.
	Sample []json.RawMessage `json:"sample,omitempty"`
}

// PreviewOf returns the part of u that is fit to show.
func PreviewOf(u *gateway.Unapproved) *Preview {
	p := &Preview{Op: u.Op, Tool: u.Tool, Resource: u.Resource, Reasons: u.Reasons, Change: u.Shown, Sample: u.Sample}
	if u.Team != nil {
		p.Team = u.Team.Slug
	}
	return p
}

var actions = map[gateway.Op]string{
	gateway.OpCreate: "Create a row of", gateway.OpUpdate: "Update a row of", gateway.OpImport: "Import rows of",
	gateway.OpDelete: "Delete a row of", gateway.OpSoftDelete: "Delete a row of", gateway.OpUndo: "Undo a change to",
}

var bulkActions = map[gateway.Op]string{
	gateway.OpUpdateMany: "Update", gateway.OpDeleteMany: "Delete", gateway.OpUpsert: "Create or update", gateway.OpBatch: "Change",
}

// Heading returns a sentence that says what kind of write it is, and where.
func (p *Preview) Heading() string {
	text := fmt.Sprintf("%s %s, with %s", actions[p.Op], escapeMarkup(p.Resource), p.Tool)
	if p.Op == gateway.OpCustom {
		text = "Run the action " + p.Tool
	} else if action := bulkActions[p.Op]; action != "" {
		o := OutlineOf(p.Change)
		text = fmt.Sprintf("%s %s of %s, with %s", action, o.rows(), escapeMarkup(cmp.Or(p.Resource, o.tables())), p.Tool)
	}
	if p.Team != "" {
		text += ", in the team " + Quote(p.Team)
	}
	return text
}

// Text returns the preview in lines. Whatever came from a row or an agent is JSON, on an indented line
// behind its label.
func (p *Preview) Text() string {
	out := lines{new(strings.Builder), indent}
	out.WriteString(p.Heading() + ".\n")
	for _, reason := range p.Reasons {
		out.add("rule", Quote(reason))
	}
	out.addOutline(OutlineOf(p.Change))
	for i, row := range p.Sample {
		out.add(fmt.Sprintf("row %d", i+1), string(row))
	}
	return out.String()
}

const indent = "    "

type lines struct {
	*strings.Builder
	indent string
}

func (l lines) add(label, data string) {
	fmt.Fprintf(l, "%s%s: %s\n", l.indent, escapeMarkup(label), escapeMarkup(data))
}

func (l lines) addOutline(o Outline) {
	for _, m := range o.Facts {
		l.add(m.Name, string(m.Data))
	}
	for _, t := range o.Tables {
		l.add("rows of "+t.Resource, t.Counts)
	}
	for _, side := range []value.Member{{Name: "before", Data: o.Before}, {Name: "after", Data: o.After}, {Name: "arguments", Data: o.Arguments}} {
		for _, field := range value.MembersOf(side.Data) {
			if side.Name != "after" || len(o.Changed) == 0 || slices.Contains(o.Changed, field.Name) {
				l.add(side.Name+"."+field.Name, string(field.Data))
			}
		}
	}
	for i, row := range o.Sample {
		var parts []string
		for _, m := range slices.Concat(row.Facts, []value.Member{{Name: "before", Data: row.Before}, {Name: "after", Data: row.After}}) {
			if m.Data != nil {
				parts = append(parts, m.Name+" "+string(m.Data))
			}
		}
		l.add(fmt.Sprintf("sample %d", i+1), strings.Join(parts, ", "))
	}
	for i, step := range o.Steps {
		l.add(fmt.Sprintf("step %d", i+1), step.Tool)
		lines{l.Builder, l.indent + indent}.addOutline(step)
	}
}

// Quote returns a name that someone else chose, short and in quotes, for a sentence that a person reads.
func Quote(name string) string { return escapeMarkup(names.Quote(name)) }

// escapeMarkup escapes what could start a line, hide or reorder text, pad it until it wraps, or be drawn as a
// link or as HTML by a client that renders Markdown.
func escapeMarkup(text string) string {
	var out strings.Builder
	var last rune
	for _, r := range text {
		switch {
		case !unicode.IsPrint(r) && r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		case !unicode.IsPrint(r), r == '<', r == '`', r == '(' && last == ']', r == ' ' && last == ' ':
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		last = r
	}
	return out.String()
}
