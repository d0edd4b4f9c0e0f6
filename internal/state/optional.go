package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db"
)

// The tables that format 1 began with are all made at once. Each later one is made when its feature is first used, so
// an account that may not create tables goes on with the rest.
var (
	firstTables = []*db.OwnTable{formatTable, eventTable, secretTable, approvalTable, tokenTable, clientTable, counterTable}
	// Tables is every table of the state database.
	Tables = slices.Concat(firstTables, []*db.OwnTable{grantTable, ticketTable})
)

// using is write, after creating one of the later tables if need be.
func (s *Store) using(ctx context.Context, t *db.OwnTable, work func(*db.Conn) error) error {
	if _, seen := s.seen.Load(t); !seen || s.isMissing() {
		if _, err := s.create(ctx, append(slices.Clip(firstTables), t), nil); err != nil {
			return fmt.Errorf("creating %s, which `postern migrate` does as the database's owner: %w", t.Name, err)
		}
	}
	return s.remember(t, s.write(ctx, work))
}

// usingIfThere runs work unless that table has yet to be created. Once it has seen the table, it looks at no catalog.
func (s *Store) usingIfThere(ctx context.Context, t *db.OwnTable, work func(*db.Conn) error) error {
	return s.readUpgraded(ctx, func(c *db.Conn) error {
		if _, seen := s.seen.Load(t); !seen {
			if there, err := c.HasOwnTable(ctx, t); err != nil || !there {
				return err
			}
		}
		return s.remember(t, work(c))
	})
}

func (s *Store) remember(t *db.OwnTable, err error) error {
	if err == nil {
		s.seen.Store(t, true)
	} else {
		s.seen.Delete(t) // it may have been removed
	}
	return err
}
