package testrun

import (
	"context"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/manifest"
)

// Policy is the policy tests under a path. They need no program, and the caller runs them.
type Policy struct {
	Files   []string // from the project's root
	Problem string   // why they cannot be listed or run, as a sentence
	Run     func(ctx context.Context, files []string, filter *regexp.Regexp) Outcome
}

// Outcome is what came of policy tests. A failure with no name is its file's.
type Outcome struct {
	Passed, Skipped int
	Failures        []Failure
	Output          string
}

var policyRunner = &runner{name: manifest.PolicyRunner}

func isPolicyFile(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".policy.json") }

// runPolicy names the command that would repeat the tests.
func runPolicy(ctx context.Context, policy Policy, j job, t *tally) ending {
	if policy.Problem != "" {
		return ending{problem: policy.Problem}
	}
	if len(policy.Files) == 0 {
		return ending{problem: "No *.policy.json file was found for a manifest."}
	}
	pattern := j.pattern(wholeName)
	filter, err := regexp.Compile(pattern)
	if err != nil {
		return ending{unmatched: true}
	}
	outcome := policy.Run(ctx, policy.Files, filter)
	t.passed.Add(int64(outcome.Passed))
	t.skipped.Add(int64(outcome.Skipped))
	for _, f := range outcome.Failures {
		t.failAt(f)
	}
	j.filter = pattern
	args, _ := bareSelects(j, onePath(j, step{}))
	end := ending{command: append([]string{"postern", "test"}, args...), output: shorten(outcome.Output, maxOutput), stopped: ctx.Err() != nil}
	if outcome.Passed == 0 || len(outcome.Failures) > 0 {
		end.exitCode, end.empty = 1, len(outcome.Failures) == 0
	}
	return end
}
