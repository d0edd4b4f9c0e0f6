package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/patch"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// tablePlan is what to do to the fields of one table.
type tablePlan struct {
	job    *Job
	db     *database
	entity *manifest.Entity
	table  *schema.Table
	// draft is what init would write now. It is nil if the table's fields are not to be touched.
	draft *scaffold.Resource

	steps                     []patch.Step
	changes, undecided, notes []string
}

func (j *Job) planTable(db *database, e *manifest.Entity) *tablePlan {
	p := &tablePlan{job: j, db: db, entity: e, table: db.Table(e.Table)}
	switch t := p.table; {
	case t == nil:
		p.leave("the database has no such table. Give it its new name, or remove it from fields, scope and tools.")
	case t.Own || t.Entity != e: // which lint reports, and no migration brings about
	case t.Unreadable != "":
		p.leave("it cannot be read: %s.", t.Unreadable)
	case len(e.Fields) == 0:
		p.leaveNeeded(false)
	default:
		p.draft = scaffold.NewResource(t.Table, scaffold.Context{
			Application: db.app, Scope: e.Scope, Exposed: func(parent *catalog.Table) bool { return db.Of(parent).Listed },
		})
		p.planFields()
	}
	return p
}

func (p *tablePlan) line(format string, args ...any) string {
	return p.entity.Table + ": " + fmt.Sprintf(format, args...)
}

func (p *tablePlan) changed(format string, args ...any) {
	p.changes = append(p.changes, p.line(format, args...))
}

func (p *tablePlan) leave(format string, args ...any) {
	p.undecided = append(p.undecided, p.line(format, args...))
}

func (p *tablePlan) note(format string, args ...any) {
	p.notes = append(p.notes, p.line(format, args...))
}

// set gives a field's key a value, or with "" removes the key.
func (p *tablePlan) set(f *manifest.Field, key, value string) {
	p.steps = append(p.steps, patch.Step{Path: append(p.pathOf(f), key), Value: value})
}

func (p *tablePlan) pathOf(f *manifest.Field) []string {
	return []string{"fields", p.entity.Table, strconv.Itoa(f.Index())}
}

// draftOf returns what init would write for a column, or nil.
func (p *tablePlan) draftOf(name string) *manifest.Field {
	column := p.table.Column(name)
	at := slices.IndexFunc(p.draft.Fields, func(f *manifest.Field) bool { return column != nil && f.Name == column.Name })
	if at < 0 {
		return nil
	}
	return p.draft.Fields[at]
}

// planFields removes fields last, since that moves the others.
func (p *tablePlan) planFields() {
	var dropped []*manifest.Field
	for _, f := range p.entity.Fields {
		if column := p.table.Column(f.Name); column == nil {
			dropped = append(dropped, f)
		} else if draft := p.draftOf(f.Name); draft != nil {
			p.follow(f, draft, column)
		}
	}
	added := slices.DeleteFunc(slices.Clone(p.draft.Fields), func(f *manifest.Field) bool { return p.entity.Column(f.Name) != nil })
	needed := p.leaveNeeded(p.followKey())
	var removed []*manifest.Field
	for _, f := range dropped {
		successor, likely := p.successorOf(f, added)
		switch {
		case successor != nil && (likely || slices.Contains(needed, f)):
			added = slices.DeleteFunc(added, func(other *manifest.Field) bool { return other == successor })
			p.leave(`%s is gone, and %s may be its new name. If so, put that in the field's "name", with "as": %s to keep the old one for clients. If not, remove the field.`,
				names.Quote(f.Name), names.Quote(successor.Name), names.Quote(f.Wire))
		case slices.Contains(needed, f):
		case f.Expose && !slices.ContainsFunc(p.entity.Fields, func(other *manifest.Field) bool { return other.Expose && !slices.Contains(dropped, other) }):
			p.leave("%s is gone, and no other field is exposed. Expose one, or remove the table.", names.Quote(f.Name))
		default:
			removed = append(removed, f)
		}
	}
	for _, f := range added {
		p.add(f)
	}
	p.remove(removed)
}

// add lists a new column, hidden. It has what init would give it, but for what only makes sense once it is exposed.
func (p *tablePlan) add(draft *manifest.Field) {
	f := *draft
	f.Expose, f.Required, f.Lookup, f.PK = false, false, false, false
	if !p.isEnforced(draft) {
		f.References, f.Guessed = "", false
	}
	if f.As != "" && p.entity.Field(f.As) != nil {
		f.As = ""
	}
	p.steps = append(p.steps, patch.Step{Path: []string{"fields", p.entity.Table}, Value: scaffold.FieldJSON(&f), Appends: true})
	p.changed(`added %s (%s), hidden until it has "expose": true.`, names.Quote(f.Name), f.Declared)
	column := p.table.Column(f.Name)
	creates := slices.ContainsFunc(p.entity.Tools, func(t *manifest.Tool) bool { return t.Verb.Creates() })
	switch {
	case column == p.table.SoftDelete:
		p.note(`a row with %s set counts as deleted, unless the table's scope has "soft_delete": false.`, names.Quote(f.Name))
	case creates && column.NotNull && !column.IsSupplied() && cmp.Or(f.OnCreate, f.Default) == nil && !slices.Contains(p.table.ScopeColumns, column):
		p.note(`a new row needs %s, so none can be created until that is exposed or has "on_create".`, names.Quote(f.Name))
	}
}

func (p *tablePlan) remove(fields []*manifest.Field) {
	for _, f := range p.entity.Fields { // a name that was made up for clients may depend on the fields before it
		if len(fields) > 0 && f.Expose && f.As == "" && f.Wire != f.Name && !slices.Contains(fields, f) {
			p.set(f, "as", strconv.Quote(f.Wire))
		}
	}
	for _, f := range fields {
		p.changed("removed %s, which the database no longer has.", names.Quote(f.Name))
	}
	for _, f := range slices.Backward(fields) {
		p.steps = append(p.steps, patch.Step{Path: p.pathOf(f)})
	}
}
