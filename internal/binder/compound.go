package binder

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
)

// cte is a query that WITH names. It is bound anew wherever it is used.
type cte struct {
	*ast.CommonTableExpr
	recursive bool
	// What is in reach where it stands.
	ctes   []*cte
	frames []*frame
	macro  *macro
	// self is its first part, while the recursive one is bound.
	self *query
	// shuffled is set once it has been used, if it has random().
	shuffled bool
}

// with puts the queries of a WITH in reach, and returns what takes them out again.
func (b *binder) with(clause *ast.WithClause) (end func()) {
	before := b.ctes
	for _, n := range clause.GetCtes() {
		c := &cte{CommonTableExpr: n.GetCommonTableExpr(), recursive: clause.Recursive, ctes: b.ctes, frames: b.frames, macro: b.macro}
		if c.Ctequery.GetSelectStmt() == nil || c.SearchClause != nil || c.CycleClause != nil {
			b.fail(c.Location, "WITH takes only a SELECT, with no SEARCH or CYCLE.")
			break
		}
		b.ctes = append(slices.Clip(b.ctes), c)
	}
	return func() { b.ctes = before }
}

func (b *binder) useCTE(c *cte, at int32) *relation {
	if c.self != nil {
		return b.recurse(c, at)
	}
	if c.shuffled {
		b.fail(at, "A query of a WITH that has random() can be used only once.")
	}
	defer func(before int) { c.shuffled = b.shuffles > before }(b.shuffles)
	ctes, frames, macro := b.ctes, b.frames, b.macro
	b.ctes, b.frames, b.macro = c.ctes, c.frames, c.macro
	q := b.queryOf(c.Ctequery.GetSelectStmt(), at, c)
	b.ctes, b.frames, b.macro = ctes, frames, macro
	if q == nil {
		return nil
	}
	if q.reach < q.depth {
		b.reached(q.reach)
	}
	r := b.derive(q)
	r.name = c.Ctename
	b.rename(r.columns, c.Aliascolnames, at)
	return r
}

// recurse returns the rows that a recursive query has found in its last step.
func (b *binder) recurse(c *cte, at int32) *relation {
	if len(b.frames) != c.self.depth+1 || c.self.Recursive {
		b.fail(at, "A recursive query may name itself once, in the FROM of the part after UNION.")
		return nil
	}
	c.self.Recursive = true
	r := &relation{name: c.Ctename, rows: &expr.Range{Source: expr.Recursion{Query: c.self.Select}}}
	for i, output := range c.self.outputs {
		r.columns = append(r.columns, &column{name: output.name, x: expr.Output{Range: r.rows, Index: i}})
	}
	b.rename(r.columns, c.Aliascolnames, at)
	return r
}

// maxArms is fewer than SQLite takes.
const maxArms = 400

// arms returns the sides of a run of one set operation, or the rows of VALUES as SELECTs.
func arms(q *ast.SelectStmt) (all []*ast.SelectStmt) {
	for _, row := range q.ValuesLists {
		arm := &ast.SelectStmt{Op: ast.SetOperation_SETOP_NONE}
		for i, n := range row.GetList().GetItems() {
			arm.TargetList = append(arm.TargetList, &ast.Node{Node: &ast.Node_ResTarget{ResTarget: &ast.ResTarget{Name: fmt.Sprint("column", i+1), Val: n}}})
		}
		all = append(all, arm)
	}
	switch left := q.Larg; {
	case left == nil:
		return all
	case left.Op == q.Op && left.All == q.All && left.WithClause == nil && left.SortClause == nil && left.LimitCount == nil && left.LimitOffset == nil:
		return append(arms(left), q.Rarg)
	}
	return []*ast.SelectStmt{q.Larg, q.Rarg}
}

// compound binds a set operation or VALUES, without its order. c is nil unless it is that query of a WITH.
func (b *binder) compound(q *ast.SelectStmt, at int32, c *cte) *relation {
	op, sides := expr.UnionAll, arms(q)
	if q.ValuesLists == nil {
		op = expr.SetOp(strings.TrimPrefix(q.Op.String(), "SETOP_") + map[bool]string{true: " ALL"}[q.All])
	}
	if q.All && op != expr.UnionAll {
		b.need(expr.SetOpAll, at, "Leave out ALL, or compare counts.")
	}
	if len(sides) > maxArms {
		b.fail(at, "VALUES and a set operation take at most %d parts.", maxArms)
	}
	defer func(before []*cte) { b.ctes = before }(b.ctes)
	var all []*query
	opened := b.opened()
	for i, side := range sides {
		if c != nil && c.recursive && q.Op == ast.SetOperation_SETOP_UNION && i == len(sides)-1 {
			b.unify(all, op, at)
			b.ctes = append(slices.Clip(b.ctes), &cte{CommonTableExpr: c.CommonTableExpr, self: all[0]})
		}
		arm := b.query(side, at)
		switch {
		case arm == nil:
			return nil
		case i > 0 && len(arm.outputs) != len(all[0].outputs):
			b.fail(at, "Each part of a set operation or VALUES needs the same number of columns.")
			return nil
		case i > 0 && all[0].Recursive:
			b.checkStep(all[0], arm, at)
		case arm.isCut():
			arm = over(b.derive(arm), arm)
		}
		all = append(all, arm)
	}
	b.unify(all, op, at)
	if b.err != nil {
		return nil
	}
	return b.combine(all, op, b.opened() > opened)
}

