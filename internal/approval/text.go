package approval

import (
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
	// Change is the result of a dry run, or a custom tool's arguments.
	Change json.RawMessage `json:"change"`
	// Sample holds the first rows of an import.
	Sample []json.RawMessage `json:"sample,omitempty"`
}

// PreviewOf returns the part of u that is fit to show.
func PreviewOf(u *gateway.Unapproved) *Preview {
	p := &Preview{Op: u.Op, Tool: u.Tool, Resource: u.Resource, Change: u.Shown, Sample: u.Sample}
	if u.Team != nil {
		p.Team = u.Team.Slug
	}
	return p
}

var actions = map[gateway.Op]string{
	gateway.OpCreate: "Create a row of", gateway.OpUpdate: "Update a row of", gateway.OpImport: "Import rows of",
	gateway.OpDelete: "Delete a row of", gateway.OpSoftDelete: "Delete a row of", gateway.OpUndo: "Undo a change to",
}

// Heading returns a sentence that says what kind of write it is, and where.
func (p *Preview) Heading() string {
	text := fmt.Sprintf("%s %s, with %s", actions[p.Op], escapeMarkup(p.Resource), p.Tool)
	if p.Op == gateway.OpCustom {
		text = "Run the action " + p.Tool
	}
	if p.Team != "" {
		text += ", in the team " + Quote(p.Team)
	}
	return text
}

// Text returns the preview in lines. Whatever came from a row or an agent is JSON, on an indented line
// behind its label.
func (p *Preview) Text() string {
	var out strings.Builder
	out.WriteString(p.Heading() + ".\n")
	line := func(label string, data []byte) {
		fmt.Fprintf(&out, "    %s: %s\n", escapeMarkup(label), escapeMarkup(string(data)))
	}
	var changed []string
	all := value.MembersOf(p.Change)
	if at := slices.IndexFunc(all, func(m value.Member) bool { return m.Name == "changed" }); at >= 0 {
		_ = json.Unmarshal(all[at].Data, &changed) // without it, every field is shown
	}
	for _, m := range all {
		switch m.Name {
		case "dry_run", "created", "updated", "deleted", "undone", "imported", "changed", "tool":
		case "before", "after", "arguments":
			for _, field := range value.MembersOf(m.Data) {
				if m.Name != "after" || len(changed) == 0 || slices.Contains(changed, field.Name) {
					line(m.Name+"."+field.Name, field.Data)
				}
			}
		default:
			line(m.Name, m.Data)
		}
	}
	for i, row := range p.Sample {
		line(fmt.Sprintf("row %d", i+1), row)
	}
	return out.String()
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
