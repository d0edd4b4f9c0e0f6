package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/state"
)

// stateName stands for the state database where a connection's name may.
const stateName = "state"

// Migration is Postern's own tables in one database.
type Migration struct {
	// Name is the connection's, or stateName.
	Name string
	// Label names the database at the start of a sentence.
	Label string
	// Private is set for a state file that is Postern's alone, which needs no owner's help.
	Private bool
	// Accounts are those that Postern is known to serve with. They keep their access to the tables.
	Accounts []string

	dsn    string
	pools  *db.Pools
	tables []*db.OwnTable
	create func(ctx context.Context, accounts ...string) ([]string, error)
	// fill, unless nil, gives the older rows their Late column's values, and counts them.
	fill    func(context.Context) (int, error)
	timeout time.Duration
}

// Migrations returns one for each connection that has a write tool, and last the state database's.
// It connects to nothing.
func (c *Connections) Migrations(m *manifest.Manifest) []Migration {
	var all []Migration
	for _, name := range writtenConnections(m) {
		all = append(all, c.JournalMigration(m, name))
	}
	return append(all, c.StateMigration(m))
}

// JournalMigration returns the migration of a connection.
func (c *Connections) JournalMigration(m *manifest.Manifest, connection string) Migration {
	address := m.DSNs[connection]
	return Migration{
		Name: connection, Label: "The connection " + names.Quote(connection),
		// An owner passes --db, and the account that serves is then the one that the manifest has.
		Accounts: accountsOf(os.ExpandEnv(m.Connections[connection]), address),
		dsn:      address, pools: &c.pools, tables: journal.Tables, timeout: m.Settings.QueryTimeout(),
		create: func(ctx context.Context, accounts ...string) ([]string, error) {
			db, err := c.pools.Get(address)
			if err != nil {
				return nil, err
			}
			return db.Ensure(ctx, journal.Tables, accounts...)
		},
		fill: func(ctx context.Context) (int, error) {
			return c.Open(m, slog.Default(), nil).As(policy.Local(m), "").fillLineages(ctx, connection)
		},
	}
}

// StateMigration returns the migration of the state database.
func (c *Connections) StateMigration(m *manifest.Manifest) Migration {
	store := state.New(m, &c.pools)
	return Migration{
		Name: stateName, Label: "The state database", Private: store.IsPrivate(),
		Accounts: accountsOf(os.ExpandEnv(m.DeclaredState), store.DSN()),
		dsn:      store.DSN(), pools: &c.pools, tables: state.Tables, create: store.Create,
		timeout: m.Settings.QueryTimeout(),
	}
}

// accountsOf returns the user names in DSNs.
func accountsOf(dsns ...string) (accounts []string) {
	for _, address := range dsns {
		if server, err := dsn.Parse(address); err == nil && server.User != "" {
			accounts = append(accounts, server.User)
		}
	}
	return slices.Compact(accounts)
}

// Apply creates the tables that are missing, and revokes other roles' grants on them all. It returns a
// sentence for each thing that it did or left, even with an error, which is for a person too.
func (mg Migration) Apply(ctx context.Context) ([]string, error) {
	if mg.dsn == "" {
		return nil, mg.undeclared()
	}
	limited, cancel := context.WithTimeout(ctx, mg.timeout)
	defer cancel()
	var report []string
	var revoked, left []db.Exposure
	created, err := mg.create(limited, mg.Accounts...)
	if err == nil {
		revoked, left, err = mg.revoke(limited)
	}
	if len(created) > 0 {
		report = append(report, fmt.Sprintf("%s now has %s.", mg.Label, strings.Join(created, ", ")))
	}
	if err == nil {
		report, err = mg.addLate(limited, report)
	}
	if err == nil && mg.fill != nil {
		report, err = mg.fillLate(ctx, report)
	}
	for _, e := range revoked {
		report = append(report, fmt.Sprintf("%s no longer lets %s use %s.", mg.Label, names.Printable(e.Grantee), strings.Join(e.Tables, ", ")))
	}
	if len(revoked) > 0 {
		report = append(report, "An account that Postern serves with needs the grants that `postern migrate --print` lists.")
	}
	switch {
	case db.Is(err, db.Forbidden):
		return report, fmt.Errorf("%s does not let this account set up Postern's tables (%w). Have its owner run what `postern migrate --print --only %s` prints", mg.Label, err, mg.Name)
	case err != nil:
		return report, fmt.Errorf("%s failed: %w", mg.Label, err)
	case len(report) == 0 && !slices.ContainsFunc(left, IsTableGrant):
		report = append(report, mg.Label+" is up to date.")
	}
	for _, e := range left {
		if problem, fix := mg.Describe(e); IsTableGrant(e) {
			err = errors.Join(err, fmt.Errorf("%s This account may not revoke that. %s", problem, fix))
		} else {
			report = append(report, problem+" "+fix)
		}
	}
	return report, err
}

