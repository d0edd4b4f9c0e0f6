package query

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

// order is a total order of a selection's rows.
type order struct {
	terms []expr.Term
	paths []string // of each term as the agent gave it, or ""
	// keyed is set if the terms tell any two rows apart and the caller may see all their values,
	// so that a cursor can hold a row's place rather than its number.
	keyed bool
}

// add adds a term for a column, unless it has one.
func (o *order) add(x expr.Expr, path string, desc, optional bool) {
	column := x.(*expr.Column)
	if form := column.As.Form; form != nil && form.Sorts { // as text, so that its index serves
		stored := *column
		stored.As.Kind, stored.As.Form = form.Carrier.Kind, nil
		x = &stored
	}
	repeats := func(t expr.Term) bool {
		return t.X.(*expr.Column).Range == column.Range && t.X.(*expr.Column).Column == column.Column
	}
	if !slices.ContainsFunc(o.terms, repeats) {
		o.terms, o.paths = append(o.terms, expr.Term{X: x, Desc: desc, Nullable: optional || column.MayBeNull()}), append(o.paths, path)
	}
}

// order reads the order that an agent asks for.
func (sel *selection) order(text string) order {
	var o order
	sorts, err := manifest.ParseOrder(text)
	if err != nil {
		sel.faults.Add("The order cannot be read: %v.", err)
	}
	for _, sort := range sorts {
		f, err := sel.field(sel.root, sort.Name)
		if sel.faults.OK(err) && sel.faults.OK(f.Allow("sort", false)) {
			o.add(f.X, f.Name, sort.Desc, f.View != sel.root)
		}
	}
	o.breakTies(sel.root)
	return o
}

// breakTies ends an order with the table's key. The key runs the way that the last term does, as it
// does in an index.
func (o *order) breakTies(v *scope.View) {
	desc, key := len(o.terms) > 0 && o.terms[len(o.terms)-1].Desc, v.Identity
	o.keyed = len(key) > 0 && !slices.ContainsFunc(key, func(column *catalog.Column) bool {
		f := v.FieldOf(column)
		return f == nil || f.Spec.Mask != manifest.MaskNone || f.Withheld
	})
	if v.RowID != nil && (len(key) == 0 || v.KeyIsIndex && len(v.Entity.Key) == 0) {
		key, o.keyed = []*catalog.Column{v.RowID}, !v.Filtered()
	} else if !o.keyed {
		// What the caller sees decides first, so that the order tells nothing of a hidden key.
		for _, f := range v.Fields {
			if f.Column != nil && f.Spec.Mask == manifest.MaskNone && f.Type.Kind.IsOrdered() {
				o.add(f.X, "", desc, false)
			}
		}
	}
	for _, x := range v.Refs(key) {
		o.add(x, "", desc, false)
	}
}

// placeOf returns what a cursor holds of a term. That is its stored value, unless that is not what is sorted.
func placeOf(t expr.Term) expr.Expr {
	if as := t.X.Type(); as.Form != nil || as.NullAs != nil {
		return expr.SortKey{X: t.X}
	}
	return t.X
}

// keysetRange is a run of rows that one index seek can find, in its order.
type keysetRange struct {
	where expr.Expr
	terms []expr.Term
}

// ranges returns, in order, the runs that together hold every row after the given one, or every row if after is
// nil. One statement with OR would say the same, but no database seeks on it. With splitNulls even the first page is
// two runs, for a database whose indexes keep NULL at the other end.
func (o order) ranges(after []value.Value, splitNulls bool) (all []keysetRange) {
	// add adds the rows that tie with after on the terms before i, and pass a test on that one.
	add := func(i int, op expr.Op) {
		var tests []expr.Expr
		for j, t := range o.terms[:i] {
			tests = append(tests, expr.CompareStored{X: placeOf(t), Op: expr.Eq, Value: after[j]})
		}
		terms := slices.Clone(o.terms[i:])
		terms[0].Nullable = false
		switch x := placeOf(terms[0]); op {
		case expr.IsNull:
			tests, terms = append(tests, expr.CompareStored{X: x, Op: expr.Eq}), terms[1:]
		case expr.NotNull:
			tests = append(tests, expr.Compare{X: x, Op: op})
		default:
			tests = append(tests, expr.CompareStored{X: x, Op: op, Value: after[i]})
		}
		all = append(all, keysetRange{expr.All(tests...), terms})
	}
	if after == nil {
		if !splitNulls || len(o.terms) == 0 || !o.terms[0].Nullable {
			return []keysetRange{{expr.Bool(true), o.terms}}
		}
		add(0, expr.IsNull)
		add(0, expr.NotNull)
		if o.terms[0].Desc {
			slices.Reverse(all)
		}
		return all
	}
	for i, t := range slices.Backward(o.terms) {
		switch {
		case after[i].IsNull() && t.Desc:
		case after[i].IsNull():
			add(i, expr.NotNull)
		case !t.Desc:
			add(i, expr.Gt)
		case t.Nullable:
			add(i, expr.Lt)
			add(i, expr.IsNull)
		default:
			add(i, expr.Lt)
		}
	}
	return all
}
