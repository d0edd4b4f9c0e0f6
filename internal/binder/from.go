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
	"github.com/postern/postern/internal/sqlparse"
)

// relation is a table or a query in a FROM, or the columns that a join's USING has merged.
type relation struct {
	name, title string // title is the table's own name
	rows        *expr.Range
	location    int32
	columns     []*column
	// key holds those that tell a table's rows apart, if an agent may use them all.
	key []*column
	// order, unless nil, returns terms that put its rows in one order whatever the database holds besides.
	order func() []expr.Term
	outer bool // a join may make its columns NULL

	table  *schema.Table     // in a rule
	sought []*catalog.Column // those by whose equality its rows are looked for
}

// column is a column of a relation, or an output of a query.
type column struct {
	name   string
	x      expr.Expr
	field  *Field    // nil unless it is a resource's own
	merged bool      // by USING, so that its bare name is another's
	node   *ast.Node // an output's, unless it comes from *
	size   int       // of an output
}

func (r *relation) isNamed(table string) bool { return strings.EqualFold(r.name, lastPart(table)) }

func tableRelation(t *schema.Table, rows *expr.Range) *relation {
	r := &relation{name: t.Name, title: t.Name, table: t, rows: rows, columns: make([]*column, len(t.Columns))}
	for i, c := range t.Columns {
		r.columns[i] = &column{name: c.Name, x: &expr.Column{Range: rows, Column: c, As: t.TypeOf(c)}}
	}
	return r
}

// need refuses what the database lacks. A rule may use only what they all have.
func (b *binder) need(feature expr.Feature, at int32, instead string) {
	switch {
	case b.statement == nil && feature == expr.OuterReference:
		b.fail(at, "A query after FROM or WITH cannot use the row, or an outer query's. Test that outside it.")
	case b.statement == nil:
		b.fail(at, "A rule cannot have %s. A view can hold any SQL.", feature)
	case !slices.Contains(b.statement.Features, feature):
		b.fail(at, "This database cannot run %s. %s", feature, instead)
	}
}

// fromList binds the items of a FROM.
func (b *binder) fromList(items []*ast.Node, s *expr.Select) {
	for _, item := range items {
		switch joined := b.from(item); {
		case s.From == nil:
			s.From, s.Joins = joined.From, joined.Joins
		case (&expr.Select{Joins: joined.Joins}).IsLeftDeep():
			s.Joins = append(append(s.Joins, expr.Join{Range: joined.From, On: expr.Bool(true)}), joined.Joins...)
		default:
			s.Joins = append(s.Joins, expr.Join{Range: asRange(joined), On: expr.Bool(true)})
		}
	}
}

func asRange(joined expr.Joined) *expr.Range {
	if joined.Joins == nil {
		return joined.From
	}
	return &expr.Range{Source: joined}
}

func (b *binder) from(n *ast.Node) expr.Joined {
	defer b.leave()
	join, f := n.GetJoinExpr(), b.top()
	switch {
	case !b.enter():
		return expr.Joined{From: &expr.Range{}}
	case join == nil:
		return expr.Joined{From: b.addRelation(n).rows}
	case join.Alias != nil || join.JoinUsingAlias != nil:
		b.unsupported(n, "A name for a join", "Use the names of its tables.")
	}
	start := len(f.relations)
	joined := b.from(join.Larg)
	middle := len(f.relations)
	full := join.Jointype == ast.JoinType_JOIN_FULL
	added := expr.Join{Range: asRange(b.from(join.Rarg)), Outer: full || join.Jointype == ast.JoinType_JOIN_LEFT, Right: full || join.Jointype == ast.JoinType_JOIN_RIGHT}
	if full {
		b.need(expr.FullJoin, locationOf(join.Rarg), "Join a LEFT JOIN and the other table's unmatched rows with UNION ALL.")
	}
	if b.err != nil {
		return joined
	}
	added.On = b.using(join, added, start, middle)
	if join.Quals != nil {
		added.On = expr.NullAsFalse(b.test(join.Quals))
	}
	right := f.relations[len(f.relations)-1]
	if right.rows == added.Range && !added.Right && right.isFoundByKey(added.On) {
		right.order = nil // the rows before it decide
	}
	joined.Joins = append(joined.Joins, added)
	return joined
}

