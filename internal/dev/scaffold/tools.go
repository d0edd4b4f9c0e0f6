package scaffold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/schema"
)

// What clients take.
const (
	// MaxToolName leaves room, within 64 characters, for the server's name that clients put in front.
	MaxToolName = 45
	// ManyTools is where some clients start to drop tools, and MaxTools where some refuse the server.
	ManyTools = 40
	MaxTools  = 128
)

type template struct{ prefix, description string }

var templates = map[manifest.Verb]template{
	manifest.VerbList:      {"list_", "List rows of %s, with filters, order and paging."},
	manifest.VerbRead:      {"read_", "Read one row of %s by its key."},
	manifest.VerbAggregate: {"aggregate_", "Count, add up and average rows of %s, in groups if wanted."},
	manifest.VerbCreate:    {"create_", "Add a row to %s."},
	manifest.VerbImport:    {"import_", "Add many rows to %s."},
	manifest.VerbUpdate:    {"update_", "Change fields of one row of %s."},
	manifest.VerbDelete:    {"delete_", "Delete one row of %s."},

	manifest.VerbUpdateMany: {"update_many_", "Change fields of all the rows of %s that match."},
	manifest.VerbDeleteMany: {"delete_many_", "Delete all the rows of %s that match."},
	manifest.VerbUpsert:     {"upsert_", "Add rows to %s, or change those that it has."},
}

// sqlStem names the namespace and the program of sqlTool, and so no table's.
const sqlStem = "sql"

var sqlTool = &manifest.Tool{ID: "query_sql", Kind: manifest.KindSQL, Program: sqlStem + ".read"}

// TableNote returns what the description of a list tool says beyond the sentence that init gives them all.
func TableNote(list *manifest.Tool) string {
	return strings.TrimSpace(strings.TrimPrefix(list.Description, fmt.Sprintf(templates[manifest.VerbList].description, list.Table)))
}

func (r *Resource) chooseTools(context Context) {
	r.chooseStem(context)
	r.addTool(manifest.VerbList)
	hasKey := len(r.Table.Key) > 0 && !slices.ContainsFunc(r.Table.Key, func(c *catalog.Column) bool { return !r.exposes(c) })
	if r.Table.KeyIsIndex && hasKey {
		r.note("key: a unique index over NOT NULL columns, for want of a primary key")
	}
	switch {
	case hasKey:
		r.addTool(manifest.VerbRead)
	case len(r.Table.Key) == 0:
		r.note("no tool for a single row: it has no primary key")
	default:
		r.note("no tool for a single row: its primary key is hidden")
	}
	r.addTool(manifest.VerbAggregate)
	if !context.Write {
		return
	}
	if r.Table.Unwritable != "" {
		r.note("read-only: %s", r.Table.Unwritable)
		return
	}
	var missing []string
	for _, c := range r.Table.Columns {
		if r.needsValue(c) && (!r.exposes(c) || c.Name == r.Scope.SoftDelete.Column) {
			missing = append(missing, c.Name)
		}
	}
	r.noteEach("no create tool, since a new row needs what is hidden", missing)
	creates := len(missing) == 0
	if context.teams.isTenants(r.Table) {
		creates = false
		r.note("no create tool: a call is made inside one team, and each row here is a team")
	}
	if creates {
		r.addTool(manifest.VerbCreate)
		r.addTool(manifest.VerbImport)
	}
	if !hasKey {
		return
	}
	editable := slices.ContainsFunc(r.Fields, r.isEditable)
	if editable {
		r.addTool(manifest.VerbUpdate)
	} else {
		r.note("no update tool: it has no field to change")
	}
	r.addTool(manifest.VerbDelete)
	if editable {
		r.addTool(manifest.VerbUpdateMany)
	}
	r.addTool(manifest.VerbDeleteMany)
	if match := r.chooseMatch(); match != nil && creates {
		r.addTool(manifest.VerbUpsert).Match = match
	}
	r.nameBulkTools(context.Taken)
}

func (r *Resource) isEditable(f *manifest.Field) bool {
	return f.Expose && !f.PK && !f.ReadOnly && !f.IsServerSet() && !r.isScopeColumn(f.Name) && f.Name != r.Scope.SoftDelete.Column
}

// chooseStem finds a stem that is free with every verb, so that adding one later renames nothing. A bulk tool
// has no say in it: where its id is taken, it alone gets another.
func (r *Resource) chooseStem(context Context) {
	natural := names.Snake(r.Table.Name)
	r.Stem = names.Unique(cmp.Or(r.Scope.As, foreignAlias(r.Table.Name, "table"), natural), MaxToolName-len("aggregate_"), func(stem string) bool {
		for verb, t := range templates {
			if !verb.IsBulk() && isTaken(t.prefix+stem, context.Taken) {
				return true
			}
		}
		return stem == sqlStem
	})
	if r.Stem != natural {
		r.note("tool names end in %s: the table's own name is taken, too long or not in Latin letters", r.Stem)
	}
}

// isTaken reports whether an id is Postern's own, or one of taken's, which may be nil.
func isTaken(id string, taken func(string) bool) bool {
	return manifest.IsBuiltin(id) || manifest.IsBulkFold(id) || taken != nil && taken(id)
}

// addTool returns the tool, which it leaves out if a rule of the database stands in its way.
func (r *Resource) addTool(verb manifest.Verb) *manifest.Tool {
	t := &manifest.Tool{
		ID: templates[verb].prefix + r.Stem, Kind: manifest.KindCRUD, Verb: verb, Table: r.Table.Name,
		Program: r.Stem + ".read", Description: fmt.Sprintf(templates[verb].description, r.Table.Name),
	}
	if t.Writes() {
		t.Program = r.Stem + ".write"
	}
	if verb == manifest.VerbList {
		t.Description = strings.TrimSpace(t.Description + " " + r.Table.Comment)
	}
	if why := r.Table.Prevents(schema.EventsOf(verb, r.Scope.SoftDelete.Column != "")...); why != "" && t.Writes() {
		r.note("no %s tool: %s", strings.TrimSuffix(templates[verb].prefix, "_"), why)
		return t
	}
	r.Tools = append(r.Tools, t)
	return t
}

// setsOwner reports whether one of the tools needs the caller's id for a new row.
func (r *Resource) setsOwner() bool {
	return r.Scope.OwnerColumn != "" && r.has(manifest.VerbCreate)
}

func (r *Resource) writes() bool { return slices.ContainsFunc(r.Tools, (*manifest.Tool).Writes) }

func (r *Resource) has(verb manifest.Verb) bool {
	return slices.ContainsFunc(r.Tools, func(t *manifest.Tool) bool { return t.Verb == verb })
}
