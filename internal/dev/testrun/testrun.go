// Package testrun runs a project's tests and reads their results, in memory that does not grow with their output.
package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/progress"
)

// Request says which tests to run.
type Request struct {
	Filter   string
	Path     string // one that project.Check returned, or "" for every test
	Coverage bool
	Timeout  time.Duration
}

// Refusal is why no test could be started, as a sentence for the agent.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Run runs the tests. If ctx ends or the time is up, it returns what was seen until then.
func Run(ctx context.Context, m *manifest.Manifest, p *project.Project, req Request) (*Result, error) {
	r, err := choose(folder{p}, m.Dev.Test)
	if err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "postern-test-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for the test report: %w", err)
	}
	defer os.RemoveAll(temp)

	t := &tally{root: p.Root}
	result := &Result{}
	stdout, stderr := &headTailBuffer{size: maxOutput}, &headTailBuffer{size: maxOutput}
	events := &goEvents{tally: t, output: stdout, open: map[goKey]*goTest{}}
	stream := &lines{each: events.line}
	if r.read != nil {
		stream.each = func(line []byte) {
			_, _ = stdout.Write(line)
			if req.Coverage && result.Coverage == nil {
				result.Coverage = r.percentage(line)
			}
		}
	}
	argv := r.argv(folder{p}, req, temp)
	command := process.Command{Argv: argv, Dir: p.Root, Env: process.Environment(m.Variables(), m.Dev.Test.Env), Stdout: stream, Stderr: stderr}
	timed(ctx, req.Timeout, t, func(ctx context.Context) { result.ExitCode, err = command.Run(ctx) })
	if notStarted, ok := errors.AsType[process.StartError](err); ok {
		return nil, Refusal(notStarted.Error() + " Install it, or set dev.test.command, or PATH in dev.test.env, in the manifest.")
	}

	stream.flush()
	events.endOpen(func(goKey) bool { return true }, "The test was still running when the run ended.")
	if file, err := os.Open(filepath.Join(temp, "report")); err == nil {
		defer file.Close()
		if r.read != nil {
			r.read(file, t)
		}
	}
	if file, err := os.Open(filepath.Join(temp, "cover")); err == nil {
		defer file.Close()
		result.Coverage = cmp.Or(result.Coverage, goCoverage(file))
	}
	result.Command, result.Output, result.ErrorOutput = display(argv), plain(stdout.String()), plain(stderr.String())
	result.TimedOut = errors.Is(err, context.DeadlineExceeded)
	result.conclude(t, req, err != nil, r.name != "" || r.read != nil)
	return result, nil
}

// HasRunner reports whether the manifest names a runner or a command, or the project shows signs of a runner.
func HasRunner(p *project.Project, config manifest.DevTest) bool {
	_, err := choose(folder{p}, config)
	return err == nil || config.Runner != ""
}

// choose returns the runner that the manifest names, or else the first that the project shows signs of.
func choose(f folder, config manifest.DevTest) (runner, error) {
	known, r := manifest.TestRunners, bare
	switch at := slices.IndexFunc(runners, func(r runner) bool { return strings.EqualFold(r.name, config.Runner) }); {
	case at >= 0:
		r = runners[at]
	case config.Runner != "":
		return r, Refusal(fmt.Sprintf("dev.test.runner is %s, which is none of %s.", names.Quote(config.Runner), strings.Join(known, ", ")))
	case len(config.Command) == 0:
		at = slices.IndexFunc(runners, func(r runner) bool { return r.detect(f) })
		if at < 0 {
			return r, Refusal(fmt.Sprintf("No test runner was found in %s. Set dev.test.runner (%s) or dev.test.command in the manifest.",
				names.Quote(f.Root), strings.Join(known, ", ")))
		}
		r = runners[at]
	case slices.ContainsFunc(config.Command, func(arg string) bool { return strings.Contains(arg, "{report}") }):
		r.read = readJUnit
	}
	if len(config.Command) > 0 {
		r.program = fixed(config.Command...)
	}
	return r, nil
}

func (r runner) argv(f folder, req Request, temp string) []string {
	argv := slices.Concat(r.program(f), r.args)
	if req.Coverage {
		argv = append(argv, r.cover...)
	}
	files := strings.NewReplacer("{report}", filepath.Join(temp, "report"), "{temp}", temp)
	for i := range argv {
		argv[i] = files.Replace(argv[i])
	}
	if req.Filter != "" {
		argv = append(argv, r.filter+req.Filter)
	}
	return append(argv, r.target(f, req.Path)...)
}

func (r runner) percentage(line []byte) *float64 {
	if r.coverage == nil {
		return nil
	}
	if match := r.coverage().FindStringSubmatch(plain(string(line))); match != nil {
		if percent, err := strconv.ParseFloat(match[1], 64); err == nil {
			return &percent
		}
	}
	return nil
}

// timed runs tests for at most timeout, and reports their progress meanwhile.
func timed(ctx context.Context, timeout time.Duration, t *tally, tests func(context.Context)) {
	var reporter sync.WaitGroup
	defer reporter.Wait()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reporter.Go(func() { report(ctx, t) })
	tests(ctx)
}

// report tells of the run at once and then each second, until ctx ends.
func report(ctx context.Context, t *tally) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for seconds := 0; ; seconds++ {
		message := "Running the tests"
		if passed, failed := t.passed.Load(), t.failed.Load(); passed+failed > 0 {
			message += fmt.Sprintf(": %d passed, %d failed", passed, failed)
		}
		progress.Report(ctx, seconds, 0, message)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// display spells a command for a reader; nothing runs this text.
func display(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'\\$`|&;<>()*?[]{}!#") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
