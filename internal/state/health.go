package state

import (
	"context"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/serial"
)

// Ping fails unless the store answers, or has yet to be created. It creates nothing.
func (s *Store) Ping(ctx context.Context) error {
	return s.read(ctx, func(c *db.Conn) error { return c.Ping(ctx) })
}

// CountApprovals returns how many writes wait for a decision. It writes nothing.
func (s *Store) CountApprovals(ctx context.Context) (n int, err error) {
	err = s.read(ctx, func(c *db.Conn) error {
		if there, err := c.HasOwnTable(ctx, approvalTable); err != nil || !there {
			return err
		}
		count, err := c.Value(ctx, db.NewSQL(c, "SELECT count(*) FROM postern_approvals WHERE approved_by = '' AND expires_at > ").BindText(serial.Now()))
		n = int(count.Int())
		return err
	})
	return n, err
}
