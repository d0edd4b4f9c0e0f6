package query

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Limits on a condition's values, past which it is refused before any SQL is written.
const (
	maxListValues = 500
	maxPattern    = 1000
)

// Filter returns an agent's comparison of a field, if the caller may make it.
func Filter(f *scope.Field, op expr.Op, raws ...json.RawMessage) (expr.Compare, error) {
	if err := allowFilter(f, op); err != nil {
		return expr.Compare{}, err
	}
	return compare(f.View.Access.Dialect, f.X, f.Name, op, raws)
}

func allowFilter(f *scope.Field, op expr.Op) error {
	// A mask leaves NULL as it is, so testing for it would tell nothing new; it is refused all the
	// same, to keep the rule simple: a masked field is no filter.
	needsNoOrder := op == expr.IsNull || op == expr.NotNull || seeksElement(f.Type, op)
	return f.Allow("filter", op == expr.Eq || needsNoOrder && f.Clear)
}

func seeksElement(t value.Type, op expr.Op) bool { return t.Kind == value.Array && op == expr.Contains }

// testColumn decodes a condition on a column. name is what to call x in a refusal.
func testColumn(d db.Dialect, x expr.Expr, name string, op expr.Op, raws []json.RawMessage) (condition, error) {
	if seeksElement(x.Type(), op) {
		return hasElement(d, x.(*expr.Column), name, raws)
	}
	test, err := compare(d, x, name, op, raws)
	return condition{test: test, path: name, op: op, values: test.Values}, err
}

func checkValueCount(name string, op expr.Op, n int) error {
	switch err := op.Check(n); {
	case err != nil:
		return refusal.Invalid.Errorf("For %q, the %v.", name, err)
	case n > maxListValues:
		return refusal.TooLarge.Errorf("The list for %q has %d values, and the limit is %d. Split the question.", name, n, maxListValues)
	}
	return nil
}

// compare decodes the values that x is compared with.
func compare(d db.Dialect, x expr.Expr, name string, op expr.Op, raws []json.RawMessage) (test expr.Compare, err error) {
	test = expr.Compare{X: x, Op: op}
	as, invalid := x.Type().Loose(), refusal.Invalid.Errorf
	switch err := checkValueCount(name, op, len(raws)); {
	case err != nil:
		return test, err
	case op.IsPattern() && as.Kind != value.Text:
		return test, invalid("%q holds %s, and %s works only on text. Use = or between.", name, as.Kind, op)
	case op.IsPattern():
		as = value.Type{Length: maxPattern}
	case len(raws) > 0 && as.Kind == value.JSON:
		return test, invalid("%q holds json, which can only be tested with is_null or not_null.", name)
	case len(raws) > 0 && as.Kind == value.Array && !equalsArrays(d, x, op):
		return test, invalid("%q holds an array, which can only be tested with contains, is_null or not_null.", name)
	}
	column := binder.ColumnBehind(x)
	if column == nil {
		test.Values, err = decodeValues(as, name, raws)
		return test, err
	}
	for _, raw := range raws {
		v, err := decodeFor(d, column, as, name, op, raw)
		if err != nil {
			return test, err
		}
		test.Values = append(test.Values, v)
	}
	return test, nil
}

// equalsArrays reports whether op tests a column of the database's own arrays for equality, which their elements have.
func equalsArrays(d db.Dialect, x expr.Expr, op expr.Op) bool {
	column, ok := x.(*expr.Column)
	return ok && op == expr.Eq && !d.Traits().LooseTypes && column.Column.Type.Kind == value.Array && column.Column.EqualArrays
}

// decodeFor decodes a value that a column is compared with. Whatever went out of the column is one.
func decodeFor(d db.Dialect, x *expr.Column, as value.Type, name string, op expr.Op, raw json.RawMessage) (value.Value, error) {
	operand := db.Operand{Column: x.Column, Type: x.As}
	values, err := decodeValues(as, name, []json.RawMessage{raw})
	if text := value.Literal(raw); err != nil && d.IsOdd(operand, text) {
		return value.Odd(text), nil
	} else if err != nil && as.Kind == value.Array {
		return value.Value{}, refusal.Invalid.Errorf("%v To find one element, use contains.", err)
	} else if err != nil {
		return value.Value{}, err
	}
	v, err := values[0], x.CheckPlace(op, values[0])
	if as.Kind == value.Array {
		v, err = d.Store(operand, v)
	}
	if err != nil {
		return v, refusal.Invalid.Errorf("%q %v.", name, err)
	}
	return v, nil
}

func decodeValues(as value.Type, name string, raws []json.RawMessage) (values []value.Value, _ error) {
	for _, raw := range raws {
		v, err := as.Decode(raw)
		if err != nil {
			return nil, refusal.Invalid.Errorf("%q %v.", name, err)
		}
		if v.IsNull() {
			return nil, refusal.Invalid.Errorf("%q cannot be compared with null. Use is_null or not_null.", name)
		}
		values = append(values, v)
	}
	return values, nil
}

// hasElement decodes the test that an array has an element.
func hasElement(d db.Dialect, x *expr.Column, name string, raws []json.RawMessage) (condition, error) {
	if err := checkValueCount(name, expr.Contains, len(raws)); err != nil {
		return condition{}, err
	}
	if !findsElements(d, x) {
		return condition{}, refusal.Invalid.Errorf("%q is an array of %s, which contains cannot search in this column. Read the field instead.", name, x.As.Elem)
	}
	values, err := decodeValues(value.Type{Kind: x.As.Elem}, name, raws)
	if err != nil {
		return condition{}, err
	}
	var tests []expr.Expr
	for _, text := range spellings(x.As.Elem, values[0]) {
		tests = append(tests, expr.Call{Fn: function.WithID("array_has"), Args: []expr.Expr{x, expr.Const{Value: value.String(text)}}})
	}
	return condition{test: expr.Any(tests...), path: name, op: expr.Contains, values: values}, nil
}

// findsElements reports whether "= ANY", which compares elements as text, finds all that are equal, and fails on no row.
func findsElements(d db.Dialect, x *expr.Column) bool {
	isArray := x.Column.Type.Kind == value.Array || d.Traits().LooseTypes || x.Column.Type.Kind == value.JSON && d.Name() == "mysql"
	return isArray && slices.Contains([]value.Kind{value.Text, value.UUID, value.Date, value.Integer, value.Boolean}, x.As.Elem)
}

// spellings returns the texts that stand for a decoded element in an array.
func spellings(kind value.Kind, v value.Value) []string {
	switch kind {
	case value.Boolean:
		return []string{strconv.FormatBool(v.Int() == 1)}
	case value.UUID:
		return slices.Compact([]string{v.String(), value.CanonicalUUID(v)})
	default:
		return []string{v.String()}
	}
}
