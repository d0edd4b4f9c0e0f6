package protocol

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/stdio"
)

// ServeStdio serves the process's own caller on a pair of pipes. It returns nil once in has ended and
// every reply is written, or once ctx ends. With logCalls, each tool call is a line of the log.
func ServeStdio(ctx context.Context, a *app.App, in io.Reader, out io.Writer, logCalls bool, middleware ...mcp.Middleware) error {
	opts := ownCaller(a)
	if logCalls {
		opts.Report = func(ctx context.Context, r Report) {
			if r.IsNotable() {
				r.Log(ctx, a.Log)
			}
		}
	}
	h := New(a, opts)
	h.sdk.AddReceivingMiddleware(middleware...)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watchers.Go(func() { a.Watch(ctx) })
	watchers.Go(func() { h.skills.Run(ctx) })
	return h.ServePipes(ctx, in, out)
}

func ownCaller(a *app.App) Options {
	return Options{Session: func(ctx context.Context, _ mcp.Request, client string) (*gateway.Session, error) {
		return a.Session(ctx, client)
	}}
}

// ServePipes serves one client as ServeStdio does, and watches nothing. Options.Session gets the values of ctx.
func (h *Handler) ServePipes(ctx context.Context, in io.Reader, out io.Writer) error {
	return h.ServeLines(context.WithValue(ctx, piped{}, true), in, out)
}

// ServeLines is ServePipes for a client on a network, whose calls are always limited.
func (h *Handler) ServeLines(ctx context.Context, in io.Reader, out io.Writer) error {
	if err := h.sdk.Run(ctx, &stdio.Transport{In: in, Out: out}); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
