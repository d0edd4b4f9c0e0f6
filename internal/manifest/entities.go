package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// entities makes an entity of each table on each connection that its tools use. A table with no
// tool is on the default connection.
func (l *loader) entities() {
	m := l.m
	fieldKeys, scopeKeys := l.tableKeys("fields"), l.tableKeys("scope")
	order := slices.Concat(fieldKeys, scopeKeys)
	toolsOf := map[string][]*Tool{}
	namespaceOf := map[*Tool]*Namespace{}
	for _, ns := range m.Namespaces {
		for _, t := range ns.Tools {
			if t.Table != "" {
				order = append(order, t.Table)
				toolsOf[fold(t.Table)] = append(toolsOf[fold(t.Table)], t)
				namespaceOf[t] = ns
			}
		}
	}
	scopeKeyOf := map[string]string{}
	for _, key := range scopeKeys {
		scopeKeyOf[fold(key)] = key
		if s := m.Scope[key]; s != nil && s.Exempt && cmp.Or(s.OwnerColumn, s.UnitColumn, s.Via) != "" {
			l.fail(JSONPath("scope", key), "An exempt table shows every row, so it cannot also have owner_column, unit_column or via.")
		} else if s != nil && s.Exempt && s.ReadIf != nil {
			l.fail(JSONPath("scope", key), "An exempt table shows every row, so it cannot also have read_if.")
		}
	}

	m.tables, m.slugs = map[string][]*Entity{}, map[string]*Entity{}
	for _, table := range order {
		if m.tables[fold(table)] != nil {
			continue
		}
		scopeKey, tools := scopeKeyOf[fold(table)], toolsOf[fold(table)]
		if len(tools) == 0 {
			l.addEntity(m.Database, table, scopeKey)
		}
		for _, t := range tools {
			t.Entity = m.Entity(t.Database, table)
			if t.Entity == nil {
				t.Entity = l.addEntity(t.Database, table, scopeKey)
				t.Entity.Namespace = namespaceOf[t]
			}
			t.Entity.Tools = append(t.Entity.Tools, t)
		}
	}
	types := map[[2]string]value.Type{}
	for _, table := range fieldKeys {
		l.fields(m.tables[fold(table)][0], types)
	}
}

