package binder

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/sqlparse"
)

// frame is one subquery, as the expressions in it see it.
type frame struct {
	relations []*relation
	// takesAggregates is set while its outputs are bound. ungrouped are its columns that those use outside an aggregate.
	takesAggregates, hasAggregate bool
	ungrouped                     []use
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
	last, at := len(ref.Fields)-1, ref.Location
	table, name := sqlparse.Name(ref.Fields[:last]), sqlparse.Name(ref.Fields[last:])
	switch {
	case ref.Fields[last].GetAStar() != nil:
		return b.fail(at, "* can only stand in EXISTS (SELECT * …) and count(*).")
	case table == "caller":
		return b.attribute(strings.ToLower(name), at)
	case b.Schema == nil:
		return unknown{}
	case table == "new" && !b.derived:
		return b.newColumn(name, at)
	}
	for depth, f := range slices.Backward(b.frames) {
		x := b.lookUp(f, table, name, at)
		if x != nil && table == "" && depth < len(b.frames)-1 {
			b.trapOuter(name, "an outer table", at)
		}
		if x != nil {
			return x
		}
	}
	isOurs := slices.ContainsFunc([]string{"", b.Table.Name, lastPart(b.Table.Name), b.Table.Qualified, b.Table.Entity.Slug}, func(ours string) bool {
		return strings.EqualFold(ours, table)
	})
	column := columnOf(b.Table, name)
	switch {
	case b.derived && (table == "new" || isOurs && column != nil):
		return b.fail(at, "A query after FROM or WITH cannot use the row. Test %s outside it.", names.Quote(name))
	case !isOurs:
		return b.noSuchRelation(table, at)
	case column == nil:
		return b.noSuchColumn(table == "", b.row(), name, at)
	case b.isValue && b.clause.Key != "on_update":
		return b.fail(at, "A new row's column is new.%s.", name)
	case table == "" && len(b.frames) > 0:
		b.trapOuter(name, names.Quote(b.Table.Name), at)
	}
	if !slices.Contains(b.Columns, column) {
		b.Columns = append(b.Columns, column)
	}
	return &expr.Column{Range: b.Rows, Column: column, As: b.Table.TypeOf(column)}
}

func (b *binder) row() *relation { return &relation{name: b.Table.Name, table: b.Table} }

// lookUp finds a column among a subquery's tables, or returns nil.
func (b *binder) lookUp(f *frame, table, name string, at int32) (found expr.Expr) {
	for _, r := range f.relations {
		x, named := r.column(name), strings.EqualFold(r.name, lastPart(table))
		switch {
		case table != "" && !named, table == "" && (x == nil || slices.Contains(r.merged, name)):
			continue
		case x == nil:
			return b.noSuchColumn(false, r, name, at)
		case found != nil:
			return b.fail(at, "Two of the subquery's tables have %s. Put the table's name before it.", names.Quote(name))
		}
		if f.takesAggregates {
			f.ungrouped = append(f.ungrouped, use{x, name, at})
		}
		found = x
	}
	return found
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
	switch key := b.clause.Key; {
	case key == "read_if" || key == "unmask_if" || key == "delete_if":
		return b.fail(at, "%s has no new row. Leave out \"new.\".", key)
	case column == nil:
		return b.noSuchColumn(false, b.row(), name, at)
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

// noSuchColumn names the nearest column of a relation or, for a bare name, of any in reach.
func (b *binder) noSuchColumn(bare bool, in *relation, name string, at int32) expr.Expr {
	var relations []*relation
	for i := 0; bare && i < len(b.frames); i++ {
		relations = append(relations, b.frames[i].relations...)
	}
	var known, where []string
	for _, r := range append(relations, in) {
		known, where = append(known, r.columnNames()...), append(where, r.name)
		if r.table != nil {
			where[len(where)-1] = r.table.Name
		}
	}
	hint := names.Hint(name, known)
	if hint == "" && bare {
		hint = " A text goes in single quotes."
	}
	return b.fail(at, "There is no column %s in %s.%s", names.Quote(name), names.QuoteAll(where), hint)
}

func (b *binder) noSuchRelation(table string, at int32) expr.Expr {
	known := []string{b.Table.Name, "caller", "new"}
	for _, f := range b.frames {
		for _, r := range f.relations {
			known = append(known, r.name)
		}
	}
	hint := names.Hint(table, known)
	if table == "old" {
		hint = " The row as it was is the bare column."
	} else if hint == "" {
		hint = " Another table is reached through a subquery."
	}
	return b.fail(at, "There is no table %s here.%s", names.Quote(table), hint)
}