// isFoundByKey reports whether a test makes each column of a table's key equal to another table's column.
func (r *relation) isFoundByKey(test expr.Expr) bool {
	return r.key != nil && !slices.ContainsFunc(r.key, func(c *column) bool {
		return !slices.ContainsFunc(expr.Conjuncts(test), func(part expr.Expr) bool {
			equal, _ := part.(expr.Comparison)
			left, right := ColumnBehind(equal.Left), ColumnBehind(equal.Right)
			return equal.Op == expr.Eq && left != nil && right != nil && left.Range != right.Range && (isSameColumn(equal.Left, c.x) || isSameColumn(equal.Right, c.x))
		})
	})
}

// using marks the sides of a join, which start at two places of the frame, and returns the test of its USING.
func (b *binder) using(join *ast.JoinExpr, kind expr.Join, start, middle int) expr.Expr {
	f, at := b.top(), locationOf(join.Rarg)
	left, right := f.relations[start:middle], f.relations[middle:]
	var shared []string
	for _, name := range join.UsingClause {
		shared = append(shared, name.GetString_().GetSval())
	}
	for _, r := range left {
		r.outer = r.outer || kind.Right
		for i := 0; join.IsNatural && i < len(r.columns); i++ {
			if _, theirs := b.lookUp(right, "", r.columns[i].name, at); theirs != nil && !r.columns[i].merged {
				shared = append(shared, r.columns[i].name)
			}
		}
	}
	for _, r := range right {
		r.outer = r.outer || kind.Outer
	}
	merged, tests := &relation{}, []expr.Expr{}
	for _, name := range shared {
		ourTable, ours := b.lookUp(left, "", name, at)
		theirTable, theirs := b.lookUp(right, "", name, at)
		if ours == nil || theirs == nil {
			return b.fail(at, "USING needs a column %s on both sides.", names.Quote(name))
		}
		depth := len(b.frames) - 1
		x, y := b.clear(b.use(depth, ourTable, ours, at), join.Rarg), b.clear(b.use(depth, theirTable, theirs, at), join.Rarg)
		tests, ours.merged, theirs.merged = append(tests, b.compare(x, expr.Eq, y, at)), true, true
		if kind.Right && kind.Outer {
			x = b.coalesce([]expr.Expr{x, y}, at)
			b.size *= 2 // each such join doubles the column of the last
		} else if kind.Right {
			x = y
		}
		merged.columns = append(merged.columns, &column{name: ours.name, x: x})
	}
	if shared != nil {
		f.relations = slices.Insert(f.relations, start, merged)
	}
	return expr.All(tests...)
}

// addRelation adds one item of a FROM to the innermost frame, unless it has a fault.
func (b *binder) addRelation(n *ast.Node) *relation {
	f, at := b.top(), locationOf(n)
	var r *relation
	var alias *ast.Alias
	switch item := n.Node.(type) {
	case *ast.Node_RangeVar:
		r, alias = b.findTable(item.RangeVar), item.RangeVar.Alias
	case *ast.Node_RangeSubselect:
		alias = item.RangeSubselect.Alias
		r = b.fromQuery(item.RangeSubselect.Lateral, at, func() *query { return b.query(item.RangeSubselect.Subquery.GetSelectStmt(), at) })
	case *ast.Node_RangeFunction:
		alias = item.RangeFunction.Alias
		r = b.fromQuery(true, at, func() *query { return b.series(n, item.RangeFunction) })
	default:
		b.unsupported(n, "This item after FROM", "")
	}
	if b.err != nil {
		return &relation{rows: &expr.Range{}}
	}
	r.name, r.location = cmp.Or(alias.GetAliasname(), r.name), at
	b.rename(r.columns, alias.GetColnames(), at)
	if b.statement == nil && (r.name == "caller" || r.name == "new") ||
		r.name != "" && slices.ContainsFunc(f.relations, func(other *relation) bool { return strings.EqualFold(other.name, r.name) }) {
		b.fail(at, "The name %s is taken. Give the table another with AS.", names.Quote(r.name))
	}
	f.relations = append(f.relations, r)
	return r
}

