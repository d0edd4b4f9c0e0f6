package binder

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

func (b *binder) caseOf(n *ast.CaseExpr) expr.Expr {
	var subject expr.Expr
	if n.Arg != nil {
		subject = b.repeated(n.Arg, len(n.Args))
	}
	var tests, results []expr.Expr
	for _, arg := range n.Args {
		when := arg.GetCaseWhen()
		if subject == nil {
			tests = append(tests, b.test(when.Expr))
		} else {
			tests = append(tests, b.compare(subject, expr.Eq, b.value(when.Expr), when.Location))
		}
		results = append(results, b.value(when.Result))
	}
	var otherwise expr.Expr = untyped{}
	if n.Defresult != nil {
		otherwise = b.value(n.Defresult)
	}
	return b.choose(tests, append(results, otherwise), n.Location)
}

// choose returns the result of the first test that holds, or else the last result.
func (b *binder) choose(tests, results []expr.Expr, at int32) expr.Expr {
	if slices.ContainsFunc(results, isInterval) {
		return b.partwise(results, at, func(parts []expr.Expr) expr.Expr { return b.choose(tests, parts, at) })
	}
	kind, typed := b.commonKind(results, at)
	var whens []expr.When
	otherwise := results[len(tests)]
	for i, test := range tests {
		test = expr.NullAsFalse(test)
		if expr.Is(test, true) {
			otherwise = results[i]
			break
		}
		if !expr.Is(test, false) {
			whens = append(whens, expr.When{Test: test, Then: results[i]})
		}
	}
	switch {
	case !typed && len(whens) == 0:
		return otherwise
	case !typed && slices.ContainsFunc(results, isUnknown):
		return unknown{}
	case len(whens) == 0:
		return b.convert(otherwise, kind, at)
	}
	for i := range whens {
		whens[i].Then = b.convert(whens[i].Then, kind, at)
	}
	return expr.Case{Whens: whens, Else: b.convert(otherwise, kind, at)}
}

func (b *binder) coalesce(xs []expr.Expr, at int32) expr.Expr {
	if slices.ContainsFunc(xs, isInterval) {
		return b.coalesceIntervals(xs, at)
	}
	kind, typed := b.commonKind(xs, at)
	var kept expr.Coalesce
	for _, x := range xs {
		if typed {
			x = b.convert(x, kind, at)
		}
		v, isConstant := constantOf(x)
		if !isConstant || !v.IsNull() {
			kept = append(kept, x)
		}
		if isConstant && !v.IsNull() {
			break
		}
	}
	switch {
	case len(kept) == 0 && typed:
		return constantAs(value.Value{}, kind)
	case len(kept) == 0:
		return untyped{}
	case len(kept) == 1 || !typed: // then it is a constant, or unknown
		return kept[0]
	}
	return kept
}

// extreme binds GREATEST or LEAST, which pass over NULLs.
func (b *binder) extreme(n *ast.MinMaxExpr) expr.Expr {
	op := expr.Ge
	if n.Op == ast.MinMaxOp_IS_LEAST {
		op = expr.Le
	}
	xs := make([]expr.Expr, len(n.Args))
	for i, arg := range n.Args {
		xs[i] = b.repeated(arg, 3*len(xs))
	}
	tests := make([]expr.Expr, len(xs)-1)
	for i := range tests {
		tests[i] = expr.Negate(b.isNull(xs[i]))
		for j := i + 1; j < len(xs) && b.size <= maxSize; j++ {
			tests[i] = expr.All(tests[i], expr.Any(b.isNull(xs[j]), b.compare(xs[i], op, xs[j], n.Location)))
		}
	}
	return b.choose(tests, xs, n.Location)
}
