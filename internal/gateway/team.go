package gateway

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/state"
)

var (
	errNoTeam       = refuse(`"team" is required. Call list_teams to see the slugs of your teams, and ask the user which one.`)
	errTeamNotFound = refuse("Team not found. Call list_teams to see the slugs of the teams that you belong to.")
)

// Enter has the grant's call take place in one of the caller's teams, or in none if slug is "".
// A grant that has entered no team reaches no team's rows.
func (g *Grant) Enter(ctx context.Context, slug string) error {
	if slug == "" {
		if policy.NeedsTeam(g.m, g.Tool) {
			return errNoTeam
		}
		return nil
	}
	team := g.caller.Team(slug)
	if team == nil {
		g.Deny(ctx, g.Tool.ID, g.Tool.Table, &policy.Denial{Reason: policy.NoTeam, Detail: "the caller is in no team " + names.Quote(slug)})
		return errTeamNotFound
	}
	if denial := g.caller.Admit(team, g.Tool); denial != nil {
		g.Deny(ctx, g.Tool.ID, g.Tool.Table, denial)
		return refuse("%s", denial.Detail)
	}
	inside := *g.Session
	inside.team = team
	g.Session = &inside
	return nil
}

// Team returns the team that the call takes place in, or nil.
func (g *Grant) Team() *policy.Team { return g.team }

// inTeam reports whether the rows belong to teams.
func (r *reach) inTeam() bool { return r.team != nil || r.via != nil && r.via.to.inTeam() }

// checkTeam refuses to follow a relation to rows that none of the caller's own tools would show in the call's team.
func (src *source) checkTeam() error {
	c, readers := src.c, src.c.readers(src.entity)
	switch {
	case !src.inTeam() && c.anyNeedsNoTeam(readers):
		return nil
	case c.team == nil:
		return src.needsTeam()
	}
	var denial *policy.Denial
	for _, tool := range readers {
		if denial = c.caller.Admit(c.team, tool); denial == nil {
			return nil
		}
	}
	c.deny(src.entity.Table, denial)
	return refuse("The rows of %s are closed to you. %s", src.entity.Slug, denial.Detail)
}

func (src *source) needsTeam() error {
	return refuse(`The rows of %s belong to teams, so this call needs "team". Call list_teams to see the slugs.`, src.entity.Slug)
}

// deny queues the event of a refusal that was met on the way to another table.
func (c *call) deny(table string, denial *policy.Denial) {
	event := state.Event{Kind: state.Denied, Tool: c.tool.ID, Table: table, Reason: string(denial.Reason), Detail: denial.Detail}
	if !slices.Contains(c.events, event) {
		c.events = append(c.events, event)
	}
}

// anyNeedsNoTeam reports whether the manifest lets one of the tools be called outside every team.
func (s *Session) anyNeedsNoTeam(tools []*manifest.Tool) bool {
	return slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return !policy.NeedsTeam(s.m, t) })
}

// mayRead reports whether one of the caller's tools shows an entity's rows, in some team or outside them.
func (s *Session) mayRead(e *manifest.Entity) bool {
	readers := s.readers(e)
	return s.anyNeedsNoTeam(readers) || len(s.teamsFor(readers...)) > 0
}

// readers returns the caller's tools that show any row of an entity whole.
func (s *Session) readers(e *manifest.Entity) []*manifest.Tool {
	return slices.DeleteFunc(s.Permitted(e.Tools), func(t *manifest.Tool) bool { return t.Verb != manifest.VerbList && t.Verb != manifest.VerbRead })
}

// teamsFor returns the ids of the teams in which the caller may use any of the tools.
func (s *Session) teamsFor(tools ...*manifest.Tool) []string {
	var ids []string
	for i := range s.caller.Teams {
		team := &s.caller.Teams[i]
		if slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return s.caller.Admit(team, t) == nil }) {
			ids = append(ids, team.ID)
		}
	}
	return ids
}

// isReadable reports whether the caller has a tool that shows the source's rows, in each team that is in reach.
func (src *source) isReadable() bool {
	c, readers := src.c, src.c.readers(src.entity)
	if c.anyNeedsNoTeam(readers) {
		return true
	}
	admitted := c.teamsFor(readers...)
	return len(c.teams) > 0 && !slices.ContainsFunc(c.teams, func(id string) bool { return !slices.Contains(admitted, id) })
}

// withhold treats every field but the key as masked if the caller may write a row and not read it, so that
// the write tells nothing of what it held.
func (src *source) withhold() {
	src.withheld = !src.isReadable()
	for i := range src.fields {
		if f := &src.fields[i]; src.withheld && !f.spec.PK {
			f.Clear = false
		}
	}
}
