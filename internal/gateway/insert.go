package gateway

import (
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// insert adds a batch of rows that set the same columns, and returns them whole, as the database left them.
func (src *source) insert(columns []*catalog.Column, batch ...[]value.Value) ([][]value.Value, error) {
	rows := make([]assignments, len(batch))
	for i, values := range batch {
		rows[i] = assignments{columns: columns, values: values}
	}
	return src.insertRows(rows)
}

// insertRows is insert for rows that may each set other columns. It keeps their order, in as few
// statements as the database allows.
func (src *source) insertRows(rows []assignments) (made [][]value.Value, err error) {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && src.canShare(&rows[0], &rows[n]) {
			n++
		}
		more, err := src.insertTogether(rows[:n])
		if err != nil {
			return nil, err
		}
		made, rows = append(made, more...), rows[n:]
	}
	return made, nil
}

// canShare reports whether two new rows can go into one statement.
func (src *source) canShare(a, b *assignments) bool {
	traits := src.c.conn.Traits()
	if len(a.columns) == 0 || traits.NoReturning && (!src.canFind(a) || !src.canFind(b)) {
		return false
	}
	return !slices.ContainsFunc(src.table.Columns, func(column *catalog.Column) bool {
		// MySQL skips numbers if only some of a statement's rows bring their own.
		return (column.Auto || traits.NoDefault && column.HasDefault) && a.has(column) != b.has(column)
	})
}

func (src *source) insertTogether(batch []assignments) ([][]value.Value, error) {
	c, table, insert := src.c, src.table, src.insertStatement(batch)
	switch noReturning := c.conn.Traits().NoReturning; {
	case noReturning && len(batch) > 1:
		return src.insertAndFindAll(insert, batch)
	case noReturning:
		row, err := src.insertAndFind(insert, &batch[0])
		return [][]value.Value{row}, err
	}
	rows, err := c.conn.Rows(c.ctx, c.selectList(insert.Add(" RETURNING "), src.unaliased(table.Columns)))
	switch {
	case err != nil:
		return nil, err
	case len(rows) != len(batch):
		return nil, errNotOneRow
	case len(src.identity()) == 0 || len(table.Triggers) == 0 && len(table.Key) > 0 && !slices.ContainsFunc(rows, src.hasWholeFloat):
		return rows, nil
	}
	// A trigger may have changed a row since, and a key that only the manifest knows may be taken.
	return src.rereadKept(rows)
}

// hasWholeFloat reports whether a row has an integer in a float's column. SQLite's RETURNING gives one for
// a whole number, which every later read gives as a float.
func (src *source) hasWholeFloat(row []value.Value) bool {
	return slices.ContainsFunc(src.table.Columns, func(column *catalog.Column) bool {
		return column.Type.Kind == value.Float && row[column.Index].Class() == value.ClassInt
	})
}

func (src *source) insertStatement(batch []assignments) *db.SQL {
	traits := src.c.conn.Traits()
	// The columns that every row sets come first, since MySQL works out a default from those to its left.
	var columns, some []*catalog.Column
	for _, column := range src.table.Columns {
		if !slices.ContainsFunc(batch, func(row assignments) bool { return !row.has(column) }) {
			columns = append(columns, column)
		} else if slices.ContainsFunc(batch, func(row assignments) bool { return row.has(column) }) {
			some = append(some, column)
		}
	}
	columns = append(columns, some...)
	s := src.c.sql("INSERT", src.table.OnConflict, " INTO ", src.table.SQL)
	if len(columns) == 0 {
		return s.Add(traits.NoColumns)
	}
	s.Add(" (")
	for i, column := range columns {
		s.Join(i, ", ").Add(column.SQL)
	}
	if s.Add(")"); slices.ContainsFunc(columns, func(column *catalog.Column) bool { return column.AutoOnly }) {
		s.Add(" ", traits.OverrideAuto)
	}
	s.Add(" VALUES ")
	for i, row := range batch {
		s.Join(i, ", ").Add("(")
		for j, column := range columns {
			s.Join(j, ", ")
			switch at := slices.Index(row.columns, column); {
			case at >= 0:
				s.Bind(row.values[at])
			case traits.NoDefault: // canShare saw that the column has none
				s.Bind(value.Value{})
			default:
				s.Add("DEFAULT")
			}
		}
		s.Add(")")
	}
	return s
}

