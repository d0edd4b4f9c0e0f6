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

// frame is one query, as the expressions in it see it.
type frame struct {
	relations []*relation
	// hidden is set while a query in its FROM is bound, which may not see them.
	hidden bool
	// hits counts the uses of its columns. reach is the outermost frame that anything in it uses, or rowFrame.
	hits, reach int
	grouping
	windows []*ast.Node // those that WINDOW names
	// aliases are its outputs, once they are bound.
	aliases []*column
}

// rowFrame stands for the row of a rule, which is outside every query.
const rowFrame = -1

// push starts a frame, and returns what ends it.
func (b *binder) push() (f *frame, end func()) {
	f = &frame{reach: len(b.frames)}
	b.frames = append(slices.Clip(b.frames), f)
	return f, func() { b.frames = b.frames[:len(b.frames)-1] }
}

// top returns the innermost frame, or an empty one.
func (b *binder) top() *frame {
	if len(b.frames) == 0 {
		return &frame{}
	}
	return b.frames[len(b.frames)-1]
}

func (b *binder) reached(depth int) {
	for _, f := range b.frames {
		f.reach = min(f.reach, depth)
	}
}

// use is a column at a place in the SQL.
type use struct {
	x    expr.Expr
	name string
	at   int32
}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func columnOf(t *schema.Table, name string) *catalog.Column {
	if column := t.Column(name); column != nil {
		return column
	}
	return t.Named(name)
}

func (b *binder) reference(ref *ast.ColumnRef) expr.Expr {
	table, name := splitName(ref)
	at, isRule := ref.Location, b.statement == nil
	switch {
	case isStar(ref):
		return b.fail(at, "* can only stand for the columns of a SELECT, and in count(*).")
	case isRule && table == "caller":
		return b.attribute(strings.ToLower(name), at)
	case isRule && b.Schema == nil:
		return unknown{}
	case isRule && table == "new":
		b.reached(rowFrame)
		return b.newColumn(name, at)
	}
	if depth, r, c := b.resolve(table, name, at); c != nil {
		if table == "" && depth < len(b.frames)-1 {
			b.trapOuter(name, "an outer table", at)
		}
		return b.use(depth, r, c, at)
	}
	if alias := b.alias(table, name, at); alias != nil {
		b.size += alias.size
		return alias.x
	}
	switch {
	case !isRule && table == "":
		return b.noSuchColumn(nil, name, at)
	case !isRule:
		return b.noSuchRelation(table, at)
	}
	return b.rowColumn(table, name, at)
}

func splitName(ref *ast.ColumnRef) (table, name string) {
	last := len(ref.Fields) - 1
	return sqlparse.Name(ref.Fields[:last]), sqlparse.Name(ref.Fields[last:])
}

