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
	// Name is how SQL spells it: "lower", "+", or "cast". Only the binder can call one with # or a space.
	// ID tells it from the other forms of that name.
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
var All = slices.Concat(numbers(), floats(), texts(), documents(), times(), widenings())

// CanFail reports whether some values make the function fail, on some database.
func (f *Function) CanFail() bool {
	return !slices.Contains(neverFail, f.ID) && !slices.Contains(neverFail, f.Name)
}

// neverFail holds names and ids.
var neverFail = []string{
	"lower", "upper", "btrim", "ltrim", "rtrim", "length", "strpos", "starts_with", "reverse", "uuid_to_text", "floor", "ceil", "abs_decimal", "abs_float",
	"integer_to_decimal", "integer_to_text", "integer_to_float", "boolean_to_integer", "extract", "date_trunc", "iso_prefix", "narrow",
	"date_to_datetime", "date_to_timestamptz", "datetime_to_date", "datetime_to_timestamptz", "timestamptz_to_date", "timestamptz_to_datetime",
}

// Widen returns the function that gives a value the widest of a database's types for its kind, or nil if it has one.
func Widen(kind value.Kind) *Function { return WithID("widen_" + kind.String()) }

func widenings() (all []*Function) {
	for _, kind := range []value.Kind{value.Integer, value.Decimal, value.Float, value.Text, value.DateTime, value.Instant} {
		all = append(all, &Function{"#widen", "widen_" + kind.String(), kinds{kind}, kind, func(a values) (value.Value, error) { return a[0], nil }})
	}
	return append(all, Narrow)
}

// Narrow changes no integer. It marks one that PostgreSQL would have in 32 bits, whose sum is an integer too.
var Narrow = &Function{"#narrow", "narrow", kinds{value.Integer}, value.Integer, func(a values) (value.Value, error) { return a[0], nil }}

// WithID returns one form, or nil.
func WithID(id string) *Function {
	if at := slices.IndexFunc(All, func(f *Function) bool { return f.ID == id }); at >= 0 {
		return All[at]
	}
	return nil
}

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
