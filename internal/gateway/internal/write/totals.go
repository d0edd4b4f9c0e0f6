package write

import (
	"errors"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/query"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// totalsOf returns a JSON array with, for each value of the tool's totals_by, a count of the new rows and
// the exact sum of each decimal field that the caller sees unmasked.
func totalsOf(c *query.Call, ch *journal.Change) ([]byte, error) {
	v, a := ch.View, c.Access
	fields, err := v.FieldsNamed(a.Tool.TotalsBy)
	if err != nil {
		return nil, err
	}
	by, amounts := query.Projection{Fields: fields}, query.Projection{}
	for i := range v.Fields {
		if f := &v.Fields[i]; f.Column != nil && f.Type.Kind == value.Decimal && f.Spec.Mask == manifest.MaskNone && !f.Spec.PK && !slices.Contains(fields, f) {
			amounts.Fields = append(amounts.Fields, f)
		}
	}
	type group struct {
		cells []value.Value
		count int64
		sums  []apd.Decimal
	}
	var groups []*group
	groupOf := map[string]*group{}
	rows, err := c.Show(v, journal.Pick(ch.Rows, (*journal.Row).Latest)...)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		cells := by.Cells(row)
		g := groupOf[value.ExactText(cells)]
		if g == nil {
			g = &group{cells: cells, sums: make([]apd.Decimal, len(amounts.Fields))}
			groups, groupOf[value.ExactText(cells)] = append(groups, g), g
		}
		g.count++
		for i, cell := range amounts.Cells(row) {
			if number, ok := value.ParseDecimal(amounts.Fields[i].Type.Unpack(cell).String()); ok {
				if _, err := apd.BaseContext.Add(&g.sums[i], &g.sums[i], number); err != nil {
					return nil, err
				}
			}
		}
	}
	for i, f := range amounts.Fields {
		sum := *f
		sum.Type.NullAs = nil
		amounts.Fields[i] = &sum
	}
	fields = slices.Concat(fields, amounts.Fields)
	count := names.Unique("count", 64, func(name string) bool {
		return slices.ContainsFunc(fields, func(f *scope.Field) bool { return f.Name == name })
	})
	page := query.NewPage(query.Projection{Fields: append(fields, scope.Figure(count, nil, value.Type{Kind: value.Integer}))}, len(groups), a.Budget()/2)
	for _, g := range groups {
		for i := range g.sums {
			g.cells = append(g.cells, value.String(g.sums[i].Text('f')))
		}
		switch err := page.Add(append(g.cells, value.Int(g.count))); {
		case errors.Is(err, db.ErrStop):
			a.Note("Only the first %d of %d totals fit in a result.", page.Count, len(groups))
			return page.JSON(), nil
		case errors.Is(err, query.ErrTooWide):
			a.Note("The totals are too wide to show.")
			return []byte("[]"), nil
		case err != nil:
			return nil, err
		}
	}
	return page.JSON(), nil
}
