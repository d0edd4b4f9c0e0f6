package scope

import (
	"fmt"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
)

// Part is one of the tests that make up Visible.
type Part struct {
	Test expr.Expr
	// Failure says what is so of a row that fails it. If it is a Clause of a read_if, it only says whose.
	Failure string
	Clause  *manifest.Clause
}

var whose = map[expr.Attribute]string{expr.CallerID: "the user's id", expr.CallerUnits: "one of the user's units", expr.CallerTeams: "the call's team"}

// Parts returns tests that all hold if Visible does, for an operator who asks why it does not.
func (v *View) Parts() (parts []Part) {
	for _, test := range expr.Conjuncts(v.Rule.Where) {
		var columns []string
		for _, member := range expr.Members(test) {
			columns = append(columns, member.Column+" is not "+whose[member.Of])
		}
		if columns != nil || v.Rule.Closed != "" {
			parts = append(parts, Part{Test: v.bindTree(test, v.Range, nil, nil), Failure: v.Rule.Closed + strings.Join(columns, ", and ")})
		}
	}
	for i := 0; v.Rule.HasReadIf() && i < len(v.Entity.Scope.ReadIf); i++ {
		clause := v.Entity.Scope.ReadIf[i]
		parts = append(parts, Part{Test: v.ownProbe().Test(clause), Clause: clause})
	}
	if v.SoftDelete != nil {
		parts = append(parts, Part{Test: v.notDeleted(), Failure: v.SoftDelete.Name + " marks it as deleted"})
	}
	if v.Parent != nil {
		for _, part := range v.Parent.Parts() {
			part.Test = expr.Not{X: v.parentIs(expr.Not{X: expr.IsTrue{X: part.Test}})}
			part.Failure = fmt.Sprintf("via %s → %s, %s", v.ViaColumn.Name, v.Parent.Entity.Table, part.Failure)
			parts = append(parts, part)
		}
	}
	return append(parts, Part{Test: v.Visible(), Failure: "it has no parent"})
}
