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

func defineRunTest(*Set) definition {
	return definition{
		description: "Run the project's tests (Go, Pest, PHPUnit, pytest, Vitest, Jest, node --test, *.policy.json or a configured command). " +
			"Returns counts, and each failure's file, line and message. A run in which no test passes is not a success. " +
			"Refuses a path outside the project.",
		effect: reachesOut,
		input: []property{
			text("filter", "Run only tests whose name matches: a regular expression, or for pytest a -k expression."),
			text("path", "Run only this file or folder, given from the project's root."),
			boolean("coverage", "Also measure coverage."),
			integer("timeout", "Seconds until the run is stopped, from 1 to 600. Default 300."),
		},
		output: []property{
			boolean("success", "").needed(),
			integer("exitCode", "-1 if the run was stopped.").needed(),
			boolean("timedOut", ""),
			text("note", ""),
			integer("passed", "").needed(),
			integer("failed", "").needed(),
			integer("skipped", "").needed(),
			array("failures", "", object("", "", text("name", ""), text("file", ""), integer("line", "0 if unknown."), text("message", ""))).needed(),
			{name: "coverage", kind: "number", description: "A percentage."},
			boolean("truncated", "Output or failures were cut. The counts are whole."),
			text("command", "").needed(),
			text("output", "").needed(),
			text("errorOutput", "").needed(),
		},
	}
}

func runRunTest(ctx context.Context, s *Set, args *arguments) ([]byte, error) {
	req := testrun.Request{Filter: args.text("filter"), Path: args.text("path"), Coverage: args.flag("coverage"), Timeout: defaultTestSeconds * time.Second}
	if seconds := args.scalar("timeout", value.Integer); !seconds.IsNull() {
		req.Timeout = time.Duration(min(max(seconds.Int(), 1), maxTestSeconds)) * time.Second
	}
	if len(req.Filter) > maxTestFilter || strings.ContainsFunc(req.Filter, unicode.IsControl) {
		args.faults.Add(`"filter" must be one line of at most %d bytes.`, maxTestFilter)
	}
	if err := args.doneStrictly(); err != nil {
		return nil, err
	}
	p, err := project.Of(s.m)
	if err != nil {
		return nil, &refusal.Error{Code: refusal.Failed, Message: err.Error()}
	}
	req.Path, err = checkTestPath(p, req.Path)
	if err != nil {
		return nil, err
	}
	run := testrun.Run
	if wantsPolicyTests(s.m, p, req) {
		run = s.runPolicyTests
	}
	result, err := run(ctx, s.m, p, req)
	if r, ok := errors.AsType[testrun.Refusal](err); ok {
		return nil, &refusal.Error{Code: refusal.Failed, Message: r.Error()}
	} else if err != nil {
		return nil, err
	}
	return result.JSON(s.m.Settings.MaxResultBytes), nil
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
