package scaffold

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

const (
	connectionName = "main"
	bypassProgram  = "all_rows"
)

// draft is a whole manifest.
type draft struct {
	connection connection
	resources  []*Resource
	batch      *Batch // nil if no tool writes
	tools      int
	skipped    []string
	dev        bool

	app     *Application
	exposed []*catalog.Table
	vias    *viaPlan
	// teams is the tenancy that scopes the tables. Without one, unscoped is that which they seem to have. Either may be nil.
	teams, unscoped *tenancy
}

// newDraft takes the absolute path of the manifest, and a resolved DSN.
func newDraft(live *catalog.Catalog, path, dsn string, opts Options) (*draft, error) {
	d := &draft{connection: newConnection(opts.DB, dsn, filepath.Dir(path)), dev: opts.Dev, app: Recognize(live)}
	chosen, err := selectTables(live, d.app, opts.Tables, opts.Write)
	if err != nil {
		return nil, err
	}
	d.exposed = slices.DeleteFunc(slices.Clone(live.Tables), func(t *catalog.Table) bool { return !chosen.exposed[t] })
	d.teams, err = chooseTenancy(d.app, d.exposed, opts.TeamColumn)
	if err != nil {
		return nil, err
	}
	if d.teams == nil {
		d.unscoped = likelyTenancy(d.app, d.exposed)
	}
	d.vias = planVias(d.exposed, d.app, d.teams)
	for t := range d.vias.stranded {
		chosen.exposed[t], chosen.skipped[t] = false, whyStranded
	}
	taken := map[string]bool{}
	for _, t := range live.Tables {
		if why := chosen.skipped[t]; why != "" {
			d.skipped = append(d.skipped, "Left out "+names.Quote(t.Name)+": "+why+".")
		}
		if !chosen.exposed[t] {
			continue
		}
		r := NewResource(t, Context{
			Application: d.app,
			teams:       d.teams,
			Write:       chosen.written[t],
			Via:         d.vias.keys[t],
			Exposed:     func(t *catalog.Table) bool { return chosen.exposed[t] },
			Taken:       func(id string) bool { return taken[id] },
		})
		for _, tool := range r.Tools {
			taken[tool.ID] = taken[tool.ID] || !tool.Verb.IsBulk()
		}
		d.resources, d.tools = append(d.resources, r), d.tools+len(r.Tools)
	}
	d.tools++ // sqlTool
	d.settleBulkTools(taken)
	return d, nil
}

// settleBulkTools names them after all the others, so that update_many_x is the update of a table many_x, if there is one.
func (d *draft) settleBulkTools(taken map[string]bool) {
	isTool, writes := func(id string) bool { return taken[id] }, false
	for _, r := range d.resources {
		r.nameBulkTools(isTool)
		for _, tool := range r.Tools {
			taken[tool.ID], writes = true, writes || tool.Writes()
		}
	}
	if writes {
		d.batch = NewBatch(isTool, func(stem string) bool {
			return slices.ContainsFunc(d.resources, func(r *Resource) bool { return r.Stem == stem })
		})
		d.tools++
	}
}

func (d *draft) isCompact() bool { return d.tools+d.builtins() > ManyTools }

// builtins counts the tools that a client lists after the manifest's, and so would drop first.
func (d *draft) builtins() int {
	n := 4 // list_resources, describe_resource, describe_schema and read_skill
	if d.batch != nil {
		n += 2 // list_changes and undo_change
	}
	if slices.ContainsFunc(d.resources, func(r *Resource) bool { return r.has(manifest.VerbImport) }) {
		n++ // delete_import
	}
	if d.dev {
		n += 5
	}
	return n
}

