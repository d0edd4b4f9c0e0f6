package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// resource is an entity as list_resources gives it.
type resource struct {
	Class           string  `json:"class"`
	Slug            string  `json:"slug"`
	Model           string  `json:"model"`
	Label           string  `json:"label"`
	PluralLabel     string  `json:"pluralLabel"`
	NavigationGroup *string `json:"navigationGroup"`
}

type resourceDetail struct {
	resource
	NavigationIcon *string            `json:"navigationIcon"`
	NavigationSort *int               `json:"navigationSort"`
	Fields         []fieldDetail      `json:"fields"`
	Relations      []gateway.Relation `json:"relations"`
	Tools          []string           `json:"tools"`
	// Rules holds the messages of the table's rules, by read, and by each of create, update and delete that the caller has.
	Rules map[string]string `json:"rules,omitempty"`
	Note  string            `json:"note,omitempty"`
	// Usage holds, on the compact surface, what each tool's own description would have said.
	Usage map[string]string `json:"usage,omitempty"`
}

type fieldDetail struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	PK       bool              `json:"pk,omitempty"`
	Required bool              `json:"required,omitempty"`
	ReadOnly bool              `json:"read_only,omitempty"`
	Masked   bool              `json:"masked,omitempty"`
	Lookup   bool              `json:"lookup,omitempty"`
	Enum     []manifest.Scalar `json:"enum,omitempty"`
	Timezone string            `json:"timezone,omitempty"`
	Desc     string            `json:"desc,omitempty"`
	// Withheld marks a field that is null in the rows where the caller may not read it.
	Withheld bool   `json:"may_be_withheld,omitempty"`
	Rule     string `json:"rule,omitempty"`
}

// Slugs returns the slugs of the entities that the caller's tools reach.
func (s *Set) Slugs() []string {
	var slugs []string
	for _, e := range s.m.Entities {
		if slices.ContainsFunc(e.Tools, s.session.May) {
			slugs = append(slugs, e.Slug)
		}
	}
	return slugs
}

