package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// decisions lists what only a person can settle, the gravest first.
func (d *draft) decisions() (list []string) {
	// add puts a few of the subjects, if there are any, in the place of %s.
	add := func(format string, subjects []string) {
		if len(subjects) > 0 {
			list = append(list, fmt.Sprintf(format, few(subjects)))
		}
	}
	if d.unscoped != nil {
		list = append(list, fmt.Sprintf("TENANTS ARE NOT KEPT APART. %s, in %s, looks like a tenant's id. If it is, run init again with --force --team-column %[1]s.",
			d.unscoped.name, few(d.unscoped.holders(d.exposed))))
	}
	if d.teams != nil {
		list = append(list, `Name the teams, or their tables stay closed and lint fails: "teams": { "<slug>": { "id": <id> } }, and in each user "teams": { "<slug>": "<role>" }.`)
		add("No team has the rows of %s, so all teams share them. Scope those that they should not.", d.tables(func(r *Resource) bool { return !d.vias.inTeam[r.Table] }))
	} else {
		add("Whoever has the tools sees every row of %s. Scope the tables that are not everyone's.", d.tables(func(r *Resource) bool { return r.Scope.Exempt }))
	}
	add("The owner in %s is not always a user. Say in read_if who sees the other rows.", d.tables(func(r *Resource) bool { return r.Scope.ReadIf != nil }))
	add(`Who sees the rows of %s rests on a guessed relation. Check those first.`, d.tables(func(r *Resource) bool {
		return d.vias.keys[r.Table] != nil && isGuess(d.vias.keys[r.Table])
	}))
	add(`Relations were guessed for %s. Remove "guessed" where one is right, and "references" too where it is wrong.`,
		d.fields(func(_ *Resource, f *manifest.Field) bool { return f.Guessed }))
	add("The JSON in %s is shown whole. Hide any that holds a secret.", d.fields(func(_ *Resource, f *manifest.Field) bool { return f.Expose && f.Type.Kind == value.JSON }))
	add("The values in %s are hidden, since one may be a secret. To show the harmless ones, expose the field with a read_if on their names.",
		d.fields(func(r *Resource, f *manifest.Field) bool {
			return !f.Expose && len(wordsOf(f.Name)) > 0 && isEntryValue(r.Table, r.Table.Column(f.Name))
		}))
	add("Set users.admin.id before creating rows in %s: a new row takes its owner from it.", d.tables((*Resource).setsOwner))
	add(`Times in %s are set in UTC. Give a field "timezone" if the application keeps local time.`, d.tables(func(r *Resource) bool {
		return r.writes() && slices.ContainsFunc(r.Fields, func(f *manifest.Field) bool {
			return f.Type.Kind == value.DateTime && slices.ContainsFunc([]*manifest.Formula{f.OnCreate, f.Default}, func(v *manifest.Formula) bool { return v != nil && v.SQL == now })
		})
	}))
	add("Writes to %s skip the application's validations and callbacks. Put what must hold in create_if and update_if.",
		d.tables(func(r *Resource) bool { return r.Framework != "" && r.writes() }))
	return list
}

func (d *draft) tables(test func(*Resource) bool) (list []string) {
	for _, r := range d.resources {
		if test(r) {
			list = append(list, r.Table.Name)
		}
	}
	return list
}

func (d *draft) fields(test func(*Resource, *manifest.Field) bool) (list []string) {
	for _, r := range d.resources {
		for _, f := range r.Fields {
			if test(r, f) {
				list = append(list, r.Table.Name+"."+f.Name)
			}
		}
	}
	return list
}

// few names the first of a list, and counts the rest.
func few(list []string) string {
	const most = 5
	if len(list) <= most+1 {
		return strings.Join(list, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[:most], ", "), len(list)-most)
}
