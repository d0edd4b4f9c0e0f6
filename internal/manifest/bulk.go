package manifest

import "github.com/postern/postern/internal/names"

// The rows that one call of a tool may add, or pick by a condition.
const (
	defaultMaxRows = 200
	MaxRows        = 10000
)

// checkImport closes an import whose totals or duplicates would tell of values that its caller may not see.
func (l *loader) checkImport(t *Tool) {
	for i, name := range t.TotalsBy {
		key := indexPath("totals_by", i)
		if f := l.queryField(t, key, "its totals_by", name); f != nil && (!f.Expose || f.Mask != MaskNone) {
			l.closeTool(t, key, "its totals_by "+names.Quote(name)+" is hidden or masked", "", "Group by another field.")
		}
	}
	l.checkMatched(t, "duplicate_key", t.DuplicateKey)
}

// checkUpsert closes an upsert that could not tell which row is meant.
func (l *loader) checkUpsert(t *Tool) {
	if len(t.Match) == 0 {
		l.closeTool(t, "match", "it has no match", "", `"match": ["<the fields of a unique key>"]`)
	}
	if len(t.TotalsBy)+len(t.DuplicateKey) > 0 {
		l.closeTool(t, "verb", "it has totals_by or duplicate_key, which only an import obeys", "", "Remove the key.")
	}
	l.checkMatched(t, "match", t.Match)
}

// checkMatched closes a tool that compares rows by a field which its caller could not filter by.
func (l *loader) checkMatched(t *Tool, list string, fields Names) {
	for i, name := range fields {
		key, role := indexPath(list, i), "its "+list
		if f := l.queryField(t, key, role, name); f != nil && !f.Type.Kind.IsOrdered() {
			l.closeTool(t, key, role+" "+names.Quote(name)+" holds "+f.Type.Kind.String(), "", "Compare by other fields.")
		} else if f != nil {
			l.checkComparable(t, key, role, f)
		}
	}
}
