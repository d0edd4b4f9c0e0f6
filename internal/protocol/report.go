package protocol

import (
	"context"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/metrics"
	"github.com/postern/postern/internal/outcome"
	"github.com/postern/postern/tools"
)

// Report is how one request or notification ended.
type Report struct {
	// Method and Tool are as the client spelled them.
	Method, Tool string
	Outcome      outcome.Outcome
	Took         time.Duration
}

// Log writes the line of a call that no HTTP request's line tells of.
func (r Report) Log(ctx context.Context, to *slog.Logger, who ...slog.Attr) {
	to.LogAttrs(ctx, slog.LevelInfo, "call", append(who, slog.String("method", TruncateName(r.Method)), slog.String("tool", TruncateName(r.Tool)),
		slog.Duration("duration", r.Took.Round(time.Microsecond)), slog.String("outcome", string(r.Outcome)))...)
}

// IsNotable reports whether it is a tool's call, or anything that did not end well.
func (r Report) IsNotable() bool { return r.Tool != "" || r.Outcome != outcome.OK }

// TruncateName cuts a name that the client chose to the length of the longest real one.
func TruncateName(name string) string { return name[:min(len(name), 64)] }

// watch returns the context in which to serve a request, and what to call with its end.
func (h *Handler) watch(ctx context.Context, method string, req mcp.Request) (context.Context, func(mcp.Result, error)) {
	if h.opts.Report == nil && h.app.Metrics == nil {
		return ctx, func(mcp.Result, error) {}
	}
	started := time.Now()
	watched, notes := outcome.Watch(ctx)
	return watched, func(result mcp.Result, err error) {
		switch result := result.(type) {
		case *inputRequired:
			outcome.Note(watched, outcome.Pending)
		case *toolResult:
			err = result.cause
		}
		r := Report{Method: method, Outcome: notes.Of(err), Took: time.Since(started)}
		if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
			r.Tool = call.Params.Name
			h.count(r)
		}
		if h.opts.Report != nil {
			h.opts.Report(watched, r)
		}
	}
}

func (h *Handler) count(r Report) {
	if h.app.Metrics == nil {
		return
	}
	if !tools.Exists(h.app.Manifest(), r.Tool) {
		r.Tool = metrics.UnknownTool
	}
	h.app.Metrics.Call(r.Tool, r.Outcome, r.Took)
}
