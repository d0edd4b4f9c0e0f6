// Package tools defines Postern's MCP tools, decodes their arguments and encodes their results.
//
// Its exports serve the other packages of this module; applications use package server.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
)

// Set is the tools of one caller, for the length of one request.
type Set struct {
	Client  Client
	app     *app.App
	session *gateway.Session
	m       *manifest.Manifest
}

// For returns the tools of a session's caller.
func For(a *app.App, session *gateway.Session) *Set {
	return &Set{app: a, session: session, m: session.Manifest()}
}

// kind is what a manifest's tool does: its verb, or its kind if it has none.
type kind struct {
	define func(*Set, *manifest.Tool) definition
	decode func(*manifest.Tool, *arguments) gateway.Request
}

func kindOf(tool *manifest.Tool) kind {
	if tool.Kind == manifest.KindCustom {
		return kind{defineCustom, decodeCustom}
	}
	if tool.Kind == manifest.KindSQL {
		return kind{defineSQL, decodeSQL}
	}
	if tool.Kind == manifest.KindBatch {
		return kind{defineBatch, decodeBatch}
	}
	switch tool.Verb {
	case manifest.VerbList:
		return kind{defineList, decodeList}
	case manifest.VerbRead:
		return kind{defineRead, decodeRead}
	case manifest.VerbAggregate:
		return kind{defineAggregate, decodeAggregate}
	case manifest.VerbCreate:
		return kind{defineCreate, decodeCreate}
	case manifest.VerbUpdate:
		return kind{defineUpdate, decodeUpdate}
	case manifest.VerbImport:
		return kind{defineImport, decodeImport}
	case manifest.VerbDelete:
		return kind{defineDelete, decodeDelete}
	case manifest.VerbUpdateMany:
		return kind{defineUpdateMany, decodeUpdateMany}
	case manifest.VerbDeleteMany:
		return kind{defineDeleteMany, decodeDeleteMany}
	case manifest.VerbUpsert:
		return kind{defineUpsert, decodeUpsert}
	default:
		return kind{defineSaved, decodeSaved}
	}
}

func (s *Set) define(tool *manifest.Tool) definition {
	d := s.withTeam(s.guarded(kindOf(tool).define(s, tool), tool), tool)
	if tool.Kind == manifest.KindBatch && s.m.Settings.Surface == manifest.SurfaceCompact {
		return d.tersely()
	}
	return d
}

// toolCall is the arguments of a call to one of the manifest's tools, as the gateway reads them.
type toolCall struct {
	set    *Set
	raw    json.RawMessage
	parsed *arguments // nil until raw is needed
}

func (c *toolCall) Team() (slug string, err error) {
	if c.parsed == nil {
		c.parsed, err = parseArguments(c.raw)
	}
	if err != nil {
		return "", err
	}
	c.parsed.set = c.set
	if c.set.m.HasTeams() {
		c.parsed.team = c.parsed.text("team")
	}
	return c.parsed.team, c.parsed.faults.Err()
}

func (c *toolCall) Decode(tool *manifest.Tool) (gateway.Request, error) {
	request := kindOf(tool).decode(tool, c.parsed)
	return request, c.parsed.done()
}

// builtin is a tool that no manifest declares.
type builtin struct {
	name string
	// deny returns why a known caller may not use the tool. A nil deny allows every known caller.
	deny   func(*Set) *policy.Denial
	define func(*Set) definition
	run    func(context.Context, *Set, *arguments) ([]byte, error)
}

func builtins() []builtin {
	return []builtin{
		{name: "list_resources", define: defineListResources, run: runListResources},
		{name: "describe_resource", define: defineDescribeResource, run: runDescribeResource},
		{name: describeSchema, deny: denyDescribeSchema, define: defineDescribeSchema, run: runDescribeSchema},
		{name: "list_teams", deny: denyListTeams, define: defineListTeams, run: runListTeams},
		{name: "list_changes", deny: denyListChanges, define: defineListChanges, run: runListChanges},
		{name: "undo_change", deny: denyUndoChange, define: defineUndoChange, run: runUndoChange},
		{name: "delete_import", deny: denyDeleteImport, define: defineDeleteImport, run: runDeleteImport},
		{name: checkApproval, deny: denyCheckApproval, define: defineCheckApproval, run: runCheckApproval},
		{name: "run_test", deny: denyDev, define: defineRunTest, run: runRunTest},
		{name: "read_skill", define: defineReadSkill, run: runReadSkill},
		{name: "generate_resource", deny: denyDev, define: defineGenerateResource, run: runGenerateResource},
		{name: "list_unexposed_tables", deny: denyManifestTools, define: defineListUnexposed, run: runListUnexposed},
		{name: "lint_manifest", deny: denyManifestTools, define: defineLintManifest, run: runLintManifest},
		{name: "sync_manifest", deny: denyManifestTools, define: defineSyncManifest, run: runSyncManifest},
	}
}

