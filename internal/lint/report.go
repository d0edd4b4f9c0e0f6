package lint

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// Options say how Check judges.
type Options struct {
	// Strict has a warning fail as an error does.
	Strict bool
	// Sample holds the fields against some rows, whoever's they are. It is for the operator alone.
	Sample bool
}

// Check loads a manifest and runs lint against its own connections. A failure to load is a finding too.
func Check(ctx context.Context, load func() (*manifest.Manifest, error), opts Options) Report {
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
			limited, cancel := context.WithTimeout(ctx, m.Settings.QueryTimeout())
			defer cancel()
			live, err := gateway.ReadCatalog(limited, m.DSNs[connection])
			if err != nil || !opts.Sample {
				return live, err
			}
			unlisted := func(t *catalog.Table) bool {
				return m.Entity(connection, t.Name) == nil && m.Entity(connection, t.Qualified) == nil
			}
			return live, gateway.Sample(ctx, m.DSNs[connection], slices.DeleteFunc(slices.Clone(live.Tables), unlisted))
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
	r.OK = r.Errors == 0 && (!opts.Strict || r.Warnings == 0)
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
