package scope

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// The tests here are one rule, bound. They differ only in what they ask of a row's parent.

// Visible returns the test for the rows that the caller may see. Every statement whose rows reach a caller has
// it, for every table in it.
func (v *View) Visible() expr.Expr {
	var readable expr.Expr = expr.Bool(true)
	switch parent := v.Parent; {
	case parent == nil:
	case parent.Filtered():
		readable = v.parentIs(parent.Visible())
	case parent.SoftDeletes(): // who sees every parent also sees the rows that have none
		readable = expr.Not{X: v.parentIs(expr.Not{X: parent.Visible()})}
	}
	return v.visibleIf(readable)
}

func (v *View) visibleIf(readable expr.Expr) expr.Expr {
	return expr.All(v.bind(v.Range, readable, v.readIf), v.notDeleted())
}

// InScope returns the test for the caller's rows, deleted or not.
func (v *View) InScope() expr.Expr { return v.through((*View).InScope, v.readIf) }

// Owned is InScope with no read_if: it has only what a lineage can say.
func (v *View) Owned() expr.Expr { return v.through((*View).Owned, expr.Bool(true)) }

func (v *View) through(ofParent func(*View) expr.Expr, readIf expr.Expr) expr.Expr {
	if !v.ParentFiltered() {
		return v.bind(v.Range, expr.Bool(true), readIf)
	}
	return v.bind(v.Range, v.parentIs(ofParent(v.Parent)), readIf)
}

// Own returns the part of Owned that a row's own columns decide, for the table or for Values of its RuleColumns.
func (v *View) Own(rows *expr.Range) expr.Expr { return v.bind(rows, expr.Bool(true), expr.Bool(true)) }

func (v *View) bind(rows *expr.Range, readable, readIf expr.Expr) expr.Expr {
	return v.bindTree(v.Rule.Where, rows, readable, readIf)
}

func (v *View) bindTree(unbound expr.Expr, rows *expr.Range, readable, readIf expr.Expr) expr.Expr {
	return expr.Rewrite(unbound, func(test expr.Expr) expr.Expr {
		switch test := test.(type) {
		case expr.Member:
			column := v.Named(test.Column)
			return OneOf(&expr.Column{Range: rows, Column: column, As: v.TypeOf(column)}, test.Values)
		case expr.Readable:
			return readable
		case expr.ReadIf:
			return readIf
		}
		return test
	})
}

// OneOf returns the test that x is one of some ids. An id that is not of its type is no row's.
func OneOf(x expr.Expr, ids []string) expr.Expr {
	test := expr.Compare{X: x, Op: expr.In}
	for _, id := range ids {
		if v, err := x.Type().Loose().Parse(id); err == nil {
			test.Values = append(test.Values, v)
		}
	}
	switch len(test.Values) {
	case 0:
		return expr.Bool(false)
	case 1:
		test.Op = expr.Eq
	}
	return test
}

func (v *View) parentIs(test expr.Expr) expr.Expr {
	return expr.Exists{Query: &expr.Select{From: v.Parent.Range, Where: expr.All(On(v.ViaKey, v.Parent, v), test)}}
}

// FromParents returns a query that goes from the caller's parents down to the via columns of their children, among which are those of
// all the Visible rows. It is nil unless the parents narrow the rows, and an index serves each step.
func (v *View) FromParents() *expr.Select {
	if !v.ParentFiltered() {
		return nil
	}
	child := v.Access.Whole(v.Table)
	q := &expr.Select{Columns: child.Refs(v.ViaKey.Columns), Where: expr.Bool(true)}
	for at := v; at.ParentFiltered(); at, child = at.Parent, at.Parent {
		if !at.ViaKey.Columns[0].Indexed {
			return nil
		}
		q.From, q.Where = at.Parent.Range, expr.All(q.Where, at.Parent.visibleIf(expr.Bool(true)))
		q.Joins = slices.Insert(q.Joins, 0, expr.Join{Range: child.Range, On: On(at.ViaKey, at.Parent, child), Fixed: true})
	}
	return q
}

