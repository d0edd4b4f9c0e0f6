package binder

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// relation is a table or a query in a FROM.
type relation struct {
	name     string
	rows     *expr.Range
	location int32
	table    *schema.Table // nil for a query
	outputs  []string      // a query's
	outer    bool          // of a LEFT JOIN
	// merged are the columns that USING has made one with those of a relation before it.
	merged []string
	sought []*catalog.Column // those by whose equality its rows are looked for
}

// column returns the column of a name, or nil.
func (r *relation) column(name string) expr.Expr {
	if r.table == nil {
		if at := slices.IndexFunc(r.outputs, func(output string) bool { return strings.EqualFold(output, name) }); at >= 0 {
			return expr.Output{Range: r.rows, Index: at}
		}
	} else if column := columnOf(r.table, name); column != nil {
		return &expr.Column{Range: r.rows, Column: column, As: r.table.TypeOf(column)}
	}
	return nil
}

func (r *relation) columnNames() []string {
	list := slices.Clone(r.outputs)
	for i := 0; r.table != nil && i < len(r.table.Columns); i++ {
		list = append(list, r.table.Columns[i].Name)
	}
	return list
}

// cte is a query that WITH names. It is bound anew wherever it is used.
type cte struct {
	*ast.CommonTableExpr
	recursive bool
	inReach   []*cte
	// self is set while its recursive part is bound.
	self *relation
}

// with puts the queries of a WITH in reach, and returns what takes them out again.
func (b *binder) with(clause *ast.WithClause) (end func()) {
	before := b.ctes
	for _, n := range clause.GetCtes() {
		c := &cte{CommonTableExpr: n.GetCommonTableExpr(), recursive: clause.Recursive, inReach: b.ctes}
		if c.Ctequery.GetSelectStmt() == nil || c.SearchClause != nil || c.CycleClause != nil {
			b.fail(c.Location, "WITH takes only a SELECT, with no SEARCH or CYCLE.")
			break
		}
		b.ctes = append(slices.Clip(b.ctes), c)
	}
	return func() { b.ctes = before }
}

func (b *binder) from(n *ast.Node, s *expr.Select, f *frame) {
	join := n.GetJoinExpr()
	outer := join.GetJointype() == ast.JoinType_JOIN_LEFT
	switch {
	case join == nil && s.From == nil:
		s.From = b.addRelation(n, f).rows
		return
	case join == nil:
		s.Joins = append(s.Joins, expr.Join{Range: b.addRelation(n, f).rows, On: expr.Bool(true)})
		return
	case join.IsNatural || join.Alias != nil || join.JoinUsingAlias != nil || !outer && join.Jointype != ast.JoinType_JOIN_INNER:
		b.unsupported(join.Rarg, "This join", "Use JOIN or LEFT JOIN, with ON or USING.")
		return
	}
	b.from(join.Larg, s, f)
	left := &frame{relations: slices.Clone(f.relations)}
	right := b.addRelation(join.Rarg, f)
	if b.err != nil {
		return
	}
	right.outer = outer
	var tests []expr.Expr
	if join.Quals != nil {
		tests = append(tests, b.test(join.Quals))
	}
	for _, using := range join.UsingClause {
		name := using.GetString_().GetSval()
		ours, theirs := b.lookUp(left, "", name, right.location), right.column(name)
		if ours == nil || theirs == nil {
			b.fail(right.location, "USING needs a column %s on both sides.", names.Quote(name))
			return
		}
		tests, right.merged = append(tests, b.compare(ours, expr.Eq, theirs, right.location)), append(right.merged, name)
	}
	s.Joins = append(s.Joins, expr.Join{Range: right.rows, On: expr.All(tests...), Outer: outer})
}

// addRelation adds one item of a FROM to a frame, unless it has a fault.
func (b *binder) addRelation(n *ast.Node, f *frame) *relation {
	r, alias := &relation{rows: &expr.Range{}, location: locationOf(n)}, n.GetRangeVar().GetAlias()
	switch table, derived := n.GetRangeVar(), n.GetRangeSubselect(); {
	case table != nil:
		b.findTable(r, table)
	case derived != nil && !derived.Lateral:
		alias = derived.Alias
		b.derive(r, derived.Subquery.GetSelectStmt(), nil)
	default:
		b.unsupported(n, "A function, LATERAL or a join in parentheses after FROM", "")
	}
	r.name = cmp.Or(alias.GetAliasname(), r.name)
	b.rename(r, alias.GetColnames())
	if r.name == "caller" || r.name == "new" || r.name != "" && slices.ContainsFunc(f.relations, func(other *relation) bool { return strings.EqualFold(other.name, r.name) }) {
		b.fail(r.location, "The name %s is taken. Give the table another with AS.", names.Quote(r.name))
	}
	if b.err == nil {
		f.relations = append(f.relations, r)
	}
	return r
}

func (b *binder) rename(r *relation, columns []*ast.Node) {
	if len(columns) > len(r.outputs) {
		b.fail(r.location, "Names can be given only to a query's columns, and no more than it has.")
		return
	}
	r.outputs = slices.Clone(r.outputs)
	for i, name := range columns {
		r.outputs[i] = name.GetString_().GetSval()
	}
}

