package scaffold

import (
	"strings"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// FieldsJSON returns the table's member of "fields", one field a line.
func (r *Resource) FieldsJSON() string { return member(r.Table.Name, r.FieldsValue()) }

// FieldsValue returns FieldsJSON without its key.
func (r *Resource) FieldsValue() string {
	lines := make([]string, len(r.Fields))
	for i, f := range r.Fields {
		lines[i] = FieldJSON(f)
	}
	return block("[", lines, "]")
}

// FieldJSON returns a field as an object on one line.
func FieldJSON(f *manifest.Field) string {
	var o object
	o.text("name", f.Name).text("as", f.As).text("type", f.Declared).storage(f).flag("pk", f.PK)
	o.flag("expose", f.Expose)
	if !f.Expose {
		o.raw("expose", "false")
	}
	o.flag("pii", f.PII).text("mask", string(f.Mask)).flag("lookup", f.Lookup).flag("required", f.Required).flag("read_only", f.ReadOnly)
	o.texts("enum", f.Enum.Texts()).text("references", f.References).flag("guessed", f.Guessed)
	o.formula("on_create", f.OnCreate).formula("on_update", f.OnUpdate).formula("default", f.Default)
	return o.text("desc", f.Desc).line()
}

// ScopeJSON returns the table's member of "scope", on one line.
func (r *Resource) ScopeJSON() string { return member(r.Table.Name, r.ScopeValue()) }

// ScopeValue returns ScopeJSON without its key.
func (r *Resource) ScopeValue() string {
	var o object
	o.text("as", r.Scope.As).text("team_column", r.Scope.TeamColumn).text("unit_column", r.Scope.UnitColumn).text("owner_column", r.Scope.OwnerColumn).text("via", r.Scope.Via)
	if len(r.Scope.ReadIf) > 0 {
		o.text("read_if", r.Scope.ReadIf[0].SQL)
	}
	o.flag("exempt", r.Scope.Exempt).text("soft_delete", r.Scope.SoftDelete.Column)
	if r.Scope.SoftDelete.Off {
		o.raw("soft_delete", "false")
	}
	return o.line()
}

// NamespaceJSON returns the table's element of "namespaces", one tool a line.
func (r *Resource) NamespaceJSON() string { return namespaceJSON(r.Stem, r.Table.Name, r.Tools...) }

func namespaceJSON(ns, label string, tools ...*manifest.Tool) string {
	lines := make([]string, len(tools))
	for i, t := range tools {
		lines[i] = new(object).text("id", t.ID).text("kind", string(t.Kind)).text("verb", string(t.Verb)).
			text("entity", t.Table).texts("match", t.Match).text("program", t.Program).text("description", t.Description).line()
	}
	return new(object).text("ns", ns).text("label", label).raw("tools", block("[", lines, "]")).line()
}

// object is the members of a JSON object, in the order in which people should read them.
type object []string

func (o *object) raw(key, json string) *object {
	*o = append(*o, member(key, json))
	return o
}

// text adds a string unless it is empty.
func (o *object) text(key, text string) *object {
	if text == "" {
		return o
	}
	return o.raw(key, quote(text))
}

// texts adds a list of strings unless it is empty.
func (o *object) texts(key string, texts []string) *object {
	if len(texts) == 0 {
		return o
	}
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return o.raw(key, "["+strings.Join(quoted, ", ")+"]")
}

// formula adds a value's SQL unless it is nil.
func (o *object) formula(key string, f *manifest.Formula) *object {
	if f == nil {
		return o
	}
	return o.text(key, f.SQL)
}

// flag adds true if set.
func (o *object) flag(key string, set bool) *object {
	if !set {
		return o
	}
	return o.raw(key, "true")
}

func (o *object) line() string {
	if len(*o) == 0 {
		return "{}"
	}
	return "{ " + strings.Join(*o, ", ") + " }"
}

func member(key, json string) string { return quote(key) + ": " + json }

// block puts each item on lines of its own, indented.
func block(open string, items []string, end string) string {
	return open + strings.ReplaceAll("\n"+strings.Join(items, ",\n"), "\n", "\n  ") + "\n" + end
}

func quote(text string) string {
	return names.Printable(string(value.AppendString(nil, strings.ToValidUTF8(text, "\uFFFD"))))
}
