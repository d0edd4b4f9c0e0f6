package state

import (
	"context"
	"encoding/json"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// The kinds of event that record a user's consent to a client, and the end of one whose token was used twice.
const (
	ClientGranted EventKind = "client-granted"
	TokenReused   EventKind = "token-reused"
)

// Grant is a user's consent to one client, with the hashes of what that client holds. A zero time means never.
type Grant struct {
	ID string
	Terms
	Secrets
	IssuedAt, ExpiresAt, LastUsed, RevokedAt time.Time
}

// Terms are what never changes of a grant.
type Terms struct {
	User   string `json:"user"`
	UserID string `json:"user_id"`
	// Client is the client's id, Name what the audit calls it, and ClientSecret the hash of any that it has.
	Client       string `json:"client"`
	Name         string `json:"name"`
	ClientSecret string `json:"client_secret,omitempty"`
	// Audience holds the URLs at which its tokens work.
	Audience []string `json:"audience"`
	ReadOnly bool     `json:"read_only,omitempty"`
	// Code is the hash of the authorization code. The rest is what must come with that.
	Code        string `json:"code"`
	Challenge   string `json:"challenge"`
	RedirectURI string `json:"redirect_uri"`
}

// Secrets are hashes, all "" until the code is redeemed. Every refresh token of a grant has its Family, so one that has
// been replaced is still known. Previous is the access token before the last, which works until it expires.
type Secrets struct {
	Family, Refresh, Access, Previous string
	// Salt is no hash. The last tokens were derived from it and from the code or the token that was spent, at RenewedAt.
	Salt      string
	RenewedAt time.Time
}

var grantTable = &db.OwnTable{
	Name: "postern_grants",
	Columns: []db.OwnColumn{
		{Name: "id"}, {Name: "holder"}, {Name: "terms", Type: db.Long}, {Name: "family"}, {Name: "refresh_hash"}, {Name: "access_hash"}, {Name: "previous_hash"},
		{Name: "issued_at", Type: db.Number}, {Name: "expires_at", Type: db.Number}, {Name: "used_at", Type: db.Number}, {Name: "revoked_at", Type: db.Number},
		{Name: "salt"}, {Name: "renewed_at", Type: db.Number},
	},
	Key: "id", Indexes: []string{"holder, issued_at", "expires_at"},
}

const (
	// MaxGrants is how many of a user's grants are kept. Past it, the oldest goes.
	MaxGrants = 100
	// grantMemory is how long one is kept past its end, which is as long as a write that it asked for can wait.
	grantMemory = 30 * 24 * time.Hour
)

// AddGrant stores a grant, and forgets old ones.
func (s *Store) AddGrant(ctx context.Context, g Grant) error {
	terms, err := json.Marshal(g.Terms)
	if err != nil {
		return err
	}
	holder := value.String(holderOf(g.User))
	return s.using(ctx, grantTable, func(c *db.Conn) error {
		insert := db.NewSQL(c, "INSERT INTO postern_grants (", grantTable.ColumnList(), ") VALUES (").Bind(value.String(g.ID), holder, value.String(string(terms)))
		if _, err := c.Exec(ctx, insert.Add(", '', '', '', '', ").Bind(micros(g.IssuedAt), micros(g.ExpiresAt)).Add(", 0, 0, '', 0)")); err != nil {
			return err
		}
		if _, err := c.Exec(ctx, db.NewSQL(c, "DELETE FROM postern_grants WHERE expires_at < ").Bind(micros(g.IssuedAt.Add(-grantMemory)))); err != nil {
			return err
		}
		oldest, err := c.Value(ctx, db.NewSQL(c, "SELECT id FROM postern_grants WHERE holder = ").Bind(holder).
			Add(" ORDER BY CASE WHEN revoked_at = 0 AND expires_at > ").Bind(micros(g.IssuedAt)).Add(" THEN 0 ELSE 1 END, issued_at DESC").Limit(1, MaxGrants))
		if err == nil && !oldest.IsNull() {
			_, err = c.Exec(ctx, db.NewSQL(c, "DELETE FROM postern_grants WHERE id = ").Bind(oldest))
		}
		return err
	})
}

// Grant returns the grant with an id, or nil.
func (s *Store) Grant(ctx context.Context, id string) (*Grant, error) {
	return first(s.grantsWhere(ctx, "id", db.ShortText(id)))
}

// Grants returns a user's grants, or everyone's for "", oldest first.
func (s *Store) Grants(ctx context.Context, user string) ([]Grant, error) {
	if user == "" {
		return s.grantsWhere(ctx, "", "")
	}
	return s.grantsWhere(ctx, "holder", holderOf(user))
}

// RenewGrant gives a grant new secrets, and reports false if it has been renewed or revoked since it was read.
func (s *Store) RenewGrant(ctx context.Context, g *Grant, next Secrets, expires time.Time) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_grants SET family = ").BindText(next.Family).Add(", refresh_hash = ").BindText(next.Refresh).
			Add(", access_hash = ").BindText(next.Access).Add(", previous_hash = ").BindText(next.Previous).Add(", expires_at = ").Bind(micros(expires)).
			Add(", salt = ").BindText(next.Salt).Add(", renewed_at = ").Bind(micros(next.RenewedAt)).
			Add(" WHERE revoked_at = 0 AND id = ").BindText(g.ID).Add(" AND refresh_hash = ").BindText(g.Refresh)
	})
}

// TouchGrant notes a use.
func (s *Store) TouchGrant(ctx context.Context, id string, at time.Time) error {
	_, err := s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_grants SET used_at = ").Bind(micros(at)).Add(" WHERE id = ").BindText(id)
	})
	return err
}

// RevokeGrant ends a grant, and reports whether this call did.
func (s *Store) RevokeGrant(ctx context.Context, id string, at time.Time) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_grants SET revoked_at = ").Bind(micros(at)).Add(" WHERE revoked_at = 0 AND id = ").BindText(id)
	})
}

func (s *Store) grantsWhere(ctx context.Context, column, text string) (all []Grant, err error) {
	err = s.usingIfThere(ctx, grantTable, func(c *db.Conn) error {
		query := db.NewSQL(c, "SELECT ", grantTable.ColumnList(), " FROM postern_grants")
		if column != "" {
			query.Add(" WHERE ", column, " = ").BindText(text)
		}
		return c.Query(ctx, query.Add(" ORDER BY issued_at, id"), func(row []value.Value) error {
			g := Grant{
				ID: row[0].String(), Secrets: Secrets{row[3].String(), row[4].String(), row[5].String(), row[6].String(), row[11].String(), instant(row[12])},
				IssuedAt: instant(row[7]), ExpiresAt: instant(row[8]), LastUsed: instant(row[9]), RevokedAt: instant(row[10]),
			}
			err := json.Unmarshal([]byte(row[2].String()), &g.Terms)
			all = append(all, g)
			return err
		})
	})
	return all, err
}
