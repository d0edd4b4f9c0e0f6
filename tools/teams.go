package tools

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

// withTeam adds the team argument to the definition that stands for the tools, if any of them may need it.
func (s *Set) withTeam(d definition, tools ...*manifest.Tool) definition {
	if !s.m.HasTeams() {
		return d
	}
	needs := func(tool *manifest.Tool) bool { return policy.NeedsTeam(s.m, tool) }
	switch {
	case !slices.ContainsFunc(tools, func(tool *manifest.Tool) bool { return !needs(tool) }):
		d.input = append([]property{text("team", "The team's slug, from list_teams.").needed()}, d.input...)
	case slices.ContainsFunc(tools, needs) || slices.ContainsFunc(tools, s.mayMeetTeam):
		d.input = append([]property{text("team", "The team's slug, from list_teams. Needed if the call touches a team's rows.")}, d.input...)
	}
	if len(tools) == 1 && len(tools[0].Roles) > 0 {
		d.description += " It needs the team role " + strings.Join(tools[0].Roles, " or ") + "."
	}
	if len(tools) == 1 && tools[0].Feature != "" && s.m.Plans != nil {
		d.description += " The team's plan needs the feature " + names.Quote(tools[0].Feature) + "."
	}
	return d
}

// mayMeetTeam reports whether a call may come to a team's rows by a foreign key or in SQL. Only the database knows
// all of the keys, and the tool list never waits for it.
func (s *Set) mayMeetTeam(tool *manifest.Tool) bool {
	e := tool.Entity
	if e == nil || tool.Kind == manifest.KindCustom {
		return tool.Kind == manifest.KindSQL || tool.Kind == manifest.KindBatch
	}
	chain := append([]*manifest.Entity{e}, s.m.Parents(e)...)
	last := chain[len(chain)-1]
	return tool.Kind == manifest.KindCRUD && tool.Verb != manifest.VerbDelete || last.Scope != nil && last.Scope.Via != ""
}

// choose returns the tool that a fold's call goes to: the first that the caller may use in the call's team,
// else the first that they have, else the first. The last two are asked so that the refusal is given and audited.
func (s *Set) choose(tools []*manifest.Tool, a *arguments) *manifest.Tool {
	ahead := arguments{rest: slices.Clone(a.rest)} // run takes the argument, and reports its faults
	caller := s.session.Caller()
	team := caller.Team(ahead.text("team"))
	for _, tool := range s.session.Permitted(tools) {
		if team != nil && caller.Admit(team, tool) == nil || team == nil && !policy.NeedsTeam(s.m, tool) {
			return tool
		}
	}
	return tools[max(0, slices.IndexFunc(tools, s.session.May))]
}

func denyListTeams(s *Set) *policy.Denial {
	if !s.m.HasTeams() {
		return &policy.Denial{Reason: policy.Closed, Detail: "the manifest has no teams"}
	}
	return nil
}

func defineListTeams(*Set) definition {
	return definition{
		description: "List the teams that the user belongs to, with their role and plan.",
		output:      []property{array("teams", "", object("", "")).needed()},
	}
}

func runListTeams(_ context.Context, s *Set, a *arguments) ([]byte, error) {
	if err := a.done(); err != nil {
		return nil, err
	}
	type entry struct {
		Slug     string   `json:"slug"`
		Name     string   `json:"name,omitempty"`
		Role     string   `json:"role,omitempty"`
		Plan     string   `json:"plan,omitempty"`
		Features []string `json:"features,omitempty"`
		Note     string   `json:"note,omitempty"`
	}
	caller, teams := s.session.Caller(), []entry{}
	for _, team := range caller.Teams {
		e := entry{Slug: team.Slug, Name: team.Name, Role: team.Role, Plan: team.PlanName}
		if team.Plan != nil {
			e.Features = team.Plan.Features
		}
		if denial := caller.Admit(&team, nil); denial != nil {
			e.Note = denial.Detail
		}
		teams = append(teams, e)
	}
	return json.Marshal(map[string][]entry{"teams": teams})
}
