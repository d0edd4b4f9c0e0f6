package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

// Surface is what only the tool layer knows of one caller's tools.
type Surface interface {
	// Builtins returns the verdict on each tool that no manifest declares.
	Builtins() []Tool
	ListedAs(*manifest.Tool) string
}

// Explainer makes the reports of one App.
type Explainer struct {
	App     *app.App
	Surface func(*app.App, *gateway.Session) Surface
}

// UnknownUser is the error for a login that names nobody.
type UnknownUser string

func (u UnknownUser) Error() string { return string(u) }

// Logins returns every user that can be listed, or the local caller of a manifest without users.
func Logins(ctx context.Context, a *app.App) ([]string, error) {
	if m := a.Manifest(); !m.HasUsers() {
		return []string{policy.Local(m).Login}, nil
	}
	return a.Logins(ctx)
}

// SessionOf returns a user's session, or an UnknownUser.
func SessionOf(ctx context.Context, a *app.App, login, client string) (*gateway.Session, error) {
	session, err := a.SessionAs(ctx, login, client)
	if err != nil || session.Caller().Login != "" {
		return session, err
	}
	known, _ := Logins(ctx, a) // only for the hint
	return nil, UnknownUser(fmt.Sprintf("There is no user %s.%s", names.Quote(login), names.Hint(login, known)))
}

// Report explains one user or, if login is "", every user.
func (x Explainer) Report(ctx context.Context, login string) (*Report, error) {
	logins := []string{login}
	if login == "" {
		var err error
		logins, err = Logins(ctx, x.App)
		if err != nil {
			return nil, err
		}
	}
	b := &builder{report: &Report{Format: Format, EveryUser: login == "", Users: []User{}}, unreachable: map[string]bool{}}
	for _, each := range logins {
		session, err := SessionOf(ctx, x.App, each, "explain")
		if _, unknown := errors.AsType[UnknownUser](err); unknown && login == "" {
			continue // listed, but deactivated
		} else if err != nil {
			return nil, err
		}
		user, err := b.user(ctx, session.Rehearsal(), x.Surface(x.App, session))
		if err != nil {
			return nil, err
		}
		b.report.Users = append(b.report.Users, user)
	}
	return b.report, ctx.Err()
}

type builder struct {
	report      *Report
	unreachable map[string]bool // connections
}

func (b *builder) user(ctx context.Context, s *gateway.Session, surface Surface) (User, error) {
	m, c := s.Manifest(), s.Caller()
	u := User{Login: c.Login, ID: c.ID, Groups: c.Groups, Units: c.Units, Level: policy.LevelOf(m, c), Admin: c.IsAdmin(m), Tables: []Table{}}
	inTeam := map[*manifest.Entity]bool{}
	for _, e := range m.Entities {
		permitted := s.Permitted(e.Tools)
		if len(permitted) == 0 {
			continue
		}
		table := Table{Slug: e.Slug, Fields: fieldsOf(s, e), Rules: rulesOf(c, e)}
		if scoped := slices.DeleteFunc(permitted, isCustom); len(scoped) > 0 {
			hops, err := b.hops(ctx, s, e)
			if err != nil {
				return u, err
			}
			table.Rows = rowsOf(m, c, e, scoped, hops)
			table.Readable, err = b.readable(ctx, s, scoped, hops)
			if err != nil {
				return u, err
			}
			inTeam[e] = slices.ContainsFunc(hops, func(h hop) bool { return h.Rule.InTeam() })
		}
		u.Tables = append(u.Tables, table)
	}
	for _, spec := range m.Tools {
		tool := toolOf(m, c, spec, inTeam[spec.Entity] && !isCustom(spec))
		if listed := surface.ListedAs(spec); listed != spec.ID {
			tool.ListedAs = listed
		}
		u.Tools = append(u.Tools, tool)
	}
	u.Tools = append(u.Tools, surface.Builtins()...)
	return u, nil
}

func isCustom(t *manifest.Tool) bool { return t.Kind == manifest.KindCustom }

