package state

import (
	"context"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// The kinds of event that record a change to a user's credentials.
const (
	TokenIssued   EventKind = "token-issued"
	TokenRevoked  EventKind = "token-revoked"
	ClientRevoked EventKind = "client-revoked"
	ClientAllowed EventKind = "client-allowed"
)

// Token is what is kept of a bearer token. A zero time means never.
type Token struct {
	ID        string    `json:"id"`
	User      string    `json:"user"`
	App       string    `json:"app"`
	IssuedAt  time.Time `json:"issued_at"`
	ExpiresAt time.Time `json:"expires_at"`
	LastUsed  time.Time `json:"last_used_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	ReadOnly  bool      `json:"read_only,omitempty"`
	// UserID, unless "", stands for the id that its user had. It is stored behind the app, after a space.
	UserID string `json:"-"`
}

// readOnlyMark ends the hash of a read-only token, which a release that would let it write therefore does not find.
const readOnlyMark = " read-only"

func (t Token) appColumn() string { return strings.TrimSpace(t.App + " " + t.UserID) }

var tokenTable = &db.OwnTable{
	Name: "postern_tokens",
	Columns: []db.OwnColumn{
		{Name: "hash"}, {Name: "id"}, {Name: "login", Type: db.Long}, {Name: "app"},
		{Name: "issued_at", Type: db.Number}, {Name: "expires_at", Type: db.Number},
		{Name: "used_at", Type: db.Number}, {Name: "revoked_at", Type: db.Number},
	},
	Key: "hash", Indexes: []string{"id"}, KeepsRows: true,
}

// AddToken stores a token under the hash of its text.
func (s *Store) AddToken(ctx context.Context, hash string, t Token) error {
	if t.ReadOnly {
		hash += readOnlyMark
	}
	return s.write(ctx, func(c *db.Conn) error {
		insert := db.NewSQL(c, "INSERT INTO postern_tokens (", tokenTable.ColumnList(), ") VALUES (")
		for _, text := range []string{hash, t.ID, t.User, t.appColumn()} {
			insert.BindText(text).Add(", ")
		}
		_, err := c.Exec(ctx, insert.Bind(micros(t.IssuedAt)).Add(", ").Bind(micros(t.ExpiresAt)).Add(", 0, 0)"))
		return err
	})
}

// Tokens returns every token, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return s.tokens(ctx, func(q *db.SQL) { q.Add(" ORDER BY id") })
}

// TokenByHash returns a token, or nil. Every request asks, and on SQLite IN would build a table each time.
func (s *Store) TokenByHash(ctx context.Context, hash string) (*Token, error) {
	return first(s.tokens(ctx, func(q *db.SQL) {
		q.Add(" WHERE hash BETWEEN ").BindText(hash).Add(" AND ").BindText(hash + readOnlyMark).Add(" AND replace(hash, ").BindText(readOnlyMark).Add(", '') = ").BindText(hash)
	}))
}

// Token returns the token with an id, or nil.
func (s *Store) Token(ctx context.Context, id string) (*Token, error) {
	return first(s.tokens(ctx, func(q *db.SQL) { q.Add(" WHERE id = ").BindText(id) }))
}

// TouchToken notes a use.
func (s *Store) TouchToken(ctx context.Context, id string, at time.Time) error {
	_, err := s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_tokens SET used_at = ").Bind(micros(at)).Add(" WHERE id = ").BindText(id)
	})
	return err
}

// BindToken gives a token its UserID, unless it has one.
func (s *Store) BindToken(ctx context.Context, t Token) error {
	_, err := s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_tokens SET app = ").BindText(t.appColumn()).Add(" WHERE id = ").BindText(t.ID).Add(" AND app = ").BindText(t.App)
	})
	return err
}

// RevokeToken ends a token, and reports whether this call did.
func (s *Store) RevokeToken(ctx context.Context, id string, at time.Time) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_tokens SET revoked_at = ").Bind(micros(at)).Add(" WHERE revoked_at = 0 AND id = ").BindText(id)
	})
}

func (s *Store) tokens(ctx context.Context, finish func(*db.SQL)) (all []Token, err error) {
	err = s.readUpgraded(ctx, func(c *db.Conn) error {
		query := db.NewSQL(c, "SELECT ", tokenTable.ColumnList(), " FROM postern_tokens")
		finish(query)
		return c.Query(ctx, query, func(row []value.Value) error {
			app, userID, _ := strings.Cut(row[3].String(), " ")
			all = append(all, Token{
				ID: row[1].String(), User: row[2].String(), App: app, UserID: userID, ReadOnly: strings.HasSuffix(row[0].String(), readOnlyMark),
				IssuedAt: instant(row[4]), ExpiresAt: instant(row[5]), LastUsed: instant(row[6]), RevokedAt: instant(row[7]),
			})
			return nil
		})
	})
	return all, err
}

// readUpgraded is read for every request's path: it adds the tables that the store lacks, once, and
// from then on does not look at the catalog. It creates no file.
func (s *Store) readUpgraded(ctx context.Context, work func(*db.Conn) error) error {
	if s.isMissing() {
		return nil
	}
	return s.created(ctx, (*db.DB).With, work)
}

func first[T any](all []T, err error) (*T, error) {
	if err != nil || len(all) == 0 {
		return nil, err
	}
	return &all[0], nil
}

// micros is how a credential's times are stored: microseconds since 1970, and 0 for never.
func micros(t time.Time) value.Value {
	if t.IsZero() {
		return value.Int(0)
	}
	return value.Int(t.UnixMicro())
}

func instant(v value.Value) time.Time {
	if v.Int() == 0 {
		return time.Time{}
	}
	return time.UnixMicro(v.Int()).UTC()
}