// tableKeys returns the tables of a top-level block in the file's order.
func (l *loader) tableKeys(block string) []string {
	var keys []string
	seen := map[string]string{}
	members := membersOf(l.top(block))
	for i := range members {
		key := keyOf(&members[i])
		first, repeated := seen[fold(key)]
		switch {
		case isNull(members[i].Value.Value):
		case key == "":
			l.fail(JSONPath(block, key), "A table needs a name.")
		case repeated:
			l.fail(JSONPath(block, key), "%s and %s are the same table: letter case is ignored.", names.Quote(first), names.Quote(key))
		default:
			seen[fold(key)] = key
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *loader) addEntity(connection, table, scopeKey string) *Entity {
	m := l.m
	e := &Entity{Table: table, Connection: connection, Fields: m.Fields[table], Scope: m.Scope[scopeKey], scopeKey: scopeKey}
	for _, f := range e.Fields {
		if f.PK {
			e.Key = append(e.Key, f)
		}
	}
	slug := cmp.Or(names.Snake(table), "table_"+strconv.Itoa(len(m.Entities)+1))
	if e.Scope != nil && e.Scope.As != "" {
		slug = e.Scope.As
	}
	e.Slug = names.Unique(slug, maxName, func(slug string) bool { return m.slugs[slug] != nil })
	if e.Scope != nil && e.Scope.As != "" {
		l.checkAlias(e)
	}
	m.slugs[e.Slug] = e
	m.tables[fold(table)] = append(m.tables[fold(table)], e)
	m.Entities = append(m.Entities, e)
	return e
}

// checkAlias refuses a table's "as" that agents could take for another table.
func (l *loader) checkAlias(e *Entity) {
	as, path := e.Scope.As, JSONPath("scope", e.scopeKey, "as")
	isTaken := e.Slug != as && l.m.tables[fold(e.Table)] == nil // the same table on a second connection is numbered
	for _, table := range slices.Concat(slices.Collect(maps.Keys(l.m.Fields)), slices.Collect(maps.Keys(l.m.Scope))) {
		isTaken = isTaken || fold(table) != fold(e.Table) && names.Snake(table) == as
	}
	switch {
	case names.Snake(as) != as || len(as) > maxName:
		l.fail(path, "%s is no name for a resource: use up to 64 small letters and digits, with _ between words.", names.Quote(as))
	case isTaken:
		l.fail(path, "%s is already the name of another table.", names.Quote(as))
	}
}

// fields checks and completes a table's fields, which its entities share. types remembers each good
// pair of a declared type and a time zone.
func (l *loader) fields(e *Entity, types map[[2]string]value.Type) {
	WireNames(e.Fields)
	seen := make(map[string]bool, len(e.Fields))
	for _, f := range e.Fields {
		if f.Name == "" {
			l.fail(e.FieldPath(f)+".name", `A field needs a "name": its column's.`)
		} else if seen[fold(f.Name)] {
			l.fail(e.FieldPath(f)+".name", "The column %s is listed twice.", names.Quote(f.Name))
		}
		seen[fold(f.Name)] = true
		if f.As != "" && f.As != f.Wire {
			l.fail(e.FieldPath(f)+".as", "%s %s.", names.Quote(f.As), whyNotWire(f.As))
		}
		if f.PII && f.Mask == MaskNone {
			f.Mask = MaskPII
		}
		var known bool
		f.Type, known = types[[2]string{f.Declared, f.Timezone}]
		if !known && l.fieldType(e, f) {
			types[[2]string{f.Declared, f.Timezone}] = f.Type
		}
		if f.StoredAs != "" || f.NullAs != nil || f.Enum.Stored != nil {
			l.storedForm(e, f)
		}
		if f.References != "" {
			l.reference(e, f)
		}
	}
}

const safeNameRule = "1 to 64 letters, digits, _ and -"

func whyNotWire(name string) string {
	switch {
	case !names.IsSafe(name):
		return "is a name that clients refuse: use " + safeNameRule
	case isControl(name):
		return "is the name of a control argument"
	}
	return "is already the name of another field"
}

// fieldType sets f.Type, and reports whether it found no fault.
func (l *loader) fieldType(e *Entity, f *Field) bool {
	ok := true
	if strings.TrimSpace(f.Declared) != "" {
		f.Type, ok = value.ParseType(f.Declared)
		if !ok {
			name, _, _ := strings.Cut(f.Declared, "(")
			message := fmt.Sprintf("Unknown type %s is treated as text.%s", names.Quote(f.Declared), l.hint(name, value.TypeNames()))
			l.note(SeverityWarning, e.FieldPath(f)+".type", message, "")
		}
	}
	if f.Timezone != "" {
		zone, err := time.LoadLocation(f.Timezone)
		if err != nil || zone == time.Local {
			l.fail(e.FieldPath(f)+".timezone", `Unknown time zone %s. Use an IANA name, such as "America/Lima" or "UTC".`, names.Quote(f.Timezone))
			return false
		}
		f.Type.Zone = zone
	}
	return ok
}

// reference splits f.References, and spells the table the way its entity does.
func (l *loader) reference(e *Entity, f *Field) {
	dot := strings.LastIndexByte(f.References, '.')
	if dot < 1 || dot == len(f.References)-1 {
		l.fail(e.FieldPath(f)+".references", `Expected "table.column", found %s.`, names.Quote(f.References))
		return
	}
	f.RefTable, f.RefColumn = f.References[:dot], f.References[dot+1:]
	if targets := l.m.tables[fold(f.RefTable)]; targets != nil {
		f.RefTable = targets[0].Table
	}
}
