// Package generate works out what a manifest needs for one more table, from the entries that scaffold
// gives. It reads and writes nothing: a Job gives a Plan, and a Plan a Draft of the manifest's text.
package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// Request is what the agent asks for.
type Request struct {
	Model string
	// Fields, if there are any, are the columns of a table to create first.
	Fields             []Field
	WithPolicy, Shared bool
}

// Result is what came of a Request.
type Result struct {
	Written bool
	Table   string
	// Tools are the ids of the table's tools, whether open, closed or only proposed.
	Tools []string
	// Output is an account of the choices, and of what is left for a person to do.
	Output []string
}

// ArgumentError is a fault in the request itself.
type ArgumentError struct{ message string }

func (e *ArgumentError) Error() string { return e.message }

func badArgument(format string, args ...any) error {
	return &ArgumentError{fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) error {
	return &refusal.Error{Code: refusal.Invalid, Message: fmt.Sprintf(format, args...)}
}

// Job is a request, and what it is to change. An error of its methods is an *ArgumentError or a *refusal.Error.
type Job struct {
	Request
	Manifest *manifest.Manifest
	Text     []byte                                   // the manifest's file
	Parse    func([]byte) (*manifest.Manifest, error) // loads another text in its place
	Catalog  *catalog.Catalog                         // of the default connection
}

// bind resolves a manifest against the job's catalog.
func (j *Job) bind(m *manifest.Manifest) *schema.Schema { return schema.Bind(m, m.Database, j.Catalog) }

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
