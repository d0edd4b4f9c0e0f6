package gateway

import (
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// assignments are the stored values that a write gives to columns.
type assignments struct {
	columns []*catalog.Column
	values  []value.Value
}

func (a *assignments) set(column *catalog.Column, v value.Value) {
	if i := slices.Index(a.columns, column); i >= 0 {
		a.values[i] = v
		return
	}
	a.columns, a.values = append(a.columns, column), append(a.values, v)
}

func (a *assignments) has(column *catalog.Column) bool { return slices.Contains(a.columns, column) }

// over returns row, which has a cell for each column of the table, as the assignments leave it.
func (a *assignments) over(row []value.Value) []value.Value {
	row = slices.Clone(row)
	for i, column := range a.columns {
		row[column.Index] = a.values[i]
	}
	return row
}

// draft gathers a write's values, and everything that is wrong with them.
type draft struct {
	selection
	assignments
	// fixed are the columns that the agent may not choose, with the reason.
	fixed map[*catalog.Column]string
	// named are the fields that the agent gave, rightly or not.
	named []*field
}

// newDraft starts a write to the source.
func (src *source) newDraft() (*draft, error) {
	if src.table.Unwritable != "" {
		return nil, refuse("%q cannot be written: %s.", src.entity.Table, src.table.Unwritable)
	}
	d := &draft{selection: selection{source: src}, fixed: map[*catalog.Column]string{}}
	for _, stamp := range src.rows.Stamps {
		x, err := src.column(stamp.Column)
		if err != nil {
			return nil, err
		}
		d.fixed[x.Column] = "says whose the row is, so Postern sets it and no argument can"
	}
	if src.deleted != nil {
		d.fixed[src.deleted.Column] = "marks deleted rows, so only the delete tool sets it"
	}
	for i := range src.fields {
		if f := &src.fields[i]; f.Column != nil && (f.spec.ReadOnly || f.Column.Generated) {
			d.fixed[f.Column] = "is read-only"
		}
	}
	return d, nil
}

// assign reads the agent's values. current is what each column would hold without them: repeating
// that is no fault, even in a fixed column, so that a row which was read can be sent back.
func (d *draft) assign(args []Arg, current []value.Value, controls []string, nullAdvice string) {
	args = slices.DeleteFunc(slices.Clone(args), func(arg Arg) bool {
		_, err := d.field(arg.Name, controls...)
		return !d.ok(err)
	})
	for _, arg := range d.c.present(args, nullAdvice) {
		f, _ := d.field(arg.Name)
		d.named = append(d.named, f)
		v, err := f.decode(arg)
		reason, fixed := d.fixed[f.Column]
		switch {
		case fixed && (err != nil || !f.Clear || v.String() != current[f.Column.Index].String()):
			d.faults.Add("%q %s. Leave it out.", f.name, reason)
		case !fixed && d.ok(err):
			d.set(f.Column, v)
		}
	}
}

// decode returns the value to store for an argument.
func (f *field) decode(arg Arg) (value.Value, error) {
	text := value.Literal(arg.Raw)
	if f.spec.Mask != manifest.MaskNone && policy.IsMasked(text) {
		return value.Value{}, refuse("%q was given a mask, which would overwrite the real value. Leave it out, or give the real value.", f.name)
	}
	if value.IsCut(text) {
		return value.Value{}, refuse("%q was given a value that was cut to fit a result, which would lose the rest. Leave it out.", f.name)
	}
	v, err := f.Type.Decode(arg.Raw)
	if err != nil {
		return v, refuse("%q %v.", f.name, err)
	}
	if choices := f.choices(); len(choices) > 0 && !slices.ContainsFunc(choices, func(choice string) bool {
		allowed, err := f.Type.Parse(choice)
		return err == nil && allowed == v
	}) {
		return v, refuse("%q must be one of %s.", f.name, quoteAll(choices))
	}
	if v, err = f.src.c.conn.Store(f.Operand, v); err != nil {
		return v, refuse("%q %v.", f.name, err)
	}
	return v, nil
}

// choices returns the values that a field is limited to, if any.
func (f *field) choices() []string {
	if len(f.spec.Enum) == 0 {
		return f.Column.Enum
	}
	choices := make([]string, len(f.spec.Enum))
	for i, choice := range f.spec.Enum {
		choices[i] = string(choice)
	}
	return choices
}

// storeText returns the stored form of a text that Postern itself supplies.
func (c *call) storeText(x db.Operand, text string) (value.Value, error) {
	v, err := x.Type.Parse(text)
	if err != nil {
		return v, err
	}
	return c.conn.Store(x, v)
}

// needsParent reports whether a NULL in the column would take a row out of the caller's scope.
func (d *draft) needsParent(column *catalog.Column) bool {
	return d.via != nil && d.via.to.filtered() && slices.Contains(d.via.ours, column)
}
