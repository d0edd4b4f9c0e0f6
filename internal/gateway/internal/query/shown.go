package query

import (
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// ShownRow is a whole row on which the rules of its fields have been tested. Only such a row can be encoded.
// The zero ShownRow is no row.
type ShownRow struct {
	row                schema.Row
	withheld, unmasked []*catalog.Column
	excerpts           []*catalog.Column // whose cells are only text now, whatever their type
}

// Exists reports whether there is a row.
func (r ShownRow) Exists() bool { return r.row != nil }

// Cell returns a field's stored value, or NULL if that is withheld.
func (r ShownRow) Cell(f *scope.Field) value.Value {
	if r.Withholds(f) {
		return value.Value{}
	}
	return r.row[f.Column.Index]
}

// Withholds reports whether a field's read_if fails on the row.
func (r ShownRow) Withholds(f *scope.Field) bool { return slices.Contains(r.withheld, f.Column) }

// Within returns the row with no cell clearer than it is in another, unless that is no row.
func (r ShownRow) Within(other ShownRow) ShownRow {
	if other.Exists() {
		r.withheld = slices.Concat(r.withheld, other.withheld)
		r.unmasked = slices.DeleteFunc(slices.Clone(r.unmasked), func(column *catalog.Column) bool { return !slices.Contains(other.unmasked, column) })
	}
	return r
}

// Show tests read_if and unmask_if on rows that the table need not have. A nil row stays none.
func (c *Call) Show(v *scope.View, rows ...schema.Row) ([]ShownRow, error) {
	p := v.Probe(false)
	var ruled []*scope.Field
	var flags []expr.Expr
	for i := range v.Fields {
		if f := &v.Fields[i]; f.Column != nil && (f.Withheld || f.UnmaskIf != nil) {
			unmask := expr.Expr(expr.Bool(false))
			if f.UnmaskIf != nil {
				unmask = p.Test(f.Spec.UnmaskIf...)
			}
			ruled, flags = append(ruled, f), append(flags, expr.Flag{Test: p.Test(f.Spec.ReadIf...)}, expr.Flag{Test: unmask})
		}
	}
	shown := make([]ShownRow, len(rows))
	for i, row := range rows {
		shown[i].row = row
	}
	if ruled == nil {
		return shown, nil
	}
	results, err := c.Evaluate(p, rows, nil, flags...)
	for i, result := range results {
		for j, f := range ruled {
			if f.Withheld && (result == nil || result[2*j].Int() != 1) {
				shown[i].withheld = append(shown[i].withheld, f.Column)
			}
			if result != nil && result[2*j+1].Int() == 1 {
				shown[i].unmasked = append(shown[i].unmasked, f.Column)
			}
		}
	}
	return shown, err
}

// Cells picks the fields' cells from a row.
func (p Projection) Cells(row ShownRow) []value.Value {
	cells := make([]value.Value, len(p.Fields))
	for i, f := range p.Fields {
		cells[i] = row.Cell(f)
	}
	return cells
}

// Encode returns the JSON of a row in at most room bytes. It is nil for no row.
func (p Projection) Encode(row ShownRow, room int) ([]byte, error) {
	if !row.Exists() {
		return nil, nil
	}
	out, _, err := p.encode(row, room)
	return out, err
}

func (p Projection) encode(row ShownRow, room int) (out []byte, cut bool, err error) {
	p.Fields = slices.Clone(p.Fields)
	for i, f := range p.Fields {
		if slices.Contains(row.unmasked, f.Column) {
			p.Fields[i] = f.Unmasked()
		} else if slices.Contains(row.excerpts, f.Column) {
			p.Fields[i] = new(*f)
			p.Fields[i].Type = value.Type{Kind: value.Text}
		}
	}
	return p.appendFitted(nil, p.Cells(row), room)
}
