package manifest

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/names"
)

// Severity says whether a finding fails lint.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Finding is a fault in a manifest, or in a setting from the environment.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"` // from 1; 0 if the fault is on no line
	Path     string   `json:"path,omitempty"` // such as fields.customer[1].type
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"` // the lines to add, or the step to take
}

// String returns "file:line: severity: path: message", with the fix indented below it. The text is
// safe for a terminal.
func (f Finding) String() string {
	head := string(f.Severity) + ": "
	switch {
	case f.File != "" && f.Line > 0:
		head = f.File + ":" + strconv.Itoa(f.Line) + ": " + head
	case f.File != "":
		head = f.File + ": " + head
	}
	if f.Path != "" {
		head += f.Path + ": "
	}
	lines := []string{names.Printable(head + f.Message)}
	for line := range strings.Lines(f.Fix) {
		lines = append(lines, "    "+names.Printable(strings.TrimSuffix(line, "\n")))
	}
	return strings.Join(lines, "\n")
}

// Error holds the faults that stopped a load, in the file's order.
type Error struct {
	Findings []Finding
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Findings))
	for i, f := range e.Findings {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// Finding returns a finding on the line of jsonPath, or of its nearest ancestor that the file has.
func (m *Manifest) Finding(severity Severity, jsonPath, message, fix string) Finding {
	return Finding{Severity: severity, File: m.Path, Line: m.source.line(jsonPath), Path: jsonPath, Message: message, Fix: fix}
}

// JSONPath returns the path of a key below parent, which is "" for the top level.
func JSONPath(parent string, keys ...string) string {
	for _, key := range keys {
		switch {
		case !names.IsSafe(key):
			parent += "[" + strconv.Quote(key) + "]"
		case parent == "":
			parent = key
		default:
			parent += "." + key
		}
	}
	return parent
}

func indexPath(parent string, i int) string { return parent + "[" + strconv.Itoa(i) + "]" }

// Path returns the JSON path of the tool's spec.
func (t *Tool) Path() string { return t.path }

// Path returns the JSON path of the entity's list of fields, whether or not the file has one.
func (e *Entity) Path() string { return JSONPath("fields", e.Table) }

// FieldPath returns the JSON path of one of the entity's fields.
func (e *Entity) FieldPath(f *Field) string { return indexPath(e.Path(), f.index) }

// Index returns the field's place in the file's list.
func (f *Field) Index() int { return f.index }

// ScopePath returns the JSON path of the entity's scope entry, whether or not the file has one.
func (e *Entity) ScopePath() string { return JSONPath("scope", cmp.Or(e.scopeKey, e.Table)) }
