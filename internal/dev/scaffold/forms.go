package scaffold

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// Storage is how a column holds its values, as a field's keys say it. It has none of the values but a placeholder.
type Storage struct {
	Declared string
	Form     *value.Form
	NullAs   *manifest.Scalar
}

func storedAs(form *value.Form) Storage { return Storage{Declared: form.Kind.String(), Form: form} }

// Type returns the type of a field with these keys.
func (s Storage) Type() value.Type {
	t, _ := value.ParseType(s.Declared)
	if s.Form != nil {
		t = value.Type{Kind: s.Form.Kind, Form: s.Form}
	}
	if s.NullAs != nil {
		t.NullAs = new(t.Carrier().Marked(string(*s.NullAs)))
	}
	return t
}

// apply gives a field the keys.
func (s Storage) apply(f *manifest.Field) {
	f.Declared, f.NullAs, f.Type = s.Declared, s.NullAs, s.Type()
	if s.Form != nil {
		f.StoredAs, f.Enum = manifest.StoredAs(s.Form.Name), manifest.Enum{}
	}
}

// JSON returns the keys as they stand in a field.
func (s Storage) JSON() string {
	var f manifest.Field
	s.apply(&f)
	return strings.Join(*new(object).text("type", f.Declared).storage(&f), ", ")
}

func (o *object) storage(f *manifest.Field) *object {
	switch o.text("stored_as", string(f.StoredAs)); {
	case f.NullAs == nil:
		return o
	case *f.NullAs == "0":
		return o.raw("null_as", "0")
	}
	return o.raw("null_as", quote(string(*f.NullAs)))
}

// placeholders are what applications and spreadsheets write for no value.
var placeholders = []string{"", "0000-00-00 00:00:00", "0000-00-00", "0001-01-01 00:00:00+00:00", "NULL", "null", "None", `\N`, "N/A", "n/a", "NA", "-"}

// StorageOf chooses by a column's type, name and Sample, and else by what the application does elsewhere.
func (a *Application) StorageOf(t *catalog.Table, c *catalog.Column) Storage {
	plain := Storage{Declared: c.Declared}
	if !c.Known {
		plain.Declared = "text"
	}
	if form := cmp.Or(c.Geometry, a.uuidForm(t, c)); form != nil {
		return storedAs(form)
	}
	cells, placeholder := withoutPlaceholder(t, c)
	s, found := timeStorage(c, cells)
	switch kind := c.Type.Kind; {
	case found:
	case c.ChecksJSON && kind == value.Text:
		s = Storage{Declared: "json"}
	case kind.IsCalendar() && kind != value.Date && c.Loose && len(cells) == 0:
		s = a.usualTime(t, plain)
	case kind == value.Time && c.Loose:
		s = clockStorage(c, plain)
	case kind == value.Boolean:
		s = booleanStorage(c, cells, plain)
	case c.Loose && kind == value.Text && len(cells) > 0 && (!c.Known || isImported(t)):
		s = importedStorage(c, cells, plain)
	default:
		s = plain
	}
	if as := s.Type(); as.Kind != value.Text && s.NullAs == nil {
		s.NullAs = placeholder
	}
	if s.NullAs == nil && a.FrameworkOf(t) == WordPress && c.Type.Kind.IsNumber() && c.NotNull && wordPressParent().MatchString(c.Name) && !slices.Contains(t.Key, c) {
		s.NullAs = new(manifest.Scalar("0"))
	}
	return s
}

var wordPressParent = lazy.Regexp(`^(post_|comment_)?parent$`)

// withoutPlaceholder returns a column's sample without the one placeholder that it has, if it may hold any type.
func withoutPlaceholder(t *catalog.Table, c *catalog.Column) ([]value.Value, *manifest.Scalar) {
	for _, text := range placeholders {
		if at := slices.Index(c.Sample, value.String(text)); at >= 0 && c.Loose && c.Type.Kind.IsOrdered() && !slices.Contains(t.Key, c) {
			return slices.Delete(slices.Clone(c.Sample), at, at+1), new(manifest.Scalar(text))
		}
	}
	return c.Sample, nil
}

