package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

func (l *linter) checkFields(e *manifest.Entity, t *schema.Table) {
	db := l.databases[e.Connection]
	for _, f := range e.Fields {
		path := e.FieldPath(f)
		c := l.column(path+".name", t, f.Name)
		if c != nil && (c.Known || f.Type.Form != nil) {
			l.checkType(path+".type", f, c, db.looseTypes)
		}
		if c != nil {
			l.checkContents(e, t, f, c)
		}
		if f.References == "" {
			continue
		}
		if parent := db.Table(f.RefTable); parent == nil {
			l.fail(path+".references", "", "The database has no table %s.%s", names.Quote(f.RefTable), l.tableHint(db, f.RefTable))
		} else if parent.Unreadable == "" {
			if target := l.column(path+".references", parent, f.RefColumn); target != nil {
				l.checkTarget(e, f, parent, target)
			}
		}
	}
}

func (l *linter) checkType(path string, f *manifest.Field, c *catalog.Column, loose bool) {
	fix := `"type": ` + names.Quote(c.Declared)
	switch {
	case !isSound(f.Type, c.Type, loose) && f.Type.Form != nil:
		l.fail(path, "", "%s is stored as %s, which its column, %s, cannot hold.", names.Quote(f.Name), cmp.Or(f.Type.Form.Name, f.Type.Carrier().Kind.String()), c.Declared)
	case !isSound(f.Type, c.Type, loose) && f.Declared == "":
		if f.Expose {
			l.warn(path, fix, "%s has no type, so it is read as text, but its column is %s.", names.Quote(f.Name), c.Declared)
		}
	case !isSound(f.Type, c.Type, loose):
		l.fail(path, fix, "%s is declared %s, but its column is %s.", names.Quote(f.Name), f.Declared, c.Declared)
	case isWider(f.Type, c.Type):
		severity := manifest.SeverityError
		if loose { // the database keeps the value all the same
			severity = manifest.SeverityWarning
		}
		l.add(severity, path, fix, "%s is declared %s, which takes more than its column, %s.", names.Quote(f.Name), f.Declared, c.Declared)
	}
}

// Fits reports whether lint finds no fault with a field's type, on a column of the database at dsn.
func Fits(f *manifest.Field, c *catalog.Column, dsn string) bool {
	l := &linter{m: &manifest.Manifest{}}
	if c.Known || f.Type.Form != nil {
		l.checkType("", f, c, gateway.HasLooseTypes(dsn))
	}
	return len(l.findings) == 0
}

// looseKinds holds, for a column's kind, the others that it can carry where types are loose.
var looseKinds = map[value.Kind][]value.Kind{
	value.Text:     {value.Date, value.Time, value.DateTime, value.Instant, value.JSON, value.Array, value.Decimal},
	value.Integer:  {value.Boolean},
	value.Float:    {value.Decimal},
	value.Decimal:  {value.Float, value.Boolean},
	value.Date:     {value.Text, value.DateTime, value.Instant},
	value.DateTime: {value.Text, value.Date, value.Instant},
	value.Instant:  {value.Text, value.Date, value.DateTime},
	value.Time:     {value.Text},
	value.JSON:     {value.Text, value.Array},
}

// isSound reports whether values of the declared type go in and out of a column unchanged.
func isSound(declared, column value.Type, loose bool) bool {
	either := func(a, b value.Kind) bool {
		return declared.Kind == a && column.Kind == b || declared.Kind == b && column.Kind == a
	}
	switch {
	case declared.Form != nil:
		return declared.Form.Fits(column, loose)
	case declared.Kind == column.Kind, either(value.Text, value.UUID), declared.Kind == value.Integer && column.Kind == value.Boolean:
		return true
	case declared.Kind == value.Integer && column.Kind == value.Text: // as an import of a CSV file leaves it
		return loose && column.Length == 0
	case either(value.Integer, value.Decimal):
		return declared.Scale == 0 && column.Scale == 0
	}
	return loose && slices.Contains(looseKinds[column.Kind], declared.Kind)
}

// isWider reports whether a declared limit lies beyond the column's.
func isWider(declared, column value.Type) bool {
	if declared.Precision > 0 && column.Precision > 0 {
		return declared.Scale > column.Scale || declared.Precision-declared.Scale > column.Precision-column.Scale
	}
	return column.Length > 0 && declared.Length > column.Length
}

func (l *linter) checkKey(e *manifest.Entity, t *schema.Table) {
	var columns []*catalog.Column
	for _, f := range e.Key {
		c := t.Column(f.Name)
		if c == nil {
			return
		}
		columns = append(columns, c)
	}
	marked, key := columnNames(columns), columnNames(t.Table.Key)
	switch {
	case len(marked) == 0:
	case len(key) == 0 || t.KeyIsIndex:
		if !t.View && len(t.Key) == 0 {
			l.warn(e.FieldPath(e.Key[0])+".pk", "", "The table %s has no primary key, so %s may name several rows.", names.Quote(t.Name), quoteAll(marked))
		}
	case !slices.Equal(slices.Sorted(slices.Values(marked)), slices.Sorted(slices.Values(key))):
		l.fail(e.FieldPath(e.Key[0])+".pk", `Set "pk": true on `+quoteAll(key)+", and on no other field.",
			"The manifest's key is %s, but the primary key of %s is %s.", quoteAll(marked), names.Quote(t.Name), quoteAll(key))
	}
}

// checkQueries checks the fixed filters and order of an entity's saved queries. t may be nil.
func (l *linter) checkQueries(e *manifest.Entity, t *schema.Table) {
	typeOf := func(path, name string) (value.Type, bool) {
		if f := e.Field(name); f != nil {
			return f.Type, true
		}
		if t != nil {
			if c := l.column(path, t, name); c != nil {
				return c.Type, true
			}
		}
		return value.Type{}, false
	}
	for _, tool := range e.Tools {
		if tool.Query == nil {
			continue
		}
		for i, filter := range tool.Query.Filters {
			path := fmt.Sprintf("%s.query.filters[%d]", tool.Path(), i)
			kind, known := typeOf(path, filter.Column)
			if filter.Op.IsPattern() || !known {
				continue
			}
			for _, raw := range filter.Values {
				if _, err := kind.Loose().Decode(raw); err != nil {
					l.fail(path, "", "The filter's value %s is refused: %s %v.", names.Quote(value.Literal(raw)), names.Quote(filter.Column), err)
				}
			}
		}
		sorts, _ := manifest.ParseOrder(tool.Query.Order) // a malformed order has closed the tool
		for _, sort := range sorts {
			typeOf(tool.Path()+".query.order", sort.Name)
		}
	}
}
