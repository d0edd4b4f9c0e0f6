// Package generate works out what a manifest needs for one more table, from the entries that scaffold
// gives. It reads and writes nothing: a Job gives a Plan, and a Plan a Draft of the manifest's text.
package generate

import (
	"fmt"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
)

// Request is what the agent asks for.
type Request struct {
	Model string
	// Fields, if there are any, are the columns of a table to create first.
	Fields             []Field
	WithPolicy, Shared bool
	ReadOnly           bool // a new entry gets no tool that writes
	DryRun             bool
}

// Result is what came of a Request.
type Result struct {
	Written bool
	Table   string
	// Tools are the ids of the table's tools, whether open, closed or only proposed.
	Tools []string
	// Output is an account of the choices, and of what is left for a person to do.
	Output []string
}

// ArgumentError is a fault in the request itself.
type ArgumentError struct{ message string }

func (e *ArgumentError) Error() string { return e.message }

func badArgument(format string, args ...any) error {
	return &ArgumentError{fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) error {
	return &refusal.Error{Code: refusal.Invalid, Message: fmt.Sprintf(format, args...)}
}

// Job is a request, and what it is to change. An error of its methods is an *ArgumentError or a *refusal.Error.
type Job struct {
	Request
	Manifest *manifest.Manifest
	Text     []byte                                   // the manifest's file
	Parse    func([]byte) (*manifest.Manifest, error) // loads another text in its place
	Catalog  *catalog.Catalog                         // of the default connection
	// InPerson is set if a person asks, whom dev.generate does not limit.
	InPerson bool
	// Scope holds owner, unit and team columns that a new table is to have, whatever else scaffold finds.
	Scope manifest.Scope
}

// bind resolves a manifest against the job's catalog.
func (j *Job) bind(m *manifest.Manifest) *schema.Schema { return schema.Bind(m, m.Database, j.Catalog) }
