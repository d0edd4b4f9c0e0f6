package render

import (
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// No engine sees a field's stored form or its null_as, but to unpack the one. This file turns both into SQL on what
// the column holds.

// stored returns a column as it stands, as the journal, a key and a join need it.
func (r *renderer) stored(x expr.Expr) db.Operand {
	if column, ok := x.(*expr.Column); ok && column.As.NullAs != nil {
		bare := *column
		bare.As.NullAs = nil
		x = &bare
	}
	return carrier(r.operand(x))
}

func carrier(x db.Operand) db.Operand {
	x.Type = x.Type.Carrier()
	return x
}

// present returns a column as NULL where it holds its null_as.
func (r *renderer) present(x db.Operand) db.Operand {
	if x.Type.NullAs != nil {
		x.Expr = r.onlyIf(r.isPresent(x), x.Expr)
		x.Type.NullAs = nil
	}
	return x
}

func (r *renderer) isPresent(x db.Operand) string {
	held := carrier(x)
	return "(" + r.d.Sortable(held) + " = " + r.s.Capture(func() { r.d.Param(r.s, held, *x.Type.NullAs) }) + ") IS NOT TRUE"
}

// onlyIf returns a value where a test holds, and else NULL, of the value's own type.
func (r *renderer) onlyIf(test, sql string) string {
	if r.d.Traits().TypelessCase {
		return "(SELECT " + sql + " WHERE " + test + ")"
	}
	return "CASE WHEN " + test + " THEN " + sql + " END"
}

// filter is test for a place where NULL counts as FALSE. There a column with a null_as stays bare, so its index serves.
func (r *renderer) filter(test expr.Expr) {
	parts := expr.Conjuncts(test)
	if len(parts) == 0 {
		r.test(test)
	}
	r.join(len(parts), " AND ", func(i int) {
		if likely, ok := parts[i].(expr.Likely); ok {
			r.likely(likely, r.filter)
			return
		}
		compare, _ := parts[i].(expr.Compare)
		column, ok := compare.X.(*expr.Column)
		if !ok || column.As.NullAs == nil || len(compare.Values) == 0 {
			r.test(r.joinable(parts[i]))
			return
		}
		bare := *column
		bare.As.NullAs = nil
		x := r.operand(&bare)
		r.compare(x, compare.Op, compare.Values)
		x.Type = column.As
		r.s.Add(" AND ", r.isPresent(x))
	})
}

// isMixed reports whether one value of x may stand in its column in several ways, so that only its meaning can be
// sorted or grouped.
func (r *renderer) isMixed(x db.Operand) bool {
	form := x.Type.Form
	return form != nil && (form.Kind == value.Boolean || form.Kind == value.Time || form.Kind.IsCalendar() && r.d.Traits().LooseTypes)
}

// keyed returns the operand, with no form, by which x is sorted and grouped. Its form can unpack its values too.
func (r *renderer) keyed(x db.Operand) db.Operand {
	if r.isMixed(x) {
		return r.meant(x)
	}
	return carrier(x)
}

// picked returns the operand of some SQL that gives one of x's keys.
func (r *renderer) picked(x db.Operand, sql func(db.Operand) string) db.Operand {
	key := r.keyed(x)
	if r.isMixed(x) {
		return key.Over(sql(key))
	}
	return x.Over(sql(key))
}

// meant returns the operand, with no form, by which x is computed with.
func (r *renderer) meant(x db.Operand) db.Operand {
	form := x.Type.Form
	switch {
	case form == nil:
		return x
	case form.Labels == nil:
		return db.Computed(r.d.Unpack(x), form.Kind)
	}
	held := carrier(x)
	return db.Computed(r.s.Capture(func() {
		r.s.Add("CASE")
		for _, label := range form.Labels {
			r.d.Where(r.s.Add(" WHEN "), held, expr.In, label.Carried)
			r.d.Literal(r.s.Add(" THEN "), form.Kind, label.Value)
		}
		if form.Kind == value.Text {
			held.Type = value.Type{}
			r.s.Add(" ELSE ", r.d.Plain(held))
		}
		r.s.Add(" END")
	}), form.Kind)
}

// compare appends a test of x against decoded values.
func (r *renderer) compare(x db.Operand, op expr.Op, decoded []value.Value) {
	switch form := x.Type.Form; {
	case len(decoded) == 0:
		r.d.Where(r.s, carrier(x), op, nil)
	case op.IsPattern():
		r.d.Where(r.s, r.meant(x), op, decoded)
	case op == expr.Between && (form != nil || x.Column.Enum != nil || slices.ContainsFunc(decoded, value.Value.IsOdd)):
		r.s.Add("(")
		r.compare(x, expr.Ge, decoded[:1])
		r.s.Add(" AND ")
		r.compare(x, expr.Le, decoded[1:])
		r.s.Add(")")
	case slices.ContainsFunc(decoded, value.Value.IsOdd):
		r.compareOdd(x, op, decoded)
	case form == nil && x.Column.Enum != nil && x.Type.Kind == value.Text && op.IsOrder():
		r.compareSet(x, expr.In, labelsBeside(x.Column.Enum, op, decoded[0].String()))
	case form == nil || form.Kind.IsCalendar() && r.d.Traits().LooseTypes:
		r.d.Where(r.s, x, op, decoded)
	case form.Kind == value.Boolean && op.IsOrder(), form.Kind == value.Time:
		r.d.Where(r.s, r.meant(x), op, decoded)
	default:
		r.comparePacked(x, op, decoded)
	}
}

// labelsBeside returns those of an enum that pass a test by their places. The blank is MySQL's, before all the others.
func labelsBeside(enum []string, op expr.Op, label string) (passing []value.Value) {
	if !slices.Contains(enum, "") {
		enum = append([]string{""}, enum...)
	}
	at := slices.Index(enum, label)
	for i, other := range enum {
		if at >= 0 && op.Holds(i-at) {
			passing = append(passing, value.String(other))
		}
	}
	return passing
}

// compareSet tests whether x is among some values, which may be none, or with Ne or NotIn whether it is not.
func (r *renderer) compareSet(x db.Operand, op expr.Op, values []value.Value) {
	switch among := op == expr.Eq || op == expr.In; {
	case len(values) == 0:
		db.Never(r.s, x.Expr, !among)
	case among:
		r.d.Where(r.s, x, expr.In, values)
	default:
		r.d.Where(r.s, x, expr.NotIn, values)
	}
}

// comparePacked puts the values in x's form, which has the order that counts.
func (r *renderer) comparePacked(x db.Operand, op expr.Op, decoded []value.Value) {
	form := x.Type.Form
	var carried []value.Value
	for _, v := range decoded {
		packed, err := form.PackFor(x.Column.Type, v)
		at := slices.IndexFunc(form.Labels, func(l value.Label) bool { return l.Value == v })
		switch {
		case at >= 0:
			carried = append(carried, form.Labels[at].Carried...)
		case err == nil && form == value.HexUUID && op.IsOrder():
			r.compareHex(carrier(x), op, packed.String())
			return
		case err == nil && form == value.HexUUID:
			carried = append(carried, packed, form.OtherCase(packed))
		case err == nil:
			carried = append(carried, packed)
		case op.IsOrder() && errors.Is(err, value.ErrInexact): // it lies just above packed
			carried, op = append(carried, packed), map[bool]expr.Op{true: expr.Le, false: expr.Gt}[op.Holds(-1)]
		case op.IsOrder() && form.Unit > 0: // beyond all that the column can count
			isLate := v.String() > "1970"
			db.Never(r.s, x.Expr, op.Holds(-1) == isLate)
			return
		}
	}
	if op.IsOrder() && len(carried) > 0 {
		r.compare(carrier(x), op, carried)
		return
	}
	r.compareSet(carrier(x), map[bool]expr.Op{true: expr.In, false: op}[op.IsOrder()], carried)
}

// compareHex tests the order of hexadecimal digits in either case. A bound that holds under any collation goes first, for an index.
func (r *renderer) compareHex(x db.Operand, op expr.Op, digits string) {
	side, bound := expr.Gt, strings.ToUpper(digits[:len(digits)-1])
	if op.Holds(-1) {
		side, bound = expr.Lt, digits+"z"
	}
	r.d.Where(r.s.Add("("), x, side, []value.Value{value.String(bound)})
	r.d.Where(r.s.Add(" AND "), x.Over("lower("+x.Expr+")"), op, []value.Value{value.String(digits)})
	r.s.Add(")")
}

// compareOdd has the database itself read those values that only it knows, such as a zero date.
func (r *renderer) compareOdd(x db.Operand, op expr.Op, decoded []value.Value) {
	isList := op == expr.Ne || op == expr.NotIn || op == expr.In
	if op == expr.Ne || op == expr.NotIn {
		r.s.Add("NOT ")
	}
	if isList {
		op = expr.Eq
	}
	r.s.Add("(")
	r.join(len(decoded), " OR ", func(i int) {
		if !decoded[i].IsOdd() {
			r.compare(x, op, decoded[i:i+1])
			return
		}
		r.d.Param(r.s.Add(x.Expr, " ", string(op), " "), carrier(x), value.String(decoded[i].String()))
	})
	r.s.Add(")")
}

// comparable returns what to compare of two values of one kind, as Dialect.Comparable does.
func (r *renderer) comparable(left, right db.Operand, equality bool) (lefts, rights []string) {
	a, b := left.Column, right.Column
	switch form := left.Type.Form; {
	case form != nil && (form == right.Type.Form || !equality && form.Equal(right.Type.Form)) && !r.isMixed(left):
		return r.d.Comparable(carrier(left), carrier(right), equality)
	case form == nil && right.Type.Form == nil && left.Type.Kind == value.Text && a.SharesOrder(b) && (!equality || a.Enum == nil):
		return []string{r.d.Rank(left.Over("(" + left.Expr + ")"))}, []string{r.d.Rank(right.Over("(" + right.Expr + ")"))}
	}
	return r.d.Comparable(r.meant(left), r.meant(right), equality)
}
