package binder

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// The nodes that only the binder knows.
type (
	// untyped is NULL, a quoted literal or one of the caller's values. It takes the type of what it meets.
	untyped struct {
		text value.Value
		// literal is where it stands, or 0 for a caller's value, which is NULL as a type that it does not fit.
		literal int32
	}
	// unknown is a value that the Env lacks, or that has a fault.
	unknown struct {
		kind  value.Kind
		typed bool
	}
	// interval is a number of months and one of microseconds.
	interval struct{ months, micros expr.Expr }
)

func (untyped) Type() value.Type   { return value.Type{} }
func (interval) Type() value.Type  { return value.Type{} }
func (u unknown) Type() value.Type { return value.Type{Kind: u.kind} }

var unknownTest = unknown{kind: value.Boolean, typed: true}

func isUnknown(x expr.Expr) bool {
	u, ok := x.(unknown)
	return ok && !u.typed
}

func kindOf(x expr.Expr) (kind value.Kind, typed bool) {
	_, isUntyped := x.(untyped)
	return x.Type().Kind, !isUntyped && !isUnknown(x) && !isInterval(x)
}

func isTyped(x expr.Expr) bool {
	_, typed := kindOf(x)
	return typed
}

func constantOf(x expr.Expr) (v value.Value, ok bool) {
	switch x := x.(type) {
	case untyped:
		return x.text, true
	case expr.Const:
		return x.Value, true
	case expr.Bool:
		return value.Bool(bool(x)), true
	}
	return value.Value{}, false
}

func isConstant(x expr.Expr) bool {
	_, ok := constantOf(x)
	return ok
}

func isNullConstant(x expr.Expr) bool {
	v, ok := constantOf(x)
	return ok && v.IsNull()
}

func constantAs(v value.Value, kind value.Kind) expr.Expr {
	if kind == value.Boolean && !v.IsNull() {
		return expr.Bool(v.Int() == 1)
	}
	return expr.Const{Value: v, As: value.Type{Kind: kind}}
}

func integer(n int64) expr.Expr { return constantAs(value.Int(n), value.Integer) }

func (b *binder) constant(n *ast.A_Const) expr.Expr {
	switch v := n.Val.(type) {
	case nil:
		return untyped{}
	case *ast.A_Const_Ival:
		return integer(int64(v.Ival.Ival))
	case *ast.A_Const_Boolval:
		return expr.Bool(v.Boolval.Boolval)
	case *ast.A_Const_Sval:
		return untyped{text: value.String(v.Sval.Sval), literal: n.Location}
	case *ast.A_Const_Fval:
		return b.numeral(strings.ReplaceAll(v.Fval.Fval, "_", ""), n.Location)
	}
	return b.fail(n.Location, "A string of bits is not supported.")
}

func (b *binder) numeral(digits string, at int32) expr.Expr {
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return integer(whole)
	}
	return b.convert(untyped{text: value.String(digits), literal: at}, value.Decimal, at)
}

// maxWholeDigits is the most digits before the point that every engine keeps, beside function.MaxPlaces after it.
const maxWholeDigits = 35

// parse reads an untyped value as a type.
func (b *binder) parse(x untyped, as value.Type) value.Value {
	if x.text.IsNull() {
		return x.text
	}
	text := x.text.String()
	if as.Kind == value.Instant && as.Zone == nil {
		as.Zone = time.UTC
	}
	v, err := as.Parse(text)
	if whole, fraction, _ := strings.Cut(v.String(), "."); as.Kind == value.Decimal && (len(whole) > maxWholeDigits || len(fraction) > function.MaxPlaces) {
		err = fmt.Errorf("may have at most %d digits before the point, and %d after", maxWholeDigits, function.MaxPlaces)
	}
	if err != nil && x.literal > 0 {
		b.fail(x.literal, "%s meets a value that is %s, so it %v.", names.Quote(text), as.Kind, err)
	}
	if err != nil {
		return value.Value{}
	}
	return v
}

// widenings hold the kinds that meet as the later one.
var widenings = [][]value.Kind{{value.Integer, value.Decimal, value.Float}, {value.Date, value.DateTime, value.Instant}}

func widens(from, to value.Kind) bool {
	return from == to || slices.ContainsFunc(widenings, func(kinds []value.Kind) bool {
		return slices.Contains(kinds, from) && slices.Index(kinds, from) < slices.Index(kinds, to)
	})
}

// commonKind returns the kind in which some values meet, which is text if none has a type.
func (b *binder) commonKind(xs []expr.Expr, at int32) (common value.Kind, typed bool) {
	for _, x := range xs {
		switch kind, has := kindOf(x); {
		case !has:
		case !typed || widens(common, kind):
			common, typed = kind, true
		case !widens(kind, common):
			b.fail(at, "One value is %s and another %s.%s", common, kind, castAdvice(common, kind))
		}
	}
	return common, typed
}

func castAdvice(a, b value.Kind) string {
	switch {
	case a == value.Text && canCast(b, a):
		return " Cast the " + b.String() + " with ::text."
	case b == value.Text && canCast(a, b):
		return " Cast the " + a.String() + " with ::text."
	case a == value.Boolean && b == value.Integer, a == value.Integer && b == value.Boolean:
		return ` Write true or false for a boolean, and give a column that holds one "type": "boolean".`
	}
	return ""
}

// settle gives x a type, if it has none.
func (b *binder) settle(x expr.Expr) expr.Expr {
	if _, typed := kindOf(x); typed {
		return x
	}
	return b.convert(x, value.Text, 0)
}

// assign checks that a column can take x.
func (b *binder) assign(x expr.Expr, column value.Type) expr.Expr {
	if literal, ok := x.(untyped); ok {
		if literal.literal > 0 {
			return expr.Const{Value: b.parse(literal, column), As: column}
		}
		return b.settle(x)
	}
	x = b.settle(x)
	from, to := x.Type().Kind, column.Kind
	_, isUnknown := x.(unknown)
	fits := from == to || to == value.Text || from.IsNumber() && to.IsNumber() || from == value.Text && !to.IsNumber() ||
		from.IsCalendar() && (to.IsCalendar() || to == value.Integer)
	if !fits && !isUnknown {
		return b.fail(-1, "The value is %s, and its column holds %s.", from, to)
	}
	return x
}

// maxFolded is the most bytes of a constant that the binder makes.
const maxFolded = 4 << 10

// apply calls a function on arguments of its kinds, here and now if they are constants.
func (b *binder) apply(fn *function.Function, args ...expr.Expr) expr.Expr {
	if slices.ContainsFunc(args, isNullConstant) {
		return constantAs(value.Value{}, fn.Result)
	}
	constants := make([]value.Value, len(args))
	for i, arg := range args {
		v, ok := constantOf(arg)
		if !ok {
			return expr.Call{Fn: fn, Args: args}
		}
		constants[i] = v
	}
	v, err := fn.Apply(constants)
	if err != nil || len(v.View()) > maxFolded { // only the database knows whether a row ever meets it
		return expr.Call{Fn: fn, Args: args}
	}
	return constantAs(v, fn.Result)
}
