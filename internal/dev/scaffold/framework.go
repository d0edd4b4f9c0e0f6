package scaffold

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
)

// Framework is what an application keeps its tables with. "" is none that Postern knows.
type Framework string

// The frameworks, as people spell them.
const (
	Rails     Framework = "Rails"
	Django    Framework = "Django"
	Laravel   Framework = "Laravel"
	Prisma    Framework = "Prisma"
	Drizzle   Framework = "Drizzle"
	WordPress Framework = "WordPress"
)

// Application is what a database's tables tell of the program that made them. A nil Application knows nothing.
type Application struct {
	live *catalog.Catalog
	// marks holds the table by which each framework was known, WordPress's last.
	marks []mark
	// prefixes start the tables of each WordPress site. The longest come first.
	prefixes []string
	// parents are the tables that a guessed key may name.
	parents map[string][]*catalog.Table
	// times, once it is known, holds the form of the database's times.
	times *Storage
}

type mark struct {
	framework Framework
	table     *catalog.Table
}

// signatures are tables that only one framework makes, with columns that they must have. The surest come first.
var signatures = []struct {
	framework      Framework
	table, columns string
}{
	{Django, "django_migrations", ""},
	{Django, "django_content_type", ""},
	{Rails, "ar_internal_metadata", ""},
	{Prisma, "_prisma_migrations", ""},
	{Drizzle, "__drizzle_migrations", ""},
	{Laravel, "migrations", "migration batch"},
}

// Recognize finds the frameworks that made a database.
func Recognize(live *catalog.Catalog) *Application {
	a := &Application{live: live}
	find := func(framework Framework, matches func(*catalog.Table) bool) {
		if at := slices.IndexFunc(live.Tables, matches); at >= 0 && !a.uses(framework) {
			a.marks = append(a.marks, mark{framework, live.Tables[at]})
		}
	}
	for _, s := range signatures {
		find(s.framework, func(t *catalog.Table) bool { return bareName(t) == s.table && hasColumns(t, s.columns) })
	}
	if len(a.marks) == 0 {
		find(Rails, isOldRailsLedger)
		find(Prisma, isPrismaJoinTable) // `prisma db push` keeps no ledger
	}
	for _, t := range live.Tables {
		if prefix, ok := strings.CutSuffix(strings.ToLower(t.Name), "postmeta"); ok && a.isSite(prefix) {
			a.prefixes = append(a.prefixes, prefix)
			find(WordPress, func(other *catalog.Table) bool { return other == t })
		}
	}
	slices.SortStableFunc(a.prefixes, func(x, y string) int { return len(y) - len(x) })
	a.index()
	return a
}

// isOldRailsLedger tells Rails' schema_migrations from those of Ecto and golang-migrate, whose version is a number.
func isOldRailsLedger(t *catalog.Table) bool {
	return bareName(t) == "schema_migrations" && len(t.Columns) == 1 && t.Columns[0].Name == "version" && !t.Columns[0].Type.Kind.IsNumber()
}

func isPrismaJoinTable(t *catalog.Table) bool {
	return strings.HasPrefix(bareName(t), "_") && len(t.Columns) == 2 && t.Columns[0].Name == "A" && t.Columns[1].Name == "B"
}

func (a *Application) isSite(prefix string) bool {
	posts := a.live.Table(prefix + "posts")
	return posts != nil && hasColumns(posts, "id post_author")
}

func (a *Application) uses(framework Framework) bool {
	return slices.ContainsFunc(a.marks, func(m mark) bool { return m.framework == framework })
}

// FrameworkOf returns the framework that most likely made a table. WordPress often shares its database.
func (a *Application) FrameworkOf(t *catalog.Table) Framework {
	if a == nil {
		return ""
	}
	if _, _, ok := a.inWordPress(t); ok {
		return WordPress
	}
	if len(a.marks) == 0 || a.marks[0].framework == WordPress {
		return ""
	}
	return a.marks[0].framework
}

// inWordPress splits a table's name, in lower case, after its site's prefix.
func (a *Application) inWordPress(t *catalog.Table) (prefix, rest string, ok bool) {
	if a == nil {
		return "", "", false
	}
	for _, prefix := range a.prefixes {
		if rest, ok := strings.CutPrefix(strings.ToLower(t.Name), prefix); ok {
			return prefix, rest, true
		}
	}
	return "", "", false
}

// summary says which frameworks were found, and by what.
func (a *Application) summary() (lines []string) {
	for _, m := range a.marks {
		lines = append(lines, "It looks like a "+string(m.framework)+" database, by its table "+m.table.Name+".")
	}
	return lines
}

// schemaOf returns the start of a table's name that is its schema's, with the dot, or "".
func schemaOf(t *catalog.Table) string { return t.Name[:strings.LastIndexByte(t.Name, '.')+1] }

// ownName returns a table's name without its schema, and bareName that in lower case.
func ownName(t *catalog.Table) string  { return t.Name[len(schemaOf(t)):] }
func bareName(t *catalog.Table) string { return strings.ToLower(ownName(t)) }

// hasColumns takes names with spaces between them.
func hasColumns(t *catalog.Table, columns string) bool {
	return !slices.ContainsFunc(strings.Fields(columns), func(name string) bool { return t.Column(name) == nil })
}
