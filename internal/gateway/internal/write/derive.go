package write

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/jsonsize"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// derivation is a field's new value in terms of its old one, which only the locked row can tell.
type derivation struct {
	field *scope.Field
	from  deriver
}

// deriver returns the text of a new value, given the JSON of the old one.
type deriver func(old []byte) (string, error)

// derive reads the fields of the argument increment or merge. They must be in the clear: what a derived value is
// refused for, or shown as, would tell of the old one.
func (d *draft) derive(argument string, args []scope.Arg, read func(*scope.Field, json.RawMessage) (deriver, error)) {
	for _, arg := range args {
		f, err := d.view.Field(arg.Name)
		if !d.ok(err) {
			continue
		}
		switch reason, fixed := d.fixed[f.Column]; {
		case fixed:
			d.addFault("%q %s. Leave it out of %s.", f.Name, reason, argument)
		case slices.Contains(d.named, f):
			d.addFault("%q is both given a value and named in %s. Choose one.", f.Name, argument)
		case !f.Clear:
			d.addFault("You cannot read %q in the clear, so %s cannot change it. Give it a value instead.", f.Name, argument)
		case value.IsAbsent(arg.Raw):
			d.view.Access.Present([]scope.Arg{arg}, clearAdvice)
		default:
			from, err := read(f, arg.Raw)
			if d.ok(err) {
				d.named, d.derived = append(d.named, f), append(d.derived, derivation{f, from})
			}
			if arg.Passed {
				d.volatile = append(d.volatile, f.Column)
			}
		}
	}
}

// increment adds an amount exactly. NULL counts as 0.
func increment(f *scope.Field, raw json.RawMessage) (deriver, error) {
	if !f.Type.Kind.IsNumber() {
		return nil, refusal.Invalid.Errorf("%q holds %s, and increment works only on numbers.", f.Name, f.Type.Kind)
	}
	// The amount is of the field's kind, but its range is not the sum's: an unsigned count can go down.
	given, err := value.Type{Kind: f.Type.Kind}.Decode(raw)
	if err != nil {
		return nil, refusal.Invalid.Errorf("The amount for %q %v.", f.Name, err)
	}
	amount, ok := value.ParseDecimal(given.String())
	if !ok {
		return nil, refusal.Invalid.Errorf("The amount for %q must be a finite number.", f.Name)
	}
	return func(old []byte) (string, error) {
		sum, isNumber := new(apd.Decimal), true
		if !value.IsAbsent(old) {
			sum, isNumber = value.ParseDecimal(value.Literal(old))
		}
		if !isNumber {
			return "", errors.New("holds no finite number")
		}
		_, err := apd.BaseContext.Add(sum, sum, amount)
		return sum.Text('f'), err
	}, nil
}

// merge applies an RFC 7386 patch. NULL counts as an empty object.
func merge(f *scope.Field, raw json.RawMessage) (deriver, error) {
	if f.Type.Kind != value.JSON {
		return nil, refusal.Invalid.Errorf("%q holds %s, and merge works only on json.", f.Name, f.Type.Kind)
	}
	patch, err := f.Type.Decode(raw)
	if err != nil {
		return nil, refusal.Invalid.Errorf("The patch for %q %v.", f.Name, err)
	}
	return func(old []byte) (string, error) {
		if jsonsize.TooDeep(old) {
			return "", value.ErrTooDeep
		}
		return string(value.MergePatch(old, patch.View())), nil
	}, nil
}

// deriveAll assigns what drafts derive from their rows, or notes why not. A withheld cell counts as NULL, until the
// field's rule refuses the write.
func (tx *Tx) deriveAll(v *scope.View, drafts []*draft) error {
	if len(drafts) == 0 || len(drafts[0].derived) == 0 {
		return nil
	}
	rows := make([]schema.Row, len(drafts))
	for i, d := range drafts {
		rows[i] = d.before
	}
	shown, err := tx.Show(v, rows...)
	if err != nil {
		return err
	}
	for i, d := range drafts {
		for _, derived := range d.derived {
			f := derived.field
			f.AuditRead()
			old, err := f.Type.Append(nil, shown[i].Cell(f))
			var text string
			if err == nil {
				text, err = derived.from(old)
			}
			if err != nil {
				d.addFault("%q %v, so no new value can be worked out from it.", f.Name, err)
				continue
			}
			if next, err := decode(f, scope.Arg{Raw: value.AppendString(nil, text)}); d.ok(err) {
				d.Assign(f.Column, next)
			}
		}
	}
	return nil
}
