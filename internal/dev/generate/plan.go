package generate

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/patch"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// Plan is what to add to the manifest for one table. It never replaces a value.
type Plan struct {
	Allowed bool // dev.generate covers the table
	IsNew   bool // it adds the table, not just columns

	job      *Job
	entity   *manifest.Entity // the table's before the change, or nil
	resource *scaffold.Resource
	steps    []patch.Step
	record   []patch.Step // for sync, and of no interest to a reader
	tools    []string
	summary  string
	notes    []string
}

// IsEmpty reports whether the manifest has it all already.
func (p *Plan) IsEmpty() bool { return len(p.steps) == 0 }

// Plan returns what the manifest lacks for a table.
func (j *Job) Plan(t *catalog.Table) (*Plan, error) {
	m := j.Manifest
	bound := j.bind(m)
	e := bound.Entity(t.Name)
	if why := scaffold.Obstacle(t); why != "" {
		return nil, refuse("The table %s cannot be added: %s.", names.Quote(t.Name), why)
	}
	for _, other := range m.Entities {
		twin := j.Catalog.Table(other.Table)
		if strings.EqualFold(other.Table, t.Name) && (other.Connection != m.Database || twin != nil && twin != t) {
			return nil, refuse("The manifest uses the name %s for another table, on the connection %s, and the two would share their fields. Nothing was written.",
				names.Quote(other.Table), names.Quote(other.Connection))
		}
	}
	context := scaffold.Context{
		Write: !j.ReadOnly, Private: !j.Shared, Application: scaffold.Recognize(j.Catalog),
		Exposed: func(parent *catalog.Table) bool { return parent == t || bound.Of(parent).Listed },
		Taken:   func(id string) bool { return m.Tool(id) != nil },
	}
	parents := scaffold.ScopedParents(bound, t)
	context.Via = parents.Via(t)
	if len(parents) > 0 {
		context.Private = true // its rows have owners, even if no key can say whose they are
	}
	if e != nil {
		context.Scope = e.Scope
	}
	context.Columns, context.InTeams = j.Scope, j.InPerson && m.HasTeams()
	p := &Plan{Allowed: j.InPerson || scaffold.Matches(m.Dev.Generate, t.Name), job: j, entity: e, resource: scaffold.NewResource(t, context)}
	if !p.Allowed {
		p.keepOnlyShape()
	}
	if e != nil {
		for _, tool := range e.Tools {
			p.tools = append(p.tools, tool.ID)
		}
		if j.ReadOnly && slices.ContainsFunc(e.Tools, (*manifest.Tool).Writes) {
			return nil, refuse("The table %s has tools that write, and generate_resource never removes one. Nothing was written. A person can take them out of the manifest.",
				names.Quote(t.Name))
		}
		if _, listed := m.Fields[e.Table]; listed {
			p.addColumns(e)
			return p, nil
		}
	}
	p.addTable(e, j.Request, j.scopeIsSwitchedOff())
	return p, nil
}

// scopeIsSwitchedOff reports whether row scope would be off even with a scope block.
func (j *Job) scopeIsSwitchedOff() bool {
	m := j.Manifest
	if m.Settings.RowScopeEnabled || m.Scope != nil {
		return !m.Settings.RowScopeEnabled
	}
	d, err := j.apply([]patch.Step{{Path: []string{"scope"}, Value: "{}"}})
	return err != nil || !d.Manifest.Settings.RowScopeEnabled
}

// keepOnlyShape drops the texts that a schema holds: comments, and an enum's values.
func (p *Plan) keepOnlyShape() {
	r := p.resource
	for _, f := range r.Fields {
		f.Desc, f.Enum = "", manifest.Enum{}
	}
	for _, tool := range r.Tools {
		tool.Description = strings.TrimSpace(strings.TrimSuffix(tool.Description, strings.TrimSpace(r.Table.Comment)))
	}
}