// findTable lets a subquery read any of the connection's tables but Postern's own.
func (b *binder) findTable(r *relation, table *ast.RangeVar) {
	name := strings.TrimPrefix(table.Schemaname+"."+table.Relname, ".")
	r.name = table.Relname
	for _, c := range slices.Backward(b.ctes) {
		if c.Ctename == name {
			b.useCTE(r, c)
			return
		}
	}
	switch t := b.Schema.Table(name); {
	case t == nil || t.Own:
		var known []string
		for _, live := range b.Schema.Catalog.Tables {
			if !live.Own {
				known = append(known, live.Name)
			}
		}
		b.fail(r.location, "The database has no table %s.%s", names.Quote(name), names.Hint(name, known))
	case t.Unreadable != "":
		b.fail(r.location, "%s cannot be read: %s.", names.Quote(name), t.Unreadable)
	case !table.Inh:
		b.fail(r.location, "ONLY is not supported.")
	default:
		r.table, r.rows.Source, b.Tables = t, expr.Table{Table: t.Table}, append(b.Tables, t)
	}
}

func (b *binder) useCTE(r *relation, c *cte) {
	if c.self != nil {
		if len(b.frames) != 1 || c.self.rows.Source.(*expr.Select).Recursive {
			b.fail(r.location, "A recursive query may name itself once, in the FROM of the part after UNION.")
			return
		}
		query := c.self.rows.Source.(*expr.Select)
		query.Recursive, r.rows.Source, r.outputs = true, expr.Recursion{Query: query}, c.self.outputs
		return
	}
	defer func(before []*cte) { b.ctes = before }(b.ctes)
	b.ctes = c.inReach
	b.derive(r, c.Ctequery.GetSelectStmt(), c)
}

// derive binds a query in FROM, or that of c. Not every database lets one see the rows around it, so none does.
func (b *binder) derive(r *relation, q *ast.SelectStmt, c *cte) {
	defer func(frames []*frame, derived bool) { b.frames, b.derived = frames, derived }(b.frames, b.derived)
	b.frames, b.derived = nil, true
	arms := []*ast.SelectStmt{q}
	if q.Op == ast.SetOperation_SETOP_UNION && q.SortClause == nil && q.LimitCount == nil && q.LimitOffset == nil {
		defer b.with(q.WithClause)()
		arms = unionArms(q)
	}
	var first *expr.Select
	var all []*expr.Select
	for i, arm := range arms {
		s := b.query(arm, r.location, false)
		switch {
		case s == nil:
			return
		case len(arms) > 1 && (s.OrderBy != nil || s.Limit > 0), i > 0 && len(s.Columns) != len(first.Columns):
			b.fail(r.location, "The sides of a UNION need the same number of columns, and no ORDER BY or LIMIT.")
			return
		case i > 0:
			first.Union, first.UnionAll = append(first.Union, s), q.All
		default:
			first, r.rows.Source, r.outputs = s, s, outputNames(arm)
		}
		all = append(all, s)
		if i == 0 && c != nil {
			b.rename(r, c.Aliascolnames)
		}
		if c != nil && c.recursive && i == len(arms)-2 {
			b.unify(all, r.location)
			b.ctes = append(slices.Clip(b.ctes), &cte{CommonTableExpr: c.CommonTableExpr, self: r})
		}
	}
	b.unify(all, r.location)
	if first.Recursive {
		b.widen(first, r.location)
	}
}

// unionArms returns the sides of a run of one kind of UNION.
func unionArms(q *ast.SelectStmt) []*ast.SelectStmt {
	if left := q.Larg; left.Op == q.Op && left.All == q.All && left.WithClause == nil && left.SortClause == nil && left.LimitCount == nil && left.LimitOffset == nil {
		return append(unionArms(left), q.Rarg)
	}
	return []*ast.SelectStmt{q.Larg, q.Rarg}
}

func outputNames(q *ast.SelectStmt) (list []string) {
	for _, target := range q.TargetList {
		name, n := target.GetResTarget().Name, target.GetResTarget().Val
		if parts := slices.Concat(n.GetColumnRef().GetFields(), n.GetFuncCall().GetFuncname()); name == "" && len(parts) > 0 {
			name = parts[len(parts)-1].GetString_().GetSval()
		}
		list = append(list, name)
	}
	return list
}

// unify gives each column of a query one kind on all its sides.
func (b *binder) unify(arms []*expr.Select, at int32) {
	for i := range arms[0].Columns {
		var xs []expr.Expr
		for _, arm := range arms {
			xs = append(xs, arm.Columns[i])
		}
		kind, typed := b.commonKind(xs, at)
		if literal, ok := xs[0].(untyped); !typed && (!ok || literal.literal == 0) {
			b.fail(at, "The type of column %d of this query is not known. Give it one, as in caller.id::integer.", i+1)
		}
		for _, arm := range arms {
			if _, done := arm.Columns[i].(expr.Plain); !done || arm.Columns[i].Type().Kind != kind {
				arm.Columns[i] = expr.Plain{X: b.convert(arm.Columns[i], kind, at)}
			}
		}
	}
}

// widen has the first side of a recursion give the widest type of each kind, which the later ones must fit.
func (b *binder) widen(first *expr.Select, at int32) {
	for i, x := range first.Columns {
		switch x.Type().Kind {
		case value.Integer:
			first.Columns[i] = expr.Plain{X: b.call("+", at, x, integer(0))}
		case value.Text:
			first.Columns[i] = expr.Plain{X: b.call("||", at, x, constantAs(value.String(""), value.Text))}
		default:
		}
	}
}