func (d *draft) json() []byte {
	each := func(render func(*Resource) string) []string {
		parts := make([]string, len(d.resources))
		for i, r := range d.resources {
			parts[i] = render(r)
		}
		return parts
	}
	dev := `{ "enabled": false }`
	if d.dev {
		dev = `{ "generate": ["*"] }`
	}
	settings := new(object).text("row_scope_bypass_program", bypassProgram)
	if d.isCompact() {
		settings.text("surface", string(manifest.SurfaceCompact))
	}
	namespaces := append(each((*Resource).NamespaceJSON), namespaceJSON(sqlStem, "SQL", sqlTool))
	if d.batch != nil {
		namespaces = append(namespaces, d.batch.NamespaceJSON())
	}
	var o object
	o.raw("format", strconv.Itoa(manifest.Format)).
		text("database", connectionName).
		raw("connections", new(object).text(connectionName, d.connection.dsn).line())
	if d.connection.name != "" {
		o.raw("system", new(object).text("name", d.connection.name).line())
	}
	o.raw("auth", `{ "local_user": "admin" }`).
		raw("users", block("{", []string{`"admin": { "groups": ["admins"] }`}, "}")).
		raw("groups", block("{", []string{`"admins": { "programs": ["*"] }`}, "}")).
		raw("settings", settings.line()).
		raw("dev", dev).
		raw("scope", block("{", each((*Resource).ScopeJSON), "}")).
		raw("fields", block("{", each((*Resource).FieldsJSON), "}")).
		raw("namespaces", block("[", namespaces, "]"))
	if drafted := d.draftedJSON(); drafted != "" {
		o.raw("drafted", drafted)
	}
	return []byte(block("{", o, "}") + "\n")
}

// report lists every choice, in text that is safe for a terminal. shown is the manifest's path as it was typed.
func (d *draft) report(shown string) string {
	var tables []string
	for _, r := range d.resources {
		var verbs []string
		for _, t := range r.Tools {
			verb := strings.TrimSuffix(templates[t.Verb].prefix, "_")
			if t.Match != nil {
				verb += " by " + strings.Join(t.Match, " and ")
			}
			verbs = append(verbs, verb)
		}
		tables = append(tables, r.Table.Name+": "+strings.Join(verbs, ", "))
		for _, note := range r.Notes {
			tables = append(tables, "  "+note)
		}
	}
	lines := slices.Concat([]string{fmt.Sprintf("Wrote %s: %s, %s.", shown, count(len(d.resources), "table"), count(d.tools, "tool"))},
		d.app.summary(), []string{""}, tables, []string{""}, d.skipped)
	when := func(holds bool, line string) {
		if holds {
			lines = append(lines, line)
		}
	}
	lines = append(lines, "The one user, admin, is the caller on stdio. It has every tool and sees every row; masks still apply.")
	lines = append(lines, sqlTool.ID+" answers a SELECT on the tables that its caller may list. Its program is "+sqlTool.Program+".")
	if d.batch != nil {
		lines = append(lines, d.batch.Note())
	}
	when(d.connection.note != "", d.connection.note)
	when(d.dev, "The developer tools are on: admin can run the project's tests and add any table to the manifest.")
	when(!d.dev, "The developer tools are off; --dev turns them on.")
	when(d.isCompact(), fmt.Sprintf(`With the built-in ones that is %d tools, and some clients use only %d. So "surface" is "compact": `+
		`they see one tool for each verb, such as list_records, which takes the table as its resource.`, d.tools+d.builtins(), ManyTools))
	flag := ""
	if shown != manifest.FileName {
		flag = ", each with --manifest " + shown
	}
	lines = append(lines, "", "These choices are guesses, so read the file.",
		"Next: `postern lint` checks it, `postern tools` lists its tools, and `postern serve` serves them"+flag+".", "")
	if decisions := d.decisions(); len(decisions) > 0 {
		lines = append(lines, "Still to decide:")
		for _, decision := range decisions {
			lines = append(lines, "- "+decision)
		}
		lines = append(lines, "")
	}
	for i, line := range lines {
		lines[i] = names.Printable(line)
	}
	return strings.Join(lines, "\n")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
