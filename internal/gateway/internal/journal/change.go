package journal

import (
	"iter"
	"maps"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// Change is all that one write did.
type Change struct {
	ID, Undoes string
	Op         Op
	// Rows start with one of the tool's own table. New or deleted rows come after those that they refer to.
	Rows []*Row
}

// Row is what happened to one row.
type Row struct {
	View *scope.View
	Op   Op
	// Before and After are nil where there was no row.
	Before, After schema.Row
	Assigned      []*catalog.Column
	// Volatile are those of Assigned whose values came from the clock or from chance. It is not recorded.
	Volatile []*catalog.Column
	// Scope holds the row's lineage before the change and after it, or one if they are the same.
	Scope []Lineage
	// Loss, unless "", completes a sentence on why Before is not all that the row held.
	Loss string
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
func (r *Row) Earliest() schema.Row { return r.Sides()[0] }

// Sides returns the row before the change and after it, where there was one.
func (r *Row) Sides() []schema.Row {
	return slices.DeleteFunc([]schema.Row{r.Before, r.After}, func(row schema.Row) bool { return row == nil })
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

// Lineage says whose a row was at one moment: the row itself, and then each parent that via led to.
type Lineage []Ancestor

// Ancestor is one row of a lineage.
type Ancestor struct {
	Table string `json:"table"`
	// Row holds the owner, unit and team columns. It is nil if there was no such row.
	Row Image  `json:"row"`
	Via string `json:"via,omitempty"` // the column that led to the next
}

// Equal reports whether two lineages say the same.
func (l Lineage) Equal(other Lineage) bool {
	return slices.EqualFunc(l, other, func(a, b Ancestor) bool {
		return a.Table == b.Table && a.Via == b.Via && (a.Row == nil) == (b.Row == nil) && maps.Equal(a.Row, b.Row)
	})
}

// ParentsDiffer reports whether two lineages of a row disagree on whose a parent is.
func (l Lineage) ParentsDiffer(other Lineage) bool {
	for hop := 1; hop < min(len(l), len(other)) && l[hop].Table == other[hop].Table; hop++ {
		for name, was := range l[hop].Row {
			if now, known := other[hop].Row[name]; known && now != was {
				return true
			}
		}
	}
	return false
}

// Image is a row in the journal: stored values by column name.
type Image map[string]value.Value

// Row returns the image's cells in the table's present order; a column added since is NULL.
func (im Image) Row(t *schema.Table) schema.Row {
	if im == nil {
		return nil
	}
	row := make(schema.Row, len(t.Columns))
	for i, column := range t.Columns {
		row[i] = im[column.Name]
	}
	return row
}

// Cells returns the image's values of some columns, and whether it has them all, and whole.
func (im Image) Cells(columns []*catalog.Column) (cells []value.Value, whole bool) {
	for _, column := range columns {
		v, recorded := im[column.Name]
		if !recorded || v.Class() == value.ClassDigest {
			return nil, false
		}
		cells = append(cells, v)
	}
	return cells, true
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

// ShowsAssigned reports whether a field was assigned, and is not withheld on both sides.
func (r *Row) ShowsAssigned(f *scope.Field, before, after query.ShownRow) bool {
	return slices.Contains(r.Assigned, f.Column) && (!before.Withholds(f) || !after.Withholds(f))
}
