package testrun

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/dev/project"
)

// Outcome is what came of tests that need no program.
type Outcome struct {
	OK              bool
	Passed, Skipped int
	Failures        []Failure
	Output          string
}

// InProcess is Run for tests that the caller runs itself, and that measure no coverage. The result
// names argv, with the request's path, as the command that would repeat them.
func InProcess(ctx context.Context, p *project.Project, req Request, argv []string, tests func(context.Context) Outcome) *Result {
	t := &tally{root: p.Root}
	var outcome Outcome
	var stopped error
	timed(ctx, req.Timeout, t, func(ctx context.Context) {
		outcome = tests(ctx)
		stopped = ctx.Err()
	})
	t.passed.Store(int64(outcome.Passed))
	t.skipped.Store(int64(outcome.Skipped))
	for _, f := range outcome.Failures {
		t.failAt(f)
	}
	output := &headTailBuffer{size: maxOutput}
	fmt.Fprint(output, outcome.Output)
	result := &Result{
		Command: display(slices.Concat(argv, onePath(folder{p}, req.Path))), Output: output.String(),
		TimedOut: errors.Is(stopped, context.DeadlineExceeded),
	}
	if stopped != nil {
		result.ExitCode = -1
	} else if !outcome.OK {
		result.ExitCode = 1
	}
	req.Coverage = false
	result.conclude(t, req, stopped != nil, true)
	return result
}
