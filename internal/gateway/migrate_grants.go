package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/names"
)

// Exposures returns the other roles that have access to the tables. It changes nothing.
func (mg Migration) Exposures(ctx context.Context) ([]db.Exposure, error) {
	db, err := mg.pools.Get(mg.dsn)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, mg.timeout)
	defer cancel()
	return db.Exposures(ctx, mg.tables, mg.Accounts)
}

// IsTableGrant reports whether an exposure is one that a migration can end.
func IsTableGrant(e db.Exposure) bool { return e.Kind == db.TableGrant }

// revoke ends the grants that it can, and reads back which are gone and which are left.
func (mg Migration) revoke(ctx context.Context) (revoked, left []db.Exposure, err error) {
	found, err := mg.Exposures(ctx)
	if err != nil || !slices.ContainsFunc(found, IsTableGrant) {
		return nil, found, err
	}
	pool, err := mg.pools.Get(mg.dsn)
	if err != nil {
		return nil, nil, err
	}
	failed := pool.Revoke(ctx, mg.tables, mg.Accounts)
	left, err = mg.Exposures(ctx)
	if err != nil {
		return nil, nil, err
	}
	revoked = slices.DeleteFunc(found, func(e db.Exposure) bool {
		return slices.ContainsFunc(left, func(other db.Exposure) bool { return other.Kind == e.Kind && other.Grantee == e.Grantee })
	})
	if db.Is(failed, db.Forbidden) { // what is left says more
		failed = nil
	}
	return revoked, left, failed
}

// Describe puts an exposure into sentences for a person.
func (mg Migration) Describe(e db.Exposure) (problem, fix string) {
	grantee := names.Printable(e.Grantee)
	problem = fmt.Sprintf("%s lets %s use %s, around every scope and mask.", mg.Label, grantee, strings.Join(e.Tables, ", "))
	var statements []string
	for _, table := range e.Tables {
		statements = append(statements, "REVOKE ALL ON "+table+" FROM "+grantee+";")
	}
	switch revoke := strings.Join(statements, " "); e.Kind {
	case db.WideGrant:
		return problem, "Its SELECT is on a whole database, and cannot be revoked for one table. Grant it the application's tables one by one instead."
	case db.ServingGrant:
		return problem, "It has just the grants that Postern needs. Unless a Postern serves with it: " + revoke
	default:
		return problem, "Have the tables' owner run `postern migrate`, or: " + revoke
	}
}
