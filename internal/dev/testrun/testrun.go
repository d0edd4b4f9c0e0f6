// Package testrun finds a project's tests, runs them and reads their results, in memory that does not grow with their output.
//
// discover finds the suites, makePlan turns a request into a job for each, and a Run takes the jobs in turn.
package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request says which tests to run.
type Request struct {
	Filter     string
	Path       string // one that project.Check returned, or "" for every test
	FailedOnly bool
	Coverage   bool
	Verbose    bool // keep the runners' output, even where the result tells all of it
	Timeout    time.Duration
	Note       string // goes into the result
	// Policy, unless nil, returns the policy tests under a path, which is "." for the whole project.
	Policy func(path string) Policy
}

// Refusal is why no test could be started, as a sentence for the agent.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Run is a request that is being carried out, or was.
type Run struct {
	id     string
	req    Request
	plan   *plan
	env    []string
	folder string
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	tallies []*tally // of the jobs that have begun

	// The rest is the run's own until done is closed.
	result    Result
	err       error
	cover     *coverage
	stopped   bool
	broke     bool     // a program failed outside any test
	uncounted []string // the folders whose command reports no tests
	emptyExit int      // of a runner that found no test
	quiet     Result   // the output of those that found none
}

// counts may be called while the tests run.
func (r *Run) counts() (passed, failed, skipped int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tallies {
		passed, failed, skipped = passed+t.passed.Load(), failed+t.failed.Load(), skipped+t.skipped.Load()
	}
	return passed, failed, skipped
}

// execute takes the jobs one after another, since suites may share a database or a port. It gives remember
// each job that ran, and whether that came to its end.
func (r *Run) execute(ctx context.Context, remember func(j job, t *tally, complete bool)) {
	r.result.NotRun = r.plan.notRun
	if r.req.Coverage {
		r.cover = &coverage{}
	}
	for _, j := range r.plan.jobs {
		if r.stopped {
			r.result.NotRun.block("The run was stopped first.", j.dir)
			continue
		}
		t := &tally{folder: j.folder}
		r.mu.Lock()
		r.tallies = append(r.tallies, t)
		r.mu.Unlock()
		complete := r.runJob(ctx, j, t)
		r.result.Failures = append(r.result.Failures, t.failures[:min(len(t.failures), maxFailures-len(r.result.Failures))]...)
		remember(j, t, complete)
	}
	r.result.TimedOut = r.stopped && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if r.result.Command == "" && r.result.NotRun.blocks() {
		r.err = Refusal(fmt.Sprintf("No test could be run in %s. %s", r.folder, r.result.NotRun))
	}
	r.conclude()
}

// runJob reports whether the job came to its end.
func (r *Run) runJob(ctx context.Context, j job, t *tally) bool {
	where := path.Join(j.dir, j.path)
	if j.runner == script && j.isNarrowed() {
		r.result.NotRun.add("Its test script takes no filter.", j.dir)
		return false
	}
	steps := []step{{runner: policyRunner}}
	if j.runner != policyRunner {
		steps = j.allSteps()
	}
	for i, st := range steps {
		var end ending
		passed, failed := t.passed.Load(), t.failed.Load()
		if st.runner == policyRunner {
			end = runPolicy(ctx, r.plan.policy, j, t)
		} else {
			end = runStep(ctx, j, st, r.env, t, r.cover)
		}
		switch {
		case end.unmatched:
			r.result.NotRun.add("The filter has a form that no test of this runner can match.", where)
			return false
		case end.problem != "" && (len(j.files) > 0 || len(r.plan.jobs) == 1):
			r.result.NotRun.block(end.problem, where)
			return false
		case end.problem != "":
			r.result.NotRun.add(end.problem, where)
			return false
		}
		end.failed = t.failed.Load() > failed
		end.empty = end.empty && !end.failed && !end.stopped && t.passed.Load() == passed
		if r.record(j, st, t, end) {
			continue
		}
		if i < len(steps)-1 {
			r.result.NotRun.block("Its test script stopped before "+display(".", steps[i+1].argv)+".", j.dir)
			return end.failed && !r.stopped
		}
		if r.stopped {
			return false
		}
	}
	r.nameMissed(j, t, where)
	return true
}