func all(cells []value.Value, holds func(value.Value) bool) bool {
	return !slices.ContainsFunc(cells, func(v value.Value) bool { return !holds(v) })
}

func matches(pattern string) func(value.Value) bool {
	compiled := lazy.Regexp(pattern)
	return func(v value.Value) bool { return v.Class() != value.ClassBytes && compiled().MatchString(v.String()) }
}

var (
	idName    = lazy.Regexp(`(^|_)(id|uuid|guid|uid)$`)
	isHexUUID = matches(`^[0-9a-f]{12}[1-8][0-9a-f]{3}[89ab][0-9a-f]{15}$`)
)

// keyBehind returns the column that c names through foreign keys, so that the two go out alike, and whether it holds ids.
func keyBehind(t *catalog.Table, c *catalog.Column) (_ *catalog.Table, _ *catalog.Column, isID bool) {
	for hops := 0; foreignKeyOf(t, c) != nil && hops < 8; hops++ {
		fk := foreignKeyOf(t, c)
		t, c = fk.Parent, fk.ParentColumns[0]
	}
	return t, c, idName().MatchString(names.Snake(c.Name)) || slices.Equal(t.Key, []*catalog.Column{c})
}

func mayHoldUUIDs(c *catalog.Column) bool {
	return c.Type.Length == 16 || c.Type.Length == 32 || c.Loose && (c.Type.Kind == value.Blob || c.Type.Kind == value.UUID)
}

func (a *Application) uuidForm(t *catalog.Table, c *catalog.Column) *value.Form {
	if form := binaryUUIDForm(t, c); form != nil || !mayHoldUUIDs(c) {
		return form
	}
	switch t, c, isID := keyBehind(t, c); {
	case c.Type.Kind == value.Blob:
	case a.FrameworkOf(t) == Django && strings.EqualFold(c.Declared, "char(32)") && all(c.Sample, value.Type{Form: value.HexUUID}.Holds),
		isID && len(c.Sample) > 0 && all(c.Sample, isHexUUID):
		return value.HexUUID
	}
	return nil
}

func binaryUUIDForm(t *catalog.Table, c *catalog.Column) *value.Form {
	if !mayHoldUUIDs(c) {
		return nil
	}
	_, c, isID := keyBehind(t, c)
	isBinary := func(v value.Value) bool { return v.Class() == value.ClassBytes && len(v.String()) == 16 }
	if fits := c.Type.Kind == value.Blob && c.Type.Length == 16 || c.Loose && len(c.Sample) > 0; !isID || !fits || !all(c.Sample, isBinary) {
		return nil
	}
	isSwapped := func(v value.Value) bool { return v.String()[0]>>4 == 1 && v.String()[8]>>6 == 2 } // of version 1
	if len(c.Sample) > 0 && all(c.Sample, isSwapped) && !all(c.Sample, func(v value.Value) bool {
		return v.String()[6]>>4 == c.Sample[0].String()[6]>>4 && v.String()[6]>>4 > 1
	}) {
		return value.SwappedUUID
	}
	return value.BinaryUUID
}

// layout tells a form of text by one of its values.
type layout struct {
	form  string
	match func(value.Value) bool
}

var clockLayouts = []layout{{"rails_time", matches(`^2000-01-01 \d\d:`)}, {"time_us", matches(`^\d\d:\d\d:\d\d\.000000$`)}}

