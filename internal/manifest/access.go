package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/postern/postern/internal/names"
)

// checkAccess reports the users, groups and tools that are named but not declared.
func (l *loader) checkAccess() {
	m := l.m
	m.findTeams()
	l.checkTeams()
	l.checkIdentity()
	l.checkOAuth()
	l.checkLogin()
	groups, tools := spellingsOf(m.Groups), sync.OnceValue(func() spellings { return spellingsOf(m.tools) })
	for _, login := range slices.Sorted(maps.Keys(m.Users)) {
		for i, group := range m.Users[login].Groups {
			l.checkGroup(indexPath(JSONPath("users", login, "groups"), i), string(group), groups)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(m.Permissions)) {
		l.checkGroup(JSONPath("permissions", group), group, groups)
		for _, id := range slices.Sorted(maps.Keys(m.Permissions[group])) {
			if m.tools[id] == nil {
				l.refuseRespelling(JSONPath("permissions", group, id), id, tools())
				l.note(SeverityError, JSONPath("permissions", group, id),
					fmt.Sprintf("The manifest has no tool %s, so this rule does nothing.%s", names.Quote(id), hintFrom(l, id, m.tools)), "")
			}
		}
	}
	login := m.Auth.LocalUser
	if _, known := m.Users[login]; !known && login != "" && !m.hasIdentity() {
		l.note(SeverityError, "auth.local_user", fmt.Sprintf("Unknown user %s.%s", names.Quote(login), hintFrom(l, login, m.Users)),
			fmt.Sprintf(`"users": { %s: { "id": "<id>", "groups": ["<group>"] } }`, literal(login)))
	}
}

// checkIdentity refuses a manifest that leaves in doubt where its callers come from.
func (l *loader) checkIdentity() {
	switch m := l.m; {
	case !m.hasIdentity():
	case len(m.Users) > 0:
		l.fail("users", `Callers come from "users" or from "identity", never both. Remove one.`)
	case m.Identity.User == "":
		l.fail("identity", `An identity needs "user", a query such as SELECT id FROM users WHERE email = :login.`)
	}
	l.checkConnectionName("identity.database", l.m.Identity.Database)
}

// checkGroup lets any name pass where identity reads the groups from the database.
func (l *loader) checkGroup(path, group string, declared spellings) {
	if _, known := l.m.Groups[group]; !known && !l.m.hasIdentity() {
		l.refuseRespelling(path, group, declared)
		l.note(SeverityError, path, fmt.Sprintf("Unknown group %s.%s", names.Quote(group), hintFrom(l, group, l.m.Groups)),
			fmt.Sprintf(`"groups": { %s: { "programs": ["<program>"] } }`, literal(group)))
	}
}

// spellings holds declared names by their folded form.
type spellings map[string]string

func spellingsOf[T any](declared map[string]T) spellings {
	all := make(spellings, len(declared))
	for name := range declared {
		folded := strings.TrimSpace(names.Fold(name))
		all[folded] = max(all[folded], name)
	}
	return all
}

// refuseRespelling stops the load at an unknown name that is a declared one typed another way, since a
// "deny" that rests on it would not hold.
func (l *loader) refuseRespelling(path, name string, declared spellings) {
	if meant, ok := declared[strings.TrimSpace(names.Fold(name))]; ok {
		l.fail(path, "%s is declared with another spelling.%s", names.Quote(name), names.Hint(name, []string{meant}))
	}
}

// checkTeams refuses two teams that would share their rows, and reports teams and plans that are named but
// not declared.
func (l *loader) checkTeams() {
	m := l.m
	slugOf := map[string]string{}
	for _, slug := range slices.Sorted(maps.Keys(m.Teams)) {
		team := m.Teams[slug]
		id := cmp.Or(string(team.ID), slug)
		if other, taken := slugOf[id]; taken {
			l.fail(JSONPath("teams", slug, "id"), "The team %s has the same id, so each would see the other's rows.", names.Quote(other))
		}
		slugOf[id] = slug
		if _, known := m.Plans[team.Plan]; !known && m.Plans != nil {
			l.note(SeverityError, JSONPath("teams", slug, "plan"),
				fmt.Sprintf("Unknown plan %s, so the team has no access.%s", names.Quote(team.Plan), hintFrom(l, team.Plan, m.Plans)), "")
		}
	}
	for _, login := range slices.Sorted(maps.Keys(m.Users)) {
		for _, slug := range slices.Sorted(maps.Keys(m.Users[login].Teams)) {
			if _, known := m.Teams[slug]; !known {
				l.note(SeverityError, JSONPath("users", login, "teams", slug), fmt.Sprintf("Unknown team %s.%s", names.Quote(slug), hintFrom(l, slug, m.Teams)),
					fmt.Sprintf(`"teams": { %s: { "id": "<id>" } }`, literal(slug)))
			}
		}
	}
}
