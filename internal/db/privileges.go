package db

import (
	"context"
	"slices"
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
	// WideGrant is MySQL's SELECT on a database or on all, from which no table can be excepted.
	WideGrant
)

// grantor is a Dialect whose database has accounts. In its methods, accounts are those that Postern
// serves with, which keep their access.
type grantor interface {
	exposures(ctx context.Context, c *Conn, tables []*OwnTable, accounts []string) ([]Exposure, error)
	// revoke ends the TableGrants.
	revoke(ctx context.Context, c *Conn, tables []*OwnTable, accounts []string) error
}

// Exposures returns who has access to those of the tables that exist, besides the accounts that Postern
// serves with, as far as the database tells this account.
func (db *DB) Exposures(ctx context.Context, tables []*OwnTable, accounts []string) (found []Exposure, err error) {
	if g, ok := db.Dialect.(grantor); ok {
		err = db.With(ctx, func(c *Conn) error {
			found, err = g.exposures(ctx, c, tables, accounts)
			return err
		})
	}
	return found, err
}

// Revoke ends the TableGrants among the [DB.Exposures]. A database may pass in silence over one that
// this account may not revoke.
func (db *DB) Revoke(ctx context.Context, tables []*OwnTable, accounts []string) error {
	g, ok := db.Dialect.(grantor)
	if !ok {
		return nil
	}
	return db.With(ctx, func(c *Conn) error { return g.revoke(ctx, c, tables, accounts) })
}

// addExposure adds a table to a grantee's exposure of one kind.
func addExposure(all []Exposure, kind ExposureKind, grantee, table string) []Exposure {
	i := slices.IndexFunc(all, func(e Exposure) bool { return e.Kind == kind && e.Grantee == grantee })
	if i < 0 {
		return append(all, Exposure{Kind: kind, Grantee: grantee, Tables: []string{table}})
	}
	if !slices.Contains(all[i].Tables, table) {
		all[i].Tables = append(all[i].Tables, table)
	}
	return all
}
