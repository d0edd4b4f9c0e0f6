package gateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Live is what only the database knows of an entity.
type Live struct {
	View      bool
	Relations []Relation
	// Dropped are the caller's fields whose columns are gone, of which Note tells.
	Dropped []*manifest.Field
	Note    string
}

// Describe returns the live facts of an entity, as far as the caller's tools reach.
func (s *Session) Describe(ctx context.Context, e *manifest.Entity, relations bool) (live Live, err error) {
	err = s.withView(ctx, e, func(v *scope.View) {
		live.View, live.Note = v.View, v.DroppedNote()
		for _, f := range v.Fields {
			if f.Column == nil {
				live.Dropped = append(live.Dropped, f.Spec)
			}
		}
		if relations {
			live.Relations = v.Relations()
		}
	})
	return live, err
}

// Hop is one table's part in a row rule.
type Hop struct {
	Table      string
	Rule       policy.Rule
	ReadIf     manifest.Rule // the table's, which Rule may not have
	SoftDelete string        // the column, or ""
}

// Hops returns the rule that a call would put on an entity: its own part, and then that of each parent
// that its scope goes through.
func (s *Session) Hops(ctx context.Context, e *manifest.Entity) (hops []Hop, err error) {
	err = s.withView(ctx, e, func(v *scope.View) {
		for ; v != nil; v = v.Parent {
			hop := Hop{Table: v.Entity.Table, Rule: v.Rule, ReadIf: cmp.Or(v.Entity.Scope, &manifest.Scope{}).ReadIf}
			if v.SoftDelete != nil {
				hop.SoftDelete = v.SoftDelete.Name
			}
			hops = append(hops, hop)
		}
	})
	return hops, err
}

// withView reads the schema, and no row.
func (s *Session) withView(ctx context.Context, e *manifest.Entity, use func(*scope.View)) error {
	return s.connect(ctx, e.Connection, nil, reading, func(c *call) error {
		v, err := c.OpenUnaudited(e)
		if err == nil {
			use(v)
		}
		return err
	})
}

// onSchema does an admin's work on the default connection.
func (s *Session) onSchema(ctx context.Context, mode connectMode, work func(*call) error) error {
	switch {
	case !s.caller.IsAdmin(s.m):
		return refusal.Denied.Errorf("Only an admin may work on the database's schema.")
	case s.m.DSNs[s.m.Database] == "":
		return refusal.Setup.Errorf(`The manifest has no connection %s. Tell the user to add it to "connections", or to pass --db.`, names.Quote(s.m.Database))
	}
	return s.connect(ctx, s.m.Database, nil, mode, work)
}

// Catalog returns the schema of the default connection as it is now, to an admin.
func (s *Session) Catalog(ctx context.Context) (live *catalog.Catalog, err error) {
	err = s.onSchema(ctx, readingAll, func(c *call) error {
		live = c.Schema.Catalog
		return nil
	})
	return live, err
}

// CreateTable makes a table on the default connection, which must be SQLite, in one transaction with
// its journal entry. Each column's Declared goes into the statement as it is, so it must never be an
// agent's text. It returns notes for the agent.
func (s *Session) CreateTable(ctx context.Context, tool string, t *catalog.Table, unique map[*catalog.Column]bool) (notes []string, err error) {
	err = s.onSchema(ctx, writing, func(c *call) error {
		if !c.Dialect.Traits().CreatesTables {
			return refusal.Setup.Errorf("Postern creates tables only on SQLite. Create it with one of the application's migrations.")
		}
		// Indexes, too, take names from the tables.
		taken, err := c.Conn.Value(c.Ctx, db.NewSQL(c.Dialect, "SELECT 1 FROM sqlite_schema WHERE type <> 'trigger' AND name = ").BindText(t.Name).Add(" COLLATE NOCASE"))
		if err != nil {
			return err
		}
		if !taken.IsNull() {
			return refusal.Conflict.Errorf("The database already has a table, view or index named %s. Nothing was written.", names.Quote(t.Name))
		}
		var parts, key []string
		var definitions value.Object
		for _, column := range t.Columns {
			definition := c.defineColumn(t, column, unique[column])
			parts = append(parts, c.Dialect.Quote(column.Name)+" "+definition)
			definitions.Text(column.Name, definition)
		}
		for _, column := range t.Key {
			if !column.Auto {
				key = append(key, c.Dialect.Quote(column.Name))
			}
		}
		if len(key) > 0 {
			parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
		}
		if err := c.Conn.Run(c.Ctx, "CREATE TABLE "+c.Dialect.Quote(t.Name)+" (\n  "+strings.Join(parts, ",\n  ")+"\n)"); err != nil {
			return err
		}
		c.ToolName = tool
		_, err = c.journalAction(journal.OpCreateTable, t.Name, definitions.JSON())
		notes = c.Notes
		return err
	})
	return notes, err
}

// defineColumn returns what follows a column's name in CREATE TABLE.
func (c *call) defineColumn(t *catalog.Table, column *catalog.Column, unique bool) string {
	definition := strings.ToUpper(column.Declared)
	switch {
	case column.Auto: // a deleted row's id is never given again, so the journal's keys stay true
		definition += " PRIMARY KEY AUTOINCREMENT"
	case column.NotNull:
		definition += " NOT NULL"
	}
	if unique {
		definition += " UNIQUE"
	}
	for _, fk := range t.ForeignKeys {
		if fk.Columns[0] == column {
			return definition + " REFERENCES " + c.Dialect.Quote(fk.Parent.Name) + " (" + c.Dialect.Quote(fk.ParentColumns[0].Name) + ")"
		}
	}
	return definition
}
