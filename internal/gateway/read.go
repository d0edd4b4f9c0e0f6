package gateway

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// Read returns the row with a key, masked and encoded.
func (g *Grant) Read(ctx context.Context, key []Arg, v View) (row []byte, err error) {
	err = g.run(ctx, reading, func(c *call, src *source) error {
		sel := &selection{source: src}
		sh := sel.shapeOf(src, v)
		sh.blobs = true
		k := sel.key(key)
		if err := sel.faults.Err(); err != nil {
			return err
		}
		p, err := c.fill(sh, 1, c.m.Settings.MaxResultBytes, func(p *pager) error {
			cells, err := k.find(p.shape.operands(), "")
			if err != nil {
				return err
			}
			return p.take(cells)
		})
		if err != nil {
			return err
		}
		row = p.Rows[1 : len(p.Rows)-1]
		return nil
	})
	return row, err
}

// rowKey is an agent's name for one row.
type rowKey struct {
	src   *selection
	parts []keyPart
}

// keyPart is one column of a key. Where a column may hold anything, a key that came out must find its
// row again even if it is not of the field's type, and of two spellings of one time, the one given.
// So such a part has a literal, which is tried first.
type keyPart struct {
	test
	literal value.Value
	invalid error // why there is only the literal
}

// key reads the arguments that name a row.
func (sel *selection) key(args []Arg) rowKey {
	k := rowKey{src: sel}
	for _, spec := range sel.entity.Key {
		f, err := sel.field(spec.Wire)
		if !sel.ok(err) {
			continue
		}
		at := slices.IndexFunc(args, func(arg Arg) bool { return arg.Name == f.name })
		if at < 0 || value.IsAbsent(args[at].Raw) {
			sel.faults.Add("%q is required: it names the row.", f.name)
			continue
		}
		var part keyPart
		part.test, part.invalid = f.test(expr.Eq, []json.RawMessage{args[at].Raw})
		if sel.c.conn.Traits().LooseTypes && part.Column != nil && (part.invalid != nil || f.Type.Kind.IsCalendar()) {
			part.literal = literal(args[at].Raw)
		}
		if !part.literal.IsNull() || sel.ok(part.invalid) {
			k.parts = append(k.parts, part)
		}
	}
	return k
}

// literal returns a JSON string or number as it is, and NULL for anything else.
func literal(raw json.RawMessage) value.Value {
	if raw[0] == '"' {
		return value.String(value.Literal(raw))
	}
	if v, err := (value.Type{Kind: value.Integer}).Decode(raw); err == nil {
		return v
	}
	if v, err := (value.Type{Kind: value.Float}).Decode(raw); err == nil && value.SameNumber(v.String(), string(raw)) {
		return v
	}
	return value.Value{}
}

// find returns the operands' values in the one visible row that has the key. A row out of scope is
// refused in the same words as a missing one.
func (k rowKey) find(operands []db.Operand, lock string) ([]value.Value, error) {
	hasLiteral := slices.ContainsFunc(k.parts, func(p keyPart) bool { return !p.literal.IsNull() })
	rows, err := k.query(operands, lock, hasLiteral)
	if err == nil && len(rows) == 0 && hasLiteral {
		for _, part := range k.parts {
			if part.invalid != nil {
				return nil, part.invalid
			}
		}
		rows, err = k.query(operands, lock, false)
	}
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, refuse("Row not found: %s has no row with that key. List the rows to find the right one.", k.src.entity.Slug)
	case len(rows) > 1:
		return nil, refuse("More than one row of %s has that key, so it names none. Tell the user that the manifest's pk is not unique.", k.src.entity.Slug)
	}
	return rows[0], nil
}

func (k rowKey) query(operands []db.Operand, lock string, literally bool) ([][]value.Value, error) {
	c := k.src.c
	s := k.src.fromWhere(c.selectList(c.sql("SELECT "), operands))
	for _, part := range k.parts {
		s.Add(" AND ")
		if literally && !part.literal.IsNull() {
			c.compareStored(s, part.Operand, " = ", part.literal)
			s.Add(" AND ", c.conn.Read(part.Operand), " = ").Bind(part.literal) // as it is, not as the column would convert it
		} else {
			c.conn.Where(s, part.Operand, expr.Eq, part.values)
		}
	}
	return c.conn.Rows(c.ctx, s.Limit(2, 0).Add(lock))
}
