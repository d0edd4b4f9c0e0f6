package dbtest

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
)

// Catalog builds a catalog with no database, from a line for each table:
//
//	"line: id integer key auto; order_id integer required ->order.id; sku text unique"
//
// A foreign key may name its own table or an earlier one, and several columns: "->stock.shop+sku(shop+sku)".
func Catalog(d db.Dialect, tables ...string) *catalog.Catalog {
	all := &catalog.Catalog{}
	for _, line := range tables {
		name, columns, _ := strings.Cut(line, ": ")
		t := db.NewTable(name, d.Quote(name), false, "")
		all.Add(t)
		for definition := range strings.SplitSeq(columns, "; ") {
			words := strings.Fields(definition)
			has := func(word string) bool { return slices.Contains(words[2:], word) }
			column := &catalog.Column{Name: words[0], Declared: words[1], NotNull: has("key") || has("required"), Auto: has("auto")}
			column.Indexed = has("indexed") || has("key") && t.Key == nil
			db.AddColumn(d, t, column)
			if has("unique") {
				t.AddIndex([]*catalog.Column{column}, true)
			}
			if has("key") {
				t.Key = append(t.Key, column)
			}
			for _, word := range words[2:] {
				if target, ok := strings.CutPrefix(word, "->"); ok {
					foreignKey(all, t, column, target).Register()
				}
			}
		}
	}
	return all
}

func foreignKey(all *catalog.Catalog, child *catalog.Table, column *catalog.Column, target string) *catalog.ForeignKey {
	parent, target, _ := strings.Cut(target, ".")
	theirs, ours, composite := strings.Cut(strings.TrimSuffix(target, ")"), "(")
	if !composite {
		ours = column.Name
	}
	fk := &catalog.ForeignKey{Child: child, Parent: all.Table(parent), OnDelete: catalog.Restrict, OnUpdate: catalog.Restrict}
	for name := range strings.SplitSeq(ours, "+") {
		fk.Columns = append(fk.Columns, child.Column(name))
	}
	for name := range strings.SplitSeq(theirs, "+") {
		fk.ParentColumns = append(fk.ParentColumns, fk.Parent.Column(name))
	}
	return fk
}
