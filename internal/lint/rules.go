package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
)

func (l *linter) checkRules(e *manifest.Entity, t *schema.Table) {
	for _, c := range binder.Check(l.databases[e.Connection].Schema, t) {
		if c.Err != nil {
			l.fail(c.Path, "", "%v Until it is mended, the tools of %s are closed.", c.Err, names.Quote(e.Table))
			continue
		}
		for _, trap := range c.Traps {
			l.warn(c.Path, "", "%v", trap)
		}
		for _, mention := range c.Mentions {
			l.checkMention(c.Clause, mention)
		}
		switch {
		case c.IsValue:
			l.checkRandomID(t, c)
		case c.Key == manifest.ApprovalIfKey:
			l.checkApprovalClause(c)
		case expr.Is(c.X, true):
			l.warn(c.Path, "", "The rule is always true, so it guards nothing.")
		}
		if e.Scope != nil && slices.Contains(e.Scope.ReadIf, c.Clause) && !belongsToTeams(t) {
			l.checkTeamRule(e, c)
		}
	}
	for _, f := range e.Fields {
		l.checkIdleRules(f)
	}
}

// checkIdleRules warns of a rule that reads as if it opened a field, which another key keeps shut.
func (l *linter) checkIdleRules(f *manifest.Field) {
	switch rules := slices.Concat(f.ReadIf, f.WriteIf, f.UnmaskIf); {
	case !f.Expose && len(rules) > 0:
		l.warn(rules[0].Path, `Add "expose": true, or remove the rule.`, "%s is hidden from everyone, so its %s does nothing.", names.Quote(f.Name), rules[0].Key)
	case f.ReadOnly && len(f.WriteIf) > 0:
		l.warn(f.WriteIf[0].Path, `Remove "read_only", or the rule.`, "%s is read-only for everyone, so its write_if does nothing.", names.Quote(f.Name))
	}
}

// checkRandomID tries the id that the binder drew on its column. Each is as long as the next.
func (l *linter) checkRandomID(t *schema.Table, c binder.Checked) {
	id, isConstant := c.X.(expr.Const)
	if !isConstant || !c.Random {
		return
	}
	if _, err := t.TypeOf(t.Column(c.Field.Name)).Parse(id.Value.String()); err != nil {
		l.fail(c.Path, "", "The id does not fit %s, which %v.", names.Quote(c.Field.Name), err)
	}
}

func belongsToTeams(t *schema.Table) bool {
	return slices.ContainsFunc(t.ViaChain(), func(each *schema.Table) bool { return each.Entity.Scope != nil && each.Entity.Scope.TeamColumn != "" })
}

// checkTeamRule warns of a read_if that is all that keeps teams apart.
func (l *linter) checkTeamRule(e *manifest.Entity, c binder.Checked) {
	if slices.Contains(c.Expr.Attributes, "team_id") || slices.ContainsFunc(c.Readable, belongsToTeams) {
		l.warn(c.Path, `Give the table a "team_column", or "via", which no level lifts.`,
			"Only read_if ties the rows of %s to a team. Level all lifts it, and so sees those of every team.", names.Quote(e.Table))
	}
}

// checkMention reports what no caller has, where the manifest lists them all.
func (l *linter) checkMention(c *manifest.Clause, mention binder.Mention) {
	m := l.m
	var known []string
	switch mention.Kind {
	case "attribute":
		known = slices.Clone(manifest.CallerKeys)
		for _, user := range m.Users {
			for name := range user.Attributes {
				known = append(known, strings.ToLower(name))
			}
		}
	case "group":
		known = slices.Collect(maps.Keys(m.Groups))
	default:
		for _, group := range m.Groups {
			known = append(known, group.Programs...)
		}
	}
	slices.Sort(known)
	fault := c.Expr.Errorf(mention.Location, "No user has the %s %s.%s", mention.Kind, names.Quote(mention.Name), l.hint(mention.Name, known))
	switch {
	case policy.IsOfTeam(mention.Name) && mention.Kind == "attribute" && !m.HasTeams():
		l.fail(c.Path, "", "%v", c.Expr.Errorf(mention.Location, "The manifest has no teams, so caller.%s is NULL. Use in_group(), or an attribute of another name.", mention.Name))
	case slices.Contains(known, mention.Name) || m.Identity.User != "":
	case mention.Kind == "attribute":
		l.fail(c.Path, `Add it to a user's "attributes".`, "%v", fault)
	case m.HasUsers() && (mention.Kind == "group" || !slices.Contains(known, policy.Everything) || names.Nearest(mention.Name, known) != ""):
		l.warn(c.Path, "", "%v", fault)
	}
}
