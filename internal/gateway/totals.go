package gateway

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// named returns the fields that a key of the tool's spec lists. The manifest closes a tool that lists a hidden one.
func (src *source) named(list manifest.Names) ([]*field, error) {
	fields := make([]*field, len(list))
	for i, name := range list {
		var err error
		if fields[i], err = src.field(src.entity.Field(name).Wire); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// totals returns a JSON array with, for each value of the tool's totals_by, a count of the new rows and
// the exact sum of each decimal field that the caller sees unmasked.
func (ch *change) totals() ([]byte, error) {
	src := ch.rows[0].src
	c := src.c
	by, err := src.named(c.tool.TotalsBy)
	if err != nil {
		return nil, err
	}
	var amounts shape
	for i := range src.fields {
		if f := &src.fields[i]; f.Column != nil && f.Type.Kind == value.Decimal && f.spec.Mask == manifest.MaskNone && !f.spec.PK && !slices.Contains(by, f) {
			amounts.fields = append(amounts.fields, f)
		}
	}
	type group struct {
		cells []value.Value
		count int64
		sums  []apd.Decimal
	}
	var groups []*group
	groupOf := map[string]*group{}
	for _, rc := range ch.rows {
		cells := shape{fields: by}.cells(rc.after)
		g := groupOf[exactText(cells)]
		if g == nil {
			g = &group{cells: cells, sums: make([]apd.Decimal, len(amounts.fields))}
			groups, groupOf[exactText(cells)] = append(groups, g), g
		}
		g.count++
		for i, cell := range amounts.cells(rc.after) {
			if number, ok := value.ParseDecimal(cell.String()); ok {
				if _, err := apd.BaseContext.Add(&g.sums[i], &g.sums[i], number); err != nil {
					return nil, err
				}
			}
		}
	}
	sh := shape{fields: slices.Concat(by, amounts.fields)}
	count := names.Unique("count", 64, func(name string) bool {
		return slices.ContainsFunc(sh.fields, func(f *field) bool { return f.name == name })
	})
	sh.fields = append(sh.fields, &newFigure(count, db.Computed("", value.Integer)).field)
	p := newPager(sh, len(groups), c.budget()/2)
	for _, g := range groups {
		for i := range g.sums {
			g.cells = append(g.cells, value.String(g.sums[i].Text('f')))
		}
		if err := p.take(append(g.cells, value.Int(g.count))); errors.Is(err, db.ErrStop) {
			c.notes = append(c.notes, fmt.Sprintf("Only the first %d of %d totals fit in a result.", p.count, len(groups)))
			break
		} else if errors.Is(err, errTooWide) {
			c.notes = append(c.notes, "The totals are too wide to show.")
			return []byte("[]"), nil
		} else if err != nil {
			return nil, err
		}
	}
	err = p.finish()
	return p.Rows, err
}