func isStar(ref *ast.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// rowColumn binds a column of a rule's own row.
func (b *binder) rowColumn(table, name string, at int32) expr.Expr {
	isOurs := slices.ContainsFunc([]string{"", b.Table.Name, lastPart(b.Table.Name), b.Table.Qualified, b.Table.Entity.Slug}, func(ours string) bool {
		return strings.EqualFold(ours, table)
	})
	column := columnOf(b.Table, name)
	switch {
	case !isOurs:
		return b.noSuchRelation(table, at)
	case column == nil && table == "":
		return b.noSuchColumn(nil, name, at)
	case column == nil:
		return b.noSuchColumn(b.row(), name, at)
	case b.isValue && b.key != "on_update":
		return b.fail(at, "A new row's column is new.%s.", name)
	case table == "" && len(b.frames) > 0:
		b.trapOuter(name, names.Quote(b.Table.Name), at)
	}
	if !slices.Contains(b.Columns, column) {
		b.Columns = append(b.Columns, column)
	}
	b.reached(rowFrame)
	return &expr.Column{Range: b.Rows, Column: column, As: b.Table.TypeOf(column)}
}

func (b *binder) row() *relation { return tableRelation(b.Table, b.Rows) }

// resolve finds a column in the innermost query that has it. It returns a nil column if none has.
func (b *binder) resolve(table, name string, at int32) (depth int, r *relation, c *column) {
	for depth, f := range slices.Backward(b.frames) {
		if f.hidden {
			continue
		}
		if r, c := b.lookUp(f.relations, table, name, at); c != nil {
			return depth, r, c
		}
	}
	return 0, nil, nil
}

func (b *binder) lookUp(relations []*relation, table, name string, at int32) (in *relation, found *column) {
	for _, r := range relations {
		if table != "" && !r.isNamed(table) {
			continue
		}
		switch c := b.columnIn(r, name, at); {
		case c == nil && table != "":
			b.noSuchColumn(r, name, at)
		case c == nil || table == "" && c.merged:
		case found != nil:
			b.fail(at, "Two of the query's tables have %s. Put the table's name before it.", names.Quote(name))
		default:
			in, found = r, c
		}
	}
	return in, found
}

func (b *binder) columnIn(r *relation, name string, at int32) *column {
	if r.table == nil {
		return b.named(r.columns, name, at)
	}
	if column := columnOf(r.table, name); column != nil {
		return r.columns[column.Index]
	}
	return nil
}

// named returns the column of a name, in any letter case if none matches exactly, or nil.
func (b *binder) named(columns []*column, name string, at int32) (found *column) {
	exact := slices.ContainsFunc(columns, func(c *column) bool { return c.name == name })
	for _, c := range columns {
		switch {
		case c.name != name && (exact || !strings.EqualFold(c.name, name)):
		case found != nil && !isSameColumn(found.x, c.x):
			b.fail(at, "Two columns are named %s. Write one in double quotes, or give it another name with AS.", names.Quote(name))
		default:
			found = c
		}
	}
	return found
}

// alias finds an output of the innermost query, as MySQL and SQLite would. PostgreSQL has only the bare name in an order.
func (b *binder) alias(table, name string, at int32) *column {
	if f := b.top(); table == "" && f.afterGroups {
		return b.named(f.aliases, name, at)
	}
	return nil
}

// relationOf returns the subquery's table that a column is of, or nil.
func (b *binder) relationOf(x *expr.Column) *relation {
	for _, f := range b.frames {
		if at := slices.IndexFunc(f.relations, func(r *relation) bool { return r.rows == x.Range }); at >= 0 {
			return f.relations[at]
		}
	}
	return nil
}

func (b *binder) newColumn(name string, at int32) expr.Expr {
	column := columnOf(b.Table, name)
	switch key := b.key; {
	case key == "read_if" || key == "unmask_if" || key == "delete_if":
		return b.fail(at, "%s has no new row. Leave out \"new.\".", key)
	case column == nil:
		return b.noSuchColumn(b.row(), name, at)
	case !slices.Contains(b.NewColumns, column):
		b.NewColumns = append(b.NewColumns, column)
	}
	return &expr.Column{Range: b.Rows, Column: column, As: b.Table.TypeOf(column), New: b.Changed}
}

func (b *binder) attribute(name string, at int32) expr.Expr {
	if name == "units" {
		return b.fail(at, "caller.units is a list. Write COLUMN = ANY(caller.units).")
	}
	b.Mentions = append(b.Mentions, Mention{Kind: "attribute", Name: name, Location: at})
	if b.Caller == nil {
		return unknown{}
	}
	if v, known := b.Caller.Attribute(name); known {
		return untyped{text: v}
	}
	return unknown{}
}

// inReach returns the tables that a name may be of.
func (b *binder) inReach() (all []*relation) {
	for _, f := range b.frames {
		if !f.hidden {
			all = append(all, f.relations...)
		}
	}
	if b.statement == nil {
		all = append(all, b.row())
	}
	return all
}

// noSuchColumn names the nearest column of a relation or, if that is nil, of any in reach.
func (b *binder) noSuchColumn(in *relation, name string, at int32) expr.Expr {
	relations := []*relation{in}
	if in == nil {
		relations = b.inReach()
	}
	var known, where []string
	for _, r := range relations {
		for _, c := range r.columns {
			known = append(known, c.name)
		}
		if title := cmp.Or(r.title, r.name); title != "" {
			where = append(where, title)
		}
	}
	hint := names.Hint(name, known)
	switch {
	case hint == "" && in == nil && b.statement != nil:
		hint = " A text goes in single quotes, and an output's name is not known in WHERE."
	case hint == "" && in == nil:
		hint = " A text goes in single quotes."
	case hint == "":
		hint = " It has " + names.QuoteAll(known[:min(len(known), 30)]) + "."
	}
	return b.fail(at, "There is no column %s in %s.%s", names.Quote(name), cmp.Or(names.QuoteAll(where), "this query"), hint)
}

func (b *binder) noSuchRelation(table string, at int32) expr.Expr {
	var known []string
	for _, r := range b.inReach() {
		known = append(known, r.name)
	}
	if b.statement != nil {
		return b.fail(at, "There is no table %s here.%s", names.Quote(table), cmp.Or(names.Hint(table, known), " Name it after FROM, or use its alias."))
	}
	hint := cmp.Or(names.Hint(table, append(known, "caller", "new")), " Another table is reached through a subquery.")
	if table == "old" {
		hint = " The row as it was is the bare column."
	}
	return b.fail(at, "There is no table %s here.%s", names.Quote(table), hint)
}
