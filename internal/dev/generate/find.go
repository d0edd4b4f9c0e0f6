package generate

import (
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// Candidate is a table that a manifest does not have.
type Candidate struct {
	Name     string
	Columns  int
	Allowed  bool   // dev.generate covers it
	Obstacle string // why it cannot be added, or ""
}

// Unexposed returns the tables of the default connection that have no fields in m, and whose names hold search.
func Unexposed(m *manifest.Manifest, live *catalog.Catalog, search string) []Candidate {
	bound := schema.Bind(m, m.Database, live)
	var all []Candidate
	for _, t := range live.Tables {
		if !t.Own && !bound.Of(t).Listed && strings.Contains(strings.ToLower(t.Name), strings.ToLower(strings.TrimSpace(search))) {
			all = append(all, Candidate{t.Name, len(t.Columns), scaffold.Matches(m.Dev.Generate, t.Name), scaffold.Obstacle(t)})
		}
	}
	return all
}

// djangoTables returns the tables that Django would name for a class: its app's label, "_", and its name in lower case.
// The model is Book, catalog.Book or catalog.models.Book.
func djangoTables(live *catalog.Catalog, model string) []*catalog.Table {
	modules := strings.Split(model, ".")
	class, modules := modules[len(modules)-1], modules[:len(modules)-1]
	if at := slices.Index(modules, "models"); at >= 0 {
		modules = modules[:at]
	}
	return slices.DeleteFunc(slices.Clone(live.Tables), func(t *catalog.Table) bool {
		label, fits := strings.CutSuffix(strings.ToLower(t.Name), "_"+strings.ToLower(class))
		switch {
		case !fits || t.Own:
			return true
		case len(modules) > 0:
			return !strings.EqualFold(label, modules[len(modules)-1])
		}
		// Beside a table of orders, order_item is an OrderItem and no app's Item.
		return !strings.ContainsFunc(class, unicode.IsUpper) || len(tablesLike(live, label)) > 0
	})
}

// className returns a model without its namespace.
func className(model string) string { return model[strings.LastIndexByte(model, '\\')+1:] }

// tablesLike returns the tables that a model may mean: by its own name, else by its class's name in any
// spelling, singular or plural.
func tablesLike(live *catalog.Catalog, model string) []*catalog.Table {
	squash := func(name string) string {
		return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(name))
	}
	class := squash(className(model))
	for _, fits := range []func(name string) bool{
		func(name string) bool { return name == model },
		func(name string) bool { return strings.EqualFold(name, model) },
		func(name string) bool {
			return class != "" && (squash(name) == class || squash(name) == names.Plural(class))
		},
	} {
		if found := slices.DeleteFunc(slices.Clone(live.Tables), func(t *catalog.Table) bool { return !fits(t.Name) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// FindTable returns the table that the request names.
func (j *Job) FindTable() (*catalog.Table, error) {
	live, model := j.Catalog, j.Model
	found := tablesLike(live, model)
	if len(found) == 0 {
		found = djangoTables(live, model)
	}
	switch {
	case names.IsOwnTable(model) || slices.ContainsFunc(found, func(t *catalog.Table) bool { return t.Own }):
		return nil, badArgument("%s holds or shows Postern's own records, which no tool may reach.", names.Quote(model))
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, badArgument("%s could be the table %s or %s. Give the exact name.", names.Quote(model), names.Quote(found[0].Name), names.Quote(found[1].Name))
	}
	var known []string
	for _, t := range live.Tables {
		if !t.Own {
			known = append(known, t.Name)
		}
	}
	return nil, badArgument("The database has no table %s.%s To create it, pass fromModel: false and fields.", names.Quote(model), names.Hint(className(model), known))
}
