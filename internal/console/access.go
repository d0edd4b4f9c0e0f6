package console

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/postern/postern/internal/explain"
	"github.com/postern/postern/internal/lint"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/tools"
)

const (
	usersShown    = 4
	toolsShown    = 25
	findingsShown = 50
)

type accessPage struct {
	User, Tool           string // searches
	Users                []explain.User
	Inactive             []string
	Rows                 []toolRow
	UserPager, ToolPager pager
	Notes                []string
	Tables               []columnsRow
	// Unlisted is set if the manifest has users that it cannot list.
	Unlisted bool
}

// toolRow has a cell for each of the page's users.
type toolRow struct {
	Name  string
	Cells []verdict
}

type verdict struct {
	explain.Tool
	User string
	// Label is the verdict in short, over all the user's teams. Its Tone is a class of the style sheet.
	Label, Tone string
	Rows        string // which rows an allowed tool reaches
	Rules       []explain.Rule
}

func (*accessPage) place() place { return place{"access", "Access", "access"} }

// showAccess explains only the users of one page.
func showAccess(v *request) (page, error) {
	p := &accessPage{User: v.formValue("user"), Tool: v.formValue("tool")}
	identity := v.session.Manifest().Identity
	p.Unlisted = v.isAdmin() && identity.User != "" && identity.Users == ""
	logins, err := v.logins(p.User)
	if err != nil {
		return p, err
	}
	logins, p.UserPager = pageOf(v, "users", logins, usersShown)
	for _, login := range logins {
		report, err := tools.Explainer(v.app).Report(v.ctx, login)
		if _, unknown := errors.AsType[explain.UnknownUser](err); unknown {
			p.Inactive = append(p.Inactive, login)
			continue
		} else if err != nil {
			return p, err
		}
		p.Users, p.Notes = append(p.Users, report.Users...), append(p.Notes, report.Notes...)
	}
	slices.Sort(p.Notes)
	p.Notes = slices.Compact(p.Notes)
	if len(p.Users) == 0 {
		return p, nil
	}
	var found []string
	for _, tool := range p.Users[0].Tools {
		if containsFold(tool.Name+" "+tool.Table, p.Tool) {
			found = append(found, tool.Name)
		}
	}
	found, p.ToolPager = pageOf(v, "tools", found, toolsShown)
	for _, name := range found {
		row := toolRow{Name: name}
		for _, user := range p.Users {
			row.Cells = append(row.Cells, verdictOf(user, name, v.session.Manifest().Tool(name), v.isAdmin()))
		}
		p.Rows = append(p.Rows, row)
		if slug := row.Cells[0].Table; slug != "" && !slices.ContainsFunc(p.Tables, func(t columnsRow) bool { return t.Table == slug }) {
			p.Tables = append(p.Tables, v.columnsOf(p.Users, slug))
		}
	}
	return p, nil
}

// logins returns the users whose access the person may see, and who match a search. A whole login matches only itself.
func (v *request) logins(search string) ([]string, error) {
	if !v.isAdmin() {
		return []string{v.Login}, nil
	}
	all, err := explain.Logins(v.ctx, v.app)
	if len(all) == 0 { // an identity without a users query knows a login only when asked for it
		all = []string{v.Login}
		if search != "" {
			all = []string{search}
		}
	}
	if slices.Contains(all, search) {
		return []string{search}, err
	}
	return slices.DeleteFunc(all, func(login string) bool { return !containsFold(login, search) }), err
}

func verdictOf(user explain.User, name string, spec *manifest.Tool, showsHidden bool) (v verdict) {
	if at := slices.IndexFunc(user.Tools, func(t explain.Tool) bool { return t.Name == name }); at >= 0 {
		v.Tool = user.Tools[at]
	}
	v.User = user.Login
	v.Label, v.Tone = labelOf(v.Tool)
	if !v.Allowed || spec == nil || spec.Kind == manifest.KindCustom { // a handler is outside row scope
		return v
	}
	if spec.Kind == manifest.KindSQL {
		v.Rows = v.SQL.Words()
		return v
	}
	if at := slices.IndexFunc(user.Tables, func(t explain.Table) bool { return t.Slug == v.Table }); at >= 0 && user.Tables[at].Rows != nil {
		v.Rows, v.Rules = user.Tables[at].Rows.Words, user.Tables[at].RulesFor(spec.Verb)
		if !showsHidden {
			v.Rules = slices.DeleteFunc(v.Rules, func(r explain.Rule) bool { return isOfHiddenField(user.Tables[at], r) })
		}
	}
	return v
}

func labelOf(tool explain.Tool) (label, tone string) {
	refused := slices.DeleteFunc(slices.Clone(tool.Teams), func(team explain.Team) bool { return team.Allowed })
	switch teams := len(tool.Teams); {
	case !tool.Allowed:
		return "Refused: " + reasonWords(tool.Reason), "bad"
	case tool.NeedsTeam && teams == 0:
		return "Refused: in no team", "bad"
	case len(refused) == 0:
		return "Allowed", "good"
	case len(refused) == teams:
		return "Refused in every team", "bad"
	default:
		return fmt.Sprintf("In %d of %d teams", teams-len(refused), teams), "warn"
	}
}

type findingsPage struct {
	Checked          bool
	Errors, Warnings int
	Findings         []manifest.Finding
	Pager            pager
}

func (*findingsPage) place() place { return place{"findings", "Lint findings", "access"} }

func showFindings(v *request) (page, error) {
	if !v.isAdmin() {
		return &findingsPage{}, refuse("Lint findings are for admins.")
	}
	report := lint.Check(v.ctx, v.app.ReadManifest, lint.Options{})
	p := &findingsPage{Checked: true, Errors: report.Errors, Warnings: report.Warnings}
	p.Findings, p.Pager = pageOf(v, "findings", report.Findings, findingsShown)
	for i, f := range p.Findings {
		if f.File != "" {
			p.Findings[i].File = filepath.Base(f.File)
		}
	}
	return p, nil
}
