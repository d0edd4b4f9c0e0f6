package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// page gathers lines, in which no name can start another line or reach the terminal.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(names.Printable(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) notes(notes []string) {
	for _, note := range notes {
		p.line("note: %s", note)
	}
}

// String returns the report for a person to read.
func (r *Report) String() string {
	var p page
	for i, u := range r.Users {
		if i > 0 {
			p.line("")
		}
		u.write(&p)
	}
	if len(r.Users) == 0 {
		p.line("No user can be listed. Name one with --user.")
	}
	p.notes(r.Notes)
	return p.String()
}

func (u User) write(p *page) {
	facts := []string{"level " + string(u.Level)}
	for _, fact := range [][2]string{{"id", u.ID}, {"groups", strings.Join(u.Groups, ", ")}, {"units", strings.Join(u.Units, ", ")}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	if u.Admin {
		facts = append(facts, "admin")
	}
	p.line("%s: %s", u.Login, strings.Join(facts, "; "))
	// Tools go under their table, so that its rows and fields are said once.
	var slugs []string
	for _, tool := range u.Tools {
		if tool.Table != "" && !slices.Contains(slugs, tool.Table) {
			slugs = append(slugs, tool.Table)
		}
	}
	for _, slug := range append(slugs, "") {
		p.line("  %s", cmp.Or(slug, "(no table)"))
		tools := slices.DeleteFunc(slices.Clone(u.Tools), func(t Tool) bool { return t.Table != slug })
		width := 0
		for _, tool := range tools {
			width = max(width, len(tool.Name))
		}
		for _, tool := range tools {
			tool.write(p, width)
		}
		u.table(slug).write(p)
	}
}

func (v Verdict) words() (verdict, rule string) {
	if v.Allowed {
		return "allowed", v.Rule
	}
	return "refused", string(v.Reason) + ": " + v.Rule
}

func (t Tool) write(p *page, width int) {
	verdict, rule := t.words()
	if t.Confirm {
		rule += "; needs confirm"
	}
	if t.ListedAs != "" && t.Allowed {
		rule += "; listed as " + t.ListedAs
	}
	p.line("    %s  %-*s  %s", verdict, width, t.Name, rule)
	const indent = "               "
	if t.Approval != nil {
		p.line(indent+"approval: %s", t.Approval.Words())
	}
	if t.Narrowing != "" {
		p.line(indent+"rows: %s", t.Narrowing)
	}
	if t.SQL != nil {
		p.line(indent+"rows: %s", t.SQL.Words())
	}
	if t.Steps != nil {
		p.line(indent+"steps: %s", t.StepWords())
	}
	if t.NeedsTeam && len(t.Teams) == 0 {
		p.line(indent + "needs a team, and the user is in none")
	}
	for _, team := range t.Teams {
		verdict, rule := team.words()
		p.line(indent+"in %s: %s, %s", team.Slug, verdict, rule)
	}
}

// StepWords says which tools a batch tool takes, or returns "".
func (t Tool) StepWords() string {
	const named = 12
	if len(t.Steps) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(t.Steps[:named], ", "), len(t.Steps)-named)
	}
	return strings.Join(t.Steps, ", ")
}

// Words says which rows the tool reads. A nil SQL is a tool of another kind.
func (s *SQL) Words() string {
	if len(s.tables()) == 0 {
		return "none in SQL"
	}
	return "those that the user may list of " + strings.Join(s.Tables, ", ")
}

func (s *SQL) tables() []string {
	if s == nil {
		return nil
	}
	return s.Tables
}

func (t Table) write(p *page) {
	if t.Rows != nil {
		p.line("    rows     %s", t.Rows.Words)
	}
	lists := map[string][]string{}
	for _, f := range t.Fields {
		switch {
		case f.Sight == Hidden:
			lists["hidden"] = append(lists["hidden"], f.Name)
		case f.Sight == Masked:
			lists["masked"] = append(lists["masked"], f.Name+" ("+f.mask()+")")
		case f.Mask != manifest.MaskNone:
			lists["clear"] = append(lists["clear"], f.Name+" (by "+t.unmaskedBy(f)+")")
		}
	}
	for _, label := range []string{"clear", "masked", "hidden"} {
		if lists[label] != nil {
			p.line("    %-7s  %s", label, strings.Join(lists[label], ", "))
		}
	}
	for _, r := range t.Rules {
		p.line("    rule     %s", r)
	}
	for _, r := range t.Readable {
		p.line("    rule     %s: %s", r.name(), r.Rows.Words)
	}
}

func (f Field) mask() string {
	if f.Lookup {
		return string(f.Mask) + ", lookup"
	}
	return string(f.Mask)
}

// String returns a line for each change.
func (d *Diff) String() string {
	var p page
	for _, c := range d.Changes {
		name := c.Name
		if c.Team != "" {
			name += " in " + c.Team
		}
		p.line("%s %s %s %s: was %s; now %s", c.User, c.Direction, c.Subject, name, c.Was, c.Now)
	}
	if len(d.Changes) == 0 {
		p.line("Nobody gained or lost anything.")
	}
	p.notes(d.Notes)
	return p.String()
}

func (t Table) unmaskedBy(f Field) string {
	if slices.ContainsFunc(t.Rules, func(r Rule) bool { return r.Key == f.Name+".unmask_if" && r.words() == always }) {
		return "unmask_if"
	}
	return "pii_program"
}
