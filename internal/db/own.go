package db

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// MaxShortText is the most bytes in a Short column, which every database can index.
const MaxShortText = 190

// OwnType is the type of a column in one of Postern's tables. No such column holds NULL.
type OwnType uint8

// The types. Short text compares byte by byte.
const (
	Short OwnType = iota
	Long
	Number
)

// OwnColumn is a column of an OwnTable.
type OwnColumn struct {
	Name string
	Type OwnType
}

// OwnTable describes one of Postern's tables. Its names are written unquoted.
type OwnTable struct {
	Name    string
	Columns []OwnColumn
	Key     string   // columns, with commas between them
	Indexes []string // likewise
	// Late, unless "", is a Short column that a table of the first release lacks until it is migrated, and whose default is ''.
	// It has an index, with the key after it.
	Late string
	// AppendOnly is set if no row is ever updated or deleted, so the account needs no right to.
	AppendOnly bool
	// KeepsRows is set if rows are updated and never deleted.
	KeepsRows bool
}

// ColumnList returns the table's columns, with commas between them.
func (t *OwnTable) ColumnList() string {
	list := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		list[i] = c.Name
	}
	return strings.Join(list, ", ")
}

// Privileges returns what an account needs on the table to serve with it.
func (t *OwnTable) Privileges() []string {
	switch {
	case t.AppendOnly:
		return []string{"SELECT", "INSERT"}
	case t.KeepsRows:
		return []string{"SELECT", "INSERT", "UPDATE"}
	}
	return []string{"SELECT", "INSERT", "UPDATE", "DELETE"}
}

// OwnDDL returns the statements that create those of the tables that are missing, and that take back what
// default privileges give to anyone but the accounts that Postern serves with.
func OwnDDL(d Dialect, tables []*OwnTable, accounts []string) (statements []string) {
	for _, t := range tables {
		statements = append(statements, t.DDL(d)...)
	}
	if grantor, ok := d.(DefaultGrantor); ok {
		statements = append(statements, grantor.RevokeSQL(tables, accounts))
	}
	return statements
}

// DDL returns the statements that create the table unless it exists.
func (t *OwnTable) DDL(d Dialect) []string {
	traits := d.Traits()
	types := [...]string{Short: traits.ShortText, Long: traits.LongText, Number: "BIGINT"}
	var lines []string
	for _, c := range t.Columns {
		lines = append(lines, c.Name+" "+types[c.Type]+" NOT NULL")
	}
	all, indexes := t.Indexes, []string(nil)
	if t.Late != "" {
		lines, all = append(lines, t.lateColumn(d)), append(slices.Clip(all), t.lateIndex())
	}
	if t.Late != "" && traits.AddsIfAbsent {
		indexes = append(indexes, fmt.Sprintf("ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s", t.Name, t.lateColumn(d)))
	}
	lines = append(lines, "PRIMARY KEY ("+t.Key+")")
	for i, columns := range all {
		if traits.DDLCommits { // one statement, or a table could be left without its index
			lines = append(lines, fmt.Sprintf("INDEX %s_%d (%s)", t.Name, i+1, columns))
		} else {
			indexes = append(indexes, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_%d ON %[1]s (%[3]s)", t.Name, i+1, columns))
		}
	}
	table := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)%s", t.Name, strings.Join(lines, ",\n  "), traits.TableOptions)
	return append([]string{table}, indexes...)
}

func (t *OwnTable) lateColumn(d Dialect) string {
	return t.Late + " " + d.Traits().ShortText + " NOT NULL DEFAULT ''"
}

func (t *OwnTable) lateIndex() string { return t.Late + ", " + t.Key }

// LateDDL returns the statements that add the Late column to a table that lacks it.
func (t *OwnTable) LateDDL(d Dialect) []string {
	alter, index := "ALTER TABLE "+t.Name+" ADD COLUMN "+t.lateColumn(d), fmt.Sprintf("%s_%d", t.Name, len(t.Indexes)+1)
	if d.Traits().DDLCommits {
		return []string{fmt.Sprintf("%s, ADD INDEX %s (%s)", alter, index, t.lateIndex())}
	}
	return []string{alter, fmt.Sprintf("CREATE INDEX %s ON %s (%s)", index, t.Name, t.lateIndex())}
}

