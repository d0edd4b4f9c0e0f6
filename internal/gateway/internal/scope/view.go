package scope

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// View is a table as one caller meets it at one place in a statement.
type View struct {
	*schema.Table
	Access *Access
	Range  *expr.Range
	Fields []Field // the visible ones
	Rule   policy.Rule
	// Parent, unless nil, is the table whose scope the rows share, through ViaKey.
	Parent *View
	ViaKey *schema.ForeignKey
	// Bypass is set if the caller's level lifts a filter, here or on a parent.
	Bypass bool
	// RuleColumns are those of its own that the rule reads.
	RuleColumns []*catalog.Column
	// Known are tests that each of its rows passes, if that bears on the answer.
	Known []expr.Expr

	teams  []string  // those that were in reach when it was opened
	readIf expr.Expr // on Range
}

// Open returns the caller's view of an entity.
func (a *Access) Open(e *manifest.Entity) (*View, error) {
	v, err := a.OpenUnaudited(e)
	if err == nil {
		v.AuditBypass()
	}
	return v, err
}

// OpenUnaudited is Open for a table none of whose rows may come to be shown.
func (a *Access) OpenUnaudited(e *manifest.Entity) (*View, error) {
	t, err := a.Schema.Usable(e)
	if err != nil {
		return nil, err
	}
	v, err := a.bind(t, policy.RuleOf(a.Manifest, a.Caller, e, a.Teams))
	if err != nil {
		return nil, err
	}
	return v, v.bindFields()
}

// OpenUnscoped is Open with no row rule, for the operator, who holds the database's credentials anyway.
func (a *Access) OpenUnscoped(e *manifest.Entity) (*View, error) {
	t, err := a.Schema.Usable(e)
	if err != nil {
		return nil, err
	}
	v := a.Whole(t)
	return v, v.bindFields()
}

// AuditBypass notes that the caller's level has freed rows from a filter, if it has.
func (v *View) AuditBypass() {
	if v.Bypass {
		v.Access.Audit(state.Event{Kind: state.ScopeBypass, Table: v.Entity.Table})
	}
}

// Whole returns a view with no fields and no rule, for checks whose rows the caller never sees.
func (a *Access) Whole(t *schema.Table) *View {
	return &View{Table: t, Access: a, Range: &expr.Range{Source: expr.Table{Table: t.Table}}, Rule: policy.Rule{Where: expr.Bool(true)}, teams: a.Teams}
}

// Referenced returns a view, with no fields, of the table that a foreign key names. One that the manifest never
// mentions has no rule to apply.
func (a *Access) Referenced(t *schema.Table) (*View, error) {
	if !t.Listed {
		return a.Whole(t), nil
	}
	return a.bind(t, policy.RuleOf(a.Manifest, a.Caller, t.Entity, a.Teams))
}

// OfTeam returns a view, with no fields, of those parents of a view's rows that are in the teams in reach. The caller
// need not be able to read them.
func (a *Access) OfTeam(v *View, fk *schema.ForeignKey) (*View, error) {
	var teamColumn, via string
	if theirs := fk.Parent.Entity.Scope; theirs != nil {
		teamColumn, via = theirs.TeamColumn, theirs.Via
	}
	if ours := v.Entity.Scope; ours != nil {
		if at := slices.Index(fk.Columns, v.Named(ours.TeamColumn)); at >= 0 {
			teamColumn = fk.ParentColumns[at].Name
		}
	}
	return a.quiet(policy.Local(a.Manifest), a.Teams).bind(fk.Parent, policy.TeamRule(teamColumn, via, a.Teams))
}

// TeamOnly returns a view, with no fields, of all of the table's rows that are in the teams in reach.
func (v *View) TeamOnly() (*View, error) {
	return v.Access.quiet(policy.Local(v.Access.Manifest), v.teams).Referenced(v.Table)
}

// bind returns a view with a rule and no fields. It fails if a column that the rule needs is gone, so that a rule
// is never dropped.
func (a *Access) bind(t *schema.Table, rule policy.Rule) (*View, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	v := a.Whole(t)
	v.Rule, v.Bypass = rule, rule.Bypass
	for _, member := range expr.Members(rule.Where) {
		column, err := t.Require(member.Column)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(v.RuleColumns, column) {
			v.RuleColumns = append(v.RuleColumns, column)
		}
	}
	if rule.HasParent() {
		key, err := t.Via()
		if err != nil {
			return nil, err
		}
		parent, err := a.bind(key.Parent, policy.RuleOf(a.Manifest, a.Caller, key.Parent.Entity, a.Teams))
		if err != nil {
			return nil, err
		}
		v.Parent, v.ViaKey, v.Bypass = parent, key, v.Bypass || parent.Bypass
	}
	if !rule.HasReadIf() {
		return v, nil
	}
	p := v.ownProbe()
	v.readIf = p.ReadIf()
	a.noteReadRule(p, v.readIf, false)
	return v, p.Err
}

// Ref returns any column of the table.
func (v *View) Ref(column *catalog.Column) expr.Expr {
	return &expr.Column{Range: v.Range, Column: column, As: v.TypeOf(column)}
}

// Refs is Ref for each column.
func (v *View) Refs(columns []*catalog.Column) []expr.Expr {
	nodes, refs := make([]expr.Column, len(columns)), make([]expr.Expr, len(columns))
	for i, column := range columns {
		nodes[i] = expr.Column{Range: v.Range, Column: column, As: v.TypeOf(column)}
		refs[i] = &nodes[i]
	}
	return refs
}

// Among returns the test that some columns hold one of the lists of stored values.
func (v *View) Among(columns []*catalog.Column, rows ...[]value.Value) expr.Among {
	return expr.Among{Xs: v.Refs(columns), Rows: rows}
}

// On returns the test that a row of child names a row of parent. The parent's column comes first, so that the
// database compares as it would to enforce the key.
func On(fk *schema.ForeignKey, parent, child *View) expr.Expr { return on(fk, parent.Ref, child.Ref) }

// OnShown is On for a relation that the caller follows, in which a withheld cell names no row, and nor does null_as.
func OnShown(fk *schema.ForeignKey, parent, child *View) expr.Expr {
	test := on(fk, parent.Shown, child.Shown)
	for _, column := range fk.Columns {
		if child.TypeOf(column).NullAs != nil {
			test = expr.All(test, expr.Compare{X: child.Ref(column), Op: expr.NotNull})
		}
	}
	return test
}

func on(fk *schema.ForeignKey, parent, child func(*catalog.Column) expr.Expr) expr.Expr {
	tests := make([]expr.Expr, len(fk.Columns))
	for i := range tests {
		tests[i] = expr.Equal{Left: parent(fk.ParentColumns[i]), Right: child(fk.Columns[i])}
	}
	return expr.All(tests...)
}