// canFind reports whether a new row's key is certain without RETURNING, even among others of one
// statement: it gives its own, or the database numbers them all in one step.
func (src *source) canFind(row *assignments) bool {
	key := src.table.Key
	if len(key) == 1 && key[0].Auto && !row.has(key[0]) {
		return len(src.table.Triggers) == 0
	}
	return len(key) > 0 && !slices.ContainsFunc(key, func(column *catalog.Column) bool {
		at := slices.Index(row.columns, column)
		return at < 0 || row.values[at].IsNull()
	})
}

func (src *source) insertAndFindAll(insert *db.SQL, batch []assignments) ([][]value.Value, error) {
	c, auto := src.c, src.table.Key[0]
	result, err := c.conn.Exec(c.ctx, insert)
	if err != nil {
		return nil, err
	}
	step, err := c.conn.Value(c.ctx, c.sql("SELECT @@auto_increment_increment"))
	if err != nil {
		return nil, err
	}
	rows := make([][]value.Value, len(batch))
	for i, row := range batch {
		rows[i] = row.over(make([]value.Value, len(src.table.Columns)))
		if !row.has(auto) {
			rows[i][auto.Index] = autoValue(auto, result.LastID+int64(i)*step.Int())
		}
	}
	return src.rereadKept(rows)
}

func autoValue(column *catalog.Column, id int64) value.Value {
	if id < 0 && column.Type.Unsigned {
		return value.String(strconv.FormatUint(uint64(id), 10))
	}
	return value.Int(id)
}

var errNotFoundAgain = refuse("This database does not return a new row, and nothing in this one tells it from the others, so it could not be recorded. " +
	"Nothing was written; give the row's key, or tell the user that the table needs an auto-increment key.")

// insertAndFind runs an INSERT that cannot return its row, and finds the row again: by its key or, if
// a default or nothing fills that, by all its values. It is the new row only if no other matched before.
func (src *source) insertAndFind(insert *db.SQL, a *assignments) ([]value.Value, error) {
	c, row, marks := src.c, a.over(make([]value.Value, len(src.table.Columns))), src.identity()
	if len(marks) == 0 || slices.ContainsFunc(marks, func(column *catalog.Column) bool { return !column.Auto && !a.has(column) }) {
		marks = slices.DeleteFunc(slices.Clone(a.columns), func(column *catalog.Column) bool { return !column.Type.Kind.IsOrdered() })
	}
	find := func() ([][]value.Value, error) {
		s := c.selectList(c.sql("SELECT "), src.operands(src.table.Columns)).Add(" FROM ", src.from())
		if len(marks) > 0 {
			c.whereStored(s.Add(" WHERE "), src.operands(marks), pickCells(row, marks))
		}
		return c.conn.Rows(c.ctx, s.Limit(2, 0))
	}
	auto := slices.IndexFunc(marks, func(column *catalog.Column) bool { return column.Auto && row[column.Index].IsNull() })
	var before [][]value.Value
	var err error
	if auto < 0 {
		if before, err = find(); err != nil {
			return nil, err
		}
	}
	result, err := c.conn.Exec(c.ctx, insert) // even after a match: a clash of keys is the better refusal
	if err != nil {
		return nil, err
	}
	if auto >= 0 {
		row[marks[auto].Index] = autoValue(marks[auto], result.LastID)
	}
	after, err := find()
	switch {
	case err != nil:
		return nil, err
	case len(before) > 0 || len(after) != 1:
		return nil, errNotFoundAgain
	}
	return after[0], nil
}
