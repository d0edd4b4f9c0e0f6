package tools

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/dev/testrun"
	"github.com/postern/postern/internal/policytest"
)

// policyTests returns those under a path of p. They run on the server's own manifest and connections.
func (s *Set) policyTests(p *project.Project, path string) testrun.Policy {
	manifestPath, start := s.manifestIn(p), filepath.Join(p.Root, path)
	if info, err := os.Stat(start); !policytest.IsFile(path) && (s.m.Path == "" || err != nil || !info.IsDir()) {
		return testrun.Policy{}
	}
	if path == "." {
		start = filepath.Dir(manifestPath)
	}
	files, err := policytest.Find(start)
	if err != nil {
		return testrun.Policy{Problem: fmt.Sprintf("The policy tests cannot be listed: %v.", err)}
	}
	byName := map[string]policytest.File{}
	policy := testrun.Policy{Run: func(ctx context.Context, names []string, filter *regexp.Regexp) testrun.Outcome {
		var chosen []policytest.File
		for _, name := range names {
			chosen = append(chosen, byName[name])
		}
		report := PolicyRunner(s.app).Run(ctx, chosen, filter, p.Root)
		outcome := testrun.Outcome{Passed: report.Passed, Skipped: report.Skipped, Output: report.String()}
		for _, c := range report.Cases {
			if c.Name == policytest.UnreadableFile {
				c.Name = ""
			}
			if !c.Passed {
				outcome.Failures = append(outcome.Failures, testrun.Failure{Name: c.Name, File: c.File, Line: c.Line, Message: c.Message})
			}
		}
		return outcome
	}}
	for _, file := range files {
		name, _ := filepath.Rel(p.Root, file.Path())
		name = filepath.ToSlash(name)
		if policytest.IsFile(path) && len(files) == 1 {
			name = path // as it was given, though it may be a link
		}
		policy.Files, byName[name] = append(policy.Files, name), file
	}
	if len(files) > 0 && manifestPath != s.m.Path && !sameText(manifestPath, s.m.Path) {
		policy.Problem = fmt.Sprintf("Policy tests run on the manifest that Postern serves, %s, and this checkout's differs. Run postern test there.", s.m.Path)
	}
	return policy
}

// manifestIn returns the path of the manifest's counterpart in p, which may be another checkout than its own.
func (s *Set) manifestIn(p *project.Project) string {
	own, err := project.Of(s.m)
	if err != nil || own.Root == p.Root {
		return s.m.Path
	}
	dir, _ := filepath.EvalSymlinks(s.m.Dir)
	fromRoot, _ := filepath.Rel(own.Root, dir)
	return filepath.Join(p.Root, fromRoot, filepath.Base(s.m.Path))
}

func sameText(a, b string) bool {
	first, errA := os.ReadFile(a)
	second, errB := os.ReadFile(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
