package gateway

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Criteria say which rows a question is about: those that pass all of Filters and Where, and one of Any.
type Criteria struct {
	Filters    []Arg
	Where, Any []Condition
}

// selection is the FROM and WHERE of a question: a table, the parents joined to it, the caller's scope
// on each, and the tests.
type selection struct {
	*source
	joins      []*link
	all, oneOf []test
	faults     refusal.Faults
}

// ok notes an error as a fault, and reports whether there was none.
func (sel *selection) ok(err error) bool {
	if err != nil {
		sel.faults.Add("%v", err)
	}
	return err == nil
}

// narrow adds the agent's tests. A filter that is null is left out.
func (sel *selection) narrow(by Criteria) {
	if n := len(by.Filters) + len(by.Where) + len(by.Any); n > maxConditions {
		sel.faults.Add("There are %d conditions, and the limit is %d.", n, maxConditions)
		return
	}
	for _, arg := range by.Filters {
		if value.IsAbsent(arg.Raw) && !strings.Contains(arg.Name, ".") {
			_, err := sel.field(arg.Name)
			sel.ok(err)
		}
	}
	var equalities []Condition
	for _, arg := range sel.c.present(by.Filters, "") {
		equalities = append(equalities, Condition{Field: arg.Name, Op: expr.Eq, Values: []json.RawMessage{arg.Raw}})
	}
	sel.all, sel.oneOf = sel.tests(append(equalities, by.Where...)), sel.tests(by.Any)
	// Several values for one masked column would be the `in` that lookup refuses.
	for i, t := range sel.oneOf {
		if t.guess && slices.ContainsFunc(sel.oneOf[:i], func(earlier test) bool { return earlier.Column == t.Column && earlier.values[0] != t.values[0] }) {
			sel.faults.Add("%q is masked, so a call can match it with only one value.", t.name)
			return
		}
	}
}

func (sel *selection) tests(conditions []Condition) []test {
	var tests []test
	for _, condition := range conditions {
		if t, err := sel.test(condition.Field, condition); sel.ok(err) {
			tests = append(tests, t)
		}
	}
	return tests
}

// test returns a condition on the field at a path. Past a relation to children, it holds if any child passes.
func (sel *selection) test(path string, condition Condition) (test, error) {
	src, children, rest, err := sel.follow(path)
	if err != nil {
		return test{}, err
	}
	if children != nil {
		below := &selection{source: children.to}
		t, err := below.test(rest, condition)
		below.all = []test{t}
		t.children, t.below = children, below
		return t, err
	}
	f, err := src.fieldAs(rest, condition.Field)
	if err != nil {
		return test{}, err
	}
	return f.test(condition.Op, condition.Values)
}

// pick returns the fields at the paths, or all of src's visible ones if there are no paths.
func (sel *selection) pick(src *source, paths []string) []*field {
	var picked []*field
	if len(paths) == 0 {
		picked = make([]*field, 0, len(src.fields))
		for i := range src.fields {
			if f := &src.fields[i]; sel.ok(f.check()) {
				picked = append(picked, f)
			}
		}
	}
	for _, path := range paths {
		if f, err := sel.fieldFrom(src, path); sel.ok(err) && !slices.ContainsFunc(picked, func(other *field) bool { return other.name == path }) {
			picked = append(picked, f)
		}
	}
	for _, f := range picked {
		f.read()
	}
	return picked
}

// fromWhere appends the FROM and WHERE clauses.
func (sel *selection) fromWhere(s *db.SQL) *db.SQL {
	return sel.joinWhere(s.Add(" FROM ", sel.from()))
}

// joinWhere appends the joins and the WHERE clause. A parent that the caller may not see joins as a missing one.
func (sel *selection) joinWhere(s *db.SQL) *db.SQL {
	for _, join := range sel.joins {
		join.to.whereVisible(join.on(s.Add(" LEFT JOIN ", join.to.from(), " ON ")).Add(" AND "))
	}
	sel.whereVisible(s.Add(" WHERE "))
	for _, t := range sel.all {
		sel.appendTest(s.Add(" AND "), t)
	}
	if len(sel.oneOf) > 0 {
		s.Add(" AND (")
		for i, t := range sel.oneOf {
			sel.appendTest(s.Join(i, " OR "), t)
		}
		s.Add(")")
	}
	return s
}

func (sel *selection) appendTest(s *db.SQL, t test) {
	s.Add("(")
	if t.children == nil {
		sel.c.conn.Where(s, t.Operand, t.op, t.values)
	} else {
		t.children.on(t.below.fromWhere(s.Add("EXISTS (SELECT 1")).Add(" AND ")).Add(")")
	}
	s.Add(")")
}

// maxTotal is where counting stops, so that a list costs the same on a table of any size.
const maxTotal = 10000

// count returns the number of matching rows, up to one more than maxTotal.
func (sel *selection) count() (int, error) {
	s := sel.fromWhere(sel.c.sql("SELECT count(*) FROM (SELECT 1")).Limit(maxTotal+1, 0).Add(") counted")
	n, err := sel.c.conn.Value(sel.c.ctx, s)
	return int(n.Int()), err
}
