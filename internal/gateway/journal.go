package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/value"
)

// Op is what a change did.
type Op string

// The ops.
const (
	OpCreate     Op = "create"
	OpUpdate     Op = "update"
	OpDelete     Op = "delete"
	OpSoftDelete Op = "soft_delete"
	OpImport     Op = "import"
	OpUndo       Op = "undo"
	// OpCreateTable is no change to a row: its entry has no key, and holds column definitions.
	OpCreateTable Op = "create_table"
)

// journalFormat is the version of the journal's rows, which docs/audit.md describes.
const journalFormat = 2

// rowColumns say what happened to one row.
var rowColumns = []db.OwnColumn{
	{Name: "table_name"}, {Name: "row_key"},
	{Name: "assigned", Type: db.Long}, {Name: "old_values", Type: db.Long}, {Name: "new_values", Type: db.Long},
}

var (
	// changeTable has an entry for each change, with its first row.
	changeTable = &db.OwnTable{
		Name: "postern_changes",
		Columns: append([]db.OwnColumn{
			{Name: "id"}, {Name: "format", Type: db.Number}, {Name: "at"}, {Name: "login"}, {Name: "client"}, {Name: "tool"},
			{Name: "op"}, {Name: "undoes"}, {Name: "row_count", Type: db.Number},
		}, rowColumns...),
		Key: "id", Indexes: []string{"table_name, row_key, id", "table_name, id", "login, id", "client, id"}, AppendOnly: true,
	}
	// changeRowTable has the other rows of the changes that have several.
	changeRowTable = &db.OwnTable{
		Name:    "postern_change_rows",
		Columns: append([]db.OwnColumn{{Name: "change_id"}, {Name: "place", Type: db.Number}}, rowColumns...),
		Key:     "change_id, place", Indexes: []string{"table_name, row_key, change_id"}, AppendOnly: true,
	}
	// undoTable's key is what keeps a change from being undone twice.
	undoTable = &db.OwnTable{
		Name: "postern_undos", Columns: []db.OwnColumn{{Name: "change_id"}, {Name: "undo_id"}}, Key: "change_id", AppendOnly: true,
	}
)

