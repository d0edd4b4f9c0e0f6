// Package prompts defines Postern's MCP prompts, and completes their arguments.
//
// Its exports serve the other packages of this module; applications use package server.
package prompts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/names"
)

// prompt turns one required argument into one user message.
type prompt struct {
	name, description string
	argument, about   string
	// allowed reports whether a known caller has the prompt.
	allowed func(*Set) bool
	render  func(ctx context.Context, s *Set, value string) (string, error)
	// complete returns values for what was typed, best first, and whether there may be others.
	complete func(ctx context.Context, s *Set, typed string) (values []string, more bool)
}

var table = []prompt{
	{
		name: "review_resource", description: "Review a file that defines a resource, for policy, validation, field types, action authorization and personal data.",
		argument: "resource_file", about: "The file's path, from the project's root.",
		allowed: readsFiles, render: renderReview, complete: filesEnding(""),
	},
	{
		name: "migrate_filament_resource", description: "Turn a Filament resource, with its model, policy and related classes, into manifest entries.",
		argument: "filament_file", about: "The PHP file's path, from the project's root.",
		allowed: readsFiles, render: renderMigration, complete: filesEnding(".php"),
	},
	{
		name: "review_access", description: "Review one user's tools, rows and fields, with the rule behind each.",
		argument: "user", about: "The user's login.",
		allowed: isAdmin, render: renderAccess, complete: completeLogin,
	},
}

func readsFiles(s *Set) bool { return s.app.DenyDev(s.session) == nil }

// Set is the prompts of one caller, for the length of one request.
type Set struct {
	app     *app.App
	session *gateway.Session
}

// For returns the prompts of a session's caller.
func For(a *app.App, session *gateway.Session) *Set { return &Set{app: a, session: session} }

func (s *Set) allowed() []prompt {
	return slices.DeleteFunc(slices.Clone(table), func(p prompt) bool { return s.session.Caller().Login == "" || !p.allowed(s) })
}

// List returns the caller's prompts.
func (s *Set) List() []*mcp.Prompt {
	list := []*mcp.Prompt{}
	for _, p := range s.allowed() {
		list = append(list, &mcp.Prompt{
			Name: p.name, Description: p.description,
			Arguments: []*mcp.PromptArgument{{Name: p.argument, Description: p.about, Required: true}},
		})
	}
	return list
}

// find returns a prompt that takes the arguments. A withheld one gets the same error as a missing one.
func (s *Set) find(name string, arguments ...string) (prompt, error) {
	var others []string
	for _, p := range s.allowed() {
		if p.name != name {
			others = append(others, p.name)
			continue
		}
		for _, argument := range arguments {
			if argument != p.argument {
				return prompt{}, invalidParams("Unknown argument %s. %s takes %q.", names.Quote(argument), name, p.argument)
			}
		}
		return p, nil
	}
	return prompt{}, invalidParams("Unknown prompt %s.%s", names.Quote(name), names.Hint(name, others))
}

// Get renders a prompt.
func (s *Set) Get(ctx context.Context, name string, arguments map[string]string) (*mcp.GetPromptResult, error) {
	p, err := s.find(name, slices.Sorted(maps.Keys(arguments))...)
	if err != nil {
		return nil, err
	}
	value := strings.TrimSpace(arguments[p.argument])
	if value == "" {
		return nil, invalidParams("%q is required. %s", p.argument, p.about)
	}
	text, err := p.render(ctx, s, value)
	if refusal, ok := errors.AsType[project.Refusal](err); ok {
		return nil, invalidParams("%v", refusal)
	} else if err != nil {
		return nil, err
	}
	return &mcp.GetPromptResult{Description: p.description, Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: text}}}}, nil
}

// Complete returns values for a prompt's argument, best first, and whether there may be others.
func (s *Set) Complete(ctx context.Context, name, argument, typed string) (values []string, more bool, err error) {
	p, err := s.find(name, argument)
	if err != nil {
		return nil, false, err
	}
	values, more = p.complete(ctx, s, typed)
	return values, more, nil
}

func invalidParams(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}
