package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/render"
	"github.com/postern/postern/internal/value"
)

// The bounds of a sample: the rows from each end of a table, the bytes of a cell and of one that may be a document, and the time for a table.
const (
	sampleRows    = 250
	sampleBytes   = 80
	documentBytes = 2000
	sampleTime    = 2 * time.Second
)

// Sample fills in the Sample of the columns of some tables, which ReadCatalog gave. It goes by no scope or mask, so it is
// for the operator, who holds the database's credentials anyway. Nothing that an agent can call may lead here.
// A table that cannot be read in time keeps what came.
func Sample(ctx context.Context, address string, tables []*catalog.Table) error {
	pool, err := db.Open(address)
	if err != nil {
		return err
	}
	defer pool.Close()
	for _, t := range tables {
		if t.Own || t.Unreadable != "" {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, sampleTime)
		_ = pool.ReadOnly(limited, func(c *db.Conn) error { return sampleTable(limited, c, t) })
		cancel()
	}
	return ctx.Err()
}

func sampleTable(ctx context.Context, c *db.Conn, t *catalog.Table) error {
	s := &expr.Select{From: &expr.Range{Source: expr.Table{Table: t}}, Limit: sampleRows}
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(column *catalog.Column) bool {
		return !column.Loose && (!column.Known || column.Type.Kind == value.Array)
	})
	seen := make([]map[value.Value]bool, len(columns))
	for i, column := range columns {
		var x expr.Expr = &expr.Column{Range: s.From, Column: column, As: column.Type}
		most := sampleBytes
		if column.Type.Kind == value.JSON || column.Type.Kind == value.Text && (column.Type.Length == 0 || column.Type.Length > documentBytes) {
			most = documentBytes
		}
		if c.Clips(column, most) {
			x = expr.Clip{X: x, Bytes: most}
		}
		s.Columns, seen[i] = append(s.Columns, x), map[value.Value]bool{{}: true}
	}
	key := t.Key
	if t.RowID != nil {
		key = []*catalog.Column{t.RowID}
	}
	for _, desc := range []bool{false, true} {
		s.OrderBy = nil
		for _, column := range key {
			s.OrderBy = append(s.OrderBy, expr.Term{X: &expr.Column{Range: s.From, Column: column}, Desc: desc})
		}
		count := 0
		err := c.Query(ctx, render.Statement(c, s), func(row []value.Value) error {
			count++
			for i, column := range columns {
				if !seen[i][row[i]] {
					column.Sample, seen[i][row[i]] = append(column.Sample, row[i]), true
				}
			}
			return nil
		})
		if err != nil || count < sampleRows || len(key) == 0 {
			return err
		}
	}
	return nil
}
