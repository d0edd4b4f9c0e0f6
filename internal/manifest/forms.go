package manifest

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/tailscale/hujson"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// StoredAs is the name of one of [value.Forms], or "".
type StoredAs string

func formNames() (list []string) {
	for _, form := range value.Forms {
		list = append(list, form.Name)
	}
	return list
}

// Enum is the values that a field is limited to. The file has a list of them, or an object of labels and stored values.
type Enum struct {
	Choices []Scalar
	// Stored, unless nil, holds what stands in the column for each choice.
	Stored []Scalar
}

// Texts returns the choices.
func (e Enum) Texts() []string { return spell(e.Choices...) }

func (d *decoder) enum(v hujson.ValueTrimmed) (e Enum) {
	if v.Kind() != '{' {
		d.value(v, reflect.ValueOf(&e.Choices).Elem())
		return e
	}
	d.members(v, func(label string, v hujson.ValueTrimmed) {
		var stored Scalar
		d.value(v, reflect.ValueOf(&stored).Elem())
		e.Choices, e.Stored = append(e.Choices, Scalar(label)), append(e.Stored, stored)
	})
	return e
}

// TypeName returns the type that an agent is told of.
func (f *Field) TypeName() string {
	if f.Type.Form != nil {
		return f.Type.Kind.String()
	}
	return cmp.Or(f.Declared, "text")
}

// HasType reports whether the field says what its values are, and does not leave that to its column.
func (f *Field) HasType() bool { return f.Declared != "" || f.Type.Form != nil || f.Type.NullAs != nil }

// storedForm completes f.Type by stored_as, an enum's stored values and null_as.
func (l *loader) storedForm(e *Entity, f *Field) {
	path, declared := e.FieldPath(f), f.Type
	form := value.FormNamed(string(f.StoredAs))
	switch {
	case form != nil && f.Enum.Stored != nil:
		l.fail(path+".enum", "A field with stored_as cannot have an enum of labels and stored values too.")
	case f.Enum.Stored != nil:
		form = l.labels(path+".enum", f)
	case form != nil && !suits(declared, form):
		l.fail(path+".stored_as", "%s is a way to store a %s, and this field is %s.", f.StoredAs, form.Kind, f.Declared)
	}
	if form != nil && form.Kind == value.Boolean && !slices.ContainsFunc(f.Enum.Texts(), func(choice string) bool {
		return !value.Type{Form: form}.Holds(value.String(choice))
	}) && len(f.Enum.Choices) > 1 {
		f.Enum = Enum{} // it lists the column's own words, as of an ENUM('Y', 'N')
	}
	if form != nil {
		f.Type = value.Type{Kind: form.Kind, Form: form, Zone: declared.Zone}
		if form.Kind == value.Instant {
			f.Type.Zone = cmp.Or(declared.Zone, time.UTC)
		}
	}
	if f.NullAs == nil {
		return
	}
	f.Type.NullAs = new(f.Type.Carrier().Marked(string(*f.NullAs)))
	if f.PK || !f.Type.Carrier().Kind.IsOrdered() {
		l.fail(path+".null_as", "A key cannot have null_as, and nor can json, an array or bytes.")
	}
}

// suits reports whether a declared type is what a form means, or what holds it.
func suits(declared value.Type, form *value.Form) bool {
	kind := declared.Kind
	return kind == form.Kind || kind == form.Carrier.Kind || kind == value.Text || form.Kind.IsCalendar() && (kind.IsCalendar() || kind.IsNumber() && form.Carrier.Kind.IsNumber())
}

// labels returns the form of an enum's labels. The field's type may be that of its stored values, or else text.
func (l *loader) labels(path string, f *Field) *value.Form {
	carrier := f.Type.Loose()
	isWhole := func(stored Scalar) bool {
		whole, err := value.Type{Kind: value.Integer}.Parse(string(stored))
		return err == nil && whole.String() == string(stored)
	}
	if (carrier.Kind == value.Boolean || carrier.Kind == value.Text) && !slices.ContainsFunc(f.Enum.Stored, func(s Scalar) bool { return !isWhole(s) }) {
		carrier = value.Type{Kind: value.Integer}
	}
	var labels []value.Label
	for i, choice := range f.Enum.Choices {
		carried, err := carrier.Parse(string(f.Enum.Stored[i]))
		switch {
		case err != nil:
			l.fail(JSONPath(path, string(choice)), "The stored value %v.", err)
		case slices.ContainsFunc(labels, func(other value.Label) bool { return other.Carried[0] == carried }):
			l.fail(JSONPath(path, string(choice)), "Another label has the stored value of %s.", names.Quote(string(choice)))
		}
		labels = append(labels, value.Label{Value: value.String(string(choice)), Carried: []value.Value{carried}})
	}
	if !carrier.Kind.IsOrdered() || carrier.Kind.IsCalendar() {
		l.fail(path, "Labels stand for numbers, booleans or text, and this field is %s.", f.Declared)
	}
	return value.Labelled(carrier, labels)
}
