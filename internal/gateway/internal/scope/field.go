package scope

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// Field is a value that can go out to the caller: a visible field of a view, or a figure of an aggregate.
type Field struct {
	Name string // on the wire
	X    expr.Expr
	// Column is nil if the database has lost it, or for a figure that is no column's value.
	Column *catalog.Column
	Type   value.Type
	policy.Sight
	// UnmaskIf, unless nil, is the test for the rows in which its mask is lifted.
	UnmaskIf expr.Expr
	Spec     *manifest.Field
	View     *View
}

var figureSpec = &manifest.Field{}

// Figure returns the field of a computed value, which nothing masks.
func Figure(name string, x expr.Expr, t value.Type) *Field {
	return &Field{Name: name, X: x, Type: t, Sight: policy.Sight{Visible: true, Clear: true}, Spec: figureSpec}
}

func (v *View) bindFields() error {
	v.Fields = make([]Field, 0, len(v.Entity.Fields))
	nodes := make([]expr.Column, len(v.Entity.Fields))
	for i, spec := range v.Entity.Fields {
		sight := v.Access.Sight(spec)
		if !sight.Visible {
			continue
		}
		nodes[i] = expr.Column{Range: v.Range, Column: v.FieldColumns[i], As: spec.Type}
		f := Field{Name: spec.Wire, X: &nodes[i], Column: v.FieldColumns[i], Type: spec.Type, Sight: sight, Spec: spec, View: v}
		if f.Column != nil && (sight.Withheld || sight.Unmasks) {
			p := v.ownProbe()
			if sight.Withheld {
				nodes[i].ShownIf = p.Test(spec.ReadIf...)
				v.Access.noteReadRule(p, nodes[i].ShownIf, true)
			}
			if sight.Unmasks {
				f.UnmaskIf = p.Test(spec.UnmaskIf...)
				v.Access.noteReadRule(p, f.UnmaskIf, true)
			}
			if p.Err != nil {
				return p.Err
			}
		}
		v.Fields = append(v.Fields, f)
	}
	return nil
}

// Shown is Ref for a use whose outcome the caller learns. The column is NULL where its field's read_if fails.
func (v *View) Shown(column *catalog.Column) expr.Expr {
	x := &expr.Column{Range: v.Range, Column: column, As: v.TypeOf(column)}
	if spec := v.Entity.Column(column.Name); spec != nil && len(spec.ReadIf) > 0 {
		if test := v.ownProbe().Test(spec.ReadIf...); !expr.Is(test, true) {
			x.ShownIf = test
		}
	}
	return x
}

// Unmasked returns the field as it is in a row where UnmaskIf holds, and audits that.
func (f *Field) Unmasked() *Field {
	unmasked := *f
	unmasked.Mask, unmasked.Clear = manifest.MaskNone, true
	unmasked.AuditRead()
	return &unmasked
}

// Field returns the field that an agent names. A hidden field is as unknown as one that does not exist.
// others are further names that the agent may have meant.
func (v *View) Field(name string, others ...string) (*Field, error) {
	for i := range v.Fields {
		if f := &v.Fields[i]; f.Name == name {
			return f, f.Check()
		}
	}
	known := slices.Clone(others)
	for i := range v.Fields {
		known = append(known, v.Fields[i].Name)
	}
	hint := cmp.Or(names.Hint(name, known), " Call describe_resource to see the fields.")
	return nil, refusal.Invalid.Errorf("%s has no field %s.%s", v.Entity.Slug, names.Quote(name), hint)
}

