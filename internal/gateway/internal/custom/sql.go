package custom

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Script is a handler's statements, ready to run in one transaction.
type Script struct {
	*Call
	statements []*db.Authored
	// MayCommit is set if it calls a procedure that can end the transaction, so that nothing can take it back.
	MayCommit bool
}

// Script parses the handler's SQL.
func (c *Call) Script() (*Script, error) {
	engine, s := dsn.EngineOf(c.m.DSNs[c.tool.Database]), &Script{Call: c}
	for i, text := range c.m.Handlers[c.tool.Handler].SQL {
		statement, err := db.ParseAuthored(engine, text)
		if err != nil {
			return nil, c.badStatement(i, err)
		}
		s.statements = append(s.statements, statement)
	}
	s.MayCommit = c.tool.Writes() && slices.ContainsFunc(s.statements, (*db.Authored).MayCommit)
	return s, nil
}

func (c *Call) badStatement(i int, err error) error {
	c.log.Error("a custom tool's statement cannot run", "tool", c.tool.ID, "statement", i+1, "error", err)
	return refusal.Setup.Errorf("The database could not run step %d of this action. Nothing was written; tell the user to see the server's log and run `postern lint`.", i+1)
}

// Run runs the statements, and fills in the outcome.
func (s *Script) Run(ctx context.Context, conn *db.Conn, mask *Mask, out *Outcome) error {
	last, err := s.run(ctx, conn)
	if err != nil && s.MayCommit { // so it must not be tried again, nor said to have written nothing
		s.log.Warn("a custom tool's procedure failed", "tool", s.tool.ID, "error", err)
		return s.Failed("failed in the database")
	}
	if err == nil {
		out.result, out.truncated, err = s.encodeRows(mask, last)
	}
	return err
}

// run returns the outcome of the last statement that gives rows, or else the count of all rows written.
func (s *Script) run(ctx context.Context, conn *db.Conn) (*db.Outcome, error) {
	// What is read may be far more than what is shown, since hidden columns are dropped.
	most := db.Bounds{Rows: s.m.Settings.MaxLimit, Bytes: max(16<<20, 4*s.room())}
	last := &db.Outcome{}
	for i, statement := range s.statements {
		switch out, err := conn.RunAuthored(ctx, statement, s.Values(), most); {
		case db.Is(err, db.WriteRefused):
			return nil, refusal.Setup.Errorf("This tool is marked read_only, and the database stopped it from writing. Nothing was written; tell the user.")
		case db.Is(err, db.BadStatement):
			return nil, s.badStatement(i, err)
		case err != nil:
			return nil, err
		case len(out.Columns) > 0:
			last = out
		default:
			last.Affected += out.Affected
		}
	}
	return last, nil
}

// encodeRows returns as many masked rows as fit. If the first does not, its long cells are cut.
func (c *Call) encodeRows(mask *Mask, out *db.Outcome) (result []byte, truncated bool, err error) {
	if len(out.Columns) == 0 {
		return new(value.Object).Raw("rows_affected", strconv.AppendInt(nil, out.Affected, 10)).JSON(), false, nil
	}
	result, truncated = []byte{'['}, out.More
	for i, cells := range out.Rows {
		row, err := mask.encodeRow(out.Columns, cells, 0)
		for limit := c.room() / 2; err == nil && i == 0 && len(row)+2 > c.room() && limit >= query.MinCell; limit /= 2 {
			row, err = mask.encodeRow(out.Columns, cells, limit)
			truncated = true
		}
		if err != nil {
			return nil, false, err
		}
		if len(result)+len(row)+2 > c.room() {
			return append(result, ']'), true, nil
		}
		if i > 0 {
			result = append(result, ',')
		}
		result = append(result, row...)
	}
	return append(result, ']'), truncated, nil
}

// encodeRow masks each cell, and then cuts it to limit bytes unless that is 0.
func (mask *Mask) encodeRow(columns []db.ResultColumn, cells []value.Value, limit int) ([]byte, error) {
	var o value.Object
	for i, column := range columns {
		r, named := mask.ruleFor(column.Name)
		if named && !r.Visible {
			continue
		}
		cell, err := column.TypeOf(cells[i]).Append(nil, cells[i])
		if named && r.spec.HasType() {
			if typed, unfit := r.spec.Type.Append(nil, cells[i]); unfit == nil {
				cell, err = typed, nil
			}
		}
		switch {
		case err != nil && r.Mask != manifest.MaskNone:
			cell, _, err = mask.appendField(nil, []byte("{}"), r, jsonPlace{})
		case err != nil:
		case named:
			cell, _, err = mask.appendField(nil, cell, r, jsonPlace{})
		default:
			cell, _, err = mask.appendValue(nil, cell, jsonPlace{})
		}
		if err != nil {
			return nil, refusal.Failed.Errorf("In the result, %s %v. Nothing was written; tell the user.", names.Quote(column.Name), err)
		}
		if limit > 0 {
			cell = fitCell(cell, limit)
		}
		o.Raw(strings.ToValidUTF8(column.Name, ""), cell)
	}
	return o.JSON(), nil
}
