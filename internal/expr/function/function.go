// Package function lists the functions, operators and casts that SQL text may use. Each has PostgreSQL's meaning,
// written here in Go. That folds constants, and is what SQLite runs. The other engines spell each one in SQL, and
// the contract test holds them to it.
package function

import (
	"slices"

	"github.com/postern/postern/internal/value"
)

// Function is one form of a function. It gives NULL if any argument is NULL.
type Function struct {
	// Name is how SQL spells it: "lower", "+", or "cast". ID tells it from the other forms of that name.
	Name, ID string
	Params   []value.Kind
	Result   value.Kind

	apply func(args []value.Value) (value.Value, error)
}

// Apply works the function out on decoded values.
func (f *Function) Apply(args []value.Value) (value.Value, error) {
	if value.AnyNull(args) {
		return value.Value{}, nil
	}
	return f.apply(args)
}

// All lists them. Of the forms of one name, that with the narrowest kinds comes first.
var All = slices.Concat(numbers(), texts(), times())

// Named returns the forms of a name.
func Named(name string) (forms []*Function) {
	for _, f := range All {
		if f.Name == name {
			forms = append(forms, f)
		}
	}
	return forms
}

// Cast returns the function that makes one kind of another, or nil.
func Cast(from, to value.Kind) *Function {
	for _, f := range All {
		if f.Name == cast && f.Params[0] == from && f.Result == to {
			return f
		}
	}
	return nil
}

const cast = "cast"

func newCast(from, to value.Kind, apply func(value.Value) (value.Value, error)) *Function {
	return &Function{cast, from.String() + "_to_" + to.String(), kinds{from}, to, func(a values) (value.Value, error) { return apply(a[0]) }}
}

type (
	kinds  = []value.Kind
	values = []value.Value
)
