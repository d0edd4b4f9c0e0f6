package scope

import (
	"slices"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// Probe binds the manifest's SQL to some rows of a view's table: its own, or rows that are handed to the database as
// Values, since the table does not have them, or not as they were or will be.
type Probe struct {
	View *View
	Rows *expr.Range
	// Changed is set if each row comes with what an update makes of it.
	Changed bool
	// Bound gathers what all that was bound reads. Its X is unused.
	binder.Bound
	// Err is the first fault. With one, every test is FALSE.
	Err error
}

// Probe starts a probe over Values.
func (v *View) Probe(changed bool) *Probe {
	return &Probe{View: v, Rows: &expr.Range{}, Changed: changed}
}

// maxReadable bounds the tables that readable() opens for one view, each of which may have it again.
const maxReadable = 64

func (p *Probe) env(team *policy.Team) binder.Env {
	v, a := p.View, p.View.Access
	now := a.Now()
	if a.opened == nil || team != a.Team {
		a = a.quiet(a.Caller, v.teams)
		a.opened = new(int)
	}
	if team != a.Team { // readable() reaches what a call in that team would
		a.Team, a.Teams = team, []string{team.ID}
	}
	return binder.Env{
		Caller: a.Caller.In(team), Schema: a.Schema, Table: v.Table, Rows: p.Rows, Changed: p.Changed, Now: now,
		Open: func(t *schema.Table) (*expr.Range, expr.Expr, error) {
			*a.opened++
			if *a.opened > maxReadable {
				return nil, nil, refusal.Setup.Errorf("A rule goes through readable() in a circle, or more than %d times. Tell the user.", maxReadable)
			}
			other, err := a.Referenced(t)
			if err != nil {
				return nil, nil, err
			}
			return other.Range, other.Visible(), nil
		},
	}
}

func (p *Probe) add(bound *binder.Bound, err error) expr.Expr {
	if err != nil && p.Err == nil {
		p.Err = err
		if refusal.Of(err) == nil {
			p.Err = p.View.ErrUnbound()
		}
	}
	if p.Err != nil {
		return expr.Bool(false)
	}
	p.read(bound.Columns...)
	for _, column := range bound.NewColumns {
		if !p.Changed {
			p.read(column)
		} else if !slices.Contains(p.NewColumns, column) {
			p.NewColumns = append(p.NewColumns, column)
		}
	}
	p.Tables, p.Readable = append(p.Tables, bound.Tables...), append(p.Readable, bound.Readable...)
	p.Clock, p.Random = p.Clock || bound.Clock, p.Random || bound.Random
	return bound.X
}

func (p *Probe) read(columns ...*catalog.Column) {
	for _, column := range columns {
		if !slices.Contains(p.Columns, column) {
			p.Columns = append(p.Columns, column)
		}
	}
}

// Value binds the value of a column.
func (p *Probe) Value(f *manifest.Formula, column *catalog.Column) expr.Expr {
	return p.add(binder.Value(f, p.View.TypeOf(column), p.env(p.View.Access.Team)))
}

// Test binds a rule. Where a call has several teams in reach and names none, as in history, a row is tested as a call
// in its own team would test it.
func (p *Probe) Test(rule ...*manifest.Clause) expr.Expr {
	v, a := p.View, p.View.Access
	in := func(team *policy.Team) expr.Expr {
		tests := make([]expr.Expr, len(rule))
		for i, clause := range rule {
			tests[i] = p.add(binder.Test(clause, p.env(team)))
		}
		return expr.All(tests...)
	}
	usesTeam := func(c *manifest.Clause) bool {
		return slices.ContainsFunc(c.Expr.Attributes, policy.IsOfTeam) || len(c.Expr.Readable) > 0 && v.InTeam()
	}
	if a.Team != nil || !slices.ContainsFunc(rule, usesTeam) {
		return in(a.Team)
	}
	var tests []expr.Expr
	if !v.InTeam() {
		tests = append(tests, in(nil))
	}
	for i := range a.Caller.Teams {
		if team := &a.Caller.Teams[i]; slices.Contains(v.teams, team.ID) {
			tests = append(tests, expr.All(p.isOfTeam(team.ID), in(team)))
		}
	}
	return expr.Any(tests...)
}

// isOfTeam returns the test that a row is a team's, which is TRUE if the table's rows belong to none.
func (p *Probe) isOfTeam(id string) expr.Expr {
	v := p.View
	for _, stamp := range v.Rule.Stamps {
		if column := v.Named(stamp.Column); stamp.Of == expr.CallerTeams {
			p.read(column)
			return OneOf(&expr.Column{Range: p.Rows, Column: column, As: v.TypeOf(column)}, []string{id})
		}
	}
	if !v.InTeam() {
		return expr.Bool(true)
	}
	return p.parentIs(v.Parent.ownProbe().isOfTeam(id))
}

func (p *Probe) parentIs(test expr.Expr) expr.Expr {
	p.read(p.View.ViaKey.Columns...)
	child := View{Table: p.View.Table, Range: p.Rows, Parent: p.View.Parent, ViaKey: p.View.ViaKey}
	return child.parentIs(test)
}

// ReadIf returns the test of the table's read_if, unless the caller's level lifts it.
func (p *Probe) ReadIf() expr.Expr {
	if !p.View.Rule.HasReadIf() {
		return expr.Bool(true)
	}
	return p.Test(p.View.Entity.Scope.ReadIf...)
}

// ParentsReadIf returns the test that a row's parent is in the caller's scope now, if a read_if bears on that.
func (p *Probe) ParentsReadIf() expr.Expr {
	if parent := p.View.Parent; parent != nil && parent.HasReadIf() {
		return p.parentIs(parent.InScope())
	}
	return expr.Bool(true)
}

// ownProbe returns a probe over the view's own range.
func (v *View) ownProbe() *Probe { return &Probe{View: v, Rows: v.Range} }
