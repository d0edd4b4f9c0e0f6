// Package expr is the one tree of expressions and statements. A row rule, an agent's conditions and every statement
// on rows are made of it, and SQL is rendered from nothing else. It is pure, and no node changes once it is built.
//
// A tree is first unbound: it names columns, and what the caller supplies. Binding it to a schema and a caller
// replaces those nodes, and only a bound tree can be rendered.
package expr

import (
	"fmt"
	"math"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// Expr is a node that has a value.
type Expr interface{ Type() value.Type }

var boolean, integer = value.Type{Kind: value.Boolean}, value.Type{Kind: value.Integer}

// The nodes of an unbound tree.
type (
	// Member holds if a column of the row, as the manifest names it, is one of the caller's values.
	Member struct {
		Column string
		Of     Attribute
		Values []string
	}
	// Readable holds if the caller reaches the parent row that a column names.
	Readable struct{ Via string }
	// ReadIf holds if the read_if of the row's table does. SQL is that rule's, to tell it from another.
	ReadIf struct{ SQL string }
)

// Attribute is what a caller has values of.
type Attribute string

// The attributes, each named after the key of a user that supplies it.
const (
	CallerID    Attribute = "id"
	CallerUnits Attribute = "units"
	CallerTeams Attribute = "teams"
)

// The tests. A "decoded" value comes from value.Type; a "stored" one is what the database gave, or takes unchanged.
type (
	// Bool is TRUE or FALSE.
	Bool bool
	// And holds if all of two or more tests do. Make one with All.
	And []Expr
	// Or holds if one of two or more tests does. Make one with Any.
	Or []Expr
	// Not holds if X is FALSE.
	Not struct{ X Expr }
	// Compare tests X against decoded values, by what they mean.
	Compare struct {
		X      Expr
		Op     Op
		Values []value.Value
	}
	// CompareStored tests X against a stored value with Eq, Lt or Gt, as an order does. NULL matches NULL.
	CompareStored struct {
		X     Expr
		Op    Op
		Value value.Value
	}
	// Likely is a test that the database should take most rows to pass, and so find them by another.
	Likely struct{ X Expr }
	// Identical holds if X is the stored value as it stands, and not only as its column would convert it.
	Identical struct {
		X     Expr
		Value value.Value
	}
	// Among holds if Xs have one of the lists of stored values. NULL matches NULL.
	Among struct {
		Xs   []Expr
		Rows [][]value.Value
	}
	// Equal holds if two columns are equal. SQLite compares by the left one's collation.
	Equal struct{ Left, Right Expr }
	// Exists holds if a subquery has a row.
	Exists struct{ Query *Select }
	// Verbatim is a test in SQL that came from the engine or from its catalog, and never from a user.
	Verbatim string
)

// The values.
type (
	// Column is a column of a Range over a Table, or over Values.
	Column struct {
		Range  *Range
		Column *catalog.Column
		As     value.Type // the manifest's type, which may be more exact than the column's
		// New is set for one of the New columns of Values.
		New bool
		// ShownIf, unless nil, is a test without which the cell is NULL.
		ShownIf Expr
	}
	// Output is a column of a Range over a Select, or the place of a row among Values.
	Output struct {
		Range *Range
		Index int
	}
	// Flag is 1 where Test holds, and else 0.
	Flag struct{ Test Expr }
	// SortKey is X as it is sorted and grouped.
	SortKey struct{ X Expr }
	// Bucket is the first Length characters of a date or a time as YYYY-MM-DD, in UTC if it has a zone.
	Bucket struct {
		X      Expr
		Length int
	}
	// Clip is X with each value of more than Bytes shortened, so that a long cell does not travel whole.
	Clip struct {
		X     Expr
		Bytes int
	}
	// Piece is at most Length characters of X's text, after the first Skip.
	Piece struct {
		X            Expr
		Skip, Length int
	}
	// Aggregate is a function of X over a group. Count may have no X.
	Aggregate struct {
		Fn Function
		X  Expr
	}
	// Windowed is a function over a window: an Aggregate's, or one that only a window has, which may take a number N.
	Windowed struct {
		Aggregate
		N    int
		Over Window
	}
)

// MayBeNull reports whether the column can be NULL in a row of its table, or a time that cannot be read.
func (x *Column) MayBeNull() bool {
	return !x.Column.NotNull || x.ShownIf != nil || x.As.NullAs != nil || x.As.Form != nil && x.As.Kind != value.UUID && x.As.Kind != value.Text
}

// HasOwnOrder reports whether the column is text that is not in the order of text, as an enum's is not.
func (x *Column) HasOwnOrder() bool {
	return x.As.Kind == value.Text && (x.As.Form != nil || x.Column.HasOwnOrder())
}

// Window is the rows that share some values, in an order.
type Window struct {
	PartitionBy []Expr
	OrderBy     []Term
	// Frame is nil for the rows up to the current one and its peers.
	Frame *Frame
}

// Frame is the part of a window between two distances from the current row, which are below 0 before it.
type Frame struct {
	// Peers is set if the current row stands for all that sort alike. Each distance is then 0 or Unbounded.
	Peers      bool
	Start, End int
}

// Unbounded is the distance to the end of a window.
const Unbounded = math.MaxInt32

// Function is a function of a group or a window.
type Function string

// The functions. Sum is exact. Avg is not, so it serves only to sort by. Shared is the value that all the rows have.
const (
	Count         Function = "count"
	CountDistinct Function = "count_distinct"
	Sum           Function = "sum"
	Avg           Function = "avg"
	Min           Function = "min"
	Max           Function = "max"
	SumDistinct   Function = "sum_distinct"
	Shared        Function = "shared"

	RowNumber  Function = "row_number"
	Rank       Function = "rank"
	Ntile      Function = "ntile"
	Lag        Function = "lag"
	Lead       Function = "lead"
	FirstValue Function = "first_value"
	LastValue  Function = "last_value"
	NthValue   Function = "nth_value"
)

// All returns the test that all of the tests hold, with the constants folded away.
func All(tests ...Expr) Expr { return fold[And](tests, true) }

// Both is All for two tests, either of which may be nil.
func Both(a, b Expr) Expr {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return All(a, b)
}

// Any returns the test that one of the tests holds, with the constants folded away.
func Any(tests ...Expr) Expr { return fold[Or](tests, false) }

func fold[Junction interface {
	~[]Expr
	Expr
}](tests []Expr, neutral Bool) Expr {
	kept := make([]Expr, 0, 8)
	for _, test := range tests {
		switch part := test.(type) {
		case Bool:
			if part != neutral {
				return test
			}
		case Junction:
			kept = append(kept, part...)
		default:
			kept = append(kept, test)
		}
	}
	switch len(kept) {
	case 0:
		return neutral
	case 1:
		return kept[0]
	}
	return Junction(slices.Clone(kept))
}

// Conjuncts returns the tests that must all hold for one to.
func Conjuncts(test Expr) []Expr {
	if and, ok := test.(And); ok {
		return and
	}
	if constant, ok := test.(Bool); ok && bool(constant) {
		return nil
	}
	return []Expr{test}
}

// Rewrite returns a test with each part that is no And or Or replaced.
func Rewrite(test Expr, replace func(Expr) Expr) Expr {
	each := func(parts []Expr) []Expr {
		replaced := make([]Expr, len(parts))
		for i, part := range parts {
			replaced[i] = Rewrite(part, replace)
		}
		return replaced
	}
	switch test := test.(type) {
	case And:
		return All(each(test)...)
	case Or:
		return Any(each(test)...)
	}
	return replace(test)
}

// Members returns the Member tests in an unbound tree.
func Members(test Expr) (members []Member) {
	Rewrite(test, func(part Expr) Expr {
		if member, ok := part.(Member); ok {
			members = append(members, member)
		}
		return part
	})
	return members
}

// CheckPlace refuses to compare an enum by order with a text that is none of its labels. The error completes a sentence
// that starts with the field's name.
func (x *Column) CheckPlace(op Op, v value.Value) error {
	if enum := x.Column.Enum; enum != nil && x.As.Form == nil && x.As.Kind == value.Text && (op.IsOrder() || op == Between) && !slices.Contains(enum, v.String()) {
		return fmt.Errorf("is compared by the order of %q, and must be one of those", enum)
	}
	return nil
}
