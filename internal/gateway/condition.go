package gateway

import (
	"encoding/json"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// Arg is a named JSON value from an agent.
type Arg struct {
	Name string
	Raw  json.RawMessage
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

// test is a condition that is ready for SQL.
type test struct {
	db.Operand
	op     expr.Op
	values []value.Value
	name   string
	guess  bool // at a value that is masked for the caller
	// children, unless nil, leads to the rows of which one must be in below.
	children *link
	below    *selection
}

// newTest decodes a condition's values. name is what to call x in a refusal.
func newTest(x db.Operand, name string, op expr.Op, raws []json.RawMessage) (test, error) {
	t := test{Operand: x, op: op, name: name}
	if err := op.Check(len(raws)); err != nil {
		return t, refuse("For %q, the %v.", name, err)
	}
	if len(raws) > maxListValues {
		return t, refuse("The list for %q has %d values, and the limit is %d. Split the question.", name, len(raws), maxListValues)
	}
	as := x.Type.Loose()
	if op.IsPattern() {
		if as.Kind != value.Text {
			return t, refuse("%q holds %s, and %s works only on text. Use = or between.", name, as.Kind, op)
		}
		as.Length = maxPattern
	}
	if len(raws) > 0 && (as.Kind == value.JSON || as.Kind == value.Array) {
		return t, refuse("%q holds %s, which can only be tested with is_null or not_null.", name, as.Kind)
	}
	for _, raw := range raws {
		v, err := as.Decode(raw)
		if err != nil {
			return t, refuse("%q %v.", name, err)
		}
		if v.IsNull() {
			return t, refuse("%q cannot be compared with null. Use is_null or not_null.", name)
		}
		t.values = append(t.values, v)
	}
	return t, nil
}

// test checks an agent's condition against what the caller may see.
func (f *field) test(op expr.Op, raws []json.RawMessage) (test, error) {
	// A mask leaves NULL as it is, so testing for it would tell nothing new; it is refused all the
	// same, to keep the rule simple: a masked field is no filter.
	nullTest := op == expr.IsNull || op == expr.NotNull
	if err := f.allow("filter", op == expr.Eq || nullTest && f.Clear); err != nil {
		return test{}, err
	}
	t, err := newTest(f.Operand, f.name, op, raws)
	t.guess = !f.Clear
	return t, err
}

// present drops the arguments that are null, and tells the agent so.
func (c *call) present(args []Arg, advice string) []Arg {
	var kept []Arg
	var dropped []string
	for _, arg := range args {
		if value.IsAbsent(arg.Raw) {
			dropped = append(dropped, arg.Name)
		} else {
			kept = append(kept, arg)
		}
	}
	if len(dropped) > 0 {
		c.notes = append(c.notes, "Null counts as absent, so this was ignored: "+quoteAll(dropped[:min(len(dropped), 5)])+"."+advice)
	}
	return kept
}
