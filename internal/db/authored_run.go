package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern/postern/internal/value"
)

// Outcome is what an authored statement gave.
type Outcome struct {
	// Columns is empty if the statement is of a kind that returns no rows.
	Columns []ResultColumn
	Rows    [][]value.Value
	// More is set if rows were left out to keep within the Bounds.
	More bool
	// Affected counts the rows that a statement with no Columns wrote.
	Affected int64
}

// ResultColumn is a column of an Outcome.
type ResultColumn struct {
	Name string
	// Type is set if Known. An expression has none on SQLite.
	Type  value.Type
	Known bool
}

// TypeOf returns the type by which to encode one of the column's cells.
func (c ResultColumn) TypeOf(cell value.Value) value.Type {
	switch {
	case c.Known:
		return c.Type
	case cell.Class() == value.ClassInt:
		return value.Type{Kind: value.Integer}
	case cell.Class() == value.ClassReal:
		return value.Type{Kind: value.Float}
	case cell.Class() == value.ClassBytes:
		return value.Type{Kind: value.Blob}
	}
	return value.Type{}
}

// Bounds are the most rows that an Outcome keeps, and about the most memory that they take.
type Bounds struct{ Rows, Bytes int }

// RunAuthored runs a statement with a value for each of its Names; NULL is the zero Value.
//
// A fault of the statement itself, such as its syntax or a missing table, is a BadStatement, which another
// attempt would only repeat. SchemaChanged means that a new connection will do.
func (c *Conn) RunAuthored(ctx context.Context, a *Authored, args map[string]value.Value, most Bounds) (*Outcome, error) {
	s, err := a.bind(c, args)
	if err != nil {
		return nil, err
	}
	out := &Outcome{}
	keep := func(row []value.Value) bool {
		for _, cell := range row {
			most.Bytes -= cell.Size()
		}
		if out.More = len(out.Rows) >= most.Rows || most.Bytes < 0; !out.More {
			out.Rows = append(out.Rows, slices.Clone(row))
		}
		return !out.More
	}
	if c.Name() == "mysql" && a.verb == "CALL" {
		c.spent = true // a procedure may leave anything in its session
	}
	if err = c.link.authored(ctx, s, out, keep); err == nil {
		return out, nil
	}
	fault := c.fault(ctx, err)
	failure, _ := errors.AsType[*pgconn.PgError](err)
	if stale := failure != nil && failure.Routine == "RevalidateCachedQuery"; fault.Kind == Unknown || fault.Kind == SchemaChanged && !stale {
		c.spent = c.spent || fault.Kind == SchemaChanged // its parameters may have been typed for an older schema
		fault.Kind = BadStatement
	}
	return nil, c.check(ctx, fault)
}

func resultColumn(name, declared string) ResultColumn {
	t, known := value.ParseType(declared)
	return ResultColumn{Name: name, Type: t, Known: known && declared != ""}
}

func (l *mysqlLink) authored(ctx context.Context, s *SQL, out *Outcome, each func([]value.Value) bool) error {
	err := l.open(ctx, s, func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			declared := strings.TrimPrefix(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i), "UNSIGNED ")
			switch declared {
			case "TIMESTAMP":
				declared = "timestamptz"
			case "BIT":
				declared = "blob"
			}
			out.Columns = append(out.Columns, resultColumn(name, declared))
		}
		return readMySQLRows(rows, each)
	})
	if err != nil || len(out.Columns) > 0 {
		return err
	}
	rows, err := l.conn.QueryContext(ctx, "SELECT ROW_COUNT()", nil)
	if err != nil {
		return err
	}
	return readMySQLRows(rows, func(row []value.Value) bool {
		out.Affected = max(row[0].Int(), 0)
		return true
	})
}

func (l *postgresLink) authored(ctx context.Context, s *SQL, out *Outcome, each func([]value.Value) bool) error {
	result, err := l.run(ctx, s, each)
	for _, field := range result.fields {
		out.Columns = append(out.Columns, pgResultColumn(field))
	}
	if len(result.fields) == 0 {
		out.Affected = result.tag.RowsAffected()
	}
	return err
}

// pgFixedTypes knows the types whose OIDs are the same on every server.
var pgFixedTypes = sync.OnceValue(pgtype.NewMap)

func pgResultColumn(field pgconn.FieldDescription) ResultColumn {
	column := ResultColumn{Name: field.Name}
	if t, ok := pgFixedTypes().TypeForOID(field.DataTypeOID); ok {
		elem, isArray := strings.CutPrefix(t.Name, "_")
		declared := "text"
		if builtin, ok := pgBuiltins[elem]; ok {
			declared = builtin.declared
		}
		if isArray {
			declared += "[]"
		}
		column.Type, column.Known = value.ParseType(declared)
	}
	return column
}
