package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/gateway/internal/write"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// call is one attempt at one call, on one connection.
type call struct {
	*query.Call
	session    *Session
	connection string
	judged     *lineage.Judge
}

// newCall returns a call with no connection. tool is nil for work that no manifest tool stands behind.
func (s *Session) newCall(ctx context.Context, tool *manifest.Tool) *call {
	access := &scope.Access{Manifest: s.m, Caller: s.caller, Tool: tool, Team: s.team}
	if tool != nil {
		access.ToolName = tool.ID
	}
	if s.team != nil {
		access.Teams = []string{s.team.ID}
	}
	return &call{Call: &query.Call{Access: access, Ctx: ctx}, session: s}
}

// forStep returns the call of one step of c's work, in the same transaction.
func (c *call) forStep(tool *manifest.Tool) *call {
	return &call{Call: c.For(c.ForStep(tool)), session: c.session, connection: c.connection}
}

// open binds the caller's row rule to the table of the call's tool.
func (c *call) open() (*scope.View, error) {
	view, err := c.Open(c.Tool.Entity)
	if err == nil && view.InTeam() && c.Team == nil {
		return nil, scope.ErrNoTeam
	}
	return view, err
}

func (c *call) judge() *lineage.Judge {
	if c.judged == nil {
		c.judged = lineage.NewJudge(c.Call, journal.Open(c.Call, c.session.client, c.session.log))
	}
	return c.judged
}

func (c *call) tx() *write.Tx {
	return &write.Tx{Judge: c.judge(), Explain: func(err error) error { return c.session.explain(err, c.connection, c.Tool) }}
}

func (c *call) auditEvents() {
	for _, event := range c.Events {
		c.session.audit(c.Ctx, event)
	}
}

type connectMode uint8

const (
	reading      connectMode = iota // with a schema that may be readSchemaAge old
	readingFresh                    // with the schema as it is now, like the others
	readingAll                      // with the tables that the manifest does not reach, too
	snapshot                        // in a transaction in which the database refuses writes
	writing                         // in a transaction that is kept only if the work returns nil
)

const readSchemaAge = time.Second

// A write that loses a deadlock starts again, each time after a longer pause of random length.
const (
	maxRetries = 5
	retryPause = 20 * time.Millisecond
)

// errTakeBack ends a transaction whose work went well, and must not be kept.
var errTakeBack = errors.New("take the transaction back")

// connect does work on a connection, within the time limit, and puts a database's error into words.
func (s *Session) connect(ctx context.Context, connection string, tool *manifest.Tool, mode connectMode, work func(*call) error) error {
	return s.connectFor(ctx, s.m.Settings.QueryTimeout(), connection, tool, mode, work)
}

func (s *Session) connectFor(ctx context.Context, limit time.Duration, connection string, tool *manifest.Tool, mode connectMode, work func(*call) error) error {
	pool, err := s.pools.Get(s.m.DSNs[connection])
	if err != nil {
		return refusal.Setup.Errorf("The connection %q is set up wrongly: %v.", connection, err)
	}
	reach := db.Reach{Tables: s.m.Reached[connection], Referrers: mode != reading && mode != snapshot, All: mode == readingAll}
	pool = pool.For(s.poolUser()).Within(reach)
	if tool != nil && tool.Kind != manifest.KindCustom { // whose work may reach past the database
		pool = pool.Pipelined()
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	use, maxAge := pool.With, time.Duration(0)
	switch mode {
	case reading:
		maxAge = readSchemaAge
	case snapshot:
		use = pool.ReadOnly
	case writing:
		use = pool.Write
	case readingFresh, readingAll:
	}
	var c *call
	attempt := func(conn *db.Conn) error {
		c = s.newCall(ctx, tool)
		c.connection, c.Conn, c.Dialect = connection, conn, conn.Dialect
		live, err := conn.Catalog(ctx, maxAge)
		if err != nil {
			return err
		}
		c.Schema = s.schemaOf(connection, live)
		if mode == writing {
			c.Writing = true
			return c.transact(work)
		}
		return work(c)
	}
	err = use(ctx, attempt)
	// None of these faults leaves anything written, and a second attempt has a new connection and schema.
	if db.Is(err, db.SchemaChanged) || db.Is(err, db.ReadOnly) || c != nil && db.Is(err, db.Unavailable) {
		err = use(ctx, attempt)
	}
	// A custom tool's SQL may have committed a part by itself.
	for n := 1; n <= maxRetries && db.IsLostRace(err) && mode == writing && (tool == nil || tool.Kind != manifest.KindCustom) && ctx.Err() == nil; n++ {
		time.Sleep(rand.N(time.Duration(n) * retryPause))
		err = use(ctx, attempt)
	}
	if c != nil { // a refusal, too, can tell of rows
		c.auditEvents()
	}
	if errors.Is(err, errTakeBack) {
		return nil
	}
	return s.explain(err, connection, tool)
}

// schemaOf returns the manifest bound to a connection's catalog, which is done once for each catalog.
func (g *Gateway) schemaOf(connection string, live *catalog.Catalog) *schema.Schema {
	if known, ok := g.schemas.Load(connection); ok && known.(*schema.Schema).Catalog == live {
		return known.(*schema.Schema)
	}
	bound := schema.Bind(g.m, connection, live)
	for _, t := range bound.Tables {
		t.Unbound = slices.ContainsFunc(binder.Check(bound, t), func(c binder.Checked) bool { return c.Closes(t) })
	}
	g.schemas.Store(connection, bound)
	return bound
}

// transact does work in the open transaction, which commits if it returns nil.
func (c *call) transact(work func(*call) error) error {
	if err := c.guardCommit(); err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	if c.session.rehearsal {
		return errTakeBack
	}
	// A deferred constraint can wait for a lock, which must not happen after the last check.
	return c.Conn.CheckDeferred(c.Ctx)
}