// addColumns lists the columns that an entity lacks. They get nothing that would act on its tools, such
// as a key or a reference, but keep their masks for the day they are exposed.
func (p *Plan) addColumns(e *manifest.Entity) {
	var added []string
	for _, f := range p.resource.Fields {
		if e.Column(f.Name) == nil {
			hidden := &manifest.Field{Name: f.Name, As: f.As, Declared: f.Declared, PII: f.PII, Mask: f.Mask, ReadOnly: f.ReadOnly}
			p.steps = append(p.steps, patch.Step{Path: []string{"fields", e.Table}, Value: scaffold.FieldJSON(hidden), Appends: true})
			added = append(added, names.Quote(f.Name))
		}
	}
	if !p.job.ReadOnly && p.resource.Table.Unwritable == "" && !slices.ContainsFunc(e.Tools, (*manifest.Tool).Writes) {
		p.notes = append(p.notes, "It has no tool that writes, and only a person can add one to a table that the manifest has.")
	}
	p.summary = "Added new columns to " + names.Quote(e.Table) + ", hidden until a person sets \"expose\": true: " + strings.Join(added, ", ") + ". Nothing else changed."
}

// addTable adds a table's fields and, unless a person has written them, its scope and tools. e may be nil.
func (p *Plan) addTable(e *manifest.Entity, request Request, switchedOff bool) {
	r := p.resource
	key, hasScope, hasTools := r.Table.Name, false, false
	if e != nil {
		key, hasScope, hasTools = e.Table, e.Scope != nil, len(e.Tools) > 0
	}
	p.IsNew = true
	p.summary = "Added " + names.Quote(r.Table.Name) + " to the manifest, which is live now."
	p.steps = append(p.steps, patch.Step{Path: []string{"fields", key}, Value: r.FieldsValue()})
	if sums := r.Drafted(); sums != "" && p.Allowed {
		p.record = []patch.Step{{Path: []string{"drafted", key}, Value: `"` + sums + `"`}}
	}
	if request.WithPolicy || hasScope {
		p.notes = slices.Clone(r.Notes)
	} else {
		p.notes = slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return slices.Contains(r.ScopeNotes, note) })
	}
	if hasScope {
		p.notes = append(p.notes, "its scope is the one that the manifest had")
	} else if request.WithPolicy {
		p.steps = append(p.steps, patch.Step{Path: []string{"scope", key}, Value: r.ScopeValue()})
		if request.Shared && !r.Scope.Exempt && !p.job.InPerson {
			p.notes = append(p.notes, `not shared, since its rows have owners: a person can change its scope to { "exempt": true }`)
		}
	}
	if hasTools {
		p.notes = append(p.notes, "its tools are the ones that the manifest had")
		return
	}
	// Where row scope is switched off, only the lack of a program can keep a tool closed.
	if switchedOff {
		p.notes = append(p.notes, "row scope is switched off in the settings, so whoever has one of its tools sees every row")
	}
	written := *r
	written.Tools = nil
	for _, tool := range r.Tools {
		copied := *tool
		if !request.WithPolicy || switchedOff && !r.Scope.Exempt {
			copied.Program = ""
		}
		written.Tools, p.tools = append(written.Tools, &copied), append(p.tools, tool.ID)
	}
	p.steps = append(p.steps, patch.Step{Path: []string{"namespaces"}, Value: written.NamespaceJSON(), Appends: true})
	if slices.ContainsFunc(r.Tools, (*manifest.Tool).Writes) {
		p.addBatch()
	}
}

// addBatch adds a batch tool with the first tools that could be its steps. One that a person has taken out stays out.
func (p *Plan) addBatch() {
	m := p.job.Manifest
	if slices.ContainsFunc(m.Tools, func(t *manifest.Tool) bool {
		return t.Database == m.Database && (t.Kind == manifest.KindBatch || t.Verb.Writes())
	}) {
		return
	}
	batch := scaffold.NewBatch(func(id string) bool { return m.Tool(id) != nil }, func(name string) bool {
		return name == p.resource.Stem || slices.ContainsFunc(m.Namespaces, func(ns *manifest.Namespace) bool { return ns.NS == name })
	})
	p.steps = append(p.steps, patch.Step{Path: []string{"namespaces"}, Value: batch.NamespaceJSON(), Appends: true})
	p.notes = append(p.notes, "The new tool "+batch.Note())
}
