package binder

import (
	"cmp"
	"sync"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/sqlparse"
)

// query is a bound SELECT. Whoever uses it makes its Columns, of its outputs.
type query struct {
	*expr.Select
	outputs []*column
	// sort is the order that it asks for, and ties returns the terms that settle the rest.
	sort []expr.Term
	ties func() []expr.Term
	// depth is that of its frame, and reach that of the outermost which it uses.
	depth, reach int
	windowed     bool
	at           int32
}

func (q *query) isCut() bool     { return q.Limit != 0 || q.Offset > 0 }
func (q *query) isGrouped() bool { return q.Aggregated || q.GroupBy != nil }

// maxOutputs is the most columns of a SELECT.
const maxOutputs = 400

// query binds any SELECT, or returns nil if it has a fault or the schema is not known.
func (b *binder) query(q *ast.SelectStmt, at int32) *query { return b.queryOf(q, at, nil) }

// queryOf is query for one that may be that of a WITH.
func (b *binder) queryOf(stmt *ast.SelectStmt, at int32, c *cte) *query {
	defer b.leave()
	if stmt.IntoClause != nil || stmt.LockingClause != nil {
		b.fail(at, "INTO and FOR UPDATE are not supported: a query only reads.")
	}
	if !b.enter() || b.Schema == nil && b.statement == nil || b.err != nil {
		return nil
	}
	defer b.with(stmt.WithClause)()
	q := &query{Select: &expr.Select{Where: expr.Bool(true)}, depth: len(b.frames), at: at}
	f, end := b.push()
	defer end()
	if stmt.Op == ast.SetOperation_SETOP_NONE && stmt.ValuesLists == nil {
		b.rows(stmt, q)
	} else if r := b.compound(stmt, at, c); r != nil {
		f.relations, q.From, q.outputs, f.aliases = []*relation{r}, r.rows, r.columns, r.columns
	}
	if b.err != nil {
		return nil
	}
	q.ties = func() []expr.Term { return b.tiesOf(f) }
	q = b.arrange(stmt, q)
	b.trapUnindexed(f)
	if b.err != nil {
		return nil
	}
	return q
}

// rows binds a plain SELECT, up to its order.
func (b *binder) rows(stmt *ast.SelectStmt, q *query) {
	f := b.top()
	b.fromList(stmt.FromClause, q.Select)
	if b.err != nil {
		return
	}
	if stmt.WhereClause != nil {
		q.Where = expr.NullAsFalse(b.test(stmt.WhereClause))
	}
	targets := b.targets(stmt.TargetList)
	b.groupBy(stmt.GroupClause, targets, q.Select)
	f.afterGroups, f.takesWindows, f.windows = true, true, stmt.WindowClause
	for _, t := range targets {
		before := b.size
		output := &column{name: t.name, node: t.node}
		if t.node == nil {
			output.x = b.use(q.depth, t.relation, t.column, q.at)
		} else {
			output.x = b.output(t.node)
		}
		if column, ok := output.x.(*expr.Column); ok && b.relationOf(column) != nil && b.relationOf(column).outer {
			b.outerJoined = append(b.outerJoined, column)
		}
		output.size = b.size - before
		q.outputs = append(q.outputs, output)
	}
	f.aliases = q.outputs
	if stmt.HavingClause != nil {
		f.takesWindows = false
		q.Having = expr.NullAsFalse(b.test(stmt.HavingClause))
		f.takesWindows = true
	}
}

// target is an output that is yet to be bound: a node, or a column that * stands for.
type target struct {
	name     string
	node     *ast.Node
	relation *relation
	column   *column
}

func (b *binder) targets(list []*ast.Node) (all []target) {
	for _, item := range list {
		n := item.GetResTarget().Val
		if !isStar(n.GetColumnRef()) {
			all = append(all, target{name: cmp.Or(item.GetResTarget().Name, b.nameOf(n), "?column?"), node: n})
			continue
		}
		table, _ := splitName(n.GetColumnRef())
		found := false
		for _, r := range b.top().relations {
			for _, c := range r.columns {
				if table == "" && !c.merged || table != "" && r.isNamed(table) {
					all, found = append(all, target{name: c.name, relation: r, column: c}), true
				}
			}
		}
		if !found {
			b.fail(locationOf(n), "This * stands for no table of the query.")
		}
		b.size += len(all)
		if len(all) > maxOutputs {
			break
		}
	}
	if len(all) > maxOutputs {
		b.fail(-1, "A SELECT may have at most %d columns.", maxOutputs)
		return nil
	}
	return all
}

