package gateway

import (
	"iter"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// This file holds the statements that reach whole rows by their stored keys, many at a time.

var errNotOneRow = refuse("The write did not reach exactly one row, so it was taken back. A trigger may have stopped it, or the key is not unique. Tell the user.")

// Limits on the values of one statement.
const (
	maxBatchValues = 2000
	maxBatchBytes  = 1 << 20
)

// batches splits rows of values into runs that fit one statement.
func batches(rows [][]value.Value) iter.Seq[[][]value.Value] {
	return func(yield func([][]value.Value) bool) {
		for len(rows) > 0 {
			n, values, size := 0, 0, 0
			for ; n < min(len(rows), maxBatch) && values < maxBatchValues && size < maxBatchBytes; n++ {
				for _, v := range rows[n] {
					values, size = values+1, size+v.Size()
				}
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}

// pickAll is pickCells for each row.
func pickAll(rows [][]value.Value, columns []*catalog.Column) [][]value.Value {
	picked := make([][]value.Value, len(rows))
	for i, row := range rows {
		picked[i] = pickCells(row, columns)
	}
	return picked
}

// keyOf returns a text that tells a whole row from the table's others.
func (src *source) keyOf(row []value.Value) string { return exactText(pickCells(row, src.identity())) }

// unaliased returns columns for a statement that names its one table without an alias.
func (src *source) unaliased(columns []*catalog.Column) []db.Operand {
	operands := src.operands(columns)
	for i := range operands {
		operands[i].Expr = columns[i].SQL
	}
	return operands
}

func (src *source) selectWhole() *db.SQL {
	return src.c.selectList(src.c.sql("SELECT "), src.operands(src.table.Columns)).Add(" FROM ", src.from(), " WHERE ")
}

// reread returns a whole row as it is now, after any triggers, held against other writers; nil if it is gone.
func (src *source) reread(row []value.Value) ([]value.Value, error) {
	c, key := src.c, src.identity()
	rows, err := c.conn.Rows(c.ctx, c.whereStored(src.selectWhole(), src.operands(key), pickCells(row, key)).Limit(2, 0).Add(c.conn.Traits().LockRows))
	switch {
	case err != nil || len(rows) == 0:
		return nil, err
	case len(rows) > 1:
		return nil, errNotOneRow
	}
	return rows[0], nil
}

// rereadAll is reread for each row.
func (src *source) rereadAll(rows [][]value.Value) ([][]value.Value, error) {
	c, key := src.c, src.identity()
	now := make([][]value.Value, 0, len(rows))
	for batch := range batches(pickAll(rows, key)) {
		found, err := c.conn.Rows(c.ctx, c.whereAnyStored(src.selectWhole(), src.operands(key), batch).Add(c.conn.Traits().LockRows))
		if err != nil {
			return nil, err
		}
		byKey := make(map[string][]value.Value, len(found))
		for _, row := range found {
			byKey[src.keyOf(row)] = row
		}
		if len(byKey) != len(found) {
			return nil, errNotOneRow
		}
		for _, cells := range batch {
			row := byKey[exactText(cells)]
			if row == nil && len(found) > 0 { // the database may spell the key another way
				if row, err = src.reread(rows[len(now)]); err != nil {
					return nil, err
				}
			}
			now = append(now, row)
		}
	}
	return now, nil
}

// rereadKept is rereadAll for rows that must be there.
func (src *source) rereadKept(rows [][]value.Value) ([][]value.Value, error) {
	now, err := src.rereadAll(rows)
	if slices.ContainsFunc(now, func(row []value.Value) bool { return row == nil }) {
		return nil, errNotOneRow
	}
	return now, err
}

// execOnRows ends an UPDATE or a DELETE with the test for a batch of keys, and runs it.
func (src *source) execOnRows(s *db.SQL, keys ...[]value.Value) error {
	c := src.c
	result, err := c.conn.Exec(c.ctx, c.whereAnyStored(s.Add(" WHERE "), src.unaliased(src.identity()), keys))
	if err == nil && result.Rows != int64(len(keys)) {
		return errNotOneRow
	}
	return err
}

// among returns the exactText of those of the targets that a row which passes where has in its columns.
// It may miss one that the database spells another way.
func (src *source) among(columns []*catalog.Column, targets [][]value.Value, where func(*db.SQL) *db.SQL) (map[string]bool, error) {
	c, found := src.c, map[string]bool{}
	targets = slices.DeleteFunc(slices.Clone(targets), func(target []value.Value) bool {
		text := exactText(target)
		_, repeated := found[text]
		found[text] = false
		return repeated || slices.ContainsFunc(target, value.Value.IsNull)
	})
	for batch := range batches(targets) {
		s := where(c.selectList(c.sql("SELECT "), src.operands(columns)).Add(" FROM ", src.from(), " WHERE "))
		err := c.conn.Query(c.ctx, c.whereAnyStored(s.Add(" AND "), src.operands(columns), batch), func(row []value.Value) error {
			found[exactText(row)] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// lookUp returns, by the exactText of each target, the cells that list selects of a row that has the target in its
// columns, whoever's it is. suffix ends each statement.
func (src *source) lookUp(columns []*catalog.Column, targets [][]value.Value, suffix string, list func(*db.SQL)) (map[string][]value.Value, error) {
	c, found, wanted := src.c, map[string][]value.Value{}, map[string]bool{}
	targets = slices.DeleteFunc(slices.Clone(targets), func(target []value.Value) bool {
		text := exactText(target)
		repeated := wanted[text]
		wanted[text] = true
		return repeated || target == nil || slices.ContainsFunc(target, value.Value.IsNull)
	})
	read := func(batch ...[]value.Value) ([][]value.Value, error) {
		s := c.selectList(c.sql("SELECT "), src.operands(columns)).Add(", ")
		list(s)
		return c.conn.Rows(c.ctx, c.whereAnyStored(s.Add(" FROM ", src.from(), " WHERE "), src.operands(columns), batch).Add(suffix))
	}
	isText := func(v value.Value) bool { return v.Class() != value.ClassInt }
	for batch := range batches(targets) {
		rows, err := read(batch...)
		if err != nil {
			return nil, err
		}
		respelled := false // only an integer has one spelling
		for _, row := range rows {
			key := row[:len(columns)]
			if len(batch) == 1 {
				key = batch[0]
			}
			found[exactText(key)], respelled = row[len(columns):], respelled || slices.ContainsFunc(key, isText)
		}
		for _, target := range batch {
			if len(batch) == 1 || len(rows) == 0 || found[exactText(target)] != nil || !respelled && !slices.ContainsFunc(target, isText) {
				continue
			}
			one, err := read(target)
			if err != nil {
				return nil, err
			}
			if len(one) > 0 {
				found[exactText(target)] = one[0][len(columns):]
			}
		}
	}
	return found, nil
}
