package history

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// rowKey returns the KeyText of the filter's row, or nil if no entry that the caller may see can have it.
func (s *scan) rowKey(table string) (*string, error) {
	v := s.view(table)
	switch {
	case v == nil && !s.q.Operator:
		return nil, nil
	case v == nil || len(v.Entity.Key) == 0 && s.q.Operator: // only the journal's own spelling is left
		return new(value.Literal(s.q.Row)), nil
	}
	tests, err := keyTests(v, s.q.Row)
	if err != nil {
		s.q.Fault = err
		return nil, err
	}
	// The journal spells a key as the database does, which a row that is still there shows best.
	where := v.InScope()
	for _, test := range tests {
		where = expr.All(where, test)
	}
	switch rows, err := s.Rows(&expr.Select{Columns: v.Refs(v.Identity), From: v.Range, Where: where, Limit: 1}); {
	case err != nil:
		return nil, err
	case len(rows) == 1:
		return new(journal.KeyText(rows[0])), nil
	}
	key := make([]value.Value, len(v.Identity))
	for i, column := range v.Identity {
		f := v.FieldOf(column)
		at := slices.IndexFunc(tests, func(test expr.Compare) bool { return f != nil && test.X == f.X })
		if at < 0 {
			return nil, nil
		}
		key[i] = tests[at].Values[0]
		if stored, unfit := s.Store(column, f.Type, key[i]); unfit == nil {
			key[i] = stored
		}
	}
	return new(journal.KeyText(key)), nil
}

// keyTests reads a key that is given as its one value or as an object. A masked field is refused as in any filter.
func keyTests(v *scope.View, raw json.RawMessage) ([]expr.Compare, error) {
	var wanted []string
	for _, spec := range v.Entity.Key {
		wanted = append(wanted, spec.Wire)
	}
	if len(wanted) == 0 || slices.ContainsFunc(v.Entity.Key, func(spec *manifest.Field) bool { return !v.Access.Sight(spec).Visible }) {
		return nil, refusal.Invalid.Errorf("%s has no key that you can see, so its changes cannot be found by one.", v.Entity.Slug)
	}
	var parts map[string]json.RawMessage
	if json.Unmarshal(raw, &parts) != nil {
		parts = map[string]json.RawMessage{wanted[0]: raw}
	}
	if len(parts) != len(wanted) || slices.ContainsFunc(wanted, func(name string) bool { return value.IsAbsent(parts[name]) }) {
		return nil, refusal.Invalid.Errorf("The key of %s is a JSON object of exactly these fields: %s.", v.Entity.Slug, strings.Join(wanted, ", "))
	}
	tests := make([]expr.Compare, len(wanted))
	for i, name := range wanted {
		f, err := v.Field(name)
		if err == nil {
			tests[i], err = query.Filter(f, expr.Eq, parts[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return tests, nil
}
