// Package doctor checks all that must be right for a client to use Postern in a project, and says what to do.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/dev/install"
	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/dev/testrun"
	"github.com/postern/postern/internal/lint"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

// Status is how a check came out.
type Status string

// The statuses. Only Failed is something that cannot work.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Check is one thing that was looked at.
type Check struct {
	Status  Status `json:"status"`
	Area    string `json:"area"` // manifest, database, tests or client
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Report is every check, in the order in which to mend them.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// Options say what to check.
type Options struct {
	Load       func() (*manifest.Manifest, error) // fails with manifest.ErrNotFound if there is none
	Executable string                             // this program
}

// Run makes the checks. It reads no row of the application's tables, and runs no test.
func Run(ctx context.Context, o Options) Report {
	var r Report
	m, err := o.Load()
	if errors.Is(err, manifest.ErrNotFound) {
		r.add(Warning, "manifest", "Run `postern init`, or pass --manifest.", "There is none here, so only the developer tools are served.")
		m, _ = manifest.Empty(manifest.Options{})
	} else {
		r.checkManifest(m, lint.Check(ctx, func() (*manifest.Manifest, error) { return m, err }, lint.Options{}))
	}
	if m == nil {
		r.add(Warning, "tests", "Mend the manifest, and run this again.", "Neither they nor the databases were checked.")
	} else {
		r.checkRunners(m)
	}
	r.checkClients(install.Check(ctx, o.Executable))
	r.OK = !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Failed })
	return r
}

func (r *Report) add(status Status, area, fix, format string, args ...any) {
	r.Checks = append(r.Checks, Check{status, area, fmt.Sprintf(format, args...), fix})
}

// checkManifest sorts lint's findings into those of each connection and the rest. m is nil if it did not load.
func (r *Report) checkManifest(m *manifest.Manifest, report lint.Report) {
	var databases Report
	findings := slices.DeleteFunc(report.Findings, func(f manifest.Finding) bool { return f.Severity != manifest.SeverityError })
	if m != nil {
		for _, name := range slices.Sorted(maps.Keys(m.DSNs)) {
			at := slices.IndexFunc(findings, func(f manifest.Finding) bool { return f.Path == manifest.JSONPath("connections", name) })
			if at < 0 {
				databases.add(OK, "database", "", "%s answers.", names.Quote(name))
				continue
			}
			databases.add(Failed, "database", cmp.Or(findings[at].Fix, "Check its DSN and account, and that the server runs or the file is there."), "%s", findings[at].Message)
			findings = slices.Delete(findings, at, at+1)
		}
	}
	for _, f := range findings {
		fix := cmp.Or(f.Fix, "Mend it, and run `postern lint`.")
		f.Fix = ""
		r.add(Failed, "manifest", fix, "%s", f)
	}
	if len(findings) == 0 && m != nil {
		r.add(OK, "manifest", "", "%s loads, with %d tool(s).", m.Path, len(m.Tools))
	}
	if report.Warnings > 0 {
		r.add(Warning, "manifest", "Run `postern lint` to read them.", "It has %d warning(s).", report.Warnings)
	}
	r.Checks = append(r.Checks, databases.Checks...)
}

func (r *Report) checkRunners(m *manifest.Manifest) {
	if !m.Dev.Enabled {
		r.add(OK, "tests", "", "dev.enabled is false, so agents run none.")
		return
	}
	p, err := project.Of(m)
	var all []testrun.Found
	if err == nil {
		all, err = testrun.Survey(m, p)
	}
	if err != nil { // a project may well have no tests
		r.add(Warning, "tests", "", "%v", err)
	}
	for _, found := range all {
		runner := cmp.Or(found.Runner, "dev.test.command")
		if found.Problem == "" {
			r.add(OK, "tests", "", "%s in %s", runner, found.Dir)
		} else {
			r.add(Failed, "tests", found.Problem, "%s in %s cannot start.", runner, found.Dir)
		}
	}
}

func (r *Report) checkClients(all []install.Checked) {
	if len(all) == 0 {
		r.add(Warning, "client", "Run `postern install CLIENT`, for one of "+strings.Join(install.Clients(), ", ")+".", "None has an entry for Postern, here or in your own settings.")
	}
	for _, c := range all {
		if c.Name == "" {
			r.add(Failed, "client", "Mend the file: its client may start no server from it.", "%s cannot use %s: %v", c.Client, c.Path, c.Err)
			continue
		}
		entry := fmt.Sprintf("%s's %s, in %s", c.Client, names.Quote(c.Name), c.Path)
		again := "write the entry again with `" + c.Reinstall + "`, in its project."
		if c.Err != nil {
			r.add(Failed, "client", "Mend the cause, or "+again, "%s: %v", entry, c.Err)
		} else {
			r.add(OK, "client", "", "%s, answers with %d tool(s).", entry, c.Tools)
		}
		for _, doubt := range c.Doubts {
			r.add(Warning, "client", "If that is not meant, "+again, "%s: %s", entry, doubt)
		}
		for _, limit := range c.PastLimits {
			r.add(Warning, "client", `Set settings.surface to "compact" in the manifest.`, "%s", limit)
		}
	}
}

// String returns a line for each check, and what to do below it, in text that is safe for a terminal.
func (r Report) String() string {
	var out strings.Builder
	for _, c := range r.Checks {
		text, head := c.Message, fmt.Sprintf("%-8s %-9s ", c.Status, c.Area)
		if c.Fix != "" {
			text += "\n-> " + c.Fix
		}
		for line := range strings.SplitSeq(text, "\n") {
			out.WriteString(head + names.Printable(line) + "\n")
			head = strings.Repeat(" ", len(head))
		}
	}
	return out.String()
}
