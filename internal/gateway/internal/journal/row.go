package journal

import (
	"cmp"
	"iter"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
)

// Row is what happened to one row.
type Row struct {
	View *scope.View
	Op   Op
	// Before and After are nil where there was no row.
	Before, After schema.Row
	Assigned      []*catalog.Column
	// Volatile are those of Assigned whose values came from the clock, from chance or from an earlier step. It is
	// not recorded.
	Volatile []*catalog.Column
	// Cascaded is set if the database passed a delete on to the row, and for the undo of that.
	Cascaded bool
	// Scope holds the row's lineage before the change and after it, or one if they are the same.
	Scope []Lineage
	// Loss, unless "", completes a sentence on why Before is not all that the row held.
	Loss string
	// Home names the table that held a deleted row, if that was one which inherits from the view's.
	Home string
	// Added are the columns that the table has gained since the change was recorded. Dropped is set if the change
	// took a value from a column that it no longer has.
	Added   []*catalog.Column
	Dropped bool
}

// Latest returns the row as it last was.
func (r *Row) Latest() schema.Row {
	if r.After != nil {
		return r.After
	}
	return r.Before
}

// Earliest returns the row as it first was.
func (r *Row) Earliest() schema.Row {
	if r.Before != nil {
		return r.Before
	}
	return r.After
}

// Outcome returns After.
func (r *Row) Outcome() schema.Row { return r.After }

// Sides returns the row before the change and after it, where there was one.
func (r *Row) Sides() []schema.Row {
	return slices.DeleteFunc([]schema.Row{r.Before, r.After}, func(row schema.Row) bool { return row == nil })
}

// Key returns a text that tells the row from every other, in any table.
func (r *Row) Key() string { return r.View.Name + "\x00" + r.View.KeyOf(r.Latest()) }

// Size returns about how much memory the row's sides take.
func (r *Row) Size() (size int) {
	for i := range r.View.Columns {
		if r.Before != nil {
			size += r.Before[i].Size()
		}
		if r.After != nil && (r.Before == nil || r.Before[i] != r.After[i]) {
			size += r.After[i].Size()
		}
	}
	return size
}

// Chosen returns those of Assigned that the caller meant to change: not those that on_update sets in every update.
func (r *Row) Chosen() []*catalog.Column {
	isAutomatic := func(column *catalog.Column) bool {
		spec := r.View.Entity.Column(column.Name)
		return spec != nil && spec.OnUpdate != nil && column != r.View.SoftDelete
	}
	if !slices.ContainsFunc(r.Assigned, isAutomatic) {
		return r.Assigned
	}
	return slices.DeleteFunc(slices.Clone(r.Assigned), isAutomatic)
}

// Touches reports whether a column of a row that stays was assigned, or changed.
func (r *Row) Touches(column *catalog.Column) bool {
	return !r.Before[column.Index].Same(r.After[column.Index]) || slices.Contains(r.Assigned, column)
}

// Net returns what a change came to for each row, under the last of its Rows that has it: from the first step's
// Before to the last one's After. A row that is deleted or added begins anew.
func (ch *Change) Net() map[*Row]*Row {
	net, last := make(map[*Row]*Row, len(ch.Rows)), map[string]*Row{}
	for _, row := range ch.Rows {
		net[row] = row
		if ch.Op != OpBatch && ch.Op != OpUndo || len(row.View.Identity) == 0 {
			continue
		}
		key := row.Key()
		earlier := net[last[key]]
		delete(net, last[key])
		last[key] = row
		if earlier == nil {
			continue
		}
		sum := *row
		sum.Loss, sum.Dropped = cmp.Or(earlier.Loss, row.Loss), earlier.Dropped || row.Dropped
		if earlier.After != nil && row.Before != nil {
			sum.Assigned = slices.Concat(earlier.Assigned, row.Assigned)
			if earlier.Before != nil || row.After != nil {
				sum.Before = earlier.Before
			}
		}
		net[row] = &sum
	}
	return net
}

// Originals returns those of the Rows whose Before is the row as the change found it.
func (ch *Change) Originals() (rows []*Row) {
	met := map[string]bool{}
	for _, row := range ch.Rows {
		if key := row.Key(); !met[key] {
			met[key] = true
			if row.Before != nil {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// Runs splits rows where the view or the op changes.
func Runs(rows []*Row) iter.Seq[[]*Row] {
	return func(yield func([]*Row) bool) {
		for len(rows) > 0 {
			n := 1
			for n < len(rows) && rows[n].View == rows[0].View && rows[n].Op == rows[0].Op {
				n++
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}

// Pick returns one side of each row.
func Pick(rows []*Row, side func(*Row) schema.Row) []schema.Row {
	picked := make([]schema.Row, len(rows))
	for i, r := range rows {
		picked[i] = side(r)
	}
	return picked
}

// Show returns the row's two sides as the caller may see them. After a soft delete there is none.
func (r *Row) Show(c *query.Call) (before, after query.ShownRow, err error) {
	sides := []schema.Row{r.Before, r.After}
	if r.Op == OpSoftDelete {
		sides[1] = nil
	}
	shown, err := c.Show(r.View, sides...)
	return shown[0], shown[1], err
}

// ShowsChange reports whether a field of a row that stays is seen to have changed. A masked one does if it was set:
// whether its value changed would tell the agent if it had guessed the old one.
func (r *Row) ShowsChange(f *scope.Field, before, after query.ShownRow) bool {
	if f.Clear {
		return before.Cell(f) != after.Cell(f)
	}
	return r.ShowsAssigned(f, before, after)
}

// ShowsAssigned reports whether a field was assigned, and is not withheld on both sides.
func (r *Row) ShowsAssigned(f *scope.Field, before, after query.ShownRow) bool {
	return slices.Contains(r.Assigned, f.Column) && (!before.Withholds(f) || !after.Withholds(f))
}
