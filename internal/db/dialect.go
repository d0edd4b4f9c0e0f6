// Package db hides how databases differ: their SQL, their catalogs and their errors.
// It knows nothing of callers or policy.
package db

import (
	"context"
	"database/sql/driver"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// Operand is a column as one statement sees it.
type Operand struct {
	Expr   string // qualified and quoted
	Column *catalog.Column
	Type   value.Type // the manifest's type, which may be more exact than the column's
}

// Over returns an operand of x's type for another expression, such as its maximum.
func (x Operand) Over(sql string) Operand {
	x.Expr = sql
	return x
}

// Computed returns the operand of an expression that no column stands behind.
func Computed(sql string, kind value.Kind) Operand {
	t := value.Type{Kind: kind}
	return Operand{Expr: sql, Column: &catalog.Column{Type: t, Known: true}, Type: t}
}

// Dialect is one kind of database. A "decoded" value comes from value.Type; a "stored" one is what
// the database gives and takes back unchanged.
type Dialect interface {
	// Name is "sqlite", "postgres" or "mysql".
	Name() string
	// Quote returns an identifier that can be nothing else.
	Quote(identifier string) string
	// Read returns the expression that selects a column's stored value.
	Read(x Operand) string
	// Clip returns x, ready for Read, with each value of more than n bytes shortened as Unclip reads it.
	// It returns false for a column that it leaves as it is.
	Clip(x Operand, n int) (Operand, bool)
	// Sortable returns the expression to sort by, and to compare with a stored value.
	Sortable(x Operand) string
	// Param binds a stored value where it meets Sortable(x).
	Param(s *SQL, x Operand, stored value.Value)
	// Cell binds a stored value of x's column in a later arm of a UNION whose first arm selects that column,
	// so that the value compares as it did in the table.
	Cell(s *SQL, x Operand, stored value.Value)
	// Losses returns the ways in which what Read gives of a row of t, named alias, may not be all of it.
	Losses(t *catalog.Table, alias string) []Loss
	// Where appends a test of x against decoded values.
	Where(s *SQL, x Operand, op expr.Op, decoded []value.Value)
	// Store returns what to write for a decoded value, or why the column would change it.
	// The error completes a sentence that starts with the field's name.
	Store(x Operand, decoded value.Value) (value.Value, error)
	// Sum returns the aggregate that adds up x, a number, ready for Read and Sortable. Integers and
	// decimals add exactly, and never overflow.
	Sum(x Operand) Operand
	// Bucket returns the expression for the first length characters of x, a date or a time, as
	// YYYY-MM-DD. A time with a zone is taken in UTC.
	Bucket(x Operand, length int) string
	// Traits returns the differences that are plain facts.
	Traits() *Traits

	connect(ctx context.Context) (driver.Conn, error)
	newLink(ctx context.Context, conn driver.Conn) (link, error)
	// schemaStamp returns a text that changes whenever readCatalog's answer would.
	schemaStamp(ctx context.Context, c *Conn) (string, error)
	readCatalog(ctx context.Context, c *Conn) (*catalog.Catalog, error)
	// classify returns nil for an error that it does not know.
	classify(err error) *Fault
}

// Traits are the small ways in which databases differ.
type Traits struct {
	// LockRows ends a SELECT whose rows are about to change.
	LockRows string
	// NoColumns follows the table's name in an INSERT that sets nothing.
	NoColumns string
	// OverrideAuto comes before VALUES in an INSERT that sets an AutoOnly column.
	OverrideAuto string
	// NoReturning is set where an INSERT cannot return its row.
	NoReturning bool
	// LooseTypes is set where any column may hold any type.
	LooseTypes bool
	// NullsLast is set where NULL sorts after every value unless ORDER BY says NULLS FIRST.
	NullsLast bool
	// NoDefault is set where a list of VALUES cannot say DEFAULT.
	NoDefault bool

	begin          string
	checkDeferred  string // makes now the checks that wait for the commit
	ddlCommits     bool   // CREATE TABLE ends the open transaction
	oneWriter      bool
	numberedParams bool
	// lockOwnTables makes other transactions wait before they, too, create Postern's tables.
	lockOwnTables string
	// The types and options of Postern's own tables.
	shortText, longText, tableOptions string
}
