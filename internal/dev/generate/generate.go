// Package generate adds a table to a running manifest: it finds or creates the table, takes the
// entries from scaffold, and writes them only if lint finds nothing new.
package generate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policytest"
	"github.com/postern/postern/internal/refusal"
)

// ToolName is the tool that this package stands behind.
const ToolName = "generate_resource"

// Request is what the agent asks for.
type Request struct {
	Model string
	// Fields, if there are any, are the columns of a table to create first.
	Fields             []Field
	WithPolicy, Shared bool
	// Policy tries the first policy tests before they are written.
	Policy policytest.Runner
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

// Run carries out a request. An error is an *ArgumentError, a *refusal.Error or an internal fault.
func Run(ctx context.Context, a *app.App, client string, request Request) (result Result, err error) {
	err = a.Edit(ctx, client, func(edit *app.Edit) error {
		catalog, err := edit.Session.Catalog(ctx)
		if err != nil {
			return err
		}
		j := &job{Request: request, edit: edit, catalog: catalog}
		if len(request.Fields) > 0 {
			result, err = j.create(ctx)
			return err
		}
		t, err := findTable(catalog, request.Model)
		if err == nil {
			result, err = j.add(ctx, t)
		}
		return err
	})
	return result, err
}

type job struct {
	Request
	edit    *app.Edit
	catalog *catalog.Catalog
}

func (j *job) allows(t *catalog.Table) bool {
	return scaffold.Matches(j.edit.Session.Manifest().Dev.Generate, t.Name)
}

// add brings the manifest up to date with a table.
func (j *job) add(ctx context.Context, t *catalog.Table) (Result, error) {
	p, err := j.plan(t)
	if err != nil {
		return Result{}, err
	}
	session := j.edit.Session
	switch {
	case len(p.steps) == 0:
		return p.result(false, []string{"The manifest already has every column of " + names.Quote(t.Name) + ", so nothing was written."},
			p.notes, p.access(session.Manifest(), session.Caller())), nil
	case !j.allows(t):
		return p.proposal("Nothing was written"), nil
	}
	d, err := j.check(ctx, p, j.catalog)
	if err != nil {
		return Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if err := j.edit.Commit(d.text); err != nil {
		return Result{}, err
	}
	result := p.result(true, []string{p.summary}, p.notes, d.notes, p.access(d.m, session.Caller()))
	if j.WithPolicy && p.isNew {
		result.Output = append(result.Output, j.writePolicy(ctx, d.m, db.EntityOf(t, d.m, d.m.Database)))
	}
	return result, nil
}

// create makes a table, and then adds it.
func (j *job) create(ctx context.Context) (Result, error) {
	m := j.edit.Session.Manifest()
	if dsn.SQLitePath(m.DSNs[m.Database]) == "" {
		return Result{}, refuse("Postern creates tables only on SQLite. Create it with one of the application's migrations, and call again without fields.")
	}
	t, unique, err := j.design()
	if err != nil {
		return Result{}, err
	}
	p, err := j.plan(t)
	if err != nil {
		return Result{}, err
	}
	if !j.allows(t) {
		return p.proposal("The table was not created and nothing was written"), nil
	}
	// What can be found without the table is found now, so that a refusal leaves no table behind.
	if _, err := j.check(ctx, p, nil); err != nil {
		return Result{}, err
	}
	notes, err := j.edit.Session.CreateTable(ctx, ToolName, t, unique)
	if err != nil {
		return Result{}, err
	}
	created := "Created the table " + names.Quote(t.Name) + "."
	result, err := j.addCreated(ctx, t.Name)
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		return Result{}, refuse("%s It is not in the manifest yet: once the following is settled, call again with only model.\n%s", created, r.Message)
	}
	result.Output = slices.Concat([]string{created + " The application's own migrations do not know of it."}, notes, result.Output)
	return result, err
}

func (j *job) addCreated(ctx context.Context, name string) (_ Result, err error) {
	if j.catalog, err = j.edit.Session.Catalog(ctx); err != nil {
		return Result{}, err
	}
	t := j.catalog.Table(name)
	if t == nil {
		return Result{}, refuse("Something else has dropped it again.")
	}
	return j.add(ctx, t)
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

func findTable(live *catalog.Catalog, model string) (*catalog.Table, error) {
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
