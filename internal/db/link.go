package db

import (
	"context"

	"github.com/postern/postern/internal/value"
)

// link runs statements on one driver's connection.
type link interface {
	// query calls each for every row until it returns false.
	query(ctx context.Context, s *SQL, each func([]value.Value) bool) error
	exec(ctx context.Context, s *SQL) (Result, error)
	// authored is query, and fills in the columns or the rows affected.
	authored(ctx context.Context, s *SQL, out *Outcome, each func([]value.Value) bool) error
	release()
}

// maxPrepared bounds the statements that one connection keeps.
const maxPrepared = 128
