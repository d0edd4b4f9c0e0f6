package gateway

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// term is one term of an order. NULL sorts before every value, on every database.
type term struct {
	db.Operand
	name           string // as the agent gave it
	desc, nullable bool
}

// order is a total order of a selection's rows.
type order struct {
	terms []term
	// keyed is set if the terms tell any two rows apart and the caller may see all their values,
	// so that a cursor can hold a row's place rather than its number.
	keyed bool
}

func (o *order) add(t term) {
	if !slices.ContainsFunc(o.terms, func(other term) bool { return other.Expr == t.Expr }) {
		o.terms = append(o.terms, t)
	}
}

// by adds a term for a column of the ordered table itself.
func (o *order) by(x db.Operand, desc bool) {
	o.add(term{Operand: x, desc: desc, nullable: !x.Column.NotNull})
}

// order reads the order that an agent asks for.
func (sel *selection) order(text string) order {
	var o order
	sorts, err := manifest.ParseOrder(text)
	if err != nil {
		sel.faults.Add("The order cannot be read: %v.", err)
	}
	for _, sort := range sorts {
		if f, err := sel.fieldFrom(sel.source, sort.Name); sel.ok(err) && sel.ok(f.allow("sort", false)) {
			o.add(term{Operand: f.Operand, name: f.name, desc: sort.Desc, nullable: f.src.optional || !f.Column.NotNull})
		}
	}
	sel.breakTies(&o)
	return o
}

// breakTies ends an order with the table's key. The key runs the way that the last term does, as it
// does in an index.
func (src *source) breakTies(o *order) {
	desc := len(o.terms) > 0 && o.terms[len(o.terms)-1].desc
	key := src.identity()
	o.keyed = len(key) > 0 && !slices.ContainsFunc(key, func(column *catalog.Column) bool {
		f := src.fieldOf(column)
		return f == nil || f.spec.Mask != manifest.MaskNone
	})
	if len(key) == 0 && src.table.RowID != nil {
		key, o.keyed = []*catalog.Column{src.table.RowID}, !src.filtered()
	} else if !o.keyed {
		// What the caller sees decides first, so that the order tells nothing of a hidden key.
		for i := range src.fields {
			if f := &src.fields[i]; f.Column != nil && f.spec.Mask == manifest.MaskNone && f.Type.Kind.IsOrdered() {
				o.by(f.Operand, desc)
			}
		}
	}
	for _, column := range key {
		o.by(src.operand(column), desc)
	}
}

// identity returns the columns that tell rows apart: the database's key, else the manifest's.
func (src *source) identity() []*catalog.Column {
	if len(src.table.Key) > 0 {
		return src.table.Key
	}
	var key []*catalog.Column
	for _, spec := range src.entity.Key {
		column := src.table.Column(spec.Name)
		if column == nil {
			return nil
		}
		key = append(key, column)
	}
	return key
}

// stretch is a run of rows that one index seek can find: those that tie with a row on the first
// `ties` terms and, on the next, pass `test`.
type stretch struct {
	ties int
	test stretchTest
}

type stretchTest uint8

const (
	anyValue stretchTest = iota
	isNull
	notNull
	beyond // past the row's own value
)

// stretches returns, in order, the runs that together hold every row after the given one, or every
// row if after is nil. One statement with OR would say the same, but no database seeks on it.
// With splitNulls even the first page is two runs, for a database whose indexes keep NULL at the other end.
func (o order) stretches(after []value.Value, splitNulls bool) []stretch {
	switch {
	case after != nil:
	case !splitNulls || len(o.terms) == 0 || !o.terms[0].nullable:
		return []stretch{{}}
	case o.terms[0].desc:
		return []stretch{{0, notNull}, {0, isNull}}
	default:
		return []stretch{{0, isNull}, {0, notNull}}
	}
	var all []stretch
	for i, t := range slices.Backward(o.terms) {
		switch {
		case !after[i].IsNull():
			all = append(all, stretch{i, beyond})
			if t.desc && t.nullable {
				all = append(all, stretch{i, isNull})
			}
		case !t.desc:
			all = append(all, stretch{i, notNull})
		}
	}
	return all
}

// within appends the stretch's tests to a WHERE clause, and then ORDER BY.
func (c *call) within(s *db.SQL, o order, st stretch, after []value.Value) *db.SQL {
	for i, t := range o.terms[:st.ties] {
		c.compareStored(s.Add(" AND "), t.Operand, " = ", after[i])
	}
	terms := slices.Clone(o.terms[st.ties:])
	switch st.test {
	case isNull:
		s.Add(" AND ", terms[0].Expr, " IS NULL")
		terms = terms[1:]
	case notNull:
		s.Add(" AND ", terms[0].Expr, " IS NOT NULL")
		terms[0].nullable = false
	case beyond:
		sign := " > "
		if terms[0].desc {
			sign = " < "
		}
		c.compareStored(s.Add(" AND "), terms[0].Operand, sign, after[st.ties])
		terms[0].nullable = false
	case anyValue:
	}
	return c.orderBy(s, terms)
}

func (c *call) orderBy(s *db.SQL, terms []term) *db.SQL {
	for i, t := range terms {
		if i == 0 {
			s.Add(" ORDER BY ")
		}
		s.Join(i, ", ").Add(c.conn.Sortable(t.Operand))
		switch explicit := t.nullable && c.conn.Traits().NullsLast; {
		case t.desc && explicit:
			s.Add(" DESC NULLS LAST")
		case t.desc:
			s.Add(" DESC")
		case explicit:
			s.Add(" NULLS FIRST")
		}
	}
	return s
}
