package expr

import "slices"

// Walk visits a bound tree from the top, through its subqueries, and goes below each node for which visit returns
// true. It does not visit the Only of a range.
func Walk(x Expr, visit func(Expr) bool) {
	if x != nil && visit(x) {
		for _, child := range children(x) {
			Walk(child, visit)
		}
	}
}

func children(x Expr) []Expr {
	switch x := x.(type) {
	case And:
		return x
	case Or:
		return x
	case Coalesce:
		return x
	case Call:
		return x.Args
	case Among:
		return x.Xs
	case Not:
		return []Expr{x.X}
	case Likely:
		return []Expr{x.X}
	case Compare:
		return []Expr{x.X}
	case CompareStored:
		return []Expr{x.X}
	case Identical:
		return []Expr{x.X}
	case IsTrue:
		return []Expr{x.X}
	case Plain:
		return []Expr{x.X}
	case SortKey:
		return []Expr{x.X}
	case Bucket:
		return []Expr{x.X}
	case Piece:
		return []Expr{x.X}
	case Clip:
		return []Expr{x.X}
	case Aggregate:
		return []Expr{x.X}
	case Flag:
		return []Expr{x.Test}
	case *Column:
		return []Expr{x.ShownIf}
	case Equal:
		return []Expr{x.Left, x.Right}
	case Comparison:
		return []Expr{x.Left, x.Right}
	case Exists:
		return []Expr{x.Query}
	case Subquery:
		return []Expr{x.Query}
	case InQuery:
		return append(slices.Clone(x.Xs), x.Query)
	case Windowed:
		return slices.Concat([]Expr{x.X}, x.Over.PartitionBy, Keys(x.Over.OrderBy))
	case Collect:
		return append(Keys(x.OrderBy), x.X, x.Where)
	case Case:
		all := []Expr{x.Else}
		for _, when := range x.Whens {
			all = append(all, when.Test, when.Then)
		}
		return all
	case *Select:
		all := slices.Concat(x.Columns, x.Tests(), x.GroupBy, []Expr{x.Having}, Keys(x.OrderBy))
		for _, rows := range x.Ranges() {
			if derived, ok := rows.Source.(*Select); ok {
				all = append(all, derived)
			}
		}
		for _, arm := range x.Arms {
			all = append(all, arm)
		}
		return all
	}
	return nil
}

// Keys returns what some terms sort by.
func Keys(terms []Term) []Expr {
	keys := make([]Expr, len(terms))
	for i, term := range terms {
		keys[i] = term.X
	}
	return keys
}

// AllJoins returns the joins of a query, at any depth of parentheses. The first range of each FROM is one with no On.
func (s *Select) AllJoins() (all []Join) {
	for _, join := range append([]Join{{Range: s.From}}, s.Joins...) {
		if join.Range == nil {
			continue
		}
		all = append(all, join)
		if inner, ok := join.Range.Source.(Joined); ok {
			all = append(all, (&Select{From: inner.From, Joins: inner.Joins}).AllJoins()...)
		}
	}
	return all
}

// Ranges returns those of AllJoins.
func (s *Select) Ranges() (all []*Range) {
	for _, join := range s.AllJoins() {
		all = append(all, join.Range)
	}
	return all
}

// Tests returns a query's Where and the On of each join. Some may be nil.
func (s *Select) Tests() []Expr {
	tests := []Expr{s.Where}
	for _, join := range s.AllJoins() {
		tests = append(tests, join.On)
	}
	return tests
}

// IsLeftDeep reports whether each join adds one range, and keeps only rows that those before it have.
func (s *Select) IsLeftDeep() bool {
	return !slices.ContainsFunc(s.Joins, func(join Join) bool {
		_, nested := join.Range.Source.(Joined)
		return nested || join.Right
	})
}

// Has reports whether a node of a tree passes a test. It looks at no rule of a column, and into subqueries only if deep.
func Has(x Expr, deep bool, test func(Expr) bool) (found bool) {
	Walk(x, func(x Expr) bool {
		_, isColumn := x.(*Column)
		_, isQuery := x.(*Select)
		found = found || test(x)
		return !found && !isColumn && (deep || !isQuery)
	})
	return found
}

// IsAggregate reports whether a node makes one value of a group's different values.
func IsAggregate(x Expr) bool {
	a, isAggregate := x.(Aggregate)
	_, collects := x.(Collect)
	return collects || isAggregate && a.Fn != Shared
}

// RangeOf returns the range that a node is a column of, or nil.
func RangeOf(x Expr) *Range {
	switch x := x.(type) {
	case *Column:
		return x.Range
	case Output:
		return x.Range
	}
	return nil
}
