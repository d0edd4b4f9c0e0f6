package policytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/explain"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// Tools is the tool layer of one caller.
type Tools interface {
	// Names returns every tool that exists, whoever may use it.
	Names() []string
	// Rehearse makes a call and returns its JSON. A tool whose work could not be taken back is only
	// permitted, and then the result is nil.
	Rehearse(ctx context.Context, name string, arguments []byte) ([]byte, error)
}

// Runner runs cases on one App.
type Runner struct {
	App   *app.App
	Tools func(*app.App, *gateway.Session) Tools
}

// NotFound is the reason for a row that is missing or out of scope, which no caller can tell apart.
const NotFound policy.Reason = "not_found"

// UnreadableFile stands in for a case's name when the fault is the file's.
const UnreadableFile = "the file cannot be run"

// Run runs the cases whose names match filter, or all if it is nil, until ctx ends. The report names
// files from the folder base.
func (r Runner) Run(ctx context.Context, files []File, filter *regexp.Regexp, base string) *Report {
	report, seen := &Report{Cases: []Outcome{}}, map[string]bool{}
	if resolved, err := filepath.EvalSymlinks(base); err == nil {
		base = resolved
	}
	for _, file := range files {
		name := file.Path()
		if seen[name] {
			continue
		}
		seen[name] = true
		if relative, err := filepath.Rel(base, name); err == nil && filepath.IsLocal(relative) {
			name = filepath.ToSlash(relative)
		}
		cases, faults := file.cases()
		for _, fault := range faults {
			report.add(Outcome{Name: UnreadableFile, File: name, Line: fault.Line, Message: fault.Message})
		}
		for _, c := range cases {
			if filter != nil && !filter.MatchString(c.Name) {
				report.Skipped++
			} else if problems := r.Check(ctx, c); ctx.Err() == nil {
				report.add(Outcome{Name: c.Name, File: name, Line: c.Line, Passed: len(problems) == 0, Message: strings.Join(problems, "\n")})
			}
		}
	}
	switch {
	case ctx.Err() != nil:
		report.Problem = "The run was stopped before its end."
	case len(files) == 0:
		report.Problem = "No *" + Suffix + " file was found."
	case len(report.Cases) == 0:
		report.Problem = "The filter matches no case."
	}
	report.OK = report.Problem == "" && report.Failed == 0
	return report
}

// Check runs one case, and returns a sentence for each way in which it fails. None quotes a row.
func (r Runner) Check(ctx context.Context, c Case) []string {
	session, err := explain.SessionOf(ctx, r.App, c.User, "policy test")
	if err != nil {
		return []string{err.Error()}
	}
	var denied state.Event
	tools := r.Tools(r.App, session.Watched(func(e state.Event) {
		if e.Kind == state.Denied {
			denied = e
		}
	}))
	if known := tools.Names(); !slices.Contains(known, c.Tool) {
		return []string{fmt.Sprintf("There is no tool %s.%s", names.Quote(c.Tool), names.Hint(c.Tool, known))}
	}
	if c.Arguments == nil {
		c.Arguments = []byte("{}")
	}
	result, err := tools.Rehearse(ctx, c.Tool, c.Arguments)
	switch {
	case err != nil:
		return c.checkRefusal(err, denied)
	case c.Expect.Refused:
		return []string{fmt.Sprintf("Expected a refusal, but %s was allowed to call %s.", c.User, c.Tool)}
	case result == nil && c.Expect.readsResult():
		return []string{c.Tool + ` is never run by a policy test, since its work could not be taken back. Expect only "allowed" or "refused".`}
	case !c.Expect.readsResult():
		return nil
	}
	return c.checkResult(ctx, tools, session.Manifest().Tool(c.Tool), result)
}

// missingRow matches the gateway's refusal of a key, or of a foreign key, when that is the only fault of a call or its step.
var missingRow = lazy.Regexp(`^((Step \d+ \(\S+\): )?Row not found: .*|.* names a row of .* that was not found\..*)$`)

func (c Case) checkRefusal(err error, denied state.Event) []string {
	r, refused := errors.AsType[*refusal.Error](err)
	if _, rejected := errors.AsType[*jsonrpc.Error](err); !rejected && (!refused || r.Code == refusal.Unavailable) {
		return []string{"The call failed: " + err.Error()}
	}
	if missingRow().MatchString(err.Error()) && denied.Reason == string(policy.NoScope) { // the event does not know which, either
		denied = state.Event{}
	}
	reason, why := policy.Reason(denied.Reason), cmp.Or(denied.Detail, err.Error())
	if reason == "" && missingRow().MatchString(why) {
		reason = NotFound
	}
	if reason != "" {
		why = string(reason) + ": " + why
	}
	switch e := c.Expect; {
	case !e.Refused:
		return []string{"Expected the call to succeed, but it was refused: " + why}
	case e.Reason != "" && e.Reason != reason:
		return []string{fmt.Sprintf("Expected the reason %s, but the refusal was: %s", names.Quote(string(e.Reason)), why)}
	case reason == "" && len(e.Present) == 0:
		// Otherwise a typo in the arguments would pass for ever.
		return []string{`The call was refused for its arguments, not by a rule of access. If that is meant, put part of this in "present": ` + why}
	}
	found := newSearch(c.Expect)
	found.in(err.Error(), "the refusal")
	problems := found.problems()
	if len(problems) > 0 {
		problems = append(problems, "The refusal was: "+err.Error())
	}
	return problems
}