// checkStep refuses a recursive part that not every database can repeat.
func (b *binder) checkStep(first, step *query, at int32) {
	isRecursion := func(join expr.Join) bool {
		_, ok := join.Range.Source.(expr.Recursion)
		return ok && !join.Outer
	}
	if step.isCut() || step.isGrouped() || step.windowed || step.Distinct || !step.IsLeftDeep() || !slices.ContainsFunc(step.AllJoins(), isRecursion) {
		b.fail(at, "The recursive part of a query cannot have groups, windows, DISTINCT or LIMIT, nor itself on the far side of an outer join.")
	}
	for i, output := range step.outputs {
		if kind, typed := kindOf(output.x); typed && i < len(first.Columns) && !widens(kind, first.Columns[i].Type().Kind) {
			b.fail(at, "Column %d of the recursive query starts as %s, and then is %s. Cast it in the first part.", i+1, first.Columns[i].Type().Kind, kind)
		}
	}
}

// unify gives the arms their Columns, each of one kind in them all.
func (b *binder) unify(arms []*query, op expr.SetOp, at int32) {
	columns := make([][]expr.Expr, len(arms)) // a recursive part has the types of the first one's present Columns
	add := func(i int, xs []expr.Expr) {
		kind, _ := b.commonKind(xs, at)
		b.checkTyped(xs, i, at)
		if op != expr.UnionAll && !kind.IsOrdered() {
			b.notComparable(kind, at)
		}
		keepsOrder := !arms[0].Recursive && uniteAsStored(xs)
		for j := range arms {
			if keepsOrder {
				columns[j] = append(columns[j], expr.SortKey{X: xs[j]})
				continue
			}
			x := b.convert(xs[j], kind, at)
			if widen := function.Widen(kind); widen != nil && arms[0].Recursive { // the later steps must fit the first
				x = expr.Call{Fn: widen, Args: []expr.Expr{x}}
			}
			columns[j] = append(columns[j], expr.SortKey{X: expr.Plain{X: x}})
		}
	}
	for i := range arms[0].outputs {
		xs := make([]expr.Expr, len(arms))
		for j, arm := range arms {
			xs[j] = b.clear(arm.outputs[i].x, arm.outputs[i].node)
		}
		if !slices.ContainsFunc(xs, isInterval) {
			add(i, xs)
			continue
		}
		months, micros := b.split(xs, at)
		if arms[0].Recursive || !allZero(months) {
			b.fail(at, "An interval with months, or in a recursion, cannot be a column here. Use extract(epoch FROM …).")
		}
		add(i, micros)
		arms[0].outputs[i].x = b.asInterval(xs[0], at)
	}
	for j, arm := range arms {
		arm.Columns = columns[j]
	}
}

// checkTyped refuses a column that has nothing but a caller's values, whose type only their use would tell.
func (b *binder) checkTyped(xs []expr.Expr, i int, at int32) {
	isCallers := func(x expr.Expr) bool {
		literal, isUntyped := x.(untyped)
		return isUnknown(x) || isUntyped && literal.literal == 0
	}
	if b.statement == nil && !slices.ContainsFunc(xs, func(x expr.Expr) bool { return !isCallers(x) }) {
		b.fail(at, "The type of column %d of this query is not known. Give it one, as in caller.id::integer.", i+1)
	}
}

// combine returns the relation of some unified arms.
func (b *binder) combine(arms []*query, op expr.SetOp, readsTables bool) *relation {
	first := arms[0]
	r := &relation{rows: &expr.Range{Source: first.Select}}
	first.SetOp = op
	for _, arm := range arms {
		b.checkReach(arm)
		if arm != first {
			first.Arms = append(first.Arms, arm.Select)
		}
	}
	for i, output := range first.outputs {
		var x expr.Expr = expr.Output{Range: r.rows, Index: i}
		all := make([]expr.Expr, len(arms))
		for j, arm := range arms {
			all[j] = arm.Columns[i]
		}
		b.remember(x.(expr.Output), b.shapeOf(expr.Coalesce(all)))
		if isInterval(output.x) {
			x = interval{months: integer(0), micros: x}
		}
		r.columns = append(r.columns, &column{name: output.name, x: x})
	}
	if first.Recursive && !readsTables { // it has the order of its steps, and may have no end
		return r
	}
	r.order = sync.OnceValue(func() (terms []expr.Term) {
		if op == expr.UnionAll && !first.Recursive {
			terms = []expr.Term{{X: expr.Output{Range: r.rows, Index: len(first.Columns)}}}
			for i, arm := range arms {
				arm.Columns = append(arm.Columns, expr.Plain{X: integer(int64(i))})
			}
		}
		return append(terms, b.orderByAll(r.columns)...)
	})
	return r
}
