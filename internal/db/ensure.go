package db

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/db/catalog"
)

// Ensure creates those of Postern's tables that the database lacks, and returns their names. It runs no
// DDL when they are all there, so an account that may not create tables can call it. The new tables are
// private, but for what default privileges give to accounts.
func (db *DB) Ensure(ctx context.Context, tables []*OwnTable, accounts ...string) (created []string, err error) {
	catalog, err := db.Schema(ctx)
	if err != nil {
		return nil, err
	}
	missing := missingFrom(catalog, tables)
	for _, t := range missing {
		created = append(created, t.Name)
	}
	var failed error
	if len(created) > 0 {
		// PostgreSQL fails the second of two processes that create a table at once, so the schema decides.
		failed = db.Write(ctx, func(c *Conn) error { return c.create(ctx, missing, accounts) })
		if catalog, err = db.Schema(ctx); err != nil {
			return nil, err
		}
	}
	for _, t := range tables {
		if err := t.check(catalog.Table(t.Name)); err != nil && failed != nil {
			return nil, failed
		} else if err != nil {
			return nil, err
		}
	}
	return created, nil
}

// check reports how a live table, which may be nil, falls short of t.
func (t *OwnTable) check(live *catalog.Table) error {
	if live == nil {
		return fmt.Errorf("the table %s was created, but this account does not see it", t.Name)
	}
	for _, c := range t.Columns {
		if live.Column(c.Name) == nil {
			return fmt.Errorf("the table %s has no column %s, so it is not Postern's: rename or drop it", t.Name, c.Name)
		}
	}
	return nil
}
