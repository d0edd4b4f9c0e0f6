package gateway

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// Limits on what one delete may reach.
const (
	maxCascadeRows  = 10000
	maxCascadeBytes = 64 << 20
)

// cascade gathers, before a delete, every row that the database will delete or change with it.
type cascade struct {
	c       *call
	sources map[*catalog.Table]*source
	rows    []*reached
	byKey   map[string]*reached
	size    int
}

type reached struct {
	rowChange
	// depth is greater than that of every deleted row that this one refers to.
	depth          int
	open, measured bool
}

// gatherCascade returns a row that is to be deleted, and then all that the database will delete or change with it.
func (src *source) gatherCascade(row []value.Value) (rows []*rowChange, err error) {
	cs := &cascade{c: src.c, sources: map[*catalog.Table]*source{src.table: src}, byKey: map[string]*reached{}}
	cs.add(src, row, OpDelete, 0)
	if err := cs.follow(src, [][]value.Value{row}, 1); err != nil {
		return nil, err
	}
	if err := cs.sort(); err != nil {
		return nil, err
	}
	deleted := map[*source][][]value.Value{}
	for _, r := range cs.rows {
		if rows = append(rows, &r.rowChange); r.op == OpDelete {
			deleted[r.src] = append(deleted[r.src], r.before)
		}
	}
	// The database knows nothing of a key that only the manifest has.
	for parent, gone := range deleted {
		for _, fk := range parent.referrers()[len(parent.table.Referrers):] {
			orphaned, err := parent.referred(fk, gone, cs.sources[fk.Child], deleted[cs.sources[fk.Child]], 1)
			if err != nil || len(orphaned) > 0 {
				return nil, cmp.Or(err, refuse("Rows of %q depend on one that this delete reaches, so it is refused. Delete or change those rows first.", fk.Child.Name))
			}
		}
	}
	return rows, nil
}

func (cs *cascade) add(src *source, row []value.Value, op Op, depth int) (r *reached, newlyDeleted bool) {
	key := src.table.Name + "\x00" + src.keyOf(row)
	if r = cs.byKey[key]; r == nil {
		r = &reached{rowChange: rowChange{src: src, op: OpUpdate, before: slices.Clone(row)}}
		cs.rows, cs.byKey[key] = append(cs.rows, r), r
		for _, v := range row {
			cs.size += v.Size()
		}
	}
	if newlyDeleted = op == OpDelete && r.op != OpDelete; newlyDeleted {
		r.op, r.depth = OpDelete, depth
	}
	return r, newlyDeleted
}

