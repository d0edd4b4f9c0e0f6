// Package journal writes and reads the tables in which Postern records changes, beside the data and in the same
// transaction. It is the only code that knows their format, and it applies no scope and no mask.
package journal

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Op is what a change did.
type Op string

// The ops. The last two change no row that Postern knows of: their entries have no key, and hold a custom tool's
// arguments or a table's column definitions.
const (
	OpCreate      Op = "create"
	OpUpdate      Op = "update"
	OpDelete      Op = "delete"
	OpSoftDelete  Op = "soft_delete"
	OpImport      Op = "import"
	OpUpdateMany  Op = "update_many"
	OpDeleteMany  Op = "delete_many"
	OpUpsert      Op = "upsert"
	OpBatch       Op = "batch"
	OpUndo        Op = "undo"
	OpCustom      Op = "custom"
	OpCreateTable Op = "create_table"
)

// Ops lists the kinds of entry that a journal holds.
var Ops = []Op{OpCreate, OpUpdate, OpDelete, OpSoftDelete, OpImport, OpUpdateMany, OpDeleteMany, OpUpsert, OpBatch, OpUndo, OpCustom, OpCreateTable}

// IsOfRows reports whether an entry of the op holds the rows that it changed.
func (op Op) IsOfRows() bool {
	return slices.Contains(Ops, op) && op != OpCustom && op != OpCreateTable
}

// IsBulk reports whether a change of the op is about all its rows alike, and not about its first.
func (op Op) IsBulk() bool {
	return op == OpImport || op == OpUpdateMany || op == OpDeleteMany || op == OpUpsert || op == OpBatch
}

// Deletes reports whether a change of the op removes its rows, or marks them as deleted.
func (op Op) Deletes() bool { return op == OpDelete || op == OpSoftDelete || op == OpDeleteMany }

// SpansTables reports whether a change of the op may have rows of several tables.
func (op Op) SpansTables() bool {
	return op == OpDelete || op == OpDeleteMany || op == OpBatch || op == OpUndo
}

// format is the version of the journal's rows, which docs/audit.md describes.
const format = 2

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
		Key: "id", Indexes: []string{"table_name, row_key, id", "table_name, id", "login, id", "client, id"}, Late: string(ByLineage), AppendOnly: true,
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
	// keyTable ties an idempotency key to the change that first had it. It holds no result: a replay is
	// made from the journal, under the masks that hold then.
	keyTable = &db.OwnTable{
		Name: "postern_keys", Columns: []db.OwnColumn{{Name: "id"}, {Name: "request"}, {Name: "change_id"}},
		Key: "id", Indexes: []string{"change_id"}, AppendOnly: true,
	}

	// Tables is every table that Postern keeps beside the data that it writes.
	Tables = []*db.OwnTable{changeTable, changeRowTable, undoTable, keyTable}
)

// Journal is one database's journal, for the length of one call.
type Journal struct {
	c       *query.Call
	client  string
	log     *slog.Logger
	catalog *catalog.Catalog // which says which of the Tables exist
}

// Open returns the journal of a call's database. client is the assistant's name for new entries.
func Open(c *query.Call, client string, log *slog.Logger) *Journal {
	return &Journal{c: c, client: client, log: log, catalog: c.Schema.Catalog}
}

// Exists reports whether anything was ever recorded.
func (j *Journal) Exists() bool { return j.has(changeTable) }

func (j *Journal) has(t *db.OwnTable) bool { return j.catalog.Table(t.Name) != nil }

func (j *Journal) sql(parts ...string) *db.SQL { return db.NewSQL(j.c.Dialect, parts...) }

// insertSQL takes rows that have the table's Late column last, or all lack it.
func (j *Journal) insertSQL(t *db.OwnTable, rows ...[]value.Value) *db.SQL {
	s := j.sql("INSERT INTO ", t.Name, " (", t.ColumnList())
	if len(rows[0]) > len(t.Columns) {
		s.Add(", ", t.Late)
	}
	s.Add(") VALUES ")
	for i, row := range rows {
		s.Join(i, ", ").Add("(").Bind(row...).Add(")")
	}
	return s
}

func (j *Journal) insert(t *db.OwnTable, rows ...[]value.Value) error {
	_, err := j.c.Conn.Exec(j.c.Ctx, j.insertSQL(t, rows...))
	return err
}

func (j *Journal) create(t *db.OwnTable) error { return j.c.Conn.Create(j.c.Ctx, j.catalog, t) }

// explain keeps a fault in the journal's table from reading as one in the agent's values.
func (j *Journal) explain(err error) error {
	fault, ok := errors.AsType[*db.Fault](err)
	if !ok || errors.Is(err, db.ErrQueued) || slices.Contains([]db.FaultKind{db.Busy, db.Full, db.Unavailable, db.Timeout, db.Canceled}, fault.Kind) {
		return err
	}
	j.log.Error("the journal did not take an entry", "error", err)
	if fault.Kind == db.Forbidden {
		return refusal.Setup.Errorf("Nothing was written, because Postern's account may not create or write its journal. " +
			"Tell the user to have the database's owner run the SQL and the grants that `postern migrate --print` prints.")
	}
	return refusal.Setup.Errorf("The change could not be recorded in the journal, so nothing was written. Tell the user to check the table postern_changes.")
}
