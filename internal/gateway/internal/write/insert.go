package write

import (
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Insert adds rows, in their order and in as few statements as the database allows. It returns them whole, as the
// database left them.
func (tx *Tx) Insert(v *scope.View, rows ...expr.Assignments) (made []schema.Row, err error) {
	if err := checkEvent(v, v.Table.Table, catalog.Insert); err != nil && len(rows) > 0 {
		return nil, err
	}
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && canShare(v, &rows[0], &rows[n]) {
			n++
		}
		more, err := tx.insertTogether(v, rows[:n])
		if err != nil {
			return nil, err
		}
		made, rows = append(made, more...), rows[n:]
	}
	return made, nil
}

// returningRows has an insert return its rows, if the engine can.
func returningRows(v *scope.View, insert *expr.Insert) *expr.Insert {
	if !v.Access.Dialect.Traits().NoReturning && v.Routing != catalog.ByRule {
		insert.Returning = v.Refs(v.Columns)
	}
	return insert
}

// canShare reports whether two new rows can go into one statement.
func canShare(v *scope.View, a, b *expr.Assignments) bool {
	traits := v.Access.Dialect.Traits()
	if len(a.Columns) == 0 || traits.NoReturning && (!canFind(v, a) || !canFind(v, b)) {
		return false
	}
	return !slices.ContainsFunc(v.Columns, func(column *catalog.Column) bool {
		// MySQL skips numbers if only some of a statement's rows bring their own.
		return (column.Auto || column.Filled || traits.NoDefault && column.HasDefault) && a.Has(column) != b.Has(column)
	})
}

// canFind reports whether a new row's key is certain without RETURNING, even among others of one
// statement: it gives its own, or the database numbers them all in one step.
func canFind(v *scope.View, row *expr.Assignments) bool {
	if len(v.Key) == 1 && v.Key[0].Auto && !row.Has(v.Key[0]) {
		return len(v.Triggers) == 0
	}
	return len(v.Key) > 0 && !slices.ContainsFunc(v.Key, func(column *catalog.Column) bool {
		at := slices.Index(row.Columns, column)
		return at < 0 || row.Values[at].IsNull()
	})
}

func (tx *Tx) insertTogether(v *scope.View, sets []expr.Assignments) ([]schema.Row, error) {
	insert := returningRows(v, &expr.Insert{Into: v.Range, Rows: sets})
	switch {
	case v.Routing != catalog.NotRouted:
		return tx.insertRouted(v, sets)
	case v.RowID != nil && slices.ContainsFunc(v.Identity, func(column *catalog.Column) bool { return column.Filled }):
		return tx.insertByRowID(v, insert)
	case insert.Returning == nil && len(insert.Rows) > 1:
		return tx.insertAndFindAll(v, insert)
	case insert.Returning == nil:
		return tx.insertAndFind(v, insert)
	}
	// SQLite's RETURNING gives an integer for a whole number in a float's column, which every later read gives as a float.
	hasWholeFloat := func(row schema.Row) bool {
		return slices.ContainsFunc(v.Columns, func(column *catalog.Column) bool {
			return column.Type.Kind == value.Float && row[column.Index].Class() == value.ClassInt
		})
	}
	switch rows, err := tx.Rows(insert); {
	case err != nil:
		return nil, err
	case len(rows) != len(insert.Rows):
		return nil, errNotOneRow
	case len(v.Identity) == 0 || IsPlain(v) && !slices.ContainsFunc(rows, hasWholeFloat):
		return rows, nil
	default: // a trigger may have changed a row since, and a key that no index holds for all the rows may be taken
		return tx.rereadKept(v, rows)
	}
}

// insertByRowID runs an INSERT whose rows get their keys only after it has returned them.
func (tx *Tx) insertByRowID(v *scope.View, insert *expr.Insert) ([]schema.Row, error) {
	by := []*catalog.Column{v.RowID}
	insert.Returning = v.Refs(by)
	ids, err := tx.Rows(insert)
	if err != nil {
		return nil, err
	}
	found, err := tx.Find(query.Lookup{View: v, By: by, Select: v.Refs(v.Columns)}, ids)
	if err != nil {
		return nil, err
	}
	var rows []schema.Row
	for _, id := range ids {
		if row := found.First(id); row != nil && !value.AnyNull(schema.Pick(row, v.Identity)) {
			rows = append(rows, row)
		}
	}
	if len(rows) != len(insert.Rows) {
		return nil, errNotOneRow
	}
	return tx.rereadKept(v, rows)
}