// nameMissed names the tests of a job that its runner passed over.
func (r *Run) nameMissed(j job, t *tally, where string) {
	switch {
	case j.failed != nil && t.passed.Load()+t.failed.Load() == 0:
		r.result.NotRun.block("The tests that failed are gone, renamed or skipped.", where)
	case j.runner.family == goFiles:
		r.result.NotRun.add("They need a build tag. Set GOFLAGS=-tags=… in dev.test.env.", goTagged(j, where, slices.Concat(j.allSteps()[0].argv, r.env))...)
	case !j.runner.namesFiles || j.isNarrowed():
	case j.runner.name == "node" && !j.declared: // which was only a guess
		r.result.NotRun.block("No test script runs these files. Add one, or list them in dev.test.exclude.", t.unseen(j.files, where)...)
	case j.declared && j.path == "." && t.passed.Load()+t.failed.Load()+t.skipped.Load() == 0:
		r.result.NotRun.block("The runner of these files reported no test at all.", t.unseen(j.files, where)...)
	default:
		r.result.NotRun.add("The runner reported no test from these files.", t.unseen(j.files, where)...)
	}
}

// record adds how a program ended to the result, and reports whether its script goes on. Output is kept only
// if the counts and the failures do not tell what happened.
func (r *Run) record(j job, st step, t *tally, end ending) bool {
	r.result.Command = joinLines(r.result.Command, display(j.dir, end.command))
	counted := t.passed.Load()+t.failed.Load()+t.skipped.Load() > 0
	broke := end.exitCode != 0 && !end.stopped && !end.failed && !end.empty
	uncounted := j.runner == script || j.runner == bare && !counted && !strings.Contains(end.output, "[no tests to run]")
	t.placeFailures(end.output)
	if broke {
		t.whole, r.broke = true, true
		// As after a PHP parse error, only the output tells why.
		text := joinLines(end.errorOutput, end.output)
		if file, line := t.locate(text, ""); file != "" {
			t.failAt(Failure{File: file, Line: line, Message: text})
			broke = len(text) > maxMessage
		}
	}
	if uncounted && !slices.Contains(r.uncounted, j.dir) {
		r.uncounted = append(r.uncounted, j.dir)
	}
	switch {
	case r.req.Verbose || broke || end.stopped || uncounted && j.runner == bare:
		r.result.addOutput(end.output, end.errorOutput)
	case uncounted:
		r.result.addOutput(shorten(end.output, maxSummary), shorten(end.errorOutput, maxSummary))
	case st.runner != script:
		r.quiet.addOutput(shorten(end.output, maxSummary), shorten(end.errorOutput, maxSummary))
	}
	r.stopped = end.stopped
	if end.empty {
		r.emptyExit = cmp.Or(r.emptyExit, end.exitCode)
		return true
	}
	r.result.ExitCode = cmp.Or(r.result.ExitCode, end.exitCode)
	return end.exitCode == 0 && !end.stopped
}

// conclude gives the verdict.
func (r *Run) conclude() {
	result := &r.result
	result.Folder = r.folder
	result.Passed, result.Failed, result.Skipped = r.counts()
	none := result.Passed+result.Failed == 0 && r.uncounted == nil
	result.Success = result.ExitCode == 0 && !r.stopped && result.Failed == 0 && !none && !result.NotRun.blocks()
	if r.stopped {
		result.ExitCode = -1
	} else if none && !r.broke {
		result.ExitCode = r.emptyExit
		result.addOutput(r.quiet.Output, r.quiet.ErrorOutput)
	}
	if r.cover != nil {
		result.Coverage, result.Uncovered = r.cover.percentage(), r.cover.uncovered(r.plan.target)
	}
	note := ""
	switch {
	case result.TimedOut:
		note = fmt.Sprintf("The run was stopped after %.0f s. Narrow it with path or filter, or raise timeout.", r.req.Timeout.Seconds())
	case r.stopped:
		note = "The run was cancelled."
	case none && r.req.Filter != "":
		note = "No test ran: the filter matches none that is not skipped, or the runner stopped first. See the output."
	case none:
		note = "No test ran. See the output."
	case r.broke && result.Output+result.ErrorOutput != "":
		note = "The runner failed outside any test. See the output."
	case result.NotRun.blocks() && result.Failed == 0:
		note = "Some tests could not be run, so this is no success. See notRun."
	case r.uncounted != nil:
		note = fmt.Sprintf("The command in %s reports no tests, so it counts by its exit code alone.", strings.Join(r.uncounted, ", "))
	case r.req.FailedOnly && result.Success:
		note = "Only the earlier failures ran. Now run everything."
	}
	result.Note = strings.Join(strings.Fields(r.req.Note+" "+note+" "+r.coverageNote()), " ")
}

func (r *Run) coverageNote() string {
	switch {
	case r.cover == nil || r.stopped:
		return ""
	case !slices.ContainsFunc(r.plan.jobs, func(j job) bool { return j.runner != policyRunner }):
		return "Policy tests measure no coverage."
	case r.cover.missing != nil:
		return fmt.Sprintf("The runner in %s gave no coverage. It may lack its coverage driver or plug-in.", strings.Join(slices.Compact(r.cover.missing), ", "))
	}
	return ""
}

func joinLines(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n" + b
}