// Decided returns the verdict of a denial or, if that is nil, of the rule that allows.
func Decided(denial *policy.Denial, allowing string) Verdict {
	if denial != nil {
		return Verdict{Reason: denial.Reason, Rule: denial.Detail}
	}
	return Verdict{Allowed: true, Rule: allowing}
}

func toolOf(m *manifest.Manifest, c *policy.Caller, spec *manifest.Tool, inTeam bool) Tool {
	tool := Tool{Name: spec.ID, Verdict: Decided(policy.Permit(m, c, spec), ProgramSource(m, c, spec.Program))}
	if spec.Entity != nil {
		tool.Table = spec.Entity.Slug
	}
	if !tool.Allowed {
		return tool
	}
	// Whether the admin program counts is found by asking again without it.
	plain := *c
	plain.Programs = []string{spec.Program}
	if denial := policy.Permit(m, &plain, spec); denial != nil && denial.Reason == policy.Admin {
		tool.Rule += ", and as an admin: " + ProgramSource(m, c, m.Settings.AdminProgram)
	}
	tool.Confirm, tool.Narrowing = policy.NeedsConfirm(m, spec), narrowing(spec)
	tool.Approval = approvalOf(c, spec)
	if spec.Kind == manifest.KindSQL {
		tool.SQL = &SQL{Tables: []string{}}
		for _, e := range policy.Listable(m, c, spec.Database) {
			tool.SQL.Tables = append(tool.SQL.Tables, e.Slug)
		}
	}
	if spec.Kind == manifest.KindBatch {
		for _, step := range m.Tools {
			if policy.IsStep(spec, step) && policy.Permit(m, c, step) == nil {
				tool.Steps = append(tool.Steps, step.ID)
			}
		}
	}
	tool.NeedsTeam = inTeam || policy.NeedsTeam(m, spec)
	if tool.NeedsTeam {
		for _, team := range c.Teams {
			rule := "a member"
			if team.Role != "" {
				rule = fmt.Sprintf("the role %q", team.Role)
			}
			if team.Plan != nil {
				rule += fmt.Sprintf(" on the plan %q", team.PlanName)
			}
			tool.Teams = append(tool.Teams, Team{Slug: team.Slug, Role: team.Role, Plan: team.PlanName, Verdict: Decided(c.Admit(&team, spec), rule)})
		}
	}
	return tool
}

// ProgramSource says how a caller comes by a program that they hold.
func ProgramSource(m *manifest.Manifest, c *policy.Caller, program string) string {
	if c.Local {
		return "the local caller holds every program"
	}
	var from []string
	for _, group := range c.Groups {
		programs := m.Groups[group].Programs
		if member := (policy.Caller{Programs: programs}); !member.Holds(program) {
			continue
		}
		source := fmt.Sprintf("the group %q", group)
		if !slices.Contains(programs, program) {
			source += fmt.Sprintf(" (through %q)", policy.Everything)
		}
		from = append(from, source)
	}
	if from == nil {
		from = []string{"identity.programs"}
	}
	return fmt.Sprintf("the program %q, from %s", program, strings.Join(from, " and "))
}

func narrowing(spec *manifest.Tool) string {
	if isCustom(spec) {
		return fmt.Sprintf("whatever the handler %q chooses, outside row scope", spec.Handler)
	}
	if spec.Query == nil || len(spec.Query.Filters) == 0 {
		return ""
	}
	var filters []string
	for _, f := range spec.Query.Filters {
		words := []string{f.Column, string(f.Op)}
		for _, v := range f.Values {
			words = append(words, string(v))
		}
		filters = append(filters, strings.Join(words, " "))
	}
	slices.Sort(filters)
	return "only where " + strings.Join(filters, " and ")
}

func fieldsOf(s *gateway.Session, e *manifest.Entity) []Field {
	fields := []Field{}
	for _, spec := range e.Fields {
		f := Field{Name: spec.Name, Sight: Clear, Mask: spec.Mask}
		switch sight := s.Sight(spec); {
		case !sight.Visible:
			f.Sight = Hidden
		case !sight.Clear:
			f.Sight, f.Lookup = Masked, sight.Lookup
		}
		fields = append(fields, f)
	}
	return fields
}
