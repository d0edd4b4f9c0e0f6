package binder

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// grouping is what a frame knows of its groups.
type grouping struct {
	keys []groupKey // nil if it has no GROUP BY
	// afterGroups is set while what comes after them is bound, and takesWindows where a window may stand too.
	afterGroups, takesWindows bool
	hasAggregate, hasWindow   bool
	// ungrouped holds the columns that it has used there, with no GROUP BY.
	ungrouped []use
	// dependents are columns to group by as well, which have one value in each group.
	dependents []expr.Expr
}

// groupKey is a part of a GROUP BY: a column, or else a node.
type groupKey struct {
	column *column
	node   *ast.Node
	// shared is its value in a group.
	shared expr.Expr
	size   int
}

// isBare reports whether every database can group by a value, and then name it again.
func isBare(x expr.Expr) bool {
	column, isColumn := x.(*expr.Column)
	_, isOutput := x.(expr.Output)
	if stored := ColumnBehind(x); stored != nil && !stored.Column.Known { // its type may have no equality
		return false
	} else if stored != nil && hasSpellings(stored) {
		return false
	}
	return (isOutput || isColumn && column.ShownIf == nil) && x.Type().Kind != value.JSON
}

// hasSpellings reports whether a column may hold one value in several ways.
func hasSpellings(c *expr.Column) bool {
	return c.As.Form != nil || c.As.NullAs != nil || c.Column.Loose && (c.As.Kind == value.Instant || c.As.Kind.IsNumber() && c.Column.Type.Kind == value.Text)
}

func (b *binder) groupBy(list []*ast.Node, targets []target, s *expr.Select) {
	var keys []groupKey
	for _, n := range list {
		before, at := b.size, locationOf(n)
		t := b.groupTarget(n, targets)
		var x expr.Expr
		if t.column != nil {
			x = b.use(len(b.frames)-1, t.relation, t.column, at)
			if m, ok := x.(masked); ok {
				x = b.fail(at, "%s is masked, so leave it out of GROUP BY. It can be an output where its table's key is there.", names.Quote(m.field.Name))
			}
		} else {
			x = b.repeated(t.node, 2)
		}
		key := groupKey{column: t.column, node: t.node, shared: x, size: b.size - before}
		if isBare(x) {
			s.GroupBy = append(s.GroupBy, x)
		} else {
			key.shared = b.shared(x, at)
		}
		if !isBare(x) || x.Type().Kind == value.Text {
			s.GroupBy = append(s.GroupBy, b.keysOf(x, at)...)
		}
		keys = append(keys, key)
	}
	b.top().keys = keys
}

// groupTarget finds what a part of a GROUP BY names: a column of a table, else an output, else itself.
func (b *binder) groupTarget(n *ast.Node, targets []target) target {
	asColumn := func(t target) target {
		if ref := t.node.GetColumnRef(); ref != nil && !isStar(ref) {
			table, name := splitName(ref)
			t.relation, t.column = b.lookUp(b.top().relations, table, name, ref.Location)
		}
		return t
	}
	own := asColumn(target{node: n})
	if own.column != nil || n.GetAConst() == nil && n.GetColumnRef() == nil {
		return own
	}
	outputs := make([]*column, len(targets))
	for i, t := range targets {
		outputs[i] = &column{name: t.name}
	}
	if at := b.outputAt(n, outputs); at >= 0 {
		return asColumn(targets[at])
	}
	return own
}

// shared returns the value that x has in all the rows of a group. Its own SQL would not do again, with other parameters.
func (b *binder) shared(x expr.Expr, at int32) expr.Expr {
	if m, ok := x.(masked); ok {
		if kind := m.x.Type().Kind; !kind.IsOrdered() || kind == value.Boolean || kind == value.UUID {
			return b.fail(at, "%s is masked, and cannot be shown for a group. Join its table outside the grouped query.", names.Quote(m.field.Name))
		}
		m.x = expr.Aggregate{Fn: expr.Shared, X: m.x}
		if m.unmaskIf != nil {
			m.unmaskIf = b.shared(m.unmaskIf, at)
		}
		return m
	}
	return b.eachPart(x, func(part expr.Expr) expr.Expr {
		if _, isConstant := constantOf(part); isConstant {
			return part
		}
		return b.ordered(part, at, func(x expr.Expr) expr.Expr { return expr.Aggregate{Fn: expr.Shared, X: b.sortable(x)} })
	})
}

// ordered applies what picks one of several values, through a kind that every database's min() takes.
func (b *binder) ordered(x expr.Expr, at int32, pick func(expr.Expr) expr.Expr) expr.Expr {
	switch kind := x.Type().Kind; kind {
	case value.Boolean:
		return b.compare(pick(b.convert(x, value.Integer, at)), expr.Eq, integer(1), at)
	case value.UUID, value.JSON:
		return b.convert(pick(b.convert(x, value.Text, at)), kind, at)
	case value.Array, value.Blob:
		return b.fail(at, "A value that is %s has no least or greatest, and cannot be worked out for a group.", kind)
	default:
		return pick(x)
	}
}

