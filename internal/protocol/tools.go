package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"unsafe"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/tools"
)

// The results here are flat structs rather than the SDK's, each of whose nested marshalers would
// scan the rows again.
type (
	toolList struct {
		mcp.ResultBase
		ResultType string `json:"resultType,omitempty"`
		mcp.Cacheable
		Tools json.RawMessage `json:"tools"`
	}
	toolResult struct {
		mcp.ResultBase
		ResultType string          `json:"resultType,omitempty"`
		Content    [1]textBlock    `json:"content"`
		Structured json.RawMessage `json:"structuredContent,omitempty"`
		IsError    bool            `json:"isError,omitempty"`
		cause      error           // of IsError
	}
	textBlock struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
)

// protocol is what a request's protocol version means for its reply.
type protocol struct {
	// stateless is 2026-07-28 and later, which has no handshake and labels each result.
	stateless bool
	// textOnly is anything before 2025-06-18.
	textOnly bool
}

func protocolOf[P mcp.Params](req *mcp.ServerRequest[P]) protocol {
	if isStateless(req) {
		return protocol{stateless: true}
	}
	// A handshake that asks for any other version is answered with a newer one.
	v := req.ProtocolVersion()
	return protocol{textOnly: v == "2024-11-05" || v == "2025-03-26"}
}

func isStateless(req mcp.Request) bool {
	if !mcp.HasParams(req) {
		return false
	}
	v, _ := req.GetParams().GetMeta()[mcp.MetaKeyProtocolVersion].(string)
	return v >= "2026-07-28"
}

func (p protocol) resultType() string {
	if p.stateless {
		return "complete"
	}
	return ""
}

func (p protocol) structured(m *manifest.Manifest) bool {
	return !p.textOnly && m.Settings.StructuredResults
}

// listTools sends one page, since several clients never ask for a second.
func (h *Handler) listTools(ctx context.Context, req *mcp.ListToolsRequest) (mcp.Result, error) {
	session, err := h.session(ctx, req)
	if err != nil {
		return nil, err
	}
	p := protocolOf(req)
	return &toolList{ResultType: p.resultType(), Cacheable: private, Tools: tools.For(h.app, session).List(p.structured(session.Manifest()))}, nil
}

func (h *Handler) callTool(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	if token := req.Params.GetProgressToken(); token != nil {
		report, flush := progress.Detach(reportTo(ctx, req.Session, mcp.ProgressNotificationParams{ProgressToken: token}))
		defer flush()
		ctx = progress.With(ctx, report)
	}
	var out []byte
	session, err := h.countedSession(ctx, req)
	if err == nil {
		out, err = h.call(ctx, req, session)
	}
	if ask, ok := errors.AsType[*inputRequired](err); ok {
		return ask, nil
	}
	p := protocolOf(req)
	result := &toolResult{ResultType: p.resultType(), Content: [1]textBlock{{Type: "text", Text: unsafe.String(unsafe.SliceData(out), len(out))}}} // nothing writes to out again
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		result.Content[0].Text, result.IsError, result.cause = r.Message, true, r
	} else if err != nil {
		return nil, err
	} else if p.structured(session.Manifest()) {
		result.Structured = out
	}
	return result, nil
}

func reportTo(ctx context.Context, session *mcp.ServerSession, params mcp.ProgressNotificationParams) progress.Func {
	return func(done, total int, message string) {
		next := params
		next.Progress, next.Total, next.Message = float64(done), float64(total), message
		_ = session.NotifyProgress(ctx, &next) // the call goes on whether or not the client listens
	}
}
