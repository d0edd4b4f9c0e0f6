// Package drift brings a manifest's text up to the live schema. It follows what the schema decides, keeps what a person
// has, and reports what is neither. It reads no file and writes none.
package drift

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/postern/postern/internal/binder"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/patch"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// Job is a manifest to bring up to date.
type Job struct {
	Manifest *manifest.Manifest
	Text     []byte
	Parse    func([]byte) (*manifest.Manifest, error) // loads another text in its place
	// Read returns a connection's schema. It is asked once for each that the job needs.
	Read func(connection string) (*catalog.Catalog, error)
	// Sample, unless nil, fills in the samples of some of those tables, from which a new field gets its stored form.
	Sample func(connection string, tables []*catalog.Table) error
	// Fits is lint's judgment of a field's type.
	Fits func(f *manifest.Field, c *catalog.Column, dsn string) bool
	// Tables name more tables to add, as they do for init.
	Tables []string
	// Covers, unless nil, reports whether a table of the manifest is part of the job.
	Covers func(table string) bool

	databases map[string]*database
}

type database struct {
	*schema.Schema
	app    *scaffold.Application
	chosen []*catalog.Table // by the job's Tables
	broken map[*schema.Table][]binder.Checked
}

// brokenRules returns the rules and values that close a table.
func (db *database) brokenRules(t *schema.Table) []binder.Checked {
	if _, checked := db.broken[t]; !checked {
		db.broken[t] = slices.DeleteFunc(binder.Check(db.Schema, t), func(c binder.Checked) bool { return !c.Closes(t) })
	}
	return db.broken[t]
}

// Result is what came of a Job. Each of its lines starts with a table's name.
type Result struct {
	Text []byte
	// Changes are in Text. Undecided is drift that is not. Notes are no drift.
	Changes, Undecided, Notes []string
}

// Run returns a text that loads, and in which no tool that was there has opened or closed.
func (j *Job) Run() (*Result, error) {
	j.databases = map[string]*database{}
	r := &Result{Text: j.Text}
	var steps []patch.Step
	var plans []*tablePlan
	for _, e := range j.Manifest.Entities {
		planned := slices.ContainsFunc(plans, func(p *tablePlan) bool { return p.entity.Table == e.Table })
		if planned || j.Covers != nil && !j.Covers(e.Table) {
			continue
		}
		p, err := j.planShared(e)
		if err != nil {
			return nil, err
		}
		plans, steps = append(plans, p), append(steps, p.steps...)
		r.Changes, r.Undecided, r.Notes = append(r.Changes, p.changes...), append(r.Undecided, p.undecided...), append(r.Notes, p.notes...)
	}
	m := j.Manifest
	if len(steps) > 0 {
		var err error
		m, err = j.apply(r, steps)
		if err == nil {
			m, err = j.apply(r, j.record(m, plans))
		}
		if err != nil {
			return nil, err
		}
	}
	m, err := j.addTables(r, m)
	if err != nil {
		return nil, err
	}
	for _, before := range j.Manifest.Tools {
		if after := m.Tool(before.ID); after != nil && (after.Closed == "") != (j.Manifest.Tool(before.ID).Closed == "") {
			return nil, fmt.Errorf("the changes would open or close the tool %s, so make them by hand:\n%s", names.Quote(before.ID), strings.Join(r.Changes, "\n"))
		}
	}
	return r, nil
}

func (j *Job) database(connection string) (*database, error) {
	if db := j.databases[connection]; db != nil {
		return db, nil
	}
	live, err := j.Read(connection)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of the connection %s: %w", names.Quote(connection), err)
	}
	db := &database{Schema: schema.Bind(j.Manifest, connection, live), app: scaffold.Recognize(live), broken: map[*schema.Table][]binder.Checked{}}
	j.databases[connection] = db
	if connection == j.Manifest.Database {
		db.chosen, err = scaffold.Select(live, db.app, j.Tables)
	}
	if err == nil && j.Sample != nil {
		err = j.Sample(connection, slices.DeleteFunc(slices.Clone(live.Tables), func(t *catalog.Table) bool { return !db.Of(t).Listed && !slices.Contains(db.chosen, t) }))
	}
	return db, err
}

// planShared plans for an entity and for those of its name on other connections, which have the same fields.
func (j *Job) planShared(first *manifest.Entity) (shared *tablePlan, _ error) {
	for _, e := range j.Manifest.Entities {
		if e.Table != first.Table {
			continue
		}
		db, err := j.database(e.Connection)
		if err != nil {
			return nil, err
		}
		switch p := j.planTable(db, e); {
		case shared == nil:
			shared = p
		case !reflect.DeepEqual(p.steps, shared.steps) || !slices.Equal(p.undecided, shared.undecided):
			p = &tablePlan{entity: first}
			p.leave("it differs between the connections %s and %s, which share its fields. Migrate both.", names.Quote(first.Connection), names.Quote(e.Connection))
			return p, nil
		}
	}
	return shared, nil
}

// apply takes steps on the result's text, and loads that.
func (j *Job) apply(r *Result, steps []patch.Step) (m *manifest.Manifest, err error) {
	r.Text, err = patch.Apply(r.Text, steps)
	if err == nil {
		m, err = j.Parse(r.Text)
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest would not load with the changes:\n%w", err)
	}
	return m, nil
}

// record returns the steps that keep "drafted" true of an edited manifest. A value that is the schema's counts as
// copied from it, whoever wrote it.
func (j *Job) record(m *manifest.Manifest, plans []*tablePlan) (steps []patch.Step) {
	for _, p := range plans {
		if p.draft == nil {
			continue
		}
		e := m.Entity(p.entity.Connection, p.entity.Table)
		sums := scaffold.Checksums(e.Fields, func(f *manifest.Field, key string) bool {
			draft := p.draftOf(f.Name)
			return scaffold.IsDrafted(m, e, f, key) || draft != nil && scaffold.Checksum(draft, key) == scaffold.Checksum(f, key)
		})
		switch path := []string{"drafted", e.Table}; sums {
		case m.Drafted[e.Table]:
		case "":
			steps = append(steps, patch.Step{Path: path})
		default:
			steps = append(steps, patch.Step{Path: path, Value: `"` + sums + `"`})
		}
	}
	return steps
}

// HasDrift reports whether the manifest was behind the schema.
func (r *Result) HasDrift() bool { return len(r.Changes)+len(r.Undecided) > 0 }

// Report returns an account that is safe for a terminal. written says whether Text has become the manifest.
func (r *Result) Report(written bool) string {
	var parts []string
	add := func(heading string, lines []string) {
		for _, line := range lines {
			heading += "\n  " + names.Printable(line)
		}
		if len(lines) > 0 {
			parts = append(parts, heading)
		}
	}
	if !r.HasDrift() {
		parts = append(parts, "The manifest is up to date.")
	}
	if written {
		add("Changed:", r.Changes)
	} else {
		add("Nothing was written. To change:", r.Changes)
	}
	add("Left for a person to decide:", r.Undecided)
	add("Notes:", r.Notes)
	return strings.Join(parts, "\n\n")
}
