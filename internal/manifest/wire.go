package manifest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/names"
)

const maxName = 64

// controls are the arguments that can stand beside a tool's flat fields.
var controls = []string{"confirm", "dry_run", "idempotency_key", "clear", "team", "columns", "colunas", "include", "include_limit", "wait_for_previous"}

func isControl(name string) bool { return slices.Contains(controls, fold(name)) }

// fold returns the form in which two spellings of a name compare equal.
func fold(name string) string { return strings.ToLower(name) }

// WireNames sets the Wire of each of one table's fields: its As, else its Name, else a name derived
// from that. An As that is unsafe, a control argument or taken is passed over. Exposed fields pick
// first, so that a hidden column never shapes a visible name.
func WireNames(fields []*Field) {
	taken := make(map[string]bool, len(fields))
	claim := func(f *Field, name string) {
		if names.IsSafe(name) && !isControl(name) && !taken[fold(name)] {
			f.Wire, taken[fold(name)] = name, true
		}
	}
	position := 0
	for _, exposed := range []bool{true, false} {
		group := slices.DeleteFunc(slices.Clone(fields), func(f *Field) bool { return f.Expose != exposed })
		for _, f := range group {
			f.Wire = ""
			if f.As == "" {
				claim(f, f.Name)
			}
		}
		for _, f := range group {
			if f.As != "" {
				claim(f, f.As)
			}
		}
		for _, f := range group {
			position++
			if f.Wire == "" {
				f.Wire = names.Unique(derive(f.Name, position), maxName, func(name string) bool { return taken[name] })
				taken[f.Wire] = true
			}
		}
	}
}

func derive(column string, position int) string {
	name := names.Snake(column)
	switch {
	case name == "":
		return "field_" + strconv.Itoa(position)
	case isControl(name):
		return name + "_field"
	}
	return name
}

var builtins = []string{
	"list_resources", "describe_resource", "generate_resource", "run_test", "read_skill",
	"list_changes", "undo_change", "delete_import", "list_teams",
	"list_records", "read_record", "aggregate_records", "create_record", "update_record", "delete_record", "import_records",
}

// IsBuiltin reports whether an id is reserved for one of Postern's own tools.
func IsBuiltin(toolID string) bool { return slices.Contains(builtins, toolID) }

// BulkFolds are the compact surface's names for the verbs of many rows. They are not reserved: a manifest's own tool
// keeps such an id.
var BulkFolds = map[Verb]string{VerbUpdateMany: "update_many_records", VerbDeleteMany: "delete_many_records", VerbUpsert: "upsert_records"}

// IsBulk reports whether the verb is one of BulkFolds.
func (v Verb) IsBulk() bool { return BulkFolds[v] != "" }

// IsBulkFold reports whether a name is one of BulkFolds.
func IsBulkFold(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(BulkFolds)), name)
}

// Folds reports whether clients see all the tools of a verb as one.
func (m *Manifest) Folds(v Verb) bool {
	return m.Settings.Surface == SurfaceCompact && v != "" && (!v.IsBulk() || m.Tool(BulkFolds[v]) == nil)
}
