package write

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/jsonsize"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// expectation is a value that a field must still have.
type expectation struct {
	field *scope.Field
	// test is a filter's. It is nil for JSON and arrays, which no filter compares: those are to be the same as json.
	test expr.Expr
	json []byte
}

// expect reads if_unchanged, in which null is a value. It allows what a filter would.
func (d *draft) expect(args []scope.Arg) (expected []expectation) {
	if len(args) > 0 && !d.view.IsReadable() {
		d.addFault("You have no tool that reads these rows, so you cannot use if_unchanged.")
		return nil
	}
	for _, arg := range args {
		f, err := d.view.Field(arg.Name)
		if !d.ok(err) {
			continue
		}
		e := expectation{field: f}
		switch text := value.Literal(arg.Raw); {
		case value.IsAbsent(arg.Raw):
			e.test, err = query.Filter(f, expr.IsNull)
		case value.IsCut(text) || !f.Clear && policy.IsMasked(text):
			err = refusal.Invalid.Errorf("%q was given a masked or cut value in if_unchanged, which cannot be compared. Leave it out.", f.Name)
		case f.Type.Kind == value.JSON || f.Type.Kind == value.Array:
			e.json, err = expectedJSON(f, arg.Raw)
		default:
			e.test, err = query.Filter(f, expr.Eq, arg.Raw)
		}
		if d.ok(err) {
			expected = append(expected, e)
		}
	}
	return expected
}

func expectedJSON(f *scope.Field, raw json.RawMessage) ([]byte, error) {
	if err := f.Allow("filter", true); err != nil {
		return nil, err
	}
	v, err := f.Type.Decode(raw)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%q %v.", f.Name, err)
	}
	return f.Type.Append(nil, v)
}

// checkUnchanged refuses a locked row that does not have the expected values.
func (tx *Tx) checkUnchanged(v *scope.View, row schema.Row, expected []expectation) error {
	s := &expr.Select{From: v.Range, Where: v.Among(v.Identity, schema.Pick(row, v.Identity))}
	for _, e := range expected {
		if e.test == nil {
			s.Columns = append(s.Columns, e.field.X)
		} else {
			s.Columns = append(s.Columns, expr.Flag{Test: e.test})
		}
	}
	found, err := tx.Rows(s)
	if err != nil || len(found) != 1 {
		return cmp.Or(err, errNotOneRow)
	}
	var differing []string
	for i, e := range expected {
		same := found[0][i].Int() == 1
		if e.test == nil {
			now, err := e.field.Type.Append(nil, found[0][i])
			same = err == nil && !jsonsize.TooDeep(now) && value.SameJSON(now, e.json)
		}
		if !same {
			differing = append(differing, e.field.Name)
		}
	}
	switch {
	case len(differing) == 0:
		return nil
	case slices.ContainsFunc(expected, func(e expectation) bool { return !e.field.Clear }): // each name would answer a guess of its own
		return refusal.Conflict.Errorf("The row has changed: it no longer has the values in if_unchanged. Nothing was written; read it again.")
	}
	return refusal.Conflict.Errorf("The row has changed: it no longer has the value of %s in if_unchanged. Nothing was written; read it again.", names.QuoteAll(differing))
}
