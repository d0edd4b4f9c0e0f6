package gateway

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// rowKey returns the row_key of the filter's row, or nil if no entry that the caller may see can have it.
func (v *viewer) rowKey(table string) (*string, error) {
	c, q := v.c, v.q
	src, err := v.source(table)
	switch {
	case err != nil || src == nil && !q.Operator:
		return nil, err
	case src == nil || len(src.entity.Key) == 0 && q.Operator: // only the journal's own spelling is left
		return new(value.Literal(q.Row)), nil
	}
	tests, err := src.keyTests(q.Row)
	if err != nil {
		q.fault = err
		return nil, err
	}
	// The journal spells a key as the database does, which a row that is still there shows best.
	identity := src.identity()
	s := c.selectList(c.sql("SELECT "), src.operands(identity)).Add(" FROM ", src.from(), " WHERE ")
	for i, t := range tests {
		c.conn.Where(s.Join(i, " AND "), t.Operand, expr.Eq, t.values)
	}
	if !q.Operator {
		src.whereInScope(s.Add(" AND "))
	}
	rows, err := c.conn.Rows(c.ctx, s.Limit(1, 0))
	if err != nil {
		return nil, err
	} else if len(rows) == 1 {
		return new(keyText(rows[0])), nil
	}
	key := make([]value.Value, len(identity))
	for i, column := range identity {
		at := slices.IndexFunc(tests, func(t test) bool { return t.Column == column })
		if at < 0 {
			return nil, nil
		}
		key[i] = tests[at].values[0]
		if stored, unfit := c.conn.Store(tests[at].Operand, key[i]); unfit == nil {
			key[i] = stored
		}
	}
	return new(keyText(key)), nil
}

// keyTests reads a key that is given as its one value or as an object. A masked field is refused as in any filter.
func (src *source) keyTests(raw json.RawMessage) ([]test, error) {
	var wanted []string
	for _, spec := range src.entity.Key {
		if !src.c.Sight(spec).Visible {
			wanted = nil
			break
		}
		wanted = append(wanted, spec.Wire)
	}
	if len(wanted) == 0 {
		return nil, refuse("%s has no key that you can see, so its changes cannot be found by one.", src.entity.Slug)
	}
	var parts map[string]json.RawMessage
	if json.Unmarshal(raw, &parts) != nil {
		parts = map[string]json.RawMessage{wanted[0]: raw}
	}
	if len(parts) != len(wanted) || slices.ContainsFunc(wanted, func(name string) bool { return value.IsAbsent(parts[name]) }) {
		return nil, refuse("The key of %s is a JSON object of exactly these fields: %s.", src.entity.Slug, strings.Join(wanted, ", "))
	}
	tests := make([]test, len(wanted))
	for i, name := range wanted {
		f, err := src.field(name)
		if err == nil {
			tests[i], err = f.test(expr.Eq, []json.RawMessage{parts[name]})
		}
		if err != nil {
			return nil, err
		}
	}
	return tests, nil
}
