package lint

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// checkPrograms warns once of each program that is asked for and never granted.
func (l *linter) checkPrograms() {
	m := l.m
	if m.Users == nil || m.Identity != (manifest.Identity{}) {
		return
	}
	var everyone policy.Caller
	for _, name := range slices.Sorted(maps.Keys(m.Groups)) {
		everyone.Programs = append(everyone.Programs, m.Groups[name].Programs...)
	}
	seen := map[string]bool{"": true}
	check := func(path, program string) {
		if !seen[program] && !everyone.Holds(program) {
			l.warn(path, `Add it to a group's "programs".`, "No group holds the program %s.%s", names.Quote(program), l.hint(program, everyone.Programs))
		}
		seen[program] = true
	}
	for _, tool := range m.Tools {
		check(tool.Path()+".program", tool.Program)
		check(tool.Path()+".approver_program", tool.ApproverProgram)
		if tool.Confirm || tool.Kind == manifest.KindCustom && !tool.Reviewed || tool.Writes() && m.Settings.WriteRequiresAdmin {
			check("settings.admin_program", m.Settings.AdminProgram)
		}
	}
	check("settings.row_scope_unit_program", m.Settings.RowScopeUnitProgram)
	check("settings.row_scope_bypass_program", m.Settings.RowScopeBypassProgram)
	check("settings.pii_program", m.Settings.PIIProgram)
}

func (l *linter) checkToolNames() {
	for _, tool := range l.m.Tools {
		if len(tool.ID) > scaffold.MaxToolName && names.IsSafe(tool.ID) && l.listedAs(tool) == tool.ID { // an unsafe id has closed its tool
			l.warn(tool.Path()+".id", "", "The id %s has %d characters. Clients put the server's name in front and refuse more than 64 in all, so keep to %d.",
				names.Quote(tool.ID), len(tool.ID), scaffold.MaxToolName)
		}
	}
}

// checkSQLTools warns of each that no caller could read a table with.
func (l *linter) checkSQLTools() {
	for _, tool := range l.m.Tools {
		lists := func(other *manifest.Tool) bool {
			return other.Verb == manifest.VerbList && other.Database == tool.Database
		}
		if tool.Kind == manifest.KindSQL && tool.Closed == "" && !slices.ContainsFunc(l.m.Tools, lists) {
			l.warn(tool.Path(), `Give each table that it should read a tool with "verb": "list".`,
				"The connection %s has no list tool, so %s reads no table.", names.Quote(tool.Database), names.Quote(tool.ID))
		}
	}
}

func (l *linter) checkCallers() {
	if !l.m.HasUsers() {
		l.checkCaller("namespaces", policy.Local(l.m))
	}
	for _, login := range slices.Sorted(maps.Keys(l.m.Users)) {
		l.checkCaller(manifest.JSONPath("users", login), policy.Static(l.m, login))
	}
}

func (l *linter) checkCaller(path string, c *policy.Caller) {
	user := names.Quote(c.Login)
	listed := map[string]bool{}
	blocked := map[string][]string{} // by the key that the user lacks
	seen := map[*manifest.Entity]bool{}
	for _, tool := range l.m.Tools {
		if policy.Permit(l.m, c, tool) != nil {
			continue
		}
		listed[l.listedAs(tool)] = true
		if tool.Kind == manifest.KindCustom || tool.Entity == nil {
			continue
		}
		for _, stamp := range policy.RuleOf(l.m, c, tool.Entity, nil).Stamps {
			if stamp.Of == expr.CallerTeams { // each call's team supplies it
				continue
			}
			if len(stamp.Values) == 0 && tool.Verb.Creates() {
				blocked[string(stamp.Of)] = append(blocked[string(stamp.Of)], tool.ID)
			}
			if !seen[tool.Entity] {
				l.checkIDs(path, tool.Entity, stamp)
			}
		}
		seen[tool.Entity] = true
	}
	for _, key := range slices.Sorted(maps.Keys(blocked)) {
		fix := "Set " + path + "." + key + "."
		if c.Local {
			fix = `Add a user with "` + key + `" to "users", and name it in auth.local_user.`
		}
		l.warn(path, fix, "The user %s has no %s to stamp on a new row, so calls to %s are refused.", user, key, quoteAll(blocked[key]))
	}
	l.checkBulkAccess(path, c)
	fewer := "Expose fewer tools, or share the programs among several users."
	if l.m.Settings.Surface != manifest.SurfaceCompact {
		fewer = `In "settings": "surface": "compact"`
	}
	if tools := len(listed); tools > scaffold.MaxTools {
		l.fail(path, fewer, "The user %s has %d tools. Some clients refuse more than %d.", user, tools, scaffold.MaxTools)
	} else if tools > scaffold.ManyTools {
		l.warn(path, fewer, "The user %s has %d tools. Some clients use only %d.", user, tools, scaffold.ManyTools)
	}
}

// listedAs returns a text that two tools share if a client sees them as one.
func (l *linter) listedAs(tool *manifest.Tool) string {
	if l.m.Folds(tool.Verb) {
		return "verb " + string(tool.Verb)
	}
	return tool.ID
}

// checkIDs checks that the caller's id, or each of their units, is a value of the column that it scopes.
func (l *linter) checkIDs(path string, e *manifest.Entity, stamp expr.Member) {
	var kind value.Type
	if f := e.Column(stamp.Column); f != nil && f.Declared != "" {
		kind = f.Type
	} else if t := l.live(e); t != nil && t.Column(stamp.Column) != nil {
		kind = t.Column(stamp.Column).Type
	}
	for _, id := range stamp.Values {
		if _, err := kind.Parse(id); err != nil {
			l.fail(path+"."+string(stamp.Of), "", "%s does not fit the table %s, whose column %s %v.", names.Quote(id), names.Quote(e.Table), names.Quote(stamp.Column), err)
		}
	}
}
