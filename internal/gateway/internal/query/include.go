package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// The number of children that each row gets.
const (
	DefaultIncludeLimit = 20
	MaxIncludeLimit     = 100
)

// maxIncludeBytes bounds the children that a call holds before it knows which of them fit.
const maxIncludeBytes = 16 << 20

// Show says what to show of each row.
type Show struct {
	Columns, Include []string
	IncludeLimit     int // 0 for the default
}

// include is a relation whose rows are nested in a result. A parent's cells come in the row's own statement, after
// a cell that says whether there is one. Children come from one more statement, found by the cells of the row's key.
type include struct {
	*link
	name       string // in the result
	projection Projection
	ties       []expr.Expr

	below        *selection // of the children
	limit, shown int
	rows         Found // up to limit+1 for each parent
}

// project returns the projection of a view's rows. A column under an included relation narrows that relation's rows.
func (sel *selection) project(v *scope.View, show Show) (p Projection) {
	if show.IncludeLimit > MaxIncludeLimit {
		sel.faults.Add("include_limit is at most %d. For more, list the other table with a filter.", MaxIncludeLimit)
	}
	for len(show.Include) > 0 && len(sel.faults) == 0 {
		name, _, _ := strings.Cut(show.Include[0], ".")
		inner := Show{IncludeLimit: show.IncludeLimit}
		inner.Columns, show.Columns = splitUnder(name, show.Columns)
		inner.Include, show.Include = splitUnder(name, show.Include)
		show.Include = slices.DeleteFunc(show.Include, func(path string) bool { return path == name })
		if l, err := sel.step(v, name); sel.faults.OK(err) {
			p.includes = append(p.includes, sel.include(l, inner))
		}
	}
	p.Fields = sel.pick(v, show.Columns)
	return p
}

// splitUnder returns the rest of each path that starts with a relation, and the other paths.
func splitUnder(relation string, paths []string) (under, others []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, relation+"."); ok {
			under = append(under, rest)
		} else {
			others = append(others, path)
		}
	}
	return under, others
}

func (sel *selection) include(l *link, show Show) *include {
	n := &include{link: l, name: l.Name}
	for slices.ContainsFunc(l.from.Fields, func(f scope.Field) bool { return f.Name == n.name || l.ToMany() && f.Name == n.name+truncatedSuffix }) {
		n.name += "_included"
	}
	if !l.ToMany() {
		n.ties, n.projection = l.to.Refs(l.Key.ParentColumns[:1]), sel.project(l.to, show)
		return n
	}
	n.ties, n.below = l.from.Refs(l.Key.ParentColumns), sel.below(l)
	n.limit, n.projection = cmp.Or(show.IncludeLimit, DefaultIncludeLimit), n.below.project(l.to, show)
	sel.faults.OK(l.checkKey())
	return n
}

// width returns how many cells it has in its parent's row.
func (n *include) width() int {
	if n.ToMany() {
		return len(n.ties)
	}
	return len(n.ties) + n.projection.width()
}

// children returns the rows to show under the parent that has the cells, and whether it has more.
func (n *include) children(cells []value.Value) (rows [][]value.Value, more bool) {
	rows = n.rows[value.ExactText(cells[:len(n.ties)])]
	return rows[:min(len(rows), n.shown)], len(rows) > n.shown
}

// appendValue appends the parent or the children, and reports whether there are more children.
func (n *include) appendValue(dst []byte, cells []value.Value, limit int) (_ []byte, more bool, err error) {
	switch {
	case !n.ToMany() && cells[0].IsNull():
		return append(dst, "null"...), false, nil
	case !n.ToMany():
		dst, err = n.projection.appendRow(dst, cells[1:], limit)
		return dst, false, err
	}
	rows, more := n.children(cells)
	dst = append(dst, '[')
	for i, row := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = n.projection.appendRow(dst, row, limit)
		if err != nil {
			return nil, false, err
		}
	}
	return append(dst, ']'), more, nil
}

// toMany returns the includes of children at any depth, each before those inside it.
func (p Projection) toMany() (all []*include) {
	for _, n := range p.includes {
		if n.ToMany() {
			all = append(all, n)
		}
		all = append(all, n.projection.toMany()...)
	}
	return all
}

// statementsAfter returns the statements for a page's rows, and then those for their children.
func (p Projection) statementsAfter(selects ...*expr.Select) (all []expr.Statement) {
	for _, s := range selects {
		all = append(all, s)
	}
	for _, n := range p.toMany() {
		all = append(all, n.statement([][]value.Value{Placeholder(len(n.ties))}))
	}
	return all
}

// parentKeys adds the keys of the target's parents that a row holds, at any depth.
func (p Projection) parentKeys(target *include, cells []value.Value, keys [][]value.Value) [][]value.Value {
	cells = cells[p.ownWidth():]
	for _, n := range p.includes {
		switch {
		case n == target && !value.AnyNull(cells[:len(n.ties)]):
			keys = append(keys, cells[:len(n.ties)])
		case n.ToMany():
			rows, _ := n.children(cells)
			for _, row := range rows {
				keys = n.projection.parentKeys(target, row, keys)
			}
		default:
			keys = n.projection.parentKeys(target, cells[1:], keys)
		}
		cells = cells[n.width():]
	}
	return keys
}

// load reads the first children of each parent, and takes their size from room.
func (n *include) load(c *Call, keys [][]value.Value, room *int) error {
	n.rows = Found{}
	for batch := range slices.Chunk(n.rows.distinct(keys), db.MaxBatchRows) {
		err := c.Each(n.statement(batch), func(row []value.Value) error {
			for _, v := range row {
				*room -= v.Size()
			}
			if *room < 0 {
				return refusal.TooLarge.Errorf("The included rows are too large. Lower limit or include_limit, or name fewer columns.")
			}
			parent := value.ExactText(row[:len(n.ties)])
			n.rows[parent] = append(n.rows[parent], slices.Clone(row[len(n.ties):]))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// statement joins the parent again, so that the database decides whose a child is, as it does for the foreign key.
func (n *include) statement(keys [][]value.Value) *expr.Select {
	var o order
	o.breakTies(n.to)
	children := n.below.statement()
	ranked := &expr.Range{Source: &expr.Select{
		Columns: slices.Concat(n.ties, n.projection.columns(), []expr.Expr{expr.Windowed{Aggregate: expr.Aggregate{Fn: expr.RowNumber}, Over: expr.Window{PartitionBy: n.ties, OrderBy: o.terms}}}),
		From:    n.from.Range, Joins: append([]expr.Join{{Range: n.to.Range, On: n.on()}}, children.Joins...),
		Where: expr.All(children.Where, n.from.Visible(), expr.Among{Xs: n.ties, Rows: keys}),
	}}
	place := expr.Output{Range: ranked, Index: len(n.ties) + n.projection.width()}
	s := &expr.Select{From: ranked, Where: expr.Compare{X: place, Op: expr.Le, Values: []value.Value{value.Int(int64(n.limit + 1))}}, OrderBy: []expr.Term{{X: place}}}
	for i := range place.Index {
		s.Columns = append(s.Columns, expr.Output{Range: ranked, Index: i})
	}
	return s
}
