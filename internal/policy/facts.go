package policy

import (
	"slices"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// BrokenRule is the reason for a write that a rule of the manifest refuses.
const BrokenRule Reason = "rule"

// facts is a caller as a rule knows them.
type facts struct {
	*Caller
	team      *Team
	teamKnown bool
}

// In returns the caller for the rules of a call in a team or, if that is nil, in none.
func (c *Caller) In(team *Team) binder.Caller { return facts{Caller: c, team: team, teamKnown: true} }

// InAnyTeam returns the caller for what must hold whichever team a call names.
func (c *Caller) InAnyTeam() binder.Caller { return facts{Caller: c, teamKnown: len(c.Teams) == 0} }

func (f facts) Units() []string           { return f.Caller.Units }
func (f facts) InGroup(group string) bool { return slices.Contains(f.Groups, group) }

func (f facts) Attribute(name string) (v value.Value, known bool) {
	text, has := f.Attributes[name]
	switch {
	case IsOfTeam(name) && f.team == nil:
		return value.Value{}, f.teamKnown
	case slices.Contains(manifest.CallerKeys, name):
		text = f.own(name)
		has = text != ""
	}
	if !has {
		return value.Value{}, true
	}
	return value.String(text), true
}

func (f facts) own(name string) string {
	switch name {
	case "id":
		return f.ID
	case "login":
		return f.Login
	case "team_id":
		return f.team.ID
	}
	return f.team.Role
}

// IsOfTeam reports whether caller.NAME depends on the team that a call names.
func IsOfTeam(name string) bool { return name == "team_id" || name == "role" }

// IsForbidden reports whether a rule fails for the caller whatever the row.
func IsForbidden(c *Caller, rule manifest.Rule) bool {
	truth, decided := binder.Decided(rule, c.InAnyTeam())
	return decided && !truth
}

// Messages returns what a rule says of the clauses that the caller does not pass whatever the row.
func Messages(c *Caller, rule manifest.Rule) (messages []string) {
	for _, clause := range rule {
		if holds, _ := binder.Decided(manifest.Rule{clause}, c.InAnyTeam()); !holds && clause.Message != "" {
			messages = append(messages, clause.Message)
		}
	}
	return messages
}
