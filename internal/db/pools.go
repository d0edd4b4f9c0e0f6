package db

import (
	"slices"
	"sync"
)

// Pools keeps one DB for each DSN, so that connections outlive a reload. The zero Pools is ready.
type Pools struct {
	mu   sync.Mutex
	open map[string]*DB
	size int // 0 for the default
}

// Get returns the DB of a DSN.
func (p *Pools) Get(dsn string) (*DB, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if db := p.open[dsn]; db != nil {
		return db, nil
	}
	db, err := Open(dsn)
	if err != nil {
		return nil, err
	}
	if p.open == nil {
		p.open = map[string]*DB{}
	}
	if p.size > 0 {
		db.resize(p.size)
	}
	p.open[dsn] = db
	return db, nil
}

// Resize sets the most connections that each DB may have, which must be at least 2.
func (p *Pools) Resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	for _, db := range p.open {
		db.resize(size)
	}
}

// CloseExcept closes every DB but those of the given DSNs.
func (p *Pools) CloseExcept(keep ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for dsn, db := range p.open {
		if !slices.Contains(keep, dsn) {
			_ = db.Close() // nothing is buffered, so nothing can be lost
			delete(p.open, dsn)
		}
	}
}