// timeLayouts are in order: the first that a sample has is chosen.
var timeLayouts = []layout{
	{"go_time", matches(` [+-]\d{4} \S+`)},
	{"iso_ms", matches(`T[\d:]+\.\d{3}Z$`)},
	{"iso_ms_offset", matches(`T[\d:]+\.\d{3}[+-]\d\d:\d\d$`)},
	{"sql_ms_offset", matches(` [\d:]+\.\d{3} [+-]\d\d:\d\d$`)},
	{"sql_offset", matches(` [\d:.]+[+-]\d\d(:?\d\d)?$`)},
	{"timestamptz", matches(`:[\d.]+ ?([Zz]|[+-]\d\d(:?\d\d)?)$`)},
	{"iso_local", matches(`\dT\d`)},
	{"sql_us", matches(`:\d\d\.000000$`)},
}

var (
	timeName = lazy.Regexp(`(^|_)(at|on|time|timestamp|ts|date|datetime|created|updated|modified|deleted|expires|expiry|expiration|since|until|last_activity|last_login|last_seen|last_used|last_active)(_(ms|us|ns|utc|unix))?$|^time_?(created|modified)$`)
	isDay    = matches(`^\d{4}-\d\d-\d\d$`)
)

// timeStorage finds the times in a column by its cells.
func timeStorage(c *catalog.Column, cells []value.Value) (Storage, bool) {
	isText := func(v value.Value) bool { _, ok := value.StoredTime(v.String()); return ok && c.Loose }
	isZero := func(v value.Value) bool { return v.String() == "0" }
	kind, counts := c.Type.Kind, slices.DeleteFunc(slices.Clone(cells), func(v value.Value) bool { return isText(v) || isZero(v) })
	if len(counts) > 0 && (kind.IsCalendar() && c.Loose || (kind.IsNumber() || c.Loose && !c.Known) && timeName().MatchString(names.Snake(c.Name))) {
		form := countedForm(counts, c)
		if form == nil {
			return Storage{}, false
		}
		s := storedAs(form)
		// Among earlier times, as dates of birth are, 0 is one more.
		if slices.ContainsFunc(cells, isZero) && !slices.ContainsFunc(counts, func(v value.Value) bool { return strings.HasPrefix(v.String(), "-") }) {
			s.NullAs = new(manifest.Scalar("0"))
		}
		return s, true
	}
	if len(cells) == 0 || !all(cells, isText) || !kind.IsCalendar() && kind != value.Text {
		return Storage{}, false
	}
	for _, layout := range timeLayouts {
		if form := value.FormNamed(layout.form); slices.ContainsFunc(cells, layout.match) && form == nil {
			return Storage{Declared: layout.form}, true
		} else if slices.ContainsFunc(cells, layout.match) {
			return storedAs(form), true
		}
	}
	switch {
	case kind == value.Date && !all(cells, isDay) && slices.ContainsFunc(cells, isDay): // Laravel adds midnight to a date
		return storedAs(value.FormNamed("sql_local")), true
	case kind == value.Date && !all(cells, isDay), kind == value.Text && !slices.ContainsFunc(cells, isDay):
		return Storage{Declared: "datetime"}, true
	case kind == value.Text && all(cells, isDay):
		return Storage{Declared: "date"}, true
	}
	return Storage{}, false
}

// countedForm returns the form in which the most of some numbers are likely times, or nil. All must be, unless the column
// is declared as a time: there they may be long ago, and one may stand for the end of time.
func countedForm(counts []value.Value, c *catalog.Column) (best *value.Form) {
	from, to := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	candidates := []string{"unix_seconds", "unix_ms", "unix_us", "unix_ns"}
	if c.Loose {
		candidates = slices.Insert(candidates, 0, "julian_day")
	}
	most := len(counts) - 1
	if c.Type.Kind.IsCalendar() {
		from, to, most = from.AddDate(-150, 0, 0), to.AddDate(150, 0, 0), 0
	}
	for _, name := range candidates {
		form, likely := value.FormNamed(name), 0
		for _, v := range counts {
			decoded, _ := form.Unpack(v)
			at, _ := value.StoredTime(decoded.String())
			if at.After(from) && at.Before(to) && (at.Year() < 1969 || at.Year() > 1971) { // or it is a day of a spreadsheet, or a year
				likely++
			}
		}
		if likely > most && all(counts, value.Type{Form: form}.Holds) {
			best, most = form, likely
		}
	}
	return best
}

