package policytest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/postern/postern/internal/explain"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/jsonedit"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

// A first policy file speaks of up to maxKinds users who differ in access, among the first maxLogins.
const (
	maxKinds  = 5
	maxLogins = 50
)

// WriteStarter writes the first policy tests of a table that is live, and says what came of it. They
// begin with the user whose login is own.
func (r Runner) WriteStarter(ctx context.Context, m *manifest.Manifest, e *manifest.Entity, own, client string) string {
	name := e.Slug + Suffix
	cases := r.firstCases(ctx, e, own, client)
	if len(cases) == 0 {
		return "No policy test was written, since none could be made to pass."
	}
	text, err := Encode("Who could use "+e.Slug+" when it was added. Run `postern test`, and add cases of your own.", cases)
	if err == nil {
		err = jsonedit.CreateFile(filepath.Join(m.Dir, name), text, 0o644)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return name + " exists, and was left alone."
	case err != nil:
		return fmt.Sprintf("The policy tests could not be written: %v.", err)
	}
	return fmt.Sprintf("Wrote %d policy tests to %s, beside the manifest. They pass now, and fail when its access changes; run_test takes the file as its path.", len(cases), name)
}

// firstCases returns cases that hold whatever rows the table has, and quote none. Each has passed.
func (r Runner) firstCases(ctx context.Context, e *manifest.Entity, own, client string) (cases []Case) {
	logins, _ := explain.Logins(ctx, r.App) // the caller alone will do
	logins = append([]string{own}, slices.DeleteFunc(logins, func(login string) bool { return login == own })...)
	var kinds []string
	for _, login := range logins[:min(len(logins), maxLogins)] {
		session, err := explain.SessionOf(ctx, r.App, login, client)
		if err != nil {
			continue
		}
		drafts, kind := casesFor(session.Manifest(), session.Caller(), e), ""
		for _, c := range drafts {
			kind += c.Name + "\n"
		}
		if len(kinds) == maxKinds || slices.Contains(kinds, kind) {
			continue
		}
		kinds = append(kinds, kind)
		for _, c := range drafts {
			c.Name, c.User = login+" "+c.Name, login
			if len(r.Check(ctx, c)) == 0 {
				cases = append(cases, c)
			}
		}
	}
	return cases
}

type condition struct {
	Field  string   `json:"field"`
	Op     string   `json:"op"`
	Values []string `json:"values,omitempty"`
}

// casesFor returns cases without their user.
func casesFor(m *manifest.Manifest, c *policy.Caller, e *manifest.Entity) (cases []Case) {
	for _, tool := range e.Tools {
		if denial := policy.Permit(m, c, tool); denial != nil {
			cases = append(cases, Case{
				Name: "may not use " + tool.ID, Tool: tool.ID, Expect: Expect{Refused: true, Reason: denial.Reason},
			})
		} else if tool.Verb == manifest.VerbList {
			cases = append(cases, listCases(m, c, tool)...)
		}
	}
	return cases
}

func listCases(m *manifest.Manifest, c *policy.Caller, tool *manifest.Tool) (cases []Case) {
	var arguments struct {
		Team  string      `json:"team,omitempty"`
		Where []condition `json:"where,omitempty"`
	}
	if at := slices.IndexFunc(c.Teams, func(t policy.Team) bool { return c.Admit(&t, tool) == nil }); at >= 0 && policy.NeedsTeam(m, tool) {
		arguments.Team = c.Teams[at].Slug
	}
	add := func(name string, expect Expect, where ...condition) {
		arguments.Where = where
		encoded, _ := json.Marshal(arguments) // strings always encode
		cases = append(cases, Case{Name: name + " with " + tool.ID, Tool: tool.ID, Arguments: encoded, Expect: expect})
	}
	add("may list", Expect{Allowed: true})
	e := tool.Entity
	var others []condition
	matches := slices.DeleteFunc(expr.Members(policy.RuleOf(m, c, e, nil).Where), func(match expr.Member) bool { return match.Of == expr.CallerTeams })
	for _, match := range matches {
		if f := e.Field(match.Column); policy.SightOf(m, c, f).Clear && len(match.Values) > 0 {
			others = append(others, condition{f.Wire, string(expr.NotIn), match.Values})
		}
	}
	if len(others) > 0 && len(others) == len(matches) {
		add("sees nobody else's rows", Expect{Total: new(0)}, others...)
	}
	for _, f := range e.Fields {
		probe := condition{Field: f.Wire, Op: string(expr.NotNull)}
		if sight := policy.SightOf(m, c, f); !sight.Visible {
			add("cannot reach the hidden "+f.Wire, Expect{Refused: true, Present: []string{"has no field " + names.Quote(f.Wire)}}, probe)
		} else if !sight.Clear {
			add("cannot probe the masked "+f.Wire, Expect{Refused: true, Present: []string{"is masked"}}, probe)
		}
	}
	return cases
}
