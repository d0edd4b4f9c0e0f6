package explain

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
)

// The rules that the user alone decides, as binder.Folded spells them.
const always, never = "true", "false"

const allowTransfer = "allow_transfer"

// inTeam is a clause as it stands for a call in one team, or in any if that is "".
type inTeam struct{ team, sql string }

// fold returns a clause as it stands for a user: once, unless it differs from team to team.
func fold(c *policy.Caller, clause *manifest.Clause) (folded []inTeam) {
	if !slices.ContainsFunc(clause.Expr.Attributes, policy.IsOfTeam) || len(c.Teams) == 0 {
		return []inTeam{{sql: binder.Folded(clause, c.In(nil))}}
	}
	for i, team := range c.Teams {
		folded = append(folded, inTeam{team.Slug, binder.Folded(clause, c.In(&c.Teams[i]))})
	}
	return folded
}

// holds returns a clause of read_if as words and a condition. The words are "" if every row passes it.
func holds(c *policy.Caller, clause *manifest.Clause) (string, Condition) {
	var words []string
	var condition Condition
	everywhere := true
	for _, f := range fold(c, clause) {
		everywhere = everywhere && f.sql == always
		if f.sql != never && f.sql != "NULL" {
			condition.AnyOf = append(condition.AnyOf, Test{Kind: Holds, Value: f.sql, Team: f.team})
		}
		if f.team != "" {
			f.sql = "in " + f.team + ", " + f.sql
		}
		words = append(words, f.sql)
	}
	if everywhere {
		return "", condition
	}
	return "read_if holds (" + strings.Join(words, "; ") + ")", condition
}

// rulesOf returns an entity's rules and values for a user, but for the scope's read_if.
func rulesOf(c *policy.Caller, e *manifest.Entity) (rules []Rule) {
	for clause, f := range e.Clauses() {
		key := clause.Key
		if f != nil {
			key = f.Name + "." + key
		} else if key == "read_if" || key == manifest.ApprovalIfKey { // which is its tool's
			continue
		}
		for _, folded := range fold(c, clause) {
			at := slices.IndexFunc(rules, func(r Rule) bool { return r.Key == key && r.Team == folded.team })
			if at < 0 {
				at, rules = len(rules), append(rules, Rule{Key: key, Team: folded.team})
			}
			rules[at].SQL = append(rules[at].SQL, folded.sql)
		}
	}
	if e.Scope != nil && e.Scope.AllowTransfer {
		rules = append(rules, Rule{Key: allowTransfer, SQL: []string{always}})
	}
	return rules
}

// teamsOf returns the user's teams if a rule depends on them, and otherwise none.
func (t Table) teamsOf(key string) (teams []string) {
	for _, r := range t.Rules {
		if r.Key == key && r.Team != "" {
			teams = append(teams, r.Team)
		}
	}
	return teams
}

// ruleIn returns all the clauses of a rule for a call in a team, and false if the user is known not to be in it.
func (t Table) ruleIn(key, team string) (Rule, bool) {
	whole := Rule{Key: key}
	for _, r := range t.Rules {
		if r.Key == key && (r.Team == "" || r.Team == team) {
			whole.SQL = append(whole.SQL, r.SQL...)
		}
	}
	teams := t.teamsOf(key)
	return whole, teams == nil || slices.Contains(teams, team)
}

// keysOf returns the keys, of a scope or of a field, that bear on a verb.
func keysOf(verb manifest.Verb) (keys []string) {
	switch {
	case !verb.Writes():
		return []string{"read_if", "unmask_if"}
	case verb.Deletes():
		return []string{"delete_if"}
	}
	if verb.Creates() {
		keys = append(keys, "create_if")
	}
	if verb.Updates() {
		keys = append(keys, "update_if")
	}
	return append(keys, "write_if", allowTransfer)
}

// RulesFor returns the rules that bear on a verb and are not simply true for the user.
func (t Table) RulesFor(verb manifest.Verb) []Rule {
	keys := keysOf(verb)
	return slices.DeleteFunc(slices.Clone(t.Rules), func(r Rule) bool {
		return !slices.Contains(keys, r.Key[strings.LastIndex(r.Key, ".")+1:]) || !r.grants() && len(r.clauses()) == 0
	})
}

func (r Readable) name() string { return "readable('" + r.Table + "')" }

// String returns the rule's key, its team and its SQL.
func (r Rule) String() string {
	if r.Team == "" {
		return r.Key + ": " + r.words()
	}
	return r.Key + " in " + r.Team + ": " + r.words()
}

func (r Rule) isCondition() bool { return strings.HasSuffix(r.Key, "_if") || r.grants() }

// grants reports whether the key, where it is absent, counts as false.
func (r Rule) grants() bool { return strings.HasSuffix(r.Key, "unmask_if") || r.Key == allowTransfer }

// clauses returns those that can fail.
func (r Rule) clauses() []string {
	switch {
	case !r.isCondition():
		return r.SQL
	case r.SQL == nil && r.grants(), slices.Contains(r.SQL, never), slices.Contains(r.SQL, "NULL"):
		return []string{never}
	}
	return slices.DeleteFunc(slices.Clone(r.SQL), func(sql string) bool { return sql == always })
}

func (r Rule) words() string {
	switch clauses := r.clauses(); {
	case len(clauses) == 1:
		return clauses[0]
	case len(clauses) > 1:
		return "(" + strings.Join(clauses, ") AND (") + ")"
	case r.isCondition():
		return always
	}
	return "none"
}

// implies reports whether the clauses alone show that r allows nothing that other does not.
func (r Rule) implies(other Rule) bool {
	ours := r.clauses()
	return r.isCondition() && slices.Contains(ours, never) || !slices.ContainsFunc(other.clauses(), func(sql string) bool { return !slices.Contains(ours, sql) })
}
