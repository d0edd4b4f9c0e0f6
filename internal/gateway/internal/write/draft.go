package write

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// form is what a caller may write to a table.
type form struct {
	view *scope.View
	// fixed are the columns that the agent may not choose, with the reason.
	fixed map[*catalog.Column]string
	// stamps say whose a new row is, unless an argument does.
	stamps expr.Assignments
}

func newForm(v *scope.View) (*form, error) {
	if err := CheckWritable(v); err != nil {
		return nil, err
	}
	v.NoteDropped()
	f := &form{view: v, fixed: map[*catalog.Column]string{}}
	for _, stamp := range v.Rule.Stamps {
		column, err := v.Require(stamp.Column)
		if err != nil {
			return nil, err
		}
		if !policy.IsArgument(v.Entity, stamp) {
			f.fixed[column] = "says whose the row is, so Postern sets it and no argument can"
		}
	}
	if v.SoftDelete != nil {
		f.fixed[v.SoftDelete] = "marks deleted rows, so only the delete tool sets it"
	}
	for i := range v.Fields {
		switch field := &v.Fields[i]; {
		case field.Column == nil:
		case field.Spec.IsServerSet():
			f.fixed[field.Column] = "is set by the server"
		case field.Spec.ReadOnly || field.Column.Generated:
			f.fixed[field.Column] = "is read-only"
		}
	}
	return f, nil
}

// CheckWritable refuses a table whose changes could not be recorded.
func CheckWritable(v *scope.View) error { return checkEvent(v, v.Table.Table) }

// checkEvent refuses statements on the view's table, or on an heir of it, that could not be recorded.
func checkEvent(v *scope.View, t *catalog.Table, events ...catalog.Event) error {
	if why := t.Prevents(events...); why != "" {
		return refusal.Setup.Errorf("%q cannot be written: %s.", v.Entity.Table, why)
	}
	return nil
}

// needsParent reports whether a NULL in the column would take a row out of the caller's scope.
func (f *form) needsParent(column *catalog.Column) bool {
	return f.view.ParentFiltered() && slices.Contains(f.view.ViaKey.Columns, column)
}

// draft is one row's values, and what is wrong with them. Its faults are told only with those that the database
// finds, so that the agent can mend them all at once.
type draft struct {
	*form
	expr.Assignments
	before  schema.Row // locked; nil for a new row
	number  int        // among a request's rows, from 1
	derived []derivation
	named   []*scope.Field // that the agent gave, rightly or not
	cleared []*scope.Field
	faults  []fault
	// volatile are the columns whose values came from the clock, from chance or from an earlier step.
	volatile []*catalog.Column
}

// fault is a sentence on an argument.
type fault struct {
	text string
	// If column is set, there is no fault where it holds given already, so that a row which was read can be sent back.
	column *catalog.Column
	given  value.Value
}

func (d *draft) addFault(format string, args ...any) {
	d.faults = append(d.faults, fault{text: fmt.Sprintf(format, args...)})
}

func (d *draft) ok(err error) bool {
	if err != nil {
		d.addFault("%v", err)
	}
	return err == nil
}

// faultsIn returns the faults, given the row as it is, or as it is made without the agent's values.
func (d *draft) faultsIn(current schema.Row) (faults refusal.Faults) {
	for _, f := range d.faults {
		if f.column == nil || current == nil || f.given.String() != current[f.column.Index].String() {
			faults = append(faults, f.text)
		}
	}
	return faults
}

// on returns a copy of the draft for a locked row.
func (d *draft) on(row schema.Row) *draft {
	own := *d
	own.before, own.Values = row, slices.Clone(d.Values)
	own.Columns, own.faults, own.volatile = slices.Clip(d.Columns), slices.Clip(d.faults), slices.Clip(d.volatile)
	return &own
}

// after returns the row as the assignments leave it.
func (d *draft) after() schema.Row {
	if d.before == nil {
		return d.view.NewRow(d.Columns, d.Values)
	}
	return schema.With(d.before, d.Columns, d.Values)
}

