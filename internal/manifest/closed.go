package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/names"
)

// collectTools lists and indexes the tools, and fills in what their specs leave out.
func (l *loader) collectTools() {
	m := l.m
	m.tools = map[string]*Tool{}
	for _, ns := range m.Namespaces {
		m.Tools = append(m.Tools, ns.Tools...)
	}
	for _, t := range m.Tools {
		if first := m.tools[t.ID]; first != nil {
			l.fail(t.path+".id", "The id %s is already used at %s.", names.Quote(t.ID), first.path)
		} else if t.ID != "" {
			m.tools[t.ID] = t
		}
		if t.Database != "" {
			l.checkConnectionName(t.path+".database", t.Database)
		}
		t.Kind, t.Database = cmp.Or(t.Kind, KindCRUD), cmp.Or(t.Database, m.Database)
		if tableless[t.Kind] != "" {
			l.checkTableless(t)
		}
		if t.Kind != KindCRUD {
			t.Verb = ""
		} else if t.Verb == verbDeleteAlias {
			t.Verb = VerbDelete
		}
		if t.Class != "" && t.Method != "" {
			if t.Handler != "" && t.Handler != t.Class+"::"+t.Method {
				l.fail(t.path+".handler", `A tool has either a "handler", or a "class" and a "method".`)
			}
			t.Handler = t.Class + "::" + t.Method
		}
		for _, raw := range t.RawParams {
			t.Params = append(t.Params, parseParam(raw))
		}
		if t.MaxRows < 0 || t.MaxRows > MaxRows {
			l.fail(t.path+".max_rows", "Expected a number from 1 to %d.", MaxRows)
		}
		t.MaxRows = cmp.Or(t.MaxRows, defaultMaxRows)
		if t.Query != nil && t.Query.Limit < 0 {
			l.fail(t.path+".query.limit", "Expected a number that is not negative.")
		}
	}
}

// closeTool closes t for a reason, which is a clause that starts with "it" or "its". key is the part of the
// spec at fault, and hint is "" or a sentence from loader.hint.
func (l *loader) closeTool(t *Tool, key, reason, hint, fix string) {
	if t.Closed != "" {
		t.Closed += "; "
	}
	t.Closed += reason
	l.note(SeverityError, t.path+"."+key, fmt.Sprintf("Tool %s is closed: %s.%s", names.Quote(t.ID), reason, hint), fix)
}

// literal returns text as a JSON string, for the lines of a fix.
func literal(text string) string {
	out, _ := json.Marshal(text) // a string always marshals
	return string(out)
}

// checkTool closes a tool for each thing that it lacks.
func (l *loader) checkTool(t *Tool) {
	if !names.IsSafe(t.ID) {
		id := names.Unique(cmp.Or(names.Snake(t.ID), "my_tool"), maxName, func(id string) bool { return IsBuiltin(id) || l.m.tools[id] != nil })
		l.closeTool(t, "id", "its id is not "+safeNameRule, "", `"id": `+literal(id))
	} else if IsBuiltin(t.ID) {
		l.closeTool(t, "id", "its id is that of a built-in tool", "", `"id": `+literal(t.ID+"_2"))
	}
	if strings.TrimSpace(t.Program) == "" {
		l.closeTool(t, "program", "it has no program", "", `"program": "<the program that a caller must hold>"`)
	}
	usesDatabase := t.Kind != KindCustom || t.Entity != nil || len(l.m.Handlers[t.Handler].SQL) > 0
	if usesDatabase && l.m.DSNs[t.Database] == "" {
		fix := fmt.Sprintf(`"connections": { %s: "<SQLite path or DSN>" }`, literal(t.Database))
		if t.Database == l.m.Database {
			fix += "\nor pass --db"
		}
		l.closeTool(t, "database", "its connection "+names.Quote(t.Database)+" is not defined", hintFrom(l, t.Database, l.m.DSNs), fix)
	}
	l.checkApproval(t)
	switch t.Kind {
	case KindCRUD:
		l.checkCRUD(t, l.checkEntity(t))
	case KindQuery:
		l.checkQuery(t, l.checkEntity(t))
	case KindCustom:
		l.checkEntity(t)
		l.checkHandler(t)
	case KindSQL, KindBatch: // their tables are checked with the tools that they go through
	}
	if e := t.Entity; e != nil && (len(t.Roles) > 0 || t.Feature != "") && (e.Scope == nil || e.Scope.TeamColumn+e.Scope.Via == "") {
		key := "feature"
		if len(t.Roles) > 0 {
			key = "roles"
		}
		l.closeTool(t, key, "it has "+literal(key)+", but its table's rows belong to no team", "",
			fmt.Sprintf(`"scope": { %s: { "team_column": "<column>" } }`, literal(e.Table)))
	}
}

// hintFrom is loader.hint among a map's keys.
func hintFrom[V any](l *loader, name string, candidates map[string]V) string {
	if len(l.m.Findings) >= maxFaults {
		return ""
	}
	return l.hint(name, slices.Sorted(maps.Keys(candidates)))
}

