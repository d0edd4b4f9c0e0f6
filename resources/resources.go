// Package resources defines Postern's MCP resources: skills, entity schemas and the glossary.
//
// Its exports serve the other packages of this module; applications use package server.
package resources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/skills"
	"github.com/postern/postern/tools"
)

const (
	skillPrefix  = "skill://"
	aliasPrefix  = "arqel-"
	schemaPrefix = "postern://schema/"
	glossaryURI  = "postern://glossary"

	skillTemplate  = skillPrefix + "{name}"
	schemaTemplate = schemaPrefix + "{slug}"

	markdownType = "text/markdown"
	jsonType     = "application/json"
)

// Set is the resources of one caller, for the length of one request. An unknown caller has none.
type Set struct {
	app     *app.App
	session *gateway.Session
}

// For returns the resources of a session's caller.
func For(a *app.App, session *gateway.Session) *Set { return &Set{app: a, session: session} }

func (s *Set) known() bool        { return s.session.Caller().Login != "" }
func (s *Set) skills() skills.Set { return skills.For(s.app, s.session) }
func (s *Set) slugs() []string    { return tools.For(s.app, s.session).Slugs() }
func (s *Set) hasGlossary() bool  { return s.known() && len(s.session.Manifest().Glossary) > 0 }

// List returns every resource. It touches no database.
func (s *Set) List() []*mcp.Resource {
	list := []*mcp.Resource{}
	for _, skill := range s.skills() {
		list = append(list, &mcp.Resource{
			URI: skillPrefix + skill.Name, Name: skill.Name, Description: skill.Description, MIMEType: markdownType, Size: int64(len(skill.Text)),
		})
	}
	for _, slug := range s.slugs() {
		list = append(list, &mcp.Resource{
			URI: schemaPrefix + slug, Name: slug + " schema", Description: "The fields, relations and tools of " + slug + ".", MIMEType: jsonType,
		})
	}
	if s.hasGlossary() {
		list = append(list, &mcp.Resource{URI: glossaryURI, Name: "glossary", Description: "What this application's terms mean.", MIMEType: markdownType})
	}
	return list
}

// Templates returns the patterns of the resources' URIs.
func (s *Set) Templates() []*mcp.ResourceTemplate {
	list := []*mcp.ResourceTemplate{}
	if s.known() {
		list = append(list, &mcp.ResourceTemplate{URITemplate: skillTemplate, Name: "skill", Description: "A guide for an agent.", MIMEType: markdownType})
	}
	if len(s.slugs()) > 0 {
		list = append(list, &mcp.ResourceTemplate{URITemplate: schemaTemplate, Name: "schema", Description: "A table's fields, relations and tools.", MIMEType: jsonType})
	}
	return list
}

// Read returns a resource. One that the caller may not see gets the same error as a missing one.
func (s *Set) Read(ctx context.Context, uri string) (*mcp.ResourceContents, error) {
	if name, ok := strings.CutPrefix(strings.TrimPrefix(uri, aliasPrefix), skillPrefix); ok && s.known() {
		return s.readSkill(uri, name)
	}
	if slug, ok := strings.CutPrefix(uri, schemaPrefix); ok && s.known() {
		schema, err := tools.For(s.app, s.session).Describe(ctx, slug)
		if err != nil {
			return nil, err
		}
		return &mcp.ResourceContents{URI: uri, MIMEType: jsonType, Text: string(schema)}, nil
	}
	if uri == glossaryURI && s.hasGlossary() {
		text := []byte("# Glossary\n\n")
		for _, term := range s.session.Manifest().Glossary {
			text = fmt.Appendf(text, "- **%s**: %s\n", term.Term, term.Definition)
		}
		return &mcp.ResourceContents{URI: uri, MIMEType: markdownType, Text: string(text)}, nil
	}
	return nil, invalidParams("Unknown resource %s. resources/list gives the URIs.", names.Quote(uri))
}

// Complete returns the values of a template's variable that start with what was typed.
func (s *Set) Complete(template, variable, typed string) ([]string, error) {
	var values []string
	switch {
	case s.known() && strings.TrimPrefix(template, aliasPrefix) == skillTemplate && variable == "name":
		values = s.skills().Names()
	case s.known() && template == schemaTemplate && variable == "slug":
		values = s.slugs()
	default:
		return nil, invalidParams("There is no resource template %s with the variable %s.", names.Quote(template), names.Quote(variable))
	}
	typed = strings.ToLower(typed)
	return slices.DeleteFunc(values, func(v string) bool { return !strings.HasPrefix(v, typed) }), nil
}

func invalidParams(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}
