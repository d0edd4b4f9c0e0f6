package expr

import (
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// The nodes that SQL text is bound to. They mean what PostgreSQL means, on every engine. A test is a boolean value
// too, and a boolean value a test.
type (
	// Const is a decoded value, or NULL. TRUE and FALSE are Bool.
	Const struct {
		Value value.Value
		As    value.Type
	}
	// Comparison compares two values of one kind with Eq, Ne, Lt, Le, Gt or Ge.
	Comparison struct {
		Left  Expr
		Op    Op
		Right Expr
	}
	// IsTrue holds if X is TRUE, and is never NULL.
	IsTrue struct{ X Expr }
	// InQuery holds if Xs equal the Columns of one of a subquery's rows. It has no window and no LIMIT.
	InQuery struct {
		Xs    []Expr
		Query *Select
		// Stored is set to compare columns as they stand, as Equal does.
		Stored bool
	}
	// Subquery is the one column of a Select, which fails if it has several rows.
	Subquery struct{ Query *Select }
	// Case is the Then of the first When that holds, or Else. They are of one kind.
	Case struct {
		Whens []When
		Else  Expr
	}
	// Coalesce is the first of some values of one kind that is not NULL.
	Coalesce []Expr
	// Call is a function of values of the kinds that it takes.
	Call struct {
		Fn   *function.Function
		Args []Expr
	}
	// Collect is the values of X in those rows of a group that pass Where: as an array, or else as one text.
	Collect struct {
		X, Where        Expr
		Array, Distinct bool
		// OrderBy has just X, if it is Distinct.
		OrderBy []Term
	}
	// Random is a value to shuffle rows by, which is another each time that it is rendered.
	Random struct{}
	// Plain is X as its engine holds a computed value of its kind, however its column stores it.
	Plain struct{ X Expr }
)

// When is a branch of a Case.
type When struct{ Test, Then Expr }

// Null is the NULL of tests.
var Null = Const{As: boolean}

// Negate returns NOT test, with constants folded away.
func Negate(test Expr) Expr {
	switch test := test.(type) {
	case Bool:
		return !test
	case Const:
		return Null
	case Not:
		return test.X
	}
	return Not{X: test}
}

// NullAsFalse returns a test that is TRUE for the same rows, with the NULLs that cannot make it so folded away.
func NullAsFalse(test Expr) Expr {
	return Rewrite(test, func(part Expr) Expr {
		if _, isNull := part.(Const); isNull {
			return Bool(false)
		}
		return part
	})
}

// Is reports whether a test is that constant.
func Is(test Expr, truth Bool) bool {
	constant, ok := test.(Bool)
	return ok && constant == truth
}
