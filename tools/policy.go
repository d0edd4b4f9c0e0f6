package tools

import (
	"bytes"
	"context"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/explain"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policytest"
)

// Explainer returns what explains an App's tools.
func Explainer(a *app.App) explain.Explainer {
	return explain.Explainer{App: a, Surface: func(a *app.App, s *gateway.Session) explain.Surface { return inspector{For(a, s)} }}
}

// PolicyRunner returns what runs policy tests on an App's tools.
func PolicyRunner(a *app.App) policytest.Runner {
	return policytest.Runner{App: a, Tools: func(a *app.App, s *gateway.Session) policytest.Tools { return inspector{For(a, s.Rehearsal())} }}
}

// inspector is a Set as explain and policytest see it.
type inspector struct{ *Set }

func isDevTool(name string) bool { return name == "run_test" || name == generateTool }

func (s inspector) Builtins() []explain.Tool {
	var all []explain.Tool
	for _, b := range builtins() {
		rule := "built in, for every known caller"
		if isDevTool(b.name) {
			rule = "a developer tool, on stdio for an admin: " + explain.ProgramSource(s.m, s.session.Caller(), s.m.Settings.AdminProgram)
		} else if b.deny != nil {
			rule = "built in, and within what the caller's other tools reach"
		}
		all = append(all, explain.Tool{Name: b.name, Builtin: true, Verdict: explain.Decided(s.deny(b), rule)})
	}
	return all
}

func (s inspector) ListedAs(tool *manifest.Tool) string { return s.listedAs(tool) }

func (s inspector) Names() []string {
	var all []string
	for _, tool := range s.m.Tools {
		all = append(all, tool.ID)
	}
	for _, f := range folds {
		if len(s.folded(f, s.m.Tools)) > 0 {
			all = append(all, f.name)
		}
	}
	for _, b := range builtins() {
		all = append(all, b.name)
	}
	return all
}

// Rehearse only permits a developer tool, as the gateway does a handler that it could not take back.
func (s inspector) Rehearse(ctx context.Context, name string, raw []byte) ([]byte, error) {
	if isDevTool(name) && s.nameFor(name) != "" {
		return nil, nil
	}
	result, err := s.Call(ctx, name, raw)
	if tool := s.m.Tool(name); tool != nil && tool.Kind == manifest.KindCustom && bytes.Contains(result, []byte(gateway.NotRunNote)) {
		return nil, err
	}
	return result, err
}