// groupKey returns the value of the GROUP BY expression that a node repeats, or nil.
func (b *binder) groupKey(n *ast.Node) expr.Expr {
	if len(b.frames) == 0 || !b.top().afterGroups || b.macro != nil {
		return nil
	}
	for _, key := range b.top().keys {
		if key.column == nil && b.isSame(key.node, n) {
			b.size += key.size
			return key.shared
		}
	}
	return nil
}

// use returns the value of a column of the frame at a depth.
func (b *binder) use(depth int, r *relation, c *column, at int32) expr.Expr {
	f, own := b.frames[depth], depth == len(b.frames)-1
	f.hits++
	b.reached(depth)
	if c.field != nil {
		c.field.Used = true
	}
	isKey := func(c *column) bool {
		return slices.ContainsFunc(f.keys, func(key groupKey) bool {
			return key.column == c || key.column != nil && isSameColumn(key.column.x, c.x)
		})
	}
	follows := r.key != nil && !slices.ContainsFunc(r.key, func(part *column) bool { return !isKey(part) })
	switch {
	case !f.afterGroups:
	case f.keys == nil:
		f.ungrouped = append(f.ungrouped, use{c.x, c.name, at})
	case isKey(c) && isBare(c.x):
	case follows && isBare(c.x) && (!own || !c.x.Type().Kind.IsOrdered() || c.x.Type().Kind == value.UUID):
		f.dependents = append(f.dependents, c.x)
	case own && (follows || isKey(c)):
		return b.shared(c.x, at)
	default:
		return b.notGrouped(use{c.x, c.name, at})
	}
	return c.x
}

func (b *binder) notGrouped(u use) expr.Expr {
	if _, isMasked := u.x.(masked); isMasked {
		return b.fail(u.at, "%s is masked, so a group can show it only if it is grouped by its table's key.", names.Quote(u.name))
	}
	return b.fail(u.at, "%s must be in GROUP BY, or inside an aggregate.", names.Quote(u.name))
}

// closeGroups checks a query's groups, once all that can have an aggregate is bound.
func (b *binder) closeGroups(q *query) *query {
	f := b.top()
	q.reach, q.windowed, q.GroupBy = f.reach, f.hasWindow, append(q.GroupBy, f.dependents...)
	q.Aggregated = f.keys == nil && (f.hasAggregate || q.Having != nil)
	if !q.Aggregated {
		return q
	}
	switch {
	case f.ungrouped != nil:
		b.notGrouped(f.ungrouped[0])
	case f.hasWindow:
		b.fail(q.at, "A window over aggregates needs GROUP BY.")
	}
	aggregates := false
	for _, output := range q.outputs {
		b.eachPart(output.x, func(part expr.Expr) expr.Expr {
			aggregates = aggregates || expr.Has(part, false, expr.IsAggregate)
			return part
		})
	}
	q.sort = nil
	if aggregates {
		return q
	}
	// Folding has left no aggregate, without which the database would give a row for each that it reads.
	q.outputs = append(slices.Clip(q.outputs), &column{x: expr.Aggregate{Fn: expr.Count}})
	outer := over(b.derive(q), q)
	outer.outputs, outer.Distinct, q.Distinct = outer.outputs[:len(outer.outputs)-1], q.Distinct, false
	return outer
}

// places are the fields of a node that say only where it stands.
var places = []protoreflect.Name{"location", "name_location", "list_start", "list_end", "rexpr_list_start", "rexpr_list_end"}

// isSame reports whether two nodes are one expression, however its columns are named.
func (b *binder) isSame(x, y *ast.Node) bool {
	return b.isSameMessage(x.ProtoReflect(), y.ProtoReflect())
}

func (b *binder) isSameMessage(x, y protoreflect.Message) bool {
	if !x.IsValid() || !y.IsValid() {
		return x.IsValid() == y.IsValid()
	}
	if ours, ok := x.Interface().(*ast.ColumnRef); ok {
		if c := b.columnOfRef(ours); c != nil {
			return c == b.columnOfRef(y.Interface().(*ast.ColumnRef))
		}
	}
	same := true
	compare := func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		switch ours, theirs := x.Get(field), y.Get(field); {
		case slices.Contains(places, field.Name()):
		case field.Message() == nil:
			same = ours.Equal(theirs)
		case field.IsList():
			same = ours.List().Len() == theirs.List().Len()
			for i := 0; same && i < ours.List().Len(); i++ {
				same = b.isSameMessage(ours.List().Get(i).Message(), theirs.List().Get(i).Message())
			}
		default:
			same = b.isSameMessage(ours.Message(), theirs.Message())
		}
		return same
	}
	x.Range(compare)
	if same {
		y.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
			return x.Has(field) || compare(field, v)
		})
	}
	return same
}

// columnOfRef returns the column that a name would be in the innermost query, or nil. It reports no fault, since the
// name may stand in a subquery.
func (b *binder) columnOfRef(ref *ast.ColumnRef) *column {
	defer func(err error) { b.err = err }(b.err)
	table, name := splitName(ref)
	_, c := b.lookUp(b.top().relations, table, name, ref.Location)
	return c
}
