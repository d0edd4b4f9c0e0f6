package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// Client is an OAuth client that has acted for a user. A zero time means never.
type Client struct {
	User      string    `json:"user"`
	ID        string    `json:"client"`
	FirstSeen time.Time `json:"first_seen_at"`
	LastUsed  time.Time `json:"last_used_at"`
	// NewestToken is the latest time of issue among the tokens that were let in.
	NewestToken time.Time `json:"-"`
	// RevokedAt is the line of the last revocation. ConfirmedAt and AllowedAt belong to that one.
	RevokedAt   time.Time `json:"revoked_at,omitzero"`
	ConfirmedAt time.Time `json:"provider_confirmed_at,omitzero"`
	AllowedAt   time.Time `json:"allowed_at,omitzero"`
}

var clientTable = &db.OwnTable{
	Name: "postern_clients",
	Columns: []db.OwnColumn{
		{Name: "pair"}, {Name: "login", Type: db.Long}, {Name: "client", Type: db.Long},
		{Name: "seen_at", Type: db.Number}, {Name: "used_at", Type: db.Number}, {Name: "newest_token", Type: db.Number},
		{Name: "revoked_at", Type: db.Number}, {Name: "confirmed_at", Type: db.Number}, {Name: "allowed_at", Type: db.Number},
	},
	Key: "pair", KeepsRows: true,
}

// ClientKey stands for a user's client, whose id may be a URL too long to index.
type ClientKey string

// KeyOf returns the key of a user's client.
func KeyOf(user, client string) ClientKey {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", user, client))
	return ClientKey(fmt.Sprintf("%x", sum[:20]))
}

// AddClient remembers a client, unless it is known.
func (s *Store) AddClient(ctx context.Context, user, client string, at time.Time) error {
	return s.write(ctx, func(c *db.Conn) error {
		insert := db.NewSQL(c, "INSERT INTO postern_clients (", clientTable.ColumnList(), ") VALUES (")
		for _, text := range []string{string(KeyOf(user, client)), user, client} {
			insert.BindText(text).Add(", ")
		}
		_, err := c.Exec(ctx, insert.Bind(micros(at)).Add(", ").Bind(micros(at)).Add(", 0, 0, 0, 0)"))
		if db.Is(err, db.Duplicate) {
			return nil
		}
		return err
	})
}

// Clients returns every client, in the order in which they were first seen.
func (s *Store) Clients(ctx context.Context) ([]Client, error) { return s.clientsWhere(ctx, "") }

// Client returns a client, or nil.
func (s *Store) Client(ctx context.Context, key ClientKey) (*Client, error) {
	return first(s.clientsWhere(ctx, key))
}

// TouchClient notes the use of a token that was issued at the given time.
func (s *Store) TouchClient(ctx context.Context, key ClientKey, at, issued time.Time) error {
	_, err := s.changeClient(ctx, key, func(q *db.SQL) *db.SQL {
		return q.Add("used_at = ").Bind(micros(at)).Add(", newest_token = CASE WHEN newest_token < ").Bind(micros(issued)).
			Add(" THEN ").Bind(micros(issued)).Add(" ELSE newest_token END WHERE ")
	})
	return err
}

// RevokeClient moves a client's line forward, never back, and forgets what lifted the last revocation.
// It reports whether the line moved.
func (s *Store) RevokeClient(ctx context.Context, key ClientKey, line time.Time) (bool, error) {
	return s.changeClient(ctx, key, func(q *db.SQL) *db.SQL {
		return q.Add("confirmed_at = 0, allowed_at = 0, revoked_at = ").Bind(micros(line)).Add(" WHERE revoked_at < ").Bind(micros(line)).Add(" AND ")
	})
}

// ConfirmRevocation notes the provider's word on the revocation at line, unless a later one has replaced it.
func (s *Store) ConfirmRevocation(ctx context.Context, key ClientKey, line, at time.Time) (bool, error) {
	return s.changeClient(ctx, key, func(q *db.SQL) *db.SQL {
		return q.Add("confirmed_at = ").Bind(micros(at)).Add(" WHERE revoked_at = ").Bind(micros(line)).Add(" AND ")
	})
}

// AllowClient lifts a revocation, and reports whether there was one to lift. Its line stays.
func (s *Store) AllowClient(ctx context.Context, key ClientKey, at time.Time) (bool, error) {
	return s.changeClient(ctx, key, func(q *db.SQL) *db.SQL {
		return q.Add("allowed_at = ").Bind(micros(at)).Add(" WHERE revoked_at <> 0 AND allowed_at = 0 AND ")
	})
}

// changeClient runs an UPDATE. middle writes what stands between SET and the test of the key.
func (s *Store) changeClient(ctx context.Context, key ClientKey, middle func(*db.SQL) *db.SQL) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return middle(q.Add("UPDATE postern_clients SET ")).Add("pair = ").BindText(string(key))
	})
}

func (s *Store) clientsWhere(ctx context.Context, key ClientKey) (all []Client, err error) {
	err = s.readUpgraded(ctx, func(c *db.Conn) error {
		query := db.NewSQL(c, "SELECT ", clientTable.ColumnList(), " FROM postern_clients")
		if key != "" {
			query.Add(" WHERE pair = ").BindText(string(key))
		}
		return c.Query(ctx, query.Add(" ORDER BY seen_at, pair"), func(row []value.Value) error {
			all = append(all, Client{
				User: row[1].String(), ID: row[2].String(), FirstSeen: instant(row[3]), LastUsed: instant(row[4]),
				NewestToken: instant(row[5]), RevokedAt: instant(row[6]), ConfirmedAt: instant(row[7]), AllowedAt: instant(row[8]),
			})
			return nil
		})
	})
	return all, err
}
