// Package protocol answers MCP requests from a manifest, on any transport.
package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/version"
	"github.com/postern/postern/resources"
	"github.com/postern/postern/skills"
	"github.com/postern/postern/tools"
)

// Options say who is served.
type Options struct {
	// Session returns the session in which a request is served. It is called afresh for each request, and again
	// once a person has answered a question. client is the name that the client gives itself.
	Session func(ctx context.Context, req mcp.Request, client string) (*gateway.Session, error)
	// CanElicit, unless nil, says whether the transport can bring back the answer to a question in the middle of a call.
	// If not, before protocol 2026-07-28, a write that needs a person waits in the state database.
	CanElicit func(context.Context) bool
	// Report, unless nil, is told how each request ended.
	Report func(context.Context, Report)
}

// Handler answers MCP requests. The SDK keeps the lifecycle and the envelopes; everything that
// depends on the caller is worked out here for each request, so that nothing stale can be served.
type Handler struct {
	opts      Options
	app       *app.App
	sdk       *mcp.Server
	skills    *skills.Watcher
	questions questions
}

// New returns a handler. It must be called before the App is watched.
func New(a *app.App, opts Options) *Handler {
	h := &Handler{app: a, opts: opts}
	h.sdk = mcp.NewServer(&mcp.Implementation{Name: "postern", Version: version.String()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Completions: &mcp.CompletionCapabilities{},
			Extensions:  map[string]any{resources.SkillsExtension: struct{}{}},
		},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { *c = private },
	})
	h.sdk.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
			ctx, ended := h.watch(ctx, method, req)
			defer func() {
				if panicked := recover(); panicked != nil {
					err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
				}
				ended(result, err)
				if err != nil {
					result, err = nil, h.wireError(method, err)
				}
			}()
			return h.serve(ctx, method, req, next)
		}
	})
	h.acceptSkills()
	h.skills = skills.NewWatcher(a, h.announceResources)
	a.OnReload(h.Announce)
	a.OnCallerChange(h.Announce)
	return h
}

// SDK returns the server that a transport connects to.
func (h *Handler) SDK() *mcp.Server { return h.sdk }

func (h *Handler) session(ctx context.Context, req mcp.Request) (*gateway.Session, error) {
	return h.opts.Session(ctx, req, clientName(req))
}

func clientName(req mcp.Request) string {
	if named, ok := req.(interface{ ClientInfo() *mcp.Implementation }); ok {
		if info := named.ClientInfo(); info != nil && info.Name != "" {
			return info.Name
		}
	}
	return "unknown"
}

// private is how every list may be cached: it depends on the caller, and may change at any time.
var private = mcp.Cacheable{CacheScope: "private"}

// Announce tells every session that the lists changed. The SDK does so, in each protocol's way, only
// when one of its own lists changes; so a placeholder, which no request reaches, is put in again.
func (h *Handler) Announce() {
	h.sdk.AddTool(&mcp.Tool{Name: "placeholder", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	h.sdk.AddPrompt(&mcp.Prompt{Name: "placeholder"}, nil)
	h.announceResources()
}

func (h *Handler) announceResources() {
	h.sdk.AddResource(&mcp.Resource{Name: "placeholder", URI: "postern://placeholder"}, nil)
}

func (h *Handler) serve(ctx context.Context, method string, req mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	switch req := req.(type) {
	case *mcp.CallToolRequest:
		return h.callTool(ctx, req)
	case *mcp.ListToolsRequest:
		return h.listTools(ctx, req)
	case *mcp.ListResourcesRequest, *mcp.ListResourceTemplatesRequest, *mcp.ReadResourceRequest,
		*mcp.ListPromptsRequest, *mcp.GetPromptRequest, *mcp.CompleteRequest:
		return h.serveContent(ctx, req)
	case *mcp.ServerRequest[*skillsParams]:
		return h.serveSkills(ctx, method, req)
	}
	result, err := next(ctx, method, req)
	if err != nil {
		if _, coded := errors.AsType[*jsonrpc.Error](err); !coded {
			err = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()} // the SDK's own words
		}
		return nil, err
	}
	switch result := result.(type) {
	case *mcp.InitializeResult:
		result.Instructions = h.instructions(ctx, req)
	case *mcp.DiscoverResult:
		result.Instructions = h.instructions(ctx, req)
	}
	return result, nil
}

// handshakeTimeout is how long a handshake waits for its caller to be looked up.
const handshakeTimeout = 2 * time.Second

// instructions never fails the handshake: a caller who cannot be looked up now may be found later.
func (h *Handler) instructions(ctx context.Context, req mcp.Request) string {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	session, err := h.session(ctx, req)
	if err != nil {
		return ""
	}
	return tools.For(h.app, session).Instructions()
}

// wireError keeps the details of an internal fault on stderr.
func (h *Handler) wireError(method string, err error) error {
	if _, coded := errors.AsType[*jsonrpc.Error](err); coded {
		return err
	}
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: r.Message}
	}
	if errors.Is(err, context.Canceled) {
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "The request was cancelled."}
	}
	h.app.Log.Error("internal fault", "method", method, "error", err)
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "Internal error. The details are in the server's log."}
}
