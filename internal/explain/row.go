package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

// RowReport is what one user may do with one row. It holds none of the row's values.
type RowReport struct {
	Login  string  `json:"login"`
	Table  string  `json:"table"`
	Row    string  `json:"row"`
	Team   string  `json:"team,omitempty"`
	Read   Verdict `json:"read"`
	Update Verdict `json:"update"`
	Delete Verdict `json:"delete"`
	// Fields holds the verdict of each rule of a field, by FIELD.KEY.
	Fields []FieldVerdict `json:"fields,omitempty"`
}

// FieldVerdict is that of one rule of a field.
type FieldVerdict struct {
	Key string `json:"key"`
	Verdict
}

// Row explains a user's access to the row of a table with a key. team may be "", for the row's own.
func (x Explainer) Row(ctx context.Context, login, team, table, key string) (*RowReport, error) {
	m := x.App.Manifest()
	login = cmp.Or(login, m.Auth.LocalUser)
	if login == "" && !m.HasUsers() {
		login = policy.Local(m).Login
	}
	if login == "" {
		return nil, errors.New("a row is explained for one user: name one with --user")
	}
	session, err := SessionOf(ctx, x.App, login, "explain")
	if err != nil {
		return nil, err
	}
	var known []string
	e := m.EntityBySlug(table)
	for _, each := range m.Entities {
		known = append(known, each.Slug)
		if e == nil && strings.EqualFold(each.Table, table) {
			e = each
		}
	}
	if e == nil {
		return nil, fmt.Errorf("the manifest has no table %s.%s", names.Quote(table), names.Hint(table, known))
	}
	found, err := session.Rehearsal().Inspect(ctx, e, key, team)
	if err != nil {
		return nil, err
	}
	j := judge{session: session, entity: e, Inspection: found}
	r := &RowReport{Login: login, Table: e.Slug, Row: key}
	if found.Team != nil {
		r.Team = found.Team.Slug
	}
	scope := cmp.Or(e.Scope, &manifest.Scope{})
	r.Read = j.verdict(nil, manifest.VerbList, manifest.VerbRead)
	r.Update, r.Delete = j.verdict(scope.UpdateIf, manifest.VerbUpdate), j.verdict(scope.DeleteIf, manifest.VerbDelete)
	for _, f := range e.Fields {
		for _, rule := range []manifest.Rule{f.ReadIf, f.UnmaskIf, f.WriteIf} {
			if len(rule) > 0 && found.Outside == "" && found.FailedRead == nil {
				r.Fields = append(r.Fields, FieldVerdict{Key: f.Name + "." + rule[0].Key, Verdict: j.ruleVerdict(rule)})
			}
		}
	}
	return r, nil
}

type judge struct {
	*gateway.Inspection
	session *gateway.Session
	entity  *manifest.Entity
}

// verdict tries what a call would: the tool, the team, the scope, and then a rule.
func (j judge) verdict(rule manifest.Rule, verbs ...manifest.Verb) Verdict {
	m, c := j.session.Manifest(), j.session.Caller()
	noTool := &policy.Denial{Reason: policy.Closed, Detail: "the manifest has no such tool"}
	denial := noTool
	for _, tool := range j.entity.Tools {
		if denial == nil || !slices.ContainsFunc(verbs, tool.Verb.Does) {
			continue
		}
		own := policy.Permit(m, c, tool)
		if own == nil && j.Team != nil {
			own = c.Admit(j.Team, tool)
		}
		if own == nil || denial == noTool {
			denial = own
		}
	}
	switch {
	case denial != nil:
		return Decided(denial, "")
	case j.FailedRead != nil:
		return Verdict{Reason: policy.NoScope, Rule: j.Outside + j.quote(j.FailedRead)}
	case j.Outside != "":
		return Verdict{Reason: policy.NoScope, Rule: j.Outside}
	case len(rule) > 0:
		return j.ruleVerdict(rule)
	case j.Bypass:
		return Verdict{Allowed: true, Rule: "level all, by " + ProgramSource(m, c, m.Settings.RowScopeBypassProgram)}
	case j.entity.Scope != nil && len(j.entity.Scope.ReadIf) > 0 && m.Settings.RowScopeEnabled:
		return j.ruleVerdict(j.entity.Scope.ReadIf)
	}
	return Verdict{Allowed: true, Rule: "the row is in the user's scope"}
}

func (j judge) quote(clause *manifest.Clause) string {
	return clause.Path + ": " + binder.Folded(clause, j.session.Caller().In(j.Team))
}

// ruleVerdict names the first clause that fails, or else all of them. One that reads the row after an update
// decides nothing yet.
func (j judge) ruleVerdict(rule manifest.Rule) Verdict {
	var passed []string
	for _, clause := range rule {
		switch {
		case slices.Contains(j.OnNew, clause):
			passed = append(passed, "if the new values pass "+j.quote(clause))
		case slices.Contains(j.Failed, clause):
			return Verdict{Reason: policy.BrokenRule, Rule: j.quote(clause)}
		default:
			passed = append(passed, j.quote(clause))
		}
	}
	return Verdict{Allowed: true, Rule: strings.Join(passed, "; ")}
}

// String returns the report for a person to read.
func (r *RowReport) String() string {
	var p page
	head := fmt.Sprintf("%s: the row %s of %s", r.Login, r.Row, r.Table)
	if r.Team != "" {
		head += ", in " + r.Team
	}
	p.line("%s", head)
	lines, width := append([]FieldVerdict{{"read", r.Read}, {"update", r.Update}, {"delete", r.Delete}}, r.Fields...), 0
	for _, line := range lines {
		width = max(width, len(line.Key))
	}
	for _, line := range lines {
		verdict, rule := line.words()
		p.line("  %s  %-*s  %s", verdict, width, line.Key, rule)
	}
	return p.String()
}
