package gateway

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/value"
)

// The number of children that each row gets.
const (
	DefaultIncludeLimit = 20
	MaxIncludeLimit     = 100
)

// maxIncludeBytes bounds the children that a call holds before it knows which of them fit.
const maxIncludeBytes = 16 << 20

// View says what to show of each row.
type View struct {
	Columns, Include []string
	IncludeLimit     int // 0 for the default
}

// nest is an included relation. A parent's cells come in the row's own statement, after a cell that says
// whether there is one. Children come from one more statement, found by the cells of the row's key.
type nest struct {
	*link
	key   string // in the result
	shape shape
	ties  []db.Operand

	below        *selection // of the children
	limit, shown int
	rows         map[string][][]value.Value // up to limit+1 for each parent
}

// shapeOf returns the shape of src's rows. A column under an included relation narrows that relation's rows.
func (sel *selection) shapeOf(src *source, v View) shape {
	if v.IncludeLimit > MaxIncludeLimit {
		sel.faults.Add("include_limit is at most %d. For more, list the other table with a filter.", MaxIncludeLimit)
		v.IncludeLimit = 0
	}
	var sh shape
	for len(v.Include) > 0 && len(sel.faults) == 0 {
		name, _, _ := strings.Cut(v.Include[0], ".")
		inner := View{IncludeLimit: v.IncludeLimit}
		inner.Columns, v.Columns = splitUnder(name, v.Columns)
		inner.Include, v.Include = splitUnder(name, v.Include)
		v.Include = slices.DeleteFunc(v.Include, func(path string) bool { return path == name })
		if l, err := sel.step(src, name); sel.ok(err) {
			sh.nests = append(sh.nests, sel.nest(l, inner))
		}
	}
	sh.fields = sel.pick(src, v.Columns)
	return sh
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

func (sel *selection) nest(l *link, v View) *nest {
	n := &nest{link: l, key: l.name}
	for slices.ContainsFunc(l.from.fields, func(f field) bool { return f.name == n.key || l.many && f.name == n.key+truncatedSuffix }) {
		n.key += "_included"
	}
	if !l.many {
		n.ties, n.shape = l.to.operands(l.theirs[:1]), sel.shapeOf(l.to, v)
		return n
	}
	if !l.from.isKey(l.ours) {
		sel.ok(l.repeats())
	}
	n.ties, n.below = l.from.operands(l.ours), &selection{source: l.to}
	n.limit = cmp.Or(v.IncludeLimit, DefaultIncludeLimit)
	n.shown, n.shape = n.limit, n.below.shapeOf(l.to, v)
	sel.faults = append(sel.faults, n.below.faults...)
	return n
}

// width returns how many cells the nest has in its parent's row.
func (n *nest) width() int {
	if n.many {
		return len(n.ties)
	}
	return len(n.ties) + n.shape.width()
}

// children returns the rows to show under the parent that has the cells, and whether it has more.
func (n *nest) children(cells []value.Value) (rows [][]value.Value, more bool) {
	rows = n.rows[exactText(cells[:len(n.ties)])]
	return rows[:min(len(rows), n.shown)], len(rows) > n.shown
}

func exactText(cells []value.Value) string {
	var text []byte
	for _, v := range cells {
		text = append(v.AppendExact(text), ',')
	}
	return string(text)
}

// appendValue appends the parent or the children, and reports whether there are more children.
func (n *nest) appendValue(dst []byte, cells []value.Value, limit int) (_ []byte, more bool, err error) {
	switch {
	case !n.many && cells[0].IsNull():
		return append(dst, "null"...), false, nil
	case !n.many:
		dst, err = n.shape.appendRow(dst, cells[1:], limit)
		return dst, false, err
	}
	rows, more := n.children(cells)
	dst = append(dst, '[')
	for i, row := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = n.shape.appendRow(dst, row, limit); err != nil {
			return nil, false, err
		}
	}
	return append(dst, ']'), more, nil
}

// manys returns the nests of children at any depth, each before those inside it.
func (sh shape) manys() []*nest {
	var all []*nest
	for _, n := range sh.nests {
		if n.many {
			all = append(all, n)
		}
		all = append(all, n.shape.manys()...)
	}
	return all
}

// gather adds the keys of the target's parents that a row holds, at any depth.
func (sh shape) gather(target *nest, cells []value.Value, keys [][]value.Value) [][]value.Value {
	cells = cells[len(sh.fields):]
	for _, n := range sh.nests {
		switch {
		case n == target && !slices.ContainsFunc(cells[:len(n.ties)], value.Value.IsNull):
			keys = append(keys, cells[:len(n.ties)])
		case n.many:
			rows, _ := n.children(cells)
			for _, row := range rows {
				keys = n.shape.gather(target, row, keys)
			}
		default:
			keys = n.shape.gather(target, cells[1:], keys)
		}
		cells = cells[n.width():]
	}
	return keys
}

// load reads the first children of each parent. It joins the parent again, so that the database decides
// whose a child is, as it does for the foreign key.
func (n *nest) load(keys [][]value.Value) error {
	c := n.to.c
	n.rows = map[string][][]value.Value{}
	keys = slices.DeleteFunc(keys, func(key []value.Value) bool {
		text := exactText(key)
		_, seen := n.rows[text]
		n.rows[text] = nil
		return seen
	})
	var o order
	n.to.breakTies(&o)
	for batch := range slices.Chunk(keys, maxBatch) {
		err := c.conn.Query(c.ctx, n.statement(o, batch), func(row []value.Value) error {
			for _, v := range row {
				c.heldBytes += v.Size()
			}
			if c.heldBytes > maxIncludeBytes {
				return refuse("The included rows are too large. Lower limit or include_limit, or name fewer columns.")
			}
			parent := exactText(row[:len(n.ties)])
			n.rows[parent] = append(n.rows[parent], slices.Clone(row[len(n.ties):]))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *nest) statement(o order, keys [][]value.Value) *db.SQL {
	c, operands := n.to.c, slices.Concat(n.ties, n.shape.operands())
	s := c.sql("SELECT ")
	for i := range operands {
		s.Join(i, ", ").Add("c", strconv.Itoa(i))
	}
	s.Add(" FROM (SELECT ")
	for i, x := range operands {
		s.Add(c.conn.Read(x), " AS c", strconv.Itoa(i), ", ")
	}
	s.Add("ROW_NUMBER() OVER (PARTITION BY ")
	for i, x := range n.ties {
		s.Join(i, ", ").Add(x.Expr)
	}
	c.orderBy(s, o.terms).Add(") AS place FROM ", n.from.from(), " JOIN ", n.to.from(), " ON ")
	n.from.whereVisible(n.below.joinWhere(n.on(s)).Add(" AND "))
	c.whereAnyStored(s.Add(" AND "), n.ties, keys)
	return s.Add(") ranked WHERE place <= ", strconv.Itoa(n.limit+1), " ORDER BY place")
}
