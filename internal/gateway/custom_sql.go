package gateway

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// runSQL runs a handler's statements in one transaction: with their journal entry, or read-only.
func (g *Grant) runSQL(ctx context.Context, texts []string, args []argument) (out Outcome, err error) {
	engine := dsn.EngineOf(g.m.DSNs[g.Tool.Database])
	statements := make([]*db.Authored, len(texts))
	for i, text := range texts {
		if statements[i], err = db.ParseAuthored(engine, text); err != nil {
			return out, g.badStatement(i, err)
		}
	}
	mode := snapshot
	if g.Tool.Writes() {
		mode = writing
	}
	mayCommit := mode == writing && engine == "mysql" && slices.ContainsFunc(statements, func(s *db.Authored) bool { return s.Verb() == "CALL" })
	var v *veil
	err = g.connect(ctx, g.Tool.Database, g.Tool, mode, func(c *call) (err error) {
		if v, err = c.prepare(args); err != nil {
			return err
		}
		if mode == writing {
			out.ChangeID, err = c.journalCall(args)
		} else {
			var event state.Event
			event, err = c.callEvent(args)
			c.events = append(c.events, event)
		}
		if out.Notes = c.notes; err != nil {
			return err
		}
		if mayCommit && g.rehearsal {
			out = notRun
			return nil
		}
		last, err := g.runStatements(c, statements, args)
		if err != nil && mayCommit { // so it must not be tried again, nor said to have written nothing
			g.log.Warn("a custom tool's procedure failed", "tool", g.Tool.ID, "error", err)
			return g.failed("failed in the database")
		} else if err != nil {
			return err
		}
		out.Result, out.Truncated, err = g.encodeRows(v, last)
		return err
	})
	if err == nil {
		g.auditClear(ctx, v)
	}
	return out, err
}

func (g *Grant) badStatement(i int, err error) error {
	g.log.Error("a custom tool's statement cannot run", "tool", g.Tool.ID, "statement", i+1, "error", err)
	return refuse("The database could not run step %d of this action. Nothing was written; tell the user to see the server's log and run `postern lint`.", i+1)
}

// runStatements returns the outcome of the last statement that gives rows, or else the count of all rows written.
func (g *Grant) runStatements(c *call, statements []*db.Authored, args []argument) (*db.Outcome, error) {
	// What is read may be far more than what is shown, since hidden columns are dropped.
	most := db.Bounds{Rows: g.m.Settings.MaxLimit, Bytes: max(16<<20, 4*g.room())}
	last := &db.Outcome{}
	for i, statement := range statements {
		out, err := c.conn.RunAuthored(c.ctx, statement, imageOf(args), most)
		switch {
		case db.Is(err, db.WriteRefused):
			return nil, refuse("This tool is marked read_only, and the database stopped it from writing. Nothing was written; tell the user.")
		case db.Is(err, db.BadStatement):
			return nil, g.badStatement(i, err)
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
func (g *Grant) encodeRows(v *veil, out *db.Outcome) (result []byte, truncated bool, err error) {
	if len(out.Columns) == 0 {
		return new(value.Object).Raw("rows_affected", strconv.AppendInt(nil, out.Affected, 10)).JSON(), false, nil
	}
	result, truncated = []byte{'['}, out.More
	for i, cells := range out.Rows {
		row, err := v.encodeRow(out.Columns, cells, 0)
		for limit := g.room() / 2; err == nil && i == 0 && len(row)+2 > g.room() && limit >= minCell; limit /= 2 {
			row, err = v.encodeRow(out.Columns, cells, limit)
			truncated = true
		}
		if err != nil {
			return nil, false, err
		}
		if len(result)+len(row)+2 > g.room() {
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
func (v *veil) encodeRow(columns []db.ResultColumn, cells []value.Value, limit int) ([]byte, error) {
	var o value.Object
	for i, column := range columns {
		r, named := v.ruleFor(column.Name)
		if named && !r.Visible {
			continue
		}
		cell, err := column.TypeOf(cells[i]).Append(nil, cells[i])
		if named && r.spec.Declared != "" {
			if typed, unfit := r.spec.Type.Append(nil, cells[i]); unfit == nil {
				cell, err = typed, nil
			}
		}
		switch {
		case err != nil && r.Mask != manifest.MaskNone:
			cell, _, err = v.appendField(nil, []byte("{}"), r, jsonPlace{})
		case err != nil:
		case named:
			cell, _, err = v.appendField(nil, cell, r, jsonPlace{})
		default:
			cell, _, err = v.appendValue(nil, cell, jsonPlace{})
		}
		if err != nil {
			return nil, refuse("In the result, %s %v. Nothing was written; tell the user.", names.Quote(column.Name), err)
		}
		if limit > 0 {
			cell = fitCell(cell, limit)
		}
		o.Raw(strings.ToValidUTF8(column.Name, ""), cell)
	}
	return o.JSON(), nil
}
