package generate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/dsn"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Field is a column of a new table, as the agent describes it.
type Field struct {
	Name, Type           string
	References           string // a table of the manifest, with or without ".key"
	PK, Required, Unique bool
}

// MaxFields is the most fields in a request.
const MaxFields = 200

// Types tells an agent which types a Field may have.
const Types = "integer, text, varchar(N), decimal(P,S), float, boolean, date, time, datetime, uuid, json or blob"

var (
	// plainTypes maps each spelling to the one that is declared.
	plainTypes = map[string]string{
		"integer": "integer", "int": "integer", "bigint": "integer", "text": "text", "string": "text", "varchar": "text",
		"decimal": "decimal", "float": "real", "real": "real", "double": "real", "boolean": "boolean", "bool": "boolean",
		"date": "date", "time": "time", "datetime": "datetime", "timestamp": "datetime", "uuid": "uuid", "json": "json", "blob": "blob",
	}
	varcharType = lazy.Regexp(`^varchar ?\( ?([1-9]\d{0,5}) ?\)$`)
	decimalType = lazy.Regexp(`^(?:decimal|numeric) ?\( ?([1-9]\d?) ?(?:, ?(\d\d?) ?)?\)$`)
	identifier  = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)
	classPath   = lazy.Regexp(`^\\?(?:\w+\\)*[A-Z][A-Za-z0-9]*$`)
)

const identifierRule = "a letter, then up to 62 letters, digits and underscores"

// declare returns the type to declare, which holds none of the agent's text, or "" for an unknown one.
func declare(spelled string) string {
	spelled = strings.ToLower(strings.TrimSpace(spelled))
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // no digits are 0
		return n
	}
	if size := varcharType().FindStringSubmatch(spelled); size != nil {
		return fmt.Sprintf("varchar(%d)", number(size[1]))
	}
	if size := decimalType().FindStringSubmatch(spelled); size != nil && number(size[2]) <= number(size[1]) {
		return fmt.Sprintf("decimal(%d,%d)", number(size[1]), number(size[2]))
	}
	return plainTypes[spelled]
}

// newTableName takes a table's name as it is, and turns a class's name into plural snake_case.
func (j *Job) newTableName() (string, error) {
	name, existing := j.Model, j.Catalog.Table(j.Model)
	if classPath().MatchString(j.Model) {
		name = names.Plural(names.Snake(className(j.Model)))
		if like := tablesLike(j.Catalog, j.Model); len(like) > 0 {
			existing = like[0]
		}
	}
	switch {
	case !identifier().MatchString(name):
		return "", badArgument("%s cannot name a new table. Use %s.", names.Quote(j.Model), identifierRule)
	case names.IsOwnTable(name) || strings.HasPrefix(strings.ToLower(name), "sqlite_"):
		return "", badArgument("%s starts as Postern's own tables or SQLite's do. Use another name.", names.Quote(name))
	case existing != nil:
		return "", refuse("The table %s already exists, and Postern never alters one. To add it as it is, call again with only model.", names.Quote(existing.Name))
	}
	return name, nil
}

// Design returns the table that the request describes, and which of its columns are unique.
func (j *Job) Design() (*catalog.Table, map[*catalog.Column]bool, error) {
	if dsn.SQLitePath(j.Manifest.DSNs[j.Manifest.Database]) == "" {
		return nil, nil, refuse("Postern creates tables only on SQLite. Create it with one of the application's migrations, and call again without fields.")
	}
	name, err := j.newTableName()
	if err != nil {
		return nil, nil, err
	}
	t, unique := &catalog.Table{Name: name}, map[*catalog.Column]bool{}
	var faults refusal.Faults
	seen := map[string]bool{}
	for i, f := range withKey(j.Fields) {
		c := &catalog.Column{Name: f.Name, Index: i, Declared: declare(f.Type), NotNull: f.Required || f.PK}
		c.Type, c.Known = value.ParseType(c.Declared)
		switch folded := strings.ToLower(f.Name); {
		case !identifier().MatchString(f.Name):
			faults.Add("%s cannot name a column. Use %s.", names.Quote(f.Name), identifierRule)
		case seen[folded]:
			faults.Add("The field %s is given twice.", names.Quote(f.Name))
		case c.Declared == "":
			faults.Add("The field %s has the unknown type %s. Use %s.", names.Quote(f.Name), names.Quote(f.Type), Types)
		}
		seen[strings.ToLower(f.Name)], unique[c] = true, f.Unique
		t.Columns = append(t.Columns, c)
		if f.PK {
			t.Key = append(t.Key, c)
		}
		if f.Unique {
			t.AddIndex([]*catalog.Column{c}, true)
		}
		if f.References != "" {
			j.refer(t, c, f.References, &faults)
		}
	}
	if err := faults.Err(); err != nil {
		return nil, nil, badArgument("%v", err)
	}
	t.Key[0].Auto = len(t.Key) == 1 && t.Key[0].Type.Kind == value.Integer
	return t, unique, nil
}

// withKey makes id the key of fields that mark none, and adds it if need be.
func withKey(fields []Field) []Field {
	if slices.ContainsFunc(fields, func(f Field) bool { return f.PK }) {
		return fields
	}
	at := slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, "id") })
	if at < 0 {
		return append([]Field{{Name: "id", Type: "integer", PK: true}}, fields...)
	}
	fields = slices.Clone(fields)
	fields[at].PK = true
	return fields
}

// refer adds a foreign key. Since it will hold back deletes in the other table, that must be one the
// manifest has.
func (j *Job) refer(t *catalog.Table, c *catalog.Column, target string, faults *refusal.Faults) {
	table, column, _ := strings.Cut(target, ".")
	parent := j.Catalog.Table(table)
	switch {
	case parent == nil || parent.Own || parent.View || !j.bind(j.Manifest).Of(parent).Listed:
		faults.Add("The field %s refers to %s, which is not a table of the manifest.", names.Quote(c.Name), names.Quote(table))
	case len(parent.Key) != 1 || column != "" && parent.Column(column) != parent.Key[0]:
		faults.Add("The field %s can refer only to a primary key of one column, and %s is not one.", names.Quote(c.Name), names.Quote(target))
	default:
		t.ForeignKeys = append(t.ForeignKeys, &catalog.ForeignKey{
			Child: t, Parent: parent, Columns: []*catalog.Column{c}, ParentColumns: parent.Key,
			OnDelete: catalog.Restrict, OnUpdate: catalog.Restrict,
		})
	}
}
