package policy

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
)

// Level is how far a caller sees in scoped tables.
type Level string

// The levels.
const (
	LevelOwn  Level = "own"
	LevelUnit Level = "unit"
	LevelAll  Level = "all"
)

// LevelOf returns the caller's level.
func LevelOf(m *manifest.Manifest, c *Caller) Level {
	switch {
	case c.Local || c.Holds(m.Settings.RowScopeBypassProgram):
		return LevelAll
	case c.Holds(m.Settings.RowScopeUnitProgram):
		return LevelUnit
	}
	return LevelOwn
}

// Rule says which rows of one table a caller reaches. Reads, writes, the checks of foreign keys, cascades, history
// and explain all take it from here.
type Rule struct {
	// Where is an unbound tree.
	Where expr.Expr
	// Closed, unless "", says why Where is FALSE.
	Closed string
	// Bypass is set when the caller's level lifts a filter that others have.
	Bypass bool
	// Stamps are the columns that only Postern writes. A new row gets the first of the Values, and with none the
	// caller cannot insert.
	Stamps []expr.Member
}

func closed(format string, args ...any) Rule {
	return Rule{Where: expr.Bool(false), Closed: fmt.Sprintf(format, args...)}
}

// RuleOf returns the caller's reach in an entity, in a call that has the teams with those ids in reach.
func RuleOf(m *manifest.Manifest, c *Caller, e *manifest.Entity, teams []string) Rule {
	rule := levelRule(m, c, e)
	if rule.Closed != "" || e.Scope == nil {
		return rule
	}
	for _, parent := range m.Parents(e) {
		if above := levelRule(m, c, parent); above.Closed != "" {
			return above
		}
	}
	team := TeamRule(e.Scope.TeamColumn, e.Scope.Via, teams)
	rule.Where, rule.Stamps = expr.All(rule.Where, team.Where), append(rule.Stamps, team.Stamps...)
	return rule
}

// TeamRule returns the part of a rule that no level lifts: the row is in one of the teams, and its parent is in
// reach. Either column may be "".
func TeamRule(teamColumn, via string, teams []string) Rule {
	rule := Rule{Where: expr.Bool(true)}
	if teamColumn != "" {
		team := expr.Member{Column: teamColumn, Of: expr.CallerTeams, Values: teams}
		rule = Rule{Where: team, Stamps: []expr.Member{team}}
	}
	if via != "" {
		rule.Where = expr.All(rule.Where, expr.Readable{Via: via})
	}
	return rule
}

// levelRule returns the part of a rule that the caller's level decides.
func levelRule(m *manifest.Manifest, c *Caller, e *manifest.Entity) Rule {
	scope, rule := e.Scope, Rule{Where: expr.Bool(true)}
	switch {
	case c.Login == "":
		return closed("there is no caller")
	case !m.Settings.RowScopeEnabled || scope != nil && scope.Exempt:
		return rule
	case !scope.Narrows():
		return closed("the table %q has no scope entry that says whose its rows are", e.Table)
	case scope.OwnerColumn != "" || scope.UnitColumn != "":
		rule = ownerRule(m, c, e)
	}
	switch {
	case len(scope.ReadIf) == 0 || rule.Closed != "":
	case LevelOf(m, c) == LevelAll:
		rule.Bypass = true
	default:
		var readIf expr.ReadIf
		for _, clause := range scope.ReadIf {
			readIf.SQL += "(" + clause.SQL + ")"
		}
		rule.Where = expr.All(rule.Where, readIf)
	}
	return rule
}

// ownerRule returns the part of a rule that the owner and unit columns decide.
func ownerRule(m *manifest.Manifest, c *Caller, e *manifest.Entity) Rule {
	scope, rule := e.Scope, Rule{Where: expr.Bool(true)}
	owner := expr.Member{Column: scope.OwnerColumn, Of: expr.CallerID}
	unit := expr.Member{Column: scope.UnitColumn, Of: expr.CallerUnits, Values: c.Units}
	if c.ID != "" {
		owner.Values = []string{c.ID}
	}
	rule.Stamps = slices.DeleteFunc([]expr.Member{owner, unit}, func(stamp expr.Member) bool { return stamp.Column == "" })

	switch level := LevelOf(m, c); {
	case level == LevelAll:
		rule.Bypass = true
	case level == LevelUnit && owner.Column != "" && unit.Column != "":
		// A wider level never sees less, so a caller keeps their own rows in other units.
		rule.Where = expr.Any(unit, owner)
	case owner.Column != "":
		rule.Where = owner
	case level == LevelUnit || scope.AllowCoarsen:
		rule.Where = unit
	default:
		return closed("the table %q has only a unit column, and the caller's level is own", e.Table)
	}
	return rule
}

// HasParent reports whether the rule needs a row's parent to be in reach.
func (r Rule) HasParent() bool {
	return slices.ContainsFunc(expr.Conjuncts(r.Where), isReadable)
}

// HasReadIf reports whether the table's read_if is part of the rule.
func (r Rule) HasReadIf() bool {
	return slices.ContainsFunc(expr.Conjuncts(r.Where), func(test expr.Expr) bool {
		_, ok := test.(expr.ReadIf)
		return ok
	})
}

// IsArgument reports whether the caller may choose a column that is otherwise stamped, which its write_if says.
func IsArgument(e *manifest.Entity, stamp expr.Member) bool {
	f := e.Field(stamp.Column)
	return f != nil && len(f.WriteIf) > 0
}

// InTeam reports whether the rows' own columns say which team they belong to.
func (r Rule) InTeam() bool {
	return slices.ContainsFunc(r.Stamps, func(stamp expr.Member) bool { return stamp.Of == expr.CallerTeams })
}

// Filters reports whether the rows' own columns may put some out of reach.
func (r Rule) Filters() bool {
	return slices.ContainsFunc(expr.Conjuncts(r.Where), func(test expr.Expr) bool { return !isReadable(test) })
}

func isReadable(test expr.Expr) bool {
	_, ok := test.(expr.Readable)
	return ok
}
