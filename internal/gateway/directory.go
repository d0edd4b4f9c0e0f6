package gateway

import (
	"github.com/postern/postern/internal/gateway/identity"
	"github.com/postern/postern/internal/manifest"
)

// Directory returns what reads a manifest's callers from the application's tables, or nil if it lists them itself.
func (c *Connections) Directory(m *manifest.Manifest) *identity.Directory {
	return identity.New(m, &c.pools)
}
