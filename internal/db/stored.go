package db

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// This file is about rows that have been read out of their table: how they compare, and whether they go back.

// Cell casts a value to its own class, since a bare parameter would cost the UNION's column its affinity.
func (*sqliteDialect) Cell(s *SQL, _ Operand, stored value.Value) {
	switch stored.Class() {
	case value.ClassInt:
		s.Add("CAST(").Bind(stored).Add(" AS INTEGER)")
	case value.ClassReal:
		s.Add("CAST(").Bind(stored).Add(" AS REAL)")
	case value.ClassText:
		s.Add("CAST(").Bind(stored).Add(" AS TEXT)")
	case value.ClassBytes:
		s.Add("CAST(").Bind(stored).Add(" AS BLOB)")
	default:
		s.Add("NULL")
	}
}

func (*postgresDialect) Cell(s *SQL, _ Operand, stored value.Value) { s.Bind(stored) }

func (d *mysqlDialect) Cell(s *SQL, x Operand, stored value.Value) { d.Param(s, x, stored) }

// Loss is a way in which a row that is read and written again comes back different, though it reads the same.
type Loss struct {
	Column *catalog.Column // nil if it is the row as a whole
	Test   string          // SQL that holds for such a row
	Why    string          // completes a sentence that starts with the row
}

func (*sqliteDialect) Losses(*catalog.Table, string) []Loss { return nil }

func (*postgresDialect) Losses(t *catalog.Table, alias string) []Loss {
	if !t.Inherited {
		return nil
	}
	own := "(SELECT typrelid FROM pg_catalog.pg_type WHERE oid = pg_typeof(NULL::" + t.SQL + "))"
	return []Loss{{Test: alias + ".tableoid <> " + own, Why: "is in a table that inherits from this one, and would come back in the wrong table"}}
}

// unicodeCharsets convert to utf8mb4 and back without a loss.
var unicodeCharsets = []string{"", "utf8", "utf8mb3", "utf8mb4", "latin1", "binary"}

func (d *mysqlDialect) Losses(t *catalog.Table, alias string) (losses []Loss) {
	for _, column := range t.Columns {
		switch x, native := alias+"."+column.SQL, mysqlTypeOf(column); {
		case column.Generated:
		case native.name == "enum":
			losses = append(losses, Loss{column, x + " + 0 = 0", "has an ENUM with the blank value that stands for an error, which cannot be written"})
		case native.name == "json":
			losses = append(losses, Loss{column, x + " <> CAST(CAST(" + x + " AS CHAR) AS JSON)", "has JSON with a date, a decimal or bytes, which its text does not bring back"})
		case native.class == mysqlText && !slices.Contains(unicodeCharsets, native.charset):
			again := "CONVERT(CONVERT(" + x + " USING utf8mb4) USING " + d.Quote(native.charset) + ")"
			losses = append(losses, Loss{column, "CAST(" + x + " AS BINARY) <> CAST(" + again + " AS BINARY)", "has text in " + native.charset + " that does not survive conversion to Unicode"})
		}
	}
	return losses
}

// Rehearse runs work inside the open transaction, and takes it back whatever comes of it. Work may call Try.
func (c *Conn) Rehearse(ctx context.Context, work func() error) (failed, err error) {
	if err := c.Run(ctx, "SAVEPOINT postern_rehearsal"); err != nil {
		return nil, err
	}
	failed = work()
	if err := c.Run(ctx, "ROLLBACK TO SAVEPOINT postern_rehearsal"); err != nil {
		if failed != nil { // it has ended the whole transaction
			return failed, failed
		}
		return nil, err
	}
	return failed, nil
}
