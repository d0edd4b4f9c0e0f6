package scope

import (
	"fmt"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/state"
)

// Part is one of the tests that make up Visible.
type Part struct {
	Test expr.Expr
	// Failure says what is so of a row that fails it. If it is a Clause of a read_if, it only says whose.
	Failure string
	Clause  *manifest.Clause
}

var whose = map[expr.Attribute]string{expr.CallerID: "the user's id", expr.CallerUnits: "one of the user's units", expr.CallerTeams: "the call's team"}

// AuditMiss notes that a key found no row in a scope that leaves some out, and what that scope asks. Whether the table
// has the row is not looked up, so neither the event nor the time that it takes can tell.
func (v *View) AuditMiss(key string) {
	if !v.Filtered() && !v.HasReadIf() {
		return
	}
	detail := fmt.Sprintf("the row %s is missing, or %s", key, strings.Join(v.exclusions(), ", or "))
	v.Access.Audit(state.Event{Kind: state.Denied, Table: v.Entity.Table, Reason: string(policy.NoScope), Detail: detail})
}

// exclusions says in which ways a row can be out of the caller's scope.
func (v *View) exclusions() (ways []string) {
	for _, test := range expr.Conjuncts(v.Rule.Where) {
		if failure := v.failureOf(test); failure != "" {
			ways = append(ways, failure)
		}
	}
	if v.Rule.HasReadIf() {
		ways = append(ways, "read_if does not hold")
	}
	if v.Parent != nil {
		for _, way := range v.Parent.exclusions() {
			ways = append(ways, v.viaFailure(way))
		}
	}
	return ways
}

// failureOf says what is so of a row that fails one test of the rule, or "" if that is not about the caller.
func (v *View) failureOf(test expr.Expr) string {
	var columns []string
	for _, member := range expr.Members(test) {
		columns = append(columns, member.Column+" is not "+whose[member.Of])
	}
	return v.Rule.Closed + strings.Join(columns, ", and ")
}

func (v *View) viaFailure(parents string) string {
	return fmt.Sprintf("via %s → %s, %s", v.ViaColumn.Name, v.Parent.Entity.Table, parents)
}

// Parts returns tests that all hold if Visible does, for an operator who asks why it does not.
func (v *View) Parts() (parts []Part) {
	for _, test := range expr.Conjuncts(v.Rule.Where) {
		if failure := v.failureOf(test); failure != "" {
			parts = append(parts, Part{Test: v.bindTree(test, v.Range, nil, nil), Failure: failure})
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
			part.Failure = v.viaFailure(part.Failure)
			parts = append(parts, part)
		}
	}
	return append(parts, Part{Test: v.Visible(), Failure: "it has no parent"})
}
