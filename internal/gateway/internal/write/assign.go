package write

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Edit is new values for one locked row.
type Edit struct {
	Before schema.Row
	expr.Assignments
}

// longCell is the size from which a cell that nothing can have changed is not fetched again.
const longCell = 64 << 10

// Update is Assign, and returns the changes as the database made them.
func (tx *Tx) Update(v *scope.View, edits ...Edit) ([]*journal.Row, error) {
	columns := slices.DeleteFunc(slices.Clone(v.Columns), func(column *catalog.Column) bool {
		return !column.Generated && len(v.Triggers) == 0 && !v.Inherited && !slices.ContainsFunc(edits, func(e Edit) bool { return e.Has(column) }) &&
			slices.ContainsFunc(edits, func(e Edit) bool { return e.Before[column.Index].Size() > longCell })
	})
	var now []schema.Row
	run := tx.execUpdate
	if len(edits) == 1 && endsAsReturned(v, edits) {
		run = func(s *expr.Update) error {
			s.Returning = v.Refs(columns)
			returned, err := tx.Rows(s)
			if err != nil || len(returned) != 1 {
				return cmp.Or(err, errNotOneRow)
			}
			now = []schema.Row{schema.With(edits[0].Before, columns, returned[0])}
			return nil
		}
	}
	rows, err := tx.assign(v, edits, run)
	if err == nil && now == nil {
		now, err = tx.reread(v, journal.Pick(rows, (*journal.Row).Earliest), columns)
	}
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		if now[i] == nil {
			return nil, inRow(row.Before, errNotOneRow)
		}
		row.After = now[i]
		for j, cell := range row.Before {
			if cell == row.After[j] { // so that one copy is held
				row.After[j] = cell
			}
		}
	}
	return rows, nil
}

// endsAsReturned reports whether an UPDATE can return its rows, and nothing changes them after that.
func endsAsReturned(v *scope.View, edits []Edit) bool {
	return v.Access.Dialect.Traits().UpdateReturns && IsPlain(v) && len(rekeyedBy(v, edits)) == 0
}

// IsPlain reports whether a write to a table does just what its statement says: the database holds its key unique, and no trigger, rule or
// inheritance comes between.
func IsPlain(v *scope.View) bool {
	return len(v.Triggers) == 0 && !v.Inherited && v.Routing == catalog.NotRouted && len(v.Key) > 0
}

// rekeyedBy returns the foreign keys along which some edits change other rows.
func rekeyedBy(v *scope.View, edits []Edit) []*catalog.ForeignKey {
	return slices.DeleteFunc(slices.Clone(v.Referrers), func(fk *catalog.ForeignKey) bool {
		return fk.OnUpdate == catalog.Restrict || !slices.ContainsFunc(edits, func(e Edit) bool { return slices.ContainsFunc(fk.ParentColumns, e.Has) })
	})
}

// Assign makes edits in few statements, and returns their changes with no After.
func (tx *Tx) Assign(v *scope.View, edits ...Edit) ([]*journal.Row, error) {
	return tx.assign(v, edits, tx.execUpdate)
}

func (tx *Tx) execUpdate(s *expr.Update) error { return execOn(len(s.Keys.Rows), tx.Exec, s) }

func (tx *Tx) assign(v *scope.View, edits []Edit, run func(*expr.Update) error) ([]*journal.Row, error) {
	if err := checkEvent(v, v.Table.Table, catalog.Update); err != nil && len(edits) > 0 {
		return nil, err
	}
	rows := make([]*journal.Row, len(edits))
	for i, e := range edits {
		rows[i] = &journal.Row{View: v, Op: journal.OpUpdate, Before: e.Before, Assigned: e.Columns}
	}
	return rows, tx.withNoUnseenCascade(rekeyedBy(v, edits), rows, func() error {
		return tx.InHalves(journal.Pick(rows, (*journal.Row).Earliest), func(from, to int) error {
			for _, s := range updatesOf(v, edits[from:to]) {
				if err := run(s); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func updateOf(v *scope.View, keys [][]value.Value, sets ...expr.Assignments) *expr.Update {
	return &expr.Update{Table: v.Range, Keys: v.Among(v.Identity, keys...), Sets: sets}
}

// maxCases is the most rows in a statement that gives each its own values, since each row passes the cases of all
// before it. As many rows that get the same values are worth a statement of their own.
const maxCases = 100

// updatesOf returns the statements for some edits.
func updatesOf(v *scope.View, edits []Edit) (updates []*expr.Update) {
	columnsOf := func(e Edit) (text []byte) {
		for _, column := range e.Columns {
			text = append(strconv.AppendInt(text, int64(column.Index), 10), ' ')
		}
		return text
	}
	keysOf := func(edits []Edit) [][]value.Value {
		keys := make([][]value.Value, len(edits))
		for i, e := range edits {
			keys[i] = schema.Pick(e.Before, v.Identity)
		}
		return keys
	}
	if len(edits) == 1 {
		return []*expr.Update{updateOf(v, keysOf(edits), edits[0].Assignments)}
	}
	var varied []Edit
	for _, alike := range groupBy(edits, func(e Edit) string { return string(columnsOf(e)) + value.ExactText(e.Values) }) {
		if len(alike) < maxCases {
			varied = append(varied, alike...)
			continue
		}
		for keys := range db.Batches(keysOf(alike)) {
			updates = append(updates, updateOf(v, keys, alike[0].Assignments))
		}
	}
	for _, group := range groupBy(varied, func(e Edit) string { return string(columnsOf(e)) }) {
		keys, bound := keysOf(group), make([][]value.Value, len(group))
		sets := make([]expr.Assignments, len(group))
		for i, e := range group {
			sets[i], bound[i] = e.Assignments, append(slices.Repeat(keys[i], len(e.Values)+1), e.Values...)
		}
		for chunk := range slices.Chunk(bound, maxCases) {
			for batch := range db.Batches(chunk) {
				n := len(batch)
				updates, keys, sets = append(updates, updateOf(v, keys[:n], sets[:n]...)), keys[n:], sets[n:]
			}
		}
	}
	return updates
}

// groupBy keeps the order of the edits in a group, and that of the groups' first edits.
func groupBy(edits []Edit, keyOf func(Edit) string) (groups [][]Edit) {
	places := map[string]int{}
	for _, e := range edits {
		key := keyOf(e)
		at, known := places[key]
		if !known {
			at, groups = len(groups), append(groups, nil)
			places[key] = at
		}
		groups[at] = append(groups[at], e)
	}
	return groups
}

var errNotOneRow = refusal.Conflict.Errorf("The write did not reach exactly one row, so it was taken back. A trigger may have stopped it, or the key is not unique. Tell the user.")

// execOn runs an UPDATE or a DELETE that must reach that many rows.
func execOn(rows int, exec func(expr.Statement) (db.Result, error), s expr.Statement) error {
	result, err := exec(s)
	if err == nil && result.Rows != int64(rows) {
		return errNotOneRow
	}
	return err
}