func (v *View) notDeleted() expr.Expr {
	if v.SoftDelete == nil {
		return expr.Bool(true)
	}
	x := v.Ref(v.SoftDelete)
	unset := expr.CompareStored{X: x, Op: expr.Eq}
	if form := x.Type().Form; form != nil && form.Unit > 0 { // a count that has not begun
		return expr.Any(unset, v.Among([]*catalog.Column{v.SoftDelete}, []value.Value{value.Int(0)}))
	}
	if !x.Type().Kind.IsFlag() {
		return expr.Likely{X: unset}
	}
	return expr.Any(unset, expr.Compare{X: x, Op: expr.Eq, Values: []value.Value{value.Int(0)}})
}

// Filtered reports whether some rows may be out of the caller's scope.
func (v *View) Filtered() bool { return v.Rule.Filters() || v.ParentFiltered() }

// ParentFiltered reports whether some rows may be out of the caller's scope through their parents.
func (v *View) ParentFiltered() bool { return v.Parent != nil && v.Parent.Filtered() }

// HasReadIf reports whether a read_if, here or on a parent, bears on the caller's scope.
func (v *View) HasReadIf() bool { return v.readIf != nil || v.Parent != nil && v.Parent.HasReadIf() }

// TakesOwner reports whether a write may say whose a row is.
func (v *View) TakesOwner() bool {
	return slices.ContainsFunc(v.Rule.Stamps, func(stamp expr.Member) bool { return policy.IsArgument(v.Entity, stamp) })
}

// SoftDeletes reports whether a row can be hidden by a mark on it, or on a parent.
func (v *View) SoftDeletes() bool {
	return v.SoftDelete != nil || v.Parent != nil && v.Parent.SoftDeletes()
}

// InTeam reports whether the rows belong to teams.
func (v *View) InTeam() bool { return v.Rule.InTeam() || v.Parent != nil && v.Parent.InTeam() }

// ErrNeedsTeam is the refusal for reaching the rows from a call that names no team.
func (v *View) ErrNeedsTeam() error {
	return refusal.Invalid.Errorf(`The rows of %s belong to teams, so this call needs "team". Call list_teams to see the slugs.`, v.Entity.Slug)
}

// CheckTeam refuses to follow a relation to rows that none of the caller's own tools would show in the call's team.
func (v *View) CheckTeam() error { return v.checkTeam(v.Access.Readers(v.Entity)) }

func (v *View) checkTeam(tools []*manifest.Tool) error {
	switch needed, denial := v.TeamVerdict(tools); {
	case needed && v.Access.Team == nil:
		return v.ErrNeedsTeam()
	case denial != nil:
		v.Access.Audit(state.Event{Kind: state.Denied, Table: v.Entity.Table, Reason: string(denial.Reason), Detail: denial.Detail})
		return refusal.Denied.Errorf("The rows of %s are closed to you. %s", v.Entity.Slug, denial.Detail)
	}
	return nil
}

// TeamVerdict reports whether the tools show the rows only in a team and, if the call's team admits none of them, why.
func (v *View) TeamVerdict(tools []*manifest.Tool) (needed bool, denial *policy.Denial) {
	a := v.Access
	needed = v.InTeam() || !policy.AnyNeedsNoTeam(a.Manifest, tools)
	if !needed || a.Team == nil {
		return needed, nil
	}
	for _, tool := range tools {
		denial = a.Caller.Admit(a.Team, tool)
		if denial == nil {
			break
		}
	}
	return true, denial
}

// IsReadable reports whether the caller has a tool that shows the rows, in each team that is in reach.
func (v *View) IsReadable() bool {
	a, readers := v.Access, v.Access.Readers(v.Entity)
	if policy.AnyNeedsNoTeam(a.Manifest, readers) {
		return true
	}
	admitted := a.Caller.TeamsFor(readers...)
	return len(a.Teams) > 0 && !slices.ContainsFunc(a.Teams, func(id string) bool { return !slices.Contains(admitted, id) })
}

// ErrNoTeam is the refusal for a call that names no team, of a tool that works only in one.
var ErrNoTeam = refusal.Invalid.Errorf(`"team" is required. Call list_teams to see the slugs of your teams, and ask the user which one.`)
