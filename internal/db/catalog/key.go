package catalog

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/value"
)

// IsKey reports whether the database sees to it that the columns, in any order, name each row and only that one.
func (t *Table) IsKey(columns []*Column) bool {
	isAmong := func(key []*Column) bool {
		return len(key) > 0 && !slices.ContainsFunc(key, func(c *Column) bool { return !slices.Contains(columns, c) })
	}
	return isAmong(t.Key) || slices.ContainsFunc(t.UniqueKeys, func(key []*Column) bool { return canBeKey(key) && isAmong(key) })
}

// canBeKey reports whether every row has a value in each of the columns, which only a write to that column changes.
func canBeKey(columns []*Column) bool {
	return !slices.ContainsFunc(columns, func(c *Column) bool {
		return !c.NotNull || c.Generated || c.Maintained || !c.Type.Kind.IsOrdered() && c.Type.Kind != value.Blob
	})
}

// offerKey makes a unique index the Key of a table that has no primary one, unless another is better: shorter, of
// numbers or UUIDs, or further left. The order in which they are offered decides nothing.
func (t *Table) offerKey(columns []*Column) {
	if !canBeKey(columns) || len(t.Key) > 0 && !t.KeyIsIndex {
		return
	}
	isWordy := func(c *Column) int {
		if c.Type.Kind == value.Integer || c.Type.Kind == value.UUID {
			return 0
		}
		return 1
	}
	byPreference := func(a, b *Column) int { return cmp.Or(isWordy(a)-isWordy(b), a.Index-b.Index) }
	if len(t.Key) == 0 || cmp.Or(len(columns)-len(t.Key), slices.CompareFunc(columns, t.Key, byPreference)) < 0 {
		t.Key, t.KeyIsIndex = columns, true
	}
}
