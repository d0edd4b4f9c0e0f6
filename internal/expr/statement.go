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
}

// Source is a Table, a Select, Values or a Recursion.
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

// Select is a query. With no Columns it selects a constant, with no From one row, and a nil Where keeps every row.
type Select struct {
	Columns       []Expr
	From          *Range
	Joins         []Join
	Where         Expr
	GroupBy       []Expr
	Having        Expr
	OrderBy       []Term
	Limit, Offset int // 0 for none
	Lock          Lock
	Distinct      bool
	// Aggregated is set if it makes one row of all, where that is known.
	Aggregated bool
	// Union holds further queries, whose rows are added. If it is Recursive, the last of them has its Recursion.
	Union               []*Select
	UnionAll, Recursive bool
}

// Join adds a Range to a Select. An Outer one keeps the rows for which it has none.
type Join struct {
	Range *Range
	On    Expr
	Outer bool
}

// Term is one term of an order. NULL sorts before every value, on every database.
type Term struct {
	X              Expr
	Desc, Nullable bool
}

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

// Update assigns to the rows of a table that pass Where.
type Update struct {
	Table *Range
	Set   Assignments
	Where Expr
}

// Delete removes the rows of a table that pass Where.
type Delete struct {
	From  *Range
	Where Expr
}

func (Table) source()      {}
func (Values) source()     {}
func (Recursion) source()  {}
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
