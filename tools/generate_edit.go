package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/generate"
	"github.com/postern/postern/internal/lint"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policytest"
	"github.com/postern/postern/internal/refusal"
)

const (
	nothingWritten = "Nothing was written"
	nothingCreated = "The table was not created and nothing was written"
)

// generation carries out generate's plan: it creates the table, has lint check the draft, writes the
// manifest, and then the first policy tests.
type generation struct {
	generate.Job
	edit   *app.Edit
	policy policytest.Runner
}

func (s *Set) generate(ctx context.Context, request generate.Request) (result generate.Result, err error) {
	err = s.app.Edit(ctx, s.session.Client(), func(edit *app.Edit) error {
		live, err := edit.Session.Catalog(ctx)
		if err != nil {
			return err
		}
		job := generate.Job{Request: request, Manifest: edit.Session.Manifest(), Text: edit.Text, Parse: edit.Parse, Catalog: live}
		g := &generation{job, edit, PolicyRunner(s.app)}
		if len(request.Fields) > 0 {
			result, err = g.create(ctx)
			return err
		}
		t, err := g.FindTable()
		if err == nil {
			result, err = g.add(ctx, t)
		}
		return err
	})
	return result, err
}

// add brings the manifest up to date with a table.
func (g *generation) add(ctx context.Context, t *catalog.Table) (generate.Result, error) {
	caller := g.edit.Session.Caller()
	p, err := g.Plan(t)
	switch {
	case err != nil:
		return generate.Result{}, err
	case p.IsEmpty():
		return p.Unchanged(caller), nil
	case !p.Allowed:
		return p.Proposal(nothingWritten), nil
	}
	d, err := g.lintedDraft(ctx, p, g.Catalog)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return generate.Result{}, err
	}
	if g.DryRun {
		return p.Preview(nothingWritten, d, caller), nil
	}
	if err := g.edit.Commit(d.Text); err != nil {
		return generate.Result{}, err
	}
	result := p.Written(d, caller)
	if g.WithPolicy && p.IsNew {
		result.Output = append(result.Output, g.policy.WriteStarter(ctx, d.Manifest, d.Entity, caller.Login, generateTool))
	}
	return result, nil
}

// lintedDraft refuses a draft that brings a new error. With a nil catalog, it checks the manifest by itself.
func (g *generation) lintedDraft(ctx context.Context, p *generate.Plan, live *catalog.Catalog) (*generate.Draft, error) {
	d, err := p.Draft()
	if err != nil {
		return nil, err
	}
	return d, p.Review(d, lint.Introduced(ctx, g.Manifest, d.Manifest, live))
}

// create makes a table, and then adds it.
func (g *generation) create(ctx context.Context) (generate.Result, error) {
	t, unique, err := g.Design()
	if err != nil {
		return generate.Result{}, err
	}
	p, err := g.Plan(t)
	if err != nil {
		return generate.Result{}, err
	}
	if !p.Allowed {
		return p.Proposal(nothingCreated), nil
	}
	// What can be found without the table is found now, so that a refusal leaves no table behind.
	d, err := g.lintedDraft(ctx, p, nil)
	if err != nil {
		return generate.Result{}, err
	}
	if g.DryRun {
		return p.Preview(nothingCreated, d, g.edit.Session.Caller()), nil
	}
	notes, err := g.edit.Session.CreateTable(ctx, generateTool, t, unique)
	if err != nil {
		return generate.Result{}, err
	}
	created := "Created the table " + names.Quote(t.Name) + "."
	result, err := g.addCreated(ctx, t.Name)
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		message := created + " It is not in the manifest yet: once the following is settled, call again with only model.\n" + r.Message
		return generate.Result{}, &refusal.Error{Code: refusal.Invalid, Message: message}
	}
	result.Output = slices.Concat([]string{created + " The application's own migrations do not know of it."}, notes, result.Output)
	return result, err
}

func (g *generation) addCreated(ctx context.Context, name string) (generate.Result, error) {
	live, err := g.edit.Session.Catalog(ctx)
	if err != nil {
		return generate.Result{}, err
	}
	g.Catalog = live
	t := live.Table(name)
	if t == nil {
		return generate.Result{}, &refusal.Error{Code: refusal.Invalid, Message: "Something else has dropped it again."}
	}
	return g.add(ctx, t)
}

// staleListNote says what a client must do if the caller's tools are no longer those of s, or "".
func (s *Set) staleListNote(ctx context.Context) string {
	session, err := s.app.Session(ctx, s.session.Client())
	if err == nil && bytes.Equal(For(s.app, session).List(false), s.List(false)) { // as on the compact surface
		return ""
	}
	return cmp.Or(s.restartNote(), "If the client does not show the new tools, tell the user to restart it.")
}
