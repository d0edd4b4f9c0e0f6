package tools

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/dev/testrun"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

const (
	defaultTestSeconds = 300
	maxTestSeconds     = 600
	maxTestFilter      = 1000
)

// Client is the MCP client that makes a call. Its zero value is none, as on the command line.
type Client struct {
	Name string
	// Folders asks it where it works. An error goes back to the protocol as it is.
	Folders func(context.Context) ([]string, error)
}

// longestWait is how long a call may wait for its tests: to their end, unless the client would give up at 60 s.
func (c Client) longestWait() time.Duration {
	if strings.EqualFold(c.Name, "Zed") || c.Name == "codex-mcp-client" {
		return 45 * time.Second
	}
	return 2 * maxTestSeconds * time.Second
}

func defineRunTest(*Set) definition {
	return definition{
		description: "Run the tests of every project in the folder (Go, Cargo, pytest, Django, Vitest, Jest, Mocha, node --test, a package's test script, " +
			"PHPUnit, Pest, RSpec, minitest, *.policy.json or a configured command). " +
			"Returns counts, each failure's file, line and message, and what was not run. A run in which no test passes is not a success. " +
			"Refuses a path outside the project.",
		effect: reachesOut,
		input: []property{
			text("filter", "Run only tests whose name matches: a failure's name as it is, or a regular expression. For pytest a -k expression; for Cargo and Django part of a name."),
			text("path", "Run only this file or folder, given from the project's root."),
			boolean("failed_only", "Run only the tests that failed before."),
			boolean("coverage", "Also measure coverage, and list the uncovered lines under path."),
			boolean("verbose", "Also return the runner's own output, with all that the tests print."),
			integer("timeout", "Seconds until the run is stopped, from 1 to 600. Default 300."),
			integer("wait", "Seconds after which to return an id, if the tests are still running."),
			text("id", "Wait for this run, rather than start one."),
			boolean("cancel", "With id: stop that run."),
		},
		output: []property{
			boolean("success", "").needed(),
			integer("exitCode", "-1 if the run was stopped, or is still going.").needed(),
			boolean("running", "Call again with id."),
			text("id", ""),
			boolean("timedOut", ""),
			text("note", ""),
			text("folder", "The folder that was tested.").needed(),
			integer("passed", "").needed(),
			integer("failed", "").needed(),
			integer("skipped", "").needed(),
			array("failures", "", object("", "", text("name", ""), text("file", ""), integer("line", "0 if unknown."), text("message", ""))).needed(),
			array("notRun", "", object("", "", texts("paths", ""), integer("more", ""), text("reason", ""))),
			{name: "coverage", kind: "number", description: "A percentage."},
			array("uncovered", "", object("", "", text("file", ""), text("lines", ""))),
			boolean("truncated", "Output or lists were cut. The counts are whole."),
			text("command", "").needed(),
			text("output", "Empty if the rest says it all, unless verbose.").needed(),
			text("errorOutput", "").needed(),
		},
	}
}

func runRunTest(ctx context.Context, s *Set, args *arguments) ([]byte, error) {
	req := testrun.Request{
		Filter: args.text("filter"), Path: args.text("path"), FailedOnly: args.flag("failed_only"), Coverage: args.flag("coverage"),
		Verbose: args.flag("verbose"), Timeout: seconds(args, "timeout", 1, defaultTestSeconds*time.Second),
	}
	longest := s.Client.longestWait()
	wait, id, cancel := min(seconds(args, "wait", 0, longest), longest), args.text("id"), args.flag("cancel")
	switch {
	case len(req.Filter) > maxTestFilter || strings.ContainsFunc(req.Filter, unicode.IsControl):
		args.faults.Add(`"filter" must be one line of at most %d bytes.`, maxTestFilter)
	case req.FailedOnly && req.Filter != "":
		args.faults.Add(`Give "filter" or "failed_only", not both.`)
	case cancel && id == "":
		args.faults.Add(`"cancel" needs the "id" of a run.`)
	}
	if err := args.doneStrictly(); err != nil {
		return nil, err
	}
	if s.Client.Name == "" {
		wait = longest // no later call could take the id
	}
	run, err := s.testRun(ctx, id, req)
	var result *testrun.Result
	if err == nil {
		if cancel {
			run.Cancel()
		}
		result, err = run.Wait(ctx, wait)
	}
	if r, ok := errors.AsType[testrun.Refusal](err); ok {
		return nil, &refusal.Error{Code: refusal.Failed, Message: r.Error()}
	} else if err != nil {
		return nil, err
	}
	return result.JSON(s.m.Settings.MaxResultBytes), nil
}

func seconds(args *arguments, name string, least int64, fallback time.Duration) time.Duration {
	given := args.scalar(name, value.Integer)
	if given.IsNull() {
		return fallback
	}
	return time.Duration(min(max(given.Int(), least), maxTestSeconds)) * time.Second
}

// testRun returns the run of an id, or else starts one in the checkout where the client works.
func (s *Set) testRun(ctx context.Context, id string, req testrun.Request) (*testrun.Run, error) {
	if id != "" {
		return s.app.TestRuns.Find(id)
	}
	var folders []string
	var err error
	if s.Client.Folders != nil {
		folders, err = s.Client.Folders(ctx)
	}
	if err != nil {
		return nil, err
	}
	p, warning, err := project.ForClient(s.m, folders)
	if err != nil {
		return nil, testrun.Refusal(err.Error())
	}
	req.Path, err = checkTestPath(p, req.Path)
	if err != nil {
		return nil, err
	}
	req.Note, req.Policy = warning, func(path string) testrun.Policy { return s.policyTests(p, path) }
	return s.app.TestRuns.Start(ctx, s.m, p, req)
}

// checkTestPath returns a file or folder of the project, or "" for the whole of it. The path must exist:
// runners give their own meanings to one that does not, and the guard could not follow those.
func checkTestPath(p *project.Project, given string) (string, error) {
	name, err := p.Check(given)
	if err == nil && path.Base(name) == "..." { // Go's way to say a folder and all below it
		name, err = p.Check(path.Dir(name))
	}
	if err != nil {
		return "", invalidParams("%v", err)
	}
	if _, err := os.Stat(filepath.Join(p.Root, name)); err != nil {
		return "", invalidParams("The project has no file or folder %s. To choose tests by name, use filter.", names.Quote(given))
	}
	if name == "." {
		return "", nil
	}
	return name, nil
}