// nameOf returns the name that PostgreSQL gives an output, but with a column's own letter case, or "".
func (b *binder) nameOf(n *ast.Node) string {
	switch node := n.GetNode().(type) {
	case *ast.Node_ColumnRef:
		table, name := splitName(node.ColumnRef)
		if _, _, c := b.resolve(table, name, node.ColumnRef.Location); c != nil {
			return c.name
		}
		return name
	case *ast.Node_FuncCall:
		return lastPart(sqlparse.Name(node.FuncCall.Funcname))
	case *ast.Node_TypeCast:
		return cmp.Or(b.nameOf(node.TypeCast.Arg), sqlparse.Name(node.TypeCast.TypeName.Names))
	case *ast.Node_CoalesceExpr:
		return "coalesce"
	case *ast.Node_CaseExpr:
		return "case"
	}
	return ""
}

// over returns a query of all of a relation, which stands where another did.
func over(r *relation, inner *query) *query {
	return &query{
		Select: &expr.Select{From: r.rows, Where: expr.Bool(true)}, outputs: r.columns, ties: r.order,
		depth: inner.depth, reach: inner.reach, at: inner.at,
	}
}

func (b *binder) checkReach(q *query) {
	if q.reach < q.depth {
		b.need(expr.OuterReference, q.at, "Work the inner query out for all rows, and join it.")
	}
}

// derive returns the relation of a query in FROM.
func (b *binder) derive(q *query) *relation {
	b.checkReach(q)
	r := &relation{rows: &expr.Range{Source: q.Select}}
	export := func(x expr.Expr) expr.Expr {
		output := expr.Output{Range: r.rows, Index: len(q.Columns)}
		b.remember(output, b.shapeOf(x))
		q.Columns = append(q.Columns, b.selected(q, x))
		return output
	}
	for i, output := range q.outputs {
		b.checkTyped([]expr.Expr{output.x}, i, q.at)
		r.columns = append(r.columns, &column{name: output.name, x: b.eachPart(output.x, export), node: output.node})
	}
	r.order = sync.OnceValue(func() []expr.Term {
		if q.Distinct {
			return b.orderByAll(r.columns)
		}
		terms := q.order()
		for i := range terms {
			terms[i].X = export(terms[i].X)
		}
		return terms
	})
	return r
}

// selected returns what a query selects for a value. A column stays bare, so that an outer test can use its index.
func (b *binder) selected(q *query, x expr.Expr) expr.Expr {
	switch _, isPlain := x.(expr.Plain); {
	case q.Distinct:
		return b.keyOf(x, q.at)
	case isPlain || ColumnBehind(x) != nil:
		return x
	}
	return expr.Plain{X: b.settle(x)}
}

// eachPart returns a value with each of the nodes that make it up replaced.
func (b *binder) eachPart(x expr.Expr, replace func(expr.Expr) expr.Expr) expr.Expr {
	switch x := x.(type) {
	case masked:
		x.x = replace(x.x)
		if x.unmaskIf != nil {
			x.unmaskIf = replace(x.unmaskIf)
		}
		return x
	case interval:
		return b.partwise([]expr.Expr{x}, 0, func(parts []expr.Expr) expr.Expr { return replace(parts[0]) })
	}
	return replace(x)
}

// ColumnBehind returns the column whose stored values x has, or nil.
func ColumnBehind(x expr.Expr) *expr.Column {
	switch x := x.(type) {
	case *expr.Column:
		return x
	case expr.Output:
		return ColumnBehind(x.Selected())
	case expr.SortKey:
		return ColumnBehind(x.X)
	case expr.Aggregate:
		if x.Fn == expr.Min || x.Fn == expr.Max || x.Fn == expr.Shared {
			return ColumnBehind(x.X)
		}
	}
	return nil
}
