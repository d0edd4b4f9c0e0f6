package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

func (p *Plan) result(written bool, output ...[]string) Result {
	return Result{Written: written, Table: p.resource.Table.Name, Tools: p.tools, Output: slices.Concat(output...)}
}

// Unchanged is the result of an empty plan.
func (p *Plan) Unchanged(caller *policy.Caller) Result {
	summary := "The manifest already has every column of " + names.Quote(p.resource.Table.Name) + ", so nothing was written."
	return p.result(false, []string{summary}, p.notes, p.access(p.job.Manifest, p.entity, caller))
}

// Written is the result of a draft that has become the manifest.
func (p *Plan) Written(d *Draft, caller *policy.Caller) Result {
	return p.result(true, []string{p.summary}, p.notes, d.notes, p.access(d.Manifest, d.Entity, caller))
}

// Proposal returns the plan as lines for a person to paste.
func (p *Plan) Proposal(outcome string) Result {
	table := names.Quote(p.resource.Table.Name)
	why := fmt.Sprintf(`%s, because dev.generate does not cover %s. A person can allow it with "dev": { "generate": [%s] }, or add this proposal to the manifest.`, outcome, table, table)
	return p.result(false, []string{why}, p.additions(), p.notes)
}

// Preview is the result of a dry run: what the manifest would gain, and what the caller would then have.
func (p *Plan) Preview(outcome string, d *Draft, caller *policy.Caller) Result {
	return p.result(false, []string{outcome + ", since this is a dry run. The manifest would gain:"}, p.additions(),
		[]string{"The real call would then say:"}, p.notes, d.notes, p.access(d.Manifest, d.Entity, caller))
}

// additions returns the plan's steps, each under the place where it goes.
func (p *Plan) additions() (lines []string) {
	heading := ""
	for _, s := range p.steps {
		path, text := s.Path, s.Value
		if !s.Appends {
			path, text = path[:1], names.Quote(path[1])+": "+text
		}
		if next := "In " + manifest.JSONPath("", path...) + ":"; next != heading {
			lines, heading = append(lines, next), next
		} else {
			lines[len(lines)-1] += ","
		}
		lines = append(lines, text)
	}
	return lines
}

// access says which of the table's tools the caller has under m, and which lines open the others.
func (p *Plan) access(m *manifest.Manifest, e *manifest.Entity, caller *policy.Caller) []string {
	lineOf := func(path string) int { return m.Finding("", path, "", "").Line }
	var lines, open []string
	unscoped := m.Settings.RowScopeEnabled && isUnscoped(e) && len(e.Tools) > 0
	if unscoped {
		where := `In "scope", a person adds`
		if e.Scope != nil {
			where = fmt.Sprintf("On line %d of the manifest, a person writes", lineOf(e.ScopePath()))
		}
		lines = append(lines, fmt.Sprintf("Its tools are closed, because nothing says whose its rows are. %s %s.", where, p.scopeChoices(e)))
	}
	for _, tool := range e.Tools {
		switch denial := policy.Permit(m, caller, tool); {
		case denial == nil:
			open = append(open, tool.ID)
		case tool.Program == "":
			lines = append(lines, fmt.Sprintf(`%s is closed until a person adds "program": %s on line %d.`, tool.ID, names.Quote(p.programFor(tool)), lineOf(tool.Path())))
		case denial.Reason != policy.NoScope || !unscoped:
			lines = append(lines, fmt.Sprintf("You do not have %s: %s.", tool.ID, denial.Detail))
		}
	}
	if len(open) > 0 {
		lines = append(lines, "You have "+strings.Join(open, ", ")+".")
	}
	return lines
}

// scopeChoices returns the scope entries that would open a table.
func (p *Plan) scopeChoices(e *manifest.Entity) string {
	owned, shared := *p.resource, *p.resource
	if owned.Scope.OwnerColumn+owned.Scope.Via != "" {
		return owned.ScopeJSON()
	}
	owned.Scope.OwnerColumn, owned.Scope.Exempt, shared.Scope.Exempt = "<column>", false, true
	key := names.Quote(e.Table) + ": "
	return key + owned.ScopeValue() + " or, if its rows are everyone's, " + key + shared.ScopeValue()
}

// programFor returns the program that scaffold would give a tool.
func (p *Plan) programFor(tool *manifest.Tool) string {
	_, stem, _ := strings.Cut(tool.ID, "_")
	if stem == "" || tool.Verb.IsBulk() { // whose id may be cut short or numbered
		stem = p.resource.Stem
	}
	if tool.Writes() {
		return stem + ".write"
	}
	return stem + ".read"
}
