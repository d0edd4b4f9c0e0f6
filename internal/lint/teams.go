package lint

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

func hasTeamColumn(e *manifest.Entity) bool { return e.Scope != nil && e.Scope.TeamColumn != "" }

func (l *linter) checkTeams() {
	if !l.m.HasTeams() {
		return
	}
	l.checkMembers()
	l.checkFeatures()
	l.checkRoles()
	for _, e := range l.m.Entities {
		if t := l.live(e); t != nil && hasTeamColumn(e) && t.Column(e.Scope.TeamColumn) != nil {
			l.checkTeamIDs(e, t.TypeOf(t.Column(e.Scope.TeamColumn)))
		} else if t != nil && e.Scope != nil && e.Scope.Via != "" {
			l.checkTeamChain(e, t)
		}
	}
}

// checkMembers reports a manifest in which no call can name a team.
func (l *linter) checkMembers() {
	m := l.m
	switch {
	case m.Identity.Teams != "":
	case len(m.Teams) == 0:
		path := "namespaces"
		if at := slices.IndexFunc(m.Entities, hasTeamColumn); at >= 0 {
			path = m.Entities[at].ScopePath() + ".team_column"
		}
		l.fail(path, `"teams": { "<slug>": { "id": <id> } }`+"\nand in each user: "+`"teams": { "<slug>": "<role>" }`+"\nor read them with identity.teams",
			"The manifest has no teams, so every call that needs one is refused.")
	case m.HasUsers() && len(l.assignedRoles()) == 0:
		l.warn("teams", `In a user: "teams": { "<slug>": "<role>" }`, "No user is in a team, so every call that needs one is refused.")
	}
}

// assignedRoles returns the roles that the manifest's own users have in any team.
func (l *linter) assignedRoles() []string {
	var roles []string
	for _, user := range l.m.Users {
		roles = slices.AppendSeq(roles, maps.Values(user.Teams))
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// checkRoles warns once of each role that a tool asks for and nobody has.
func (l *linter) checkRoles() {
	assigned := l.assignedRoles()
	if len(assigned) == 0 || l.m.Identity.Teams != "" {
		return
	}
	seen := slices.Clone(assigned)
	for _, tool := range l.m.Tools {
		for _, role := range tool.Roles {
			if !slices.Contains(seen, role) {
				seen = append(seen, role)
				l.warn(tool.Path()+".roles", `Give it to a user in their "teams", or remove it.`, "No user has the role %s.%s", names.Quote(role), l.hint(role, assigned))
			}
		}
	}
}

// checkFeatures reports once each feature that limits nothing, or that no plan includes.
func (l *linter) checkFeatures() {
	var offered []string
	for _, plan := range l.m.Plans {
		offered = append(offered, plan.Features...)
	}
	slices.Sort(offered)
	if l.m.Plans != nil && !slices.Contains(offered, policy.BaseFeature) {
		l.fail("plans", `In a plan: "features": [`+names.Quote(policy.BaseFeature)+`]`,
			"No plan has the feature %s, which a team needs for any tool.", names.Quote(policy.BaseFeature))
	}
	seen := map[string]bool{"": true}
	for _, tool := range l.m.Tools {
		path, feature := tool.Path()+".feature", names.Quote(tool.Feature)
		switch {
		case seen[tool.Feature]:
		case l.m.Plans == nil:
			l.warn(path, `"plans": { "<name>": { "features": ["mcp", `+feature+`] } }`+"\nand a \"plan\" for each team",
				"The manifest has no plans, so the feature %s keeps no team out.", feature)
		case !slices.Contains(offered, tool.Feature):
			l.warn(path, `Add it to a plan's "features".`, "No plan has the feature %s.%s", feature, l.hint(tool.Feature, offered))
		}
		seen[tool.Feature] = true
	}
}

// checkTeamIDs checks that each team's id is a value of a team column, and that no two are the same value.
func (l *linter) checkTeamIDs(e *manifest.Entity, kind value.Type) {
	slugOf := map[value.Value]string{}
	for _, team := range policy.Local(l.m).Teams {
		path := manifest.JSONPath("teams", team.Slug)
		if slices.ContainsFunc(l.findings, func(f manifest.Finding) bool { return f.Path == path }) {
			continue // for an earlier table
		}
		id, err := kind.Parse(team.ID)
		switch other, taken := slugOf[id]; {
		case err != nil:
			l.fail(path, `Set "id" to the value that the team's rows hold.`, "The id %s does not fit the table %s, whose column %s %v.",
				names.Quote(team.ID), names.Quote(e.Table), names.Quote(e.Scope.TeamColumn), err)
		case taken:
			l.fail(path, "", "In the table %s this id is that of the team %s, so each would see the other's rows.", names.Quote(e.Table), names.Quote(other))
		default:
			slugOf[id] = team.Slug
		}
	}
}

// checkTeamChain reports the roles and features of a table whose parents lead to no team.
func (l *linter) checkTeamChain(e *manifest.Entity, t *schema.Table) {
	if slices.ContainsFunc(t.ViaChain(), func(step *schema.Table) bool { return hasTeamColumn(step.Entity) }) {
		return
	}
	for _, tool := range e.Tools {
		if len(tool.Roles) > 0 || tool.Feature != "" {
			l.fail(tool.Path(), `Give the table or a parent a "team_column", or remove "roles" and "feature".`,
				"The rows of %s belong to no team, so the role or plan of any team opens %s.", names.Quote(e.Table), names.Quote(tool.ID))
		}
	}
}
