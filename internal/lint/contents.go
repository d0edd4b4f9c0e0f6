package lint

import (
	"slices"
	"time"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// checkContents holds a field to its column's sample, and names none of the values.
func (l *linter) checkContents(e *manifest.Entity, t *schema.Table, f *manifest.Field, c *catalog.Column) {
	path, name := e.FieldPath(f), names.Quote(f.Name)
	if f.NullAs != nil && !c.Loose && !f.Type.Carrier().Holds(*f.Type.NullAs) {
		l.fail(path+".null_as", "", "The column of %s is %s, which cannot hold its null_as.", name, c.Declared)
	}
	if !f.Expose && t.SoftDelete != c || !f.HasType() || len(c.Sample) == 0 {
		return
	}
	holdsAll := func(as value.Type) bool {
		return !slices.ContainsFunc(c.Sample, func(v value.Value) bool { return !as.Holds(v) })
	}
	// ISO text sorts as text, unless its field has a zone or a form.
	better := scaffold.Recognize(l.databases[e.Connection].Catalog).StorageOf(t.Table, c)
	missorted := f.Type.Kind == value.DateTime && f.Type.Form == nil && (better.Type().Kind == value.Instant || better.Form != nil && !better.Form.Sorts)
	miswritten := f.Type.Kind == value.Boolean && f.Type.Form == nil && better.Form != nil
	counted := f.Type.Form != nil && f.Type.Form.Unit > 0
	miscounted := counted && better.Form != nil && better.Form.Unit > 0 && better.Form != f.Type.Form
	switch {
	case counted && !miscounted && slices.ContainsFunc(c.Sample, func(v value.Value) bool { return isOfCoarserUnit(f.Type, v) }):
		l.warn(path+".stored_as", "Mend those rows.", "%s holds counts that read as early 1970, and are likely in another unit than %s.", name, f.StoredAs)
	case holdsAll(f.Type) && !missorted && !miswritten && !miscounted:
	case f.Enum.Stored != nil:
		l.warn(path+".enum", "", "%s holds a value that has no label, and goes out as it is stored.", name)
	case holdsAll(better.Type()):
		l.fail(path+".type", better.JSON(), "%s is declared %s, and its column holds its values in another form.", name, f.TypeName())
	default:
		l.warn(path+".type", `Mend those rows, or name their form with "stored_as" or "null_as".`, "%s holds values that are no %s, and match no condition.", name, f.Type.Kind)
	}
}

// isOfCoarserUnit reports whether a count of time would be a recent one in a larger unit than its form's.
func isOfCoarserUnit(as value.Type, stored value.Value) bool {
	at, ok := value.StoredTime(as.Unpack(stored).String())
	return ok && as.Form.Unit < time.Second && stored.Class() == value.ClassInt && stored.Int() > 1e9 &&
		at.Before(time.Date(1970, time.March, 1, 0, 0, 0, 0, time.UTC)) && !at.Equal(at.Truncate(15*time.Minute)) // as a date of birth would
}
