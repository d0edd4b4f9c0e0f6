package expr

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// Statement is a Select, an Insert, an Update or a Delete.
type Statement interface{ statement() }

// Range is one use of a source of rows in a statement. Nodes refer to it by its address, and it gets a name
// only when it is rendered.
type Range struct {
	Source Source
	// Alias, unless "", is the name by which a Verbatim test knows it.
	Alias string
	// Only, unless nil, is the test for the rows of its Table that it has.
	Only Expr
	// Barrier is set if the database must settle which rows it has before it works out anything else of them.
	Barrier bool
	// Order is that in which a Table's rows leave its Barrier.
	Order []Term
	// Lateral is set if its Select uses the ranges before it.
	Lateral bool
}

// Source is a Table, a Select, Values, a Recursion or Joined.
type Source interface{ source() }

// Table is a table or a view.
type Table struct{ *catalog.Table }

// Values are rows of stored values that compare as they would in some columns of a table.
type Values struct {
	Like *catalog.Table
	// New are columns as an update leaves them. A row has their cells after those of Columns.
	Columns, New []*catalog.Column
	Rows         [][]value.Value
}

// Recursion is the rows that a Recursive Select has found in its last step.
type Recursion struct{ Query *Select }

// Joined is a join in parentheses. Nodes refer to the ranges in it.
type Joined struct {
	From  *Range
	Joins []Join
}

// Select is a query. With no Columns it selects a constant, with no From one row, and a nil Where keeps every row.
type Select struct {
	Columns       []Expr
	From          *Range
	Joins         []Join
	Where         Expr
	GroupBy       []Expr
	Having        Expr
	OrderBy       []Term
	Limit, Offset int // 0 for none; a Limit may be NoRows
	Lock          Lock
	Distinct      bool
	// Aggregated is set if it makes one row of all, where that is known.
	Aggregated bool
	// Arms are further queries, whose rows SetOp joins to its own. If it is Recursive, the last has its Recursion.
	Arms      []*Select
	SetOp     SetOp
	Recursive bool
	// FromFirst has a database that can be told so read From before any other table.
	FromFirst bool
}

// NoRows is the Limit of LIMIT 0.
const NoRows = -1

// SetOp is UNION, INTERSECT or EXCEPT, with or without ALL.
type SetOp string

// UnionAll keeps every row of every arm.
const UnionAll SetOp = "UNION ALL"

// Join adds a Range to a Select. An Outer one keeps the rows for which it has none, and a Right one its own rows
// that match none.
type Join struct {
	Range        *Range
	On           Expr
	Outer, Right bool
	// Fixed keeps an inner join after the ranges before it, in a database that has a FixedJoin.
	Fixed bool
}

// Term is one term of an order. On every database, NULL sorts before every value, or with NullsHigh after.
type Term struct {
	X                         Expr
	Desc, Nullable, NullsHigh bool
}

// Feature is a part of SQL that not every database has, as a refusal names it.
type Feature string

// The features.
const (
	FullJoin       Feature = "FULL JOIN"
	Lateral        Feature = "LATERAL"
	OuterReference Feature = "an outer query's column in a query after FROM or WITH, or in one with DISTINCT ON or a set operation"
	SetOpAll       Feature = "INTERSECT ALL or EXCEPT ALL"
)

// Lock is how a Select holds the rows of its table until the transaction ends.
type Lock uint8

// The locks.
const (
	NoLock Lock = iota
	ForShare
	ForUpdate
)

// Assignments are stored values for some columns of a row.
type Assignments struct {
	Columns []*catalog.Column
	Values  []value.Value
}

// Insert adds rows, each of which leaves the columns that it does not assign to their defaults.
type Insert struct {
	Into      *Range
	Rows      []Assignments
	Returning []Expr
}

// Update assigns to the rows of a table that have some keys. Sets has one item for all of them, or one for each, and
// those have the same columns.
type Update struct {
	Table     *Range
	Keys      Among
	Sets      []Assignments
	Returning []Expr
}

// Delete removes the rows of a table that pass Where.
type Delete struct {
	From  *Range
	Where Expr
}

func (Table) source()      {}
func (Values) source()     {}
func (Recursion) source()  {}
func (Joined) source()     {}
func (*Select) source()    {}
func (*Select) statement() {}
func (*Insert) statement() {}
func (*Update) statement() {}
func (*Delete) statement() {}

// Assign gives a column a value, in place of any that it had.
func (a *Assignments) Assign(column *catalog.Column, v value.Value) {
	if i := slices.Index(a.Columns, column); i >= 0 {
		a.Values[i] = v
		return
	}
	a.Columns, a.Values = append(a.Columns, column), append(a.Values, v)
}

// Has reports whether a column is assigned.
func (a *Assignments) Has(column *catalog.Column) bool { return slices.Contains(a.Columns, column) }
