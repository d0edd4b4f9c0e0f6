package query

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Criteria say which rows a question is about: those that pass all of Filters and Where, and one of Any.
type Criteria struct {
	Filters    []scope.Arg
	Where, Any []Condition
}

// Condition is a test that an agent asks for.
type Condition struct {
	Field  string
	Op     expr.Op
	Values []json.RawMessage
}

// Limits on a question, past which it is refused before any SQL is written.
const (
	maxConditions = 50
	maxListValues = 500
	maxPattern    = 1000
)

// condition is a Condition that has been checked and decoded.
type condition struct {
	expr.Compare
	field *scope.Field // nil for a saved query's own
	// test is Compare itself or, past a relation to children, that one of them passes it.
	test expr.Expr
}

func testsOf(conditions []condition) []expr.Expr {
	tests := make([]expr.Expr, len(conditions))
	for i, c := range conditions {
		tests[i] = c.test
	}
	return tests
}

// narrow adds the agent's conditions. A filter that is null is left out.
func (sel *selection) narrow(by Criteria) {
	if n := len(by.Filters) + len(by.Where) + len(by.Any); n > maxConditions {
		sel.faults.Add("There are %d conditions, and the limit is %d.", n, maxConditions)
		return
	}
	for _, arg := range by.Filters {
		if value.IsAbsent(arg.Raw) && !strings.Contains(arg.Name, ".") {
			_, err := sel.root.Field(arg.Name)
			sel.faults.OK(err)
		}
	}
	var equalities []Condition
	for _, arg := range sel.root.Access.Present(by.Filters, "") {
		equalities = append(equalities, Condition{Field: arg.Name, Op: expr.Eq, Values: []json.RawMessage{arg.Raw}})
	}
	sel.all, sel.oneOf = sel.conditions(append(equalities, by.Where...)), sel.conditions(by.Any)
	// Several values for one masked column would be the `in` that lookup refuses.
	for i, c := range sel.oneOf {
		guessesAgain := func(earlier condition) bool {
			return earlier.field.Column == c.field.Column && earlier.Values[0] != c.Values[0]
		}
		if !c.field.Clear && slices.ContainsFunc(sel.oneOf[:i], guessesAgain) {
			sel.faults.Add("%q is masked, so a call can match it with only one value.", c.field.Name)
			return
		}
	}
}

func (sel *selection) conditions(asked []Condition) (conditions []condition) {
	for _, a := range asked {
		if c, err := sel.condition(a.Field, a); sel.faults.OK(err) {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

func (sel *selection) condition(path string, asked Condition) (condition, error) {
	v, children, rest, err := sel.follow(sel.root, path)
	if err != nil {
		return condition{}, err
	}
	if children != nil {
		below := &selection{planner: sel.planner, root: children.to}
		c, err := below.condition(rest, asked)
		if err != nil {
			return c, err
		}
		s := below.statement()
		s.Where = expr.All(s.Where, c.test, children.on())
		c.test = expr.Exists{Query: &s}
		return c, nil
	}
	f, err := fieldAs(v, rest, asked.Field)
	if err != nil {
		return condition{}, err
	}
	test, err := Filter(f, asked.Op, asked.Values...)
	return condition{Compare: test, field: f, test: test}, err
}

// Filter returns an agent's test of a field, if the caller may make it.
func Filter(f *scope.Field, op expr.Op, raws ...json.RawMessage) (expr.Compare, error) {
	// A mask leaves NULL as it is, so testing for it would tell nothing new; it is refused all the
	// same, to keep the rule simple: a masked field is no filter.
	nullTest := op == expr.IsNull || op == expr.NotNull
	if err := f.Allow("filter", op == expr.Eq || nullTest && f.Clear); err != nil {
		return expr.Compare{}, err
	}
	return compare(f.X, f.Name, op, raws)
}

// compare decodes a condition's values. name is what to call x in a refusal.
func compare(x expr.Expr, name string, op expr.Op, raws []json.RawMessage) (expr.Compare, error) {
	test, as, invalid := expr.Compare{X: x, Op: op}, x.Type().Loose(), refusal.Invalid.Errorf
	switch err := op.Check(len(raws)); {
	case err != nil:
		return test, invalid("For %q, the %v.", name, err)
	case len(raws) > maxListValues:
		return test, refusal.TooLarge.Errorf("The list for %q has %d values, and the limit is %d. Split the question.", name, len(raws), maxListValues)
	case op.IsPattern() && as.Kind != value.Text:
		return test, invalid("%q holds %s, and %s works only on text. Use = or between.", name, as.Kind, op)
	case op.IsPattern():
		as.Length = maxPattern
	case len(raws) > 0 && (as.Kind == value.JSON || as.Kind == value.Array):
		return test, invalid("%q holds %s, which can only be tested with is_null or not_null.", name, as.Kind)
	}
	for _, raw := range raws {
		v, err := as.Decode(raw)
		if err != nil {
			return test, invalid("%q %v.", name, err)
		}
		if v.IsNull() {
			return test, invalid("%q cannot be compared with null. Use is_null or not_null.", name)
		}
		test.Values = append(test.Values, v)
	}
	return test, nil
}
