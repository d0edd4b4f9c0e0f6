package mysql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

const viewsQuery = "SELECT TABLE_NAME, VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE()"

// among appends a test that a column names one of some tables. MariaDB makes it before it opens a table, which is
// what takes the time.
func among(s *db.SQL, column string, tables []string) *db.SQL {
	s.Add(" AND ", column, " IN (''")
	for _, table := range tables {
		s.Add(", ").BindText(table)
	}
	return s.Add(")")
}

// ofChosen narrows a query that ends in a WHERE clause to the tables that are read.
func (r *catalogReader) ofChosen(column, query string) *db.SQL {
	if r.reach.All {
		return db.NewSQL(r.d, query)
	}
	return among(db.NewSQL(r.d, query), column, r.chosen)
}

// choose settles which tables to read: those in reach, their parents, and the views under them, through which one of
// Postern's tables could show. Tables whose names differ only in letter case come together.
func (r *catalogReader) choose(ctx context.Context) error {
	if r.reach.All {
		return nil
	}
	left := map[string][]string{} // by name in lower case
	err := r.c.Query(ctx, db.NewSQL(r.d, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE()"), func(row []value.Value) error {
		name := strings.ToLower(row[0].String())
		left[name] = append(left[name], row[0].String())
		return nil
	})
	if err != nil {
		return err
	}
	take := func(name string) {
		name = strings.ToLower(name)
		r.chosen = append(r.chosen, left[name]...)
		delete(left, name)
	}
	for _, name := range r.reach.Tables {
		take(name)
	}
	r.named = slices.Clone(r.chosen)
	for name := range left {
		if names.IsOwnTable(name) {
			take(name)
		}
	}
	if len(r.named) == 0 {
		return nil
	}
	parents := db.NewSQL(r.d, `SELECT REFERENCED_TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE
		WHERE TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_SCHEMA = DATABASE()`)
	err = r.c.Query(ctx, among(parents, "TABLE_NAME", r.named), func(row []value.Value) error {
		take(row[0].String())
		return nil
	})
	for next := r.named; len(next) > 0 && err == nil; {
		s, mentioned := among(db.NewSQL(r.d, viewsQuery), "TABLE_NAME", next), map[string][]string{}
		err = r.c.Query(ctx, s, func(row []value.Value) error {
			take(row[0].String())
			definition := strings.ToLower(row[1].String())
			for name, spellings := range left {
				if strings.Contains(definition, name) {
					mentioned[name] = spellings
				}
			}
			return nil
		})
		next = slices.Concat(slices.Collect(maps.Values(mentioned))...)
	}
	return err
}

// keySearch says where to look for foreign keys. The zero keySearch looks in every table of the server.
type keySearch struct {
	local bool // in this database only
	// children and parents, unless nil, are the tables that may have a key, and those that it may name.
	children, parents []string
}

func (k keySearch) narrow(schemaColumn string, s *db.SQL) *db.SQL {
	if k.local {
		s.Add(" AND ", schemaColumn, " = DATABASE()")
	}
	if k.children != nil {
		among(s, "TABLE_NAME", k.children)
	}
	if k.parents != nil {
		among(s, "REFERENCED_TABLE_NAME COLLATE utf8_general_ci", k.parents)
	}
	return s
}

// keySearch spares MariaDB from opening every table on the server, where InnoDB's own list shows that there is
// no need. That list takes the PROCESS privilege, and has names as files do: an @ starts the code of a character.
func (r *catalogReader) keySearch(ctx context.Context) keySearch {
	search := keySearch{local: true, children: append([]string{}, r.chosen...)}
	switch {
	case !r.reach.Referrers || !r.reach.All && len(r.named) == 0:
		return search
	case r.reach.All:
		search.children = nil
	}
	if !r.d.mariaDB.Load() {
		return keySearch{parents: r.chosen}
	}
	s := db.NewSQL(r.d, `SELECT FOR_NAME, REF_NAME FROM information_schema.INNODB_SYS_FOREIGN
		WHERE SUBSTRING_INDEX(REF_NAME, '/', 1) = DATABASE() OR SUBSTRING_INDEX(REF_NAME, '/', 1) LIKE '%@%'`)
	rows, err := r.c.Rows(ctx, s)
	if err != nil {
		return keySearch{}
	}
	for _, row := range rows {
		childDatabase, child, _ := strings.Cut(row[0].String(), "/")
		database, parent, _ := strings.Cut(row[1].String(), "/")
		if !r.reach.All && !strings.Contains(parent, "@") && !slices.ContainsFunc(r.named, func(name string) bool { return strings.EqualFold(name, parent) }) {
			continue
		}
		search.local = search.local && childDatabase == database
		if search.children == nil || strings.Contains(child, "@") {
			search.children = nil
		} else {
			search.children = append(search.children, child)
		}
	}
	return search
}

// unreadReferrers marks the tables whose referrers were not looked for.
func (r *catalogReader) unreadReferrers(context.Context) error {
	for _, t := range r.catalog.Tables {
		if !r.reach.All && (!r.reach.Referrers || !slices.Contains(r.named, t.Name)) {
			t.HiddenReferrers = cmp.Or(t.HiddenReferrers, "the foreign keys that name it have not been read")
		}
	}
	return nil
}
