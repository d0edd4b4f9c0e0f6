package lint

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
)

// Report is the outcome of Check.
type Report struct {
	OK       bool               `json:"ok"`
	Errors   int                `json:"errors"`
	Warnings int                `json:"warnings"`
	Findings []manifest.Finding `json:"findings"` // never nil
}

// Check loads a manifest and runs lint against its own connections. A failure to load is a finding too.
// If strict, a warning fails as an error does.
func Check(ctx context.Context, load func() (*manifest.Manifest, error), strict bool) Report {
	r := Report{Findings: []manifest.Finding{}}
	m, err := load()
	if err == nil && m.Path == "" {
		err = manifest.ErrNotFound
	}
	if faults, ok := errors.AsType[*manifest.Error](err); ok {
		r.Findings = faults.Findings
	} else if err != nil {
		r.Findings = append(r.Findings, manifest.Finding{Severity: manifest.SeverityError, Message: err.Error()})
	} else {
		l := checkManifest(ctx, m, func(connection string) (*catalog.Catalog, error) {
			ctx, cancel := context.WithTimeout(ctx, m.Settings.QueryTimeout())
			defer cancel()
			return gateway.ReadCatalog(ctx, m.DSNs[connection])
		})
		l.checkPrivileges(ctx)
		r.Findings = append(r.Findings, l.sorted()...)
	}
	for _, f := range r.Findings {
		if f.Severity == manifest.SeverityError {
			r.Errors++
		} else {
			r.Warnings++
		}
	}
	r.OK = r.Errors == 0 && (!strict || r.Warnings == 0)
	return r
}

// String returns each finding and then their counts, in text that is safe for a terminal.
func (r Report) String() string {
	if len(r.Findings) == 0 {
		return "No problems found."
	}
	var out strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintln(&out, f)
	}
	fmt.Fprintf(&out, "\nErrors: %d. Warnings: %d.", r.Errors, r.Warnings)
	return out.String()
}
