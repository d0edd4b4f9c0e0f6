package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

const (
	// describeSchema is not reserved: a manifest's own tool of that name takes its place.
	describeSchema = "describe_schema"
	// maxUnasked is the most tables that are described without being asked for by name or by a search.
	maxUnasked = 100
	// schemaEnvelope is the room that a result keeps for its keys and its note.
	schemaEnvelope = 400
)

// schemaTool returns the name of the tool that tells the caller a sql tool's columns.
func (s *Set) schemaTool() string {
	if s.m.Tool(describeSchema) != nil {
		return "describe_resource"
	}
	return describeSchema
}

func denyDescribeSchema(s *Set) *policy.Denial {
	if len(s.SQLTools()) == 0 {
		return &policy.Denial{Reason: policy.Floor, Detail: "the caller has no sql tool"}
	}
	return nil
}

func defineDescribeSchema(s *Set) definition {
	d := definition{
		description: "Describe the tables that you can use in SQL, with their columns, types and keys. Of many tables it gives the names: then pick some, or search.",
		input:       []property{texts("resources", "Table names. All by default."), text("search", "Words to find in the names and descriptions of tables and columns.")},
		output:      []property{texts("tables", "").needed(), texts("more_tables", ""), boolean("truncated", ""), text("note", "")},
	}
	if s.m.HasTeams() {
		d.input = append(d.input, text("team", "A slug from list_teams, to see the tables as they are there."))
	}
	return d
}

func runDescribeSchema(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	wanted, search, team := a.names("resources"), a.text("search"), ""
	if s.m.HasTeams() {
		team = a.text("team")
	}
	if len(wanted) > 0 && search != "" {
		a.faults.Add(`Give "resources" or "search", not both.`)
	}
	if err := a.done(); err != nil {
		return nil, err
	}
	tables, note, err := s.schemaTables(ctx, team)
	if err != nil {
		return nil, err
	}
	room := s.m.Settings.MaxResultBytes - schemaEnvelope - len(note)
	switch {
	case len(wanted) > 0:
		tables, err = tablesNamed(tables, wanted)
		if err != nil {
			return nil, err
		}
	case search != "":
		tables = tablesMatching(tables, search)
		if len(tables) == 0 {
			note = sentences(note, "No table matches. Leave search out to see their names.")
		}
	case len(tables) > maxUnasked || len(tables) > 1 && len(fitting(tables, schemaTable.line, room)) < len(tables):
		return schemaResult(nil, tables, room, note), nil
	}
	lines := fitting(tables, schemaTable.line, room)
	if len(lines) < len(tables) {
		lines = fitting(tables, schemaTable.line, room*3/4) // the rest is for the others' names
	}
	if len(lines) == 0 && len(tables) > 0 {
		lines = []string{tables[0].shortened(room * 3 / 4)}
		note = sentences(note, "The table is too wide to describe whole.")
	}
	return schemaResult(lines, tables[len(lines):], room, note), nil
}

// schemaTables returns the tables of all the caller's sql tools. One database that is down does not hide the others':
// the note then says so.
func (s *Set) schemaTables(ctx context.Context, team string) (tables []schemaTable, note string, err error) {
	tools := s.SQLTools()
	severalDatabases := slices.ContainsFunc(tools, func(t *manifest.Tool) bool { return t.Database != tools[0].Database })
	var failure error
	for i, tool := range tools {
		if slices.ContainsFunc(tools[:i], func(t *manifest.Tool) bool { return t.Database == tool.Database }) {
			continue
		}
		found, err := s.session.SQLTables(ctx, tool, team)
		if err != nil {
			failure, note = cmp.Or(failure, err), "The tables of "+tool.ID+" cannot be read now."
		}
		for _, t := range found {
			table := schemaTable{SQLTable: t, about: s.aboutTable(t.Entity)}
			if severalDatabases {
				table.tool = tool.ID
			}
			tables = append(tables, table)
		}
	}
	if len(tables) == 0 {
		return nil, "You may list no table, so SQL has none.", failure
	}
	return tables, note, nil
}

// tablesNamed picks tables by slug or table name. One that the caller cannot use is as unknown as one that does not exist.
func tablesNamed(all []schemaTable, wanted []string) (picked []schemaTable, err error) {
	var slugs []string
	for _, t := range all {
		slugs = append(slugs, t.Entity.Slug)
	}
	var faults refusal.Faults
	isPicked := map[*manifest.Entity]bool{}
	for _, name := range wanted {
		name, found := strings.Trim(name, `"`), false
		for _, t := range all {
			if strings.EqualFold(t.Entity.Slug, name) || strings.EqualFold(t.Entity.Table, name) {
				if !isPicked[t.Entity] {
					picked = append(picked, t)
				}
				found, isPicked[t.Entity] = true, true
			}
		}
		if !found {
			faults.Add("There is no table %s.%s", names.Quote(name), cmp.Or(names.Hint(name, slugs), " Leave resources out to see the names."))
		}
		if len(faults) == maxUnknownTables {
			break
		}
	}
	return picked, faults.Err()
}

// Bounds on the work that one call's arguments can ask for.
const maxUnknownTables, maxSearchWords = 5, 20

// tablesMatching returns the tables in which any word of a search occurs: first those that have one in their name.
func tablesMatching(all []schemaTable, search string) []schemaTable {
	// Without its underscores, invoice_line is found by InvoiceLine.
	plain := func(text string) string { return strings.ReplaceAll(names.Fold(text), "_", "") }
	words := strings.FieldsFunc(plain(search), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	words = words[:min(len(words), maxSearchWords)]
	matches := func(texts ...string) bool {
		text := plain(strings.Join(texts, " "))
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	var byName, byContent []schemaTable
	for _, t := range all {
		content := []string{t.about}
		for _, c := range t.Columns {
			content = append(content, c.Wire, c.Desc)
		}
		if matches(t.Entity.Slug, t.Entity.Table) {
			byName = append(byName, t)
		} else if matches(content...) {
			byContent = append(byContent, t)
		}
	}
	return append(byName, byContent...)
}

func encodedSize(text string) int { return len(value.AppendString(nil, text)) + len(",") }

// fitting returns the texts of as many of the first tables as fit in room.
func fitting(tables []schemaTable, textOf func(schemaTable) string, room int) (texts []string) {
	for _, t := range tables {
		text := textOf(t)
		room -= encodedSize(text)
		if room < 0 {
			break
		}
		texts = append(texts, text)
	}
	return texts
}

// schemaResult gives some tables' lines, and the names of as many others as fit beside them.
func schemaResult(lines []string, others []schemaTable, room int, note string) []byte {
	for _, line := range lines {
		room -= encodedSize(line)
	}
	o := value.NewObject(1024).Texts("tables", lines)
	if len(others) > 0 {
		named := fitting(others, schemaTable.name, room)
		o.Texts("more_tables", named).Flag("truncated", len(named) < len(others))
		note = sentences(note, "For the columns of more_tables, call again with resources or search.")
	}
	return o.TextIfAny("note", note).JSON()
}
