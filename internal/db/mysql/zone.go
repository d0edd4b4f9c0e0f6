package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// sessionClock keeps a session in UTC, but for a statement that is AsApplication. That one runs at the offset which the
// application's zone has now. The zone itself would not do: in the hour that it repeats each year, the server takes
// two instants for one.
type sessionClock struct {
	applied time.Duration // the session's offset
	// offset is the application's. It holds until the server's minute ends, since no zone changes within one.
	offset time.Duration
	until  time.Time
}

const unknownZone = "the server does not take the time zone of the application's sessions; give time_zone in the URL as an offset, such as %2B02:00"

// applyZone gives the session the offset that a statement needs. Where the application is in UTC, that never changes.
func (c *connection) applyZone(ctx context.Context, s *db.SQL) error {
	var want time.Duration
	if s.AsApplication {
		if err := c.readOffset(ctx); err != nil {
			return err
		}
		want = c.clock.offset
	}
	if want == c.clock.applied || endsTransaction(s) {
		return nil
	}
	sign, minutes := '+', int(want.Abs().Minutes())
	if want < 0 {
		sign = '-'
	}
	_, err := c.conn.ExecContext(ctx, fmt.Sprintf("SET time_zone = '%c%02d:%02d'", sign, minutes/60, minutes%60), nil)
	if err == nil {
		c.clock.applied = want
	}
	return err
}

// isInUTC reports whether the application's sessions are known to be in UTC now.
func (c *connection) isInUTC(ctx context.Context) bool {
	return c.readOffset(ctx) == nil && c.clock.offset == 0
}

// readOffset brings the application's offset up to date.
func (c *connection) readOffset(ctx context.Context) error {
	asked, known := time.Now(), false
	if asked.Before(c.clock.until) {
		return nil
	}
	s := db.NewSQL(c.d, "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', ").BindText(cmp.Or(c.d.zone, c.zone)).
		Add(")), SECOND(UTC_TIMESTAMP())")
	err := c.Query(ctx, s, func(row []value.Value) bool {
		known = !row[0].IsNull()
		if known {
			c.clock.offset, c.clock.until = time.Duration(row[0].Int())*time.Minute, asked.Add(time.Duration(59-row[1].Int())*time.Second)
		}
		return true
	})
	if err == nil && !known {
		return &db.Fault{Kind: db.Unavailable, Hint: unknownZone, Cause: errors.New("unknown time zone")}
	}
	return err
}

// shift moves an instant's text between UTC and a session's offset. A zero date is the same in every zone.
func shift(v value.Value, by time.Duration) value.Value {
	at, ok := value.StoredTime(v.String())
	if !ok {
		return v
	}
	return value.UTC(at.Add(by).Format("2006-01-02 15:04:05.999999999"))
}
