package console

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/policy"
)

// The gateway words its refusals and notes for an agent. forAgent matches the sentences and clauses that send one to a
// tool or to its user.
var forAgent = lazy.Regexp(`(?:^| )(?:(?:Call|Use) [a-z]+_[a-z_]+|Read it with|Leave it out with|List the rows|Ask someone in the team|Narrow (?:it|the request))[^.]*\.` +
	`|(?:;|,? or|,? and) (?:tell|ask) the user[^.]*|; check it with [a-z_]+| Tell the user\.`)

var personWords = strings.NewReplacer("Tell the user to ", "An admin must ", "Tell the user that ", "Note that ", "the caller", "the user", "your role there", "the user's role there", "no caller", "no user", "`", "")

// forPerson rewords what was written for an agent.
func forPerson(text string) string {
	return strings.TrimSpace(personWords.Replace(forAgent().ReplaceAllString(text, "")))
}

var reasons = map[policy.Reason]string{
	policy.Unauthenticated: "no access", policy.Floor: "missing permission", policy.ReadOnly: "read-only token", policy.Matrix: "denied to a group",
	policy.Allowlist: "action not enabled", policy.Admin: "admins only", policy.Closed: "not set up", policy.NoScope: "out of scope",
	policy.BrokenRule: "against a rule", policy.NoTeam: "not in the team", policy.NotInPlan: "not in the plan", policy.NotInRole: "not for the role",
}

// reasonWords names the rule that refused.
func reasonWords(reason policy.Reason) string { return cmp.Or(reasons[reason], string(reason)) }

// counted returns a number with a noun whose plural ends in s.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
