package write

import (
	"cmp"
	"math"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// maxCascadeRows is the most rows that one delete may reach, besides those that it names.
const maxCascadeRows = 10000

// cascade gathers, before a delete, every row that the database will delete or change with it.
type cascade struct {
	*Tx
	view  *scope.View
	named []schema.Row // by the delete itself
	views map[*schema.Table]*scope.View
	rows  []*reached
	byKey map[string]*reached
	size  int
}

type reached struct {
	journal.Row
	// depth is greater than that of every deleted row that this one refers to.
	depth          int
	open, measured bool
}

func (tx *Tx) newCascade(v *scope.View, named []Intent) *cascade {
	cs := &cascade{Tx: tx, view: v, views: map[*schema.Table]*scope.View{v.Table: v}, byKey: map[string]*reached{}}
	for _, in := range named {
		r, _ := cs.add(v, in.Before, journal.OpDelete, 0)
		r.Cascaded, cs.named = false, append(cs.named, r.Before)
	}
	return cs
}

// gatherAll adds all that the database will delete or change with the named rows.
func (cs *cascade) gatherAll() error {
	if err := cs.follow(cs.view.Table, cs.named, 1); err != nil {
		return err
	}
	deleted := map[*schema.Table][]schema.Row{}
	for _, r := range cs.rows {
		if r.Op == journal.OpDelete {
			deleted[r.View.Table] = append(deleted[r.View.Table], r.Before)
		}
	}
	for parent, gone := range deleted {
		for _, fk := range parent.Dependents() {
			if fk.Enforced {
				continue
			}
			orphaned, err := cs.referred(fk, gone, deleted[fk.Child], 1)
			if err != nil || len(orphaned) > 0 {
				return cmp.Or(err, refusal.Conflict.Errorf("Rows of %q depend on one that this delete reaches, so it is refused. Delete or change those rows first.", fk.Child.Name))
			}
		}
	}
	return nil
}

func (cs *cascade) add(v *scope.View, row schema.Row, op journal.Op, depth int) (r *reached, newlyDeleted bool) {
	key := v.Name + "\x00" + v.KeyOf(row)
	r = cs.byKey[key]
	if r == nil {
		r = &reached{Row: journal.Row{View: v, Op: journal.OpUpdate, Before: slices.Clone(row), Cascaded: true}}
		cs.rows, cs.byKey[key] = append(cs.rows, r), r
		for _, cell := range row {
			cs.size += cell.Size()
		}
	}
	newlyDeleted = op == journal.OpDelete && r.Op != journal.OpDelete
	if newlyDeleted {
		r.Op, r.depth = journal.OpDelete, depth
	}
	return r, newlyDeleted
}

// follow gathers the rows that refer to deleted ones. A key that restricts is left to the database.
func (cs *cascade) follow(parent *schema.Table, deleted []schema.Row, depth int) error {
	for _, fk := range parent.Children {
		if fk.OnDelete == catalog.Restrict {
			continue
		}
		next, err := cs.gather(fk, deleted, depth)
		if err == nil && len(next) > 0 {
			err = cs.follow(fk.Child, next, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gather adds the rows that one foreign key reaches, and returns those that it newly deletes.
func (cs *cascade) gather(fk *schema.ForeignKey, deleted []schema.Row, depth int) (next []schema.Row, err error) {
	child, err := cs.childOf(fk)
	if err != nil {
		return nil, err
	}
	if child == nil {
		if found, err := cs.StillReferred(fk, deleted, 1); err != nil || len(found) == 0 {
			return nil, err
		}
		return nil, refusal.Conflict.Errorf("The delete would cascade to rows of %q, which could not be brought back: the manifest does not have that table, or it has no key, "+
			"or other rows depend on the columns that would change. Nothing was written.", fk.Child.Name)
	}
	op := journal.OpUpdate
	if fk.OnDelete == catalog.Cascade {
		op = journal.OpDelete
	}
	parent := cs.Whole(fk.Parent)
	s := expr.Select{
		Columns: append(child.Refs(child.Columns), expr.Flag{Test: child.InScope()}), From: parent.Range,
		Joins: []expr.Join{{Range: child.Range, On: scope.On(fk, parent, child)}}, OrderBy: keyOrder(child), Limit: len(cs.named) + maxCascadeRows, Lock: expr.ForUpdate,
	}
	for batch := range db.Batches(schema.PickAll(deleted, parent.Identity)) {
		s.Where = parent.Among(parent.Identity, batch...)
		err := cs.Each(&s, func(row []value.Value) error {
			if row[len(row)-1].Int() != 1 {
				return refusal.Denied.Errorf("The delete would cascade to rows of %q that are out of your reach, so it is refused. Nothing was written.", fk.Child.Name)
			}
			r, newlyDeleted := cs.add(child, row[:len(row)-1], op, depth)
			cs.NoteOwn(child, r.Before)
			if newlyDeleted {
				next = append(next, r.Before)
			} else if r.Op == journal.OpUpdate {
				r.Assigned = append(r.Assigned, fk.Columns...)
			}
			if len(cs.rows) >= len(cs.named)+maxCascadeRows || cs.size > MaxBytes {
				return refusal.TooLarge.Errorf("The delete would cascade to more than %d rows or %d MiB. Nothing was written; delete some of those rows first.", maxCascadeRows, MaxBytes>>20)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// childOf returns the caller's view of a key's child table, or nil if what the key does to it cannot be recorded.
func (cs *cascade) childOf(fk *schema.ForeignKey) (_ *scope.View, err error) {
	t := fk.Child
	if !t.Listed || t.Prevents(catalog.Insert, catalog.Update, catalog.Delete)+t.Unreadable != "" {
		return nil, nil
	}
	if cs.views[t] == nil {
		cs.views[t], err = cs.Open(t.Entity)
	}
	changes := func(columns []*catalog.Column) bool {
		return fk.OnDelete != catalog.Cascade && slices.ContainsFunc(columns, func(column *catalog.Column) bool { return slices.Contains(fk.Columns, column) })
	}
	if len(t.Identity) == 0 || changes(t.Identity) || slices.ContainsFunc(t.Referrers, func(further *catalog.ForeignKey) bool { return changes(further.ParentColumns) }) {
		return nil, err
	}
	return cs.views[t], err
}

// sorted returns the rows in the order in which an undo can bring them back: the deleted ones, parents first,
// and then the changed ones. The named rows are also in waves, of which none refers to an earlier one.
func (cs *cascade) sorted() (rows []*journal.Row, waves [][]schema.Row, err error) {
	named := map[reference]*reached{}
	for _, r := range cs.rows {
		for _, fk := range r.View.Children {
			if target := schema.Pick(r.Before, fk.ParentColumns); r.Op == journal.OpDelete && fk.Enforced && !value.AnyNull(target) {
				named[referenceTo(fk, target)] = r
			}
		}
	}
	var measure func(r *reached) bool
	measure = func(r *reached) bool {
		if r.open || r.measured {
			return r.measured
		}
		r.open = true
		for _, fk := range r.View.Parents {
			if parent := named[referenceTo(fk, fk.Target(r.Before))]; parent != nil && parent != r {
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
		if r.Op == journal.OpUpdate {
			r.depth = math.MaxInt
		} else if !measure(r) {
			return nil, nil, refusal.Conflict.Errorf("The rows that this delete would reach refer to one another in a circle, so they could not be brought back. Nothing was written.")
		}
	}
	slices.SortStableFunc(cs.rows, func(a, b *reached) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.View.Name, b.View.Name))
	})
	depth := -1
	for _, r := range cs.rows {
		rows = append(rows, &r.Row)
		if r.Cascaded {
			continue
		}
		if r.depth > depth {
			depth, waves = r.depth, append(waves, nil)
		}
		waves[len(waves)-1] = append(waves[len(waves)-1], r.Before)
	}
	slices.Reverse(waves)
	return rows, waves, nil
}

// guardCascade tests the write rules of the rows that a delete reaches. It returns each run's guard, by its first row.
func (tx *Tx) guardCascade(rows []*journal.Row) (map[*journal.Row]*Guard, error) {
	guards := map[*journal.Row]*Guard{}
	for run := range journal.Runs(rows) {
		v, intents := run[0].View, make([]Intent, len(run))
		for i, row := range run {
			intents[i].Before = row.Before
			if row.Op == journal.OpUpdate {
				intents[i].After = schema.With(row.Before, row.Assigned, make([]value.Value, len(row.Assigned)))
				intents[i].Assigned, intents[i].Chosen = row.Assigned, row.Assigned
			}
		}
		guard := tx.Guard(v, run[0].Op, intents...)
		if err := cascadeRefusal(v, guard.Whole(guard.Before())); err != nil {
			return nil, err
		}
		guards[run[0]] = guard
	}
	return guards, nil
}

func cascadeRefusal(v *scope.View, err error) error {
	if refused := refusal.Of(err); refused != nil {
		return refused.Code.Errorf("The delete would cascade to rows of %s. %s", v.Entity.Slug, refused.Message)
	}
	return err
}
