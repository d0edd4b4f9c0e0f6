package journal

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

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
