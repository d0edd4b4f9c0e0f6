// Package lint checks a manifest, by itself and against the live schema.
//
// An error is something that does not work or does not guard as written. A warning is something that
// works, but may not be meant.
package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// Introduced returns the findings that an edit of a manifest brings. Only the default connection is checked,
// against live, and not even that if live is nil.
func Introduced(ctx context.Context, before, after *manifest.Manifest, live *catalog.Catalog) []manifest.Finding {
	read := func(connection string) (*catalog.Catalog, error) {
		if connection != before.Database || live == nil {
			return nil, errors.New("it is not part of this change") // the same finding before and after
		}
		return live, nil
	}
	// Findings are told apart by their place, since a count or a hint in their text may change.
	type place struct {
		severity manifest.Severity
		path     string
	}
	known := map[place]int{}
	for _, f := range checkManifest(ctx, before, read).findings {
		known[place{f.Severity, f.Path}]++
	}
	return slices.DeleteFunc(checkManifest(ctx, after, read).sorted(), func(f manifest.Finding) bool {
		at := place{f.Severity, f.Path}
		known[at]--
		return known[at] >= 0
	})
}

// checkManifest adds lint's findings to m's own. It calls read for all connections at once, and reports
// its error as a finding.
func checkManifest(ctx context.Context, m *manifest.Manifest, read func(string) (*catalog.Catalog, error)) *linter {
	l := &linter{m: m, findings: slices.Clone(m.Findings), databases: map[string]database{}}
	l.connect(ctx, read)
	for _, e := range m.Entities {
		t := l.checkTable(e)
		l.checkScope(e, t)
		l.checkQueries(e, t)
		if t != nil {
			l.suggestFields(e, t)
			l.checkFields(e, t)
			l.checkKey(e, t)
			l.checkScopeColumns(e, t)
			l.checkVia(e, t)
			l.checkWrites(e, t)
			l.checkRules(e, t)
		}
	}
	l.checkCustomTools()
	l.checkRowScope()
	l.checkPrograms()
	l.checkApprovals()
	l.checkToolNames()
	l.checkSQLTools()
	l.checkBatchTools()
	l.checkCallers()
	l.checkTeams()
	l.checkIdentity(ctx)
	l.checkRunner()
	return l
}

func (l *linter) sorted() []manifest.Finding {
	slices.SortStableFunc(l.findings, func(a, b manifest.Finding) int { return cmp.Compare(a.Line, b.Line) })
	return l.findings
}

type linter struct {
	m         *manifest.Manifest
	findings  []manifest.Finding
	databases map[string]database // the connections that answered
}

type database struct {
	*schema.Schema
	looseTypes bool
}

func (l *linter) fail(path, fix, format string, args ...any) {
	l.add(manifest.SeverityError, path, fix, format, args...)
}

func (l *linter) warn(path, fix, format string, args ...any) {
	l.add(manifest.SeverityWarning, path, fix, format, args...)
}

func (l *linter) add(severity manifest.Severity, path, fix, format string, args ...any) {
	l.findings = append(l.findings, l.m.Finding(severity, path, fmt.Sprintf(format, args...), fix))
}

func (l *linter) connect(ctx context.Context, read func(string) (*catalog.Catalog, error)) {
	connections := slices.Sorted(maps.Keys(l.m.DSNs))
	catalogs, failures := make([]*catalog.Catalog, len(connections)), make([]error, len(connections))
	var reading sync.WaitGroup
	for i, name := range connections {
		failures[i] = ctx.Err()
		if failures[i] == nil {
			reading.Go(func() { catalogs[i], failures[i] = read(name) })
		}
	}
	reading.Wait()
	for i, name := range connections {
		if failures[i] != nil {
			l.fail(manifest.JSONPath("connections", name), "", "The connection %s failed, so its tables were not checked: %s.",
				names.Quote(name), strings.Join(strings.Fields(failures[i].Error()), " "))
			continue
		}
		l.databases[name] = database{schema.Bind(l.m, name, catalogs[i]), gateway.HasLooseTypes(l.m.DSNs[name])}
	}
}