// journal records a change in its own transaction, and returns its id. With strict, a write is never kept
// without its entry, whatever the settings say.
func (c *call) journal(ch *change, strict bool) (string, error) {
	return c.attemptEntry(ch.id, c.name, strict, func() error {
		if ch.undoes != "" {
			if err := c.markUndone(ch); err != nil {
				return err
			}
		}
		if err := c.insertEntry(ch, c.name, ch.rows[0].journalValues()); err != nil || len(ch.rows) == 1 {
			return err
		}
		if err := c.conn.Create(c.ctx, c.catalog, changeRowTable); err != nil {
			return err
		}
		for from := 1; from < len(ch.rows); from += maxBatch {
			var rows [][]value.Value
			for place := from; place < min(from+maxBatch, len(ch.rows)); place++ {
				rows = append(rows, append([]value.Value{value.String(ch.id), value.Int(int64(place))}, ch.rows[place].journalValues()...))
			}
			for batch := range batches(rows) {
				if err := c.insertOwn(changeRowTable, batch...); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *call) markUndone(undo *change) error {
	if err := c.conn.Create(c.ctx, c.catalog, undoTable); err != nil {
		return err
	}
	err := c.insertOwn(undoTable, []value.Value{value.String(undo.undoes), value.String(undo.id)})
	if db.Is(err, db.Duplicate) {
		return errUndone
	}
	return err
}

// journalAs records work that is no change to rows. values are its op, and then the rowColumns.
func (c *call) journalAs(tool string, values []value.Value) (string, error) {
	if c.rehearsal { // on MySQL, making the journal's table would outlast it
		return "", nil
	}
	ch := &change{id: serial.New(), op: Op(values[0].String())}
	return c.attemptEntry(ch.id, tool, false, func() error { return c.insertEntry(ch, tool, values[1:]) })
}

func (c *call) insertEntry(ch *change, tool string, row []value.Value) error {
	if err := c.conn.Create(c.ctx, c.catalog, changeTable); err != nil {
		return err
	}
	entry := append(make([]value.Value, 0, len(changeTable.Columns)), value.String(ch.id), value.Int(journalFormat))
	for _, text := range []string{serial.Now(), c.caller.Login, c.client, tool, string(ch.op), ch.undoes} {
		entry = append(entry, value.String(db.Clip(text)))
	}
	return c.insertOwn(changeTable, append(append(entry, value.Int(int64(len(ch.rows)))), row...))
}

func (c *call) insertOwn(t *db.OwnTable, rows ...[]value.Value) error {
	s := c.sql("INSERT INTO ", t.Name, " (", t.ColumnList(), ") VALUES ")
	for i, row := range rows {
		s.Join(i, ", ").Add("(").Bind(row...).Add(")")
	}
	_, err := c.conn.Exec(c.ctx, s)
	return err
}

// attemptEntry returns id once record has made the entry, or "" if it failed and the write may go on without.
func (c *call) attemptEntry(id, tool string, strict bool, record func() error) (string, error) {
	if strict || c.m.Settings.Audit == manifest.AuditStrict {
		return id, c.journalError(record())
	}
	failed, err := c.conn.Try(c.ctx, record)
	if failed != nil && err == nil {
		c.log.Warn("a write was kept without its journal entry", "tool", tool, "user", c.caller.Login, "error", failed)
		c.notes = append(c.notes, "The write was kept, but the journal did not take it, so it cannot be undone.")
		return "", nil
	}
	return id, err
}

// journalError keeps a fault in the journal's table from reading as one in the agent's values.
func (c *call) journalError(err error) error {
	fault, ok := errors.AsType[*db.Fault](err)
	if !ok || slices.Contains([]db.FaultKind{db.Busy, db.Full, db.Unavailable, db.Timeout, db.Canceled}, fault.Kind) {
		return err
	}
	c.log.Error("the journal did not take an entry", "error", err)
	if fault.Kind == db.Forbidden {
		return refuse("Nothing was written, because Postern's account may not create or write its journal. " +
			"Tell the user to have the database's owner run the SQL and the grants that `postern migrate --print` prints.")
	}
	return refuse("The change could not be recorded in the journal, so nothing was written. Tell the user to check the table postern_changes.")
}

// journalValues returns the rowColumns. A row that comes or goes is kept whole. A changed one is kept as it became,
// with the old value of each column that was assigned or that the database changed by itself; of its other
// long cells, only a digest.
func (rc *rowChange) journalValues() []value.Value {
	src, table, after := rc.src, rc.src.table, rc.after
	notes := rowNotes{Scope: rc.scope, Loss: rc.loss}
	if len(rc.scope) == 1 && len(rc.scope[0]) == 1 && len(rc.scope[0][0].Row) == 0 {
		notes.Scope = nil // the table is everyone's
	}
	changed := func(column *catalog.Column) bool {
		return rc.after == nil || rc.before[column.Index] != rc.after[column.Index] || slices.Contains(rc.assigned, column)
	}
	if rc.before != nil && rc.after != nil {
		after = src.digested(after)
		for _, column := range table.Columns {
			if changed(column) {
				after[column.Index] = rc.after[column.Index]
			}
		}
		for _, column := range rc.assigned {
			notes.Set = append(notes.Set, column.Name)
		}
	}
	old, next := appendImage(nil, table, rc.before, changed), appendImage(nil, table, after, nil)
	if len(old)+len(next) > maxUnbriefed {
		notes.Brief = &brief{Old: appendImage(nil, table, src.digested(rc.before), changed), New: appendImage(nil, table, src.digested(after), nil)}
	}
	text, _ := json.Marshal(notes) // values always marshal
	return []value.Value{
		value.String(db.Clip(table.Name)), value.String(keyText(pickCells(rc.latest(), src.identity()))), value.String(string(text)),
		value.String(string(old)), value.String(string(next)),
	}
}

// digested returns a whole row with digests for its long cells, but for its key.
func (src *source) digested(row []value.Value) []value.Value {
	row = slices.Clone(row)
	for i, v := range row {
		if !slices.Contains(src.identity(), src.table.Columns[i]) {
			row[i] = v.Digest()
		}
	}
	return row
}

// appendImage appends the cells that keep wants, or all if it is nil, as an image's JSON.
func appendImage(dst []byte, table *catalog.Table, row []value.Value, keep func(*catalog.Column) bool) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	dst = append(slices.Grow(dst, 32*len(row)), '{')
	for _, column := range table.Columns {
		if keep == nil || keep(column) {
			if dst[len(dst)-1] != '{' {
				dst = append(dst, ',')
			}
			dst = row[column.Index].AppendExact(append(value.AppendString(dst, column.Name), ':'))
		}
	}
	return append(dst, '}')
}

// keyText returns the text by which the journal finds a row's changes: its key's values with commas
// between them, or their hash if that would not fit an index.
func keyText(key []value.Value) string {
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = v.String()
	}
	text := strings.Join(parts, ",")
	if len(text) > db.MaxShortText || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		sum := sha256.Sum256([]byte(text))
		return "sha256:" + hex.EncodeToString(sum[:])
	}
	return text
}
