package tools

import (
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// wireTypes gives each kind's JSON type and, where that leaves a doubt, its form.
var wireTypes = [...]struct{ kind, form string }{
	value.Text:     {"string", ""},
	value.Integer:  {"integer", ""},
	value.Decimal:  {"string", "A decimal in quotes."},
	value.Float:    {"number", ""},
	value.Boolean:  {"boolean", ""},
	value.UUID:     {"string", "A UUID."},
	value.Date:     {"string", "YYYY-MM-DD."},
	value.Time:     {"string", "HH:MM:SS."},
	value.DateTime: {"string", "YYYY-MM-DD HH:MM:SS."},
	value.Instant:  {"string", "RFC 3339, with an offset."},
	value.JSON:     {"string", "JSON text."},
	value.Array:    {"array", ""},
	value.Blob:     {"string", "Base64."},
}

func typed(name string, t value.Type) property {
	p := property{name: name, kind: wireTypes[t.Kind].kind, description: wireTypes[t.Kind].form}
	switch {
	case t.Kind == value.Array:
		p.items = &property{kind: wireTypes[t.Elem].kind}
	case t.Kind == value.Decimal && t.Precision > 0:
		p.description = "A decimal in quotes, with up to " + strconv.Itoa(t.Scale) + " places."
	}
	return p
}

// fieldProperty returns a field as an argument.
func fieldProperty(f *manifest.Field) property {
	p := typed(f.Wire, f.Type)
	p.description, p.isField = sentences(f.Desc, p.description), true
	for _, choice := range f.Enum.Choices {
		if v, err := f.Type.Parse(string(choice)); err == nil {
			encoded, _ := value.Type{Kind: f.Type.Kind, Scale: f.Type.Scale}.Append(nil, v) // what Parse returns always encodes
			p.enum = append(p.enum, string(encoded))
		}
	}
	return p
}

func keyNames(e *manifest.Entity) []string {
	list := make([]string, len(e.Key))
	for i, f := range e.Key {
		list[i] = f.Wire
	}
	return list
}

func keyProperties(e *manifest.Entity) []property {
	var list []property
	for _, f := range e.Key {
		list = append(list, fieldProperty(f).needed())
	}
	return list
}

// filterProperty returns the argument that tests fields for equality.
func (s *Set) filterProperty(e *manifest.Entity) property {
	var list []property
	for _, f := range e.Fields {
		if s.session.Sight(f).Lookup && f.Type.Kind.IsOrdered() {
			list = append(list, fieldProperty(f))
		}
	}
	return s.localized(object("filters", "Fields that must equal these values.", list...))
}

// maskNote says which fields come masked, or nothing if none does.
func (s *Set) maskNote(e *manifest.Entity, consequence string) string {
	var masked []string
	for _, f := range e.Fields {
		if s.session.Sight(f).Mask != manifest.MaskNone {
			masked = append(masked, f.Wire)
		}
	}
	if len(masked) == 0 {
		return ""
	}
	return "Masked" + consequence + ": " + strings.Join(masked, ", ") + "."
}

// scopeNote says that there may be rows which the caller cannot reach.
func (s *Set) scopeNote(e *manifest.Entity) string {
	caller := s.session.Caller()
	if rule := policy.RuleOf(s.m, caller, e, nil); rule.Filters() || rule.HasParent() && policy.LevelOf(s.m, caller) != policy.LevelAll {
		return sentences("It reaches only this user's rows.", s.readNote(e))
	}
	return ""
}

// readNote returns the messages of a table's read_if, unless the caller's level lifts it.
func (s *Set) readNote(e *manifest.Entity) string {
	if !policy.RuleOf(s.m, s.session.Caller(), e, nil).HasReadIf() {
		return ""
	}
	return sentences(policy.Messages(s.session.Caller(), e.Scope.ReadIf)...)
}

// isFixed reports whether the manifest shows that no argument of the caller's can set a field.
func (s *Set) isFixed(e *manifest.Entity, rule policy.Rule, f *manifest.Field) bool {
	deleted, _ := e.SoftDeleteColumn()
	isStamped := func(stamp expr.Member) bool { return e.Field(stamp.Column) == f && !policy.IsArgument(e, stamp) }
	return f.ReadOnly || f.IsServerSet() || e.Field(deleted) == f || slices.ContainsFunc(rule.Stamps, isStamped) || policy.IsForbidden(s.session.Caller(), f.WriteIf)
}

// isRequired reports whether a create must give a field that is not fixed.
func isRequired(e *manifest.Entity, rule policy.Rule, f *manifest.Field) bool {
	return f.Required && f.Default == nil && !slices.ContainsFunc(rule.Stamps, func(stamp expr.Member) bool { return e.Field(stamp.Column) == f })
}

// ruleNote returns the messages of the table's rules that a write must pass, for the clauses that can fail for the
// caller. A new row must also be one that they can read.
func (s *Set) ruleNote(tool *manifest.Tool) string {
	e := tool.Entity
	if e.Scope == nil {
		return ""
	}
	messages := policy.Messages(s.session.Caller(), e.Scope.RuleFor(tool.Verb))
	if tool.Verb.Creates() && !e.Scope.AllowTransfer {
		messages = append(messages, s.readNote(e))
	}
	return sentences(messages...)
}

// valueProperties returns the fields that a new row, or else an update, can be given.
func (s *Set) valueProperties(e *manifest.Entity, isNew bool) []property {
	var list []property
	rule := policy.RuleOf(s.m, s.session.Caller(), e, nil)
	for _, f := range e.Fields {
		if !s.session.Sight(f).Visible || s.isFixed(e, rule, f) || f.PK && !isNew {
			continue
		}
		p := fieldProperty(f)
		if f.Type.Kind == value.Text {
			p.maxLength = f.Type.Length
		}
		if f.PK && !f.Required && len(e.Key) == 1 && f.Type.Kind == value.Integer {
			p.description = sentences(p.description, "Leave it out for the database to choose.")
		}
		p.description = sentences(append([]string{p.description}, policy.Messages(s.session.Caller(), f.WriteIf)...)...)
		p.required = isNew && isRequired(e, rule, f)
		list = append(list, p)
	}
	return list
}