func (l *linter) checkRunner() {
	if runner, known := l.m.Dev.Test.Runner, manifest.TestRunners; runner != "" && !slices.Contains(known, strings.ToLower(runner)) {
		l.fail("dev.test.runner", "Use one of "+quoteAll(known)+", or set only dev.test.command.", "Unknown test runner %s.%s", names.Quote(runner), l.hint(runner, known))
	}
}

// live returns an entity's table, or nil if it is missing or its database did not answer.
func (l *linter) live(e *manifest.Entity) *schema.Table {
	if db, ok := l.databases[e.Connection]; ok {
		return db.Table(e.Table)
	}
	return nil
}

// checkTable returns an entity's table if it can be used.
func (l *linter) checkTable(e *manifest.Entity) *schema.Table {
	db, connected := l.databases[e.Connection]
	path := mentionOf(e)
	switch t := l.live(e); {
	case !connected, names.IsOwnTable(e.Table) && len(e.Tools) > 0: // both are reported already
	case t == nil:
		l.fail(path, "", "The database has no table %s.%s", names.Quote(e.Table), l.tableHint(db, e.Table))
	case t.Own:
		l.fail(path, "Remove it from the manifest.", "%s holds or shows Postern's own records, which no tool may reach.", names.Quote(t.Name))
	case t.Unreadable != "":
		l.fail(path, "", "%s cannot be read: %s.", names.Quote(t.Name), t.Unreadable)
	case t.Entity != e: // a further spelling, such as public.note after note
		l.fail(path, "Use one of the two names throughout fields, scope and tools.",
			"%s and %s are one table, which cannot have two policies.", names.Quote(t.Entity.Table), names.Quote(e.Table))
	default:
		return t
	}
	return nil
}

// mentionOf returns the path of a place where the manifest names an entity's table.
func mentionOf(e *manifest.Entity) string {
	switch {
	case len(e.Fields) > 0:
	case len(e.Tools) > 0:
		return e.Tools[0].Path() + ".entity"
	case e.Scope != nil:
		return e.ScopePath()
	}
	return e.Path()
}

// maxHinted is how many findings get a spelling hint, which is slow to find in a large schema.
const maxHinted = 200

func (l *linter) hint(name string, candidates []string) string {
	if len(l.findings) >= maxHinted {
		return ""
	}
	return names.Hint(name, candidates)
}

func (l *linter) tableHint(db database, name string) string {
	var known []string
	for _, t := range db.Catalog.Tables {
		if !t.Own {
			known = append(known, t.Name)
		}
	}
	return l.hint(name, known)
}

// column returns a table's column, or reports that it is missing and returns nil.
func (l *linter) column(path string, t *schema.Table, name string) *catalog.Column {
	c := t.Column(name)
	if c == nil {
		l.fail(path, "", "The table %s has no column %s.%s", names.Quote(t.Name), names.Quote(name), l.hint(name, columnNames(t.Columns)))
	}
	return c
}

func columnNames(columns []*catalog.Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name
	}
	return list
}

func quoteAll(list []string) string {
	quoted := make([]string, len(list))
	for i, name := range list {
		quoted[i] = names.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// resource returns what init would write for an entity's table.
func (l *linter) resource(e *manifest.Entity, t *schema.Table) *scaffold.Resource {
	bound := l.databases[e.Connection].Schema
	return scaffold.NewResource(t.Table, scaffold.Context{
		Application: scaffold.Recognize(bound.Catalog),
		Via:         scaffold.ScopedParents(bound, t.Table).Via(t.Table),
		Exposed:     func(parent *catalog.Table) bool { return bound.Of(parent).Listed },
	})
}

// suggestFields replaces the loader's sample of fields with the real ones, once for each entity.
func (l *linter) suggestFields(e *manifest.Entity, t *schema.Table) {
	if len(e.Fields) > 0 {
		return
	}
	fix := "In \"fields\":\n" + l.resource(e, t).FieldsJSON()
	for _, tool := range e.Tools {
		if i := slices.IndexFunc(l.findings, func(f manifest.Finding) bool { return f.Path == tool.Path()+".entity" }); i >= 0 {
			l.findings[i].Fix, fix = fix, "Add the fields of "+names.Quote(e.Table)+", as above."
		}
	}
}
