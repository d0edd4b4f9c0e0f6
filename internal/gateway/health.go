package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/postern/postern/internal/db"
)

// stateConnection stands for the state database among the names of connections.
const stateConnection = "(state)"

// usedConnections returns, in order, those of the open tools and of identity. Of several names for one DSN it keeps the first.
func (g *Gateway) usedConnections() (used []string) {
	var all []string
	if g.m.Identity.User != "" {
		all = append(all, cmp.Or(g.m.Identity.Database, g.m.Database))
	}
	for _, tool := range g.m.Tools {
		if tool.Closed == "" {
			all = append(all, tool.Database)
		}
	}
	slices.Sort(all)
	for _, name := range slices.Compact(all) {
		address := g.m.DSNs[name]
		if address != "" && !slices.ContainsFunc(used, func(other string) bool { return g.m.DSNs[other] == address }) {
			used = append(used, name)
		}
	}
	return used
}

// Ping asks each database that a call can need, all at once. Its error is for the operator alone.
func (g *Gateway) Ping(ctx context.Context) error {
	used := g.usedConnections()
	faults := make([]error, len(used)+1)
	var pings sync.WaitGroup
	for i, name := range used {
		pings.Go(func() {
			pool, err := g.pools.Get(g.m.DSNs[name])
			if err == nil {
				err = pool.Within(db.Reach{Tables: g.m.Reached[name]}).With(ctx, func(c *db.Conn) error { return c.Ping(ctx) })
			}
			if err != nil {
				faults[i] = fmt.Errorf("the connection %q: %w", name, err)
			}
		})
	}
	if err := g.state.Ping(ctx); err != nil {
		faults[len(used)] = fmt.Errorf("the state database: %w", err)
	}
	pings.Wait()
	return errors.Join(faults...)
}

// PoolUsage is the use of one connection's pool.
type PoolUsage struct {
	Connection string
	db.Usage
}

// Pools returns each pool that a call can need, once. The state's is among them unless it is a connection's too.
func (g *Gateway) Pools() (all []PoolUsage) {
	add := func(name, address string) {
		if pool, err := g.pools.Get(address); err == nil {
			all = append(all, PoolUsage{name, pool.Usage()})
		}
	}
	shared := false
	for _, name := range g.usedConnections() {
		add(name, g.m.DSNs[name])
		shared = shared || g.m.DSNs[name] == g.state.DSN()
	}
	if !shared {
		add(stateConnection, g.state.DSN())
	}
	return all
}
