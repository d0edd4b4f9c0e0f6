package state

import (
	"context"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/value"
)

// counterTable has no index on ends, so that a count changes no index. Sweeping keeps it small.
var counterTable = &db.OwnTable{
	Name:    "postern_counters",
	Columns: []db.OwnColumn{{Name: "id"}, {Name: "hits", Type: db.Number}, {Name: "ends", Type: db.Number}},
	Key:     "id",
}

// IsServer reports whether the store is a database that several machines can share.
func (s *Store) IsServer() bool { return dsn.SQLitePath(s.dsn) == "" }

// Count adds one to a counter in one statement, and returns its total and what is left of its window.
// A counter whose window has ended starts a new one.
func (s *Store) Count(ctx context.Context, id string, now time.Time, window time.Duration) (hits int, left time.Duration, err error) {
	at, ends := value.Int(now.UnixMilli()), value.Int(now.Add(window).UnixMilli())
	hits, left = 1, window
	err = s.write(ctx, func(c *db.Conn) error {
		upsert := db.NewSQL(c, "INSERT INTO postern_counters (id, hits, ends) VALUES (").BindText(id).Add(", 1, ").Bind(ends).Add(")")
		if c.Traits().OnDuplicateKey {
			// MySQL hands back one number, and 0 for a new row: the hits go in its high half, the milliseconds left in its low.
			newEnds := func(s *db.SQL) *db.SQL {
				return s.Add("IF(ends <= ").Bind(at).Add(", ").Bind(ends).Add(", LEAST(ends, ").Bind(ends).Add("))")
			}
			upsert.Add(" ON DUPLICATE KEY UPDATE hits = LAST_INSERT_ID(IF(ends <= ").Bind(at).Add(", 1, hits + 1) << 32 | (")
			newEnds(upsert).Add(" - ").Bind(at).Add(")) >> 32, ends = ")
			newEnds(upsert)
			result, err := c.Exec(ctx, upsert)
			if result.LastID != 0 {
				hits, left = int(result.LastID>>32), time.Duration(result.LastID&(1<<32-1))*time.Millisecond
			}
			return err
		}
		upsert.Add(" ON CONFLICT (id) DO UPDATE SET hits = CASE WHEN postern_counters.ends <= ").Bind(at).Add(" THEN 1 ELSE postern_counters.hits + 1 END,").
			Add(" ends = CASE WHEN postern_counters.ends <= ").Bind(at).Add(" THEN excluded.ends ELSE postern_counters.ends END RETURNING hits, ends")
		return c.Query(ctx, upsert, func(row []value.Value) error {
			hits, left = int(row[0].Int()), min(window, time.Duration(row[1].Int()-at.Int())*time.Millisecond)
			return nil
		})
	})
	return hits, left, err
}

// SweepCounters removes the counters whose windows ended before a time.
func (s *Store) SweepCounters(ctx context.Context, before time.Time) error {
	return s.write(ctx, func(c *db.Conn) error {
		_, err := c.Exec(ctx, db.NewSQL(c, "DELETE FROM postern_counters WHERE ends < ").Bind(value.Int(before.UnixMilli())))
		return err
	})
}