// intent returns what the draft does. A value that the caller sees, and sends back, sets nothing;
// nor does one that a new row is stamped with anyway.
func (d *draft) intent() Intent {
	in := Intent{Before: d.before, After: d.after(), Assigned: d.Columns}
	for _, f := range slices.Concat(d.named, d.cleared) {
		sentBack := d.before != nil && IsUnchanged(f, d.before, in.After)
		if at := slices.Index(d.stamps.Columns, f.Column); at >= 0 {
			sentBack = isSame(f.Type, d.stamps.Values[at], in.After[f.Column.Index])
		}
		if _, fixed := d.fixed[f.Column]; !fixed && !sentBack {
			in.Chosen = append(in.Chosen, f.Column)
		}
	}
	return in
}

// IsUnchanged reports whether the caller can see for themselves that a field is the same in two rows.
func IsUnchanged(f *scope.Field, before, after schema.Row) bool {
	return f.IsPlain() && isSame(f.Type, before[f.Column.Index], after[f.Column.Index])
}

// isSame reports whether two stored values are one, however each is spelled.
func isSame(t value.Type, a, b value.Value) bool {
	x, xErr := t.Append(nil, a)
	y, yErr := t.Append(nil, b)
	return a == b || xErr == nil && yErr == nil && a.Class() != value.ClassBytes && bytes.Equal(x, y)
}

// assign reads the agent's values.
func (d *draft) assign(args []scope.Arg, others []string, nullAdvice string) {
	args = slices.DeleteFunc(slices.Clone(args), func(arg scope.Arg) bool {
		_, err := d.view.Field(arg.Name, others...)
		return !d.ok(err)
	})
	for _, arg := range d.view.Access.Present(args, nullAdvice) {
		f, _ := d.view.Field(arg.Name)
		d.named = append(d.named, f)
		v, err := decode(f, arg)
		switch reason, fixed := d.fixed[f.Column]; {
		case fixed && err == nil && f.IsPlain():
			d.faults = append(d.faults, fault{text: fmt.Sprintf("%q %s. Leave it out.", f.Name, reason), column: f.Column, given: v})
		case fixed:
			d.addFault("%q %s. Leave it out.", f.Name, reason)
		case d.ok(err):
			d.Assign(f.Column, v)
		}
		if arg.Passed {
			d.volatile = append(d.volatile, f.Column)
		}
	}
}

// decode returns the value to store for an argument.
func decode(f *scope.Field, arg scope.Arg) (value.Value, error) {
	text, invalid := value.Literal(arg.Raw), refusal.Invalid.Errorf
	if f.Spec.Mask != manifest.MaskNone && policy.IsMasked(text) {
		return value.Value{}, invalid("%q was given a mask, which would overwrite the real value. Leave it out, or give the real value.", f.Name)
	}
	if value.IsCut(text) {
		return value.Value{}, invalid("%q was given a value that was cut to fit a result, which would lose the rest. Leave it out.", f.Name)
	}
	v, err := f.Type.Decode(arg.Raw)
	if err != nil {
		return v, invalid("%q %v.", f.Name, err)
	}
	isGiven := func(choice string) bool {
		allowed, err := f.Type.Parse(choice)
		return err == nil && allowed == v
	}
	if choices := choicesOf(f); len(choices) > 0 && !slices.ContainsFunc(choices, isGiven) {
		return v, invalid("%q must be one of %s.", f.Name, names.QuoteAll(choices))
	}
	v, err = f.View.Access.Store(f.Column, f.Type, v)
	if err != nil {
		return v, invalid("%q %v.", f.Name, err)
	}
	return v, nil
}

// choicesOf returns the values that a field is limited to, if any.
func choicesOf(f *scope.Field) []string {
	if len(f.Spec.Enum.Choices) == 0 && f.Type.Form == nil {
		return f.Column.Enum
	}
	return f.Spec.Enum.Texts()
}

// storeText returns the stored form of a text that Postern itself supplies.
func storeText(v *scope.View, column *catalog.Column, text string) (value.Value, error) {
	decoded, err := v.TypeOf(column).Parse(text)
	if err != nil {
		return decoded, err
	}
	return v.Access.Store(column, v.TypeOf(column), decoded)
}
