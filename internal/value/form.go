package value

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// Form is how a field's values lie in a column of another type: a time as a number, say, or a label as its code.
// A "carried" value is a decoded one of the Carrier.
type Form struct {
	// Name is the manifest's stored_as. It is "" for labels.
	Name string
	// Kind is that of the field, and Carrier the type of what the column holds.
	Kind    Kind
	Carrier Type
	// Unit, unless 0, is what a time is counted in since 1970.
	Unit time.Duration
	// Labels, unless nil, are the values that have a name, as an enum's or a boolean's do.
	Labels []Label
	// Loose is set if only a column that may hold any type can have the form.
	Loose bool
	// Sorts is set for a time whose text is in order as it stands.
	Sorts bool

	pack   func(decoded Value) (carried Value, err error)
	unpack func(stored Value) (decoded Value, ok bool)
}

// Label is a decoded value with the carried ones that stand for it. The first is the one that is written.
type Label struct {
	Value   Value
	Carried []Value
}

// Forms lists those that have a name.
var Forms = []*Form{
	unixTime("unix_seconds", time.Second), unixTime("unix_ms", time.Millisecond), unixTime("unix_us", time.Microsecond), unixTime("unix_ns", time.Nanosecond),
	{Name: "julian_day", Kind: Instant, Carrier: Type{Kind: Float}, Loose: true, pack: packJulian, unpack: unpackJulian},
	textTime("go_time", Instant, "2006-01-02 15:04:05.999999999 -0700 MST"),
	textTime("sql_offset", Instant, "2006-01-02 15:04:05.999999999-07:00"),
	textTime("sql_ms_offset", Instant, "2006-01-02 15:04:05.000 -07:00"),
	textTime("iso_ms", Instant, "2006-01-02T15:04:05.000Z"),
	textTime("iso_ms_offset", Instant, "2006-01-02T15:04:05.000-07:00"),
	textTime("iso_local", DateTime, "2006-01-02T15:04:05.999999999"),
	textTime("sql_us", DateTime, "2006-01-02 15:04:05.000000"),
	textTime("sql_local", DateTime, layoutDateTime),
	clockTime("time_us", "", "15:04:05.000000"), clockTime("rails_time", railsDay, layoutTime),
	words("t_f", "t", "f"), words("y_n", "Y", "N"), words("yes_no", "yes", "no"), words("true_false", "true", "false", "t", "f"),
	BinaryUUID, SwappedUUID, HexUUID, EWKB, MySQLGeometry,
}

// FormNamed returns one of Forms, or nil.
func FormNamed(name string) *Form {
	if at := slices.IndexFunc(Forms, func(f *Form) bool { return f.Name == name }); at >= 0 {
		return Forms[at]
	}
	return nil
}

// Labelled returns the form of texts that stand for values of a type.
func Labelled(carrier Type, labels []Label) *Form {
	return &Form{Kind: Text, Carrier: carrier, Labels: labels}
}

// Equal reports whether two forms, which may be nil, are one, or have the same labels for the same values.
func (f *Form) Equal(other *Form) bool {
	if f == other || f == nil || other == nil {
		return f == other
	}
	return f.Labels != nil && f.Carrier.Kind == other.Carrier.Kind && slices.EqualFunc(f.Labels, other.Labels, func(a, b Label) bool {
		return a.Value == b.Value && slices.Equal(a.Carried, b.Carried)
	})
}

// words returns a form of booleans from pairs of words for true and false. The first pair is written.
func words(name string, pairs ...string) *Form {
	labels := []Label{{Value: Bool(false)}, {Value: Bool(true)}}
	for i, word := range pairs {
		l := &labels[1-i%2]
		for _, text := range []string{word, strings.ToLower(word), strings.ToUpper(word), strings.ToUpper(word[:1]) + word[1:], l.Value.String()} {
			if !slices.Contains(l.Carried, String(text)) {
				l.Carried = append(l.Carried, String(text))
			}
		}
	}
	return &Form{Name: name, Kind: Boolean, Labels: labels}
}

// ErrInexact is Pack's error for a value with more digits than the form keeps. It comes with the nearest one below.
var ErrInexact = errors.New("cannot be stored exactly: its column keeps fewer digits of a second; round it yourself")

// Pack returns the carried value of a decoded one. An error completes a sentence that starts with the field's name.
func (f *Form) Pack(decoded Value) (Value, error) {
	if f.pack != nil {
		return f.pack(decoded)
	}
	if at := slices.IndexFunc(f.Labels, func(l Label) bool { return l.Value == decoded }); at >= 0 {
		return f.Labels[at].Carried[0], nil
	}
	carried, err := f.Carrier.Loose().Parse(decoded.String()) // which went out so, for want of a label
	if err != nil || f.Kind == Boolean {
		return Value{}, errors.New("must be one of " + f.labelNames())
	}
	return carried, nil
}