// checkEntity reports whether the tool has an entity with something to show.
func (l *loader) checkEntity(t *Tool) bool {
	e := t.Entity
	switch {
	case e == nil:
		if t.Kind != KindCustom {
			l.closeTool(t, "entity", "it has no entity", "", `"entity": "<table>"`)
		}
	case names.IsOwnTable(e.Table) || strings.HasPrefix(fold(e.Table[strings.LastIndexByte(e.Table, '.')+1:]), "sqlite_"):
		l.closeTool(t, "entity", "its entity "+names.Quote(e.Table)+" is an internal table", "", `"entity": "<one of the application's tables>"`)
	case len(e.Fields) == 0:
		hint := ""
		if _, listed := l.m.Fields[e.Table]; !listed {
			hint = hintFrom(l, e.Table, l.m.Fields)
		}
		l.closeTool(t, "entity", "its entity "+names.Quote(e.Table)+" has no fields", hint,
			fmt.Sprintf(`"fields": { %s: [ { "name": "id", "type": "integer", "pk": true, "expose": true } ] }`, literal(e.Table)))
	case !slices.ContainsFunc(e.Fields, func(f *Field) bool { return f.Expose }):
		l.closeTool(t, "entity", "its entity "+names.Quote(e.Table)+" exposes no field", "", fieldFix(e, e.Fields[0], `"expose": true`))
	default:
		return true
	}
	return false
}

func fieldFix(e *Entity, f *Field, keys string) string {
	return fmt.Sprintf(`in %s: { "name": %s, %s }`, e.Path(), literal(f.Name), keys)
}

func (l *loader) checkCRUD(t *Tool, hasFields bool) {
	if t.Query != nil {
		l.closeTool(t, "query", "it has a query, which only a saved query obeys", "", `"kind": "query"`)
	} else if t.Verb == "" {
		l.closeTool(t, "verb", "it has no verb", "", `"verb": "<list, read, aggregate, create, update, del, import, update_many, delete_many or upsert>"`)
	}
	if t.ReadOnly && t.Writes() {
		l.closeTool(t, "read_only", "it is marked read_only, but its verb writes", "", `"read_only": false`)
	}
	if t.AllowCascade && !t.Verb.Deletes() {
		l.note(SeverityWarning, t.path+".allow_cascade", "Only a delete can cascade, so this key does nothing.", "")
	}
	if len(t.Match) > 0 && t.Verb != VerbUpsert {
		l.closeTool(t, "match", "it has a match, which only an upsert obeys", "", `"verb": "upsert"`)
	}
	if !hasFields {
		return
	}
	switch {
	case t.Verb == VerbImport:
		l.checkImport(t)
	case t.Verb == VerbUpsert:
		l.checkUpsert(t)
	case t.Verb.ByCondition() && !slices.ContainsFunc(t.Entity.Tools, func(other *Tool) bool { return other.Verb == VerbList }):
		l.closeTool(t, "verb", "its conditions are a list's, and its entity "+names.Quote(t.Entity.Table)+" has no list tool", "",
			fmt.Sprintf(`{ "id": "list_%s", "verb": "list", "entity": %s, "program": %s }`, t.Entity.Slug, literal(t.Entity.Table), literal(t.Program)))
	}
	if len(t.Entity.Key) == 0 && (t.Verb == VerbRead || t.Verb.Updates() || t.Verb.Deletes()) {
		l.closeTool(t, "entity", "its entity "+names.Quote(t.Entity.Table)+" has no pk field", "",
			fieldFix(t.Entity, &Field{Name: "<key column>"}, `"pk": true, "expose": true`))
	}
	for _, f := range t.Entity.Key {
		if t.Verb == VerbRead || t.Verb == VerbUpdate || t.Verb == VerbDelete {
			l.checkComparable(t, "entity", "its key field", f)
		}
	}
}

// checkComparable closes a tool whose caller would be testing values of f that it may not see.
func (l *loader) checkComparable(t *Tool, key, role string, f *Field) {
	if !f.Expose {
		l.closeTool(t, key, role+" "+names.Quote(f.Name)+" is hidden", "", fieldFix(t.Entity, f, `"expose": true`))
	} else if f.Mask != MaskNone && !f.Lookup {
		l.closeTool(t, key, role+" "+names.Quote(f.Name)+" is masked", "", fieldFix(t.Entity, f, `"lookup": true`))
	}
}

func (l *loader) checkQuery(t *Tool, hasFields bool) {
	if t.Query == nil {
		l.closeTool(t, "query", "it has no query", "", `"query": { "columns": ["<field>"], "filters": [], "limit": 50 }`)
		return
	}
	if _, err := ParseOrder(t.Query.Order); err != nil {
		l.closeTool(t, "query.order", "its order is malformed: "+err.Error(), "", `"order": "<column> desc, <column>"`)
	}
	if !hasFields {
		return
	}
	for i, name := range t.Query.Columns {
		key := indexPath("query.columns", i)
		if f := l.queryField(t, key, "its column", name); f != nil && !f.Expose {
			l.closeTool(t, key, "its column "+names.Quote(name)+" is hidden", "", fieldFix(t.Entity, f, `"expose": true`))
		}
	}
	seen := map[*Field]bool{}
	for i, p := range t.Params {
		key := indexPath("params", i)
		f := l.queryField(t, key, "its param", p.Name)
		if f == nil {
			continue
		}
		if seen[f] {
			l.closeTool(t, key, "its param "+names.Quote(p.Name)+" is listed twice", "", "Remove one of the two.")
		}
		seen[f] = true
		l.checkComparable(t, key, "its param", f)
		t.Params[i].Name, t.Params[i].Field = f.Wire, f
	}
}

// queryField returns the field that a saved query names, or closes the tool and returns nil.
func (l *loader) queryField(t *Tool, key, role, name string) *Field {
	f := t.Entity.Field(name)
	if f == nil {
		var known []string
		for _, f := range t.Entity.Fields {
			known = append(known, f.Wire)
		}
		l.closeTool(t, key, role+" "+names.Quote(name)+" is not a field of "+names.Quote(t.Entity.Table), l.hint(name, known),
			fieldFix(t.Entity, &Field{Name: name}, `"type": "<type>", "expose": true`))
	}
	return f
}
