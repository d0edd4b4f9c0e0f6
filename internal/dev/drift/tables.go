package drift

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/generate"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// addTables adds those of the job's Tables that a manifest lacks, with tools that only read. It names the others.
func (j *Job) addTables(r *Result, m *manifest.Manifest) (*manifest.Manifest, error) {
	if j.Covers != nil || len(j.Tables) == 0 && m.DSNs[m.Database] == "" {
		return m, nil
	}
	db, err := j.database(m.Database)
	if err != nil {
		return nil, err
	}
	hasFields := func(t *catalog.Table) bool { return len(db.Of(t).Entity.Fields) > 0 }
	for _, t := range parentsFirst(slices.DeleteFunc(slices.Clone(db.chosen), hasFields)) {
		job := generate.Job{
			Request:  generate.Request{WithPolicy: true, Shared: true, ReadOnly: true},
			Manifest: m, Text: r.Text, Parse: j.Parse, Catalog: db.Catalog, InPerson: true, Scope: scopeLikeOthers(db, t),
		}
		plan, err := job.Plan(t)
		if err != nil {
			return nil, err
		}
		d, err := plan.Draft()
		if err != nil {
			return nil, err
		}
		m, r.Text = d.Manifest, d.Text
		r.Changes = append(r.Changes, t.Name+": added, with tools that only read.")
		for _, note := range plan.Notes(d) {
			r.Changes = append(r.Changes, t.Name+": "+note)
		}
	}
	all, _ := scaffold.Select(db.Catalog, db.app, []string{"*"}) // it fails only if there is none
	var others []string
	for _, t := range all {
		if !db.Of(t).Listed && !slices.Contains(db.chosen, t) {
			others = append(others, t.Name)
		}
	}
	if len(others) > maxNamed {
		others = append(others[:maxNamed], "…")
	}
	if len(others) > 0 {
		r.Notes = append(r.Notes, strings.Join(others, ", ")+": not in the manifest. --tables adds a table.")
	}
	return m, nil
}

const maxNamed = 20

// parentsFirst orders tables so that each can be scoped through those before it.
func parentsFirst(tables []*catalog.Table) (ordered []*catalog.Table) {
	pending := map[*catalog.Table]bool{}
	for _, t := range tables {
		pending[t] = true
	}
	var visit func(*catalog.Table)
	visit = func(t *catalog.Table) {
		if !pending[t] {
			return
		}
		pending[t] = false
		for _, fk := range t.ForeignKeys {
			visit(fk.Parent)
		}
		ordered = append(ordered, t)
	}
	for _, t := range tables {
		visit(t)
	}
	return ordered
}

// scopeLikeOthers returns those of a table's columns whose names say whose a row is in the manifest's other tables.
func scopeLikeOthers(db *database, t *catalog.Table) (like manifest.Scope) {
	for _, other := range db.Tables {
		named := func(name string) string {
			theirs := other.Named(name)
			if theirs == nil || len(other.Identity) == 1 && other.Identity[0] == theirs && names.Snake(theirs.Name) == "id" || t.Column(theirs.Name) == nil {
				return ""
			}
			return t.Column(theirs.Name).Name
		}
		if s := other.Entity.Scope; s != nil {
			like.TeamColumn = cmp.Or(like.TeamColumn, named(s.TeamColumn))
			like.UnitColumn = cmp.Or(like.UnitColumn, named(s.UnitColumn))
			like.OwnerColumn = cmp.Or(like.OwnerColumn, named(s.OwnerColumn))
		}
	}
	return like
}
