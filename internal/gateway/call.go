package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// call is one attempt at one tool call, on one connection.
type call struct {
	*Session
	ctx     context.Context
	tool    *manifest.Tool // nil for work that no manifest tool stands behind
	name    string         // of the tool, which may be built in; "" for work that is not audited
	conn    *db.Conn
	catalog *catalog.Catalog
	// aliases and links count the tables named and the relations followed; heldBytes, the included rows.
	aliases, links, heldBytes int
	teams                     []string        // the ids of the teams whose rows are in reach
	seen                      map[string]bool // by seenKey, the rows that the caller is known to see
	events                    []state.Event   // to audit once the connection is free
	notes                     []string        // for the agent
}

type access uint8

const (
	reading access = iota
	writing
	snapshot // reading, in a transaction in which the database refuses writes
)

// readSchemaAge is how stale a schema may be for a read. A write always checks it.
const readSchemaAge = time.Second

// run does work for the grant's tool. A write is one transaction, kept only if work returns nil.
func (g *Grant) run(ctx context.Context, mode access, work func(*call, *source) error) error {
	return g.connect(ctx, g.Tool.Database, g.Tool, mode, func(c *call) error {
		src, err := c.open(g.Tool.Entity)
		if err != nil {
			return err
		}
		if src.inTeam() && g.team == nil {
			return errNoTeam
		}
		return work(c, src)
	})
}

// errTakeBack ends a transaction whose work went well, and must not be kept.
var errTakeBack = errors.New("take the transaction back")

// connect does work on a connection, within the time limit, and puts a database's error into words.
func (s *Session) connect(ctx context.Context, connection string, tool *manifest.Tool, mode access, work func(*call) error) error {
	dsn := s.m.DSNs[connection]
	pool, err := s.pools.Get(dsn)
	if err != nil {
		return refuse("The connection %q is set up wrongly: %v.", connection, err)
	}
	pool = pool.For(s.poolUser())
	ctx, cancel := context.WithTimeout(ctx, time.Duration(s.m.Settings.QueryTimeoutSeconds)*time.Second)
	defer cancel()
	use, maxAge := pool.With, readSchemaAge
	if mode == writing {
		use, maxAge = pool.Write, 0
	}
	if mode == snapshot {
		use, maxAge = pool.ReadOnly, 0
	}
	var c *call
	attempt := func(conn *db.Conn) (err error) {
		c = &call{Session: s, ctx: ctx, tool: tool, conn: conn}
		if tool != nil {
			c.name = tool.ID
		}
		if s.team != nil {
			c.teams = []string{s.team.ID}
		}
		c.catalog, err = conn.Catalog(ctx, maxAge)
		switch {
		case err != nil:
			return err
		case mode == writing:
			return c.transact(dsn, work)
		}
		return work(c)
	}
	// None of these faults leaves anything written, and a second attempt has a new connection and schema.
	if err = use(ctx, attempt); db.Is(err, db.SchemaChanged) || db.Is(err, db.ReadOnly) || c != nil && db.Is(err, db.Unavailable) {
		err = use(ctx, attempt)
	}
	if errors.Is(err, errTakeBack) {
		err = nil
	}
	if c != nil { // a refusal, too, can tell of rows
		c.auditEvents()
	}
	if errors.Is(err, db.ErrQueueFull) {
		return &refusal.Error{Code: refusal.Unavailable, Message: fmt.Sprintf("Too many of your calls are waiting for the database %q, so this one was not started. "+
			"Wait for the others to end, and then send fewer at once.", connection)}
	}
	return s.explain(err, connection, tool)
}

// transact does work in the open transaction on dsn, which commits if it returns nil.
func (c *call) transact(dsn string, work func(*call) error) error {
	if err := c.guardCommit(dsn); err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	if c.rehearsal {
		return errTakeBack
	}
	// A deferred constraint can wait for a lock, which must not happen after the last check.
	return c.conn.CheckDeferred(c.ctx)
}

func (c *call) auditEvents() {
	for _, event := range c.events {
		c.audit(c.ctx, event)
	}
}

// record queues an event for the state database, once.
func (c *call) record(kind state.EventKind, table string) {
	if c.name == "" {
		return
	}
	if event := (state.Event{Kind: kind, Tool: c.name, Table: table}); !slices.Contains(c.events, event) {
		c.events = append(c.events, event)
	}
}

func (c *call) sql(parts ...string) *db.SQL { return db.NewSQL(c.conn, parts...) }

// exists reports whether a statement that starts with "SELECT 1" finds a row.
func (c *call) exists(s *db.SQL) (bool, error) {
	found, err := c.conn.Value(c.ctx, s.Limit(1, 0))
	return !found.IsNull(), err
}

// whereStored appends a test that each operand holds its stored value.
func (c *call) whereStored(s *db.SQL, operands []db.Operand, stored []value.Value) *db.SQL {
	for i, x := range operands {
		s.Join(i, " AND ")
		c.compareStored(s, x, " = ", stored[i])
	}
	return s
}

// maxBatch is the most rows that one statement names by their keys.
const maxBatch = 500

// whereAnyStored appends a test that the operands hold one of up to maxBatch lists of stored values.
func (c *call) whereAnyStored(s *db.SQL, operands []db.Operand, keys [][]value.Value) *db.SQL {
	if len(operands) == 1 && !slices.ContainsFunc(keys, func(key []value.Value) bool { return key[0].IsNull() }) {
		s.Add(c.conn.Sortable(operands[0]), " IN (")
		for i, key := range keys {
			c.conn.Param(s.Join(i, ", "), operands[0], key[0])
		}
		return s.Add(")")
	}
	s.Add("(")
	for i, key := range keys {
		c.whereStored(s.Join(i, " OR "), operands, key)
	}
	return s.Add(")")
}

// compareStored appends a comparison with a stored value; with NULL, a test for NULL.
func (c *call) compareStored(s *db.SQL, x db.Operand, sign string, stored value.Value) {
	if stored.IsNull() {
		s.Add(x.Expr, " IS NULL")
		return
	}
	c.conn.Param(s.Add(c.conn.Sortable(x), sign), x, stored)
}

// selectList appends the expressions that read the operands.
func (c *call) selectList(s *db.SQL, operands []db.Operand) *db.SQL {
	for i, x := range operands {
		s.Join(i, ", ").Add(c.conn.Read(x))
	}
	return s
}
