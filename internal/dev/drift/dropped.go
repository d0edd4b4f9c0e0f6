package drift

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// leaveNeeded reports each column that is gone though the manifest rests on it, and returns the fields of those.
func (p *tablePlan) leaveNeeded(keyMoved bool) (needed []*manifest.Field) {
	need := func(name, as string) {
		if p.table.Named(name) == nil {
			needed = append(needed, p.entity.Field(name))
			p.leave("%s is gone, and is %s.", names.Quote(name), as)
		}
	}
	for _, lack := range p.table.Lacks {
		if !keyMoved || !lack.IsKey {
			need(lack.Name, lack.As)
		}
	}
	for _, tool := range p.entity.Tools {
		for _, name := range namedBy(tool) {
			need(name, "needed by the tool "+names.Quote(tool.ID))
		}
	}
	// A rule of any table may read this one in a subquery.
	for _, t := range p.db.Tables {
		for _, c := range p.db.brokenRules(t) {
			if t == p.table {
				p.leave("%s no longer fits the database: %v", c.Path, c.Err)
			}
			for _, f := range p.entity.Fields {
				if p.table.Column(f.Name) == nil && (mentions(c, f.Name) || mentions(c, f.Wire)) && (t == p.table || mentions(c, p.entity.Table) || mentions(c, p.entity.Slug)) {
					needed = append(needed, f)
				}
			}
		}
	}
	return needed
}

func mentions(c binder.Checked, name string) bool {
	return regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + regexp.QuoteMeta(name) + `($|[^\pL\pN_])`).MatchString(c.SQL)
}

// namedBy returns the fields and columns that a tool's spec names, each once.
func namedBy(tool *manifest.Tool) []string {
	list := slices.Concat(tool.Match, tool.TotalsBy, tool.DuplicateKey)
	for _, param := range tool.Params {
		list = append(list, param.Name)
	}
	if q := tool.Query; q != nil {
		list = append(list, q.Columns...)
		for _, filter := range q.Filters {
			list = append(list, filter.Column)
		}
		sorts, _ := manifest.ParseOrder(q.Order) // a malformed order has closed the tool
		for _, sort := range sorts {
			list = append(list, sort.Name)
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// successorOf returns the new column that a dropped one may have been renamed to, or nil. A rename keeps a column's
// type and place. At the table's end, where new columns go anyway, it is likely only if the names are alike too, or if
// the field has a guard that would be lost.
func (p *tablePlan) successorOf(f *manifest.Field, added []*manifest.Field) (successor *manifest.Field, likely bool) {
	before, after := p.survivorsAround(f)
	for _, draft := range added {
		column := p.table.Column(draft.Name)
		switch alike := areAlike(f.Name, draft.Name); {
		case draft.Type.Kind != f.Type.Kind && column.Type.Kind != f.Type.Kind:
		case alike && column.Index > before && (after < 0 || column.Index < after), strings.EqualFold(squashed(f.Name), squashed(draft.Name)):
			return draft, true
		case successor == nil && column.Index > before && (after < 0 || column.Index < after):
			successor = draft
			likely = after >= 0 || f.Mask != manifest.MaskNone && draft.Mask == manifest.MaskNone || f.ReadIf != nil || f.WriteIf != nil || f.IsServerSet()
		}
	}
	return successor, likely
}

// survivorsAround returns the places in the table of the nearest fields on each side of f that it still has, or -1.
func (p *tablePlan) survivorsAround(f *manifest.Field) (before, after int) {
	before, at := -1, slices.Index(p.entity.Fields, f)
	for i, column := range p.table.FieldColumns {
		switch {
		case column == nil:
		case i < at:
			before = column.Index
		default:
			return before, column.Index
		}
	}
	return before, -1
}

func squashed(name string) string {
	return strings.NewReplacer("_", "", " ", "", "-", "").Replace(name)
}

// areAlike reports whether one name holds the other, or they share a word that says something.
func areAlike(a, b string) bool {
	const shortest = 4
	holds := func(name, other string) bool {
		return slices.ContainsFunc(strings.Split(names.Snake(other), "_"), func(word string) bool {
			return len(word) >= shortest && strings.Contains(strings.ToLower(name), word)
		})
	}
	return holds(a, b) || holds(b, a)
}
