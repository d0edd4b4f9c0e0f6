package tools

import (
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
)

// fold is a tool of the compact surface. It stands for every CRUD tool of its verb, and has no rights of its own.
type fold struct {
	name string
	verb manifest.Verb
	// shape returns the definition without the arguments that depend on the tools behind it.
	shape func(*Set) definition
}

var (
	keyObject    = object("key", `Like {"id":1}.`).needed()
	valuesObject = object("values", "")
)

var folds = []fold{
	{"list_records", manifest.VerbList, func(s *Set) definition {
		return definition{
			description: "List rows of a slug from list_resources; call describe_resource first. It refuses a masked field in conditions and order.",
			input:       s.listProperties(s.anyFilters()),
		}
	}},
	{"read_record", manifest.VerbRead, func(s *Set) definition {
		return definition{description: "Read one row. It refuses an unknown key.", input: slices.Concat([]property{keyObject}, s.showProperties(), []property{pieceProperty})}
	}},
	{"aggregate_records", manifest.VerbAggregate, func(s *Set) definition {
		return definition{
			description: "Count, add up or group rows. Sums are exact. It refuses a masked field.",
			input:       s.aggregateProperties(s.anyFilters()),
		}
	}},
	{"create_record", manifest.VerbCreate, func(*Set) definition {
		return definition{description: "Create a row. " + createRefuses, input: []property{valuesObject.needed()}, effect: adds}
	}},
	{"update_record", manifest.VerbUpdate, func(*Set) definition {
		return definition{description: "Update a row. " + updateRefuses, input: []property{keyObject, valuesObject, clearProperty, incrementProperty, mergeProperty, ifUnchangedProperty}, effect: alters}
	}},
	{"delete_record", manifest.VerbDelete, func(*Set) definition {
		return definition{description: "Delete a row. " + deleteRefuses, input: []property{keyObject}, effect: alters}
	}},
	{"import_records", manifest.VerbImport, func(*Set) definition {
		return definition{description: "Import rows. " + importRefuses, input: []property{array("rows", "", object("", "")).needed(), allowDuplicatesProperty}, effect: adds}
	}},
	{manifest.BulkFolds[manifest.VerbUpdateMany], manifest.VerbUpdateMany, func(s *Set) definition {
		return definition{description: "Update every row that matches. " + manyRefuses, input: s.manyProperties(object("set", ""), object("increment", ""), texts("clear", "")), effect: alters}
	}},
	{manifest.BulkFolds[manifest.VerbDeleteMany], manifest.VerbDeleteMany, func(s *Set) definition {
		return definition{description: "Delete every row that matches. " + manyRefuses, input: s.manyProperties(), effect: alters}
	}},
	{manifest.BulkFolds[manifest.VerbUpsert], manifest.VerbUpsert, func(*Set) definition {
		return definition{
			description: "Create rows, or update those with the same match fields; see describe_resource. " + upsertRefuses,
			input:       []property{array("rows", "", object("", "")).needed()}, effect: alters,
		}
	}},
}

func foldNamed(name string) *fold {
	if at := slices.IndexFunc(folds, func(f fold) bool { return f.name == name }); at >= 0 {
		return &folds[at]
	}
	return nil
}

// folded returns those of the tools that a fold stands for.
func (s *Set) folded(f fold, tools []*manifest.Tool) []*manifest.Tool {
	if !s.m.Folds(f.verb) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(tools), func(t *manifest.Tool) bool { return t.Verb != f.verb })
}

// listedAs returns the name under which clients see a tool. A folded one still answers to its id.
func (s *Set) listedAs(tool *manifest.Tool) string {
	for _, f := range folds {
		if f.verb == tool.Verb && s.m.Folds(f.verb) {
			return f.name
		}
	}
	return tool.ID
}

// explained are the arguments of a fold whose names do not say enough. The rest go without a description,
// and results without a schema, to keep the list small.
var explained = []string{"where", "any", "order", "ordenacao", "metrics", "group_by", "having", "clear", "key", "if_unchanged"}

// selfEvident are the arguments of any tool that go without a description on the compact surface.
var selfEvident = []string{"dry_run", "idempotency_key", "cursor", "limit", "resource", "user", "client", "until", "name", "file", "offset", "slug", "search"}

// tersely returns a definition as the compact surface lists it.
func (d definition) tersely() definition {
	d.terse, d.input = true, slices.Clone(d.input)
	for i, p := range d.input {
		if slices.Contains(selfEvident, p.name) {
			d.input[i].description = ""
		}
	}
	return d
}

func (s *Set) defineBuiltin(b builtin) definition {
	d := b.define(s)
	if s.m.Settings.Surface == manifest.SurfaceCompact {
		return d.tersely()
	}
	return d
}

func (f fold) define(s *Set, tools []*manifest.Tool) definition {
	d := f.shape(s)
	d.input = append([]property{text("resource", "").needed()}, d.input...)
	for i, p := range d.input {
		if !slices.Contains(explained, p.name) {
			d.input[i].description = ""
		}
	}
	return s.withTeam(s.guarded(d, tools...), tools...).tersely()
}

// permitFold returns nil if the caller has none of the tools behind a fold.
func (s *Set) permitFold(ctx context.Context, f fold) func(*arguments) ([]byte, error) {
	all := s.folded(f, s.m.Tools)
	if len(all) == 0 {
		return nil
	}
	if !slices.ContainsFunc(all, s.session.May) {
		s.session.Deny(ctx, f.name, "", policy.Permit(s.m, s.session.Caller(), all[0]))
		return nil
	}
	return func(a *arguments) ([]byte, error) {
		slug := a.required("resource")
		if err := a.faults.Err(); err != nil {
			return nil, err
		}
		if tool := s.behind(f, slug, a); tool != nil {
			result, err := s.session.Call(ctx, tool, &toolCall{set: s, parsed: a})
			if !errors.Is(err, gateway.ErrNotPermitted) {
				return result, err
			}
		}
		var slugs []string
		for _, tool := range s.session.Permitted(all) {
			slugs = append(slugs, tool.Entity.Slug)
		}
		return nil, invalidParams("Unknown resource %s for %s.%s Call list_resources to see the slugs, and describe_resource for a resource's tools.",
			names.Quote(slug), f.name, names.Hint(slug, slugs))
	}
}

// behind returns the tool that a call of a fold on a resource goes to, or nil. It readies the arguments for that tool.
func (s *Set) behind(f fold, slug string, a *arguments) *manifest.Tool {
	e := s.m.EntityBySlug(slug)
	if e == nil || len(s.folded(f, e.Tools)) == 0 {
		return nil
	}
	a.nested = true
	return s.choose(s.folded(f, e.Tools), a)
}