// AddLate gives a table its Late column, and reports whether it lacked that.
func (db *DB) AddLate(ctx context.Context, t *OwnTable) (lacked bool, err error) {
	catalog, err := db.schemaInReach(ctx)
	if err != nil || t.Late == "" || catalog.Table(t.Name) == nil || catalog.Table(t.Name).Column(t.Late) != nil {
		return false, err
	}
	return true, db.Write(ctx, func(c *Conn) error { return c.runAll(ctx, t.LateDDL(c)) })
}

// Create creates those of the tables that catalog lacks, private to this account.
func (c *Conn) Create(ctx context.Context, catalog *catalog.Catalog, tables ...*OwnTable) error {
	return c.create(ctx, missingFrom(catalog, tables), nil)
}

func missingFrom(c *catalog.Catalog, tables []*OwnTable) []*OwnTable {
	return slices.DeleteFunc(slices.Clone(tables), func(t *OwnTable) bool { return c.Table(t.Name) != nil })
}

func (c *Conn) create(ctx context.Context, tables []*OwnTable, accounts []string) error {
	if len(tables) == 0 {
		return nil
	}
	if c.Traits().DDLCommits {
		for _, t := range tables {
			if err := c.createApart(ctx, t); err != nil {
				return err
			}
		}
		return nil
	}
	statements := OwnDDL(c.Dialect, tables, accounts)
	if lock := c.Traits().LockOwnTables; lock != "" {
		statements = append([]string{lock}, statements...)
	}
	return c.runAll(ctx, statements)
}

func (c *Conn) runAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := c.Run(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// ShortText cuts text to fit a Short column.
func ShortText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), MaxShortText)], ""), "\x00", "")
}

// createApart makes one of Postern's tables on a connection of its own, since DDL would commit the
// caller's transaction. It is none of the pool's, all of which may be waiting to do the same.
func (db *DB) createApart(ctx context.Context, t *OwnTable) error {
	conn, err := connect(ctx, db.driver)
	if err != nil {
		return db.fault(ctx, err)
	}
	defer conn.Close()
	if poller, ok := db.driver.(SchemaPoller); ok {
		defer poller.ExpireSchema()
	}
	c := &Conn{DB: db, conn: conn}
	// Someone may have made it since the catalog was read, for an account that may not.
	if there, _ := c.HasOwnTable(ctx, t); there {
		return nil
	}
	return c.Run(ctx, t.DDL(c)[0])
}

// Ensure creates those of Postern's tables that the database lacks, and returns their names. It runs no
// DDL when they are all there, so an account that may not create tables can call it. The new tables are
// private, but for what default privileges give to accounts.
func (db *DB) Ensure(ctx context.Context, tables []*OwnTable, accounts ...string) (created []string, err error) {
	catalog, err := db.schemaInReach(ctx)
	if err != nil {
		return nil, err
	}
	missing := missingFrom(catalog, tables)
	for _, t := range missing {
		created = append(created, t.Name)
	}
	var failed error
	if len(created) > 0 {
		// A server may fail the second of two processes that create a table at once, so the schema decides.
		failed = db.Write(ctx, func(c *Conn) error { return c.create(ctx, missing, accounts) })
		catalog, err = db.schemaInReach(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, t := range tables {
		if err := t.check(catalog.Table(t.Name)); err != nil && failed != nil {
			return nil, failed
		} else if err != nil {
			return nil, err
		}
	}
	return created, nil
}

// check reports how a live table, which may be nil, falls short of t.
func (t *OwnTable) check(live *catalog.Table) error {
	if live == nil {
		return fmt.Errorf("the table %s was created, but this account does not see it", t.Name)
	}
	for _, c := range t.Columns {
		if live.Column(c.Name) == nil {
			return fmt.Errorf("the table %s has no column %s, so it is not Postern's: rename or drop it", t.Name, c.Name)
		}
	}
	return nil
}

// HasOwnTable reports whether the account can read one of Postern's tables now, whoever has just created it. MySQL does
// not tell a missing table from a forbidden one.
func (c *Conn) HasOwnTable(ctx context.Context, t *OwnTable) (bool, error) {
	fault, err := c.Probe(ctx, NewSQL(c, "SELECT 1 FROM ", t.Name, " LIMIT 0"), func([]value.Value) {}, SchemaChanged, Forbidden)
	return fault == nil && err == nil, err
}
