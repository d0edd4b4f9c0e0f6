package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Client returns the name of the assistant through which the caller acts.
func (s *Session) Client() string { return s.client }

// onSchema does an admin's work on the default connection.
func (s *Session) onSchema(ctx context.Context, mode access, work func(*call) error) error {
	switch {
	case !s.caller.IsAdmin(s.m):
		return refuse("Only an admin may work on the database's schema.")
	case s.m.DSNs[s.m.Database] == "":
		return refuse(`The manifest has no connection %s. Tell the user to add it to "connections", or to pass --db.`, names.Quote(s.m.Database))
	}
	return s.connect(ctx, s.m.Database, nil, mode, work)
}

// Catalog returns the schema of the default connection as it is now, to an admin.
func (s *Session) Catalog(ctx context.Context) (catalog *catalog.Catalog, err error) {
	err = s.onSchema(ctx, reading, func(c *call) (err error) {
		catalog, err = c.conn.Catalog(c.ctx, 0)
		return err
	})
	return catalog, err
}

// CreateTable makes a table on the default connection, which must be SQLite, in one transaction with
// its journal entry. Each column's Declared goes into the statement as it is, so it must never be an
// agent's text. It returns notes for the agent.
func (s *Session) CreateTable(ctx context.Context, tool string, t *catalog.Table, unique map[*catalog.Column]bool) (notes []string, err error) {
	err = s.onSchema(ctx, writing, func(c *call) error {
		if c.conn.Name() != "sqlite" {
			return refuse("Postern creates tables only on SQLite. Create it with one of the application's migrations.")
		}
		// Indexes, too, take names from the tables.
		taken, err := c.exists(c.sql("SELECT 1 FROM sqlite_schema WHERE type <> 'trigger' AND name = ").BindText(t.Name).Add(" COLLATE NOCASE"))
		if err != nil {
			return err
		}
		if taken {
			return refuse("The database already has a table, view or index named %s. Nothing was written.", names.Quote(t.Name))
		}
		var parts, key []string
		var definitions value.Object
		for _, column := range t.Columns {
			definition := c.defineColumn(t, column, unique[column])
			parts = append(parts, c.conn.Quote(column.Name)+" "+definition)
			definitions.Text(column.Name, definition)
		}
		for _, column := range t.Key {
			if !column.Auto {
				key = append(key, c.conn.Quote(column.Name))
			}
		}
		if len(key) > 0 {
			parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
		}
		if err := c.conn.Run(c.ctx, "CREATE TABLE "+c.conn.Quote(t.Name)+" (\n  "+strings.Join(parts, ",\n  ")+"\n)"); err != nil {
			return err
		}
		_, err = c.journalAs(tool, []value.Value{
			value.String(string(OpCreateTable)), value.String(t.Name), value.String(""),
			value.String("{}"), value.String("null"), value.String(string(definitions.JSON())),
		})
		notes = c.notes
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
			return definition + " REFERENCES " + c.conn.Quote(fk.Parent.Name) + " (" + c.conn.Quote(fk.ParentColumns[0].Name) + ")"
		}
	}
	return definition
}

// revealTable is reveal for the making of a table. It names no column, since some may be hidden.
func (c *call) revealTable(r *record, operator bool) bool {
	r.Detail = fmt.Sprintf("columns: %d", len(r.after))
	return operator || c.caller.IsAdmin(c.m)
}
