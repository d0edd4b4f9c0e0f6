package db

import "context"

// Ping fails unless the database answers.
func (c *Conn) Ping(ctx context.Context) error {
	if c.Traits().OneWriter { // a file, which a statement with no table would not read
		_, err := c.Catalog(ctx, 0)
		return err
	}
	_, err := c.Value(ctx, NewSQL(c, "SELECT 1"))
	return err
}

// Usage is a pool's connections at one moment, and the work that waits for one.
type Usage struct{ Size, InUse, Idle, Waiting int }

// Usage asks nothing of the database.
func (db *DB) Usage() Usage {
	db.pool.mu.Lock()
	usage := Usage{Size: db.pool.size, InUse: db.pool.lent, Idle: len(db.pool.idle)}
	db.pool.mu.Unlock()
	db.queue.mu.Lock()
	defer db.queue.mu.Unlock()
	for _, u := range db.queue.users {
		usage.Waiting += len(u.waiting)
	}
	return usage
}