// entity returns the entity of a slug, if the caller's tools reach it.
func (s *Set) entity(slug string) (*manifest.Entity, error) {
	if e := s.m.EntityBySlug(slug); e != nil && slices.ContainsFunc(e.Tools, s.session.May) {
		return e, nil
	}
	return nil, invalidParams("Unknown resource %s.%s Call list_resources to see the slugs.", names.Quote(slug), names.Hint(slug, s.Slugs()))
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func newResource(e *manifest.Entity, live gateway.Live) resource {
	words := strings.ToUpper(e.Slug[:1]) + strings.ReplaceAll(e.Slug[1:], "_", " ")
	r := resource{
		Class: "table", Slug: e.Slug, Model: e.Table, Label: words, PluralLabel: names.Plural(words),
		NavigationGroup: orNull(cmp.Or(e.Namespace.Label, e.Namespace.NS)),
	}
	if live.View {
		r.Class = "view"
	}
	return r
}

func defineListResources(*Set) definition {
	return definition{
		description: "List the tables and views that your tools reach.",
		input:       []property{text("search", "Part of a slug."), text("cursor", "The last next_cursor.")},
		output:      []property{array("resources", "", object("", "")).needed()},
	}
}

func runListResources(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	search, cursor := names.Snake(a.text("search")), a.text("cursor")
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	slugs := slices.DeleteFunc(s.Slugs(), func(slug string) bool { return !strings.Contains(slug, search) })
	if at := slices.Index(slugs, cursor); at >= 0 {
		slugs = slugs[at:]
	} else if cursor != "" {
		return nil, invalidParams("The cursor is not one that this tool gave. Leave it out to start again.")
	}
	room := s.m.Settings.MaxResultBytes - 400 // for the note and the cursor
	result := struct {
		Resources  []resource `json:"resources"`
		Truncated  bool       `json:"truncated,omitempty"`
		NextCursor string     `json:"next_cursor,omitempty"`
		Note       string     `json:"note,omitempty"`
	}{Resources: []resource{}}
	// One database that is down must not hide the others' resources, nor be waited for twice.
	down := map[string]bool{}
	for _, slug := range slugs {
		e := s.m.EntityBySlug(slug)
		var live gateway.Live
		if !down[e.Connection] {
			var err error
			live, err = s.session.Describe(ctx, e, false)
			if r, ok := errors.AsType[*refusal.Error](err); ok {
				down[e.Connection], result.Note = r.Code == refusal.Unavailable, cmp.Or(result.Note, r.Message)
			} else if err != nil {
				return nil, err
			}
		}
		r := newResource(e, live)
		encoded, _ := json.Marshal(r) // it holds only text
		room -= len(encoded) + 1
		if room < 0 && len(result.Resources) > 0 {
			result.Truncated, result.NextCursor = true, slug
			break
		}
		result.Resources = append(result.Resources, r)
	}
	return json.Marshal(result)
}

func defineDescribeResource(*Set) definition {
	return definition{
		description: "Describe a resource: its fields with their types, its relations, and your tools for it. It refuses an unknown slug.",
		input:       []property{text("slug", "From list_resources.").needed()},
		output:      []property{text("slug", "").needed(), array("fields", "", object("", "")).needed(), texts("tools", "").needed()},
	}
}

func runDescribeResource(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	slug := a.required("slug")
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	return s.Describe(ctx, slug)
}

// Describe returns the result of describe_resource.
func (s *Set) Describe(ctx context.Context, slug string) ([]byte, error) {
	e, err := s.entity(slug)
	if err != nil {
		return nil, err
	}
	tools := s.session.Permitted(e.Tools)
	live, err := s.session.Describe(ctx, e, slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return t.Kind == manifest.KindCRUD }))
	if err != nil {
		return nil, err
	}
	detail := resourceDetail{
		resource: newResource(e, live), NavigationIcon: orNull(e.Namespace.Icon), NavigationSort: e.Namespace.Sort,
		Usage: map[string]string{}, Fields: []fieldDetail{}, Relations: append([]gateway.Relation{}, live.Relations...),
	}
	for _, tool := range tools {
		if name := s.nameFor(tool.ID); !slices.Contains(detail.Tools, name) {
			detail.Tools = append(detail.Tools, name)
			if name != tool.ID {
				detail.Usage[name] = s.define(tool).description
			}
		}
	}
	rule := policy.RuleOf(s.m, s.session.Caller(), e, nil)
	for _, f := range e.Fields {
		sight := s.session.Sight(f)
		if sight.Visible && !slices.Contains(live.Dropped, f) && slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return reaches(t, f) }) {
			fixed := s.isFixed(e, rule, f)
			detail.Fields = append(detail.Fields, fieldDetail{
				Name: f.Wire, Type: f.TypeName(), PK: f.PK, Required: isRequired(e, rule, f) && !fixed, ReadOnly: fixed,
				Masked: !sight.Clear, Lookup: !sight.Clear && sight.Lookup, Enum: f.Enum.Choices, Timezone: f.Timezone, Desc: f.Desc,
				Withheld: sight.Withheld, Rule: sentences(policy.Messages(s.session.Caller(), slices.Concat(f.ReadIf, f.WriteIf))...),
			})
		}
	}
	if len(live.Dropped) > 0 && slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return t.Kind == manifest.KindCRUD }) {
		detail.Note = live.Note // which may name a field that no saved query shows
	}
	detail.Rules = map[string]string{"read": s.readNote(e)}
	for _, tool := range tools {
		for op, verb := range map[string]manifest.Verb{"create": manifest.VerbCreate, "update": manifest.VerbUpdate, "delete": manifest.VerbDelete} {
			if tool.Verb.Does(verb) {
				detail.Rules[op] = s.ruleNote(&manifest.Tool{Entity: e, Verb: verb})
			}
		}
	}
	maps.DeleteFunc(detail.Rules, func(_, messages string) bool { return messages == "" })
	return json.Marshal(detail)
}

// reaches reports whether a tool shows or takes a field.
func reaches(tool *manifest.Tool, f *manifest.Field) bool {
	return tool.Kind != manifest.KindQuery || len(tool.Query.Columns) == 0 ||
		slices.ContainsFunc(tool.Query.Columns, func(name string) bool { return tool.Entity.Field(name) == f }) ||
		slices.ContainsFunc(tool.Params, func(p manifest.Param) bool { return p.Field == f })
}
