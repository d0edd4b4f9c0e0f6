package db

import (
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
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

// IsComputed reports whether x is no column's value, and so is Plain already.
func (x Operand) IsComputed() bool { return x.Column.Name == "" }

// Collection is the SQL of the parts of an [expr.Collect]. Distinct and OrderBy are "" or whole clauses.
type Collection struct {
	X                        Operand // Plain
	Array                    bool
	Where, Distinct, OrderBy string
}

// Dialect is how one kind of database spells SQL. It needs no connection. A "decoded" value comes from value.Type; a "stored" one is what
// the database gives and takes back unchanged.
type Dialect interface {
	// Name is the Engine's.
	Name() string
	// Quote returns an identifier that can be nothing else.
	Quote(identifier string) string
	// Read returns the expression that selects a column's stored value.
	Read(x Operand) string
	// Clips reports whether a column may have values of more than n bytes, and Clip can shorten them.
	Clips(column *catalog.Column, n int) bool
	// Clip returns such an x, ready for Read, with each of those values shortened as Unclip reads it.
	Clip(x Operand, n int) Operand
	// Piece returns at most n characters of x as text, after the first skip. A cell that holds bytes gives some bytes.
	Piece(x Operand, skip, n int) string
	// Sortable returns the expression to group by, and to compare with a stored value.
	Sortable(x Operand) string
	// Rank returns the expression to sort by, which is that one unless it has lost an enum's order.
	Rank(x Operand) string
	// Extreme returns the aggregate, min or max, that is the first or last Sortable(x) in that order.
	Extreme(x Operand, fn expr.Function) string
	// Unpack returns the Plain value of an x whose type has a Form with no labels. Where only takes such an x if it is
	// a time and types are loose, and no other method does.
	Unpack(x Operand) string
	// IsOdd reports whether x's column can hold a text that its type cannot, and compare it as it stands.
	IsOdd(x Operand, text string) bool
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
	// decimals add exactly, and never overflow. If x IsComputed, so is its sum, which is one call, and of
	// integers may fail past 64 bits.
	Sum(x Operand) Operand
	// Collect returns the aggregate that gathers values. It is NULL for none, and fails rather than leave one out.
	Collect(c Collection) string
	// Bucket returns the expression for the first length characters of x, a date or a time, as
	// YYYY-MM-DD. A time with a zone is taken in UTC.
	Bucket(x Operand, length int) string
	// Plain returns x in the one form in which the engine computes with values of its kind.
	Plain(x Operand) string
	// Literal binds a decoded value, or NULL, in that form.
	Literal(s *SQL, kind value.Kind, decoded value.Value)
	// Comparable returns what to compare of two values of one kind. They are equal if each pair is, and for an
	// order there is one pair.
	Comparable(left, right Operand, equality bool) (lefts, rights []string)
	// Function returns a function's SQL, with $1, $2… for its Plain arguments. Its result is Plain too.
	Function(fn *function.Function) string
	// Traits returns the differences that are plain facts.
	Traits() *Traits
}

// Traits are the small ways in which databases differ.
type Traits struct {
	// LockRows ends a SELECT whose rows are about to change.
	LockRows string
	// NoColumns follows the table's name in an INSERT that sets nothing.
	NoColumns string
	// OverrideAuto comes before VALUES in an INSERT that sets an AutoOnly column.
	OverrideAuto string
	// NoReturning is set where an INSERT cannot return its row. AutoStep then selects the step between its numbers.
	NoReturning bool
	AutoStep    string
	// UpdateReturns is set where an UPDATE can return its rows just as a later read would give them.
	UpdateReturns bool
	// LooseTypes is set where any column may hold any type.
	LooseTypes bool
	// NullsLast is set where NULL sorts after every value unless ORDER BY says NULLS FIRST.
	NullsLast bool
	// NoNullsOrder is set where ORDER BY cannot say that.
	NoNullsOrder bool
	// Barrier ends a query in FROM that must be neither merged with the outer one nor given its conditions.
	Barrier string
	// FixedJoin is set where a query never starts from the table in an EXISTS. Before JOIN, it keeps the tables in their order.
	FixedJoin string
	// FirstTableHint is set where a query starts from the table in an EXISTS, even if it must then sort many rows for a few. It names
	// the table to start from instead.
	FirstTableHint string
	// JoinsOnlyIn is set where a query inside another starts from a subquery's table after IN, and not after EXISTS. It chooses well for a
	// first page, but for a later one would sort many rows for a few.
	JoinsOnlyIn bool
	// Likely, unless "", is the function that marks a test which most rows pass, where statistics would not tell.
	Likely string
	// LooseLike, unless nil, appends a test that an index of x serves, and AND, if there is one that every match of a pattern in any letter
	// case passes. asciiOnly is set if no letter outside ASCII matches one of the pattern.
	LooseLike func(s *SQL, x Operand, pattern string, asciiOnly bool)
	// FreeCalls, unless 0, is the number of calls on text in a statement past which any of them can run out of memory.
	FreeCalls int
	// SkipsOutputs is set where a sort with a LIMIT drops some rows before it works out their outputs.
	SkipsOutputs bool
	// BareColumns is set where a group's row may show any value of one of its rows.
	BareColumns bool
	// InDropsWhere is set where, after IN, a subquery on a view or on another query can lose its WHERE.
	InDropsWhere bool
	// OneWindow is set where a query with several windows may sort one of them by another's order.
	OneWindow bool
	// Random is how it spells random(), if that differs.
	Random string
	// Features are those parts of SQL that it has, of those that not all have.
	Features []expr.Feature
	// OneRow, unless "", is an aggregate that gives its one value, and fails on a second, where a subquery would not.
	OneRow string
	// TypelessCase is set where CASE drops the type of the column that it gives, which a subquery keeps.
	TypelessCase bool
	// InfersParams is set where a parameter takes its type from what it meets, and is text if that is none.
	InfersParams bool
	// NoDefault is set where a list of VALUES cannot say DEFAULT.
	NoDefault bool
	// OnDuplicateKey is set where an upsert says ON DUPLICATE KEY UPDATE, and not ON CONFLICT.
	OnDuplicateKey bool
	// SeeksDistinct is set where GROUP BY on an index's first column seeks from each value to the next, and min in a subquery does not.
	SeeksDistinct bool
	// CreatesTables is set where Postern may create a table for the application.
	CreatesTables bool
	// NoAccounts is set where there is nobody to GRANT to. AnyHost follows an account's name in a GRANT.
	NoAccounts bool
	AnyHost    string

	// The rest is for this package.

	// NumberedParams is set for $1, $2 in place of ?.
	NumberedParams bool
	// OneWriter is set where a write locks the whole database, which has no server.
	OneWriter bool
	// Begin starts a transaction that writes, and BeginReadOnly one that reads a snapshot.
	Begin, BeginReadOnly string
	// ReadOnlyMode is nil where BeginReadOnly alone refuses every write.
	ReadOnlyMode *ReadOnlyMode
	// DDLCommits is set where CREATE TABLE ends the open transaction.
	DDLCommits bool
	// AddsIfAbsent is set where ADD COLUMN can say IF NOT EXISTS.
	AddsIfAbsent bool
	// LockOwnTables makes other transactions wait before they, too, create Postern's tables.
	LockOwnTables string
	// The types and options of Postern's own tables.
	ShortText, LongText, TableOptions string
}

// ReadOnlyMode is the SQL with which a session refuses writes. Off lets a full pool reuse a connection of the
// other mode. IsOn returns a row if the DSN or the server has set the mode, which Postern then never lifts.
// Tune, unless "", comes before On, and readies the session for long reads.
type ReadOnlyMode struct{ On, Off, IsOn, Tune string }

// Loss is a way in which a row that is read and written again comes back different, though it reads the same.
type Loss struct {
	Column *catalog.Column
	Test   string // SQL that holds for such a row
	Why    string // completes a sentence that starts with the row
}

// ClipSizeDigits is the width of the size that ends a clipped value, after its first n bytes or more and its last
// four characters or more. So it is longer than n, and no value that Dialect.Clip leaves whole is.
const ClipSizeDigits = 10

// Unclip splits a cell of Clip(x, n) into its two ends, joined, and the size of the whole in bytes.
// For a cell that is whole, clipped is false.
func Unclip(v value.Value, n int) (ends string, size int, clipped bool) {
	if v.Class() != value.ClassText && v.Class() != value.ClassBytes || len(v.String()) <= n {
		return "", 0, false
	}
	end := len(v.String()) - ClipSizeDigits
	size, _ = strconv.Atoi(strings.TrimSpace(v.String()[end:]))
	return v.String()[:end], size, true
}

// FitsIn reports whether a column's declared length keeps its values within n bytes.
func FitsIn(c *catalog.Column, n int) bool { return c.Type.Length > 0 && c.Type.Length*4 <= n }
