package mysql

import (
	"cmp"
	"context"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// foreignKeys reads the keys that name a table of the catalog. A child in another database, or out of reach, is in
// its parent's Referrers, so that a cascade to it is guarded, but not in the catalog.
func (r *catalogReader) foreignKeys(ctx context.Context) error {
	search := r.keySearch(ctx)
	type keyName [3]string // database, table, constraint
	nameOf := func(row []value.Value) keyName { return keyName{row[0].String(), row[1].String(), row[2].String()} }
	rules := map[keyName][2]catalog.Action{}
	unread := map[keyName]*catalog.Table{} // the parents of the keys whose columns are yet to be seen
	err := r.c.Query(ctx, search.narrow("CONSTRAINT_SCHEMA", db.NewSQL(r.d, `SELECT CONSTRAINT_SCHEMA, TABLE_NAME, CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE, REFERENCED_TABLE_NAME
		FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = DATABASE()`)), func(row []value.Value) error {
		rules[nameOf(row)] = [2]catalog.Action{catalog.ParseAction(row[3].String()), catalog.ParseAction(row[4].String())}
		unread[nameOf(row)] = r.catalog.Table(row[5].String())
		return nil
	})
	if err != nil {
		return err
	}
	rows, err := r.c.Rows(ctx, search.narrow("TABLE_SCHEMA", db.NewSQL(r.d, `SELECT TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME, COLUMN_NAME,
		REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME, REFERENCED_TABLE_SCHEMA
		FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_SCHEMA = DATABASE()`)).Add(" ORDER BY 1, 2, 3, ORDINAL_POSITION"))
	var keys []keyName
	byName := map[keyName]*catalog.ForeignKey{}
	for _, row := range rows {
		name, elsewhere := nameOf(row), row[0].String() != row[6].String()
		outside := elsewhere || !r.reach.All && r.catalog.Table(name[1]) == nil
		fk := byName[name]
		if fk == nil {
			fk = &catalog.ForeignKey{
				Child: r.catalog.Table(name[1]), Parent: r.catalog.Table(row[4].String()),
				OnDelete: cmp.Or(rules[name][0], catalog.HiddenAction), OnUpdate: cmp.Or(rules[name][1], catalog.HiddenAction),
			}
			if outside {
				fk.Child = &catalog.Table{Name: name[1], SQL: r.d.Quote(name[0]) + "." + r.d.Quote(name[1])}
			}
			if elsewhere {
				fk.Child.Name = name[0] + "." + name[1]
			}
			if fk.Child == nil || fk.Parent == nil {
				continue
			}
			byName[name], keys = fk, append(keys, name)
		}
		if outside {
			db.AddColumn(r.d, fk.Child, &catalog.Column{Name: row[3].String(), Native: &columnType{}})
		}
		fk.Columns = append(fk.Columns, fk.Child.Column(row[3].String()))
		fk.ParentColumns = append(fk.ParentColumns, fk.Parent.Column(row[5].String()))
	}
	for _, name := range keys {
		if fk := byName[name]; slices.Contains(fk.Columns, nil) || slices.Contains(fk.ParentColumns, nil) {
			unread[name] = fk.Parent
		} else {
			fk.Register()
			delete(unread, name)
		}
	}
	for name, parent := range unread {
		if parent != nil {
			parent.HiddenReferrers = max(parent.HiddenReferrers, // the same one each time
				"the account may not see the columns by which "+names.Quote(name[1])+" refers to it; GRANT SELECT on both tables shows them")
		}
	}
	return err
}

// hiddenReferrers marks every table unless the account has a privilege on all tables of the database, as
// the server shows it no foreign key of a table on which it has none. Asking for a table that does not
// exist leaves roles and wildcards to the server: only such an account is told that it is missing.
func (r *catalogReader) hiddenReferrers(ctx context.Context) error {
	fault, err := r.c.Probe(ctx, db.NewSQL(r.d, "SHOW CREATE TABLE ", names.OwnPrefix, "no_such_table"), func([]value.Value) {}, db.SchemaChanged, db.Forbidden)
	if fault == nil || fault.Kind != db.Forbidden {
		return err
	}
	database, err := r.c.Value(ctx, db.NewSQL(r.d, "SELECT DATABASE()"))
	for _, t := range r.catalog.Tables {
		if !t.View {
			t.HiddenReferrers = "the account has privileges on single tables only, so the server hides the foreign keys of any other; " +
				"GRANT REFERENCES ON " + r.d.Quote(database.String()) + ".* shows them to its new connections, and shows no rows"
		}
	}
	return err
}
