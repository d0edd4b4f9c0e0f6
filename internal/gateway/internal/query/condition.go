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
	Field  string // a relation, if Op is relational
	Op     expr.Op
	Values []json.RawMessage
	// Where and Any are what one row of that relation must pass.
	Where, Any []Condition
}

// maxConditions is the most conditions of a call, at every depth together.
const maxConditions = 50

func (by Criteria) count() int {
	n := len(by.Filters)
	for _, c := range slices.Concat(by.Where, by.Any) {
		n += 1 + Criteria{Where: c.Where, Any: c.Any}.count()
	}
	return n
}

func checkCount(conditions int) error {
	if conditions > maxConditions {
		return refusal.Invalid.Errorf("There are %d conditions, and the limit is %d.", conditions, maxConditions)
	}
	return nil
}

// condition is a Condition that has been checked and decoded.
type condition struct {
	test   expr.Expr
	path   string
	op     expr.Op
	values []value.Value
	// One of these is set, but in a saved query's own: what is tested, or the rows that a relational op looks for.
	field   *scope.Field
	related *selection
	// through, unless nil, has a row for each that passes, at the first step of the path that leads to children.
	through *selection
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
	if !sel.faults.OK(checkCount(by.count())) {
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
	sel.faults.OK(sel.checkGuesses())
}

// checkGuesses refuses several values for one masked column wherever they could amount to the `in` that lookup
// refuses: in any, and under a relational op, since "neither a nor b" tells as much as "a or b". A plain condition
// that must hold is free, for a wrong guess there leaves no row to learn from.
func (sel *selection) checkGuesses() error {
	relational := slices.DeleteFunc(slices.Clone(sel.all), func(c condition) bool { return c.related == nil })
	guesses := guessesIn(slices.Concat(relational, sel.oneOf))
	for i, c := range guesses {
		differs := func(earlier condition) bool {
			return earlier.field.Column == c.field.Column && earlier.values[0] != c.values[0]
		}
		if slices.ContainsFunc(guesses[:i], differs) {
			return refusal.Denied.Errorf("%q is masked, so a call can match it with only one value.", c.path)
		}
	}
	return nil
}

// guessesIn returns the conditions on masked fields, at any depth. Each has one value.
func guessesIn(conditions []condition) (guesses []condition) {
	for _, c := range conditions {
		if c.related != nil {
			guesses = append(guesses, guessesIn(slices.Concat(c.related.all, c.related.oneOf))...)
		} else if !c.field.Clear {
			guesses = append(guesses, c)
		}
	}
	return guesses
}

func (sel *selection) conditions(asked []Condition) (conditions []condition) {
	for _, a := range asked {
		c, err := sel.condition(a.Field, a)
		if !sel.faults.OK(err) {
			continue
		}
		if a.Op == expr.HasNoRow { // of the whole path: no row lies at its end
			c.test, c.through = expr.Not{X: c.test}, nil
		}
		conditions = append(conditions, c)
	}
	return conditions
}

// condition plans what is left of a condition's path. Past a relation to children, one of them must pass it.
func (sel *selection) condition(path string, asked Condition) (condition, error) {
	v, children, rest, err := sel.follow(sel.root, path)
	switch {
	case err != nil:
		return condition{}, err
	case children != nil:
		below := sel.below(children)
		c, err := below.condition(rest, asked)
		if err == nil {
			c.test, c.through = below.hasRow(c.test), below
		}
		return c, err
	case asked.Op.IsRelational():
		return sel.relationCondition(v, rest, asked)
	}
	return sel.fieldCondition(v, rest, asked)
}

// below returns the selection of the rows that a link leads to.
func (sel *selection) below(l *link) *selection {
	return &selection{planner: sel.planner, root: l.to, via: l}
}

// hasRow returns the test that via leads to one of the selection's rows, which passes a further test.
func (sel *selection) hasRow(test expr.Expr) expr.Expr {
	s := sel.statement()
	tests := expr.Conjuncts(expr.All(s.Where, test))
	for i, part := range tests {
		if scope.Seeks(part) && sel.root.Access.Dialect.Traits().Likely != "" { // or with no statistics, its index may be read whole for each row
			tests[i] = expr.Likely{X: part}
		}
	}
	s.Where, sel.root.Known = expr.All(append(tests, sel.via.on())...), append(sel.root.Known, test)
	return expr.Exists{Query: &s}
}

// relationCondition plans the test that a relation leads to a row. A parent is not joined, since a missing one would
// then pass is_null.
func (sel *selection) relationCondition(v *scope.View, name string, asked Condition) (condition, error) {
	if err := checkValueCount(asked.Field, asked.Op, len(asked.Values)); err != nil {
		return condition{}, err
	}
	l, err := sel.open(v, name)
	if err != nil {
		if f, _ := v.Field(name); f != nil && !hasRelation(v, name) {
			err = refusal.Invalid.Errorf("%q is a field, and %s takes a relation. Use is_null or not_null, or call describe_resource to see the relations.", asked.Field, asked.Op)
		}
		return condition{}, err
	}
	below := sel.below(l)
	below.all, below.oneOf = below.conditions(asked.Where), below.conditions(asked.Any)
	c := condition{test: below.hasRow(expr.Bool(true)), path: asked.Field, op: asked.Op, related: below}
	if l.ToMany() {
		c.through = below
	}
	return c, nil
}

func hasRelation(v *scope.View, name string) bool {
	_, err := v.Relation(name)
	return err == nil
}

func (sel *selection) fieldCondition(v *scope.View, name string, asked Condition) (condition, error) {
	f, err := fieldAs(v, name, asked.Field)
	if err != nil {
		if known, _ := v.Field(name); known == nil && hasRelation(v, name) {
			err = refusal.Invalid.Errorf("%s has no field %q, which is a relation. Test it with exists or not_exists, or name one of its fields.", v.Entity.Slug, name)
		}
		return condition{}, err
	}
	if err := allowFilter(f, asked.Op); err != nil {
		return condition{}, err
	}
	if asked.Op == expr.IsNull {
		sel.noteNeverNull(f)
	}
	c, err := testColumn(v.Access.Dialect, f.X, f.Name, asked.Op, asked.Values)
	c.field = f
	if err == nil && len(c.values) > 0 {
		f.NoteTimed()
		err = f.Guess(c.values[0])
	}
	return c, err
}

// noteNeverNull tells the agent of a call's first is_null that cannot hold. Mostly it is SQL's way to find the rows
// that a LEFT JOIN leaves unmatched, which works here only for a parent.
func (sel *selection) noteNeverNull(f *scope.Field) {
	if sel.notedNeverNull || f.View != sel.root || f.Withheld {
		return
	}
	linked := sel.via != nil && slices.Contains(sel.via.OtherFields, f.Spec.Wire)
	relation, isPath := strings.CutSuffix(f.Name, "."+f.Spec.Wire)
	switch neverNull := f.Column.NotNull && f.Type.NullAs == nil || linked; {
	case isPath && (neverNull || f.Spec.PK):
		f.View.Access.Note("is_null on %q cannot find the rows that have no %s. For those, use not_exists on %[2]q.", f.Name, relation)
	case neverNull:
		f.View.Access.Note("%q is never null here, so is_null cannot hold. For the rows that have no related row, use not_exists.", f.Name)
	default:
		return
	}
	sel.notedNeverNull = true
}
