package tools

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/dev/testrun"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policytest"
)

// wantsPolicyTests reports whether a request is for policy tests: by its path, by the manifest's word, or
// since the project has those and no other runner.
func wantsPolicyTests(m *manifest.Manifest, p *project.Project, req testrun.Request) bool {
	if policytest.IsFile(req.Path) || strings.EqualFold(m.Dev.Test.Runner, manifest.PolicyRunner) {
		return true
	}
	if testrun.HasRunner(p, m.Dev.Test) {
		return false
	}
	files, _ := policyFiles(m, p, req)
	return len(files) > 0
}

func policyFiles(m *manifest.Manifest, p *project.Project, req testrun.Request) ([]policytest.File, error) {
	if req.Path == "" {
		return policytest.Find(m.Dir)
	}
	return policytest.Find(filepath.Join(p.Root, req.Path))
}

// runPolicyTests runs them on the server's own manifest and connections.
func (s *Set) runPolicyTests(ctx context.Context, m *manifest.Manifest, p *project.Project, req testrun.Request) (*testrun.Result, error) {
	filter, err := regexp.Compile(req.Filter)
	if err != nil {
		return nil, testrun.Refusal(fmt.Sprintf("For policy tests, filter is a regular expression: %v.", err))
	}
	files, err := policyFiles(m, p, req)
	if err != nil {
		return nil, testrun.Refusal(fmt.Sprintf("The policy tests cannot be listed: %v.", err))
	}
	argv := []string{"postern", "test"}
	if req.Filter != "" {
		argv = append(argv, "--filter="+req.Filter)
	}
	result := testrun.InProcess(ctx, p, req, argv, func(ctx context.Context) testrun.Outcome {
		report := PolicyRunner(s.app).Run(ctx, files, filter, p.Root)
		outcome := testrun.Outcome{OK: report.OK, Passed: report.Passed, Skipped: report.Skipped, Output: report.String()}
		for _, c := range report.Cases {
			if !c.Passed {
				outcome.Failures = append(outcome.Failures, testrun.Failure{Name: c.Name, File: c.File, Line: c.Line, Message: c.Message})
			}
		}
		return outcome
	})
	if req.Coverage && result.Note == "" {
		result.Note = "Policy tests measure no coverage."
	}
	return result, nil
}
