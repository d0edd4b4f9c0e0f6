package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
)

// BaseFeature is what a team's plan needs for any tool.
const BaseFeature = "mcp"

// Team is a caller's place in a team.
type Team struct {
	Slug, ID, Name string
	Role           string
	PlanName       string
	// Plan is nil where there are no plans. One that is not defined has no features.
	Plan *manifest.Plan
}

// The reasons for which a team refuses a call to a tool that the caller has.
const (
	NoTeam    Reason = "team"
	NotInPlan Reason = "plan"
	NotInRole Reason = "role"
)

// PlanOf returns the manifest's plan of that name, for Team.Plan.
func PlanOf(m *manifest.Manifest, name string) *manifest.Plan {
	if m.Plans == nil {
		return nil
	}
	plan := m.Plans[name]
	return &plan
}

// staticTeams returns the manifest's teams in which someone has the given roles, by slug.
func staticTeams(m *manifest.Manifest, roles map[string]string) []Team {
	var teams []Team
	for _, slug := range slices.Sorted(maps.Keys(roles)) {
		if team, ok := m.Teams[slug]; ok {
			teams = append(teams, Team{
				Slug: slug, ID: cmp.Or(string(team.ID), slug), Name: team.Name, Role: roles[slug],
				PlanName: team.Plan, Plan: PlanOf(m, team.Plan),
			})
		}
	}
	return teams
}

// Team returns the caller's team of that slug, or nil. Other people's teams are not looked at.
func (c *Caller) Team(slug string) *Team {
	if at := slices.IndexFunc(c.Teams, func(t Team) bool { return t.Slug == slug }); at >= 0 {
		return &c.Teams[at]
	}
	return nil
}

// Admit returns nil if the caller may use a tool in one of their teams. With a nil tool, it asks only
// whether the team may be worked in at all. The denial's Detail is a sentence for the user.
func (c *Caller) Admit(team *Team, tool *manifest.Tool) *Denial {
	features := []string{BaseFeature}
	if tool != nil && tool.Feature != "" {
		features = append(features, tool.Feature)
	}
	for _, feature := range features {
		if team.Plan == nil || slices.Contains(team.Plan.Features, feature) {
			continue
		}
		lacks := fmt.Sprintf("the feature %q", feature)
		if feature == BaseFeature {
			lacks = fmt.Sprintf("access for assistants (the feature %q)", feature)
		}
		detail := fmt.Sprintf("The team %q is on the plan %q, which does not include %s.", team.Slug, team.PlanName, lacks)
		if team.Plan.UpgradeURL != "" {
			detail += " It can be upgraded at " + team.Plan.UpgradeURL
		}
		return &Denial{NotInPlan, detail}
	}
	if tool != nil && len(tool.Roles) > 0 && !c.Local && !slices.Contains(tool.Roles, team.Role) {
		return &Denial{NotInRole, fmt.Sprintf("This needs the role %s in the team %q, and your role there is %q. Ask someone in the team who has it.",
			strings.Join(tool.Roles, " or "), team.Slug, team.Role)}
	}
	return nil
}

// NeedsTeam reports whether every call to a tool must name a team, as far as the manifest tells.
func NeedsTeam(m *manifest.Manifest, tool *manifest.Tool) bool {
	return len(tool.Roles) > 0 || tool.Feature != "" || tool.Entity != nil && inTeam(m, tool.Entity) ||
		slices.ContainsFunc(tool.Params, func(p manifest.Param) bool { return p.Type == "team" })
}

// inTeam reports whether an entity's rows belong to teams, by their own column or a known parent's.
func inTeam(m *manifest.Manifest, e *manifest.Entity) bool {
	hasColumn := func(e *manifest.Entity) bool { return e.Scope != nil && e.Scope.TeamColumn != "" }
	return hasColumn(e) || slices.ContainsFunc(m.Parents(e), hasColumn)
}

// TeamsFor returns the ids of the teams in which the caller may use any of the tools.
func (c *Caller) TeamsFor(tools ...*manifest.Tool) (ids []string) {
	for i := range c.Teams {
		if slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return c.Admit(&c.Teams[i], t) == nil }) {
			ids = append(ids, c.Teams[i].ID)
		}
	}
	return ids
}

// AnyNeedsNoTeam reports whether the manifest lets one of the tools be called outside every team.
func AnyNeedsNoTeam(m *manifest.Manifest, tools []*manifest.Tool) bool {
	return slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return !NeedsTeam(m, t) })
}

// MayUse reports whether the caller can call one of the tools that they have, in some team or outside them all.
func MayUse(m *manifest.Manifest, c *Caller, tools []*manifest.Tool) bool {
	return AnyNeedsNoTeam(m, tools) || len(c.TeamsFor(tools...)) > 0
}
