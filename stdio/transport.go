// Package stdio carries an MCP server's messages as lines of JSON, in a way
// that no line can end the session.
//
// A line that is not JSON in UTF-8 is answered with -32700. One that is no
// request, reuses an id in flight, exceeds 4 MiB, nests deeper than 64 or has
// more than 10,000 values outside its arguments is answered with -32600.
//
// An id is a string or a 64-bit integer, and is echoed byte for byte.
// Notifications and cancelled requests get no reply. Batches, of up to 64
// messages, are served on protocol 2025-03-26 alone.
//
// At most 64 requests run at once, besides 64 open subscriptions. Up to 1,024
// more messages wait their turn, and cancellations and the client's responses
// overtake them. Beyond that, input is not read until there is room.
package stdio

import (
	"context"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/jsonsize"
)

const (
	maxLine  = 4 << 20
	maxDepth = jsonsize.MaxDepth

	maxRunning      = 64
	maxRunningBytes = 2 * maxLine
	maxBatch        = maxRunning // a batch keeps its slots until it is answered, so it must fit
	maxQueued       = 1024
	maxQueuedBytes  = 2 * maxLine
	maxListens      = 64
	maxListenBytes  = 64 << 10 // of each
	maxNotes        = 256      // notifications handed over and not known to be handled
)

// Transport is an [mcp.Transport] for a server. It closes neither In nor Out.
// Each write to Out is one or more whole lines.
//
// When In ends, the session lasts until every request has been answered:
// subscriptions are completed, and requests to the client fail.
type Transport struct {
	In  io.Reader
	Out io.Writer
}

// Connect starts reading In. When ctx is done the session ends at once, and
// the requests in flight are cancelled, even if In or Out is blocked. A call to
// either that is blocked then is left behind.
func (t *Transport) Connect(ctx context.Context) (mcp.Connection, error) {
	if t.In == nil || t.Out == nil {
		return nil, errors.New("stdio: Transport needs both In and Out")
	}
	c := newConn()
	stop := context.AfterFunc(ctx, func() { c.end(io.EOF) })
	go c.readLoop(t.In)
	go func() {
		defer stop()
		c.drain(t.Out)
	}()
	return c, nil
}