// clockStorage finds the form of a time of day.
func clockStorage(c *catalog.Column, plain Storage) Storage {
	for _, layout := range clockLayouts {
		if form := value.FormNamed(layout.form); slices.ContainsFunc(c.Sample, layout.match) {
			return storedAs(form)
		}
	}
	return plain
}

// usualTime returns the storage of a time column with no values: that of the database's others, or the framework's.
func (a *Application) usualTime(t *catalog.Table, plain Storage) Storage {
	if a == nil {
		return plain
	}
	if a.times == nil {
		a.times = &Storage{}
		for _, other := range a.live.Tables {
			for _, c := range other.Columns {
				if cells, _ := withoutPlaceholder(other, c); c.Type.Kind.IsCalendar() && c.Type.Kind != value.Date && a.times.Form == nil {
					s, _ := timeStorage(c, cells)
					a.times.Form = s.Form
				}
			}
		}
	}
	switch {
	case a.times.Form != nil:
		return storedAs(a.times.Form)
	case a.FrameworkOf(t) == Prisma:
		return storedAs(value.FormNamed("unix_ms"))
	}
	return plain
}

func booleanStorage(c *catalog.Column, cells []value.Value, plain Storage) Storage {
	if c.Loose && len(cells) == 0 {
		cells = []value.Value{value.String(strings.Trim(c.Default, `'"`))}
	}
	isBit := func(v value.Value) bool { return v.Class() == value.ClassInt && (v.Int() == 0 || v.Int() == 1) }
	switch form := wordForm(cells); {
	case form != nil && c.Loose && !all(cells, value.Type{Kind: value.Integer}.Holds) && (len(c.Sample) > 0 || strings.HasPrefix(c.Default, "'")):
		return storedAs(form)
	case !all(cells, isBit) && all(cells, func(v value.Value) bool { return v.Class() == value.ClassInt }):
		return Storage{Declared: "tinyint"}
	}
	return plain
}

// wordForm returns the form of booleans that holds all of some cells, or nil.
func wordForm(cells []value.Value) *value.Form {
	for _, form := range value.Forms {
		if form.Kind == value.Boolean && all(cells, value.Type{Form: form}.Holds) {
			return form
		}
	}
	return nil
}

// isImported reports whether a table looks like one that SQLite's .import has made, in which every column is TEXT.
func isImported(t *catalog.Table) bool {
	return !t.View && len(t.Key) == 0 && len(t.Columns) > 1 && !slices.ContainsFunc(t.Columns, func(c *catalog.Column) bool { return c.Declared != "text" })
}

var (
	codeName  = lazy.Regexp(`(^|_)(zip|zipcode|postal|postcode|phone|fax|mobile|code|sku|ean|isbn|ssn|version|pin)(_|$)`)
	isWhole   = matches(`^-?(0|[1-9]\d{0,17})$`)
	isDecimal = matches(`^-?(0|[1-9]\d*)(\.\d+)?$`)
)

// importedStorage types a column that has no type of its own, as in an import or a view.
func importedStorage(c *catalog.Column, cells []value.Value, plain Storage) Storage {
	isText := func(v value.Value) bool { return v.Class() == value.ClassText }
	switch form := wordForm(cells); {
	case codeName().MatchString(names.Snake(c.Name)) || !c.Known && slices.ContainsFunc(cells, isText): // where SQLite would not convert
		return plain
	case all(cells, isWhole) && all(cells, func(v value.Value) bool { return v.Class() != value.ClassReal }):
		return Storage{Declared: "integer"}
	case all(cells, isDecimal) && c.Known:
		return Storage{Declared: "decimal"}
	case all(cells, isDecimal):
		return Storage{Declared: "real"}
	case form != nil && form.Name == "true_false":
		return storedAs(form)
	}
	return plain
}
