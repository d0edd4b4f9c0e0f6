package state

import (
	"context"
	"encoding/json"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

var ticketTable = &db.OwnTable{
	Name:    "postern_tickets",
	Columns: []db.OwnColumn{{Name: "kind"}, {Name: "id"}, {Name: "holder"}, {Name: "expires_at", Type: db.Number}, {Name: "body", Type: db.Long}},
	Key:     "kind, id", Indexes: []string{"kind, holder, expires_at", "expires_at"},
}

// Tickets are the records of one kind that expire, such as registrations. An id that is a secret must come as its hash.
type Tickets[Body any] struct {
	Store *Store
	Kind  string
	// Most is how many a holder may have. Past it, those that expire first go.
	Most int
}

// Put stores a ticket, in place of any with its id. holder is whose it is, or "".
func (t Tickets[Body]) Put(ctx context.Context, id, holder string, body Body, life time.Duration) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	now := time.Now()
	return t.Store.using(ctx, ticketTable, func(c *db.Conn) error {
		set := db.NewSQL(c, "UPDATE postern_tickets SET holder = ").BindText(holderOf(holder)).Add(", expires_at = ").Bind(micros(now.Add(life))).Add(", body = ").BindText(string(text))
		if result, err := c.Exec(ctx, t.where(set, id)); err != nil || result.Rows > 0 {
			return err
		}
		return t.insert(ctx, c, id, holder, text, life)
	})
}

// Add is Put for an id that must be new. Of several who add one at the same time, one is told so.
func (t Tickets[Body]) Add(ctx context.Context, id, holder string, body Body, life time.Duration) (isNew bool, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return false, err
	}
	err = t.Store.using(ctx, ticketTable, func(c *db.Conn) error { return t.insert(ctx, c, id, holder, text, life) })
	if err == nil {
		return true, nil
	}
	if there, _ := t.Get(ctx, id); there != nil {
		return false, nil
	}
	return false, err
}

func (t Tickets[Body]) insert(ctx context.Context, c *db.Conn, id, holder string, body []byte, life time.Duration) error {
	now := time.Now()
	if err := t.trim(ctx, c, holder, now); err != nil {
		return err
	}
	insert := db.NewSQL(c, "INSERT INTO postern_tickets (", ticketTable.ColumnList(), ") VALUES (")
	insert.Bind(value.String(t.Kind), value.String(id), value.String(holderOf(holder)), micros(now.Add(life)), value.String(string(body)))
	_, err := c.Exec(ctx, insert.Add(")"))
	return err
}

// trim removes what has expired, and makes room for one more of a holder's.
func (t Tickets[Body]) trim(ctx context.Context, c *db.Conn, holder string, now time.Time) error {
	if _, err := c.Exec(ctx, db.NewSQL(c, "DELETE FROM postern_tickets WHERE expires_at < ").Bind(micros(now))); err != nil {
		return err
	}
	last, err := c.Value(ctx, t.heldBy(db.NewSQL(c, "SELECT expires_at FROM postern_tickets"), holder).Add(" ORDER BY expires_at DESC").Limit(1, t.Most-1))
	if err == nil && !last.IsNull() {
		_, err = c.Exec(ctx, t.heldBy(db.NewSQL(c, "DELETE FROM postern_tickets"), holder).Add(" AND expires_at <= ").Bind(last))
	}
	return err
}

// Get returns a ticket that has not expired, or nil.
func (t Tickets[Body]) Get(ctx context.Context, id string) (body *Body, err error) {
	err = t.Store.usingIfThere(ctx, ticketTable, func(c *db.Conn) error {
		text, err := c.Value(ctx, t.where(db.NewSQL(c, "SELECT body FROM postern_tickets"), db.ShortText(id)).Add(" AND expires_at > ").Bind(micros(time.Now())))
		if err != nil || text.IsNull() {
			return err
		}
		return json.Unmarshal([]byte(text.String()), &body)
	})
	return body, err
}

// Take is Get for a ticket that is good once. Of several who ask at the same time, one gets it.
func (t Tickets[Body]) Take(ctx context.Context, id string) (*Body, error) {
	body, err := t.Get(ctx, id)
	if body == nil || err != nil {
		return nil, err
	}
	if n, err := t.drop(ctx, func(q *db.SQL) *db.SQL { return t.where(q, id) }); n == 0 {
		return nil, err
	}
	return body, nil
}

// IsHeld reports whether a holder has a ticket that has not expired.
func (t Tickets[Body]) IsHeld(ctx context.Context, holder string) (held bool, err error) {
	err = t.Store.usingIfThere(ctx, ticketTable, func(c *db.Conn) error {
		id, err := c.Value(ctx, t.heldBy(db.NewSQL(c, "SELECT id FROM postern_tickets"), holder).Add(" AND expires_at > ").Bind(micros(time.Now())).Limit(1, 0))
		held = err == nil && !id.IsNull()
		return err
	})
	return held, err
}

// DropHeld removes all of a holder's tickets, and returns how many there were.
func (t Tickets[Body]) DropHeld(ctx context.Context, holder string) (int, error) {
	return t.drop(ctx, func(q *db.SQL) *db.SQL { return t.heldBy(q, holder) })
}

func (t Tickets[Body]) drop(ctx context.Context, where func(*db.SQL) *db.SQL) (n int, err error) {
	err = t.Store.usingIfThere(ctx, ticketTable, func(c *db.Conn) error {
		result, err := c.Exec(ctx, where(db.NewSQL(c, "DELETE FROM postern_tickets")))
		n = int(result.Rows)
		return err
	})
	return n, err
}

func (t Tickets[Body]) where(q *db.SQL, id string) *db.SQL {
	return q.Add(" WHERE kind = ").BindText(t.Kind).Add(" AND id = ").BindText(id)
}

func (t Tickets[Body]) heldBy(q *db.SQL, holder string) *db.SQL {
	return q.Add(" WHERE kind = ").BindText(t.Kind).Add(" AND holder = ").BindText(holderOf(holder))
}

// holderOf stands for a login, which may be too long to index.
func holderOf(login string) string { return string(KeyOf(login, "")) }
