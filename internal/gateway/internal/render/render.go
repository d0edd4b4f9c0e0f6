// Package render writes a bound tree as one engine's SQL. Identifiers come from the catalog, quoted, and every
// value is a parameter. It does no I/O, and decides nothing of policy.
package render

import (
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

type renderer struct {
	d db.Dialect
	s *db.SQL
	// ranges are those met so far, and aliases their names.
	ranges  []*expr.Range
	aliases []string
	// target is the table of an INSERT, an UPDATE or a DELETE, which has no alias.
	target *expr.Range
	// root is the statement, if it is a Select, and used holds the columns that it reads of each range, once needed.
	root *expr.Select
	used map[*expr.Range][]*catalog.Column
	// current is the innermost Select that is being written, and layers those around it that are written as several.
	current *expr.Select
	layers  *layers
}

// Statement returns the SQL of a statement.
func Statement(d db.Dialect, statement expr.Statement) *db.SQL {
	r := &renderer{d: d, s: db.NewSQL(d)}
	switch statement := statement.(type) {
	case *expr.Select:
		r.root = statement
		r.query(statement, false)
	case *expr.Insert:
		r.insert(statement)
	case *expr.Update:
		r.update(statement)
	case *expr.Delete:
		r.target = statement.From
		r.s.Add("DELETE FROM ", tableOf(r.target).SQL)
		r.where(statement.Where)
	}
	r.s.AsApplication = r.target != nil
	return r.s
}

func tableOf(rows *expr.Range) *catalog.Table { return rows.Source.(expr.Table).Table }

func (r *renderer) alias(rows *expr.Range) string {
	if rows.Alias != "" {
		return rows.Alias
	}
	at := slices.Index(r.ranges, rows)
	if at < 0 {
		at = len(r.ranges)
		r.ranges, r.aliases = append(r.ranges, rows), append(r.aliases, "t"+strconv.Itoa(at+1))
	}
	return r.aliases[at]
}

func outputName(index int) string { return "postern_" + strconv.Itoa(index) }

func newName(column *catalog.Column) string { return "postern_new_" + strconv.Itoa(column.Index) }

// values appends a UNION whose first arm has no rows, and gives the columns their names, types and collations.
func (r *renderer) values(v expr.Values) {
	r.s.Add("(SELECT 0 AS ", outputName(0))
	for _, column := range v.Columns {
		r.s.Add(", ", column.SQL)
	}
	for _, column := range v.New {
		r.s.Add(", ", column.SQL, " AS ", newName(column))
	}
	columns := slices.Concat(v.Columns, v.New)
	r.s.Add(" FROM ", v.Like.SQL, " WHERE 1 = 0")
	for i, row := range v.Rows {
		r.s.Add(" UNION ALL SELECT ", strconv.Itoa(i))
		for j, column := range columns {
			r.d.Cell(r.s.Add(", "), db.Operand{Column: column, Type: column.Type}, row[j])
		}
	}
	r.s.Add(")")
}

func (r *renderer) where(test expr.Expr) {
	if test != nil && len(expr.Conjuncts(test)) > 0 {
		r.s.Add(" WHERE ")
		r.filter(test)
	}
}

func (r *renderer) update(u *expr.Update) {
	r.target = u.Table
	table := tableOf(r.target)
	r.s.Add("UPDATE", table.OnConflict, " ", table.SQL, " SET ")
	for i, column := range u.Sets[0].Columns {
		r.s.Join(i, ", ").Add(column.SQL, " = ")
		first := u.Sets[0].Values[i]
		if !slices.ContainsFunc(u.Sets, func(set expr.Assignments) bool { return set.Values[i] != first }) {
			r.s.BindTo(column, first)
			continue
		}
		r.s.Add("CASE")
		for row, set := range u.Sets {
			r.s.Add(" WHEN ")
			r.among(expr.Among{Xs: u.Keys.Xs, Rows: u.Keys.Rows[row : row+1]})
			if r.s.Add(" THEN "); r.d.Traits().InfersParams {
				r.d.Cell(r.s, db.Operand{Column: column, Type: column.Type}, set.Values[i])
			} else {
				r.s.BindTo(column, set.Values[i])
			}
		}
		if r.d.Traits().InfersParams { // no row takes this branch
			r.s.Add(" ELSE ", column.SQL)
		}
		r.s.Add(" END")
	}
	r.where(u.Keys)
	r.returning(u.Returning)
}

func (r *renderer) insert(insert *expr.Insert) {
	r.target = insert.Into
	table, traits := tableOf(r.target), r.d.Traits()
	// The columns that every row sets come first, since MySQL works out a default from those to its left.
	var columns, some []*catalog.Column
	for _, column := range table.Columns {
		if !slices.ContainsFunc(insert.Rows, func(row expr.Assignments) bool { return !row.Has(column) }) {
			columns = append(columns, column)
		} else if slices.ContainsFunc(insert.Rows, func(row expr.Assignments) bool { return row.Has(column) }) {
			some = append(some, column)
		}
	}
	r.s.Add("INSERT", table.OnConflict, " INTO ", table.SQL)
	if len(columns)+len(some) == 0 {
		r.s.Add(traits.NoColumns)
	} else {
		r.insertRows(append(columns, some...), insert.Rows)
	}
	r.returning(insert.Returning)
}

func (r *renderer) returning(columns []expr.Expr) {
	if len(columns) > 0 {
		r.s.Add(" RETURNING ")
		r.columns(columns, false)
	}
}

func (r *renderer) insertRows(columns []*catalog.Column, rows []expr.Assignments) {
	r.s.Add(" (")
	for i, column := range columns {
		r.s.Join(i, ", ").Add(column.SQL)
	}
	r.s.Add(")")
	if slices.ContainsFunc(columns, func(column *catalog.Column) bool { return column.AutoOnly }) {
		r.s.Add(r.d.Traits().OverrideAuto)
	}
	r.s.Add(" VALUES ")
	for i, row := range rows {
		r.s.Join(i, ", ").Add("(")
		for j, column := range columns {
			r.s.Join(j, ", ")
			switch at := slices.Index(row.Columns, column); {
			case at >= 0:
				r.s.BindTo(column, row.Values[at])
			case r.d.Traits().NoDefault: // such rows share a statement only if the column has none
				r.s.Bind(value.Value{})
			default:
				r.s.Add("DEFAULT")
			}
		}
		r.s.Add(")")
	}
}
