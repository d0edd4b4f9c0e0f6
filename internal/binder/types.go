package binder

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/sqlparse"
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
		digits := strings.ReplaceAll(v.Fval.Fval, "_", "")
		if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return integer(whole)
		}
		return b.convert(untyped{text: value.String(digits), literal: n.Location}, value.Decimal, n.Location)
	}
	return b.fail(n.Location, "A string of bits is not supported.")
}

// parse reads an untyped value as a type.
func (b *binder) parse(x untyped, as value.Type) value.Value {
	if x.text.IsNull() {
		return x.text
	}
	text := x.text.String()
	if as.Kind == value.Instant && as.Zone == nil {
		as.Zone = time.UTC
	}
	if truth, ok := map[string]string{"t": "true", "f": "false"}[text]; ok && as.Kind == value.Boolean {
		text = truth
	}
	v, err := as.Parse(text)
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
	case a == value.Text && function.Cast(b, a) != nil:
		return " Cast the " + b.String() + " with ::text."
	case b == value.Text && function.Cast(a, b) != nil:
		return " Cast the " + a.String() + " with ::text."
	case a == value.Boolean && b == value.Integer, a == value.Integer && b == value.Boolean:
		return ` Write true or false for a boolean, and give a column that holds one "type": "boolean".`
	}
	return ""
}

// convert returns x as a kind, by a cast if it must.
func (b *binder) convert(x expr.Expr, to value.Kind, at int32) expr.Expr {
	switch x := x.(type) {
	case untyped:
		return constantAs(b.parse(x, value.Type{Kind: to, Rounds: true}), to)
	case unknown:
		if !x.typed {
			return unknown{kind: to, typed: true}
		}
	case interval:
		return b.fail(at, "An interval can only be added to a time, taken from one, or compared with another interval.")
	}
	from := x.Type()
	switch fn := function.Cast(from.Kind, to); {
	case from.Kind == to:
		return x
	case fn == nil:
		return b.fail(at, "A cast from %s to %s is not supported.", from.Kind, to)
	case from.Zone != nil && from.Zone != time.UTC:
		return b.fail(at, "A field with a timezone can only be compared with a constant, now(), or a field of its own type.")
	default:
		return b.apply(fn, x)
	}
}

// settle gives x a type, if it has none.
func (b *binder) settle(x expr.Expr) expr.Expr { return b.convert(x, x.Type().Kind, 0) }

// assign checks that a column can take x.
func (b *binder) assign(x expr.Expr, column value.Type) expr.Expr {
	if literal, ok := x.(untyped); ok {
		if literal.literal > 0 {
			return expr.Const{Value: b.parse(literal, column), As: column}
		}
		return b.settle(x)
	}
	x = b.convert(x, x.Type().Kind, -1)
	from, to := x.Type().Kind, column.Kind
	_, isUnknown := x.(unknown)
	fits := from == to || to == value.Text || from.IsNumber() && to.IsNumber() || from == value.Text && !to.IsNumber() ||
		from.IsCalendar() && (to.IsCalendar() || to == value.Integer)
	if !fits && !isUnknown {
		return b.fail(-1, "The value is %s, and its column holds %s.", from, to)
	}
	return x
}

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
	if err != nil { // only the database knows whether a row ever meets it
		return expr.Call{Fn: fn, Args: args}
	}
	return constantAs(v, fn.Result)
}

func (b *binder) typeCast(n *ast.Node, cast *ast.TypeCast) expr.Expr {
	name, x := sqlparse.Name(cast.TypeName.Names), b.value(cast.Arg)
	at := max(cast.Location, cast.TypeName.Location)
	to, known := value.ParseType(name)
	switch {
	case name == "interval":
		return b.interval(x, cast.TypeName, at)
	case !known:
		return b.fail(at, "There is no type %s.%s An enum is compared as text, with no cast.", names.Quote(name), names.Hint(name, value.TypeNames()))
	case len(cast.TypeName.ArrayBounds) > 0:
		return b.unsupported(n, "A cast to an array", "Write a list after IN.")
	case len(cast.TypeName.Typmods) > 0:
		return b.unsupported(n, "A cast with a size", "Leave the size out, and use round() or left().")
	}
	return b.convert(x, to.Kind, at)
}

// units holds the months and the microseconds in each unit of an interval. Times are in UTC, where a day is 24 hours.
var units = map[string][2]int64{
	"year": {12, 0}, "month": {1, 0}, "mon": {1, 0}, "week": {0, 7 * 86400e6}, "day": {0, 86400e6},
	"hour": {0, 3600e6}, "minute": {0, 60e6}, "min": {0, 60e6}, "second": {0, 1e6}, "sec": {0, 1e6},
}

// unitMasks holds the unit of INTERVAL '1' DAY, by the number that the grammar gives it.
var unitMasks = map[int32]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

func (b *binder) interval(x expr.Expr, name *ast.TypeName, at int32) expr.Expr {
	literal, _ := x.(untyped)
	words := strings.Fields(strings.ToLower(literal.text.String()))
	for _, mask := range name.Typmods {
		words = append(words, unitMasks[mask.GetAConst().GetIval().GetIval()])
	}
	var months, micros int64
	valid := literal.literal > 0 && len(words) > 0 && len(words)%2 == 0 && len(words) <= 2*len(units)
	for i := 0; valid && i < len(words); i += 2 {
		n, err := strconv.ParseInt(words[i], 10, 32)
		unit, known := units[strings.TrimSuffix(words[i+1], "s")]
		valid = err == nil && known && max(n, -n) <= 1e17/max(unit[1], 1)
		months, micros = months+n*unit[0], micros+n*unit[1]
	}
	if !valid {
		return b.fail(at, "An interval is a literal of whole numbers and units, such as '1 day 12 hours'. For a column's number of days, write days * interval '1 day'.")
	}
	return interval{months: integer(months), micros: integer(micros)}
}
