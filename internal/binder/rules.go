package binder

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/sqlparse"
	"github.com/postern/postern/internal/value"
)

// Decided reports whether the caller alone decides a rule, and if so how. It needs no schema.
func Decided(rule manifest.Rule, c Caller) (truth, decided bool) {
	decided = true
	for _, clause := range rule {
		bound, err := Test(clause, Env{Caller: c})
		if err == nil && expr.Is(bound.X, false) {
			return false, true
		}
		decided = decided && err == nil && expr.Is(bound.X, true)
	}
	return decided, decided
}

// Folded returns SQL as it stands for a caller, with all that is known of them folded in. It is for people to read.
func Folded(clause *manifest.Clause, c Caller) string {
	return clause.Expr.Rewritten(func(n *ast.Node) {
		if n.GetAConst() != nil {
			return
		}
		if test := n.GetAExpr(); sqlparse.Name(test.GetRexpr().GetColumnRef().GetFields()) == "caller.units" && len(c.Units()) > 0 {
			list := &ast.A_ArrayExpr{}
			for _, unit := range c.Units() {
				list.Elements = append(list.Elements, literalOf(untyped{text: value.String(unit)}))
			}
			test.Rexpr = &ast.Node{Node: &ast.Node_AArrayExpr{AArrayExpr: list}}
		}
		b := newBinder(clause, Env{Caller: c})
		if literal := literalOf(b.value(n)); literal != nil && b.err == nil {
			n.Node = literal.Node
		} else if logic := n.GetBoolExpr(); logic != nil && len(logic.Args) > 1 {
			logic.Args = slices.DeleteFunc(logic.Args, func(arg *ast.Node) bool { return arg.GetAConst().GetBoolval() != nil })
			if len(logic.Args) == 1 {
				n.Node = logic.Args[0].Node
			}
		}
	})
}

// literalOf returns a boolean, NULL or one of the caller's values as SQL writes it, and nil for anything else.
func literalOf(x expr.Expr) *ast.Node {
	literal := &ast.A_Const{}
	v, isConstant := constantOf(x)
	_, isUntyped := x.(untyped)
	switch whole, err := strconv.ParseInt(v.String(), 10, 32); {
	case !isConstant:
		return nil
	case v.IsNull():
		literal.Isnull = true
	case x.Type().Kind == value.Boolean:
		literal.Val = &ast.A_Const_Boolval{Boolval: &ast.Boolean{Boolval: v.Int() == 1}}
	case !isUntyped:
		return nil
	case err == nil && strconv.FormatInt(whole, 10) == v.String():
		literal.Val = &ast.A_Const_Ival{Ival: &ast.Integer{Ival: int32(whole)}}
	default:
		literal.Val = &ast.A_Const_Sval{Sval: &ast.String{Sval: v.String()}}
	}
	return &ast.Node{Node: &ast.Node_AConst{AConst: literal}}
}

// Checked is one of a table's expressions, bound for no caller in particular.
type Checked struct {
	*manifest.Clause
	*Bound
	Field   *manifest.Field // nil for a scope's
	IsValue bool
	Err     error
}

// Closes reports whether a fault closes its table. What a field says of a column that is gone guards nothing any more.
func (c Checked) Closes(t *schema.Table) bool {
	return c.Err != nil && (c.Field == nil || t.Column(c.Field.Name) != nil)
}

// Check binds all of a table's rules and values.
func Check(s *schema.Schema, t *schema.Table) (all []Checked) {
	env := Env{Schema: s, Table: t, Rows: &expr.Range{}, Changed: true}
	for clause, f := range t.Entity.Clauses() {
		c := Checked{Clause: clause, Field: f, IsValue: f != nil && slices.Contains([]*manifest.Formula{f.OnCreate, f.OnUpdate, f.Default}, (*manifest.Formula)(clause))}
		switch {
		case !c.IsValue:
			c.Bound, c.Err = Test(clause, env)
		case t.Column(f.Name) == nil:
			c.Bound, c.Err = &Bound{}, &sqlparse.Error{Message: "The table has no column " + names.Quote(f.Name) + "."}
		default:
			c.Bound, c.Err = Value((*manifest.Formula)(clause), t.TypeOf(t.Column(f.Name)), env)
			c.Err = cmp.Or(c.Err, checkOrder(t, f, c))
		}
		all = append(all, c)
	}
	return all
}

// checkOrder refuses a value that reads one which is not worked out by then. They go in the order of their fields.
func checkOrder(t *schema.Table, f *manifest.Field, c Checked) error {
	for _, later := range t.Entity.Fields[slices.Index(t.Entity.Fields, f):] {
		pending := later.OnCreate != nil || later.Default != nil
		if c.Key == "on_update" {
			pending = later.OnUpdate != nil && later != f
		}
		if pending && slices.Contains(c.NewColumns, t.Column(later.Name)) {
			return &sqlparse.Error{Message: "new." + later.Name + " has no value yet. List that field before this one."}
		}
	}
	return nil
}
