package state

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"

	"github.com/postern/postern/internal/db"
)

var secretTable = &db.OwnTable{
	Name: "postern_secrets", Columns: []db.OwnColumn{{Name: "name"}, {Name: "secret"}}, Key: "name", AppendOnly: true,
}

// Secret returns the 32 random bytes that every process gets for a name.
func (s *Store) Secret(ctx context.Context, name string) (secret []byte, err error) {
	err = s.write(ctx, func(c *db.Conn) error {
		find := db.NewSQL(c, "SELECT secret FROM postern_secrets WHERE name = ").BindText(name)
		found, err := c.Value(ctx, find)
		if err == nil && found.IsNull() {
			fresh := make([]byte, 32)
			_, _ = rand.Read(fresh) // it never fails
			insert := db.NewSQL(c, "INSERT INTO postern_secrets (name, secret) VALUES (").BindText(name)
			_, err = c.Exec(ctx, insert.Add(", ").BindText(hex.EncodeToString(fresh)).Add(")"))
			if err == nil || db.Is(err, db.Duplicate) {
				found, err = c.Value(ctx, find)
			}
		}
		if err == nil {
			secret, err = hex.DecodeString(found.String())
		}
		return err
	})
	return secret, err
}

// Cipher returns what seals texts under the Secret with a name, so that any process can open them.
func (s *Store) Cipher(ctx context.Context, name string) (cipher.AEAD, error) {
	key, err := s.Secret(ctx, name)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