// Exists reports whether a name is that of a tool, whoever may have it.
func Exists(m *manifest.Manifest, name string) bool {
	return m.Tool(name) != nil || foldNamed(name) != nil || slices.ContainsFunc(builtins(), func(b builtin) bool { return b.name == name })
}

func denyDev(s *Set) *policy.Denial { return s.app.DenyDev(s.session) }

func (s *Set) deny(b builtin) *policy.Denial {
	switch {
	case s.session.Caller().Login == "":
		return &policy.Denial{Reason: policy.Unauthenticated, Detail: "there is no caller"}
	case s.m.Tool(b.name) != nil && !manifest.IsBuiltin(b.name):
		return &policy.Denial{Reason: policy.Closed, Detail: "the manifest has a tool of that name"}
	case b.deny == nil:
		return nil
	}
	return b.deny(s)
}

// Call calls a tool by its name, and returns the result's JSON. An error is a *refusal.Error for the agent to read,
// a *jsonrpc.Error, or an internal fault. A write that needs a person is left waiting for one.
func (s *Set) Call(ctx context.Context, name string, raw json.RawMessage) ([]byte, error) {
	out, err := s.Attempt(ctx, name, raw)
	if u, ok := errors.AsType[*gateway.Unapproved](err); ok {
		return s.QueueForApproval(ctx, name, raw, u)
	}
	return out, err
}

// Attempt is Call, except that a write which needs a person fails with *gateway.Unapproved.
func (s *Set) Attempt(ctx context.Context, name string, raw json.RawMessage) (_ []byte, err error) {
	defer func() { err = refusal.Fit(err, s.m.Settings.MaxResultBytes) }()
	if tool := s.m.Tool(name); tool != nil && !manifest.IsBuiltin(name) {
		result, err := s.session.Call(ctx, tool, &toolCall{set: s, raw: raw})
		if errors.Is(err, gateway.ErrNotPermitted) {
			return nil, unknownTool(name)
		}
		return result, err
	}
	run := s.permit(ctx, name)
	if run == nil {
		return nil, unknownTool(name)
	}
	args, err := parseArguments(raw)
	if err != nil {
		return nil, err
	}
	return run(args)
}

// permit returns nil for a built-in tool that is refused, as for one that does not exist.
func (s *Set) permit(ctx context.Context, name string) func(*arguments) ([]byte, error) {
	if f := foldNamed(name); f != nil {
		return s.permitFold(ctx, *f)
	}
	all := builtins()
	at := slices.IndexFunc(all, func(b builtin) bool { return b.name == name })
	if at < 0 {
		return nil
	}
	if denial := s.deny(all[at]); denial != nil {
		s.session.Deny(ctx, name, "", denial)
		return nil
	}
	return func(args *arguments) ([]byte, error) { return all[at].run(ctx, s, args) }
}

// List returns the caller's tools as the JSON array of tools/list.
func (s *Set) List(outputSchemas bool) []byte {
	list := []byte{'['}
	add := func(name string, d definition) {
		if len(list) > 1 {
			list = append(list, ',')
		}
		list = append(list, s.withApproval(d).json(name, outputSchemas)...)
	}
	permitted := s.session.Permitted(s.m.Tools)
	for _, f := range folds {
		if tools := s.folded(f, permitted); len(tools) > 0 {
			add(f.name, f.define(s, tools))
		}
	}
	for _, tool := range permitted {
		if s.listedAs(tool) == tool.ID {
			add(tool.ID, s.define(tool))
		}
	}
	for _, b := range builtins() {
		if s.deny(b) == nil {
			add(b.name, s.defineBuiltin(b))
		}
	}
	return append(list, ']')
}

// nameFor returns the name under which the caller has a tool, or "".
func (s *Set) nameFor(id string) string {
	if tool := s.m.Tool(id); tool != nil && s.session.May(tool) {
		return s.listedAs(tool)
	}
	if slices.ContainsFunc(builtins(), func(b builtin) bool { return b.name == id && s.deny(b) == nil }) {
		return id
	}
	return ""
}

func unknownTool(name string) error { return invalidParams("Unknown tool %s.", names.Quote(name)) }

// IsUnknown reports whether err is Call's answer for a tool of that name that is refused or does not exist.
func IsUnknown(err error, name string) bool {
	coded, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && coded.Error() == unknownTool(name).Error()
}

func invalidParams(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}
