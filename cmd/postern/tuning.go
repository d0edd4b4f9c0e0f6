package main

import (
	"context"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// These tune `postern serve`. A program that embeds Postern gets neither.

// slowCall is how long a call runs before it is worth more than one core.
const slowCall = 100 * time.Millisecond

// oneCoreUntilSlow keeps a process on stdio to one core until a call is slow, unless GOMAXPROCS is set. A request passes
// through four goroutines, and waking an idle core for each takes longer than a quick call does.
func oneCoreUntilSlow(next mcp.MethodHandler) mcp.MethodHandler {
	if os.Getenv("GOMAXPROCS") != "" {
		return next
	}
	runtime.GOMAXPROCS(1)
	useAll := sync.OnceFunc(runtime.SetDefaultGOMAXPROCS)
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "tools/call" {
			defer time.AfterFunc(slowCall, useAll).Stop()
		}
		return next(ctx, method, req)
	}
}

// onWorker hands a tool call to one long-lived goroutine, if that is idle. The SDK starts a goroutine for each request,
// and growing its stack on the way down takes over a tenth of a quick call.
func onWorker(next mcp.MethodHandler) mcp.MethodHandler {
	idle := make(chan func())
	go func() {
		// Go starts a goroutine with the mean of the stacks in use. This raises that to what the SDK's own need.
		var ballast [96 << 10]byte
		for work := range idle {
			work()
		}
		runtime.KeepAlive(&ballast)
	}()
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		if method != "tools/call" { // a subscription would keep the worker for good
			return next(ctx, method, req)
		}
		done := make(chan struct{})
		work := func() {
			defer close(done)
			result, err = next(ctx, method, req)
		}
		select {
		case idle <- work:
		default:
			work()
		}
		<-done
		return result, err
	}
}