// FieldsNamed returns the fields that a key of a tool's spec lists, but for those that read_if hides from the caller:
// NULL in every row, they tell none apart. The manifest closes a tool that lists one which is not exposed.
func (v *View) FieldsNamed(list manifest.Names) (fields []*Field, err error) {
	for _, name := range list {
		spec := v.Entity.Field(name)
		if !v.Access.Sight(spec).Visible {
			continue
		}
		f, err := v.Field(spec.Wire)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// FieldOf returns the visible field of a column, or nil.
func (v *View) FieldOf(column *catalog.Column) *Field {
	for i := range v.Fields {
		if v.Fields[i].Column == column {
			return &v.Fields[i]
		}
	}
	return nil
}

// Check refuses a field whose column is gone.
func (f *Field) Check() error {
	if f.Column == nil {
		return refusal.Setup.Errorf("The database no longer has the column of the field %q. Leave it out, and tell the user to run `postern lint` or `postern sync`.", f.Name)
	}
	return nil
}

// DroppedNote names the visible fields whose columns are gone, or is "".
func (v *View) DroppedNote() string {
	const most = 5
	var dropped []string
	for i := range v.Fields {
		if f := &v.Fields[i]; f.Column == nil {
			dropped = append(dropped, f.Name)
		}
	}
	list := names.QuoteAll(dropped[:min(len(dropped), most)])
	switch {
	case len(dropped) == 0:
		return ""
	case len(dropped) > most:
		list += " and more"
	}
	return "Left out of " + v.Entity.Slug + ", since the database no longer has the column: " + list + ". Tell the user to run `postern sync`."
}

// NoteDropped tells the agent the DroppedNote, if there is one.
func (v *View) NoteDropped() {
	if note := v.DroppedNote(); note != "" {
		v.Access.Note("%s", note)
	}
}

// Allow refuses a use that would tell the agent what a mask hides, or that not every database has.
func (f *Field) Allow(use string, equality bool) error {
	switch {
	case !f.Clear && f.Lookup && !equality:
		return refusal.Denied.Errorf("%q is masked, so it can only be matched exactly, with =.", f.Name)
	case !f.Clear && !f.Lookup:
		return refusal.Denied.Errorf("%q is masked, so you cannot %s by it.", f.Name, use)
	case !f.Type.Kind.IsOrdered() && !equality:
		return refusal.Invalid.Errorf("%q holds %s, so you cannot %s by it.", f.Name, f.Type.Kind, use)
	}
	f.AuditRead()
	return nil
}

// WithheldNote is the note of a result in which a field's read_if may have made a cell NULL.
const WithheldNote = "A null may be a value that is withheld from you."

// AuditRead notes that the caller is learning the field's values: for the audit trail if others see them masked,
// and for the agent if some are withheld.
func (f *Field) AuditRead() {
	if f.Clear && f.Spec.Mask != manifest.MaskNone {
		f.View.Access.Audit(state.Event{Kind: state.ClearRead, Table: f.View.Entity.Table})
	}
	if f.Withheld {
		f.View.Access.Note(WithheldNote)
	}
}

// Store returns what a column holds for a decoded value, or why it would change it. The error completes a
// sentence that starts with the field's name.
func (a *Access) Store(column *catalog.Column, as value.Type, decoded value.Value) (value.Value, error) {
	if as.Form != nil && !decoded.IsNull() {
		carried, err := as.Form.PackFor(column.Type, decoded)
		if err != nil {
			return carried, err
		}
		decoded = carried
	}
	return a.Dialect.Store(db.Operand{Column: column, Type: as.Carrier()}, decoded)
}

// MaskUnreadable treats every field but the key as masked if the caller may write a row and not read it, so that the
// write tells nothing of what it held. It reports whether that is so.
func (v *View) MaskUnreadable() bool {
	unreadable := !v.IsReadable()
	for i := range v.Fields {
		if f := &v.Fields[i]; unreadable && !f.Spec.PK {
			f.Clear = false
		}
	}
	return unreadable
}

// Timed is a column whose times a call works with, though it may hold them in any form.
type Timed struct {
	View *View
	X    *expr.Column
	Name string // as a refusal starts with it
}

// NoteTimed notes that the call compares a column of the view, or groups by a part of it.
func (v *View) NoteTimed(x expr.Expr, name string) {
	column, ok := x.(*expr.Column)
	isSame := func(t Timed) bool { return t.View == v && t.X.Column == column.Column }
	if ok && column.Column.Loose && column.As.Kind.IsCalendar() && column.As.Form == nil && !slices.ContainsFunc(v.Access.Timed, isSame) {
		v.Access.Timed = append(v.Access.Timed, Timed{v, column, name})
	}
}

// NoteTimed is the view's. What a mask hides is not looked at.
func (f *Field) NoteTimed() {
	if f.Clear {
		f.View.NoteTimed(f.X, names.Quote(f.Spec.Wire))
	}
}