// addLate adds the columns that an older table lacks. Postern works without them, so an account that may not is only told.
func (mg Migration) addLate(ctx context.Context, report []string) ([]string, error) {
	pool, err := mg.pools.Get(mg.dsn)
	if err != nil {
		return report, err
	}
	for _, t := range mg.tables {
		switch lacked, err := pool.AddLate(ctx, t); {
		case lacked && db.Is(err, db.Forbidden):
			report = append(report, fmt.Sprintf("%s would list changes faster if its owner ran: %s;", mg.Label, strings.Join(t.LateDDL(pool), "; ")))
		case err != nil:
			return report, err
		case lacked:
			report = append(report, fmt.Sprintf("%s now has %s.%s.", mg.Label, t.Name, t.Late))
		}
	}
	return report, nil
}

// fillLate takes as long as it must, in short transactions.
func (mg Migration) fillLate(ctx context.Context, report []string) ([]string, error) {
	filled, err := mg.fill(ctx)
	if filled > 0 {
		report = append(report, fmt.Sprintf("%s now has a lineage for %d older entries.", mg.Label, filled))
	}
	if errors.Is(err, errNotFilled) {
		return append(report, mg.Label+" would list its older changes faster if an account that may UPDATE postern_changes ran `postern migrate`."), nil
	}
	return report, err
}

var errNotFilled = errors.New("the journal may not be updated")

// fillBatch is the most entries in one transaction.
const fillBatch = 10_000

func (s *Session) fillLineages(ctx context.Context, connection string) (total int, err error) {
	before := ""
	err = inBatches(ctx, func() (more bool, err error) {
		var next string
		var filled int
		err = s.connect(ctx, connection, nil, writing, func(c *call) (err error) {
			next, filled, err = c.judge().Journal.FillLineages(before, fillBatch)
			if db.Is(err, db.Forbidden) || db.Is(err, db.Rejected) {
				return errNotFilled
			}
			return err
		})
		if err == nil {
			before, total = next, total+filled
		}
		return next != "", err
	})
	return total, err
}

func (mg Migration) undeclared() error {
	return fmt.Errorf(`%s has write tools and no DSN: add it to "connections", or pass --db`, mg.Label)
}

// Script returns the SQL that does what Apply does, with the grants as comments. It does not connect.
func (mg Migration) Script() (string, error) {
	if mg.dsn == "" {
		return "", mg.undeclared()
	}
	pool, err := db.Open(mg.dsn)
	if err != nil {
		return "", fmt.Errorf("%s is set up wrongly: %w", mg.Label, err)
	}
	defer pool.Close()
	var out strings.Builder
	comment := func(text string) { out.WriteString("-- " + names.Printable(text) + "\n") }
	comment(mg.Label + " (" + pool.Name() + ")")
	for _, t := range mg.tables {
		if t.Late != "" && !pool.Traits().AddsIfAbsent {
			comment(fmt.Sprintf("If %s is there and has no column %s, first run: %s;", t.Name, t.Late, strings.Join(t.LateDDL(pool), "; ")))
		}
	}
	out.WriteString(strings.Join(db.OwnDDL(pool.Dialect, mg.tables, mg.Accounts), ";\n") + ";\n")
	if pool.Traits().NoAccounts {
		return out.String(), nil
	}
	account := "<account>"
	if len(mg.Accounts) > 0 {
		account = pool.Quote(mg.Accounts[0])
	}
	account += pool.Traits().AnyHost
	comment("An account that does not own these tables needs:")
	for _, t := range mg.tables {
		comment("GRANT " + strings.Join(t.Privileges(), ", ") + " ON " + t.Name + " TO " + account + ";")
	}
	return out.String(), nil
}
