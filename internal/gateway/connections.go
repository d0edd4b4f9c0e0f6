package gateway

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/state"
)

// Connections are a process's connections to its databases, which outlive a reload. Nothing outside the gateway
// can run a statement on one. The zero Connections is ready.
type Connections struct {
	pools      db.Pools
	background sync.WaitGroup
}

// Open returns the gateway of a manifest. It connects to nothing until a call needs it.
func (c *Connections) Open(m *manifest.Manifest, log *slog.Logger, funcs map[string]Func) *Gateway {
	c.pools.Resize(m.Settings.PoolSize)
	return &Gateway{m: m, pools: &c.pools, state: state.New(m, &c.pools), log: log, funcs: funcs, background: &c.background}
}

// CloseExcept closes the connections that a gateway has no use for.
func (c *Connections) CloseExcept(g *Gateway) {
	c.pools.CloseExcept(append(slices.Collect(maps.Values(g.m.DSNs)), g.state.DSN())...)
}

// Close closes them all, and waits for the programs that calls have left running, each of which has a time limit.
func (c *Connections) Close() {
	c.pools.CloseExcept()
	c.background.Wait()
}

// ReadCatalog returns a database's schema, and reads no row.
func ReadCatalog(ctx context.Context, address string) (*catalog.Catalog, error) {
	pool, err := db.Open(address)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	return pool.Schema(ctx)
}

// HasLooseTypes reports whether any column may hold any type in the database at a DSN. It does not connect.
func HasLooseTypes(address string) bool {
	pool, err := db.Open(address)
	if err != nil {
		return false
	}
	defer pool.Close()
	return pool.Traits().LooseTypes
}

// CheckStatement returns the parameters of a statement that a manifest's author wrote for the database at a DSN.
// It does not connect. Its error completes a sentence that starts with "The statement".
func CheckStatement(address, text string) (params []string, err error) {
	statement, err := db.ParseAuthored(dsn.EngineOf(address), text)
	if err != nil {
		return nil, err
	}
	return statement.Names(), nil
}