// fromQuery binds a query in FROM. Only a lateral one sees the items before it.
func (b *binder) fromQuery(lateral bool, at int32, bind func() *query) *relation {
	f := b.top()
	hits := f.hits
	f.hidden = !lateral
	q := bind()
	f.hidden = false
	if f.hits > hits {
		b.need(expr.Lateral, at, "For the first rows of each group, number them with row_number(), and test that in an outer query.")
	}
	if b.err != nil {
		return nil
	}
	r := b.derive(q)
	r.rows.Lateral = f.hits > hits
	return r
}

func isOfTable(c *column) bool {
	_, stored := c.x.(*expr.Column)
	return stored || c.field != nil
}

func (b *binder) rename(columns []*column, list []*ast.Node, at int32) {
	if len(list) > len(columns) || len(list) > 0 && isOfTable(columns[0]) {
		b.fail(at, "Names can be given only to a query's columns, and no more than it has.")
		return
	}
	for i, name := range list {
		columns[i].name = name.GetString_().GetSval()
	}
}

// findTable returns a query of a WITH, one of an agent's resources or, for a rule, any table but Postern's own.
func (b *binder) findTable(table *ast.RangeVar) *relation {
	name, at := strings.TrimPrefix(table.Schemaname+"."+table.Relname, "."), table.Location
	for _, c := range slices.Backward(b.ctes) {
		if strings.EqualFold(c.Ctename, name) {
			return b.useCTE(c, at)
		}
	}
	if !table.Inh {
		b.fail(at, "ONLY is not supported.")
	}
	if b.statement != nil {
		return b.openResource(name, at)
	}
	switch t := b.Schema.Table(name); {
	case t == nil || t.Own:
		var known []string
		for _, live := range b.Schema.Catalog.Tables {
			if !live.Own {
				known = append(known, live.Name)
			}
		}
		b.fail(at, "The database has no table %s.%s", names.Quote(name), names.Hint(name, known))
	case t.Unreadable != "":
		b.fail(at, "%s cannot be read: %s.", names.Quote(name), t.Unreadable)
	default:
		r := tableRelation(t, &expr.Range{Source: expr.Table{Table: t.Table}})
		r.name, b.Tables = table.Relname, append(b.Tables, t)
		return r
	}
	return nil
}

// series binds generate_series, the one function that can stand after FROM.
func (b *binder) series(n *ast.Node, item *ast.RangeFunction) *query {
	call := item.Functions[0].GetList().GetItems()[0].GetFuncCall()
	if len(item.Functions) > 1 || item.Ordinality || sqlparse.Name(call.GetFuncname()) != "generate_series" || len(call.Args) < 2 || len(call.Args) > 3 {
		b.unsupported(n, "A function after FROM, but for generate_series(),", "Use "+splitting+"; to read JSON, ->>.")
		return nil
	}
	args := append(b.arguments(call.Args), b.bound(integer(1)))
	var q *query
	b.within(&macro{name: "generate_series", at: call.Location, args: args}, func() {
		q = b.query(parsed(`(WITH RECURSIVE postern_series(postern_value) AS (
			SELECT postern_value FROM (SELECT $1 + 0 * $3 AS postern_value) s WHERE `+inSeries("postern_value")+`
			UNION ALL SELECT postern_value + $3 FROM postern_series WHERE `+inSeries("postern_value + $3")+`
		) SELECT postern_value FROM postern_series)`).GetSubLink().Subselect.GetSelectStmt(), call.Location)
	})
	if q != nil {
		q.outputs[0].name = cmp.Or(item.Alias.GetAliasname(), "generate_series")
	}
	return q
}

func inSeries(x string) string {
	return "CASE WHEN $3 > 0 * $3 THEN " + x + " <= $2 WHEN $3 < 0 * $3 THEN " + x + " >= $2 END"
}
