package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policytest"
)

// policyRunner starts no program: the server runs the cases itself, on its own manifest and connections.
const policyRunner = "policy"

// wantsPolicy reports whether a request is for policy tests: by its path, by the manifest's word, or since
// the project has those and no other runner.
func wantsPolicy(m *manifest.Manifest, f folder, req Request) bool {
	config := m.Dev.Test
	if policytest.IsFile(req.Path) || strings.EqualFold(config.Runner, policyRunner) {
		return true
	}
	if _, err := choose(f, config); err == nil || config.Runner != "" {
		return false
	}
	files, _ := policyFiles(m, f.Project, req)
	return len(files) > 0
}

func policyFiles(m *manifest.Manifest, p *project.Project, req Request) ([]policytest.File, error) {
	if req.Path == "" {
		return policytest.Find(m.Dir)
	}
	return policytest.Find(filepath.Join(p.Root, req.Path))
}

func runPolicy(ctx context.Context, m *manifest.Manifest, p *project.Project, req Request) (*Result, error) {
	filter, err := regexp.Compile(req.Filter)
	if err != nil {
		return nil, Refusal(fmt.Sprintf("For policy tests, filter is a regular expression: %v.", err))
	}
	files, err := policyFiles(m, p, req)
	if err != nil {
		return nil, Refusal(fmt.Sprintf("The policy tests cannot be listed: %v.", err))
	}
	t := &tally{root: p.Root}
	limited, cancel := context.WithTimeout(ctx, req.Timeout)
	var reporter sync.WaitGroup
	reporter.Go(func() { report(limited, t) })
	outcome := req.Policy.Run(limited, files, filter, p.Root)
	stopped := limited.Err()
	cancel()
	reporter.Wait()

	t.passed.Store(int64(outcome.Passed))
	t.skipped.Store(int64(outcome.Skipped))
	for _, c := range outcome.Cases {
		if !c.Passed {
			t.failAt(Failure{Name: c.Name, File: c.File, Line: c.Line, Message: c.Message})
		}
	}
	argv := []string{"postern", "test"}
	if req.Filter != "" {
		argv = append(argv, "--filter="+req.Filter)
	}
	output := &clip{size: maxOutput}
	fmt.Fprint(output, outcome)
	result := &Result{
		Command: display(append(argv, onePath(folder{p}, req.Path)...)), Output: output.String(),
		TimedOut: errors.Is(stopped, context.DeadlineExceeded),
	}
	if stopped != nil {
		result.ExitCode = -1
	} else if !outcome.OK {
		result.ExitCode = 1
	}
	asked := req
	asked.Coverage = false
	if result.conclude(t, asked, stopped != nil, true); req.Coverage {
		result.Note = cmp.Or(result.Note, "Policy tests measure no coverage.")
	}
	return result, nil
}
