package db

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// Exposure is another role's access to Postern's tables. Superusers, the tables' owner and the
// connection's own account are never another role.
type Exposure struct {
	Kind    ExposureKind
	Grantee string // as REVOKE takes it
	Tables  []string
}

// ExposureKind is how a role comes by its access.
type ExposureKind uint8

// The kinds.
const (
	// TableGrant is a grant on a table or its columns. [DB.Revoke] ends it.
	TableGrant ExposureKind = iota
	// ServingGrant is a grant by hand of just the [OwnTable.Privileges], so a Postern may serve with it.
	ServingGrant
	// WideGrant is SELECT on a database or on all, from which no table can be excepted.
	WideGrant
)

// Exposures returns who has access to those of the tables that exist, besides the accounts that Postern
// serves with, as far as the database tells this account.
func (db *DB) Exposures(ctx context.Context, tables []*OwnTable, accounts []string) (found []Exposure, err error) {
	if g, ok := db.driver.(Grantor); ok {
		err = db.With(ctx, func(c *Conn) error {
			found, err = g.Exposures(ctx, c, tables, accounts)
			return err
		})
	}
	return found, err
}

// Revoke ends the TableGrants among the [DB.Exposures]. A database may pass in silence over one that
// this account may not revoke.
func (db *DB) Revoke(ctx context.Context, tables []*OwnTable, accounts []string) error {
	g, ok := db.driver.(Grantor)
	if !ok {
		return nil
	}
	return db.With(ctx, func(c *Conn) error { return g.Revoke(ctx, c, tables, accounts) })
}

// AddExposure adds a table to a grantee's exposure of one kind.
func AddExposure(all []Exposure, kind ExposureKind, grantee, table string) []Exposure {
	i := slices.IndexFunc(all, func(e Exposure) bool { return e.Kind == kind && e.Grantee == grantee })
	if i < 0 {
		return append(all, Exposure{Kind: kind, Grantee: grantee, Tables: []string{table}})
	}
	if !slices.Contains(all[i].Tables, table) {
		all[i].Tables = append(all[i].Tables, table)
	}
	return all
}

// RowPolicy is the test that a database's own row security puts on the account's reads of one table.
type RowPolicy struct {
	// Test is SQL from the server's own catalog. It names the table as Alias, and reads only its Columns.
	Test, Alias string
	Columns     []*catalog.Column
}

// RowPolicy returns the policy on a table, or nil if the account sees every row.
func (c *Conn) RowPolicy(ctx context.Context, t *catalog.Table) (*RowPolicy, error) {
	if driver, ok := c.driver.(RowSecurer); ok && t.RowSecurity {
		return driver.RowPolicy(ctx, c, t)
	}
	return nil, nil
}

// RowsWritten returns a count that grows by one for each row of t that the open transaction updates or deletes,
// seen or not. It stays 0 if row security hides nothing of t from the account, and is NULL if the server keeps no count.
func (c *Conn) RowsWritten(ctx context.Context, t *catalog.Table) (value.Value, error) {
	if driver, ok := c.driver.(RowSecurer); ok {
		return driver.RowsWritten(ctx, c, t)
	}
	return value.Int(0), nil
}
