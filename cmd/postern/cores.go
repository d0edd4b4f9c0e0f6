package main

import (
	"context"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// slowCall is how long a call runs before it is worth more than one core.
const slowCall = 100 * time.Millisecond

// oneCoreUntilSlow keeps the process to one core until a call is slow, unless GOMAXPROCS is set. A request passes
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