// follow gathers the rows that refer to deleted ones. A key that restricts is left to the database.
func (cs *cascade) follow(parent *source, deleted [][]value.Value, depth int) error {
	for _, fk := range parent.table.Referrers {
		if fk.OnDelete == catalog.Restrict {
			continue
		}
		next, err := cs.gather(parent, fk, deleted, depth)
		if err == nil && len(next) > 0 {
			err = cs.follow(cs.sources[fk.Child], next, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gather adds the rows that one foreign key reaches, and returns those that it newly deletes.
func (cs *cascade) gather(parent *source, fk *catalog.ForeignKey, deleted [][]value.Value, depth int) (next [][]value.Value, err error) {
	c := cs.c
	child, err := cs.sourceOf(parent, fk)
	if err != nil {
		return nil, err
	}
	if child == nil {
		if found, err := parent.referred(fk, deleted, parent, deleted, 1); err != nil || len(found) == 0 {
			return nil, err
		}
		return nil, refuse("The delete would cascade to rows of %q, which could not be brought back: the manifest does not have that table, or it has no key, "+
			"or other rows depend on the columns that would change. Nothing was written.", fk.Child.Name)
	}
	op := OpUpdate
	if fk.OnDelete == catalog.Cascade {
		op = OpDelete
	}
	above := c.bare(parent.entity, parent.table) // the child's table may be the same
	for batch := range batches(pickAll(deleted, parent.identity())) {
		s := child.whereInScope(c.selectList(c.sql("SELECT "), child.operands(child.table.Columns)).Add(", CASE WHEN "))
		joinOn(s.Add(" THEN 1 ELSE 0 END FROM ", above.from(), " JOIN ", child.from(), " ON "), above, fk.ParentColumns, child, fk.Columns)
		c.whereAnyStored(s.Add(" WHERE "), above.operands(above.identity()), batch)
		var o order
		for _, column := range child.identity() {
			o.by(child.operand(column), false)
		}
		err := c.conn.Query(c.ctx, c.orderBy(s, o.terms).Limit(maxCascadeRows+1, 0).Add(c.conn.Traits().LockRows), func(row []value.Value) error {
			if row[len(row)-1].Int() != 1 {
				return refuse("The delete would cascade to rows of %q that are out of your reach, so it is refused. Nothing was written.", fk.Child.Name)
			}
			r, newlyDeleted := cs.add(child, row[:len(row)-1], op, depth)
			child.noteOwn(r.before, true)
			if newlyDeleted {
				next = append(next, r.before)
			} else if op == OpUpdate {
				r.assigned = append(r.assigned, fk.Columns...)
			}
			if len(cs.rows) > maxCascadeRows || cs.size > maxCascadeBytes {
				return refuse("The delete would cascade to more than %d rows or %d MiB. Nothing was written; delete some of those rows first.", maxCascadeRows, maxCascadeBytes>>20)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// sourceOf returns a key's child table within the caller's reach, or nil if what the key does to it
// cannot be journaled.
func (cs *cascade) sourceOf(parent *source, fk *catalog.ForeignKey) (*source, error) {
	child := cs.sources[fk.Child]
	if child == nil {
		e := parent.entityOf(fk.Child)
		if e == nil || fk.Child.Unwritable+fk.Child.Unreadable != "" {
			return nil, nil
		}
		var err error
		if child, err = cs.c.open(e); err != nil {
			return nil, err
		}
		cs.sources[fk.Child] = child
	}
	changes := func(columns []*catalog.Column) bool {
		return fk.OnDelete != catalog.Cascade && slices.ContainsFunc(columns, func(column *catalog.Column) bool { return slices.Contains(fk.Columns, column) })
	}
	if len(child.identity()) == 0 || changes(child.identity()) ||
		slices.ContainsFunc(fk.Child.Referrers, func(further *catalog.ForeignKey) bool { return changes(further.ParentColumns) }) {
		return nil, nil
	}
	return child, nil
}

// sort puts the rows in the order in which an undo can bring them back: the deleted ones, parents first,
// and then the changed ones.
func (cs *cascade) sort() error {
	byTarget := map[string]*reached{}
	for _, r := range cs.rows {
		for _, fk := range r.src.table.Referrers {
			if target := pickCells(r.before, fk.ParentColumns); r.op == OpDelete && !slices.ContainsFunc(target, value.Value.IsNull) {
				byTarget[seenKey(fk.Parent, fk.ParentColumns, target)] = r
			}
		}
	}
	var measure func(r *reached) bool
	measure = func(r *reached) bool {
		if r.open || r.measured {
			return r.measured
		}
		r.open = true
		for _, fk := range r.src.table.ForeignKeys {
			if parent := byTarget[seenKey(fk.Parent, fk.ParentColumns, pickCells(r.before, fk.Columns))]; parent != nil && parent != r {
				if !measure(parent) {
					return false
				}
				r.depth = max(r.depth, parent.depth+1)
			}
		}
		r.measured = true
		return true
	}
	for _, r := range cs.rows {
		if r.op == OpUpdate {
			r.depth = math.MaxInt
		} else if !measure(r) {
			return refuse("The rows that this delete would cascade to refer to one another in a circle, so they could not be brought back. Nothing was written.")
		}
	}
	slices.SortStableFunc(cs.rows[1:], func(a, b *reached) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.src.table.Name, b.src.table.Name))
	})
	return nil
}

// runs splits rows where the table or the op changes.
func runs(rows []*rowChange) iter.Seq[[]*rowChange] {
	return func(yield func([]*rowChange) bool) {
		for len(rows) > 0 {
			n := 1
			for n < len(rows) && rows[n].src == rows[0].src && rows[n].op == rows[0].op {
				n++
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}

// rowsOf returns one side of each row.
func rowsOf(run []*rowChange, side func(*rowChange) []value.Value) [][]value.Value {
	rows := make([][]value.Value, len(run))
	for i, rc := range run {
		rows[i] = side(rc)
	}
	return rows
}