// PackFor is Pack for a column of some type. One that keeps fractions takes those of a count of time.
func (f *Form) PackFor(column Type, decoded Value) (Value, error) {
	carried, err := f.Pack(decoded)
	if f.Unit > 0 && errors.Is(err, ErrInexact) && (column.Kind == Float || column.Kind == Decimal) {
		return withFraction(carried.Int(), decoded, f.Unit, column)
	}
	return carried, err
}

func (f *Form) labelNames() string {
	var text []byte
	for _, l := range f.Labels {
		text = append(AppendString(text, l.Value.String()), ", "...)
	}
	return strings.TrimSuffix(string(text), ", ")
}

// Unpack returns the decoded value of a stored one. For one that is not in the form it returns that, and false.
func (f *Form) Unpack(stored Value) (Value, bool) {
	if stored.IsNull() || stored.class == ClassDigest {
		return stored, true
	}
	if f.unpack != nil {
		if decoded, ok := f.unpack(stored); ok {
			return decoded, true
		}
		return stored, false
	}
	for _, l := range f.Labels {
		if slices.ContainsFunc(l.Carried, func(carried Value) bool { return isSameAs(carried, stored, f.Carrier.Kind) }) {
			return l.Value, true
		}
	}
	return stored, false
}

// isSameAs reports whether a stored value is one that the manifest gives, however the database spells it.
func isSameAs(given, stored Value, kind Kind) bool {
	a, b := given.String(), stored.String()
	switch {
	case stored.IsNull() || given.class != stored.class && stored.class >= ClassBytes:
		return false
	case a == b:
		return true
	case kind.IsNumber():
		return IsNumeral(a) && IsNumeral(b) && SameNumber(a, b)
	}
	return false
}

// Carrier returns the type of what a column of this type holds, which has no form and no NullAs.
func (t Type) Carrier() Type {
	if t.Form != nil {
		return t.Form.Carrier
	}
	t.NullAs = nil
	return t
}

// IsNone reports whether a stored value is NULL, or stands for it.
func (t Type) IsNone(stored Value) bool {
	return stored.IsNull() || t.NullAs != nil && isSameAs(*t.NullAs, stored, t.Carrier().Kind)
}

// Unpack returns what a stored value means. One that is not in the type's form stays as it is.
func (t Type) Unpack(stored Value) Value {
	if t.NullAs != nil && t.IsNone(stored) {
		return Value{}
	}
	if t.Form != nil {
		stored, _ = t.Form.Unpack(stored)
	}
	return stored
}

// Holds reports whether a stored value is one of the type's, or none.
func (t Type) Holds(stored Value) bool {
	switch text := stored.String(); {
	case t.IsNone(stored):
		return true
	case t.Form != nil:
		_, ok := t.Form.Unpack(stored)
		return ok
	case t.Kind == Blob || stored.class == ClassBytes:
		return t.Kind == Blob
	case t.Kind.IsCalendar():
		_, ok := StoredTime(text)
		return ok || IsOddTime(text)
	case t.Kind.IsNumber():
		return stored.class != ClassText && t.Kind != Integer || IsNumeral(text) && (t.Kind != Integer || !strings.Contains(text, ".")) ||
			text == "NaN" || t.Kind != Integer && strings.TrimPrefix(text, "-") == "Infinity"
	case t.Kind == Boolean:
		_, ok := parseBool(text)
		return ok
	case t.Kind == UUID:
		return uuidForm().MatchString(text)
	}
	return true
}

// Marked returns the value that a manifest's text names in a column of the type, whether or not it is of that type.
func (t Type) Marked(text string) Value {
	if t.Kind == Text || t.Kind.IsCalendar() {
		return String(text)
	}
	if v, err := t.Loose().Parse(text); err == nil {
		return v
	}
	return String(text)
}

// None returns what is stored for no value.
func (t Type) None() Value { return *cmp.Or(t.NullAs, &Value{}) }

// Fits reports whether a column of a type can hold the form. A loose one may hold any type.
func (f *Form) Fits(column Type, loose bool) bool {
	switch carrier := f.Carrier.Kind; {
	case f.Kind == Text && f.Labels == nil: // a geometry, whose column's type Postern reads as text
		return !loose && column.Kind == Text
	case loose || f.Loose:
		return loose
	case f.Labels != nil && column.Kind == Text:
		return true
	default:
		return carrier == column.Kind || carrier.IsNumber() && (column.Kind.IsNumber() || column.Kind == Boolean && f.Unit == 0)
	}
}