// rereadKept is Reread for rows that must be there.
func (tx *Tx) rereadKept(v *scope.View, rows []schema.Row) ([]schema.Row, error) {
	now, err := tx.Reread(v, rows)
	if slices.ContainsFunc(now, func(row schema.Row) bool { return row == nil }) {
		return nil, errNotOneRow
	}
	return now, err
}

func (tx *Tx) insertAndFindAll(v *scope.View, insert *expr.Insert) ([]schema.Row, error) {
	result, err := tx.Exec(insert)
	if err != nil {
		return nil, err
	}
	step, err := tx.Conn.Value(tx.Ctx, db.NewSQL(tx.Dialect, tx.Dialect.Traits().AutoStep))
	if err != nil {
		return nil, err
	}
	rows, auto := make([]schema.Row, len(insert.Rows)), v.Key[0]
	for i, row := range insert.Rows {
		rows[i] = v.NewRow(row.Columns, row.Values)
		if !row.Has(auto) {
			rows[i][auto.Index] = autoValue(auto, result.LastID+int64(i)*step.Int())
		}
	}
	return tx.rereadKept(v, rows)
}

func autoValue(column *catalog.Column, id int64) value.Value {
	if id < 0 && column.Type.Unsigned {
		return value.String(strconv.FormatUint(uint64(id), 10))
	}
	return value.Int(id)
}

var errNotFoundAgain = refusal.Setup.Errorf("This database does not return a new row, and nothing in this one tells it from the others, so it could not be recorded. " +
	"Nothing was written; give the row's key, or tell the user that the table needs an auto-increment key.")

// insertAndFind runs an INSERT that may not return its one row, and finds the row again: by its key or, if
// a default or nothing fills that, by all its values. It is the new row only if no other matched before.
func (tx *Tx) insertAndFind(v *scope.View, insert *expr.Insert) (_ []schema.Row, err error) {
	set := insert.Rows[0]
	row, marks := v.NewRow(set.Columns, set.Values), v.Identity
	if len(marks) == 0 || slices.ContainsFunc(marks, func(column *catalog.Column) bool { return !column.Auto && !set.Has(column) }) {
		marks = slices.DeleteFunc(slices.Clone(set.Columns), func(column *catalog.Column) bool { return !column.Type.Kind.IsOrdered() })
	}
	find := func() ([]schema.Row, error) {
		s := &expr.Select{Columns: v.Refs(v.Columns), From: v.Range, Limit: 2}
		if len(marks) > 0 {
			s.Where = v.Among(marks, schema.Pick(row, marks))
		}
		return tx.Rows(s)
	}
	auto := slices.IndexFunc(marks, func(column *catalog.Column) bool { return column.Auto && row[column.Index].IsNull() })
	var before []schema.Row
	if isUnique := IsPlain(v) && slices.Equal(marks, v.Key); auto < 0 && !isUnique {
		before, err = find()
		if err != nil {
			return nil, err
		}
	}
	var result db.Result
	var returned []schema.Row
	if insert.Returning == nil {
		result, err = tx.Exec(insert) // even after a match: a clash of keys is the better refusal
	} else {
		returned, err = tx.Rows(insert)
	}
	switch {
	case err != nil:
		return nil, err
	case len(returned) == 1 && len(v.Identity) == 0:
		return returned, nil
	case len(returned) == 1:
		return tx.rereadKept(v, returned)
	}
	if auto >= 0 {
		row[marks[auto].Index] = autoValue(marks[auto], result.LastID)
	}
	after, err := find()
	if err == nil && (len(before) > 0 || len(after) != 1) {
		return nil, errNotFoundAgain
	}
	return after, err
}
